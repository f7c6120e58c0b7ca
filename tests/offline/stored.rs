//! Commit metadata and index rows outlive the release that wrote them, so their bytes are pinned here.

use hbase_sink::partition::Checkpoint;
use hbase_sink::window::{Mark, WindowCheckpoint, Windower};

use super::pipeline::{Pipeline, route};
use crate::support::clicks::Windows;
use crate::support::hbase::table;
use crate::support::records::plain;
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
fn the_optional_members_are_written_and_read() {
    let stored = concat!(
        r#"{"hbase_sink":1,"ceiling":9,"mapping":"","partitions":2,"letters_in_a_row":0,"floor":8,"from":7,"#,
        r#""windows":{"shape":"ab","closed":6,"written":5,"incomplete":4,"trimmed":true,"began":3,"late":[1,2],"#,
        r#""marks":"AQKsAgA="}}"#
    );
    let marks = vec![Mark { replay: 1, cut: 3 }, Mark { replay: 300, cut: 300 }];
    let windows = WindowCheckpoint {
        shape: "ab".into(),
        closed: 6,
        written: 5,
        incomplete: 4,
        trimmed: true,
        began: 3,
        late: Some((1, 2)),
        marks,
    };
    let checkpoint =
        Checkpoint { ceiling: 9, partitions: 2, floor: 8, from: 7, windows: Some(windows), ..Checkpoint::default() };
    assert_eq!(checkpoint.encode(), stored);
    assert_eq!(Checkpoint::decode(stored), Ok(Some(checkpoint)));
}

/// The first 4 bytes of the MD5 of "TO_TIMESTAMP_LTZ(at, 3) 2000 1000 UTC".
#[test]
fn a_window_keeps_its_shape() {
    let keys = Windows { size: 2000, slide: 1000, lateness: 0 }.entry("");
    assert_eq!(Windower::shape_of(&route(&entry("t", "t", &keys))), "1ea97049");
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

/// The salt is from the MD5 of "t|7".
#[test]
fn an_index_row_keeps_its_key_and_cell() {
    let mut pipeline = Pipeline::new("format = 'upsert'\nfamily = 'd'\nrow_key = 'user'\nold_key = 'index'");
    pipeline.flush(&[plain(7, r#""user":"ada""#)]);
    assert_eq!(pipeline.hbase.scan("t_index"), table("0|t|7 k:k=ada"));
}
