//! The metadata of a committed offset. It is stored data: later releases must read it.

use serde::{Deserialize, Serialize};

use crate::window::WindowCheckpoint;

const VERSION: u32 = 1;
/// Far beyond any real clock, and far below where stamps would overflow.
const LAST_CEILING: i64 = 1 << 53;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Checkpoint {
    /// No cell from this partition has a higher timestamp.
    pub ceiling: i64,
    /// The fingerprint of the mapping that wrote the records.
    pub mapping: String,
    /// Tells a topic from a new one of the same name. Old brokers have none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub topic_id: Option<String>,
    /// How many partitions the topic had when `start` was applied. Later ones are read from their beginning.
    pub partitions: i32,
    /// Kept here so that a restart does not let another flood through.
    pub letters_in_a_row: u32,
    /// Above the timestamps from the records before the offset, and below those from here on. 0 if unknown.
    #[serde(skip_serializing_if = "is_zero")]
    pub floor: i64,
    /// The records before this offset were passed over on purpose, so the table is not held against them.
    #[serde(skip_serializing_if = "is_zero")]
    pub from: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub windows: Option<WindowCheckpoint>,
}

fn is_zero(number: &i64) -> bool {
    *number == 0
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    hbase_sink: u32,
    #[serde(flatten)]
    content: T,
}

impl Checkpoint {
    pub fn encode(&self) -> String {
        serde_json::to_string(&Versioned { hbase_sink: VERSION, content: self }).expect("plain data")
    }

    /// `None` for metadata that is empty or another program's.
    pub fn decode(metadata: &str) -> Result<Option<Checkpoint>, String> {
        #[derive(Deserialize)]
        struct Anything {}

        match serde_json::from_str::<Versioned<Anything>>(metadata).map(|versioned| versioned.hbase_sink) {
            Err(_) => Ok(None),
            Ok(VERSION) => match serde_json::from_str::<Versioned<Checkpoint>>(metadata) {
                Ok(Versioned { content, .. }) if (0..LAST_CEILING).contains(&content.ceiling) => Ok(Some(content)),
                _ => Err("the committed offset's metadata is damaged".into()),
            },
            Ok(newer) => Err(format!("the committed offset's metadata has version {newer}, from a newer release")),
        }
    }
}
