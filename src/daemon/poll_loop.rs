//! The loop that owns the consumer and every partition. Nothing in it blocks, so it keeps the group's
//! membership and the watchdog alive however long a server is away.

use std::collections::BTreeSet;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use anyhow::bail;
use tokio::runtime::Handle;
use tracing::{info, warn};

use super::backfill::Backfill;
use super::commits::Commits;
use super::denials::Denials;
use super::events::{Event, Mailbox};
use super::flusher::Flusher;
use super::goal::Goal;
use super::intake::{Intake, Stopped};
use super::memory::Memory;
use super::rebalance::Membership;
use super::report::Reporter;
use super::slot::Leaving;
use super::slots::{SlotId, Slots};
use super::survey::Survey;
use super::topics::Topics;
use super::windows::Windows;
use super::{Mode, now};
use crate::bad_record::Reach;
use crate::config::Config;
use crate::hbase::{self, Store};
use crate::kafka::{self, Catalog, Member, Notice};
use crate::partition::Receipt;
use crate::telemetry::status::Board;
use crate::trouble::Trouble;
use crate::window::Counts;

pub(super) const TICK: Duration = Duration::from_millis(200);
/// Together they keep a stop under 10 s.
const STOP_DRAIN: Duration = Duration::from_secs(6);
const STOP_COMMIT: Duration = Duration::from_millis(1500);
const STOP_CLOSE: Duration = Duration::from_secs(1);

pub(super) struct PollLoop {
    pub(super) config: Arc<Config>,
    pub(super) runtime: Handle,
    pub(super) mailbox: Mailbox,
    pub(super) flusher: Arc<Flusher>,
    pub(super) intake: Intake,
    pub(super) windows: Windows,
    pub(super) memory: Memory,
    pub(super) goal: Option<Goal>,
    pub(super) backfill: Option<Backfill>,
    kafka_trouble: Option<Trouble>,
    denials: Denials,
    next_tick: Instant,
    pub(super) member: Member,
    pub(super) membership: Membership,
    pub(super) survey: Survey,
    pub(super) topics: Topics,
    pub(super) slots: Slots,
    /// The partitions that something has happened to since they were last driven.
    pub(super) dirty: BTreeSet<SlotId>,
    pub(super) commits: Commits,
    pub(super) reporter: Reporter,
    pub(super) stopping: Option<Leaving>,
}

impl PollLoop {
    pub(super) fn new(
        config: Arc<Config>,
        mode: &Mode,
        runtime: Handle,
        mailbox: Mailbox,
        board: Arc<Board>,
    ) -> anyhow::Result<Self> {
        let memory = Memory::new(config.row_memory());
        let until_end = !matches!(mode, Mode::Follow);
        let (store, backfill): (Arc<dyn Store>, _) = match mode {
            Mode::Backfill(loader) => (loader.clone(), Some(Backfill::new(Arc::clone(loader)))),
            Mode::Follow | Mode::UntilEnd => (hbase::open(&config.hbase), None),
        };
        let waker = mailbox.clone();
        let member = Member::new(&config.kafka, memory.prefetch(), move || waker.wake())?;
        let flusher = Arc::new(Flusher::new(&config, store));
        Ok(PollLoop {
            member,
            windows: Windows::start(&config, runtime.clone(), Arc::clone(&flusher), until_end),
            memory,
            survey: Survey::start(&config, until_end, mailbox.clone(), Arc::clone(&board))?,
            flusher,
            backfill,
            intake: Intake::new(runtime.clone(), mailbox.clone()),
            goal: until_end.then(Goal::default),
            kafka_trouble: None,
            denials: Denials::default(),
            next_tick: Instant::now(),
            membership: Membership::default(),
            topics: Topics::default(),
            slots: Slots::default(),
            dirty: BTreeSet::new(),
            commits: Commits::default(),
            reporter: Reporter::new(board),
            stopping: None,
            config,
            runtime,
            mailbox,
        })
    }

    pub(super) fn run(mut self, events: &mpsc::Receiver<Event>) -> anyhow::Result<()> {
        let outcome = self.turn_until_stopped(events);
        if self.membership == Membership::Assigning {
            // The consumer cannot close while the group awaits an answer.
            let _ = self.member.assign(&[]);
        }
        self.member.leave(STOP_CLOSE);
        // Destroying the client can block, and the process is about to end.
        std::mem::forget(self.member);
        outcome?;
        info!("stopped");
        self.goal.map_or(Ok(()), |goal| goal.outcome(self.topics.problems())).and(self.windows.outcome())
    }

    fn has_stopped(&self) -> bool {
        self.stopping
            .is_some_and(|leaving| self.slots.is_empty() && (self.windows.are_finished() || leaving.is_overdue()))
    }

