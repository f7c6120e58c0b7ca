//! How far a topic is folded, and the timestamp at which its rows may be repaired.

use std::collections::HashMap;
use std::ops::Range;
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use itertools::Itertools;

use crate::clients::Clients;
use crate::config::{Plan, Start};
use crate::daemon::now;
use crate::kafka::{Committed, Inspector, PartitionId, TopicInfo};
use crate::partition::{Checkpoint, LEASE};
use crate::trouble::Cause;
use crate::window::WindowCheckpoint;

/// Several times the pause between an idle daemon's commits.
const FLOOR_WAIT: Duration = Duration::from_secs(60);

pub(super) struct Bounds {
    /// For each partition, the records that the table must hold.
    pub(super) history: Vec<Range<i64>>,
    /// Where the records begin whose rows are not yet known to be in doubt.
    pub(super) tail: Vec<i64>,
    pub(super) floor: i64,
    pub(super) windows: Option<WindowCheckpoint>,
}

impl Bounds {
    /// A repair needs a floor above all damage, and so above the time `damaged_by`.
    pub(super) fn find(
        clients: &Clients,
        plan: &Plan,
        topic: &TopicInfo,
        damaged_by: Option<i64>,
    ) -> anyhow::Result<Bounds> {
        let (name, is_windowed) = (&plan.route.topic, plan.route.mappings[0].window.is_some());
        let kafka = clients.kafka.of_group(&plan.group(&clients.config.kafka.group))?;
        let partitions = topic.partition_ids(name).collect_vec();
        let with_metadata = &partitions[..if is_windowed { 1 } else { partitions.len() }];
        let (commits, floor) = match damaged_by {
            Some(time) => raise_floor(&kafka, with_metadata, topic, time, &plan.route.fingerprint())
                .with_context(|| format!("topic {name} cannot be repaired"))?,
            None => (kafka.committed(with_metadata)?, 0),
        };
        let checkpoint =
            |id| commits.get(id).map_or(Ok(None), |commit| commit.checkpoint(topic)).map(Option::unwrap_or_default);
        let checkpoints: Vec<_> = partitions.iter().map(checkpoint).try_collect()?;
        let windows = checkpoints[0].windows.clone();
        let extent = clients.extent(name, topic)?;
        let tail = match &windows {
            Some(state) => {
                (0..extent.len()).map(|partition| state.marks.get(partition).map_or(0, |mark| mark.cut)).collect()
            }
            None if is_windowed => vec![0; extent.len()],
            None => {
                // Before the first run, the table is held against what another writer is through with.
                let theirs = if let Start::Group { name, .. } = &plan.start {
                    kafka.of_group(name)?.committed(&partitions)?
                } else {
                    HashMap::new()
                };
                partitions
                    .iter()
                    .zip(&extent)
                    .map(|(id, range)| commits.get(id).or(theirs.get(id)).map_or(range.end, |commit| commit.offset))
                    .collect_vec()
            }
        };
        let is_in_log = tail.iter().zip(&extent).all(|(offset, range)| (range.start..=range.end).contains(offset));
        ensure!(
            is_in_log || (is_windowed && windows.is_none()),
            "topic {name}: a committed offset is no longer in the log. See `hbase-sink status`"
        );
        let history = itertools::izip!(&extent, &checkpoints, &tail)
            .map(|(range, checkpoint, &end)| range.start.max(checkpoint.from)..end)
            .collect();
        Ok(Bounds { history, tail, floor, windows })
    }
}

/// A running daemon moves the floor by itself. Without one, Kafka takes a commit from outside.
fn raise_floor(
    kafka: &Inspector,
    partitions: &[PartitionId],
    topic: &TopicInfo,
    above: i64,
    mapping: &str,
) -> anyhow::Result<(HashMap<PartitionId, Committed>, i64)> {
    let (started, mut is_stopped) = (Instant::now(), false);
    loop {
        let (commits, mut raised, mut floor) = (kafka.committed(partitions)?, Vec::new(), i64::MAX);
        for id in partitions {
            let commit = commits.get(id).context("the sink has committed nothing for it yet. Run it first")?;
            let fresh =
                || Checkpoint { topic_id: topic.id.clone(), partitions: topic.partitions, ..Checkpoint::default() };
            let old = commit.checkpoint(topic)?.unwrap_or_else(fresh);
            ensure!(
                is_stopped || old.floor <= above || old.mapping == mapping,
                "the daemon runs with other entries than this configuration has. Reload it first"
            );
            floor = floor.min(old.floor);
            let ceiling = old.ceiling.max(now());
            raised.push((id.clone(), commit.offset, Checkpoint { ceiling, floor: ceiling + 1, ..old }.encode()));
        }
        if floor > above {
            // As for the daemon, stamps do not run ahead of the wall clock.
            std::thread::sleep(Duration::from_millis((floor - now()).clamp(0, 3 * LEASE) as u64));
            return Ok((commits, floor));
        }
        ensure!(
            started.elapsed() < FLOOR_WAIT,
            "a daemon of the group commits no new floor. See `hbase-sink status`, and upgrade any older release"
        );
        match kafka.commit_for_stopped_group(raised) {
            Err(trouble) if trouble.cause == Cause::CommitFailed => std::thread::sleep(Duration::from_millis(250)),
            outcome => is_stopped = outcome.map(|()| true)?,
        }
    }
}
