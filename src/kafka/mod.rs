//! Everything that talks to Kafka.

mod dead_letters;
mod feed;
mod inspector;
mod letter;
mod login;
mod member;
mod native;
mod refusal;
mod settings;
mod start;

use std::fmt;
use std::sync::Arc;

use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::{Offset, TopicPartitionList};

use crate::trouble::{Cause, Trouble};

pub use dead_letters::DeadLetters;
pub use feed::{Feed, Piece};
pub use inspector::{Catalog, Committed, Inspector, TopicInfo};
pub use letter::Letter;
pub use login::{check_login, names_a_file, prepare_process};
pub use member::{Member, Notice};
pub use native::Message;
pub use settings::check_property;
pub use start::{Position, Wanted, leaderless, missing_topic, out_of_range, recreated};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PartitionId {
    pub topic: Arc<str>,
    pub number: i32,
}

impl fmt::Display for PartitionId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "topic {} partition {}", self.topic, self.number)
    }
}

fn list<'a>(partitions: impl IntoIterator<Item = (&'a PartitionId, Offset)>) -> TopicPartitionList {
    let mut list = TopicPartitionList::new();
    for (id, offset) in partitions {
        list.add_partition(&id.topic, id.number).set_offset(offset).expect("offsets are not negative");
    }
    list
}

/// From offsets with their metadata.
fn commit_list(commits: Vec<(PartitionId, i64, String)>) -> TopicPartitionList {
    let list = list(commits.iter().map(|(id, offset, _)| (id, Offset::Offset(*offset))));
    list.elements().iter_mut().zip(commits).for_each(|(element, (.., metadata))| element.set_metadata(metadata));
    list
}

/// The partitions of a list that have a numeric offset.
fn offsets(list: &TopicPartitionList) -> impl Iterator<Item = (PartitionId, i64)> {
    list.elements().into_iter().filter_map(|element| match element.offset() {
        Offset::Offset(offset) => {
            Some((PartitionId { topic: element.topic().into(), number: element.partition() }, offset))
        }
        _ => None,
    })
}

fn trouble_from_code(code: RDKafkaErrorCode) -> Trouble {
    use RDKafkaErrorCode::*;
    let needed = match code {
        TopicAuthorizationFailed => "READ on the topic",
        GroupAuthorizationFailed => "READ on the consumer group",
        ClusterAuthorizationFailed => "IDEMPOTENT_WRITE on the cluster",
        _ => return Trouble::new(Cause::KafkaUnreachable, format!("Kafka does not answer: {code}")),
    };
    denied(needed)
}

fn denied(needed: &str) -> Trouble {
    Trouble::new(Cause::AccessDenied, format!("Kafka denies access. Grant the sink's principal {needed}"))
}

impl From<KafkaError> for Trouble {
    fn from(error: KafkaError) -> Trouble {
        match error {
            KafkaError::ClientCreation(reason) => Trouble::new(
                Cause::LoginFailed,
                format!("cannot set up a Kafka client: {reason:?}. Correct [kafka.properties]"),
            ),
            error => error
                .rdkafka_error_code()
                .map_or_else(|| Trouble::new(Cause::KafkaUnreachable, error.to_string()), trouble_from_code),
        }
    }
}
