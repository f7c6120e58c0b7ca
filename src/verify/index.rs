//! What an index adds to a verification: moves are replayed, and its stored rows tell of rows older than the topic.

use anyhow::Result;

use super::fold::Folded;
use super::sorter::Sorter;
use super::{Doubt, Verification};
use crate::spill::Spilled;

impl Verification<'_> {
    fn indexes(&self) -> Vec<usize> {
        self.units_in_use().into_iter().filter(|&unit| self.units[unit].is_index).collect()
    }

    /// Replays each source row's moves as its index would. Those from `tail_from` on only put their rows in doubt.
    pub(super) fn follow_moves(&self, folded: &mut Folded, tail_from: Option<i64>) -> Result<()> {
        for unit in self.indexes() {
            let (mut moves, mut source_key, mut row_keys) = (folded.moves.merge(unit)?, Vec::new(), Vec::new());
            let (mut first_label, mut is_unordered) = (0, false);
            while let Some(Spilled { edit, order, label }) = moves.take_if(|_| true)? {
                if edit.key() != source_key {
                    (source_key, row_keys, first_label, is_unordered) = (edit.key().to_vec(), Vec::new(), label, false);
                }
                is_unordered |= label != first_label;
                let (subject, mut edits) = (self.subject_of(label), Vec::new());
                edit.follow(&mut row_keys, |edit| edits.push((subject.units[edit.target()], edit)));
                for (unit, edit) in edits {
                    folded.lettered.extend(folded.lettered_moves.contains(&order).then(|| (unit, edit.key().to_vec())));
                    let doubt = if tail_from.is_some_and(|first| order >= first) {
                        Some(Doubt::Changing)
                    } else {
                        is_unordered.then_some(Doubt::SeveralPartitions)
                    };
                    doubt
                        .map(|doubt| {
                            folded.doubts.push(unit, Spilled { edit: edit.clone(), order, label: doubt as u32 })
                        })
                        .transpose()?;
                    tail_from.is_none().then(|| folded.rows.push(unit, Spilled { edit, order, label })).transpose()?;
                }
            }
        }
        Ok(())
    }

    /// Where a wrong index row points, the source row's first move has not been applied, whatever its past was.
    pub(super) fn leave_indexed_rows(&self, index: usize, mut wrong_rows: Sorter, folded: &mut Folded) -> Result<()> {
        let (mut stored, mut moves) = (wrong_rows.merge(index)?, folded.moves.merge(index)?);
        while let Some(row) = stored.take_if(|_| true)? {
            let Some(Spilled { edit: first, label, .. }) = moves.skip_to(row.edit.key())? else { continue };
            for edit in row.edit.cells().filter_map(|cell| first.leaving(cell.value?)) {
                let unit = self.subject_of(label).units[edit.target()];
                folded.lettered.extend(self.options.letters_only.then(|| (unit, edit.key().to_vec())));
                // Before all else, so that it yields to every record that names the row.
                folded.rows.push(unit, Spilled { edit, order: 0, label })?;
            }
        }
        Ok(())
    }

    /// A daemon that read an index row before its repair knew nothing of the row that the repair wrote.
    pub(super) fn count_overtaken(&mut self, folded: &mut Folded) -> Result<u64> {
        if folded.repaired_indexes.is_empty() {
            return Ok(0);
        }
        self.fold_tail(folded)?;
        let mut overtaken = 0;
        for index in self.indexes() {
            let (mut repaired, mut doubts) = (folded.repaired_indexes.merge(index)?, folded.doubts.merge(index)?);
            while let Some(row) = repaired.take_if(|_| true)? {
                overtaken += u64::from(doubts.skip_to(row.edit.key())?.is_some());
            }
        }
        Ok(overtaken)
    }
}
