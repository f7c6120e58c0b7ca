//! Takes keys out of one table. It notes each mistake and goes on, so that one run reports them all.

use std::fmt::Display;

use toml::{Table, Value};

use super::sources::{KeyPath, Place, Problem, Sources};
use super::values::Parsed;

pub(super) struct Section<'a> {
    sources: &'a Sources,
    path: KeyPath,
    table: Table,
    /// The keys asked for. Whatever else is left at the end is unknown.
    known: Vec<&'static str>,
    given: Vec<String>,
}

impl<'a> Section<'a> {
    pub(super) fn root(sources: &'a Sources) -> Self {
        Section::new(sources, KeyPath::new(), sources.merged.clone())
    }

    fn new(sources: &'a Sources, path: KeyPath, table: Table) -> Self {
        Section { sources, path, given: table.keys().cloned().collect(), table, known: Vec::new() }
    }

    fn path_to(&self, key: &str) -> KeyPath {
        self.path.iter().cloned().chain([key.to_owned()]).collect()
    }

    pub(super) fn place(&self) -> Place {
        self.sources.place(&self.path)
    }

    /// Whether the key was written, rightly or not.
    pub(super) fn has(&self, key: &str) -> bool {
        self.given.iter().any(|given| given == key)
    }

    pub(super) fn report(&self, problem: Problem) {
        self.sources.report(problem);
    }

    pub(super) fn problem(&self, key: &str, message: impl Display) {
        self.report(Problem {
            place: self.sources.place(&self.path_to(key)),
            message: format!("`{}`: {message}", key.escape_debug()),
        });
    }

    /// `None` if the key is absent or wrong.
    pub(super) fn take<T>(&mut self, key: &'static str, parse: impl FnOnce(Value) -> Parsed<T>) -> Option<T> {
        self.known.push(key);
        parse(self.table.remove(key)?).map_err(|message| self.problem(key, message)).ok()
    }

    pub(super) fn require<T>(
        &mut self,
        key: &'static str,
        example: &str,
        parse: impl FnOnce(Value) -> Parsed<T>,
    ) -> Option<T> {
        if !self.has(key) {
            self.problem(key, format_args!("is missing{}. Add for example {key} = {example}", self.location()));
        }
        self.take(key, parse)
    }

    /// Reports it unless exactly one of the keys was written.
    pub(super) fn require_one_of(&self, keys: &[&str]) {
        let listed = keys.iter().map(|key| format!("`{key}`")).collect::<Vec<_>>().join(" or ");
        match keys.iter().filter(|key| self.has(key)).collect::<Vec<_>>()[..] {
            [] => {
                self.report(Problem { place: self.place(), message: format!("{listed} is missing{}", self.location()) })
            }
            [_] => {}
            [.., last] => self.problem(last, format_args!("set only one of {listed}")),
        }
    }

    /// Reports a key that has no effect without something else.
    pub(super) fn only_with(&self, key: &str, applies: bool, what: &str) {
        if self.has(key) && !applies {
            self.problem(key, format_args!("applies only with {what}"));
        }
    }

    /// An absent table reads as an empty one.
    pub(super) fn section(&mut self, key: &'static str) -> Section<'a> {
        let table = self.take(key, table_of).unwrap_or_default();
        Section::new(self.sources, self.path_to(key), table)
    }

    /// As `section`, where a value that is no table is short for `{ only = value }`.
    pub(super) fn section_or(&mut self, key: &'static str, only: &str) -> Section<'a> {
        let table =
            |value: Value| Ok(table_of(value.clone()).unwrap_or_else(|_| Table::from_iter([(only.to_owned(), value)])));
        Section::new(self.sources, self.path_to(key), self.take(key, table).unwrap_or_default())
    }

    /// The keys that are not taken yet, as written.
    pub(super) fn rest(&self) -> Table {
        self.table.clone()
    }

    pub(super) fn sections(&mut self, key: &'static str) -> Vec<Section<'a>> {
        let header = names(&self.path_to(key)).join(".");
        let tables: Option<Vec<_>> = self.take(key, |value| match value {
            Value::Array(items) => items.into_iter().map(table_of).collect(),
            _ => Err(format!("must be written [[{header}]], in double brackets")),
        });
        let section = |(index, table): (usize, Table)| {
            Section::new(self.sources, [self.path_to(key), vec![index.to_string()]].concat(), table)
        };
        tables.unwrap_or_default().into_iter().enumerate().map(section).collect()
    }

    /// For a table whose keys are the user's own.
    pub(super) fn each<T>(mut self, mut parse: impl FnMut(&str, Value) -> Parsed<T>) -> Vec<T> {
        let entries = std::mem::take(&mut self.table).into_iter();
        entries
            .filter_map(|(key, value)| parse(&key, value).map_err(|message| self.problem(&key, message)).ok())
            .collect()
    }

    fn location(&self) -> String {
        let names = names(&self.path);
        match names[..] {
            [] => String::new(),
            ["topic"] => " in [[topic]]".into(),
            _ => format!(" in [{}]", names.join(".")),
        }
    }
}

impl Drop for Section<'_> {
    fn drop(&mut self) {
        for key in self.table.keys() {
            let nearest = super::values::nearest(key, self.known.iter().copied());
            self.problem(key, format_args!("unknown key{}. The nearest known key is `{nearest}`", self.location()));
        }
    }
}

/// Without the positions in lists.
fn names(path: &[String]) -> Vec<&str> {
    path.iter().map(String::as_str).filter(|key| key.parse::<usize>().is_err()).collect()
}

fn table_of(value: Value) -> Parsed<Table> {
    match value {
        Value::Table(table) => Ok(table),
        other => Err(format!("must be a table, not a TOML {}", other.type_str())),
    }
}
