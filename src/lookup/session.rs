//! The lookups of one chunk. It is mapped, the rows that were not at hand are read together, and their records are
//! mapped again.

use std::sync::Arc;
use std::time::Instant;

use foldhash::{HashMap, HashSet};
use futures_util::future::try_join_all;

use super::Dimension;
use super::cache::Key;
use crate::mapping::{Dimensions, Lookup, Match};
use crate::trouble::Result;

pub struct Session {
    tables: Vec<Table>,
    now: Instant,
    is_first_pass: bool,
    /// Of the current record.
    is_complete: bool,
}

struct Table {
    dimension: Arc<Dimension>,
    /// Out of the cache's reach, so that the next pass is sure to find them.
    held: HashMap<Key, Match>,
    wanted: HashSet<Key>,
    fetched: usize,
    of_record: Tally,
    of_complete_records: Tally,
}

#[derive(Default)]
struct Tally {
    asked: usize,
    empty: usize,
}

impl Session {
    pub async fn begin(dimensions: &[Arc<Dimension>]) -> Result<Session> {
        try_join_all(dimensions.iter().map(|dimension| dimension.refresh())).await?;
        let table = |dimension: &Arc<Dimension>| {
            let (held, wanted, of_record, of_complete_records) = Default::default();
            Table { dimension: Arc::clone(dimension), held, wanted, fetched: 0, of_record, of_complete_records }
        };
        let tables = dimensions.iter().map(table).collect();
        Ok(Session { tables, now: Instant::now(), is_first_pass: true, is_complete: true })
    }

    /// Reads what the last pass lacked. Returns false if that was nothing.
    pub async fn catch_up(&mut self) -> Result<bool> {
        self.begin_record();
        if self.tables.iter().all(|table| table.wanted.is_empty()) {
            for Table { dimension, fetched, of_complete_records: Tally { asked, empty }, .. } in &self.tables {
                dimension.metrics.answered(asked.saturating_sub(*fetched), *fetched, *empty);
            }
            return Ok(false);
        }
        try_join_all(self.tables.iter_mut().map(Table::fetch)).await?;
        self.is_first_pass = false;
        Ok(true)
    }
}

impl Table {
    async fn fetch(&mut self) -> Result<()> {
        let keys: Vec<_> = self.wanted.drain().collect();
        let rows = self.dimension.fetch(&keys).await?;
        self.fetched += keys.len();
        self.held.extend(keys.into_iter().zip(rows));
        Ok(())
    }
}

impl Dimensions for Session {
    fn find(&mut self, lookup: &Arc<Lookup>, key: &[u8]) -> Match {
        let table = self
            .tables
            .iter_mut()
            .find(|table| Arc::ptr_eq(&table.dimension.lookup, lookup))
            .expect("every lookup is open");
        let row = table.held.get(key).cloned().or_else(|| {
            let cached = table.dimension.cache().get(key, self.now);
            match &cached {
                // With a warm cache there is no next pass.
                Some(_) if self.is_first_pass => {}
                Some(row) => drop(table.held.insert(key.into(), row.clone())),
                None => drop(table.wanted.insert(key.into())),
            }
            cached
        });
        self.is_complete &= row.is_some();
        table.of_record.asked += 1;
        table.of_record.empty += usize::from(matches!(row, Some(None)));
        row.flatten()
    }

    fn begin_record(&mut self) {
        let was_complete = std::mem::replace(&mut self.is_complete, true);
        for table in &mut self.tables {
            let Tally { asked, empty } = std::mem::take(&mut table.of_record);
            if was_complete {
                table.of_complete_records.asked += asked;
                table.of_complete_records.empty += empty;
            }
        }
    }

    fn is_complete(&self) -> bool {
        self.is_complete
    }
}
