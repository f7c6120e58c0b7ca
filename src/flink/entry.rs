//! An INSERT statement as a `[[topic]]` entry.

use std::collections::BTreeSet;
use std::rc::Rc;

use itertools::Itertools;
use sqlparser::tokenizer::Token;

use super::checker::Checker;
use super::options::Options;
use super::query::{Join, Relation, Window, lateness};
use super::scope::Item;
use super::source::Source;
use super::table::Table;
use super::{Job, Result, refuse};
use crate::changelog::Format;
use crate::expr::tokens::{Sql, tokenize};
use crate::toml_text::{Document, inline};

pub(super) struct Insert {
    pub(super) sink: Rc<Table>,
    pub(super) query: Relation,
    row_key: String,
    columns: Vec<(String, String)>,
    /// The key of each lookup.
    lookup_keys: Vec<String>,
    /// The row key uses a field that an upsert topic's key lacks.
    needs_index: bool,
}

impl Insert {
    /// From after INSERT INTO.
    pub(super) fn read(mut sql: Sql<'_>, job: &Job) -> Result<Insert> {
        let name = job.full_name(&mut sql);
        let statement = format!("INSERT INTO {name}");
        let Some(sink) = job.tables.get(&name).filter(|table| table.is_hbase()).cloned() else {
            return refuse(
                statement,
                "The sink writes only to tables of the HBase connector, which are created before the INSERT.",
            );
        };
        let mut stored = sink.stored_columns()?;
        let mut ahead = sql;
        if let Some(names) = ahead.group().filter(|_| !ahead.is_empty()) {
            let names = names.names();
            if let Some((column, _)) = stored.iter().find(|(column, _)| !names.iter().any(|name| name == column)) {
                return refuse(
                    statement,
                    format_args!(
                        "Its list of columns leaves out {column}. Declare a table with just those that it writes."
                    ),
                );
            }
            stored.sort_by_key(|(column, _)| names.iter().position(|name| name == column));
            sql = ahead;
        }
        let query = Relation::select(sql, job, 0)?;
        if query.scope.columns.len() != stored.len() {
            return refuse(
                statement,
                format_args!("It selects {} values for {} columns.", query.scope.columns.len(), stored.len()),
            );
        } else if query.window.as_ref().is_some_and(|window| window.group_by.is_none()) {
            return refuse(statement, "A window needs GROUP BY window_start, window_end.");
        }
        let (mut checker, mut row_key, mut columns) = (Checker::of(&query)?, String::new(), Vec::new());
        for ((column, declared), (.., item)) in stored.into_iter().zip(&query.scope.columns) {
            let place = format!("the value of {column} in {statement}");
            match (&declared.members, item) {
                (None, key) => row_key = checker.cast(key.sql(place)?, declared)?,
                (Some(cells), Item::Row(values, _)) if cells.len() == values.len() => {
                    for ((qualifier, cell), (_, value)) in cells.iter().zip(values.iter()) {
                        columns.push((format!("{column}:{qualifier}"), checker.cast(value.sql(&place)?, cell)?));
                    }
                }
                (Some(cells), _) => return refuse(place, format_args!("It must be a ROW of {} values.", cells.len())),
            }
        }
        query.filters.iter().try_for_each(|filter| checker.inputs(filter).map(drop))?;
        let lookup_keys =
            query.lookups.iter().map(|join| checker.cast(&join.key, join.table.row_key()?.1)).try_collect()?;
        let source = Source::of(&query.source)?;
        let needs_index = source.format == Format::Upsert
            && checker.inputs(&row_key)?.iter().any(|field| !source.key_fields().contains(field));
        Ok(Insert { sink, query, row_key, columns, lookup_keys, needs_index })
    }

    pub(super) fn tables(&self) -> impl Iterator<Item = &Table> {
        [&self.query.source, &self.sink]
            .into_iter()
            .chain(self.query.lookups.iter().map(|join| &join.table))
            .map(|table| &**table)
    }

    /// With whether it has offsets of its own.
    pub(super) fn topic(&self) -> (Option<&str>, bool) {
        let options = &self.query.source.options;
        (options.get("topic").or(options.get("topic-pattern")), self.query.window.is_some())
    }

    pub(super) fn needs_history(&self) -> bool {
        self.needs_index || self.query.window.is_some()
    }

