//! Sends bad records to their dead-letter topic, with Kafka Connect's error headers.

use std::sync::{Arc, Mutex};

use futures_util::future::join_all;
use itertools::Itertools;
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::{FutureProducer, FutureRecord, Producer};

use super::login::Password;
use super::refusal::Refusals;
use super::{denied, settings};
use crate::config::KafkaConfig;
use crate::partition::DeadLetter;
use crate::trouble::{Cause, Result, Trouble};

pub(super) const PREFIX: &str = "__connect.errors.";
/// librdkafka copies what it is given, so this bounds the copies of one partition.
const ROUND_BYTES: usize = 1 << 20;

pub struct DeadLetters {
    config: KafkaConfig,
    /// Most sinks never need one.
    sender: Mutex<Option<Arc<Sender>>>,
}

struct Sender {
    producer: FutureProducer<Refusals>,
    refusals: Refusals,
    password: Password,
}

impl DeadLetters {
    pub fn new(config: &KafkaConfig) -> Self {
        DeadLetters { config: config.clone(), sender: Mutex::default() }
    }

    /// One attempt. The letters that Kafka acknowledges leave the list, even on an error.
    pub async fn send(&self, source: &str, destination: &str, letters: &mut Vec<DeadLetter>) -> Result<()> {
        let sender = self.sender()?;
        sender.password.refresh(sender.producer.client());
        let Err(trouble) = self.send_rounds(&sender.producer, source, destination, letters).await else {
            return Ok(());
        };
        let trouble = sender.refusals.explain(trouble);
        // A denial can be fatal to a producer, and only a new one reads the TLS files again.
        if matches!(trouble.cause, Cause::AccessDenied | Cause::TlsFailed)
            || sender.producer.client().fatal_error().is_some()
        {
            self.sender.lock().expect("no panics").take_if(|current| Arc::ptr_eq(current, &sender));
            tokio::task::spawn_blocking(move || drop(sender));
        }
        Err(trouble.about(format_args!("dead-letter topic {destination}")))
    }

    fn sender(&self) -> Result<Arc<Sender>> {
        let mut current = self.sender.lock().expect("no panics");
        if let Some(sender) = &*current {
            return Ok(Arc::clone(sender));
        }
        let refusals = Refusals::default();
        let producer = settings::producer(&self.config).create_with_context(refusals.clone())?;
        Ok(Arc::clone(current.insert(Arc::new(Sender { producer, refusals, password: Password::new(&self.config) }))))
    }

    async fn send_rounds(
        &self,
        producer: &FutureProducer<Refusals>,
        source: &str,
        destination: &str,
        letters: &mut Vec<DeadLetter>,
    ) -> Result<()> {
        while !letters.is_empty() {
            let mut bytes = 0;
            let round = letters.iter().take_while_inclusive(|letter| {
                bytes += letter.size();
                bytes < ROUND_BYTES
            });
            let outcomes = join_all(round.map(|letter| self.deliver(producer, source, destination, letter))).await;
            let mut failed = outcomes.iter().map(std::result::Result::is_err);
            letters.retain(|_| failed.next().unwrap_or(true));
            outcomes.into_iter().try_for_each(|outcome| outcome.map_err(refusal))?;
        }
        Ok(())
    }

    async fn deliver(
        &self,
        producer: &FutureProducer<Refusals>,
        source: &str,
        destination: &str,
        letter: &DeadLetter,
    ) -> std::result::Result<(), KafkaError> {
        let added = [
            ("topic", source.to_owned()),
            ("partition", letter.partition.to_string()),
            ("offset", letter.offset.to_string()),
            ("connector.name", self.config.group.clone()),
            ("task.id", letter.partition.to_string()),
            ("stage", "TASK_PUT".to_owned()),
            ("class.name", "hbase-sink".to_owned()),
            ("exception.class.name", "BadRecord".to_owned()),
            ("exception.message", letter.reason.cause().to_owned()),
            ("exception.stacktrace", letter.reason.to_string()),
        ];
        let mut headers = OwnedHeaders::new();
        for (key, value) in &letter.headers {
            headers = headers.insert(Header { key, value: value.as_ref() });
        }
        for (name, value) in &added {
            headers = headers.insert(Header { key: &format!("{PREFIX}{name}"), value: Some(value) });
        }
        // It takes the present time: with the record's own, retention could remove it at once.
        let record = FutureRecord {
            key: letter.key.as_ref(),
            payload: letter.value.as_ref(),
            ..FutureRecord::to(destination).headers(headers)
        };
        let delivery = producer.send_result(record).map_err(|(error, _)| error)?;
        delivery.await.map_err(|_| KafkaError::Canceled)?.map(drop).map_err(|(error, _)| error)
    }
}

fn refusal(error: KafkaError) -> Trouble {
    let refused = |cause, message: &str| Trouble::new(cause, message);
    match error.rdkafka_error_code() {
        Some(Code::UnknownTopic | Code::UnknownTopicOrPartition) => {
            refused(Cause::MissingTopic, "it does not exist. Create it")
        }
        Some(Code::MessageSizeTooLarge | Code::MessageBatchTooLarge) => {
            refused(Cause::DeadLetterRefused, "a record is too large for it. Raise its max.message.bytes")
        }
        Some(Code::InvalidRecord) => {
            refused(Cause::DeadLetterRefused, "it refuses a record. Set its cleanup.policy to delete")
        }
        Some(Code::TopicAuthorizationFailed | Code::ClusterAuthorizationFailed) => denied("WRITE on it"),
        _ => error.into(),
    }
}
