//! `verify`, its repair, and `dead-letters retry`.

use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rdkafka::producer::BaseRecord;

use super::{Job, creates};
use crate::support::hbase::{self, RPC, TRANSPORTS, assert_table, probe, put, scan};
use crate::support::kafka::Topic;
use crate::support::records::{Input, create, delete, plain, record, tombstone, update};
use crate::support::sink::entry;

const INDEXED: &str = "format = 'upsert'\nrow_key = ['user', 'id']\nold_key = 'index'\ncreate = {}";

fn placed(id: i64, user: &str) -> Input {
    plain(id, &format!(r#""user":"{user}""#))
}

fn letters_to(topic: &Topic) -> String {
    format!("on_error = 'dead_letter'\ndead_letter_topic = '{}'", topic.name)
}

fn remove(table: &str, row: &str) {
    probe(&format!("delete {table} {}", hex::encode(row)));
}

#[test]
fn it_lists_each_kind_of_wrong_row_and_repairs_them_with_or_without_a_daemon() {
    for (transport, with_daemon) in TRANSPORTS.into_iter().zip([true, false]) {
        let job = Job::new(transport, 2, "");
        job.topic.send(0, &[create(1, r#""a":1"#), create(2, ""), update(1, r#""a":2"#)]);
        job.topic.send(1, &[create(3, ""), create(4, ""), delete(3)]);
        job.setup.run_to_end();
        let _sink = with_daemon.then(|| job.setup.start());
        job.setup.expect("verify", 0, &["6 records, 3 rows: 0 missing, 0 extra, 0 different"]);

        remove(&job.table, "2");
        [("1", "d:a"), ("3", "d:id"), ("4", "d:stray"), ("9", "d:id")]
            .iter()
            .for_each(|(row, column)| put(&job.table, row, column, "x"));
        let faults = [
            "row 1: different in d:a",
            "row 2: missing",
            "row 3: extra",
            "row 4: different in d:stray",
            "row 9: extra",
        ];
        job.setup.expect("verify", 1, &faults);
        job.setup.expect("verify --json", 1, &[r#"{"fault":"missing","#, r#""faults":{"#]);
        job.setup.expect("verify --repair", 0, &["1 missing, 2 extra, 2 different; 5 repaired"]);
        job.assert_rows("1 d:id=1 d:a=2; 2 d:id=2; 4 d:id=4");

        // Later records must still win over the repair.
        job.topic.send(0, &[update(1, r#""a":3"#), delete(2)]);
        job.topic.send(1, &[create(3, "")]);
        if with_daemon {
            job.wait_for_commit()
        } else {
            drop(job.setup.run_to_end())
        }
        job.assert_rows("1 d:id=1 d:a=3; 3 d:id=3; 4 d:id=4");
    }
}

#[test]
fn beside_a_busy_daemon_it_raises_no_false_alarm_and_a_repair_undoes_nothing() {
    let (job, stop) = (Job::new(RPC, 3, ""), AtomicBool::new(false));
    let sink = job.setup.start();
    sink.wait_until_ready(3);
    let produce = || {
        let (mut random, mut expected) = (fastrand::Rng::with_seed(1), hbase::Table::new());
        for step in (0..).take_while(|_| !stop.load(Relaxed)) {
            let (id, deletes) = (step / 10 + random.i64(0..200), random.u8(..5) == 0);
            let change = if deletes { delete(id) } else { update(id, &format!(r#""n":{step}"#)) };
            expected.remove(&id.to_string());
            expected.extend(hbase::table(&format!("{id} d:id={id} d:n={step}")).into_iter().filter(|_| !deletes));
            job.topic.push(id as i32 % 3, change.key.as_deref(), change.value.as_deref());
            job.topic.producer.poll(std::time::Duration::from_millis(1));
        }
        job.topic.flush();
        expected
    };
    let (expected, reports) = std::thread::scope(|scope| {
        let producer = scope.spawn(produce);
        crate::support::wait_until("some commits", || job.committed().iter().all(|&offset| offset > 100));
        let commands = [&["verify"][..], &["verify", "--repair"], &["verify"], &["verify"]];
        let reports = commands.map(|command| job.setup.said(command));
        stop.store(true, Relaxed);
        (producer.join().unwrap(), reports)
    });
    assert!(
        reports.iter().all(|(status, said)| *status == 0 && said.contains("0 missing, 0 extra, 0 different")),
        "{reports:?}"
    );
    assert!(reports.iter().any(|(_, said)| said.contains("not committed when the check began")), "{reports:?}");
    job.wait_for_commit();
    assert_table(&job.table, &expected);
}

#[test]
fn a_repair_fills_a_new_column_of_a_topic_that_is_larger_than_the_memory() {
    let job = Job::new(RPC, 2, "exclude = 'text'");
    let text = |id: i64| format!("{id:01000}");
    for partition in 0..2 {
        let records = (0..30_000)
            .map(|step| step % 10_000 * 2 + partition)
            .map(|id| update(id, &format!(r#""text":"{}""#, text(id))));
        job.topic.send(partition as i32, &records.collect::<Vec<_>>());
    }
    job.setup.run_to_end();
    job.configure(RPC, "[buffer]\nmax_memory = '8 MiB'");
    job.setup.expect("verify --repair", 0, &["60000 records, 20000 rows", "20000 different; 20000 repaired"]);
    let table = scan(&job.table);
    assert!((0..20_000).all(|id| table[&id.to_string()]["d:text"] == text(id)));
}

#[test]
fn rows_that_the_topic_may_never_have_had_are_not_removed() {
    let job = Job::new(RPC, 1, "");
    job.topic.send(0, &creates(0..3));
    job.setup.run_to_end();
    (10..30).for_each(|id| put(&job.table, &id.to_string(), "d:id", &id.to_string()));
    job.setup.expect("verify --repair", 1, &["no record names 20 of the 23 rows", "--remove-extra-rows"]);
    job.assert_ids((0..3).chain(10..30));
    job.setup.expect("verify --repair --remove-extra-rows", 0, &["20 repaired"]);
    job.assert_ids(0..3);

    job.topic.send(0, &[delete(1)]);
    job.setup.run_to_end();
    job.topic.drop_records_before(0, 2);
    put(&job.table, "1", "d:id", "revived");
    job.setup.expect("verify --repair", 0, &["1 extra, 0 different; 1 repaired", "not judged: 1 row(s)"]);
    job.assert_ids([0, 2]);
}

#[test]
fn a_missing_row_is_revived_only_where_no_record_is_as_old_as_the_ttl() {
    let job = Job { table: hbase::create_table("d,TTL=86400"), ..Job::new(RPC, 1, "") };
    job.configure(RPC, "");
    job.topic.send(0, &creates([0]));
    job.setup.run_to_end();
    remove(&job.table, "0");
    job.setup.expect("verify --repair", 0, &["1 repaired"]);

    let (old, two_days_ago) = (create(1, ""), jiff::Timestamp::now().as_millisecond() - 2 * 86_400_000);
    let record =
        BaseRecord { key: old.key.as_deref(), payload: old.value.as_deref(), ..BaseRecord::to(&job.topic.name) };
    job.topic.push_record(record.timestamp(two_days_ago));
    job.topic.flush();
    job.setup.run_to_end();
    remove(&job.table, "1");
    job.setup.expect("verify --repair", 0, &["0 repaired", "TTL"]);
    job.assert_ids([0]);
    // As after a patch, which outlives the row's other cells.
    put(&job.table, "1", "d:later", "x");
    job.setup.expect("verify --repair", 0, &["1 different", "not judged: 1 row(s) that differ lack cells"]);
    job.assert_ids([0]);
    job.setup.expect("verify --repair --revive-expired", 0, &["1 repaired"]);
    job.assert_ids(0..2);
}

#[test]
fn after_the_steps_for_a_truncate_the_earlier_rows_are_not_missed() {
    let job = Job::new(RPC, 1, "");
    job.topic.send(0, &creates(0..2));
    std::thread::sleep(std::time::Duration::from_millis(5));
    job.topic.send(0, &[record("", r#"{"op":"t","source":{"ts_ms":1}}"#), create(5, "")]);
    let (_, log) = job.setup.try_run_to_end();
    let time = log.split_once("truncated at ").unwrap().1.split_once(',').unwrap().0;
    ["0", "1"].iter().for_each(|row| remove(&job.table, row));
    job.setup.expect(&format!("rewind --topic {} --to {time} --emptied", job.topic.name), 0, &["2 -> 2"]);
    job.configure(RPC, "skip = '0:2'");
    job.setup.run_to_end();
    job.setup.expect("verify --repair", 0, &["1 rows: 0 missing"]);
    job.assert_ids([5]);
}

#[test]
fn a_lost_index_row_is_restored_so_that_its_row_can_move_again() {
    let job = Job::new(RPC, 1, INDEXED);
    job.topic.send(0, &[placed(1, "a"), placed(2, "a"), placed(1, "b"), tombstone(2)]);
    job.setup.run_to_end();
    job.setup.expect("get id=1", 0, &["row b|1"]);
    let index = format!("{}_index", job.table);
    scan(&index).keys().for_each(|row| remove(&index, row));
    put(&job.table, "a|1", "d:id", "1");
    job.setup.expect("verify --repair", 0, &["1 missing, 1 extra, 0 different; 2 repaired"]);
    job.topic.send(0, &[placed(1, "c")]);
    job.setup.run_to_end();
    job.assert_rows("c|1 d:id=1 d:user=c");
}

#[test]
fn a_retry_applies_the_letters_that_no_later_record_has_overtaken() {
    let dead = Topic::new(1);
    let keys = |of_type: &str| format!("{}\ntypes.n = '{of_type}'", letters_to(&dead));
    let job = Job::new(RPC, 1, &keys("TINYINT"));
    let numbered = |(id, n): (i64, i64)| update(id, &format!(r#""n":{n}"#));
    job.topic.send(0, &[(1, 1), (1, 1000), (2, 2000), (2, 2), (3, 3)].map(numbered));
    job.setup.run_to_end();
    let listed = job.setup.expect("dead-letters list", 0, &[":0:1  ", ":0:2  ", "does not fit TINYINT"]);
    assert!(!listed.contains(r#""n":1000"#));
    job.setup.expect("dead-letters list --records --json", 0, &[r#""offset":1,"#, r#"\"n\":1000"#]);
    job.setup.expect("dead-letters retry", 1, &["2 dead letter(s) cannot be applied"]);

    put(&job.table, "3", "d:n", "untouched");
    job.setup.write(RPC, &entry(&job.topic.name, &job.table, &format!("family = 'd'\n{}", keys("INT"))));
    job.setup.expect("dead-letters retry", 0, &["1 repaired"]);
    job.setup.expect("dead-letters retry", 0, &["0 repaired"]);
    job.assert_rows("1 d:id=1 d:n=1000; 2 d:id=2 d:n=2; 3 d:id=3 d:n=untouched");
}

#[test]
fn a_retry_moves_a_row_whose_old_key_only_the_index_still_knows() {
    let dead = Topic::new(1);
    let keys = |of_type: &str| format!("{INDEXED}\n{}\ntypes.user = '{of_type}'", letters_to(&dead));
    let job = Job::new(RPC, 1, &keys("INT"));
    job.topic.send(0, &[placed(1, "7"), placed(2, "7"), placed(1, "b")]);
    job.setup.run_to_end();
    job.topic.drop_records_before(0, 2);
    job.configure(RPC, &keys("STRING"));
    job.setup.expect("dead-letters retry", 0, &["row 7|1: extra", "row b|1: missing", "3 repaired"]);
    job.assert_rows("7|2 d:id=2 d:user=7; b|1 d:id=1 d:user=b");
}

#[test]
fn a_repair_of_an_index_that_the_daemon_overtakes_asks_for_another() {
    let job = Job::new(RPC, 1, &format!("{INDEXED}\nwhere = 'id < 0'"));
    job.topic.send(0, &(0..5000).map(|id| placed(id, "a")).collect::<Vec<_>>());
    job.setup.run_to_end();
    job.configure(RPC, INDEXED);
    let mut command = job.setup.command(&["verify", "--repair"]);
    let mut repair = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    // The full pipe holds the repair after it has read the topic, and before it writes the index.
    let mut lines = BufReader::new(repair.stdout.take().unwrap()).lines();
    assert!(lines.next().unwrap().unwrap().contains("missing"));
    job.topic.send(0, &[placed(1, "b")]);
    job.setup.run_to_end();
    lines.for_each(drop);
    let said = String::from_utf8(repair.wait_with_output().unwrap().stderr).unwrap();
    assert!(said.contains("1 source row(s) changed while their index was repaired"), "{said}");
    job.setup.expect("verify --repair", 0, &["row a|1: extra", "; 1 repaired"]);
}
