use std::collections::BTreeSet;

use anyhow::bail;
use clap::Args;
use serde::Serialize;

use super::ConfigFile;
use super::output::{print_json, print_line};
use crate::changelog::{Decoded, Decoder, Key, Record};
use crate::config::Config;
use crate::edit::Target;
use crate::hbase::{self, Store};
use crate::kafka::{Inspector, TopicInfo};
use crate::mapping::{Mapper, OnError, Route};

/// So many of the newest records, from each of so many partitions.
const SAMPLE_RECORDS: usize = 200;
const SAMPLE_PARTITIONS: usize = 3;

/// Report every mistake in the configuration. Then try Kafka, HBase and a sample of each topic
///
/// Nothing is created, written or committed.
#[derive(Args)]
pub(super) struct Check {
    #[command(flatten)]
    file: ConfigFile,
    /// Only read the configuration
    #[arg(long)]
    offline: bool,
    /// Only try this topic
    #[arg(long, value_name = "NAME")]
    topic: Option<String>,
    /// Print one JSON object a finding
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Level {
    Ok,
    Warning,
    Error,
}

#[derive(Serialize)]
struct Finding {
    level: Level,
    message: String,
}

struct Findings {
    json: bool,
    errors: usize,
}

impl Findings {
    fn add(&mut self, level: Level, message: String) -> std::io::Result<()> {
        self.errors += usize::from(level == Level::Error);
        match level {
            _ if self.json => print_json(&Finding { level, message }),
            Level::Ok => print_line(format_args!("ok       {message}")),
            Level::Warning => print_line(format_args!("WARNING  {message}")),
            Level::Error => print_line(format_args!("ERROR    {message}")),
        }
    }
}

impl Check {
    pub(super) fn execute(self) -> anyhow::Result<()> {
        let config = self.file.load()?;
        let mut findings = Findings { json: self.json, errors: 0 };
        findings.add(Level::Ok, format!("the configuration has {} valid entries", config.entries.len()))?;
        if !self.offline {
            self.try_servers(&config, &mut findings)?;
        }
        if findings.errors > 0 {
            bail!("{} check(s) failed", findings.errors);
        }
        Ok(())
    }

    fn try_servers(&self, config: &Config, findings: &mut Findings) -> anyhow::Result<()> {
        let (kafka, store) = (Inspector::new(&config.kafka)?, hbase::open(&config.hbase));
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let catalog = match kafka.catalog(config) {
            Ok(catalog) => Some(catalog),
            Err(trouble) => findings.add(Level::Error, trouble.to_string()).map(|()| None)?,
        };
        let existing = catalog.iter().flatten().map(|(topic, _)| topic.as_str());
        let mut plans = config.plans(existing.chain(config.named_topics()));
        plans.retain(|topic, _| self.topic.as_ref().is_none_or(|only| only == topic));
        if plans.is_empty() {
            findings.add(Level::Error, "no topic matches an entry".into())?;
        }
        for (topic, plan) in plans {
            let route = match plan {
                Ok(plan) => plan.route,
                Err(problem) => {
                    findings.add(Level::Error, problem.to_string())?;
                    continue;
                }
            };
            match catalog.as_ref().map(|catalog| catalog.get(&topic)) {
                Some(Some(info)) => check_topic(&kafka, &route, info, findings)?,
                Some(None) => {
                    findings.add(Level::Error, format!("topic {topic} does not exist, or the sink may not see it"))?
                }
                None => {}
            }
            route.targets.iter().try_for_each(|target| runtime.block_on(check_table(&*store, target, findings)))?;
        }
        Ok(())
    }
}

async fn check_table(store: &dyn Store, target: &Target, findings: &mut Findings) -> std::io::Result<()> {
    let table = &target.table;
    match store.describe(table).await {
        Ok(Some(_)) if store.may_write(table, &target.layout).await == Some(false) => {
            findings.add(Level::Error, format!("table {table}: access is denied. Grant WRITE to the sink's HBase user"))
        }
        Ok(None) if target.create.is_some() => findings.add(Level::Ok, format!("table {table} will be created")),
        seen => match seen.and_then(|info| hbase::judge(target, info.as_ref())) {
            Ok(advice) if advice.is_empty() => findings.add(Level::Ok, format!("table {table} is fit")),
            Ok(advice) => advice.into_iter().try_for_each(|advice| findings.add(Level::Warning, advice)),
            Err(trouble) => findings.add(Level::Error, format!("table {table}: {trouble}")),
        },
    }
}

fn check_topic(kafka: &Inspector, route: &Route, info: &TopicInfo, findings: &mut Findings) -> anyhow::Result<()> {
    let topic = &route.topic;
    if let OnError::DeadLetter { topic: dead, .. } = &route.on_error
        && kafka.describe(&[dead])?.is_empty()
    {
        findings.add(
            Level::Warning,
            format!("dead-letter topic {dead} does not exist. Create it before the first bad record"),
        )?;
    }

    let partitions: Vec<_> = info.partition_ids(topic).collect();
    let (beginnings, ends) = (kafka.beginnings(&partitions)?, kafka.ends(&partitions)?);
    let mut sample = Sample::default();
    for id in partitions.iter().filter(|id| beginnings.get(id) < ends.get(id)).take(SAMPLE_PARTITIONS) {
        let first = (ends[id] - SAMPLE_RECORDS as i64).max(beginnings.get(id).copied().unwrap_or(0));
        kafka.read(id, Some(first), SAMPLE_RECORDS, |record| {
            sample.add(route, record);
            Ok(())
        })?;
    }

    let Sample { records, bad, first_bad, fields, .. } = sample;
    match first_bad {
        Some(first) => findings.add(
            Level::Error,
            format!("topic {topic}: {bad} of {records} sampled records are bad. The first is {first}"),
        )?,
        None => findings.add(
            Level::Ok,
            format!("topic {topic}: {} partition(s), and {records} sampled records apply", info.partitions),
        )?,
    }
    let named =
        route.mappings.iter().flat_map(|mapping| (0..mapping.slots.count()).map(|slot| mapping.slots.name(slot)));
    for absent in named.filter(|&name| !fields.is_empty() && !fields.contains(name)).collect::<BTreeSet<_>>() {
        let nearest = crate::config::nearest(absent, fields.iter().map(String::as_str));
        findings.add(
            Level::Warning,
            format!("topic {topic}: no sampled record has the field {absent:?}. The nearest is {nearest:?}"),
        )?;
    }
    Ok(())
}

#[derive(Default)]
struct Sample {
    mapper: Mapper,
    decoder: Decoder,
    records: usize,
    bad: usize,
    first_bad: Option<String>,
    fields: BTreeSet<String>,
}

impl Sample {
    fn add(&mut self, route: &Route, record: &Record<'_>) {
        self.records += 1;
        if let Err(reason) = self.mapper.map(route, record, &mut Vec::new()) {
            self.bad += 1;
            self.first_bad
                .get_or_insert_with(|| format!("partition {} offset {}: {reason}", record.partition, record.offset));
        }
        for mapping in &route.mappings {
            if let Ok(Decoded::Change(change)) = self.decoder.decode(mapping.format, record)
                && !change.after.is_empty()
            {
                let key = if let Key::Fields(key) = &change.key { &key[..] } else { &[] };
                self.fields.extend(change.after.iter().chain(key).map(|field| field.name.to_string()));
            }
        }
    }
}
