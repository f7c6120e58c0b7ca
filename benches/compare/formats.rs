//! One change in each format, with the members that its real producer sends.

use std::sync::LazyLock;

use itertools::Itertools;
use serde_json::json;

use super::traffic::{Shape, Value, id};
use crate::support::avro::Registry;

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Format {
    Debezium,
    WithSchema,
    Avro,
    Mongo,
    Flat,
    Upsert,
    Json,
    Canal,
    Maxwell,
    Ogg,
}

/// A row goes from one version to another. `op` is Debezium's.
#[derive(Clone, Copy)]
pub struct Change {
    pub shape: Shape,
    pub row: u64,
    pub op: char,
    pub before: Option<u32>,
    pub after: Option<u32>,
    pub sequence: usize,
}

type Fields = Vec<(String, Value)>;

static REGISTRY: LazyLock<Registry> = LazyLock::new(|| {
    let registry = Registry::start(None);
    let schema = |fields: &Fields| {
        let field = |(name, value): &(String, Value)| json!({ "name": name, "type": ["null", value.types().avro] });
        fields.iter().map(field).collect_vec()
    };
    let change = Change::upsert(Shape::Order, 0, 'c', 0);
    let record = |name: &str, fields| json!({ "type": "record", "name": name, "fields": fields });
    let images = [
        json!({ "name": "before", "type": ["null", record("Value", schema(&change.fields(0)))] }),
        json!({ "name": "after", "type": ["null", "Value"] }),
        json!({ "name": "source", "type": record("Source", schema(&change.source())) }),
    ];
    registry.add(1, &record("Key", schema(&change.key())).to_string());
    registry.add(2, &record("Envelope", [&images[..], &schema(&change.tail())].concat()).to_string());
    registry
});

fn named<const N: usize>(fields: [(&str, Value); N]) -> Fields {
    fields.into_iter().map(|(name, value)| (name.to_owned(), value)).collect()
}

