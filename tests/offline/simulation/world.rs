//! Real partitions between a model of Kafka's group and a model of HBase, over a network that keeps no promise.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fastrand::Rng;
use hbase_sink::edit::MutationKind;
use hbase_sink::mapping::{Mapper, NoDimensions, Route};
use hbase_sink::partition::{Checkpoint, Commit, Flush, Partition, Urgency};

use super::history::History;
use super::repair::patches;
use crate::offline::pipeline::{chunk, route, row_writes};
use crate::support::hbase::differences;
use crate::support::model::{ModelHBase, RowWrite, Stored};
use crate::support::sink::entry;

const MEMBERS: usize = 3;
const STEPS: usize = 500;
const SESSION_TIMEOUT: i64 = 10_000;
const PURGE_DELAY: i64 = 2 * 3600 * 1000;

/// A rule of the writer clock that the harness works around, to show that the rule is needed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Without {
    Nothing,
    /// Rule 1: the next flush starts while the last is still being retried.
    OneFlushInFlight,
    /// Rule 2: the server stamps cells as they arrive.
    OwnStamps,
    /// Rule 3: a ceiling counts whether or not its commit succeeded.
    ConfirmedCeiling,
    /// Rule 4: a new owner ignores the former one's ceiling.
    InheritedCeiling,
    /// Rule 6: a member commits for a partition that it no longer owns.
    OwnersOnlyCommit,
    /// The index is written together with the rows.
    IndexLast,
    /// A repair is stamped by the wall clock of a moment later, as a server would stamp it.
    Floor,
}

#[derive(Default)]
struct Member {
    /// What it believes it owns.
    partition: Option<Partition>,
    flush: Option<Flush>,
    unacknowledged: Vec<RowWrite>,
    /// The later stages of its flush, the last one first. `None` until it has read the index.
    stages: Option<Vec<Vec<RowWrite>>>,
    commit_in_flight: Option<Commit>,
    last_commit: Option<Commit>,
    leaving: bool,
    frozen: bool,
    /// As Kafka sees it.
    in_group: bool,
    skew: i64,
}

pub struct World {
    random: Rng,
    without: Without,
    history: History,
    route: Arc<Route>,
    mapper: Mapper,
    time: i64,
    clocks_go_wrong: bool,
    /// The gateway sends a row's clear in a call of its own.
    thrift: bool,
    cache_capacity: usize,
    members: [Member; MEMBERS],
    owner: Option<usize>,
    produced: i64,
    committed: (i64, String),
    dead_letters: BTreeSet<i64>,
    network: Vec<RowWrite>,
    hbase: ModelHBase,
    /// The rows that another writer has changed, with when it last did. `None` once their repair is on its way.
    damage: BTreeMap<String, Option<i64>>,
}

type Verdict = Result<(), String>;

impl World {
    pub fn new(seed: u64, without: Without) -> World {
        let mut random = Rng::with_seed(seed);
        let history = History::random(&mut random);
        World {
            without,
            route: route(&entry("t", "t", &history.entry)),
            history,
            mapper: Mapper::default(),
            time: 1_700_000_000_000,
            clocks_go_wrong: random.bool(),
            thrift: random.bool(),
            cache_capacity: [0, 300, 1 << 20, 1 << 20][random.usize(..4)],
            members: Default::default(),
            owner: None,
            produced: 0,
            committed: (0, String::new()),
            dead_letters: BTreeSet::new(),
            network: Vec::new(),
            hbase: ModelHBase::default(),
            damage: BTreeMap::new(),
            random,
        }
    }

    pub fn run(mut self) -> Verdict {
        (0..STEPS)
            .try_for_each(|_| self.step())
            .and_then(|()| self.settle())
            .map_err(|fault| format!("{fault}\n{}", self.history.entry))
    }

