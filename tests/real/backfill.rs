//! Bulk loads, on HDFS.

use md5::{Digest, Md5};

use super::{Job, creates};
use crate::support::hbase::{self, RPC, assert_table, probe, table};
use crate::support::kafka::Topic;
use crate::support::records::{UNCHANGED, create, delete, update};
use crate::support::sink::{Setup, entry};
use crate::support::wait_until;

fn backfill(setup: &Setup, options: &[&str]) -> (i32, String) {
    let mut sink = setup.spawn(&[&["backfill"], options].concat());
    (sink.wait(), sink.log())
}

#[track_caller]
fn succeeds(setup: &Setup, options: &[&str]) {
    let (status, log) = backfill(setup, options);
    assert_eq!(status, 0, "{log}");
}

/// The codec of each of the table's files.
fn store_files(table: &str) -> Vec<String> {
    let files = probe(&format!("files /hbase/data/default/{table}"));
    files
        .iter()
        .filter(|file| !file.contains("/.tmp/"))
        .filter_map(|file| Some(file.split_once(" HFile ")?.1.to_owned()))
        .collect()
}

fn staged(setup: &Setup) -> Vec<String> {
    let folder = format!("/tmp/hbase-sink-{}", hex::encode(&Md5::digest(&setup.group)[..8]));
    probe(&format!("files {folder}"))
}

fn spread(job: &Job, ids: std::ops::Range<i64>) {
    let partitions = i64::from(job.topic.partitions);
    (0..partitions).for_each(|partition| {
        job.topic.send(partition as i32, &creates(ids.clone().filter(|id| id % partitions == partition)))
    });
}

