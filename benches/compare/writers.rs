//! The two contestants, on the same topics and the same HBase.

use std::time::{Duration, Instant};

use crate::support::flink::Flink;
use crate::support::hbase::{create_table, probe};
use crate::support::process::{cpu_seconds, cpu_seconds_of_children, peak_memory_mib};
use crate::support::sink::Setup;
use crate::support::stack;

#[derive(Clone, Copy)]
pub struct Measured {
    pub seconds: f64,
    pub cpu_seconds: f64,
    pub hbase_cpu_seconds: f64,
    pub memory_mib: usize,
    pub table_is_right: bool,
}

impl Measured {
    pub fn report(&self, name: &str, events: usize) {
        let Measured { seconds, memory_mib, .. } = self;
        let [own, hbase] = [self.cpu_seconds, self.hbase_cpu_seconds].map(|cpu| cpu / events as f64 * 1e6);
        let rate = events as f64 / seconds;
        println!(
            "{name:<28}{rate:>9.0} events/s {seconds:>6.1} s {own:>7.2} µs CPU/event (HBase {hbase:>6.2}) {memory_mib:>5} MiB"
        );
    }
}

/// The region server runs inside the master's process.
pub fn hbase_pid() -> u32 {
    stack(&["pid", "master"]).parse().unwrap()
}

fn hbase_cpu_from_now() -> impl Fn() -> f64 {
    let pid = hbase_pid();
    let before = cpu_seconds(pid);
    move || cpu_seconds(pid) - before
}

pub fn new_table() -> String {
    create_table("d,hbase.hstore.time.to.purge.deletes=7200000 @34 @38 @63")
}

/// Dropping the table also ends its flushes and compactions, which would slow the next run.
fn judge_and_drop(table: &str, digest: Option<&str>) -> bool {
    let right = digest.is_some_and(|digest| probe(&format!("digest {table}")) == [digest]);
    probe(&format!("drop {table}"));
    right
}

/// From the start of the process to its exit.
pub fn run_sink(setup: &Setup, arguments: &[&str], table: &str, digest: &str) -> Measured {
    let hbase_cpu = hbase_cpu_from_now();
    let (started, cpu_before) = (Instant::now(), cpu_seconds_of_children());
    let mut sink = setup.spawn(arguments);
    let mut memory_mib = 0;
    while let Some(peak) = peak_memory_mib(sink.child.id()) {
        memory_mib = peak;
        std::thread::sleep(Duration::from_millis(10));
    }
    assert_eq!(sink.wait(), 0, "{}", sink.log());
    let (seconds, cpu_seconds) = (started.elapsed().as_secs_f64(), cpu_seconds_of_children() - cpu_before);
    Measured {
        seconds,
        cpu_seconds,
        hbase_cpu_seconds: hbase_cpu(),
        memory_mib,
        table_is_right: judge_and_drop(table, Some(digest)),
    }
}

/// From the job's acceptance to its end, so without the JVM's start and the planning.
pub fn run_flink(flink: &mut Flink, job: impl FnOnce(&str) -> Vec<String>, digest: Option<&str>) -> Measured {
    let (table, hbase_cpu) = (new_table(), hbase_cpu_from_now());
    let (seconds, cpu_seconds) = flink.run(&job(&table));
    Measured {
        seconds,
        cpu_seconds,
        hbase_cpu_seconds: hbase_cpu(),
        memory_mib: peak_memory_mib(flink.child.id()).unwrap(),
        table_is_right: judge_and_drop(&table, digest),
    }
}
