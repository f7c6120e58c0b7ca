//! Reads a topic's partitions from given offsets, outside any group.

use std::sync::Arc;

use tokio::sync::Notify;

use super::{Member, Notice, PartitionId, out_of_range, settings};
use crate::config::KafkaConfig;
use crate::partition::Chunk;
use crate::trouble::{Result, Trouble};

const PREFETCH_BYTES: usize = 8 << 20;
const TAKE_BYTES: usize = 256 << 10;

pub struct Feed {
    member: Member,
    wake: Arc<Notify>,
    cursors: Vec<Cursor>,
    with_headers: bool,
    /// The last one that librdkafka will retry by itself.
    pub trouble: Option<Trouble>,
}

struct Cursor {
    id: PartitionId,
    next: i64,
    stop: i64,
    paused: bool,
}

/// Consecutive records of one partition. There may be none, where only a transaction's markers were passed.
pub struct Piece {
    pub partition: usize,
    pub chunk: Chunk,
    /// Where the next piece begins.
    pub through: i64,
}

impl Feed {
    /// There is a range of offsets for each partition, in their order.
    pub fn open(
        config: &KafkaConfig,
        topic: &str,
        ranges: impl IntoIterator<Item = std::ops::Range<i64>>,
        with_headers: bool,
    ) -> Result<Feed> {
        let (wake, topic) = (Arc::new(Notify::new()), Arc::<str>::from(topic));
        let waker = Arc::clone(&wake);
        let cursor = |(number, range): (i32, std::ops::Range<i64>)| Cursor {
            id: PartitionId { topic: Arc::clone(&topic), number },
            next: range.start,
            stop: range.end,
            paused: false,
        };
        let cursors: Vec<_> = (0..).zip(ranges).map(cursor).collect();
        let settings = settings::even_consumer(config, PREFETCH_BYTES, cursors.len());
        let member = Member::with_settings(config, settings, move || waker.notify_one())?;
        member.read_from(
            cursors.iter().filter(|cursor| cursor.next < cursor.stop).map(|cursor| (&cursor.id, cursor.next)),
        )?;
        Ok(Feed { member, wake, cursors, with_headers, trouble: None })
    }

    /// Never blocks. It gives nothing if nothing is waiting.
    pub fn take(&mut self) -> Result<Vec<Piece>> {
        let (mut pieces, mut bytes) = (foldhash::HashMap::<usize, Chunk>::default(), 0);
        let mut is_drained = false;
        while bytes < TAKE_BYTES {
            match self.member.poll() {
                Some(Ok(message)) => {
                    let record = message.record();
                    let cursor = &mut self.cursors[record.partition as usize];
                    if cursor.next < cursor.stop {
                        let chunk = pieces.entry(record.partition as usize).or_default();
                        let before = chunk.size();
                        if record.offset < cursor.stop {
                            chunk.push(&record, if self.with_headers { message.headers() } else { Vec::new() });
                        }
                        (cursor.next, bytes) = (cursor.stop.min(record.offset + 1), bytes + chunk.size() - before);
                    }
                    self.trouble = None;
                }
                Some(Err(Notice::OutOfRange(id))) => {
                    return Err(out_of_range(self.cursors[id.number as usize].next).about(id));
                }
                Some(Err(Notice::Corrupt(id, trouble))) => return Err(trouble.about(id)),
                Some(Err(Notice::Denied(Some(_), trouble))) => return Err(trouble),
                Some(Err(Notice::Trouble(trouble))) if trouble.cause.needs_operator() => return Err(trouble),
                Some(Err(Notice::Trouble(trouble))) => self.trouble = Some(trouble),
                Some(Err(_)) => {}
                None => {
                    is_drained = true;
                    break;
                }
            }
        }
        if is_drained {
            for partition in self.pass_markers() {
                pieces.entry(partition).or_default();
            }
        }
        for &partition in pieces.keys() {
            self.set_paused(partition, self.cursors[partition].paused)?;
        }
        Ok(pieces
            .into_iter()
            .map(|(partition, chunk)| Piece { partition, chunk, through: self.cursors[partition].next })
            .collect())
    }

    /// Returns the partitions that have moved.
    fn pass_markers(&mut self) -> impl Iterator<Item = usize> {
        self.member.positions().into_iter().filter_map(|(id, position)| {
            let cursor = &mut self.cursors[id.number as usize];
            (cursor.next < position.min(cursor.stop))
                .then(|| cursor.next = position.min(cursor.stop))
                .map(|()| id.number as usize)
        })
    }

    pub fn set_paused(&mut self, partition: usize, paused: bool) -> Result<()> {
        let cursor = &mut self.cursors[partition];
        let paused = paused || cursor.next >= cursor.stop;
        if std::mem::replace(&mut cursor.paused, paused) != paused {
            self.member.set_paused(std::slice::from_ref(&cursor.id), paused)?;
        }
        Ok(())
    }

    /// Ends a partition's range earlier.
    pub fn stop_at(&mut self, partition: usize, stop: i64) {
        self.cursors[partition].stop = self.cursors[partition].stop.min(stop);
    }

    pub fn is_finished(&self) -> bool {
        self.cursors.iter().all(|cursor| cursor.next >= cursor.stop)
    }

    /// Ends when there may be something to take. A transaction's markers wake nobody, so it never lasts long.
    pub fn changed(&self) -> impl Future<Output = ()> + use<> {
        let wake = Arc::clone(&self.wake);
        async move { drop(tokio::time::timeout(std::time::Duration::from_millis(50), wake.notified()).await) }
    }
}
