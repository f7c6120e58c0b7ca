//! Walks a unit's folded rows and its stored rows together.

use std::sync::Arc;

use anyhow::Context;
use itertools::Itertools;
use tokio::sync::mpsc;

use super::fold::Folded;
use super::sorter::Sorter;
use super::{Doubt, Fault, Judge, Options, Unit, Verdict, Verification};
use crate::changelog::Format;
use crate::clients::patiently;
use crate::edit::{Cell, Kind, RowEdit, Target};
use crate::hbase::{self, Store, StoredCell};
use crate::mapping::OnDelete;
use crate::spill::{Merge, Spilled};
use crate::trouble;

const PAGE_ROWS: usize = 5000;
const ROWS_PER_GET: usize = 500;
const CLOCK_SKEW: i64 = 600_000;

/// Each row comes with its latest timestamp.
type Pages = mpsc::Sender<trouble::Result<Vec<(RowEdit, i64)>>>;

/// Sends the rows with these keys, or else all, in order.
async fn read_table(store: Arc<dyn Store>, target: Arc<Target>, keys: Option<Vec<Vec<u8>>>, pages: Pages) {
    let (table, layout, reader) = (&target.table, &target.layout, store.reader());
    let row =
        |cells: &Vec<StoredCell>| hbase::stored_row(layout, cells).zip(cells.iter().map(|cell| cell.timestamp).max());
    let pack = |rows: Vec<_>| rows.iter().filter_map(row).collect();
    if let Some(keys) = keys {
        for batch in keys.iter().map(Vec::as_slice).collect_vec().chunks(ROWS_PER_GET) {
            let _ = pages.send(patiently(|| reader.get(table, layout, batch)).await.map(pack)).await;
        }
        return;
    }
    let mut next = Some(Vec::new());
    while let Some(from) = next.take().filter(|_| !pages.is_closed()) {
        let page = patiently(|| reader.scan(table, layout, &from, PAGE_ROWS)).await;
        let _ = pages.send(page.map(|page| (next = page.next, pack(page.rows)).1)).await;
    }
}

/// Each partition's net edit of the row.
fn take_row(rows: &mut Merge, key: &[u8]) -> std::io::Result<Vec<RowEdit>> {
    let mut net: Vec<Spilled> = Vec::new();
    while let Some(row) = rows.take_if(|next| next == key)? {
        match net.iter_mut().find(|earlier| earlier.label == row.label) {
            Some(earlier) => earlier.edit = earlier.edit.then(row.edit),
            None => net.push(row),
        }
    }
    Ok(net.into_iter().map(|row| row.edit).collect())
}

