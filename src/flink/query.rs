//! SELECT: one Kafka table, seen through projections, filters, lookup joins and a window.

use std::rc::Rc;

use itertools::Itertools;
use sqlparser::tokenizer::Token;

use super::scope::{Item, Scope, operand};
use super::table::{Table, last_name};
use super::{Job, Result, refuse, source};
use crate::expr::tokens::{Sql, quote_name, tokenize};

const MOST_DEPTH: usize = 50;

#[derive(Clone)]
pub(super) struct Relation {
    pub(super) source: Rc<Table>,
    pub(super) scope: Scope,
    pub(super) filters: Vec<String>,
    pub(super) lookups: Vec<Join>,
    pub(super) window: Option<Window>,
}

#[derive(Clone)]
pub(super) struct Join {
    pub(super) alias: String,
    pub(super) table: Rc<Table>,
    pub(super) key: String,
    pub(super) is_inner: bool,
}

#[derive(Clone)]
pub(super) struct Window {
    pub(super) time: String,
    pub(super) size: String,
    pub(super) slide: Option<String>,
    /// `None` until GROUP BY is read.
    pub(super) group_by: Option<Vec<String>>,
}

/// As a duration of the configuration.
pub(super) fn interval(whole: Sql<'_>) -> Result<String> {
    let mut sql = whole;
    let (amount, unit) =
        (sql.eat("INTERVAL").then(|| sql.string()).flatten(), sql.name().unwrap_or_default().to_lowercase());
    let _precision = sql.group();
    match (amount, unit.trim_end_matches('s')) {
        (Some(amount), unit @ ("second" | "minute" | "hour" | "day")) if sql.is_empty() => {
            Ok(format!("{amount} {unit}s"))
        }
        _ => refuse(whole, "Write an interval such as INTERVAL '5' MINUTE, in seconds, minutes, hours or days."),
    }
}

fn alias(sql: &mut Sql<'_>) -> Option<String> {
    let mut ahead = *sql;
    let is_keyword = ["LEFT", "INNER", "JOIN", "RIGHT", "FULL", "CROSS", "ON"].iter().any(|word| ahead.eat(word));
    (sql.eat("AS") || !is_keyword).then(|| sql.name()).flatten()
}

impl Relation {
    pub(super) fn select(whole: Sql<'_>, job: &Job, depth: usize) -> Result<Relation> {
        let mut sql = whole;
        if depth > MOST_DEPTH {
            return refuse(whole, "It nests too deeply.");
        } else if let Some(inside) = sql.group().filter(|_| sql.is_empty()) {
            return Relation::select(inside, job, depth + 1);
        }
        for words in [
            "WITH",
            "UNION",
            "INTERSECT",
            "EXCEPT",
            "HAVING",
            "ORDER BY",
            "LIMIT",
            "OVER",
            "MATCH_RECOGNIZE",
            "SELECT DISTINCT",
        ] {
            if let Some((_, rest)) = whole.split_once(words) {
                return refuse(
                    format_args!("{words} {rest}"),
                    "The sink has projections, WHERE, lookup joins, and aggregates over windows. For WITH, create a view.",
                );
            }
        }
        let (sql, group_by) = whole.split_once("GROUP BY").map_or((whole, None), |(head, tail)| (head, Some(tail)));
        let (mut sql, filter) = sql.split_once("WHERE").map_or((sql, None), |(head, tail)| (head, Some(tail)));
        let Some((items, from)) = sql.eat("SELECT").then(|| sql.split_from()).flatten() else {
            return refuse(whole, "Write SELECT … FROM.");
        };
        let mut relation = Relation::from(from, job, depth)?;
        filter.map(|filter| relation.restrict(filter)).transpose()?;
        group_by.map(|groups| relation.group(groups)).transpose()?;
        let columns: Vec<_> =
            items.split(",").into_iter().map(|item| relation.project(item)).flatten_ok().try_collect()?;
        Ok(Relation { scope: Scope { columns, groups: Vec::new() }, ..relation })
    }