    fn turn_until_stopped(&mut self, events: &mpsc::Receiver<Event>) -> anyhow::Result<()> {
        while !self.has_stopped() {
            let stopped = self.intake.read(&self.member, &mut self.slots);
            let mut idle = matches!(stopped, Stopped::Idle);
            if let Stopped::Notice(notice) = stopped {
                self.on_notice(notice)?;
            }
            for event in events.try_iter() {
                // It may have made room to read on, and nothing else would wake the loop for that.
                idle = false;
                self.on_event(event)?;
            }
            if Instant::now() >= self.next_tick {
                self.windows.collect_finished()?;
                self.tick();
            }
            let clock_wait = self.drive()?;
            if let (Some(backfill), Some(goal), None) = (&mut self.backfill, &self.goal, self.stopping) {
                backfill.load_if_due(&self.slots, || goal.is_all_written(&self.slots), &self.runtime, &self.mailbox);
                backfill.report_progress(&self.slots);
            }
            self.commits.start_if_due(&self.member, &mut self.slots, now());
            if self.goal.as_ref().is_some_and(|goal| {
                self.topics.are_known()
                    && self.windows.are_finished()
                    && goal.is_reached(&self.slots, self.membership == Membership::Steady)
            }) {
                self.stop();
            }
            if idle && !self.has_stopped() {
                std::thread::park_timeout(clock_wait.min(self.next_tick.saturating_duration_since(Instant::now())));
            }
        }
        Ok(())
    }

    fn on_notice(&mut self, notice: Notice) -> anyhow::Result<()> {
        if matches!(notice, Notice::Assigned(_) | Notice::Committed { trouble: None, .. }) {
            self.denials.admit_to_group();
        }
        match notice {
            Notice::Assigned(partitions) => self.on_assigned(partitions),
            Notice::Revoked { partitions, lost } => self.on_revoked(partitions, lost),
            Notice::Committed { stored, trouble } => {
                trouble.iter().for_each(|trouble| self.reporter.trouble(trouble));
                self.dirty.extend(self.commits.finish(&stored, trouble, &mut self.slots, now()));
            }
            Notice::OutOfRange(id) => {
                if let Some(slot) = self.slots.find(&id) {
                    slot.blocked.get_or_insert_with(|| kafka::out_of_range(slot.polled));
                    self.next_tick = Instant::now();
                }
            }
            Notice::Corrupt(id, trouble) => {
                self.slots.find(&id).into_iter().for_each(|slot| slot.blocked = Some(trouble.clone()));
                self.next_tick = Instant::now();
            }
            Notice::Denied(_, trouble) if self.backfill.is_some() => bail!(trouble),
            Notice::Denied(partition, trouble) => {
                self.reporter.trouble(&trouble);
                self.denials.note(partition, trouble, &mut self.slots);
            }
            Notice::Trouble(trouble) => self.reporter.trouble(&trouble),
            Notice::Fatal(reason) => bail!("the Kafka client has failed for good: {}", reason.escape_debug()),
        }
        Ok(())
    }

    fn on_event(&mut self, event: Event) -> anyhow::Result<()> {
        match event {
            Event::Stop => self.stop(),
            Event::Reload(loaded) => self.on_reload(*loaded),
            Event::Catalog(config, catalog) => self.on_catalog(config, catalog)?,
            Event::Ends(ends) => {
                self.kafka_trouble = None;
                self.slots.iter_mut().for_each(|(_, slot)| slot.end = ends.get(&slot.id).copied().or(slot.end));
            }
            Event::Goal(ends) => self.goal.iter_mut().for_each(|goal| goal.set(ends.clone())),
            Event::GroupOffsets(offsets) if self.membership == Membership::Steady => {
                self.goal.iter_mut().for_each(|goal| goal.note_group_offsets(&offsets, &self.slots));
            }
            Event::GroupOffsets(_) => {}
            Event::Positions(lookup, positions) => self.take_over(lookup, positions)?,
            Event::LatePositions(lookup, positions) => self.take_over_late(lookup, positions),
            Event::Mapped(job) => {
                // Its topic's other partitions may read on too.
                if job.was_overdue() {
                    self.next_tick = Instant::now();
                }
                self.intake.deliver(job, &mut self.slots).into_iter().for_each(|id| self.merge(id));
            }
            Event::Overdue(topic, place) => {
                self.intake.note_overdue(topic, place);
                self.next_tick = Instant::now();
            }
            Event::Prepared(id) => self.on_success(id, None),
            Event::Flushed(id, receipt) => self.on_success(id, Some(receipt)),
            // Nobody watches a batch job's state, so it ends rather than waits for an operator.
            Event::Retrying(_, trouble)
            | Event::Waiting(_, trouble)
            | Event::LoadFailed(trouble)
            | Event::KafkaTrouble(trouble)
                if self.backfill.is_some() && trouble.cause.needs_operator() =>
            {
                bail!(trouble)
            }
            Event::KafkaTrouble(trouble) => self.reporter.trouble(self.kafka_trouble.insert(trouble)),
            Event::LoadFailed(trouble) => self.reporter.trouble(&trouble),
            Event::Loaded => {
                self.dirty.extend(self.backfill.iter_mut().flat_map(|backfill| backfill.finish_load(&mut self.slots)))
            }
            Event::Waiting(id, trouble) => {
                self.slots
                    .get(id)
                    .into_iter()
                    .for_each(|slot| self.reporter.trouble(slot.waiting.insert(trouble.clone())));
            }
            Event::Retrying(id, trouble) => {
                if let Some(slot) = self.slots.get(id) {
                    self.reporter.trouble(slot.retrying.insert(trouble));
                    self.dirty.insert(id);
                }
            }
        }
        Ok(())
    }

