//! Canal's flat JSON messages. One holds the rows of one statement, with every value as a string.

use std::borrow::Cow;

use itertools::Itertools;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::row::{self, Row};
use super::{Change, Decoded, Op, Origin, Payload, Skip};
use crate::bad_record::{BadRecord, Result};
use crate::json::{self, Name, Object};
use crate::value::Type;

static BYTES: Type = Type::Bytes;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Message<'a> {
    #[serde(borrow, rename = "type")]
    kind: Name<'a>,
    database: Option<&'a RawValue>,
    table: Option<&'a RawValue>,
    data: Option<Vec<Object<'a>>>,
    old: Option<Vec<Option<Object<'a>>>>,
    pk_names: Option<Vec<Name<'a>>>,
    mysql_type: Option<&'a RawValue>,
    is_ddl: Option<bool>,
    es: Option<i64>,
}

pub(super) fn decode(value: Payload<'_>) -> Result<Decoded<'_>> {
    let message: Message<'_> = json::parse(value.json)?;
    let table = message.table.map_or("\"\"", RawValue::get);
    let origin = Origin::Table { millis: message.es, database: message.database.map(RawValue::get), table };
    let op = match &*message.kind.0 {
        "INSERT" => Op::Insert,
        "INIT" => Op::Snapshot,
        "UPDATE" => Op::Update,
        "DELETE" => Op::Delete,
        "TRUNCATE" => return Ok(Decoded::Truncate(origin)),
        "MHEARTBEAT" => return Ok(Decoded::Skip(Skip::Heartbeat)),
        "GTID" | "XACOMMIT" | "XAROLLBACK" => return Ok(Decoded::Skip(Skip::TransactionMarker)),
        "QUERY" | "CREATE" | "ALTER" => return Ok(Decoded::Skip(Skip::SchemaChange)),
        _ if message.is_ddl == Some(true) => return Ok(Decoded::Skip(Skip::SchemaChange)),
        _ => {
            return Err(BadRecord::new(
                "`type` is none of Canal's",
                "check that `format` matches what the topic holds",
            ));
        }
    };
    Ok(Decoded::of_table(origin, changes(message, op, origin)))
}

fn changes<'a>(message: Message<'a>, op: Op, origin: Origin<'a>) -> Result<Vec<Change<'a>>> {
    let key_names = message.pk_names.into_iter().flatten().map(|name| name.0).collect_vec();
    let binary = message.mysql_type.map_or(Ok(Vec::new()), |types| binary_columns(types.get()))?;
    let mut old = message.old.unwrap_or_default().into_iter();
    let rows = match message.data {
        Some(rows) => rows,
        // Early releases of Flink CDC put deleted rows there.
        None if op == Op::Delete && old.len() > 0 => old.by_ref().flatten().collect(),
        None => return Err(BadRecord::new("a row event has no `data`", "fix the producer")),
    };
    let mut changes = Vec::with_capacity(rows.len());
    for object in rows {
        let mut row = row::row(object, None)?;
        row.iter_mut().filter(|field| binary.contains(&field.name)).for_each(|field| field.schema = Some(&BYTES));
        let images = match op {
            Op::Delete => (row, Row::new()),
            Op::Update => (row::undo(&row, &old.next().flatten().unwrap_or_default()), row),
            _ => (Row::new(), row),
        };
        changes.extend(Change::keyed_by(&key_names, op, images, origin)?);
    }
    Ok(changes)
}

/// The columns whose strings hold one character for each byte.
fn binary_columns(types: &str) -> Result<Vec<Cow<'_, str>>> {
    static BINARY: std::sync::LazyLock<regex::Regex> = std::sync::LazyLock::new(|| {
        let names =
            "(var)?binary|(tiny|medium|long)?blob|geometry|(multi)?(point|linestring|polygon)|geom(etry)?collection";
        regex::Regex::new(&format!(r#"(?i-u)"({names})["(]"#)).expect("a valid regex")
    });
    // Most tables have none, and are spared the parsing.
    if !BINARY.is_match(types) {
        return Ok(Vec::new());
    }
    let columns = json::parse::<Object<'_>>(types)?.0.into_iter();
    Ok(columns.filter(|(_, of_type)| BINARY.is_match(of_type)).map(|(name, _)| name).collect())
}
