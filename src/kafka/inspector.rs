//! Blocking questions about topics and offsets. They have a client of their own, so they never queue behind a fetch.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
use rdkafka::error::RDKafkaErrorCode as Code;
use rdkafka::{Offset, TopicPartitionList};

use super::login::Password;
use super::refusal::Refusals;
use super::{PartitionId, commit_list, list, native, offsets, settings, trouble_from_code};
use crate::config::{Config, KafkaConfig};
use crate::trouble::{Cause, Result, Trouble};

const TIMEOUT: Duration = Duration::from_secs(5);

/// The topics that exist, among those that the configuration reads.
pub type Catalog = BTreeMap<String, TopicInfo>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TopicInfo {
    pub id: Option<String>,
    pub partitions: i32,
}

pub struct Committed {
    pub offset: i64,
    pub metadata: String,
}

pub struct Inspector {
    config: KafkaConfig,
    client: Arc<BaseConsumer<Refusals>>,
    password: Password,
}

impl Inspector {
    /// It reads the offsets of `config.group` but does not join it.
    pub fn new(config: &KafkaConfig) -> Result<Inspector> {
        let mut settings = settings::consumer(config, 1 << 20);
        let client = settings.set("group.id", &config.group).create_with_context(Refusals::default())?;
        Ok(Inspector { config: config.clone(), client: Arc::new(client), password: Password::new(config) })
    }

    pub fn of_group(&self, group: &str) -> Result<Inspector> {
        Inspector::new(&KafkaConfig { group: group.to_owned(), ..self.config.clone() })
    }

    fn client(&self) -> &Arc<BaseConsumer<Refusals>> {
        self.password.refresh(self.client.client());
        // Errors and log lines queue up until they are polled.
        for _ in 0..16 {
            self.client.poll(Duration::ZERO);
        }
        &self.client
    }

    /// A question that times out because the brokers refuse the client fails with their reason.
    fn ask<T, E: Into<Trouble>>(
        &self,
        question: impl FnOnce(&Arc<BaseConsumer<Refusals>>) -> std::result::Result<T, E>,
    ) -> Result<T> {
        let answer = question(self.client()).map_err(|error| {
            // The reason may be queued behind any number of log lines, which a poll that waits goes past.
            std::iter::from_fn(|| self.client.poll(Duration::from_millis(50))).take(64).for_each(drop);
            self.client.context().explain(error.into())
        })?;
        self.client.context().forget();
        Ok(answer)
    }

    pub fn catalog(&self, config: &Config) -> Result<Catalog> {
        // Listing every topic is costly on a large cluster, so only patterns ask for it.
        if !config.has_patterns() {
            return self.describe(&Vec::from_iter(config.named_topics()));
        }
        let metadata = self.ask(|client| client.fetch_metadata(None, TIMEOUT))?;
        let names = metadata.topics().iter().map(|topic| topic.name());
        self.describe(&names.filter(|name| config.may_read(name)).collect::<Vec<_>>())
    }

    /// Topics that do not exist are left out.
    pub fn describe(&self, topics: &[&str]) -> Result<Catalog> {
        let mut catalog = Catalog::new();
        if topics.is_empty() {
            return Ok(catalog);
        }
        for topic in self.ask(|client| native::describe_topics(client, topics, TIMEOUT).map_err(trouble_from_code))? {
            match topic.code {
                Code::NoError => {
                    drop(catalog.insert(topic.name, TopicInfo { id: topic.id, partitions: topic.partitions as i32 }))
                }
                // A topic that the sink may not see must not stop the others. Both are reported as missing.
                Code::UnknownTopicOrPartition | Code::TopicAuthorizationFailed => {}
                code => return Err(trouble_from_code(code).about(format_args!("topic {}", topic.name))),
            }
        }
        Ok(catalog)
    }

    /// The offsets at `Offset::Beginning`, at `Offset::End`, or at a time given as `Offset::Offset`.
    /// A partition without a leader is left out, so that it keeps no other from its answer.
    fn offsets_at(&self, partitions: &[PartitionId], when: Offset) -> Result<TopicPartitionList> {
        let mut answered = TopicPartitionList::new();
        if !partitions.is_empty() {
            let found =
                self.ask(|client| client.offsets_for_times(list(partitions.iter().map(|id| (id, when))), TIMEOUT))?;
            for element in found.elements().iter().filter(|element| element.error().is_ok()) {
                answered.add_partition(element.topic(), element.partition()).set_offset(element.offset())?;
            }
        }
        Ok(answered)
    }

    pub fn beginnings(&self, partitions: &[PartitionId]) -> Result<HashMap<PartitionId, i64>> {
        Ok(offsets(&self.offsets_at(partitions, Offset::Beginning)?).collect())
    }

    /// An open transaction lies beyond the end.
    pub fn ends(&self, partitions: &[PartitionId]) -> Result<HashMap<PartitionId, i64>> {
        Ok(offsets(&self.offsets_at(partitions, Offset::End)?).collect())
    }

    /// The first record at or after the time, or else the end.
    pub fn since(&self, partitions: &[PartitionId], epoch_millis: i64) -> Result<HashMap<PartitionId, i64>> {
        // The ends come first, so that a record which arrives in between is not jumped over.
        let mut found = self.ends(partitions)?;
        let at_time = self.offsets_at(partitions, Offset::Offset(epoch_millis))?;
        found.retain(|id, _| {
            at_time.find_partition(&id.topic, id.number).is_some_and(|answer| answer.offset() == Offset::End)
        });
        found.extend(offsets(&at_time));
        Ok(found)
    }

    /// Kafka accepts a commit from outside only while the group has no member.
    pub fn commit_for_stopped_group(&self, commits: Vec<(PartitionId, i64, String)>) -> Result<()> {
        self.client().commit(&commit_list(commits), CommitMode::Sync).map_err(|error| {
            match error.rdkafka_error_code() {
                Some(Code::UnknownMemberId | Code::RebalanceInProgress | Code::IllegalGeneration) => Trouble::new(
                    Cause::CommitFailed,
                    format!(
                        "the group {:?} has members. Stop every sink first. One that crashed counts for 10 s more",
                        self.config.group
                    ),
                ),
                _ => error.into(),
            }
        })
    }

    /// Partitions without a committed offset are left out.
    pub fn committed(&self, partitions: &[PartitionId]) -> Result<HashMap<PartitionId, Committed>> {
        let mut all = HashMap::new();
        if partitions.is_empty() {
            return Ok(all);
        }
        let found = self
            .ask(|client| client.committed_offsets(list(partitions.iter().map(|id| (id, Offset::Invalid))), TIMEOUT))?;
        for element in found.elements() {
            element.error()?;
            if let Offset::Offset(offset) = element.offset() {
                let id = PartitionId { topic: element.topic().into(), number: element.partition() };
                all.insert(id, Committed { offset, metadata: element.metadata().to_owned() });
            }
        }
        Ok(all)
    }
}

impl TopicInfo {
    pub fn partition_ids(&self, topic: &str) -> impl Iterator<Item = PartitionId> + use<> {
        let topic: Arc<str> = topic.into();
        (0..self.partitions).map(move |number| PartitionId { topic: Arc::clone(&topic), number })
    }
}
