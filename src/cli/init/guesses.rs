//! What only a person can decide is written as a comment, or with one.

use base64::prelude::{BASE64_STANDARD, Engine};
use itertools::Itertools;

use super::recognise::{Seen, Survey};
use crate::changelog::Format;
use crate::expr::tokens::quote_name;
use crate::toml_text::{Document, assignment};

/// The years 2000 to 2100.
const EPOCH_SECONDS: std::ops::Range<i64> = 946_684_800..4_102_444_800;

pub(super) fn write_key(out: &mut Document, survey: &Survey, format: Format) {
    if survey.keyed_rows == survey.rows {
        return out.comment("The row key is the source's own key. Set `row_key` for another.");
    }
    let id = survey.fields.keys().find(|name| name.eq_ignore_ascii_case("id"));
    match (survey.key_field(), id.or(survey.fields.keys().find(|name| name.to_lowercase().ends_with("id"))), format) {
        (Some(field), _, Format::Upsert) => {
            out.set("key_format", "raw");
            out.set("key_fields", field);
        }
        (_, _, Format::Json) => {
            out.comment(
                "Each record is a row of its own. To keep one row for each value of some fields, list those here.",
            );
            out.set("row_key", vec!["meta.partition", "meta.offset"]);
        }
        (_, guess, _) => {
            out.comment("The records name no key, so this is a GUESS. List the fields that identify a row.");
            out.set(
                "row_key",
                guess.map_or_else(
                    || survey.fields.keys().map(|name| quote_name(name)).collect_vec(),
                    |name| vec![quote_name(name)],
                ),
            );
            if format.has_envelope() && survey.tombstones > 0 {
                out.set("old_key", "before");
            }
        }
    }
}

pub(super) fn write_types(out: &mut Document, survey: &Survey, format: Format) {
    let untyped = survey
        .fields
        .iter()
        .filter(|(name, seen)| !seen.has_schema && !seen.values.is_empty() && !name.starts_with("__"));
    let guesses = untyped.filter_map(|(name, seen)| Some((name, guess(name, seen, format)?))).collect_vec();
    if guesses.iter().any(|(_, (of_type, _))| of_type.starts_with("DECIMAL")) {
        out.set("decimals", "base64");
    }
    if !guesses.is_empty() {
        out.section("[topic.types]");
        out.comment("Without a type, these fields are stored as they came. Uncomment those that are right.");
    }
    for (name, (of_type, sign)) in guesses {
        out.comment(format_args!("{}   # {sign}", assignment(name, of_type)));
    }
}

fn guess(name: &str, seen: &Seen, format: Format) -> Option<(&'static str, &'static str)> {
    let all_within = |range: std::ops::Range<i64>| {
        seen.values.iter().all(|json| json.parse().is_ok_and(|number| range.contains(&number)))
    };
    let in_unit = |per_second: i64| all_within(EPOCH_SECONDS.start * per_second..EPOCH_SECONDS.end * per_second);
    let is_short_base64 = |json: &String| {
        json.len() <= 26
            && json.starts_with('"')
            && BASE64_STANDARD.decode(json.trim_matches('"')).is_ok_and(|bytes| !bytes.is_empty())
    };
    let looks_encoded = |json: &String| json.contains(['=', '+', '/']);
    let names_a_day = ["date", "day", "_on", "birth", "born"].iter().any(|part| name.to_lowercase().contains(part));
    Some(match () {
        _ if format.is_debezium()
            && seen.values.iter().all(is_short_base64)
            && seen.values.iter().any(looks_encoded) =>
        {
            ("DECIMAL(18,2)", "looks like a base64 decimal: the scale must be the column's")
        }
        _ if in_unit(1_000) => ("TIMESTAMP(3)", "looks like epoch milliseconds"),
        _ if in_unit(1_000_000) => ("TIMESTAMP(6)", "looks like epoch microseconds"),
        _ if in_unit(1_000_000_000) => ("TIMESTAMP(9)", "looks like epoch nanoseconds"),
        _ if in_unit(1) => {
            ("BIGINT", "looks like epoch seconds: TO_TIMESTAMP_LTZ(field, 0) in `columns` converts them")
        }
        _ if names_a_day && all_within(-25_567..47_482) => ("DATE", "looks like days since 1970"),
        _ => return None,
    })
}
