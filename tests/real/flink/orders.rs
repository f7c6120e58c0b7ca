//! A random history of orders that have a field of every type, in each format.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use fastrand::Rng;
use itertools::Itertools;
use jiff::Timestamp;
use serde_json::{Map, Value, json};

use crate::support::kafka::Topic;

const PARTITIONS: i32 = 3;
const CHANGES: i64 = 600;
/// Two hours before New York's clocks go forward.
const FIRST_MILLIS: i64 = 1_710_046_800_000;
const MILLIS_APART: i64 = 30_000;
/// The user of each partition's last record in an append-only topic, which comes a day after the others.
pub const LAST_USER: &str = "last";

type Row = Map<String, Value>;

#[derive(Clone, Copy)]
pub enum Key {
    Json,
    RawNumber,
    RawText,
    Csv,
}

#[derive(Clone, Copy)]
pub enum Feed {
    Appends(Key),
    Upserts(Key),
    Debezium,
    DebeziumWithSchema,
    Canal,
    Maxwell,
    Ogg,
}

struct Change {
    id: i64,
    millis: i64,
    before: Option<Row>,
    after: Option<Row>,
}

fn clock(millis: i64, pattern: &str) -> String {
    Timestamp::from_millisecond(millis).unwrap().strftime(pattern).to_string()
}

fn region(id: i64) -> &'static str {
    ["north", "süd", "east; far"][id.rem_euclid(3) as usize]
}

fn pick(random: &mut Rng, words: &[&str]) -> String {
    words[random.usize(..words.len())].to_owned()
}

/// As a string or as a number, since producers send both.
fn decimal(random: &mut Rng, whole_digits: usize, scale: usize) -> Value {
    let (sign, length) = (pick(random, &["", "-"]), random.usize(..whole_digits));
    let first = random.u8(1..9);
    let [whole, fraction] = [length, scale].map(|length| (0..length).map(|_| random.digit(10)).collect::<String>());
    let text = format!("{sign}{first}{whole}.{fraction}");
    if whole_digits + scale < 15 && random.bool() { text.parse().unwrap() } else { text.into() }
}

fn order(random: &mut Rng, id: i64, millis: i64) -> Row {
    let mut bytes = || BASE64_STANDARD.encode((0..random.usize(..6)).map(|_| random.u8(..)).collect_vec());
    let [photo, digest, token] = [bytes(), bytes(), bytes()];
    let mut time = |pattern| clock(random.i64(-1_000_000_000_000..4_000_000_000_000), pattern);
    let times = json!({
        "day": time("%F"), "opens": time("%T"), "closes": time("%T%.3f"), "created": time("%F %T%.3f"),
        "changed": time("%F %T%.3f"), "seen": time("%F %T%.3fZ"), "iso": time("%FT%T%.3f"),
        "precise": time("%F %T%.3f789"),
    });
    let others = json!({
        "status": pick(random, &["NEW", "PAID", "DRAFT", "SENT"]),
        "note": pick(random, &["", "null", " padded ", "Straße 😀", "a\"b\\c\n", "plain"]),
        "code": pick(random, &["a", "abc", "abcde"]), "label": pick(random, &["", "ab", "too long"]),
        "paid": random.bool(), "tiny": random.i8(..), "small": random.i16(..), "quantity": random.i32(..),
        "big": random.i64(..), "parent": random.i64(-40..160),
        "ratio": f64::from(random.i32(..)) / 1e4, "score": (random.f64() - 0.5) * 10_f64.powi(random.i32(-30..30)),
        // Quarters add up exactly, in any order.
        "weight": f64::from(random.i16(..)) / 4.0,
        "amount": decimal(random, 8, 3), "huge": decimal(random, 28, 12), "whole": decimal(random, 10, 1),
        "photo": photo, "digest": digest, "token": token,
        "address": {"city": pick(random, &["Oslo", "北京"]), "geo": random.bool().then(|| json!({"lat": random.f64()}))},
        "tags": (0..random.usize(..3)).map(|_| pick(random, &["red", "blue"])).collect_vec(),
        "counts": {pick(random, &["views", "likes"]): random.u8(..)},
    });
    let millis = millis - random.i64(0..60_000);
    let required = json!({
        "id": id, "region": region(id), "user_id": format!("u{}", random.u8(..8)),
        "event_time": millis, "placed": clock(millis, "%F %T%.3f"),
    });
    let fields = |object: Value| object.as_object().unwrap().clone().into_iter();
    let optional = fields(times).chain(fields(others));
    fields(required)
        .chain(optional.map(|(name, value)| (name, if random.u8(..5) == 0 { Value::Null } else { value })))
        .collect()
}

fn history(random: &mut Rng) -> Vec<Change> {
    let mut rows = BTreeMap::<i64, Row>::new();
    let change = |number| {
        let (id, millis) = (random.i64(-20..130), FIRST_MILLIS + number * MILLIS_APART);
        let (before, fresh) = (rows.remove(&id), order(random, id, millis));
        let after = match &before {
            None => Some(fresh),
            Some(_) if random.u8(..4) == 0 => None,
            Some(old) => {
                let kept = old.iter().filter(|(name, _)| !["event_time", "placed"].contains(&name.as_str()));
                let kept = kept.filter(|_| random.bool()).map(|(name, value)| (name.clone(), value.clone()));
                Some(fresh.into_iter().chain(kept).collect())
            }
        };
        rows.extend(after.clone().map(|row| (id, row)));
        Change { id, millis, before, after }
    };
    (0..CHANGES).map(change).collect()
}

