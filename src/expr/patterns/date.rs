//! Java's date patterns, and a time as text by one.

use std::fmt::Write;

use itertools::Itertools;

use crate::value::calendar::{self, MILLISECOND, SECOND};

pub(super) const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];
pub(super) const WEEKDAYS: [&str; 7] = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];
pub(super) const HALVES: [&str; 2] = ["AM", "PM"];

/// Flink's functions use two of Java's classes, which differ in details.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::expr) enum Java {
    /// `DateTimeFormatter`: S is a fraction of a second, and parsing is strict.
    Modern,
    /// `SimpleDateFormat`: S counts milliseconds, and parsing is lenient.
    Legacy,
}

#[derive(Clone, Debug)]
pub(in crate::expr) struct DatePattern(pub(super) Vec<Piece>);

#[derive(Clone, Copy, Debug)]
pub(super) enum Piece {
    Literal(char),
    /// With the number of its letters, here and below.
    Number(Unit, usize),
    MonthName(usize),
    Weekday(usize),
    HalfOfDay,
    /// `+08`, `+0800` or `+08:00`, and `Z` for UTC.
    IsoOffset(usize),
    /// `+0800`, also for UTC.
    Offset,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Unit {
    Year,
    Month,
    Day,
    DayOfYear,
    Hour,
    HourOfHalf,
    Minute,
    Second,
    Fraction,
}

impl Piece {
    fn of_letters(letter: char, count: usize) -> Result<Piece, String> {
        Ok(match (letter, count) {
            ('y', ..=9) => Piece::Number(Unit::Year, count),
            ('M', ..=2) => Piece::Number(Unit::Month, count),
            ('d', ..=2) => Piece::Number(Unit::Day, count),
            ('D', ..=3) => Piece::Number(Unit::DayOfYear, count),
            ('H', ..=2) => Piece::Number(Unit::Hour, count),
            ('h', ..=2) => Piece::Number(Unit::HourOfHalf, count),
            ('m', ..=2) => Piece::Number(Unit::Minute, count),
            ('s', ..=2) => Piece::Number(Unit::Second, count),
            ('S', ..=9) => Piece::Number(Unit::Fraction, count),
            ('M', ..=4) => Piece::MonthName(count),
            ('E', ..=4) => Piece::Weekday(count),
            ('a', 1) => Piece::HalfOfDay,
            ('X', ..=3) => Piece::IsoOffset(count),
            ('Z', ..=3) => Piece::Offset,
            ('Y', _) => return Err("the pattern letter Y, the year of a week, is not supported. The year is y".into()),
            _ => {
                return Err(format!(
                    "{:?} is not supported in a date pattern. The letters are y M d D H h m s S E a X Z, \
                     and other text goes in quotes",
                    letter.to_string().repeat(count.min(10))
                ));
            }
        })
    }
}

/// Four letters ask for the whole name.
pub(super) fn name(whole: &str, letters: usize) -> &str {
    if letters < 4 { &whole[..whole.len().min(3)] } else { whole }
}

impl DatePattern {
    pub(in crate::expr) fn read(text: &str) -> Result<DatePattern, String> {
        let (mut pieces, mut quoted) = (Vec::new(), false);
        for (count, c) in text.chars().dedup_with_count() {
            match c {
                // Two quotes stand for one.
                '\'' => {
                    pieces.extend(std::iter::repeat_n(Piece::Literal(c), count / 2));
                    quoted ^= count % 2 == 1;
                }
                _ if !quoted && (c.is_ascii_alphabetic() || "[]{}#".contains(c)) => {
                    pieces.push(Piece::of_letters(c, count)?);
                }
                _ => pieces.extend(std::iter::repeat_n(Piece::Literal(c), count)),
            }
        }
        if quoted { Err("a quote in the date pattern is not closed".into()) } else { Ok(DatePattern(pieces)) }
    }

    /// Both numbers are in nanoseconds.
    pub(in crate::expr) fn format(&self, wall_clock: i128, offset: i128, java: Java) -> String {
        let day = calendar::day_of(wall_clock);
        if let Some(word) = calendar::infinity(calendar::midnight(day)) {
            return word.into();
        }
        let (year, date) = calendar::civil(day);
        // Years before the year 1 count backwards.
        let year = if year > 0 { year } else { 1 - year };
        let nanos = (wall_clock - calendar::midnight(day)) as i64;
        let (seconds, fraction) = (nanos / SECOND, nanos % SECOND);
        let number = |unit, letters: usize| match unit {
            Unit::Year if letters == 2 => year % 100,
            Unit::Year => year,
            Unit::Month => date.month().into(),
            Unit::Day => date.day().into(),
            Unit::DayOfYear => date.day_of_year().into(),
            Unit::Hour => seconds / 3600,
            Unit::HourOfHalf => (seconds / 3600 + 11) % 12 + 1,
            Unit::Minute => seconds / 60 % 60,
            Unit::Second => seconds % 60,
            Unit::Fraction if java == Java::Legacy => fraction / MILLISECOND,
            Unit::Fraction => fraction / 10_i64.pow(9 - letters as u32),
        };
        let (sign, minutes) = (if offset < 0 { '-' } else { '+' }, offset.abs() / i128::from(60 * SECOND));
        let (hours, minutes) = (minutes / 60, minutes % 60);

        let mut out = String::with_capacity(2 * self.0.len() + 8);
        for &piece in &self.0 {
            match piece {
                Piece::Literal(c) => out.write_char(c),
                Piece::Number(Unit::Year, letters @ 4..)
                    if java == Java::Modern && year >= 10_i64.pow(letters as u32) =>
                {
                    write!(out, "+{year}")
                }
                Piece::Number(unit, letters) => write!(out, "{:0letters$}", number(unit, letters)),
                Piece::MonthName(letters) => out.write_str(name(MONTHS[date.month() as usize - 1], letters)),
                Piece::Weekday(letters) => {
                    out.write_str(name(WEEKDAYS[date.weekday().to_monday_zero_offset() as usize], letters))
                }
                Piece::HalfOfDay => out.write_str(HALVES[usize::from(seconds >= 12 * 3600)]),
                Piece::IsoOffset(_) if offset == 0 => out.write_char('Z'),
                Piece::IsoOffset(1) if minutes == 0 || java == Java::Legacy => write!(out, "{sign}{hours:02}"),
                Piece::IsoOffset(3) => write!(out, "{sign}{hours:02}:{minutes:02}"),
                Piece::IsoOffset(_) | Piece::Offset => write!(out, "{sign}{hours:02}{minutes:02}"),
            }
            .expect("a string takes any text");
        }
        out
    }
}
