//! What an error from Kafka or HBase means. Every kind is retried; they differ in who can end them.

use std::fmt;
use std::time::Duration;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Cause {
    HBaseUnreachable,
    HBaseBusy,
    RegionMoved,
    TableDisabled,
    HBaseError,
    KafkaUnreachable,
    KdcUnreachable,
    CommitFailed,
    RegistryUnreachable,
    RegistryRefused,
    LookupTooLarge,
    MissingTable,
    MissingFamily,
    UnsuitableFamily,
    LoginFailed,
    TlsFailed,
    WrongProtocol,
    AccessDenied,
    WriteRefused,
    MissingTopic,
    ConflictingEntries,
    DeadLetterRefused,
    OffsetsLost,
    WrongClock,
}

impl Cause {
    /// Whether it lasts until someone acts. The others pass by themselves.
    pub fn needs_operator(self) -> bool {
        use Cause::*;
        !matches!(
            self,
            HBaseUnreachable
                | HBaseBusy
                | RegionMoved
                | TableDisabled
                | HBaseError
                | KafkaUnreachable
                | KdcUnreachable
                | CommitFailed
                | RegistryUnreachable
        )
    }

    pub fn label(self) -> &'static str {
        match self {
            Cause::HBaseUnreachable => "hbase_unreachable",
            Cause::HBaseBusy => "hbase_busy",
            Cause::RegionMoved => "region_moved",
            Cause::TableDisabled => "table_disabled",
            Cause::HBaseError => "hbase_error",
            Cause::KafkaUnreachable => "kafka_unreachable",
            Cause::KdcUnreachable => "kdc_unreachable",
            Cause::CommitFailed => "commit_failed",
            Cause::RegistryUnreachable => "registry_unreachable",
            Cause::RegistryRefused => "registry_refused",
            Cause::LookupTooLarge => "lookup_too_large",
            Cause::MissingTable => "missing_table",
            Cause::MissingFamily => "missing_family",
            Cause::UnsuitableFamily => "unsuitable_family",
            Cause::LoginFailed => "login_failed",
            Cause::TlsFailed => "tls_failed",
            Cause::WrongProtocol => "wrong_protocol",
            Cause::AccessDenied => "access_denied",
            Cause::WriteRefused => "write_refused",
            Cause::MissingTopic => "missing_topic",
            Cause::ConflictingEntries => "conflicting_entries",
            Cause::DeadLetterRefused => "dead_letter_refused",
            Cause::OffsetsLost => "offsets_lost",
            Cause::WrongClock => "wrong_clock",
        }
    }

    /// The pause before the next attempt, after `failures` in a row. The jitter keeps partitions out of step.
    pub fn back_off(self, failures: u32) -> Duration {
        let first = if self == Cause::HBaseBusy || self.needs_operator() { 200 } else { 20 };
        let millis = (first << failures.min(10)).min(2000);
        Duration::from_millis(fastrand::u64(millis / 2..=millis))
    }
}

/// A cause with its message, which never holds a row's values: servers quote rows in theirs, so those are not passed on.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Trouble {
    pub cause: Cause,
    pub message: String,
}

pub type Result<T> = std::result::Result<T, Trouble>;

impl Trouble {
    pub fn new(cause: Cause, message: impl Into<String>) -> Self {
        Trouble { cause, message: message.into() }
    }

    pub fn about(self, subject: impl fmt::Display) -> Self {
        Trouble { message: format!("{subject}: {}", self.message), ..self }
    }
}
