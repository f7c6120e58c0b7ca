//! This process as a member of the consumer group. It belongs to the poll thread.

use std::sync::Arc;
use std::time::{Duration, Instant};

use itertools::{Either, Itertools};
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaResult, RDKafkaErrorCode as Code};
use rdkafka::{Offset, TopicPartitionList};
use tracing::debug;

use super::login::{Password, TlsFiles};
use super::native::{Message, Polled, Queue};
use super::refusal::Refusals;
use super::{PartitionId, Position, commit_list, list, offsets, settings, trouble_from_code};
use crate::config::KafkaConfig;
use crate::trouble::{Cause, Trouble};

pub struct Member {
    queue: Queue<rdkafka::consumer::DefaultConsumerContext>,
    consumer: Arc<BaseConsumer>,
    password: Password,
    tls_files: TlsFiles,
    refusals: Refusals,
}

/// What the consumer has to say besides records.
#[derive(Debug)]
pub enum Notice {
    /// To be answered with `assign`. All fetching rests until then.
    Assigned(Vec<PartitionId>),
    /// To be answered with `unassign`. Until then the partitions can be committed, unless they are lost.
    Revoked {
        partitions: Vec<PartitionId>,
        lost: bool,
    },
    /// The partitions that Kafka stored, and why the others were not.
    Committed {
        stored: Vec<PartitionId>,
        trouble: Option<Trouble>,
    },
    /// The next offset is not in the log, so fetching has stopped.
    OutOfRange(PartitionId),
    /// librdkafka would pass over the batch, or fetch it for ever.
    Corrupt(PartitionId, Trouble),
    /// Of a partition, or else of the group. librdkafka says it once, and keeps trying.
    Denied(Option<PartitionId>, Trouble),
    Trouble(Trouble),
    Fatal(String),
}

impl Member {
    /// `wake` is called when there is something to poll after there was nothing.
    pub fn new(
        config: &KafkaConfig,
        prefetch_bytes: usize,
        wake: impl Fn() + Send + Sync + 'static,
    ) -> Result<Member, Trouble> {
        Member::with_settings(config, settings::consumer(config, prefetch_bytes), wake)
    }

    pub(super) fn with_settings(
        config: &KafkaConfig,
        mut settings: rdkafka::ClientConfig,
        wake: impl Fn() + Send + Sync + 'static,
    ) -> Result<Member, Trouble> {
        let (password, tls_files) = (Password::new(config), TlsFiles::new(config));
        let mut consumer: BaseConsumer = settings.set("group.id", &config.group).create()?;
        consumer.set_nonempty_callback(wake);
        let consumer = Arc::new(consumer);
        Ok(Member {
            queue: Queue::of_consumer(Arc::clone(&consumer)),
            consumer,
            password,
            tls_files,
            refusals: Refusals::default(),
        })
    }

    pub fn subscribe(&self, topics: &[&str]) -> KafkaResult<()> {
        if topics.is_empty() {
            self.consumer.unsubscribe();
            return Ok(());
        }
        self.consumer.subscribe(topics)
    }

