//! The work of the member that holds partition 0: it reads every partition, and carries out the state machine's steps.

use std::sync::{Arc, Mutex};

use futures_util::future::{OptionFuture, RemoteHandle};
use futures_util::stream::FuturesOrdered;
use futures_util::{FutureExt, StreamExt};

use super::Job;
use crate::bad_record::Reach;
use crate::config::Start;
use crate::daemon::flusher::send_letters;
use crate::daemon::now;
use crate::kafka::{DeadLetters, Feed, Inspector, PartitionId, Piece, TopicInfo};
use crate::partition::Checkpoint;
use crate::telemetry::metrics::RecordCounters;
use crate::telemetry::status::WindowStatus;
use crate::trouble::{Cause, Result, Trouble};
use crate::window::{self, Events, Mark, Step, WindowCheckpoint, Windower};

const PIECES_IN_FLIGHT: usize = 8;

pub(super) struct Lead {
    pub(super) windower: Windower,
    job: Arc<Job>,
    topic: TopicInfo,
    feed: Feed,
    mapping: FuturesOrdered<RemoteHandle<(Piece, Events)>>,
    step: Option<RemoteHandle<bool>>,
    letters: Arc<DeadLetters>,
    counters: RecordCounters,
    ends: Vec<i64>,
    /// For `--until-end`. No partition stops before all are there, since it would hold the watermark back or seem idle.
    goal: Option<Vec<i64>>,
    /// Why a task is retrying.
    retrying: Arc<Mutex<Option<Trouble>>>,
    /// Why it reads no further.
    blocked: Option<Trouble>,
}

/// A task that ends when its handle is dropped.
fn spawn<T: Send + 'static>(work: impl Future<Output = T> + Send + 'static) -> RemoteHandle<T> {
    let (task, handle) = work.remote_handle();
    tokio::spawn(task);
    handle
}

impl Lead {
    pub(super) fn take_over(
        job: &Arc<Job>,
        inspector: &Inspector,
        topic: &TopicInfo,
        goal: Option<&[i64]>,
    ) -> Result<Lead> {
        let route = &job.reader.plan.route;
        let (state, ceiling) = inherit(job, inspector, topic)?;
        let ranges = state.marks.iter().map(|mark| mark.replay..i64::MAX);
        let goal = goal.map(|ends| {
            state
                .marks
                .iter()
                .enumerate()
                .map(|(partition, mark)| mark.cut.max(*ends.get(partition).unwrap_or(&0)))
                .collect()
        });
        let has_letters = route.on_error.topic().is_some()
            || route.mappings[0].window.iter().any(|window| window.late_topic.is_some());
        let mut lead = Lead {
            feed: Feed::open(&job.kafka, &route.topic, ranges, has_letters)?,
            ends: Vec::new(),
            goal,
            windower: Windower::new(Arc::clone(route), state, ceiling, job.memory()),
            job: Arc::clone(job),
            topic: topic.clone(),
            mapping: FuturesOrdered::new(),
            step: None,
            letters: Arc::new(DeadLetters::new(&job.kafka)),
            counters: RecordCounters::of_windows(&route.topic, &route.targets[0].table),
            retrying: Arc::default(),
            blocked: None,
        };
        lead.start_step(Step::Write(Vec::new()), false);
        Ok(lead)
    }

    /// Does what can be done now, and then waits for a result, for records, or for `interruption`.
    pub(super) async fn turn(&mut self, interruption: impl Future) {
        self.windower.set_memory(self.job.memory());
        let is_there = |(partition, &end): (usize, &i64)| self.windower.read_offset(partition) >= end;
        if let Some(goal) = self.goal.take_if(|goal| goal.iter().enumerate().all(is_there)) {
            (0..goal.len()).for_each(|partition| self.feed.stop_at(partition, 0));
        }
        if let Err(trouble) = self.read() {
            self.blocked = Some(trouble);
        }
        if self.feed.is_finished() && self.mapping.is_empty() {
            self.note_ends(self.ends.clone());
            self.windower.hurry();
        }
        if self.step.is_none()
            && let Some(step) = tokio::task::block_in_place(|| self.windower.next_step(now()))
        {
            self.start_step(step, true);
        }
        let has_room = self.mapping.len() < PIECES_IN_FLIGHT && self.blocked.is_none();
        tokio::select! {
            biased;
            Some(is_step) = OptionFuture::from(self.step.as_mut()) => {
                self.step = None;
                self.retrying.lock().expect("no panics").take();
                if is_step {
                    self.windower.finish_step();
                }
            }
            Some((piece, events)) = self.mapping.next() => {
                self.retrying.lock().expect("no panics").take_if(|_| self.step.is_none());
                self.windower.accept(piece.partition, &piece.chunk, events, piece.through, &mut self.counters);
            }
            () = self.feed.changed(), if has_room => {}
            _ = interruption => {}
        }
    }

    fn read(&mut self) -> Result<()> {
        let now = now();
        (0..self.topic.partitions as usize)
            .try_for_each(|partition| self.feed.set_paused(partition, !self.windower.may_read(partition, now)))?;
        while self.mapping.len() < PIECES_IN_FLIGHT && self.blocked.is_none() {
            let pieces = self.feed.take()?;
            if pieces.is_empty() {
                break;
            }
            self.mapping.extend(
                pieces
                    .into_iter()
                    .map(|piece| spawn(events_of(piece, Arc::clone(&self.job), Arc::clone(&self.retrying)))),
            );
        }
        Ok(())
    }

