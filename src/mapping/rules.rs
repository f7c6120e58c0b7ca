//! What a change does to the table: which rows it upserts, and which it deletes.

use super::cells::{Past, RowWriter, Scratch};
use super::image::{Image, Source};
use super::row_key::may_exist;
use super::{Effect, OldKey, OnDelete};
use crate::bad_record::{BadRecord, Reach, Result};
use crate::changelog::{Format, Key, Op, Skip};
use crate::edit::RowEdit;
use crate::expr::Expression;

/// Space that is reused from record to record.
#[derive(Default)]
pub(super) struct Workspace {
    scratch: Scratch,
    key: Vec<u8>,
    old_key: Vec<u8>,
}

impl Workspace {
    /// The upsert of a row that has no past.
    pub(super) fn whole_row(&mut self, source: Source<'_, '_>) -> Result<Option<RowEdit>> {
        let image = source.image_of_after();
        source.computed_row_key(&image, &mut self.key)?;
        let edit = RowWriter::new(source, 0, &self.key, &mut self.scratch).upsert(&image, Past::Absent)?;
        Ok(Some(edit).filter(|edit| !edit.is_empty_patch()))
    }
}

/// Where the row key's inputs are.
#[derive(Clone, Copy, PartialEq, Eq)]
enum KeyedBy {
    /// In the record's key, so the row never moves. The key is already in the workspace.
    RecordKey,
    /// In the row, so the old row's key is in `before`.
    Row,
    /// In the row, and the old row's key is in the index. The index's own key is already in the workspace.
    Index,
}

pub(super) struct Rules<'w, 'a, 'r> {
    pub(super) source: Source<'a, 'r>,
    pub(super) target: usize,
    pub(super) index: Option<usize>,
    pub(super) workspace: &'w mut Workspace,
    pub(super) edits: &'w mut Vec<RowEdit>,
}