    pub(super) fn write(&self, out: &mut Document, settings: &Options, from_the_beginning: bool) -> Result<()> {
        let (source, filter) = (Source::of(&self.query.source)?, self.query.condition());
        out.section("[[topic]]");
        source.write_topic(out)?;
        source.write_start(out, from_the_beginning)?;
        source.write_format(out)?;
        write_table(&self.sink, out)?;
        out.set("row_key", &*self.row_key);
        if self.needs_index || source.format.has_envelope() {
            out.set("old_key", if self.needs_index { "index" } else { "before" });
        }
        filter.iter().for_each(|filter| out.set("where", &**filter));
        if self.sink.options.is("sink.ignore-null-value", "true") {
            out.set("ignore_null_fields", true);
        }
        let window = self.query.window.iter().flat_map(|window| window.group_by.iter().flatten().chain([&window.time]));
        let expressions = self
            .columns
            .iter()
            .map(|column| &column.1)
            .chain([&self.row_key])
            .chain(&filter)
            .chain(&self.lookup_keys)
            .chain(window)
            .join(" ");
        let words: BTreeSet<_> = tokenize(&expressions)?
            .into_iter()
            .filter_map(|token| if let Token::Word(word) = token { Some(word.value.replace("``", "`")) } else { None })
            .collect();
        let used = source
            .fields()
            .filter(|(field, _)| words.contains(*field) || source.key_fields().contains(field))
            .collect_vec();
        let depends_on_zone = words
            .iter()
            .chain(used.iter().map(|(_, declared)| &declared.sql))
            .any(|text| ["LTZ", "LOCAL", "UNIX"].iter().any(|sign| text.to_uppercase().contains(sign)));
        match settings.get("table.local-time-zone") {
            Some(zone) => out.set("time_zone", zone),
            None if depends_on_zone || self.query.window.is_some() => {
                out.comment("The job sets no zone, so Flink used its machine's. Unless that is UTC, set `time_zone`.")
            }
            None => {}
        }
        out.section("[topic.types]");
        used.into_iter().for_each(|(field, declared)| out.set(field, &*declared.sql));
        out.section("[topic.columns]");
        self.columns.iter().for_each(|(column, value)| out.set(column, &**value));
        self.query.lookups.iter().zip(&self.lookup_keys).try_for_each(|(join, key)| write_lookup(join, key, out))?;
        self.query.window.iter().try_for_each(|window| self.write_window(window, settings, out))
    }

    fn write_window(&self, window: &Window, settings: &Options, out: &mut Document) -> Result<()> {
        let Some((_, watermark)) = &self.query.source.watermark else {
            return refuse(
                format_args!("the window over {}", self.query.source.name),
                "The sink's windows are in event time, so the table needs a WATERMARK.",
            );
        };
        out.section("[topic.window]");
        out.set("time", &*window.time);
        out.set("size", &*window.size);
        window.slide.iter().for_each(|slide| out.set("slide", &**slide));
        out.set("lateness", lateness(watermark)?);
        let idle = self
            .query
            .source
            .options
            .duration("scan.watermark.idle-timeout")
            .or_else(|| settings.duration("table.exec.source.idle-timeout"));
        idle.filter(|idle| !idle.starts_with('0')).into_iter().for_each(|idle| out.set("idle", idle));
        out.set("group_by", window.group_by.clone().unwrap_or_default());
        Ok(())
    }
}

fn write_table(table: &Table, out: &mut Document) -> Result<()> {
    out.set("table", table.options.require("table-name", &table.name)?);
    out.set("encoding", "flink");
    table.options.get("null-string-literal").into_iter().for_each(|literal| out.set("null_string", literal));
    table.options.allow_only(&["zookeeper.", "properties.", "sink.", "lookup."], &table.name)
}

fn write_lookup(join: &Join, key: &str, out: &mut Document) -> Result<()> {
    let options = &join.table.options;
    out.section("[[topic.lookup]]");
    out.set("as", &*join.alias);
    write_table(&join.table, out)?;
    out.set("row_key", key);
    out.set(
        "columns",
        inline(
            join.table
                .cells()?
                .map(|(family, qualifier, cell)| (format!("{family}:{qualifier}"), cell.sql.as_str().into())),
        ),
    );
    if join.is_inner {
        out.set("on_missing", "skip");
    }
    let rows = options
        .get("lookup.partial-cache.max-rows")
        .or(options.get("lookup.cache.max-rows"))
        .and_then(|rows| rows.parse::<i64>().ok())
        .filter(|&rows| rows > 0);
    let old_ttl = options.duration("lookup.cache.ttl").filter(|ttl| !ttl.starts_with('0'));
    if !(options.is("lookup.cache", "PARTIAL") || (rows.is_some() && old_ttl.is_some())) {
        out.set("cache", "none");
        return Ok(());
    }
    out.set("cache", "lru");
    rows.into_iter().for_each(|rows| out.set("cache_rows", rows));
    let ttl = options
        .duration("lookup.partial-cache.expire-after-write")
        .or_else(|| options.duration("lookup.partial-cache.expire-after-access"));
    ttl.or(old_ttl).into_iter().for_each(|ttl| out.set("cache_ttl", ttl));
    if options.is("lookup.partial-cache.cache-missing-key", "false") {
        out.set("cache_missing_ttl", "0 s");
    }
    Ok(())
}
