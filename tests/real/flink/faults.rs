//! Where Flink's table is wrong, the sink's differs. docs/flink.md lists these.

use super::run_both;
use crate::support::hbase::{create_table, put, table};
use crate::support::kafka::Topic;

/// Canal's type, row and old values.
type Change<'a> = (&'a str, &'a str, &'a str);

/// `rows` are Flink's and the sink's.
#[track_caller]
fn assert_rows(file: &str, more: &[(&str, &str)], changes: &[Change<'_>], rows: [&str; 2]) {
    let topic = Topic::new(1);
    for (kind, row, old) in changes {
        let message = format!(
            r#"{{"type":"{kind}","database":"d","table":"t","pkNames":["id"],"data":[{{{row}}}],"old":[{{{old}}}]}}"#
        );
        topic.push(0, None, Some(message.as_bytes()));
    }
    topic.flush();
    let found = run_both(file, &topic, more);
    assert_eq!(found, rows.map(|rows| vec![table(rows)]));
}

/// FLINK-25560. The other rows keep the two versions from sharing a millisecond.
#[test]
fn flink_deletes_only_the_latest_version() {
    let (first, second) = (r#""id":"1","name":"Ann","city":"Oslo""#, r#""id":"1","name":"Anna","city":"Rome""#);
    let mut changes = vec![("INSERT", first, "")];
    changes.extend([("INSERT", r#""id":"2","name":"Bo","city":"Bern""#, ""); 30]);
    changes.extend([("UPDATE", second, first), ("DELETE", second, "")]);
    assert_rows(
        "names",
        &[("ROWS_PER_FLUSH", "1"), ("IGNORE_NULLS", "false")],
        &changes,
        ["1 d:name=Ann d:city=Oslo; 2 d:name=Bo d:city=Bern", "2 d:name=Bo d:city=Bern"],
    );
}

#[test]
fn flink_keeps_only_the_last_record_of_a_row_in_its_buffer_even_if_it_ignores_nulls() {
    let changes = [
        ("INSERT", r#""id":"1","name":"Ann""#, ""),
        ("UPDATE", r#""id":"1","city":"Oslo""#, r#""name":"Ann","city":null"#),
    ];
    assert_rows(
        "names",
        &[("ROWS_PER_FLUSH", "1000"), ("IGNORE_NULLS", "true")],
        &changes,
        ["1 d:city=Oslo", "1 d:name=Ann d:city=Oslo"],
    );
}

#[test]
fn flink_leaves_the_old_row_when_an_update_changes_the_primary_key() {
    let changes = [
        ("INSERT", r#""id":"1","name":"Ann","city":"Oslo""#, ""),
        ("UPDATE", r#""id":"2","name":"Ann","city":"Oslo""#, r#""id":"1""#),
    ];
    let moved = "2 d:name=Ann d:city=Oslo";
    assert_rows(
        "names",
        &[("ROWS_PER_FLUSH", "1000"), ("IGNORE_NULLS", "false")],
        &changes,
        [&format!("1 d:name=Ann d:city=Oslo; {moved}"), moved],
    );
}

#[test]
fn flink_leaves_a_row_that_an_inner_join_no_longer_finds() {
    let changes = [
        ("INSERT", r#""id":"1","name":"Ann","city":"OSL""#, ""),
        ("UPDATE", r#""id":"1","name":"Ann","city":"?""#, r#""city":"OSL""#),
    ];
    let cities = create_table("d");
    put(&cities, "OSL", "d:title", "Oslo");
    assert_rows("names_joined", &[("DIMENSION", &cities)], &changes, ["1 d:name=Ann d:city=Oslo", ""]);
}
