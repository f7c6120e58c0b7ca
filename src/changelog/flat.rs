//! Debezium's rows after its flattening transform, ExtractNewRecordState.

use super::row::{LazyRow, debezium_row};
use super::{Change, Decoded, Key, Op, Origin, Payload, Placeholder, Row, Skip, debezium, side_topics};
use crate::bad_record::{BadRecord, Result};
use crate::json::{self, Object};

pub(super) fn decode<'a>(key: Key<'a>, value: Payload<'a>, placeholder: &'a Placeholder) -> Result<Decoded<'a>> {
    let object: Object<'a> = json::parse(value.json)?;
    // A table whose one column is called ts_ms looks like a heartbeat, but for its key.
    let from_server = matches!(&key, Key::Fields(fields) if fields[0].name == "serverName");
    if let Some(skip) = side_topics::recognise(&object).filter(|&skip| skip != Skip::Heartbeat || from_server) {
        return Ok(Decoded::Skip(skip));
    }
    if ["after", "before", "op"].iter().all(|name| object.get(name).is_some())
        && object.get("source").is_some_and(|source| source.starts_with('{'))
    {
        return Err(BadRecord::new("this is a Debezium envelope, not a flattened row", "set format = \"debezium\""));
    }

    let op = match object.get("__deleted") {
        Some(r#""true""# | "true") => Op::Delete,
        _ => object.get("__op").and_then(|letter| debezium::op(letter.trim_matches('"'))).unwrap_or(Op::Update),
    };
    let origin = Origin::Time(object.get("__source_ts_ms").and_then(|millis| millis.parse().ok()));
    Ok(Decoded::Change(if op == Op::Delete {
        let before = Some(LazyRow::new(value.json, value.schema, placeholder));
        Change { before, ..Change::of(op, key, Row::default(), origin) }
    } else {
        let mut after = debezium_row(object, value.schema, placeholder)?;
        after.iter_mut().for_each(|field| field.added = field.name.strip_prefix("__").is_some_and(is_added));
        Change::of(op, key, after, origin)
    }))
}

/// What `add.fields` can name. Any other `__` field is the source's own column, such as Mongoose's `__v`.
fn is_added(name: &str) -> bool {
    const MEMBERS: &str = "deleted op ts_ms ts_us ts_ns version connector name snapshot db sequence schema table collection \
        txId lsn xmin server_id gtid file pos row thread query change_lsn commit_lsn event_serial_no scn commit_scn ord \
        id total_order data_collection_order";
    name.starts_with("source_") || name.starts_with("transaction_") || MEMBERS.split(' ').any(|member| member == name)
}
