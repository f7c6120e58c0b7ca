//! Avro records, with the stand-in for a schema registry.

use apache_avro::Schema;
use hbase_sink::telemetry::status::State;
use serde_json::{Value, json};

use super::Job;
use crate::support::avro::{Registry, framed, from_json};
use crate::support::hbase::RPC;
use crate::support::kafka::Topic;
use crate::support::records::Input;

const KEY: &str = r#"{"type":"record","name":"Key","fields":[{"name":"id","type":"int"}]}"#;

fn row_schema(more_fields: &[Value]) -> String {
    let fields = [&[json!({ "name": "id", "type": "int" })], more_fields].concat();
    json!({ "type": "record", "name": "Row", "fields": fields }).to_string()
}

/// The key's schema has the id 1.
fn upsert(schema_id: u32, schema: &str, row: Value) -> Input {
    let key = framed(1, &Schema::parse_str(KEY).unwrap(), from_json(json!({ "id": row["id"] })));
    Input { key: Some(key), value: Some(framed(schema_id, &Schema::parse_str(schema).unwrap(), from_json(row))) }
}

#[test]
fn a_schema_can_change_in_mid_topic_and_an_outage_is_no_bad_record() {
    let (registry, dead) = (Registry::start(None), Topic::new(1));
    let [old, new] = ["name", "title"].map(|name| row_schema(&[json!({ "name": name, "type": "string" })]));
    [KEY, &old, &new].iter().zip(1..).for_each(|(schema, id)| registry.add(id, schema));
    let letters = format!("on_error = 'dead_letter'\ndead_letter_topic = '{}'", dead.name);
    let job = Job::new(RPC, 1, &format!("format = 'upsert'\n{}{letters}", registry.setting("")));
    job.topic.send(0, &[1, 2, 3].map(|id| upsert(2, &old, json!({ "id": id, "name": "a" }))));
    let sink = job.setup.start();
    job.wait_for_commit();

    registry.set_away(true);
    let renamed = upsert(3, &new, json!({ "id": 1, "title": "b" }));
    job.topic.send(0, &[renamed, Input { value: None, ..upsert(2, &old, json!({ "id": 2, "name": "" })) }]);
    assert!(sink.wait_for_state(State::Retrying).contains("it answers 503"));
    assert_eq!((job.committed(), dead.ends()), (vec![3], vec![0]));

    registry.set_away(false);
    job.topic.send(0, &[upsert(99, &new, json!({ "id": 4, "title": "of no known schema" }))]);
    job.wait_for_commit();
    job.assert_rows("1 d:id=1 d:title=b; 3 d:id=3 d:name=a");
    assert_eq!(dead.ends(), [1]);
    job.setup.expect("verify", 0, &["2 rows: 0 missing"]);
    job.setup.expect("get id=1", 0, &["d:title = b"]);
}

#[test]
fn init_reads_a_schema_that_refers_to_others() {
    let registry = Registry::start(None);
    let place = json!({ "type": "record", "name": "Place", "fields": [{ "name": "city", "type": "string" }] });
    let [referring, whole] =
        [json!("Place"), place.clone()].map(|of| row_schema(&[json!({ "name": "at", "type": of })]));
    let references = json!([{ "name": "Place", "subject": "shop/place", "version": 4 }]);
    registry.add(1, KEY);
    registry.add_at("/schemas/ids/2", json!({ "schema": referring, "references": references }));
    registry.add_at("/subjects/shop%2Fplace/versions/4", json!({ "schema": place.to_string() }));
    let job = Job::new(RPC, 1, "");
    job.topic.send(0, &[upsert(2, &whole, json!({ "id": 1, "at": { "city": "Quito" } }))]);
    let setting = registry.setting("").replace("schema_registry = ", "");
    let init = ["init", "--topic", &job.topic.name, "--table", &job.table, "--schema-registry", setting.trim()];
    job.setup.write(RPC, &job.setup.said(&init).1);
    job.setup.run_to_end();
    job.assert_rows(r#"1 d:id=1 d:at={"city":"Quito"}"#);
}

#[test]
fn an_unknown_certificate_or_a_wrong_password_holds_the_partition_until_it_is_fixed() {
    let job = Job::new(RPC, 1, "");
    let folder = job.setup.folder.path();
    let (registry, schema) = (Registry::start(Some(folder)), row_schema(&[]));
    [KEY, &schema].iter().zip(1..).for_each(|(schema, id)| registry.add(id, schema));
    job.topic.send(0, &[upsert(2, &schema, json!({ "id": 1 }))]);
    let [cert, key] = ["node.crt", "node.key"].map(|name| folder.join(name));
    let right = registry.setting(&format!(", tls = {{ ca = {cert:?}, cert = {cert:?}, key = {key:?} }}"));

    for (setting, message) in
        [(registry.setting(""), "TLS failed"), (right.replace("secret", "guess"), "access is denied")]
    {
        job.configure(RPC, &format!("format = 'upsert'\n{setting}"));
        let mut sink = job.setup.start();
        let reason = sink.wait_for_state(State::Held);
        assert!(reason.contains(message) && !sink.log().contains("guess"), "{reason}");
        sink.stop();
    }
    job.configure(RPC, &format!("format = 'upsert'\n{right}"));
    job.setup.run_to_end();
    job.assert_ids([1]);
}
