//! What Kafka's ACLs keep the consumer from doing. It is told of a denial once, and never of its end.

use std::collections::HashMap;

use super::slots::Slots;
use crate::kafka::PartitionId;
use crate::trouble::Trouble;

#[derive(Default)]
pub(super) struct Denials {
    group: Option<Trouble>,
    /// With the offset that could not be read.
    partitions: HashMap<PartitionId, (i64, Trouble)>,
}

impl Denials {
    pub(super) fn note(&mut self, partition: Option<PartitionId>, trouble: Trouble, slots: &mut Slots) {
        match partition {
            Some(id) => self.partitions.extend(slots.find(&id).map(|slot| (id, (slot.polled, trouble)))),
            None => self.group = Some(trouble),
        }
    }

    /// For when the group has answered.
    pub(super) fn admit_to_group(&mut self) {
        self.group = None;
    }

    /// A partition's denial counts while records wait and none has come since.
    pub(super) fn lasting(&mut self, slots: &mut Slots) -> Vec<Trouble> {
        self.partitions.retain(|id, (offset, _)| slots.find(id).is_some_and(|slot| slot.polled == *offset));
        let waiting =
            self.partitions.iter().filter(|(id, _)| slots.find(id).is_some_and(|slot| slot.end > Some(slot.polled)));
        let by_topic: HashMap<_, _> = waiting.map(|(id, (_, trouble))| (&id.topic, trouble)).collect();
        self.group.iter().chain(by_topic.into_values()).cloned().collect()
    }
}
