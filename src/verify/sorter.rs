//! Sorts any number of rows in bounded memory, apart for each unit.

use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::Context;

use crate::spill::{Merge, Run, SpillFile, Spilled};

pub(super) struct Sorter {
    folder: PathBuf,
    most_bytes: usize,
    pending: HashMap<usize, Vec<Spilled>>,
    bytes: usize,
    file: SpillFile,
    runs: HashMap<usize, Vec<Run>>,
}

impl Sorter {
    pub(super) fn new(folder: PathBuf, most_bytes: usize) -> Sorter {
        Sorter {
            folder,
            most_bytes,
            pending: HashMap::new(),
            bytes: 0,
            file: SpillFile::default(),
            runs: HashMap::new(),
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.pending.is_empty() && self.runs.is_empty()
    }

    pub(super) fn push(&mut self, unit: usize, row: Spilled) -> anyhow::Result<()> {
        self.bytes += row.edit.size() + size_of::<Spilled>();
        self.pending.entry(unit).or_default().push(row);
        if self.bytes > self.most_bytes { self.spill() } else { Ok(()) }
    }

    pub(super) fn spill(&mut self) -> anyhow::Result<()> {
        for (unit, mut rows) in self.pending.drain() {
            rows.sort_by_cached_key(|row| row.edit.key_prefix());
            for alike in rows.chunk_by_mut(|a, b| a.edit.key_prefix() == b.edit.key_prefix()) {
                alike.sort_by(|a, b| (a.edit.key(), a.order).cmp(&(b.edit.key(), b.order)));
            }
            let rows = rows.iter().map(|row| Spilled { edit: &row.edit, order: row.order, label: row.label });
            let run = self
                .file
                .append(rows, &self.folder)
                .with_context(|| format!("cannot spill to {:?}. Choose another --spill-folder", self.folder))?;
            self.runs.entry(unit).or_default().push(run);
        }
        self.bytes = 0;
        Ok(())
    }

    /// All the unit's rows so far.
    pub(super) fn merge(&mut self, unit: usize) -> anyhow::Result<Merge> {
        self.spill()?;
        Ok(Merge::of(self.runs.get(&unit).into_iter().flatten(), &[])?)
    }
}
