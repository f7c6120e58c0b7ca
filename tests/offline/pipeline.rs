//! The real decoding, mapping and merging, in front of the model of HBase.

use std::sync::Arc;

use hbase_sink::changelog::Record;

use hbase_sink::config::Config;
use hbase_sink::mapping::{Mapper, NoDimensions, Route};
use hbase_sink::partition::{Chunk, Flush, Indexed, Partition};

use crate::support::hbase::Table;
use crate::support::model::{ModelHBase, RowWrite};
use crate::support::records::Input;
use crate::support::sink::entry;

pub const SERVERS: &str = "[kafka]\nbrokers = 'kafka'\n[hbase]\nservers = 'hbase'\n";

/// The route of the topic `t`.
pub fn route(entries: &str) -> Arc<Route> {
    let config = Config::parse(&format!("{SERVERS}{entries}")).unwrap_or_else(|error| panic!("{entries}\n{error}"));
    config.plans(["t"]).remove("t").map(Result::unwrap).or(config.window_plans().pop()).unwrap().route
}

pub fn chunk<'a>(partition: usize, records: impl IntoIterator<Item = (i64, &'a Input)>) -> Chunk {
    let mut chunk = Chunk::default();
    for (offset, input) in records {
        chunk.push(
            &Record {
                partition: partition as i32,
                offset,
                key: input.key.as_deref(),
                value: input.value.as_deref(),
                ..Record::default()
            },
            Vec::new(),
        );
    }
    chunk
}

/// In the three stages that must each be acknowledged before the next: notes in the index, rows, and the index.
pub fn row_writes(flush: &mut Flush, route: &Route, hbase: &ModelHBase, cache_capacity: usize) -> [Vec<RowWrite>; 3] {
    let mut indexed = Indexed::new();
    for (index, keys) in flush.index_keys() {
        let cells = keys.into_iter().flat_map(|key| hbase.get(&route.targets[index].table.to_string(), key));
        cells.for_each(|cell| indexed.entry((index, cell.row.to_vec())).or_default().push(cell.value.to_vec()));
    }
    let notes = flush.follow_moves(&indexed, &route.targets);
    let batches = flush.batches(&route.targets, &vec![false; route.targets.len()], cache_capacity);
    let (indexes, rows) = batches.into_iter().partition(|batch| route.is_index(batch.rows[0].target()));
    [notes, rows, indexes]
        .map(|stage| stage.iter().flat_map(|batch| batch.rows.iter().map(|row| RowWrite::of(batch, row))).collect())
}

pub struct Pipeline {
    pub partition: Partition,
    pub hbase: ModelHBase,
    pub route: Arc<Route>,
    pub now: i64,
    mapper: Mapper,
}

impl Pipeline {
    /// For one entry, given without its `name` and `table`.
    pub fn new(keys: &str) -> Pipeline {
        let (route, now) = (route(&entry("t", "t", keys)), 1_700_000_000_000);
        Pipeline {
            partition: Partition::new(0, None, &route.on_error, now),
            hbase: ModelHBase::default(),
            route,
            now,
            mapper: Mapper::default(),
        }
    }

    /// As from the entry's registry, with ids that count from 0.
    pub fn learn(&self, schemas: &[&str]) {
        let known = self.route.mappings[0].decoding.avro.as_ref().unwrap();
        (0..).zip(schemas).for_each(|(id, schema)| known.learn(id, &[schema.to_string()]));
    }

    /// Writes the records in one flush, as soon after the last as the clock allows.
    pub fn flush(&mut self, records: &[Input]) {
        let mapped = chunk(0, (self.partition.read_offset()..).zip(records)).map(
            &self.route,
            &mut self.mapper,
            &mut NoDimensions,
        );
        self.partition.accept(mapped, self.now, |_| {});
        let commit = self.partition.begin_commit(self.now);
        self.partition.finish_commit(commit, self.now);
        self.now += self.partition.flush_delay(self.now).unwrap_or(0);
        if let Some(mut flush) = self.partition.start_flush(self.now) {
            row_writes(&mut flush, &self.route, &self.hbase, 1 << 20)
                .into_iter()
                .flatten()
                .for_each(|write| self.hbase.write(write));
            self.partition.finish_flush(flush.into_receipt());
        }
    }

    pub fn table(&self) -> Table {
        self.hbase.scan("t")
    }

    pub fn halt(&self) -> Option<(i64, String)> {
        self.partition.halted().map(|halt| (halt.offset, halt.reason.to_string()))
    }
}
