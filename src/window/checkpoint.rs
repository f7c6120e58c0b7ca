//! All that a windowed entry keeps: the metadata of partition 0's offset. It is stored data.

use base64::prelude::{BASE64_STANDARD, Engine};
use prost::encoding::{decode_varint, encode_varint};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct WindowCheckpoint {
    /// A hash of the settings that decide which records a window needs.
    pub shape: String,
    /// The windows that end by then have all the records that they will ever have.
    pub closed: i64,
    /// The windows that end by then are in HBase.
    pub written: i64,
    /// The windows that start by then may have records from before the first one that was read.
    pub incomplete: i64,
    /// Reading began where retention had cut the log, and so at another time in each partition.
    pub trimmed: bool,
    /// The wall clock when reading began. Older letters are from before a rewind.
    pub began: i64,
    /// The first and the last end of a window that a record came too late for.
    pub late: Option<(i64, i64)>,
    /// For each partition.
    #[serde(serialize_with = "pack", deserialize_with = "unpack")]
    pub marks: Vec<Mark>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mark {
    /// Of the oldest record that a window after `written` needs.
    pub replay: i64,
    /// A record from here on is late for the windows that end by `closed`.
    pub cut: i64,
}

impl WindowCheckpoint {
    /// Before any time that a record can have.
    pub const NEVER: i64 = -(1 << 52);

    /// For `incomplete`: reading began in the middle of the log, and no window has closed yet.
    pub(super) const UNDECIDED: i64 = Self::NEVER + 1;

    pub fn starting_at(
        shape: String,
        offsets: impl IntoIterator<Item = i64>,
        trimmed: bool,
        began: i64,
    ) -> WindowCheckpoint {
        let marks: Vec<_> = offsets.into_iter().map(|offset| Mark { replay: offset, cut: offset }).collect();
        let incomplete = if marks.iter().any(|mark| mark.cut > 0) { Self::UNDECIDED } else { Self::NEVER };
        WindowCheckpoint {
            shape,
            closed: Self::NEVER,
            written: Self::NEVER,
            incomplete,
            trimmed,
            began,
            late: None,
            marks,
        }
    }
}

/// As base64 of varints: each `replay`, and then how far `cut` is past it.
fn pack<S: Serializer>(marks: &[Mark], serializer: S) -> Result<S::Ok, S::Error> {
    let mut bytes = Vec::new();
    marks
        .iter()
        .flat_map(|mark| [mark.replay, mark.cut - mark.replay])
        .for_each(|number| encode_varint(number.cast_unsigned(), &mut bytes));
    serializer.serialize_str(&BASE64_STANDARD.encode(bytes))
}

fn unpack<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Mark>, D::Error> {
    let bytes = BASE64_STANDARD.decode(String::deserialize(deserializer)?).map_err(serde::de::Error::custom)?;
    let (mut rest, mut marks) = (&bytes[..], Vec::new());
    while !rest.is_empty() {
        let mut next = || decode_varint(&mut rest).ok().and_then(|number| i64::try_from(number).ok());
        let mark =
            next().zip(next()).and_then(|(replay, ahead)| Some(Mark { replay, cut: replay.checked_add(ahead)? }));
        marks.push(mark.ok_or_else(|| serde::de::Error::custom("malformed offsets"))?);
    }
    Ok(marks)
}
