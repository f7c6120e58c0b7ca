//! Text to a time, as strictly or leniently as the Java class that Flink uses.

use std::ops::RangeInclusive;
use std::sync::LazyLock;

use itertools::Itertools;
use jiff::tz::TimeZone;
use regex::Regex;

use super::date::{DatePattern, HALVES, Java, MONTHS, Piece, Unit, WEEKDAYS, name};
use crate::value::calendar::{self, DAY, MILLISECOND, SECOND};
use crate::value::zone::{self, Repeated};

/// Java's window for a year of two digits moves with the clock. This one is fixed, so that a replay gives the same.
const FIRST_LEGACY_YEAR: i64 = 1950;

/// What the text has said.
#[derive(Default)]
struct Parts {
    /// By unit. The fraction is in nanoseconds.
    numbers: [Option<i64>; Unit::Fraction as usize + 1],
    afternoon: Option<bool>,
    weekday: Option<usize>,
    offset_minutes: Option<i64>,
}

impl DatePattern {
    /// Strict, and the whole text must match. An offset is read and dropped.
    pub(in crate::expr) fn parse_wall_clock(&self, text: &str) -> Option<i128> {
        self.parts(text, Java::Modern)?.strict()
    }

    /// Lenient, and more text may follow.
    pub(in crate::expr) fn parse_instant(&self, text: &str, zone: &TimeZone) -> Option<i128> {
        let parts = self.parts(text, Java::Legacy)?;
        let wall_clock = parts.lenient()?;
        Some(match parts.offset_minutes {
            Some(minutes) => wall_clock - i128::from(minutes * 60 * SECOND),
            None => zone::instant(wall_clock, zone, Repeated::Later),
        })
    }

    fn parts(&self, text: &str, java: Java) -> Option<Parts> {
        let (mut text, mut parts) = (Cursor { rest: text, java }, Parts::default());
        for (position, &piece) in self.0.iter().enumerate() {
            if java == Java::Legacy && !matches!(piece, Piece::Literal(_)) {
                text.rest = text.rest.trim_start_matches([' ', '\t']);
            }
            match piece {
                Piece::Literal(c) => text.take(c).then_some(())?,
                Piece::Number(unit, letters) => {
                    let adjacent = self.0[position + 1..].iter().map_while(|piece| match piece {
                        Piece::Number(_, letters) => Some(letters),
                        _ => None,
                    });
                    parts.set(unit, text.number(unit, letters, adjacent.sum())?);
                }
                Piece::MonthName(letters) => parts.set(Unit::Month, text.name(&MONTHS, letters)? as i64 + 1),
                Piece::Weekday(letters) => parts.weekday = Some(text.name(&WEEKDAYS, letters)?),
                Piece::HalfOfDay => parts.afternoon = Some(text.name(&HALVES, 1)? == 1),
                Piece::IsoOffset(_) if text.take('Z') => parts.offset_minutes = Some(0),
                Piece::IsoOffset(letters) => parts.offset_minutes = Some(text.offset_minutes(letters)?),
                Piece::Offset => parts.offset_minutes = Some(text.offset_minutes(2)?),
            }
        }
        (java == Java::Legacy || text.rest.is_empty()).then_some(parts)
    }
}

/// `2024-1-15`, with or without `12:34:56` and a fraction.
pub(in crate::expr) fn parse_sql_timestamp(text: &str, java: Java) -> Option<i128> {
    static SQL: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?-u)^(\d{4})-(\d\d?)-(\d\d?)(?: (\d\d?):(\d\d?):(\d\d?)(?:\.(\d{0,9}))?)?$")
            .expect("a valid regex")
    });
    let (groups, mut parts) = (SQL.captures(text)?, Parts::default());
    let units = [Unit::Year, Unit::Month, Unit::Day, Unit::Hour, Unit::Minute, Unit::Second, Unit::Fraction];
    for (unit, digits) in units.into_iter().zip(groups.iter().skip(1).flatten()) {
        let number = digits.as_str().parse().unwrap_or(0);
        parts.set(unit, if unit == Unit::Fraction { in_nanos(number, digits.len()) } else { number });
    }
    match java {
        Java::Modern => parts.strict(),
        Java::Legacy => {
            (parts.within(Unit::Month, 1..=12) && parts.within(Unit::Day, 1..=31)).then(|| parts.lenient())?
        }
    }
}

fn in_nanos(fraction: i64, digits: usize) -> i64 {
    fraction * 10_i64.pow(9 - digits as u32)
}

struct Cursor<'t> {
    rest: &'t str,
    java: Java,
}

