//! What a topic's newest records would do.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::findings::Findings;
use crate::bad_record::BadRecord;
use crate::changelog::{Op, Origin, Record, Skip};
use crate::clients::Clients;
use crate::config::nearest;
use crate::edit::RowEdit;
use crate::json::{self, Object};
use crate::kafka::TopicInfo;
use crate::mapping::{Dimensions, Mapper, Mapping, Route};
use crate::partition::Chunk;
use crate::reader::Reader;
use crate::window::Verdict;

const RECORDS: i64 = 2000;

#[derive(Default)]
pub(super) struct Sample {
    partitions: i32,
    records: usize,
    /// Where each is, and why.
    bad: Vec<(i32, i64, BadRecord)>,
    pub(super) fields: BTreeSet<String>,
    pub(super) rows: Vec<SampledRow>,
    /// Debezium's converter puts a column's default in place of a null.
    replaces_nulls: bool,
    has_update: bool,
    has_update_without_document: bool,
}

/// One upsert.
pub(super) struct SampledRow {
    pub(super) partition: i32,
    pub(super) record_key: Option<Vec<u8>>,
    pub(super) edit: RowEdit,
}

impl Sample {
    pub(super) fn take(clients: &Clients, reader: &Reader, topic: &TopicInfo) -> anyhow::Result<Sample> {
        let (route, mut sample) = (&reader.plan.route, Sample { partitions: topic.partitions, ..Sample::default() });
        for chunk in clients.sample(&route.topic, topic, RECORDS)? {
            if route.mappings[0].window.is_some() {
                let events = clients.runtime.block_on(reader.events(&chunk, crate::daemon::now()))?;
                let bad = |(record, verdict): (Record<'_>, _)| {
                    if let Verdict::Bad(reason) = verdict {
                        Some((record.partition, record.offset, reason))
                    } else {
                        None
                    }
                };
                sample.bad.extend(chunk.records().zip(events.verdicts).filter_map(bad));
            } else {
                let pass = |dimensions: &mut dyn Dimensions| {
                    reader.with_mapper(|mapper| Sample::map(&chunk, route, mapper, dimensions))
                };
                let mapped = clients.runtime.block_on(reader.attempt(&chunk, pass))?;
                sample.bad.extend(mapped.bad);
                sample.rows.extend(mapped.rows);
            }
            sample.records += chunk.records().count();
            reader.with_mapper(|mapper| {
                chunk.records().for_each(|record| {
                    route.mappings.iter().for_each(|mapping| sample.look_into(mapper, mapping, &record))
                })
            });
        }
        Ok(sample)
    }

    fn map(chunk: &Chunk, route: &Route, mapper: &mut Mapper, dimensions: &mut dyn Dimensions) -> Sample {
        let mut sample = Sample::default();
        for record in chunk.records() {
            let mut edits = Vec::new();
            sample.bad.extend(
                mapper
                    .map(route, &record, dimensions, &mut edits)
                    .err()
                    .map(|reason| (record.partition, record.offset, reason)),
            );
            let upserts = edits.into_iter().flat_map(RowEdit::alone).filter(RowEdit::has_cells);
            sample.rows.extend(upserts.map(|edit| SampledRow {
                partition: record.partition,
                record_key: record.key.map(Vec::from),
                edit,
            }));
        }
        sample
    }

    fn look_into(&mut self, mapper: &mut Mapper, mapping: &Mapping, record: &Record<'_>) {
        let decoded = mapper.decode(mapping, record);
        self.has_update_without_document |= matches!(decoded, Ok(Err(Skip::DocumentGone)));
        let Ok(Ok(decoded)) = decoded else { return };
        for change in decoded.changes().iter().filter(|change| !change.after.is_empty()) {
            self.has_update |= change.op == Op::Update;
            self.fields.extend(change.after.iter().chain(change.key.fields()).map(|field| field.name.to_string()));
            // The setting also shows in this field, whose own default is "false".
            if let Origin::DebeziumSource(source) = change.origin
                && !self.replaces_nulls
                && json::parse::<Object<'_>>(source).is_ok_and(|source| {
                    source.get("snapshot") == Some("\"false\"") && source.get("connector") != Some("\"mongodb\"")
                })
            {
                self.replaces_nulls = record.value.is_some_and(may_have_defaults);
            }
        }
    }

    pub(super) fn report(&self, route: &Route, findings: &mut Findings) {
        let Sample { partitions, records, fields, .. } = self;
        let topic = &route.topic;
        match self.bad.first() {
            Some((partition, offset, reason)) => findings.error(format!("topic {topic}: {} of {records} sampled records are bad. The first is partition {partition} offset {offset}: {reason}", self.bad.len())),
            None => findings.ok(format!("topic {topic}: {partitions} partition(s), and {records} sampled records apply")),
        }
        for absent in route
            .mappings
            .iter()
            .flat_map(|mapping| mapping.named_fields())
            .filter(|&name| !fields.is_empty() && !fields.contains(name))
            .unique()
        {
            let nearest = nearest(absent, fields.iter().map(String::as_str));
            findings
                .warn(format!("topic {topic}: no sampled record has the field {absent:?}. The nearest is {nearest:?}"));
        }
        if self.has_update_without_document && !self.has_update {
            findings.warn(format!("topic {topic}: no sampled update has its document, so all are skipped. Set capture.mode=change_streams_update_full in the connector"));
        }
        if self.replaces_nulls {
            findings.warn(format!("topic {topic}: a NULL in a column that has a DEFAULT arrives as that default. Set replace.null.with.default=false in Debezium's converter"));
        }
    }
}

/// False only where the record's schema shows that no nullable column has a default.
fn may_have_defaults(value: &[u8]) -> bool {
    let record: serde_json::Value = serde_json::from_slice(value).unwrap_or_default();
    let after =
        record["schema"]["fields"].as_array().and_then(|images| images.iter().find(|image| image["field"] == "after"));
    after
        .and_then(|after| after["fields"].as_array())
        .is_none_or(|columns| columns.iter().any(|column| column["optional"] == true && !column["default"].is_null()))
}
