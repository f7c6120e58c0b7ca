//! The cells of an upsert: what a value, a null and an unchanged field each do.

use super::image::{Image, Source, left_out, type_of};
use super::{OldKey, OnDelete};
use crate::bad_record::{BadRecord, Result};
use crate::edit::{Cell, Column, EditBuilder, Kind, RowEdit};
use crate::limits;
use crate::value::{Type, Value};

/// What HBase adds to a cell's row, names and value when it checks the size.
const CELL_OVERHEAD: usize = 24;

/// What the record shows about the row's past.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Past {
    Present,
    Unknown,
    Absent,
}

/// Space that is reused from record to record.
#[derive(Default)]
pub(super) struct Scratch {
    builder: EditBuilder,
    value: Vec<u8>,
}

pub(super) struct RowWriter<'w, 'a, 'r> {
    source: Source<'a, 'r>,
    scratch: &'w mut Scratch,
    key: &'w [u8],
    ignore_nulls: bool,
    /// Whether a cell was left alone, which makes the edit a patch.
    partial: bool,
    /// Whether a removal was noted, which a replacement has no use for.
    removals: bool,
    /// On the wire, where every cell repeats the row key.
    size: usize,
}

impl<'w, 'a, 'r> RowWriter<'w, 'a, 'r> {
    pub(super) fn new(source: Source<'a, 'r>, target: usize, key: &'w [u8], scratch: &'w mut Scratch) -> Self {
        scratch.builder.start(target, key);
        Self { source, scratch, key, ignore_nulls: false, partial: false, removals: false, size: 0 }
    }

    pub(super) fn remove(self) -> RowEdit {
        self.scratch.builder.finish(Kind::Replace)
    }

    pub(super) fn flag_as_deleted(mut self) -> Result<RowEdit> {
        self.flag(true)?;
        Ok(self.scratch.builder.finish(Kind::Patch))
    }

    pub(super) fn upsert(mut self, after: &Image<'a, 'r>, past: Past) -> Result<RowEdit> {
        let mapping = self.source.mapping;
        let soft = mapping.on_delete == OnDelete::Soft;
        // A new row must inherit nothing from one that was only flagged.
        self.ignore_nulls = mapping.ignore_null_fields && !(soft && past == Past::Absent);
        // Fields that are missing count as nulls too, and `family` cannot list them.
        self.partial = self.ignore_nulls;

        for (index, column) in mapping.columns.iter().enumerate() {
            let inputs = column.inputs();
            let unchanged =
                !inputs.is_empty() && column.meta().is_empty() && inputs.iter().all(|&slot| after.is_unchanged(slot));
            if unchanged && past == Past::Present {
                self.partial = true;
                continue;
            }
            let written = column
                .evaluate(after)
                .and_then(|value| self.cell(Column::Listed(index), &value, || column.type_in(after)));
            written.map_err(|bad| bad.within("column", &mapping.layout.listed[index].to_string()))?;
        }
        if mapping.layout.family.is_some() {
            self.mirror_fields(past)?;
        }
        if soft {
            self.flag(false)?;
        }

        let edit = self.scratch.builder.finish(if self.partial { Kind::Patch } else { Kind::Replace });
        Ok(if self.removals && !self.partial { edit.with_cells(Kind::Replace, edit.cells()) } else { edit })
    }

    fn mirror_fields(&mut self, past: Past) -> Result<()> {
        let Source { mapping, change, .. } = self.source;
        if change.compressed && mapping.old_key != Some(OldKey::Before) {
            // No list of columns tells which ones are missing.
            if past != Past::Present {
                return Err(left_out());
            }
            self.partial = true;
        }
        let flag = mapping.layout.listed.last().filter(|flag| Some(&flag.family) == mapping.layout.family.as_ref());
        for field in change.after.iter().filter(|field| !field.added) {
            let slot = mapping.slots.find(&field.name);
            if slot.is_some_and(|slot| mapping.excluded.contains(&slot)) {
                continue;
            } else if field.unchanged && past == Past::Present {
                self.partial = true;
                continue;
            }
            let declared = slot.and_then(|slot| mapping.slots.declared(slot));
            let value = self.source.read(field, declared)?;
            let written = if flag.is_some_and(|flag| flag.qualifier == field.name) {
                Err(BadRecord::new(
                    "it has the soft-delete flag's name",
                    "choose another `soft_delete_column`, or `exclude` the field",
                ))
            } else {
                limits::check(field.name.len(), limits::NAME_BYTES, "bytes in a name").and_then(|()| {
                    self.cell(Column::Field(field.name.as_bytes()), &value, || type_of(Some(field), declared))
                })
            };
            written.map_err(|bad| bad.within("field", &field.name))?;
        }
        Ok(())
    }

    fn flag(&mut self, deleted: bool) -> Result<()> {
        self.cell(Column::Listed(self.source.mapping.columns.len()), &Value::Boolean(deleted), || Type::Boolean)
    }

    #[inline]
    fn cell(&mut self, column: Column<'_>, value: &Value<'_>, type_of: impl FnOnce() -> Type) -> Result<()> {
        if self.ignore_nulls && value.is_null() {
            return Ok(());
        }
        let mapping = self.source.mapping;
        let Scratch { builder, value: bytes } = &mut *self.scratch;
        bytes.clear();
        let stored = mapping.encoding.write(value, type_of, bytes)?;
        let (family, qualifier) = mapping.layout.name(column);
        let size = CELL_OVERHEAD + self.key.len() + family.len() + qualifier.len() + bytes.len();
        if size > mapping.max_cell_size {
            return Err(BadRecord::new(
                format!("its cell is over the limit of {} bytes", mapping.max_cell_size),
                "leave the field out, or raise hbase.server.keyvalue.maxsize in HBase and `max_cell_size` in [hbase]",
            ));
        }
        self.removals |= !stored;
        builder.push(Cell { column, value: stored.then_some(bytes) });
        self.size += size;
        limits::check(self.size, limits::RECORD_BYTES, "bytes in a row")
    }
}
