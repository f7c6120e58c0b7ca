//! Which entries read a topic, and whether they fit together and with those of other topics.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use itertools::Itertools;

use super::entry::SHARED_TABLE_REMEDY;
use super::{Config, Entry, Problem, RegistryConfig, Start, create};
use crate::edit::{Layout, TableName, TableSpec, Target};
use crate::mapping::{INDEX_BUCKETS, OldKey, Route};

const ENTRIES_PER_TOPIC: usize = 1000;

/// How to read one topic.
#[derive(Debug)]
pub struct Plan {
    pub route: Arc<Route>,
    pub start: Start,
    /// Each with whether keys are Avro too.
    pub registries: Vec<(Arc<RegistryConfig>, bool)>,
    /// For each entry, whether topics that do not exist now may have written to its table.
    pub shares_table: Vec<bool>,
    settings: Vec<toml::Table>,
}

impl Plan {
    /// Whether a reload can leave the topic alone.
    pub fn is_like(&self, other: &Plan) -> bool {
        let logins = |plan: &Plan| plan.registries.iter().map(|(registry, _)| registry.login.clone()).collect_vec();
        let cell_size = |plan: &Plan| plan.route.mappings[0].max_cell_size;
        (&self.settings, logins(self), cell_size(self)) == (&other.settings, logins(other), cell_size(other))
    }

    /// A windowed entry has a consumer group of its own.
    pub fn group(&self, base: &str) -> String {
        match self.route.mappings[0].window {
            Some(_) => format!("{base}.window.{}.{}", self.route.topic, self.route.targets[0].table),
            None => base.to_owned(),
        }
    }
}

/// An entry applied to a topic.
struct Use<'a> {
    topic: &'a str,
    entry: &'a Entry,
    table: TableName,
}

impl Config {
    /// The plan for each of the topics that some entry reads. A pattern's conflicts show only here, with real names.
    pub fn plans<'a>(&self, topics: impl IntoIterator<Item = &'a str>) -> BTreeMap<String, Result<Plan, Problem>> {
        plans(&self.entries.iter().collect_vec(), topics.into_iter().collect())
    }

    /// Windowed entries stand apart from the others of their topic.
    pub fn window_plans(&self) -> Vec<Plan> {
        let entries = self.entries.iter().collect_vec();
        let own = |entry: &Entry| {
            let topic = entry.topic().filter(|_| entry.mapping.window.is_some())?;
            plan(vec![&Use { topic, entry, table: entry.table_for(topic)?.ok()? }], &[], &entries).ok()
        };
        self.entries.iter().filter_map(own).collect()
    }

    /// Whether the entry needs each flush to be in HBase before the next begins.
    pub fn reads_own_writes(&self, entry: &Entry) -> bool {
        let is_written = |table: &TableName| self.entries.iter().any(|other| other.may_write(table));
        let mapping = &entry.mapping;
        mapping.old_key == Some(OldKey::Index)
            || mapping.window.is_some()
            || mapping.lookups.iter().any(|lookup| is_written(&lookup.table))
    }

    pub fn named_topics(&self) -> BTreeSet<&str> {
        self.entries.iter().filter_map(Entry::topic).collect()
    }

    pub fn may_read(&self, topic: &str) -> bool {
        self.entries.iter().any(|entry| entry.table_for(topic).is_some())
    }

    pub fn has_patterns(&self) -> bool {
        self.entries.iter().any(|entry| entry.topic().is_none())
    }
}

/// The conflicts that show without asking Kafka.
pub(super) fn check(entries: &[&Entry]) -> Vec<Problem> {
    let mut problems = plans(entries, entries.iter().filter_map(|entry| entry.topic()).collect())
        .into_values()
        .filter_map(Result::err)
        .collect_vec();
    let by_table =
        entries.iter().filter_map(|entry| Some((entry.table.parse::<TableName>().ok()?, entry))).into_group_map();
    for (table, sharing) in by_table {
        problems.extend(sharing.iter().tuple_combinations().filter_map(|(a, b)| shared_cells(a, b, &table)));
        let windowed = sharing.iter().filter(|entry| entry.mapping.window.is_some());
        let message =
            "another windowed entry has the same topic and table, which name its consumer group. Use another table";
        problems.extend(windowed.duplicates_by(|entry| entry.topic()).map(|entry| problem(entry, message.into())));
    }
    problems
}

