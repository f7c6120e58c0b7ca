//! What the fuzzers run. Any input may be refused, but none may panic, hang or take much memory.

use std::sync::{Arc, LazyLock};

use hbase_sink::changelog::Record;
use hbase_sink::config::Config;
use hbase_sink::mapping::{Mapper, NoDimensions, Route};

const TYPED: &str = r#"
[topic.types]
id = "BIGINT UNSIGNED"
n_small = "TINYINT"
price = "DECIMAL(12,2)"
ratio = "DOUBLE"
f4 = "FLOAT"
ok = "BOOLEAN"
tags = "MAP<STRING,INTERVAL>"
nums = "ARRAY<TIMESTAMP_LTZ(9)>"
raw = "BIT(20)"
d = "DATE"
t0 = "TIME(3)"
t6 = "INTERVAL"
ts3 = "TIMESTAMP(3)"
ts6 = "STRING"
tz0 = "TIME WITH TIME ZONE"
tz6 = "TIMESTAMP_LTZ(6)"
"#;

const COMPUTED: &str = r#"
row_key = ["SUBSTRING(MD5(id), n_small, 2)", "COALESCE(user_id, price, 1.5)"]
where = "d > '2020-01-01' OR ts3 < tz6 OR f8 BETWEEN 0 AND ratio OR t0 = t6 OR ok"
salt = 7
on_delete = "soft"
"#;

static ROUTES: LazyLock<Vec<Arc<Route>>> = LazyLock::new(|| {
    let options = [
        String::new(),
        format!("decimals = 'base64'{TYPED}"),
        format!("decimals = 'string'\nencoding = 'flink'{TYPED}"),
        COMPUTED.into(),
    ];
    let route = |format: &str, options: &String| {
        let old_key = match format {
            "debezium" => "old_key = 'before'",
            "canal" | "maxwell" | "ogg" => "old_key = 'before'\nsource_table = '.*'",
            "upsert" => "old_key = 'index'",
            "debezium-flat" => "key_format = 'csv'\nkey_fields = 'id'",
            _ => "",
        };
        let text = format!(
            "kafka.brokers = 'k'\nhbase.servers = 'h'\n[[topic]]\nname = 't'\ntable = 't'\nfamily = 'd'\nformat = '{format}'\n{old_key}\n{options}"
        );
        Config::parse(&text).unwrap().plans(["t"]).remove("t").unwrap().unwrap().route
    };
    ["debezium", "debezium-flat", "upsert", "json", "canal", "maxwell", "ogg"]
        .iter()
        .flat_map(|format| options.iter().map(|options| route(format, options)))
        .collect()
});

/// The input is a key, a tab and a value. The second mapping of it meets remembered schemas, and must agree.
pub fn decoders(input: &[u8]) {
    let (key, value) = input
        .iter()
        .position(|&byte| byte == b'\t')
        .map_or((None, input), |tab| (Some(&input[..tab]), &input[tab + 1..]));
    let record = Record { key, value: Some(value), ..Record::default() };
    let mut mapper = Mapper::default();
    for route in ROUTES.iter() {
        let [first, second] = [(); 2].map(|()| {
            let mut edits = Vec::new();
            (mapper.map(route, &record, &mut NoDimensions, &mut edits).ok(), edits)
        });
        assert_eq!(first, second);
    }
}

pub fn replies(input: &[u8]) {
    hbase_sink::hbase::rpc::parse_any_reply(input);
}
