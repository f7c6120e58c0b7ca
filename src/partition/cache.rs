//! What this assignment has written to recent rows. Each marker slows a row's reads until a major
//! compaction, so those that would remove nothing are dropped.

use itertools::EitherOrBoth::{Both, Left, Right};

use super::buffer::Buffer;
use crate::edit::{Cell, Kind, RowEdit, Target};

/// Then every row is written in full again, which bounds how long another writer's change can go unseen.
const LIFETIME: i64 = 5 * 60_000;

/// Each row's entry is the net edit of all its writes. Rows that stay unwritten fall into `older`, and then out.
#[derive(Default)]
pub(super) struct Cache {
    recent: Buffer,
    older: Buffer,
    born: i64,
}

impl Cache {
    pub(super) fn age(&mut self, now: i64) {
        if (now - self.born).abs() > LIFETIME {
            *self = Cache { born: now, ..Cache::default() };
        }
    }

    pub(super) fn forget(&mut self, row: &RowEdit) -> Option<RowEdit> {
        self.recent.take(row).or_else(|| self.older.take(row))
    }

    /// Remembers the edit as written, and returns what is left of it to write.
    pub(super) fn reduce(
        &mut self,
        edit: RowEdit,
        target: &Target,
        skip_equal: bool,
        capacity: usize,
    ) -> Option<RowEdit> {
        if capacity == 0 {
            return Some(edit);
        }
        let known = self.forget(&edit);
        if edit.is_delete() || (known.is_none() && !target.sole_writer && !target.layout.needs_markers(&edit)) {
            return Some(edit);
        }

        let remembered = if target.sole_writer { edit.clone() } else { without_values(&edit) };
        let reduced = known.as_ref().and_then(|known| difference(known, &edit, skip_equal));
        self.recent.merge(match known {
            Some(known) => known.then(remembered),
            None => remembered,
        });
        if self.recent.bytes() + self.older.bytes() > capacity {
            self.older = Buffer::default();
        }
        if self.recent.bytes() > capacity {
            self.recent = Buffer::default();
        } else if self.recent.bytes() > capacity / 2 && self.older.bytes() == 0 {
            self.older = std::mem::take(&mut self.recent);
        }
        reduced.map_or(Some(edit), |patch| patch.has_cells().then_some(patch))
    }
}

fn without_values(edit: &RowEdit) -> RowEdit {
    edit.with_cells(edit.kind(), edit.cells().map(|cell| Cell { value: cell.value.map(|_| &[][..]), ..cell }))
}

/// The patch that takes the row from `known` to where `edit` leaves it. `None` if too little is known.
fn difference(known: &RowEdit, edit: &RowEdit, skip_equal: bool) -> Option<RowEdit> {
    let (knows_all, replaces) = (known.kind() == Kind::Replace, edit.kind() == Kind::Replace);
    if replaces && !knows_all {
        return None;
    }
    let cells = known.beside(edit).filter_map(|pair| match pair {
        Left(old) => replaces.then_some(Cell { value: None, ..old }),
        Right(new) => (new.value.is_some() || !knows_all).then_some(new),
        Both(old, new) if new.value.is_none() => old.value.map(|_| new),
        Both(old, new) => (!skip_equal || old.value != new.value).then_some(new),
    });
    Some(edit.with_cells(Kind::Patch, cells))
}
