//! What every format is decoded to.

use std::borrow::Cow;

use super::row::{Field, LazyRow, Row};
use crate::bad_record::{BadRecord, Result};
use crate::json::{self, Object};

pub enum Decoded<'a> {
    Change(Change<'a>),
    /// Several rows, or the two halves of a key change.
    Changes(Vec<Change<'a>>),
    Skip(Skip),
    Truncate(Origin<'a>),
    /// It matters only to the entries that read this table.
    BadRows(Origin<'a>, BadRecord),
}

impl<'a> Decoded<'a> {
    pub fn changes(&self) -> &[Change<'a>] {
        match self {
            Decoded::Change(change) => std::slice::from_ref(change),
            Decoded::Changes(changes) => changes,
            Decoded::Skip(_) | Decoded::Truncate(_) | Decoded::BadRows(..) => &[],
        }
    }

    pub(super) fn of_table(origin: Origin<'a>, changes: Result<Vec<Change<'a>>>) -> Self {
        changes.map_or_else(|bad| Decoded::BadRows(origin, bad), Decoded::Changes)
    }
}

pub struct Change<'a> {
    pub op: Op,
    pub key: Key<'a>,
    /// Empty for a delete.
    pub after: Row<'a>,
    pub(super) before: Option<LazyRow<'a>>,
    /// A field that `after` lacks is unchanged, and not null.
    pub compressed: bool,
    pub origin: Origin<'a>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Op {
    /// The row did not exist before.
    Insert,
    /// A whole row, which may or may not be in the table.
    Snapshot,
    /// Also an upsert that does not say which it is.
    Update,
    Delete,
    Tombstone,
}

#[derive(Clone)]
pub enum Key<'a> {
    Absent,
    /// Not a JSON object, so it names no fields.
    Opaque,
    Fields(Row<'a>),
}

impl<'a> Key<'a> {
    pub fn fields(&self) -> &[Field<'a>] {
        if let Key::Fields(fields) = self { fields } else { &[] }
    }
}

/// When and where the source made the change. Few mappings ask, so it stays JSON until they do.
#[derive(Clone, Copy)]
pub enum Origin<'a> {
    Time(Option<i64>),
    DebeziumSource(&'a str),
    Table { millis: Option<i64>, database: Option<&'a str>, table: &'a str },
}

impl<'a> Origin<'a> {
    pub fn millis(self) -> Option<i64> {
        match self {
            Origin::Time(millis) | Origin::Table { millis, .. } => millis,
            Origin::DebeziumSource(json) => json::parse::<Object<'_>>(json).ok()?.get("ts_ms")?.parse().ok(),
        }
    }

    /// As `database.table`.
    pub fn table(self) -> Option<Cow<'a, str>> {
        let (database, table) = match self {
            Origin::Time(_) => return None,
            Origin::Table { database, table, .. } => (database, table),
            Origin::DebeziumSource(json) => {
                let source: Object<'a> = json::parse(json).ok()?;
                (source.get("db"), source.get("table").or(source.get("collection"))?)
            }
        };
        let table = json::string(table).ok()?;
        Some(match database.and_then(|name| json::string(name).ok()) {
            Some(database) => [&*database, ".", &table].concat().into(),
            None => table,
        })
    }
}

/// Why a record changes nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Skip {
    OtherTable,
    Heartbeat,
    TransactionMarker,
    BootstrapMarker,
    SchemaChange,
    LogicalMessage,
    NoRows,
    DocumentGone,
    Tombstone,
    Truncate,
    Delete,
    Filtered,
    Late,
    Listed,
}

impl Skip {
    pub fn label(self) -> &'static str {
        match self {
            Skip::OtherTable => "other_table",
            Skip::Heartbeat => "heartbeat",
            Skip::TransactionMarker => "transaction_marker",
            Skip::BootstrapMarker => "bootstrap_marker",
            Skip::SchemaChange => "schema_change",
            Skip::LogicalMessage => "logical_message",
            Skip::NoRows => "no_rows",
            Skip::DocumentGone => "document_gone",
            Skip::Tombstone => "tombstone",
            Skip::Truncate => "truncate_ignored",
            Skip::Delete => "delete_ignored",
            Skip::Filtered => "filtered",
            Skip::Late => "late",
            Skip::Listed => "listed_in_skip",
        }
    }
}

impl<'a> Change<'a> {
    pub fn of(op: Op, key: Key<'a>, after: Row<'a>, origin: Origin<'a>) -> Self {
        Change { op, key, after, before: None, compressed: false, origin }
    }

    /// The old row, if the record has one. It may hold nothing but the key.
    pub fn before(&self) -> Result<Option<&[Field<'a>]>> {
        let row = self.before.as_ref().map(LazyRow::read).transpose()?;
        Ok(row.filter(|row| !row.is_empty()))
    }

    /// For a format that names its key columns. A change of the key becomes a delete and an insert, as from Debezium.
    pub(super) fn keyed_by(
        names: &[Cow<'_, str>],
        op: Op,
        (before, after): (Row<'a>, Row<'a>),
        origin: Origin<'a>,
    ) -> Result<impl Iterator<Item = Change<'a>> + use<'a>> {
        let (old_key, new_key) = (key_of(names, &before), key_of(names, &after));
        let change = |op, key: Option<Row<'a>>, before: Row<'a>, after| {
            let key = match key {
                Some(fields) if fields.is_empty() => Key::Absent,
                Some(fields) => Key::Fields(fields),
                None => return Err(BadRecord::new("a row lacks one of its key columns", "make the source send them")),
            };
            Ok(Change { before: Some(LazyRow::ready(before)), ..Change::of(op, key, after, origin) })
        };
        let moved =
            |old: &Row<'_>| new_key.as_ref().is_some_and(|new| old.iter().zip(new).any(|(a, b)| a.json != b.json));
        let (first, second) = match op {
            Op::Delete => (change(op, old_key, before, after)?, None),
            Op::Update if old_key.as_ref().is_some_and(moved) => (
                change(Op::Delete, old_key, before, Row::new())?,
                Some(change(Op::Insert, new_key, Row::new(), after)?),
            ),
            _ => (change(op, new_key, before, after)?, None),
        };
        Ok(std::iter::once(first).chain(second))
    }
}

/// Maxwell spells the names in lower case.
fn key_of<'a>(names: &[Cow<'_, str>], row: &Row<'a>) -> Option<Row<'a>> {
    let find = |name: &Cow<'_, str>| {
        let exact = row.iter().find(|field| field.name == *name);
        exact.or_else(|| row.iter().find(|field| field.name.to_lowercase() == name.to_lowercase())).cloned()
    };
    names.iter().map(find).collect()
}
