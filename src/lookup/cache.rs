//! What is known of one dimension table, and which of its rows are being read or written.

use std::sync::Arc;
use std::time::Instant;

use foldhash::{HashMap, HashSet};
use lru::LruCache;
use tokio::sync::SetOnce;

use crate::mapping::{CacheMode, CacheSettings, Match};
use crate::trouble::Result;

/// A list node, a slot in a hash table, and the allocator's headers.
const ENTRY_OVERHEAD: usize = 128;

pub(super) type Key = Box<[u8]>;
/// One batch of Gets, for all who want one of its rows.
pub(super) type Read = SetOnce<Result<Vec<Match>>>;

pub(super) struct Cache {
    settings: CacheSettings,
    /// Each with its expiry.
    recent: LruCache<Key, (Match, Instant), foldhash::fast::RandomState>,
    /// In the mode `all`, once it is loaded.
    whole: Option<HashMap<Key, Match>>,
    /// Rows that this process has written since the load began, for which `whole` does not count.
    rewritten: HashSet<Key>,
    bytes: usize,
    /// Shared with the other caches, and with their owner.
    memory: Arc<usize>,
    /// How often it was cleared.
    generation: u64,
    /// With the row's place in its batch.
    reading: HashMap<Key, (Arc<Read>, usize)>,
    /// How many flushes are writing the row.
    writing: HashMap<Key, usize>,
}

pub(super) fn size(key: &[u8], row: &Match) -> usize {
    ENTRY_OVERHEAD + key.len() + row.as_ref().map_or(0, |row| row.size())
}

impl Cache {
    pub(super) fn new(settings: CacheSettings, memory: Arc<usize>) -> Cache {
        let (rewritten, reading, writing) = Default::default();
        let recent = LruCache::unbounded_with_hasher(Default::default());
        Cache { settings, recent, whole: None, rewritten, bytes: 0, memory, generation: 0, reading, writing }
    }

    pub(super) fn limit(&self) -> usize {
        *self.memory / (Arc::strong_count(&self.memory) - 1).max(1)
    }

    /// `None` if the table must be asked.
    pub(super) fn get(&mut self, key: &[u8], now: Instant) -> Option<Match> {
        match &self.whole {
            Some(whole) if !self.rewritten.contains(key) => Some(whole.get(key).cloned().flatten()),
            _ => self.recent.get(key).filter(|(_, expiry)| now < *expiry).map(|(row, _)| row.clone()),
        }
    }

    pub(super) fn read_of(&self, key: &[u8]) -> Option<(Arc<Read>, usize)> {
        self.reading.get(key).cloned()
    }

    pub(super) fn begin_reading(&mut self, keys: &[Key], read: &Arc<Read>) {
        self.reading.extend(keys.iter().cloned().zip((0..).map(|place| (Arc::clone(read), place))));
    }

    /// Keeps the rows that nothing has changed since `began`.
    pub(super) fn end_reading(&mut self, keys: Vec<Key>, read: &Arc<Read>, rows: Option<&[Match]>, began: Instant) {
        for (place, key) in keys.into_iter().enumerate() {
            let undisturbed = self.reading.get(&key).is_some_and(|current| Arc::ptr_eq(&current.0, read))
                && self.reading.remove(&key).is_some();
            if let Some(rows) = rows
                .filter(|_| undisturbed && self.settings.mode != CacheMode::None && !self.writing.contains_key(&key))
            {
                self.keep(key, rows[place].clone(), began);
            }
        }
    }

    fn keep(&mut self, key: Key, row: Match, read_at: Instant) {
        self.forget(&key);
        self.bytes += size(&key, &row);
        let ttl = if row.is_some() { self.settings.ttl } else { self.settings.missing_ttl };
        self.recent.put(key, (row, read_at + ttl));
        while (self.recent.len() > self.settings.rows || self.bytes > self.limit())
            && let Some((key, (row, _))) = self.recent.pop_lru()
        {
            self.bytes -= size(&key, &row);
        }
    }

    fn forget(&mut self, key: &[u8]) {
        self.bytes -= self.recent.pop(key).map_or(0, |(row, _)| size(key, &row));
        self.reading.remove(key);
    }

    pub(super) fn begin_writing(&mut self, keys: &[Key]) {
        for key in keys {
            self.forget(key);
            *self.writing.entry(key.clone()).or_default() += 1;
            if self.settings.mode == CacheMode::All && self.rewritten.insert(key.clone()) {
                self.bytes += size(key, &None);
            }
        }
        if self.rewritten.len() > self.settings.rows + self.writing.len() {
            self.clear();
        }
    }

    pub(super) fn end_writing(&mut self, keys: &[Key]) {
        for key in keys {
            // A read that began meanwhile may have seen the old row.
            self.reading.remove(key);
            match self.writing.get_mut(key) {
                Some(flushes @ 2..) => *flushes -= 1,
                _ => drop(self.writing.remove(key)),
            }
        }
    }

    /// Also begins a load, which `finish_load` may then end.
    pub(super) fn clear(&mut self) {
        self.recent.clear();
        self.reading.clear();
        self.rewritten = self.writing.keys().filter(|_| self.settings.mode == CacheMode::All).cloned().collect();
        (self.whole, self.generation) = (None, self.generation + 1);
        self.bytes = self.rewritten.iter().map(|key| size(key, &None)).sum();
    }

    pub(super) fn generation(&self) -> u64 {
        self.generation
    }

    /// A load that a `clear` has overtaken is dropped, since it is no longer known which rows changed under it.
    pub(super) fn finish_load(&mut self, generation: u64, rows: HashMap<Key, Match>, bytes: usize) {
        if generation == self.generation {
            (self.whole, self.bytes) = (Some(rows), self.bytes + bytes);
        }
    }
}
