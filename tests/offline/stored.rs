//! Commit metadata outlives the release that wrote it, so its bytes are pinned here.

use hbase_sink::partition::Checkpoint;

use super::pipeline::route;
use crate::support::sink::entry;

const VERSION_1: &str =
    r#"{"hbase_sink":1,"ceiling":1700000005000,"mapping":"00ff","topic_id":"abc","partitions":4,"letters_in_a_row":2}"#;

#[test]
fn version_1_is_written_and_read() {
    let checkpoint = Checkpoint {
        ceiling: 1_700_000_005_000,
        mapping: "00ff".into(),
        topic_id: Some("abc".into()),
        partitions: 4,
        letters_in_a_row: 2,
        ..Checkpoint::default()
    };
    assert_eq!(checkpoint.encode(), VERSION_1);
    assert_eq!(Checkpoint::decode(VERSION_1), Ok(Some(checkpoint)));
}

#[test]
fn other_programs_metadata_is_none_and_damage_is_an_error() {
    assert!(["", "host-1", "{}", r#"{"ceiling":5}"#].iter().all(|foreign| Checkpoint::decode(foreign) == Ok(None)));
    let damaged = [
        r#"{"hbase_sink":2}"#,
        r#"{"hbase_sink":1,"ceiling":"x"}"#,
        r#"{"hbase_sink":1,"ceiling":9223372036854775807}"#,
    ];
    assert!(damaged.iter().all(|metadata| Checkpoint::decode(metadata).is_err()));
}

/// The first 8 bytes of the MD5 of "table=t\nformat=debezium\nfamily=d\n".
#[test]
fn the_plainest_mapping_keeps_its_fingerprint() {
    assert_eq!(route(&entry("t", "t", "family = 'd'")).fingerprint(), "a265c8350b4ee815");
}
