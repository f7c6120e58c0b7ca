//! What a reader sees at low and steady rates, and what an idle daemon costs.

use std::collections::BTreeMap;
use std::io::{BufReader, BufWriter};
use std::net::TcpStream;
use std::time::{Duration, Instant};

use hbase_thrift::hbase::{HbaseSyncClient, THbaseSyncClient};
use thrift::protocol::{TBinaryInputProtocol, TBinaryOutputProtocol};

use crate::formats::{Change, Format};
use crate::layouts::{FlinkSettings, Layout};
use crate::support::flink::Flink;
use crate::support::hbase::{RPC, probe, raw_cells};
use crate::support::kafka::Topic;
use crate::support::process::cpu_seconds;
use crate::support::sink::Setup;
use crate::support::unique;
use crate::traffic::{Shape, Traffic, id};
use crate::writers::{hbase_pid, new_table};

pub struct Scene {
    stem: String,
    table: String,
    topic: Topic,
    reader: Box<dyn THbaseSyncClient>,
    next_row: u64,
}

impl Scene {
    pub fn new() -> Scene {
        let stream = TcpStream::connect("127.0.0.1:19090").unwrap();
        stream.set_nodelay(true).unwrap();
        let input = TBinaryInputProtocol::new(BufReader::new(stream.try_clone().unwrap()), true);
        let reader = Box::new(HbaseSyncClient::new(input, TBinaryOutputProtocol::new(BufWriter::new(stream), true)));
        let stem = unique("live");
        let topic = Topic::named(&format!("{stem}-0"), 4)
            .with_producer(&[("linger.ms", "0"), ("socket.nagle.disable", "true")]);
        Scene { stem, table: new_table(), topic, reader, next_row: 0 }
    }

    pub fn setup(&self) -> Setup {
        Setup::new(RPC, &Layout::FlinkColumns.entry(&Traffic::updates(0), &self.stem, &self.table, ""))
    }

    pub fn produce(&mut self) -> u64 {
        self.next_row += 1;
        let (key, value) = Change::upsert(Shape::Order, self.next_row, 'c', 0).encode(Format::Debezium);
        self.topic.push(self.next_row as i32 % 4, Some(&key), Some(&value));
        self.topic.producer.poll(Duration::ZERO);
        self.next_row
    }

    pub fn is_visible(&mut self, row: u64) -> bool {
        !self
            .reader
            .get(self.table.clone().into(), id(row).into(), b"d:gift".into(), BTreeMap::new())
            .unwrap()
            .is_empty()
    }

    /// Sends `burst` events every 20 ms, and times the last of each burst. Returns the median and the 99th percentile.
    fn measure(&mut self, burst: usize, rounds: u32) -> String {
        let mut times = Vec::new();
        let started = Instant::now();
        for round in 1..=rounds {
            let row = (0..burst).map(|_| self.produce()).last().unwrap();
            let sent = Instant::now();
            while !self.is_visible(row) {
                std::thread::sleep(Duration::from_micros(200));
            }
            times.push(sent.elapsed().as_secs_f64() * 1000.0);
            std::thread::sleep((Duration::from_millis(20) * round).saturating_sub(started.elapsed()));
        }
        // The first half warms the servers up.
        let mut times = times.split_off(times.len() / 2);
        times.sort_by(f64::total_cmp);
        format!("median {:.1} ms, 99th percentile {:.1} ms", times[times.len() / 2], times[times.len() * 99 / 100])
    }
}

pub fn produce_to_visible(traffic: &Traffic) {
    let mut scene = Scene::new();
    let sink = scene.setup().start();
    sink.wait_until_ready(4);
    scene.measure(1, 500);
    println!("latency, hbase-sink: {}", scene.measure(1, 1000));
    drop(sink);

    let (mut scene, mut flink) = (Scene::new(), Flink::start());
    flink.submit(&Layout::FlinkColumns.flink_job(
        traffic,
        &scene.stem,
        &scene.table,
        FlinkSettings { parallelism: 2, buffer_rows: 1, lookups_in_flight: 0 },
        false,
    ));
    // Enough records for Flink's code to be compiled.
    scene.measure(20, 1000);
    println!("latency, Flink flushing every record: {}", scene.measure(1, 1000));
}

pub fn steady_idle_and_start() {
    let mut scene = Scene::new();
    let row = scene.produce();
    scene.is_visible(row);
    let started = Instant::now();
    let sink = scene.setup().start();
    while !scene.is_visible(row) {
        std::thread::sleep(Duration::from_millis(2));
    }
    println!("start to first write: {:.2} s", started.elapsed().as_secs_f64());

    let pids = [sink.child.id(), hbase_pid()];
    let with_cpu = |work: &mut dyn FnMut() -> String| {
        let (started, before) = (Instant::now(), pids.map(cpu_seconds));
        let result = work();
        let [ours, servers] =
            [0, 1].map(|index| (cpu_seconds(pids[index]) - before[index]) / started.elapsed().as_secs_f64() * 100.0);
        format!("{result}; CPU: sink {ours:.1}%, HBase {servers:.1}% of a core")
    };
    scene.measure(100, 250);
    println!("steady 5,000 events/s: {}", with_cpu(&mut || scene.measure(100, 750)));
    println!(
        "idle: {}",
        with_cpu(&mut || (std::thread::sleep(Duration::from_secs(15)), format!("{} MiB", sink.peak_memory_mib())).1)
    );
}

/// Each update is a flush of its own, and all but ten of the row's columns are null.
/// The control gets the same values and never a marker.
pub fn reads_of_a_hot_row() {
    let scene = Scene::new();
    let entry = |table, extra| Layout::TextFamily.entry(&Traffic::updates(0), &scene.stem, table, extra);
    let control = new_table();
    let sink = Setup::new(RPC, &(entry(&scene.table, "") + &entry(&control, "ignore_null_fields = true"))).start();
    let (mut reader, mut version) = (scene.reader, 0);
    for updates in [100, 1000, 10_000] {
        while version < updates {
            version += 1;
            let (key, value) = Change::upsert(Shape::Sparse, 1, 'u', version).encode(Format::Debezium);
            scene.topic.push(0, Some(&key), Some(&value));
            let is_new = |cell: &hbase_thrift::hbase::TCell| {
                cell.value.as_ref().unwrap().starts_with(format!("v{version}-").as_bytes())
            };
            while !reader
                .get(scene.table.clone().into(), id(1).into(), b"d".into(), BTreeMap::new())
                .unwrap()
                .iter()
                .any(is_new)
            {
                scene.topic.producer.poll(Duration::ZERO);
            }
        }
        let time_gets = |table: &str| {
            let once =
                || probe(&format!("time-gets {table} {}", hex::encode(id(1))))[0].parse::<f64>().unwrap() / 1000.0;
            (0..5).map(|_| once()).fold(f64::MAX, f64::min)
        };
        let markers = raw_cells(&scene.table).iter().filter(|cell| !cell.is_put).count();
        let [micros, of_control] = [&scene.table, &control].map(|table| time_gets(table));
        println!(
            "hot row after {updates} updates: {markers} marker(s); a Get takes {micros:.0} µs, the control's {of_control:.0} µs"
        );
    }
    drop(sink);
}
