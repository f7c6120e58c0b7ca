//! SQL's CAST. Results are Flink's, except that a value that does not fit is an error: Flink wraps it or makes it null.

use std::borrow::Cow;
use std::str::FromStr;

use bigdecimal::{BigDecimal, ToPrimitive};

use super::calendar::{self, DAY};
use super::{Type, Value, Width, decimal};
use crate::bad_record::{BadRecord, Result};

impl<'a> Value<'a> {
    pub fn cast(self, to: &Type) -> Result<Value<'a>> {
        let tick = |digits: u8| 10_i64.pow(9 - u32::from(digits));
        // Flink cuts whole milliseconds towards 1970, also before it.
        let cut = |nanos: i128, digits: u8| match (digits, i128::from(tick(digits))) {
            (..3, unit) if calendar::infinity(nanos).is_none() => truncate(nanos, tick(3)) / unit * unit,
            _ => truncate(nanos, tick(digits)),
        };
        Ok(match self.convert(to)? {
            Value::Time(nanos, digits) => Value::Time(nanos - nanos % tick(digits), digits),
            Value::Timestamp(nanos, digits) => Value::Timestamp(cut(nanos, digits), digits),
            Value::Instant(nanos, digits) => Value::Instant(cut(nanos, digits), digits),
            other => other,
        })
    }

    /// For a field with both a schema and a declared type. The result is what the declaration alone gives,
    /// so that row keys do not change when a converter starts or stops sending schemas.
    pub fn conform(self, declared: &Type) -> Result<Value<'a>> {
        match (&self, declared) {
            (Value::Boolean(_), Type::String) => Ok(Value::String(self.text()?.into())),
            _ => self.convert(declared),
        }
    }

    /// As `cast`, but times keep the digits of their unit: Debezium sends a TIMESTAMP(0) in milliseconds.
    #[inline]
    pub(super) fn convert(self, to: &Type) -> Result<Value<'a>> {
        let kind = self.kind();
        let converted = match (self, to) {
            (value @ Value::Null, _) | (value, Type::Unknown) => Some(value),
            (value, Type::String) => Some(Value::String(value.into_sql_string()?)),
            (value, Type::Boolean) => value.to_boolean().map(Value::Boolean),
            (value, Type::Integer(width)) => value.to_integer(*width)?,
            (value, Type::Float) => value.to_float().map(Value::Float),
            (value, Type::Double) => value.to_float().map(Value::Double),
            (value, Type::UnsignedBigint) => value.into_decimal()?.and_then(unwrap_unsigned),
            (value, Type::Decimal { .. } | Type::VariableDecimal) => value.into_decimal_of(to)?,
            (value, _) if to.is_temporal() => value.to_temporal(to)?,
            (Value::String(text), Type::Bytes) => Some(Value::Bytes(Cow::Owned(text.into_owned().into_bytes()))),
            (value @ Value::Bytes(_), Type::Bytes)
            | (value @ Value::String(_), Type::ZonedTime | Type::Interval(_) | Type::Bits(_))
            | (value @ Value::Nested(_), Type::Array(_) | Type::Map(_) | Type::Struct(_)) => Some(value),
            _ => None,
        };
        converted.ok_or_else(|| unfit(kind, to))
    }

    /// For a value that is not null.
    pub(crate) fn into_integer(self, width: Width) -> Result<i64> {
        match self.to_integer(width)? {
            Some(Value::Integer(number, _)) => Ok(number),
            _ => Err(unfit(self.kind(), &Type::Integer(width))),
        }
    }

    fn to_boolean(&self) -> Option<bool> {
        match self {
            Value::Boolean(truth) => Some(*truth),
            Value::Integer(number, _) => Some(*number != 0),
            Value::Number(digits) => digits.parse::<i64>().ok().map(|number| number != 0),
            Value::String(text) => match text.trim().to_ascii_lowercase().as_str() {
                "true" | "t" | "yes" | "y" | "1" => Some(true),
                "false" | "f" | "no" | "n" | "0" => Some(false),
                _ => None,
            },
            _ => None,
        }
    }

    #[inline]
    fn to_integer(&self, width: Width) -> Result<Option<Value<'a>>> {
        let epoch_number = |nanos: i128, digits: u8| nanos.div_euclid(calendar::unit(digits).into()).try_into().ok();
        let number = match self {
            Value::Integer(number, _) => Some(*number),
            Value::Number(digits) if let Ok(number) = digits.parse() => Some(number),
            Value::Boolean(truth) => Some((*truth).into()),
            Value::Date(days) => Some((*days).into()),
            Value::Time(nanos, digits) => epoch_number((*nanos).into(), *digits),
            Value::Timestamp(nanos, digits) | Value::Instant(nanos, digits) => epoch_number(*nanos, *digits),
            other => other.clone().into_decimal()?.and_then(|number| number.with_scale(0).to_i64()),
        };
        Ok(number.filter(|&number| width.holds(number)).map(|n| Value::Integer(n, width)))
    }

    /// Goes through the digits, so that a value is rounded once.
    pub(super) fn to_float<F: FromStr + Copy + Into<f64>>(&self) -> Option<F> {
        let finite = |digits: &str| digits.parse().ok().filter(|number: &F| (*number).into().is_finite());
        match self {
            Value::Number(digits) => finite(digits),
            Value::String(text) => match decimal::non_finite(text.trim()) {
                Some(special) => special.to_string().parse().ok(),
                None => finite(text.trim()),
            },
            Value::Float(number) => f64::from(*number).to_string().parse().ok(),
            Value::Double(number) | Value::NonFiniteDecimal(number) => number.to_string().parse().ok(),
            Value::Integer(..) | Value::Decimal(_) => finite(&self.text().ok()?),
            _ => None,
        }
    }

    pub(crate) fn into_decimal(self) -> Result<Option<BigDecimal>> {
        match self {
            Value::Decimal(number) => Ok(Some(number)),
            Value::Integer(number, _) => Ok(Some(number.into())),
            Value::Number(digits) => decimal::parse(digits),
            Value::String(text) => decimal::parse(text.trim()),
            Value::Float(_) | Value::Double(_) => decimal::parse(&self.text()?),
            _ => Ok(None),
        }
    }

    fn into_decimal_of(self, to: &Type) -> Result<Option<Value<'a>>> {
        let special = match &self {
            Value::NonFiniteDecimal(number) => Some(*number),
            Value::String(text) => decimal::non_finite(text),
            _ => None,
        };
        if let Some(number) = special {
            return Ok(Some(Value::NonFiniteDecimal(number)));
        }
        let fit = |number| match *to {
            Type::Decimal { precision, scale } => decimal::fit(number, precision, scale),
            _ => Some(number),
        };
        Ok(self.into_decimal()?.and_then(fit).map(Value::Decimal))
    }

    fn to_temporal(&self, to: &Type) -> Result<Option<Value<'a>>> {
        let nanos = match (self, to) {
            (Value::Number(digits), _) => {
                digits.parse().ok().map(|number| from_epoch_number(number, to)).transpose()?
            }
            (Value::Integer(number, _), _) => Some(from_epoch_number(*number, to)?),
            (Value::String(text), Type::Time(_)) => calendar::parse_time(text.trim()).map(i128::from),
            (Value::String(text), _) => match (calendar::parse_timestamp(text.trim()), to) {
                (Some((wall_clock, offset)), Type::Instant(_)) => Some(wall_clock - offset.unwrap_or(0)),
                (Some((wall_clock, None | Some(0))), _) => Some(wall_clock),
                _ => None,
            },
            (Value::Time(nanos, _), Type::Time(_)) => Some((*nanos).into()),
            (Value::Timestamp(nanos, _) | Value::Instant(nanos, _), Type::Time(_)) => {
                Some(nanos.rem_euclid(DAY.into()))
            }
            (Value::Timestamp(nanos, _) | Value::Instant(nanos, _), _) => Some(*nanos),
            (Value::Date(days), Type::Date | Type::Timestamp(_) | Type::Instant(_)) => Some(calendar::midnight(*days)),
            _ => None,
        };
        let in_unit = |nanos, digits: Option<u8>| truncate(nanos, digits.map_or(1, calendar::unit));
        // Without a precision, a time has whole seconds and a timestamp has microseconds, as in Flink.
        Ok(nanos.and_then(|nanos| match *to {
            Type::Time(digits) => Some(Value::Time(in_unit(nanos, digits).try_into().ok()?, digits.unwrap_or(0))),
            Type::Timestamp(digits) => Some(Value::Timestamp(in_unit(nanos, digits), digits.unwrap_or(6))),
            Type::Instant(digits) => Some(Value::Instant(in_unit(nanos, digits), digits.unwrap_or(6))),
            _ => Some(Value::Date(calendar::day_of(nanos))),
        }))
    }
}

