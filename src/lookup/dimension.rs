//! One lookup's table: its batched reads, its version cell, and its load in the mode `all`.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use bytes::Bytes;
use itertools::Itertools;

use super::breaker::Breaker;
use super::cache::{self, Cache, Key, Read};
use crate::edit::{ColumnName, Layout};
use crate::hbase::{self, Store, StoredCell};
use crate::mapping::{CacheMode, Lookup, Match};
use crate::telemetry::metrics::LookupMetrics;
use crate::trouble::{Cause, Result, Trouble};

const BATCH_ROWS: usize = 1000;
const VERSION_INTERVAL: Duration = Duration::from_secs(1);

pub struct Dimension {
    pub(super) lookup: Arc<Lookup>,
    pub(super) metrics: LookupMetrics,
    store: Arc<dyn Store>,
    cache: Mutex<Cache>,
    breaker: Breaker,
    upkeep: tokio::sync::Mutex<Upkeep>,
}

#[derive(Default)]
struct Upkeep {
    /// When the cell was last read, and its value.
    version: Option<(Instant, Option<Bytes>)>,
    loaded: Option<Instant>,
}

impl Dimension {
    pub(super) fn new(lookup: Arc<Lookup>, store: Arc<dyn Store>, memory: Arc<usize>) -> Dimension {
        let (metrics, cache) =
            (LookupMetrics::new(&lookup.table), Mutex::new(Cache::new(lookup.cache.clone(), memory)));
        Dimension { lookup, metrics, store, cache, breaker: Breaker::new(), upkeep: Default::default() }
    }

    pub(super) fn cache(&self) -> MutexGuard<'_, Cache> {
        self.cache.lock().expect("no panics")
    }

    async fn guarded<T>(&self, read: impl Future<Output = Result<T>>) -> Result<T> {
        let outcome = self.breaker.call(&self.metrics, read).await;
        outcome.map_err(|trouble| trouble.about(format_args!("lookup table {}", self.lookup.table)))
    }

    /// To be called before the cache is used, which is then no older than its settings allow.
    pub(super) async fn refresh(&self) -> Result<()> {
        let (settings, mut upkeep) = (&self.lookup.cache, self.upkeep.lock().await);
        if let Some((row, column)) = &settings.version
            && upkeep.version.as_ref().is_none_or(|(read, _)| read.elapsed() >= VERSION_INTERVAL)
        {
            let (read, version) = (Instant::now(), self.guarded(self.read_version(row, column)).await?);
            if upkeep.version.replace((read, version.clone())).is_some_and(|(_, earlier)| earlier != version) {
                self.cache().clear();
                upkeep.loaded = None;
            }
        }
        if settings.mode == CacheMode::All && upkeep.loaded.is_none_or(|loaded| loaded.elapsed() >= settings.ttl) {
            self.guarded(self.load()).await?;
            upkeep.loaded = Some(Instant::now());
        }
        Ok(())
    }

    async fn read_version(&self, row: &str, column: &ColumnName) -> Result<Option<Bytes>> {
        let only = Layout { family: None, listed: vec![column.clone()] };
        let rows = self.store.reader().get(&self.lookup.table, &only, &[row.as_bytes()]).await?;
        Ok(rows.into_iter().flatten().next().map(|cell| cell.value.to_vec().into()))
    }

    async fn load(&self) -> Result<()> {
        let (generation, limit) = {
            let mut cache = self.cache();
            cache.clear();
            (cache.generation(), cache.limit())
        };
        let (mut rows, mut bytes, mut next) = (foldhash::HashMap::default(), 0, Some(Vec::new()));
        while let Some(from) = next {
            let page = self.store.reader().scan(&self.lookup.table, &self.lookup.layout, &from, 5000).await?;
            for (key, row) in page.rows.iter().filter_map(|cells| Some((&cells.first()?.row, self.pack(cells)))) {
                bytes += cache::size(key, &row);
                rows.insert(Key::from(&key[..]), row);
            }
            if rows.len() > self.lookup.cache.rows || bytes > limit {
                let message = format!(
                    "it is too big for cache = \"all\", which has room for {} rows and {} MiB. \
                     Use cache = \"lru\", or raise `cache_rows` and `max_memory`",
                    self.lookup.cache.rows,
                    limit >> 20
                );
                return Err(Trouble::new(Cause::LookupTooLarge, message));
            }
            next = page.next;
        }
        self.cache().finish_load(generation, rows, bytes);
        Ok(())
    }

    /// Gives a row for each key. A key that is already being read shares that read.
    pub(super) async fn fetch(self: &Arc<Self>, keys: &[Key]) -> Result<Vec<Match>> {
        let reads = {
            let mut cache = self.cache();
            let unasked = keys.iter().filter(|key| cache.read_of(key).is_none()).cloned().collect_vec();
            for batch in unasked.chunks(BATCH_ROWS) {
                let read = Arc::new(Read::new());
                cache.begin_reading(batch, &read);
                // On a task of its own, so that it goes on for the others if this caller is cancelled.
                tokio::spawn(Arc::clone(self).read(batch.to_vec(), read));
            }
            keys.iter().map(|key| cache.read_of(key).expect("every key is being read")).collect_vec()
        };
        let mut rows = Vec::with_capacity(keys.len());
        for (read, place) in reads {
            rows.push(read.wait().await.as_ref().map_err(Clone::clone)?[place].clone());
        }
        Ok(rows)
    }

    async fn read(self: Arc<Self>, keys: Vec<Key>, read: Arc<Read>) {
        let (began, asked) = (Instant::now(), keys.iter().map(|key| &key[..]).collect_vec());
        let found = self.guarded(self.store.reader().get(&self.lookup.table, &self.lookup.layout, &asked)).await;
        let rows = found.map(|rows| rows.iter().map(|cells| self.pack(cells)).collect_vec());
        self.cache().end_reading(keys, &read, rows.as_deref().ok(), began);
        let _ = read.set(rows);
    }

    fn pack(&self, cells: &[StoredCell]) -> Match {
        hbase::stored_row(&self.lookup.layout, cells).map(Arc::new)
    }
}
