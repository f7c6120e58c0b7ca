//! The columns that a clause can name, each as an expression over the record's own fields.

use std::rc::Rc;

use sqlparser::tokenizer::Token;

use super::table::Declared;
use super::{Result, refuse};
use crate::expr::tokens::{Sql, quote_name, tokenize};
use crate::value::Type;

const LONGEST_EXPRESSION: usize = 16 << 10;
const AGGREGATES: [&str; 5] = ["COUNT", "SUM", "AVG", "MIN", "MAX"];

#[derive(Clone)]
pub(super) enum Item {
    Scalar(String),
    /// With its own expression, unless it was put together in the job.
    Row(Rc<[(String, Item)]>, Option<String>),
    /// An error, if it is ever used.
    Unsupported(String),
}

#[derive(Clone, Default)]
pub(super) struct Scope {
    /// Each with its table's alias and its name.
    pub(super) columns: Vec<(String, String, Item)>,
    /// The GROUP BY expressions that are more than a field: as written, as translated, and the name for results.
    pub(super) groups: Vec<(Vec<Token>, String, String)>,
}

impl Item {
    /// For a field, or a member of one, at this path. Flink's JSON formats read a time in whole seconds.
    pub(super) fn declared(path: String, declared: &Declared, from_json: bool) -> Item {
        let member = |(name, member): &(String, Declared)| {
            (name.clone(), Item::declared(format!("{path}.{}", quote_name(name)), member, from_json))
        };
        match &declared.members {
            Some(members) => Item::Row(members.iter().map(member).collect(), Some(path)),
            None if from_json && matches!(declared.sql.parse(), Ok(Type::Time(_))) => {
                Item::Scalar(format!("CAST({path} AS TIME(0))"))
            }
            None => Item::Scalar(path),
        }
    }

    pub(super) fn unsupported(clause: impl std::fmt::Display, why: &str) -> Item {
        Item::Unsupported(refuse::<()>(clause, why).expect_err("it always fails"))
    }

    fn members(&self) -> Vec<(&str, &Item)> {
        match self {
            Item::Row(members, _) => members.iter().map(|(name, item)| (name.as_str(), item)).collect(),
            _ => Vec::new(),
        }
    }

    pub(super) fn sql(&self, clause: impl std::fmt::Display) -> Result<&str> {
        match self {
            Item::Scalar(sql) | Item::Row(_, Some(sql)) => Ok(sql),
            Item::Row(_, None) => refuse(clause, "A ROW can only fill a family."),
            Item::Unsupported(error) => Err(error.clone()),
        }
    }
}

/// In parentheses, unless it is a name or a call.
pub(super) fn operand(sql: &str) -> String {
    let is_atom = tokenize(sql).is_ok_and(|tokens| {
        let mut rest = Sql::new(&tokens);
        let (is_negated, ..) = (rest.eat("NOT"), rest.path(), rest.group());
        rest.is_empty() && !is_negated
    });
    if is_atom { sql.to_owned() } else { format!("({sql})") }
}

/// Flink also finds a name inside ROWs, so `u.level` may stand for `u.info.level`. The outermost match wins.
fn member<'a>(mut level: Vec<(&'a str, &'a Item)>, name: &str) -> Option<&'a Item> {
    while !level.is_empty() {
        if let Some((_, item)) = level.iter().find(|(found, _)| *found == name) {
            return Some(item);
        }
        level = level.into_iter().flat_map(|(_, item)| item.members()).collect();
    }
    None
}

impl Scope {
    fn find(&self, path: &[String]) -> Option<Item> {
        let column = |table: Option<&String>, name| {
            let of_table = self.columns.iter().filter(|column| table.is_none_or(|alias| *alias == column.0));
            member(of_table.map(|(_, name, item)| (name.as_str(), item)).collect(), name)
        };
        let qualified = path.get(1).and_then(|name| Some((column(Some(&path[0]), name)?, 2)));
        let (column, used) = qualified.or_else(|| Some((column(None, &path[0])?, 1)))?;
        let inner = path[used..].iter().try_fold(column, |item, name| match item {
            Item::Unsupported(_) => Some(item),
            _ => member(item.members(), name),
        });
        inner.cloned()
    }

