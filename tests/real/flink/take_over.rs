//! The take-over and the way back, step by step as in docs/flink.md.

use itertools::Itertools;
use tempfile::TempDir;

use super::{Job, flink, statements};
use crate::support::hbase::{assert_table, raw_cells, scan, table};
use crate::support::kafka::Topic;
use crate::support::wait_until;

/// Each change is an id, the name before and the name after. An empty name stands for no row.
fn send(topic: &Topic, changes: &[(i32, &str, &str)]) {
    for &(id, before, after) in changes {
        let image = |name: &str| (!name.is_empty()).then(|| serde_json::json!({"id": id.to_string(), "name": name}));
        let op = ["c", "u", "d"][usize::from(!before.is_empty()) + usize::from(after.is_empty())];
        let value = serde_json::json!({"op": op, "before": image(before), "after": image(after)}).to_string();
        topic.push(id % topic.partitions, Some(format!(r#"{{"id":"{id}"}}"#).as_bytes()), Some(value.as_bytes()));
    }
    topic.flush();
}

/// `resumed` gives the script for the way back, from the job, its savepoint and the sink's group.
fn take_over_and_go_back(resumed: impl Fn(&Job, &str, &str) -> String) {
    let (topic, savepoints) = (Topic::new(2), TempDir::new().unwrap());
    let job = Job::new("running", &topic, &[]);
    let (name, setup) = (&job.tables[0], job.import());
    send(&topic, &[(1, "", "Ann"), (2, "", "Bo"), (3, "", "Cy"), (4, "", "Di")]);
    let savepoint = {
        let mut flink = flink();
        flink.submit(&statements(&job.script));
        // Flink's delete brings back the row's first version.
        for change in [(9, "", "Ida"), (9, "Ida", "Ina"), (9, "Ina", "")] {
            send(&topic, &[change]);
            topic.wait_for_commit_of_all(&job.group);
        }
        let checked = setup.output(&["check"]);
        let savepoint = flink.stop(savepoints.path());
        assert!(checked.status.success(), "{checked:?}");
        savepoint
    };
    let first_stamps = || raw_cells(name).into_iter().filter(|cell| cell.row == b"1").map(|cell| cell.timestamp);
    let (written_by_flink, flinks_offsets) = (first_stamps().collect_vec(), topic.committed(&job.group));

    send(&topic, &[(2, "Bo", "Bob"), (3, "Cy", ""), (5, "", "Ed")]);
    let mut sink = setup.start();
    topic.wait_for_commit_of_all(&setup.group);
    send(&topic, &[(4, "Di", "Dina"), (6, "", "Flo"), (7, "", "Gus")]);
    topic.wait_for_commit_of_all(&setup.group);
    let rows = "1 d:name=Ann; 2 d:name=Bob; 4 d:name=Dina; 5 d:name=Ed; 6 d:name=Flo; 7 d:name=Gus";
    assert_table(name, &table(&format!("{rows}; 9 d:name=Ida")));
    assert_eq!(first_stamps().collect_vec(), written_by_flink, "the sink went back before Flink's offsets");
    assert_eq!(topic.committed(&job.group), flinks_offsets);
    assert_eq!(setup.output(&["verify"]).status.code(), Some(1));
    let repaired = setup.output(&["verify", "--repair"]);
    assert_eq!(scan(name), table(rows), "{repaired:?}");
    sink.stop();

    // Flink must get above the sink's values and above its delete marker.
    send(&topic, &[(2, "Bob", "Rob"), (3, "", "Cyd"), (6, "Flo", "Flora"), (8, "", "Hal")]);
    let expected = table(
        "1 d:name=Ann; 2 d:name=Rob; 3 d:name=Cyd; 4 d:name=Dina; 5 d:name=Ed; 6 d:name=Flora; 7 d:name=Gus; 8 d:name=Hal",
    );
    let mut flink = flink();
    flink.submit(&statements(&resumed(&job, &savepoint, &setup.group)));
    wait_until("Flink's rows", || scan(name) == expected);
    flink.stop(savepoints.path());
    assert_table(name, &expected);
    assert_eq!(first_stamps().collect_vec(), written_by_flink, "Flink began again");
}

#[test]
fn the_sink_goes_on_from_flinks_group_and_flink_from_its_savepoint() {
    take_over_and_go_back(|job, savepoint, _| {
        format!("SET 'execution.savepoint.path' = '{savepoint}';\n{}", job.script)
    });
}

#[test]
fn a_job_without_state_can_go_on_from_the_sinks_group() {
    take_over_and_go_back(|job, _, group| {
        job.script.replace(&job.group, group).replace("earliest-offset", "group-offsets")
    });
}
