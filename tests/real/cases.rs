//! Every case, through the binary. One process serves them all, each with its own topic and table.

use hbase_sink::telemetry::status::State;

use crate::cases::{self, Case};
use crate::support::hbase::{self, RPC, THRIFT, differences};
use crate::support::kafka::Topic;
use crate::support::sink::{Setup, entry};
use crate::support::wait_until;

/// Returns a topic and a table for each case. Servers take a while over each, so several are asked for at once.
fn prepare(cases: &[Case]) -> Vec<(Topic, String)> {
    std::thread::scope(|scope| {
        let create = |case: &Case| {
            let table = hbase::create_table("d v,VERSIONS=3");
            // The gateway cannot create it.
            if case.entry.contains("'index'") {
                hbase::probe(&format!("create {table}_index k"));
            }
            (Topic::new(1), table)
        };
        let workers: Vec<_> =
            cases.chunks(10).map(|cases| scope.spawn(move || cases.iter().map(create).collect::<Vec<_>>())).collect();
        workers.into_iter().flat_map(|worker| worker.join().unwrap()).collect()
    })
}

fn run(transport: &str, flush_after_each_record: bool) {
    let cases = cases::all();
    let places = prepare(&cases);
    let entries: String =
        cases.iter().zip(&places).map(|(case, (topic, table))| entry(&topic.name, table, &case.entry)).collect();
    let setup = Setup::new(transport, &entries);

    let log = if flush_after_each_record {
        let mut sink = setup.start();
        for round in 0..cases.iter().map(|case| case.records.len()).max().unwrap() {
            let sent = |topic: &str| {
                cases
                    .iter()
                    .zip(&places)
                    .find(|(_, place)| place.0.name == topic)
                    .unwrap()
                    .0
                    .records
                    .len()
                    .min(round + 1)
            };
            for (case, (topic, _)) in cases.iter().zip(&places) {
                case.records
                    .get(round)
                    .into_iter()
                    .for_each(|record| topic.push(0, record.key.as_deref(), record.value.as_deref()));
            }
            wait_until("the round to be written", || {
                let partitions = sink.status().partitions;
                partitions.len() == cases.len()
                    && partitions
                        .iter()
                        .all(|found| found.state == State::Halted || found.offset == sent(&found.topic) as i64)
            });
        }
        sink.stop();
        sink.log()
    } else {
        // One produce request is one batch, which is fetched, mapped and flushed as one.
        cases.iter().zip(&places).for_each(|(case, (topic, _))| topic.send(0, &case.records));
        let (status, log) = setup.try_run_to_end();
        assert_eq!(status, 1, "some cases halt: {log}");
        log
    };

    for (case, (topic, table)) in cases.iter().zip(places) {
        let differences = differences(&hbase::scan(&table), &case.expected);
        assert!(differences.is_empty(), "{}:\n{differences}", case.name);
        let halt =
            log.lines().find(|line| line.contains(&format!("topic {} partition 0 halted at offset", topic.name)));
        match (halt, case.halt) {
            (Some(line), Some((offset, message))) => {
                assert!(line.contains(&format!("offset {offset}:")) && line.contains(message), "{line}")
            }
            (halt, expected) => assert!(halt.is_none() && expected.is_none(), "{}: {halt:?}", case.name),
        }
        assert_eq!(
            topic.committed(&setup.group),
            [case.halt.map_or(case.records.len() as i64, |halt| halt.0)],
            "{}",
            case.name
        );
    }
}

#[test]
fn in_one_flush_over_rpc() {
    run(RPC, false);
}

#[test]
fn in_one_flush_over_thrift() {
    run(THRIFT, false);
}

#[test]
fn with_a_flush_after_each_record_over_rpc() {
    run(RPC, true);
}

#[test]
fn with_a_flush_after_each_record_over_thrift() {
    run(THRIFT, true);
}
