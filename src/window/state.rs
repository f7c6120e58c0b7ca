//! The state machine of a windowed entry, for as long as one process holds it.
//!
//! Work goes in rounds: close windows at the watermark, send the letters from before the cut, commit `closed` and the
//! cut, write. Since the commit comes before the writing, every later owner aggregates the same records.

use std::sync::Arc;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use md5::{Digest, Md5};

use super::{Events, Mark, Panes, Verdict, WindowCheckpoint};
use crate::bad_record::{BadRecord, Reach};
use crate::changelog::Skip;
use crate::edit::Batch;
use crate::mapping::{Effect, Mapper, OnError, Route};
use crate::partition::{Buffer, Checkpoint, Chunk, Clock, DeadLetter, Halt, LEASE, Outcome, flood};

const LATE: &str = "late for the windows that end by epoch millisecond ";
/// Without a window to write, the offsets move this often.
const ROUTINE_INTERVAL: i64 = 1000;

pub struct Windower {
    route: Arc<Route>,
    panes: Panes,
    mapper: Mapper,
    clock: Clock,
    memory: usize,
    sources: Vec<Source>,
    /// The windows up to here are in a round, or behind it.
    closed: i64,
    /// What the next commit will hold.
    state: WindowCheckpoint,
    committed: Option<(WindowCheckpoint, i64)>,
    /// Until the first round, which ends with the windows that the former owner closed.
    recovering: bool,
    phase: Phase,
    last_round: i64,
    letters: Letters,
    halt: Option<(usize, Halt)>,
}

struct Source {
    /// Of the next record.
    read: i64,
    watermark: Option<i64>,
    at_end_since: Option<i64>,
    letters_in_a_row: u32,
    /// The time of its first event, where it began in the middle of its log.
    first_time: Option<i64>,
}

#[derive(Default)]
pub struct Letters {
    pub bad: Vec<DeadLetter>,
    pub late: Vec<DeadLetter>,
    bytes: usize,
}

struct Round {
    rows: Buffer,
    /// The checkpoint that must be committed before the rows are written.
    closing: WindowCheckpoint,
    /// And where replays can begin once they are.
    replay: Vec<i64>,
}

enum Phase {
    Idle,
    Sending(Round, usize),
    Committing(Round),
    Writing { replay: Vec<i64>, bytes: usize },
}

/// Work for the caller, who then calls `finish_step`.
pub enum Step {
    Send(Letters),
    Write(Vec<Batch>),
}

/// What a chunk's records did.
pub trait Counts {
    fn count(&mut self, outcome: Outcome);
    fn count_late(&mut self);
}

/// From the message of a letter in `late_topic`.
pub fn late_until(message: &str) -> Option<i64> {
    message.strip_prefix(LATE)?.parse().ok()
}

impl Windower {
    pub fn shape_of(route: &Route) -> String {
        let (mapping, utc) = (&route.mappings[0], TimeZone::UTC);
        let zone = mapping.slots.time_zone.as_ref().unwrap_or(&utc);
        // The stored times are on the zone's wall clock.
        let zone = zone.iana_name().map_or_else(|| zone.to_offset(Timestamp::UNIX_EPOCH).to_string(), str::to_owned);
        let shape = format!("{} {zone}", mapping.window.as_ref().expect("a windowed entry").shape());
        hex::encode(&Md5::digest(shape)[..4])
    }

    /// Reading goes on at each mark's `replay`.
    pub fn new(route: Arc<Route>, state: WindowCheckpoint, ceiling: i64, memory: usize) -> Windower {
        let source = |mark: &Mark| Source {
            read: mark.replay,
            watermark: None,
            at_end_since: None,
            letters_in_a_row: 0,
            first_time: None,
        };
        Windower {
            panes: Panes::new(Arc::clone(&route)),
            route,
            mapper: Mapper::default(),
            clock: Clock::new(ceiling),
            memory,
            sources: state.marks.iter().map(source).collect(),
            closed: state.closed,
            state,
            committed: None,
            recovering: true,
            phase: Phase::Idle,
            last_round: 0,
            letters: Letters::default(),
            halt: None,
        }
    }

