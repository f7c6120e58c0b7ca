//! Flink and the sink write equal tables.
//!
//! The jobs steer clear of Flink's faults, which `faults` shows. They flush once, at their end, so that no deleted row
//! has an older version. The one that ignores nulls flushes each record, and has no deletes.

use std::sync::LazyLock;

use super::orders::{self, Feed, Key, LAST_USER};
use super::{Job, run_both};
use crate::support::hbase::{Table, differences};

fn tables(file: &str, feed: Feed, more: &[(&str, &str)]) -> [Vec<Table>; 2] {
    run_both(file, &orders::topic(feed, file.bytes().map(u64::from).sum()), more)
}

#[track_caller]
fn assert_equal([theirs, ours]: [Vec<Table>; 2]) {
    for (theirs, ours) in theirs.iter().zip(&ours) {
        assert!(theirs.len() >= 25, "Flink wrote only {} rows", theirs.len());
        assert!(ours == theirs, "the sink's table differs from Flink's:\n{}", differences(ours, theirs));
    }
}

fn compare(file: &str, feed: Feed) {
    assert_equal(tables(file, feed, &[]));
}

fn compare_lookups(file: &str, feed: Feed) {
    static DIMENSION: LazyLock<Job> = LazyLock::new(|| {
        let job = Job::new("json_types", &orders::topic(Feed::Appends(Key::Json), 1), &[]);
        job.run_in_flink();
        job
    });
    assert_equal(tables(file, feed, &[("DIMENSION", &DIMENSION.tables[0])]));
}

/// A bounded Flink job closes all windows at its end. The sink leaves those of the last records open.
fn compare_windows(file: &str) {
    let [mut theirs, ours] = tables(file, Feed::Appends(Key::Json), &[]);
    assert_ne!(theirs[0].extract_if(.., |key, _| key.starts_with(LAST_USER)).count(), 0);
    assert_equal([theirs, ours]);
}

#[test]
fn every_type_from_json() {
    compare("json_types", Feed::Appends(Key::Json));
}

#[test]
fn every_type_from_debezium() {
    compare("debezium_types", Feed::Debezium);
}

#[test]
fn every_type_from_canal_beside_another_table() {
    compare("canal_types", Feed::Canal);
}

#[test]
fn values_take_the_types_of_their_columns() {
    compare("implicit_casts", Feed::Appends(Key::Json));
}

#[test]
fn debezium_with_a_schema_a_moving_key_and_a_condition() {
    compare("debezium_schema", Feed::DebeziumWithSchema);
}

#[test]
fn debezium_with_metadata() {
    compare("debezium_metadata", Feed::Debezium);
}

#[test]
fn maxwell_with_a_computed_column() {
    compare("maxwell", Feed::Maxwell);
}

#[test]
fn ogg_with_a_composite_key() {
    compare("ogg", Feed::Ogg);
}

#[test]
fn upserts_with_a_moving_key() {
    compare("upsert_moving_key", Feed::Upserts(Key::Json));
}

#[test]
fn upserts_with_raw_keys() {
    compare("upsert_raw_key", Feed::Upserts(Key::RawNumber));
}

#[test]
fn upserts_with_csv_keys() {
    compare("upsert_csv_key", Feed::Upserts(Key::Csv));
}

#[test]
fn a_statement_set_with_views_nested_fields_and_a_time_zone() {
    compare("statement_set", Feed::Appends(Key::RawText));
}

#[test]
fn ignored_nulls() {
    compare("ignore_nulls", Feed::Appends(Key::Json));
}

#[test]
fn a_left_join_reads_every_type() {
    compare_lookups("lookup_left", Feed::Appends(Key::Json));
}

#[test]
fn an_inner_join_with_conditions_and_a_second_join() {
    compare_lookups("lookup_inner", Feed::Appends(Key::Json));
}

#[test]
fn joins_on_a_changelog_under_a_key_that_is_cut() {
    compare_lookups("lookup_changelog", Feed::Debezium);
}

#[test]
fn tumbling_windows_in_a_time_zone() {
    compare_windows("tumble");
}

#[test]
fn hopping_windows_through_a_view() {
    compare_windows("hop");
}

#[test]
fn windows_in_group_by() {
    compare_windows("group_window");
}
