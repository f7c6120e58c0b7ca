//! A partition for the length of one assignment, with what the daemon keeps beside its state machine.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::task::AbortHandle;

use super::intake::Arrivals;
use super::survey::Lookup;
use crate::config::Start;
use crate::kafka::{PartitionId, Position, TopicInfo};
use crate::partition::{Checkpoint, Commit, Flush, Partition, Urgency};
use crate::reader::Reader;
use crate::telemetry::metrics::RecordCounters;
use crate::telemetry::status::{PartitionStatus, State};
use crate::trouble::Trouble;

/// A partition this far behind gains more from merging than from flushing early, for up to `MERGE_TIME`.
const BACKLOG_RECORDS: i64 = 10_000;
const MERGE_TIME: Duration = Duration::from_secs(5);

pub(super) struct Slot {
    pub(super) id: PartitionId,
    pub(super) reader: Arc<Reader>,
    pub(super) partition: Partition,
    pub(super) topic: TopicInfo,
    pub(super) counters: RecordCounters,
    /// After the last record taken from the consumer.
    pub(super) polled: i64,
    /// The size of the records that are polled and not yet merged.
    pub(super) unmerged: usize,
    pub(super) arrivals: Arrivals,
    /// Whether the consumer has delivered a record in this assignment.
    pub(super) has_polled: bool,
    /// The size that `Memory` knows of.
    pub(super) accounted: usize,
    pub(super) paused: bool,
    /// Whether its tables have been seen to be fit.
    pub(super) prepared: bool,
    /// Why its tables or its flush are being retried.
    pub(super) retrying: Option<Trouble>,
    /// Why the mapping of its records is being retried.
    pub(super) waiting: Option<Trouble>,
    /// Why it reads no further in this assignment.
    pub(super) blocked: Option<Trouble>,
    /// It could not take over, so it must not overwrite what is committed.
    pub(super) mute: bool,
    /// The lookup that is still after its position.
    pub(super) pending: Option<Lookup>,
    pub(super) leaving: Option<Leaving>,
    pub(super) end: Option<i64>,
    pub(super) began_at: i64,
    /// Its flush, or before the first one the look at its tables.
    pub(super) task: Option<Task>,
    /// As in the checkpoint.
    from: i64,
    pace: Pace,
    merging_since: Option<Instant>,
}

/// A task that ends with its owner.
pub(super) struct Task(pub(super) AbortHandle);

impl Drop for Task {
    fn drop(&mut self) {
        self.0.abort();
    }
}

/// Whatever is unwritten when time is up is replayed by the next owner.
#[derive(Clone, Copy)]
pub(super) struct Leaving {
    drain_until: Instant,
    commit_until: Instant,
}

impl Leaving {
    pub(super) fn within(drain: Duration, commit: Duration) -> Self {
        Leaving { drain_until: Instant::now() + drain, commit_until: Instant::now() + drain + commit }
    }

    pub(super) fn is_overdue(self) -> bool {
        Instant::now() >= self.commit_until
    }
}

struct Pace {
    since: Instant,
    offset: i64,
    per_second: f64,
    /// When the partition was last seen to have nothing left.
    caught_up: i64,
}

impl Slot {
    pub(super) fn new(position: Position, reader: Arc<Reader>, now: i64) -> Slot {
        let Position { id, offset, inherited, topic, was_committed } = position;
        let passes_over = !was_committed && matches!(reader.plan.start, Start::Latest | Start::At(_));
        Slot {
            from: if passes_over {
                offset
            } else {
                inherited.iter().flatten().next().map_or(0, |checkpoint| checkpoint.from)
            },
            partition: Partition::new(
                offset,
                inherited.as_ref().ok().and_then(Option::as_ref),
                &reader.plan.route.on_error,
                now,
            ),
            counters: RecordCounters::new(&id.topic),
            id,
            reader,
            topic,
            polled: offset,
            unmerged: 0,
            arrivals: Arrivals::default(),
            has_polled: false,
            waiting: None,
            accounted: 0,
            paused: inherited.is_err(),
            prepared: false,
            retrying: None,
            mute: inherited.is_err(),
            blocked: inherited.err(),
            pending: None,
            leaving: None,
            end: None,
            began_at: offset,
            task: None,
            merging_since: None,
            pace: Pace { since: Instant::now(), offset, per_second: 0.0, caught_up: now },
        }
    }

