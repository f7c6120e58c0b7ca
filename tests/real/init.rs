//! From a topic to rows with `init`, and back with `get`.

use crate::support::hbase::{RPC, scan};
use crate::support::kafka::Topic;
use crate::support::records::{Input, create, delete, plain, record, tombstone};
use crate::support::sink::Setup;
use crate::support::unique;

use super::Job;

/// Saves what `init` prints and runs it. Returns that, and the table's row keys.
fn init_and_run(records: &[Input]) -> (String, Vec<String>) {
    let (topic, table, setup) = (Topic::new(1), unique("table"), Setup::new(RPC, ""));
    topic.send(0, records);
    let printed = setup.expect(&format!("init --topic {} --table {table}", topic.name), 0, &[]);
    setup.write(RPC, &printed);
    setup.expect("check", 0, &[]);
    setup.run_to_end();
    (printed, scan(&table).into_keys().collect())
}

#[test]
fn it_recognises_each_format_and_its_entry_runs() {
    let value = |json: &str| vec![record("", json)];
    let formats = [
        ("debezium", vec![create(1, ""), create(2, ""), delete(2), tombstone(2)], "1"),
        ("debezium-flat", vec![plain(1, r#""__deleted":"false""#), plain(2, r#""__deleted":"true""#)], "1"),
        ("upsert", vec![plain(1, r#""a":1"#), plain(2, r#""a":1"#), tombstone(2)], "1"),
        ("upsert", vec![record("k", r#"{"code":"k"}"#), record("l", r#"{"code":"l"}"#), record("l", "")], "k"),
        ("json", value(r#"{"page":"/"}"#), "0|0"),
        (
            "canal",
            value(r#"{"data":[{"id":"1"}],"database":"s","table":"t","pkNames":["id"],"isDdl":false,"type":"INSERT"}"#),
            "1",
        ),
        ("maxwell", value(r#"{"database":"s","table":"t","type":"insert","ts":1,"data":{"id":1}}"#), "1"),
        ("ogg", value(r#"{"table":"S.T","op_type":"I","primary_keys":["ID"],"after":{"ID":1}}"#), "1"),
    ];
    std::thread::scope(|scope| {
        for (format, records, row) in &formats {
            scope.spawn(move || {
                let (printed, rows) = init_and_run(records);
                assert!(printed.contains(&format!("format = \"{format}\"\n")) && rows == [*row], "{printed}{rows:?}");
            });
        }
    });
}

#[test]
fn it_marks_what_looks_like_decimals_and_times() {
    let (printed, _) = init_and_run(&[create(1, r#""price":"AxY=","paid":1700000000000000,"name":"Anna""#)]);
    assert!(printed.contains("# price = \"DECIMAL") && printed.contains("# paid = \"TIMESTAMP(6)\""), "{printed}");
    assert!(!printed.contains("# name ="), "{printed}");
}

#[test]
fn it_says_what_it_lacks() {
    let (topic, setup) = (Topic::new(1), Setup::new(RPC, ""));
    let command = format!("init --topic {}", topic.name);
    setup.expect(&command, 1, &["no values yet"]);
    topic.push(0, None, Some(&[0, 0, 0, 0, 1, 2]));
    topic.flush();
    setup.expect(&command, 1, &["--schema-registry"]);
    setup.expect("init --topic absent", 1, &["does not exist"]);
}

#[test]
fn get_builds_the_key_and_decodes_flinks_bytes() {
    let types = "types = { id = 'BIGINT', price = 'DECIMAL(6,2)', paid = 'TIMESTAMP(3)', n = 'INT' }";
    let job = Job::new(RPC, 1, &format!("encoding = 'flink'\nsalt = 16\ndecimals = 'string'\n{types}"));
    job.topic.send(0, &[create(7, r#""price":"7.90","paid":1700000000123,"n":null"#)]);
    job.setup.run_to_end();
    job.setup.expect("get id=7", 0, &["d:id = 7", "d:price = 7.90", "d:paid = 2023-11-14T22:13:20.123", "d:n is null"]);
    job.setup.expect("get id=7 --json", 0, &[r#"{"column":"d:price","value":"7.90","#]);
    job.setup.expect("get id=8", 1, &["there is no such row"]);
    job.setup.expect("get di=7", 1, &[r#"the fields ["id"]"#]);
}
