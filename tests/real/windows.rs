use fastrand::Rng;
use hbase_sink::telemetry::status::{State, WindowStatus};
use rdkafka::Message;

use crate::support::clicks::{Click, Late, Windows, late_records};
use crate::support::hbase::{self, RPC, THRIFT, Table, assert_table, put, scan};
use crate::support::kafka::Topic;
use crate::support::proxy::Proxy;
use crate::support::records::record;
use crate::support::sink::{Setup, Sink, entry};
use crate::support::{eventually, wait_until};

const TUMBLING: Windows = Windows { size: 10_000, slide: 10_000, lateness: 5000 };
const SLIDING: Windows = Windows { size: 10_000, slide: 4000, lateness: 5000 };

struct Scene {
    windows: Windows,
    topic: Topic,
    table: String,
    random: Rng,
    /// For each partition.
    sent: Vec<Vec<Click>>,
}

impl Scene {
    fn new(windows: Windows, partitions: i32) -> Scene {
        let (topic, table) = (Topic::new(partitions), hbase::create_table("d"));
        Scene { windows, topic, table, random: Rng::with_seed(1), sent: vec![Vec::new(); partitions as usize] }
    }

    fn entry(&self, more: &str) -> String {
        entry(&self.topic.name, &self.table, &self.windows.entry(more))
    }

    /// A click every 50 ms of these seconds, each into any of the first partitions and up to `disorder` early.
    fn send(&mut self, seconds: std::ops::Range<i64>, partitions: usize, disorder: i64) {
        for millis in (seconds.start * 1000..seconds.end * 1000).step_by(50) {
            let (partition, delay) = (self.random.usize(..partitions), self.random.i64(0..=disorder));
            let click = Click::random(&mut self.random, 5, millis - delay);
            self.topic.push(partition as i32, None, click.record().value.as_deref());
            self.sent[partition].push(click);
        }
        self.topic.flush();
    }

    fn watermarks(&self) -> impl Iterator<Item = i64> {
        self.sent.iter().filter_map(|clicks| clicks.iter().map(|click| click.time - self.windows.lateness).max())
    }

    fn table_at(&self, watermark: i64, late: &Late) -> Table {
        self.windows.table(&self.sent, late, watermark)
    }

    /// Once every partition is idle.
    fn wait_for_all_rows(&self) {
        let expected = self.table_at(self.watermarks().max().unwrap(), &Late::new());
        wait_until("the windows", || scan(&self.table).len() >= expected.len());
        assert_table(&self.table, &expected);
    }
}

fn status_of(sink: &Sink) -> WindowStatus {
    eventually("the entry's status", || sink.status().windows.pop())
}

#[test]
fn until_end_writes_the_closed_windows_and_the_next_run_goes_on_with_the_open_ones() {
    for (windows, transport) in [(TUMBLING, RPC), (SLIDING, THRIFT)] {
        let mut scene = Scene::new(windows, 4);
        let setup = Setup::new(transport, &scene.entry(""));
        for seconds in [0..63, 63..64, 64..127] {
            scene.send(seconds, 3, 5000);
            setup.run_to_end();
            assert_table(&scene.table, &scene.table_at(scene.watermarks().min().unwrap(), &Late::new()));
        }
        let right = scan(&scene.table);
        setup.expect("verify", 0, &[&format!("{} rows: 0 missing", right.len())]);
        put(&scene.table, right.keys().nth(3).unwrap(), "d:clicks", "0");
        setup.expect("verify --repair", 0, &["1 different; 1 repaired"]);
        assert_table(&scene.table, &right);
    }
}

#[test]
fn until_end_takes_no_partition_for_idle_that_has_records_past_the_goal() {
    let (mut scene, proxy) = (Scene::new(TUMBLING, 2), Proxy::to(RPC));
    scene.send(0..1, 2, 0);
    scene.send(1..60, 1, 0);
    // It keeps the run going for longer than `idle`, while a slow producer goes on in partition 1.
    proxy.set_away(true);
    let setup = Setup::new(&proxy.transport, &scene.entry("idle = '3 s'"));
    let mut sink = setup.spawn(&["run", "--until-end"]);
    wait_until("the start", || status_of(&sink).leads);
    for step in 0..25 {
        let click = Click::random(&mut scene.random, 5, 1000 + step);
        scene.topic.send(1, &[click.record()]);
        scene.sent[1].push(click);
        std::thread::sleep(std::time::Duration::from_millis(200));
    }
    proxy.set_away(false);
    assert_eq!(sink.wait(), 0);
    scene.send(60..62, 2, 0);
    setup.run_to_end();
    assert_table(&scene.table, &scene.table_at(scene.watermarks().min().unwrap(), &Late::new()));
}