    /// Never blocks. `None` means that nothing is waiting.
    #[inline]
    pub fn poll(&self) -> Option<Result<Message<'_>, Notice>> {
        loop {
            let Some(polled) = self.queue.poll() else { return self.look_after_credentials().map(Err) };
            return Some(Err(match polled {
                Polled::Message(message) => return Some(Ok(message)),
                Polled::Rebalance(Code::AssignPartitions, partitions) => Notice::Assigned(partitions),
                Polled::Rebalance(_, partitions) => {
                    Notice::Revoked { partitions, lost: self.consumer.assignment_lost() }
                }
                Polled::Commit(code, results) => {
                    if code == Code::NoError {
                        self.refusals.forget();
                    }
                    commit_notice(code, results)
                }
                Polled::Error { fatal: true, reason, .. } => Notice::Fatal(reason),
                Polled::Error { code: Code::AutoOffsetReset | Code::LogTruncation, partition: Some(id), .. } => {
                    Notice::OutOfRange(id)
                }
                Polled::Error {
                    code: Code::BadMessage | Code::BadCompression | Code::NotImplemented,
                    partition: Some(id),
                    reason,
                    ..
                } => Notice::Corrupt(id, super::start::corrupt(&reason)),
                Polled::Error { code: Code::TopicAuthorizationFailed, partition: Some(id), .. } => {
                    Notice::Denied(Some(id.clone()), topic_denied(&id))
                }
                Polled::Error { code: code @ Code::GroupAuthorizationFailed, .. } => {
                    Notice::Denied(None, trouble_from_code(code))
                }
                Polled::Error { code, reason, .. } => {
                    self.refusals.hear(&reason);
                    Notice::Trouble(self.refusals.explain(trouble_from_code(code).about(reason.escape_debug())))
                }
                Polled::Log { level, text } => {
                    debug!(target: "librdkafka", level, "{}", text.escape_debug());
                    self.refusals.hear(&text);
                    continue;
                }
                Polled::Other => continue,
            }));
        }
    }

    fn look_after_credentials(&self) -> Option<Notice> {
        self.password.refresh(self.consumer.client());
        let is_stuck = self.refusals.latest().is_some_and(|refusal| refusal.cause == Cause::TlsFailed);
        (is_stuck && self.tls_files.have_changed()).then(|| {
            self.refusals.forget();
            Notice::Fatal(
                "TLS fails with the files that it has read. They have changed since, so start the sink again".into(),
            )
        })
    }

    pub fn assign(&self, positions: &[Position]) -> KafkaResult<()> {
        // The records before a pending position are dropped once it is known.
        let start = |position: &Position| {
            if position.is_pending() { Offset::Beginning } else { Offset::Offset(position.offset) }
        };
        let starts = list(positions.iter().map(|position| (&position.id, start(position))));
        self.consumer.incremental_assign(&starts)?;
        // A pause outlives a revoke, and would keep a returning partition silent.
        let (stuck, free): (Vec<_>, Vec<_>) = positions.iter().partition_map(|position| match position.inherited {
            Err(_) => Either::Left(position.id.clone()),
            Ok(_) => Either::Right(position.id.clone()),
        });
        self.set_paused(&stuck, true).and(self.set_paused(&free, false))
    }

    /// Takes partitions without fetching from them.
    pub fn hold(&self, partitions: &[PartitionId]) -> KafkaResult<()> {
        self.consumer.incremental_assign(&list(partitions.iter().map(|id| (id, Offset::End))))?;
        self.set_paused(partitions, true)
    }

    /// For a consumer that joins no group.
    pub(super) fn read_from<'a>(&self, offsets: impl Iterator<Item = (&'a PartitionId, i64)>) -> KafkaResult<()> {
        self.consumer.assign(&list(offsets.map(|(id, offset)| (id, Offset::Offset(offset)))))
    }

    /// It waits for librdkafka's own thread and for no broker. After it, nothing that was fetched earlier is polled.
    pub fn seek(&self, id: &PartitionId, offset: i64) -> KafkaResult<()> {
        self.consumer.seek(&id.topic, id.number, Offset::Offset(offset), Duration::from_secs(10))
    }

    pub fn unassign(&self, partitions: &[PartitionId]) -> KafkaResult<()> {
        self.consumer.incremental_unassign(&bare(partitions))
    }

    pub fn set_paused(&self, partitions: &[PartitionId], paused: bool) -> KafkaResult<()> {
        match partitions {
            [] => Ok(()),
            _ if paused => self.consumer.pause(&bare(partitions)),
            // A broker's thread with nothing to fetch sleeps for up to a second. A resume does not wake it, but this does.
            _ => self.consumer.resume(&bare(partitions)).map(|()| self.password.give_again(self.consumer.client())),
        }
    }

    /// The offset after the last record or transaction marker that `poll` has gone past.
    pub fn positions(&self) -> Vec<(PartitionId, i64)> {
        self.consumer.position().map(|positions| offsets(&positions).collect()).unwrap_or_default()
    }

    /// Starts a commit of offsets with their metadata. `Notice::Committed` follows.
    pub fn commit(&self, commits: Vec<(PartitionId, i64, String)>) -> Result<(), Trouble> {
        if self.consumer.assignment_lost() {
            return Err(commit_trouble(Code::AssignmentLost));
        }
        match self.queue.commit(&commit_list(commits)) {
            Code::NoError => Ok(()),
            code => Err(commit_trouble(code)),
        }
    }

    /// Leaves the group, so that others take over at once. With Kafka away that could take for ever, hence the limit.
    pub fn leave(&self, limit: Duration) {
        let deadline = Instant::now() + limit;
        if self.consumer.close_queue().is_ok() {
            while !self.consumer.closed() && Instant::now() < deadline {
                match self.poll() {
                    Some(Err(Notice::Revoked { partitions, .. })) => drop(self.unassign(&partitions)),
                    Some(Err(Notice::Assigned(_))) => drop(self.assign(&[])),
                    Some(_) => {}
                    None => std::thread::sleep(Duration::from_millis(2)),
                }
            }
        }
    }
}

fn bare(partitions: &[PartitionId]) -> TopicPartitionList {
    list(partitions.iter().map(|id| (id, Offset::Invalid)))
}

fn topic_denied(id: &PartitionId) -> Trouble {
    trouble_from_code(Code::TopicAuthorizationFailed).about(format_args!("topic {}", id.topic))
}

fn commit_trouble(code: Code) -> Trouble {
    match trouble_from_code(code) {
        denied if denied.cause == Cause::AccessDenied => denied,
        _ => Trouble::new(Cause::CommitFailed, format!("a commit failed: {code}")),
    }
}

fn commit_notice(code: Code, results: Vec<(PartitionId, Code)>) -> Notice {
    // After any other error, a partition without one of its own has not been answered at all.
    let answered = matches!(code, Code::NoError | Code::UnknownTopicOrPartition | Code::TopicAuthorizationFailed);
    let first_error = results.iter().map(|result| result.1).chain([code]).find(|&code| code != Code::NoError);
    let denied = results.iter().find(|result| result.1 == Code::TopicAuthorizationFailed);
    let trouble = denied.map(|result| topic_denied(&result.0)).or(first_error.map(commit_trouble));
    let stored =
        results.into_iter().filter(|result| answered && result.1 == Code::NoError).map(|result| result.0).collect();
    Notice::Committed { stored, trouble }
}
