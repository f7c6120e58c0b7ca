//! The threads that put blocking questions to Kafka, so that the poll loop never has to.

use std::collections::HashSet;
use std::sync::{Arc, mpsc};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use itertools::Itertools;

use super::events::{Event, Mailbox};
use crate::config::Config;
use crate::kafka::{Catalog, Inspector, PartitionId, Wanted, leaderless};
use crate::telemetry::status::Board;
use crate::trouble::Result;

const ENDS_INTERVAL: Duration = Duration::from_secs(1);
const CATALOG_INTERVAL: Duration = Duration::from_secs(5);

pub(super) struct Survey {
    inspector: Arc<Inspector>,
    mailbox: Mailbox,
    watcher: Thread,
    new_configs: mpsc::Sender<Arc<Config>>,
    last_lookup: Lookup,
}

/// Names one assignment's search for positions.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Lookup(u64);

impl Survey {
    pub(super) fn start(
        config: &Arc<Config>,
        until_end: bool,
        mailbox: Mailbox,
        board: Arc<Board>,
    ) -> anyhow::Result<Survey> {
        let inspector = Arc::new(Inspector::new(&config.kafka)?);
        let mut watcher = Watcher {
            config: Arc::clone(config),
            inspector: Arc::clone(&inspector),
            mailbox: mailbox.clone(),
            board,
            listed: None,
            needs_goal: until_end,
            goal: Vec::new(),
        };
        let (new_configs, reloads) = mpsc::channel();
        let thread = thread::Builder::new().name("survey".into()).spawn(move || {
            loop {
                if let Some(config) = reloads.try_iter().last() {
                    (watcher.config, watcher.listed) = (config, None);
                }
                if let Err(trouble) = watcher.look() {
                    watcher.mailbox.send(Event::KafkaTrouble(trouble));
                }
                thread::park_timeout(ENDS_INTERVAL);
            }
        })?;
        Ok(Survey { inspector, mailbox, watcher: thread.thread().clone(), new_configs, last_lookup: Lookup(0) })
    }

    /// Has the ends of the partitions on the board looked up now.
    pub(super) fn hurry(&self) {
        self.watcher.unpark();
    }

    /// `Event::Catalog` follows with it, once Kafka has answered.
    pub(super) fn reconfigure(&self, config: Arc<Config>) {
        self.new_configs.send(config).expect("the survey never ends");
        self.hurry();
    }

    /// `Event::Positions` follows, however long Kafka takes.
    pub(super) fn find_positions(&mut self, mut wanted: Vec<Wanted>) {
        self.last_lookup.0 += 1;
        let (inspector, mailbox, lookup) = (Arc::clone(&self.inspector), self.mailbox.clone(), self.last_lookup);
        thread::spawn(move || {
            let mut event: fn(_, _) -> _ = Event::Positions;
            for failures in 0.. {
                let trouble = match inspector.positions(&wanted) {
                    Ok(positions) => {
                        let pending: HashSet<_> =
                            positions.iter().filter(|found| found.is_pending()).map(|found| &found.id).collect();
                        wanted.iter_mut().for_each(|topic| topic.partitions.retain(|id| pending.contains(id)));
                        wanted.retain(|topic| !topic.partitions.is_empty());
                        mailbox.send(std::mem::replace(&mut event, Event::LatePositions)(lookup, positions));
                        if wanted.is_empty() {
                            return;
                        }
                        leaderless()
                    }
                    Err(trouble) => trouble,
                };
                let pause = trouble.cause.back_off(failures);
                mailbox.send(Event::KafkaTrouble(trouble));
                thread::sleep(pause);
            }
        });
    }
}

struct Watcher {
    config: Arc<Config>,
    inspector: Arc<Inspector>,
    mailbox: Mailbox,
    board: Arc<Board>,
    listed: Option<Instant>,
    needs_goal: bool,
    goal: Vec<PartitionId>,
}

impl Watcher {
    /// librdkafka's own lag figures freeze while a partition is paused, so the ends are asked for here.
    fn look(&mut self) -> Result<()> {
        if self.listed.is_none_or(|listed| listed.elapsed() >= CATALOG_INTERVAL) {
            let catalog = self.inspector.catalog(&self.config)?;
            if self.needs_goal {
                self.set_goal(&catalog)?;
            }
            self.mailbox.send(Event::Catalog(Arc::clone(&self.config), catalog));
            self.listed = Some(Instant::now());
        }
        let status = self.board.read();
        let owned = status
            .partitions
            .iter()
            .map(|owned| PartitionId { topic: owned.topic.as_str().into(), number: owned.partition });
        let owned = owned.collect_vec();
        self.mailbox.send(Event::Ends(self.inspector.ends(&owned)?));
        if !self.goal.iter().all(|id| owned.contains(id)) {
            let committed = self.inspector.committed(&self.goal)?;
            self.mailbox
                .send(Event::GroupOffsets(committed.into_iter().map(|(id, commit)| (id, commit.offset)).collect()));
        }
        Ok(())
    }

    fn set_goal(&mut self, catalog: &Catalog) -> Result<()> {
        let read = self.config.plans(catalog.keys().map(String::as_str)).into_keys();
        let partitions = read.flat_map(|topic| catalog[&topic].partition_ids(&topic)).collect_vec();
        let ends = self.inspector.ends(&partitions)?;
        if ends.len() < partitions.len() {
            return Err(leaderless());
        }
        self.mailbox.send(Event::Goal(ends));
        (self.goal, self.needs_goal) = (partitions, false);
        Ok(())
    }
}
