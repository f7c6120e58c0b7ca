//! The bytes of a row key. They are stored data.

use md5::{Digest, Md5};

use super::image::{Image, Source, Supplied, type_of};
use super::{Mapping, OldKey};
use crate::bad_record::{BadRecord, Result};
use crate::changelog::{Change, Field, Key, Op, Origin, Record};
use crate::expr::Expression;
use crate::limits;
use crate::value::{Encoding, Type, Value};

const FILL_THE_KEY: &str = "give `row_key` fields that every record fills, or use COALESCE";
pub const INDEX_BUCKETS: u32 = 16;

/// No row can have been stored under a null or empty key, so there is none to remove. Gives false for such a key.
pub(super) fn may_exist(key: Result<()>) -> Result<bool> {
    key.map(|()| true).or_else(|bad| if bad.remedy() == FILL_THE_KEY { Ok(false) } else { Err(bad) })
}

#[derive(Clone, Copy)]
pub(super) struct KeyStyle<'a> {
    pub(super) encoding: &'a Encoding,
    pub(super) salt: Option<u32>,
}

impl<'a> Source<'a, '_> {
    fn key_style(self) -> KeyStyle<'a> {
        KeyStyle { encoding: &self.mapping.encoding, salt: self.mapping.salt }
    }

    fn key_parts(self, key: &'a [Field<'a>]) -> impl Iterator<Item = (Result<Value<'a>>, impl FnOnce() -> Type)> {
        key.iter().filter(|field| !field.added).map(move |field| {
            let declared = self.declared(field);
            (self.read(field, declared), move || type_of(Some(field), declared))
        })
    }

    /// The row key that the record's own key gives.
    pub(super) fn default_row_key(self, key: &'a [Field<'a>], out: &mut Vec<u8>) -> Result<()> {
        self.key_style().write(self.key_parts(key), out)
    }

    pub(super) fn computed_row_key(self, image: &Image<'a, '_>, out: &mut Vec<u8>) -> Result<()> {
        self.key_style().compute(&self.mapping.row_key, image, out)
    }

    pub(super) fn index_key(self, key: &'a [Field<'a>], out: &mut Vec<u8>) -> Result<()> {
        index_key(self.topic, self.key_parts(key).map(|part| part.0), out)
    }
}

/// The row of the index for a record's own key: salted text, with the topic as its first part.
fn index_key<'a>(topic: &'a str, key: impl Iterator<Item = Result<Value<'a>>>, out: &mut Vec<u8>) -> Result<()> {
    let values = [Ok(Value::String(topic.into()))].into_iter().chain(key);
    KeyStyle { encoding: &Encoding::Text, salt: Some(INDEX_BUCKETS) }
        .write(values.map(|value| (value, || Type::String)), out)
}

/// Where a row is.
pub enum Address {
    Row(Vec<u8>),
    Index(Vec<u8>),
}

impl Mapping {
    /// From named values: the fields of `row_key`, or else those of the source's key, in their order.
    pub fn address<'v>(&self, topic: &str, given: &[(&str, Value<'v>, Type)]) -> Result<Address> {
        let supply = |(name, value, of_type): &(&str, Value<'v>, Type)| {
            Some(Supplied { slot: self.slots.find(name)?, value: value.clone(), of_type: of_type.clone() })
        };
        let (supplied, mut key) = (given.iter().filter_map(supply).collect::<Vec<_>>(), Vec::new());
        let (record, change) = (Record::default(), Change::of(Op::Insert, Key::Absent, Vec::new(), Origin::Time(None)));
        let source = Source { supplied: &supplied, ..Source::new(self, topic, &record, &change) };
        let values = given.iter().map(|(_, value, of_type)| (Ok(value.clone()), || of_type.clone()));
        match self
            .row_key
            .iter()
            .flat_map(Expression::inputs)
            .find(|&&slot| supplied.iter().all(|given| given.slot != slot))
        {
            None if self.row_key.is_empty() => source.key_style().write(values, &mut key)?,
            None => source.computed_row_key(&source.image_of_after(), &mut key)?,
            Some(_) if self.old_key == Some(OldKey::Index) => {
                return index_key(topic, values.map(|part| part.0), &mut key).map(|()| Address::Index(key));
            }
            Some(&slot) => {
                return Err(
                    BadRecord::new("`row_key` needs it", "give its value too").within("field", self.slots.name(slot))
                );
            }
        }
        Ok(Address::Row(key))
    }
}

impl KeyStyle<'_> {
    pub(super) fn compute<'a>(self, parts: &'a [Expression], image: &Image<'a, '_>, out: &mut Vec<u8>) -> Result<()> {
        self.write(parts.iter().map(|part| (part.evaluate(image), || part.type_in(image))), out)
    }

    fn write<'a, T: FnOnce() -> Type>(
        self,
        parts: impl Iterator<Item = (Result<Value<'a>>, T)>,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        let unusable = |what| BadRecord::new(format!("the row key is {what}"), FILL_THE_KEY);
        let mut parts = parts.enumerate().peekable();
        out.clear();
        while let Some((position, (value, type_of))) = parts.next() {
            let value = value?;
            if value.is_null() {
                return Err(unusable("null"));
            } else if position == 0 && parts.peek().is_none() {
                self.encoding.write(&value, type_of, out).map_err(|bad| bad.within("setting", "row_key"))?;
            } else {
                out.extend((position > 0).then_some(b'|'));
                let start = out.len();
                value.write_text(out);
                escape(out, start);
                check_length(out)?;
            }
        }
        if out.is_empty() {
            return Err(unusable("empty"));
        }
        if let Some(buckets) = self.salt {
            let digest = Md5::digest(&out[..]);
            let bucket = u32::from_be_bytes([digest[0], digest[1], digest[2], digest[3]]) % buckets;
            out.splice(..0, salt_prefix(bucket, buckets).into_bytes());
        }
        check_length(out)
    }
}

fn check_length(key: &[u8]) -> Result<()> {
    limits::check(key.len(), limits::ROW_KEY_BYTES, "bytes in a row key")
}

/// Keeps ("a|b", "c") apart from ("a", "b|c").
fn escape(key: &mut Vec<u8>, start: usize) {
    if memchr::memchr2(b'|', b'\\', &key[start..]).is_some() {
        for byte in key.split_off(start) {
            key.extend(matches!(byte, b'|' | b'\\').then_some(b'\\').into_iter().chain([byte]));
        }
    }
}

/// The bucket in hex, as wide as the last bucket, then a bar.
pub fn salt_prefix(bucket: u32, buckets: u32) -> String {
    let width = (buckets - 1).checked_ilog(16).unwrap_or(0) as usize + 1;
    format!("{bucket:0width$x}|")
}
