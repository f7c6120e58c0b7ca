//! Changes to a source row whose old row key only the index knows. Each is packed as an edit of its index row.

use super::{Cell, Column, EditBuilder, Kind, RowEdit};

const UPSERT: Column<'static> = Column::Listed(0);
const LEAVING: Column<'static> = Column::Listed(1);
/// An index row has the row key in this cell. While a flush is under way, it has a cell named after the next row key too.
const ROW_KEY: &[u8] = b"k";
const NEXT_ROW_KEY: &[u8] = b"n";

impl RowEdit {
    /// `leaving` is what becomes of the old row if it is not the one upserted. Its own key is not used.
    pub fn moving(index: usize, source_key: &[u8], upsert: Option<&RowEdit>, leaving: Option<&RowEdit>) -> RowEdit {
        let mut builder = EditBuilder::default();
        builder.start(index, source_key);
        builder.push(Cell { column: UPSERT, value: upsert.map(RowEdit::as_bytes) });
        builder.push(Cell { column: LEAVING, value: leaving.map(RowEdit::as_bytes) });
        builder.finish(Kind::Move)
    }

    /// Gives the edits that a move stands for, and takes `row_keys` from where the row may be to where it is now.
    ///
    /// The index is written even where it seems right: a former owner's write to it may still be on its way.
    pub fn follow(&self, row_keys: &mut Vec<Vec<u8>>, mut emit: impl FnMut(RowEdit)) {
        let upsert = self.part(UPSERT);
        let old_keys = std::mem::replace(row_keys, upsert.iter().map(|upsert| upsert.key().to_vec()).collect());
        old_keys.iter().filter(|old| !row_keys.contains(old)).filter_map(|old| self.leaving(old)).for_each(&mut emit);
        upsert.filter(|upsert| !upsert.is_empty_patch()).into_iter().for_each(&mut emit);
        emit(self.with_cells(
            Kind::Replace,
            row_keys.iter().map(|key| Cell { column: Column::Field(ROW_KEY), value: Some(key) }),
        ));
    }

    /// What a move does to the row that it leaves.
    pub fn leaving(&self, row_key: &[u8]) -> Option<RowEdit> {
        self.part(LEAVING).map(|edit| edit.with_key(row_key))
    }

    /// Notes in a move's index row that this row is about to be written. After a crash, compaction may have removed
    /// the record that would tell.
    pub fn announce(&self, row_key: &[u8]) -> RowEdit {
        let name = [NEXT_ROW_KEY, row_key].concat();
        self.with_cells(Kind::Patch, [Cell { column: Column::Field(&name), value: Some(row_key) }].into_iter())
    }

    /// What an edit does to a row that has no past, without the index's own share.
    pub fn alone(self) -> Vec<RowEdit> {
        if self.kind() != Kind::Move {
            return vec![self];
        }
        let mut edits = Vec::new();
        self.follow(&mut Vec::new(), |edit| edits.push(edit));
        edits.pop();
        edits
    }

    fn part(&self, column: Column<'_>) -> Option<RowEdit> {
        Some(RowEdit::from_bytes(self.cells().find(|cell| cell.column == column)?.value?.into()))
    }

    fn with_key(&self, key: &[u8]) -> RowEdit {
        let mut builder = EditBuilder::default();
        builder.start(self.target(), key);
        self.cells().for_each(|cell| builder.push(cell));
        builder.finish(self.kind())
    }
}
