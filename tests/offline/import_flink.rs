//! What `import-flink` prints, and what it refuses.

use std::process::Command;

use itertools::Itertools;
use toml::{Table, Value};

use crate::support::flink::job_file;

const JOB: &str = "
CREATE TABLE src (id STRING, name STRING, ts TIMESTAMP(3), now AS PROCTIME(), WATERMARK FOR ts AS ts) WITH (
  'connector' = 'kafka', 'topic' = 't', 'properties.bootstrap.servers' = 'k:9092', 'format' = 'json' /*source*/);
CREATE TABLE snk (rowkey STRING, d ROW<name STRING>) WITH (
  'connector' = 'hbase-2.2', 'table-name' = 'ods:people', 'zookeeper.quorum' = 'z' /*sink*/);
INSERT INTO snk SELECT id, ROW(name) FROM src;
";

fn with_source(options: &str) -> String {
    JOB.replace("/*source*/", &format!(", {options}"))
}

fn with_sink(options: &str) -> String {
    JOB.replace("/*sink*/", &format!(", {options}"))
}

fn with_query(query: &str) -> String {
    JOB.replace("SELECT id, ROW(name) FROM src", query)
}

/// The configuration, or the error.
fn import(job: impl AsRef<[u8]>) -> Result<String, String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, job).unwrap();
    let output = Command::new(env!("CARGO_BIN_EXE_hbase-sink")).arg("import-flink").arg(file.path()).output().unwrap();
    let [printed, error] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    match output.status.code() {
        Some(0) if error.is_empty() => Ok(printed),
        Some(1) if printed.is_empty() => Err(error),
        status => panic!("{status:?}\n{printed}\n{error}"),
    }
}

/// Fails unless the imported configuration has these keys with these values.
#[track_caller]
fn assert_settings(job: &str, expected: &str) {
    fn has(found: &Value, expected: &Value) -> bool {
        match (found, expected) {
            (Value::Table(found), Value::Table(expected)) => {
                expected.iter().all(|(key, value)| found.get(key).is_some_and(|found| has(found, value)))
            }
            (Value::Array(entries), Value::Table(_)) => entries.iter().all(|entry| has(entry, expected)),
            _ => found == expected,
        }
    }
    let printed = import(job).unwrap();
    let [found, wanted] = [&printed, expected].map(|text| Value::Table(text.parse::<Table>().unwrap()));
    assert!(has(&found, &wanted), "{expected}\nis not in\n{printed}");
}

#[test]
fn a_refusal_quotes_its_clause() {
    let hop = "TABLE(HOP(TABLE src, DESCRIPTOR(ts), INTERVAL '1' MINUTE, INTERVAL '1' HOUR))";
    let join = "FROM src LEFT JOIN snk FOR SYSTEM_TIME AS OF src.now AS s ON";
    let queries = [
        ("SELECT DISTINCT id, ROW(name) FROM src", "SELECT DISTINCT id"),
        ("SELECT id, ROW(name) FROM src UNION ALL SELECT name, ROW(id) FROM src", "UNION ALL SELECT name"),
        ("SELECT id, ROW(MAX(name)) FROM src GROUP BY id", "GROUP BY id"),
        ("SELECT id, ROW(name) FROM src ORDER BY ts", "ORDER BY ts"),
        ("SELECT id, ROW(LAG(name) OVER (ORDER BY ts)) FROM src", "LAG(name) OVER (ORDER BY ts)"),
        ("SELECT a.id, ROW(b.name) FROM src a JOIN src b ON a.id = b.name", "JOIN src b ON a.id = b.name"),
        (&format!("SELECT id, ROW(s.d.name) {join} id > s.rowkey"), "ON id > s.rowkey"),
        (&format!("SELECT id, ROW(s.rowkey) {join} id = s.rowkey"), "s.rowkey"),
        ("SELECT id, ROW(INITCAP(name)) FROM src", "INITCAP(name)"),
        ("SELECT id, ROW(CAST(CURRENT_TIMESTAMP AS STRING)) FROM src", "CURRENT_TIMESTAMP"),
        ("SELECT id, ROW(nmae) FROM src", "nmae"),
        ("SELECT id, ROW(name, id) FROM src", "the value of d in INSERT INTO snk"),
        ("SELECT id, ROW(name) FROM elsewhere", "FROM elsewhere"),
        ("(rowkey, e) SELECT id, ROW(name) FROM src", "leaves out d"),
        ("SELECT a, ROW(b) FROM src AS s (a, b)", "(a, b)"),
        ("SELECT id, ROW(name) FROM src /*+ OPTIONS('topic' = 'u') */", "OPTIONS"),
        (
            "SELECT id, ROW(MAX(name)) FROM src GROUP BY id, SESSION(ts, INTERVAL '1' HOUR)",
            "SESSION(ts, INTERVAL '1' HOUR)",
        ),
        (
            &format!("SELECT id, ROW(MAX(name)) FROM {hop} GROUP BY id, window_start, window_end HAVING COUNT(*) > 1"),
            "HAVING COUNT(*) > 1",
        ),
    ]
    .map(|(query, clause)| (with_query(query), clause));
    let others = [
        (JOB.replace("'kafka'", "'mysql-cdc'"), "'connector' = 'mysql-cdc'"),
        (JOB.replace("'json'", "'protobuf'"), "'format' = 'protobuf'"),
        (JOB.replace("'hbase-2.2'", "'jdbc'"), "INSERT INTO snk"),
        (JOB.replace("ROW<name STRING>", "ROW<name CHAR(8)>"), "name as a CHAR(8)"),
        (JOB.replace("rowkey STRING,", "rowkey STRING, ttl BIGINT METADATA,"), "ttl BIGINT METADATA"),
        (JOB.replace("name STRING, ts", "name STRING METADATA FROM 'timestamp-type', ts"), "FROM 'timestamp-type'"),
        (with_source("'scan.startup.mode' = 'specific-offsets'"), "'scan.startup.mode' = 'specific-offsets'"),
        (with_source("'json.unheard-of' = 'true'"), "'json.unheard-of' of src"),
        (with_source("'properties.ssl.truststore.location' = 'ca.jks'"), "'properties.ssl.truststore.location'"),
        (format!("SET 'table.exec.legacy-cast-behaviour' = 'enabled';{JOB}"), "legacy-cast-behaviour' = 'enabled'"),
        (format!("SET 'pipeline.name' = 'x'{JOB}"), "SET 'pipeline.name' = 'x'\n  A semicolon is missing"),
        (format!("CREATE FUNCTION md5 AS 'a.B';{}", with_query("SELECT md5(id), ROW(name) FROM src")), "call of md5"),
        (format!("{JOB} INSERT INTO snk SELECT name, ROW(id) FROM src;"), "two INSERT statements both own \"d:name\""),
        (with_query("WITH v AS (SELECT * FROM src) SELECT id, ROW(name) FROM v"), "WITH v AS"),
        (filled("hop").replace("HOP(", "CUMULATE("), "CUMULATE(TABLE orders"),
        (filled("hop").replace("'json'", "'debezium-json'"), "a changelog takes rows back"),
        (filled("lookup_left").replacen("= 'z'", "= 'y'", 1), "the tables stored and earlier"),
        (String::new(), "no INSERT"),
    ];
    for (job, clause) in queries.into_iter().chain(others) {
        let error = import(&job).expect_err(clause);
        assert!(error.contains(clause), "{clause} is not in: {error}");
    }
    assert!(import(b"-- \xff\n").unwrap_err().contains("UTF-8"));
}