#[cold]
pub(super) fn unfit(kind: &str, to: &Type) -> BadRecord {
    BadRecord::new(format!("{kind} does not fit {to}"), "correct its type in `types` or in the expression")
}

fn truncate(nanos: i128, tick: i64) -> i128 {
    if calendar::infinity(nanos).is_some() { nanos } else { nanos - nanos.rem_euclid(tick.into()) }
}

fn unwrap_unsigned<'a>(number: BigDecimal) -> Option<Value<'a>> {
    let unsigned = number.to_u64().or_else(|| number.to_i64().map(i64::cast_unsigned))?;
    number.is_integer().then(|| Value::Decimal(unsigned.into()))
}

/// The special numbers are how Debezium's releases spell PostgreSQL's infinities.
fn from_epoch_number(number: i64, to: &Type) -> Result<i128> {
    Ok(match (to, number) {
        (Type::Date, 2_146_033_979) => i128::MAX,
        (Type::Date, -2_147_472_691) => i128::MIN,
        (Type::Date, days) => calendar::midnight(days.try_into().map_err(|_| unfit("a number", to))?),
        (Type::Timestamp(_) | Type::Instant(_), i64::MAX | 9_223_372_036_825_200_000) => i128::MAX,
        (Type::Timestamp(_) | Type::Instant(_), i64::MIN | -9_223_372_036_832_400_000) => i128::MIN,
        (Type::Time(Some(digits)) | Type::Timestamp(Some(digits)) | Type::Instant(Some(digits)), _) => {
            i128::from(number) * i128::from(calendar::unit(*digits))
        }
        _ => {
            return Err(BadRecord::new(
                format!("a number's unit is unknown, since {to} has no precision"),
                format!("declare {to}(3) for milliseconds, {to}(6) for microseconds or {to}(9) for nanoseconds"),
            ));
        }
    })
}
