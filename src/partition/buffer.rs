//! One net edit per row, merged as records arrive.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use hashbrown::hash_table::Entry;

use crate::edit::{Kind, RowEdit};

/// While its flush is prepared, a move stands beside its rows, its index row and note, and what the index held.
const MOVE_GROWTH: usize = 3;

#[derive(Default)]
pub struct Buffer {
    rows: HashTable<RowEdit>,
    /// In their order, since one source row may take the row key that another has left.
    pub(super) moves: Vec<RowEdit>,
    hasher: RandomState,
    bytes: usize,
}

impl Buffer {
    pub fn merge(&mut self, edit: RowEdit) {
        if edit.kind() == Kind::Move {
            self.bytes += edit.size() * MOVE_GROWTH;
            return self.moves.push(edit);
        }
        let hash = |edit: &RowEdit| self.hasher.hash_one(edit.identity());
        match self.rows.entry(hash(&edit), |other| other.identity() == edit.identity(), hash) {
            Entry::Vacant(slot) => self.bytes += slot.insert(edit).get().size(),
            Entry::Occupied(slot) => {
                let row = slot.into_mut();
                self.bytes -= row.size();
                *row = row.then(edit);
                self.bytes += row.size();
            }
        }
    }

    pub(super) fn take(&mut self, like: &RowEdit) -> Option<RowEdit> {
        let found =
            self.rows.find_entry(self.hasher.hash_one(like.identity()), |other| other.identity() == like.identity());
        let (edit, _) = found.ok()?.remove();
        self.bytes -= edit.size();
        Some(edit)
    }

    /// Counts memory that is flushed along with the rows.
    pub(super) fn count(&mut self, bytes: usize) {
        self.bytes += bytes;
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Without the moves.
    pub fn into_rows(self) -> impl Iterator<Item = RowEdit> {
        self.rows.into_iter()
    }
}
