//! A stored cell as a value again, for lookups and for showing rows.

use super::{Encoding, Type, Value, decimal};
use crate::bad_record::{BadRecord, Result};

impl Encoding {
    pub fn read<'a>(&self, bytes: &'a [u8], of_type: &Type) -> Result<Value<'a>> {
        let text = || Some(Value::String(str::from_utf8(bytes).ok()?.into()));
        let value = match (self, of_type) {
            (Encoding::Flink { null_string }, Type::String) if bytes == null_string.as_bytes() => Some(Value::Null),
            (_, Type::String) => text(),
            (Encoding::Flink { .. }, _) if bytes.is_empty() => Some(Value::Null),
            (_, Type::Bytes) => Some(Value::Bytes(bytes.into())),
            (Encoding::Text, Type::Array(_) | Type::Map(_) | Type::Struct(_)) => {
                crate::json::parse::<&serde_json::value::RawValue>(crate::json::utf8(bytes)?)
                    .ok()
                    .map(|json| Value::Nested(json.get().into()))
            }
            (Encoding::Text, _) => text().and_then(|text| text.conform(of_type).ok()),
            (Encoding::Flink { .. }, _) => read_flink(bytes, of_type).and_then(|value| value.conform(of_type).ok()),
        };
        value.ok_or_else(|| {
            BadRecord::new(format!("its cell holds no {of_type} in this encoding"), "correct its type, or `encoding`")
        })
    }
}

fn read_flink(bytes: &[u8], of_type: &Type) -> Option<Value<'static>> {
    let int = || bytes.try_into().ok().map(i32::from_be_bytes);
    let nanos = || bytes.try_into().ok().map(|millis| i128::from(i64::from_be_bytes(millis)) * 1_000_000);
    Some(match of_type {
        Type::Boolean if bytes.len() == 1 => Value::Boolean(bytes[0] != 0),
        Type::Integer(width) if bytes.len() == *width as usize => {
            let sign = i64::from(bytes[0].cast_signed() >> 7);
            Value::Integer(bytes.iter().fold(sign, |number, &byte| number << 8 | i64::from(byte)), *width)
        }
        Type::Float => Value::Float(f32::from_be_bytes(bytes.try_into().ok()?)),
        Type::Double => Value::Double(f64::from_be_bytes(bytes.try_into().ok()?)),
        Type::Decimal { .. } | Type::VariableDecimal | Type::UnsignedBigint => {
            let (scale, unscaled) = bytes.split_first_chunk().filter(|parts| !parts.1.is_empty())?;
            Value::Decimal(decimal::from_unscaled(unscaled, i32::from_be_bytes(*scale).into()).ok()?)
        }
        Type::Date => Value::Date(int()?),
        Type::Time(_) => Value::Time(i64::from(int()?) * 1_000_000, 3),
        Type::Timestamp(_) => Value::Timestamp(nanos()?, 3),
        Type::Instant(_) => Value::Instant(nanos()?, 3),
        Type::ZonedTime | Type::Interval(_) | Type::Bits(_) => {
            Value::String(String::from_utf8(bytes.to_vec()).ok()?.into())
        }
        _ => return None,
    })
}
