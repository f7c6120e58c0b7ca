//! Other projects' changelogs, which are not in this repository. `scripts/test` runs these tests when
//! `THIRD_PARTY_SAMPLES` names their folder.

use std::path::PathBuf;

use apache_avro::Schema;
use serde_json::Value;

use super::pipeline::Pipeline;
use crate::support::avro::{framed, from_avro_json};
use crate::support::hbase::Table;
use crate::support::records::{Input, record};

fn read(name: &str) -> String {
    let folder = PathBuf::from(std::env::var_os("THIRD_PARTY_SAMPLES").expect("the samples' folder"));
    std::fs::read_to_string(folder.join(name)).unwrap()
}

fn values(text: &str) -> Vec<Input> {
    text.lines().filter(|line| line.starts_with('{')).map(|line| record("", line)).collect()
}

/// A key line, then a value line.
fn pairs(text: &str) -> Vec<Input> {
    values(text).chunks(2).map(|pair| Input { key: pair[0].value.clone(), value: pair[1].value.clone() }).collect()
}

fn separated(text: &str, separator: char) -> Vec<Input> {
    text.lines()
        .map(|line| line.split_once(separator).map_or(record(line, ""), |(key, value)| record(key, value)))
        .collect()
}

fn table(keys: &str, records: &[Input]) -> Table {
    let mut pipeline = Pipeline::new(&format!("family = 'd'\n{keys}"));
    pipeline.flush(records);
    assert_eq!(pipeline.halt(), None, "{keys}");
    pipeline.table()
}

/// Each row as its key and these fields.
fn rows(table: &Table, fields: &str) -> Vec<String> {
    let cell = |row: &std::collections::BTreeMap<String, String>, field| {
        row.get(&format!("d:{field}")).cloned().unwrap_or("-".into())
    };
    table
        .iter()
        .map(|(key, row)| {
            fields.split_whitespace().fold(key.clone(), |line, field| format!("{line} {}", cell(row, field)))
        })
        .collect()
}

#[test]
#[ignore = "needs THIRD_PARTY_SAMPLES"]
fn four_formats_give_their_products() {
    let with_noise = "types = { weight = 'FLOAT' }\nrow_key = 'id'";
    let a = [
        "101 3.14",
        "102 8.1",
        "103 0.8",
        "104 0.75",
        "105 0.875",
        "106 1",
        "107 5.1",
        "108 0.1",
        "109 22.2",
        "110 0.5",
    ];
    let b = ["101 5.17", "104 0.75", "105 0.875", "106 1.0", "107 5.1", "108 0.1", "109 22.2", "110 0.5"];
    for (name, keys, expected) in [
        ("debezium/mysql-products.jsonl", with_noise, &a[..]),
        ("debezium/flinkcdc-imitation.jsonl", &format!("source_table = '.*\\.products'\n{with_noise}"), &a),
        ("ogg/products.jsonl", &format!("format = 'ogg'\nsource_table = 'OGG.*'\n{with_noise}"), &a),
        ("canal/products.jsonl", "format = 'canal'\nsource_table = 'inventory\\.products2'", &b),
        ("canal/multi-table.jsonl", "format = 'canal'\nsource_table = 'mydb\\.product'", &b),
        ("maxwell/products.jsonl", "format = 'maxwell'\nsource_table = 'test\\.product'\nrow_key = 'id'", &b),
    ] {
        let text = read(name);
        let table = table(keys, &values(&text));
        assert_eq!(rows(&table, "weight"), expected, "{name}");
        assert_eq!(
            [&table["106"]["d:description"], &table["110"]["d:description"]],
            ["18oz carpenter hammer", "new water resistent white wind breaker"],
            "{name}"
        );
    }
}

