//! A record of a dead-letter topic or of `late_topic`, read back.

use super::dead_letters::PREFIX;
use crate::changelog::Record;
use crate::partition::Header;

pub struct Letter<'a> {
    /// Where the record came from.
    pub topic: &'a str,
    pub partition: i32,
    pub offset: i64,
    pub group: &'a str,
    pub cause: &'a str,
    pub record: Record<'a>,
}

impl<'a> Letter<'a> {
    /// `None` for a record that is no letter.
    pub fn read(record: Record<'a>, headers: &'a [Header]) -> Option<Letter<'a>> {
        // The record's own headers come first, and may be those of an earlier letter.
        let header = |name: &str| {
            str::from_utf8(headers.iter().rfind(|header| header.0.strip_prefix(PREFIX) == Some(name))?.1.as_deref()?)
                .ok()
        };
        Some(Letter {
            topic: header("topic")?,
            partition: header("partition")?.parse().ok()?,
            offset: header("offset")?.parse().ok()?,
            group: header("connector.name")?,
            cause: header("exception.message")?,
            record,
        })
    }
}
