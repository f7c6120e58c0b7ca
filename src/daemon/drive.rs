//! Moves partitions on after something has happened to them: flushes, commits, leaving, pauses.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use super::events::Event;
use super::now;
use super::poll_loop::{PollLoop, TICK};
use super::slot::Task;
use super::slots::SlotId;
use crate::partition::{Flush, Urgency};

impl PollLoop {
    /// Takes each changed partition its next step. Returns how soon the clock lets one of them flush.
    pub(super) fn drive(&mut self) -> anyhow::Result<Duration> {
        let (now, was_exhausted) = (now(), self.memory.is_exhausted());
        let (mut dirty, mut clock_wait, mut any_left) = (std::mem::take(&mut self.dirty), TICK, false);
        for &id in &dirty {
            if let Some(flush) = self.slots.get(id).and_then(|slot| slot.start_flush(now)) {
                self.start_flushing(id, flush);
            }
            let Some(slot) = self.slots.get(id) else { continue };
            if let Some(millis) =
                slot.partition.flush_delay(now).filter(|millis| (1..TICK.as_millis() as i64).contains(millis))
            {
                clock_wait = clock_wait.min(Duration::from_millis(millis as u64));
                self.dirty.insert(id);
            }
            let bytes = slot.bytes();
            self.memory.update(&slot.id.topic, std::mem::replace(&mut slot.accounted, bytes), bytes);
            let has_left = slot.has_left(now);
            if self.goal.as_mut().is_some_and(|goal| goal.check(slot)) || slot.commit_urgency(now) == Urgency::Now {
                self.commits.hurry();
            }
            if has_left {
                any_left = true;
                self.slots.remove(id);
            }
        }
        if any_left {
            self.on_slots_changed();
            self.finish_revoke();
        }
        if self.memory.is_exhausted() != was_exhausted {
            dirty.extend(self.slots.iter().map(|(id, _)| id));
        }
        self.pause_and_resume(dirty)?;
        Ok(clock_wait)
    }

    fn pause_and_resume(&mut self, candidates: BTreeSet<SlotId>) -> anyhow::Result<()> {
        let (mut to_pause, mut to_resume) = (Vec::new(), Vec::new());
        for id in candidates {
            let Some(slot) = self.slots.get(id) else { continue };
            let reads = slot.wants_records()
                && !self.intake.is_overdue(&slot.id.topic)
                && self.memory.may_read(&slot.id.topic, slot.accounted, slot.retrying.is_none(), slot.paused);
            if reads == slot.paused {
                slot.paused = !reads;
                // A paused partition has no more to merge, and may flush.
                self.dirty.insert(id);
                self.mailbox.wake();
                if reads { &mut to_resume } else { &mut to_pause }.push(slot.id.clone());
            }
        }
        self.member.set_paused(&to_pause, true)?;
        Ok(self.member.set_paused(&to_resume, false)?)
    }

    /// Creates and checks the tables without waiting for a first record.
    pub(super) fn start_preparing(&mut self, id: SlotId) {
        let Some(slot) = self.slots.get(id) else { return };
        let (flusher, reader, mailbox) = (Arc::clone(&self.flusher), Arc::clone(&slot.reader), self.mailbox.clone());
        let task = self.runtime.spawn(async move {
            flusher.prepare(&reader.plan.route, &|trouble| mailbox.send(Event::Retrying(id, trouble))).await;
            mailbox.send(Event::Prepared(id));
        });
        slot.task = Some(Task(task.abort_handle()));
    }

    fn start_flushing(&mut self, id: SlotId, flush: Flush) {
        let Some(slot) = self.slots.get(id) else { return };
        if let Some(letter) = flush.letters.first() {
            self.reporter.dead_lettered(&slot.id, letter.offset, &letter.reason);
        }
        let (flusher, reader, mailbox) = (Arc::clone(&self.flusher), Arc::clone(&slot.reader), self.mailbox.clone());
        // The cache may hold only what HBase has acknowledged.
        let cache_capacity = if self.backfill.is_some() { 0 } else { self.memory.cache_per_partition() };
        let task = self.runtime.spawn(async move {
            let report = |trouble| mailbox.send(Event::Retrying(id, trouble));
            mailbox.send(Event::Flushed(id, flusher.flush(&reader.plan.route, flush, cache_capacity, &report).await));
        });
        // A flush looks at the tables itself, so it replaces the task that only does that.
        slot.task = Some(Task(task.abort_handle()));
    }
}
