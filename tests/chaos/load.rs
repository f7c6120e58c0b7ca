//! Steady streams, and the tables that they must give. Only recent rows change, so that later writes hide no damage.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::JoinHandle;
use std::time::Duration;

use fastrand::Rng;

use crate::support::clicks::{Click, Late, Windows};
use crate::support::hbase::{Table, table};
use crate::support::kafka::Topic;
use crate::support::records::{Input, UNCHANGED, create, delete, plain, tombstone, update};

const RECENT_ROWS: i64 = 300;
pub const WINDOWS: Windows = Windows { size: 4000, slide: 2000, lateness: 1000 };

pub struct Load {
    stop: Arc<AtomicBool>,
    thread: JoinHandle<(Table, usize)>,
}

pub struct Stream {
    topic: Topic,
    random: Rng,
    stop: Arc<AtomicBool>,
    steps: i64,
    records: usize,
}

impl Load {
    pub fn start(topic: &Topic, seed: u64, produce: fn(&mut Stream) -> Table) -> Load {
        let (topic, stop) = (topic.with_producer(&[("message.timeout.ms", "0")]), Arc::new(AtomicBool::new(false)));
        let mut stream = Stream { topic, random: Rng::with_seed(seed), stop: Arc::clone(&stop), steps: 0, records: 0 };
        let thread = std::thread::spawn(move || {
            let table = produce(&mut stream);
            stream.topic.flush();
            (table, stream.records)
        });
        Load { stop, thread }
    }

    /// Returns the table and the number of records.
    pub fn finish(self) -> (Table, usize) {
        self.stop.store(true, Ordering::Relaxed);
        self.thread.join().unwrap()
    }
}

impl Stream {
    fn next_step(&mut self, per_pause: i64) -> Option<i64> {
        self.steps += 1;
        if self.steps % per_pause == 0 {
            self.topic.producer.poll(Duration::from_millis(20));
        }
        (!self.stop.load(Ordering::Relaxed)).then_some(self.steps)
    }

    fn send(&mut self, id: i64, record: &Input) {
        self.records += 1;
        self.topic.push(id as i32 % self.topic.partitions, record.key.as_deref(), record.value.as_deref());
    }
}

/// Debezium's, with nulls and unchanged values.
pub fn changes(stream: &mut Stream) -> Table {
    let (mut random, mut table) = (stream.random.fork(), Table::new());
    while let Some(step) = stream.next_step(20) {
        let id = step / 5 + random.i64(0..RECENT_ROWS);
        let old = table.remove(&id.to_string());
        let records = if old.is_some() && random.u8(..5) == 0 {
            vec![delete(id), tombstone(id)]
        } else {
            let (mut cells, mut members) =
                (std::collections::BTreeMap::from([("d:id".to_owned(), id.to_string())]), Vec::new());
            for field in ["a", "b", "c"] {
                let column = format!("d:{field}");
                let (json, value) = match (random.u8(..4), old.as_ref().and_then(|old| old.get(&column))) {
                    (0, _) => ("null".to_owned(), None),
                    (1, Some(kept)) => (UNCHANGED.to_owned(), Some(kept.clone())),
                    (2, Some(same)) => (same.clone(), Some(same.clone())),
                    _ => (step.to_string(), Some(step.to_string())),
                };
                members.push(format!(r#""{field}":{json}"#));
                cells.extend(value.map(|value| (column, value)));
            }
            table.insert(id.to_string(), cells);
            vec![if old.is_some() { update } else { create }(id, &members.join(","))]
        };
        records.iter().for_each(|record| stream.send(id, record));
    }
    table
}

/// Upserts whose row key, the user and the id, keeps changing.
pub fn moves(stream: &mut Stream) -> Table {
    let mut users = std::collections::BTreeMap::new();
    while let Some(step) = stream.next_step(5) {
        let (id, user) = (
            step / 5 + stream.random.i64(0..RECENT_ROWS),
            stream.random.choice([None, Some(1), Some(2), Some(3)]).unwrap(),
        );
        users.insert(id, user);
        stream.send(id, &user.map_or(tombstone(id), |user| plain(id, &format!(r#""user":{user}"#))));
    }
    let row = |(id, user): (i64, Option<u8>)| user.map(|user| format!("{user}|{id} d:id={id} d:user={user};"));
    table(&users.into_iter().filter_map(row).collect::<String>())
}

/// None is late, and each user's are in all partitions.
pub fn clicks(stream: &mut Stream) -> Table {
    let mut logs = vec![Vec::new(); stream.topic.partitions as usize];
    let mut send = |stream: &mut Stream, partition: usize, millis| {
        let click = Click::random(&mut stream.random, 10, millis);
        logs[partition].push(click);
        stream.send(partition as i64, &click.record());
        click.time
    };
    while let Some(step) = stream.next_step(5) {
        let (partition, delay) =
            (stream.random.usize(..stream.topic.partitions as usize), stream.random.i64(0..WINDOWS.lateness));
        send(stream, partition, step * 10 - delay);
    }
    let end = stream.steps * 10;
    let latest = (0..stream.topic.partitions as usize).map(|partition| send(stream, partition, end)).max().unwrap();
    WINDOWS.table(&logs, &Late::new(), latest - WINDOWS.lateness)
}
