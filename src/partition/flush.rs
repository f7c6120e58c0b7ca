//! A partition's buffered records on their way out, under one stamp.

use std::collections::HashMap;
use std::sync::Arc;

use itertools::Itertools;

use super::buffer::Buffer;
use super::{Cache, DeadLetter};
use crate::edit::{Batch, RowEdit, Target};

pub struct Flush {
    /// Every attempt uses it, which makes duplicates harmless.
    pub stamp: i64,
    pub letters: Vec<DeadLetter>,
    rows: Buffer,
    cache: Cache,
    trust_cache: bool,
}

/// For an index's target and a key in it, the row keys that it holds.
pub type Indexed = HashMap<(usize, Vec<u8>), Vec<Vec<u8>>>;

/// Proof that a flush is over.
pub struct Receipt(pub(super) Cache);

impl Flush {
    pub(super) fn new(stamp: i64, rows: Buffer, letters: Vec<DeadLetter>, cache: Cache) -> Self {
        // A dead letter is a gap in its row's history, which a repair may fill behind the cache's back.
        Flush { stamp, trust_cache: letters.is_empty(), letters, rows, cache }
    }

    pub fn bytes(&self) -> usize {
        self.rows.bytes()
    }

    /// For each index, by its target, the distinct rows that `follow_moves` needs.
    pub fn index_keys(&self) -> HashMap<usize, Vec<&[u8]>> {
        self.rows
            .moves
            .iter()
            .unique_by(|edit| edit.identity())
            .map(|edit| (edit.target(), edit.key()))
            .into_group_map()
    }

    /// Turns the moves into edits of rows and of the index. Returns what must be in the index before any row is written.
    pub fn follow_moves(&mut self, indexed: &Indexed, targets: &[Arc<Target>]) -> Vec<Batch> {
        let (moves, mut current) = (std::mem::take(&mut self.rows.moves), HashMap::new());
        let stored = |edit: &RowEdit| indexed.get(&(edit.target(), edit.key().to_vec())).cloned().unwrap_or_default();
        for edit in &moves {
            let (_, row_keys) = current.entry(edit.identity()).or_insert_with(|| (edit, stored(edit)));
            edit.follow(row_keys, |edit| self.rows.merge(edit));
        }
        let changed = current.into_values().filter(|(edit, row_keys)| *row_keys != stored(edit));
        let notes = changed.filter_map(|(edit, row_keys)| {
            // Written in full, the index row clears the note again.
            self.cache.forget(edit);
            Some(edit.announce(row_keys.first()?))
        });
        Batch::sorted(notes, targets, self.stamp - 1)
    }

    /// Takes the rows out. `expires` tells for each target whether its cells have a TTL, which rewriting renews.
    pub fn batches(&mut self, targets: &[Arc<Target>], expires: &[bool], cache_capacity: usize) -> Vec<Batch> {
        self.cache.age(self.stamp);
        // Rows that bypass the cache would leave it out of date.
        self.trust_cache &= cache_capacity > 0;
        let reduce = |edit: RowEdit| {
            let target = &targets[edit.target()];
            let skip_equal = target.sole_writer && !expires[edit.target()];
            self.cache.reduce(edit, target, skip_equal, cache_capacity)
        };
        let rows = std::mem::take(&mut self.rows).into_rows().filter_map(reduce);
        Batch::sorted(rows, targets, self.stamp)
    }

    /// After an error the table may be a new one, without the rows that the cache knows.
    pub fn distrust_cache(&mut self) {
        self.trust_cache = false;
    }

    /// To be called once all batches and letters are acknowledged.
    pub fn into_receipt(self) -> Receipt {
        Receipt(if self.trust_cache { self.cache } else { Cache::default() })
    }
}
