//! What other threads tell the poll loop.

use std::collections::HashMap;
use std::sync::{Arc, mpsc};
use std::thread::{self, Thread};

use super::intake::{MappedJob, Place};
use super::slots::SlotId;
use super::survey::Lookup;
use crate::config::{Config, ConfigError};
use crate::kafka::{Catalog, PartitionId, Position};
use crate::partition::Receipt;
use crate::trouble::Trouble;

pub(super) type Offsets = HashMap<PartitionId, i64>;

pub(super) enum Event {
    Stop,
    Reload(Box<Result<Config, ConfigError>>),
    /// With the configuration that it was listed for.
    Catalog(Arc<Config>, Catalog),
    /// The ends of the owned partitions.
    Ends(Offsets),
    /// For `--until-end`: the ends of all partitions at the start, and later the group's commits.
    Goal(Offsets),
    GroupOffsets(Offsets),
    KafkaTrouble(Trouble),
    /// Where the partitions of the assignment in progress go on.
    Positions(Lookup, Vec<Position>),
    /// For those that had no leader then.
    LatePositions(Lookup, Vec<Position>),
    Mapped(MappedJob),
    /// A job of this topic waits for a server, and gives its place up.
    Overdue(String, Place),
    /// A lookup or a schema is being retried.
    Waiting(SlotId, Trouble),
    /// The partition's tables are fit to write to.
    Prepared(SlotId),
    Flushed(SlotId, Receipt),
    Retrying(SlotId, Trouble),
    Loaded,
    LoadFailed(Trouble),
}

#[derive(Clone)]
pub(super) struct Mailbox {
    sender: mpsc::Sender<Event>,
    owner: Thread,
}

impl Mailbox {
    pub(super) fn for_this_thread() -> (Mailbox, mpsc::Receiver<Event>) {
        let (sender, receiver) = mpsc::channel();
        (Mailbox { sender, owner: thread::current() }, receiver)
    }

    pub(super) fn send(&self, event: Event) {
        // The loop is gone only when the process is ending.
        let _ = self.sender.send(event);
        self.wake();
    }

    pub(super) fn wake(&self) {
        self.owner.unpark();
    }
}
