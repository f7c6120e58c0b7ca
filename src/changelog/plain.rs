//! Plain JSON rows: Flink's upsert-kafka, and append-only streams.

use super::{Change, Decoded, Key, Op, Origin, Payload};
use crate::bad_record::Result;

pub(super) fn decode<'a>(op: Op, key: Key<'a>, value: Payload<'a>, millis: Option<i64>) -> Result<Decoded<'a>> {
    let mut after = value.row()?;
    // With `value.fields-include = EXCEPT_KEY`, the key's columns are in the key alone.
    if let Key::Fields(key) = &key {
        let mut only_in_key: foldhash::HashSet<_> = key.iter().map(|field| &*field.name).collect();
        for field in &after {
            only_in_key.remove(&*field.name);
        }
        after.extend(key.iter().filter(|field| only_in_key.contains(&*field.name)).cloned());
    }
    Ok(Decoded::Change(Change::of(op, key, after, Origin::Time(millis))))
}