fn members(fields: &[(String, Value)], spell: fn(&Value) -> String) -> String {
    fields.iter().map(|(name, value)| format!(r#""{name}":{}"#, spell(value))).join(",")
}

fn object(fields: Option<Fields>, spell: fn(&Value) -> String) -> String {
    fields.map_or("null".into(), |fields| format!("{{{}}}", members(&fields, spell)))
}

fn in_quotes(value: &Value) -> String {
    value.text().map_or("null".into(), |text| format!("\"{text}\""))
}

fn bare(value: &Value) -> String {
    match value {
        Value::Text(_) | Value::Cents(_) => in_quotes(value),
        _ => value.text().unwrap_or("null".into()),
    }
}

fn extended(value: &Value) -> String {
    match value {
        Value::Long(_) => format!(r#"{{"$numberLong": {}}}"#, in_quotes(value)),
        Value::Cents(_) => format!(r#"{{"$numberDecimal": {}}}"#, in_quotes(value)),
        _ => bare(value),
    }
}

fn write_avro(fields: &Fields, out: &mut Vec<u8>) {
    let number =
        |number: i64, out: &mut Vec<u8>| prost::encoding::encode_varint(((number << 1) ^ (number >> 63)) as u64, out);
    for (_, value) in fields {
        number((!matches!(value, Value::Null)).into(), out);
        match *value {
            Value::Null => {}
            Value::Int(small) => number(small.into(), out),
            Value::Long(large) => number(large, out),
            Value::Flag(truth) => out.push(truth.into()),
            Value::Text(_) | Value::Cents(_) => {
                let text = value.text().unwrap();
                number(text.len() as i64, out);
                out.extend(text.bytes());
            }
        }
    }
}

fn connect_struct(fields: &[serde_json::Value], name: &str, field: Option<&str>) -> serde_json::Value {
    let mut schema = json!({ "type": "struct", "fields": fields, "optional": true, "name": name });
    field.into_iter().for_each(|field| schema["field"] = field.into());
    schema
}

/// Of the key and of the value, as Debezium's default converter sends them.
static CONNECT_SCHEMAS: LazyLock<[String; 2]> = LazyLock::new(|| {
    let leaves = |fields: Fields| {
        let leaf =
            |(name, value): (String, Value)| json!({ "type": value.types().connect, "optional": true, "field": name });
        fields.into_iter().map(leaf).collect_vec()
    };
    let change = Change::upsert(Shape::Order, 0, 'c', 0);
    let block =
        named([("id", Value::Null), ("total_order", Value::Long(0)), ("data_collection_order", Value::Long(0))]);
    let structs = [
        connect_struct(&leaves(change.fields(0)), "shop.shop.orders.Value", Some("before")),
        connect_struct(&leaves(change.fields(0)), "shop.shop.orders.Value", Some("after")),
        connect_struct(&leaves(change.source()), "io.debezium.connector.mysql.Source", Some("source")),
        connect_struct(&leaves(block), "event.block", Some("transaction")),
    ];
    let envelope = [&structs[..], &leaves(change.tail())].concat();
    [(leaves(change.key()), "shop.shop.orders.Key"), (envelope, "shop.shop.orders.Envelope")]
        .map(|(fields, name)| connect_struct(&fields, name, None).to_string())
});

impl Change {
    pub fn upsert(shape: Shape, row: u64, op: char, version: u32) -> Change {
        Change { shape, row, op, before: None, after: Some(version), sequence: 0 }
    }

    fn millis(self) -> i64 {
        1_700_000_000_000 + self.sequence as i64 / 20
    }

    fn key(self) -> Fields {
        named([("id", Value::Text(id(self.row)))])
    }

    fn fields(self, version: u32) -> Fields {
        self.key().into_iter().chain(self.shape.columns(self.row, version)).collect()
    }

    fn image(self, version: Option<u32>, spell: fn(&Value) -> String) -> String {
        object(version.map(|version| self.fields(version)), spell)
    }

    /// The former values of the columns that an update has changed.
    fn old(self) -> Option<Fields> {
        let pairs = self.fields(self.before?).into_iter().zip(self.fields(self.after?));
        Some(pairs.filter(|(old, new)| old.1.text() != new.1.text()).map(|(old, _)| old).collect())
    }

    fn source(self) -> Fields {
        let (text, millis) = (|text: &str| Value::Text(text.into()), self.millis());
        named([
            ("version", text("3.7.1.Final")),
            ("connector", text("mysql")),
            ("name", text("shop")),
            ("ts_ms", Value::Long(millis)),
            ("snapshot", text("false")),
            ("db", text("shop")),
            ("sequence", Value::Null),
            ("ts_us", Value::Long(millis * 1000)),
            ("ts_ns", Value::Long(millis * 1_000_000)),
            ("table", text("orders")),
            ("server_id", Value::Long(1)),
            ("gtid", Value::Null),
            ("file", text("binlog.000042")),
            ("pos", Value::Long(4 + self.sequence as i64 * 431)),
            ("row", Value::Long(0)),
            ("thread", Value::Long(7)),
            ("query", Value::Null),
        ])
    }

    fn tail(self) -> Fields {
        let (op, millis) = (Value::Text(self.op.into()), self.millis());
        let times = [millis, millis * 1000 + 123, millis * 1_000_000 + 123_456].map(Value::Long);
        ["op", "ts_ms", "ts_us", "ts_ns"].map(String::from).into_iter().zip([op].into_iter().chain(times)).collect()
    }

    fn envelope(self, before: &str, after: &str, source: &str) -> String {
        let tail = members(&self.tail(), bare);
        format!(r#"{{"before":{before},"after":{after},"source":{source},"transaction":null,{tail}}}"#)
    }

    fn avro(self) -> (Vec<u8>, Vec<u8>) {
        let (mut key, mut value) = (vec![0, 0, 0, 0, 1], vec![0, 0, 0, 0, 2]);
        write_avro(&self.key(), &mut key);
        for image in [self.before, self.after] {
            value.push(if image.is_some() { 2 } else { 0 });
            image.into_iter().for_each(|version| write_avro(&self.fields(version), &mut value));
        }
        [self.source(), self.tail()].iter().for_each(|fields| write_avro(fields, &mut value));
        (key, value)
    }

    /// The key and the value. An empty value stands for none.
    pub fn encode(self, format: Format) -> (Vec<u8>, Vec<u8>) {
        let Change { before, after, sequence, .. } = self;
        let (key, latest, millis) = (object(Some(self.key()), bare), after.or(before), self.millis());
        let source = || object(Some(self.source()), bare);
        let debezium = || self.envelope(&self.image(before, bare), &self.image(after, bare), &source());
        let kind = |names: [&'static str; 3]| names[usize::from(before.is_some()) + usize::from(after.is_none())];
        let (key, value) = match format {
            Format::Avro => return self.avro(),
            Format::Debezium => (key, debezium()),
            Format::WithSchema => {
                let wrap = |schema: &str, payload: String| format!(r#"{{"schema":{schema},"payload":{payload}}}"#);
                (wrap(&CONNECT_SCHEMAS[0], key), wrap(&CONNECT_SCHEMAS[1], debezium()))
            }
            Format::Mongo => {
                let document = after.map(|_| self.image(after, extended).replacen("id", "_id", 1));
                let value = self.envelope("null", &json!(document).to_string(), &source().replace("mysql", "mongodb"));
                (json!({ "id": format!("\"{}\"", id(self.row)) }).to_string(), value)
            }
            Format::Flat => {
                let row = members(&self.fields(latest.unwrap()), bare);
                (key, format!(r#"{{{row},"__deleted":"{}"}}"#, after.is_none()))
            }
            Format::Upsert | Format::Json => (key, after.map_or(String::new(), |_| self.image(after, bare))),
            Format::Canal => {
                let (data, kind) = (self.image(latest, in_quotes), kind(["INSERT", "UPDATE", "DELETE"]));
                let old = self.old().map_or("null".into(), |old| format!("[{}]", object(Some(old), in_quotes)));
                let types = self.image(latest, |value| format!("\"{}\"", value.types().sql.to_lowercase()));
                let codes = self.image(latest, |_| "12".into());
                let rest = format!(
                    r#""mysqlType":{types},"old":{old},"pkNames":["id"],"sql":"","sqlType":{codes},"table":"orders""#
                );
                (
                    String::new(),
                    format!(
                        r#"{{"data":[{data}],"database":"shop","es":{millis},"id":{sequence},"isDdl":false,{rest},"ts":{millis},"type":"{kind}"}}"#
                    ),
                )
            }
            Format::Maxwell => {
                let (data, kind) = (self.image(latest, bare), kind(["insert", "update", "delete"]));
                let old = self.old().map_or(String::new(), |old| format!(r#","old":{}"#, object(Some(old), bare)));
                let head = r#""database":"shop","table":"orders""#;
                let value = format!(
                    r#"{{{head},"type":"{kind}","ts":{},"xid":{sequence},"commit":true,"data":{data}{old}}}"#,
                    millis / 1000
                );
                (format!(r#"{{{head},"pk.id":"{}"}}"#, id(self.row)), value)
            }
            Format::Ogg => {
                let [before, after] = [before, after].map(|version| self.image(version, bare));
                let times = r#""op_ts":"2023-11-14 22:13:20.000000","current_ts":"2023-11-14T22:13:21.000000""#;
                let head = format!(
                    r#""table":"SHOP.ORDERS","op_type":"{}",{times},"pos":"{sequence:020}""#,
                    kind(["I", "U", "D"])
                );
                (id(self.row), format!(r#"{{{head},"primary_keys":["id"],"before":{before},"after":{after}}}"#))
            }
        };
        (key.into(), value.into())
    }
}

impl Format {
    /// Whether a tombstone follows each delete.
    pub fn has_tombstones(self) -> bool {
        matches!(self, Format::Debezium | Format::WithSchema | Format::Avro | Format::Mongo | Format::Flat)
    }

    /// An entry's keys.
    pub fn keys(self) -> String {
        match self {
            Format::Debezium | Format::WithSchema => "format = 'debezium'\n".into(),
            Format::Avro => format!("format = 'debezium'\n{}", REGISTRY.setting("")),
            Format::Mongo => "format = 'debezium'\nrow_key = 'CAST(_id AS STRING)'\n".into(),
            Format::Flat => "format = 'debezium-flat'\n".into(),
            Format::Upsert | Format::Json => format!("format = '{self:?}'\n"),
            Format::Canal | Format::Maxwell | Format::Ogg => {
                format!("format = '{self:?}'\nsource_table = '(?i)shop.orders'\n")
            }
        }
    }
}
