//! Typed values: read from JSON, cast as in SQL, and encoded as cells.

mod arithmetic;
pub(crate) mod calendar;
mod cast;
mod compare;
mod decimal;
mod declaration;
mod decoding;
mod encoding;
mod nested;
mod precision;
mod read;
mod structured;
mod text;
mod types;
pub(crate) mod zone;

use std::borrow::Cow;

use bigdecimal::BigDecimal;

use crate::bad_record::Result;

pub(crate) use arithmetic::Operator;
pub use encoding::Encoding;
pub use read::{Decimals, Reading};
pub use types::{Members, Type, Width};

/// One value. Times are in nanoseconds and carry their type's precision, which decides how they cast.
#[derive(Clone, Debug, PartialEq)]
pub enum Value<'a> {
    Null,
    Boolean(bool),
    Integer(i64, Width),
    Float(f32),
    Double(f64),
    Decimal(BigDecimal),
    /// PostgreSQL's NUMERIC can be NaN or infinite.
    NonFiniteDecimal(f64),
    /// A JSON number of no known type, as it was spelt.
    Number(&'a str),
    String(Cow<'a, str>),
    Bytes(Cow<'a, [u8]>),
    /// Days since 1970. The extremes stand for the infinities, here and in timestamps.
    Date(i32),
    /// Since midnight. MySQL's times can be negative or exceed a day.
    Time(i64, u8),
    /// A wall clock, counted as if it were in UTC.
    Timestamp(i128, u8),
    Instant(i128, u8),
    /// An array, map or struct, as compact JSON.
    Nested(String),
}

impl Value<'_> {
    pub fn is_null(&self) -> bool {
        matches!(self, Value::Null)
    }

    /// An untyped number borrows its digits, so it takes the type that they suggest.
    pub(crate) fn into_owned(self) -> Result<Value<'static>> {
        Ok(match self {
            Value::Null => Value::Null,
            Value::Boolean(truth) => Value::Boolean(truth),
            Value::Integer(number, width) => Value::Integer(number, width),
            Value::Float(number) => Value::Float(number),
            Value::Double(number) => Value::Double(number),
            Value::Decimal(number) => Value::Decimal(number),
            Value::NonFiniteDecimal(number) => Value::NonFiniteDecimal(number),
            Value::Number(_) => self.into_number()?,
            Value::String(text) => Value::String(text.into_owned().into()),
            Value::Bytes(bytes) => Value::Bytes(bytes.into_owned().into()),
            Value::Date(days) => Value::Date(days),
            Value::Time(nanos, digits) => Value::Time(nanos, digits),
            Value::Timestamp(nanos, digits) => Value::Timestamp(nanos, digits),
            Value::Instant(nanos, digits) => Value::Instant(nanos, digits),
            Value::Nested(json) => Value::Nested(json),
        })
    }

    /// What to call the value in a message, which may not show it.
    pub(crate) fn kind(&self) -> &'static str {
        match self {
            Value::Null => "a null",
            Value::Boolean(_) => "a boolean",
            Value::Integer(..) | Value::Float(_) | Value::Double(_) | Value::Decimal(_) | Value::Number(_) => {
                "a number"
            }
            Value::NonFiniteDecimal(_) => "a NaN or infinite decimal",
            Value::String(_) => "a string",
            Value::Bytes(_) => "bytes",
            Value::Date(_) => "a date",
            Value::Time(..) => "a time",
            Value::Timestamp(..) | Value::Instant(..) => "a timestamp",
            Value::Nested(_) => "an array or object",
        }
    }
}