impl Cursor<'_> {
    fn take(&mut self, c: char) -> bool {
        self.rest.strip_prefix(c).map(|rest| self.rest = rest).is_some()
    }

    fn available_digits(&self) -> usize {
        self.rest.bytes().take_while(u8::is_ascii_digit).count()
    }

    fn digits(&mut self, count: usize) -> Option<i64> {
        let (digits, rest) = self.rest.split_at_checked(count).filter(|_| count <= self.available_digits())?;
        self.rest = rest;
        digits.parse::<i32>().ok().map(i64::from)
    }

    /// `reserved` counts the letters of the numbers that follow with nothing in between.
    fn number(&mut self, unit: Unit, letters: usize, reserved: usize) -> Option<i64> {
        let sign = if self.java == Java::Legacy && self.take('-') { -1 } else { 1 };
        let count = match (self.java, unit, letters) {
            (Java::Legacy, ..) if reserved > 0 => (letters - usize::from(sign < 0)).min(self.available_digits()),
            (Java::Legacy, ..) => self.available_digits(),
            (Java::Modern, Unit::Fraction, _) => letters,
            (Java::Modern, _, 1) | (Java::Modern, Unit::Year, 3) | (Java::Modern, Unit::DayOfYear, 2) => {
                self.available_digits().saturating_sub(reserved).max(letters)
            }
            (Java::Modern, ..) => letters,
        };
        let number = sign * self.digits(count)?;
        Some(match (self.java, unit) {
            (Java::Modern, Unit::Fraction) => in_nanos(number, letters),
            (Java::Legacy, Unit::Fraction) => number * MILLISECOND,
            (Java::Modern, Unit::Year) if letters == 2 => 2000 + number,
            (Java::Legacy, Unit::Year) if letters <= 2 && count == 2 && sign > 0 => {
                FIRST_LEGACY_YEAR + (number - FIRST_LEGACY_YEAR).rem_euclid(100)
            }
            _ => number,
        })
    }

    /// The position of the name that comes next.
    fn name(&mut self, names: &[&str], letters: usize) -> Option<usize> {
        let lenient = self.java == Java::Legacy;
        let lengths = if lenient { [4, 3] } else { [letters; 2] };
        lengths.into_iter().cartesian_product(0..names.len()).find_map(|(letters, position)| {
            let wanted = name(names[position], letters);
            let (found, rest) = self.rest.split_at_checked(wanted.len())?;
            (found == wanted || (lenient && found.eq_ignore_ascii_case(wanted))).then(|| {
                self.rest = rest;
                position
            })
        })
    }

    fn offset_minutes(&mut self, letters: usize) -> Option<i64> {
        let sign = if self.take('-') { -1 } else { self.take('+').then_some(1)? };
        let hours = self.digits(2).filter(|&hours| hours < 24)?;
        let minutes = match letters {
            1 if self.java == Java::Legacy || self.available_digits() == 0 => 0,
            3 if !self.take(':') => return None,
            _ => self.digits(2).filter(|&minutes| minutes < 60)?,
        };
        Some(sign * (hours * 60 + minutes))
    }
}

impl Parts {
    fn set(&mut self, unit: Unit, number: i64) {
        self.numbers[unit as usize] = Some(number);
    }

    fn get(&self, unit: Unit) -> Option<i64> {
        self.numbers[unit as usize]
    }

    fn within(&self, unit: Unit, range: RangeInclusive<i64>) -> bool {
        self.get(unit).is_none_or(|number| range.contains(&number))
    }

    /// Missing parts are those of 1970-01-01 00:00:00, and a part that is too great carries over.
    fn lenient(&self) -> Option<i128> {
        let months = self.get(Unit::Month).unwrap_or(1) - 1;
        let year = self.get(Unit::Year).unwrap_or(1970) + months.div_euclid(12);
        let day = self.get(Unit::Day).or(self.get(Unit::DayOfYear)).unwrap_or(1);
        let days = calendar::days(year, months.rem_euclid(12) + 1, 1)? + day - 1;
        let of_half = self.get(Unit::HourOfHalf).filter(|&hour| hour != 12).unwrap_or(0);
        let hour = self.get(Unit::Hour).unwrap_or(of_half + if self.afternoon == Some(true) { 12 } else { 0 });
        let [minute, second, fraction] =
            [Unit::Minute, Unit::Second, Unit::Fraction].map(|unit| self.get(unit).unwrap_or(0));
        let seconds = (hour * 60 + minute) * 60 + second;
        Some(i128::from(days) * i128::from(DAY) + i128::from(seconds) * i128::from(SECOND) + i128::from(fraction))
    }

    /// Java's "smart" rules: the 31st of a short month is its last day, and 24:00 is the next midnight.
    fn strict(mut self) -> Option<i128> {
        let is_on_the_hour = [Unit::Minute, Unit::Second, Unit::Fraction].iter().all(|&unit| self.within(unit, 0..=0));
        let year = self.get(Unit::Year).unwrap_or(1970);
        let ranges = [
            (Unit::Year, 1..=999_999_999),
            (Unit::Month, 1..=12),
            (Unit::Day, 1..=31),
            (Unit::DayOfYear, 1..=365 + i64::from(calendar::days(year, 2, 29).is_some())),
            (Unit::Hour, 0..=23 + i64::from(is_on_the_hour)),
            (Unit::HourOfHalf, 0..=12),
            (Unit::Minute, 0..=59),
            (Unit::Second, 0..=59),
        ];
        ranges.into_iter().all(|(unit, range)| self.within(unit, range)).then_some(())?;
        if let (Some(month), Some(day)) = (self.get(Unit::Month), self.get(Unit::Day)) {
            let (day, days) = (1..=day).rev().find_map(|day| Some((day, calendar::days(year, month, day)?)))?;
            // 1970 began on a Thursday.
            self.weekday.is_none_or(|weekday| weekday as i64 == (days + 3).rem_euclid(7)).then_some(())?;
            self.set(Unit::Day, day);
        }
        // An hour needs its half of the day, and the other way round.
        if self.afternoon.is_none() || self.get(Unit::HourOfHalf).is_none() {
            self.set(Unit::Hour, self.get(Unit::Hour).unwrap_or(0));
        }
        self.lenient()
    }
}
