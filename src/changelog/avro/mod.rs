//! Avro in Confluent's framing. A datum is rewritten as Kafka Connect's JSON, so every format reads it unchanged.

mod datum;
mod schema;

use std::collections::HashMap;
use std::sync::{Arc, RwLock};

use super::Payload;
use crate::bad_record::{BadRecord, Result};
use crate::value::Type;
use schema::Schema;

/// The schemas that one registry has given. They are fetched before their records are mapped.
#[derive(Debug)]
pub struct Schemas {
    registry: String,
    /// Kafka Connect's names of types are passed over, as Flink does.
    plain: bool,
    known: RwLock<HashMap<u32, Result<Arc<Schema>>>>,
}

impl PartialEq for Schemas {
    fn eq(&self, other: &Self) -> bool {
        (&self.registry, self.plain) == (&other.registry, other.plain)
    }
}

impl Schemas {
    pub fn of_registry(url: &str, plain: bool) -> Schemas {
        Schemas { registry: url.to_owned(), plain, known: RwLock::default() }
    }

    /// An id that was unknown or unusable is asked for again.
    pub fn has(&self, id: u32) -> bool {
        self.known.read().expect("no panics").get(&id).is_some_and(|schema| schema.is_ok())
    }

    /// The last text is the schema, after those that it refers to. With none, the registry has no such id.
    pub fn learn(&self, id: u32, texts: &[String]) {
        let schema = if texts.is_empty() { Err(unknown(id)) } else { Schema::parse(texts, self.plain) };
        self.known.write().expect("no panics").insert(id, schema.map(Arc::new));
    }

    fn get(&self, id: u32) -> Result<Arc<Schema>> {
        self.known.read().expect("no panics").get(&id).cloned().unwrap_or_else(|| Err(unknown(id)))
    }
}

fn unknown(id: u32) -> BadRecord {
    BadRecord::new(
        format!("the registry has no schema {id}"),
        "check `schema_registry`. For a key that is not Avro, set `key_format`",
    )
}

/// The schema's id and the datum.
pub fn frame(bytes: &[u8]) -> Option<(u32, &[u8])> {
    let (id, datum) = bytes.strip_prefix(&[0])?.split_first_chunk()?;
    Some((u32::from_be_bytes(*id), datum))
}

#[derive(Default)]
pub(super) struct Transcoder {
    /// The last one used, with the address of its store, spares most records the lock.
    schema: Option<((usize, u32), Arc<Schema>)>,
    json: Vec<u8>,
}

impl Transcoder {
    /// `None` for a tombstone.
    pub(super) fn payload(&mut self, schemas: &Schemas, bytes: Option<&[u8]>) -> Result<Option<Payload<'_>>> {
        let Some(bytes) = bytes.filter(|bytes| !bytes.is_empty()) else { return Ok(None) };
        let (id, datum) = frame(bytes).ok_or_else(|| {
            BadRecord::new("not Avro in Confluent's framing", "remove `schema_registry` if the topic holds JSON")
        })?;
        let name = (std::ptr::from_ref(schemas).addr(), id);
        let schema = match self.schema.take().filter(|last| last.0 == name) {
            Some(last) => &self.schema.insert(last).1,
            None => &self.schema.insert((name, schemas.get(id)?)).1,
        };
        self.json.clear();
        datum::write_json(datum, &schema.shape, &mut self.json)?;
        let members = if let Type::Struct(members) = &schema.of_type { Some(&**members) } else { None };
        let json = crate::json::utf8(&self.json)?;
        Ok((json != "null").then_some(Payload { json, schema: members }))
    }
}
