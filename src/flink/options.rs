//! The options of a table or of the job, which remember which of them were looked at.

use std::cell::Cell;
use std::collections::BTreeMap;

use super::{Result, refuse};

#[derive(Default)]
pub(super) struct Options(BTreeMap<String, (String, Cell<bool>)>);

impl Options {
    pub(super) fn insert(&mut self, key: String, value: String) {
        self.0.insert(key, (value, Cell::new(false)));
    }

    pub(super) fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).inspect(|(_, used)| used.set(true)).map(|(value, _)| value.as_str())
    }

    pub(super) fn is(&self, key: &str, value: &str) -> bool {
        self.get(key).is_some_and(|found| found.eq_ignore_ascii_case(value))
    }

    pub(super) fn require(&self, key: &str, table: &str) -> Result<&str> {
        self.get(key)
            .map_or_else(|| refuse(format_args!("the table {table}"), format_args!("It lacks the option '{key}'.")), Ok)
    }

    pub(super) fn unused(&self) -> Vec<&str> {
        self.0.iter().filter(|(_, (_, used))| !used.get()).map(|(key, _)| key.as_str()).collect()
    }

    /// Fails on an option that was not looked at, unless it starts with one of the prefixes.
    pub(super) fn allow_only(&self, prefixes: &[&str], table: &str) -> Result<()> {
        match self.unused().into_iter().find(|key| !prefixes.iter().any(|prefix| key.starts_with(prefix))) {
            Some(key) => refuse(
                format_args!("the option '{key}' of {table}"),
                "The sink has no counterpart. Remove it if it does not matter.",
            ),
            None => Ok(()),
        }
    }

    /// One of Flink's durations, in which a bare number is milliseconds.
    pub(super) fn duration(&self, key: &str) -> Option<String> {
        let text = self.get(key)?.trim();
        Some(if text.bytes().all(|byte| byte.is_ascii_digit()) { format!("{text} ms") } else { text.to_owned() })
    }
}
