//! A change to a source row as edits of HBase rows.

mod cells;
mod image;
mod join;
mod route;
mod row_key;
mod rules;

use std::fmt::Write;
use std::sync::Arc;

use itertools::Itertools;

use crate::changelog::{Decoding, KeyFormat};
use crate::edit::Layout;
use crate::expr::{Expression, Slots};
use crate::value::{Decimals, Encoding};

use crate::window::Window;
pub use image::{Image, Supplied};
pub use join::{CacheMode, CacheSettings, Dimensions, Lookup, Match, NoDimensions};
pub use route::{Effect, Mapper, OnError, Route};
pub use row_key::{Address, INDEX_BUCKETS, salt_prefix};

/// One entry's rules.
#[derive(Debug)]
pub struct Mapping {
    pub decoding: Decoding,
    /// Matches `database.table`.
    pub source_table: Option<regex::Regex>,
    pub slots: Slots,
    pub decimals: Option<Decimals>,
    /// Empty for the source's own key.
    pub row_key: Vec<Expression>,
    pub old_key: Option<OldKey>,
    pub salt: Option<u32>,
    pub filter: Option<Expression>,
    /// `listed` holds the columns of `columns`, then the soft-delete flag if there is one.
    pub layout: Layout,
    pub columns: Vec<Expression>,
    /// The slots of the fields that `family` leaves out.
    pub excluded: Vec<usize>,
    pub encoding: Encoding,
    pub ignore_null_fields: bool,
    pub on_delete: OnDelete,
    pub ignore_truncate: bool,
    pub max_cell_size: usize,
    pub lookups: Vec<Arc<Lookup>>,
    pub window: Option<Window>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OldKey {
    Before,
    Index,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnDelete {
    Delete,
    Soft,
    Ignore,
}

impl Mapping {
    pub fn is_looked_up(&self, slot: usize) -> bool {
        self.lookups.iter().any(|lookup| lookup.slots.contains(&slot))
    }

    /// The record's own fields that the entry names.
    pub fn named_fields(&self) -> impl Iterator<Item = &str> {
        let is_supplied =
            |slot: usize| self.is_looked_up(slot) || self.window.as_ref().is_some_and(|window| window.supplies(slot));
        (0..self.slots.count()).filter(move |&slot| !is_supplied(slot)).map(|slot| self.slots.name(slot))
    }

    pub fn uses_lookups(&self, expression: &Expression) -> bool {
        expression.inputs().iter().any(|&slot| self.is_looked_up(slot))
    }

    /// Whether a lookup decides which rows there are, and not just what they hold.
    #[inline]
    pub fn rows_depend_on_lookups(&self) -> bool {
        !self.lookups.is_empty()
            && (self.lookups.iter().any(|lookup| lookup.inner)
                || self.filter.iter().any(|filter| self.uses_lookups(filter)))
    }
    /// Everything that decides the stored bytes. Its hash is stored, so defaults add nothing and the wording stays.
    fn describe(&self) -> String {
        let names = |slots: &mut dyn Iterator<Item = usize>| slots.map(|slot| self.slots.name(slot)).sorted().join(",");
        let declared =
            (0..self.slots.count()).filter_map(|slot| Some((self.slots.name(slot), self.slots.declared(slot)?)));
        let word = |set: bool, word: &str| if set { word.to_owned() } else { String::new() };
        let settings = [
            ("format", self.decoding.format.name().to_owned()),
            ("source_table", self.source_table.iter().join("")),
            ("key_format", self.decoding.keys.iter().map(KeyFormat::describe).join("")),
            ("unavailable_value", self.decoding.placeholder.custom().unwrap_or_default().to_owned()),
            ("ignore_schema", word(self.decoding.ignore_schema, "true")),
            ("lookups", self.lookups.iter().map(|lookup| lookup.describe()).join(";")),
            ("window", self.window.iter().map(Window::describe).join("")),
            ("types", declared.map(|(name, declared)| format!("{name} {declared}")).sorted().join(",")),
            ("decimals", word(self.decimals == Some(Decimals::Base64), "base64")),
            ("time_zone", self.slots.time_zone.iter().map(zone_name).join("")),
            ("row_key", self.row_key.iter().map(Expression::sql).join(",")),
            (
                "old_key",
                word(self.old_key == Some(OldKey::Before), "before")
                    + &word(self.old_key == Some(OldKey::Index), "index"),
            ),
            ("salt", self.salt.iter().join("")),
            ("where", self.filter.iter().map(Expression::sql).join("")),
            ("family", self.layout.family.iter().join("")),
            ("columns", self.layout.listed.iter().join(",")),
            ("values", self.columns.iter().map(Expression::sql).join(",")),
            ("exclude", names(&mut self.excluded.iter().copied())),
            ("encoding", describe_encoding(&self.encoding)),
            ("ignore_null_fields", word(self.ignore_null_fields, "true")),
            (
                "on_delete",
                word(self.on_delete == OnDelete::Soft, "soft") + &word(self.on_delete == OnDelete::Ignore, "ignore"),
            ),
        ];
        settings.iter().filter(|setting| !setting.1.is_empty()).fold(String::new(), |mut all, (key, value)| {
            let _ = writeln!(all, "{key}={value}");
            all
        })
    }
}

fn zone_name(zone: &jiff::tz::TimeZone) -> String {
    zone.iana_name().map_or_else(|| zone.to_offset(jiff::Timestamp::UNIX_EPOCH).to_string(), Into::into)
}

impl Lookup {
    fn describe(&self) -> String {
        let (key, salt) = (self.row_key.iter().map(Expression::sql).join(","), self.salt.iter().join(""));
        format!("{} {} {key} {salt} {} {}", self.alias, self.table, describe_encoding(&self.encoding), self.inner)
    }
}

fn describe_encoding(encoding: &Encoding) -> String {
    if let Encoding::Flink { null_string } = encoding { format!("flink {null_string}") } else { String::new() }
}
