//! A change to a source row as edits of HBase rows.

mod cells;
mod image;
mod route;
mod row_key;
mod rules;

use std::fmt::Write;

use itertools::Itertools;

use crate::changelog::Format;
use crate::edit::Layout;
use crate::expr::{Expression, Slots};
use crate::value::{Decimals, Encoding};

pub use route::{Effect, Mapper, OnError, Route};
pub use row_key::salt_prefix;

/// One entry's rules.
#[derive(Debug)]
pub struct Mapping {
    pub format: Format,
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
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OldKey {
    Before,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnDelete {
    Delete,
    Soft,
    Ignore,
}

impl Mapping {
    /// Everything that decides the stored bytes. Its hash is stored, so defaults add nothing and the wording stays.
    fn describe(&self) -> String {
        let names = |slots: &mut dyn Iterator<Item = usize>| slots.map(|slot| self.slots.name(slot)).sorted().join(",");
        let declared =
            (0..self.slots.count()).filter_map(|slot| Some((self.slots.name(slot), self.slots.declared(slot)?)));
        let word = |set: bool, word: &str| if set { word.to_owned() } else { String::new() };
        let settings = [
            ("format", self.format.name().to_owned()),
            ("types", declared.map(|(name, declared)| format!("{name} {declared}")).sorted().join(",")),
            ("decimals", word(self.decimals == Some(Decimals::Base64), "base64")),
            ("time_zone", self.slots.time_zone.iter().map(zone_name).join("")),
            ("row_key", self.row_key.iter().map(Expression::sql).join(",")),
            ("old_key", word(self.old_key == Some(OldKey::Before), "before")),
            ("salt", self.salt.iter().join("")),
            ("where", self.filter.iter().map(Expression::sql).join("")),
            ("family", self.layout.family.iter().join("")),
            ("columns", self.layout.listed.iter().join(",")),
            ("values", self.columns.iter().map(Expression::sql).join(",")),
            ("exclude", names(&mut self.excluded.iter().copied())),
            (
                "encoding",
                if let Encoding::Flink { null_string } = &self.encoding {
                    format!("flink {null_string}")
                } else {
                    String::new()
                },
            ),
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
