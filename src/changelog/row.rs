//! A source row: its fields, still as JSON.

use std::borrow::Cow;
use std::cell::OnceCell;

use super::Placeholder;
use crate::bad_record::Result;
use crate::json::{self, Object};
use crate::value::{Members, Type};

#[derive(Clone)]
pub struct Field<'a> {
    pub name: Cow<'a, str>,
    pub json: &'a str,
    /// The type that the record's own schema gives it.
    pub schema: Option<&'a Type>,
    /// The source left the value out because it did not change.
    pub unchanged: bool,
    /// Expressions may use it, but it is no column of the source.
    pub added: bool,
}

pub type Row<'a> = Vec<Field<'a>>;

impl<'a> Field<'a> {
    pub(super) fn new(name: Cow<'a, str>, json: &'a str, schema: Option<&'a Type>) -> Self {
        Field { name, json, schema, unchanged: false, added: false }
    }
}

pub(super) fn row<'a>(object: Object<'a>, schema: Option<&'a Members>) -> Result<Row<'a>> {
    object.refuse_repeated_names()?;
    let field = |(position, (name, json)): (usize, (Cow<'a, str>, &'a str))| {
        let schema = schema.and_then(|members| members.find(&name, position));
        Field::new(name, json, schema)
    };
    Ok(object.0.into_iter().enumerate().map(field).collect())
}

/// As `row`, and marks the fields that hold Debezium's placeholder.
pub(super) fn debezium_row<'a>(
    object: Object<'a>,
    schema: Option<&'a Members>,
    placeholder: &Placeholder,
) -> Result<Row<'a>> {
    let mut row = row(object, schema)?;
    row.iter_mut().for_each(|field| field.unchanged = placeholder.matches(field.json));
    Ok(row)
}

/// The row before an update that lists the old values of the changed columns.
pub(super) fn undo<'a>(after: &Row<'a>, old: &Object<'a>) -> Row<'a> {
    let mut before = after.clone();
    // Both come in the table's order, so one pass usually finds them all.
    let mut next = 0;
    for (name, json) in &old.0 {
        match (next..before.len()).chain(0..next).find(|&at| before[at].name == *name) {
            Some(at) => (before[at].json, next) = (json, at + 1),
            None => before.push(Field::new(name.clone(), json, None)),
        }
    }
    before
}

/// A `before` image. Most mappings never need Debezium's, so it is parsed on demand.
pub(super) struct LazyRow<'a> {
    unread: Option<(&'a str, Option<&'a Members>, &'a Placeholder)>,
    row: OnceCell<Result<Row<'a>>>,
}

impl<'a> LazyRow<'a> {
    pub(super) fn new(json: &'a str, schema: Option<&'a Members>, placeholder: &'a Placeholder) -> Self {
        Self { unread: Some((json, schema, placeholder)), row: OnceCell::new() }
    }

    pub(super) fn ready(row: Row<'a>) -> Self {
        Self { unread: None, row: Ok(row).into() }
    }

    pub(super) fn read(&self) -> Result<&[Field<'a>]> {
        let parse = || {
            let (json, schema, placeholder) = self.unread.expect("a row is ready or unread");
            debezium_row(json::parse(json)?, schema, placeholder)
        };
        self.row.get_or_init(parse).as_deref().map_err(Clone::clone)
    }
}
