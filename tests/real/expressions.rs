//! Expressions give the values and types that real Flink gives.

use hbase_sink::expr::Expression;
use hbase_sink::value::{Type, Value};
use itertools::Itertools;

use crate::offline::expression_rows::{FIELDS, Row, ZONE, declared_slots, rows};
use crate::support::flink::{Answer, Flink};

/// Separated by semicolons. A job ends at a line without a backslash.
const SAME: &str = r#"
t + t; t * h; h - i; i + 1; i * i; b + i; b * b; 9223372036854775807 - b; -t; -i; -b; -m; -d; +h; i / NULLIF(k, 0); \
  t / NULLIF(CAST(k AS TINYINT), 0); b / NULLIF(i, 0); b % 16; i % NULLIF(b, 0); MOD(b, NULLIF(t, 0)); MOD(i, -1); \
  f + i; f * b; f / f; f + d; f / d; d * f; f * m; d / k; d - w; d * 2; d + 1e3; 1 + i * 2 - k; 1.50; 0.05; \
  -2147483648; 2147483648; m + i; m - 0.001; m * 2; m * b; m * m; m / 3; t / NULLIF(m, 0); m / NULLIF(w, 0); \
  w / NULLIF(m, 0); w * w; w + w; w * m; w - b; w / 7; z + 1; z * z; z / 1000; i * 0.01; b / 1000.0; \
  (m + 1) * 1.1 / 3; MOD(m, 3); MOD(w, NULLIF(m, 0)); MOD(CAST(b AS DECIMAL(20, 0)), 16); MOD(m, 0.7); .5 * m; 007.5; \
  MOD(b, NULLIF(z, 0)); ABS(t); ABS(i); ABS(b); ABS(m); ABS(f); ROUND(m); ROUND(m, 1); ROUND(m, 5); ROUND(m, -1); \
  ROUND(w, 2); ROUND(i, -1); ROUND(b, -3); ROUND(t, -1); ROUND(h); ROUND(d); ROUND(d, 2); ROUND(d, k); ROUND(f, 1); \
  FLOOR(m); CEIL(m); FLOOR(w); FLOOR(d); CEIL(d); CEILING(f); FLOOR(i)
i < b; t = k; m >= i; w <> m; d > m; f <= d; f = 1.25; f = i; f = 1.15; d = b; s < u; s = 'a,b,,c,'; p = q; ts < t6; \
  dt = DATE '2024-03-10'; ts > '2024-06-01 00:00:00'; lz > '2024-11-03 01:00:00'; tm > TIME '02:00:00'; p AND q; \
  p OR q; NOT p; NOT p OR q AND k > 0; p IS TRUE; p IS NOT TRUE; p IS FALSE; p IS NOT FALSE; p IS UNKNOWN; s IS NULL; \
  i IS DISTINCT FROM k; t IS NOT DISTINCT FROM k; k IS DISTINCT FROM 1 AND p; k IN (1, 2, 9); k NOT IN (1, t); \
  u IN ('a', ',,'); m IN (1, 0.01); k BETWEEN -1 AND 2; m NOT BETWEEN t AND h; s LIKE 'a%'; s LIKE '%l_o%'; \
  s NOT LIKE '%,'; s LIKE 'a_b,c'; s LIKE '50!%!_%' ESCAPE '!'; s LIKE 'line_break_'; s LIKE 'line%k%'; s LIKE u; \
  s LIKE '%.x'; s LIKE 'a\b'; s LIKE '%' || u || '%'; CASE WHEN p THEN i WHEN q THEN b END; \
  CASE k WHEN 1 THEN 'one' WHEN 2 THEN 'three' ELSE s END; CASE WHEN p THEN m ELSE f END; \
  CASE WHEN p THEN i ELSE f END; CASE WHEN p THEN w ELSE CAST(b AS DECIMAL(38, 0)) END; \
  CASE WHEN k = 0 THEN NULL ELSE 10 / k END; CASE WHEN p THEN ts ELSE t6 END; IF(p, ts, lz); IF(p, lz, ts); \
  IF(p, f, CAST(m AS DOUBLE)); COALESCE(f, d); CASE WHEN p THEN 'a' ELSE 'bcd' END; IF(p, i, m); IF(p, t, 1); \
  IF(k > 0, s, u); IF(p, d, 0); IFNULL(m, 1); IFNULL(i, b); IFNULL(s, '-'); COALESCE(m, w); COALESCE(f, b); \
  COALESCE(t, h, 0); COALESCE(m, 0); COALESCE(z, w); COALESCE(ts, lz); COALESCE(t0, ts); NULLIF(k, 1); NULLIF(u, ''); \
  NULLIF(m, k); CAST(t AS BIGINT); CAST(m AS INT); CAST(m AS DECIMAL(12, 1)); CAST(i AS DOUBLE); CAST(b AS FLOAT); \
  CAST(f AS DOUBLE); CAST(d AS STRING); CAST(m AS STRING); CAST(p AS STRING); CAST(p AS INT); CAST(k AS BOOLEAN); \
  CAST(s AS VARCHAR(3)); CAST(s AS BYTES); TRY_CAST(n AS INT); TRY_CAST(n AS DOUBLE); TRY_CAST(m AS DECIMAL(3, 1)); \
  TRY_CAST(s AS BOOLEAN); a[1]; a[k]; a[2] IS NULL; mp['a']; mp[u]; r.id + 1; r.`In ner`.`at`; r.`In ner`.tags[2]; \
  r.`In ner`.f