    /// A column, a ROW constructor, or any other expression.
    pub(super) fn item(&self, whole: Sql<'_>, depth: usize) -> Result<Item> {
        let mut sql = whole;
        if let Some(item) =
            sql.path().filter(|_| sql.is_empty() && self.groups.is_empty()).and_then(|path| self.find(&path))
        {
            return Ok(item);
        }
        let mut sql = whole;
        let (is_row, is_cast) = (sql.eat("ROW"), sql.eat("CAST"));
        match sql.group().filter(|_| sql.is_empty() && depth < crate::limits::NESTING) {
            Some(inside)
                if is_cast
                    && let Some((row, to)) = inside.split_once("AS")
                    && let Some(members) = Declared::read(to, 0)?.members =>
            {
                let Item::Row(parts, _) = self.item(row, depth + 1)? else {
                    return refuse(whole, "Only a ROW can be cast to one.");
                };
                let cast = |((_, part), (name, to)): (&(String, Item), (String, Declared))| {
                    Ok((name, Item::Scalar(format!("CAST({} AS {})", part.sql(whole)?, to.sql))))
                };
                Ok(Item::Row(parts.iter().zip(members).map(cast).collect::<Result<_>>()?, None))
            }
            Some(inside) if is_row || (!is_cast && inside.split(",").len() > 1) => {
                let parts = inside.split(",").into_iter().map(|part| Ok((String::new(), self.item(part, depth + 1)?)));
                Ok(Item::Row(parts.collect::<Result<_>>()?, None))
            }
            _ => self.expression(whole).map(Item::Scalar),
        }
    }

    pub(super) fn expression(&self, whole: Sql<'_>) -> Result<String> {
        let (mut sql, mut out, mut previous) = (whole, String::new(), None);
        while let Some(token) = sql.peek_any() {
            let mut ahead = sql;
            let names_no_column = matches!(previous, Some(&Token::Period | &Token::SingleQuotedString(_)))
                || previous.is_some_and(|word: &Token| word.to_string().eq_ignore_ascii_case("AS"));
            match token {
                Token::Whitespace(_) => {}
                _ if let Some(text) = self.take_grouped(&mut ahead)? => {
                    (out, sql, previous) = (out + &text, ahead, None)
                }
                Token::Word(_) if !names_no_column && let Some(text) = self.take_column(&mut ahead, whole)? => {
                    (out, sql, previous) = (out + &text, ahead, None)
                }
                _ => previous = Some(token),
            }
            if sql.peek_any().is_some_and(|next| std::ptr::eq(next, token)) {
                out.extend(sql.take_any().map(ToString::to_string));
            }
            if out.len() > LONGEST_EXPRESSION {
                return refuse(whole, "With its columns written out, it is longer than 16 KiB.");
            }
        }
        Ok(out.trim().to_owned())
    }

    fn take_column(&self, sql: &mut Sql<'_>, clause: Sql<'_>) -> Result<Option<String>> {
        let mut ahead = *sql;
        let Some(path) = ahead.path() else { return Ok(None) };
        let text = match (path[0].to_uppercase().as_str(), ahead.peek()) {
            ("TUMBLE_START" | "HOP_START", Some(Token::LParen)) => ahead.group().map(|_| "window_start".into()),
            ("TUMBLE_END" | "HOP_END", Some(Token::LParen)) => ahead.group().map(|_| "window_end".into()),
            // A function, or the type of a literal.
            (_, Some(Token::LParen | Token::SingleQuotedString(_))) => None,
            _ => self
                .find(&path)
                .map(|item| item.sql(clause).map(|sql| self.name_of_group(sql).unwrap_or_else(|| operand(sql))))
                .transpose()?,
        };
        Ok(text.inspect(|_| *sql = ahead))
    }

    fn name_of_group(&self, translated: &str) -> Option<String> {
        self.groups.iter().find(|group| group.1 == translated).map(|group| group.2.clone())
    }

    /// A group's expression becomes its name, except inside an aggregate, which is about the records.
    fn take_grouped(&self, sql: &mut Sql<'_>) -> Result<Option<String>> {
        let mut ahead = *sql;
        if !self.groups.is_empty() && AGGREGATES.iter().any(|name| ahead.eat(name)) && ahead.group().is_some() {
            let _filter = ahead.eat("FILTER").then(|| ahead.group());
            let records = Scope { columns: self.columns.clone(), groups: Vec::new() };
            return records.expression(std::mem::replace(sql, ahead).until(ahead)).map(Some);
        }
        Ok(self.groups.iter().find(|group| sql.eat_tokens(Sql::new(&group.0))).map(|group| group.2.clone()))
    }
}