#[test]
#[ignore = "needs THIRD_PARTY_SAMPLES"]
fn each_other_file_gives_its_rows() {
    let document = |text: &str| vec![record("", text)];
    let under = |member: &'static str| {
        move |text: &str| document(&serde_json::from_str::<Value>(text).unwrap()[member].to_string())
    };
    let (by_id, decimals) = ("row_key = 'id'", "big_un_c decimal_c numeric_c big_decimal_c");
    // That file's schema does not fit its payload, so the types are declared.
    let declared = "row_key = 'id'\nignore_schema = true\ndecimals = 'base64'\ntypes = { id = 'DECIMAL(20,0)', \
        big_un_c = 'DECIMAL(20,0)', decimal_c = 'DECIMAL(8,4)', numeric_c = 'DECIMAL(6,0)', big_decimal_c = 'DECIMAL(38,1)' }";
    type File<'a> = (&'a str, &'a dyn Fn(&str) -> Vec<Input>, &'a str, &'a str, &'a [&'a str]);
    let files: [File<'_>; 12] = [
        (
            "debezium/mysql-customers-schema.jsonl",
            &values,
            by_id,
            "first_name email",
            &[
                "1001 Sally sally.thomas@acme.com",
                "1002 George gbailey@foobar.com",
                "1003 Edward ed@walker.com",
                "1004 Anne1 annek@noanswer.org",
                "1005 add add",
            ],
        ),
        (
            "upsert/students.jsonl",
            &|text| separated(text, '^'),
            "format = 'upsert'",
            "firstName age height",
            &[
                "1 Ethan 18 6.1",
                "2 Emily 19 5.4",
                "3 Noah 21 6.3",
                "4 Emma 20 5.3",
                "5 Michael 22 6.2",
                "6 Leah 18 5.7",
                "9 Jacob 20 5.8",
            ],
        ),
        (
            "canal/no-pknames.jsonl",
            &values,
            "format = 'canal'\nsource_table = '.*'\nrow_key = 'id'",
            "name is_adult balance reg_time win_rate",
            &["1 mike 0 1500.62 2018-01-01 00:00:01 0.65"],
        ),
        (
            "canal/alltypes.jsonl",
            &values,
            "format = 'canal'\nsource_table = '.*'",
            "pt _varbin",
            &["1 1.1 more bytes", "2 2.2 -"],
        ),
        (
            "debezium/pg-junk-keys.jsonl",
            &|text| separated(text, '^'),
            "row_key = 'order_id'",
            "product_id",
            &["1 3", "2 2", "3 2"],
        ),
        ("debezium/mysql-alltypes-keyed.jsonl", &pairs, "", "pt", &["1 1.1", "2 2.2"]),
        (
            "debezium/mysql-alltypes-schema.jsonl",
            &|text| values(text)[..1].to_vec(),
            "row_key = '_id'",
            "_big_decimal _date _datetime _datetime3 _datetime6 _timestamp _time",
            &[
                "1 2222222222222222300000001111.1234567890 2023-03-23 2023-03-23T14:30:05 2023-03-23T14:30:05.123 2023-03-23T14:30:05.123456 2023-03-23T22:00:10.123456Z 10:13:23",
            ],
        ),
        (
            "debezium/mysql-base64-decimals-schema.json",
            &under("expected_snapshot"),
            declared,
            decimals,
            &["1 18446744073709551615 123.4567 346 34567892.1"],
        ),
        (
            "debezium/mysql-base64-decimals-schema.json",
            &under("expected_binlog"),
            declared,
            decimals,
            &["1 18446744073709551615 123.4567 346 34567892.1"],
        ),
        ("debezium/mysql-schema-null.jsonl", &values, "row_key = 'id'\non_delete = 'soft'", "_deleted", &["101 true"]),
        (
            "debezium-flat/pg-orders-schema.json",
            &document,
            "format = 'debezium-flat'\nrow_key = 'id'",
            "order_date __op",
            &["10003 2016-02-19 -"],
        ),
        (
            "debezium-mongo/customers-schema.jsonl",
            &values,
            "row_key = '_id'",
            "first_name",
            &["1001 Sally", "1002 George", "1003 Edward", "1004 Anne"],
        ),
    ];
    for (name, layout, keys, fields, expected) in files {
        let text = read(name);
        assert_eq!(rows(&table(keys, &layout(&text)), fields), expected, "{name}");
    }
}

#[test]
#[ignore = "needs THIRD_PARTY_SAMPLES"]
fn files_with_no_final_table_are_read_whole() {
    let (deletes, sorted) = (read("debezium-mongo/delete.jsonl"), read("debezium/risingwave-imitation.jsonl"));
    let ids = [r#""67ab25755c0d5ac87eb8c632" true"#, r#"{"$oid": "67ab25755c0d5ac87eb8c632"} true"#];
    assert_eq!(rows(&table("on_delete = 'soft'", &pairs(&deletes)), "_deleted"), ids);
    assert_eq!(table("", &separated(&sorted, '\t')).len(), 10);
}

#[test]
#[ignore = "needs THIRD_PARTY_SAMPLES"]
fn debeziums_avro_gives_its_orders() {
    let text = read("avro-json/pg-orders.jsonl");
    let (schemas, lines) = text.split_once('\n').unwrap();
    let schemas: [&str; 2] = schemas.split_once('^').unwrap().into();
    let mut pipeline = Pipeline::new("family = 'd'\nschema_registry = 'http://unused'");
    pipeline.learn(&schemas);
    let encode = |id: u32, json: Option<Vec<u8>>| {
        let schema = Schema::parse_str(schemas[id as usize]).unwrap();
        json.map(|json| framed(id, &schema, from_avro_json(serde_json::from_slice(&json).unwrap())))
    };
    let records: Vec<_> = separated(lines, '^')
        .into_iter()
        .map(|input| Input { key: encode(0, input.key), value: encode(1, input.value) })
        .collect();
    pipeline.flush(&records);
    assert_eq!(
        (pipeline.halt(), rows(&pipeline.table(), "customer_name order_date")),
        (None, vec!["2 Alice 1558430840001".into(), "3 Alice 1558430840002".into()])
    );
}
