//! The real state machine of a windowed entry, under crashes, frozen owners, lost commits and late writes.

use std::collections::BTreeSet;
use std::sync::Arc;

use fastrand::Rng;
use hbase_sink::mapping::{Mapper, Route};
use hbase_sink::partition::{Checkpoint, Outcome};
use hbase_sink::window::{Counts, Events, Step, WindowCheckpoint, Windower, late_until};

use crate::offline::pipeline::{chunk, route};
use crate::support::clicks::{Click, Late, Windows};
use crate::support::hbase::differences;
use crate::support::model::{ModelHBase, RowWrite};
use crate::support::sink::entry;

const MEMBERS: usize = 3;

type LateRecord = ((usize, i64), i64);

struct Uncounted;

impl Counts for Uncounted {
    fn count(&mut self, _: Outcome) {}
    fn count_late(&mut self) {}
}

#[derive(Default)]
struct Member {
    windower: Option<Windower>,
    /// The rows and the late records of its step that are not yet acknowledged.
    step: Option<(Vec<RowWrite>, Vec<LateRecord>)>,
    commit_in_flight: Option<Checkpoint>,
}

pub struct World {
    random: Rng,
    /// The harness writes as if each commit had succeeded.
    skips_commits: bool,
    windows: Windows,
    route: Arc<Route>,
    mapper: Mapper,
    logs: Vec<Vec<Click>>,
    produced: Vec<i64>,
    time: i64,
    members: [Member; MEMBERS],
    owner: usize,
    committed: String,
    late: Late,
    network: Vec<RowWrite>,
    hbase: ModelHBase,
}

impl World {
    pub fn new(seed: u64, skips_commits: bool) -> World {
        let mut random = Rng::with_seed(seed);
        let size = random.i64(1..6) * 1000;
        let windows = Windows {
            size,
            slide: [size, random.i64(1..=size / 500) * 500][random.usize(..2)],
            lateness: random.i64(0..3) * 1000,
        };
        let log = |random: &mut Rng| {
            (0..random.i64(0..40))
                .map(|step| {
                    let delay = random.i64(0..5000) * random.i64(0..3) / 2;
                    Click::random(random, 3, step * 700 - delay)
                })
                .collect()
        };
        let logs: Vec<_> = (0..random.usize(1..4)).map(|_| log(&mut random)).collect();
        World {
            route: route(&entry("t", "t", &windows.entry("idle = '5 s'\nlate_topic = 'late'"))),
            random,
            skips_commits,
            windows,
            mapper: Mapper::default(),
            produced: vec![0; logs.len()],
            logs,
            time: 1_700_000_000_000,
            members: Default::default(),
            owner: 0,
            committed: String::new(),
            late: Late::new(),
            network: Vec::new(),
            hbase: ModelHBase::default(),
        }
    }

    /// Returns how many rows and late records there were.
    pub fn run(mut self) -> Result<(usize, usize), String> {
        self.take_over(0);
        for _ in 0..600 {
            let (anyone, partition) = (self.random.usize(..MEMBERS), self.random.usize(..self.logs.len()));
            let who = if self.random.u8(..4) == 0 { anyone } else { self.owner };
            self.time += [0, 1, 20, 300][self.random.usize(..4)];
            match self.random.u8(..100) {
                0..12 => {
                    self.produced[partition] =
                        (self.produced[partition] + self.random.i64(1..4)).min(self.logs[partition].len() as i64)
                }
                12 | 13 => self.take_over(anyone),
                14 => self.time += 6000,
                15..20 if !self.network.is_empty() => {
                    self.hbase.write(self.network.swap_remove(self.random.usize(..self.network.len())))
                }
                20..45 => self.read(who, partition),
                45..70 => self.commit(who, true),
                _ => self.work(who, true),
            }
        }
        self.settle()
    }

    /// The former owner goes on until it takes over again, as a frozen process does when it thaws.
    fn take_over(&mut self, who: usize) {
        let inherited = Checkpoint::decode(&self.committed).unwrap().unwrap_or_default();
        let state = inherited.windows.unwrap_or_else(|| {
            WindowCheckpoint::starting_at(String::new(), vec![0; self.logs.len()], false, self.time)
        });
        let windower = Some(Windower::new(
            Arc::clone(&self.route),
            state,
            inherited.ceiling,
            [6000, 1 << 20][self.random.usize(..2)] << 4,
        ));
        self.network.extend(
            std::mem::replace(&mut self.members[who], Member { windower, ..Member::default() })
                .step
                .into_iter()
                .flat_map(|step| step.0),
        );
        self.owner = who;
    }

