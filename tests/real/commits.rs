//! Offsets move only behind HBase, and stamps keep their order through crashes, replays and late requests.

use std::time::{Duration, Instant};

use hbase_sink::daemon::now;
use hbase_sink::partition::Checkpoint;
use hbase_sink::telemetry::status::State;

use super::{Job, creates};
use crate::support::hbase::{self, RPC, TRANSPORTS, raw_cells};
use crate::support::proxy::Proxy;
use crate::support::records::{create, delete, update};
use crate::support::wait_until;

fn checkpoint(job: &Job) -> Checkpoint {
    Checkpoint::decode(&job.topic.commits(&job.setup.group)[0].as_ref().unwrap().1).unwrap().unwrap()
}

fn newest_stamp(job: &Job) -> i64 {
    raw_cells(&job.table).iter().map(|cell| cell.timestamp).max().unwrap()
}

/// Flink's faults B7 to B9 each let a checkpoint pass a record that was not written.
#[test]
fn a_failed_flush_is_never_committed_and_a_crash_replays_it() {
    for transport in TRANSPORTS {
        let proxy = Proxy::to(transport);
        let job = Job::new(&proxy.transport, 1, "");
        let sink = job.setup.start();
        job.topic.send(0, &creates(0..5));
        job.wait_for_commit();

        // B7: the flush fails and no more input comes. B8, B9: a record lands behind the one in flight.
        proxy.set_away(true);
        for id in [5, 6] {
            job.topic.send(0, &creates([id]));
            sink.wait_for_state(State::Retrying);
            let ceiling = checkpoint(&job).ceiling;
            wait_until("a later commit", || checkpoint(&job).ceiling > ceiling);
            assert_eq!(job.committed(), [5]);
        }
        drop(sink);
        proxy.set_away(false);
        job.assert_ids(0..5);
        job.setup.run_to_end();
        job.assert_ids(0..7);
    }
}

#[test]
fn a_stop_with_hbase_away_is_quick_and_commits_nothing_unwritten() {
    let proxy = Proxy::to(RPC);
    let job = Job::new(&proxy.transport, 1, "");
    let mut sink = job.setup.start();
    job.topic.send(0, &creates([1]));
    job.wait_for_commit();
    proxy.set_away(true);
    job.topic.send(0, &creates([2]));
    sink.wait_for_state(State::Retrying);

    let asked = Instant::now();
    sink.stop();
    assert!(asked.elapsed() < Duration::from_secs(10), "the service unit counts on this limit");
    assert_eq!(job.committed(), [1]);
}

#[test]
fn a_stop_writes_what_was_read_and_gives_the_lease_back() {
    let job = Job::new(RPC, 1, "");
    job.topic.send(0, &creates(0..3000));
    let mut sink = job.setup.start();
    wait_until("the records to be read", || sink.metric("hbase_sink_records_total", "upserted") == 3000.0);
    sink.stop();
    let stopped = jiff::Timestamp::now().as_millisecond();
    assert_eq!(job.committed(), [3000]);
    job.assert_ids(0..3000);
    assert!((newest_stamp(&job)..=stopped).contains(&checkpoint(&job).ceiling));
}

