use anyhow::ensure;
use clap::Args;
use itertools::Itertools;

use super::ConfigFile;
use super::output::print_line;
use crate::clients::Clients;
use crate::config::{self, Plan, Start};
use crate::kafka::{Committed, TopicInfo};
use crate::partition::Checkpoint;

/// Move a stopped group's offsets
///
/// Unlike Kafka's own tool, it keeps each offset's metadata, which orders the next writes after the earlier ones.
#[derive(Args)]
pub(super) struct Rewind {
    #[command(flatten)]
    file: ConfigFile,
    /// earliest, latest, or a time such as 2024-01-15T12:00:00Z
    #[arg(long, value_name = "WHEN", value_parser = config::parse_start)]
    to: Start,
    /// Only this topic [default: every topic that the configuration reads]
    #[arg(long, value_name = "NAME")]
    topic: Option<String>,
    /// Only this partition of it
    #[arg(long, value_name = "NUMBER", requires = "topic")]
    partition: Option<i32>,
    /// The table has been emptied, so `verify` is to ignore the records before WHEN
    #[arg(long)]
    emptied: bool,
}

impl Rewind {
    pub(super) fn execute(self) -> anyhow::Result<()> {
        let clients = Clients::new(self.file.load()?)?;
        let mut plans = clients.plans()?;
        plans.retain(|(plan, topic)| {
            self.topic.as_ref().is_none_or(|only| *only == plan.route.topic)
                && self.partition.is_none_or(|only| (0..topic.partitions).contains(&only))
        });
        ensure!(!plans.is_empty(), "the configuration reads no such topic or partition, or it does not exist");
        let is_windowed = |plan: &Plan| plan.route.mappings[0].window.is_some();
        ensure!(
            self.partition.is_none() || !plans.iter().any(|(plan, _)| is_windowed(plan)),
            "a window spans all partitions, so they move together. Leave --partition out"
        );
        for (group, plans) in plans
            .iter()
            .into_group_map_by(|(plan, _)| plan.group(&clients.config.kafka.group))
            .into_iter()
            .sorted_by(|a, b| a.0.cmp(&b.0))
        {
            let (kafka, mut commits, mut lines) = (clients.kafka.of_group(&group)?, Vec::new(), Vec::new());
            for (plan, topic) in plans {
                let partitions = topic
                    .partition_ids(&plan.route.topic)
                    .filter(|id| self.partition.is_none_or(|only| only == id.number))
                    .collect_vec();
                let (before, after) = (kafka.committed(&partitions)?, kafka.all_starts(&self.to, &partitions)?);
                for (id, offset) in partitions.into_iter().zip(after) {
                    let windows = if is_windowed(plan) {
                        format!(", for the windows of table {}", plan.route.targets[0].table)
                    } else {
                        String::new()
                    };
                    lines.push(format!(
                        "{id}: {} -> {offset}{windows}",
                        before.get(&id).map_or("none".into(), |commit| commit.offset.to_string())
                    ));
                    let metadata = self.checkpoint(plan, topic, before.get(&id), offset).encode();
                    commits.push((id, offset, metadata));
                }
            }
            kafka.commit_for_stopped_group(commits)?;
            lines.iter().try_for_each(print_line)?;
        }
        Ok(())
    }

    /// It has no floor, which belongs to the old offset, and no windows, which then start anew.
    fn checkpoint(&self, plan: &Plan, topic: &TopicInfo, before: Option<&Committed>, offset: i64) -> Checkpoint {
        let kept = before.and_then(|commit| Checkpoint::decode(&commit.metadata).ok()?).unwrap_or_default();
        // A replay of everything brings all rows to the present mapping.
        let mapping =
            if self.to == Start::Earliest || kept.mapping.is_empty() { plan.route.fingerprint() } else { kept.mapping };
        let passes_over = self.emptied || before.is_none_or(|commit| commit.offset < offset);
        Checkpoint {
            from: if passes_over { offset } else { kept.from.min(offset) },
            ceiling: kept.ceiling,
            mapping,
            topic_id: topic.id.clone(),
            partitions: topic.partitions,
            ..Checkpoint::default()
        }
    }
}