    /// Takes a partition's next records, and moves it on to the offset `through`.
    pub fn accept(
        &mut self,
        partition: usize,
        chunk: &Chunk,
        mut events: Events,
        through: i64,
        counts: &mut impl Counts,
    ) {
        for (position, record) in chunk.records().enumerate() {
            if self.halt.is_some() {
                return;
            }
            if let Verdict::Event { time, .. } = events.verdicts[position]
                && self.state.incomplete == WindowCheckpoint::UNDECIDED
                && self.state.marks[partition].replay > 0
            {
                self.sources[partition].first_time.get_or_insert(time);
            }
            // The former owner has dealt with these: they were in time for every window that is not yet written.
            if record.offset < self.state.marks[partition].cut {
                self.panes.add(&mut events, position, (partition, record.offset), self.state.written);
                continue;
            }
            self.sources[partition].read = record.offset;
            match &events.verdicts[position] {
                Verdict::Skipped(reason) => counts.count(Outcome::Applied(Effect::Skipped(*reason))),
                Verdict::Bad(reason) => self.refuse(partition, chunk.letter(position, &record, reason.clone()), counts),
                &Verdict::Event { time, .. } => {
                    self.judge(partition, time, |reason| chunk.letter(position, &record, reason), counts);
                    self.panes.add(&mut events, position, (partition, record.offset), self.closed);
                }
            }
        }
        if self.halt.is_none() {
            let watermark =
                events.watermark(self.panes.window().lateness, self.route.mappings[0].slots.time_zone.as_ref());
            let source = &mut self.sources[partition];
            source.at_end_since = source.at_end_since.filter(|_| chunk.is_empty());
            (source.read, source.watermark) = (through, source.watermark.max(watermark));
        }
    }

    fn judge(
        &mut self,
        partition: usize,
        time: i64,
        letter: impl FnOnce(BadRecord) -> DeadLetter,
        counts: &mut impl Counts,
    ) {
        let (window, source) = (self.panes.window(), &mut self.sources[partition]);
        source.letters_in_a_row = 0;
        let (first_end, last_end) = (window.first_end_after(time), window.last_end_of(time));
        counts.count(Outcome::Applied(if last_end <= self.closed {
            Effect::Skipped(Skip::Late)
        } else {
            Effect::Upserted
        }));
        if first_end <= self.closed {
            counts.count_late();
            let (first, last) = self.state.late.unwrap_or((first_end, first_end));
            self.state.late = Some((first.min(first_end), last.max(last_end.min(self.closed))));
            if window.late_topic.is_some() {
                let letter = letter(BadRecord::new(format!("{LATE}{}", self.closed), "raise `lateness`"));
                self.letters.bytes += letter.size();
                self.letters.late.push(letter);
            }
        }
    }

    fn refuse(&mut self, partition: usize, letter: DeadLetter, counts: &mut impl Counts) {
        let in_a_row = &mut self.sources[partition].letters_in_a_row;
        let reason = match self.route.on_error {
            OnError::DeadLetter { most_in_a_row, .. } if *in_a_row < most_in_a_row => {
                *in_a_row += 1;
                counts.count(Outcome::DeadLettered);
                self.letters.bytes += letter.size();
                return self.letters.bad.push(letter);
            }
            OnError::DeadLetter { most_in_a_row, .. } => flood(most_in_a_row, &letter.reason),
            OnError::Halt => letter.reason,
        };
        self.stop_at(partition, reason);
    }

    fn stop_at(&mut self, partition: usize, reason: BadRecord) {
        self.halt.get_or_insert((partition, Halt { offset: self.sources[partition].read, timestamp: None, reason }));
    }

    /// Tells where a partition's log ends now. `settled` says that no more is to come, as for `--until-end`.
    pub fn note_end(&mut self, partition: usize, end: i64, now: i64, settled: bool) {
        let (idle, source) = (self.panes.window().idle, &mut self.sources[partition]);
        source.at_end_since = match source.at_end_since {
            _ if source.read < end => None,
            _ if settled && source.watermark.is_none() => Some(now - idle),
            since => since.or(Some(now)),
        };
    }

    /// `None` while a busy partition has shown no event.
    pub fn watermark(&self, now: i64) -> Option<i64> {
        let is_busy = |source: &&Source| source.at_end_since.is_none_or(|since| now - since < self.panes.window().idle);
        let slowest = self.sources.iter().filter(is_busy).map(|source| source.watermark).min();
        slowest.unwrap_or_else(|| self.sources.iter().filter_map(|source| source.watermark).max())
    }