    fn step(&mut self) -> Verdict {
        let anyone = self.random.usize(..MEMBERS);
        let who = self.owner.filter(|_| self.random.u8(..3) > 0).unwrap_or(anyone);
        self.time += [0, 0, 1, 2, 20, 300][self.random.usize(..6)];
        match self.random.u8(..100) {
            0..8 => self.produced = (self.produced + self.random.i64(1..4)).min(self.history.log.len() as i64),
            8..12 => self.deliver_something(),
            12 if self.random.bool() => self.do_damage(),
            12 => self.repair(),
            13..15 => self.time += self.random.i64(0..6000),
            15 => self.hbase.compact(self.time - PURGE_DELAY),
            16 => self.crash(who)?,
            17 => self.expel(who),
            18 => self.members[who].leaving = self.owner == Some(who),
            19 => self.members[who].frozen = true,
            20..24 => self.members[anyone].frozen = false,
            24 | 25 if self.clocks_go_wrong => {
                self.members[who].skew = self.random.i64(-3000..3000) * [1, 1, 20][self.random.usize(..3)]
            }
            24 if self.random.u8(..4) == 0 => self.reset_offsets(),
            26..40 => self.resolve_commit(who, true)?,
            _ if self.members[who].frozen => {}
            40..46 => self.rebalance(anyone),
            46..62 => self.read(who),
            62..72 => self.begin_commit(who),
            72..84 => self.start_flush(who),
            _ => self.attempt(who, true),
        }
        Ok(())
    }

    fn now(&self, who: usize) -> i64 {
        self.time + self.members[who].skew
    }

    fn drop_partition(&mut self, who: usize) {
        let member = &mut self.members[who];
        (member.partition, member.flush, member.leaving) = (None, None, false);
        // Whatever was sent may still be on its way.
        self.network.append(&mut member.unacknowledged);
    }

    fn expel(&mut self, who: usize) {
        self.members[who].in_group = false;
        self.owner.take_if(|owner| *owner == who);
    }

    fn crash(&mut self, who: usize) -> Verdict {
        self.drop_partition(who);
        self.resolve_commit(who, true)?;
        self.expel(who);
        self.members[who].last_commit = None;
        Ok(())
    }

    /// It takes an empty group, erases the metadata, and is safe only while clocks are right.
    fn reset_offsets(&mut self) {
        (0..MEMBERS).for_each(|who| self.expel(who));
        self.time += SESSION_TIMEOUT;
        self.committed = (self.random.i64(0..=self.committed.0), String::new());
    }

    /// librdkafka neither gives a partition up nor rejoins while a commit is in flight.
    fn rebalance(&mut self, who: usize) {
        let (now, give_up) = (self.now(who), self.random.u8(..4) == 0);
        let member = &mut self.members[who];
        if member.frozen || member.commit_in_flight.is_some() {
            return;
        }
        if !member.in_group {
            // An expelled member can take long to notice.
            if member.partition.is_none() || give_up {
                member.in_group = true;
                self.drop_partition(who);
            }
        } else if let Some(partition) = member.partition.as_mut().filter(|_| member.leaving) {
            partition.release();
            if give_up || partition.commit_urgency(now) == Urgency::None {
                self.drop_partition(who);
                self.owner = None;
            }
        } else if self.owner.is_none() {
            let inherited =
                Checkpoint::decode(&self.committed.1).unwrap().filter(|_| self.without != Without::InheritedCeiling);
            member.partition = Some(Partition::new(self.committed.0, inherited.as_ref(), &self.route.on_error, now));
            self.owner = Some(who);
        }
    }

    fn read(&mut self, who: usize) {
        let now = self.now(who);
        let Some(partition) = &mut self.members[who].partition else { return };
        let offsets = partition.read_offset()..self.produced.min(partition.read_offset() + self.random.i64(1..8));
        let records = chunk(0, offsets.map(|offset| (offset, &self.history.log[offset as usize])));
        partition.accept(records.map(&self.route, &mut self.mapper, &mut NoDimensions), now, |_| {});
    }

    fn start_flush(&mut self, who: usize) {
        let now = self.now(who);
        let member = &mut self.members[who];
        let Some(partition) = &mut member.partition else { return };
        if self.without == Without::OneFlushInFlight
            && let Some(flush) = member.flush.take_if(|flush| flush.letters.is_empty())
        {
            partition.finish_flush(flush.into_receipt());
        }
        if let Some(flush) = partition.start_flush(now) {
            (member.flush, member.stages) = (Some(flush), None);
            // A process can freeze before it reads the index.
            if self.route.targets.len() == 1 || self.without == Without::OneFlushInFlight {
                self.plan(who);
            }
        }
    }

