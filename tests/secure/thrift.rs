//! The kinds of Thrift gateway. `Gateways.java` has their ports.

use crate::job::{Job, Listener, each_fails_with};
use crate::support::hbase::{assert_table, table};
use crate::support::records::{create, delete};

const DIALECTS: [(u16, &str, &str); 4] = [
    (19090, "unframed", "binary"),
    (19081, "framed", "binary"),
    (19082, "unframed", "compact"),
    (19083, "framed", "compact"),
];

fn gateway(port: u16, transport: &str, protocol: &str) -> String {
    format!("thrift = '127.0.0.1:{port}'\nthrift_transport = '{transport}'\nthrift_protocol = '{protocol}'")
}

#[test]
fn every_dialect_writes_rows_that_together_exceed_a_frame() {
    for (port, transport, protocol) in DIALECTS {
        let job = Job::new();
        let [small, large] = [900_000, 1_800_000].map(|length| "x".repeat(length));
        let row = |id, value| create(id, &format!(r#""v":"{value}""#));
        job.topic.send(0, &[create(0, ""), row(1, &small), row(2, &large), create(3, "")]);
        let setup = job.through(&Listener::plain(), &gateway(port, transport, protocol));
        setup.run_to_end();
        job.topic.send(0, &[delete(0)]);
        setup.run_to_end();
        assert_table(&job.table, &table(&format!("1 d:id=1 d:v={small}; 2 d:id=2 d:v={large}; 3 d:id=3")));
    }
}

#[test]
fn a_row_that_fits_no_frame_waits_and_says_why() {
    let job = Job::new();
    job.topic.send(0, &[create(1, &format!(r#""v":"{}""#, "x".repeat(3 << 20)))]);
    let sink = job.through(&Listener::plain(), &gateway(19081, "framed", "binary")).start();
    sink.wait_for_log("max_frame_size_in_mb");
    assert!(job.topic.committed(&job.setup.group) < vec![1]);
}

#[test]
fn another_dialect_is_named_and_what_the_sink_lacks_points_to_native_rpc() {
    let job = Job::new();
    let remedies = DIALECTS.map(|(_, transport, protocol)| {
        format!(r#"Set thrift_transport = "{transport}" and thrift_protocol = "{protocol}""#)
    });
    let lacking = [(19084, "SASL"), (19085, "HTTP"), (19086, "Thrift2")]
        .map(|(port, need)| (port, format!("needs {need}, which the sink lacks for Thrift. Use native RPC")));
    let gateways: Vec<_> = DIALECTS.iter().map(|dialect| dialect.0).zip(remedies).chain(lacking).collect();
    let mut cases = Vec::new();
    for (port, reason) in &gateways {
        for (_, transport, protocol) in DIALECTS.iter().filter(|dialect| dialect.0 != *port) {
            cases.push((
                job.through(&Listener::plain(), &gateway(*port, transport, protocol)),
                vec!["check"],
                reason.as_str(),
            ));
        }
    }
    each_fails_with(cases);
}