    fn can_close(&self, now: i64) -> bool {
        self.panes.next_end(self.closed).zip(self.watermark(now)).is_some_and(|(end, watermark)| end <= watermark)
    }

    /// With memory running short, a partition waits if it is ahead, or if a round is about to make room.
    pub fn may_read(&self, partition: usize, now: i64) -> bool {
        let source = &self.sources[partition];
        let holds_back = || source.watermark <= self.watermark(now).map(|slowest| slowest + self.panes.window().slide);
        let room_is_coming = || !matches!(self.phase, Phase::Idle) || self.can_close(now);
        match self.recovering {
            _ if self.halt.is_some() => false,
            true => source.read < self.state.marks[partition].cut || self.bytes() < self.memory / 8,
            false => self.bytes() < self.memory / 2 || (!room_is_coming() && holds_back()),
        }
    }

    pub fn next_step(&mut self, now: i64) -> Option<Step> {
        match &self.phase {
            Phase::Idle => {
                let round = self.begin_round(now)?;
                let letters = std::mem::take(&mut self.letters);
                self.phase = Phase::Sending(round, letters.bytes);
                Some(Step::Send(letters))
            }
            Phase::Committing(round)
                if self.committed.as_ref().is_some_and(|(state, _)| {
                    (state.closed, &state.marks) == (round.closing.closed, &round.closing.marks)
                }) =>
            {
                let stamp = if round.rows.bytes() == 0 { 0 } else { self.clock.stamp(now)? };
                let Phase::Committing(Round { rows, replay, .. }) = std::mem::replace(&mut self.phase, Phase::Idle)
                else {
                    unreachable!()
                };
                self.phase = Phase::Writing { replay, bytes: rows.bytes() };
                Some(Step::Write(Batch::sorted(rows.into_rows(), &self.route.targets, stamp)))
            }
            _ => None,
        }
    }

    fn begin_round(&mut self, now: i64) -> Option<Round> {
        let cuts = || self.sources.iter().zip(&self.state.marks).map(|(source, mark)| (source.read, mark.cut));
        let until = match self.watermark(now) {
            _ if self.halt.as_ref().is_some_and(|(_, halt)| halt.reason.reach() == Reach::Topic) => return None,
            _ if self.recovering && cuts().any(|(read, cut)| read < cut) => return self.check_memory(),
            _ if self.recovering => self.closed,
            Some(watermark) if self.can_close(now) => watermark,
            _ if cuts().any(|(read, cut)| read > cut) && (now - self.last_round).abs() >= ROUTINE_INTERVAL => {
                self.closed
            }
            _ => return self.check_memory(),
        };
        if until > self.closed && self.state.incomplete == WindowCheckpoint::UNDECIDED {
            self.state.incomplete = self.last_incomplete_start();
        }
        let (mut rows, mut reached) = (Buffer::default(), self.state.written);
        while let Some(end) = self
            .panes
            .next_end(reached)
            .filter(|&end| end <= until && (end <= self.closed || rows.bytes() < self.memory / 4))
        {
            if end - self.panes.window().size > self.state.incomplete
                && let Err(bad) = self.panes.emit(end, &mut self.mapper, |row| rows.merge(row))
            {
                self.halt = None;
                self.stop_at(0, bad.within("stage", "window result").reaching(Reach::Topic));
                return None;
            }
            self.panes.drop_through(end);
            reached = end;
        }
        // Past the former owner's cut, records are late for its windows. That must stay known until those are written.
        let keeps_cuts = std::mem::take(&mut self.recovering);
        (self.closed, self.last_round) = (self.closed.max(reached), now);
        let mark =
            |(source, mark): (&Source, &Mark)| if keeps_cuts { *mark } else { Mark { cut: source.read, ..*mark } };
        let marks: Vec<_> = self.sources.iter().zip(&self.state.marks).map(mark).collect();
        let replay = marks
            .iter()
            .enumerate()
            .map(|(partition, mark)| self.panes.first_offset(partition).unwrap_or(i64::MAX).min(mark.cut))
            .collect();
        Some(Round { rows, closing: WindowCheckpoint { closed: self.closed, marks, ..self.state.clone() }, replay })
    }

