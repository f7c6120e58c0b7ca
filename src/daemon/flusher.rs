//! Carries a flush to HBase and to the dead-letter topic, retrying for as long as it takes.

use std::sync::Arc;
use std::time::Instant;

use futures_util::future::join_all;

use crate::config::Config;
use crate::edit::{Batch, Target};
use crate::hbase::{Store, TableInfo, Tables};
use crate::kafka::DeadLetters;
use crate::lookup::Lookups;
use crate::mapping::Route;
use crate::partition::{DeadLetter, Flush, Indexed, Receipt};
use crate::telemetry::metrics;
use crate::trouble::Trouble;

/// Sorting more than this would keep a worker from its other tasks for too long.
const LARGE_FLUSH: usize = 1 << 20;
const INDEX_ROWS_PER_READ: usize = 2000;

pub(super) type Report<'a> = &'a (dyn Fn(Trouble) + Sync);

pub(super) struct Flusher {
    store: Arc<dyn Store>,
    tables: Tables,
    dead_letters: DeadLetters,
    pub(super) lookups: Lookups,
}

/// Counts the failures in a row, and reports each.
struct Retries<'a> {
    topic: &'a str,
    report: Report<'a>,
    failures: u32,
}

impl<'a> Retries<'a> {
    fn new(route: &'a Route, report: Report<'a>) -> Self {
        Retries { topic: &route.topic, report, failures: 0 }
    }

    async fn back_off(&mut self, trouble: Trouble) {
        let pause = trouble.cause.back_off(self.failures);
        self.failures += 1;
        metrics::retried(self.topic, trouble.cause);
        (self.report)(trouble);
        tokio::time::sleep(pause).await;
    }
}

impl Flusher {
    pub(super) fn new(config: &Config, store: Arc<dyn Store>) -> Self {
        let lookups = Lookups::new(Arc::clone(&store), config.lookup_memory());
        Flusher {
            tables: Tables::new(Arc::clone(&store)),
            store,
            dead_letters: DeadLetters::new(&config.kafka),
            lookups,
        }
    }

    /// Waits until all the route's tables are fit. Tells for each whether its cells expire.
    pub(super) async fn prepare(&self, route: &Route, report: Report<'_>) -> Vec<bool> {
        let mut expires = Vec::new();
        for target in &route.targets {
            let table = self.fit_table(target, &mut Retries::new(route, report)).await;
            expires
                .push(target.layout.families().into_iter().any(|family| table.families[family].ttl_seconds.is_some()));
        }
        expires
    }

    async fn fit_table(&self, target: &Target, retries: &mut Retries<'_>) -> Arc<TableInfo> {
        loop {
            match self.tables.prepare(target, retries.failures > 0).await {
                Ok(table) => return table,
                Err(trouble) => retries.back_off(trouble.about(format!("table {}", target.table))).await,
            }
        }
    }

    pub(super) async fn flush(
        &self,
        route: &Route,
        mut flush: Flush,
        cache_capacity: usize,
        report: Report<'_>,
    ) -> Receipt {
        let started = Instant::now();
        let expires = self.prepare(route, report).await;
        let indexed = self.read_indexes(route, &flush, report).await;
        let large = flush.bytes() > LARGE_FLUSH;
        let mut sort =
            || (flush.follow_moves(&indexed, &route.targets), flush.batches(&route.targets, &expires, cache_capacity));
        let (notes, batches) = if large { tokio::task::block_in_place(sort) } else { sort() };
        // An index forgets a row key only once that row is gone.
        let (indexes, rows) = batches.into_iter().partition(|batch| route.is_index(batch.rows[0].target()));
        for stage in [notes, rows, indexes] {
            if self.write_all(route, stage, report).await > 0 {
                flush.distrust_cache();
            }
        }
        send_letters(&self.dead_letters, route, route.on_error.topic(), &mut flush.letters, report).await;
        metrics::flushed(&route.topic, started.elapsed());
        flush.into_receipt()
    }

    async fn read_indexes(&self, route: &Route, flush: &Flush, report: Report<'_>) -> Indexed {
        let mut indexed = Indexed::new();
        for (index, keys) in flush.index_keys() {
            let target = &route.targets[index];
            for keys in keys.chunks(INDEX_ROWS_PER_READ) {
                let mut retries = Retries::new(route, report);
                let rows = loop {
                    self.fit_table(target, &mut retries).await;
                    match self.store.reader().get(&target.table, &target.layout, keys).await {
                        Ok(rows) => break rows,
                        Err(trouble) => retries.back_off(trouble.about(format!("table {}", target.table))).await,
                    }
                };
                rows.into_iter()
                    .flatten()
                    .for_each(|cell| indexed.entry((index, cell.row.to_vec())).or_default().push(cell.value.to_vec()));
            }
        }
        indexed
    }

    /// Returns how many attempts failed.
    pub(super) async fn write_all(&self, route: &Route, batches: Vec<Batch>, report: Report<'_>) -> u32 {
        join_all(batches.into_iter().map(|batch| self.write(batch, Retries::new(route, report))))
            .await
            .into_iter()
            .sum()
    }

    async fn write(&self, mut batch: Batch, mut retries: Retries<'_>) -> u32 {
        let (target, _uncached) = (Arc::clone(&batch.target), self.lookups.writing(&batch));
        let (rows, mut cells) = (batch.rows.len(), 0);
        batch.rows.iter().for_each(|row| batch.mutations(row, |_| cells += 1));
        loop {
            let table = self.fit_table(&target, &mut retries).await;
            match self.store.write(&mut batch, &table).await {
                Ok(()) => break,
                Err(trouble) => retries.back_off(trouble.about(format!("table {}", target.table))).await,
            }
        }
        metrics::written(retries.topic, &target.table, rows, cells);
        retries.failures
    }
}

pub(super) async fn send_letters(
    sender: &DeadLetters,
    route: &Route,
    to: Option<&str>,
    letters: &mut Vec<DeadLetter>,
    report: Report<'_>,
) {
    let mut retries = Retries::new(route, report);
    while let Some(destination) = to.filter(|_| !letters.is_empty())
        && let Err(trouble) = sender.send(&route.topic, destination, letters).await
    {
        retries.back_off(trouble).await;
    }
}