    /// Goes on from the last written record under other entries.
    pub(super) fn restart(&mut self, reader: Arc<Reader>) {
        self.partition.restart(&reader.plan.route.on_error);
        (self.polled, self.unmerged, self.arrivals) = (self.partition.written_offset(), 0, Arrivals::default());
        (self.reader, self.task, self.prepared, self.retrying, self.waiting) = (reader, None, false, None, None);
    }

    pub(super) fn bytes(&self) -> usize {
        self.unmerged + self.partition.bytes()
    }

    /// Once false it stays false, so records may then be dropped.
    pub(super) fn wants_records(&self) -> bool {
        self.blocked.is_none() && self.leaving.is_none() && self.partition.halted().is_none()
    }

    /// Flushes at once, unless a backlog is streaming in: each row that merges meanwhile spares HBase a write.
    pub(super) fn start_flush(&mut self, now: i64) -> Option<Flush> {
        let in_backlog =
            self.end.is_some_and(|end| end - self.polled > BACKLOG_RECORDS) && self.wants_records() && !self.paused;
        if in_backlog && self.merging_since.get_or_insert_with(Instant::now).elapsed() < MERGE_TIME {
            return None;
        }
        self.partition.start_flush(now).inspect(|_| self.merging_since = None)
    }

    pub(super) fn is_drained(&self) -> bool {
        self.unmerged == 0 && self.partition.is_drained()
    }

    pub(super) fn is_committed(&self) -> bool {
        self.mute || self.partition.committed_offset() == Some(self.partition.written_offset())
    }

    pub(super) fn commit_urgency(&self, now: i64) -> Urgency {
        if self.mute { Urgency::None } else { self.partition.commit_urgency(now) }
    }

    pub(super) fn metadata(&self, commit: Commit) -> String {
        Checkpoint {
            ceiling: commit.ceiling,
            floor: commit.floor,
            from: self.from,
            windows: None,
            letters_in_a_row: commit.progress.letters_in_a_row,
            mapping: self.reader.fingerprint.clone(),
            topic_id: self.topic.id.clone(),
            partitions: self.topic.partitions,
        }
        .encode()
    }

    pub(super) fn leave(&mut self, leaving: Leaving) {
        self.leaving = self.leaving.into_iter().chain([leaving]).min_by_key(|leaving| leaving.commit_until);
    }

    /// Takes a leaving partition its next step. Returns true when it has committed for the last time, or given up.
    pub(super) fn has_left(&mut self, now: i64) -> bool {
        let Some(leaving) = self.leaving else { return false };
        let hopeless = self.retrying.as_ref().is_some_and(|trouble| trouble.cause.needs_operator());
        if !self.is_drained() && !hopeless && Instant::now() < leaving.drain_until {
            return false;
        }
        self.partition.release();
        self.commit_urgency(now) == Urgency::None || leaving.is_overdue()
    }

    pub(super) fn status(&mut self, now: i64) -> PartitionStatus {
        let offset = self.partition.written_offset();
        let lag_records = self.end.map(|end| (end.max(self.polled) - offset).max(0));
        let pace = &mut self.pace;
        if pace.since.elapsed() > Duration::from_secs(5) {
            pace.per_second = (offset - pace.offset) as f64 / pace.since.elapsed().as_secs_f64();
            (pace.since, pace.offset) = (Instant::now(), offset);
        }
        if lag_records == Some(0) {
            pace.caught_up = now;
        }
        // A record that has not been fetched is no older than the last time that nothing was left.
        let oldest = self.partition.oldest_unwritten().unwrap_or(pace.caught_up);

        let halt = self.partition.halted();
        let trouble = self.blocked.as_ref().or(self.retrying.as_ref()).or(self.waiting.as_ref());
        let state = if halt.is_some() { State::Halted } else { trouble.map_or(State::Running, State::of) };
        PartitionStatus {
            topic: self.id.topic.to_string(),
            partition: self.id.number,
            state,
            offset: halt.map_or(offset, |halt| halt.offset),
            lag_records,
            lag_seconds: (now - oldest).max(0) as f64 / 1000.0,
            records_per_second: pace.per_second,
            clock_ahead_seconds: self.partition.clock_fault(now).unwrap_or(0) as f64 / 1000.0,
            reason: halt.map(|halt| halt.reason.cause().to_owned()).or(trouble.map(ToString::to_string)),
            remedy: halt.map(|halt| halt.reason.remedy().to_owned()),
        }
    }
}
