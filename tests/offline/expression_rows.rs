//! Rows with a field of every type, and expressions evaluated on them.

use std::collections::HashMap;

use fastrand::Rng;
use hbase_sink::bad_record::Result;
use hbase_sink::expr::{Expression, Meta, Scope, Slots};
use hbase_sink::value::{Decimals, Reading, Type, Value};
use itertools::Itertools;
use serde_json::value::RawValue;

pub const ZONE: &str = "America/New_York";

#[rustfmt::skip]
const TEXTS: &[&str] = &[
    r#""""#, r#""héllo wörld""#, r#""a😀b,c""#, r#""  pad  ""#, r#""a,b,,c,""#, r#""50%_off""#, r#""Straße ΟΔΟΣ İ""#,
    r#""polygenelubricants""#, r#""line\nbreak\r""#, r#""ab12-٣4.x""#, r#""a\\b""#,
];

/// A name, a type, and the values at its edges.
#[rustfmt::skip]
pub const FIELDS: &[(&str, &str, &[&str])] = &[
    ("t", "TINYINT", &["-128", "127", "0", "-1", "5"]),
    ("h", "SMALLINT", &["-32768", "32767", "300", "-15"]),
    ("i", "INT", &["-2147483648", "2147483647", "0", "-25", "16777217", "1710054000"]),
    ("b", "BIGINT", &["-9223372036854775808", "9223372036854775807", "1700000000123", "-1", "1730615400", "0"]),
    ("k", "INT", &["-3", "-1", "0", "1", "2", "3", "4", "9"]),
    ("f", "FLOAT", &["1.25", "-0.1", "16777216", "3.0e30", "0", "2.5", "1.15"]),
    ("d", "DOUBLE", &["-2.5", "0.1", "1e7", "1.5e300", "0", "1.005", "-0.0004", "1700000000.5"]),
    ("m", "DECIMAL(10,2)", &["-12.55", "99999999.99", "0", "0.01", "1", "-0.5"]),
    ("w", "DECIMAL(38,18)", &["1.5", "-99999999999999999999.999999999999999999", "0.000000000000000001", "0", "3"]),
    ("z", "DECIMAL(20,0)", &["18446744073709551615", "-7", "0"]),
    ("s", "STRING", TEXTS),
    ("u", "STRING", &[r#""""#, r#"",""#, r#""a""#, r#""ö ""#, r#"",,""#, r#""%""#, r#""h_llo%""#]),
    ("n", "STRING", &[r#""12""#, r#""-7""#, r#"" 3 ""#, r#""1.50""#, r#""x""#, r#""""#]),
    ("p", "BOOLEAN", &["true", "false"]),
    ("q", "BOOLEAN", &["true", "false", "true"]),
    ("y", "BYTES", &[r#""aGk=""#, r#""/wA=""#, r#""""#]),
    ("dt", "DATE", &[r#""2024-03-10""#, r#""1969-12-31""#, r#""2024-02-29""#]),
    ("tm", "TIME(0)", &[r#""00:00:00""#, r#""23:59:59""#, r#""02:30:00""#]),
    ("t0", "TIMESTAMP(0)", &[r#""2024-01-15 12:34:56""#, r#""1960-06-01 00:00:00""#]),
    ("ts", "TIMESTAMP(3)", &[
        r#""2024-03-10 02:30:00.12""#, r#""2024-11-03 01:30:00""#, r#""1969-12-31 23:59:59.999""#,
        r#""2024-12-31 12:00:00.005""#, r#""9999-12-30 00:00:00""#,
    ]),
    ("t6", "TIMESTAMP(6)", &[r#""2024-11-03 01:30:00.123456""#, r#""1950-07-04 00:00:00.000001""#]),
    ("lz", "TIMESTAMP_LTZ(3)", &[
        r#""2024-11-03 05:30:00.5Z""#, r#""2024-11-03 06:30:00Z""#, r#""2024-03-10 07:00:00Z""#,
        r#""2024-01-01 03:00:00Z""#, r#""2500-07-01 00:00:00Z""#, r#""1969-07-20 20:17:40Z""#,
    ]),
    ("x", "STRING", &[
        r#""2024-03-10 02:30:00""#, r#""2024-11-03 01:30:00""#, r#""2024-02-30 10:11:12""#, r#""2024-1-5""#,
        r#""2024-01-15""#, r#""2024-01-15 12:34:56.789""#, r#""2024-01-15T12:34:56+05:30""#, r#""20240115123456""#,
        r#""2024-13-01 00:00:00""#, r#""2024-01-31 24:00:00""#, r#""15/Jan/24 12:05 PM""#, r#""1969-12-31 1:2:3""#,
        r#""20240229""#, r#"" 2024-01-15 12:34:56""#, r#""2024-01-15T12:34:56Z""#, r#""soon""#, r#""""#,
    ]),
    ("j", "STRING", &[
        r#""{\"a\":1.50,\"b\":[1e3,true,null,\"z\"],\"c\":{\"d e\":\"é\\n\"}}""#, r#""{\"a\":\"x\",\"a\":\"y\"}""#,
        r#""{\"a\":12345678901234567890123,\"b\":[],\"c\":7}""#, r#""[1,2]""#, r#""{\"a\":""#, r#""17""#,
    ]),
    ("a", "ARRAY<INT>", &["[4,null,6]", "[]"]),
    ("mp", "MAP<STRING,DECIMAL(4,1)>", &[r#"{"a":1.25,",":null}"#, "{}"]),
    ("r", "ROW<id BIGINT, `In ner` ROW<`at` TIMESTAMP(3), tags ARRAY<STRING>, f FLOAT>>", &[
        r#"{"id":7,"In ner":{"at":"2024-01-15 12:34:56.7","tags":["a","é"],"f":0.1}}"#, r#"{"In ner":null}"#,
    ]),
];

/// Each field's edges in turn, a row of nulls, and then random mixtures of edges, nulls and random numbers.
pub fn rows(random: &mut Rng, mixtures: usize) -> Vec<String> {
    let row = |value: &mut dyn FnMut(&str, &[&str]) -> String| {
        format!("{{{}}}", FIELDS.iter().map(|(name, _, edges)| format!("\"{name}\":{}", value(name, edges))).join(","))
    };
    let most_edges = FIELDS.iter().map(|field| field.2.len()).max().unwrap();
    let mut rows = (0..most_edges).map(|turn| row(&mut |_, edges| edges[turn % edges.len()].into())).collect_vec();
    rows.push(row(&mut |_, _| "null".into()));
    rows.extend((0..mixtures).map(|_| {
        row(&mut |name, edges| match (random.u8(..10), name) {
            (0, _) => "null".into(),
            (1..5, "i") => random.i32(..).to_string(),
            (1..5, "b") => (random.i64(..) >> random.u8(..40)).to_string(),
            (1..5, "m" | "d") => format!("{}.{:02}", random.i32(-99_999..99_999), random.u8(..100)),
            (1..5, "w") => format!("{}.{:018}", random.i32(..), random.u64(..10_u64.pow(18))),
            _ => edges[random.usize(..edges.len())].into(),
        })
    }));
    rows
}

pub fn declared_slots() -> Slots {
    let mut slots = Slots::default();
    slots.time_zone = Some(jiff::tz::TimeZone::get(ZONE).unwrap());
    FIELDS.iter().for_each(|(name, of_type, _)| slots.declare(name, of_type.parse().unwrap()));
    slots
}

pub struct Row<'a> {
    slots: &'a Slots,
    fields: HashMap<&'a str, &'a RawValue>,
}

impl<'a> Row<'a> {
    pub fn new(slots: &'a Slots, json: &'a str) -> Row<'a> {
        Row { slots, fields: serde_json::from_str(json).unwrap() }
    }

    pub fn evaluate(&self, expression: &'a Expression) -> Result<(Value<'a>, Type)> {
        Ok((expression.evaluate(self)?, expression.type_in(self)))
    }
}

impl<'a> Scope<'a> for Row<'a> {
    fn field(&self, slot: usize) -> Result<Value<'a>> {
        let json = self.fields.get(self.slots.name(slot)).map_or("null", |json| json.get());
        Reading { decimals: Some(Decimals::String), debezium_shapes: false }.read(json, &self.field_type(slot))
    }

    fn field_type(&self, slot: usize) -> Type {
        self.slots.declared(slot).cloned().unwrap_or(Type::Unknown)
    }

    fn meta(&self, _: Meta) -> Value<'a> {
        Value::Null
    }
}
