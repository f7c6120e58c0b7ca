//! The two contestants, on the same topics and the same HBase.

use std::time::{Duration, Instant};

use crate::support::flink::Flink;
use crate::support::hbase::{create_table, probe};
use crate::support::process::{cpu_seconds_of_children, peak_memory_mib};
use crate::support::sink::Setup;

#[derive(Clone, Copy)]
pub struct Measured {
    pub seconds: f64,
    pub cpu_seconds: f64,
    pub memory_mib: usize,
    pub table_is_right: bool,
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
    let (started, cpu_before) = (Instant::now(), cpu_seconds_of_children());
    let mut sink = setup.spawn(arguments);
    let mut memory_mib = 0;
    while let Some(peak) = peak_memory_mib(sink.child.id()) {
        memory_mib = peak;
        std::thread::sleep(Duration::from_millis(10));
    }
    assert_eq!(sink.wait(), 0, "{}", sink.log());
    let (seconds, cpu_seconds) = (started.elapsed().as_secs_f64(), cpu_seconds_of_children() - cpu_before);
    Measured { seconds, cpu_seconds, memory_mib, table_is_right: judge_and_drop(table, Some(digest)) }
}

/// From the job's acceptance to its end, so without the JVM's start and the planning.
pub fn run_flink(flink: &mut Flink, job: impl FnOnce(&str) -> Vec<String>, digest: Option<&str>) -> Measured {
    let table = new_table();
    let (seconds, cpu_seconds) = flink.run(&job(&table));
    Measured {
        seconds,
        cpu_seconds,
        memory_mib: peak_memory_mib(flink.child.id()).unwrap(),
        table_is_right: judge_and_drop(&table, digest),
    }
}
