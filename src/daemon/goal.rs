//! What `--until-end` waits for: each partition committed up to the end seen at the start, or stopped for good.

use anyhow::bail;

use super::events::Offsets;
use super::slot::Slot;
use super::slots::Slots;
use crate::trouble::Trouble;

pub(super) const INTERRUPTED: &str = "interrupted before the end. What is committed stays, so run it again to go on";

#[derive(Default)]
pub(super) struct Goal {
    /// `None` until Kafka has told the ends.
    remaining: Option<Offsets>,
    stopped: usize,
}

enum Ending {
    Reached(i64),
    Stopped,
}

impl Goal {
    pub(super) fn set(&mut self, ends: Offsets) {
        self.remaining = Some(ends);
    }

    /// A topic that is deleted or refused would never reach its end.
    pub(super) fn give_up_on_all_but(&mut self, topics: &[&str]) {
        let gone =
            self.remaining.iter_mut().flat_map(|remaining| remaining.extract_if(|id, _| !topics.contains(&&*id.topic)));
        self.stopped += gone.count();
    }

    /// Other members of the group finish their own partitions.
    pub(super) fn note_group_offsets(&mut self, committed: &Offsets, slots: &Slots) {
        let elsewhere_done =
            |id: &_, end: i64| slots.id_of(id).is_none() && committed.get(id).is_some_and(|&offset| offset >= end);
        self.remaining.iter_mut().for_each(|remaining| remaining.retain(|id, end| !elsewhere_done(id, *end)));
    }

    /// How the partition ends, once it has nothing more to write: at its goal, or stopped before.
    fn ending(&self, slot: &Slot) -> Option<Ending> {
        let &end = self.remaining.as_ref()?.get(&slot.id)?;
        // An offset past the end of the log is no success: the consumer is about to report it.
        let in_range = slot.began_at <= slot.end.unwrap_or(end).max(end);
        if slot.prepared && slot.blocked.is_none() && in_range && slot.partition.written_offset() >= end {
            return Some(Ending::Reached(end));
        }
        ((slot.blocked.is_some() && slot.pending.is_none() || slot.partition.halted().is_some()) && slot.is_drained())
            .then_some(Ending::Stopped)
    }

    /// Returns true if only a commit is missing.
    pub(super) fn check(&mut self, slot: &Slot) -> bool {
        match self.ending(slot) {
            Some(Ending::Reached(end)) if slot.partition.committed_offset() >= Some(end) => {}
            Some(Ending::Stopped) if slot.is_committed() => self.stopped += 1,
            ending => return ending.is_some(),
        }
        if let Some(remaining) = &mut self.remaining {
            remaining.remove(&slot.id);
        }
        false
    }

    pub(super) fn is_all_written(&self, slots: &Slots) -> bool {
        let is_through =
            |remaining: &Offsets, slot: &Slot| !remaining.contains_key(&slot.id) || self.ending(slot).is_some();
        self.remaining.as_ref().is_some_and(|remaining| slots.iter().all(|(_, slot)| is_through(remaining, slot)))
    }

    /// After a halt it does not wait for other members, which might in turn be waiting for this one.
    pub(super) fn is_reached(&self, slots: &Slots, has_its_partitions: bool) -> bool {
        self.remaining.as_ref().is_some_and(|remaining| {
            remaining.keys().all(|id| self.stopped > 0 && has_its_partitions && slots.id_of(id).is_none())
        })
    }

    pub(super) fn outcome(&self, topic_problems: &[Trouble]) -> anyhow::Result<()> {
        match topic_problems {
            [first, ..] => bail!("not every topic was read: {first}"),
            [] if self.stopped > 0 => {
                bail!("{} partition(s) stopped before their end. The log above says why", self.stopped)
            }
            [] if self.remaining.as_ref().is_some_and(Offsets::is_empty) => Ok(()),
            [] => bail!(INTERRUPTED),
        }
    }
}