    fn plan(&mut self, who: usize) {
        let member = &mut self.members[who];
        let Some(flush) = member.flush.as_mut().filter(|_| member.stages.is_none()) else { return };
        let [notes, mut rows, mut index] = row_writes(flush, &self.route, &self.hbase, self.cache_capacity);
        if self.without == Without::IndexLast {
            rows.append(&mut index);
        }
        let split = |row: RowWrite| {
            let (values, clears): (Vec<_>, Vec<_>) =
                row.cells.iter().cloned().partition(|cell| !self.thrift || cell.timestamp == flush.stamp);
            [values, clears]
                .map(|cells| RowWrite { cells, ..row.clone() })
                .into_iter()
                .filter(|row| !row.cells.is_empty())
        };
        let mut stages: Vec<Vec<_>> = [index, rows, notes]
            .into_iter()
            .filter(|stage| !stage.is_empty())
            .map(|stage| stage.into_iter().flat_map(split).collect())
            .collect();
        member.unacknowledged.extend(stages.pop().into_iter().flatten());
        member.stages = Some(stages);
    }

    fn do_damage(&mut self) {
        let key = self.random.choice(self.history.last_change.keys()).cloned().unwrap_or("stray".into());
        let (kind, qualifier) =
            [(MutationKind::Put, "tag"), (MutationKind::DeleteColumn, "n"), (MutationKind::DeleteFamily, "")]
                [self.random.usize(..3)];
        let cells = vec![Stored {
            family: "d".into(),
            qualifier: qualifier.into(),
            timestamp: self.time,
            kind,
            value: "junk".into(),
        }];
        self.hbase.write(RowWrite { table: "t".into(), key: key.clone().into(), cells });
        self.damage.insert(key, Some(self.time));
    }

    /// Its writes can take any time to arrive.
    fn repair(&mut self) {
        let floor = Checkpoint::decode(&self.committed.1).unwrap().map_or(0, |checkpoint| checkpoint.floor);
        // The command waits for the floor to pass the damage, and for the wall clock to pass the floor.
        if self.damage.values().flatten().any(|&time| time >= floor)
            || floor == 0
            || (floor > self.time && !self.clocks_go_wrong)
        {
            return;
        }
        let stamp = if self.without == Without::Floor { self.time + 3000 } else { floor };
        for (key, patch) in
            patches(&self.route, &self.history.log[..self.produced as usize], self.committed.0, stamp, &self.hbase)
        {
            self.damage.get_mut(str::from_utf8(&key).unwrap()).into_iter().for_each(|time| *time = None);
            self.network.extend(patch);
        }
    }

    fn attempt(&mut self, who: usize, faulty: bool) {
        self.plan(who);
        for row in std::mem::take(&mut self.members[who].unacknowledged) {
            let dice = if faulty { self.random.u8(..10) } else { 9 };
            // 0 is lost, 1 is late, 2 loses its reply, and 3 is acknowledged and also duplicated.
            if dice == 1 || dice == 3 {
                self.network.push(row.clone());
            }
            if dice >= 2 {
                self.apply(row.clone());
            }
            if dice <= 2 {
                self.members[who].unacknowledged.push(row);
            }
        }
        let member = &mut self.members[who];
        let Some(flush) = &mut member.flush else { return };
        if member.unacknowledged.is_empty() {
            member.unacknowledged = member.stages.as_mut().unwrap().pop().unwrap_or_default();
        }
        self.dead_letters
            .extend(flush.letters.extract_if(.., |_| !faulty || self.random.bool()).map(|letter| letter.offset));
        if member.unacknowledged.is_empty() && flush.letters.is_empty() {
            member.partition.as_mut().unwrap().finish_flush(member.flush.take().unwrap().into_receipt());
        }
    }

