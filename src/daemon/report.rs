//! Tells the operator how things stand: the log, the status board and systemd.

use std::collections::BTreeSet;
use std::sync::Arc;

use tracing::{error, info, warn};

use super::memory::Memory;
use super::slot::Slot;
use super::slots::Slots;
use crate::bad_record::{BadRecord, Reach};
use crate::kafka::PartitionId;
use crate::partition::Halt;
use crate::telemetry::logs::Throttle;
use crate::telemetry::metrics;
use crate::telemetry::status::{Board, Status, WindowStatus};
use crate::telemetry::systemd::ServiceManager;
use crate::trouble::{Cause, Trouble};

pub(super) struct Reporter {
    board: Arc<Board>,
    pub(super) service_manager: ServiceManager,
    throttle: Throttle,
    changed_mappings: BTreeSet<String>,
    /// Why the running configuration is not the one on disk.
    pub(super) reload_problem: Option<String>,
}

impl Reporter {
    pub(super) fn new(board: Arc<Board>) -> Self {
        Reporter {
            board,
            service_manager: ServiceManager::announce_start(),
            throttle: Throttle::default(),
            changed_mappings: BTreeSet::new(),
            reload_problem: None,
        }
    }

    pub(super) fn trouble(&mut self, trouble: &Trouble) {
        metrics::failed(trouble.cause);
        self.throttle.report(trouble);
    }

    pub(super) fn recovered(&mut self, topic: &str) {
        let message = format!("topic {topic}: writing again");
        if self.throttle.allows(&message) {
            info!("{message}");
        }
    }

    pub(super) fn halted(&mut self, id: &PartitionId, halt: &Halt) {
        metrics::halted(&id.topic);
        let skip = match halt.reason.reach() {
            Reach::Record => {
                format!(". To pass over this record, add \"{}:{}:{}\" to `skip`", id.topic, id.number, halt.offset)
            }
            Reach::Partition | Reach::Topic => String::new(),
        };
        error!("{id} halted at offset {}: {}{skip}", halt.offset, halt.reason);
    }

    pub(super) fn dead_lettered(&mut self, id: &PartitionId, offset: i64, reason: &BadRecord) {
        if self.throttle.allows(&format!("dead letters of {}", id.topic)) {
            warn!(
                "{id} offset {offset} goes to the dead-letter topic: {reason}. Further ones are logged once a minute"
            );
        }
    }

    pub(super) fn mapping_changed(&mut self, topic: &str) {
        if self.changed_mappings.insert(topic.to_owned()) {
            warn!(
                "topic {topic}: the mapping has changed, and older rows keep their old form. To bring them up to date, \
                 run `hbase-sink verify --repair --topic {topic}`"
            );
        }
    }

    /// `lasting` are the troubles of the daemon as a whole.
    pub(super) fn post<'a>(
        &mut self,
        lasting: impl Iterator<Item = &'a Trouble>,
        waiting_for: Option<&str>,
        slots: &mut Slots,
        windows: Vec<WindowStatus>,
        memory: &Memory,
        now: i64,
    ) {
        let mut problems: Vec<_> =
            lasting.inspect(|trouble| self.throttle.report(trouble)).map(ToString::to_string).collect();
        problems.extend(waiting_for.map(Into::into));
        let mut partitions: Vec<_> =
            slots.iter_mut().map(|(_, slot)| (self.remind(slot, now), slot.status(now)).1).collect();
        partitions.sort_by(|a, b| (&a.topic, a.partition).cmp(&(&b.topic, b.partition)));
        let status = Status {
            problems,
            partitions,
            windows,
            reload_problem: self.reload_problem.clone(),
            changed_mappings: self.changed_mappings.iter().cloned().collect(),
            buffer_bytes: memory.used(),
            buffer_limit_bytes: memory.buffer_limit(),
        };
        self.service_manager.still_alive(status.summary());
        self.board.post(status);
    }

    /// Logs the conditions that no further event would bring up again.
    pub(super) fn remind(&mut self, slot: &Slot, now: i64) {
        if let Some(trouble) = slot.blocked.as_ref().filter(|_| slot.pending.is_none()) {
            self.throttle.report(&trouble.clone().about(format_args!("{} is held", slot.id)));
        }
        if slot.partition.clock_fault(now).is_some() {
            let message = "earlier cells carry timestamps from the future, so new ones are stamped above them. \
                Check the clock of every sink in the group, and do not reset its offsets until the time has caught up";
            self.throttle
                .report(&Trouble::new(Cause::WrongClock, message).about(format_args!("topic {}", slot.id.topic)));
        }
    }
}
