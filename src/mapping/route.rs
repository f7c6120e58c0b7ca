//! All the entries of one topic. A record applies to all of them or to none.

use std::collections::BTreeSet;
use std::sync::Arc;

use itertools::Itertools;
use md5::{Digest, Md5};

use super::image::{Image, Source, Supplied};
use super::rules::{Rules, Workspace};
use super::{Dimensions, Mapping, OldKey};
use crate::bad_record::{BadRecord, Reach, Result};
use crate::changelog::{Change, Decoded, Decoder, Key, Op, Origin, Record, Skip};
use crate::edit::{RowEdit, Target};

#[derive(Debug)]
pub struct Route {
    pub topic: String,
    /// The entries' rules, and at the same index where their edits go. The targets of their indexes follow.
    pub mappings: Vec<Arc<Mapping>>,
    pub targets: Vec<Arc<Target>>,
    /// Partitions and offsets to pass over.
    pub skip: BTreeSet<(i32, i64)>,
    pub on_error: OnError,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum OnError {
    Halt,
    DeadLetter { topic: String, most_in_a_row: u32 },
}

impl OnError {
    pub fn topic(&self) -> Option<&str> {
        if let OnError::DeadLetter { topic, .. } = self { Some(topic) } else { None }
    }
}

/// What a record did. Across entries, the greatest counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effect {
    Skipped(Skip),
    Deleted,
    Upserted,
}

impl Route {
    /// Changes when the same records would give other cells.
    pub fn fingerprint(&self) -> String {
        let entries = self.mappings.iter().zip(&self.targets);
        let described = entries
            .map(|(mapping, target)| format!("table={}\n{}", target.table, mapping.describe()))
            .sorted()
            .join("\n");
        hex::encode(&Md5::digest(described)[..8])
    }

    pub fn is_index(&self, target: usize) -> bool {
        target >= self.mappings.len()
    }

    /// The target of an entry's index, if it has one.
    pub fn index_of(&self, entry: usize) -> Option<usize> {
        let indexed = |mapping: &&Arc<Mapping>| mapping.old_key == Some(OldKey::Index);
        indexed(&&self.mappings[entry])
            .then(|| self.mappings.len() + self.mappings[..entry].iter().filter(indexed).count())
    }

    /// For each target, its entry.
    pub fn owners(&self) -> impl Iterator<Item = usize> {
        let entries = 0..self.mappings.len();
        entries.clone().chain(entries.filter(|&entry| self.index_of(entry).is_some()))
    }

    pub fn skips(&self, record: &Record<'_>) -> bool {
        self.skip.contains(&(record.partition, record.offset))
    }
}

/// Turns one topic's records into edits. It holds only caches, so any mapper gives the same result.
#[derive(Default)]
pub struct Mapper {
    decoder: Decoder,
    workspace: Workspace,
}

impl Mapper {
    /// Appends the record's edits, or none if it is bad.
    pub fn map(
        &mut self,
        route: &Route,
        record: &Record<'_>,
        dimensions: &mut dyn Dimensions,
        edits: &mut Vec<RowEdit>,
    ) -> Result<Effect> {
        dimensions.begin_record();
        if route.skips(record) {
            return Ok(Effect::Skipped(Skip::Listed));
        }
        let before = edits.len();
        self.map_entries(route, record, dimensions, edits).inspect_err(|_| edits.truncate(before))
    }

    fn map_entries(
        &mut self,
        route: &Route,
        record: &Record<'_>,
        dimensions: &mut dyn Dimensions,
        edits: &mut Vec<RowEdit>,
    ) -> Result<Effect> {
        let mut overall = Effect::Skipped(Skip::OtherTable);
        let mut targets = 0..;
        for alike in route.mappings.chunk_by(|a, b| a.decoding == b.decoding) {
            let decoded = self.decoder.decode(&alike[0].decoding, record)?;
            for (mapping, target) in alike.iter().zip(&mut targets) {
                if let Some(reason) = mapping.passes_over(&decoded, record)? {
                    overall = overall.max(Effect::Skipped(reason));
                    continue;
                }
                for change in decoded.changes() {
                    let source = Source::new(mapping, &route.topic, record, change);
                    let (index, workspace) = (route.index_of(target), &mut self.workspace);
                    let mut apply = |source: Source<'_, '_>| Rules { source, target, index, workspace, edits }.apply();
                    let is_plain = mapping.lookups.is_empty() || change.after.is_empty();
                    let effect = if is_plain { Some(apply(source)?) } else { source.join(dimensions, apply)? };
                    overall = effect.map_or(overall, |effect| effect.max(overall));
                }
            }
        }
        Ok(overall)
    }

