//! Compares tables with what their topics imply, and repairs them.
//!
//! Each topic is folded up to its committed offsets, sorted on disk, and merged with a scan of the table. A row that
//! differs is only a suspect: the daemon may have gone on meanwhile. So the records after those offsets are read last,
//! and the rows that they touch are not judged.

mod bounds;
mod compare;
mod fold;
mod index;
mod judge;
mod repair;
mod sorter;
mod windows;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{bail, ensure};
use indicatif::ProgressBar;
use itertools::Itertools;
use serde::Serialize;

use crate::clients::Clients;
use crate::edit::{RowEdit, Target};
use crate::mapping::Mapping;
use crate::reader::Reader;
use crate::spill::Spilled;
use crate::window::WindowCheckpoint;
use bounds::Bounds;
use fold::Folded;
pub use judge::{Doubt, Fault, Judge, Verdict};
use sorter::Sorter;

/// A repair removes only so many rows that no record names, whichever is more, unless it is told to.
const FEW_ROWS: u64 = 10;
const FEW_PERCENT: u64 = 5;

pub struct Options {
    pub topic: Option<String>,
    pub repair: bool,
    /// Only the rows that dead letters touch.
    pub letters_only: bool,
    pub ignore_bad_records: bool,
    /// Also a large share of the table, if no record names those rows.
    pub remove_extra_rows: bool,
    /// Missing cells count as wrong also in a family with a TTL.
    pub revive_expired: bool,
    pub spill_folder: PathBuf,
    pub progress: ProgressBar,
}

/// A wrong row, with the patch that puts it right.
pub struct Difference<'a> {
    pub target: &'a Target,
    pub fault: Fault,
    pub patch: &'a RowEdit,
    /// It was repaired, and still reads wrong.
    pub persists: bool,
}

#[derive(Default, Serialize)]
pub struct Summary {
    pub records: u64,
    pub rows: u64,
    pub faults: BTreeMap<Fault, u64>,
    pub not_judged: BTreeMap<Doubt, u64>,
    pub repaired: u64,
    pub notes: Vec<String>,
    /// With `letters_only`: how many letters cannot be applied.
    pub letters_left: u64,
    /// Source rows that changed while their index was repaired. Each may have left a row behind.
    pub overtaken: u64,
}

impl Summary {
    pub fn wrong_rows(&self) -> u64 {
        self.faults.values().sum::<u64>() - self.repaired
    }
}

/// The cells that one entry owns in one table, whichever topics they come from.
struct Unit {
    target: Arc<Target>,
    mapping: Arc<Mapping>,
    is_index: bool,
    /// Every record of every topic that feeds it is read.
    has_whole_history: bool,
    /// Compaction may have removed records.
    has_gaps: bool,
    /// Some records are bad or in `skip`, so compaction may have kept them in place of those that were applied.
    has_unapplied: bool,
    /// The Kafka timestamp of its oldest record. A row that was last written earlier came from somewhere else.
    oldest_record: i64,
    rows: u64,
}

/// One plan of one topic.
struct Subject {
    reader: Arc<Reader>,
    bounds: Bounds,
    /// For each of its targets.
    units: Vec<usize>,
    /// For each of its targets and partitions, the offset at which a truncate has emptied it.
    emptied_at: Vec<Vec<i64>>,
}

/// Tells the rows of each subject and partition apart.
fn label(subject: usize, partition: usize) -> u32 {
    (subject << 16 | partition) as u32
}

struct Verification<'a> {
    clients: &'a Clients,
    options: &'a Options,
    units: Vec<Unit>,
    subjects: Vec<Subject>,
    summary: Summary,
}

