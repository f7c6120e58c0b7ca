//! Translates a Flink SQL job into the configuration that does the same.

mod checker;
mod connections;
mod entry;
mod options;
mod query;
mod scope;
mod source;
mod table;

use std::collections::{BTreeMap, HashMap};
use std::fmt::Display;
use std::rc::Rc;
use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;

use crate::config::Config;
use crate::expr::tokens::{Sql, hints, tokenize};
use crate::toml_text::Document;
use options::Options;
use query::Relation;
use table::Table;

type Result<T> = std::result::Result<T, String>;

/// Settings that change what a job writes, with the one value that the sink has.
const FIXED_SETTINGS: [(&str, &str); 3] = [
    ("table.exec.legacy-cast-behaviour", "disabled"),
    ("table.exec.sink.type-length-enforcer", "ignore"),
    ("table.exec.sink.not-null-enforcer", "error"),
];

/// Quotes the clause, without the values that can be passwords.
fn refuse<T>(clause: impl Display, why: impl Display) -> Result<T> {
    static SECRET: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i)((?:pass|secret|jaas|user-info|token|url)[\w.-]*'?\s*=\s*)(?:'(?:[^']|'')*'|\S+)")
            .expect("a valid regex")
    });
    let clause = SECRET.replace_all(&clause.to_string(), "$1…").into_owned();
    let shown = clause.chars().take(300).map(|c| if c.is_control() { ' ' } else { c }).collect::<String>();
    Err(format!("cannot translate {shown}{}\n  {why}", if shown.len() < clause.len() { " …" } else { "" }))
}

#[derive(Default)]
struct Job {
    settings: Options,
    tables: HashMap<String, Rc<Table>>,
    views: HashMap<String, Relation>,
    inserts: Vec<entry::Insert>,
    /// From USE. Tables and views go by `database.name`.
    database: String,
    /// The job's own, which may hide built-in ones.
    functions: Vec<String>,
}

/// `script` is the job's statements.
pub fn translate(script: &str) -> Result<String> {
    // To Flink, a lone CR ends a comment too.
    let script = script.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
    if hints(&script).any(|hint| hint.to_uppercase().contains("OPTIONS")) {
        return refuse("/*+ OPTIONS(…) */", "Move these options into the table's WITH clause.");
    }
    let (tokens, mut job) = (tokenize(&script)?, Job::default());
    Sql::new(&tokens).split(";").into_iter().try_for_each(|statement| job.read(statement))?;
    if job.inserts.is_empty() {
        return Err("the job has no INSERT statement. Give the file with its CREATE TABLE and INSERT statements".into());
    }
    job.write()
}

impl Job {
    fn read(&mut self, whole: Sql<'_>) -> Result<()> {
        let mut sql = whole;
        let _ = sql.eat("EXECUTE") | sql.eat("STATEMENT SET BEGIN") | sql.eat("BEGIN STATEMENT SET");
        let mut after_first_word = sql;
        after_first_word.name();
        if let Some((before, _)) = ["CREATE TABLE", "CREATE VIEW", "CREATE TEMPORARY", "INSERT INTO", "SET"]
            .iter()
            .find_map(|words| after_first_word.split_once(words).filter(|_| *words != "SET" || !{ sql }.eat("ALTER")))
        {
            return refuse(
                sql.take(sql.len() - after_first_word.len() + before.len()),
                "A semicolon is missing after it.",
            );
        }
        if let Some(name) = self.functions.iter().find(|name| sql.calls(name)) {
            return refuse(
                format_args!("the call of {name}"),
                "The job defines this function itself. Write it in SQL.",
            );
        }
        let is_created = sql.eat("CREATE");
        let _ = is_created && (sql.eat("TEMPORARY") | sql.eat("SYSTEM"));
        if is_created && sql.eat("TABLE") {
            let (replaces, mut name) = (!sql.eat("IF NOT EXISTS"), sql);
            let (name, table) = (self.full_name(&mut name), Table::read(sql)?);
            if replaces || !self.tables.contains_key(&name) {
                self.tables.insert(name, Rc::new(table));
            }
        } else if is_created && sql.eat("VIEW") {
            sql.eat("IF NOT EXISTS");
            let (name, columns) = (self.full_name(&mut sql), sql.group());
            let _comment = sql.eat("COMMENT").then(|| sql.string());
            if !sql.eat("AS") {
                return refuse(whole, "Write CREATE VIEW name AS SELECT.");
            }
            let mut view = Relation::select(sql, self, 0)?;
            columns.map(|names| view.rename(names)).transpose()?;
            self.views.insert(name, view);
        } else if is_created && sql.eat("FUNCTION") {
            sql.eat("IF NOT EXISTS");
            self.functions.extend(table::last_name(&mut sql));
        } else if sql.eat("USE") {
            if !sql.eat("CATALOG") && !sql.eat("MODULES") {
                self.database = table::last_name(&mut sql).unwrap_or_default();
            }
        } else if sql.eat("INSERT INTO") {
            self.inserts.push(entry::Insert::read(sql, self)?);
        } else if sql.eat("SET") {
            self.set(sql)?;
        } else if !(sql.is_empty()
            || ["END", "DROP", "ADD JAR", "DATABASE", "CATALOG", "LOAD MODULE"].iter().any(|words| sql.eat(words)))
        {
            return refuse(
                whole.split_once("WITH").map_or(whole, |parts| parts.0),
                "A job may have SET, CREATE TABLE, CREATE VIEW and INSERT INTO statements.",
            );
        }
        Ok(())
    }

