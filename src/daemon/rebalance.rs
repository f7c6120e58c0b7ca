//! Takes partitions over and gives them back. The loop goes on meanwhile, and answers the group when it is ready.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use itertools::Itertools;
use tracing::{info, warn};

use super::now;
use super::poll_loop::PollLoop;
use super::slot::{Leaving, Slot};
use super::survey::Lookup;
use crate::bad_record::Reach;
use crate::kafka::{PartitionId, Position};
use crate::telemetry::metrics;

/// Every partition rests during a hand-over, so it is kept short. Draining only saves the next owner some work.
const HAND_OVER_DRAIN: Duration = Duration::from_millis(500);
const HAND_OVER_COMMIT: Duration = Duration::from_secs(2);

/// This process's place in the group.
#[derive(Default, PartialEq)]
pub(super) enum Membership {
    #[default]
    Joining,
    Steady,
    /// The group awaits our answer.
    Assigning,
    Revoking(Vec<PartitionId>),
}

impl PollLoop {
    pub(super) fn on_assigned(&mut self, partitions: Vec<PartitionId>) {
        metrics::rebalanced();
        self.membership = Membership::Assigning;
        self.survey.find_positions(self.topics.wanted(partitions));
    }

    pub(super) fn take_over(&mut self, lookup: Lookup, mut positions: Vec<Position>) -> anyhow::Result<()> {
        self.membership = Membership::Steady;
        // A reload may have removed a topic since it was asked for.
        positions.retain(|position| self.topics.reader(&position.id.topic).is_some());
        positions.sort_by(|a, b| a.id.cmp(&b.id));
        self.member.assign(&positions)?;
        self.open_slots(lookup, positions);
        self.topics.drop_unused_readers();
        Ok(())
    }

    /// Replaces the slots that are still waiting for these positions.
    pub(super) fn take_over_late(&mut self, lookup: Lookup, mut positions: Vec<Position>) {
        positions.retain(|position| {
            let waits = self
                .slots
                .find(&position.id)
                .is_some_and(|slot| slot.pending == Some(lookup) && slot.leaving.is_none());
            waits
                && !position.is_pending()
                && self.slots.id_of(&position.id).and_then(|id| self.slots.remove(id)).is_some()
        });
        let ids = positions.iter().map(|position| position.id.clone()).collect_vec();
        self.open_slots(lookup, positions);
        ids.iter().for_each(|id| self.slots.find(id).into_iter().for_each(|slot| slot.paused = true));
    }

    fn open_slots(&mut self, lookup: Lookup, positions: Vec<Position>) {
        let topic_halt = |(_, slot): (_, &Slot)| {
            let halt = slot.partition.halted().filter(|halt| halt.reason.reach() == Reach::Topic)?;
            Some((Arc::clone(&slot.id.topic), halt.reason.clone()))
        };
        let halted_topics: HashMap<_, _> = self.slots.iter().filter_map(topic_halt).collect();
        for topic in positions.chunk_by(|a, b| a.id.topic == b.id.topic) {
            let place = |position: &Position| {
                format!(
                    "{} at {}{}",
                    position.id.number,
                    position.offset,
                    if position.was_committed { "" } else { " (from `start`)" }
                )
            };
            info!(
                "topic {}: reading partition {}{}",
                topic[0].id.topic,
                topic.iter().take(20).map(place).join(", "),
                if topic.len() > 20 { " and more" } else { "" }
            );
        }
        for position in positions {
            let reader =
                Arc::clone(self.topics.reader(&position.id.topic).expect("only topics with a reader are asked for"));
            if let Ok(Some(checkpoint)) = &position.inherited
                && checkpoint.mapping != reader.fingerprint
            {
                self.reporter.mapping_changed(&position.id.topic);
            }
            let pending = position.is_pending().then_some(lookup);
            let mut slot = Slot::new(position, reader, now());
            slot.pending = pending;
            if let Some(reason) = halted_topics.get(&slot.id.topic) {
                slot.partition.halt(slot.began_at, None, reason.clone());
            }
            slot.leaving = self.stopping;
            if self.backfill.is_some() {
                slot.partition.await_loads();
            }
            let id = self.slots.insert(slot);
            self.start_preparing(id);
            self.dirty.insert(id);
        }
        self.commits.hurry();
        self.on_slots_changed();
    }

    pub(super) fn on_revoked(&mut self, partitions: Vec<PartitionId>, lost: bool) {
        metrics::rebalanced();
        if lost {
            warn!(
                "the group has dropped this member. Its {} partition(s) go on from their last commit",
                partitions.len()
            );
        } else if !partitions.is_empty() {
            info!("handing over {} partition(s)", partitions.len());
        }
        for id in partitions.iter().filter_map(|partition| self.slots.id_of(partition)).collect_vec() {
            if lost {
                // Another member may own it already, and a commit would overwrite that one's.
                self.slots.remove(id);
            } else if let Some(slot) = self.slots.get(id) {
                slot.leave(Leaving::within(HAND_OVER_DRAIN, HAND_OVER_COMMIT));
                self.dirty.insert(id);
            }
        }
        self.membership = Membership::Revoking(partitions);
        self.on_slots_changed();
        self.finish_revoke();
    }

    pub(super) fn finish_revoke(&mut self) {
        if let Membership::Revoking(partitions) = &self.membership
            && partitions.iter().all(|partition| self.slots.id_of(partition).is_none())
        {
            // It fails for partitions that were never taken over, which leaves nothing to undo.
            self.member.unassign(partitions).unwrap_or_else(|error| warn!("giving partitions back: {error}"));
            self.membership = if self.slots.is_empty() { Membership::Joining } else { Membership::Steady };
        }
    }
}
