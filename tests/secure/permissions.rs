//! The least that each server must allow. The user `writer` has only what a test grants.

use crate::job::{Job, Listener, as_sink, exits};
use crate::site::{SERVERS, kerberos};
use crate::support::hbase::{assert_table, create_table, probe, put, table};
use crate::support::records::delete;
use crate::support::sink::entry;
use crate::support::{stack, unique, wait_until};

fn as_writer() -> String {
    format!("{SERVERS}{}", kerberos("writer", ""))
}

fn allow(operation: &str, resources: &str) {
    let command = format!(
        "java kafka -XX:TieredStopAtLevel=1 org.apache.kafka.tools.AclCommand --bootstrap-server 127.0.0.1:19092 \
         --add --allow-principal User:writer --operation {operation} {resources}"
    );
    stack(&command.split_whitespace().collect::<Vec<_>>());
}

const WINDOWED: &str = "format = 'json'\nrow_key = 'window_end'\ncolumns = { 'd:n' = 'COUNT(*)' }
    window = { time = 'TO_TIMESTAMP_LTZ(meta.offset, 0)', size = '1 s', lateness = '0 s' }";

#[test]
fn write_on_the_table_is_enough_and_check_says_what_it_cannot_confirm() {
    let job = Job::new();
    [1, 2].into_iter().for_each(|id| job.send(id));
    job.topic.send(0, &[delete(1)]);
    let setup = job.through(&Listener::plain(), &as_writer());
    assert!(exits(1, &setup, &["check"]).contains("Grant WRITE"));
    let mut sink = setup.start();
    job.is_stuck(&sink, "Grant WRITE to the HBase user 'writer'");

    probe(&format!("grant writer W {}", job.table));
    job.wait_for_commit();
    job.assert_ids([2]);
    sink.stop();
    for said in [exits(0, &setup, &["check"]), sink.log()] {
        assert!(said.contains("cannot confirm") && said.contains("VERSIONS = 1"), "{said}");
    }
    job.send(3);
    assert!(exits(1, &setup, &["backfill"]).contains("A backfill needs CREATE"));

    probe(&format!("grant writer WC {}", job.table));
    assert!(!exits(0, &setup, &["check"]).contains("cannot confirm"));
    exits(0, &setup.with_variable("HADOOP_CONF_DIR", &crate::site::stack_file("conf")), &["backfill"]);
    job.assert_ids([2, 3]);
}

#[test]
fn where_the_settings_are_hidden_a_missing_family_holds_and_unchanged_cells_are_written() {
    let mut job = Job::new();
    job.table = unique("table");
    job.send(1);
    let sink = job.with_entry(&Listener::plain(), &as_writer(), "sole_writer = true").start();
    job.is_stuck(&sink, "the table does not exist");
    probe(&format!("create {} other", job.table));
    probe(&format!("grant writer W {}", job.table));
    job.is_stuck(&sink, "a column family is missing");
    probe(&format!("add-family {} d", job.table));
    job.wait_for_commit();

    // The family might have a TTL, which only a new write puts off.
    let stamp = || {
        crate::support::hbase::raw_cells(&job.table).iter().filter(|cell| cell.is_put).map(|cell| cell.timestamp).max()
    };
    for _ in 0..2 {
        let before = stamp();
        job.send(1);
        job.wait_for_commit();
        assert!(stamp() > before);
    }
}

