//! A random entry and changelog, with the table that applying the log in order must give.
//! The fold is written from the manual, and shares no code with the sink.

use std::collections::BTreeMap;

use fastrand::Rng;

use crate::support::hbase::Table;
use crate::support::records::{Input, UNCHANGED, envelope, plain, record, tombstone};

const IDS: i64 = 5;
const FIELDS: [&str; 4] = ["user", "n", "tag", "doc"];

/// The source's values of `FIELDS`. The first is never null.
type Row = [Option<u8>; 4];

#[derive(Debug)]
struct Options {
    format: &'static str,
    whole_family: bool,
    flink: bool,
    ignore_nulls: bool,
    on_delete: &'static str,
    filter: bool,
    full_images: bool,
    moving_key: bool,
    indexed: bool,
    sole_writer: bool,
}

pub struct History {
    pub entry: String,
    pub log: Vec<Input>,
    pub table: Table,
    /// The last offset that may change each row.
    pub last_change: BTreeMap<String, i64>,
    pub bad_offsets: Vec<i64>,
    options: Options,
    /// With an index: the row that each id has in the table.
    placed: BTreeMap<i64, Row>,
}

impl Options {
    fn entry(&self) -> String {
        let Options { format, ignore_nulls, on_delete, sole_writer, .. } = self;
        let lines = [
            (true, format!("format = '{format}'\nignore_null_fields = {ignore_nulls}\non_delete = '{on_delete}'\nsole_writer = {sole_writer}")),
            (true, "on_error = 'dead_letter'\ndead_letter_topic = 'dead'".into()),
            (self.whole_family, "family = 'd'\nexclude = 'id'".into()),
            (!self.whole_family, "columns = { 'd:user' = 'user', 'd:n' = 'n', 'd:tag' = 'tag', 'd:doc' = 'doc' }".into()),
            (self.on_delete == "soft", "soft_delete_column = 'd:gone'".into()),
            (self.flink, "encoding = 'flink'\ntypes = { id = 'STRING', user = 'STRING', n = 'STRING', tag = 'STRING', doc = 'STRING' }".into()),
            (self.filter, "where = 'n > 0'".into()),
            (self.full_images, "old_key = 'before'".into()),
            (self.indexed, "old_key = 'index'".into()),
(self.moving_key, "row_key = ['user', 'id']".into()),
        ];
        lines.into_iter().filter(|line| line.0).map(|line| line.1 + "\n").collect()
    }
}

impl History {
    pub fn random(random: &mut Rng) -> History {
        let format = ["debezium", "debezium", "debezium", "debezium-flat", "upsert"][random.usize(..5)];
        let full_images = format == "debezium" && random.bool();
        let indexed = !full_images && random.u8(..3) == 0;
        let mut options = Options {
            format,
            whole_family: random.bool(),
            flink: random.u8(..4) == 0,
            ignore_nulls: random.u8(..3) == 0,
            on_delete: ["delete", "delete", "soft", "ignore"][random.usize(..4)],
            filter: random.u8(..3) == 0,
            full_images,
            moving_key: indexed || (full_images && random.bool()),
            indexed,
            sole_writer: random.bool(),
        };
        // The configuration refuses this mix.
        options.ignore_nulls &= !(indexed && options.filter && options.on_delete != "delete");
        let mut history = History {
            entry: options.entry(),
            log: Vec::new(),
            table: Table::new(),
            last_change: BTreeMap::new(),
            bad_offsets: Vec::new(),
            options,
            placed: BTreeMap::new(),
        };
        let mut source = BTreeMap::new();
        for _ in 0..random.usize(10..60) {
            history.step(random, &mut source);
        }
        history
    }

    fn step(&mut self, random: &mut Rng, source: &mut BTreeMap<i64, Row>) {
        let id = random.i64(0..IDS);
        let old = source.get(&id).copied();
        let mut new: Row = std::array::from_fn(|field| (field == 0 || random.u8(..3) > 0).then(|| random.u8(..3)));
        match (random.u8(..20), old) {
            (0, _) => {
                self.bad_offsets.push(self.log.len() as i64);
                self.log.push(record("{}", "junk"));
            }
            (1, _) => self.log.push(record("", "")),
            (2..=6, Some(old)) => {
                source.remove(&id);
                self.delete(id, old, random);
            }
            (7, Some(old)) => self.upsert("r", id, None, old, false, random),
            (dice, _) => {
                // A row that may be new needs its values, which only `before` could supply.
                let Options { format, filter, indexed, .. } = self.options;
                let can_omit = !indexed && (format == "debezium" || (format != "upsert" && !filter));
                let unchanged = old
                    .filter(|old| dice > 13 && can_omit && old[3].is_some())
                    .inspect(|old| new[3] = old[3])
                    .is_some();
                source.insert(id, new);
                self.upsert(if old.is_some() { "u" } else { "c" }, id, old, new, unchanged, random);
            }
        }
    }

