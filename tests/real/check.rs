//! What `check` finds in a sample, and in the rows that are already stored.

use super::{Job, creates};
use crate::support::hbase::{self, RPC, TRANSPORTS, probe, put};
use crate::support::records::{create, record};

const PURGING: &str = "d,hbase.hstore.time.to.purge.deletes=7200000";

fn warnings(job: &Job) -> Vec<String> {
    job.setup.expect("check", 0, &[]).lines().filter(|line| line.starts_with("WARNING")).map(str::to_owned).collect()
}

#[test]
fn poor_row_keys_each_get_their_warning_and_good_ones_none() {
    let job = Job { table: hbase::create_table(&format!("{PURGING} @34 @38 @63")), ..Job::new(RPC, 1, "") };
    job.topic.send(0, &creates(1000..1400));
    for (keys, expected) in [
        ("salt = 16", None),
        ("", Some("monotonic")),
        ("row_key = \"'x' || MD5(CAST(id AS STRING))\"", Some("lopsided: 100%")),
        ("row_key = \"RPAD(MD5(CAST(id AS STRING)), 101, '.')\"", Some("up to 101 bytes")),
        ("salt = 16\nrow_key = 'CONCAT(id, id)'", Some("with nothing between")),
        ("salt = 16\nrow_key = 'MOD(id, 200)'", Some("several source keys")),
    ] {
        job.configure(RPC, keys);
        let found = warnings(&job);
        assert!(
            found.len() == expected.iter().len() && expected.is_none_or(|text| found[0].contains(text)),
            "{keys}: {found:?}"
        );
    }
}

#[test]
fn stored_cells_that_do_not_go_with_the_entry_are_named() {
    for transport in TRANSPORTS {
        let job = Job::new(transport, 1, "");
        job.topic.send(0, &[create(1, r#""n":1,"note":"a""#)]);
        put(&job.table, "1", "d:n", "\0\0\0\u{1}");
        put(&job.table, "2", "d:theirs", "x");
        probe(&format!("put {} 33 d:note 61 {}", job.table, 4_000_000_000_000_i64));
        let texts =
            ["d:n are stored in another encoding", "d:note have cells dated in the future", "d:theirs are no fields"];
        job.setup.expect("check", 0, &texts);
    }
}

#[test]
fn debeziums_habit_of_sending_defaults_for_nulls_is_noticed() {
    for (snapshot, warns) in [("\"false\"", true), ("null", false)] {
        let job = Job::new(RPC, 1, "");
        let value = format!(r#"{{"after":{{"id":1}},"source":{{"snapshot":{snapshot}}},"op":"c"}}"#);
        job.topic.send(0, &[record(r#"{"id":1}"#, &value)]);
        assert_eq!(warnings(&job).iter().any(|line| line.contains("replace.null.with.default=false")), warns);
    }
}

#[test]
fn mongodb_updates_that_all_lack_their_document_are_noticed() {
    let job = Job::new(RPC, 1, "");
    for (after, warns) in [("null", true), (r#""{\"_id\": 1}""#, false)] {
        let value = format!(r#"{{"after":{after},"source":{{"connector":"mongodb"}},"op":"u"}}"#);
        job.topic.send(0, &[record(r#"{"id":"1"}"#, &value)]);
        assert_eq!(warnings(&job).iter().any(|line| line.contains("change_streams_update_full")), warns);
    }
}
