//! Debezium's envelope: `op`, `before`, `after` and `source`.

use bumpalo::Bump;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::row::{LazyRow, debezium_row};
use super::{Change, Decoded, Decoding, Key, Op, Origin, Payload, Row, Skip, mongo, side_topics};
use crate::bad_record::{BadRecord, Result};
use crate::json::{self, Name, Object};
use crate::value::Type;

#[derive(Deserialize)]
struct Envelope<'a> {
    #[serde(borrow)]
    op: Option<Name<'a>>,
    before: Option<&'a RawValue>,
    after: Option<Object<'a>>,
    source: Option<&'a RawValue>,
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
        outcome => return decode_other(key, value.json, outcome.err(), decoding, arena),
    };
    let source = envelope.source.map(RawValue::get);
    let origin = source.map_or(Origin::Time(None), Origin::DebeziumSource);
    let op = match envelope.op.as_ref().map(|letter| &*letter.0) {
        Some("t") => return Ok(Decoded::Truncate(origin)),
        Some("m") => return Ok(Decoded::Skip(Skip::LogicalMessage)),
        Some(letter) if envelope.after.is_some() || !source.is_some_and(mongo::is_its_source) => {
            op(letter).ok_or_else(unknown_op)?
        }
        _ => return decode_other(key, value.json, None, decoding, arena),
    };
    let schema_of = |image, position| match value.schema?.find(image, position)? {
        Type::Struct(members) => Some(&**members),
        _ => None,
    };
    let after = match (op, envelope.after) {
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

/// For a record that is no relational envelope.
fn decode_other<'a>(
    key: Key<'a>,
    json: &'a str,
    error: Option<BadRecord>,
    decoding: &Decoding,
    arena: &'a Bump,
) -> Result<Decoded<'a>> {
    let value: Object<'_> = json::parse(json)?;
    if let Some(skip) = side_topics::recognise(&value) {
        return Ok(Decoded::Skip(skip));
    }
    let has_document = value.get("after").is_some_and(|after| after.starts_with('"'));
    match (value.get("op").filter(|&letter| letter != "null"), error) {
        (Some(_), Some(error)) if !has_document => Err(error),
        (Some(letter), _) => {
            mongo::decode(op(letter.trim_matches('"')).ok_or_else(unknown_op)?, key, &value, decoding, arena)
        }
        (None, _) => Err(BadRecord::new(
            "no `op`, so this is no Debezium envelope",
            "set `format` to \"debezium-flat\", \"upsert\" or \"json\" if the topic holds plain rows",
        )),
    }
}