    fn read(&mut self, who: usize, partition: usize) {
        let Some(windower) = &mut self.members[who].windower else { return };
        let first = windower.read_offset(partition);
        if windower.may_read(partition, self.time) {
            let through = self.produced[partition].min(first + self.random.i64(1..6));
            let inputs: Vec<_> =
                (first..through).map(|offset| self.logs[partition][offset as usize].record()).collect();
            let records = chunk(partition, (first..).zip(&inputs));
            let events = Events::of(&records, &self.route, &mut self.mapper, self.time);
            windower.accept(partition, &records, events, through, &mut Uncounted);
        }
        windower.note_end(partition, self.produced[partition], self.time, false);
    }

    fn commit(&mut self, who: usize, faulty: bool) {
        let (member, dice) = (&mut self.members[who], if faulty { self.random.u8(..8) } else { 7 });
        let Some(windower) = &mut member.windower else { return };
        let Some(checkpoint) = member.commit_in_flight.take() else {
            return member.commit_in_flight =
                windower.wants_commit(self.time).then(|| windower.begin_commit(self.time));
        };
        // 0 is lost, and 1 loses its reply.
        if who == self.owner && dice > 0 {
            self.committed = checkpoint.encode();
        }
        if (who == self.owner && dice > 1) || self.skips_commits {
            windower.finish_commit(checkpoint, self.time);
        }
    }

    fn work(&mut self, who: usize, faulty: bool) {
        let Member { windower: Some(windower), step, .. } = &mut self.members[who] else { return };
        let Some((rows, letters)) = step else {
            return *step = windower.next_step(self.time).map(|step| match step {
                Step::Write(batches) => (
                    batches.iter().flat_map(|batch| batch.rows.iter().map(|row| RowWrite::of(batch, row))).collect(),
                    Vec::new(),
                ),
                Step::Send(letters) => (
                    Vec::new(),
                    letters
                        .late
                        .iter()
                        .map(|letter| {
                            ((letter.partition as usize, letter.offset), late_until(letter.reason.cause()).unwrap())
                        })
                        .collect(),
                ),
            });
        };
        for row in rows.extract_if(.., |_| !faulty || self.random.u8(..4) > 0) {
            self.network.push(row.clone());
            self.hbase.write(row);
        }
        for (record, closed) in letters.extract_if(.., |_| !faulty || self.random.u8(..4) > 0) {
            self.late.entry(record).and_modify(|known| *known = closed.max(*known)).or_insert(closed);
        }
        if rows.is_empty() && letters.is_empty() {
            *step = None;
            windower.finish_step();
        }
    }

    fn settle(&mut self) -> Result<(usize, usize), String> {
        self.produced = self.logs.iter().map(|log| log.len() as i64).collect();
        for _ in 0..150 {
            self.time += 400;
            (0..self.logs.len()).for_each(|partition| self.read(self.owner, partition));
            self.commit(self.owner, false);
            (0..MEMBERS).for_each(|who| self.work(who, false));
        }
        std::mem::take(&mut self.network).into_iter().for_each(|row| self.hbase.write(row));
        let state = Checkpoint::decode(&self.committed).unwrap().unwrap().windows.unwrap();
        // With every partition idle, the watermark is the latest time less the lateness.
        let watermark =
            self.logs.iter().flatten().map(|click| click.time - self.windows.lateness).max().unwrap_or(i64::MIN);
        let (found, expected) = (self.hbase.scan("t"), self.windows.table(&self.logs, &self.late, watermark));
        let cuts: BTreeSet<_> = state.marks.iter().zip(&self.produced).map(|(mark, &end)| mark.cut == end).collect();
        if found != expected || cuts.contains(&false) {
            return Err(format!("{:?} {state:?}\n{}", self.windows, differences(&found, &expected)));
        }
        Ok((found.len(), self.late.len()))
    }
}
