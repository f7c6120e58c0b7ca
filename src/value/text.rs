//! Values as text: the one spelling that `encoding = "text"` stores, and Flink's for CAST to a string.

use std::borrow::Cow;
use std::fmt::{Display, LowerExp};
use std::str::FromStr;

use super::{Value, calendar};
use crate::bad_record::{BadRecord, Result};

impl<'a> Value<'a> {
    /// Appends the stored spelling. It is stored data: row keys depend on it.
    #[inline]
    pub fn write_text(&self, out: &mut Vec<u8>) {
        match self {
            Value::Null => {}
            Value::Boolean(truth) => out.extend_from_slice(if *truth { b"true" } else { b"false" }),
            Value::Integer(number, _) => out.extend_from_slice(itoa::Buffer::new().format(*number).as_bytes()),
            Value::Float(number) => out.extend_from_slice(float_text(*number).as_bytes()),
            Value::Double(number) | Value::NonFiniteDecimal(number) => {
                out.extend_from_slice(float_text(*number).as_bytes())
            }
            Value::Decimal(number) => out.extend_from_slice(number.to_plain_string().as_bytes()),
            Value::Number(digits) => out.extend_from_slice(digits.as_bytes()),
            Value::String(text) => out.extend_from_slice(text.as_bytes()),
            Value::Nested(json) => out.extend_from_slice(json.as_bytes()),
            Value::Bytes(bytes) => out.extend_from_slice(bytes),
            Value::Date(days) => calendar::write_date(out, *days),
            Value::Time(nanos, _) => calendar::write_time(out, *nanos, 0),
            Value::Timestamp(nanos, _) => calendar::write_timestamp(out, *nanos, b'T', 0),
            Value::Instant(nanos, _) => {
                calendar::write_timestamp(out, *nanos, b'T', 0);
                if calendar::infinity(*nanos).is_none() {
                    out.push(b'Z');
                }
            }
        }
    }

    pub(super) fn text(&self) -> Result<String> {
        let mut out = Vec::new();
        self.write_text(&mut out);
        into_string(out)
    }

    /// The string that Flink's CAST gives.
    pub fn into_sql_string(self) -> Result<Cow<'a, str>> {
        let mut out = Vec::new();
        match self {
            Value::String(text) => return Ok(text),
            Value::Number(digits) => return Ok(digits.into()),
            Value::Boolean(truth) => return Ok(if truth { "TRUE" } else { "FALSE" }.into()),
            Value::Float(number) => return Ok(java_float_text(number).into()),
            Value::Double(number) => return Ok(java_float_text(number).into()),
            Value::Timestamp(nanos, digits) | Value::Instant(nanos, digits) => {
                calendar::write_timestamp(&mut out, nanos, b' ', digits);
            }
            other => other.write_text(&mut out),
        }
        into_string(out).map(Cow::Owned)
    }
}

fn into_string(bytes: Vec<u8>) -> Result<String> {
    String::from_utf8(bytes).map_err(|_| {
        BadRecord::new("bytes that are not UTF-8 are used as a string", "map the field to a cell as it is")
    })
}

fn float_text<F: Copy + Display + Into<f64>>(number: F) -> String {
    match number.into() {
        f64::INFINITY => "Infinity".into(),
        f64::NEG_INFINITY => "-Infinity".into(),
        _ => number.to_string(),
    }
}

/// Java always prints a fraction, and an exponent outside 0.001 to 10,000,000.
fn java_float_text<F: Copy + Display + LowerExp + FromStr + PartialEq + Into<f64>>(number: F) -> String {
    let size = number.into().abs();
    let with_fraction = |digits: &str| if digits.contains('.') { digits.to_owned() } else { format!("{digits}.0") };
    let is_plain = size == 0.0 || (1e-3..1e7).contains(&size);
    let shortest = if is_plain { number.to_string() } else { format!("{number:e}") };
    // Of two spellings that are equally near, Java takes the even one. Rust does so only at a given precision.
    let places = shortest.bytes().skip_while(|&byte| byte != b'.').skip(1).take_while(u8::is_ascii_digit).count();
    let even = if is_plain { format!("{number:.places$}") } else { format!("{number:.places$e}") };
    let text = if even.parse().is_ok_and(|read: F| read == number) { even } else { shortest };
    match text.split_once('e') {
        _ if !size.is_finite() => float_text(number),
        None => with_fraction(&text),
        Some((digits, exponent)) => format!("{}E{exponent}", with_fraction(digits)),
    }
}
