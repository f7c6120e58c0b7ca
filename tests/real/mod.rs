//! Tests of the binary against real Kafka and HBase. They share the servers, so none of them stops one.

mod avro;
mod backfill;
mod cases;
mod check;
mod commands;
mod commits;
mod dead_letters;
mod debezium;
mod expressions;
mod flink;
mod group;
mod init;
mod lookups;
mod monitoring;
mod offsets;
mod reload;
mod service;
mod tables;
mod topics;
mod verify;
mod windows;

use crate::support::hbase::{self, Table, assert_table, table};
use crate::support::kafka::Topic;
use crate::support::records::{Input, create};
use crate::support::sink::{Setup, entry};

/// A topic, a table with the family `d`, and an entry between them.
struct Job {
    topic: Topic,
    table: String,
    setup: Setup,
}

impl Job {
    /// `rest` follows the entry's `family`.
    fn new(transport: &str, partitions: i32, rest: &str) -> Job {
        let job =
            Job { topic: Topic::new(partitions), table: hbase::create_table("d"), setup: Setup::new(transport, "") };
        job.configure(transport, rest);
        job
    }

    fn configure(&self, transport: &str, rest: &str) {
        self.setup.write(transport, &entry(&self.topic.name, &self.table, &format!("family = 'd'\n{rest}")));
    }

    fn wait_for_commit(&self) {
        self.topic.wait_for_commit_of_all(&self.setup.group);
    }

    fn committed(&self) -> Vec<i64> {
        self.topic.committed(&self.setup.group)
    }

    #[track_caller]
    fn assert_rows(&self, rows: &str) {
        assert_table(&self.table, &table(rows));
    }

    #[track_caller]
    fn assert_ids(&self, ids: impl IntoIterator<Item = i64>) {
        assert_table(&self.table, &rows_of(ids));
    }
}

/// Inserts of rows that hold just their id.
fn creates(ids: impl IntoIterator<Item = i64>) -> Vec<Input> {
    ids.into_iter().map(|id| create(id, "")).collect()
}

fn rows_of(ids: impl IntoIterator<Item = i64>) -> Table {
    ids.into_iter().map(|id| (id.to_string(), [("d:id".to_owned(), id.to_string())].into())).collect()
}