const LOGINS: &str = r#"
  'properties.security.protocol' = 'SASL_SSL', 'properties.sasl.mechanism' = 'PLAIN',
  'properties.sasl.jaas.config' = 'PlainLoginModule required username="ann" password="hunter2 ''x''; hunter2";',
  'properties.ssl.keystore.location' = 'client.p12', 'properties.ssl.keystore.type' = 'PKCS12',
  'properties.ssl.keystore.password' = 'hunter2', 'properties.ssl.truststore.password' = 'hunter2'"#;

fn jobs_with_passwords() -> [String; 3] {
    [
        "'avro-confluent.url' = 'https://registry', 'avro-confluent.basic-auth.user-info' = 'bo:hunter2'",
        "'avro-confluent.url' = 'https://bo:hunter2@registry'",
        "'avro-confluent.url' = 'https://bo:hunter2,/@x@registry,https://spare'",
    ]
    .map(|registry| with_source(&format!("{LOGINS}, {registry}")).replace("'json'", "'avro-confluent'"))
}

#[test]
fn passwords_become_variables() {
    for job in jobs_with_passwords() {
        assert!(!import(&job).unwrap().contains("hunter2"));
        assert_settings(
            &job,
            "topic.schema_registry = { url = 'https://registry', user = 'bo', password.env = 'SCHEMA_REGISTRY_PASSWORD' }
             [kafka.properties]
             'security.protocol' = 'SASL_SSL'
             'sasl.username' = 'ann'
             'sasl.password' = { env = 'KAFKA_PASSWORD' }
             'ssl.keystore.password' = { env = 'KAFKA_KEYSTORE_PASSWORD' }",
        );
    }
}

#[test]
fn no_slip_of_the_hand_brings_a_password_into_the_output() {
    for job in jobs_with_passwords() {
        let marks = job.match_indices(['\'', '"', '(', ')', ',', ';', '=', ':', '@']).map(|(at, _)| at);
        let words = job.match_indices(' ').map(|(at, _)| (at + 1, job[at + 1..].find([' ', '\n']).unwrap_or(0)));
        for (at, length) in marks.map(|at| (at, 1)).chain(words) {
            let slip = [&job[..at], &job[at + length..]].concat();
            let (Ok(shown) | Err(shown)) = hbase_sink::flink::translate(&slip);
            assert!(!shown.contains("hunter2"), "{slip}\ngives\n{shown}");
        }
    }
    let error = import(format!("{JOB} ALTER TABLE src SET ({LOGINS});")).unwrap_err();
    assert!(error.contains("ALTER TABLE src") && !error.contains("hunter2"), "{error}");
}