pub fn run(
    clients: &Clients,
    options: &Options,
    mut report: impl FnMut(Difference<'_>) -> anyhow::Result<()>,
) -> anyhow::Result<Summary> {
    let mut verification = Verification::of(clients, options)?;
    let mut folded = verification.fold_history()?;
    if options.repair && !options.ignore_bad_records && folded.unexplained_bad_records > 0 {
        bail!(
            "{}. A repair could put older values over theirs. Correct the entry, or pass --ignore-bad-records if they never were applied",
            verification.summary.notes.join(". ")
        );
    }
    let suspects = verification.compare(&mut folded)?;
    let persisting = verification.settle(suspects, &mut folded, false, &mut report)?;
    verification.settle(persisting, &mut folded, true, &mut report)?;
    Ok(Summary { overtaken: verification.count_overtaken(&mut folded)?, ..verification.summary })
}

impl<'a> Verification<'a> {
    fn of(clients: &'a Clients, options: &'a Options) -> anyhow::Result<Self> {
        let (mut units, mut subjects) = (Vec::<Unit>::new(), Vec::new());
        let started = crate::daemon::now();
        for (plan, topic) in clients.plans()? {
            let route = Arc::clone(&plan.route);

            let unit_of = |(position, (entry, target)): (usize, (usize, &Arc<Target>))| {
                let (mapping, is_index) = (&route.mappings[entry], route.is_index(position));
                // Every index has the same column, so those that share a table are one.
                let is_same = |unit: &Unit| {
                    unit.target.table == target.table
                        && unit.is_index == is_index
                        && (is_index || Arc::ptr_eq(&unit.mapping, mapping))
                };
                units.iter().position(is_same).unwrap_or_else(|| {
                    units.push(Unit {
                        target: Arc::clone(target),
                        mapping: Arc::clone(mapping),
                        is_index,
                        has_whole_history: !is_index && !plan.shares_table[entry],
                        has_gaps: false,
                        has_unapplied: false,
                        oldest_record: i64::MAX,
                        rows: 0,
                    });
                    units.len() - 1
                })
            };
            let own = route.owners().zip(&route.targets).enumerate().map(unit_of).collect_vec();
            let has_letters = route.on_error.topic().is_some() && route.mappings[0].window.is_none();
            if options.topic.as_ref().is_some_and(|only| *only != route.topic) || (options.letters_only && !has_letters)
            {
                own.iter().for_each(|&unit| units[unit].has_whole_history = false);
                continue;
            }
            options.progress.set_message(format!("topic {}: finding its offsets", route.topic));
            let bounds = Bounds::find(clients, &plan, &topic, options.repair.then_some(started))?;
            let is_whole = bounds.history.iter().all(|range| range.start == 0)
                && bounds.windows.as_ref().is_none_or(|state| state.incomplete == WindowCheckpoint::NEVER);
            own.iter().for_each(|&unit| units[unit].has_whole_history &= is_whole);
            subjects.push(Subject {
                reader: clients.reader(plan),
                bounds,
                emptied_at: vec![Vec::new(); own.len()],
                units: own,
            });
        }
        let kind = if options.letters_only { "an entry with dead letters and no window" } else { "an entry" };
        ensure!(!subjects.is_empty(), "there is no such topic that {kind} reads");
        Ok(Verification { clients, options, units, subjects, summary: Summary::default() })
    }

    /// Its rows take a share of the memory until they are spilled.
    fn sorter(&self) -> Sorter {
        Sorter::new(self.options.spill_folder.clone(), self.clients.config.max_memory / 4)
    }

    /// Indexes come last, so that one is repaired only after the rows that it names.
    fn units_in_use(&self) -> Vec<usize> {
        let units = self.subjects.iter().flat_map(|subject| subject.units.iter().copied());
        units.sorted_by_key(|&unit| (self.units[unit].is_index, unit)).dedup().collect()
    }

    fn subject_of(&self, label: u32) -> &Subject {
        &self.subjects[label as usize >> 16]
    }

    /// Reports the suspects that no later record touches, and repairs them. Returns those that still read wrong.
    fn settle(
        &mut self,
        mut suspects: Sorter,
        folded: &mut Folded,
        persists: bool,
        report: &mut impl FnMut(Difference<'_>) -> anyhow::Result<()>,
    ) -> anyhow::Result<Sorter> {
        let mut persisting = self.sorter();
        if suspects.is_empty() {
            return Ok(persisting);
        }
        self.fold_tail(folded)?;
        if self.options.repair && !self.options.remove_extra_rows {
            self.units_in_use()
                .into_iter()
                .try_for_each(|unit| self.refuse_mass_removal(unit, &mut suspects, folded))?;
        }
        for unit in self.units_in_use() {
            let (mut rows, mut doubts) = (suspects.merge(unit)?, folded.doubts.merge(unit)?);
            let mut repair = repair::Repair::new(self.clients, &self.units[unit], unit, self.floor());
            while let Some(row) = rows.take_if(|_| true)? {
                let (doubt, fault) = (doubts.skip_to(row.edit.key())?, Fault::ALL[row.label as usize]);
                match (doubt, persists) {
                    (Some(_), true) => continue,
                    (Some(doubt), false) => {
                        *self.summary.not_judged.entry(Doubt::ALL[doubt.label as usize]).or_default() += 1;
                        continue;
                    }
                    (None, true) => self.summary.repaired -= 1,
                    (None, false) => *self.summary.faults.entry(fault).or_default() += 1,
                }
                report(Difference { target: &self.units[unit].target, fault, patch: &row.edit, persists })?;
                if self.options.repair && !persists {
                    self.summary.repaired += 1;
                    if self.units[unit].is_index {
                        folded.repaired_indexes.push(unit, Spilled { edit: row.edit.clone(), ..row })?;
                    }
                    repair.add(row, &mut persisting)?;
                }
            }
            repair.finish(&mut persisting)?;
        }
        Ok(persisting)
    }

    /// A topic can start at offset 0 and still lack rows that were loaded into the table by other means.
    fn refuse_mass_removal(&self, unit: usize, suspects: &mut Sorter, folded: &mut Folded) -> anyhow::Result<()> {
        let (mut rows, mut doubts, mut unnamed) = (suspects.merge(unit)?, folded.doubts.merge(unit)?, 0);
        while let Some(row) = rows.take_if(|_| true)? {
            unnamed += u64::from(row.order == 1 && doubts.skip_to(row.edit.key())?.is_none());
        }
        let Unit { target, rows, .. } = &self.units[unit];
        ensure!(
            unnamed <= FEW_ROWS.max(rows * FEW_PERCENT / 100),
            "no record names {unnamed} of the {rows} rows of table {}, so they may have been loaded by other means. Nothing was changed. If they must go, as after a change of `row_key`, pass --remove-extra-rows",
            target.table
        );
        Ok(())
    }

    /// Below the stamps of all records that are not folded, in every partition.
    fn floor(&self) -> i64 {
        self.subjects.iter().map(|subject| subject.bounds.floor).min().expect("there is a subject")
    }
}
