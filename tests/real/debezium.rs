//! PostgreSQL, Debezium, Kafka, the sink and HBase under random SQL. The database itself says what the rows must be.

use std::io::Write;
use std::net::TcpListener;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use fastrand::Rng;
use itertools::Itertools;
use rdkafka::Message;
use tempfile::TempDir;

use crate::support::hbase::{RPC, Table, assert_table, show};
use crate::support::kafka::{BROKER, Topic};
use crate::support::records::UNCHANGED;
use crate::support::sink::{Setup, entry};
use crate::support::{unique, wait_until};

/// Few, so that statements meet the same rows again and again.
const IDS: u32 = 150;
const NOBODY: u32 = 65534;

const PREPARATION: &str = "
    CREATE TABLE markers (id serial PRIMARY KEY);
    CREATE FUNCTION pick(bound bigint) RETURNS bigint RETURN floor(random() * bound);
    CREATE FUNCTION maybe(value anyelement) RETURNS anyelement LANGUAGE sql
        AS 'SELECT CASE WHEN random() < 0.8 THEN value END';
    CREATE FUNCTION long_text() RETURNS text RETURN repeat(md5(random()::text), 100);
    CREATE FUNCTION moment() RETURNS timestamp
        RETURN timestamp '1960-01-01' + pick(3e9::bigint) * interval '1 s' + pick(1000000) * interval '1 us';
    CREATE FUNCTION utf8(value text) RETURNS bytea RETURN convert_to(value, 'UTF8');
    CREATE PROCEDURE unless_duplicate(statement text) LANGUAGE plpgsql
        AS 'BEGIN EXECUTE statement; EXCEPTION WHEN unique_violation THEN NULL; END';
";

struct Column {
    name: &'static str,
    of_type: &'static str,
    random: &'static str,
    /// The cell's bytes, with `$` for the column.
    stored: &'static str,
}

const AS_TEXT: &str = "utf8($::text)";
const AS_JSON: &str = "utf8(to_json($) #>> '{}')";

const fn column(name: &'static str, of_type: &'static str, random: &'static str, stored: &'static str) -> Column {
    Column { name, of_type, random, stored }
}

const BODY: Column = column("body", "text", "maybe(long_text())", AS_TEXT);
const AMOUNT: Column = column("amount", "numeric(12,2)", "maybe((pick(2000000) - 1000000) / 100.0)", AS_TEXT);

struct Source {
    name: &'static str,
    /// Besides `id`, the primary key.
    columns: &'static [Column],
    alteration: &'static str,
    /// What a change of the primary key must set as well.
    with_new_id: &'static str,
    partitions: i32,
    entry: &'static str,
    row_key: &'static str,
}

