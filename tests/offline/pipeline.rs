//! The real decoding, mapping and merging, in front of the model of HBase.

use std::sync::Arc;

use hbase_sink::changelog::Record;
use hbase_sink::config::Config;
use hbase_sink::mapping::{Mapper, NoDimensions, Route};
use hbase_sink::partition::{Chunk, Flush, Partition};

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

pub fn chunk<'a>(records: impl IntoIterator<Item = (i64, &'a Input)>) -> Chunk {
    let mut chunk = Chunk::default();
    for (offset, input) in records {
        chunk.push(
            &Record { offset, key: input.key.as_deref(), value: input.value.as_deref(), ..Record::default() },
            Vec::new(),
        );
    }
    chunk
}

/// Those of the index come last.
pub fn row_writes(flush: &mut Flush, route: &Route, hbase: &ModelHBase, cache_capacity: usize) -> Vec<RowWrite> {
    let read = |(index, keys): (usize, Vec<&[u8]>)| {
        let table = route.targets[index].table.to_string();
        keys.into_iter()
            .filter_map(|key| Some(((index, key.to_vec()), hbase.get(&table, key).first()?.value.to_vec())))
            .collect::<Vec<_>>()
    };
    flush.follow_moves(flush.index_keys().into_iter().flat_map(read).collect());
    let batches = flush.batches(&route.targets, &vec![false; route.targets.len()], cache_capacity);
    batches.iter().flat_map(|batch| batch.rows.iter().map(|row| RowWrite::of(batch, row))).collect()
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

    /// Writes the records in one flush, as soon after the last as the clock allows.
    pub fn flush(&mut self, records: &[Input]) {
        let mapped =
            chunk((self.partition.read_offset()..).zip(records)).map(&self.route, &mut self.mapper, &mut NoDimensions);
        self.partition.accept(mapped, self.now, |_| {});
        let commit = self.partition.begin_commit(self.now);
        self.partition.finish_commit(commit, self.now);
        self.now += self.partition.flush_delay(self.now).unwrap_or(0);
        if let Some(mut flush) = self.partition.start_flush(self.now) {
            row_writes(&mut flush, &self.route, &self.hbase, 1 << 20)
                .into_iter()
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