#[test]
fn options_without_effect_are_named_in_comments() {
    let job = with_sink("'sink.buffer-flush.max-rows' = '5', 'sink.ignore-null-value' = 'true'")
        .replace("/*source*/", ", 'properties.fetch.min.bytes' = '1', 'json.ignore-parse-errors' = 'true'");
    let printed =
        import(format!("SET 'parallelism.default' = '4'; SET table.local-time-zone = Asia/Tokyo;{job}")).unwrap();
    assert_eq!(
        printed.lines().filter(|line| line.starts_with("# These")).collect_vec(),
        [
            "# These options in SET no longer matter: parallelism.default",
            "# These options of snk no longer matter: sink.buffer-flush.max-rows",
            "# These options of src no longer matter: properties.fetch.min.bytes",
        ]
    );
    assert!(printed.contains("# The job drops bad records in silence"), "{printed}");
}

#[test]
fn the_start_is_the_jobs_group_and_otherwise_the_jobs_own() {
    for (options, own) in [
        ("'scan.startup.mode' = 'earliest-offset'", "earliest"),
        ("'scan.startup.mode' = 'latest-offset'", "latest"),
        ("'scan.startup.mode' = 'group-offsets'", "earliest"),
        ("'properties.auto.offset.reset' = 'latest'", "latest"),
        (
            "'scan.startup.mode' = 'timestamp', 'scan.startup.timestamp-millis' = '1705320000000'",
            "2024-01-15T12:00:00Z",
        ),
    ] {
        assert_settings(&with_source(options), &format!("topic.start = '{own}'"));
        assert_settings(
            &with_source(&format!("{options}, 'properties.group.id' = 'g'")),
            &format!("topic.start = {{ group = 'g', otherwise = '{own}' }}"),
        );
    }
}

fn filled(file: &str) -> String {
    let values = [("TOPIC", "t"), ("GROUP", "g"), ("BROKER", "k"), ("ZOOKEEPER", "z")];
    job_file(file, &[&values[..], &[("TABLE", "a"), ("SECOND_TABLE", "b"), ("DIMENSION", "c")]].concat())
}

#[test]
fn state_is_built_from_the_topics_beginning() {
    assert_settings(&filled("upsert_moving_key"), "topic = { start = 'earliest', old_key = 'index' }");
    assert_settings(&filled("tumble"), "topic.start = 'earliest'");
    assert_settings(&filled("upsert_csv_key"), "topic.start.group = 'g'");
}

#[test]
fn jobs_that_share_a_group_get_one_each() {
    let job = with_source("'properties.group.id' = 'g'");
    assert_settings(&job, "kafka.group = 'g.ods:people.hbase-sink'");
    assert_settings(&job.replace("ods:people", "names"), "kafka.group = 'g.names.hbase-sink'");
    assert_settings(JOB, "kafka.group = 'ods:people.hbase-sink'");
}

#[test]
fn connections_topics_and_caches_are_carried_over() {
    let quorum = "'properties.hbase.zookeeper.quorum' = 'a, b:1', 'zookeeper.znode.parent' = '/h'";
    assert_settings(&with_sink(quorum), "hbase.zookeeper = 'a:2181,b:1/h'");
    assert_settings(
        &format!(
            "SET 'security.kerberos.login.principal' = 'p@R'; SET 'security.kerberos.login.keytab' = 'p.keytab';{}",
            with_sink("'properties.hbase.security.authentication' = 'kerberos'")
        ),
        "hbase.kerberos = { principal = 'p@R', keytab = 'p.keytab' }",
    );
    assert_settings(&JOB.replace("= 't'", "= 'a.b;c'"), r"topic = { pattern = 'a\.b|c', disjoint_keys = true }");
    assert_settings(&filled("lookup_left"), "topic.lookup = { cache = 'lru', cache_rows = 50, cache_ttl = '10min' }");
    assert_settings(&filled("lookup_inner"), "topic.lookup.cache = 'none'");
}

#[test]
fn both_hbase_connectors_give_the_same_configuration() {
    let job = filled("debezium_types");
    assert_eq!(import(job.replace("hbase-2.2", "hbase-1.4")).unwrap(), import(job).unwrap());
}

#[test]
fn a_job_means_the_same_however_it_was_saved_or_typed() {
    let keywords = regex::Regex::new(r"\b[A-Z][A-Z_]+[ (<,;\n]").unwrap();
    for job in ["statement_set", "debezium_schema", "lookup_inner", "hop", "implicit_casts"].map(filled) {
        let expected = import(&job).unwrap();
        for saved in
            [format!("\u{feff}{job}"), job.replace('\n', "\r\n"), job.replace('\n', "\r"), job.replace("  ", "\t")]
        {
            assert_eq!(import(saved).unwrap(), expected);
        }
        // Expressions and types keep their spelling.
        let lower = keywords.replace_all(&job, |word: &regex::Captures<'_>| word[0].to_lowercase());
        assert_eq!(import(&*lower).unwrap().to_lowercase(), expected.to_lowercase());
    }
}