    /// For the commands that look at records. An entry's truncate is a `BadRecord` that reaches the topic.
    pub fn decode<'a>(
        &'a mut self,
        mapping: &'a Mapping,
        record: &Record<'a>,
    ) -> Result<std::result::Result<Decoded<'a>, Skip>> {
        let decoded = self.decoder.decode(&mapping.decoding, record)?;
        Ok(mapping.passes_over(&decoded, record)?.map_or(Ok(decoded), Err))
    }

    /// Shows `visit` each row of the record, with whether it passes the entry's `where`.
    pub fn visit(
        &mut self,
        mapping: &Mapping,
        topic: &str,
        record: &Record<'_>,
        mut visit: impl FnMut(&Image<'_, '_>, bool) -> Result<()>,
    ) -> Result<Effect> {
        let decoded = match self.decode(mapping, record)? {
            Ok(decoded) => decoded,
            Err(reason) => return Ok(Effect::Skipped(reason)),
        };
        let mut effect = Effect::Skipped(Skip::Filtered);
        for change in decoded.changes().iter().filter(|change| !change.after.is_empty()) {
            let source = Source::new(mapping, topic, record, change);
            let image = source.image_of_after();
            let passes = source.passes(&image)?;
            visit(&image, passes)?;
            if passes {
                effect = Effect::Upserted;
            }
        }
        Ok(effect)
    }

    /// The edit for a row that comes from no record, such as a window's result.
    pub fn map_values(&mut self, mapping: &Mapping, topic: &str, supplied: &[Supplied<'_>]) -> Result<Option<RowEdit>> {
        let (record, change) = (Record::default(), Change::of(Op::Insert, Key::Absent, Vec::new(), Origin::Time(None)));
        self.workspace.whole_row(Source { supplied, ..Source::new(mapping, topic, &record, &change) })
    }
}

impl Mapping {
    /// Why the record is nothing to this entry.
    #[inline]
    fn passes_over(&self, decoded: &Decoded<'_>, record: &Record<'_>) -> Result<Option<Skip>> {
        let (origin, op) = match (decoded, decoded.changes().first()) {
            (Decoded::Skip(reason), _) => return Ok(Some(*reason)),
            (Decoded::Truncate(origin) | Decoded::BadRows(origin, _), _) => (origin, None),
            (_, Some(change)) => (&change.origin, Some(change.op)),
            (_, None) => return Ok(Some(Skip::NoRows)),
        };
        match (&self.source_table, op) {
            // It does not say which table it is from, and it follows a delete that does.
            (Some(_), Some(Op::Tombstone)) => Ok(Some(Skip::Tombstone)),
            (Some(wanted), _) if !wanted.is_match(&origin.table().ok_or_else(nameless)?) => Ok(Some(Skip::OtherTable)),
            (_, None) if let Decoded::BadRows(_, bad) = decoded => Err(bad.clone()),
            (_, None) if self.ignore_truncate => Ok(Some(Skip::Truncate)),
            (_, None) => Err(truncated(record)),
            _ => Ok(None),
        }
    }
}

fn nameless() -> BadRecord {
    BadRecord::new("the record does not name its table", "remove `source_table`, or fix the producer")
}

fn truncated(record: &Record<'_>) -> BadRecord {
    let time = record.timestamp.and_then(|millis| jiff::Timestamp::from_millisecond(millis).ok());
    let when = time.map_or(String::new(), |time| format!(" at {time:.3}"));
    BadRecord::new(
        format!("the source table was truncated{when}, which has no order among the topic's partitions"),
        "to keep the old rows, set on_truncate = \"ignore\"; to drop them, follow the steps for TRUNCATE in docs/operations.md",
    )
    .reaching(Reach::Topic)
}
