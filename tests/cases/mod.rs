//! Records in, table out. Each case runs against the model and, over both transports, against the real servers.

pub mod captures;
pub mod failures;
pub mod formats;
pub mod rules;
pub mod values;

use crate::support::hbase::{Table, table};
use crate::support::records::Input;

pub struct Case {
    pub name: &'static str,
    /// The entry's keys besides `name` and `table`. The families are `d`, and `v` with three versions.
    pub entry: String,
    pub records: Vec<Input>,
    pub expected: Table,
    /// The offset at which the partition halts, and a part of the message.
    pub halt: Option<(i64, &'static str)>,
}

/// The entry owns the family `d` unless it has `columns`.
pub fn case(name: &'static str, entry: &str, records: impl Into<Vec<Input>>, expected: &str) -> Case {
    let family = if entry.contains("columns") { "" } else { "family = 'd'\n" };
    Case { name, entry: format!("{family}{entry}"), records: records.into(), expected: table(expected), halt: None }
}

impl Case {
    pub fn halting(self, offset: i64, message: &'static str) -> Case {
        Case { halt: Some((offset, message)), ..self }
    }
}

pub fn all() -> Vec<Case> {
    [captures::cases(), failures::cases(), formats::cases(), rules::cases(), values::cases()]
        .into_iter()
        .flatten()
        .collect()
}
