//! Folds records into the rows that they imply.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::Range;
use std::sync::Arc;

use anyhow::ensure;
use itertools::Itertools;

use super::sorter::Sorter;
use super::{Doubt, Verification, label};
use crate::bad_record::{BadRecord, Reach};
use crate::clients::patiently;
use crate::config::Start;
use crate::edit::{Kind, RowEdit};
use crate::kafka::{Feed, Piece};
use crate::mapping::{Dimensions, Mapper, Route};
use crate::partition::{Buffer, Chunk};
use crate::reader::Reader;
use crate::spill::Spilled;

pub(super) struct Folded {
    /// Labelled by their partition.
    pub(super) rows: Sorter,
    /// Rows that cannot be judged, labelled by the reason.
    pub(super) doubts: Sorter,
    /// Under their index's unit.
    pub(super) moves: Sorter,
    /// The rows that a repair has written to them.
    pub(super) repaired_indexes: Sorter,
    /// Counts up with everything that is folded.
    pub(super) order: i64,
    /// The units and keys that dead letters touch, and the orders of their moves.
    pub(super) lettered: BTreeSet<(usize, Vec<u8>)>,
    pub(super) lettered_moves: HashSet<i64>,
    /// Bad records that are no dead letters, and so may have been applied under another mapping.
    pub(super) unexplained_bad_records: u64,
}

/// What a chunk's records do. Unlike the daemon, it goes on after a bad one.
#[derive(Default)]
struct Mapped {
    edits: Vec<RowEdit>,
    /// For each record, its offset and how many edits it has.
    records: Vec<(i64, Result<usize, BadRecord>)>,
    /// Each truncate's Kafka timestamp, with the entry whose table it empties.
    truncates: Vec<(usize, i64)>,
    oldest: Option<i64>,
}

fn map(chunk: &Chunk, route: &Route, mapper: &mut Mapper, dimensions: &mut dyn Dimensions) -> Mapped {
    let mut mapped = Mapped::default();
    for record in chunk.records() {
        let before = mapped.edits.len();
        let outcome = mapper.map(route, &record, dimensions, &mut mapped.edits).map(|_| mapped.edits.len() - before);
        let known = mapped.truncates.len();
        for (entry, mapping) in route.mappings.iter().enumerate().filter(|_| outcome.is_err() || route.skips(&record)) {
            let empties = mapper.decode(mapping, &record).is_err_and(|bad| bad.reach() == Reach::Topic);
            mapped.truncates.extend(record.timestamp.filter(|_| empties).map(|time| (entry, time)));
        }
        mapped.oldest = mapped.oldest.into_iter().chain(record.timestamp).min();
        mapped.records.push((record.offset, if mapped.truncates.len() > known { Ok(0) } else { outcome }));
    }
    mapped
}

async fn map_piece(reader: Arc<Reader>, piece: Piece) -> (Piece, crate::trouble::Result<Mapped>) {
    let pass = |dimensions: &mut dyn Dimensions| {
        reader.with_mapper(|mapper| map(&piece.chunk, &reader.plan.route, mapper, dimensions))
    };
    let mapped = patiently(|| reader.attempt(&piece.chunk, pass)).await;
    (piece, mapped)
}

/// What one reading of a topic has met.
#[derive(Default)]
struct Findings {
    records: u64,
    /// For each entry, its latest.
    truncates: HashMap<usize, i64>,
    oldest: Option<i64>,
    /// The partitions and offsets of the topic's dead letters. Those that apply now are taken out.
    letters: HashSet<(usize, i64)>,
    bad_letters: u64,
    unexplained: u64,
    first_bad: Option<String>,
}

