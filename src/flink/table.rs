//! CREATE TABLE.

use itertools::Itertools;
use sqlparser::tokenizer::Token;

use super::options::Options;
use super::{Result, refuse};
use crate::expr::tokens::Sql;

pub(super) struct Table {
    pub(super) name: String,
    pub(super) columns: Vec<Column>,
    pub(super) primary_key: Vec<String>,
    /// The time column, and the expression of its watermark.
    pub(super) watermark: Option<(String, Vec<Token>)>,
    pub(super) options: Options,
}

pub(super) struct Column {
    pub(super) name: String,
    pub(super) definition: Definition,
    /// As it was written.
    pub(super) clause: String,
}

pub(super) enum Definition {
    Physical(Declared),
    Computed(Vec<Token>),
    Metadata { key: String, declared: Declared, is_virtual: bool },
}

/// A type as SQL, with its members if it is a ROW.
#[derive(Clone)]
pub(super) struct Declared {
    pub(super) sql: String,
    pub(super) members: Option<Vec<(String, Declared)>>,
}

/// Without its catalog and database.
pub(super) fn last_name(sql: &mut Sql<'_>) -> Option<String> {
    sql.path()?.pop()
}

impl Declared {
    pub(super) fn read(sql: Sql<'_>, depth: usize) -> Result<Declared> {
        let bare = ["COMMENT", "PRIMARY KEY", "CONSTRAINT", "NOT NULL", "NULL"]
            .iter()
            .fold(sql, |sql, words| sql.split_type(words).map_or(sql, |parts| parts.0));
        let mut rest = bare;
        if !rest.eat("ROW") {
            return Ok(Declared { sql: bare.to_string(), members: None });
        }
        let Some(inside) = rest.type_arguments().filter(|_| depth < crate::limits::NESTING) else {
            return refuse(sql, "This is no ROW type.");
        };
        let member = |mut member: Sql<'_>| match member.name() {
            Some(name) => Ok((name, Declared::read(member.without_last_string(), depth + 1)?)),
            None => refuse(member, "A member needs a name and a type."),
        };
        let members: Vec<(String, Declared)> = Sql::new(&inside).split(",").into_iter().map(member).try_collect()?;
        let listed =
            members.iter().map(|(name, member)| format!("`{}` {}", name.replace('`', "``"), member.sql)).join(", ");
        Ok(Declared { sql: format!("ROW<{listed}>"), members: Some(members) })
    }

    /// Whether a string or binary type may be shorter than its length, and that length.
    fn length(&self) -> Option<(bool, usize)> {
        let sql = self.sql.to_uppercase().replace(' ', "");
        let (name, length) = sql.trim_end_matches(')').split_once('(').unwrap_or((&sql, ""));
        match name {
            "CHAR" | "BINARY" => Some((false, length.parse().unwrap_or(1))),
            "VARCHAR" | "VARBINARY" => Some((true, length.parse().ok().filter(|&most| most < i32::MAX as usize)?)),
            _ => None,
        }
    }

    /// Whether Flink cuts or pads a value on its way to this type. `from` is its own, if it is a column.
    pub(super) fn changes_length(&self, from: Option<&Declared>) -> bool {
        match (self.length(), from.and_then(Declared::length)) {
            (None, _) => false,
            (Some((true, most)), Some((_, length))) => length > most,
            (to, from) => to != from,
        }
    }
}