const SOURCES: [Source; 3] = [
    Source {
        name: "items",
        columns: &[
            BODY,
            AMOUNT,
            column("scan", "bytea", "maybe(decode(long_text() || long_text(), 'hex'))", "$"),
            column("label", "varchar(40)", r#"maybe((ARRAY['', 'null', 'é漢😀', E'"a\\b"\n'])[1 + pick(4)])"#, AS_TEXT),
            column("flag", "boolean", "maybe(random() < 0.5)", AS_TEXT),
            column("small", "smallint", "maybe(pick(65536) - 32768)", AS_TEXT),
            column("big", "bigint", "maybe(9223372036854775807 - pick(1000))", AS_TEXT),
            column("ratio", "float8", "maybe(pick(1000000) / 7.0)", AS_TEXT),
            column("day", "date", "maybe(moment()::date)", AS_TEXT),
            column("hour", "time", "maybe(moment()::time)", AS_TEXT),
            column("local", "timestamp", "maybe(moment())", AS_JSON),
            column("instant", "timestamptz", "maybe(moment())", "utf8(to_json($ AT TIME ZONE 'UTC') #>> '{}' || 'Z')"),
            column("token", "uuid", "maybe(md5(random()::text)::uuid)", AS_TEXT),
            column("document", "jsonb", "maybe(jsonb_build_object('n', pick(9), 'list', ARRAY['a']))", AS_TEXT),
            column("numbers", "int[]", "maybe(ARRAY[pick(9), maybe(pick(9))])", AS_JSON),
        ],
        alteration: "ALTER body SET STORAGE EXTERNAL, ALTER scan SET STORAGE EXTERNAL",
        // The new row's record would hold placeholders, which is a bad record.
        with_new_id: ", body = body || '.', scan = scan || '.'",
        partitions: 3,
        entry: "",
        row_key: "id::text",
    },
    Source {
        name: "accounts",
        columns: &[column("email", "text UNIQUE", "pick(300) || '@example.com'", AS_TEXT), AMOUNT],
        alteration: "ALTER email SET NOT NULL",
        with_new_id: "",
        // An address passes from one account to another, and only a partition keeps their order.
        partitions: 1,
        entry: "row_key = 'email'\nold_key = 'index'",
        row_key: "email",
    },
    Source {
        name: "orders",
        columns: &[column("customer", "int NOT NULL", "pick(10)", AS_TEXT), BODY, AMOUNT],
        alteration: "REPLICA IDENTITY FULL, ALTER body SET STORAGE EXTERNAL",
        with_new_id: "",
        partitions: 3,
        entry: "row_key = ['customer', 'id']\nold_key = 'before'",
        row_key: "customer || '|' || id",
    },
];

impl Source {
    /// With the rows for the snapshot.
    fn creation(&self) -> String {
        let Source { name, alteration, .. } = self;
        let columns = self.columns.iter().map(|column| format!("{} {}", column.name, column.of_type)).join(", ");
        format!(
            "CREATE TABLE {name} (id int PRIMARY KEY, {columns}); ALTER TABLE {name} {alteration}; {};",
            self.insert(0, IDS / 2)
        )
    }

    fn insert(&self, first: u32, last: u32) -> String {
        let values = self.columns.iter().map(|column| column.random).join(", ");
        format!(
            "INSERT INTO {} SELECT id, {values} FROM generate_series({first}, {last}) id ON CONFLICT DO NOTHING",
            self.name
        )
    }

    fn random_statement(&self, random: &mut Rng) -> String {
        let Source { name, with_new_id, .. } = self;
        let first = random.u32(..IDS);
        let last = first + if random.bool() { 0 } else { random.u32(..8) };
        let rows = format!("WHERE id BETWEEN {first} AND {last}");
        match random.u8(..10) {
            0..3 => self.insert(first, last),
            3..7 => {
                let count = random.usize(1..=self.columns.len().min(4));
                let changed = random.choose_multiple(self.columns, count);
                let changes = changed.iter().map(|column| format!("{} = {}", column.name, column.random)).join(", ");
                format!("UPDATE {name} SET {changes} {rows}")
            }
            7..9 => format!("UPDATE {name} SET id = pick({IDS}){with_new_id} {rows}"),
            _ => format!("DELETE FROM {name} {rows}"),
        }
    }

    fn rows(&self, database: &Postgres) -> Table {
        let cells = self.columns.iter().map(|column| (column.name, column.stored)).chain([("id", AS_TEXT)]);
        let cells = cells.map(|(name, stored)| format!("('d:{name}', {})", stored.replace('$', name))).join(", ");
        let query = format!(
            "SELECT {}, cell, encode(bytes, 'hex') FROM {}, LATERAL (VALUES {cells}) cells (cell, bytes)
             WHERE bytes IS NOT NULL",
            self.row_key, self.name
        );
        let mut rows = Table::new();
        for line in database.run(&query).lines() {
            let (key, cell, bytes) = line.split('\t').collect_tuple().unwrap();
            rows.entry(key.into()).or_default().insert(cell.into(), show(&hex::decode(bytes).unwrap()));
        }
        rows
    }
}

fn random_transactions(random: &mut Rng) -> String {
    let seeding = format!("SELECT setseed({});", random.f64());
    let transactions = (0..200).map(|_| {
        let statements = (0..random.usize(1..5))
            .map(|_| SOURCES[random.usize(..SOURCES.len())].random_statement(random))
            .map(|statement| format!("CALL unless_duplicate($${statement}$$);"))
            .join("\n");
        format!("BEGIN; {statements} {};\n", if random.u8(..6) == 0 { "ROLLBACK" } else { "COMMIT" })
    });
    seeding + &transactions.collect::<String>()
}

struct Postgres {
    folder: TempDir,
    port: String,
}

impl Postgres {
    fn start() -> Postgres {
        // Below the ports that Linux hands out, or a connection could take it while `initdb` runs.
        let port = (25432..25500).find(|&port| TcpListener::bind(("127.0.0.1", port)).is_ok()).unwrap().to_string();
        let database = Postgres { folder: TempDir::new().unwrap(), port };
        // PostgreSQL refuses to run as root.
        if database.folder.path().metadata().unwrap().uid() == 0 {
            std::os::unix::fs::chown(&database.folder, Some(NOBODY), Some(NOBODY)).unwrap();
        }
        // It inherits the pipes of the other tests' Kafka clients, and counts them among its files.
        let settings = "-h 127.0.0.1 -k '' -c wal_level=logical -c fsync=off -c timezone=Asia/Shanghai -c max_files_per_process=8000";
        succeed(
            database
                .program("initdb")
                .args(["-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync"])
                .arg("-Upostgres"),
            "",
        );
        succeed(database.program("pg_ctl").args(["start", "-l", "log", "-o", settings]), "");
        database
    }

    fn program(&self, name: &str) -> Command {
        let versions = std::fs::read_dir("/usr/lib/postgresql").expect("Debian's postgresql must be installed");
        let programs = versions.map(|version| version.unwrap().path().join("bin"));
        let owner = self.folder.path().metadata().unwrap();
        let mut command = Command::new(programs.filter(|bin| bin.join("initdb").exists()).max().unwrap().join(name));
        command.current_dir(&self.folder).uid(owner.uid()).gid(owner.gid()).env_clear();
        command.envs([("PGDATA", "data"), ("PGHOST", "127.0.0.1"), ("PGPORT", &self.port), ("PGUSER", "postgres")]);
        command
    }

    /// Returns the rows, with tabs between their values.
    fn run(&self, sql: &str) -> String {
        succeed(self.program("psql").args(["-XqAt", "-F", "\t", "-v", "ON_ERROR_STOP=1"]), sql)
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        if std::thread::panicking() {
            println!("{}", std::fs::read_to_string(self.folder.path().join("log")).unwrap_or_default());
        }
        let _ = self.program("pg_ctl").args(["stop", "-m", "immediate"]).output();
    }
}

fn succeed(command: &mut Command, input: &str) -> String {
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    // A program that stops reading has failed, and says why below.
    let _ = child.stdin.take().unwrap().write_all(input.as_bytes());
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

struct Debezium {
    child: Child,
    markers: Topic,
}

impl Debezium {
    fn start(database: &Postgres, prefix: &str) -> Debezium {
        let markers = Topic::named(&format!("{prefix}.public.markers"), 1);
        let mut command = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/stack"));
        command.args(["java", "debezium", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-Xmx300m"]);
        command.args(["-Dorg.slf4j.simpleLogger.defaultLogLevel=error", "Capture", BROKER, &database.port, prefix]);
        Debezium { child: command.stdin(Stdio::piped()).spawn().unwrap(), markers }
    }

    /// Waits until Kafka has every change so far.
    fn catch_up(&mut self, database: &Postgres) {
        // The first marker can overtake others of its batch. The second is in a later one.
        for _ in 0..2 {
            let count: i64 = database.run("INSERT INTO markers DEFAULT VALUES RETURNING id").trim().parse().unwrap();
            wait_until("Debezium's marker", || {
                assert_eq!(self.child.try_wait().unwrap(), None, "Debezium has exited");
                self.markers.ends()[0] >= count
            });
        }
    }
}

impl Drop for Debezium {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

#[test]
fn hbase_equals_postgresql_after_random_sql_and_a_kill() {
    let seed = std::env::var("SEED").map_or_else(|_| fastrand::u64(..), |seed| seed.parse().unwrap());
    println!("SEED={seed} repeats this run's SQL");
    let mut random = Rng::with_seed(seed);
    let (database, prefix) = (Postgres::start(), unique("shop"));
    let creations = SOURCES.iter().map(Source::creation).join("\n");
    database.run(&format!("SELECT setseed({}); {PREPARATION} {creations}", random.f64()));

    let topics = SOURCES.map(|source| Topic::named(&format!("{prefix}.public.{}", source.name), source.partitions));
    let table = |source: &Source| format!("{prefix}_{}", source.name);
    let entries = SOURCES.iter().zip(&topics).map(|(source, topic)| {
        entry(&topic.name, &table(source), &format!("family = 'd'\ncreate = {{}}\n{}", source.entry))
    });
    // The group waits this long for the killed member.
    let session = "[kafka.properties]\n'session.timeout.ms' = '6000'\n";
    let setup = Setup::new(RPC, &format!("{session}{}", entries.format("")));
    let mut debezium = Debezium::start(&database, &prefix);
    let first = setup.start();
    let wait_for_sink = || topics.iter().for_each(|topic| topic.wait_for_commit_of_all(&setup.group));
    debezium.catch_up(&database);
    database.run(&random_transactions(&mut random));
    debezium.catch_up(&database);
    wait_for_sink();

    let written = || first.metric("hbase_sink_rows_written_total", "");
    let (before, transactions) = (written(), random_transactions(&mut random));
    std::thread::scope(|scope| {
        scope.spawn(|| database.run(&transactions));
        wait_until("writes to interrupt", || written() > before);
        first.signal("KILL");
    });
    let _second = setup.start();
    database.run(&random_transactions(&mut random));
    debezium.catch_up(&database);
    wait_for_sink();

    for source in &SOURCES {
        let rows = source.rows(&database);
        assert!(rows.len() > 20, "{} has too few rows to prove anything", source.name);
        assert_table(&table(source), &rows);
    }
    let records = topics[0].read(0);
    let values = records.iter().filter_map(|record| record.payload()).map(String::from_utf8_lossy).join("\n");
    for expected in [r#""op":"r""#, r#""op":"c""#, r#""op":"u""#, r#""op":"d""#, UNCHANGED] {
        assert!(values.contains(expected), "no record has {expected}");
    }
}
