//! Dates and times as numbers and as ISO 8601 text.

use jiff::civil::{Date, DateTime, Time};
use jiff::fmt::temporal::Pieces;
use jiff::tz::Offset;

pub(crate) const SECOND: i64 = 1_000_000_000;
pub(crate) const MILLISECOND: i64 = 1_000_000;
pub(crate) const DAY: i64 = 86_400 * SECOND;

/// The calendar repeats every 400 years, which brings PostgreSQL's far dates into the library's range.
pub(super) const CYCLE_DAYS: i64 = 146_097;
const EPOCH: DateTime = DateTime::constant(1970, 1, 1, 0, 0, 0, 0);

/// The nanoseconds in one unit of an epoch number: Debezium counts ms, µs or ns by the column's precision.
pub(super) fn unit(precision: u8) -> i64 {
    match precision {
        0..=3 => 1_000_000,
        4..=6 => 1000,
        _ => 1,
    }
}

pub(crate) fn days(year: i64, month: i64, day: i64) -> Option<i64> {
    let date = Date::new(2000 + year.rem_euclid(400) as i16, month.try_into().ok()?, day.try_into().ok()?).ok()?;
    let in_cycle = date.duration_since(EPOCH.date()).as_secs() / 86_400;
    (year.div_euclid(400) - 5).checked_mul(CYCLE_DAYS)?.checked_add(in_cycle)
}

/// A date or timestamp as a wall clock in nanoseconds, with its offset from UTC in nanoseconds if it names one.
pub(super) fn parse_timestamp(text: &str) -> Option<(i128, Option<i128>)> {
    match text {
        "infinity" => return Some((i128::MAX, Some(0))),
        "-infinity" => return Some((i128::MIN, Some(0))),
        _ => {}
    }
    // Debezium's `isostring` mode ends even dates with a Z.
    let pieces = Pieces::parse(text.strip_suffix('Z').filter(|date| date.len() == 10).unwrap_or(text)).ok()?;
    let wall_clock = pieces.date().to_datetime(pieces.time().unwrap_or(Time::MIN));
    let offset = pieces.to_numeric_offset().map(|offset| i128::from(offset.seconds()) * i128::from(SECOND));
    Some((wall_clock.duration_since(EPOCH).as_nanos(), offset))
}

/// A time of day in nanoseconds, moved to UTC if it names an offset.
pub(super) fn parse_time(text: &str) -> Option<i64> {
    if text.trim_end_matches('Z') == "24:00:00" {
        return Some(DAY);
    }
    let (wall_clock, offset) = parse_timestamp(&format!("1970-01-01T{text}"))?;
    Some((wall_clock - offset.unwrap_or(0)).rem_euclid(DAY.into()) as i64)
}

/// Reads what `write_time` wrote, which may be negative or exceed a day.
pub(super) fn parse_written_time(text: &str) -> Option<i64> {
    let (sign, text) = text.strip_prefix('-').map_or((1, text), |rest| (-1, rest));
    let (hours, rest) = text.split_once(':')?;
    let hours = hours.parse::<i64>().ok()?.checked_mul(3600 * SECOND)?;
    hours.checked_add(parse_time(&format!("00:{rest}"))?)?.checked_mul(sign)
}

/// The word for an infinite timestamp.
pub(crate) fn infinity(nanos: i128) -> Option<&'static str> {
    match nanos {
        i128::MAX => Some("infinity"),
        i128::MIN => Some("-infinity"),
        _ => None,
    }
}

pub(crate) fn midnight(days: i32) -> i128 {
    match days {
        i32::MAX => i128::MAX,
        i32::MIN => i128::MIN,
        _ => i128::from(days) * i128::from(DAY),
    }
}

pub(crate) fn day_of(nanos: i128) -> i32 {
    nanos.div_euclid(DAY.into()).clamp(i32::MIN.into(), i32::MAX.into()) as i32
}

/// The year, and a date with the same month, day and weekday.
pub(crate) fn civil(days: i32) -> (i64, Date) {
    let days = i64::from(days);
    let in_cycle =
        jiff::Timestamp::from_second(days.rem_euclid(CYCLE_DAYS) * 86_400).expect("within 400 years of 1970");
    let date = Offset::UTC.to_datetime(in_cycle).date();
    (i64::from(date.year()) + 400 * days.div_euclid(CYCLE_DAYS), date)
}

pub(super) fn write_date(out: &mut Vec<u8>, days: i32) {
    if let Some(word) = infinity(midnight(days)) {
        return out.extend_from_slice(word.as_bytes());
    }
    let (year, date) = civil(days);
    match year {
        ..0 => out.push(b'-'),
        10_000.. => out.push(b'+'),
        _ => {}
    }
    write_padded(out, year.unsigned_abs(), 4);
    out.push(b'-');
    write_padded(out, date.month() as u64, 2);
    out.push(b'-');
    write_padded(out, date.day() as u64, 2);
}

pub(super) fn write_time(out: &mut Vec<u8>, nanos: i64, least_digits: u8) {
    if nanos < 0 {
        out.push(b'-');
    }
    let seconds = nanos.unsigned_abs() / SECOND as u64;
    write_padded(out, seconds / 3600, 2);
    out.push(b':');
    write_padded(out, seconds / 60 % 60, 2);
    out.push(b':');
    write_padded(out, seconds % 60, 2);
    write_fraction(out, nanos.unsigned_abs() % SECOND as u64, least_digits);
}

pub(super) fn write_timestamp(out: &mut Vec<u8>, nanos: i128, separator: u8, least_digits: u8) {
    let day = day_of(nanos);
    write_date(out, day);
    if infinity(midnight(day)).is_none() {
        out.push(separator);
        write_time(out, (nanos - midnight(day)) as i64, least_digits);
    }
}

/// Writes no trailing zeros beyond `least_digits`, and no point without digits.
pub(super) fn write_fraction(out: &mut Vec<u8>, mut nanos: u64, least_digits: u8) {
    let mut digits = 9;
    while digits > least_digits && nanos.is_multiple_of(10) {
        nanos /= 10;
        digits -= 1;
    }
    if digits > 0 {
        out.push(b'.');
        write_padded(out, nanos, digits.into());
    }
}

fn write_padded(out: &mut Vec<u8>, number: u64, width: usize) {
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(number);
    out.extend(std::iter::repeat_n(b'0', width.saturating_sub(digits.len())).chain(digits.bytes()));
}
