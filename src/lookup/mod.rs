//! Reads the dimension tables of lookup joins, and keeps their caches.

mod breaker;
mod cache;
mod dimension;
mod session;

use std::sync::{Arc, Mutex, Weak};

use crate::edit::{Batch, TableName};
use crate::hbase::Store;
use crate::mapping::Lookup;
pub use dimension::Dimension;
pub use session::Session;

/// All of this process's lookups.
pub struct Lookups {
    store: Arc<dyn Store>,
    /// They end with the last topic that uses them.
    open: Mutex<Vec<Weak<Dimension>>>,
    /// Each cache holds a reference, and they share these bytes in equal parts.
    memory: Arc<usize>,
}

/// While it lives, the rows that are being written are read from their table and not cached.
pub struct Writing<'a> {
    lookups: &'a Lookups,
    table: TableName,
    dimensions: Vec<Arc<Dimension>>,
    keys: Vec<cache::Key>,
}

impl Lookups {
    pub fn new(store: Arc<dyn Store>, memory: usize) -> Lookups {
        Lookups { store, open: Mutex::default(), memory: Arc::new(memory) }
    }

    /// The topics of one entry share a cache.
    pub fn open(&self, lookup: &Arc<Lookup>) -> Arc<Dimension> {
        let mut open = self.open.lock().expect("no panics");
        open.retain(|dimension| dimension.strong_count() > 0);
        let known = open.iter().filter_map(Weak::upgrade).find(|dimension| Arc::ptr_eq(&dimension.lookup, lookup));
        known.unwrap_or_else(|| {
            let dimension =
                Arc::new(Dimension::new(Arc::clone(lookup), Arc::clone(&self.store), Arc::clone(&self.memory)));
            open.push(Arc::downgrade(&dimension));
            dimension
        })
    }

    fn of_table(&self, table: &TableName) -> Vec<Arc<Dimension>> {
        self.open
            .lock()
            .expect("no panics")
            .iter()
            .filter_map(Weak::upgrade)
            .filter(|dimension| dimension.lookup.table == *table)
            .collect()
    }

    pub fn writing(&self, batch: &Batch) -> Writing<'_> {
        let dimensions = self.of_table(&batch.target.table);
        let keys: Vec<_> =
            if dimensions.is_empty() { Vec::new() } else { batch.rows.iter().map(|row| row.key().into()).collect() };
        dimensions.iter().for_each(|dimension| dimension.cache().begin_writing(&keys));
        Writing { lookups: self, table: batch.target.table.clone(), dimensions, keys }
    }
}

impl Drop for Writing<'_> {
    fn drop(&mut self) {
        for dimension in self.lookups.of_table(&self.table) {
            match self.dimensions.iter().any(|known| Arc::ptr_eq(known, &dimension)) {
                true => dimension.cache().end_writing(&self.keys),
                // A reload has opened it meanwhile, so it may hold the old rows.
                false => dimension.cache().clear(),
            }
        }
    }
}
