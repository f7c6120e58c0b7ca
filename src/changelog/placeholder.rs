//! Debezium's placeholder for a large value that did not change, in each type's spelling.

use std::ops::RangeInclusive;

use base64::prelude::{BASE64_STANDARD, Engine};
use md5::{Digest, Md5};
use serde_json::json;

const USUAL: &str = "__debezium_unavailable_value";

#[derive(Clone, Debug, PartialEq)]
pub struct Placeholder {
    spellings: Vec<String>,
    /// With room for white space in the arrays.
    lengths: RangeInclusive<usize>,
}

impl Default for Placeholder {
    fn default() -> Self {
        Placeholder::new(USUAL.as_bytes())
    }
}

impl Placeholder {
    pub fn new(bytes: &[u8]) -> Placeholder {
        let (text, base64) = (String::from_utf8_lossy(bytes), BASE64_STANDARD.encode(bytes));
        let hstore = json!({ &*text: text });
        let spellings = [
            json!(text),
            json!(base64),
            json!(hex::encode(bytes)),
            json!([text]),
            json!([base64]),
            json!([name_based_uuid(bytes)]),
            json!(bytes.iter().map(|&byte| byte.cast_signed()).collect::<Vec<_>>()),
            json!(hstore.to_string()),
            hstore,
        ];
        let spellings: Vec<_> = spellings.iter().map(ToString::to_string).collect();
        let lengths = || spellings.iter().map(String::len);
        Placeholder { lengths: lengths().min().unwrap_or(0)..=2 * lengths().max().unwrap_or(0), spellings }
    }

    /// What tells a changed placeholder from the usual one.
    pub fn custom(&self) -> Option<&str> {
        Some(&*self.spellings[2]).filter(|_| *self != Placeholder::default())
    }

    #[inline]
    pub(super) fn matches(&self, json: &str) -> bool {
        self.lengths.contains(&json.len()) && {
            let known = |json: &str| self.spellings.iter().any(|spelling| spelling == json);
            match json.as_bytes()[0] {
                b'[' | b'{' => crate::json::compact(json).is_ok_and(|json| known(&json)),
                _ => known(json),
            }
        }
    }
}

/// Version 3, as from Java's `UUID.nameUUIDFromBytes`.
fn name_based_uuid(name: &[u8]) -> String {
    let mut bytes = Md5::digest(name);
    (bytes[6], bytes[8]) = (bytes[6] & 0x0f | 0x30, bytes[8] & 0x3f | 0x80);
    [0..4, 4..6, 6..8, 8..10, 10..16].map(|part| hex::encode(&bytes[part])).join("-")
}
