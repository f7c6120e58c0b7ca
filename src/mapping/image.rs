//! One image of a source row (its key, `before` or `after`) as the scope of an entry's expressions.

use super::Mapping;
use crate::bad_record::{BadRecord, Result};
use crate::changelog::{Change, Field, Format, Op, Record};
use crate::expr::{Meta, Scope};
use crate::value::{Decimals, Reading, Type, Value, Width};

/// What the images of one record share.
#[derive(Clone, Copy)]
pub(super) struct Source<'a, 'r> {
    pub(super) mapping: &'a Mapping,
    pub(super) topic: &'a str,
    pub(super) record: &'a Record<'a>,
    pub(super) change: &'a Change<'r>,
    pub(super) supplied: &'a [Supplied<'a>],
    /// An inner join found no row.
    pub(super) unmatched: bool,
}

/// A value that is in no record: a looked-up cell, or a window's result.
pub struct Supplied<'a> {
    pub slot: usize,
    pub value: Value<'a>,
    pub of_type: Type,
}

pub struct Image<'a, 'r> {
    source: Source<'a, 'r>,
    by_slot: Vec<Option<&'a Field<'a>>>,
    /// A field that it lacks is unchanged.
    compressed: bool,
}

impl<'a, 'r> Source<'a, 'r> {
    pub(super) fn new(mapping: &'a Mapping, topic: &'a str, record: &'a Record<'a>, change: &'a Change<'r>) -> Self {
        Source { mapping, topic, record, change, supplied: &[], unmatched: false }
    }

    pub(super) fn image_of_after(self) -> Image<'a, 'r> {
        Image { compressed: self.change.compressed, ..self.image(&self.change.after) }
    }

    /// Whether an image of a row belongs in the table.
    pub(super) fn passes(self, image: &Image<'a, 'r>) -> Result<bool> {
        let holds = self.mapping.filter.as_ref().map_or(Ok(true), |filter| filter.holds(image));
        holds.map_err(|bad| bad.within("setting", "where"))
    }

