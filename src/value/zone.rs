//! Casts and comparisons that cross between instants and the wall clock of a time zone.

use std::cmp::Ordering;

use jiff::Timestamp;
use jiff::tz::{AmbiguousOffset, Offset, TimeZone};

use super::calendar::{self, CYCLE_DAYS, SECOND};
use super::{Type, Value};
use crate::bad_record::Result;

/// Which instant a wall clock means in the hour that is repeated when clocks go back.
#[derive(Clone, Copy)]
pub(crate) enum Repeated {
    Earlier,
    Later,
}

/// A time within the library's range that has the same offsets. Far in the future, the rules repeat with the calendar.
fn within_range(nanos: i128) -> Timestamp {
    const CYCLE: i128 = CYCLE_DAYS as i128 * 86_400;
    let seconds = nanos.div_euclid(SECOND.into());
    let seconds = if seconds > CYCLE { CYCLE + seconds % CYCLE } else { seconds.max(-CYCLE) };
    Timestamp::from_second(seconds as i64).expect("within 800 years of 1970")
}

fn in_nanos(offset: Offset) -> i128 {
    i128::from(offset.seconds()) * i128::from(SECOND)
}

pub(crate) fn wall_clock(instant: i128, zone: &TimeZone) -> i128 {
    match calendar::infinity(instant) {
        Some(_) => instant,
        None => instant + in_nanos(zone.to_offset(within_range(instant))),
    }
}

/// A wall clock that was skipped moves forward by the gap, as in Java.
pub(crate) fn instant(wall_clock: i128, zone: &TimeZone, repeated: Repeated) -> i128 {
    if calendar::infinity(wall_clock).is_some() {
        return wall_clock;
    }
    let offsets = zone.to_ambiguous_timestamp(Offset::UTC.to_datetime(within_range(wall_clock))).offset();
    let offset = match (offsets, repeated) {
        (AmbiguousOffset::Unambiguous { offset }, _) => offset,
        (AmbiguousOffset::Fold { after, .. }, Repeated::Later) => after,
        (AmbiguousOffset::Fold { before, .. } | AmbiguousOffset::Gap { before, .. }, _) => before,
    };
    wall_clock - in_nanos(offset)
}

impl<'a> Value<'a> {
    /// As `cast`, which takes the zone to be UTC.
    pub(crate) fn cast_in(self, to: &Type, zone: &TimeZone) -> Result<Value<'a>> {
        match to {
            Type::Instant(_) => self.into_instant(zone),
            Type::String | Type::Date | Type::Time(_) | Type::Timestamp(_) => self.into_wall_clock(zone),
            _ => self,
        }
        .cast(to)
    }

    /// As `compare`, which takes the zone to be UTC.
    pub(crate) fn compare_in(self, other: Value<'a>, zone: &TimeZone) -> Result<Option<Ordering>> {
        match (&self, &other) {
            (Value::Time(..), _) | (_, Value::Time(..)) => {
                self.into_wall_clock(zone).compare(other.into_wall_clock(zone))
            }
            (Value::Instant(..), _) | (_, Value::Instant(..)) => {
                self.into_instant(zone).compare(other.into_instant(zone))
            }
            _ => self.compare(other),
        }
    }

    /// Leaves all but instants as they are.
    pub(crate) fn into_wall_clock(self, zone: &TimeZone) -> Value<'a> {
        match self {
            Value::Instant(nanos, digits) => Value::Timestamp(wall_clock(nanos, zone), digits),
            other => other,
        }
    }

    /// Leaves all but wall clocks as they are.
    fn into_instant(self, zone: &TimeZone) -> Value<'a> {
        let (nanos, digits) = match &self {
            Value::Timestamp(nanos, digits) => (*nanos, *digits),
            Value::Date(days) => (calendar::midnight(*days), 0),
            Value::String(text) if let Some((nanos, None)) = calendar::parse_timestamp(text.trim()) => (nanos, 9),
            _ => return self,
        };
        Value::Instant(instant(nanos, zone, Repeated::Earlier), digits)
    }
}
