mod cells;
mod findings;
mod row_keys;
mod sample;

use anyhow::ensure;
use clap::Args;
use itertools::Itertools;

use super::ConfigFile;
use crate::clients::Clients;
use crate::config::{Config, Plan};
use crate::edit::Target;
use crate::hbase;
use crate::kafka::{Catalog, missing_topic};
use crate::mapping::Route;
use crate::trouble::{Cause, Trouble};
use findings::Findings;
use sample::Sample;

/// Report every mistake in the configuration. Then try Kafka, HBase and a sample of each topic
///
/// From the sample and the rows that are already stored, it finds what would go wrong in silence. Nothing is created,
/// written or committed. The status is 1 for an error, and 0 for warnings.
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

impl Check {
    pub(super) fn execute(self) -> anyhow::Result<()> {
        let (config, mut findings) = (self.file.load()?, Findings::new(self.json));
        findings.ok(format!(
            "the configuration is valid, with {} entr{}",
            config.entries.len(),
            if config.entries.len() == 1 { "y" } else { "ies" }
        ));
        for entry in &config.entries {
            row_keys::ambiguity(&entry.mapping)
                .into_iter()
                .for_each(|warning| findings.warn(format!("{}: {warning}", entry.place)));
        }
        if !self.offline {
            self.try_servers(config, &mut findings)?;
        }
        let errors = findings.finish()?;
        ensure!(errors == 0, "{errors} check(s) failed");
        Ok(())
    }

    fn try_servers(&self, config: Config, findings: &mut Findings) -> anyhow::Result<()> {
        let clients = Clients::new(config)?;
        let config = &clients.config;
        let catalog = clients.kafka.catalog(config).inspect_err(|trouble| findings.error(trouble)).ok();
        let existing = catalog.iter().flatten().map(|(topic, _)| topic.as_str());
        let windowed = config.window_plans().into_iter().map(|plan| (plan.route.topic.clone(), Ok(plan)));
        let plans = config.plans(existing.chain(config.named_topics())).into_iter().chain(windowed);
        let plans = plans.filter(|(topic, _)| self.topic.as_ref().is_none_or(|only| only == topic)).collect_vec();
        if plans.is_empty() {
            findings.error("no topic matches an entry");
        }
        for (_, plan) in plans {
            match plan {
                Ok(plan) => check_plan(&clients, plan, catalog.as_ref(), findings),
                Err(problem) => findings.error(problem),
            }
        }
        Ok(())
    }
}

fn check_plan(clients: &Clients, plan: Plan, catalog: Option<&Catalog>, findings: &mut Findings) {
    let reader = clients.reader(plan);
    let route = &reader.plan.route;
    for lookup in route.mappings.iter().flat_map(|mapping| &mapping.lookups) {
        match clients.runtime.block_on(clients.store.reader().get(&lookup.table, &lookup.layout, &[b"any"])) {
            Ok(_) => findings.ok(format!("lookup table {} can be read", lookup.table)),
            Err(trouble) => findings.error(format!("lookup table {}: {trouble}", lookup.table)),
        }
    }
    let sample = match catalog.map(|catalog| catalog.get(&route.topic)) {
        Some(Some(topic)) => {
            check_letter_topics(clients, route, findings);
            Sample::take(clients, &reader, topic)
                .inspect_err(|error| findings.error(format!("topic {}: {error:#}", route.topic)))
                .ok()
        }
        Some(None) => {
            findings.error(missing_topic(&route.topic));
            None
        }
        None => None,
    };
    sample.iter().for_each(|sample| sample.report(route, findings));
    for (entry, target) in route.targets.iter().enumerate() {
        let exists = clients.runtime.block_on(check_table(clients, target, findings));
        if let Some(sample) = sample.as_ref().filter(|_| !route.is_index(entry)) {
            clients.runtime.block_on(judge_rows(clients, route, entry, sample, exists, findings));
        }
    }
}

fn check_letter_topics(clients: &Clients, route: &Route, findings: &mut Findings) {
    let late = route.mappings[0].window.as_ref().and_then(|window| window.late_topic.as_deref());
    for topic in route.on_error.topic().into_iter().chain(late).filter(|topic| clients.topic(topic).is_err()) {
        findings.warn(format!("topic {topic} does not exist. Create it before the first record is sent there"));
    }
}

/// Returns whether the table exists and is fit.
async fn check_table(clients: &Clients, target: &Target, findings: &mut Findings) -> bool {
    let table = &target.table;
    let advice = match clients.store.describe(table).await {
        Ok(Some(_)) if clients.store.may_write(table, &target.layout).await == Some(false) => {
            Err(Trouble::new(Cause::AccessDenied, "access is denied. Grant WRITE to the sink's HBase user"))
        }
        Ok(None) if target.create.is_some() => {
            findings.ok(format!("table {table} will be created"));
            return false;
        }
        seen => seen.and_then(|info| hbase::judge(target, info.as_ref())),
    };
    match &advice {
        Ok(advice) if advice.is_empty() => findings.ok(format!("table {table} is fit")),
        Ok(advice) => advice.iter().for_each(|advice| findings.warn(advice)),
        Err(trouble) => findings.error(format!("table {table}: {trouble}")),
    }
    advice.is_ok()
}

async fn judge_rows(
    clients: &Clients,
    route: &Route,
    entry: usize,
    sample: &Sample,
    exists: bool,
    findings: &mut Findings,
) {
    let (mapping, target, store) = (&route.mappings[entry], &route.targets[entry], clients.store.reader());
    let rows = sample.rows.iter().filter(|row| row.edit.target() == entry).collect_vec();
    let planned =
        || target.create.iter().flat_map(|spec| spec.splits.iter().cloned()).chain([Vec::new()]).sorted().collect();
    let starts = if exists { store.region_starts(&target.table).await.unwrap_or_default() } else { planned() };
    let mut warnings = row_keys::judge(&rows, mapping, &starts);
    if exists {
        match cells::judge(store, target, &rows, &sample.fields).await {
            Ok(more) => warnings.extend(more),
            Err(trouble) => warnings.push(format!("its cells cannot be looked at: {trouble}")),
        }
    }
    warnings.into_iter().for_each(|warning| findings.warn(format!("table {}: {warning}", target.table)));
}
