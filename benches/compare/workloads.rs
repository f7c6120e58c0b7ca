//! What is timed from a backlog to its end.

use crate::formats::Format;
use crate::layouts::Layout;
use crate::support::hbase::{RPC, THRIFT};
use crate::traffic::{Pattern, Shape, Traffic};

#[derive(Clone, Copy)]
pub struct Workload {
    pub name: &'static str,
    pub traffic: Traffic,
    pub layout: Layout,
    pub transport: &'static str,
    pub extra: &'static str,
    pub command: &'static [&'static str],
    /// The settings that Flink is tried with, if it is.
    pub flink: Option<&'static str>,
}

pub fn all(events: usize) -> Vec<Workload> {
    let updates = Traffic::updates(events);
    let snapshot = Traffic { pattern: Pattern::Snapshot, ..updates };
    let headline = Workload {
        name: "updates",
        traffic: updates,
        layout: Layout::FlinkColumns,
        transport: RPC,
        extra: "",
        command: &["run", "--until-end"],
        flink: Some("2:1000,1:100000,2:100000,2:500000"),
    };
    let alone = |name, traffic| Workload { name, traffic, flink: None, ..headline };
    let in_format = |name, format| alone(name, Traffic { format, ..updates });
    let appended = Traffic { format: Format::Json, ..snapshot };
    let widened = |name, traffic: Traffic, cached| Workload {
        name,
        traffic: Traffic { events: if cached { events } else { events / 4 }, ..traffic },
        layout: Layout::Widened { cached },
        // With 1,000 lookups in flight it is no faster, and at times its job fails.
        flink: Some(if cached { "2:1000,2:500000,2:100000:100" } else { "4:100000,2:100000:100" }),
        ..headline
    };
    vec![
        headline,
        Workload { name: "sole-writer", extra: "sole_writer = true", ..headline },
        Workload { name: "schema", traffic: Traffic { format: Format::WithSchema, ..updates }, ..headline },
        Workload { name: "snapshot", traffic: snapshot, ..headline },
        Workload { name: "backfill", traffic: snapshot, command: &["backfill"], ..headline },
        widened("lookup", updates, false),
        widened("lookup-cached", updates, true),
        widened("lookup-appends", appended, false),
        widened("lookup-appends-cached", appended, true),
        Workload {
            name: "window",
            traffic: Traffic { pattern: Pattern::Clicks, shape: Shape::Click, ..appended },
            layout: Layout::Windowed,
            flink: Some("1:1000,2:1000,2:100000"),
            ..headline
        },
        Workload { command: &["verify"], ..alone("verify", updates) },
        Workload { command: &["verify"], ..alone("verify-snapshot", snapshot) },
        Workload { transport: THRIFT, ..alone("thrift", updates) },
        Workload { layout: Layout::TextFamily, ..alone("family-text", updates) },
        Workload { layout: Layout::ComputedKey, ..alone("computed-key", updates) },
        Workload {
            layout: Layout::TextFamily,
            ..alone("sparse", Traffic { shape: Shape::Sparse, events: events / 4, ..updates })
        },
        alone("large-values", Traffic { shape: Shape::Large, events: events / 400, ..snapshot }),
        alone("hot-row", Traffic { pattern: Pattern::HotRow, ..updates }),
        alone("spread", Traffic { pattern: Pattern::Spread, ..updates }),
        alone("one-partition", Traffic { partitions: 1, ..updates }),
        alone("200-topics", Traffic { topics: 200, partitions: 1, ..updates }),
        alone("tenth", Traffic { events: events / 10, ..updates }),
        in_format("avro", Format::Avro),
        in_format("mongodb", Format::Mongo),
        in_format("flat", Format::Flat),
        in_format("canal", Format::Canal),
        in_format("maxwell", Format::Maxwell),
        in_format("ogg", Format::Ogg),
        in_format("upsert", Format::Upsert),
        Workload { layout: Layout::MovingKey, ..in_format("index", Format::Upsert) },
    ]
}