    fn apply(&mut self, mut row: RowWrite) {
        if self.without == Without::OwnStamps {
            self.time += 2;
            let stamp = row.cells.iter().map(|cell| cell.timestamp).max().unwrap_or(0);
            row.cells.iter_mut().for_each(|cell| cell.timestamp += self.time - stamp);
        }
        self.hbase.write(row);
    }

    fn deliver_something(&mut self) {
        if !self.network.is_empty() {
            let row = self.network.swap_remove(self.random.usize(..self.network.len()));
            self.apply(row);
        }
    }

    fn begin_commit(&mut self, who: usize) {
        let now = self.now(who);
        let member = &mut self.members[who];
        match &mut member.partition {
            _ if member.commit_in_flight.is_some() => {}
            Some(partition) if partition.commit_urgency(now) != Urgency::None => {
                let commit = partition.begin_commit(now);
                (member.commit_in_flight, member.last_commit) = (Some(commit), Some(commit));
                if self.without == Without::ConfirmedCeiling {
                    partition.finish_commit(commit, now);
                }
            }
            None if self.without == Without::OwnersOnlyCommit => member.commit_in_flight = member.last_commit,
            _ => {}
        }
    }

    /// The broker checks membership, not ownership.
    fn resolve_commit(&mut self, who: usize, faulty: bool) -> Verdict {
        let (now, dice) = (self.now(who), if faulty { self.random.u8(..8) } else { 7 });
        let member = &mut self.members[who];
        // 0 is lost, and 1 loses its reply.
        let Some(commit) = member.commit_in_flight.take().filter(|_| member.in_group && dice > 0) else {
            return Ok(());
        };
        if let Some(partition) = member.partition.as_mut().filter(|_| dice > 1) {
            partition.finish_commit(commit, now);
        }
        self.committed = (
            commit.progress.offset,
            Checkpoint { ceiling: commit.ceiling, floor: commit.floor, ..Checkpoint::default() }.encode(),
        );
        self.check()
    }

    /// Each row that no record at or after the committed offset changes must already be final.
    fn check(&self) -> Verdict {
        let offset = self.committed.0;
        let [found, expected] = [self.hbase.scan("t"), self.history.table.clone()].map(|mut table| {
            table.retain(|key, _| {
                !self.damage.contains_key(key) && self.history.last_change.get(key).is_none_or(|&last| last < offset)
            });
            table
        });
        if found != expected {
            return Err(format!("with offset {offset} committed:\n{}", differences(&found, &expected)));
        }
        let lost = self.history.bad_offsets.iter().find(|&&bad| bad < offset && !self.dead_letters.contains(&bad));
        lost.map_or(Ok(()), |bad| Err(format!("offset {offset} is committed, but {bad} is no dead letter")))
    }

    /// The faults end. The log must then be finished, and stay right whatever arrives afterwards.
    fn settle(&mut self) -> Verdict {
        self.produced = self.history.log.len() as i64;
        let who = self.owner.unwrap_or(0);
        self.members[who].frozen = false;
        for round in 0.. {
            if self.committed.0 == self.produced {
                break;
            } else if round > 500 {
                return Err(format!("stuck at offset {}", self.committed.0));
            }
            self.time += 400;
            self.rebalance(who);
            self.read(who);
            self.begin_commit(who);
            self.resolve_commit(who, false)?;
            self.start_flush(who);
            self.attempt(who, false);
        }
        for zombie in (0..MEMBERS).filter(|&member| member != who) {
            self.read(zombie);
            self.start_flush(zombie);
            self.attempt(zombie, false);
        }
        self.hbase.compact(self.time - PURGE_DELAY);
        self.deliver_repairs();
        self.check()?;
        // An expelled owner can take many rounds to notice, and only then moves the floor.
        for _ in 0..60 {
            if self.damage.is_empty() {
                break;
            }
            self.time += 20_000;
            self.rebalance(who);
            self.begin_commit(who);
            self.resolve_commit(who, false)?;
            self.time += 100_000;
            self.repair();
            self.deliver_repairs();
        }
        self.damage.clear();
        self.check()
    }

    fn deliver_repairs(&mut self) {
        std::mem::take(&mut self.network).into_iter().for_each(|row| self.apply(row));
        self.damage.retain(|_, time| time.is_some());
    }
}