    /// A record from before the start is no later than the first one read, give or take the lateness.
    fn last_incomplete_start(&self) -> i64 {
        let firsts = self.sources.iter().filter_map(|source| source.first_time);
        let first = if self.state.trimmed { firsts.max() } else { firsts.min() };
        first.map_or(WindowCheckpoint::NEVER, |time| time + self.panes.window().lateness)
    }

    /// The windows that start by then are left out, if any are.
    pub fn incomplete_until(&self) -> Option<i64> {
        Some(self.state.incomplete)
            .filter(|&time| time > WindowCheckpoint::UNDECIDED && time + self.panes.window().size >= self.state.written)
    }

    pub fn set_memory(&mut self, bytes: usize) {
        self.memory = bytes;
    }

    /// For when no round can make room.
    fn check_memory(&mut self) -> Option<Round> {
        if self.panes.bytes() > self.memory {
            let cause = format!("the open windows need more than their {} MiB", self.memory >> 20);
            let remedy =
                "raise `max_memory`, or use a shorter `size` or `lateness`, fewer groups, or no COUNT DISTINCT";
            self.stop_at(0, BadRecord::new(cause, remedy).reaching(Reach::Partition));
        }
        None
    }

    pub fn finish_step(&mut self) {
        match std::mem::replace(&mut self.phase, Phase::Idle) {
            Phase::Sending(round, _) => {
                (self.state.closed, self.state.marks) = (round.closing.closed, round.closing.marks.clone());
                self.phase = Phase::Committing(round);
            }
            Phase::Writing { replay, .. } => {
                self.state.written = self.state.closed;
                self.state.marks.iter_mut().zip(replay).for_each(|(mark, replay)| mark.replay = replay);
            }
            Phase::Idle | Phase::Committing(_) => unreachable!("no step was given out"),
        }
    }

    pub fn wants_commit(&self, now: i64) -> bool {
        let needs_lease = matches!(self.phase, Phase::Committing(_))
            && !self.clock.is_released()
            && self.clock.lease_left(now) < LEASE / 2;
        self.committed
            .as_ref()
            .is_none_or(|(state, at)| *state != self.state || needs_lease || Clock::floor_is_stale(*at, now))
    }

    /// The caller adds what it knows of the topic and the mapping.
    pub fn begin_commit(&mut self, now: i64) -> Checkpoint {
        let floor = self.clock.floor(now, matches!(self.phase, Phase::Writing { .. }));
        Checkpoint {
            ceiling: self.clock.propose(now),
            floor,
            windows: Some(self.state.clone()),
            ..Checkpoint::default()
        }
    }

    pub fn finish_commit(&mut self, checkpoint: Checkpoint, now: i64) {
        self.clock.confirm(checkpoint.ceiling);
        self.committed = checkpoint.windows.map(|state| (state, now));
    }

    /// Stamps nothing more, so that the next commit can give the rest of the lease back.
    pub fn release(&mut self) {
        self.clock.release();
        self.committed = None;
    }

    /// Whether all that is closed or closable is written and committed.
    pub fn is_settled(&self, now: i64) -> bool {
        let cuts_are_current = self.sources.iter().zip(&self.state.marks).all(|(source, mark)| source.read == mark.cut);
        let is_stuck =
            self.halt.as_ref().is_some_and(|(_, halt)| halt.reason.reach() == Reach::Topic || self.recovering);
        matches!(self.phase, Phase::Idle)
            && (is_stuck || (!self.recovering && cuts_are_current && !self.can_close(now)))
            && !self.wants_commit(now)
    }

    /// Has the next round begin without its usual wait.
    pub fn hurry(&mut self) {
        self.last_round = 0;
    }

    pub fn bytes(&self) -> usize {
        let round = match &self.phase {
            Phase::Idle => 0,
            Phase::Sending(round, letters) => round.rows.bytes() + letters,
            Phase::Committing(round) => round.rows.bytes(),
            Phase::Writing { bytes, .. } => *bytes,
        };
        self.panes.bytes() + self.letters.bytes + round
    }

    pub fn open_windows(&self) -> i64 {
        self.panes.count_windows(self.closed)
    }

    pub fn read_offset(&self, partition: usize) -> i64 {
        self.sources[partition].read
    }

    pub fn halted(&self) -> Option<(usize, &Halt)> {
        self.halt.as_ref().map(|(partition, halt)| (*partition, halt))
    }
}
