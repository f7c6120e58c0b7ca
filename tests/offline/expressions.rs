use hbase_sink::expr::{Expression, Slots};
use hbase_sink::value::Type;

use super::pipeline::Pipeline;
use crate::support::records::{Input, create, record};

const TYPES: &str = "decimals = 'string'\ntypes = { id = 'STRING', n = 'BIGINT', none = 'INT', price = 'DECIMAL(6,2)', nothing = 'DECIMAL(6,2)', at = 'TIMESTAMP(3)', f = 'DOUBLE' }";
const ROW: &str = r#""s":"héllo","n":7,"none":null,"price":"12.50","at":"2024-01-15 12:34:56.12","f":1e7,"raw":1.50,"order by":"x","interval":3"#;

fn evaluate(sql: &str, encoding: &str) -> Result<Option<String>, String> {
    cell(&format!("{TYPES}\nencoding = '{encoding}'"), sql, create(1, ROW))
}

fn cell(keys: &str, sql: &str, record: Input) -> Result<Option<String>, String> {
    let mut pipeline = Pipeline::new(&format!("{keys}\ncolumns = {{ 'd:x' = \"\"\"{sql}\"\"\" }}"));
    pipeline.flush(&[record]);
    pipeline.halt().map_or(Ok(pipeline.table().get("1").map(|row| row["d:x"].clone())), |halt| Err(halt.1))
}

#[test]
fn results_follow_flink() {
    let null = "NULL";
    for (sql, expected) in [
        ("CONCAT(s, '_', n, '_', price)", "héllo_7_12.50"),
        ("concat(s, none)", null),
        ("s || 'it''s'", "hélloit's"),
        ("`order by`", "x"),
        ("interval", "3"),
        ("CAST(CAST(TIMESTAMP '1969-12-31 23:59:59.0005' AS TIMESTAMP(0)) AS STRING)", "1969-12-31 23:59:59"),
        ("CAST(CAST(TIMESTAMP '1969-12-31 23:59:59.5' AS TIMESTAMP(0)) AS STRING)", "1970-01-01 00:00:00"),
        ("SUBSTRING(s, 2, 3)", "éll"),
        ("SUBSTRING(s FROM 4)", "lo"),
        ("SUBSTRING(s, 0, 2)", "hé"),
        ("SUBSTRING(s, -2)", "lo"),
        ("SUBSTRING(s, -9, 2)", ""),
        ("SUBSTRING(s, 9)", ""),
        ("SUBSTRING(s, 1, -1)", null),
        ("MD5('')", "d41d8cd98f00b204e9800998ecf8427e"),
        ("MD5(n) = MD5('7')", "true"),
        ("COALESCE(none, absent, NULL)", null),
        ("COALESCE(nothing, 0)", "0.00"),
        ("COALESCE(none, -1.5)", "-1.5"),
        ("CAST(at AS STRING)", "2024-01-15 12:34:56.120"),
        ("CAST(at AS TIMESTAMP(0))", "2024-01-15T12:34:56"),
        ("CAST(at AS DATE)", "2024-01-15"),
        ("CAST(f AS STRING)", "1.0E7"),
        ("CAST(CAST(n AS DOUBLE) AS VARCHAR)", "7.0"),
        ("CAST(n > 1 AS STRING)", "TRUE"),
        ("CAST(price AS INT)", "12"),
        ("CAST(s AS VARCHAR(2))", "hé"),
        ("COALESCE(CAST('2024-01-15 12:00:00.123456' AS TIMESTAMP), meta.source_ts)", "2024-01-15T12:00:00.123456Z"),
        ("COALESCE(CAST('12:00:00.123456' AS TIME(6)), CAST(at AS TIME(3)))", "12:00:00.123456"),
        ("CAST('-0.005' AS DECIMAL(3, 2))", "-0.01"),
        ("raw = 1.5 AND price = 12.5 AND n < 7.1 AND f >= 10000000", "true"),
        ("at > '2024-01-15' AND at < '2024-01-15 12:34:57'", "true"),
        ("s > 'hz'", "true"),
        ("none = 1", null),
        ("none = 1 OR n = 7", "true"),
        ("none = 1 AND n <> 7", "false"),
        ("NOT (none = 1)", null),
        ("none IS NULL AND s IS NOT NULL", "true"),
        ("n IN (1, 7)", "true"),
        ("n NOT IN (1, NULL)", null),
        ("n NOT BETWEEN 1 AND 7", "false"),
        ("JAVA_HASH('hello world!')", "-217287203"),
        ("HASH_CODE('hello world!')", "217287203"),
        ("`interval` / 2", "1"),
        ("raw * 2", "3.00"),
        ("raw / 7", "0.2142857142857"),
        ("ROUND(raw)", "2"),
        ("meta.source_ts + INTERVAL '1' HOUR", "2023-11-14T23:13:20.123Z"),
        ("CONCAT_WS('/', meta.op, meta.topic, meta.partition + 1, meta.offset)", "c/t/1/0"),
        ("CAST('infinity' AS TIMESTAMP) - INTERVAL '1' DAY", "infinity"),
    ] {
        assert_eq!(evaluate(sql, "text").map(|value| value.unwrap_or(null.into())), Ok(expected.to_owned()), "{sql}");
    }
}

