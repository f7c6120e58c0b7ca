use std::process::Command;

use hbase_sink::config::{Config, Registry, Start, Transport};

use super::pipeline::SERVERS;
use crate::support::sink::entry;

/// The entry's own keys start on line 9.
fn errors(keys: &str) -> String {
    Config::parse(&format!("{SERVERS}{}", entry("t", "t", keys))).map(drop).expect_err(keys).to_string()
}

/// Runs the binary on these files, which must be refused. Returns what it says.
fn refusal(files: &[(&str, &str)], variables: &[(&str, &str)]) -> String {
    let folder = tempfile::tempdir().unwrap();
    std::fs::create_dir(folder.path().join("topics.d")).unwrap();
    files.iter().for_each(|(name, text)| std::fs::write(folder.path().join(name), text).unwrap());
    let mut command = Command::new(env!("CARGO_BIN_EXE_hbase-sink"));
    let output =
        command.args(["run", "-c", "main.toml"]).current_dir(&folder).envs(variables.iter().copied()).output().unwrap();
    assert_eq!((output.status.code(), output.stdout.len()), (Some(78), 0));
    String::from_utf8(output.stderr).unwrap()
}

#[test]
fn every_mistake_is_reported_with_its_file_line_and_nearest_key() {
    let main = format!("{SERVERS}{}", entry("a", "a", "family = 'd'\nrowkey = 'id'"));
    let extra = format!("\n{}", entry("b", "b", "family = 'd'\n[topic.create]\nregoins = 4"));
    let said = refusal(
        &[("main.toml", &main), ("topics.d/b.toml", &extra), ("topics.d/.#b.toml", "junk")],
        &[("HBASE_SINK_KAFKA__BROKER", "x")],
    );
    assert_eq!(
        said,
        "HBASE_SINK_KAFKA__BROKER: `broker`: unknown key in [kafka]. The nearest known key is `brokers`\n\
         main.toml:10: `rowkey`: unknown key in [[topic]]. The nearest known key is `row_key`\n\
         topics.d/b.toml:8: `regoins`: unknown key in [topic.create]. The nearest known key is `regions`\n"
    );
    assert!(refusal(&[], &[]).starts_with("main.toml: cannot be read"));
}

#[test]
fn windows_and_lookups_refuse_what_would_give_wrong_rows() {
    let window = |keys: &str| format!("row_key = 'window_end'\n{keys}\n[topic.window]\ntime = 'at'\nsize = '1 min'");
    let lookup = |keys: &str| {
        format!("{keys}\n[[topic.lookup]]\nas = 'u'\ntable = 'u'\nrow_key = 'id'\ncolumns = {{ 'd:n' = 'INT' }}")
    };
    for (keys, expected) in [
        (window("columns = { 'd:n' = 'COUNT(*)' }"), "format = \"json\""),
        (window("format = 'json'\ncolumns = { 'd:n' = 'n' }"), "has many values in a window"),
        (window("format = 'json'\ncolumns = { 'd:n' = 'SUM(DISTINCT n)' }"), "only COUNT takes DISTINCT"),
        (window("format = 'json'\ncolumns = { 'd:n' = 'COUNT(*)' }") + "\nslide = '1 h'", "from 1 to 10,000 times"),
        (lookup("columns = { 'd:n' = 'u.d.n' }\nrow_key = ['id', 'u.d.n']"), "lookup"),
        (lookup("columns = { 'd:n' = 'u.d.n' }") + "\ncache = 'none'\ncache_rows = 5", "applies only with a cache"),
        ("family = 'd'\nlookup = {}".into(), "[[topic.lookup]]"),
    ] {
        assert!(errors(&keys).contains(expected), "{}", errors(&keys));
    }
}

#[test]
fn mistakes_name_their_cause_and_remedy() {
    for (keys, expected) in [
        ("", ":5: `family` or `columns` is missing"),
        ("family = 'd'\ncolumns = { 'd:a' = 'a' }", ":10: `columns`: set only one"),
        ("family = 'd'\npattern = '.*'", "set only one of `name` or `pattern`"),
        ("family = 'a:b'", "no family name"),
        ("columns = { a = 'a' }", "\"family:qualifier\""),
        ("columns = {}", "is empty"),
        ("[topic.columns]\n'd:a' = 'a'\n'd:b' = 'CONCAT(a'", ":11: `d:b`: not valid SQL"),
        ("family = 'd'\nwhere = 'a = \"x\"'", "single quotes"),
        ("family = 'd'\nwhere = 'MD6(a)'", "unknown function \"MD6\""),
        ("family = 'd'\nwhere = 'MD5(a, b)'", "does not take 2"),
        ("columns = { 'd:at' = 'CURRENT_TIMESTAMP' }", "meta.source_ts"),
        ("family = 'd'\nrow_key = \"'id'\"", "uses no field"),
        ("family = 'd'\nrow_key = ['id', 'meta.offset']", "a delete would miss its row"),
        ("family = 'd'\ntypes = { a = 'NUMBER' }", "unknown type \"NUMBER\""),
        ("family = 'd'\ntypes = { a = 'DECIMAL(2,3)' }", "a scale no greater"),
        (&format!("family = 'd'\nwhere = 'a{}'", " IN (1, 2)".repeat(30)), "nests too deeply"),
        ("family = 'd'\nwhere = 'CAST(a AS CHAR(2)) = b'", "would pad or cut"),
        ("family = 'd'\n[kafka.properties]\n'group.instance.id' = 'a'", "could overwrite newer rows"),
        ("family = 'd'\nencoding = 'avro'", "not one of text, flink"),
        ("family = 'd'\nnull_string = ''", "applies only with encoding"),
        ("family = 'd'\nformat = 'upsert'\nold_key = 'before'", "`before` images"),
        ("on_delete = 'soft'\ncolumns = { 'd:a' = 'a' }", "`soft_delete_column`: is missing"),
        ("family = 'd'\non_error = 'dead_letter'", "`dead_letter_topic`: is missing"),
        ("family = 'd'\non_error = 'dead_letter'\ndead_letter_topic = 't'", "the entry's own topic"),
        ("family = 'd'\ndead_letter_topic = 'dead'", "applies only with on_error"),
        ("family = 'd'\nstart = 2024-01-15T12:00:00", "an offset"),
        ("family = 'd'\nskip = '12'", "PARTITION:OFFSET"),
        ("family = 'd'\ncreate = { regions = 4 }", "`splits` or `salt`"),
        ("family = 'd'\ncreate = { ttl = 3600 }", "with a unit"),
        ("family = 'd'\n[buffer]\nmax_memory = 256", "at least 8192 KiB"),
        ("family = 'd'\n[kafka.properties]\n'enable.auto.commit' = true", "only after HBase has the data"),
        ("family = 'd'\n[kafka.properties]\ntopic.auto.offset.reset = 'latest'", "is always error"),
        ("family = 'd'\n[kafka.properties]\n'session.timeout.ms' = 3000", "at least 6000"),
        ("family = 'd'\n[kafka.properties]\n'sasl.password' = { env = 'NO_SUCH_VARIABLE' }", "is not set"),
        ("family = 'd'\n[kafka.properties]\n'key.deserializer' = 'x'", "librdkafka's, not Java's"),
    ] {
        let said = errors(keys);
        assert!(said.contains(expected), "{keys}\n{said}");
    }
}

