//! One entry's share of a flush.

use std::ops::Range;
use std::sync::Arc;

use itertools::Itertools;

use super::{Mutation, RowEdit, Target};

/// The rows of one entry that are still to be written, sorted by key.
pub struct Batch {
    pub target: Arc<Target>,
    pub stamp: i64,
    pub rows: Vec<RowEdit>,
}

impl Batch {
    /// One batch for each target that has rows, in the targets' order. No two edits may be of the same row.
    pub fn sorted(rows: impl Iterator<Item = RowEdit>, targets: &[Arc<Target>], stamp: i64) -> Vec<Batch> {
        // Most comparisons end in the prefix, without a visit to the row's own allocation.
        let mut keyed = rows.map(|edit| ((edit.target(), edit.key_prefix()), edit)).collect_vec();
        keyed.sort_unstable_by(|a, b| a.0.cmp(&b.0).then_with(|| a.1.key().cmp(b.1.key())));
        let by_target = keyed.into_iter().chunk_by(|((target, _), _)| *target);
        let batch = |(target, rows): (usize, _)| Batch {
            target: Arc::clone(&targets[target]),
            stamp,
            rows: Iterator::map(rows, |(_, edit)| edit).collect(),
        };
        by_target.into_iter().map(batch).collect()
    }
    #[inline]
    pub fn mutations<'a>(&'a self, row: &'a RowEdit, emit: impl FnMut(Mutation<'a>)) {
        self.target.layout.mutations(row, self.stamp, emit);
    }

    /// Cuts a run of rows into requests, each with its rough size. One row is never cut.
    pub fn cut(
        &self,
        mut rest: Range<usize>,
        most_rows: usize,
        most_bytes: usize,
    ) -> impl Iterator<Item = (Range<usize>, usize)> {
        std::iter::from_fn(move || {
            let (start, mut bytes) = (rest.start, 0);
            while bytes < most_bytes
                && rest.start - start < most_rows
                && let Some(row) = rest.next()
            {
                bytes += self.wire_size(&self.rows[row]);
            }
            (rest.start > start).then_some((start..rest.start, bytes))
        })
    }

    /// A rough measure that counts the key, which every cell repeats.
    fn wire_size(&self, row: &RowEdit) -> usize {
        let cells =
            if self.target.layout.family.is_some() { row.cells().count() + 1 } else { self.target.layout.listed.len() };
        row.size() + cells * (row.key().len() + 40)
    }

    /// Drops the rows that HBase has acknowledged, so that a retry sends only the others.
    pub fn drop_written(&mut self, written: impl IntoIterator<Item = usize>) {
        let mut keep = vec![true; self.rows.len()];
        written.into_iter().for_each(|row| keep[row] = false);
        let mut keep = keep.into_iter();
        self.rows.retain(|_| keep.next().unwrap_or(true));
    }
}