impl Key {
    fn of(self, id: i64) -> Vec<u8> {
        match self {
            Key::Json => json!({"id": id}).to_string().into(),
            Key::RawNumber => id.to_be_bytes().into(),
            Key::RawText => format!("order {id}").into(),
            Key::Csv => format!("\"{}\";{id}", region(id)).into(),
        }
    }
}

impl Change {
    /// The word for an insert, an update or a delete.
    fn kind(&self, words: [&'static str; 3]) -> &'static str {
        words[usize::from(self.before.is_some()) + usize::from(self.after.is_none())]
    }

    fn newest(&self) -> &Row {
        self.after.as_ref().or(self.before.as_ref()).unwrap()
    }

    /// The former values of what an update changed.
    fn old(&self) -> Option<Row> {
        let (before, after) = self.before.clone().zip(self.after.as_ref())?;
        Some(before.into_iter().filter(|(name, value)| after[name] != *value).collect())
    }

    fn debezium(&self) -> Value {
        json!({
            "op": self.kind(["c", "u", "d"]), "before": self.before, "after": self.after, "ts_ms": self.millis + 5,
            "source": {"ts_ms": self.millis, "db": "shop", "table": "orders"},
        })
    }

    /// Flink never reads the schema, so it may disagree with the job's types.
    fn debezium_with_schema(&self) -> Value {
        let fields = self.newest().keys().map(|name| json!({"field": name, "type": "string", "optional": true}));
        let image =
            |name| json!({"field": name, "type": "struct", "optional": true, "fields": fields.clone().collect_vec()});
        json!({"schema": {"type": "struct", "fields": [image("before"), image("after")]}, "payload": self.debezium()})
    }

    fn maxwell(&self) -> Value {
        let mut message = json!({
            "type": self.kind(["insert", "update", "delete"]), "database": "shop", "table": "orders",
            "ts": self.millis / 1000, "data": self.newest(),
        });
        self.old().into_iter().for_each(|old| message["old"] = old.into());
        message
    }

    fn ogg(&self) -> Value {
        json!({
            "op_type": self.kind(["I", "U", "D"]), "table": "SHOP.ORDERS", "op_ts": clock(self.millis, "%F %T%.6f"),
            "primary_keys": ["region", "id"], "before": self.before, "after": self.after,
        })
    }
}

/// One message for changes of one kind.
fn canal(changes: &[&Change], table: &str) -> Value {
    let text =
        |value: &Value| if value.is_null() || value.is_string() { value.clone() } else { value.to_string().into() };
    let texts = |row: &Row| row.iter().map(|(name, value)| (name.clone(), text(value))).collect::<Row>();
    json!({
        "type": changes[0].kind(["INSERT", "UPDATE", "DELETE"]), "database": "shop", "table": table, "isDdl": false,
        "pkNames": ["id"], "es": changes[0].millis,
        "data": changes.iter().map(|change| texts(change.newest())).collect_vec(),
        "old": changes.iter().map(|change| change.old().as_ref().map(texts)).collect::<Option<Vec<_>>>(),
    })
}

/// A new topic with the history that `seed` gives.
pub fn topic(feed: Feed, seed: u64) -> Topic {
    let (topic, mut random) = (Topic::new(PARTITIONS), Rng::with_seed(seed));
    let partition_of = |id: i64| id.rem_euclid(PARTITIONS.into()) as i32;
    let send = |id, key: Option<Vec<u8>>, value: Option<Value>| {
        topic.push(
            partition_of(id),
            key.as_deref(),
            value.map(|value| value.to_string()).as_deref().map(str::as_bytes),
        );
    };
    let mut changes = history(&mut random);
    if matches!(feed, Feed::Appends(_)) {
        let millis = FIRST_MILLIS + CHANGES * MILLIS_APART + 86_400_000;
        changes.extend((1000..).take(PARTITIONS as usize).map(|id| {
            let mut row = order(&mut random, id, millis);
            row["user_id"] = LAST_USER.into();
            Change { id, millis, before: None, after: Some(row) }
        }));
    }
    let kind = |change: &Change| (partition_of(change.id), change.kind(["+", "~", "-"]));
    for (_, run) in &changes.iter().chunk_by(|change| kind(change)) {
        let run = run.collect_vec();
        if matches!(feed, Feed::Canal) {
            send(run[0].id, None, Some(canal(&run, "orders")));
            // A table that the job leaves out, with the same keys.
            send(run[0].id, None, Some(canal(&[&changes[random.usize(..changes.len())]], "orders_archive")));
        }
        for change in run {
            let (id, row) = (change.id, change.after.clone().map(Value::Object));
            match feed {
                Feed::Appends(_) if row.is_none() => {}
                Feed::Appends(key) | Feed::Upserts(key) => send(id, Some(key.of(id)), row),
                Feed::Debezium | Feed::DebeziumWithSchema => {
                    let is_bare = matches!(feed, Feed::Debezium);
                    let value = if is_bare { change.debezium() } else { change.debezium_with_schema() };
                    send(id, Some(Key::Json.of(id)), Some(value));
                    if row.is_none() {
                        send(id, Some(Key::Json.of(id)), None);
                    }
                }
                Feed::Maxwell => send(id, Some(json!({"pk.id": id}).to_string().into()), Some(change.maxwell())),
                Feed::Ogg => send(id, None, Some(change.ogg())),
                Feed::Canal => {}
            }
        }
    }
    topic.flush();
    topic
}