#[test]
fn several_daemons_and_kills_count_each_record_once() {
    let mut scene = Scene::new(SLIDING, 3);
    let late = Topic::new(1);
    let setup = Setup::new(RPC, &scene.entry(&format!("idle = '2 s'\nlate_topic = '{}'", late.name)))
        .with_variable("HBASE_SINK_KAFKA__PROPERTIES__SESSION.TIMEOUT.MS", "6000");
    let mut sinks = [(); 2].map(|()| setup.start());
    for (round, signal) in (0..).zip(["KILL", "TERM", "KILL"]) {
        let leader = eventually("a leader", || sinks.iter().position(|sink| status_of(sink).leads));
        let rows = scan(&scene.table).len();
        scene.send(round * 60..round * 60 + 30, 3, 9000);
        wait_until("more rows", || scan(&scene.table).len() > rows);
        scene.send(round * 60 + 30..round * 60 + 60, 3, 9000);
        sinks[leader].signal(signal);
        sinks[leader].child.wait().unwrap();
        sinks[leader] = setup.start();
    }
    let watermark = scene.watermarks().max().unwrap();
    let rows = scene.table_at(watermark, &Late::new()).len();
    wait_until("the last windows", || scan(&scene.table).len() == rows);
    assert_table(&scene.table, &scene.table_at(watermark, &late_records(&late)));
    setup.expect("verify", 0, &[&format!("{rows} rows: 0 missing")]);
}

#[test]
fn an_idle_partition_does_not_stall_the_watermark_and_a_late_record_goes_to_its_topic() {
    let (mut scene, late) = (Scene::new(TUMBLING, 2), Topic::new(1));
    let setup = Setup::new(RPC, &scene.entry(&format!("idle = '1 s'\nlate_topic = '{}'", late.name)));
    scene.send(0..2, 2, 0);
    scene.send(2..38, 1, 0);
    let sink = setup.start();
    scene.wait_for_all_rows();
    wait_until("the metrics", || sink.metric("hbase_sink_open_windows", "") == 1.0);
    assert_eq!(sink.metric("hbase_sink_watermark_seconds", ""), scene.watermarks().max().unwrap() as f64 / 1000.0);

    let straggler = scene.sent[0][0].record();
    scene.topic.send(1, std::slice::from_ref(&straggler));
    wait_until("the late record", || late.ends() == [1]);
    assert_eq!(late.read(0)[0].payload(), straggler.value.as_deref());
    assert_eq!(sink.metric("hbase_sink_late_records_total", ""), 1.0);
    scene.wait_for_all_rows();
    setup.expect("verify", 0, &["15 rows: 0 missing"]);
}

#[test]
fn the_watermark_is_an_instant_whatever_the_zone() {
    let mut scene = Scene::new(TUMBLING, 1);
    scene.send(0..1, 1, 0);
    let sink = Setup::new(RPC, &scene.entry("").replace("format =", "time_zone = 'Asia/Tokyo'\nformat =")).start();
    assert_eq!(eventually("a watermark", || status_of(&sink).watermark), scene.watermarks().max().unwrap());
}

#[test]
fn a_time_far_in_the_future_halts_the_entry_until_it_is_skipped() {
    let mut scene = Scene::new(TUMBLING, 1);
    scene.topic.send(0, &[record("", r#"{"user":1,"at":99999999999999}"#)]);
    scene.send(0..30, 1, 0);
    let setup = Setup::new(RPC, &scene.entry(""));
    let sink = setup.start();
    let reason = eventually("the halt", || status_of(&sink).reason);
    assert!(status_of(&sink).state == State::Halted && reason.contains("add \"0:0\" to `skip`"), "{reason}");
    setup.write(RPC, &scene.entry("").replace("format =", "skip = '0:0'\nformat ="));
    sink.reload();
    scene.wait_for_all_rows();
}

#[test]
fn state_beyond_the_memory_halts_the_entry_and_loses_nothing() {
    let mut scene = Scene::new(TUMBLING, 1);
    let clicks = (0..60_000).map(|user| Click { user, ..Click::random(&mut scene.random, 1, 0) });
    scene.sent[0] = clicks.collect();
    scene.topic.send(0, &scene.sent[0].iter().map(Click::record).collect::<Vec<_>>());
    let setup = Setup::new(RPC, &scene.entry("[buffer]\nmax_memory = '8 MiB'"));
    let (status, log) = setup.try_run_to_end();
    assert!(
        status == 1 && log.contains("the open windows need more than") && log.contains("raise `max_memory`"),
        "{log}"
    );

    scene.send(20..21, 1, 0);
    setup.write(RPC, &scene.entry(""));
    setup.run_to_end();
    scene.wait_for_all_rows();
}

#[test]
fn another_size_holds_the_entry_until_a_rewind() {
    let mut scene = Scene::new(TUMBLING, 2);
    scene.send(0..40, 2, 0);
    let setup = Setup::new(RPC, &scene.entry(""));
    setup.run_to_end();
    scene.windows.slide = 5000;
    setup.write(RPC, &scene.entry(""));
    let (status, log) = setup.try_run_to_end();
    assert!(status == 1 && log.contains("`hbase-sink rewind`"), "{log}");
    setup.expect("rewind --to earliest", 0, &["for the windows of table"]);
    setup.run_to_end();
    assert_table(&scene.table, &scene.table_at(scene.watermarks().min().unwrap(), &Late::new()));
}
