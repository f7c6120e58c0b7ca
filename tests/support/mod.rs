//! What the tests and the benchmark share.

pub mod avro;
pub mod clicks;
pub mod flink;
pub mod hbase;
pub mod kafka;
pub mod model;
pub mod process;
pub mod proxy;
pub mod records;
pub mod sink;

use std::time::{Duration, Instant};

/// A name that no earlier run has used, since the stack may be left running.
pub fn unique(stem: &str) -> String {
    format!("{stem}_{:08x}", fastrand::u32(..))
}

/// Polls until `attempt` gives something. The limit is generous: it only keeps a broken test from hanging.
pub fn eventually<T>(what: &str, mut attempt: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + Duration::from_secs(120);
    loop {
        if let Some(found) = attempt() {
            return found;
        }
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(25));
    }
}

pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    eventually(what, || holds().then_some(()));
}

/// Runs `scripts/stack` and returns what it prints.
pub fn stack(arguments: &[&str]) -> String {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/stack");
    let output = std::process::Command::new(script).args(arguments).output().unwrap();
    assert!(output.status.success(), "scripts/stack {arguments:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}
