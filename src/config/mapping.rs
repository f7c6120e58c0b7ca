//! The keys of a `[[topic]]` entry that decide its rows and cells.

use std::sync::Arc;

use toml::Value;

use super::section::Section;
use super::values::{self, Parsed, choice};
use super::{RegistryConfig, decoding, lookup, window};
use crate::changelog::Format;
use crate::edit::{ColumnName, Layout};
use crate::expr::{Expression, Meta, Slots};
use crate::limits;
use crate::mapping::{Lookup, Mapping, OldKey, OnDelete};
use crate::value::{Decimals, Encoding};
use crate::window::Window;

pub(super) fn read(
    section: &mut Section<'_>,
    registry: Option<&RegistryConfig>,
    max_cell_size: usize,
) -> Option<Mapping> {
    let format = decoding::format(section);
    let source_table = source_table(section, format);
    let mut slots = Slots::default();
    slots.time_zone = section.take("time_zone", values::time_zone).flatten();
    section
        .section("types")
        .each(|field, value| values::string(value)?.parse().map(|declared| slots.declare(field, declared)));
    let decimals =
        section.take("decimals", |value| choice(value, &[("base64", Decimals::Base64), ("string", Decimals::String)]));
    let lookups = lookups(section, &mut slots);
    let filter = section.take("where", |value| expression(value, &mut slots));
    let mut window = window(section, format, &mut slots);

    // With a window, these are about its results. If it is wrong, they would only add false errors.
    let has_window = section.has("window");
    let mut compile = |value| match &mut window {
        Some(window) => window::result(value, window, &mut slots),
        None if has_window => Expression::compile("meta.topic", &mut slots),
        None => expression(value, &mut slots),
    };
    let row_key = section.take("row_key", |value| row_key(value, format, &mut compile)).unwrap_or_default();
    let (mut listed, columns): (Vec<_>, Vec<_>) = columns(section, &mut compile).into_iter().unzip();
    if row_key.iter().flat_map(Expression::inputs).any(|slot| lookups.iter().any(|lookup| lookup.slots.contains(slot)))
    {
        section.problem(
            "row_key",
            "uses a lookup, whose table can change, so a delete could miss its row. Use the record's own fields",
        );
    }

    section.require_one_of(&["family", "columns"]);
    section.only_with("exclude", section.has("family"), "`family`");
    let family = section.take("family", |value| family(&values::word(value)?));
    let excluded =
        section.take("exclude", values::names).unwrap_or_default().iter().map(|field| slots.intern(field)).collect();
    let on_delete = [("delete", OnDelete::Delete), ("soft", OnDelete::Soft), ("ignore", OnDelete::Ignore)];
    let on_delete = section.take("on_delete", |value| choice(value, &on_delete)).unwrap_or(OnDelete::Delete);
    listed.extend(soft_delete_column(section, on_delete, family.as_deref(), &listed));
    let ignore_null_fields = section.take("ignore_null_fields", values::boolean).unwrap_or(false);
    let ignore_truncate =
        section.take("on_truncate", |value| choice(value, &[("halt", false), ("ignore", true)])).unwrap_or(false);
    let can_remove = filter.is_some() || lookups.iter().any(|lookup| lookup.inner);
    let old_key = old_key(section, format, can_remove && ignore_null_fields && on_delete != OnDelete::Delete);
    let (salt, encoding) = (salt(section), encoding(section));
    Some(Mapping {
        decoding: decoding::read(section, format, &slots, registry)?,
        source_table,
        slots,
        decimals,
        row_key,
        old_key,
        salt,
        filter,
        layout: Layout { family, listed },
        columns,
        excluded,
        encoding,
        ignore_null_fields,
        on_delete,
        ignore_truncate,
        max_cell_size,
        lookups,
        window,
    })
}

fn source_table(section: &mut Section<'_>, format: Option<Format>) -> Option<regex::Regex> {
    section.only_with(
        "source_table",
        format.is_none_or(Format::has_envelope),
        "the formats debezium, canal, maxwell and ogg",
    );
    if format.is_some_and(Format::mixes_tables) {
        return section.require("source_table", r"'shop\.orders'", values::whole_name_regex);
    }
    section.take("source_table", values::whole_name_regex)
}

fn lookups(section: &mut Section<'_>, slots: &mut Slots) -> Vec<Arc<Lookup>> {
    section.only_with("lookup", !section.has("family"), "`columns`, which say where its values go");
    let mut aliases = Vec::new();
    let read = |section| lookup::read(section, &aliases, slots).inspect(|lookup| aliases.push(lookup.alias.clone()));
    section.sections("lookup").into_iter().filter_map(read).map(Arc::new).collect()
}

