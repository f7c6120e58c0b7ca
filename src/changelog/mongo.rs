//! Debezium's envelope for MongoDB, whose documents are strings of extended JSON.

use std::sync::LazyLock;

use bumpalo::Bump;
use regex::{Captures, Regex};

use super::row::{self, LazyRow, Row};
use super::{Change, Decoded, Decoding, Field, Key, Op, Origin, Skip};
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

pub(super) fn decode<'a>(
    op: Op,
    key: Key<'a>,
    envelope: &Object<'a>,
    decoding: &Decoding,
    arena: &'a Bump,
) -> Result<Decoded<'a>> {
    let member = |name| envelope.get(name).filter(|&json| json != "null");
    let image = |name| member(name).map(|json| document(arena.alloc_str(&json::string(json)?), arena)).transpose();
    let after = match (op, image("after")?) {
        (Op::Delete, _) => Row::new(),
        (_, Some(after)) => after,
        (Op::Update, None) if member("patch").is_none() => return Ok(Decoded::Skip(Skip::DocumentGone)),
        _ => {
            return Err(BadRecord::new(
                "an insert or update has no document",
                "set capture.mode=change_streams_update_full in the connector",
            ));
        }
    };
    let origin = member("source").map_or(Origin::Time(None), Origin::DebeziumSource);
    let change = Change::of(op, with_document_id(key, decoding, arena), after, origin);
    Ok(Decoded::Change(Change { before: image("before")?.map(LazyRow::ready), ..change }))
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

fn document<'a>(text: &'a str, arena: &'a Bump) -> Result<Row<'a>> {
    let object = json::parse(text).or_else(|_| json::parse(arena.alloc_str(&quote_non_finite(text))))?;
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