impl Table {
    /// From after CREATE TABLE.
    pub(super) fn read(mut sql: Sql<'_>) -> Result<Table> {
        let name = last_name(&mut sql).unwrap_or_default();
        let statement = format!("CREATE TABLE {name}");
        let Some(elements) = sql.group() else { return refuse(statement, "It needs its own list of columns.") };
        let mut table =
            Table { name, columns: Vec::new(), primary_key: Vec::new(), watermark: None, options: Options::default() };
        elements.split(",").into_iter().try_for_each(|element| table.read_element(element))?;
        let _comment = sql.eat("COMMENT").then(|| sql.string());
        for mut option in
            sql.eat("WITH").then(|| sql.group()).flatten().into_iter().flat_map(|options| options.split(","))
        {
            match (option.string(), option.eat("="), option.string(), option.is_empty()) {
                (Some(key), true, Some(value), true) => table.options.insert(key, value),
                (key, ..) => {
                    return refuse(
                        format_args!("the option '{}' in {statement}", key.unwrap_or_default()),
                        "Write 'key' = 'value', with commas between the options.",
                    );
                }
            }
        }
        match sql.peek() {
            None => Ok(table),
            Some(next) => refuse(
                format_args!("{statement} … {next}"),
                "Write the columns and options out, and end each statement with a semicolon.",
            ),
        }
    }

    fn read_element(&mut self, whole: Sql<'_>) -> Result<()> {
        let mut sql = whole;
        let _constraint = sql.eat("CONSTRAINT").then(|| sql.name());
        if sql.eat("PRIMARY KEY") {
            self.primary_key = sql.group().map(Sql::names).unwrap_or_default();
            return Ok(());
        } else if sql.eat("WATERMARK FOR") {
            self.watermark = sql.name().filter(|_| sql.eat("AS")).map(|column| (column, sql.to_tokens()));
            return Ok(());
        }
        let Some(name) = sql.name().filter(|_| !sql.is_empty()) else {
            return refuse(whole, "A column needs a name and a type.");
        };
        let definition = if sql.eat("AS") {
            Definition::Computed(sql.split_once("COMMENT").map_or(sql, |parts| parts.0).to_tokens())
        } else if let Some((declared, mut rest)) = sql.split_type("METADATA") {
            let key = rest.eat("FROM").then(|| rest.string()).flatten().unwrap_or_else(|| name.clone());
            Definition::Metadata { key, declared: Declared::read(declared, 0)?, is_virtual: rest.eat("VIRTUAL") }
        } else {
            self.primary_key.extend(sql.split_type("PRIMARY KEY").map(|_| name.clone()));
            Definition::Physical(Declared::read(sql, 0)?)
        };
        self.columns.push(Column { name, definition, clause: whole.to_string() });
        Ok(())
    }

    pub(super) fn is_hbase(&self) -> bool {
        self.options.get("connector").is_some_and(|connector| connector.starts_with("hbase-"))
    }

    /// The columns that an HBase table stores: its row key, and a ROW for each family.
    pub(super) fn stored_columns(&self) -> Result<Vec<(&str, &Declared)>> {
        let mut stored = Vec::new();
        for column in &self.columns {
            match &column.definition {
                Definition::Physical(declared) => stored.push((column.name.as_str(), declared)),
                Definition::Metadata { is_virtual: false, .. } => {
                    return refuse(
                        &column.clause,
                        "The sink stamps its cells itself, and takes the TTL from the family.",
                    );
                }
                _ => {}
            }
        }
        match stored.iter().filter(|(_, declared)| declared.members.is_none()).count() {
            1 => Ok(stored),
            _ => refuse(
                format_args!("the table {}", self.name),
                "An HBase table has one row key, and a ROW for each family.",
            ),
        }
    }

    /// The name and type of an HBase table's row key.
    pub(super) fn row_key(&self) -> Result<(&str, &Declared)> {
        Ok(self.stored_columns()?.into_iter().find(|(_, declared)| declared.members.is_none()).expect("it has one"))
    }

    /// Each family, qualifier and type of an HBase table.
    pub(super) fn cells(&self) -> Result<impl Iterator<Item = (&str, &str, &Declared)>> {
        Ok(self.stored_columns()?.into_iter().flat_map(|(family, declared)| {
            declared.members.iter().flatten().map(move |(qualifier, cell)| (family, qualifier.as_str(), cell))
        }))
    }
}