impl Verification<'_> {
    pub(super) fn fold_history(&mut self) -> anyhow::Result<Folded> {
        loop {
            let [rows, doubts, moves, repaired_indexes] = std::array::from_fn(|_| self.sorter());
            let (lettered, lettered_moves) = Default::default();
            let mut folded = Folded {
                rows,
                doubts,
                moves,
                repaired_indexes,
                order: 0,
                lettered,
                lettered_moves,
                unexplained_bad_records: 0,
            };
            (self.summary.records, self.summary.letters_left, self.summary.notes) = (0, 0, Vec::new());
            let truncated: Vec<_> =
                (0..self.subjects.len()).map(|subject| self.fold_subject(subject, &mut folded)).try_collect()?;
            if !truncated.contains(&true) {
                return self.follow_moves(&mut folded, None).map(|()| folded);
            }
        }
    }

    /// Returns whether it must be done again, since a truncate has cut the history short.
    fn fold_subject(&mut self, index: usize, folded: &mut Folded) -> anyhow::Result<bool> {
        let reader = Arc::clone(&self.subjects[index].reader);
        let (route, mut findings) = (&reader.plan.route, Findings::default());
        if route.mappings[0].window.is_some() {
            return self.fold_closed_windows(index, folded).map(|()| false);
        }
        if let Some(topic) = route.on_error.topic() {
            self.clients.letters(&reader.plan, topic, |letter| {
                findings.letters.insert((letter.partition as usize, letter.offset));
                Ok(())
            })?;
        }
        let history = self.subjects[index].bounds.history.clone();
        self.fold_records(index, &history, folded, Some(&mut findings))?;
        if self.begin_after_truncates(index, &findings.truncates)? {
            return Ok(true);
        }
        let volume = history.iter().map(|range| range.end - range.start).sum::<i64>() as u64;
        for &unit in &self.subjects[index].units {
            let unit = &mut self.units[unit];
            unit.has_gaps |= findings.records < volume;
            unit.has_unapplied |= findings.first_bad.is_some() || !route.skip.is_empty();
            unit.oldest_record = unit.oldest_record.min(findings.oldest.unwrap_or(i64::MAX));
        }
        self.summary.records += findings.records;
        folded.unexplained_bad_records += findings.unexplained;
        self.note(&route.topic, &findings);
        Ok(false)
    }

    fn note(&mut self, topic: &str, findings: &Findings) {
        let Findings { bad_letters, unexplained, first_bad, letters, .. } = findings;
        if let Some(first) = first_bad {
            self.summary.notes.push(format!("topic {topic}: {bad_letters} dead letter(s) and {unexplained} other record(s) are bad, and left out. The first is {first}"));
        }
        let gone = letters.len() as u64 - bad_letters;
        if gone > 0 && self.options.letters_only {
            self.summary.notes.push(format!("topic {topic}: {gone} dead letter(s) are not among its committed records, so what came after them is unknown"));
        }
        self.summary.letters_left += letters.len() as u64;
    }

    /// As the steps for TRUNCATE do. Returns whether any history has changed.
    fn begin_after_truncates(&mut self, index: usize, truncates: &HashMap<usize, i64>) -> anyhow::Result<bool> {
        let (subject, mut has_changed) = (&mut self.subjects[index], false);
        let name = &subject.reader.plan.route.topic;
        for (entry, emptied_at) in subject.reader.plan.route.owners().zip(&mut subject.emptied_at) {
            if let Some(&time) = truncates.get(&entry).filter(|_| emptied_at.is_empty()) {
                *emptied_at = self
                    .clients
                    .kafka
                    .all_starts(&Start::At(time), &self.clients.topic(name)?.partition_ids(name).collect_vec())?;
                has_changed = true;
            }
        }
        Ok(has_changed)
    }

    /// Puts the rows in doubt that the records up to the present end touch.
    pub(super) fn fold_tail(&mut self, folded: &mut Folded) -> anyhow::Result<()> {
        let first_order = folded.order + 1;
        for index in 0..self.subjects.len() {
            let (subject, clients) = (&self.subjects[index], self.clients);
            let name = &subject.reader.plan.route.topic;
            let extent = clients.extent(name, &clients.topic(name)?)?;
            let ranges = extent
                .iter()
                .enumerate()
                .map(|(partition, range)| subject.bounds.tail.get(partition).copied().unwrap_or(0)..range.end)
                .collect_vec();
            match subject.reader.plan.route.mappings[0].window {
                Some(_) => self.fold_open_windows(index, &extent, folded)?,
                None => self.fold_records(index, &ranges, folded, None)?,
            }
            self.subjects[index].bounds.tail = ranges.iter().map(|range| range.end).collect();
        }
        self.follow_moves(folded, Some(first_order))
    }

    /// Without `findings`, it is the tail.
    fn fold_records(
        &self,
        index: usize,
        ranges: &[Range<i64>],
        folded: &mut Folded,
        mut findings: Option<&mut Findings>,
    ) -> anyhow::Result<()> {
        let (subject, is_tail) = (&self.subjects[index], findings.is_none());
        let mut buffers = HashMap::<usize, Buffer>::new();
        let spill = |buffers: &mut HashMap<usize, Buffer>, folded: &mut Folded| {
            folded.order += 1;
            for (partition, buffer) in buffers.drain() {
                let (sorter, label) = if is_tail {
                    (&mut folded.doubts, Doubt::Changing as u32)
                } else {
                    (&mut folded.rows, label(index, partition))
                };
                buffer.into_rows().try_for_each(|edit| {
                    sorter.push(subject.units[edit.target()], Spilled { edit, order: folded.order, label })
                })?;
            }
            folded.rows.spill().and_then(|()| folded.doubts.spill())
        };
        let mut bytes = 0;
        let consume = |piece: Piece, mapped: Mapped, _: &mut Feed| {
            let (buffer, mut edits) = (buffers.entry(piece.partition).or_default(), mapped.edits.into_iter());
            bytes -= buffer.bytes();
            self.options.progress.inc(mapped.records.len() as u64);
            match &mut findings {
                Some(findings) => {
                    findings.oldest = findings.oldest.into_iter().chain(mapped.oldest).min();
                    mapped.truncates.into_iter().for_each(|(entry, time)| {
                        let latest = findings.truncates.entry(entry).or_insert(time);
                        *latest = time.max(*latest);
                    });
                }
                None => ensure!(
                    !self.options.repair || mapped.truncates.is_empty(),
                    "the sink is not yet past a truncate of the source table. Finish the steps for TRUNCATE first"
                ),
            }
            for (offset, outcome) in mapped.records {
                let is_letter =
                    findings.as_mut().is_some_and(|findings| findings.note(piece.partition, offset, &outcome))
                        && self.options.letters_only;
                let counts = |edit: &RowEdit| {
                    subject.emptied_at[edit.target()]
                        .get(piece.partition)
                        .is_none_or(|&emptied| is_tail || offset >= emptied)
                };
                for edit in edits.by_ref().take(outcome.unwrap_or(0)).filter(counts) {
                    let unit = subject.units[edit.target()];
                    if edit.kind() == Kind::Move {
                        folded.order += 1;
                        folded.lettered_moves.extend(is_letter.then_some(folded.order));
                        folded
                            .moves
                            .push(unit, Spilled { edit, order: folded.order, label: label(index, piece.partition) })?;
                    } else {
                        folded.lettered.extend(is_letter.then(|| (unit, edit.key().to_vec())));
                        buffer.merge(edit);
                    }
                }
            }
            bytes += buffer.bytes();
            if bytes > self.clients.config.max_memory / 2 {
                bytes = 0;
                spill(&mut buffers, folded)?;
            }
            Ok(())
        };
        self.clients.drain(
            &mut self.open_feed(index, ranges)?,
            |piece| map_piece(Arc::clone(&subject.reader), piece),
            consume,
        )?;
        spill(&mut buffers, folded)
    }

    pub(super) fn open_feed(&self, index: usize, ranges: &[Range<i64>]) -> anyhow::Result<Feed> {
        let (topic, progress) = (&self.subjects[index].reader.plan.route.topic, &self.options.progress);
        progress.reset();
        progress.set_length(ranges.iter().map(|range| (range.end - range.start).max(0) as u64).sum());
        progress.set_message(format!("topic {topic}"));
        Ok(Feed::open(&self.clients.config.kafka, topic, ranges.iter().cloned(), false)?)
    }
}

impl Findings {
    /// Returns whether the record is a dead letter that applies now.
    fn note(&mut self, partition: usize, offset: i64, outcome: &Result<usize, BadRecord>) -> bool {
        self.records += 1;
        let Err(reason) = outcome else { return !self.letters.is_empty() && self.letters.remove(&(partition, offset)) };
        *(if self.letters.contains(&(partition, offset)) { &mut self.bad_letters } else { &mut self.unexplained }) += 1;
        self.first_bad.get_or_insert_with(|| format!("partition {partition} offset {offset}: {}", reason.cause()));
        false
    }
}
