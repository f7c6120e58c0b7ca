//! Row keys that work, but collide or load one region.

use itertools::Itertools;

use super::sample::SampledRow;
use crate::changelog::Format;
use crate::expr::tokens::{Sql, tokenize};
use crate::mapping::Mapping;
use crate::value::Type;

const LONG_KEY_BYTES: usize = 100;
/// Fewer keys show no pattern.
const ENOUGH_KEYS: usize = 50;
const FIXED_WIDTH: [&str; 8] = ["MD5", "SHA1", "SHA256", "LPAD", "RPAD", "LEFT", "SUBSTRING", "DATE_FORMAT"];
const SPREAD: &str = "Set `salt`, or start `row_key` with a hash, and split the table to match";

/// Two neighbours in a concatenation, both of any length, with nothing between them.
pub(super) fn ambiguity(mapping: &Mapping) -> Option<String> {
    let varies = |part: &&Sql<'_>| {
        let mut rest = **part;
        let is_date =
            || mapping.slots.find(&part.to_string()).and_then(|slot| mapping.slots.declared(slot)) == Some(&Type::Date);
        rest.string().is_none() && !FIXED_WIDTH.iter().any(|name| rest.eat(name)) && !is_date()
    };
    mapping.row_key.iter().find_map(|expression| {
        let tokens = tokenize(expression.sql()).ok()?;
        let (whole, mut call) = (Sql::new(&tokens), Sql::new(&tokens));
        let parts = call.eat("CONCAT").then(|| call.group()).flatten().filter(|_| call.is_empty()).map_or_else(|| whole.split("||"), |parts| parts.split(","));
        let (first, second) = parts.iter().tuple_windows().find(|(a, b)| varies(a) && varies(b))?;
        Some(format!("`row_key` joins {:?} and {:?} with nothing between, so (1, 23) and (12, 3) share a row. List them, or add a separator", first.to_string(), second.to_string()))
    })
}

/// `starts` are the first keys of the table's regions.
pub(super) fn judge(rows: &[&SampledRow], mapping: &Mapping, starts: &[Vec<u8>]) -> Vec<String> {
    let (distinct, mut warnings) = (rows.iter().unique_by(|row| row.edit.key()).collect_vec(), Vec::new());
    if let Some(longest) =
        distinct.iter().map(|row| row.edit.key().len()).max().filter(|&length| length > LONG_KEY_BYTES)
    {
        warnings.push(format!("row keys have up to {longest} bytes, and every cell repeats its key. Keep them under {LONG_KEY_BYTES}, with a hash if need be"));
    }
    let has_own_keys = !mapping.decoding.format.mixes_tables() && mapping.decoding.format != Format::Json;
    let sources = rows
        .iter()
        .filter(|_| has_own_keys && !mapping.row_key.is_empty())
        .filter_map(|row| Some((row.edit.key(), row.record_key.as_ref()?)));
    let shared = sources.unique().duplicates_by(|(key, _)| *key).count();
    if shared > 0 {
        warnings.push(format!("{shared} sampled row key(s) come from several source keys, which overwrite each other. Add the source's key to `row_key`"));
    }
    if distinct.len() < ENOUGH_KEYS {
        return warnings;
    }
    let by_partition = distinct.iter().map(|row| (row.partition, row.edit.key())).into_group_map();
    let steps = by_partition.values().flat_map(|keys| keys.iter().tuple_windows().map(|(a, b)| a < b)).collect_vec();
    let rising = steps.iter().filter(|&&rises| rises).count();
    let hottest = distinct
        .iter()
        .counts_by(|row| starts.partition_point(|start| **start <= *row.edit.key()))
        .into_values()
        .max()
        .unwrap_or(0);
    let (share, fair) = (hottest as f64 / distinct.len() as f64, 1.0 / starts.len().max(1) as f64);
    if rising.max(steps.len() - rising) * 10 >= steps.len() * 9 {
        warnings.push(format!("row keys are monotonic, so all new rows go to one region. {SPREAD}"));
    } else if starts.len() > 1 && share > (3.0 * fair).clamp(0.25, 0.85) {
        warnings.push(format!(
            "row keys are lopsided: {:.0}% of them fall into one of its {} regions. {SPREAD}",
            share * 100.0,
            starts.len()
        ));
    }
    warnings
}
