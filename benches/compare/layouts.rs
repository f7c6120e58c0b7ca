//! The jobs: each as an entry, as Flink SQL, and as the table that it must give.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use itertools::Itertools;
use md5::{Digest, Md5};

use super::formats::Format;
use super::traffic::{Model, Shape, Traffic, Value, id};
use crate::support::hbase::{RPC, create_table, probe};
use crate::support::kafka::{BROKER, Topic};
use crate::support::records::plain;
use crate::support::sink::{Setup, entry};
use crate::support::unique;

/// Orders name so many users, of whom one in twenty does not exist.
const USERS: i64 = 100_000;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Layout {
    /// A cell for each column, in Flink's encoding.
    FlinkColumns,
    TextFamily,
    /// As `FlinkColumns`, under a computed and salted key.
    ComputedKey,
    /// As `FlinkColumns`, under a key that moves with each update and is found through an index.
    MovingKey,
    /// As `FlinkColumns`, with the user's name and level from a lookup.
    Widened {
        cached: bool,
    },
    /// Clicks and distinct items per user and minute.
    Windowed,
}

#[derive(Clone, Copy, Debug)]
pub struct FlinkSettings {
    pub parallelism: u32,
    pub buffer_rows: u32,
    /// 0 for a synchronous lookup.
    pub lookups_in_flight: u32,
}