fn window(section: &mut Section<'_>, format: Option<Format>, slots: &mut Slots) -> Option<Window> {
    let settings = section.section("window");
    if !section.has("window") {
        return None;
    }
    section.only_with(
        "window",
        format.is_none_or(|format| format == Format::Json),
        "format = \"json\": a changelog takes rows back, which a closed window cannot",
    );
    section.only_with("window", section.has("row_key"), "a `row_key`, such as [\"user_id\", \"window_start\"]");
    for key in ["family", "lookup", "pattern", "on_delete", "sole_writer"] {
        section.only_with(key, false, "an entry that has no window");
    }
    window::read(settings, slots)
}

/// `inherits` says that a row can keep cells from an earlier one of its key, which a replay through the index could remove.
fn old_key(section: &mut Section<'_>, format: Option<Format>, inherits: bool) -> Option<OldKey> {
    let old_key =
        section.take("old_key", |value| choice(value, &[("before", OldKey::Before), ("index", OldKey::Index)]))?;
    let (applies, what) = match old_key {
        OldKey::Before => (
            format.is_none_or(Format::has_envelope),
            "format = \"debezium\", \"canal\", \"maxwell\" or \"ogg\", which have `before` images. Use \"index\"",
        ),
        OldKey::Index if inherits => {
            (false, "on_delete = \"delete\", where `ignore_null_fields` meets `where` or an inner join")
        }
        OldKey::Index => {
            (format.is_none_or(|format| format != Format::Json), "a changelog: in an append-only stream no row moves")
        }
    };
    section.only_with("old_key", applies, what);
    Some(old_key)
}

pub(super) fn salt(section: &mut Section<'_>) -> Option<u32> {
    section.take("salt", |value| values::number(value, 2..=65_536))
}

pub(super) fn encoding(section: &mut Section<'_>) -> Encoding {
    let flink = section.take("encoding", |value| choice(value, &[("text", false), ("flink", true)]));
    section.only_with("null_string", flink == Some(true), "encoding = \"flink\"");
    let null_string = section.take("null_string", values::string).unwrap_or_else(|| "null".into());
    if flink == Some(true) { Encoding::Flink { null_string } } else { Encoding::Text }
}

pub(super) fn expression(value: Value, slots: &mut Slots) -> Parsed<Expression> {
    Expression::compile(&values::word(value)?, slots)
}

fn row_key(
    value: Value,
    format: Option<Format>,
    compile: impl FnMut(Value) -> Parsed<Expression>,
) -> Parsed<Vec<Expression>> {
    let parts = values::list(value, compile)?;
    let meta = || parts.iter().flat_map(Expression::meta);
    if meta().next().is_none() && parts.iter().all(|part| part.inputs().is_empty()) {
        return Err(
            "uses no field, so every record would go to one row. Write field names without single quotes".into()
        );
    } else if format != Some(Format::Json)
        && meta().any(|meta| matches!(meta, Meta::Op | Meta::Offset | Meta::SourceTime))
    {
        return Err(
            "meta.op, meta.offset and meta.source_ts differ between a row's records, so a delete would miss its row"
                .into(),
        );
    }
    Ok(parts)
}

fn family(name: &str) -> Parsed<String> {
    let allowed = |c: char| !c.is_control() && !":/\\".contains(c);
    if (1..=127).contains(&name.len()) && !name.starts_with('.') && name.chars().all(allowed) {
        return Ok(name.to_owned());
    }
    Err(format!("{name:?} is no family name, which has 1 to 127 bytes, no : / or \\, and no dot at its start"))
}

pub(super) fn column_name(name: &str) -> Parsed<ColumnName> {
    match name.split_once(':') {
        Some((in_family, qualifier)) if qualifier.len() <= limits::NAME_BYTES => {
            Ok(ColumnName { family: family(in_family)?, qualifier: qualifier.into() })
        }
        _ => Err("a column is written \"family:qualifier\", in quotes".into()),
    }
}

fn columns(
    section: &mut Section<'_>,
    mut compile: impl FnMut(Value) -> Parsed<Expression>,
) -> Vec<(ColumnName, Expression)> {
    let mut written = 0;
    let columns = section.section("columns").each(|name, value| {
        written += 1;
        Ok((column_name(name)?, compile(value)?))
    });
    if section.has("columns") && written == 0 {
        section.problem("columns", "is empty. Add a line such as \"d:name\" = \"name\"");
    }
    columns
}

fn soft_delete_column(
    section: &mut Section<'_>,
    on_delete: OnDelete,
    family: Option<&str>,
    listed: &[ColumnName],
) -> Option<ColumnName> {
    let parse = |value| match column_name(&values::word(value)?)? {
        flag if listed.contains(&flag) => Err("is also in `columns`. Take it out there: the sink sets it".into()),
        flag => Ok(flag),
    };
    let soft = on_delete == OnDelete::Soft;
    section.only_with("soft_delete_column", soft, "on_delete = \"soft\"");
    if soft && section.has("columns") {
        return section.require("soft_delete_column", "\"info:is_deleted\"", parse);
    }
    let default = family.map(|family| ColumnName { family: family.into(), qualifier: "_deleted".into() });
    section.take("soft_delete_column", parse).or(default).filter(|_| soft)
}
