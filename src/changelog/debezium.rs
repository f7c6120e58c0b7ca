//! Debezium's envelope: `op`, `before`, `after` and `source`.

use bumpalo::Bump;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use super::row::{LazyRow, debezium_row};
use super::{Change, Decoded, Decoding, Key, Op, Origin, Payload, Row, Skip, mongo, side_topics};
use crate::bad_record::{BadRecord, Result};
use crate::json::{self, Name, Object, ObjectOrText};
use crate::value::Type;

#[derive(Deserialize)]
struct Envelope<'a> {
    #[serde(borrow)]
    op: Option<Name<'a>>,
    before: Option<&'a RawValue>,
    after: Option<ObjectOrText<'a>>,
    source: Option<&'a RawValue>,
    /// MongoDB's, before change streams.
    patch: Option<IgnoredAny>,
}

pub(super) fn op(letter: &str) -> Option<Op> {
    match letter {
        "c" => Some(Op::Insert),
        "r" => Some(Op::Snapshot),
        "u" => Some(Op::Update),
        "d" => Some(Op::Delete),
        _ => None,
    }
}

pub(super) fn decode<'a>(
    key: Key<'a>,
    value: Payload<'a>,
    decoding: &'a Decoding,
    arena: &'a Bump,
) -> Result<Decoded<'a>> {
    // serde would also fill a struct from an array.
    let envelope = match json::parse::<Envelope<'_>>(value.json) {
        Ok(envelope) if value.json.trim_ascii_start().starts_with('{') => envelope,
        outcome => return decode_other(value.json, outcome.err()),
    };
    let source = envelope.source.map(RawValue::get);
    let origin = source.map_or(Origin::Time(None), Origin::DebeziumSource);
    let op = match envelope.op.as_ref().map(|letter| &*letter.0) {
        Some("t") => return Ok(Decoded::Truncate(origin)),
        Some("m") => return Ok(Decoded::Skip(Skip::LogicalMessage)),
        Some(letter) => op(letter).ok_or_else(unknown_op)?,
        None => return decode_other(value.json, None),
    };
    // A transform may have expanded MongoDB's documents.
    let has_row_before = op == Op::Delete && envelope.before.is_some_and(|json| json.get().starts_with('{'));
    let document = |after| mongo::Event { op, before: envelope.before.map(RawValue::get), after, origin };
    let after = match envelope.after {
        Some(ObjectOrText::Object(row)) => Some(row),
        Some(ObjectOrText::Text(text)) => return document(Some(text)).decode(key, decoding, arena),
        None if has_row_before || !source.is_some_and(mongo::is_its_source) => None,
        None if op == Op::Update && envelope.patch.is_none() => return Ok(Decoded::Skip(Skip::DocumentGone)),
        None => return document(None).decode(key, decoding, arena),
    };
    let schema_of = |image, position| match value.schema?.find(image, position)? {
        Type::Struct(members) => Some(&**members),
        _ => None,
    };
    let after = match (op, after) {
        (Op::Delete, _) => Row::default(),
        (_, Some(after)) if !after.0.is_empty() => debezium_row(after, schema_of("after", 1), &decoding.placeholder)?,
        _ => return Err(BadRecord::new("an insert or update has no `after` row", "fix the producer")),
    };
    let before = envelope.before.map(|json| LazyRow::new(json.get(), schema_of("before", 0), &decoding.placeholder));
    Ok(Decoded::Change(Change { before, ..Change::of(op, key, after, origin) }))
}

fn unknown_op() -> BadRecord {
    BadRecord::new("`op` is not c, r, u, d, t or m", "fix the producer")
}

/// For a record that is no envelope.
fn decode_other<'a>(json: &str, error: Option<BadRecord>) -> Result<Decoded<'a>> {
    let value: Object<'_> = json::parse(json)?;
    if let Some(skip) = side_topics::recognise(&value) {
        return Ok(Decoded::Skip(skip));
    }
    Err(error.filter(|_| value.get("op").is_some_and(|letter| letter != "null")).unwrap_or_else(|| {
        BadRecord::new(
            "no `op`, so this is no Debezium envelope",
            "set `format` to \"debezium-flat\", \"upsert\" or \"json\" if the topic holds plain rows",
        )
    }))
}
