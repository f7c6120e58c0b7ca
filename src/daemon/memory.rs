//! Divides `max_memory`, and decides who may read on.

use std::collections::HashMap;
use std::sync::Arc;

/// librdkafka's queue needs no more to keep the loop fed, and a pause throws it away.
const MOST_PREFETCH: usize = 16 << 20;

/// A quarter of the buffer is reserved in equal shares, so that no partition starves. The rest is lent.
pub(super) struct Memory {
    total: usize,
    partitions: usize,
    used: usize,
    lent: usize,
    lent_by_topic: HashMap<Arc<str>, usize>,
}

impl Memory {
    pub(super) fn new(total: usize) -> Self {
        Memory { total, partitions: 1, used: 0, lent: 0, lent_by_topic: HashMap::new() }
    }

    pub(super) fn resize(&mut self, total: usize) {
        self.total = total;
    }

    pub(super) fn prefetch(&self) -> usize {
        (self.total / 8).min(MOST_PREFETCH)
    }

    fn caches(&self) -> usize {
        self.total / 4
    }

    pub(super) fn cache_per_partition(&self) -> usize {
        self.caches() / self.partitions
    }

    pub(super) fn buffer_limit(&self) -> usize {
        self.total - self.prefetch() - self.caches()
    }

    pub(super) fn used(&self) -> usize {
        self.used
    }

    pub(super) fn is_exhausted(&self) -> bool {
        self.used >= self.buffer_limit()
    }

    fn reserve(&self) -> usize {
        self.buffer_limit() / 4 / self.partitions
    }

    /// Starts over with each owned partition's topic and bytes.
    pub(super) fn divide<'a>(&mut self, partitions: impl ExactSizeIterator<Item = (&'a Arc<str>, usize)>) {
        *self = Memory { partitions: partitions.len().max(1), ..Memory::new(self.total) };
        for (topic, bytes) in partitions {
            self.lent_by_topic.entry(Arc::clone(topic)).or_default();
            self.update(topic, 0, bytes);
        }
    }

    pub(super) fn update(&mut self, topic: &str, old: usize, new: usize) {
        let (old_loan, new_loan) = (old.saturating_sub(self.reserve()), new.saturating_sub(self.reserve()));
        self.used = self.used + new - old;
        self.lent = self.lent + new_loan - old_loan;
        self.lent_by_topic.get_mut(topic).into_iter().for_each(|lent| *lent = *lent + new_loan - old_loan);
    }

    /// A pause costs a refetch, so a paused partition waits for some room before it goes on.
    pub(super) fn may_read(&self, topic: &str, bytes: usize, healthy: bool, paused: bool) -> bool {
        let within = |amount: usize, limit: usize| amount < if paused { limit / 8 * 7 } else { limit };
        let pool = self.buffer_limit() / 4 * 3;
        // A topic takes no more than it leaves, so that one whose table hangs leaves room for the others.
        let kept_for_others =
            if self.lent_by_topic.len() > 1 { self.lent_by_topic.get(topic).copied().unwrap_or(0) } else { 0 };
        !self.is_exhausted()
            && (within(bytes, self.reserve()) || (healthy && within(self.lent + kept_for_others, pool)))
    }
}