#[test]
fn a_results_type_decides_its_flink_bytes() {
    for (sql, expected) in [
        ("COALESCE(none, 1)", r"\x00\x00\x00\x01"),
        ("COALESCE(1, n)", r"\x00\x00\x00\x00\x00\x00\x00\x01"),
        ("CONCAT(none, 'x')", "null"),
        ("none > 1", ""),
    ] {
        assert_eq!(evaluate(sql, "flink"), Ok(Some(expected.to_owned())), "{sql}");
    }
}

#[test]
fn a_value_that_does_not_fit_is_a_bad_record_that_does_not_show_it() {
    for (sql, expected) in [
        ("CAST(s AS INT)", "a string does not fit INT"),
        ("CAST(f AS SMALLINT)", "does not fit SMALLINT"),
        ("s > 1", "cannot compare a string with a number"),
        ("n / 0", "division by zero"),
        ("MOD(price, n - 7)", "division by zero"),
        ("s + 1", "cannot calculate with a string"),
        ("s.a", "a string has no such member"),
        ("s + INTERVAL '1' DAY", "an INTERVAL does not take a string"),
        ("REGEXP_EXTRACT(s, s || '(')", "the pattern of REGEXP_EXTRACT is not valid"),
        ("DATE_FORMAT(at, s)", "the pattern of DATE_FORMAT is not valid"),
        ("TO_TIMESTAMP_LTZ(n, n)", "has no such precision"),
    ] {
        let message = evaluate(sql, "text").unwrap_err();
        assert!(message.contains(expected) && message.contains("d:x") && !message.contains("héllo"), "{message}");
    }
}

#[track_caller]
fn assert_cells(keys: &str, record: &Input, cases: &[(&str, &str)]) {
    for (sql, expected) in cases {
        let found = cell(keys, sql, record.clone()).map(|value| value.unwrap_or("NULL".into()));
        assert_eq!(found.as_deref(), Ok(*expected), "{sql}");
    }
}

#[test]
fn results_are_bounded() {
    let huge = format!("1{}", "0".repeat(1500));
    for sql in [
        "LPAD(s, 2000000000, 'x')",
        "REPLACE(RPAD(s, 100000, 'x'), 'x', RPAD(s, 100000, 'x'))",
        "CONCAT_WS(RPAD(s, 1000000, 'x'), s, s, s, s, s, s, s, s, s, s, s, s, s, s, s, s, s, s) || RPAD(s, 17000000, 'x')",
        "s LIKE RPAD(s, 20000, '%')",
        &format!("{huge} * {huge}"),
    ] {
        let message = evaluate(&format!("({sql}) IS NULL"), "text").unwrap_err();
        assert!(message.contains("over the limit"), "{message}");
    }
    assert_eq!(evaluate(&format!("price{}", " + n".repeat(199)), "text"), Ok(Some("1405.50".into())));
    assert_eq!(evaluate("ROUND(price, -2147483648) + ROUND(n, 2147483647)", "text"), Ok(Some("7".into())));
}

