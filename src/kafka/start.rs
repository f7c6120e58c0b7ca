//! Where a newly assigned partition goes on.

use std::collections::HashMap;

use itertools::Itertools;

use super::{Committed, Inspector, PartitionId, TopicInfo};
use crate::config::Start;
use crate::partition::Checkpoint;
use crate::trouble::{Cause, Result, Trouble};

/// A topic's newly assigned partitions.
pub struct Wanted {
    pub partitions: Vec<PartitionId>,
    pub start: Start,
    /// The topic as this process first saw it, unless it appeared later.
    pub at_launch: Option<TopicInfo>,
}

pub struct Position {
    pub id: PartitionId,
    pub offset: i64,
    pub was_committed: bool,
    /// What the former owner left, or the error that keeps this one from going on.
    pub inherited: Result<Option<Checkpoint>>,
    /// The topic's id, and its size when `start` was first applied.
    pub topic: TopicInfo,
}

impl Position {
    /// Whether asking again may give the offset that is missing now.
    pub fn is_pending(&self) -> bool {
        self.inherited.as_ref().is_err_and(|trouble| *trouble == leaderless())
    }
}

pub fn leaderless() -> Trouble {
    Trouble::new(Cause::KafkaUnreachable, "a partition has no leader, so its offsets are unknown")
}

impl Inspector {
    pub fn positions(&self, wanted: &[Wanted]) -> Result<Vec<Position>> {
        let catalog = self.describe(&wanted.iter().map(|topic| &*topic.partitions[0].topic).collect_vec())?;
        // Partition 0 knows how many partitions the topic began with.
        let first_of = |topic: &Wanted| PartitionId { number: 0, ..topic.partitions[0].clone() };
        let asked = wanted
            .iter()
            .flat_map(|topic| topic.partitions.iter().cloned().chain([first_of(topic)]))
            .unique()
            .collect_vec();
        let committed = self.committed(&asked)?;

        let mut positions = Vec::new();
        for topic in wanted {
            // A topic that was deleted just now is about to be revoked.
            let now = catalog.get(&*first_of(topic).topic);
            let original =
                committed.get(&first_of(topic)).and_then(|first| Checkpoint::decode(&first.metadata).ok()?);
            let at_launch = topic.at_launch.as_ref().map(|info| info.partitions);
            let first_size = original.map(|checkpoint| checkpoint.partitions).or(at_launch).unwrap_or(0);

            // `start` is about history. What is added later has none, and is read whole.
            let uncommitted =
                topic.partitions.iter().filter(|id| now.is_some() && !committed.contains_key(id)).cloned();
            let (old, added): (Vec<_>, Vec<_>) = uncommitted.partition(|id| id.number < first_size);
            let mut starts = self.resolve(&topic.start, old)?;
            starts.extend(
                self.resolve(if topic.start == Start::Latest { &Start::Earliest } else { &topic.start }, added)?,
            );

            for id in &topic.partitions {
                let commit = committed.get(id);
                let offset = commit.map(|commit| commit.offset).or_else(|| starts.get(id).copied());
                let topic_id = now.and_then(|info| info.id.clone());
                let inherited = match (offset, commit) {
                    (None, _) if now.is_none() => Err(Trouble::new(Cause::MissingTopic, "the topic has been deleted")),
                    (None, _) => Err(leaderless()),
                    (_, Some(commit)) => inherit(&commit.metadata, topic_id.as_deref()),
                    // Kafka forgets a deleted topic's offsets, so only this process can know.
                    (_, None) if topic.at_launch.as_ref().is_some_and(|info| info.id != topic_id) => Err(recreated()),
                    (_, None) => Ok(None),
                };
                let topic = TopicInfo { id: topic_id, partitions: first_size };
                positions.push(Position {
                    id: id.clone(),
                    offset: offset.unwrap_or(0),
                    was_committed: commit.is_some(),
                    inherited,
                    topic,
                });
            }
        }
        Ok(positions)
    }

    /// In the partitions' order.
    pub fn all_starts(&self, start: &Start, partitions: &[PartitionId]) -> Result<Vec<i64>> {
        let found = self.resolve(start, partitions.to_vec())?;
        partitions.iter().map(|id| found.get(id).copied().ok_or_else(leaderless)).collect()
    }

    pub fn all_ends(&self, name: &str, topic: &TopicInfo) -> Result<Vec<i64>> {
        self.all_starts(&Start::Latest, &topic.partition_ids(name).collect_vec())
    }

    pub fn checkpoint(&self, id: &PartitionId, topic: &TopicInfo) -> Result<Option<Checkpoint>> {
        self.committed(std::slice::from_ref(id))?.get(id).map_or(Ok(None), |commit| commit.checkpoint(topic))
    }

    pub fn resolve(&self, start: &Start, mut partitions: Vec<PartitionId>) -> Result<HashMap<PartitionId, i64>> {
        match start {
            _ if partitions.is_empty() => Ok(HashMap::new()),
            Start::Earliest => self.beginnings(&partitions),
            Start::Latest => self.ends(&partitions),
            Start::At(epoch_millis) => self.since(&partitions, *epoch_millis),
            Start::Group { name, otherwise } => {
                let theirs = self.of_group(name)?.committed(&partitions)?;
                partitions.retain(|id| !theirs.contains_key(id));
                let mut starts = self.resolve(otherwise, partitions)?;
                starts.extend(theirs.into_iter().map(|(id, commit)| (id, commit.offset)));
                Ok(starts)
            }
        }
    }
}

impl Committed {
    pub fn checkpoint(&self, topic: &TopicInfo) -> Result<Option<Checkpoint>> {
        inherit(&self.metadata, topic.id.as_deref())
    }
}

pub fn missing_topic(name: &str) -> Trouble {
    Trouble::new(
        Cause::MissingTopic,
        format!("topic {name} does not exist, or the sink may not see it. It is read once it appears"),
    )
}

fn inherit(metadata: &str, topic_id: Option<&str>) -> Result<Option<Checkpoint>> {
    match Checkpoint::decode(metadata) {
        Ok(Some(Checkpoint { topic_id: Some(then), .. })) if topic_id.is_some_and(|now| now != then) => {
            Err(recreated())
        }
        Ok(checkpoint) => Ok(checkpoint),
        Err(problem) => Err(Trouble::new(Cause::OffsetsLost, format!("{problem}. Run that release, or {RESET}"))),
    }
}

const RESET: &str = "stop every sink of the group and move its offsets with `hbase-sink rewind`";

pub fn recreated() -> Trouble {
    Trouble::new(
        Cause::OffsetsLost,
        format!(
            "the topic was deleted and created again, so its offsets mean other records now. \
             Empty the table if the old rows must go. Then {RESET}: to `earliest` to read the new topic, or to `latest` to pass over it"
        ),
    )
}

pub fn out_of_range(offset: i64) -> Trouble {
    Trouble::new(
        Cause::OffsetsLost,
        format!(
            "offset {offset} is no longer in the log: retention or a truncation removed records that were not read. \
             To go on, {RESET} to `earliest`. The table then lacks those changes, unless the source also takes a new snapshot"
        ),
    )
}

pub(super) fn corrupt(reason: &str) -> Trouble {
    let remedy = "Restart the sink to fetch it again. If it is damaged on the broker, repair the replica or";
    Trouble::new(
        Cause::OffsetsLost,
        format!("a batch cannot be read: {}. {remedy} {RESET} to a later time", reason.escape_debug()),
    )
}
