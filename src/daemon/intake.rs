//! Copies polled records into chunks, has the pool map them, and returns each partition's results in order.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use foldhash::HashMap;
use tokio::runtime::Handle;

use super::events::{Event, Mailbox};
use super::slot::Slot;
use super::slots::{SlotId, Slots};
use crate::kafka::{Member, Message, Notice};
use crate::mapping::OnError;
use crate::partition::{Chunk, Mapped};
use crate::reader::Reader;

/// Small enough to stay in a core's cache between the copy and the mapping.
const JOB_BYTES: usize = 256 << 10;
/// Below this, the hop to another thread costs more than the mapping.
const INLINE_BYTES: usize = 16 << 10;
/// These are on their way when a partition is paused, so they add to its memory.
const MOST_BYTES_IN_FLIGHT: usize = 4 << 20;
/// A job that has waited this long for a server gives its place up, and its topic pauses.
const OVERDUE: Duration = Duration::from_secs(2);
/// Other topics' records wait in the same queue. A pause costs a refetch, so it comes this early only for their sake.
const OVERDUE_AMONG_OTHERS: Duration = Duration::from_millis(250);

pub(super) struct Intake {
    runtime: Handle,
    mailbox: Mailbox,
    most_jobs: usize,
    jobs: usize,
    bytes_in_flight: usize,
    /// How many jobs of each topic.
    overdue: HashMap<String, usize>,
    spare_chunks: Vec<Chunk>,
}

/// One partition's chunks between the copy and the merge.
#[derive(Default)]
pub(super) struct Arrivals {
    started: u64,
    merged: u64,
    early: BTreeMap<u64, (Mapped, usize)>,
    /// Tells a job that is retrying whether anyone still wants its result.
    alive: Arc<()>,
}

struct Part {
    slot: SlotId,
    number: u64,
    reader: Arc<Reader>,
    chunk: Chunk,
    wanted: Weak<()>,
}

pub(super) struct MappedJob {
    parts: Vec<(Part, Mapped)>,
    place: Place,
}

/// What a job holds until it ends.
pub(super) enum Place {
    InFlight { bytes: usize },
    Overdue { topic: String },
}

/// Why reading stopped.
pub(super) enum Stopped {
    /// There may be more to read.
    JobFull,
    /// Until the consumer or the pool wakes the loop.
    Idle,
    Notice(Notice),
}

impl MappedJob {
    pub(super) fn was_overdue(&self) -> bool {
        matches!(self.place, Place::Overdue { .. })
    }
}

impl Arrivals {
    /// The result that is next in line, with the size that its records had.
    pub(super) fn next(&mut self) -> Option<(Mapped, usize)> {
        self.early.remove(&self.merged).inspect(|_| self.merged += 1)
    }
}

impl Intake {
    pub(super) fn new(runtime: Handle, mailbox: Mailbox) -> Self {
        let most_jobs = runtime.metrics().num_workers() * 2;
        Intake {
            runtime,
            mailbox,
            most_jobs,
            jobs: 0,
            bytes_in_flight: 0,
            overdue: HashMap::default(),
            spare_chunks: Vec::new(),
        }
    }

    /// Reads up to one job's worth of records.
    pub(super) fn read(&mut self, member: &Member, slots: &mut Slots) -> Stopped {
        if self.jobs >= self.most_jobs || self.bytes_in_flight >= MOST_BYTES_IN_FLIGHT {
            return Stopped::Idle;
        }
        let mut parts: HashMap<SlotId, Part> = HashMap::default();
        let mut bytes = 0;
        let stopped = loop {
            let message = match member.poll() {
                Some(Ok(message)) => message,
                Some(Err(notice)) => break Stopped::Notice(notice),
                None => break Stopped::Idle,
            };
            if let Some(id) = slots.locate(message.topic(), message.record().partition)
                && let Some(slot) = slots.get(id).filter(|slot| slot.wants_records())
            {
                let part = parts.entry(id).or_insert_with(|| self.open(id, slot));
                bytes += copy(&message, slot, &mut part.chunk);
            }
            if bytes >= JOB_BYTES {
                break Stopped::JobFull;
            }
        };
        let (waiting, plain): (Vec<_>, Vec<_>) = parts.into_values().partition(|part| part.reader.may_wait());
        waiting.into_iter().for_each(|part| {
            self.start_waiting_job(part, if slots.has_several_topics() { OVERDUE_AMONG_OTHERS } else { OVERDUE })
        });
        if !plain.is_empty() {
            self.start_job(plain);
        }
        stopped
    }

