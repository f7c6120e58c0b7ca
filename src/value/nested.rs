//! Arrays, maps and structs as compact JSON whose leaves have their one spelling.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::value::RawValue;

use super::{Decimals, Reading, Type, Value, Width, calendar};
use crate::bad_record::{BadRecord, Result};
use crate::json::{self, Object};
use crate::limits;

pub(super) fn rewrite(json: &str, of_type: &Type, reading: Reading) -> Result<String> {
    let mut writer = Writer { out: String::with_capacity(json.len()), reading };
    writer.value(json, of_type)?;
    Ok(writer.out)
}

impl Value<'_> {
    /// An object's member, or an array's element counted from 1. Null if there is none.
    pub(crate) fn item(&self, key: Value<'_>, of_type: &Type) -> Result<Value<'static>> {
        let found = match (self, &key) {
            (Value::Nested(json), _) if json.starts_with('{') => json::parse::<Object<'_>>(json)?.get(&key.text()?),
            (Value::Nested(json), Value::Integer(..) | Value::Number(_)) => {
                let (wanted, mut position, mut found) = (key.into_integer(Width::Big)?, 0, None);
                json::for_each_element(json, |element| {
                    position += 1;
                    found = found.or((position == wanted).then_some(element));
                    Ok(())
                })?;
                found
            }
            _ => {
                let kind = if matches!(self, Value::Nested(_)) { "an array" } else { self.kind() };
                return Err(BadRecord::new(
                    format!("{kind} has no such member or element"),
                    "correct the path, or use JSON_VALUE for JSON inside a string",
                ));
            }
        };
        found.map_or(Ok(Value::Null), |json| read_back(json, of_type))
    }
}

/// Reads a part of what `rewrite` wrote.
fn read_back(json: &str, of_type: &Type) -> Result<Value<'static>> {
    const WRITTEN: Reading = Reading { decimals: Some(Decimals::String), debezium_shapes: false };
    let value = match of_type {
        Type::Array(_) | Type::Map(_) | Type::Struct(_) if json.starts_with(['[', '{']) => Value::Nested(json.into()),
        Type::Bits(_) => WRITTEN.read(json, &Type::String)?,
        Type::Time(digits)
            if json.starts_with('"')
                && let Some(nanos) = calendar::parse_written_time(&json::string(json)?) =>
        {
            Value::Time(nanos, digits.unwrap_or(0))
        }
        _ => WRITTEN.read(json, of_type)?,
    };
    value.into_owned()
}

struct Writer {
    out: String,
    reading: Reading,
}

impl Writer {
    fn value(&mut self, json: &str, of_type: &Type) -> Result<()> {
        // A short leaf such as 1e1999 grows, and an array can hold millions of them.
        limits::check(self.out.len(), limits::RECORD_BYTES, "bytes in a value")?;
        match (json.as_bytes()[0], of_type) {
            (b'[', Type::Array(element)) => {
                self.list('[', ']', |writer| json::for_each_element(json, |json| writer.item(None, json, element)))
            }
            // Connect writes a map whose keys are not strings as an array of pairs.
            (b'[', Type::Map(pair)) => self.list('{', '}', |writer| {
                json::for_each_element(json, |json| {
                    let (key, value): (&RawValue, &RawValue) = json::parse(json)?;
                    writer.item(Some(&writer.reading.read(key.get(), &pair.0)?.text()?), value.get(), &pair.1)
                })
            }),
            (b'{', Type::Map(_) | Type::Struct(_)) => self.list('{', '}', |writer| {
                json::parse::<Object<'_>>(json)?.0.iter().enumerate().try_for_each(|(position, (name, json))| {
                    let member = match of_type {
                        Type::Struct(members) => members.find(name, position),
                        Type::Map(pair) => Some(&pair.1),
                        _ => None,
                    };
                    writer.item(Some(name), json, member.unwrap_or(&Type::Unknown))
                })
            }),
            (b'[' | b'{', Type::Array(_) | Type::Struct(_)) => Err(super::cast::unfit("an array or object", of_type)),
            _ => self.leaf(self.reading.read(json, of_type)?),
        }
    }

    fn list(&mut self, open: char, close: char, items: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        self.out.push(open);
        items(self)?;
        if self.out.ends_with(',') {
            self.out.pop();
        }
        self.out.push(close);
        Ok(())
    }

    fn item(&mut self, name: Option<&str>, json: &str, of_type: &Type) -> Result<()> {
        if let Some(name) = name {
            self.quoted(name);
            self.out.push(':');
        }
        self.value(json, of_type)?;
        self.out.push(',');
        Ok(())
    }

    fn leaf(&mut self, value: Value<'_>) -> Result<()> {
        match &value {
            Value::Null => self.out.push_str("null"),
            Value::Bytes(bytes) => self.quoted(&BASE64_STANDARD.encode(bytes)),
            Value::Float(number) if number.is_finite() => self.out.push_str(&value.text()?),
            Value::Double(number) if number.is_finite() => self.out.push_str(&value.text()?),
            Value::Boolean(_) | Value::Integer(..) | Value::Decimal(_) | Value::Number(_) | Value::Nested(_) => {
                self.out.push_str(&value.text()?);
            }
            _ => self.quoted(&value.text()?),
        }
        Ok(())
    }

    fn quoted(&mut self, text: &str) {
        self.out.push_str(&serde_json::to_string(text).expect("a string is valid JSON"));
    }
}
