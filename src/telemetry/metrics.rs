//! Every metric's name and meaning.

use std::collections::BTreeMap;
use std::time::Duration;

use metrics::{
    Counter, Gauge, Histogram, counter, describe_counter, describe_gauge, describe_histogram, gauge, histogram,
};
use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusHandle};

use super::status::{State, Status};
use crate::changelog::Skip;
use crate::edit::TableName;
use crate::mapping::Effect;
use crate::partition::Outcome;
use crate::trouble::Cause;
use crate::window::Counts;

const RECORDS: &str = "hbase_sink_records_total";
const ROWS: &str = "hbase_sink_rows_written_total";
const CELLS: &str = "hbase_sink_cells_written_total";
const SERVER_ROWS: &str = "hbase_sink_server_rows_written_total";
const FLUSH_TIME: &str = "hbase_sink_flush_duration_seconds";
const RETRIES: &str = "hbase_sink_retries_total";
const ERRORS: &str = "hbase_sink_errors_total";
const HALTS: &str = "hbase_sink_halts_total";
const COMMITS: &str = "hbase_sink_commits_total";
const REBALANCES: &str = "hbase_sink_rebalances_total";

const LATE: &str = "hbase_sink_late_records_total";
const LOOKUPS: &str = "hbase_sink_lookups_total";
const EMPTY_LOOKUPS: &str = "hbase_sink_lookups_empty_total";
const LOOKUP_ERRORS: &str = "hbase_sink_lookup_errors_total";
const LOOKUP_TIME: &str = "hbase_sink_lookup_duration_seconds";
const BREAKER: &str = "hbase_sink_lookup_breaker_state";

const FLUSH_BUCKETS: [f64; 13] = [0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0, 30.0, 120.0];

pub struct Exporter(PrometheusHandle);

impl Exporter {
    pub fn install() -> Exporter {
        let builder = PrometheusBuilder::new().set_buckets(&FLUSH_BUCKETS).expect("there are buckets");
        let handle = builder.install_recorder().expect("installed once");
        describe_counter!(
            RECORDS,
            "Records read, by outcome: upserted, deleted, dead_lettered, or skipped with a reason"
        );
        describe_counter!(ROWS, "Rows that HBase acknowledged, after merging");
        describe_counter!(CELLS, "Values and delete markers that HBase acknowledged");
        describe_counter!(SERVER_ROWS, "Rows that each region server acknowledged");
        describe_histogram!(FLUSH_TIME, "From a flush's start to its last acknowledgement, retries included");
        describe_counter!(RETRIES, "Attempts to write a topic's records that failed and were repeated");
        describe_counter!(ERRORS, "Errors from Kafka and HBase");
        describe_counter!(HALTS, "Partitions that halted at a record");
        describe_counter!(COMMITS, "Offset commits that Kafka answered");
        describe_counter!(REBALANCES, "Times that the group gave or took partitions");
        describe_counter!(LATE, "Records that came after one of their windows had closed");
        describe_counter!(LOOKUPS, "Lookups, by result: a hit needed no read of its own, and a miss did");
        describe_counter!(EMPTY_LOOKUPS, "Lookups that found no row");
        describe_counter!(LOOKUP_ERRORS, "Reads of a lookup table that failed");
        describe_histogram!(LOOKUP_TIME, "One batch of Gets, or one load of a whole lookup table");
        describe_gauge!(BREAKER, "0 closed, 1 probing, 2 open");
        Exporter(handle)
    }

    /// Histograms keep their samples until this is called.
    pub fn upkeep(&self) {
        self.0.run_upkeep();
    }

    pub fn render(&self, status: &Status) -> String {
        // A recorder cannot drop a series. A fresh one shows just the partitions that are owned now.
        let recorder = PrometheusBuilder::new().build_recorder();
        metrics::with_local_recorder(&recorder, || record_gauges(status));
        self.0.render() + &recorder.handle().render()
    }
}