CONCAT(s, '-', u); s || u; CONCAT_WS('|', s, u, n); CONCAT_WS(u, s, n); SUBSTRING(s, k); SUBSTRING(s, 2, k); \
  SUBSTRING(s FROM k FOR 2); SUBSTR(s, -9, 3); LEFT(s, k); RIGHT(s, k); LPAD(s, k, u); RPAD(s, 14, u); \
  LPAD(u, 4, '😀x'); LPAD(CAST(i AS STRING), 12, '0'); REVERSE(s); UPPER(s); LOWER(s); TRIM(s); LTRIM(s); RTRIM(s); \
  TRIM(BOTH 'a,' FROM s); TRIM(LEADING u FROM s); TRIM(TRAILING ',' FROM s); TRIM('a' FROM s); REPLACE(s, ',', u); \
  REPLACE(n, u, '+'); SPLIT_INDEX(s, ',', k); SPLIT_INDEX(s, u, 1); SPLIT_INDEX(s, 44, 0); CHAR_LENGTH(s); \
  CHARACTER_LENGTH(u); REGEXP_EXTRACT(s, '(\w+)\W(x)?', 1); REGEXP_EXTRACT(s, '(\w+)\W(x)?', 2); \
  REGEXP_EXTRACT(s, '[\d-]+'); REGEXP_EXTRACT(s, '^(.*?),(.*)', k); REGEXP_EXTRACT(s, 'b.+', 0); \
  REGEXP_EXTRACT(s, '(?is)E.+', 0); REGEXP_EXTRACT(s, '\p{Alpha}+\Q%\E?', 0); REGEXP_EXTRACT(s, '\p{L}+\s\S', 0); \
  REGEXP_EXTRACT(s, u, 0); JSON_VALUE(j, '$.a'); JSON_VALUE(j, '$.b[0]'); JSON_VALUE(j, '$.b[1]'); \
  JSON_VALUE(j, 'strict $.b[2]'); JSON_VALUE(j, '$.b[-1]'); JSON_VALUE(j, '$.c'); JSON_VALUE(j, 'lax $.c[''d e'']'); \
  JSON_VALUE(j, '$[1]'); JSON_VALUE(j, '$'); MD5(s); MD5(y); SHA1(s); SHA256(s); HEX(s); HEX(t); HEX(b); \
  HASH_CODE(s); HASH_CODE(t); HASH_CODE(i); HASH_CODE(b); HASH_CODE(p); HASH_CODE(f); HASH_CODE(d); HASH_CODE(m); \
  HASH_CODE(w); HASH_CODE(dt); HASH_CODE(t6); MOD(HASH_CODE(s), 16)
