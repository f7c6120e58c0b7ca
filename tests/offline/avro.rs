use apache_avro::Schema;
use apache_avro::types::Value;
use serde_json::json;

use super::pipeline::Pipeline;
use crate::support::avro::framed;
use crate::support::records::Input;

fn row_schema(field: &serde_json::Value) -> String {
    json!({ "type": "record", "name": "Row", "fields": [{ "name": "v", "type": field }] }).to_string()
}

fn cell(schema: &str, value: Vec<u8>) -> Result<Option<String>, String> {
    let mut pipeline =
        Pipeline::new("format = 'json'\nschema_registry = 'http://unused'\nrow_key = 'meta.offset'\nfamily = 'd'");
    pipeline.learn(&[schema]);
    pipeline.flush(&[Input { key: None, value: Some(value) }]);
    pipeline.halt().map_or(Ok(pipeline.table().get("0").map(|row| row["d:v"].clone())), |halt| Err(halt.1))
}

#[test]
fn every_type_has_the_spelling_that_it_has_from_json() {
    let logical = |physical: &str, name: &str| json!({ "type": physical, "logicalType": name });
    let debezium =
        |physical: &str, name: &str| json!({ "type": physical, "connect.name": format!("io.debezium.{name}") });
    let scaled = json!({ "type": "record", "name": "D", "connect.name": "io.debezium.data.VariableScaleDecimal", "fields": [{ "name": "scale", "type": "int" }, { "name": "value", "type": "bytes" }] });
    let connect_timestamp = json!({ "type": "long", "logicalType": "timestamp-millis", "connect.name": "org.apache.kafka.connect.data.Timestamp" });
    for (field, value, expected) in [
        (json!("long"), Value::Long(i64::MIN), "-9223372036854775808"),
        (json!("boolean"), Value::Boolean(true), "true"),
        (json!("float"), Value::Float(0.1), "0.1"),
        (json!("double"), Value::Double(f64::NEG_INFINITY), "-Infinity"),
        (json!("double"), Value::Double(1e21), "1000000000000000000000"),
        (json!("string"), "é\"\n".into(), "é\"\n"),
        (json!("bytes"), Value::Bytes(vec![0, 255]), r"\x00\xff"),
        (json!({ "type": "fixed", "name": "F", "size": 2 }), Value::Fixed(2, b"ab".into()), "ab"),
        (json!({ "type": "enum", "name": "E", "symbols": ["A", "B"] }), "B".into(), "B"),
        (json!(["null", "int", "string"]), "x".into(), "x"),
        (
            json!({ "type": "bytes", "logicalType": "decimal", "precision": 5, "scale": 2 }),
            Value::Bytes(vec![0xcf, 0xc7]),
            "-123.45",
        ),
        (logical("int", "date"), Value::Date(19737), "2024-01-15"),
        (logical("long", "time-micros"), Value::TimeMicros(1_500_000), "00:00:01.5"),
        (logical("long", "timestamp-millis"), Value::TimestampMillis(1500), "1970-01-01T00:00:01.5Z"),
        (logical("long", "local-timestamp-micros"), Value::LocalTimestampMicros(1500), "1970-01-01T00:00:00.0015"),
        (connect_timestamp, Value::TimestampMillis(1500), "1970-01-01T00:00:01.5"),
        (json!(["null", debezium("long", "time.MicroTimestamp")]), Value::Long(1), "1970-01-01T00:00:00.000001"),
        (debezium("string", "time.ZonedTimestamp"), "2024-01-15T12:00:00.120+02:00".into(), "2024-01-15T10:00:00.12Z"),
        (scaled, Value::Record(vec![("scale".into(), 1.into()), ("value".into(), Value::Bytes(vec![15]))]), "1.5"),
        (
            json!({ "type": "array", "items": logical("int", "date") }),
            Value::Array(vec![Value::Date(0), Value::Date(1)]),
            r#"["1970-01-01","1970-01-02"]"#,
        ),
        (
            json!({ "type": "map", "values": ["null", "long"] }),
            Value::Map([("k".into(), Value::Null)].into()),
            r#"{"k":null}"#,
        ),
    ] {
        let schema = row_schema(&field);
        let record = framed(0, &Schema::parse_str(&schema).unwrap(), Value::Record(vec![("v".into(), value)]));
        assert_eq!(cell(&schema, record), Ok(Some(expected.into())), "{field}");
    }
}

#[test]
fn what_is_not_avro_or_has_no_end_is_a_bad_record() {
    let nulls = row_schema(&json!({ "type": "array", "items": "null" }));
    for (schema, bytes, expected) in [
        (&nulls, &b"{\"v\":1}"[..], "not Avro in Confluent's framing"),
        (&nulls, &[0, 0, 0, 0, 9, 0], "no schema 9"),
        (&nulls, &[0, 0, 0, 0, 0, 0, 0], "do not fit its Avro schema"),
        (&nulls, &[0, 0, 0, 0, 0, 0xfe, 0xff, 0xff, 0xff, 0xff, 0x7f], "over the limit"),
        (&row_schema(&json!(["null", "Row"])), &[0, 0, 0, 0, 0, 0], "recursive"),
    ] {
        let message = cell(schema, bytes.into()).unwrap_err();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn arbitrary_bytes_never_panic() {
    let fields = ["long", "string", "double", "boolean"]
        .map(|kind| json!({ "type": "map", "values": ["null", kind, { "type": "array", "items": "bytes" }] }));
    let mut random = fastrand::Rng::with_seed(1);
    let readable = (0..2000).filter(|_| {
        let datum: Vec<_> = (0..random.usize(1..9)).map(|_| random.u8(..5)).collect();
        cell(&row_schema(random.choice(&fields).unwrap()), [&[0; 5][..], &datum].concat()).is_ok()
    });
    assert!(readable.count() > 10);
}