fn record_gauges(status: &Status) {
    let set = |name: &'static str, help: &'static str, labels: &[(&'static str, String)], value: f64| {
        describe_gauge!(name, help);
        gauge!(name, &labels.to_vec()).set(value);
    };
    set("hbase_sink_build_info", "Always 1", &[("version", env!("CARGO_PKG_VERSION").into())], 1.0);
    set("hbase_sink_ready", "1 if /readyz answers 200", &[], status.complaints().next().is_none().into());
    set(
        "hbase_sink_buffer_bytes",
        "Memory of records that are read and not yet written",
        &[],
        status.buffer_bytes as f64,
    );
    set("hbase_sink_buffer_limit_bytes", "The share of max_memory for them", &[], status.buffer_limit_bytes as f64);

    set(
        "hbase_sink_config_outdated",
        "1 if the last reload failed, or needs a restart",
        &[],
        status.reload_problem.is_some().into(),
    );
    for window in &status.windows {
        let labels = [("topic", window.topic.clone()), ("table", window.table.clone())];
        for state in State::ALL {
            let labels = [&labels[..], &[("state", state.label().into())]].concat();
            set(
                "hbase_sink_window_state",
                "1 for the state that a windowed entry is in",
                &labels,
                (window.state == state).into(),
            );
        }
        if let Some(millis) = window.watermark {
            set(
                "hbase_sink_watermark_seconds",
                "Windows that end by this event time close",
                &labels,
                millis as f64 / 1000.0,
            );
        }
        if window.leads {
            set(
                "hbase_sink_open_windows",
                "Windows that have a record and are not closed",
                &labels,
                window.open_windows as f64,
            );
            set("hbase_sink_window_bytes", "Memory of a windowed entry's state", &labels, window.bytes as f64);
            set(
                "hbase_sink_window_lag_records",
                "Offsets that a windowed entry has yet to read",
                &labels,
                window.lag_records as f64,
            );
        }
    }
    for (table, regions, share) in super::heat::shares() {
        let labels = [("table", table.to_string())];
        set("hbase_sink_regions", "Regions of a table that was written lately", &labels, regions as f64);
        set(
            "hbase_sink_hottest_region_share",
            "The share of the last minutes' rows that went to one region",
            &labels,
            share,
        );
    }
    let mut by_topic = BTreeMap::<&str, Vec<_>>::new();
    for partition in &status.partitions {
        by_topic.entry(&partition.topic).or_default().push(partition);
        let labels = [("topic", partition.topic.clone()), ("partition", partition.partition.to_string())];
        if let Some(lag) = partition.lag_records {
            set(
                "hbase_sink_lag_records",
                "Offsets between the last one written and the partition's end",
                &labels,
                lag as f64,
            );
        }
        set(
            "hbase_sink_lag_seconds",
            "Age of the oldest record that is not yet written",
            &labels,
            partition.lag_seconds,
        );
    }
    for (topic, partitions) in by_topic {
        let label = || ("topic", topic.to_owned());
        for state in State::ALL {
            let count = partitions.iter().filter(|partition| partition.state == state).count();
            set(
                "hbase_sink_partitions",
                "Owned partitions, by state",
                &[label(), ("state", state.label().into())],
                count as f64,
            );
        }
        let ahead = partitions.iter().map(|partition| partition.clock_ahead_seconds).fold(0.0, f64::max);
        set(
            "hbase_sink_clock_ahead_seconds",
            "How far timestamps run ahead of this machine's clock; 0 if healthy",
            &[label()],
            ahead,
        );
        let changed = status.changed_mappings.iter().any(|changed| changed == topic);
        set(
            "hbase_sink_mapping_changed",
            "1 if older rows were written under another mapping",
            &[label()],
            changed.into(),
        );
    }
}

/// Registered ahead, since it is touched for every record.
pub struct RecordCounters {
    topic: String,
    upserted: Counter,
    deleted: Counter,
    dead_lettered: Counter,
    skipped: BTreeMap<Skip, Counter>,
    late: Counter,
}

fn records(topic: &str, outcome: &'static str, reason: &'static str) -> Counter {
    counter!(RECORDS, "topic" => topic.to_owned(), "outcome" => outcome, "reason" => reason)
}

impl RecordCounters {
    pub fn new(topic: &str) -> Self {
        let [upserted, deleted, dead_lettered] =
            ["upserted", "deleted", "dead_lettered"].map(|outcome| records(topic, outcome, ""));
        counter!(HALTS, "topic" => topic.to_owned()).increment(0);
        RecordCounters {
            topic: topic.to_owned(),
            upserted,
            deleted,
            dead_lettered,
            skipped: BTreeMap::new(),
            late: Counter::noop(),
        }
    }

    pub fn of_windows(topic: &str, table: &TableName) -> Self {
        RecordCounters {
            late: counter!(LATE, "topic" => topic.to_owned(), "table" => table.to_string()),
            ..RecordCounters::new(topic)
        }
    }
}

impl Counts for RecordCounters {
    fn count_late(&mut self) {
        self.late.increment(1);
    }

    #[inline]
    fn count(&mut self, outcome: Outcome) {
        let counter = match outcome {
            Outcome::Applied(Effect::Upserted) => &self.upserted,
            Outcome::Applied(Effect::Deleted) => &self.deleted,
            Outcome::DeadLettered => &self.dead_lettered,
            Outcome::Applied(Effect::Skipped(reason)) => {
                self.skipped.entry(reason).or_insert_with(|| records(&self.topic, "skipped", reason.label()))
            }
        };
        counter.increment(1);
    }
}

#[derive(Clone, Copy)]
pub enum BreakerState {
    Closed,
    Probing,
    Open,
}

pub struct LookupMetrics {
    hits: Counter,
    misses: Counter,
    empty: Counter,
    errors: Counter,
    time: Histogram,
    breaker: Gauge,
}

impl LookupMetrics {
    pub fn new(table: &TableName) -> Self {
        let labels = [("table", table.to_string())];
        let [hits, misses] =
            ["hit", "miss"].map(|result| counter!(LOOKUPS, "table" => table.to_string(), "result" => result));
        LookupMetrics {
            hits,
            misses,
            empty: counter!(EMPTY_LOOKUPS, &labels),
            errors: counter!(LOOKUP_ERRORS, &labels),
            time: histogram!(LOOKUP_TIME, &labels),
            breaker: gauge!(BREAKER, &labels),
        }
    }

    pub fn answered(&self, hits: usize, misses: usize, empty: usize) {
        self.hits.increment(hits as u64);
        self.misses.increment(misses as u64);
        self.empty.increment(empty as u64);
    }

    pub fn read(&self, time: Duration, succeeded: bool) {
        self.time.record(time);
        self.errors.increment((!succeeded).into());
    }

    pub fn breaker(&self, state: BreakerState) {
        self.breaker.set(state as u8);
    }
}

pub fn written(topic: &str, table: &TableName, rows: usize, cells: usize) {
    let labels = [("topic", topic.to_owned()), ("table", table.to_string())];
    counter!(ROWS, &labels).increment(rows as u64);
    counter!(CELLS, &labels).increment(cells as u64);
}

pub fn written_to_server(server: &str, rows: usize) {
    counter!(SERVER_ROWS, "server" => server.to_owned()).increment(rows as u64);
}

pub fn flushed(topic: &str, time: Duration) {
    histogram!(FLUSH_TIME, "topic" => topic.to_owned()).record(time);
}

pub fn retried(topic: &str, cause: Cause) {
    counter!(RETRIES, "topic" => topic.to_owned(), "cause" => cause.label()).increment(1);
}

pub fn failed(cause: Cause) {
    counter!(ERRORS, "cause" => cause.label()).increment(1);
}

pub fn halted(topic: &str) {
    counter!(HALTS, "topic" => topic.to_owned()).increment(1);
}

pub fn committed() {
    counter!(COMMITS).increment(1);
}

pub fn rebalanced() {
    counter!(REBALANCES).increment(1);
}
