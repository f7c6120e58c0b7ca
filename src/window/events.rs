//! A chunk's records as what windows need of them: a time, a group, and the aggregates' inputs.

use std::ops::Range;
use std::sync::Arc;

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::Window;
use super::aggregate::owned;
use crate::bad_record::{BadRecord, Result};
use crate::changelog::{Record, Skip};
use crate::mapping::{Effect, Image, Mapper, Route};
use crate::partition::Chunk;
use crate::value::zone::{self, Repeated};
use crate::value::{Type, Value};

/// Keeps the arithmetic on times far from overflow.
const YEAR_1: i64 = -62_135_596_800_000;

#[derive(Default)]
pub struct Events {
    /// One for each record of the chunk.
    pub verdicts: Vec<Verdict>,
    /// For each event in turn, its group's values and then its inputs.
    pub(super) values: Vec<Value<'static>>,
    pub(super) groups: Vec<u8>,
    /// The types of those values, from the last event.
    pub(super) types: Arc<[Type]>,
    /// The latest time, and whether it is an instant and no wall clock.
    latest: Option<(i64, bool)>,
}

pub enum Verdict {
    Event { time: i64, group: Range<usize>, values: usize },
    Skipped(Skip),
    Bad(BadRecord),
}

const MILLI: i128 = 1_000_000;

fn wall_clock(instant: i64, zone: Option<&TimeZone>) -> i64 {
    zone.map_or(instant, |zone| (zone::wall_clock(i128::from(instant) * MILLI, zone) / MILLI) as i64)
}

/// Of a time on the zone's wall clock.
pub fn instant(wall_clock: i64, zone: Option<&TimeZone>) -> i64 {
    zone.map_or(wall_clock, |zone| {
        (zone::instant(i128::from(wall_clock) * MILLI, zone, Repeated::Earlier) / MILLI) as i64
    })
}

impl Events {
    /// `now` only limits how far in the future a record's own timestamp can vouch for its time.
    pub fn of(chunk: &Chunk, route: &Route, mapper: &mut Mapper, now: i64) -> Events {
        let (mapping, mut events) = (&route.mappings[0], Events::default());
        let (window, zone) = (mapping.window.as_ref().expect("a windowed entry"), mapping.slots.time_zone.as_ref());
        for record in chunk.records() {
            let mut event = None;
            let add = |row: &Image<'_, '_>, passes: bool| match events.note_time(
                window,
                row,
                zone,
                latest_allowed(window, &record, now),
            ) {
                // A record that is left out still shows how far its partition has come.
                _ if !passes => Ok(()),
                time => events.add(window, row, time?).map(|added| event = Some(added)),
            };
            let outcome = if route.skips(&record) {
                Ok(Effect::Skipped(Skip::Listed))
            } else {
                mapper.visit(mapping, &route.topic, &record, add)
            };
            events.verdicts.push(match outcome {
                Ok(Effect::Skipped(reason)) => Verdict::Skipped(reason),
                Ok(_) => event.expect("the row was visited"),
                Err(bad) => Verdict::Bad(bad),
            });
        }
        events
    }

    fn note_time(
        &mut self,
        window: &Window,
        row: &Image<'_, '_>,
        zone: Option<&TimeZone>,
        latest_allowed: i64,
    ) -> Result<i64> {
        let (stated, is_instant) = read_time(window, row).map_err(|bad| bad.within("setting", "time"))?;
        let time = if is_instant { wall_clock(stated, zone) } else { stated };
        if stated > if is_instant { latest_allowed } else { wall_clock(latest_allowed, zone) } {
            return Err(BadRecord::new(
                "its time is far in the future, and would close windows early",
                "check the unit of `time` and the entry's `time_zone`, or raise `max_future`",
            ));
        }
        self.latest = self.latest.max(Some((stated, is_instant)));
        Ok(time)
    }

    fn add(&mut self, window: &Window, row: &Image<'_, '_>, time: i64) -> Result<Verdict> {
        let (values, group_start) = (self.values.len(), self.groups.len());
        for (_, part) in &window.group_by {
            let (value, start) = (owned(part.evaluate(row)?)?, self.groups.len());
            value.write_text(&mut self.groups);
            // The length keeps the parts apart, and a null from an empty string.
            let length = if value.is_null() { u32::MAX } else { (self.groups.len() - start) as u32 };
            self.groups.extend(length.to_ne_bytes());
            self.values.push(value);
        }
        for aggregate in &window.aggregates {
            let counts = aggregate.filter.as_ref().map_or(Ok(true), |filter| filter.holds(row))?;
            self.values.push(match &aggregate.argument {
                _ if !counts => Value::Null,
                Some(argument) => aggregate
                    .function
                    .input(argument.evaluate(row)?)
                    .map_err(|bad| bad.within("argument", argument.sql()))?,
                None => Value::Boolean(true),
            });
        }
        let types = || {
            let arguments = window.aggregates.iter().map(|aggregate| aggregate.argument.as_ref());
            let all = window.group_by.iter().map(|(_, part)| Some(part)).chain(arguments);
            all.map(|part| part.map_or(Type::Unknown, |part| part.type_in(row)))
        };
        if !types().eq(self.types.iter().cloned()) {
            self.types = types().collect();
        }
        Ok(Verdict::Event { time, group: group_start..self.groups.len(), values })
    }

    /// No later record that is in time has an earlier wall clock, even where the clocks are about to be put back.
    pub(super) fn watermark(&self, lateness: i64, zone: Option<&TimeZone>) -> Option<i64> {
        let (latest, is_instant) = self.latest?;
        let (mark, zone) = (latest - lateness, zone.filter(|_| is_instant));
        let next_change =
            zone.zip(Timestamp::from_millisecond(mark).ok()).and_then(|(zone, at)| zone.following(at).next());
        let after_change = next_change.map(|change| wall_clock(change.timestamp().as_millisecond(), zone));
        Some(wall_clock(mark, zone).min(after_change.unwrap_or(i64::MAX)))
    }
}

fn latest_allowed(window: &Window, record: &Record<'_>, now: i64) -> i64 {
    record.timestamp.map_or(now, |written| written.min(now)) + window.max_future
}

fn read_time(window: &Window, row: &Image<'_, '_>) -> Result<(i64, bool)> {
    let remedy =
        "give it a TIMESTAMP or TIMESTAMP_LTZ: declare the field in `types`, or use TO_TIMESTAMP_LTZ(field, 3)";
    let (nanos, is_instant) = match window.time.evaluate(row)? {
        Value::Instant(nanos, _) => (nanos, true),
        Value::Timestamp(nanos, _) => (nanos, false),
        Value::Null => return Err(BadRecord::new("it is null", "leave such records out with `where`")),
        _ => return Err(BadRecord::new("it is no timestamp", remedy)),
    };
    Ok((nanos.div_euclid(1_000_000).clamp(YEAR_1.into(), (i64::MAX / 2).into()) as i64, is_instant))
}
