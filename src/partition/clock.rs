//! The writer clock. HBase orders cells by timestamp, and a request that timed out can still land,
//! so each flush gets a stamp above all that this or any former owner can have used.

/// How far ahead of the wall clock a ceiling is set. It must stay below Kafka's session timeout:
/// an offset reset erases the ceiling, and then only the wall clock separates two owners.
pub const LEASE: i64 = 5000;
/// No healthy owner is this far ahead, so waiting for the wall clock could take for ever.
const WRONG_CLOCK: i64 = 3 * LEASE;
/// A flush uses its stamp and the millisecond before it.
const STEP: i64 = 2;
/// An idle owner commits this often, since a repair waits for the floor to pass the damage.
const FLOOR_INTERVAL: i64 = 10_000;

pub struct Clock {
    /// No cell has a higher stamp: at first the inherited ceiling, then the last stamp.
    last: i64,
    /// The highest ceiling sent to Kafka. Any commit may have landed, so later ones never go below it.
    proposed: i64,
    /// The ceiling that Kafka confirmed in this assignment.
    confirmed: Option<i64>,
    released: bool,
}

impl Clock {
    pub fn new(inherited_ceiling: i64) -> Self {
        Clock { last: inherited_ceiling, proposed: inherited_ceiling, confirmed: None, released: false }
    }

    pub fn fault(&self, now: i64) -> Option<i64> {
        Some(self.last - now).filter(|&ahead| ahead > WRONG_CLOCK)
    }

    /// The wall clock, or the next free stamp if the wall clock is hopelessly behind.
    fn reading(&self, now: i64) -> i64 {
        if self.fault(now).is_some() { self.last + STEP } else { now }
    }

    /// The wait until `stamp` succeeds, or `None` if that takes a commit.
    pub fn delay(&self, now: i64) -> Option<i64> {
        let reading = self.reading(now);
        let due = reading.max(self.last + STEP);
        self.confirmed.filter(|&ceiling| due <= ceiling && !self.released).map(|_| due - reading)
    }

    pub fn stamp(&mut self, now: i64) -> Option<i64> {
        self.delay(now).filter(|&wait| wait == 0)?;
        self.last = self.reading(now);
        Some(self.last)
    }

    pub fn lease_left(&self, now: i64) -> i64 {
        self.confirmed.map_or(0, |ceiling| ceiling - self.reading(now))
    }

    /// A timestamp above those of the finished flushes and below all that follow. To be asked before `propose`.
    pub fn floor(&mut self, now: i64, flush_in_flight: bool) -> i64 {
        if flush_in_flight {
            return self.last - 1;
        }
        self.last = self.last.max(now - STEP);
        self.last + 1
    }

    pub fn floor_is_stale(committed_at: i64, now: i64) -> bool {
        (now - committed_at).abs() > FLOOR_INTERVAL
    }

    /// The ceiling for the next commit.
    pub fn propose(&mut self, now: i64) -> i64 {
        if self.released {
            return self.last;
        }
        self.proposed = self.proposed.max(self.reading(now) + LEASE);
        self.proposed
    }

    pub fn confirm(&mut self, ceiling: i64) {
        self.confirmed = Some(ceiling);
    }

    pub fn release(&mut self) {
        self.released = true;
    }

    pub fn is_released(&self) -> bool {
        self.released
    }

    /// Whether the next owner need wait for nothing but the last stamp.
    pub fn is_handed_over(&self) -> bool {
        self.confirmed == Some(self.last)
    }
}
