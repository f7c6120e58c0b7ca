//! Avro's binary encoding as JSON.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::schema::Shape;
use crate::bad_record::{BadRecord, Result};
use crate::limits;

pub(super) fn write_json(datum: &[u8], shape: &Shape, out: &mut Vec<u8>) -> Result<()> {
    let mut writer = Writer { rest: datum, out };
    let whole = writer.value(shape).is_some() && writer.rest.is_empty();
    limits::check(out.len(), limits::RECORD_BYTES, "bytes in a decoded record")?;
    whole.then_some(()).ok_or_else(|| {
        BadRecord::new(
            "its bytes do not fit its Avro schema",
            "check that `schema_registry` is the one that its producer uses",
        )
    })
}

struct Writer<'a> {
    rest: &'a [u8],
    out: &'a mut Vec<u8>,
}

impl<'a> Writer<'a> {
    fn value(&mut self, shape: &Shape) -> Option<()> {
        match shape {
            Shape::Null => self.text("null"),
            Shape::Boolean => {
                let truth = ["false", "true"].get(usize::from(*self.rest.split_off_first()?))?;
                self.text(truth)
            }
            Shape::Integer => {
                let number = self.integer()?;
                self.text(itoa::Buffer::new().format(number))
            }
            Shape::Float => {
                let number = f32::from_le_bytes(self.rest.split_off(..4)?.try_into().ok()?);
                self.float(number)
            }
            Shape::Double => {
                let number = f64::from_le_bytes(self.rest.split_off(..8)?.try_into().ok()?);
                self.float(number)
            }
            Shape::String => self.string(),
            Shape::Bytes | Shape::Fixed(_) => {
                let length = if let Shape::Fixed(length) = shape { *length } else { self.count()? };
                let base64 = BASE64_STANDARD.encode(self.rest.split_off(..length)?);
                serde_json::to_writer(&mut *self.out, &base64).ok()
            }
            Shape::Enum(symbols) => {
                let symbol = symbols.get(self.count()?)?;
                self.text(symbol)
            }
            Shape::Union(branches) => {
                let branch = branches.get(self.count()?)?;
                self.value(branch)
            }
            Shape::Array(item) => self.blocks(["[", "]"], |writer| writer.value(item)),
            Shape::Map(value) => self.blocks(["{", "}"], |writer| {
                writer.string()?;
                writer.text(":")?;
                writer.value(value)
            }),
            Shape::Record(fields) => {
                self.text("{")?;
                fields.iter().try_for_each(|(lead, field)| self.text(lead).and_then(|()| self.value(field)))?;
                self.text("}")
            }
        }
    }

    /// Nulls take no bytes, so a short datum could stand for any amount of JSON.
    #[inline]
    fn text(&mut self, text: &str) -> Option<()> {
        self.out.extend_from_slice(text.as_bytes());
        (self.out.len() <= limits::RECORD_BYTES).then_some(())
    }

    #[inline]
    fn integer(&mut self) -> Option<i64> {
        let zigzag = prost::encoding::decode_varint(&mut self.rest).ok()?;
        Some((zigzag >> 1).cast_signed() ^ -(zigzag & 1).cast_signed())
    }

    fn count(&mut self) -> Option<usize> {
        self.integer()?.try_into().ok()
    }

    fn string(&mut self) -> Option<()> {
        let length = self.count()?;
        serde_json::to_writer(&mut *self.out, str::from_utf8(self.rest.split_off(..length)?).ok()?).ok()
    }

    fn float(&mut self, number: impl serde::Serialize + Copy + Into<f64>) -> Option<()> {
        match number.into() {
            f64::INFINITY => self.text("\"Infinity\""),
            f64::NEG_INFINITY => self.text("\"-Infinity\""),
            nan if nan.is_nan() => self.text("\"NaN\""),
            _ => serde_json::to_writer(&mut *self.out, &number).ok(),
        }
    }

    fn blocks(&mut self, [open, close]: [&str; 2], item: impl Fn(&mut Self) -> Option<()>) -> Option<()> {
        self.text(open)?;
        let mut separator = "";
        loop {
            let count = self.integer()?;
            match count {
                0 => return self.text(close),
                // The block's size follows a negative count.
                ..0 => drop(self.integer()?),
                _ => {}
            }
            for _ in 0..count.unsigned_abs() {
                self.text(std::mem::replace(&mut separator, ","))?;
                item(self)?;
            }
        }
    }
}