DATE '2024-02-29'; TIME '01:02:03'; TIMESTAMP '2024-01-01 00:00:00.10'; CAST(ts AS STRING); CAST(t0 AS STRING); \
  CAST(lz AS STRING); CAST(dt AS STRING); CAST(tm AS STRING); CAST(ts + INTERVAL '1' DAY AS DATE); CAST(lz AS DATE); \
  CAST(lz AS TIME(3)); CAST(lz AS TIMESTAMP(3)); CAST(t6 AS TIMESTAMP(3)); CAST(dt AS TIMESTAMP(3)); \
  CAST(ts AS TIMESTAMP_LTZ(3)); CAST(t6 AS TIMESTAMP_LTZ(6)); CAST(dt AS TIMESTAMP_LTZ(3)); \
  CAST(CAST(ts AS STRING) AS TIMESTAMP_LTZ(3)); ts + INTERVAL '1' DAY; lz - INTERVAL '8' HOUR; \
  INTERVAL '90' MINUTE + t6; t6 - INTERVAL '1.5' SECOND; t0 + INTERVAL '1' SECOND; t0 + INTERVAL '-1' HOUR; \
  dt + INTERVAL '1' DAY; dt - INTERVAL '25' HOUR; tm + INTERVAL '3' HOUR; DATE_FORMAT(ts, 'yyyyMMddHHmmssSSS'); \
  DATE_FORMAT(t6, 'yy-M-d H:m:s S SSSSSS'); DATE_FORMAT(ts, 'EEE EEEE MMM MMMM D DDD hh a'); \
  DATE_FORMAT(lz, 'yyyy-MM-dd''T''HH:mm ''o''''clock'''); DATE_FORMAT(x, 'yyyy/MM/dd HH S'); TO_TIMESTAMP(x); \
  TO_TIMESTAMP(x, 'yyyyMMdd'); TO_TIMESTAMP(x, 'yyyyMMddHHmmss'); TO_TIMESTAMP(x, 'yyyy-MM-dd HH:mm:ss.SSS'); \
  TO_TIMESTAMP(x, 'yyyy-MM-dd hh:mm:ss'); TO_TIMESTAMP(x, 'dd/MMM/yy h:mm a'); \
  TO_TIMESTAMP(x, 'yyyy-MM-dd''T''HH:mm:ssXXX'); TO_TIMESTAMP(x, 'yyyy-M-d'); TO_TIMESTAMP_LTZ(b, 3); \
  TO_TIMESTAMP_LTZ(i, 0); TO_TIMESTAMP_LTZ(m, 0); TO_TIMESTAMP_LTZ(d, 0); TO_TIMESTAMP_LTZ(d, 3); FROM_UNIXTIME(i); \
  FROM_UNIXTIME(ABS(b % 2000000000000)); FROM_UNIXTIME(i, 'yy MMM E h a S X XX XXX Z'); UNIX_TIMESTAMP(x); \
  UNIX_TIMESTAMP(TRIM(x), 'yyyyMMdd'); UNIX_TIMESTAMP(x, 'yyyy-MM-dd'); UNIX_TIMESTAMP(x, 'dd/MMM/yy h:mm a'); \
  UNIX_TIMESTAMP(x, 'yyyy-MM-dd''T''HH:mm:ssXXX'); UNIX_TIMESTAMP(x, 'yyyy-MM-dd HH:mm:ss.SSS'); \
  UNIX_TIMESTAMP(CAST(lz AS STRING))
"#;

const DIFFERENT_ROW: &str = r#"{"b":4294967297,"m":123.45,"z":18446744073709551615,"s":"a😀","ts":"1969-12-31 12:34:56.789","x":"2024-1-5","n":"x"}"#;

/// With Flink's result and ours. docs/expressions.md lists them.
const DIFFERENT: [(&str, &str, &str); 9] = [
    ("CAST(b AS INT)", "1", "a bad record"),
    ("CAST(m AS DECIMAL(3, 1))", "NULL", "a bad record"),
    ("TRY_CAST(b AS INT)", "1", "NULL"),
    ("TRY_CAST(n AS DECIMAL(3, 1))", "0.0", "NULL"),
    ("MOD(z, 16)", "-1", "15"),
    ("CAST(ts AS DATE)", "1970-01-01", "1969-12-31"),
    ("CAST(ts + INTERVAL '1' DAY AS TIME)", "12:34:56.789", "12:34:56"),
    ("CAST(x AS DATE)", "2024-01-05", "a bad record"),
    ("REPLACE(s, '', '-')", "-a-?-?-", "-a-😀-"),
];

fn select(flink: &mut Flink, expressions: &[&str], rows: &[String]) -> Result<Answer, String> {
    let row_type = FIELDS.iter().map(|(name, of_type, _)| format!("{name} {of_type}")).join(", ");
    flink.query(ZONE, &format!("ROW<{row_type}>"), &format!("SELECT {} FROM t", expressions.join(", ")), rows)
}

