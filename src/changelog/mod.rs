//! A record's bytes as changes to source rows. The result never depends on earlier records.

pub mod avro;
mod canal;
mod change;
mod connect_schema;
mod debezium;
mod flat;
mod keys;
mod maxwell;
mod mongo;
mod ogg;
mod placeholder;
mod plain;
mod row;
mod side_topics;
mod wrapper;

use std::sync::Arc;

use bumpalo::Bump;

use crate::bad_record::Result;
use crate::limits;
pub use change::{Change, Decoded, Key, Op, Origin, Skip};
pub use keys::KeyFormat;
pub use placeholder::Placeholder;
pub use row::{Field, Row};
use wrapper::{Payload, Unwrapper};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Debezium,
    DebeziumFlat,
    Upsert,
    Json,
    Canal,
    Maxwell,
    Ogg,
}

impl Format {
    pub const ALL: [Format; 7] = [
        Format::Debezium,
        Format::DebeziumFlat,
        Format::Upsert,
        Format::Json,
        Format::Canal,
        Format::Maxwell,
        Format::Ogg,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Format::Debezium => "debezium",
            Format::DebeziumFlat => "debezium-flat",
            Format::Upsert => "upsert",
            Format::Json => "json",
            Format::Canal => "canal",
            Format::Maxwell => "maxwell",
            Format::Ogg => "ogg",
        }
    }

    pub fn is_debezium(self) -> bool {
        matches!(self, Format::Debezium | Format::DebeziumFlat)
    }

    /// Whether one topic usually carries several tables. These formats also name their own key columns.
    pub fn mixes_tables(self) -> bool {
        matches!(self, Format::Canal | Format::Maxwell | Format::Ogg)
    }

    /// Whether a record tells its table and its old row.
    pub fn has_envelope(self) -> bool {
        self == Format::Debezium || self.mixes_tables()
    }
}

/// All that decides how a record is read. Entries that agree on it share the work.
#[derive(Clone, Debug, PartialEq)]
pub struct Decoding {
    pub format: Format,
    /// `None` if keys are written as values are.
    pub keys: Option<KeyFormat>,
    /// `None` for JSON.
    pub avro: Option<Arc<avro::Schemas>>,
    pub placeholder: Placeholder,
    /// Declared types alone say how a field is read.
    pub ignore_schema: bool,
    /// An expression reads `_id`, which a MongoDB key has only as extended JSON.
    pub wants_document_id: bool,
}

/// A Kafka record. The topic's name comes with the route that reads it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Record<'a> {
    pub partition: i32,
    pub offset: i64,
    /// In epoch milliseconds.
    pub timestamp: Option<i64>,
    pub key: Option<&'a [u8]>,
    pub value: Option<&'a [u8]>,
}

/// Remembers recent schemas, which only saves parsing them again.
#[derive(Default)]
pub struct Decoder {
    keys: keys::KeyReader,
    values: Unwrapper,
    avro: avro::Transcoder,
    /// Text that is not in the record as it stands.
    arena: Bump,
}

impl Decoder {
    pub fn decode<'a>(&'a mut self, decoding: &'a Decoding, record: &Record<'a>) -> Result<Decoded<'a>> {
        let size = record.key.map_or(0, <[u8]>::len) + record.value.map_or(0, <[u8]>::len);
        limits::check(size, limits::RECORD_BYTES, "bytes in a record")?;
        self.arena.reset();
        let (format, arena) = (decoding.format, &self.arena);
        let value = match &decoding.avro {
            Some(schemas) => self.avro.payload(schemas, record.value)?,
            None => self.values.unwrap(record.value, decoding)?,
        };
        let key = if format.mixes_tables() { Key::Absent } else { self.keys.read(decoding, record.key, arena)? };
        let Some(value) = value else {
            return Ok(match key {
                Key::Absent => Decoded::Skip(Skip::Tombstone),
                _ if format == Format::Json => Decoded::Skip(Skip::Tombstone),
                key => {
                    let key = mongo::with_document_id(key, decoding, arena);
                    Decoded::Change(Change::of(Op::Tombstone, key, Row::default(), Origin::Time(record.timestamp)))
                }
            });
        };
        match format {
            Format::Debezium => debezium::decode(key, value, decoding, arena),
            Format::DebeziumFlat => flat::decode(key, value, &decoding.placeholder),
            Format::Upsert => plain::decode(Op::Update, key, value, record.timestamp),
            Format::Json => plain::decode(Op::Insert, key, value, record.timestamp),
            Format::Canal => canal::decode(value),
            Format::Maxwell => maxwell::decode(record.key, value),
            Format::Ogg => ogg::decode(value),
        }
    }
}
