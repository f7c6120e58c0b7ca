//! The net change to the cells that one entry owns in one row, packed into a single allocation.

use itertools::{EitherOrBoth, Itertools};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Sets or removes the cells it names and leaves the others alone.
    Patch,
    /// Leaves exactly the cells it names. With none, it deletes the row.
    Replace,
    /// Stands for other edits, once the index has told the old row key. It reaches no table itself.
    Move,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Column<'a> {
    /// An index into the layout's columns, which saves repeating their names in every buffered row.
    Listed(usize),
    /// A qualifier in the owned family.
    Field(&'a [u8]),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cell<'a> {
    pub column: Column<'a>,
    /// `None` removes the cell.
    pub value: Option<&'a [u8]>,
}

/// The kind, the target's index (u16), the key's length (u16), the key, then the cells.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RowEdit(Box<[u8]>);

const HEADER: usize = 5;
/// The allocator's header and a slot in a hash table that is rarely full.
const OVERHEAD: usize = 48;

impl RowEdit {
    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    /// From what `as_bytes` gave in this process.
    pub fn from_bytes(bytes: Box<[u8]>) -> RowEdit {
        RowEdit(bytes)
    }

    pub fn kind(&self) -> Kind {
        [Kind::Patch, Kind::Replace, Kind::Move][usize::from(self.0[0])]
    }

    /// Which of the topic's entries made the edit.
    pub fn target(&self) -> usize {
        u16::from_be_bytes([self.0[1], self.0[2]]).into()
    }

    pub fn key(&self) -> &[u8] {
        &self.0[HEADER..self.cells_start()]
    }

    /// It sorts as the key's first bytes do.
    pub fn key_prefix(&self) -> u64 {
        let mut prefix = [0; 8];
        prefix.iter_mut().zip(self.key()).for_each(|(to, from)| *to = *from);
        u64::from_be_bytes(prefix)
    }

    /// Equal for edits of the same row by the same entry.
    pub fn identity(&self) -> &[u8] {
        &self.0[1..self.cells_start()]
    }

    fn cells_start(&self) -> usize {
        HEADER + usize::from(u16::from_be_bytes([self.0[3], self.0[4]]))
    }

    /// The memory it takes while buffered.
    pub fn size(&self) -> usize {
        self.0.len() + OVERHEAD
    }

    pub fn has_cells(&self) -> bool {
        self.0.len() > self.cells_start()
    }

    pub fn is_empty_patch(&self) -> bool {
        self.kind() == Kind::Patch && !self.has_cells()
    }

    pub fn is_delete(&self) -> bool {
        self.kind() == Kind::Replace && !self.has_cells()
    }

    /// Listed columns come in ascending order.
    pub fn cells(&self) -> impl Iterator<Item = Cell<'_>> {
        let mut rest = &self.0[self.cells_start()..];
        std::iter::from_fn(move || {
            let tag = take_length(&mut rest)?;
            let column = if tag % 2 == 0 { Column::Listed(tag / 2) } else { Column::Field(rest.split_off(..tag / 2)?) };
            let value = take_length(&mut rest)?.checked_sub(1).and_then(|length| rest.split_off(..length));
            Some(Cell { column, value })
        })
    }

    /// Pairs this edit's cells with those of `other`, column by column.
    pub fn beside<'a>(&'a self, other: &'a RowEdit) -> impl Iterator<Item = EitherOrBoth<Cell<'a>>> {
        let sorted = |edit: &'a RowEdit| edit.cells().sorted_unstable_by_key(|cell| cell.column);
        sorted(self).merge_join_by(sorted(other), |a, b| a.column.cmp(&b.column))
    }

    /// The one edit that does what this one and then `newer` do.
    pub fn then(&self, newer: RowEdit) -> RowEdit {
        if newer.kind() == Kind::Replace {
            return newer;
        }
        self.with_cells(self.kind(), self.beside(&newer).map(EitherOrBoth::into_right))
    }

    /// Another edit of the same row.
    pub fn with_cells<'a>(&self, kind: Kind, cells: impl Iterator<Item = Cell<'a>>) -> RowEdit {
        let mut builder = EditBuilder(Vec::with_capacity(self.0.len()));
        builder.start(self.target(), self.key());
        cells.filter(|cell| kind == Kind::Patch || cell.value.is_some()).for_each(|cell| builder.push(cell));
        builder.finish(kind)
    }
}

/// Reusable space in which an edit grows.
#[derive(Default)]
pub struct EditBuilder(Vec<u8>);

impl EditBuilder {
    pub fn start(&mut self, target: usize, key: &[u8]) {
        let short = |number: usize| u16::try_from(number).expect("checked against its limit").to_be_bytes();
        self.0.clear();
        self.0.push(0);
        self.0.extend_from_slice(&short(target));
        self.0.extend_from_slice(&short(key.len()));
        self.0.extend_from_slice(key);
    }

    #[inline]
    pub fn push(&mut self, cell: Cell<'_>) {
        match cell.column {
            Column::Listed(index) => self.put_length(index * 2),
            Column::Field(name) => {
                self.put_length(name.len() * 2 + 1);
                self.0.extend_from_slice(name);
            }
        }
        self.put_length(cell.value.map_or(0, |value| value.len() + 1));
        self.0.extend_from_slice(cell.value.unwrap_or_default());
    }

    pub fn finish(&mut self, kind: Kind) -> RowEdit {
        self.0[0] = kind as u8;
        RowEdit(self.0.as_slice().into())
    }

    #[inline]
    fn put_length(&mut self, length: usize) {
        match u8::try_from(length) {
            Ok(short @ ..0x80) => self.0.push(short),
            _ => prost::encode_length_delimiter(length, &mut self.0).expect("a Vec grows"),
        }
    }
}

#[inline]
fn take_length(bytes: &mut &[u8]) -> Option<usize> {
    match *bytes.first()? {
        ..0x80 => bytes.split_off_first().map(|&short| short.into()),
        _ => prost::decode_length_delimiter(bytes).ok(),
    }
}
