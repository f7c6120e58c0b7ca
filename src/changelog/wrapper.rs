//! Kafka Connect's `{"schema": …, "payload": …}` around a key or value.

use super::row::{self, Row};
use super::{Decoding, Format, connect_schema};
use crate::bad_record::{BadRecord, Result};
use crate::json::{self, Object};
use crate::limits;
use crate::value::{Members, Type};

/// A topic has one schema at a time, and two around a change. Routed topics mix a few more.
const REMEMBERED: usize = 8;
const SCHEMA_BYTES: usize = 4 << 20;

#[derive(Clone, Copy)]
pub(super) struct Payload<'a> {
    pub(super) json: &'a str,
    pub(super) schema: Option<&'a Members>,
}

impl<'a> Payload<'a> {
    pub(super) fn row(self) -> Result<Row<'a>> {
        row::row(json::parse(self.json)?, self.schema)
    }
}

#[derive(Default)]
pub(super) struct Unwrapper {
    schemas: Vec<(String, Type)>,
}

impl Unwrapper {
    /// `None` for each spelling of "no value".
    pub(super) fn unwrap<'a>(
        &'a mut self,
        bytes: Option<&'a [u8]>,
        decoding: &Decoding,
    ) -> Result<Option<Payload<'a>>> {
        let bytes = bytes.unwrap_or_default();
        let (json, schema) =
            match self.skip_known_schema(bytes).filter(|_| !decoding.ignore_schema || decoding.format.is_debezium()) {
                Some((payload, known)) => (json::utf8(payload)?, Some(known)),
                None if decoding.ignore_schema && !decoding.format.is_debezium() => (json::utf8(bytes)?, None),
                None => self.parse(json::utf8(bytes)?, decoding.format)?,
            };
        let schema = match schema.map(|known| &self.schemas[known].1) {
            Some(Type::Struct(members)) if !decoding.ignore_schema => Some(&**members),
            _ => None,
        };
        Ok((!bytes.is_empty() && json.trim_ascii() != "null").then_some(Payload { json, schema }))
    }

    /// The schema is most of a record, and comparing its bytes is far cheaper than parsing them.
    fn skip_known_schema<'a>(&self, bytes: &'a [u8]) -> Option<(&'a [u8], usize)> {
        let rest = bytes.strip_prefix(br#"{"schema":"#)?;
        self.schemas.iter().enumerate().rev().find_map(|(known, (text, _))| {
            Some((rest.strip_prefix(text.as_bytes())?.strip_prefix(br#","payload":"#)?.strip_suffix(b"}")?, known))
        })
    }

    fn parse<'a>(&mut self, json: &'a str, format: Format) -> Result<(&'a str, Option<usize>)> {
        let first_member = json.trim_ascii_start().strip_prefix('{').unwrap_or_default().trim_ascii_start();
        if !first_member.starts_with(r#""schema""#) && !first_member.starts_with(r#""payload""#) {
            return Ok((json, None));
        }
        // A row may have real columns with these names, so the rest of the shape must fit too.
        let object: Object<'_> = json::parse(json)?;
        let Some(payload) = object.get("payload") else { return Ok((json, None)) };
        let schema = object.get("schema");
        let alone = object.0.len() == 1 + usize::from(schema.is_some());
        let holds_row = payload == "null" || payload.starts_with('{');
        match (schema.map(|schema| self.learn(schema)).transpose()?.flatten(), schema) {
            (Some(known), _) if alone => Ok((payload, Some(known))),
            (None, None | Some("null")) if alone && holds_row && (schema.is_some() || format.is_debezium()) => {
                Ok((payload, None))
            }
            (None, None | Some("null")) => Ok((json, None)),
            (None, Some(schema)) if !(alone && holds_row && schema.contains(r#""struct""#)) => Ok((json, None)),
            _ => Err(BadRecord::new(
                "`schema` and `payload` do not form a valid Kafka Connect wrapper",
                "fix the producer, or set schemas.enable=false in its converter",
            )),
        }
    }

    fn learn(&mut self, schema: &str) -> Result<Option<usize>> {
        if let Some(known) = self.schemas.iter().position(|known| known.0 == schema) {
            return Ok(Some(known));
        }
        limits::check(schema.len(), SCHEMA_BYTES, "bytes in a schema")?;
        let Some(parsed) = connect_schema::parse(schema) else { return Ok(None) };
        if self.schemas.len() == REMEMBERED {
            self.schemas.remove(0);
        }
        self.schemas.push((schema.to_owned(), parsed));
        Ok(Some(self.schemas.len() - 1))
    }
}
