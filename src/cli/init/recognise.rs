//! What a sample's records hold, read in one format.

use std::collections::BTreeMap;

use crate::changelog::{Change, Format, Key, Record};
use crate::mapping::{Mapper, Mapping};

const VALUES_PER_FIELD: usize = 50;

#[derive(Default)]
pub(super) struct Survey {
    pub(super) rows: usize,
    pub(super) tombstones: usize,
    /// How many rows each has.
    pub(super) tables: BTreeMap<String, usize>,
    pub(super) fields: BTreeMap<String, Seen>,
    /// Rows whose record has a key with fields.
    pub(super) keyed_rows: usize,
}

#[derive(Default)]
pub(super) struct Seen {
    pub(super) rows: usize,
    /// Rows in which its text is the record's whole key.
    pub(super) as_key: usize,
    pub(super) has_schema: bool,
    /// As JSON, without the nulls.
    pub(super) values: Vec<String>,
}

impl Survey {
    pub(super) fn add(&mut self, mapper: &mut Mapper, mapping: &Mapping, record: &Record<'_>) {
        self.tombstones += usize::from(record.key.is_some() && record.value.is_none());
        if let Ok(Ok(decoded)) = mapper.decode(mapping, record) {
            decoded
                .changes()
                .iter()
                .filter(|change| !change.after.is_empty())
                .for_each(|change| self.add_row(change, record));
        }
    }

    fn add_row(&mut self, change: &Change<'_>, record: &Record<'_>) {
        self.rows += 1;
        self.keyed_rows += usize::from(matches!(change.key, Key::Fields(_)));
        change.origin.table().into_iter().for_each(|table| *self.tables.entry(table.into_owned()).or_default() += 1);
        for field in &change.after {
            let seen = self.fields.entry(field.name.to_string()).or_default();
            seen.rows += 1;
            seen.as_key += usize::from(record.key == Some(field.json.trim_matches('"').as_bytes()));
            seen.has_schema |= field.schema.is_some();
            if field.json != "null" && seen.values.len() < VALUES_PER_FIELD {
                seen.values.push(field.json.chars().take(200).collect());
            }
        }
    }

    /// The field that every record has as its plain key.
    pub(super) fn key_field(&self) -> Option<&str> {
        self.fields.iter().find(|(_, seen)| seen.as_key == self.rows).map(|(name, _)| name.as_str())
    }

    /// From the outermost members.
    pub(super) fn format(&self) -> Option<Format> {
        let has = |names: &[&str]| {
            names.iter().all(|&name| self.fields.get(name).is_some_and(|seen| seen.rows * 2 > self.rows))
        };
        let has_any = |names: &[&str]| names.iter().any(|&name| self.fields.contains_key(name));
        let wraps_envelope = || {
            self.fields.len() == 1
                && self
                    .fields
                    .get("payload")
                    .is_some_and(|seen| seen.values.iter().any(|json| json.contains("\"before\"")))
        };
        Some(match () {
            _ if self.rows == 0 => return None,
            _ if (has(&["op"]) && has_any(&["after", "before"])) || wraps_envelope() => Format::Debezium,
            _ if has(&["op_type", "table"]) && has_any(&["after", "before"]) => Format::Ogg,
            _ if has(&["data", "type"]) && has_any(&["isDdl", "mysqlType", "pkNames"]) => Format::Canal,
            _ if has(&["data", "type", "database", "table"]) => Format::Maxwell,
            _ if has_any(&["__deleted", "__op", "__source_ts_ms", "__table"]) => Format::DebeziumFlat,
            _ if self.keyed_rows == self.rows || (self.tombstones > 0 && self.key_field().is_some()) => Format::Upsert,
            _ => Format::Json,
        })
    }
}
