use hbase_sink::telemetry::status::State;

use super::{Job, creates};
use crate::support::hbase::RPC;
use crate::support::records::{create, record};
use crate::support::sink::entry;
use crate::support::wait_until;

#[test]
fn entries_come_change_and_go_while_the_others_keep_their_partitions() {
    let [steady, other] = [(); 2].map(|()| Job::new(RPC, 1, ""));
    let (setup, sink) = (&steady.setup, steady.setup.start());
    let configure_other = |keys: &str| {
        steady.configure(RPC, &entry(&other.topic.name, &other.table, &format!("family = 'd'\n{keys}")));
        sink.reload();
    };
    let send_to_both = |id| {
        for job in [&steady, &other] {
            job.topic.send(0, &[create(id, r#""a":1"#)]);
            job.topic.wait_for_commit_of_all(&setup.group);
        }
    };
    sink.wait_until_ready(1);
    configure_other("");
    send_to_both(1);
    configure_other("exclude = 'a'");
    send_to_both(2);
    assert_eq!(sink.status().changed_mappings, [other.topic.name.as_str()]);

    steady.configure(RPC, "");
    sink.reload();
    sink.wait_until_ready(1);
    [&other, &steady].iter().for_each(|job| job.topic.send(0, &creates([3])));
    steady.wait_for_commit();
    steady.assert_rows("1 d:id=1 d:a=1; 2 d:id=2 d:a=1; 3 d:id=3");
    other.assert_rows("1 d:id=1 d:a=1; 2 d:id=2");
    assert_eq!(sink.log().matches(&format!("topic {}: reading partition", steady.topic.name)).count(), 1);
}

#[test]
fn a_bad_file_leaves_the_old_one_in_force_and_says_so() {
    let job = Job::new(RPC, 1, "");
    let sink = job.setup.start();
    sink.wait_until_ready(1);
    for (keys, problem) in [
        ("exclud = 'id'", Some("The nearest known key is `exclude`")),
        ("[buffer]\nmax_memory = '1 GiB'", Some("[buffer] take effect only with a restart")),
        ("", None),
    ] {
        job.configure(RPC, keys);
        sink.reload();
        wait_until("the status", || {
            sink.status().reload_problem.map(|said| problem.is_some_and(|problem| said.contains(problem)))
                == problem.map(|_| true)
        });
        assert_eq!(sink.metric("hbase_sink_config_outdated", ""), f64::from(problem.is_some()));
        job.topic.send(0, &creates([job.topic.ends()[0]]));
        job.wait_for_commit();
    }
    job.assert_ids(0..3);
}

#[test]
fn skip_ends_a_halt() {
    let job = Job::new(RPC, 1, "");
    job.topic.send(0, &[create(1, ""), record("", "junk"), create(2, "")]);
    let sink = job.setup.start();
    sink.wait_for_state(State::Halted);
    job.configure(RPC, "skip = '0:1'");
    sink.reload();
    job.wait_for_commit();
    job.assert_ids([1, 2]);
    assert!(sink.status().changed_mappings.is_empty());
}

#[test]
fn reloads_in_the_middle_of_a_backlog_lose_nothing() {
    let job = Job::new(RPC, 2, "");
    let sink = job.setup.start();
    sink.wait_until_ready(2);
    for round in 0..10 {
        (0..2).for_each(|partition| {
            job.topic.send(partition, &creates((0..1000).map(|id| round * 2000 + id * 2 + i64::from(partition))))
        });
        job.configure(RPC, &format!("exclude = 'absent{round}'"));
        sink.reload();
    }
    job.wait_for_commit();
    job.assert_ids(0..20_000);
}
