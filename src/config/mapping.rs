//! The keys of a `[[topic]]` entry that decide its rows and cells.

use toml::Value;

use super::section::Section;
use super::values::{self, Parsed, choice};
use crate::changelog::Format;
use crate::edit::{ColumnName, Layout};
use crate::expr::{Expression, Meta, Slots};
use crate::limits;
use crate::mapping::{Mapping, OldKey, OnDelete};
use crate::value::{Decimals, Encoding};

pub(super) fn read(section: &mut Section<'_>, max_cell_size: usize) -> Option<Mapping> {
    let format = section
        .require("format", "\"debezium\"", |value| choice(value, &Format::ALL.map(|format| (format.name(), format))));
    let mut slots = Slots::default();
    slots.time_zone = section.take("time_zone", values::time_zone).flatten();
    section
        .section("types")
        .each(|field, value| values::string(value)?.parse().map(|declared| slots.declare(field, declared)));
    let decimals =
        section.take("decimals", |value| choice(value, &[("base64", Decimals::Base64), ("string", Decimals::String)]));

    let row_key = section.take("row_key", |value| row_key(value, format, &mut slots)).unwrap_or_default();
    let old_key = section.take("old_key", |value| choice(value, &[("before", OldKey::Before)]));
    section.only_with(
        "old_key",
        format.is_none_or(|format| format == Format::Debezium),
        "format = \"debezium\", which has `before` images",
    );
    let salt = section.take("salt", |value| values::number(value, 2..=65_536));
    let filter = section.take("where", |value| expression(value, &mut slots));

    section.require_one_of(&["family", "columns"]);
    section.only_with("exclude", section.has("family"), "`family`");
    let family = section.take("family", |value| family(&values::word(value)?));
    let excluded =
        section.take("exclude", values::names).unwrap_or_default().iter().map(|field| slots.intern(field)).collect();
    let (mut listed, columns): (Vec<_>, Vec<_>) = columns(section, &mut slots).into_iter().unzip();

    let on_delete = [("delete", OnDelete::Delete), ("soft", OnDelete::Soft), ("ignore", OnDelete::Ignore)];
    let on_delete = section.take("on_delete", |value| choice(value, &on_delete)).unwrap_or(OnDelete::Delete);
    listed.extend(soft_delete_column(section, on_delete, family.as_deref(), &listed));

    let flink = section.take("encoding", |value| choice(value, &[("text", false), ("flink", true)]));
    section.only_with("null_string", flink == Some(true), "encoding = \"flink\"");
    let null_string = section.take("null_string", values::string).unwrap_or_else(|| "null".into());
    let ignore_null_fields = section.take("ignore_null_fields", values::boolean).unwrap_or(false);
    let ignore_truncate =
        section.take("on_truncate", |value| choice(value, &[("halt", false), ("ignore", true)])).unwrap_or(false);
    Some(Mapping {
        format: format?,
        slots,
        decimals,
        row_key,
        old_key,
        salt,
        filter,
        layout: Layout { family, listed },
        columns,
        excluded,
        encoding: if flink == Some(true) { Encoding::Flink { null_string } } else { Encoding::Text },
        ignore_null_fields,
        on_delete,
        ignore_truncate,
        max_cell_size,
    })
}

fn expression(value: Value, slots: &mut Slots) -> Parsed<Expression> {
    Expression::compile(&values::word(value)?, slots)
}

fn row_key(value: Value, format: Option<Format>, slots: &mut Slots) -> Parsed<Vec<Expression>> {
    let parts = values::list(value, |part| expression(part, slots))?;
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

fn column_name(name: &str) -> Parsed<ColumnName> {
    match name.split_once(':') {
        Some((in_family, qualifier)) if qualifier.len() <= limits::NAME_BYTES => {
            Ok(ColumnName { family: family(in_family)?, qualifier: qualifier.into() })
        }
        _ => Err("a column is written \"family:qualifier\", in quotes".into()),
    }
}

fn columns(section: &mut Section<'_>, slots: &mut Slots) -> Vec<(ColumnName, Expression)> {
    let mut written = 0;
    let columns = section.section("columns").each(|name, value| {
        written += 1;
        Ok((column_name(name)?, expression(value, slots)?))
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
