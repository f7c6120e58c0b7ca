//! The lookups of one chunk. It is mapped, the rows that were not at hand are read together, and it is mapped again.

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
    is_complete: bool,
}

struct Table {
    dimension: Arc<Dimension>,
    /// Out of the cache's reach, so that the next pass is sure to find them.
    held: HashMap<Key, Match>,
    wanted: HashSet<Key>,
    fetched: usize,
    /// In this pass.
    asked: usize,
    empty: usize,
}

impl Session {
    pub async fn begin(dimensions: &[Arc<Dimension>]) -> Result<Session> {
        try_join_all(dimensions.iter().map(|dimension| dimension.refresh())).await?;
        let table = |dimension: &Arc<Dimension>| {
            let (held, wanted) = Default::default();
            Table { dimension: Arc::clone(dimension), held, wanted, fetched: 0, asked: 0, empty: 0 }
        };
        Ok(Session {
            tables: dimensions.iter().map(table).collect(),
            now: Instant::now(),
            is_first_pass: true,
            is_complete: true,
        })
    }

    /// Reads what the last pass lacked. Returns false if that was nothing.
    pub async fn catch_up(&mut self) -> Result<bool> {
        if self.is_complete {
            for Table { dimension, fetched, asked, empty, .. } in &self.tables {
                dimension.metrics.answered(asked.saturating_sub(*fetched), *fetched, *empty);
            }
            return Ok(false);
        }
        try_join_all(self.tables.iter_mut().map(Table::fetch)).await?;
        (self.is_first_pass, self.is_complete) = (false, true);
        Ok(true)
    }
}

impl Table {
    async fn fetch(&mut self) -> Result<()> {
        let keys: Vec<_> = self.wanted.drain().collect();
        let rows = self.dimension.fetch(&keys).await?;
        (self.fetched, self.asked, self.empty) = (self.fetched + keys.len(), 0, 0);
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
                Some(_) if self.is_first_pass && self.is_complete => {}
                Some(row) => drop(table.held.insert(key.into(), row.clone())),
                None => drop(table.wanted.insert(key.into())),
            }
            cached
        });
        self.is_complete &= row.is_some();
        table.asked += 1;
        table.empty += usize::from(matches!(row, Some(None)));
        row.flatten()
    }

    fn is_complete(&self) -> bool {
        self.is_complete
    }
}
