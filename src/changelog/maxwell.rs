//! Maxwell's JSON: one row a record, with the key's columns named in the Kafka key.

use std::borrow::Cow;

use serde::Deserialize;
use serde_json::value::RawValue;

use super::row::{self, Row};
use super::{Change, Decoded, Op, Origin, Payload, Skip};
use crate::bad_record::{BadRecord, Result};
use crate::json::{self, Name, Object};

#[derive(Deserialize)]
struct Message<'a> {
    #[serde(borrow, rename = "type")]
    kind: Name<'a>,
    database: Option<&'a RawValue>,
    table: Option<&'a RawValue>,
    data: Option<Object<'a>>,
    old: Option<&'a RawValue>,
    primary_key_columns: Option<Vec<Name<'a>>>,
    /// In seconds.
    ts: Option<i64>,
}

pub(super) fn decode<'a>(key: Option<&'a [u8]>, value: Payload<'a>) -> Result<Decoded<'a>> {
    let message: Message<'a> = json::parse(value.json)?;
    let op = match &*message.kind.0 {
        "insert" => Op::Insert,
        "bootstrap-insert" => Op::Snapshot,
        "update" => Op::Update,
        "delete" => Op::Delete,
        "bootstrap-start" | "bootstrap-complete" => return Ok(Decoded::Skip(Skip::BootstrapMarker)),
        "heartbeat" => return Ok(Decoded::Skip(Skip::Heartbeat)),
        ddl if ddl.starts_with("table-") || ddl.starts_with("database-") => {
            return Ok(Decoded::Skip(Skip::SchemaChange));
        }
        _ => {
            return Err(BadRecord::new(
                "`type` is none of Maxwell's",
                "check that `format` matches what the topic holds",
            ));
        }
    };
    let (Some(data), Some(table)) = (message.data.filter(|data| !data.0.is_empty()), message.table) else {
        return Err(BadRecord::new("a row event has no `data` or no `table`", "fix the producer"));
    };
    let millis = message.ts.and_then(|seconds| seconds.checked_mul(1000));
    let origin = Origin::Table { millis, database: message.database.map(RawValue::get), table: table.get() };
    let key_names = match message.primary_key_columns {
        Some(names) => names.into_iter().map(|name| name.0).collect(),
        None => key.and_then(key_names).unwrap_or_default(),
    };
    let changes = || {
        let row = row::row(data, None)?;
        let images = match (op, message.old) {
            (Op::Delete, _) => (row, Row::new()),
            (Op::Update, old) => (row::undo(&row, &json::parse(old.map_or("{}", RawValue::get))?), row),
            _ => (Row::new(), row),
        };
        Ok(Change::keyed_by(&key_names, op, images, origin)?.collect())
    };
    Ok(Decoded::of_table(origin, changes()))
}

/// From `{"database": …, "pk.id": 1}`, or `["shop", "orders", [{"id": 1}]]`.
fn key_names(key: &[u8]) -> Option<Vec<Cow<'_, str>>> {
    let key = str::from_utf8(key).ok()?;
    if key.starts_with('[') {
        let (_, _, columns): (&RawValue, &RawValue, Vec<Object<'_>>) = json::parse(key).ok()?;
        return Some(
            columns
                .into_iter()
                .flat_map(|column| column.0)
                .map(|(name, _)| name)
                .filter(|name| name != "_uuid")
                .collect(),
        );
    }
    let column = |(name, _)| match name {
        Cow::Borrowed(name) => str::strip_prefix(name, "pk.").map(Cow::Borrowed),
        Cow::Owned(name) => name.strip_prefix("pk.").map(|name| name.to_owned().into()),
    };
    Some(json::parse::<Object<'_>>(key).ok()?.0.into_iter().filter_map(column).collect())
}
