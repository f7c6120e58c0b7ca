//! One owned partition: its buffer, clock and offsets. It does no I/O, and time is passed in as epoch milliseconds.

mod buffer;
mod cache;
mod checkpoint;
mod chunk;
mod clock;
mod flush;

use crate::bad_record::{BadRecord, Reach};
use crate::mapping::{Effect, OnError};

pub use buffer::Buffer;
use cache::Cache;
pub use checkpoint::Checkpoint;
use chunk::Verdict;
pub use chunk::{Chunk, DeadLetter, Header, Mapped};
pub use clock::{Clock, LEASE};
pub use flush::{Flush, Indexed, Receipt};

/// A partition with no record for this long lets its lease lapse, so that idle topics cause few commits.
const IDLE: i64 = 60_000;

pub struct Partition {
    clock: Clock,
    buffer: Buffer,
    letters: Vec<DeadLetter>,
    /// Away with the flush in flight.
    cache: Option<Cache>,
    lease_lapsed: bool,
    in_flight: Option<InFlight>,
    /// Everything before it is buffered, in flight or written.
    read: Progress,
    written: Progress,
    /// In a backfill, where written only means spilled: how far HBase has loaded.
    loaded: Option<Progress>,
    /// What the last successful commit of this assignment held.
    committed: Option<Commit>,
    committed_at: i64,
    /// The timestamp of the first record since the last flush began.
    oldest_buffered: Option<i64>,
    last_active: i64,
    most_letters_in_a_row: u32,
    halt: Option<Halt>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Progress {
    /// Of the next record.
    pub offset: i64,
    /// Dead letters since the last upsert.
    pub letters_in_a_row: u32,
}

struct InFlight {
    through: Progress,
    bytes: usize,
    oldest: Option<i64>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Halt {
    pub offset: i64,
    pub timestamp: Option<i64>,
    pub reason: BadRecord,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Commit {
    pub progress: Progress,
    pub ceiling: i64,
    pub floor: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Urgency {
    None,
    /// The offset has moved, or the lease runs out in a while.
    Routine,
    /// Writing or a hand-over waits for it.
    Now,
}

/// What became of a record.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outcome {
    Applied(Effect),
    DeadLettered,
}

impl Partition {
    /// Takes over at `offset`, from whoever committed `inherited`.
    pub fn new(offset: i64, inherited: Option<&Checkpoint>, on_error: &OnError, now: i64) -> Self {
        let progress =
            Progress { offset, letters_in_a_row: inherited.map_or(0, |checkpoint| checkpoint.letters_in_a_row) };
        Partition {
            clock: Clock::new(inherited.map_or(0, |checkpoint| checkpoint.ceiling)),
            buffer: Buffer::default(),
            letters: Vec::new(),
            cache: Some(Cache::default()),
            lease_lapsed: false,
            in_flight: None,
            read: progress,
            written: progress,
            loaded: None,
            committed: None,
            committed_at: now,
            oldest_buffered: None,
            last_active: now,
            most_letters_in_a_row: most_letters(on_error),
            halt: None,
        }
    }

    /// Merges the next records, up to the first that halts the partition.
    pub fn accept(&mut self, mapped: Mapped, now: i64, mut report: impl FnMut(Outcome)) {
        self.last_active = now;
        let mut edits = mapped.edits.into_iter();
        for record in mapped.records {
            if self.halt.is_some() {
                return;
            }
            match record.verdict {
                Verdict::Applied { effect, edits: count } => {
                    edits.by_ref().take(count).for_each(|edit| self.buffer.merge(edit));
                    // A tombstone is valid in any format, so only an upsert shows that the flood is over.
                    if effect == Effect::Upserted {
                        self.read.letters_in_a_row = 0;
                    }
                    report(Outcome::Applied(effect));
                }
                Verdict::DeadLetter(letter) if self.read.letters_in_a_row < self.most_letters_in_a_row => {
                    self.read.letters_in_a_row += 1;
                    self.buffer.count(letter.size());
                    self.letters.push(*letter);
                    report(Outcome::DeadLettered);
                }
                Verdict::DeadLetter(letter) => {
                    self.halt(record.offset, record.timestamp, flood(self.most_letters_in_a_row, &letter.reason))
                }
                Verdict::Halt(reason) => self.halt(record.offset, record.timestamp, reason),
                Verdict::Unfinished => unreachable!("a chunk is mapped until every row is read"),
            }
            if self.halt.is_none() {
                self.read.offset = record.offset + 1;
                self.oldest_buffered = self.oldest_buffered.or(record.timestamp);
            }
        }
    }

    /// Forgets all that is not written, for the records to be mapped anew. The clock goes on, so nobody waits.
    pub fn restart(&mut self, on_error: &OnError) {
        (self.buffer, self.letters, self.cache) = (Buffer::default(), Vec::new(), Some(Cache::default()));
        (self.read, self.in_flight, self.oldest_buffered, self.halt) = (self.written, None, None, None);
        self.most_letters_in_a_row = most_letters(on_error);
    }

    /// Accepts nothing more. What came before is still written and committed.
    pub fn halt(&mut self, offset: i64, timestamp: Option<i64>, reason: BadRecord) {
        if self.halt.is_none() {
            self.halt = Some(Halt { offset, timestamp, reason });
        }
    }

    /// Moves past offsets that hold no records, such as a transaction's markers.
    pub fn pass(&mut self, offset: i64) {
        if self.halt.is_none() {
            self.read.offset = self.read.offset.max(offset);
        }
    }

    /// Takes all that is buffered, unless a flush is in flight or the clock has no stamp yet.
    pub fn start_flush(&mut self, now: i64) -> Option<Flush> {
        if self.in_flight.is_some() {
            return None;
        } else if !self.has_buffered() {
            (self.written, self.oldest_buffered) = (self.read, None);
            return None;
        }
        let stamp = self.clock.stamp(now)?;
        self.in_flight =
            Some(InFlight { through: self.read, bytes: self.buffer.bytes(), oldest: self.oldest_buffered.take() });
        let cache = self.cache.take().filter(|_| !std::mem::take(&mut self.lease_lapsed)).unwrap_or_default();
        Some(Flush::new(stamp, std::mem::take(&mut self.buffer), std::mem::take(&mut self.letters), cache))
    }

    /// HBase has acknowledged every row of the flush, and Kafka every dead letter.
    pub fn finish_flush(&mut self, receipt: Receipt) {
        self.written = self.in_flight.take().expect("a receipt follows its flush").through;
        self.cache = Some(receipt.0);
    }

    /// The milliseconds until a buffered flush can start, where only the wall clock is in its way.
    pub fn flush_delay(&self, now: i64) -> Option<i64> {
        (self.in_flight.is_none() && self.has_buffered()).then(|| self.clock.delay(now)).flatten()
    }

    /// From now on a flush does not reach HBase by itself, and may be committed only after `finish_load`.
    pub fn await_loads(&mut self) {
        self.loaded = Some(self.written);
    }

    /// How far a load that begins now would take the partition, if any further.
    pub fn unloaded(&self) -> Option<Progress> {
        (self.written != self.in_hbase()).then_some(self.written)
    }

    pub fn finish_load(&mut self, through: Progress) {
        self.loaded = Some(through);
    }

    fn in_hbase(&self) -> Progress {
        self.loaded.unwrap_or(self.written)
    }

    pub fn commit_urgency(&self, now: i64) -> Urgency {
        let moved = self.committed.is_none_or(|commit| commit.progress != self.in_hbase());
        if self.clock.is_released() {
            return if moved || !self.clock.is_handed_over() { Urgency::Now } else { Urgency::None };
        }
        let active = self.has_buffered() || (now - self.last_active).abs() < IDLE;
        match self.clock.lease_left(now) {
            left if left < LEASE / 5 && self.has_buffered() => Urgency::Now,
            left if moved || (active && left < LEASE / 2) => Urgency::Routine,
            _ if Clock::floor_is_stale(self.committed_at, now) => Urgency::Routine,
            _ => Urgency::None,
        }
    }

    pub fn begin_commit(&mut self, now: i64) -> Commit {
        // A backfill's spilled rows have their stamps, and are not before the offset.
        let floor = if self.loaded.is_some() { 0 } else { self.clock.floor(now, self.in_flight.is_some()) };
        Commit { progress: self.in_hbase(), ceiling: self.clock.propose(now), floor }
    }

    /// Kafka has stored a commit that began in this assignment.
    pub fn finish_commit(&mut self, commit: Commit, now: i64) {
        // librdkafka can miss a lost session, so a gap in the lease may have had another owner in it.
        self.lease_lapsed |= self.clock.lease_left(now) <= 0;
        self.clock.confirm(commit.ceiling);
        (self.committed, self.committed_at) = (Some(commit), now);
    }

    /// Stamps nothing more, so that the next commit can give the rest of the lease back.
    pub fn release(&mut self) {
        self.clock.release();
    }

    /// Lets the cache age while no flush comes by.
    pub fn tidy(&mut self, now: i64) {
        self.cache.iter_mut().for_each(|cache| cache.age(now));
    }

    fn has_buffered(&self) -> bool {
        self.buffer.bytes() > 0
    }

    /// Whether all that was accepted is written.
    pub fn is_drained(&self) -> bool {
        self.in_flight.is_none() && self.written == self.read
    }

    /// The memory that buffered and in-flight records take.
    pub fn bytes(&self) -> usize {
        self.buffer.bytes() + self.in_flight.as_ref().map_or(0, |flush| flush.bytes)
    }

    pub fn read_offset(&self) -> i64 {
        self.read.offset
    }

    pub fn written_offset(&self) -> i64 {
        self.written.offset
    }

    pub fn committed_offset(&self) -> Option<i64> {
        self.committed.map(|commit| commit.progress.offset)
    }

    /// The Kafka timestamp of the first record that was read and is not yet written.
    pub fn oldest_unwritten(&self) -> Option<i64> {
        let in_flight = self.in_flight.as_ref().and_then(|flush| flush.oldest);
        in_flight.or(self.oldest_buffered).or(self.halt.as_ref().and_then(|halt| halt.timestamp))
    }

    pub fn halted(&self) -> Option<&Halt> {
        self.halt.as_ref()
    }

    /// How far stamps run ahead of the wall clock, if by so much that some clock is wrong.
    pub fn clock_fault(&self, now: i64) -> Option<i64> {
        self.clock.fault(now)
    }
}

fn most_letters(on_error: &OnError) -> u32 {
    match on_error {
        OnError::Halt => 0,
        OnError::DeadLetter { most_in_a_row, .. } => *most_in_a_row,
    }
}

pub fn flood(letters: u32, last: &BadRecord) -> BadRecord {
    BadRecord::new(
        format!(
            "{letters} dead letters in a row suggest a wrong setting. The next record is bad too: {}",
            last.cause()
        ),
        format!("{}. If the records really are bad, raise `max_dead_letters_in_a_row`", last.remedy()),
    )
    .reaching(Reach::Partition)
}
