//! Cells that are already in a table, and do not go with what the entry writes.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::sample::SampledRow;
use crate::cli::output::column_name;
use crate::edit::{Column, Target};
use crate::hbase::Read;
use crate::partition::LEASE;
use crate::trouble::Result;

const ROWS: usize = 200;

fn is_text(bytes: &[u8]) -> bool {
    str::from_utf8(bytes).is_ok_and(|text| text.chars().all(|c| !c.is_control() || c.is_ascii_whitespace()))
}

/// `fields` are those of the sampled records.
pub(super) async fn judge(
    store: &dyn Read,
    target: &Target,
    rows: &[&SampledRow],
    fields: &BTreeSet<String>,
) -> Result<Vec<String>> {
    let (table, layout) = (&target.table, &target.layout);
    let keys = rows.iter().map(|row| row.edit.key()).unique().take(ROWS).collect_vec();
    let mut stored = store.get(table, layout, &keys).await?;
    let mut next = Some(Vec::new());
    for _ in 0..20 {
        let Some(from) = next.filter(|_| stored.len() < keys.len() + ROWS) else { break };
        let page = store.scan(table, layout, &from, ROWS).await?;
        stored.extend(page.rows);
        next = page.next;
    }
    let by_column = stored
        .iter()
        .flatten()
        .filter_map(|cell| Some((layout.column(&cell.family, &cell.qualifier)?, cell)))
        .into_group_map_by(|(column, _)| layout.name(*column));
    let written = rows
        .iter()
        .flat_map(|row| row.edit.cells())
        .filter_map(|cell| Some((layout.name(cell.column), cell.value?)))
        .into_group_map();
    let (mut other_encoding, mut future, mut foreign) = (BTreeSet::new(), BTreeSet::new(), BTreeSet::new());
    for (name, cells) in by_column {
        let [theirs, ours] = [
            cells.iter().map(|(_, cell)| &cell.value[..]).collect_vec(),
            written.get(&name).cloned().unwrap_or_default(),
        ]
        .map(|values| {
            let values = values.into_iter().filter(|value| !value.is_empty());
            values.map(is_text).all_equal_value().ok()
        });
        other_encoding.extend(theirs.zip(ours).is_some_and(|(theirs, ours)| theirs != ours).then(|| column_name(name)));
        future.extend(
            cells.iter().any(|(_, cell)| cell.timestamp > crate::daemon::now() + 3 * LEASE).then(|| column_name(name)),
        );
        let is_unknown = matches!(cells[0].0, Column::Field(_))
            && !fields.is_empty()
            && !fields.contains(&*String::from_utf8_lossy(name.1));
        foreign.extend(is_unknown.then(|| column_name(name)));
    }
    let findings = [
        (
            other_encoding,
            "are stored in another encoding than the entry writes, so readers would meet both. Correct `encoding` or `types`",
        ),
        (
            future,
            "have cells dated in the future, which hide every write until then. Copy the rows to a new table, or empty this one and `rewind`",
        ),
        (
            foreign,
            "are no fields of the topic, and the entry's `family` would erase them. Use `columns`, or a family of its own",
        ),
    ];
    Ok(findings
        .into_iter()
        .filter(|(columns, _)| !columns.is_empty())
        .map(|(columns, what)| format!("the columns {} {what}", columns.iter().take(10).join(", ")))
        .collect())
}
