//! The partitions that this process owns.

use foldhash::HashMap;

use super::slot::Slot;
use crate::kafka::PartitionId;

/// Names one assignment of a partition, so that a late result cannot land on a later one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct SlotId(u64);

#[derive(Default)]
pub(super) struct Slots {
    all: HashMap<SlotId, Slot>,
    by_topic: HashMap<Box<[u8]>, HashMap<i32, SlotId>>,
    last: SlotId,
}

impl Slots {
    pub(super) fn insert(&mut self, slot: Slot) -> SlotId {
        self.last.0 += 1;
        let earlier =
            self.by_topic.entry(slot.id.topic.as_bytes().into()).or_default().insert(slot.id.number, self.last);
        assert!(earlier.is_none(), "{} is assigned twice", slot.id);
        self.all.insert(self.last, slot);
        self.last
    }

    pub(super) fn remove(&mut self, id: SlotId) -> Option<Slot> {
        let slot = self.all.remove(&id)?;
        self.by_topic.get_mut(slot.id.topic.as_bytes())?.remove(&slot.id.number);
        Some(slot)
    }

    #[inline]
    pub(super) fn locate(&self, topic: &[u8], partition: i32) -> Option<SlotId> {
        self.by_topic.get(topic)?.get(&partition).copied()
    }

    pub(super) fn id_of(&self, partition: &PartitionId) -> Option<SlotId> {
        self.locate(partition.topic.as_bytes(), partition.number)
    }

    pub(super) fn find(&mut self, partition: &PartitionId) -> Option<&mut Slot> {
        self.get(self.id_of(partition)?)
    }

    #[inline]
    pub(super) fn get(&mut self, id: SlotId) -> Option<&mut Slot> {
        self.all.get_mut(&id)
    }

    pub(super) fn iter(&self) -> impl ExactSizeIterator<Item = (SlotId, &Slot)> {
        self.all.iter().map(|(id, slot)| (*id, slot))
    }

    pub(super) fn iter_mut(&mut self) -> impl Iterator<Item = (SlotId, &mut Slot)> {
        self.all.iter_mut().map(|(id, slot)| (*id, slot))
    }

    pub(super) fn has_several_topics(&self) -> bool {
        self.by_topic.values().filter(|owned| !owned.is_empty()).nth(1).is_some()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.all.is_empty()
    }
}
