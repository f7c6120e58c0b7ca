//! Consecutive records of one partition, copied together so that any thread can map them.

use std::ops::Range;

use crate::bad_record::{BadRecord, Reach};
use crate::changelog::Record;
use crate::edit::RowEdit;
use crate::mapping::{Dimensions, Effect, Mapper, OnError, Route};

pub type Header = (String, Option<Vec<u8>>);

#[derive(Default)]
pub struct Chunk {
    partition: i32,
    bytes: Vec<u8>,
    header_bytes: usize,
    records: Vec<Stored>,
}

struct Stored {
    offset: i64,
    timestamp: Option<i64>,
    key: Option<Range<usize>>,
    value: Option<Range<usize>>,
    headers: Vec<Header>,
}

/// What a chunk's records do.
#[derive(Default)]
pub struct Mapped {
    pub(super) records: Vec<MappedRecord>,
    pub(super) edits: Vec<RowEdit>,
}

pub(super) struct MappedRecord {
    pub(super) offset: i64,
    pub(super) timestamp: Option<i64>,
    pub(super) verdict: Verdict,
}

pub(super) enum Verdict {
    Applied {
        effect: Effect,
        edits: usize,
    },
    DeadLetter(Box<DeadLetter>),
    Halt(BadRecord),
    /// Until its looked-up rows are read.
    Unfinished,
}

/// A bad record as it came.
pub struct DeadLetter {
    pub partition: i32,
    pub offset: i64,
    pub key: Option<Vec<u8>>,
    pub value: Option<Vec<u8>>,
    pub headers: Vec<Header>,
    pub reason: BadRecord,
}

impl DeadLetter {
    pub fn size(&self) -> usize {
        let length = |bytes: &Option<Vec<u8>>| bytes.as_ref().map_or(0, Vec::len);
        512 + length(&self.key) + length(&self.value) + header_bytes(&self.headers)
    }
}

fn header_bytes(headers: &[Header]) -> usize {
    headers.iter().map(|(name, value)| size_of::<Header>() + name.len() + value.as_ref().map_or(0, Vec::len)).sum()
}

impl Chunk {
    /// Only a dead letter needs the headers.
    pub fn push(&mut self, record: &Record<'_>, headers: Vec<Header>) {
        let mut copy = |bytes: &[u8]| {
            self.bytes.extend_from_slice(bytes);
            self.bytes.len() - bytes.len()..self.bytes.len()
        };
        let (key, value) = (record.key.map(&mut copy), record.value.map(&mut copy));
        self.partition = record.partition;
        self.header_bytes += header_bytes(&headers);
        self.records.push(Stored { offset: record.offset, timestamp: record.timestamp, key, value, headers });
    }

    pub fn is_empty(&self) -> bool {
        self.records.is_empty()
    }

    pub fn size(&self) -> usize {
        self.bytes.len() + self.header_bytes + self.records.len() * size_of::<Stored>()
    }

    pub fn records(&self) -> impl Iterator<Item = Record<'_>> {
        let part = |range: &Option<Range<usize>>| range.clone().map(|range| &self.bytes[range]);
        self.records.iter().map(move |Stored { offset, timestamp, key, value, .. }| Record {
            partition: self.partition,
            offset: *offset,
            timestamp: *timestamp,
            key: part(key),
            value: part(value),
        })
    }

    /// For each record.
    pub fn headers(&self) -> impl Iterator<Item = &[Header]> {
        self.records.iter().map(|stored| &stored.headers[..])
    }

    /// A copy of the record at this position in the chunk.
    pub fn letter(&self, position: usize, record: &Record<'_>, reason: BadRecord) -> DeadLetter {
        let (key, value, headers) =
            (record.key.map(Vec::from), record.value.map(Vec::from), self.records[position].headers.clone());
        DeadLetter { partition: record.partition, offset: record.offset, key, value, headers, reason }
    }

    /// Maps the records, up to the first that halts.
    pub fn map(&self, route: &Route, mapper: &mut Mapper, dimensions: &mut dyn Dimensions) -> Mapped {
        self.map_rest(Mapped::default(), route, mapper, dimensions)
    }

    /// As `map`, and takes over the edits of an earlier pass.
    pub fn map_rest(
        &self,
        earlier: Mapped,
        route: &Route,
        mapper: &mut Mapper,
        dimensions: &mut dyn Dimensions,
    ) -> Mapped {
        let mut mapped =
            Mapped { records: Vec::with_capacity(self.records.len()), edits: Vec::with_capacity(self.records.len()) };
        let (mut earlier_records, mut earlier_edits) = (earlier.records.into_iter(), earlier.edits.into_iter());
        for (position, record) in self.records().enumerate() {
            let before = mapped.edits.len();
            if let Some(done @ MappedRecord { verdict: Verdict::Applied { edits, .. }, .. }) = earlier_records.next() {
                mapped.edits.extend(earlier_edits.by_ref().take(edits));
                mapped.records.push(done);
                continue;
            }
            let verdict = match mapper.map(route, &record, dimensions, &mut mapped.edits) {
                _ if !dimensions.is_complete() => {
                    mapped.edits.truncate(before);
                    Verdict::Unfinished
                }
                Ok(effect) => Verdict::Applied { effect, edits: mapped.edits.len() - before },
                Err(reason) if route.on_error == OnError::Halt || reason.reach() != Reach::Record => {
                    Verdict::Halt(reason)
                }
                Err(reason) => Verdict::DeadLetter(Box::new(self.letter(position, &record, reason))),
            };
            let halts = matches!(verdict, Verdict::Halt(_));
            mapped.records.push(MappedRecord { offset: record.offset, timestamp: record.timestamp, verdict });
            if halts {
                break;
            }
        }
        mapped
    }

    /// Keeps the space for reuse.
    pub fn clear(&mut self) {
        self.bytes.clear();
        self.records.clear();
        self.header_bytes = 0;
    }
}
