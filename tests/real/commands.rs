//! The commands that only look.

use hbase_sink::telemetry::status::State;

use super::{Job, creates};
use crate::support::hbase::{RPC, try_probe};
use crate::support::records::{create, record};
use crate::support::sink::entry;
use crate::support::unique;

#[test]
fn check_finds_what_would_halt_or_hold_and_changes_nothing() {
    let job = Job::new(RPC, 2, "where = \"stauts <> 'x'\"");
    job.topic.send(1, &[create(1, r#""status":"a""#)]);
    let (status, text) = job.setup.said(&["check"]);
    assert!(
        status == 0 && text.contains(r#"no sampled record has the field "stauts". The nearest is "status""#),
        "{text}"
    );
    assert!(text.contains("1 sampled records apply") && text.contains("has no purge delay"), "{text}");

    let (absent, planned) = (unique("absent"), unique("planned"));
    job.configure(
        RPC,
        &[entry(&absent, &absent, "family = 'd'"), entry(&job.topic.name, &planned, "family = 'd'\ncreate = {}")]
            .concat(),
    );
    job.topic.send(0, &[record("", "junk")]);
    let (status, text) = job.setup.said(&["check"]);
    assert_eq!((status, text.matches("ERROR").count()), (1, 3), "{text}");
    for finding in [
        "1 of 2 sampled records are bad",
        &format!("topic {absent} does not exist"),
        &format!("create '{absent}'"),
        "will be created",
    ] {
        assert!(text.contains(finding), "{text}");
    }
    job.setup.expect("check --json", 1, &[r#"{"level":"error","message":"topic "#]);
    assert_eq!(job.setup.said(&["check", "--offline"]).0, 0);
    assert!(try_probe(&format!("describe {planned}"), |_| {}).is_err() && job.committed() == [-1, -1]);
}

#[test]
fn preview_reads_from_an_offset_up_to_the_end() {
    let job = Job::new(RPC, 1, "");
    job.topic.send(0, &creates(0..3));
    let (status, text) = job.setup.said(&["preview", "--offset", "2"]);
    assert_eq!(
        (status, text),
        (0, format!("offset 2: upserted\n  table {}, row 2\n    remove d:*\n    d:id = 2\n", job.table))
    );
    assert!(job.setup.said(&["preview", "--offset", "9"]).1.contains("from 0 to before 3"));
    assert!(job.setup.said(&["preview", "--partition", "1"]).1.contains("does not exist"));
    assert_eq!(job.committed(), [-1]);
    job.assert_ids([]);
}

#[test]
fn status_gives_a_halts_offset_reason_and_remedy() {
    let job = Job::new(RPC, 1, "");
    job.topic.send(0, &[create(1, ""), record("", "junk")]);
    let mut sink = job.setup.start();
    sink.wait_for_state(State::Halted);
    let setup = job.setup.clone().with_variable("HBASE_SINK_METRICS__LISTEN", &sink.address());
    let (status, text) = setup.said(&["status"]);
    assert!(
        status == 0
            && text.contains("is halted at offset 1: malformed JSON")
            && text.contains("Remedy: check that `format`"),
        "{text}"
    );
    setup.expect("status --json", 0, &[r#""state":"halted","offset":1,"#, r#""records_per_second":"#]);
    sink.stop();
    assert!(setup.said(&["status"]).1.contains("no daemon answers"));
}