    fn open(&mut self, id: SlotId, slot: &mut Slot) -> Part {
        let (number, wanted) = (slot.arrivals.started, Arc::downgrade(&slot.arrivals.alive));
        (slot.arrivals.started, slot.has_polled) = (number + 1, true);
        Part {
            slot: id,
            number,
            reader: Arc::clone(&slot.reader),
            chunk: self.spare_chunks.pop().unwrap_or_default(),
            wanted,
        }
    }

    fn take_place(&mut self, bytes: usize) -> Place {
        self.jobs += 1;
        self.bytes_in_flight += bytes;
        Place::InFlight { bytes }
    }

    fn start_job(&mut self, parts: Vec<Part>) {
        let bytes = parts.iter().map(|part| part.chunk.size()).sum();
        let (place, mailbox) = (self.take_place(bytes), self.mailbox.clone());
        let job = move || {
            let map = |part: Part| {
                let mapped = part.reader.map_now(&part.chunk);
                (part, mapped)
            };
            mailbox.send(Event::Mapped(MappedJob { parts: parts.into_iter().map(map).collect(), place }));
        };
        if bytes <= INLINE_BYTES {
            job();
        } else {
            self.runtime.spawn(async { job() });
        }
    }

    fn start_waiting_job(&mut self, part: Part, patience: Duration) {
        let (mut place, mailbox) = (self.take_place(part.chunk.size()), self.mailbox.clone());
        self.runtime.spawn(async move {
            let mapped = {
                let mut mapping = std::pin::pin!(map_until_done(&part, &mailbox));
                match tokio::time::timeout(patience, &mut mapping).await {
                    Ok(mapped) => mapped,
                    Err(_) => {
                        let topic = || part.reader.plan.route.topic.clone();
                        mailbox.send(Event::Overdue(
                            topic(),
                            std::mem::replace(&mut place, Place::Overdue { topic: topic() }),
                        ));
                        mapping.await
                    }
                }
            };
            mailbox.send(Event::Mapped(MappedJob {
                parts: mapped.map(|mapped| (part, mapped)).into_iter().collect(),
                place,
            }));
        });
    }

    pub(super) fn note_overdue(&mut self, topic: String, given_up: Place) {
        *self.overdue.entry(topic).or_default() += 1;
        self.free(given_up);
    }

    pub(super) fn is_overdue(&self, topic: &str) -> bool {
        self.overdue.get(topic).is_some_and(|&jobs| jobs > 0)
    }

    fn free(&mut self, place: Place) {
        match place {
            Place::InFlight { bytes } => {
                (self.jobs, self.bytes_in_flight) = (self.jobs - 1, self.bytes_in_flight - bytes)
            }
            Place::Overdue { topic } => *self.overdue.entry(topic).or_default() -= 1,
        }
    }

    /// Puts the results in their partitions' lines, and returns those partitions.
    pub(super) fn deliver(&mut self, job: MappedJob, slots: &mut Slots) -> Vec<SlotId> {
        self.free(job.place);
        let deliver = |(Part { slot, number, mut chunk, .. }, mapped): (Part, Mapped)| {
            let bytes = chunk.size();
            if bytes <= 2 * JOB_BYTES && self.spare_chunks.len() < 16 {
                chunk.clear();
                self.spare_chunks.push(chunk);
            }
            slots.get(slot)?.arrivals.early.insert(number, (mapped, bytes));
            Some(slot)
        };
        job.parts.into_iter().filter_map(deliver).collect()
    }
}

/// `None` if the partition has gone meanwhile.
async fn map_until_done(part: &Part, mailbox: &Mailbox) -> Option<Mapped> {
    let mut failures = 0;
    while part.wanted.strong_count() > 0 {
        let trouble = match part.reader.map(&part.chunk).await {
            Ok(mapped) => return Some(mapped),
            Err(trouble) => trouble,
        };
        let pause = trouble.cause.back_off(failures);
        mailbox.send(Event::Waiting(part.slot, trouble));
        failures += 1;
        tokio::time::sleep(pause).await;
    }
    None
}

/// Returns the bytes added.
#[inline]
fn copy(message: &Message<'_>, slot: &mut Slot, chunk: &mut Chunk) -> usize {
    let record = message.record();
    if record.offset < slot.polled {
        return 0;
    }
    let before = chunk.size();
    let headers = if slot.reader.plan.route.on_error == OnError::Halt { Vec::new() } else { message.headers() };
    chunk.push(&record, headers);
    slot.polled = record.offset + 1;
    slot.unmerged += chunk.size() - before;
    chunk.size() - before
}