fn user(number: i64) -> [(&'static str, Option<String>); 2] {
    let exists = number % 20 != 0;
    [("name", exists.then(|| format!("User {number}"))), ("level", exists.then(|| format!("L{}", number % 7)))]
}

static USER_TABLE: LazyLock<String> = LazyLock::new(|| {
    let (topic, table) = (Topic::new(1), create_table("d @33 @35 @37"));
    let row = |number| {
        let members: Option<Vec<_>> =
            user(number).into_iter().map(|(name, text)| Some(format!(r#""{name}":"{}""#, text?))).collect();
        Some(plain(number, &members?.join(",")))
    };
    topic.send(0, &(0..USERS).filter_map(row).collect_vec());
    Setup::new(RPC, &entry(&topic.name, &table, "format = 'upsert'\nfamily = 'd'\nexclude = 'id'")).run_to_end();
    probe(&format!("flush {table}"));
    table
});

fn user_key() -> String {
    format!("CAST(MOD(user_id, {USERS}) AS STRING)")
}

impl Layout {
    pub fn entry(self, traffic: &Traffic, stem: &str, table: &str, extra: &str) -> String {
        let columns = traffic.shape.columns(0, 0);
        let types = columns.iter().map(|(name, value)| format!("{name} = '{}'\n", value.types().sql)).join("");
        let typed =
            format!("encoding = 'flink'\ndecimals = 'string'\n[topic.types]\nid = 'STRING'\n{types}[topic.columns]\n");
        let flink = typed.clone() + &columns.iter().map(|(name, _)| format!("'d:{name}' = '{name}'\n")).join("");
        let cells = match self {
            Layout::FlinkColumns => flink,
            Layout::TextFamily => "family = 'd'\nexclude = 'id'\n".into(),
            Layout::ComputedKey => format!("row_key = \"CONCAT(SUBSTRING(MD5(id), 1, 4), '_', id)\"\nsalt = 16\n{flink}"),
            Layout::MovingKey => format!("row_key = ['id', 'status']\nold_key = 'index'\ncreate = {{}}\n{flink}"),
            Layout::Widened { cached } => format!(
                "{flink}'d:name' = 'u.d.name'\n'd:level' = 'u.d.level'\n[[topic.lookup]]\nas = 'u'\ntable = '{}'\nrow_key = '{}'
                 columns = {{ 'd:name' = 'STRING', 'd:level' = 'STRING' }}\n{}",
                *USER_TABLE,
                user_key(),
                if cached { "cache_missing_ttl = '2 min'" } else { "cache = 'none'" }
            ),
            Layout::Windowed => format!(
                "row_key = \"{WINDOW_KEY}\"\n{typed}'d:clicks' = 'COUNT(*)'\n'd:items' = 'COUNT(DISTINCT item_id)'
                 [topic.window]\ntime = 'TO_TIMESTAMP_LTZ(event_time, 3)'\nsize = '1 min'\ngroup_by = 'user_id'"
            ),
        };
        let topics = match traffic.topics {
            1 => format!("name = '{stem}-0'"),
            _ => format!("pattern = '{stem}-[0-9]+'\ndisjoint_keys = true"),
        };
        format!("[[topic]]\n{topics}\n{}table = '{table}'\n{extra}\n{cells}", traffic.format.keys())
    }

    pub fn flink_job(
        self,
        traffic: &Traffic,
        stem: &str,
        table: &str,
        settings: FlinkSettings,
        bounded: bool,
    ) -> Vec<String> {
        let FlinkSettings { parallelism, buffer_rows, lookups_in_flight } = settings;
        let columns = traffic.shape.columns(0, 0);
        let typed = columns.iter().map(|(name, value)| format!("`{name}` {}", value.types().sql)).join(", ");
        let names = columns.iter().map(|(name, _)| format!("`{name}`")).join(", ");
        let hbase = |name: &str, family: &str, table: &str, options: &str| {
            format!(
                "CREATE TABLE {name} (k STRING, d ROW<{family}>, PRIMARY KEY (k) NOT ENFORCED) WITH ('connector' = 'hbase-2.2',
                 'table-name' = '{table}', 'zookeeper.quorum' = '127.0.0.1:12181', {options})"
            )
        };
        let mut job = vec![
            format!("SET 'parallelism.default' = '{parallelism}'"),
            format!("SET 'table.exec.async-lookup.buffer-capacity' = '{}'", lookups_in_flight.max(1)),
            "SET 'pipeline.object-reuse' = 'true'".into(),
            "SET 'table.exec.sink.upsert-materialize' = 'NONE'".into(),
            "SET 'table.local-time-zone' = 'UTC'".into(),
        ];
        let (computed, family, select) = match self {
            Layout::Widened { cached } => {
                let cache = ", 'lookup.cache' = 'PARTIAL', 'lookup.partial-cache.max-rows' = '200000', 'lookup.partial-cache.expire-after-write' = '2 min'";
                let options = format!("'lookup.async' = '{}'{}", lookups_in_flight > 0, if cached { cache } else { "" });
                job.push(hbase("users", "name STRING, `level` STRING", &USER_TABLE, &options));
                let joined = "SELECT c.*, u.d.name AS name, u.d.`level` AS `level` FROM changes c
                     LEFT JOIN users FOR SYSTEM_TIME AS OF c.seen u ON c.user_key = u.k";
                (
                    format!(", seen AS PROCTIME(), user_key AS {}", user_key()),
                    format!("{typed}, name STRING, `level` STRING"),
                    format!("id, ROW({names}, name, `level`) FROM ({joined})"),
                )
            }
            Layout::Windowed => (
                ", clicked AS TO_TIMESTAMP_LTZ(event_time, 3), WATERMARK FOR clicked AS clicked - INTERVAL '60' SECOND".into(),
                "clicks BIGINT, items BIGINT".into(),
                format!(
                    "{WINDOW_KEY}, ROW(COUNT(*), COUNT(DISTINCT item_id))
                     FROM TABLE(TUMBLE(TABLE changes, DESCRIPTOR(clicked), INTERVAL '1' MINUTE)) GROUP BY user_id, window_start, window_end"
                ),
            ),
            _ => (String::new(), typed.clone(), format!("id, ROW({names}) FROM changes")),
        };
        let (key, format) = match traffic.format {
            Format::Json => ("", "'json'".into()),
            other => (
                ", PRIMARY KEY (id) NOT ENFORCED",
                format!("'debezium-json', 'debezium-json.schema-include' = '{}'", other == Format::WithSchema),
            ),
        };
        let bound = if bounded { "'scan.bounded.mode' = 'latest-offset'," } else { "" };
        job.push(format!(
            "CREATE TABLE changes (id STRING, {typed}{computed}{key}) WITH ('connector' = 'kafka', 'topic' = '{stem}-0',
             'properties.bootstrap.servers' = '{BROKER}', 'properties.group.id' = '{}', 'scan.startup.mode' = 'earliest-offset',
             {bound} 'format' = {format})",
            unique("flink")
        ));
        // Flink's only limit on the time in the buffer is the interval, so it is long enough never to cut a batch short.
        let buffer = "'sink.buffer-flush.max-size' = '16mb', 'sink.buffer-flush.interval' = '10s'";
        job.push(hbase("stored", &family, table, &format!("'sink.buffer-flush.max-rows' = '{buffer_rows}', {buffer}")));
        job.push(format!("INSERT INTO stored SELECT {select}"));
        job
    }

    /// What the probe's `digest` must answer.
    pub fn digest(self, model: &Model, shape: Shape) -> String {
        match self {
            Layout::Windowed => digest(totals(model)),
            _ => digest(model.iter().map(|(&row, &version)| self.row(row, shape.columns(row, version)))),
        }
    }

    fn row(self, row: u64, mut columns: Vec<(String, Value)>) -> Row {
        let column =
            |name: &str| columns.iter().find(|column| column.0 == name).and_then(|column| column.1.text()).unwrap();
        let mut key = id(row);
        match self {
            Layout::ComputedKey => {
                key = format!("{}_{key}", &hex::encode(Md5::digest(&key))[..4]);
                key = format!("{:x}|{key}", Md5::digest(&key)[3] % 16);
            }
            Layout::MovingKey => key = format!("{key}|{}", column("status")),
            Layout::Widened { .. } => {
                let found = user(column("user_id").parse::<i64>().unwrap() % USERS);
                columns.extend(found.map(|(name, text)| (name.into(), text.map_or(Value::Null, Value::Text))));
            }
            _ => {}
        }
        let bytes = |value: Value| {
            if self == Layout::TextFamily { value.text().map(String::into_bytes) } else { Some(value.flink_bytes()) }
        };
        (key, columns.into_iter().filter_map(|(name, value)| Some((name, bytes(value)?))).collect())
    }
}

const WINDOW_KEY: &str = "CONCAT(user_id, '_', DATE_FORMAT(window_start, 'yyyyMMddHHmm'))";

/// A key, and each qualifier with its bytes.
type Row = (String, Vec<(String, Vec<u8>)>);

/// The clicks that only close the windows are left out.
fn totals(model: &Model) -> impl Iterator<Item = Row> {
    let mut groups = HashMap::<_, (i64, HashSet<i64>)>::new();
    for (&row, _) in model.iter().filter(|(_, version)| **version == 0) {
        let [(_, Value::Text(user)), (_, Value::Long(item)), (_, Value::Long(time)), ..] =
            &Shape::Click.columns(row, 0)[..]
        else {
            unreachable!()
        };
        let minute = jiff::Timestamp::from_millisecond(*time).unwrap().strftime("%Y%m%d%H%M");
        let (clicks, items) = groups.entry(format!("{user}_{minute}")).or_default();
        *clicks += 1;
        items.insert(*item);
    }
    groups.into_iter().map(|(key, (clicks, items))| {
        (
            key,
            [("clicks", clicks), ("items", items.len() as i64)]
                .map(|(name, count)| (name.into(), count.to_be_bytes().into()))
                .into(),
        )
    })
}

fn digest(rows: impl Iterator<Item = Row>) -> String {
    let (mut count, mut sum) = (0, 0_u64);
    for (key, cells) in rows {
        count += 1;
        for (name, bytes) in cells {
            let cell = [key.as_bytes(), b"d:", name.as_bytes(), &bytes].into_iter().flatten();
            sum = sum.wrapping_add(
                cell.fold(0xcbf2_9ce4_8422_2325, |hash, &byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)),
            );
        }
    }
    format!("{count} {sum}")
}