impl<'a, 'r> Rules<'_, 'a, 'r> {
    pub(super) fn apply(mut self) -> Result<Effect> {
        let Source { mapping, change, .. } = self.source;
        match change.op {
            Op::Tombstone if mapping.old_key == Some(OldKey::Before) => Ok(Effect::Skipped(Skip::Tombstone)),
            Op::Delete | Op::Tombstone if mapping.on_delete == OnDelete::Ignore => Ok(Effect::Skipped(Skip::Delete)),
            Op::Delete | Op::Tombstone => self.delete(),
            Op::Insert | Op::Snapshot | Op::Update => self.upsert(),
        }
    }

    fn keyed_by(&mut self) -> Result<KeyedBy> {
        let Source { mapping, change, .. } = self.source;
        let Key::Fields(key) = &change.key else {
            let remedy = "set `row_key` to the fields that identify a row";
            return match (mapping.row_key.is_empty(), &change.key) {
                (false, _) if self.index.is_some() => Err(BadRecord::new(
                    "old_key = \"index\" needs a key with fields",
                    "set `key_format` to how the topic's keys are written",
                )),
                (false, _) => Ok(KeyedBy::Row),
                (true, Key::Absent) => Err(BadRecord::new("the record has no key", remedy)),
                (true, _) => Err(BadRecord::new("the record's key is not a JSON object", remedy)),
            };
        };
        if mapping.row_key.is_empty() {
            self.source.default_row_key(key, &mut self.workspace.key)?;
            return Ok(KeyedBy::RecordKey);
        } else if mapping.decoding.format == Format::Json {
            return Ok(KeyedBy::Row);
        }
        // Reading the key and not the row spells an upsert's row key just as its tombstone's.
        let image = self.source.image(key);
        match mapping.row_key.iter().flat_map(Expression::inputs).find(|&&slot| !image.has(slot)) { None => self.source.computed_row_key(&image, &mut self.workspace.key).map(|()| KeyedBy::RecordKey),
Some(_) if self.index.is_some() => self.source.index_key(key, &mut self.workspace.old_key).map(|()| KeyedBy::Index),
            Some(_) if mapping.old_key.is_some() => Ok(KeyedBy::Row),
            Some(&slot) => Err(BadRecord::new(
                "`row_key` uses it, but it is not in the record's key, so a row can move and a delete may not find it",
                "use key fields only, or set old_key = \"before\" if the source sends full `before` images, or else \"index\"",
            )
            .within("field", mapping.slots.name(slot))
            .reaching(Reach::Partition)),
        }
    }

    fn before(&self) -> Result<Option<Image<'a, 'r>>> {
        Ok(self.source.change.before()?.map(|row| self.source.image(row)))
    }

    /// Whether `where` is set and the record's key alone decides it, so that no row ever enters or leaves.
    fn filter_on_key(&self) -> Option<Image<'a, 'r>> {
        let (Some(filter), Key::Fields(key)) = (&self.source.mapping.filter, &self.source.change.key) else {
            return None;
        };
        let key = self.source.image(key);
        (filter.meta().is_empty() && filter.inputs().iter().all(|&slot| key.has(slot))).then_some(key)
    }

    /// Whether the old row was in the table, where the record shows it.
    fn old_row_passed(&self) -> Result<Option<bool>> {
        let mapping = self.source.mapping;
        // The old row's own `meta` is not in this record, nor what was looked up for it.
        if mapping.filter.as_ref().is_some_and(|filter| !filter.meta().is_empty()) || mapping.rows_depend_on_lookups() {
            return Ok(None);
        }
        let image = match self.filter_on_key() {
            _ if mapping.filter.is_none() => return Ok(Some(true)),
            None if mapping.old_key == Some(OldKey::Before) => self.before()?,
            key => key,
        };
        // A `before` that cannot be judged shows nothing.
        Ok(image.and_then(|image| self.source.passes(&image).ok()))
    }

    fn delete(&mut self) -> Result<Effect> {
        let keyed_by = self.keyed_by()?;
        if self.old_row_passed()? == Some(false) {
            return Ok(Effect::Skipped(Skip::Filtered));
        }
        if keyed_by == KeyedBy::Index {
            let leaving = self.leaving(&[])?;
            return Ok(self.move_row(None, leaving, Effect::Deleted));
        } else if keyed_by == KeyedBy::Row {
            let before = self.before()?.ok_or_else(|| {
                let remedy = match self.source.change.op {
                    Op::Tombstone => {
                        "make the key a JSON object, or set old_key = \"before\" if each tombstone follows a delete"
                    }
                    _ => FULL_IMAGES,
                };
                BadRecord::new("a delete does not say which row it is for", remedy)
            })?;
            self.source.computed_row_key(&before, &mut self.workspace.key)?;
        }
        let key = std::mem::take(&mut self.workspace.key);
        let deleted = self.on_delete(&key);
        self.workspace.key = key;
        deleted.map(|()| Effect::Deleted)
    }

    fn on_delete(&mut self, key: &[u8]) -> Result<()> {
        self.leaving(key).map(|edit| self.edits.extend(edit))
    }

    /// What `on_delete` does to a row.
    fn leaving(&mut self, key: &[u8]) -> Result<Option<RowEdit>> {
        let row = RowWriter::new(self.source, self.target, key, &mut self.workspace.scratch);
        match self.source.mapping.on_delete {
            OnDelete::Delete => Ok(Some(row.remove())),
            OnDelete::Soft => row.flag_as_deleted().map(Some),
            OnDelete::Ignore => Ok(None),
        }
    }

    fn move_row(&mut self, upsert: Option<RowEdit>, leaving: Option<RowEdit>, effect: Effect) -> Effect {
        let index = self.index.expect("the entry has an index");
        self.edits.push(RowEdit::moving(index, &self.workspace.old_key, upsert.as_ref(), leaving.as_ref()));
        effect
    }

    /// Only the index knows whether the row moves, so it must bring all its values.
    fn upsert_by_index(&mut self, after: &Image<'a, 'r>, passes: bool, past: Past) -> Result<Effect> {
        if !passes {
            let removal = RowWriter::new(self.source, self.target, &[], &mut self.workspace.scratch).remove();
            return Ok(self.move_row(None, Some(removal), Effect::Deleted));
        }
        // An insert had no row, whatever the index has kept from before a truncate.
        let leaving = self.leaving(&[])?.filter(|_| self.source.change.op != Op::Insert);
        self.source.computed_row_key(after, &mut self.workspace.key)?;
        let row = RowWriter::new(self.source, self.target, &self.workspace.key, &mut self.workspace.scratch);
        let upsert = row.upsert(after, if past == Past::Present { Past::Unknown } else { past })?;
        Ok(self.move_row(Some(upsert), leaving, Effect::Upserted))
    }

    fn upsert(&mut self) -> Result<Effect> {
        let Source { mapping, change, .. } = self.source;
        let after = self.source.image_of_after();
        let passes = !self.source.unmatched && self.source.passes(&after)?;
        if !passes && change.op == Op::Insert {
            return Ok(Effect::Skipped(Skip::Filtered));
        }
        let keyed_by = self.keyed_by()?;
        let mut past = match change.op {
            Op::Insert => Past::Absent,
            // GoldenGate sends none unless the key changes.
            Op::Update
                if mapping.old_key == Some(OldKey::Before)
                    && change.before()?.is_none()
                    && !(change.compressed && keyed_by == KeyedBy::RecordKey) =>
            {
                return Err(BadRecord::new(
                    "an update has no `before` image, which old_key = \"before\" needs",
                    FULL_IMAGES,
                ));
            }
            Op::Update => match self.old_row_passed()? {
                Some(true) => Past::Present,
                Some(false) => Past::Absent,
                None => Past::Unknown,
            },
            _ => Past::Unknown,
        };
        if !passes && past == Past::Absent {
            return Ok(Effect::Skipped(Skip::Filtered));
        }

        if keyed_by == KeyedBy::Index {
            return self.upsert_by_index(&after, passes, past);
        } else if keyed_by == KeyedBy::Row {
            let before =
                if change.op == Op::Update && past != Past::Absent { self.before_with_key(&after)? } else { None };
            if !passes {
                // It is the old row that leaves the table, whatever the new key would have been.
                if !may_exist(self.source.computed_row_key(before.as_ref().unwrap_or(&after), &mut self.workspace.key))?
                {
                    return Ok(Effect::Skipped(Skip::Filtered));
                }
            } else {
                self.source.computed_row_key(&after, &mut self.workspace.key)?;
                if let Some(before) = before
                    && self.delete_if_moved(&before)?
                {
                    past = Past::Absent;
                }
            }
        }

        let row = RowWriter::new(self.source, self.target, &self.workspace.key, &mut self.workspace.scratch);
        if passes {
            self.edits.extend(Some(row.upsert(&after, past)?).filter(|edit| !edit.is_empty_patch()));
            Ok(Effect::Upserted)
        } else {
            self.edits.push(row.remove());
            Ok(Effect::Deleted)
        }
    }

    /// An update's old row, if the record tells its key.
    fn before_with_key(&self, after: &Image<'a, 'r>) -> Result<Option<Image<'a, 'r>>> {
        let (mapping, before) = (self.source.mapping, self.before()?);
        let lacking = |&&slot: &&usize| after.has(slot) && before.as_ref().is_some_and(|before| !before.has(slot));
        match mapping.row_key.iter().flat_map(Expression::inputs).find(lacking) {
            None => Ok(before),
            Some(_) if mapping.old_key.is_none() => Ok(None),
            Some(&slot) => Err(BadRecord::new("`before` lacks it, so the old row is unknown", FULL_IMAGES)
                .within("field", mapping.slots.name(slot))),
        }
    }

    fn delete_if_moved(&mut self, before: &Image<'a, 'r>) -> Result<bool> {
        let mut old_key = std::mem::take(&mut self.workspace.old_key);
        let existed = may_exist(self.source.computed_row_key(before, &mut old_key))
            .map_err(|bad| bad.within("image", "before"))?;
        let moved = !existed || old_key != self.workspace.key;
        if existed && moved {
            self.on_delete(&old_key)?;
        }
        self.workspace.old_key = old_key;
        Ok(moved)
    }
}

const FULL_IMAGES: &str = "make the source send full images: REPLICA IDENTITY FULL, or binlog_row_image=FULL";
