//! Where reading starts, and what happens when the offsets no longer mean what they did.

use hbase_sink::partition::Checkpoint;
use hbase_sink::telemetry::status::State;

use super::{Job, creates};
use crate::support::hbase::RPC;
use crate::support::kafka::Topic;
use crate::support::records::{create, update};
use crate::support::unique;

#[test]
fn latest_applies_once_and_not_to_partitions_added_later() {
    let mut job = Job::new(RPC, 1, "start = 'latest'");
    job.topic.send(0, &creates([1]));
    job.setup.run_to_end();
    job.topic.grow(2);
    job.topic.send(0, &creates([2]));
    job.topic.send(1, &creates([3]));
    job.setup.run_to_end();
    job.assert_ids([2, 3]);
}

#[test]
fn a_timestamp_starts_at_the_first_record_since() {
    let job = Job::new(RPC, 2, "");
    job.topic.send(0, &creates([1]));
    job.topic.send(1, &creates([2]));
    std::thread::sleep(std::time::Duration::from_millis(5));
    job.configure(RPC, &format!("start = {:.3}", jiff::Timestamp::now()));
    job.topic.send(0, &creates([3]));
    job.setup.run_to_end();
    job.assert_ids([3]);
}

#[test]
fn another_group_is_followed_where_it_has_an_offset() {
    let flink = unique("flink");
    let job = Job::new(RPC, 2, &format!("start = {{ group = '{flink}', otherwise = 'earliest' }}"));
    job.topic.send(0, &creates([1, 2]));
    job.topic.send(1, &creates([3]));
    job.topic.commit(&flink, 0, 1, "");
    job.setup.run_to_end();
    job.assert_ids([2, 3]);
    assert_eq!(job.topic.committed(&flink), [1, -1]);
}

#[test]
fn offsets_lost_to_retention_hold_the_partition_until_they_are_moved() {
    let job = Job::new(RPC, 2, "");
    job.topic.send(0, &creates([1]));
    job.setup.run_to_end();
    job.topic.send(0, &creates([2, 3]));
    job.topic.send(1, &creates([4]));
    job.topic.drop_records_before(0, 2);

    let (status, log) = job.setup.try_run_to_end();
    assert!(status == 1 && log.contains("offset 1 is no longer in the log") && log.contains("earliest"), "{log}");
    assert_eq!(job.committed(), [1, 1]);
    job.assert_ids([1, 4]);

    let moved = job.setup.output(&["rewind", "--to", "earliest", "--topic", &job.topic.name, "--partition", "0"]);
    assert_eq!(String::from_utf8(moved.stdout).unwrap(), format!("topic {} partition 0: 1 -> 2\n", job.topic.name));
    job.setup.run_to_end();
    job.assert_ids([1, 3, 4]);
}

#[test]
fn an_offset_past_the_end_holds_the_partition() {
    let job = Job::new(RPC, 1, "");
    job.topic.send(0, &creates([1]));
    job.topic.commit(&job.setup.group, 0, 5000, "");
    let (status, log) = job.setup.try_run_to_end();
    assert!(status == 1 && log.contains("offset 5000 is no longer in the log"), "{log}");
}

#[test]
fn a_recreated_topic_holds_and_its_lower_offsets_then_win() {
    let Job { topic, table, setup } = Job::new(RPC, 1, "");
    let mut sink = setup.start();
    topic.send(0, &[create(1, r#""v":"old""#), update(1, r#""v":"older""#)]);
    topic.wait_for_commit_of_all(&setup.group);

    // The new topic grows past the old offset before the sink can look.
    sink.signal("STOP");
    let job = Job { topic: Topic::named(&topic.delete(), 1), table, setup };
    job.topic.send(0, &[create(1, r#""v":"new""#), create(2, ""), create(3, "")]);
    sink.signal("CONT");
    crate::support::wait_until("the hold", || sink.wait_for_state(State::Held).contains("deleted and created again"));
    sink.stop();

    assert!(job.setup.output(&["rewind", "--to", "earliest"]).status.success());
    job.setup.run_to_end();
    job.assert_rows("1 d:id=1 d:v=new; 2 d:id=2; 3 d:id=3");
}

#[test]
fn a_commit_for_another_topic_of_the_name_or_from_a_newer_release_is_left_alone() {
    let job = Job::new(RPC, 2, "");
    let metadata =
        [r#"{"hbase_sink":1,"ceiling":1,"topic_id":"00000000000000000000000000000001"}"#, r#"{"hbase_sink":2}"#];
    for (partition, metadata) in (0..).zip(metadata) {
        job.topic.send(partition, &creates([1]));
        job.topic.commit(&job.setup.group, partition, 0, metadata);
    }
    let (status, log) = job.setup.try_run_to_end();
    assert!(status == 1 && log.contains("created again") && log.contains("newer release"), "{log}");
    assert_eq!(job.topic.commits(&job.setup.group), metadata.map(|metadata| Some((0, metadata.to_owned()))));
    job.assert_ids([]);
}

#[test]
fn rewind_keeps_the_ceiling_and_refuses_a_running_group() {
    let job = Job::new(RPC, 1, "");
    job.topic.send(0, &creates([1]));
    let mut sink = job.setup.start();
    job.wait_for_commit();
    let refused = job.setup.output(&["rewind", "--to", "earliest"]);
    assert!(
        refused.status.code() == Some(1) && String::from_utf8_lossy(&refused.stderr).contains("Stop every sink"),
        "{refused:?}"
    );

    sink.stop();
    let (_, metadata) = job.topic.commits(&job.setup.group).remove(0).unwrap();
    assert!(job.setup.output(&["rewind", "--to", "2020-01-01T00:00:00Z"]).status.success());
    let without_floor = Checkpoint { floor: 0, ..Checkpoint::decode(&metadata).unwrap().unwrap() };
    assert_eq!(job.topic.commits(&job.setup.group), [Some((0, without_floor.encode()))]);
}