#[test]
fn files_act_on_existing_rows_as_puts_would_and_puts_follow_them() {
    let (topic, name) = (Topic::new(1), hbase::create_table("d v,VERSIONS=3 @33"));
    let entries =
        [entry(&topic.name, &name, "family = 'd'"), entry(&topic.name, &name, "columns = { 'v:z' = 'a', 'v:' = 'b' }")];
    let setup = Setup::new(RPC, &entries.concat());
    topic.send(0, &[1, 2, 3, 4].map(|id| create(id, r#""a":1,"b":1"#)));
    setup.run_to_end();

    topic.send(
        0,
        &[
            delete(1),
            update(2, r#""a":2"#),
            update(3, &format!(r#""a":null,"b":{UNCHANGED}"#)),
            delete(4),
            create(4, r#""b":4"#),
            create(5, ""),
        ],
    );
    succeeds(&setup, &[]);
    assert_table(&name, &table("2 d:id=2 d:a=2 v:z=2; 3 d:id=3 d:b=1 v:=1; 4 d:id=4 d:b=4 v:=4; 5 d:id=5"));
    assert_eq!((topic.committed(&setup.group), staged(&setup)), (vec![10], vec![]));

    topic.send(0, &[create(1, ""), delete(2), delete(3), delete(4)]);
    setup.run_to_end();
    assert_table(&name, &table("1 d:id=1; 5 d:id=5"));
}

#[test]
fn many_partitions_and_flushes_give_one_file_a_region_in_the_familys_compression() {
    let topic = Topic::new(8);
    for codec in ["NONE", "GZ", "SNAPPY", "LZ4"] {
        let name = hbase::create_table(&format!("d,COMPRESSION={codec} @35"));
        let job = Job { topic: topic.with_producer(&[]), table: name, setup: Setup::new(RPC, "") };
        job.configure(RPC, "[buffer]\nmax_memory = '8 MiB'");
        if codec == "NONE" {
            spread(&job, 0..30_000);
            // A block of its own, larger than the codecs' buffers, and then the row without it.
            job.topic.send(0, &[update(0, &format!(r#""big":"{}""#, "x".repeat(700_000)))]);
            job.topic.send(0, &[update(8, &format!(r#""{}":1"#, "q".repeat(300))), update(8, "")]);
        }
        succeeds(&job.setup, &[]);
        let mut expected = super::rows_of(0..30_000);
        expected.get_mut("0").unwrap().insert("d:big".into(), "x".repeat(700_000));
        assert_table(&job.table, &expected);
        assert_eq!(store_files(&job.table), [codec; 2]);
        // A scan reads blocks in order, and only a Get goes through the index.
        for id in (1..30_000).step_by(1499) {
            assert_eq!(probe(&format!("get {} {}", job.table, hex::encode(id.to_string()))), ["1"]);
        }
    }
}

#[test]
fn splits_and_kills_at_any_point_end_in_the_right_table() {
    let job = Job::new(RPC, 3, "[buffer]\nmax_memory = '8 MiB'");
    spread(&job, 0..120_000);
    job.topic.send(0, &(0..3000).step_by(3).map(delete).collect::<Vec<_>>());
    let options = ["backfill", "--spill-size", "200 KiB"];
    for round in 0..3 {
        let before: i64 = job.committed().iter().sum();
        let mut sink = job.setup.spawn(&options);
        match round {
            0 => wait_until("a staged file", || {
                !staged(&job.setup).is_empty() || sink.child.try_wait().unwrap().is_some()
            }),
            _ => wait_until("a load", || {
                job.committed().iter().sum::<i64>() > before.max(0) || sink.child.try_wait().unwrap().is_some()
            }),
        }
        if round == 1 {
            wait_until("a split", || hbase::try_probe(&format!("split {} 35", job.table), |_| {}).is_ok());
            wait_until("two regions", || probe(&format!("regions {}", job.table)).len() == 2);
        }
        drop(sink);
        let rows = hbase::scan(&job.table);
        for (partition, offset) in (0..).zip(job.committed()) {
            let missing = (1000..offset.min(40_000))
                .map(|offset| offset * 3 + partition)
                .find(|id| !rows.contains_key(&id.to_string()));
            assert_eq!(missing, None, "an offset moved before its load");
        }
    }
    job.topic.send(0, &creates([120_000]));
    succeeds(&job.setup, &options[1..]);
    job.assert_ids((0..=120_000).filter(|id| *id >= 3000 || id % 3 != 0));
    assert_eq!(staged(&job.setup), [""; 0]);
}

#[test]
fn a_replicated_family_and_a_closed_folder_are_refused_with_nothing_committed() {
    let job =
        Job { table: hbase::create_table("d,REPLICATION_SCOPE=1"), topic: Topic::new(1), setup: Setup::new(RPC, "") };
    job.configure(RPC, "");
    job.topic.send(0, &creates([1]));
    for (options, reason) in [
        (&[][..], "--loads-replicate"),
        (&["--loads-replicate", "--staging", "hdfs://127.0.0.1:22020/closed"], "--staging"),
    ] {
        let (status, log) = backfill(&job.setup, options);
        assert!(status == 1 && log.contains(reason), "{log}");
        assert!(job.committed()[0] <= 0);
    }
    let local = job.setup.folder.path().join("staging");
    succeeds(&job.setup, &["--loads-replicate", "--staging", local.to_str().unwrap()]);
    job.assert_ids([1]);
    assert_eq!(local.read_dir().unwrap().count(), 0);
}

#[test]
fn a_lookup_of_a_table_that_a_pattern_may_write_is_refused() {
    let job = Job::new(RPC, 1, "");
    for (table, is_refused) in [("users_v2", true), ("default:users_v2", true), (&*hbase::create_table("d"), false)] {
        let entries = format!(
            "lookup = [{{ as = 'u', table = '{table}', row_key = 'id', columns = {{ 'd:n' = 'INT' }} }}]
             [[topic]]\npattern = 'no-such-shop[.](.*)'\nformat = 'debezium'\ntable = '${{1}}_v2'\nfamily = 'd'"
        );
        let keys = format!("columns = {{ 'd:n' = 'u.d.n' }}\n{entries}");
        let (status, said) = backfill(&Setup::new(RPC, &entry(&job.topic.name, &job.table, &keys)), &[]);
        assert_eq!((status != 0, said.contains("cannot wait for a load")), (is_refused, is_refused), "{said}");
    }
}
