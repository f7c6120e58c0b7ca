//! What faults cost in time and memory, with default settings.

use std::time::{Duration, Instant};

use crate::latency::Scene;
use crate::layouts::Layout;
use crate::support::hbase::{RPC, probe};
use crate::support::kafka::Topic;
use crate::support::proxy::Proxy;
use crate::support::records::plain;
use crate::support::sink::{Setup, entry};
use crate::support::{unique, wait_until};
use crate::traffic::{Pattern, Shape, Traffic};
use crate::writers::new_table;

/// The longest time that any partition goes without a write, when one of two daemons ends.
pub fn take_over() {
    for signal in ["TERM", "KILL"] {
        let mut scene = Scene::new();
        let setup = scene.setup();
        let sinks = [setup.start(), setup.start()];
        sinks.iter().for_each(|sink| sink.wait_until_ready(2));
        let (started, mut longest, mut signalled) = (Instant::now(), Duration::ZERO, false);
        while started.elapsed() < Duration::from_secs(5) {
            if started.elapsed() > Duration::from_secs(1) && !std::mem::replace(&mut signalled, true) {
                sinks[0].signal(signal);
            }
            let (sent, row) = (Instant::now(), scene.produce());
            wait_until("the row", || scene.is_visible(row));
            longest = longest.max(sent.elapsed());
        }
        println!("after SIG{signal}, writes resume within {:.2} s", longest.as_secs_f64());
    }
}

/// The backlog waits with HBase away until the buffers are full, and is then written and checked.
fn outage(name: &str, entries: &str, table: &str, digest: Option<String>) {
    let proxy = Proxy::to(RPC);
    proxy.set_away(true);
    let setup = Setup::new(&proxy.transport, entries);
    let sink = setup.start();
    let mut read = 0.0;
    wait_until("reading to stop", || {
        std::thread::sleep(Duration::from_secs(3));
        let before = std::mem::replace(&mut read, sink.metric("hbase_sink_records_total", ""));
        read > 0.0 && read == before
    });
    let away = sink.peak_memory_mib();
    proxy.set_away(false);
    let started = Instant::now();
    while sink.status().partitions.iter().any(|partition| partition.lag_records != Some(0)) {
        std::thread::sleep(Duration::from_millis(500));
    }
    let seconds = started.elapsed().as_secs_f64();
    println!(
        "memory, {name}: peak {away} MiB with HBase away, {} MiB until caught up ({seconds:.0} s)",
        sink.peak_memory_mib()
    );
    digest.into_iter().for_each(|digest| assert_eq!(probe(&format!("digest {table}")), [digest]));
    probe(&format!("drop {table}"));
}

pub fn memory(updates: &Traffic) {
    let (topic, table) = (Topic::new(4), new_table());
    let mut random = fastrand::Rng::with_seed(1);
    let noise: String = std::iter::repeat_with(|| random.alphanumeric()).take(1_000_000).collect();
    (0..1000).for_each(|id| topic.send(id as i32 % 4, &[plain(id, &format!(r#""v":"{noise}""#))]));
    outage("1 MB records", &entry(&topic.name, &table, "format = 'upsert'\nfamily = 'd'"), &table, None);

    let wide = Traffic { pattern: Pattern::Snapshot, topics: 20, partitions: 100, ..*updates };
    for (name, traffic) in
        [("2,000 partitions", wide), ("ten times the updates", Traffic { events: updates.events * 10, ..*updates })]
    {
        let (stem, table) = (unique("outage"), new_table());
        let digest = Layout::FlinkColumns.digest(&traffic.produce(&stem), Shape::Order);
        outage(name, &Layout::FlinkColumns.entry(&traffic, &stem, &table, ""), &table, Some(digest));
    }
}
