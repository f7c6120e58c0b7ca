//! The topics that exist and that the configuration reads.

use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::Itertools;

use crate::config::Config;
use crate::kafka::{Catalog, PartitionId, Wanted, missing_topic};
use crate::lookup::Lookups;
use crate::reader::Reader;
use crate::trouble::{Cause, Trouble};

#[derive(Default)]
pub(super) struct Topics {
    /// A topic stays here after it has gone, since the group may still assign it for a moment.
    readers: BTreeMap<String, Arc<Reader>>,
    subscribed: Vec<String>,
    current: Option<Catalog>,
    at_launch: Catalog,
    problems: Vec<Trouble>,
    reconsidering: bool,
}

impl Topics {
    /// Has the next `update` look at every topic's plan again.
    pub(super) fn reconsider(&mut self) {
        self.reconsidering = true;
    }

    /// Returns whether the subscription has changed.
    pub(super) fn update(&mut self, config: &Config, catalog: Catalog, lookups: &Lookups) -> bool {
        if std::mem::take(&mut self.reconsidering) || self.current.is_none() {
            // To a new entry, the topics that exist now have a history, which `start` is about.
            let unknown = catalog.iter().filter(|(topic, _)| !self.subscribed.contains(topic));
            self.at_launch.extend(unknown.map(|(topic, info)| (topic.clone(), info.clone())));
        } else if self.current.as_ref() == Some(&catalog) {
            return false;
        }
        self.problems =
            config.named_topics().into_iter().filter(|name| !catalog.contains_key(*name)).map(missing_topic).collect();
        let mut subscribed = Vec::new();
        for (topic, plan) in config.plans(catalog.keys().map(String::as_str)) {
            match plan {
                Ok(plan) => {
                    if self.readers.get(&topic).is_none_or(|reader| !reader.plan.is_like(&plan)) {
                        self.readers.insert(topic.clone(), Arc::new(Reader::new(plan, lookups)));
                    }
                    subscribed.push(topic);
                }
                Err(problem) => self
                    .problems
                    .push(Trouble::new(Cause::ConflictingEntries, format!("topic {topic} is not read: {problem}"))),
            }
        }
        self.current = Some(catalog);
        std::mem::replace(&mut self.subscribed, subscribed) != self.subscribed
    }

    /// For when the group has settled. It frees the caches of the entries that have gone.
    pub(super) fn drop_unused_readers(&mut self) {
        self.readers
            .retain(|topic, reader| self.subscribed.binary_search(topic).is_ok() || Arc::strong_count(reader) > 1);
    }

    pub(super) fn are_known(&self) -> bool {
        self.current.is_some()
    }

    pub(super) fn subscribed(&self) -> Vec<&str> {
        self.subscribed.iter().map(String::as_str).collect()
    }

    pub(super) fn problems(&self) -> &[Trouble] {
        &self.problems
    }

    pub(super) fn reader(&self, topic: &str) -> Option<&Arc<Reader>> {
        self.readers.get(topic)
    }

    pub(super) fn id_of(&self, topic: &str) -> Option<&str> {
        self.current.as_ref()?.get(topic)?.id.as_deref()
    }

    /// What to ask Kafka about newly assigned partitions.
    pub(super) fn wanted(&self, partitions: Vec<PartitionId>) -> Vec<Wanted> {
        let by_topic = partitions.into_iter().into_group_map_by(|id| Arc::clone(&id.topic));
        let wanted = |(topic, partitions): (Arc<str>, _)| {
            Some(Wanted {
                partitions,
                start: self.reader(&topic)?.plan.start.clone(),
                at_launch: self.at_launch.get(&*topic).cloned(),
            })
        };
        by_topic.into_iter().filter_map(wanted).collect()
    }
}
