//! Debezium's envelope for MongoDB, whose documents are strings of extended JSON.

use std::sync::LazyLock;

use bumpalo::Bump;
use regex::{Captures, Regex};

use super::row::{self, LazyRow, Row};
use super::{Change, Decoded, Decoding, Field, Key, Op, Origin};
use crate::bad_record::{BadRecord, Result};
use crate::json::{self, Object};
use crate::value::{Type, Width};

/// The wrappers that stand for one value.
static SCALARS: [(&str, Type); 7] = [
    ("$oid", Type::String),
    ("$numberInt", Type::Integer(Width::Int)),
    ("$numberLong", Type::Integer(Width::Big)),
    ("$numberDouble", Type::Double),
    ("$numberDecimal", Type::VariableDecimal),
    ("$date", Type::Instant(Some(3))),
    ("$binary", Type::Bytes),
];
/// A schema that keeps an embedded document from being taken for one of Debezium's own shapes.
static EMBEDDED: Type = Type::Unknown;

pub(super) fn is_its_source(source: &str) -> bool {
    source.contains("mongodb")
        && json::parse::<Object<'_>>(source).is_ok_and(|source| source.get("connector") == Some("\"mongodb\""))
}

pub(super) struct Event<'a> {
    pub(super) op: Op,
    /// Still a JSON string.
    pub(super) before: Option<&'a str>,
    pub(super) after: Option<String>,
    pub(super) origin: Origin<'a>,
}

impl<'a> Event<'a> {
    pub(super) fn decode(self, key: Key<'a>, decoding: &Decoding, arena: &'a Bump) -> Result<Decoded<'a>> {
        let after = match (self.op, self.after) {
            (Op::Delete, _) => Row::new(),
            (_, Some(text)) => document(&text, arena)?,
            (_, None) => {
                return Err(BadRecord::new(
                    "an insert or update has no document",
                    "set capture.mode=change_streams_update_full in the connector",
                ));
            }
        };
        let before = self.before.map(|json| document(&json::string(json)?, arena)).transpose()?;
        let change = Change::of(self.op, with_document_id(key, decoding, arena), after, self.origin);
        Ok(Decoded::Change(Change { before: before.map(LazyRow::ready), ..change }))
    }
}

/// Adds `_id` to a key that has only `id`, the same in extended JSON.
pub(super) fn with_document_id<'a>(mut key: Key<'a>, decoding: &Decoding, arena: &'a Bump) -> Key<'a> {
    if decoding.wants_document_id
        && let Key::Fields(fields) = &mut key
        && let [id] = &fields[..]
        && id.name == "id"
        && let Ok(text) = json::string(id.json)
        && let Ok(json) = json::parse::<&serde_json::value::RawValue>(arena.alloc_str(&text))
    {
        fields.push(unwrapped(Field { added: true, ..Field::new("_id".into(), json.get(), None) }));
    }
    key
}

fn document<'a>(text: &str, arena: &'a Bump) -> Result<Row<'a>> {
    let object =
        json::parse(arena.alloc_str(text)).or_else(|_| json::parse(arena.alloc_str(&quote_non_finite(text))))?;
    Ok(row::row(object, None)?.into_iter().map(unwrapped).collect())
}

/// MongoDB's driver writes them bare, which is not JSON.
fn quote_non_finite(text: &str) -> String {
    static TOKEN: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#""(?:[^"\\]|\\.)*"|(-?Infinity|NaN)"#).expect("a valid regex"));
    TOKEN
        .replace_all(text, |token: &Captures<'_>| {
            token.get(1).map_or_else(|| token[0].to_owned(), |bare| json::quote(bare.as_str()))
        })
        .into_owned()
}

fn unwrapped(field: Field<'_>) -> Field<'_> {
    match scalar(field.json) {
        Some((json, of_type)) => Field { json, schema: Some(of_type), ..field },
        None if field.json.starts_with('{') => Field { schema: Some(&EMBEDDED), ..field },
        None => field,
    }
}

fn scalar(json: &str) -> Option<(&str, &'static Type)> {
    json.strip_prefix('{')?.trim_ascii_start().strip_prefix("\"$")?;
    let wrapper: Object<'_> = json::parse(json).ok()?;
    let (inner, of_type) = SCALARS.iter().find_map(|(name, of_type)| Some((wrapper.get(name)?, of_type)))?;
    if !inner.starts_with('{') {
        return Some((inner, of_type));
    }
    // The canonical dialect wraps dates and bytes twice.
    let inner: Object<'_> = json::parse(inner).ok()?;
    let millis = || Some(inner.get("$numberLong")?.trim_matches('"')).filter(|digits| digits.parse::<i64>().is_ok());
    Some((inner.get("base64").or_else(millis)?, of_type))
}
