//! Seeded changelogs, and the table that each must give.

use std::collections::HashMap;

use super::formats::{Change, Format};
use crate::support::kafka::{Topic, create_topics};

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Pattern {
    /// 25% creates; 70% updates of two columns and 5% deletes among the newest 100,000 rows.
    Updates,
    /// Every event is a new row.
    Snapshot,
    /// Updates spread evenly over as many rows as there are events.
    Spread,
    HotRow,
    /// Every event is new. The last 100 are of version 1, which for clicks is a day later and closes every window.
    Clicks,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Shape {
    /// 11 columns of mixed types.
    Order,
    /// 100 columns, of which 10 have a value.
    Sparse,
    /// One value of 100 KB.
    Large,
    /// 10,000 users, 100,000 events a minute, and up to 30 s out of order.
    Click,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Traffic {
    pub pattern: Pattern,
    pub shape: Shape,
    pub format: Format,
    pub events: usize,
    pub topics: usize,
    pub partitions: i32,
}

pub struct Types {
    pub sql: &'static str,
    pub connect: &'static str,
    pub avro: &'static str,
}

pub enum Value {
    Null,
    Text(String),
    Int(i32),
    Long(i64),
    Flag(bool),
    Cents(i64),
}

impl Value {
    pub fn text(&self) -> Option<String> {
        match self {
            Value::Null => None,
            Value::Text(text) => Some(text.clone()),
            Value::Int(number) => Some(number.to_string()),
            Value::Long(number) => Some(number.to_string()),
            Value::Flag(truth) => Some(truth.to_string()),
            Value::Cents(cents) => Some(format!("{}.{:02}", cents / 100, cents % 100)),
        }
    }

    pub fn flink_bytes(&self) -> Vec<u8> {
        match self {
            Value::Null => b"null".into(),
            Value::Text(text) => text.as_bytes().into(),
            Value::Int(number) => number.to_be_bytes().into(),
            Value::Long(number) => number.to_be_bytes().into(),
            Value::Flag(truth) => vec![if *truth { 0xff } else { 0 }],
            Value::Cents(cents) => {
                [&2_i32.to_be_bytes(), &cents.to_be_bytes()[(cents.leading_zeros() as usize - 1) / 8..]].concat()
            }
        }
    }

    pub fn types(&self) -> Types {
        let (sql, connect, avro) = match self {
            Value::Null | Value::Text(_) => ("STRING", "string", "string"),
            Value::Int(_) => ("INT", "int32", "int"),
            Value::Long(_) => ("BIGINT", "int64", "long"),
            Value::Flag(_) => ("BOOLEAN", "boolean", "boolean"),
            Value::Cents(_) => ("DECIMAL(10,2)", "string", "string"),
        };
        Types { sql, connect, avro }
    }
}

fn scramble(number: u64) -> u64 {
    fastrand::Rng::with_seed(number).u64(..)
}

/// Keys are evenly spread by themselves, so that Flink's plan needs no materializer.
pub fn id(row: u64) -> String {
    format!("{:016x}", scramble(row))
}

impl Shape {
    /// A row's columns after so many updates.
    pub fn columns(self, row: u64, version: u32) -> Vec<(String, Value)> {
        let seed = scramble(!row);
        let pick = |choices: &[&str], index: u64| Value::Text(choices[index as usize % choices.len()].into());
        let created = 1_700_000_000_000 + row as i64 * 7;
        let named =
            |columns: Vec<(&str, Value)>| columns.into_iter().map(|(name, value)| (name.to_owned(), value)).collect();
        match self {
            Shape::Order => named(vec![
                ("user_id", Value::Long((seed % 5_000_000) as i64)),
                ("product_id", Value::Long((seed >> 8) as i64 % 200_000)),
                ("quantity", Value::Int(1 + ((seed >> 16) % 9) as i32)),
                ("amount", Value::Cents(1 + (seed >> 20) as i64 % 500_000)),
                ("status", pick(&["NEW", "PAID", "PACKED", "SHIPPED", "DELIVERED"], version.into())),
                ("city", pick(&["Lisbon", "Nairobi", "Osaka", "Quito", "Tallinn", "Wellington"], seed >> 24)),
                ("address", Value::Text(format!("{} Harbour Street, flat {}", seed % 997, seed % 89))),
                ("coupon", Value::Text(format!("C{:08X}", seed >> 32))),
                ("gift", Value::Flag(seed.is_multiple_of(7))),
                ("created_at", Value::Long(created)),
                ("updated_at", Value::Long(created + i64::from(version) * 1009)),
            ]),
            Shape::Sparse => {
                let value = |column: u64| {
                    if (column + seed % 10).is_multiple_of(10) {
                        Value::Text(format!("v{version}-{column}"))
                    } else {
                        Value::Null
                    }
                };
                (0..100).map(|column| (format!("c{column}"), value(column))).collect()
            }
            Shape::Click => {
                let time = 1_700_000_040_000 + row as i64 * 3 / 5 - (seed >> 32) as i64 % 30_000;
                named(vec![
                    ("user_id", Value::Text(id(seed % 10_000))),
                    ("item_id", Value::Long((seed >> 16) as i64 % 50)),
                    ("event_time", Value::Long(time + i64::from(version) * 86_400_000)),
                    ("page", pick(&["/", "/search", "/item", "/cart"], seed >> 8)),
                ])
            }
            Shape::Large => {
                let mut random = fastrand::Rng::with_seed(seed ^ u64::from(version));
                named(vec![(
                    "body",
                    Value::Text(std::iter::repeat_with(|| random.alphanumeric()).take(100_000).collect()),
                )])
            }
        }
    }
}

/// How many updates each row that is left has had.
pub type Model = HashMap<u64, u32>;

impl Traffic {
    pub fn updates(events: usize) -> Traffic {
        Traffic {
            pattern: Pattern::Updates,
            shape: Shape::Order,
            format: Format::Debezium,
            events,
            topics: 1,
            partitions: 4,
        }
    }

    /// Gives each record's row, key and value to `emit`.
    pub fn generate(&self, mut emit: impl FnMut(u64, &[u8], Option<&[u8]>)) -> Model {
        let (mut model, mut random, mut created) = (Model::new(), fastrand::Rng::with_seed(7), 0);
        for sequence in 0..self.events {
            let dice = random.u8(..100);
            let existing = match self.pattern {
                Pattern::Snapshot | Pattern::Clicks => None,
                Pattern::HotRow => Some(0),
                Pattern::Spread => Some(random.u64(..self.events as u64)),
                Pattern::Updates if dice < 25 || model.is_empty() => None,
                Pattern::Updates => std::iter::repeat_with(|| random.u64(created - created.min(100_000)..created))
                    .find(|row| model.contains_key(row)),
            };
            let row = existing.unwrap_or(created);
            let (op, before, after) = match (existing, model.get(&row).copied().unwrap_or(0)) {
                (None, _) if self.pattern == Pattern::Clicks => {
                    ('c', None, Some((sequence + 100 >= self.events).into()))
                }
                (None, _) => (if self.pattern == Pattern::Snapshot { 'r' } else { 'c' }, None, Some(0)),
                (_, version) if self.pattern == Pattern::Updates && dice >= 95 => ('d', Some(version), None),
                (_, version) => ('u', Some(version), Some(version + 1)),
            };
            created += u64::from(existing.is_none());
            let (key, value) = Change { shape: self.shape, row, op, before, after, sequence }.encode(self.format);
            emit(row, &key, Some(&value[..]).filter(|value| !value.is_empty()));
            if let Some(version) = after {
                model.insert(row, version);
            } else if model.remove(&row).is_some() && self.format.has_tombstones() {
                emit(row, &key, None);
            }
        }
        model
    }

    /// The topics are called `STEM-0`, `STEM-1` and so on.
    pub fn produce(&self, stem: &str) -> Model {
        let settings = [
            ("compression.codec", "lz4"),
            ("linger.ms", "50"),
            ("batch.size", "500000"),
            ("queue.buffering.max.kbytes", "200000"),
        ];
        let names: Vec<_> = (0..self.topics).map(|index| format!("{stem}-{index}")).collect();
        create_topics(&names, self.partitions);
        let mut out = Topic::existing(&names[0], self.partitions, &settings);
        let model = self.generate(|row, key, value| {
            out.name.clone_from(&names[row as usize % names.len()]);
            out.push((scramble(row + 1) % self.partitions as u64) as i32, Some(key), value);
        });
        out.flush();
        model
    }
}
