//! `[[topic.lookup]]`: a dimension table, and how its rows are cached.

use std::time::Duration;

use toml::Value;

use super::mapping::{column_name, encoding, expression, salt};
use super::section::Section;
use super::values::{self, Parsed, choice};
use crate::edit::{ColumnName, Layout};
use crate::expr::Slots;
use crate::mapping::{CacheMode, CacheSettings, Lookup};
use crate::value::Type;

/// Declares its columns in `slots`, where the lookups after it and the entry's own expressions find them.
pub(super) fn read(mut section: Section<'_>, earlier: &[String], slots: &mut Slots) -> Option<Lookup> {
    let alias = section.require("as", "\"u\"", |value| alias(value, earlier));
    let table = section.require("table", "\"dim:user\"", |value| values::word(value)?.parse());
    let row_key =
        section.require("row_key", "\"user_id\"", |value| values::list(value, |part| expression(part, slots)));
    let (salt, encoding) = (salt(&mut section), encoding(&mut section));
    let columns = section
        .section("columns")
        .each(|name, value| Ok((column_name(name)?, values::string(value)?.parse::<Type>()?)));
    if columns.is_empty() {
        section.problem("columns", "names none. Add for example columns = { \"info:name\" = \"STRING\" }");
    }
    let inner = section.take("on_missing", |value| choice(value, &[("null", false), ("skip", true)])).unwrap_or(false);
    let (cache, alias) = (cache(&mut section), alias?);
    let declare = |(column, of_type): (ColumnName, Type)| {
        let name = format!("{alias}.{}.{}", column.family, column.qualifier);
        slots.declare(&name, of_type);
        (column, slots.intern(&name))
    };
    let (listed, slots) = columns.into_iter().map(declare).unzip();
    Some(Lookup {
        alias,
        table: table?,
        row_key: row_key?,
        salt,
        encoding,
        layout: Layout { family: None, listed },
        slots,
        inner,
        cache,
    })
}

fn alias(value: Value, earlier: &[String]) -> Parsed<String> {
    match values::word(value)? {
        name if earlier.contains(&name) || name.eq_ignore_ascii_case("meta") => {
            Err(format!("{name:?} is taken. Choose another name"))
        }
        name if name.chars().all(|c| c.is_alphanumeric() || c == '_') => Ok(name),
        _ => Err("must be a name of letters, digits and _".into()),
    }
}

fn cache(section: &mut Section<'_>) -> CacheSettings {
    let modes = [("lru", CacheMode::Lru), ("none", CacheMode::None), ("all", CacheMode::All)];
    let mode = section.take("cache", |value| choice(value, &modes)).unwrap_or(CacheMode::Lru);
    let rows = section.take("cache_rows", |value| values::number(value, 1..=u32::MAX)).unwrap_or(200_000) as usize;
    let ttl = section.take("cache_ttl", values::duration).unwrap_or(Duration::from_secs(120));
    let missing_ttl = section.take("cache_missing_ttl", values::duration).unwrap_or(ttl.min(Duration::from_secs(10)));
    let has_version = section.has("cache_version");
    let mut cell = section.section("cache_version");
    let version = has_version.then(|| {
        let column = cell.require("column", "\"info:version\"", |value| column_name(&values::word(value)?));
        cell.require("row", "\"_version\"", values::word).zip(column)
    });
    for key in ["cache_rows", "cache_ttl", "cache_missing_ttl", "cache_version"] {
        section.only_with(key, mode != CacheMode::None, "a cache");
    }
    CacheSettings { mode, rows, ttl, missing_ttl, version: version.flatten() }
}