    /// By the list of columns that follows the name of a view or an alias.
    pub(super) fn rename(&mut self, list: Sql<'_>) -> Result<()> {
        let names = list.names();
        if names.len() != self.scope.columns.len() {
            return refuse(
                format_args!("({list})"),
                format_args!("It must name {} columns.", self.scope.columns.len()),
            );
        }
        self.scope.columns.iter_mut().zip(names).for_each(|(column, name)| column.1 = name);
        Ok(())
    }

    fn is_aggregated(&self) -> bool {
        self.window.as_ref().is_some_and(|window| window.group_by.is_some())
    }

    fn restrict(&mut self, condition: Sql<'_>) -> Result<()> {
        let translated = self.scope.expression(condition)?;
        if self.is_aggregated()
            || (self.window.is_some() && (translated.contains("window_start") || translated.contains("window_end")))
        {
            return refuse(
                format_args!("WHERE {condition}"),
                "A condition can choose records, but not a window's results.",
            );
        }
        self.filters.push(translated);
        Ok(())
    }

    fn project(&self, whole: Sql<'_>) -> Result<Vec<(String, String, Item)>> {
        let mut ahead = whole;
        let table = ahead.name().filter(|_| ahead.eat(". *"));
        if table.is_some() || whole.to_string() == "*" {
            return Ok(self
                .scope
                .columns
                .iter()
                .filter(|column| table.as_ref().is_none_or(|table| *table == column.0))
                .cloned()
                .collect());
        }
        let (value, mut name) = whole.split_once("AS").or_else(|| whole.split_bare_alias()).unwrap_or((whole, whole));
        Ok(vec![(String::new(), last_name(&mut name).unwrap_or_default(), self.scope.item(value, 0)?)])
    }

