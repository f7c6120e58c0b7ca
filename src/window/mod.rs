//! Event-time windows. It does no I/O, and times are milliseconds on the wall clock of the entry's zone.

mod aggregate;
mod checkpoint;
mod events;
mod panes;
mod state;

use itertools::Itertools;

use crate::expr::Expression;
pub use aggregate::{Aggregate, Function};
pub use checkpoint::{Mark, WindowCheckpoint};
pub use events::{Events, Verdict, instant};
pub use panes::Panes;
pub use state::{Counts, Letters, Step, Windower, late_until};

/// The checkpoint has two offsets for each, and Kafka keeps 4 KB of it.
pub const MOST_PARTITIONS: i32 = 250;

#[derive(Debug)]
pub struct Window {
    pub time: Expression,
    pub size: i64,
    pub slide: i64,
    pub lateness: i64,
    pub idle: i64,
    pub max_future: i64,
    /// Each with the slot by which results name it.
    pub group_by: Vec<(usize, Expression)>,
    pub aggregates: Vec<Aggregate>,
    /// The slots of `window_start` and `window_end`, where results use them.
    pub bounds: [Option<usize>; 2],
    pub late_topic: Option<String>,
}

impl Window {
    /// What decides which records a window needs. It is stored, as a hash.
    pub fn shape(&self) -> String {
        format!("{} {} {}", self.time.sql(), self.size, self.slide)
    }

    pub fn describe(&self) -> String {
        format!("{} {}", self.shape(), self.group_by.iter().map(|(_, part)| part.sql()).join(","))
    }

    /// Whether the slot is a result's, and no field of the records.
    pub fn supplies(&self, slot: usize) -> bool {
        let is_alias = self.group_by.iter().any(|(own, part)| *own == slot && !part.inputs().contains(&slot));
        is_alias || self.bounds.contains(&Some(slot)) || self.aggregates.iter().any(|aggregate| aggregate.slot == slot)
    }

    /// The end of the first window that ends after `time`. Windows start at the multiples of `slide`.
    pub fn first_end_after(&self, time: i64) -> i64 {
        time + self.slide - (time - self.size).rem_euclid(self.slide)
    }

    /// The end of the last window that holds `time`.
    pub fn last_end_of(&self, time: i64) -> i64 {
        time - time.rem_euclid(self.slide) + self.size
    }
}
