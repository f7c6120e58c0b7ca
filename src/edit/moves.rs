//! Changes to a source row whose old row key only the index knows. Each is packed as an edit of its index row.

use super::{Cell, Column, EditBuilder, Kind, RowEdit};

const UPSERT: Column<'static> = Column::Listed(0);
const LEAVING: Column<'static> = Column::Listed(1);
/// The one cell of an index row.
const ROW_KEY: Column<'static> = Column::Listed(0);

impl RowEdit {
    /// `leaving` is what becomes of the old row if it is not the one upserted. Its own key is not used.
    pub fn moving(index: usize, source_key: &[u8], upsert: Option<&RowEdit>, leaving: Option<&RowEdit>) -> RowEdit {
        let mut builder = EditBuilder::default();
        builder.start(index, source_key);
        builder.push(Cell { column: UPSERT, value: upsert.map(RowEdit::as_bytes) });
        builder.push(Cell { column: LEAVING, value: leaving.map(RowEdit::as_bytes) });
        builder.finish(Kind::Move)
    }

    /// Gives the edits that a move stands for, and takes `row_key` from what the index held to what it must hold.
    ///
    /// The index is written even where it seems right: a former owner's write to it may still be on its way.
    pub fn follow(&self, row_key: &mut Option<Vec<u8>>, mut emit: impl FnMut(RowEdit)) {
        let part = |column| Some(RowEdit::from_bytes(self.cells().find(|cell| cell.column == column)?.value?.into()));
        let upsert = part(UPSERT);
        let old_key = std::mem::replace(row_key, upsert.as_ref().map(|upsert| upsert.key().to_vec()));
        if let Some((old_key, leaving)) = old_key.filter(|old| Some(old) != row_key.as_ref()).zip(part(LEAVING)) {
            emit(leaving.with_key(&old_key));
        }
        upsert.filter(|upsert| !upsert.is_empty_patch()).into_iter().for_each(&mut emit);
        emit(self.with_cells(Kind::Replace, [Cell { column: ROW_KEY, value: row_key.as_deref() }].into_iter()));
    }

    /// What an edit does to a row that has no past, without the index's own share.
    pub fn alone(self) -> Vec<RowEdit> {
        if self.kind() != Kind::Move {
            return vec![self];
        }
        let mut edits = Vec::new();
        self.follow(&mut None, |edit| edits.push(edit));
        edits.pop();
        edits
    }

    fn with_key(&self, key: &[u8]) -> RowEdit {
        let mut builder = EditBuilder::default();
        builder.start(self.target(), key);
        self.cells().for_each(|cell| builder.push(cell));
        builder.finish(self.kind())
    }
}
