//! Oracle GoldenGate's JSON. An update may be compressed to the key and the changed columns.

use itertools::Itertools;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::row::{self, Row};
use super::{Change, Decoded, Op, Origin, Payload};
use crate::bad_record::{BadRecord, Result};
use crate::json::{self, Name, Object};

#[derive(Deserialize)]
struct Message<'a> {
    #[serde(borrow)]
    op_type: Name<'a>,
    table: &'a RawValue,
    op_ts: Option<Name<'a>>,
    primary_keys: Option<Vec<Name<'a>>>,
    before: Option<Object<'a>>,
    after: Option<Object<'a>>,
}

pub(super) fn decode(value: Payload<'_>) -> Result<Decoded<'_>> {
    let message: Message<'_> = json::parse(value.json)?;
    let time = message.op_ts.as_ref().and_then(|time| time.0.parse::<jiff::civil::DateTime>().ok());
    let millis = time.and_then(|time| jiff::tz::Offset::UTC.to_timestamp(time).ok()).map(|time| time.as_millisecond());
    let origin = Origin::Table { millis, database: None, table: message.table.get() };
    Ok(if message.op_type.0 == "T" {
        Decoded::Truncate(origin)
    } else {
        Decoded::of_table(origin, changes(message, origin))
    })
}

fn changes<'a>(message: Message<'a>, origin: Origin<'a>) -> Result<Vec<Change<'a>>> {
    let before = row::row(message.before.unwrap_or_default(), None)?;
    let mut after = row::row(message.after.unwrap_or_default(), None)?;
    let op = match &*message.op_type.0 {
        "I" if !after.is_empty() => Op::Insert,
        "U" if !after.is_empty() => Op::Update,
        "D" if !before.is_empty() => Op::Delete,

        "I" | "U" | "D" => return Err(BadRecord::new("an operation has no row", "fix the producer")),
        _ => return Err(BadRecord::new("`op_type` is not I, U, D or T", "use GoldenGate's default operation letters")),
    };
    match op {
        Op::Update => complete(&mut after, &before),
        Op::Delete => after.clear(),
        _ => {}
    }
    let key_names = message.primary_keys.into_iter().flatten().map(|name| name.0).collect_vec();
    let changes = Change::keyed_by(&key_names, op, (before, after), origin)?;
    Ok(changes.map(|change| Change { compressed: op == Op::Update, ..change }).collect())
}

/// What only the old row has did not change.
fn complete<'a>(after: &mut Row<'a>, before: &Row<'a>) {
    if !before.iter().map(|field| &field.name).eq(after.iter().map(|field| &field.name)) {
        let present: foldhash::HashSet<_> = after.iter().map(|field| field.name.clone()).collect();
        after.extend(before.iter().filter(|field| !present.contains(&field.name)).cloned());
    }
}