/// Flink 1.19 gives every TIME the precision 0, whatever it holds.
fn without_time_precision(of_type: Type) -> Type {
    if matches!(of_type, Type::Time(_)) { Type::Time(Some(3)) } else { of_type }
}

fn spell(value: &Value<'_>) -> String {
    let mut text = Vec::new();
    value.write_text(&mut text);
    match value {
        Value::Null => "NULL".into(),
        Value::Bytes(_) => hex::encode(text),
        _ => String::from_utf8(text).unwrap(),
    }
}

/// Java's spelling of a value, in ours.
fn respell(java: Option<&[u8]>, of_type: &Type) -> String {
    let text = |bytes| Value::String(String::from_utf8_lossy(bytes));
    spell(&match (java, of_type) {
        (None, _) => Value::Null,
        (Some(bytes), Type::Bytes) => Value::Bytes(bytes.into()),
        (Some(bytes), Type::Decimal { .. }) => text(bytes),
        (Some(bytes), Type::Timestamp(_)) => text(bytes).cast(&Type::Timestamp(Some(9))).unwrap(),
        (Some(bytes), _) => text(bytes).cast(of_type).unwrap_or(text(bytes)),
    })
}

/// The first row on which the expression differs, if any.
fn difference(sql: &str, column: usize, answer: &Answer, rows: &[String]) -> Option<String> {
    let mut slots = declared_slots();
    let expression = Expression::compile(sql, &mut slots).unwrap_or_else(|mistake| panic!("{mistake}"));
    let their_type = without_time_precision(answer.types[column].parse().unwrap());
    rows.iter().zip_eq(&answer.rows).find_map(|(json, results)| {
        let row = Row::new(&slots, json);
        let theirs = (respell(results[column].as_deref(), &their_type), their_type.clone());
        let ours = row.evaluate(&expression).map(|(value, of_type)| {
            // The value itself decides the bytes, so it must be of the type too.
            assert_eq!(format!("{:?}", value.clone().cast(&of_type).unwrap()), format!("{value:?}"), "{sql}");
            (spell(&value), without_time_precision(of_type))
        });
        let fields: serde_json::Value = serde_json::from_str(json).unwrap();
        let inputs = expression.inputs().iter().map(|&slot| &fields[slots.name(slot)]).join(", ");
        (ours.as_ref() != Ok(&theirs)).then(|| format!("{sql} of {inputs}: Flink gives {theirs:?}, and we {ours:?}"))
    })
}

/// Halves a job that fails, to name the expression that made it fail.
fn differences(flink: &mut Flink, expressions: &[&str], rows: &[String]) -> Vec<String> {
    match (select(flink, expressions, rows), expressions) {
        (Ok(answer), _) => {
            expressions.iter().enumerate().filter_map(|(column, sql)| difference(sql, column, &answer, rows)).collect()
        }
        (Err(failure), [sql]) => vec![format!("{sql}: {failure}")],
        (Err(_), _) => {
            expressions.chunks(expressions.len().div_ceil(2)).flat_map(|half| differences(flink, half, rows)).collect()
        }
    }
}

#[test]
fn values_and_types_are_those_of_real_flink() {
    let (mut flink, rows) = (Flink::start(), rows(&mut fastrand::Rng::with_seed(19), 150));
    let mut found = Vec::new();
    for job in SAME.trim().replace("\\\n", "").lines() {
        found.extend(differences(&mut flink, &job.split(';').map(str::trim).collect_vec(), &rows));
    }
    assert!(found.is_empty(), "{}", found.join("\n"));

    let (mut slots, row) = (declared_slots(), [DIFFERENT_ROW.to_owned()]);
    let mut ours = |sql| {
        let expression = Expression::compile(sql, &mut slots).unwrap();
        Row::new(&slots, DIFFERENT_ROW).evaluate(&expression).map_or("a bad record".into(), |result| spell(&result.0))
    };
    let answer = select(&mut flink, &DIFFERENT.map(|case| case.0), &row).unwrap();
    for ((sql, in_flink, here), result) in DIFFERENT.into_iter().zip_eq(&answer.rows[0]) {
        assert_eq!([respell(result.as_deref(), &Type::String), ours(sql)], [in_flink, here], "{sql}");
    }
    for sql in ["1 / (b - 4294967297)", "m / (m - 123.45)", "CAST(s AS INT)"] {
        assert!(select(&mut flink, &[sql], &row).is_err(), "{sql}");
        assert_eq!(ours(sql), "a bad record", "{sql}");
    }
}
