//! Checks translated expressions and tells their types, from the declarations alone.

use super::query::Relation;
use super::source::Source;
use super::table::Declared;
use super::{Result, refuse};
use crate::bad_record;
use crate::expr::tokens::{Sql, tokenize};
use crate::expr::{Expression, Meta, Scope, Slots};
use crate::value::{Type, Value};

pub(super) struct Checker {
    slots: Slots,
    /// How many of the slots are no misspelt names.
    known: usize,
    /// The record's fields and the looked-up cells, each with its path.
    declarations: Vec<(Vec<String>, Declared)>,
    /// Aggregates do not compile by themselves. The finished configuration is checked anyway.
    is_windowed: bool,
}

impl<'a> Scope<'a> for Checker {
    fn field(&self, _: usize) -> bad_record::Result<Value<'a>> {
        Ok(Value::Null)
    }

    fn field_type(&self, slot: usize) -> Type {
        self.slots.declared(slot).cloned().unwrap_or(Type::Unknown)
    }

    fn meta(&self, _: Meta) -> Value<'a> {
        Value::Null
    }
}

impl Checker {
    pub(super) fn of(query: &Relation) -> Result<Checker> {
        let source = Source::of(&query.source)?;
        let fields = source.fields().map(|(name, declared)| (vec![name.into()], declared.clone()));
        let mut declarations: Vec<(Vec<String>, Declared)> = fields.collect();
        for join in &query.lookups {
            for (family, qualifier, declared) in join.table.cells()? {
                declarations.push((vec![join.alias.clone(), family.into(), qualifier.into()], declared.clone()));
            }
        }
        let mut slots = Slots::default();
        for (path, declared) in &declarations {
            // A type that the sink lacks matters only if the field is used.
            slots.declare(&path.join("."), declared.sql.parse().unwrap_or(Type::Unknown));
        }
        let is_windowed = query.window.is_some();
        if is_windowed {
            ["window_start", "window_end"].iter().for_each(|bound| slots.declare(bound, Type::Timestamp(Some(3))));
        }
        Ok(Checker { known: slots.count(), slots, declarations, is_windowed })
    }

    fn compile(&mut self, sql: &str) -> Result<Expression> {
        let compiled =
            Expression::compile(sql, &mut self.slots).or_else(|mistake| refuse(sql, mistake.replace('\n', "\n  ")))?;
        match compiled.inputs().iter().find(|&&slot| slot >= self.known) {
            Some(&slot) => {
                refuse(sql, format_args!("No table in its FROM has the column {:?}.", self.slots.name(slot)))
            }
            None => Ok(compiled),
        }
    }

    /// The fields that the expression uses.
    pub(super) fn inputs(&mut self, sql: &str) -> Result<Vec<&str>> {
        Ok(self.compile(sql)?.inputs().iter().map(|&slot| self.slots.name(slot)).collect())
    }

    /// Where the expression is just a field, or a member of one.
    fn declaration(&self, sql: &str) -> Option<&Declared> {
        let tokens = tokenize(sql).ok()?;
        let mut rest = Sql::new(&tokens);
        let path = rest.path().filter(|_| rest.is_empty())?;
        let (start, declared) = self.declarations.iter().find(|(start, _)| path.starts_with(start))?;
        path[start.len()..].iter().try_fold(declared, |row, name| {
            row.members.iter().flatten().find(|member| member.0 == *name).map(|member| &member.1)
        })
    }

    /// Flink casts what it inserts to the column's type.
    pub(super) fn cast(&mut self, sql: &str, to: &Declared) -> Result<String> {
        let wanted: Type = to.sql.parse().or_else(|mistake| refuse(&to.sql, mistake))?;
        let found = match self.compile(sql) {
            Err(_) if self.is_windowed => Type::Unknown,
            compiled => compiled?.type_in(self),
        };
        if to.changes_length(self.declaration(sql)) {
            return match to.sql.to_uppercase().starts_with("VARCHAR") {
                true => Ok(format!("CAST({sql} AS {})", to.sql)),
                false => refuse(
                    format_args!("{sql} as a {}", to.sql),
                    "Flink would pad or cut it. If it always fits, declare the column as STRING or BYTES.",
                ),
            };
        }
        // Flink keeps a time's milliseconds, whatever its precision.
        let is_alike = found == wanted || matches!((&found, &wanted), (Type::Time(Some(..=3)), Type::Time(_)));
        Ok(if is_alike { sql.to_owned() } else { format!("CAST({sql} AS {wanted})") })
    }
}