impl Verification<'_> {
    /// Returns the rows that seem wrong, as patches labelled by their fault. The order is 1 if no record names the row.
    pub(super) fn compare(&mut self, folded: &mut Folded) -> anyhow::Result<Sorter> {
        let mut suspects = self.sorter();
        // An index may tell of rows that must go.
        for unit in self.units_in_use().into_iter().sorted_by_key(|&unit| !self.units[unit].is_index) {
            let (table, rows_before) = (self.units[unit].target.table.clone(), self.summary.rows);
            self.compare_unit(unit, folded, &mut suspects).with_context(|| format!("table {table}"))?;
            self.units[unit].rows = self.summary.rows - rows_before;
        }
        Ok(suspects)
    }

    fn compare_unit(&mut self, index: usize, folded: &mut Folded, suspects: &mut Sorter) -> anyhow::Result<()> {
        let (unit, clients, progress) = (&self.units[index], self.clients, &self.options.progress);
        let judge =
            judge_of(unit, self.options, &clients.runtime.block_on(super::repair::describe(clients, &unit.target))?);
        if !judge.looked_up.is_empty() {
            let columns = judge.looked_up.iter().map(|&column| &unit.target.layout.listed[column]).join(", ");
            self.summary
                .notes
                .push(format!("table {}: the looked-up columns {columns} are not judged", unit.target.table));
        }
        progress.reset();
        progress.unset_length();
        progress.set_message(format!("table {}", unit.target.table));
        let is_wanted = |key: &[u8]| !self.options.letters_only || folded.lettered.contains(&(index, key.to_vec()));
        let keys = self
            .options
            .letters_only
            .then(|| folded.lettered.iter().filter(|(of, _)| *of == index).map(|(_, key)| key.clone()).collect());
        let (sender, mut pages) = mpsc::channel(4);
        clients.runtime.spawn(read_table(Arc::clone(&clients.store), Arc::clone(&unit.target), keys, sender));

        let mut wrong_index_rows = self.sorter();
        let mut judge_row = |edits: Vec<RowEdit>, stored: Option<&(RowEdit, i64)>| {
            let predates = edits.is_empty() && stored.is_some_and(|stored| stored.1 < unit.oldest_record);
            let stored = stored.map(|stored| &stored.0);
            self.summary.rows += u64::from(stored.is_some() || edits.iter().any(RowEdit::has_cells));
            let doubt = match judge.judge(&edits, stored) {
                Verdict::Right => None,
                Verdict::Wrong { .. } if predates => Some(Doubt::OlderThanTopic),
                Verdict::Wrong { fault, patch, doubt_of_rest } => {
                    if let Some(stored) = stored.filter(|_| unit.is_index) {
                        let is_due =
                            |cell: &Cell| edits.iter().flat_map(RowEdit::cells).any(|due| due.value == cell.value);
                        let edit = stored.with_cells(Kind::Replace, stored.cells().filter(|cell| !is_due(cell)));
                        wrong_index_rows.push(index, Spilled { edit, order: 0, label: 0 })?;
                    }
                    suspects
                        .push(index, Spilled { edit: patch, order: edits.is_empty().into(), label: fault as u32 })?;
                    doubt_of_rest
                }
                Verdict::Unsure(doubt) => Some(doubt),
            };
            doubt.into_iter().for_each(|doubt| *self.summary.not_judged.entry(doubt).or_default() += 1);
            anyhow::Ok(())
        };
        let mut rows = folded.rows.merge(index)?;
        // `None` comes last, for the rows after the table's last one.
        let stored_rows = std::iter::from_fn(|| pages.blocking_recv()).flatten_ok().map_ok(Some).chain([Ok(None)]);
        for stored in stored_rows {
            let stored = stored?;
            while let Some(key) = rows
                .next_key()
                .filter(|&key| stored.as_ref().is_none_or(|stored| key < stored.0.key()))
                .map(<[u8]>::to_vec)
            {
                let edits = take_row(&mut rows, &key)?;
                if is_wanted(&key) {
                    judge_row(edits, None)?;
                }
            }
            stored.iter().try_for_each(|stored| judge_row(take_row(&mut rows, stored.0.key())?, Some(stored)))?;
            progress.inc(1);
        }
        self.leave_indexed_rows(index, wrong_index_rows, folded)
    }
}

fn judge_of<'a>(unit: &'a Unit, options: &Options, table: &hbase::TableInfo) -> Judge<'a> {
    let mapping = &unit.mapping;
    // Compaction leaves a live row its last record only if each Kafka key is one row, and a delete removes the row.
    let has_key_per_row = matches!(mapping.decoding.format, Format::Debezium | Format::DebeziumFlat | Format::Upsert);
    let survives_compaction = has_key_per_row && mapping.on_delete == OnDelete::Delete && !unit.has_unapplied;
    // A cell is stamped after its record was produced, give or take the producer's clock.
    let may_have_passed = |ttl_seconds: i32| {
        crate::daemon::now() + CLOCK_SKEW - i64::from(ttl_seconds) * 1000 > unit.oldest_record || ttl_seconds == 0
    };
    // To apply a letter is to make its lookups now.
    let is_unjudged = |column| !options.letters_only && !unit.is_index && mapping.uses_lookups(column);
    let lookups_explain = |&fault: &Fault| match fault {
        // A record that is left out now removes nothing, so an earlier one would come back.
        Fault::Different => mapping.decoding.format == Format::Json,
        Fault::Missing | Fault::Extra => !options.letters_only,
    };
    Judge {
        layout: &unit.target.layout,
        knows_all_rows: unit.has_whole_history && (survives_compaction || !unit.has_gaps),
        knows_all_cells: unit.has_whole_history && !unit.has_gaps,
        lookups_explain: Fault::ALL
            .into_iter()
            .filter(|_| mapping.rows_depend_on_lookups())
            .filter(lookups_explain)
            .collect(),
        looked_up: mapping.columns.iter().positions(is_unjudged).collect(),
        families_with_ttl: unit
            .target
            .layout
            .families()
            .into_iter()
            .filter(|&family| {
                table.families[family].ttl_seconds.is_some_and(may_have_passed) && !options.revive_expired
            })
            .map(Into::into)
            .collect(),
    }
}