fn plans(entries: &[&Entry], topics: BTreeSet<&str>) -> BTreeMap<String, Result<Plan, Problem>> {
    let dead_letter_topics: BTreeSet<_> = entries.iter().flat_map(|entry| letter_topics(entry)).collect();
    let (mut uses, mut refused) = (Vec::new(), BTreeMap::new());
    for (&topic, &entry) in topics.iter().cartesian_product(entries) {
        let internal = ["__consumer_offsets", "__transaction_state", "__share_group_state"].contains(&topic);
        match entry.table_for(topic) {
            Some(_) if entry.topic().is_none() && (internal || dead_letter_topics.contains(topic)) => {}
            Some(_) if letter_topics(entry).contains(topic) => {
                refused.insert(
                    topic,
                    problem(
                        entry,
                        "`dead_letter_topic` or `late_topic` is the entry's own topic. Choose another".into(),
                    ),
                );
            }
            Some(Ok(_)) if entry.mapping.window.is_some() => {}
            Some(Ok(table)) => uses.push(Use { topic, entry, table }),
            Some(Err(message)) => {
                drop(refused.insert(topic, problem(entry, format!("`table` for topic {topic}: {message}"))))
            }
            None => {}
        }
    }
    for sharing in uses.iter().into_group_map_by(|used| &used.table).into_values() {
        // One entry may send thousands of topics to a table, so entries are compared and not topics.
        let by_entry =
            sharing.iter().into_group_map_by(|used| std::ptr::from_ref(used.entry)).into_values().collect_vec();
        let mixed = by_entry.iter().filter_map(|own| Some((mixed_topics(own[0], own.get(1)?)?, [own, own])));
        let overlapping = by_entry
            .iter()
            .tuple_combinations()
            .filter_map(|(a, b)| Some((shared_cells(a[0].entry, b[0].entry, &a[0].table)?, [a, b])));
        for (problem, involved) in mixed.chain(overlapping) {
            refused.extend(involved.into_iter().flatten().map(|used| (used.topic, problem.clone())));
        }
    }

    let by_topic = uses.iter().into_group_map_by(|used| used.topic);
    let mut plans: BTreeMap<_, _> =
        by_topic.into_iter().map(|(topic, own)| (topic.to_owned(), plan(own, &uses, entries))).collect();
    plans.extend(refused.into_iter().map(|(topic, problem)| (topic.to_owned(), Err(problem))));
    plans
}

fn problem(entry: &Entry, message: String) -> Problem {
    Problem { place: entry.place.clone(), message }
}

fn letter_topics(entry: &Entry) -> impl Iterator<Item = &str> {
    let late = entry.mapping.window.as_ref().and_then(|window| window.late_topic.as_deref());
    entry.on_error.topic().into_iter().chain(late)
}

/// For two topics that one entry sends to one table.
fn mixed_topics(a: &Use<'_>, b: &Use<'_>) -> Option<Problem> {
    let message =
        format!("topics {} and {} would both write to table {}. {SHARED_TABLE_REMEDY}", a.topic, b.topic, a.table);
    (!a.entry.keeps_topics_apart).then(|| problem(a.entry, message))
}

fn shared_cells(a: &Entry, b: &Entry, table: &TableName) -> Option<Problem> {
    let (first, second) = if a.place <= b.place { (a, b) } else { (b, a) };
    let cells = first.mapping.layout.overlap(&second.mapping.layout)?;
    let message = format!(
        "this entry and the one at {} both own {cells:?} in table {table}. Give each its own family or columns",
        first.place
    );
    Some(problem(second, message))
}

