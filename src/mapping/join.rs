//! Widens a row with the cells of dimension tables.

use std::cell::OnceCell;
use std::sync::Arc;
use std::time::Duration;

use super::image::{Source, Supplied};
use super::row_key::{KeyStyle, may_exist};
use crate::bad_record::Result;
use crate::edit::{Column, ColumnName, Layout, RowEdit, TableName};
use crate::expr::Expression;
use crate::value::{Encoding, Value};

#[derive(Debug)]
pub struct Lookup {
    pub alias: String,
    pub table: TableName,
    pub row_key: Vec<Expression>,
    pub salt: Option<u32>,
    pub encoding: Encoding,
    /// The columns to read, and at the same index the slot that each fills.
    pub layout: Layout,
    pub slots: Vec<usize>,
    /// A row with no match is left out.
    pub inner: bool,
    pub cache: CacheSettings,
}

#[derive(Clone, Debug)]
pub struct CacheSettings {
    pub mode: CacheMode,
    pub rows: usize,
    pub ttl: Duration,
    pub missing_ttl: Duration,
    /// A row and a cell of it, whose change empties the cache.
    pub version: Option<(String, ColumnName)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CacheMode {
    None,
    Lru,
    All,
}

/// A dimension's row with its columns as `Column::Listed`, or `None` if it has no such row.
pub type Match = Option<Arc<RowEdit>>;

/// Answers from what is at hand. Mapping never waits: it is done again once the missing rows are read.
pub trait Dimensions {
    /// Gives `None` also for a row that is yet to be read.
    fn find(&mut self, lookup: &Arc<Lookup>, key: &[u8]) -> Match;

    fn begin_record(&mut self);

    /// False if the record has asked for a row that is yet to be read.
    fn is_complete(&self) -> bool;
}

/// Every table is empty.
pub struct NoDimensions;

impl Dimensions for NoDimensions {
    fn find(&mut self, _: &Arc<Lookup>, _: &[u8]) -> Match {
        None
    }

    fn begin_record(&mut self) {}

    fn is_complete(&self) -> bool {
        true
    }
}

impl Source<'_, '_> {
    /// Calls `then` with the looked-up values, unless some are yet to be read.
    pub(super) fn join<T>(
        self,
        dimensions: &mut dyn Dimensions,
        then: impl FnOnce(Source<'_, '_>) -> Result<T>,
    ) -> Result<Option<T>> {
        let lookups = &self.mapping.lookups;
        let rows = vec![OnceCell::new(); lookups.len()];
        let (mut supplied, mut unmatched, mut key) = (Vec::new(), false, Vec::new());
        for (lookup, row) in lookups.iter().zip(&rows) {
            let within = |bad: crate::bad_record::BadRecord| bad.within("lookup", &lookup.alias);
            let image = Source { supplied: &supplied, ..self }.image_of_after();
            let style = KeyStyle { encoding: &lookup.encoding, salt: lookup.salt };
            let has_key = may_exist(style.compute(&lookup.row_key, &image, &mut key)).map_err(within)?;
            let row: &Match = row.get_or_init(|| has_key.then(|| dimensions.find(lookup, &key)).flatten());
            unmatched |= lookup.inner && row.is_none();
            for cell in row.iter().flat_map(|row| row.cells()) {
                let (Column::Listed(index), Some(bytes)) = (cell.column, cell.value) else { continue };
                let slot = lookup.slots[index];
                let of_type = self.mapping.slots.declared(slot).expect("a lookup declares its columns");
                let value: Value<'_> = lookup
                    .encoding
                    .read(bytes, of_type)
                    .map_err(|bad| bad.within("field", self.mapping.slots.name(slot)))?;
                supplied.push(Supplied { slot, value, of_type: of_type.clone() });
            }
        }
        dimensions.is_complete().then(|| then(Source { supplied: &supplied, unmatched, ..self })).transpose()
    }
}