#[test]
fn entries_must_fit_together() {
    let pattern = |table: &str, rest: &str| {
        format!("[[topic]]\npattern = 's(\\d)'\nformat = 'json'\nfamily = 'p'\ntable = '{table}'\n{rest}")
    };
    for (second, expected) in [
        (
            entry("other", "default:t", "columns = { 'd:a' = 'a' }"),
            ":10: this entry and the one at hbase-sink.toml:5 both own \"d\"",
        ),
        (entry("t", "t", "family = 'e'\nstart = 'latest'"), "must agree on `start`"),
        (pattern("all", ""), "disjoint_keys"),
        (pattern("t$2", ""), "$2 needs a `pattern` with such a group"),
        (pattern("t$1", "skip = '0:5'"), "name the topic too"),
    ] {
        let said = errors(&format!("family = 'd'\n{second}"));
        assert!(said.contains(expected), "{second}\n{said}");
    }
}

#[test]
fn secrets_stay_out_of_messages_and_keep_their_spelling() {
    for line in ["'sasl.password' = hunter2", "'security.protocol' = 'hunter2'", "'sasl.pasword' = 'hunter2'"] {
        let said = errors(&format!("family = 'd'\n[kafka.properties]\n{line}"));
        assert!(said.contains(":11: ") && !said.contains("hunter2"), "{said}");
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "\u{feff} 007\r\n").unwrap();
    let config = Config::parse(&format!(
        "{SERVERS}{}[kafka.properties]\nsasl.password = {{ file = {:?} }}",
        entry("t", "t", "family = 'd'"),
        file.path()
    ))
    .unwrap();
    assert_eq!(config.kafka.properties["sasl.password"].expose(), " 007");
    assert!(!format!("{config:?}").contains(" 007"));
}

#[test]
fn a_file_as_people_save_and_type_it_means_the_same() {
    let clean = "[kafka]\nbrokers = ['a:9092', 'b:9093']\n[hbase]\nzookeeper = 'z1:2181,z2:2181/hbase'\n[buffer]\nmax_memory = '64 MiB'\n\
        [[topic]]\nname = 't'\ntable = 't'\nformat = 'debezium-flat'\nfamily = 'd'\non_delete = 'soft'\nsalt = 8\n\
        start = 2024-01-15T12:00:00Z\ntypes = { a = 'DECIMAL(10,2)', b = 'TIMESTAMP_LTZ(3)' }\n";
    let typed = "\u{feff}[kafka]\r\nbrokers = ' a, b:9093,'\r\n\r\n[hbase]\r\nzookeeper = ['z1', 'z2']\r\n[buffer]\r\nmax_memory = '64mb'\r\n\
        [[topic]]\r\nname = ' t '\r\ntable = 'default:t'\r\nformat = 'Debezium_Flat'\r\nfamily = 'd'\r\non_delete = 'SOFT'\r\nsalt = '8'\r\n\
        start = '2024-01-15 20:00:00+08:00'\r\ntypes = { b = 'timestamp(3) with local time zone', a = 'numeric (10, 2) not null' }";
    let [clean, typed] = [clean, typed].map(|text| {
        let config = Config::parse(text).unwrap();
        let plan = config.plans(["t"]).remove("t").unwrap().unwrap();
        (config.kafka, config.hbase.transport, config.max_memory, plan.start, plan.route.fingerprint())
    });
    assert_eq!(clean, typed);
    let zookeeper = Transport::Rpc(Registry::ZooKeeper { quorum: "z1:2181,z2:2181".into(), parent: "/hbase".into() });
    assert_eq!((clean.1, clean.2, clean.3), (zookeeper, 64 << 20, Start::At(1_705_320_000_000)));
}

#[test]
fn the_shipped_configurations_load() {
    for (file, entries) in
        [("conf/hbase-sink.toml", 4), ("conf/compose/hbase-sink.toml", 1), ("scripts/demo.d/hbase-sink.toml", 1)]
    {
        let config = Config::load(&std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join(file))
            .unwrap_or_else(|error| panic!("{error}"));
        assert_eq!(config.entries.len(), entries);
    }
}