fn plan(mut own: Vec<&Use<'_>>, all: &[Use<'_>], entries: &[&Entry]) -> Result<Plan, Problem> {
    // Entries of one format are neighbours, so that a record is decoded once for them all.
    own.sort_by_key(|used| used.entry.mapping.decoding.format.name());
    let Use { topic, entry: first, .. } = *own[0];
    let skip = |entry: &Entry| -> BTreeSet<_> {
        let here = entry.skip.iter().filter(|skipped| skipped.topic.as_deref().is_none_or(|named| named == topic));
        here.map(|skipped| (skipped.partition, skipped.offset)).collect()
    };
    for Use { entry, .. } in &own[1..] {
        let differences = [
            ("start", entry.start != first.start),
            ("skip", skip(entry) != skip(first)),
            ("on_error", entry.on_error != first.on_error),
        ];
        if let Some((key, _)) = differences.iter().find(|difference| difference.1) {
            return Err(problem(
                entry,
                format!("this entry and the one at {} both read {topic}, so they must agree on `{key}`", first.place),
            ));
        }
    }
    if own.len() > ENTRIES_PER_TOPIC {
        return Err(problem(
            first,
            format!("more than {ENTRIES_PER_TOPIC} entries read {topic}. Run them in several groups"),
        ));
    }

    let target = |used: &&Use<'_>| {
        let create = used.entry.create.clone().map(|spec| {
            // An entry whose topic does not exist yet will need its families too.
            let declared = entries.iter().copied().filter(|entry| entry.table == used.entry.table);
            let sharing = all.iter().filter(|other| other.table == used.table).map(|other| other.entry).chain(declared);
            TableSpec {
                families: sharing.flat_map(|entry| entry.mapping.layout.families()).map(Into::into).collect(),
                ..spec
            }
        });
        Arc::new(Target {
            table: used.table.clone(),
            layout: used.entry.mapping.layout.clone(),
            create,
            sole_writer: used.entry.sole_writer,
        })
    };
    let route = Route {
        topic: topic.to_owned(),
        mappings: own.iter().map(|used| Arc::clone(&used.entry.mapping)).collect(),
        targets: own.iter().map(target).chain(indexes(&own, all)?).collect(),
        skip: skip(first),
        on_error: first.on_error.clone(),
    };
    let registry = |used: &&Use<'_>| Some((used.entry.registry.clone()?, used.entry.mapping.decoding.keys.is_none()));
    let settings = own.iter().map(|used| used.entry.settings.clone()).collect();
    Ok(Plan {
        route: Arc::new(route),
        start: first.start.clone(),
        shares_table: own.iter().map(|used| used.entry.topic().is_none() && used.entry.keeps_topics_apart).collect(),
        registries: own.iter().filter_map(registry).collect(),
        settings,
    })
}

/// The side tables of one topic's entries. They are the sink's own, so it creates them.
fn indexes(own: &[&Use<'_>], all: &[Use<'_>]) -> Result<Vec<Arc<Target>>, Problem> {
    let mut indexes: Vec<Arc<Target>> = Vec::new();
    for Use { topic, entry, .. } in own {
        let Some(table) = entry.index_for(topic).transpose().map_err(|message| problem(entry, message))? else {
            continue;
        };
        if indexes.iter().any(|other| other.table == table) || all.iter().any(|other| other.table == table) {
            return Err(problem(
                entry,
                format!("another entry uses {table}, which this one needs for its index. Set `index_table`"),
            ));
        }
        let layout = Layout { family: Some("k".into()), listed: Vec::new() };
        let spec = TableSpec {
            families: ["k".into()].into(),
            splits: create::salted(4, INDEX_BUCKETS),
            ..TableSpec::default()
        };
        indexes.push(Arc::new(Target { table, layout, create: entry.can_create.then_some(spec), sole_writer: false }));
    }
    Ok(indexes)
}
