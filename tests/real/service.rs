//! What systemd and Prometheus see.

use std::os::unix::net::UnixDatagram;

use super::{Job, creates};
use crate::support::hbase::{RPC, create_table};
use crate::support::kafka::PATIENCE;
use crate::support::proxy::Proxy;
use crate::support::records::{create, delete, record};
use crate::support::wait_until;

#[test]
fn systemd_hears_of_the_start_the_stop_and_every_sign_of_life_even_with_hbase_away() {
    let proxy = Proxy::to(RPC);
    proxy.set_away(true);
    let job = Job::new(&proxy.transport, 1, "");
    let path = job.setup.folder.path().join("notify");
    let socket = UnixDatagram::bind(&path).unwrap();
    socket.set_read_timeout(Some(PATIENCE)).unwrap();
    let next = || {
        let mut buffer = [0; 4096];
        let length = socket.recv(&mut buffer).unwrap();
        String::from_utf8_lossy(&buffer[..length]).trim().to_owned()
    };
    let mut sink = job
        .setup
        .with_variable("NOTIFY_SOCKET", path.to_str().unwrap())
        .with_variable("WATCHDOG_USEC", "1000000")
        .start();

    assert_eq!(next(), "READY=1");
    wait_until("the status", || next().starts_with("STATUS=Partitions: 0 running, 1 retrying"));
    (0..3).for_each(|_| wait_until("a ping", || next() == "WATCHDOG=1"));
    sink.signal("HUP");
    sink.wait_for_log("reloaded the configuration");
    sink.signal("TERM");
    wait_until("the stop", || next() == "STOPPING=1");
    std::thread::scope(|scope| {
        let exit = scope.spawn(|| sink.wait());
        socket.set_nonblocking(true).unwrap();
        wait_until("the exit", || socket.recv(&mut [0]).is_err() && exit.is_finished());
        assert_eq!(exit.join().unwrap(), 0);
    });
}

#[test]
fn metrics_count_records_rows_and_cells() {
    let job = Job::new(RPC, 1, "");
    job.topic.send(
        0,
        &[
            create(1, r#""a":1"#),
            create(1, r#""a":2"#),
            delete(2),
            record("", ""),
            record("", r#"{"ts_ms":1}"#),
            record("", "?"),
        ],
    );
    let sink = job.setup.start();
    wait_until("the commit", || job.committed() == [5]);
    wait_until("the lag", || sink.metric("hbase_sink_lag_records", "partition=\"0\"") == 1.0);

    let records = ["upserted", "deleted", "reason=\"tombstone\"", "reason=\"heartbeat\""]
        .map(|labels| sink.metric("hbase_sink_records_total", labels));
    assert_eq!(records, [2.0, 1.0, 1.0, 1.0]);
    let names = [
        "rows_written_total",
        "cells_written_total",
        "flush_duration_seconds_count",
        "halts_total",
        "ready",
        "buffer_bytes",
    ];
    assert_eq!(names.map(|name| sink.metric(&format!("hbase_sink_{name}"), "")), [2.0, 4.0, 1.0, 1.0, 0.0, 0.0]);
    assert!(sink.metric("hbase_sink_lag_seconds", "") > 0.0);
    let (code, why) = sink.get("/readyz");
    assert!(code == 503 && why.contains("is halted at offset 5"), "{why}");
    assert_eq!([sink.get("/healthz").0, sink.get("/other").0, sink.request("POST", "/status").0], [200, 404, 405]);
}

#[test]
fn json_logs_have_one_object_a_line() {
    let job = Job::new(RPC, 1, "");
    job.topic.send(0, &[record("", "junk")]);
    let (_, log) = job.setup.said(&["run", "--until-end", "--log-format", "json"]);
    let lines: Vec<serde_json::Value> = log.lines().map(|line| serde_json::from_str(line).expect(line)).collect();
    assert!(
        lines.iter().any(|line| line["level"] == "ERROR" && line["message"].to_string().contains("halted at offset 0"))
    );
}

#[test]
fn metrics_show_each_servers_rows_and_the_hottest_regions_share() {
    let job = Job { table: create_table("d @35"), ..Job::new(RPC, 1, "") };
    job.configure(RPC, "");
    job.topic.send(0, &creates([1, 2, 3, 7]));
    let sink = job.setup.start();
    wait_until("the share", || sink.metric("hbase_sink_hottest_region_share", &job.table) == 0.75);
    let metrics = [("regions", &*job.table), ("server_rows_written_total", "server=\"localhost:1612")];
    assert_eq!(metrics.map(|(name, labels)| sink.metric(&format!("hbase_sink_{name}"), labels)), [2.0, 4.0]);
}
