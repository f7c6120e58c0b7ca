//! A record's key as fields, however it is written.

use base64::prelude::{BASE64_STANDARD, Engine};
use bumpalo::Bump;
use csv_core::{ReadFieldResult, ReaderBuilder};

use super::{Decoding, Field, Key, Row, Unwrapper, avro};
use crate::bad_record::{BadRecord, Result};
use crate::json;
use crate::value::{Encoding, Type, Value};

#[derive(Clone, Debug, PartialEq)]
pub enum KeyFormat {
    Ignored,
    Json,
    /// One field in the bytes of Flink's `raw` format.
    Raw(String, Type),
    Csv {
        fields: Vec<String>,
        delimiter: u8,
    },
}

impl KeyFormat {
    pub fn describe(&self) -> String {
        match self {
            KeyFormat::Ignored => "none".into(),
            KeyFormat::Json => "json".into(),
            KeyFormat::Raw(name, _) => format!("raw {name}"),
            KeyFormat::Csv { fields, delimiter } => format!("csv {} {delimiter}", fields.join(",")),
        }
    }
}

#[derive(Default)]
pub(super) struct KeyReader {
    json: Unwrapper,
    avro: avro::Transcoder,
    /// With its delimiter. It takes a while to build.
    csv: Option<(u8, Box<csv_core::Reader>)>,
}

impl KeyReader {
    #[inline]
    pub(super) fn read<'a>(
        &'a mut self,
        decoding: &'a Decoding,
        key: Option<&'a [u8]>,
        arena: &'a Bump,
    ) -> Result<Key<'a>> {
        let payload = match (&decoding.keys, &decoding.avro, key) {
            (_, _, None) | (Some(KeyFormat::Ignored), ..) => return Ok(Key::Absent),
            (Some(KeyFormat::Raw(name, of_type)), _, Some(key)) => {
                return Ok(Key::Fields(vec![Field::new(name.into(), raw(key, of_type, arena)?, None)]));
            }
            (Some(KeyFormat::Csv { fields, delimiter }), _, Some(key)) => {
                return self.csv(key, fields, *delimiter, arena).map(Key::Fields);
            }
            // Beside Avro values, keys are often plain text.
            (None, Some(schemas), Some([0, ..])) => {
                Ok(self.avro.payload(schemas, key).map_err(|bad| bad.within("part", "key"))?)
            }
            _ => self.json.unwrap(key, decoding),
        };
        Ok(match payload {
            Ok(None) => Key::Absent,
            Ok(Some(payload)) => payload.row().ok().filter(|row| !row.is_empty()).map_or(Key::Opaque, Key::Fields),
            Err(_) => Key::Opaque,
        })
    }

    fn csv<'a>(&mut self, mut rest: &[u8], names: &'a [String], delimiter: u8, arena: &'a Bump) -> Result<Row<'a>> {
        self.csv.take_if(|reader| reader.0 != delimiter);
        let build = || (delimiter, Box::new(ReaderBuilder::new().delimiter(delimiter).build()));
        let reader = &mut self.csv.get_or_insert_with(build).1;
        reader.reset();
        let (text, mut length) = (arena.alloc_slice_fill_copy(rest.len() + 1, 0), 0);
        let (mut names, mut row) = (names.iter(), Row::new());
        loop {
            let (result, read, written) = reader.read_field(rest, &mut text[length..]);
            (rest, length) = (&rest[read..], length + written);
            match result {
                ReadFieldResult::InputEmpty => {}
                ReadFieldResult::Field { .. } if let Some(name) = names.next() => {
                    row.push(Field::new(name.into(), quoted(&text[..std::mem::take(&mut length)], arena)?, None));
                }
                ReadFieldResult::End if names.next().is_none() => return Ok(row),
                _ => return Err(BadRecord::new("the key has another number of fields than `key_fields`", CHECK_KEYS)),
            }
        }
    }
}

const CHECK_KEYS: &str = "check `key_format`, `key_fields` and their `types`";

fn quoted<'a>(text: &[u8], arena: &'a Bump) -> Result<&'a str> {
    let text = str::from_utf8(text).map_err(|_| BadRecord::new("the key is not UTF-8", CHECK_KEYS))?;
    Ok(arena.alloc_str(&json::quote(text)))
}

/// The key as JSON.
fn raw<'a>(key: &[u8], of_type: &Type, arena: &'a Bump) -> Result<&'a str> {
    match of_type {
        Type::Bytes => quoted(BASE64_STANDARD.encode(key).as_bytes(), arena),
        Type::Integer(_)
            if let Ok(Value::Integer(number, _)) =
                (Encoding::Flink { null_string: String::new() }).read(key, of_type) =>
        {
            Ok(arena.alloc_str(itoa::Buffer::new().format(number)))
        }
        Type::Integer(width) => Err(BadRecord::new(
            format!("the key has {} bytes, and a raw {of_type} has {}", key.len(), *width as usize),
            "for a number in digits, set key_format = \"csv\"",
        )),
        _ => quoted(key, arena),
    }
}