#[test]
fn requests_that_arrive_again_much_later_change_nothing() {
    for transport in TRANSPORTS {
        let proxy = Proxy::to(transport);
        proxy.record();
        let job = Job::new(&proxy.transport, 1, "");
        job.topic.send(0, &[create(1, r#""a":1"#), create(2, r#""a":1,"b":1"#), delete(3)]);
        job.setup.run_to_end();

        job.configure(transport, "");
        job.topic.send(0, &[delete(1), update(2, r#""a":2"#), create(3, "")]);
        job.setup.run_to_end();
        let before = raw_cells(&job.table).len();
        hbase::probe(&format!("flush {}", job.table));
        assert!(raw_cells(&job.table).len() < before, "the flush drops the hidden cells");
        let flushed = raw_cells(&job.table).len();
        proxy.replay();
        wait_until("the old cells to arrive again", || raw_cells(&job.table).len() > flushed);
        job.assert_rows("2 d:id=2 d:a=2; 3 d:id=3");
    }
}

#[test]
fn connections_cut_in_mid_request_are_retried() {
    for transport in TRANSPORTS {
        let proxy = Proxy::to(transport);
        let job = Job::new(&proxy.transport, 2, "");
        let sink = job.setup.start();
        sink.wait_until_ready(2);
        proxy.cut_requests(6);
        (0..2).for_each(|partition| {
            job.topic.send(partition, &creates((0..4000).filter(|id| id % 2 == i64::from(partition))))
        });
        job.wait_for_commit();
        job.assert_ids(0..4000);
        assert!(sink.metric("hbase_sink_retries_total", "hbase_unreachable") > 0.0);
    }
}

#[test]
fn a_replay_after_an_offset_reset_ends_in_the_same_table() {
    let job = Job::new(RPC, 1, "");
    job.topic.send(0, &[delete(1), create(1, r#""v":"b""#)]);
    job.setup.run_to_end();
    let first = newest_stamp(&job);
    job.topic.commit(&job.setup.group, 0, 0, "");
    job.setup.run_to_end();
    job.assert_rows("1 d:id=1 d:v=b");
    assert!(first < newest_stamp(&job) && newest_stamp(&job) <= now());
}

#[test]
fn a_key_that_moves_to_a_partition_with_lower_offsets_is_still_updated() {
    let job = Job::new(RPC, 2, "");
    job.topic.send(0, &[update(1, r#""v":"x""#), update(1, r#""v":"a""#)]);
    job.setup.run_to_end();
    job.topic.send(1, &[update(1, r#""v":"b""#)]);
    job.setup.run_to_end();
    job.assert_rows("1 d:id=1 d:v=b");
}

/// Flink's fault B3: stamps in nanoseconds hide every later write of other programs.
#[test]
fn stamps_are_wall_clock_milliseconds_so_other_writers_can_follow() {
    let job = Job::new(RPC, 1, "");
    job.topic.send(0, &[create(1, r#""v":"sink""#), delete(2)]);
    let started = now();
    job.setup.run_to_end();
    assert!(raw_cells(&job.table).iter().all(|cell| (started..=now()).contains(&cell.timestamp)));
    ["1", "2"].iter().for_each(|row| hbase::put(&job.table, row, "d:v", "other"));
    job.assert_rows("1 d:id=1 d:v=other; 2 d:v=other");
}

#[test]
fn a_new_owner_stamps_above_the_ceiling_it_inherits() {
    for (ahead, wrong_clock) in [(3000, false), (3_600_000, true)] {
        let job = Job::new(RPC, 1, "");
        job.topic.send(0, &creates([1]));
        let ceiling = now() + ahead;
        job.topic.commit(&job.setup.group, 0, 0, &format!(r#"{{"hbase_sink":1,"ceiling":{ceiling}}}"#));
        let sink = job.setup.start();
        job.wait_for_commit();
        assert!(raw_cells(&job.table).iter().all(|cell| cell.timestamp > ceiling));
        assert_eq!(newest_stamp(&job) > now(), wrong_clock);
        assert_eq!(sink.metric("hbase_sink_clock_ahead_seconds", "") > 0.0, wrong_clock);
        assert_eq!(sink.log().contains("Check the clock"), wrong_clock);
    }
}

#[test]
fn a_changed_mapping_is_reported_once_with_its_remedy() {
    let job = Job::new(RPC, 1, "");
    job.topic.send(0, &creates([1]));
    let warns = |rest: &str| {
        job.configure(RPC, rest);
        job.setup.run_to_end().contains("the mapping has changed")
    };
    assert_eq!(
        ["", "encoding = 'TEXT'\nstart = 'latest'", "salt = 4", "salt = 4"].map(warns),
        [false, false, true, false]
    );
}

#[test]
fn an_interrupted_run_to_the_end_is_no_success() {
    let job = Job::new(RPC, 1, "");
    job.topic.send(0, &creates([1]));
    hbase::probe(&format!("drop {}", job.table));
    let mut sink = job.setup.spawn(&["run", "--until-end"]);
    sink.wait_for_state(State::Held);
    sink.signal("TERM");
    assert!(sink.wait() == 1 && sink.log().contains("interrupted before the end"));
}
