//! Times to text and epoch numbers, and back.

use std::borrow::Cow;
use std::ops::RangeInclusive;
use std::sync::LazyLock;

use jiff::tz::TimeZone;

use super::Kind::{Any, Count, EpochPrecision, Number, Time, TimeOrText};
use super::{Arguments, Function, LIKE_THE_FIRST, Outcome, PatternReader, Returns, Stop};
use crate::bad_record::{BadRecord, Result};
use crate::expr::patterns::{DatePattern, Java, Pattern, parse_sql_timestamp};
use crate::value::calendar::{self, DAY, MILLISECOND, SECOND};
use crate::value::{Type, Value, Width, zone};

const DATES: PatternReader = |text, _| DatePattern::read(text).map(Pattern::Date);

pub(super) static FUNCTIONS: &[Function] = &[
    Function::new("DATE_FORMAT", &[TimeOrText, Any], Returns::String, date_format).with_pattern(DATES),
    Function::new("TO_TIMESTAMP", &[Any, Any], Returns::Derived(|_, _| Type::Timestamp(Some(3))), to_timestamp)
        .last_optional()
        .with_pattern(DATES),
    Function::new(
        "TO_TIMESTAMP_LTZ",
        &[Number, EpochPrecision],
        Returns::Derived(|_, _| Type::Instant(Some(3))),
        to_instant,
    ),
    Function::new("FROM_UNIXTIME", &[Count, Any], Returns::String, from_unix_time).last_optional().with_pattern(DATES),
    Function::new("UNIX_TIMESTAMP", &[Any, Any], Returns::Integer(Width::Big), unix_timestamp)
        .last_optional()
        .with_pattern(DATES),
];

/// Adds milliseconds.
pub(in crate::expr) static SHIFT: Function = Function::new("an INTERVAL", &[Time, Number], LIKE_THE_FIRST, shift);

/// The years 0 to 9999.
const FLINK_MILLIS: RangeInclusive<i64> = -62_167_219_200_000..=253_402_300_799_999;

static DEFAULT_PATTERN: LazyLock<Pattern> =
    LazyLock::new(|| DATES("yyyy-MM-dd HH:mm:ss", &[]).expect("a valid pattern"));

fn pattern_or_default<'a>(arguments: &Arguments<'a, '_>) -> Outcome<Cow<'a, Pattern>> {
    if arguments.count() > 1 { arguments.pattern() } else { Ok(Cow::Borrowed(&DEFAULT_PATTERN)) }
}

fn nanos(millis: i64) -> i128 {
    i128::from(millis) * i128::from(MILLISECOND)
}

fn date_format<'a>(arguments: &Arguments<'a, '_>) -> Outcome<Value<'a>> {
    let (instant, zone, java) = match arguments.value(0)? {
        Value::Instant(nanos, _) => (nanos, arguments.zone(), Java::Modern),
        Value::Timestamp(nanos, _) => (nanos, &TimeZone::UTC, Java::Modern),
        Value::Date(days) => (calendar::midnight(days), &TimeZone::UTC, Java::Modern),
        Value::String(text) => {
            let nanos = DEFAULT_PATTERN.date().parse_instant(&text, &TimeZone::UTC).ok_or(Stop::Null)?;
            (nanos, &TimeZone::UTC, Java::Legacy)
        }
        other => return Err(arguments.unfit(&other)),
    };
    format(arguments, instant, zone, java)
}

fn from_unix_time<'a>(arguments: &Arguments<'a, '_>) -> Outcome<Value<'a>> {
    let seconds = arguments.value(0)?.into_integer(Width::Big)?;
    format(arguments, nanos(seconds.wrapping_mul(1000)), arguments.zone(), Java::Legacy)
}

fn format<'a>(arguments: &Arguments<'a, '_>, instant: i128, zone: &TimeZone, java: Java) -> Outcome<Value<'a>> {
    let wall_clock = zone::wall_clock(instant, zone);
    Ok(Value::String(pattern_or_default(arguments)?.date().format(wall_clock, wall_clock - instant, java).into()))
}

/// Where the text does not match the pattern, Flink tries SQL's own spelling.
fn to_timestamp<'a>(arguments: &Arguments<'a, '_>) -> Outcome<Value<'a>> {
    let text = arguments.text(0)?;
    let wall_clock = if arguments.count() > 1 {
        let by_pattern = arguments.pattern()?.date().parse_wall_clock(&text);
        by_pattern.or_else(|| parse_sql_timestamp(text.trim(), Java::Legacy))
    } else {
        parse_sql_timestamp(&text, Java::Modern)
    };
    Ok(Value::Timestamp(wall_clock.ok_or(Stop::Null)?, 9).cast(&Type::Timestamp(Some(3)))?)
}

/// Text that does not match gives the least BIGINT, as in Flink.
fn unix_timestamp<'a>(arguments: &Arguments<'a, '_>) -> Outcome<Value<'a>> {
    let text = arguments.text(0)?;
    let instant = pattern_or_default(arguments)?.date().parse_instant(&text, arguments.zone());
    Ok(Value::Integer(instant.map_or(i64::MIN, |nanos| (nanos / i128::from(SECOND)) as i64), Width::Big))
}

pub(super) fn millis_in_unit(digits: i64) -> Result<i64> {
    match digits {
        0 => Ok(1000),
        3 => Ok(1),
        _ => Err(BadRecord::new("TO_TIMESTAMP_LTZ has no such precision", "use 0 for seconds or 3 for milliseconds")),
    }
}

/// Flink drops a decimal's fraction, but not a float's.
fn to_instant<'a>(arguments: &Arguments<'a, '_>) -> Outcome<Value<'a>> {
    let (number, unit) = (arguments.number(0)?, millis_in_unit(arguments.int(1)?)?);
    let of_float = |number: f64| (!number.is_nan()).then_some((number * unit as f64) as i64);
    let millis = match number {
        Value::Float(number) => of_float(number.into()),
        Value::Double(number) => of_float(number),
        exact => exact.into_integer(Width::Big).ok().and_then(|whole| whole.checked_mul(unit)),
    };
    Ok(Value::Instant(nanos(millis.filter(|millis| FLINK_MILLIS.contains(millis)).ok_or(Stop::Null)?), 3))
}

/// A date moves by whole days, and a time goes round the clock.
fn shift<'a>(arguments: &Arguments<'a, '_>) -> Outcome<Value<'a>> {
    let (time, by) = (arguments.value(0)?, nanos(arguments.value(1)?.into_integer(Width::Big)?));
    let moved = |nanos: i128, by: i128| if calendar::infinity(nanos).is_some() { nanos } else { nanos + by };
    let day = i128::from(DAY);
    Ok(match time {
        Value::Timestamp(nanos, digits) => Value::Timestamp(moved(nanos, by), digits),
        Value::Instant(nanos, digits) => Value::Instant(moved(nanos, by), digits),
        Value::Date(days) => Value::Date(calendar::day_of(moved(calendar::midnight(days), by - by % day))),
        Value::Time(nanos, digits) => Value::Time((i128::from(nanos) + by).rem_euclid(day) as i64, digits),
        other => return Err(arguments.unfit(&other)),
    })
}