    /// Before the first step, this looks at the table.
    fn start_step(&mut self, step: Step, is_step: bool) {
        let (job, letters, retrying) = (Arc::clone(&self.job), Arc::clone(&self.letters), Arc::clone(&self.retrying));
        self.step = Some(spawn(async move {
            let (route, report) =
                (&job.reader.plan.route, &|trouble| *retrying.lock().expect("no panics") = Some(trouble));
            match step {
                Step::Send(mut unsent) => {
                    let late_topic = route.mappings[0].window.as_ref().and_then(|window| window.late_topic.as_deref());
                    send_letters(&letters, route, route.on_error.topic(), &mut unsent.bad, report).await;
                    send_letters(&letters, route, late_topic, &mut unsent.late, report).await;
                }
                Step::Write(batches) => {
                    job.flusher.prepare(route, report).await;
                    job.flusher.write_all(route, batches, report).await;
                }
            }
            is_step
        }));
    }

    pub(super) fn note_ends(&mut self, ends: Vec<i64>) {
        let settled = self.job.until_end && self.feed.is_finished() && self.mapping.is_empty();
        for (partition, &end) in ends.iter().enumerate() {
            self.windower.note_end(partition, end, now(), settled || (self.job.until_end && end == 0));
        }
        self.ends = ends;
    }

    /// While Kafka is away, silence does not mean that a partition is idle.
    pub(super) fn forget_ends(&mut self) {
        (0..self.ends.len()).for_each(|partition| self.windower.note_end(partition, i64::MAX, now(), false));
    }

    /// The other partitions' offsets are only for tools that show a group's lag.
    pub(super) fn begin_commit(&mut self) -> (Checkpoint, Vec<(PartitionId, i64, String)>) {
        let checkpoint = Checkpoint {
            mapping: self.job.reader.fingerprint.clone(),
            topic_id: self.topic.id.clone(),
            partitions: self.topic.partitions,
            ..self.windower.begin_commit(now())
        };
        let marks = checkpoint.windows.iter().flat_map(|state| &state.marks);
        let offsets = self.topic.partition_ids(&self.job.reader.plan.route.topic).zip(marks).map(|(id, mark)| {
            let metadata = if id.number == 0 { checkpoint.encode() } else { String::new() };
            (id, mark.replay, metadata)
        });
        let offsets = offsets.collect();
        (checkpoint, offsets)
    }

    pub(super) fn is_finished(&self) -> bool {
        let has_read_all = (self.feed.is_finished() && self.mapping.is_empty()) || self.windower.halted().is_some();
        has_read_all && self.step.is_none() && self.windower.is_settled(now())
    }

    pub(super) fn blocked(&self) -> Option<&Trouble> {
        self.blocked.as_ref()
    }

    pub(super) fn halt(&self) -> Option<String> {
        let (partition, halt) = self.windower.halted()?;
        Some(match halt.reason.reach() {
            Reach::Record => format!(
                "partition {partition} offset {0}: {1}. To pass over this record, add \"{partition}:{0}\" to `skip`",
                halt.offset, halt.reason
            ),
            Reach::Partition | Reach::Topic => halt.reason.to_string(),
        })
    }

    /// Returns what is in its way.
    pub(super) fn describe(&mut self, status: &mut WindowStatus) -> Option<Trouble> {
        status.leads = true;
        let zone = self.job.reader.plan.route.mappings[0].slots.time_zone.as_ref();
        status.watermark = self.windower.watermark(now()).map(|watermark| window::instant(watermark, zone));
        (status.open_windows, status.bytes) = (self.windower.open_windows(), self.windower.bytes());
        status.lag_records = self
            .ends
            .iter()
            .enumerate()
            .map(|(partition, end)| (end - self.windower.read_offset(partition)).max(0))
            .sum();
        self.blocked.clone().or(self.retrying.lock().expect("no panics").clone())
    }
}

/// The former owner's state and ceiling, with a mark for every partition.
fn inherit(job: &Job, inspector: &Inspector, topic: &TopicInfo) -> Result<(WindowCheckpoint, i64)> {
    let (plan, shape) = (&job.reader.plan, Windower::shape_of(&job.reader.plan.route));
    let partitions: Vec<_> = topic.partition_ids(&plan.route.topic).collect();
    let Checkpoint { windows, ceiling, .. } = inspector.checkpoint(&partitions[0], topic)?.unwrap_or_default();
    match windows {
        Some(state) if state.shape != shape => Err(Trouble::new(
            Cause::OffsetsLost,
            "the window's `time`, `size`, `slide` or `time_zone` has changed, so the open windows need other records. \
             Stop every sink of the group, and run `hbase-sink rewind` to a time well before them",
        )),
        Some(mut state) => {
            let added =
                inspector.all_starts(&Start::Earliest, partitions.get(state.marks.len()..).unwrap_or_default())?;
            state.marks.extend(added.into_iter().map(|offset| Mark { replay: offset, cut: offset }));
            Ok((state, ceiling))
        }
        None => {
            let (committed, starts) =
                (inspector.committed(&partitions)?, inspector.all_starts(&plan.start, &partitions)?);
            let offsets: Vec<_> = partitions
                .iter()
                .zip(starts)
                .map(|(id, start)| committed.get(id).map_or(start, |commit| commit.offset))
                .collect();
            let trimmed = offsets == inspector.all_starts(&Start::Earliest, &partitions)?;
            Ok((WindowCheckpoint::starting_at(shape, offsets, trimmed, now()), ceiling))
        }
    }
}

async fn events_of(piece: Piece, job: Arc<Job>, retrying: Arc<Mutex<Option<Trouble>>>) -> (Piece, Events) {
    for failures in 0.. {
        match job.reader.events(&piece.chunk, now()).await {
            Ok(events) => return (piece, events),
            Err(trouble) => {
                let pause = trouble.cause.back_off(failures);
                *retrying.lock().expect("no panics") = Some(trouble);
                tokio::time::sleep(pause).await;
            }
        }
    }
    unreachable!("the failures have no end")
}