#[test]
fn the_time_zone_moves_wall_clocks_but_not_fields() {
    let keys = "time_zone = 'Asia/Kolkata'\ntypes = { at = 'TIMESTAMP(3)', lz = 'TIMESTAMP_LTZ(3)' }";
    let cases = [
        ("at", "2024-01-16T01:30:00"),
        ("lz", "2024-01-15T20:00:00Z"),
        ("at = lz AND lz > DATE '2024-01-16' AND lz = '2024-01-16 01:30:00' AND lz = TIME '01:30:00'", "true"),
        ("lz = '2024-01-15T20:00:00Z'", "true"),
        ("CONCAT(lz)", "2024-01-16 01:30:00.000"),
        ("CAST('2024-01-16' AS TIMESTAMP_LTZ(3))", "2024-01-15T18:30:00Z"),
        ("DATE_FORMAT(lz, 'HH:mm X XXX')", "01:30 +0530 +05:30"),
    ];
    assert_cells(keys, &create(1, r#""at":"2024-01-16 01:30:00","lz":"2024-01-15 20:00:00""#), &cases);
}

#[test]
fn paths_reach_into_untyped_json() {
    let row = r#""o":{"a":{"b c":1.50,"s":"\u00e9"},"list":[10,{"k":true}],"none":null},"meta":{"v":2},"k":2"#;
    let cases = [
        ("o.a.`b c`", "1.50"),
        ("o['a'].s", "é"),
        ("o.list[1] + 1", "11"),
        ("o.list[k].k", "true"),
        ("o.list", r#"[10,{"k":true}]"#),
        ("COALESCE(o.list[3], o.none.x, o.A, absent.x)", "NULL"),
        ("JSON_VALUE(o, '$.list[0]')", "10"),
        ("`meta`.v", "2"),
    ];
    assert_cells("", &create(1, row), &cases);
}

#[test]
fn a_member_is_read_as_a_field_of_its_type_would_be() {
    let declared = "o = 'row(Price decimal(6, 2), `a, b` ROW<day DATE, long TIME(3), bits BIT(4), raw BYTES> NOT NULL, m MAP<INT, STRING>)'";
    let row = create(
        1,
        r#""o":{"Price":"BOI=","a, b":{"day":19737,"long":-90000000,"bits":"BQ==","raw":"aGk="},"m":[[7,"x"]]}"#,
    );
    let cases = [
        ("o.Price", "12.50"),
        ("o.`a, b`.`day`", "2024-01-15"),
        ("o.`a, b`.long", "-25:00:00"),
        ("o.`a, b`.bits", "0101"),
        ("o.`a, b`.raw", "hi"),
        ("o.m[7]", "x"),
    ];
    let keys = format!("decimals = 'base64'\ntypes = {{ {declared} }}");
    assert_cells(&keys, &row, &cases);
    assert_cells(&keys, &create(1, r#""o":{"Price":null}"#), &[("o.Price", "NULL"), ("o.m[7]", "NULL")]);
}

#[test]
fn a_schema_gives_members_and_results_their_types() {
    let members = r#"{"field":"n","type":"int16"},{"field":"price","type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2"}}"#;
    let schema = format!(r#"{{"type":"struct","fields":[{{"field":"o","type":"struct","fields":[{members}]}}]}}"#);
    let row = record(r#"{"id":1}"#, &format!(r#"{{"schema":{schema},"payload":{{"o":{{"n":3,"price":"BOI="}}}}}}"#));
    let cases = [("o.price * o.price", "156.2500"), ("o.price / o.n", "4.16666667"), ("o.gone", "NULL")];
    assert_cells("format = 'upsert'", &row, &cases);
    let cases = [("o.n", r"\x00\x03"), ("o.n + 1", r"\x00\x00\x00\x04")];
    assert_cells("format = 'upsert'\nencoding = 'flink'\ntypes = { id = 'STRING' }", &row, &cases);
}

#[test]
fn a_known_dotted_name_is_one_field() {
    let mut slots = Slots::default();
    let joined = slots.intern("u.info.level");
    for sql in ["u.info.level", "u.`info`.level[1]", "u.info.level.x"] {
        assert_eq!(Expression::compile(sql, &mut slots).unwrap().inputs(), [joined], "{sql}");
    }
    let other = Expression::compile("u.info.name", &mut slots).unwrap();
    assert_eq!(slots.name(other.inputs()[0]), "u");
}

#[test]
fn a_declared_row_prints_its_members() {
    let declared: Type = "row(a int, `B``>` Row<c map<decimal(3, 1), array<string>>>)".parse().unwrap();
    assert_eq!(declared.to_string(), "ROW<`a` INT,`B``>` ROW<`c` MAP<DECIMAL(3,1),ARRAY<STRING>>>>");
    assert_eq!(declared.to_string().parse(), Ok(declared));
    for (sql, expected) in [("ROW<a INT, a INT>", "twice"), ("ROW<INT>", "no member"), ("ROW<>", "no member")] {
        assert!(sql.parse::<Type>().unwrap_err().contains(expected), "{sql}");
    }
}
