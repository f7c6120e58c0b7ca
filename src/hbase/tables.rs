//! Makes sure that a table is fit to write to, and creates it where an entry asks.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use itertools::Itertools;
use tracing::{info, warn};

use super::{Families, PURGE_DELAY_KEY, PURGE_DELAY_MILLIS, Store, TableInfo};
use crate::edit::{TableName, Target};
use crate::trouble::{Cause, Result, Trouble};

/// How soon a change to a table's settings is noticed, and how soon after an error.
const FRESH: Duration = Duration::from_secs(60);
const FRESH_AFTER_ERROR: Duration = Duration::from_secs(1);

pub struct Tables {
    store: Arc<dyn Store>,
    known: Mutex<HashMap<TableName, Arc<tokio::sync::Mutex<Option<Look>>>>>,
    warned: Mutex<HashSet<String>>,
}

/// The latest look at a table, shared by all its partitions.
#[derive(Clone)]
struct Look {
    at: Instant,
    seen: Result<Option<Arc<TableInfo>>>,
}

impl Tables {
    pub fn new(store: Arc<dyn Store>) -> Self {
        Tables { store, known: Mutex::default(), warned: Mutex::default() }
    }

    /// The table's settings, if they suit the target.
    pub async fn prepare(&self, target: &Target, after_error: bool) -> Result<Arc<TableInfo>> {
        let slot = Arc::clone(self.known.lock().expect("no panics").entry(target.table.clone()).or_default());
        let mut slot = slot.lock().await;
        let max_age = if after_error { FRESH_AFTER_ERROR } else { FRESH };
        let must_create = |look: &Look| matches!(look.seen, Ok(None)) && target.create.is_some();
        // A copy, because this task may be cancelled before it has a newer look to leave.
        let look = match slot.clone() {
            Some(look) if look.at.elapsed() < max_age && !must_create(&look) => look,
            earlier => {
                let seen = match (self.look(target).await, earlier.map(|look| look.seen)) {
                    // Region servers take writes while the master is away.
                    (Err(trouble), Some(Ok(Some(info)))) if !trouble.cause.needs_operator() => Ok(Some(info)),
                    (seen, _) => seen,
                };
                Look { at: Instant::now(), seen }
            }
        };
        let info = slot.insert(look).seen.clone()?;
        for advice in judge(target, info.as_deref())? {
            if self.warned.lock().expect("no panics").insert(advice.clone()) {
                warn!("{advice}");
            }
        }
        Ok(info.expect("a missing table is not fit"))
    }

    async fn look(&self, target: &Target) -> Result<Option<Arc<TableInfo>>> {
        let info = match (self.store.describe(&target.table).await?, &target.create) {
            (None, Some(spec)) => {
                self.store.create(&target.table, spec).await?;
                info!("created table {} with {} region(s)", target.table, spec.splits.len() + 1);
                self.store.describe(&target.table).await?
            }
            (info, _) => info,
        };
        Ok(info.map(Arc::new))
    }
}

/// An error if the table is unfit. Otherwise what is worth a warning.
pub fn judge(target: &Target, info: Option<&TableInfo>) -> Result<Vec<String>> {
    let info = info.ok_or_else(|| missing_table(target))?;
    match info.families {
        Families::Known(_) => check_families(target, info).map(|()| advice(target, info).collect()),
        Families::Hidden => Ok(vec![unconfirmed(target, info)]),
    }
}

fn unconfirmed(target: &Target, info: &TableInfo) -> String {
    let (table, families) = (&target.table, target.layout.families().into_iter().join("', '"));
    let versions =
        target.layout.family.iter().map(|name| format!(", or that '{name}', which is cleared, has VERSIONS = 1"));
    format!(
        "table {table}: without CREATE the sink cannot read its settings. So it cannot confirm that '{families}' exists \
         with a purge delay of 2 h and no NEW_VERSION_BEHAVIOR{}. To be safe it skips no unchanged cells{}. \
         Confirm the settings with `describe '{table}'` in the HBase shell, or grant CREATE",
        versions.format(""),
        if info.fsync { ", and has each write synced to disk" } else { "" }
    )
}

fn missing_table(target: &Target) -> Trouble {
    let families: Vec<_> = target.layout.families().into_iter().map(family_clause).collect();
    let message = format!(
        "the table does not exist. Add [topic.create] to the entry (not with Thrift), or run in the HBase shell: create '{}', {}",
        target.table,
        families.join(", ")
    );
    Trouble::new(Cause::MissingTable, message)
}

fn family_clause(family: &str) -> String {
    format!("{{NAME => '{family}', CONFIGURATION => {{'{PURGE_DELAY_KEY}' => '{PURGE_DELAY_MILLIS}'}}}}")
}

fn check_families(target: &Target, info: &TableInfo) -> Result<()> {
    for name in target.layout.families() {
        let alter = |change: &str| format!("Run in the HBase shell: alter '{}', {change}", target.table);
        let (cause, message) = match info.families.get(name) {
            None => (Cause::MissingFamily, format!("it has no family '{name}'. {}", alter(&family_clause(name)))),
            Some(family) if family.new_version_behavior == Some(true) => (
                Cause::UnsuitableFamily,
                format!(
                    "family '{name}' has NEW_VERSION_BEHAVIOR, under which a late retry revives a deleted row. {}",
                    alter(&format!("{{NAME => '{name}', NEW_VERSION_BEHAVIOR => false}}"))
                ),
            ),
            Some(family) if family.versions != 1 && target.layout.family.as_deref() == Some(name) => (
                Cause::UnsuitableFamily,
                format!(
                    "family '{name}' keeps {} versions, which `family` would erase. Use `columns` to keep them. Or: {}",
                    family.versions,
                    alter(&format!("{{NAME => '{name}', VERSIONS => 1}}"))
                ),
            ),
            Some(_) => continue,
        };
        return Err(Trouble::new(cause, message));
    }
    Ok(())
}

fn advice<'a>(target: &'a Target, info: &'a TableInfo) -> impl Iterator<Item = String> + 'a {
    target.layout.families().into_iter().filter_map(move |name| {
        let problem = match info.families.get(name)?.purge_delay_millis {
            Some(PURGE_DELAY_MILLIS..) => return None,
            Some(_) => "has no purge delay of 2 h, so a late duplicate could revive a deleted row after a compaction",
            None => "must have a purge delay and no NEW_VERSION_BEHAVIOR, which the Thrift gateway cannot confirm",
        };
        let table = &target.table;
        Some(format!(
            "table {table}: family '{name}' {problem}. To set the delay: alter '{table}', {}",
            family_clause(name)
        ))
    })
}
