//! The flushes that await a load, as sorted runs on the local disk.

use std::cmp::Reverse;
use std::io;
use std::path::Path;
use std::sync::Arc;

use crate::edit::{Batch, Mutation, RowEdit, TableName, Target};
use crate::hbase::TableInfo;
use crate::spill::{Merge, READ_BUFFER, Run, SpillFile, Spilled};

/// A merge keeps a buffer and a row of each run in memory.
const MOST_RUNS: usize = 2000;
const MOST_MERGE_BYTES: usize = 48 << 20;

#[derive(Default)]
pub struct Spill {
    file: SpillFile,
    runs: Vec<(Run, Arc<Target>, Arc<TableInfo>)>,
    /// By the label of their rows.
    targets: Vec<Arc<Target>>,
    merge_bytes: usize,
    /// The rows of the first run's table that sort before this are loaded.
    loaded_before: Vec<u8>,
    /// Since a region was last loaded.
    pub(super) refusals: u32,
}

impl Spill {
    pub(super) fn is_full(&self, most_bytes: u64) -> bool {
        self.file.length() >= most_bytes || self.runs.len() >= MOST_RUNS || self.merge_bytes >= MOST_MERGE_BYTES
    }

    pub(super) fn append(&mut self, batch: &Batch, table: &TableInfo, folder: &Path) -> io::Result<()> {
        let label = self.targets.len() as u32;
        let run =
            self.file.append(batch.rows.iter().map(|edit| Spilled { edit, order: batch.stamp, label }), folder)?;
        self.merge_bytes += READ_BUFFER + batch.rows.iter().map(RowEdit::size).max().unwrap_or(0);
        self.targets.push(Arc::clone(&batch.target));
        self.runs.push((run, Arc::clone(&batch.target), Arc::new(table.clone())));
        Ok(())
    }

    pub(super) fn next_table(&self) -> Option<TableName> {
        Some(self.runs.first()?.1.table.clone())
    }

    pub(super) fn finish_rows_before(&mut self, key: &[u8]) {
        (self.loaded_before, self.refusals) = (key.to_vec(), 0);
    }

    pub(super) fn finish_table(&mut self, table: &TableName) {
        self.runs.retain(|(_, target, _)| target.table != *table);
        self.finish_rows_before(&[]);
    }

    /// The table's rows that are not loaded yet.
    pub(super) fn rows(&self, table: &TableName) -> io::Result<Rows> {
        let runs = || self.runs.iter().filter(|(_, target, _)| target.table == *table);
        Ok(Rows {
            table: Arc::clone(&runs().next_back().expect("the table has a run").2),
            merge: Merge::of(runs().map(|(run, ..)| run), &self.loaded_before)?,
            targets: self.targets.clone(),
            group: Vec::new(),
        })
    }
}

/// The runs of one table, merged.
pub(super) struct Rows {
    table: Arc<TableInfo>,
    merge: Merge,
    targets: Vec<Arc<Target>>,
    /// Each entry's net edit of the row in hand, with its last stamp as the order.
    group: Vec<Spilled>,
}

impl Rows {
    pub(super) fn table_info(&self) -> Arc<TableInfo> {
        Arc::clone(&self.table)
    }

    pub(super) fn next_key(&self) -> Option<&[u8]> {
        self.merge.next_key()
    }

    /// Gives the next row's cells to `emit`, in the order of an HFile.
    pub(super) fn take_row(&mut self, mut emit: impl FnMut(&[u8], Mutation<'_>)) -> io::Result<()> {
        let target = |row: &Spilled| &self.targets[row.label as usize];
        self.group.clear();
        while let Some(row) =
            self.merge.take_if(|key| self.group.first().is_none_or(|first| first.edit.key() == key))?
        {
            match self.group.iter_mut().find(|earlier| Arc::ptr_eq(target(earlier), target(&row))) {
                Some(earlier) => *earlier = Spilled { edit: earlier.edit.then(row.edit), ..row },
                None => self.group.push(row),
            }
        }
        let mut cells = Vec::with_capacity(16);
        self.group.iter().for_each(|row| target(row).layout.mutations(&row.edit, row.order, |cell| cells.push(cell)));
        // Each family has a file of its own, so families need no order.
        cells.sort_unstable_by_key(|cell| (cell.qualifier, Reverse((cell.timestamp, cell.kind as u8))));
        cells.into_iter().for_each(|cell| emit(self.group[0].edit.key(), cell));
        Ok(())
    }
}
