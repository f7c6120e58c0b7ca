//! What a command uses to look at Kafka and HBase. Unlike the daemon, it gives up after a while.

use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use futures_util::StreamExt;
use futures_util::stream::FuturesOrdered;
use tokio::runtime::Runtime;

use crate::config::{Config, ConfigError, Plan, Start};
use crate::hbase::{self, Store};
use crate::kafka::{Feed, Inspector, Letter, PartitionId, Piece, TopicInfo, missing_topic};
use crate::lookup::Lookups;
use crate::partition::Chunk;
use crate::reader::Reader;
use crate::trouble;

/// Long enough for a region to move or a broker to restart.
const PATIENCE: Duration = Duration::from_secs(30);
const PIECES_IN_FLIGHT: usize = 8;

pub struct Clients {
    pub config: Config,
    pub kafka: Inspector,
    pub store: Arc<dyn Store>,
    pub runtime: Runtime,
    lookups: Lookups,
}

pub async fn patiently<T, F: Future<Output = trouble::Result<T>>>(
    mut attempt: impl FnMut() -> F,
) -> trouble::Result<T> {
    let (started, mut failures) = (Instant::now(), 0);
    loop {
        match attempt().await {
            Err(trouble) if !trouble.cause.needs_operator() && started.elapsed() < PATIENCE => {
                tokio::time::sleep(trouble.cause.back_off(failures)).await
            }
            outcome => return outcome,
        }
        failures += 1;
    }
}

impl Clients {
    pub fn new(config: Config) -> anyhow::Result<Clients> {
        let store = hbase::open(&config.hbase);
        let lookups = Lookups::new(Arc::clone(&store), config.lookup_memory());
        Ok(Clients { kafka: Inspector::new(&config.kafka)?, runtime: Runtime::new()?, store, lookups, config })
    }

    pub fn reader(&self, plan: Plan) -> Arc<Reader> {
        Arc::new(Reader::new(plan, &self.lookups))
    }

    /// The plans of the topics that exist, windowed ones too.
    pub fn plans(&self) -> anyhow::Result<Vec<(Plan, TopicInfo)>> {
        let catalog = self.kafka.catalog(&self.config)?;
        let plans = self.config.plans(catalog.keys().map(String::as_str)).into_values().collect::<Result<Vec<_>, _>>();
        let plans = plans.map_err(|problem| ConfigError(vec![problem]))?.into_iter().chain(self.config.window_plans());
        Ok(plans.filter_map(|plan| catalog.get(&plan.route.topic).map(|topic| (plan, topic.clone()))).collect())
    }

    pub fn topic(&self, name: &str) -> trouble::Result<TopicInfo> {
        self.kafka.describe(&[name])?.remove(name).ok_or_else(|| missing_topic(name))
    }

    /// The offsets that each partition holds now.
    pub fn extent(&self, name: &str, topic: &TopicInfo) -> trouble::Result<Vec<Range<i64>>> {
        let partitions: Vec<PartitionId> = topic.partition_ids(name).collect();
        let beginnings = self.kafka.all_starts(&Start::Earliest, &partitions)?;
        Ok(beginnings
            .into_iter()
            .zip(self.kafka.all_ends(name, topic)?)
            .map(|(beginning, end)| beginning..end)
            .collect())
    }

    /// About `count` of the newest records, from a few partitions.
    pub fn sample(&self, name: &str, topic: &TopicInfo, count: i64) -> anyhow::Result<Vec<Chunk>> {
        let (extent, mut chunks) = (self.extent(name, topic)?, Vec::new());
        let chosen = extent.iter().filter(|range| !range.is_empty()).count().clamp(1, 8) as i64;
        let mut left = chosen;
        let newest = extent.iter().map(|range| {
            left -= i64::from(!range.is_empty());
            if left < 0 { 0..0 } else { range.start.max(range.end - count / chosen)..range.end }
        });
        let (mut feed, mut bytes) = (Feed::open(&self.config.kafka, name, newest, false)?, 0);
        let keep = |piece: Piece, (), feed: &mut Feed| {
            bytes += piece.chunk.size();
            if bytes > self.config.max_memory / 4 {
                feed.stop_at(piece.partition, 0);
            }
            chunks.push(piece.chunk);
            Ok(())
        };
        self.drain(&mut feed, |piece| async { (piece, Ok(())) }, keep).map(|()| chunks)
    }

    /// Has the pool do `work` on each piece, and gives the results to `consume` in order.
    pub fn drain<T: Send + 'static, F: Future<Output = (Piece, trouble::Result<T>)> + Send + 'static>(
        &self,
        feed: &mut Feed,
        work: impl Fn(Piece) -> F,
        mut consume: impl FnMut(Piece, T, &mut Feed) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        self.runtime.block_on(async {
            let (mut working, mut last_progress) = (FuturesOrdered::new(), Instant::now());
            while !feed.is_finished() || !working.is_empty() {
                let pieces = if working.len() < PIECES_IN_FLIGHT { feed.take()? } else { Vec::new() };
                if !pieces.is_empty() {
                    working.extend(pieces.into_iter().map(|piece| tokio::spawn(work(piece))));
                } else if let Some(finished) = working.next().await {
                    let (piece, outcome) = finished.context("a worker has failed")?;
                    consume(piece, outcome?, feed)?;
                    last_progress = Instant::now();
                } else if last_progress.elapsed() < PATIENCE {
                    feed.changed().await;
                } else {
                    bail!(
                        "Kafka sends no records{}",
                        feed.trouble.iter().map(|trouble| format!(": {trouble}")).collect::<String>()
                    );
                }
            }
            Ok(())
        })
    }

    /// Visits the letters in `letter_topic` that this plan's group wrote. Returns whether the topic still has its first record.
    pub fn letters(
        &self,
        plan: &Plan,
        letter_topic: &str,
        mut visit: impl FnMut(Letter<'_>) -> anyhow::Result<()>,
    ) -> anyhow::Result<bool> {
        let Some(topic) = self.kafka.describe(&[letter_topic])?.remove(letter_topic) else { return Ok(false) };
        let (extent, group) = (self.extent(letter_topic, &topic)?, plan.group(&self.config.kafka.group));
        let mut feed = Feed::open(&self.config.kafka, letter_topic, extent.clone(), true)?;
        let visit_own = |piece: Piece, (), _: &mut Feed| {
            let letters = piece
                .chunk
                .records()
                .zip(piece.chunk.headers())
                .filter_map(|(record, headers)| Letter::read(record, headers));
            letters.filter(|letter| letter.group == group && letter.topic == plan.route.topic).try_for_each(&mut visit)
        };
        self.drain(&mut feed, |piece| async { (piece, Ok(())) }, visit_own)?;
        Ok(extent.iter().all(|range| range.start == 0))
    }
}