    pub(super) fn image(self, row: &'a [Field<'a>]) -> Image<'a, 'r> {
        let slots = &self.mapping.slots;
        let mut by_slot = vec![None; slots.count()];
        if !by_slot.is_empty() {
            row.iter()
                .for_each(|field| slots.find(&field.name).into_iter().for_each(|slot| by_slot[slot] = Some(field)));
        }
        Image { source: self, by_slot, compressed: false }
    }

    pub(super) fn declared(self, field: &Field<'_>) -> Option<&'a Type> {
        self.mapping.slots.declared(self.mapping.slots.find(&field.name)?)
    }

    #[inline]
    pub(super) fn read(self, field: &Field<'a>, declared: Option<&Type>) -> Result<Value<'a>> {
        let value =
            if field.unchanged { self.read_from_before(field, declared) } else { self.read_here(field, declared) };
        value.map_err(|bad| bad.within("field", &field.name))
    }

    #[inline]
    fn read_here(self, field: &Field<'a>, declared: Option<&Type>) -> Result<Value<'a>> {
        match (field.schema, declared) {
            (Some(Type::Bytes), _) if self.mapping.decoding.format == Format::Canal => {
                read_latin1(field.json, declared)
            }
            (Some(schema), None) => Reading::SCHEMA.read(field.json, schema),
            (Some(schema), Some(declared)) => Reading::SCHEMA.read(field.json, schema)?.conform(declared),
            (None, declared) => {
                let debezium = self.mapping.decoding.format.is_debezium();
                let decimals = self.mapping.decimals.or((!debezium).then_some(Decimals::String));
                Reading { decimals, debezium_shapes: debezium }.read(field.json, declared.unwrap_or(&Type::Unknown))
            }
        }
    }

    #[cold]
    fn read_from_before(self, field: &Field<'a>, declared: Option<&Type>) -> Result<Value<'a>> {
        let before = self.change.before()?.unwrap_or_default();
        // Only a large value is ever left out. A null or empty one is PostgreSQL's filler in a key-only image.
        let is_real = |old: &&Field<'_>| !old.unchanged && !matches!(old.json, "null" | "\"\"" | "[]");
        let old = before.iter().find(|old| old.name == field.name).filter(is_real).ok_or_else(|| {
            BadRecord::new(
                "its value is needed, but the source left it out as unchanged",
                "set REPLICA IDENTITY FULL on the source table, or use Debezium's ReselectColumnsPostProcessor",
            )
        })?;
        self.read_here(old, declared)
    }
}

/// Canal spells each byte as one character. A declared STRING takes them as they are, as in Flink.
fn read_latin1<'a>(json: &'a str, declared: Option<&Type>) -> Result<Value<'a>> {
    match Reading::SCHEMA.read(json, &Type::String)? {
        Value::String(text) if declared != Some(&Type::String) => {
            let bytes = text.chars().map(u8::try_from).collect::<std::result::Result<Vec<_>, _>>();
            let bytes = bytes
                .map_err(|_| BadRecord::new("a binary column is not in Latin-1", "declare it as STRING in `types`"))?;
            Value::Bytes(bytes.into()).conform(declared.unwrap_or(&Type::Bytes))
        }
        other => Ok(other),
    }
}

pub(super) fn type_of(field: Option<&Field<'_>>, declared: Option<&Type>) -> Type {
    declared.or_else(|| field?.schema).cloned().unwrap_or(Type::Unknown)
}

impl<'a> Image<'a, '_> {
    pub(super) fn has(&self, slot: usize) -> bool {
        self.by_slot[slot].is_some()
    }

    pub(super) fn is_unchanged(&self, slot: usize) -> bool {
        self.by_slot[slot]
            .map_or_else(|| self.compressed && !self.source.mapping.is_looked_up(slot), |field| field.unchanged)
    }

    /// The type of a field of the row or of its key, if the entry or the record states it.
    pub fn type_of_field(&self, name: &str) -> Type {
        let Source { mapping, change, .. } = self.source;
        let field = change.after.iter().chain(change.key.fields()).find(|field| field.name == name);
        type_of(field, mapping.slots.find(name).and_then(|slot| mapping.slots.declared(slot)))
    }

    /// The record's key, and its new row.
    pub fn record_fields(&self) -> (&[Field<'_>], &[Field<'_>]) {
        (self.source.change.key.fields(), &self.source.change.after)
    }

    fn supplied(&self, slot: usize) -> Option<&'a Supplied<'a>> {
        self.source.supplied.iter().find(|supplied| supplied.slot == slot)
    }

    fn absent_field(&self, slot: usize) -> Result<Value<'a>> {
        if self.is_unchanged(slot) {
            return Err(left_out().within("field", self.source.mapping.slots.name(slot)));
        }
        Ok(self.supplied(slot).map_or(Value::Null, |supplied| supplied.value.clone()))
    }
}

impl<'a> Scope<'a> for Image<'a, '_> {
    #[inline]
    fn field(&self, slot: usize) -> Result<Value<'a>> {
        self.by_slot[slot].map_or_else(
            || self.absent_field(slot),
            |field| self.source.read(field, self.source.mapping.slots.declared(slot)),
        )
    }

    #[inline]
    fn field_type(&self, slot: usize) -> Type {
        let stated = || type_of(self.by_slot[slot], self.source.mapping.slots.declared(slot));
        self.supplied(slot).map_or_else(stated, |supplied| supplied.of_type.clone())
    }

    fn meta(&self, meta: Meta) -> Value<'a> {
        let Source { topic, record, change, .. } = self.source;
        match meta {
            Meta::Op => Value::String(match change.op {
                Op::Insert => "c".into(),
                Op::Snapshot => "r".into(),
                Op::Update => "u".into(),
                Op::Delete | Op::Tombstone => "d".into(),
            }),
            Meta::SourceTime => {
                change.origin.millis().map_or(Value::Null, |millis| Value::Instant(i128::from(millis) * 1_000_000, 3))
            }
            Meta::Topic => Value::String(topic.into()),
            Meta::Partition => Value::Integer(record.partition.into(), Width::Int),
            Meta::Offset => Value::Integer(record.offset, Width::Big),
        }
    }
}

pub(super) fn left_out() -> BadRecord {
    BadRecord::new(
        "the row may be new, but the update is compressed",
        "make the source log all columns, and set old_key = \"before\"",
    )
}