#[test]
fn kafka_names_each_missing_permission_and_the_daemon_goes_on_once_it_is_granted() {
    let job = Job::new();
    let (topic, dead_letters) = (format!("--topic {}", job.topic.name), format!("--topic {}", job.dead_letters.name));
    job.send(1);
    job.send_bad_record();
    let setup = job.through(&Listener::password("PLAIN", "writer"), &as_sink());
    let sink = setup.start();
    job.is_stuck(&sink, "the sink may not see it");
    allow("Describe", &topic);
    job.is_stuck(&sink, "READ on the consumer group");
    assert!(exits(1, &setup, &["preview", "--topic", &job.topic.name]).contains("Kafka denies access"));
    allow("Read", &format!("--group {}", job.setup.group));
    job.is_stuck(&sink, "READ on the topic");
    allow("Read", &topic);
    job.is_stuck(&sink, "WRITE on it");
    allow("Write", &dead_letters);
    job.wait_for_commit();
    sink.wait_until_ready(1);
    job.assert_ids([1]);
    assert_eq!(job.dead_letters.ends(), [1]);
}

#[test]
fn reading_commands_and_lookups_name_the_permission_that_they_lack() {
    let (job, users) = (Job::new(), create_table("d"));
    let kafka = Listener::password("SCRAM-SHA-512", "sink");
    let lookup =
        format!("[[topic.lookup]]\nas = 'u'\ntable = '{users}'\nrow_key = 'id'\ncolumns = {{ 'd:n' = 'INT' }}");
    let setup = job.with_entry(&kafka, &as_writer(), &lookup);
    let text = std::fs::read_to_string(setup.path()).unwrap();
    std::fs::write(setup.path(), text.replace("family = 'd'", "columns = { 'd:id' = 'id', 'd:n' = 'u.d.n' }")).unwrap();
    probe(&format!("grant writer W {}", job.table));
    job.send(1);
    let mut sink = setup.start();
    job.is_stuck(&sink, "Grant READ");
    probe(&format!("grant writer R {users}"));
    job.wait_for_commit();
    sink.stop();

    ["verify", "get id=1"].iter().for_each(|command| drop(setup.expect(command, 1, &["Grant READ"])));
    probe(&format!("grant writer R {}", job.table));
    setup.expect("get id=1", 0, &["d:id = 1"]);
    put(&job.table, "1", "d:id", "2");
    setup.expect("verify --repair", 1, &["1: different", "Grant WRITE"]);
    probe(&format!("grant writer RW {}", job.table));
    setup.expect("verify --repair", 0, &["1 repaired"]);
    job.assert_ids([1]);
}

#[test]
fn the_other_commands_and_windows_log_in_as_the_daemon_does() {
    let (job, totals) = (Job::new(), create_table("d"));
    let setup = job.with_entry(&Listener::kerberos("sink"), &as_sink(), &entry(&job.topic.name, &totals, WINDOWED));
    [1, 2].into_iter().for_each(|id| job.send(id));
    setup.run_to_end();
    assert_table(&totals, &table("1970-01-01T00:00:01 d:n=1"));
    setup.expect("verify", 0, &["3 rows: 0 missing"]);
    setup.expect("dead-letters list", 0, &[]);
    setup.expect(&format!("init --topic {}", job.topic.name), 0, &["debezium"]);
}

#[test]
fn a_window_that_may_not_read_its_topic_stays_held_until_it_may() {
    let (job, totals) = (Job::new(), create_table("d"));
    let setup =
        job.with_entry(&Listener::password("PLAIN", "writer"), &as_sink(), &entry(&job.topic.name, &totals, WINDOWED));
    [1, 2].into_iter().for_each(|id| job.send(id));
    allow("Read", &format!("--group {} --resource-pattern-type prefixed", setup.group));
    allow("Describe", &format!("--topic {}", job.topic.name));
    let sink = setup.start();
    let is_held = || {
        sink.status()
            .windows
            .iter()
            .any(|window| window.reason.iter().any(|reason| reason.contains("READ on the topic")))
    };
    wait_until("the denial", is_held);
    for _ in 0..30 {
        std::thread::sleep(std::time::Duration::from_millis(100));
        assert!(is_held());
    }
    allow("Read", &format!("--topic {}", job.topic.name));
    sink.wait_until_ready(1);
    wait_until("the window", || !crate::support::hbase::scan(&totals).is_empty());
}