    fn from(whole: Sql<'_>, job: &Job, depth: usize) -> Result<Relation> {
        let mut sql = whole;
        let mut relation = Relation::table(&mut sql, job, depth)?;
        if let Some(alias) = alias(&mut sql) {
            relation.scope.columns.iter_mut().for_each(|column| column.0.clone_from(&alias));
            sql.group().map(|names| relation.rename(names)).transpose()?;
        }
        while !sql.is_empty() {
            let next_join = |sql: Sql<'_>| {
                ["LEFT JOIN", "LEFT OUTER JOIN", "INNER JOIN", "JOIN"]
                    .iter()
                    .filter_map(|words| Some(sql.split_once(words)?.0.len()))
                    .min()
            };
            let length = sql.split_once("ON").and_then(|(_, rest)| Some(sql.len() - rest.len() + next_join(rest)?));
            let clause = sql.take(length.unwrap_or(sql.len()));
            relation.join(clause, job)?;
        }
        Ok(relation)
    }

    fn table(sql: &mut Sql<'_>, job: &Job, depth: usize) -> Result<Relation> {
        let whole = *sql;
        let is_function = sql.eat("TABLE");
        match sql.group() {
            Some(call) if is_function && depth < MOST_DEPTH => return Relation::windowed(call, job, depth + 1),
            Some(query) => return Relation::select(query, job, depth + 1),
            None => {}
        }
        let (name, full_name) = (last_name(&mut { *sql }).unwrap_or_default(), job.full_name(sql));
        let mut relation = match (job.views.get(&full_name), job.tables.get(&full_name)) {
            (Some(view), _) => view.clone(),
            (_, Some(table)) => Relation {
                scope: source::columns(table)?,
                source: Rc::clone(table),
                filters: Vec::new(),
                lookups: Vec::new(),
                window: None,
            },
            _ => return refuse(format_args!("FROM {whole}"), "No such table or view is created before it."),
        };
        relation.scope.columns.iter_mut().for_each(|column| column.0.clone_from(&name));
        Ok(relation)
    }

    /// TUMBLE or HOP as a table function.
    fn windowed(whole: Sql<'_>, job: &Job, depth: usize) -> Result<Relation> {
        let mut call = whole;
        let (name, arguments) =
            (call.name().unwrap_or_default(), call.group().map(|arguments| arguments.split(",")).unwrap_or_default());
        let [mut table, mut descriptor, ref lengths @ ..] = arguments[..] else {
            return refuse(whole, ONLY_TUMBLE_AND_HOP);
        };
        let Some(time) = (table.eat("TABLE") && descriptor.eat("DESCRIPTOR")).then(|| descriptor.group()).flatten()
        else {
            return refuse(whole, ONLY_TUMBLE_AND_HOP);
        };
        let mut relation = Relation::table(&mut table, job, depth)?;
        relation.open_window(&name, time, lengths, whole)?;
        relation.scope.columns.extend(
            ["window_start", "window_end"].map(|bound| (String::new(), bound.to_owned(), Item::Scalar(bound.into()))),
        );
        let last_instant = Item::unsupported("window_time", "Use window_end, which is one millisecond later.");
        relation.scope.columns.push((String::new(), "window_time".into(), last_instant));
        Ok(relation)
    }

    fn open_window(&mut self, kind: &str, time: Sql<'_>, lengths: &[Sql<'_>], clause: Sql<'_>) -> Result<()> {
        let (size, slide) = match (kind.to_uppercase().as_str(), lengths) {
            _ if self.window.is_some() || !self.lookups.is_empty() => {
                return refuse(clause, "A window reads a topic's own records, not a join or another window.");
            }
            ("TUMBLE", &[size]) => (interval(size)?, None),
            ("HOP", &[slide, size]) => (interval(size)?, Some(interval(slide)?)),
            _ => return refuse(clause, ONLY_TUMBLE_AND_HOP),
        };
        self.window = Some(Window { time: self.scope.expression(time)?, size, slide, group_by: None });
        Ok(())
    }

    fn group(&mut self, whole: Sql<'_>) -> Result<()> {
        let (mut group_by, mut groups, mut has_bounds) = (Vec::new(), Vec::new(), false);
        for part in whole
            .split(",")
            .into_iter()
            .filter(|part| last_name(&mut { *part }).is_none_or(|name| name != "window_time"))
        {
            let mut call = part;
            if let Some(kind) = ["TUMBLE", "HOP", "SESSION"].into_iter().find(|kind| call.eat(kind))
                && let [time, ref lengths @ ..] =
                    call.group().map(|arguments| arguments.split(",")).unwrap_or_default()[..]
            {
                self.open_window(kind, time, lengths, part)?;
                has_bounds = true;
                continue;
            }
            match self.scope.item(part, 0)?.sql(part)? {
                "window_start" | "window_end" => has_bounds = true,
                field if self.source.columns.iter().any(|column| quote_name(&column.name) == field) => {
                    group_by.push(field.to_owned())
                }
                computed => {
                    let name = format!("group_{}", group_by.len() + 1);
                    group_by.push(format!("{computed} AS {name}"));
                    groups.push((part.to_tokens(), computed.to_owned(), name));
                }
            }
        }
        match &mut self.window {
            Some(window) if has_bounds && window.group_by.is_none() => {
                (window.group_by, self.scope.groups) = (Some(group_by), groups)
            }
            _ => {
                return refuse(
                    format_args!("GROUP BY {whole}"),
                    "The sink aggregates only within TUMBLE or HOP windows.",
                );
            }
        }
        Ok(())
    }

    fn join(&mut self, whole: Sql<'_>, job: &Job) -> Result<()> {
        let mut sql = whole;
        let is_inner = sql.eat("JOIN") || sql.eat("INNER JOIN");
        let is_join = is_inner || sql.eat("LEFT JOIN") || sql.eat("LEFT OUTER JOIN");
        let table = job
            .tables
            .get(&job.full_name(&mut sql))
            .filter(|table| is_join && table.is_hbase() && self.window.is_none());
        let (Some(table), true, Some(_)) = (table, sql.eat("FOR SYSTEM_TIME AS OF"), sql.path()) else {
            return refuse(
                whole,
                "The sink joins only with an HBase table, FOR SYSTEM_TIME AS OF the processing time, and not in a window.",
            );
        };
        let _call = sql.group();
        let written_alias = alias(&mut sql).unwrap_or_else(|| table.name.clone());
        let stored = table.stored_columns()?;
        let key_name = table.row_key()?.0;
        let conditions = if sql.eat("ON") { sql.unwrapped().split("AND") } else { Vec::new() };
        let is_key = |mut side: Sql<'_>| {
            side.path().is_some_and(|path| {
                side.is_empty()
                    && (path == [written_alias.as_str(), key_name]
                        || (path == [key_name] && self.scope.columns.iter().all(|column| column.1 != key_name)))
            })
        };
        let other_side = |condition: &Sql<'_>| match condition.unwrapped().split_once("=")? {
            (left, right) if is_key(left) => Some(self.scope.expression(right)),
            (left, right) => is_key(right).then(|| self.scope.expression(left)),
        };
        let (Some((position, key)), true) = (
            conditions.iter().enumerate().find_map(|(position, condition)| Some((position, other_side(condition)?))),
            is_inner || conditions.len() == 1,
        ) else {
            return refuse(
                whole,
                "ON must equate the row key with an expression. Only an inner join may have more conditions.",
            );
        };
        let is_free = |name: &str| {
            name.chars().all(char::is_alphanumeric)
                && !name.eq_ignore_ascii_case("meta")
                && self
                    .lookups
                    .iter()
                    .map(|other| &other.alias)
                    .chain(self.source.columns.iter().map(|column| &column.name))
                    .all(|taken| taken != name)
        };
        let (key, alias) = (
            key?,
            if is_free(&written_alias) { written_alias.clone() } else { format!("lookup{}", self.lookups.len() + 1) },
        );
        for &(name, declared) in &stored {
            let item = match (&declared.members, is_inner) {
                (Some(_), _)
                    if let Item::Row(members, _) =
                        Item::declared(format!("{}.{}", quote_name(&alias), quote_name(name)), declared, false) =>
                {
                    Item::Row(members, None)
                }
                (_, true) => Item::Scalar(key.clone()),
                _ => Item::unsupported(
                    format_args!("{written_alias}.{name}"),
                    "A left join cannot tell a missing row by its key. Test one of its columns.",
                ),
            };
            self.scope.columns.push((written_alias.clone(), name.to_owned(), item));
        }
        self.lookups.push(Join { alias, table: Rc::clone(table), key, is_inner });
        // Joined again, since an AND may also be that of a BETWEEN.
        let others = tokenize(
            &conditions
                .iter()
                .enumerate()
                .filter(|(other, _)| *other != position)
                .map(|(_, condition)| condition)
                .join(" AND "),
        )?;
        if others.is_empty() { Ok(()) } else { self.restrict(Sql::new(&others)) }
    }

    pub(super) fn condition(&self) -> Option<String> {
        match &self.filters[..] {
            [] => None,
            [only] => Some(only.clone()),
            several => Some(several.iter().map(|filter| operand(filter)).join(" AND ")),
        }
    }
}

const ONLY_TUMBLE_AND_HOP: &str = "The sink has TUMBLE and HOP windows, with positional arguments and no offset.";

/// How far the table's watermark lags.
pub(super) fn lateness(watermark: &[Token]) -> Result<String> {
    let whole = Sql::new(watermark);
    let mut sql = whole;
    match (sql.name(), sql.is_empty(), sql.eat("-")) {
        (Some(_), true, _) => Ok("0 s".into()),
        (Some(_), _, true) => interval(sql),
        _ => refuse(format_args!("WATERMARK … AS {whole}"), "Write the time column less an interval."),
    }
}