    fn members(row: &Row, omit_nulls: bool, unchanged: bool) -> String {
        let member = |(name, value): (&&str, &Option<u8>)| match value {
            _ if unchanged && *name == "doc" => Some(format!(r#""doc":{UNCHANGED}"#)),
            Some(value) => Some(format!(r#""{name}":{value}"#)),
            None => (!omit_nulls).then(|| format!(r#""{name}":null"#)),
        };
        FIELDS.iter().zip(row).filter_map(member).collect::<Vec<_>>().join(",")
    }

    fn passes(&self, row: &Row) -> bool {
        !self.options.filter || row[1] > Some(0)
    }

    /// The row's key, noted as changed by the record about to be logged.
    fn touch(&mut self, id: i64, row: &Row) -> String {
        let key = if self.options.moving_key { format!("{}|{id}", row[0].unwrap()) } else { id.to_string() };
        self.last_change.insert(key.clone(), self.log.len() as i64);
        key
    }

    fn flag(&self, set: bool) -> String {
        if self.options.flink { if set { r"\xff" } else { r"\x00" }.into() } else { set.to_string() }
    }

    fn on_delete(&mut self, id: i64, row: &Row) {
        let (key, flag) = (self.touch(id, row), self.flag(true));
        match self.options.on_delete {
            "delete" => drop(self.table.remove(&key)),
            "soft" => drop(self.table.entry(key).or_default().insert("d:gone".into(), flag)),
            _ => {}
        }
    }

    fn delete(&mut self, id: i64, old: Row, random: &mut Rng) {
        let Options { format, full_images, indexed, on_delete, .. } = self.options;
        if indexed {
            (on_delete != "ignore")
                .then(|| self.placed.remove(&id))
                .flatten()
                .into_iter()
                .for_each(|row| self.on_delete(id, &row));
        } else if !full_images || self.passes(&old) {
            self.on_delete(id, &old);
        }
        self.log.push(match format {
            "debezium" => envelope(
                "d",
                id,
                Some(&if full_images { Self::members(&old, false, false) } else { String::new() }),
                None,
            ),
            "debezium-flat" => plain(id, r#""__deleted":"true""#),
            _ => tombstone(id),
        });
        if random.bool() {
            if !full_images && !indexed {
                self.on_delete(id, &old);
            }
            self.log.push(tombstone(id));
        }
    }

    fn upsert(&mut self, op: &str, id: i64, old: Option<Row>, new: Row, unchanged: bool, random: &mut Rng) {
        let Options { format, full_images, filter, flink, ignore_nulls, on_delete, moving_key, indexed, .. } =
            self.options;
        let before = old.filter(|_| full_images);
        let mut is_new = (op == "c" && format != "upsert") || before.is_some_and(|before| !self.passes(&before));
        if indexed && !self.passes(&new) {
            if let Some(row) = (!is_new).then(|| self.placed.remove(&id)).flatten() {
                let key = self.touch(id, &row);
                self.table.remove(&key);
            }
        } else if !self.passes(&new) {
            let key = self.touch(id, &before.unwrap_or(new));
            if !is_new {
                self.table.remove(&key);
            }
        } else {
            if let Some(before) = before.filter(|before| moving_key && !is_new && before[0] != new[0]) {
                self.on_delete(id, &before);
                is_new = true;
            }
            if let Some(row) = indexed.then(|| self.placed.insert(id, new)).flatten().filter(|row| row[0] != new[0]) {
                self.on_delete(id, &row);
            }
            let (key, flag) = (self.touch(id, &new), self.flag(false));
            let cells = self.table.entry(key).or_default();
            for (name, value) in FIELDS.iter().zip(new) {
                let column = format!("d:{name}");
                match value {
                    _ if unchanged && *name == "doc" && !is_new && (full_images || !filter) => None,
                    Some(value) => cells.insert(column, value.to_string()),
                    None if ignore_nulls && !(on_delete == "soft" && is_new) => None,
                    None if flink => cells.insert(column, "null".into()),
                    None => cells.remove(&column),
                };
            }
            if on_delete == "soft" {
                cells.insert("d:gone".into(), flag);
            }
        }

        let after = Self::members(&new, !flink && !unchanged && random.bool(), unchanged);
        let before = old.filter(|_| full_images || filter).map(|old| Self::members(&old, false, false));
        self.log.push(match format {
            "debezium" => envelope(op, id, before.as_deref(), Some(&after)),
            "debezium-flat" => plain(id, &format!(r#"{after},"__op":"{op}""#)),
            _ => plain(id, &after),
        });
    }
}