    fn full_name(&self, sql: &mut Sql<'_>) -> String {
        let mut path = sql.path().unwrap_or_default();
        let (name, database) = (path.pop().unwrap_or_default(), path.pop().unwrap_or_else(|| self.database.clone()));
        if database.is_empty() || database == "default_database" { name } else { format!("{database}.{name}") }
    }

    fn set(&mut self, sql: Sql<'_>) -> Result<()> {
        let Some(sides) = sql.split_once("=") else { return refuse("SET", "Write SET 'key' = 'value'.") };
        let [key, value] = [sides.0, sides.1].map(|mut side| side.string().unwrap_or_else(|| side.to_string()));
        if FIXED_SETTINGS.iter().any(|(name, only)| *name == key && !value.eq_ignore_ascii_case(only)) {
            return refuse(format_args!("SET {sql}"), "The sink behaves as Flink does without this setting.");
        }
        self.settings.insert(key, value);
        Ok(())
    }

    fn write(&self) -> Result<String> {
        // Entries of one topic share their offsets, so they must agree on where to start.
        let from_the_beginning =
            self.inserts.iter().filter(|insert| insert.needs_history()).map(entry::Insert::topic).collect_vec();
        let mut entries = Document::default();
        for insert in &self.inserts {
            insert.write(&mut entries, &self.settings, from_the_beginning.contains(&insert.topic()))?;
        }
        let mut document = Document::default();
        document.comment("Translated from a Flink SQL job. Run `hbase-sink check` on it before the take-over.");
        connections::write(&mut document, &self.inserts, &self.settings)?;
        let used = self
            .inserts
            .iter()
            .flat_map(entry::Insert::tables)
            .map(|table| (format!("of {}", table.name), &table.options));
        let unused: BTreeMap<_, _> = used
            .chain([("in SET".to_owned(), &self.settings)])
            .map(|(place, options)| (place, options.unused()))
            .collect();
        for (place, keys) in unused.into_iter().filter(|(_, keys)| !keys.is_empty()) {
            document.blank_line();
            document.comment(format_args!("These options {place} no longer matter: {}", keys.join(", ")));
        }
        let entries = entries.to_string();
        let checked = Config::parse(&format!(
            "kafka.brokers = 'k'\nhbase.servers = 'h'\n{}",
            connections::without_secrets(&entries)
        ));
        let checked = checked.map_err(|mistakes| {
            // The user has no such file.
            static PLACE: LazyLock<Regex> =
                LazyLock::new(|| Regex::new(r"this entry and the one at \S+").expect("a valid regex"));
            let messages = mistakes.0.iter().map(|problem| PLACE.replace(&problem.message, "two INSERT statements"));
            format!("the job has no equivalent:\n{}", messages.format("\n"))
        })?;
        for mapping in checked.entries.iter().map(|entry| &entry.mapping) {
            if let Some(name) = mapping
                .named_fields()
                .find(|name| mapping.slots.find(name).and_then(|slot| mapping.slots.declared(slot)).is_none())
            {
                return refuse(name, "No table of the job has this column.");
            }
        }
        Ok(format!("{document}\n{entries}"))
    }
}
