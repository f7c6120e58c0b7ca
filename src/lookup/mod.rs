//! Reads the dimension tables of lookup joins, and keeps their caches.

mod breaker;
mod cache;
mod dimension;
mod session;

use std::sync::{Arc, Mutex, Weak};

use crate::edit::Batch;
use crate::hbase::Store;
use crate::mapping::Lookup;
pub use dimension::Dimension;
pub use session::Session;

/// All of this process's lookups.
pub struct Lookups {
    store: Arc<dyn Store>,
    /// They end with the last topic that uses them.
    open: Mutex<Vec<Weak<Dimension>>>,
    memory: usize,
}

/// While it lives, the rows that are being written are read from their table and not cached.
pub struct Writing(Vec<(Arc<Dimension>, Vec<Box<[u8]>>)>);

impl Lookups {
    /// The caches share `memory` in equal parts.
    pub fn new(store: Arc<dyn Store>, memory: usize) -> Lookups {
        Lookups { store, open: Mutex::default(), memory }
    }

    /// The topics of one entry share a cache.
    pub fn open(&self, lookup: &Arc<Lookup>) -> Arc<Dimension> {
        let mut open = self.open.lock().expect("no panics");
        let mut alive: Vec<_> = open.iter().filter_map(Weak::upgrade).collect();
        if let Some(dimension) = alive.iter().find(|dimension| Arc::ptr_eq(&dimension.lookup, lookup)) {
            return Arc::clone(dimension);
        }
        alive.push(Arc::new(Dimension::new(Arc::clone(lookup), Arc::clone(&self.store))));
        alive.iter().for_each(|dimension| dimension.cache().set_limit(self.memory / alive.len()));
        *open = alive.iter().map(Arc::downgrade).collect();
        alive.pop().expect("just added")
    }

    pub fn writing(&self, batch: &Batch) -> Writing {
        let open = self.open.lock().expect("no panics");
        let affected =
            open.iter().filter_map(Weak::upgrade).filter(|dimension| dimension.lookup.table == batch.target.table);
        let begin = |dimension: Arc<Dimension>| {
            let keys: Vec<Box<[u8]>> = batch.rows.iter().map(|row| row.key().into()).collect();
            dimension.cache().begin_writing(&keys);
            (dimension, keys)
        };
        Writing(affected.map(begin).collect())
    }
}

impl Drop for Writing {
    fn drop(&mut self) {
        self.0.iter().for_each(|(dimension, keys)| dimension.cache().end_writing(keys));
    }
}