    fn on_catalog(&mut self, config: Arc<Config>, catalog: Catalog) -> anyhow::Result<()> {
        let (first, reloaded) = (!self.topics.are_known(), !Arc::ptr_eq(&config, &self.config));
        if reloaded && self.stopping.is_some() {
            return Ok(());
        } else if reloaded {
            self.reconfigure(config);
        }
        if self.topics.update(&self.config, catalog, &self.flusher.lookups) {
            self.member.subscribe(&self.topics.subscribed())?;
        } else if first && self.topics.problems().is_empty() && self.windows.are_finished() {
            warn!("no topic matches the configuration yet");
        }
        self.goal.iter_mut().for_each(|goal| goal.give_up_on_all_but(&self.topics.subscribed()));
        for (_, slot) in self.slots.iter_mut() {
            if slot.topic.id.as_deref().zip(self.topics.id_of(&slot.id.topic)).is_some_and(|(then, now)| then != now) {
                slot.blocked = Some(kafka::recreated());
            }
        }
        if reloaded { self.restart_changed_partitions() } else { Ok(()) }
    }

    fn on_success(&mut self, id: SlotId, receipt: Option<Receipt>) {
        let Some(slot) = self.slots.get(id) else { return };
        receipt.into_iter().for_each(|receipt| slot.partition.finish_flush(receipt));
        slot.prepared = true;
        if slot.retrying.take().is_some() {
            self.reporter.recovered(&slot.id.topic);
        }
        self.dirty.insert(id);
    }

    fn merge(&mut self, id: SlotId) {
        let Some(slot) = self.slots.get(id) else { return };
        let was_halted = slot.partition.halted().is_some();
        while let Some((mapped, bytes)) = slot.arrivals.next() {
            (slot.unmerged, slot.waiting) = (slot.unmerged - bytes, None);
            slot.partition.accept(mapped, now(), |outcome| slot.counters.count(outcome));
        }
        self.dirty.insert(id);

        let Some(halt) = slot.partition.halted().filter(|_| !was_halted).cloned() else { return };
        self.reporter.halted(&slot.id, &halt);
        if halt.reason.reach() == Reach::Topic {
            let topic = Arc::clone(&slot.id.topic);
            for (id, sibling) in self.slots.iter_mut().filter(|(_, slot)| slot.id.topic == topic) {
                sibling.partition.halt(sibling.partition.read_offset(), None, halt.reason.clone());
                self.dirty.insert(id);
            }
        }
    }

    fn stop(&mut self) {
        if self.stopping.is_none() {
            info!("stopping: writing and committing what was read");
            self.reporter.service_manager.announce_stop();
            self.windows.stop();
            let leaving = *self.stopping.insert(Leaving::within(STOP_DRAIN, STOP_COMMIT));
            self.slots.iter_mut().for_each(|(_, slot)| slot.leave(leaving));
            self.next_tick = Instant::now();
        }
    }

    fn tick(&mut self) {
        let now = now();
        self.next_tick = Instant::now() + TICK;
        // A transaction's markers and aborted records move the consumer on without being delivered.
        if self.slots.iter().any(|(_, slot)| slot.unmerged == 0 && !slot.paused && slot.end > Some(slot.polled)) {
            for (id, position) in self.member.positions() {
                if let Some(slot) = self.slots.find(&id).filter(|slot| slot.unmerged == 0 && slot.wants_records()) {
                    slot.polled = slot.polled.max(position);
                    slot.partition.pass(slot.polled);
                }
            }
        }
        for (id, slot) in self.slots.iter_mut() {
            slot.partition.tidy(now);
            self.dirty.insert(id);
        }
        self.post_status(now);
    }

    fn post_status(&mut self, now: i64) {
        let waiting_for = match self.membership {
            _ if self.stopping.is_some() => Some("stopping"),
            _ if !self.topics.are_known() => Some("connecting to Kafka"),
            Membership::Joining | Membership::Assigning
                if self.slots.is_empty() && !self.topics.subscribed().is_empty() =>
            {
                Some("joining the consumer group")
            }
            _ if self.slots.iter().any(|(_, slot)| !slot.prepared && slot.retrying.is_none()) => {
                Some("looking at the tables")
            }
            _ => None,
        };
        let denials = self.denials.lasting(&mut self.slots);
        let lasting =
            self.kafka_trouble.iter().chain(&denials).chain(self.commits.trouble()).chain(self.topics.problems());
        self.reporter.post(lasting, waiting_for, &mut self.slots, self.windows.statuses(), &self.memory, now);
    }

    pub(super) fn on_slots_changed(&mut self) {
        self.memory.divide(self.slots.iter().map(|(_, slot)| (&slot.id.topic, slot.accounted)));
        self.post_status(now());
        self.survey.hurry();
    }
}
