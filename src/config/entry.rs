//! A `[[topic]]` entry: which topics it reads, and how.

use std::sync::{Arc, LazyLock};

use itertools::Itertools;
use regex::Regex;
use toml::Value;

use super::section::Section;
use super::values::{self, Parsed};
use super::{HBaseConfig, Place, RegistryConfig, Transport, create, decoding, mapping};
use crate::edit::{TableName, TableSpec};
use crate::expr::Meta;
use crate::mapping::{Mapping, OldKey, OnError};

/// `$1` or `${name}`. Unlike in the regex crate's own templates, `$1_x` is group 1 and then `_x`.
static GROUP_REFERENCE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\$([0-9]+)|\$\{(\w+)\}").expect("a valid regex"));

#[derive(Debug)]
pub struct Entry {
    pub place: Place,
    pub(super) selector: Selector,
    /// It may refer to the pattern's groups.
    pub(super) table: String,
    pub mapping: Arc<Mapping>,
    pub(super) create: Option<TableSpec>,
    pub(super) sole_writer: bool,
    /// Whether several topics may share a table.
    pub(super) keeps_topics_apart: bool,
    pub(super) start: Start,
    pub(super) skip: Vec<Skipped>,
    pub(super) on_error: OnError,
    pub(super) registry: Option<Arc<RegistryConfig>>,
    /// The side table of `old_key = "index"`, unless it has the usual name.
    pub(super) index_table: Option<String>,
    pub(super) can_create: bool,
    /// As written, which tells whether a reload has changed it.
    pub(super) settings: toml::Table,
}

#[derive(Debug)]
pub(super) enum Selector {
    Name(String),
    Pattern { regex: Regex, excluded: Vec<Regex> },
}

/// Where to begin without a committed offset.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Start {
    Earliest,
    Latest,
    /// In epoch milliseconds.
    At(i64),
    Group {
        name: String,
        otherwise: Box<Start>,
    },
}

#[derive(Debug)]
pub(super) struct Skipped {
    pub(super) topic: Option<String>,
    pub(super) partition: i32,
    pub(super) offset: i64,
}

impl Entry {
    pub(super) fn read(mut section: Section<'_>, hbase: Option<&HBaseConfig>) -> Option<Entry> {
        let settings = section.rest();
        let selector = selector(&mut section);
        let is_pattern = section.has("pattern");
        let table = section.require("table", "\"namespace:table\"", |value| table(value, selector.as_ref()));
        let index_table = section.take("index_table", |value| self::table(value, selector.as_ref()));
        let registry = decoding::registry(&mut section);
        let mapping =
            mapping::read(&mut section, registry.as_ref(), hbase.map_or(usize::MAX, |hbase| hbase.max_cell_size));

        let create = create::read(section.section("create"), mapping.as_ref().and_then(|mapping| mapping.salt));
        let over_thrift = hbase.is_some_and(|hbase| matches!(hbase.transport, Transport::Thrift(..)));
        section.only_with("create", !over_thrift, "native RPC: the Thrift gateway cannot set splits or a purge delay");

        section.only_with(
            "index_table",
            mapping.as_ref().is_none_or(|mapping| mapping.old_key == Some(OldKey::Index)),
            "old_key = \"index\"",
        );
        let disjoint_keys = section.take("disjoint_keys", values::boolean).unwrap_or(false);
        let key_names_topic = |mapping: &Mapping| mapping.row_key.iter().any(|part| part.meta().contains(&Meta::Topic));
        let keeps_topics_apart = disjoint_keys || mapping.as_ref().is_none_or(key_names_topic);
        if is_pattern && !keeps_topics_apart && table.as_ref().is_some_and(|table| !table.contains('$')) {
            section.problem("pattern", format_args!("its topics would all write to one table. {SHARED_TABLE_REMEDY}"));
        }

        let sole_writer = section.take("sole_writer", values::boolean).unwrap_or(false);
        let start = section.take("start", start).unwrap_or(Start::Earliest);
        if matches!(start, Start::Group { .. })
            && mapping.as_ref().is_some_and(|mapping| mapping.old_key == Some(OldKey::Index))
        {
            section.problem("start", "the index would lack the rows that the other group wrote, and their deletes would be lost. Use \"earliest\"");
        }
        let skip =
            section.take("skip", |value| values::names(value)?.iter().map(|item| skipped(item, is_pattern)).collect());
        let on_error = on_error(&mut section);
        Some(Entry {
            place: section.place(),
            selector: selector?,
            table: table?,
            mapping: Arc::new(mapping?),
            create: section.has("create").then_some(create),
            sole_writer,
            keeps_topics_apart,
            start,
            skip: skip.unwrap_or_default(),
            on_error: on_error?,
            registry: registry.map(Arc::new),
            index_table,
            can_create: !over_thrift,
            settings,
        })
    }

    /// The topic's name, unless the entry has a pattern.
    pub fn topic(&self) -> Option<&str> {
        match &self.selector {
            Selector::Name(name) => Some(name),
            Selector::Pattern { .. } => None,
        }
    }

    /// The table that the entry sends this topic to, or `None` if it does not read it.
    pub(super) fn table_for(&self, topic: &str) -> Option<Parsed<TableName>> {
        self.expand(&self.table, topic)
    }

    /// For any topic, including those yet to be created.
    pub(super) fn may_write(&self, table: &TableName) -> bool {
        let fixed = GROUP_REFERENCE.split(&self.table).map(regex::escape).join("[^:]*");
        let names = Regex::new(&format!("^{fixed}$")).expect("it is escaped");
        names.is_match(&table.to_string()) || names.is_match(&format!("{}:{}", table.namespace, table.name))
    }

    /// The side table for this topic, if the entry has one.
    pub(super) fn index_for(&self, topic: &str) -> Option<Parsed<TableName>> {
        let template = self.index_table.clone().unwrap_or_else(|| format!("{}_index", self.table));
        self.expand(&template, topic).filter(|_| self.mapping.old_key == Some(OldKey::Index))
    }

    fn expand(&self, template: &str, topic: &str) -> Option<Parsed<TableName>> {
        match &self.selector {
            Selector::Name(name) => (name == topic).then(|| template.parse()),
            Selector::Pattern { regex, excluded } => {
                let groups = regex.captures(topic).filter(|_| !excluded.iter().any(|other| other.is_match(topic)))?;
                let mut table = String::new();
                groups.expand(&GROUP_REFERENCE.replace_all(template, "$${$1$2}"), &mut table);
                Some(table.parse())
            }
        }
    }
}

pub(super) const SHARED_TABLE_REMEDY: &str = "Put a group such as $1 in `table`, use meta.topic in `row_key`, \
    or set disjoint_keys = true if no key is in two of them";

pub(super) fn topic_name(value: Value) -> Parsed<String> {
    let name = values::word(value)?;
    if name.len() <= 249 && name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c)) {
        return Ok(name);
    }
    Err(format!(
        "{name:?} is no topic name, which has up to 249 letters, digits, dots, _ and -. For a regex, use `pattern`"
    ))
}

fn selector(section: &mut Section<'_>) -> Option<Selector> {
    section.require_one_of(&["name", "pattern"]);
    section.only_with("exclude_topics", section.has("pattern"), "`pattern`");
    let name = section.take("name", topic_name);
    let regex = section.take("pattern", values::whole_name_regex);
    let excluded =
        section.take("exclude_topics", |value| values::list(value, values::whole_name_regex)).unwrap_or_default();
    name.map(Selector::Name).or(regex.map(|regex| Selector::Pattern { regex, excluded }))
}

fn table(value: Value, selector: Option<&Selector>) -> Parsed<String> {
    let table = values::word(value)?;
    for reference in GROUP_REFERENCE.find_iter(&table) {
        let group = reference.as_str().trim_matches(['$', '{', '}']);
        let exists = selector.is_none_or(|selector| match selector {
            Selector::Name(_) => false,
            Selector::Pattern { regex, .. } => {
                group.parse().is_ok_and(|index: usize| index < regex.captures_len())
                    || regex.capture_names().any(|name| name == Some(group))
            }
        });
        if !exists {
            return Err(format!("{} needs a `pattern` with such a group", reference.as_str()));
        }
    }
    GROUP_REFERENCE.replace_all(&table, "group").parse::<TableName>().map(|_| table)
}

pub(super) fn start(value: Value) -> Parsed<Start> {
    if let Value::Table(mut table) = value {
        let (name, otherwise) = (table.remove("group"), table.remove("otherwise"));
        let name = name.filter(|_| table.is_empty()).ok_or("write { group = \"NAME\", otherwise = \"earliest\" }")?;
        return Ok(Start::Group {
            name: values::word(name)?,
            otherwise: Box::new(otherwise.map_or(Ok(Start::Earliest), start)?),
        });
    }
    values::choice(value.clone(), &[("earliest", Start::Earliest), ("latest", Start::Latest)])
        .or_else(|_| values::instant(value).map(Start::At))
        .map_err(|hint| format!("must be \"earliest\", \"latest\", {{ group = \"NAME\" }} or a timestamp; {hint}"))
}

fn skipped(item: &str, is_pattern: bool) -> Parsed<Skipped> {
    let mut parts = item.rsplitn(3, ':').map(str::trim);
    let position = parts
        .next()
        .and_then(|offset| offset.parse().ok())
        .zip(parts.next().and_then(|partition| partition.parse().ok()));
    match (position, parts.next()) {
        // The same offset in the pattern's other topics holds an innocent record.
        (Some(_), None) if is_pattern => Err(format!("with `pattern`, name the topic too, as in \"TOPIC:{item}\"")),
        (Some((offset @ 0.., partition @ 0..)), topic) => {
            Ok(Skipped { topic: topic.map(Into::into), partition, offset })
        }
        _ => Err(format!("{item:?} is not PARTITION:OFFSET")),
    }
}

fn on_error(section: &mut Section<'_>) -> Option<OnError> {
    let dead_letter =
        section.take("on_error", |value| values::choice(value, &[("halt", false), ("dead_letter", true)]));
    let most_in_a_row =
        section.take("max_dead_letters_in_a_row", |value| values::number(value, 1..=u32::MAX)).unwrap_or(1000);
    if dead_letter == Some(true) {
        let topic = section.require("dead_letter_topic", "\"hbase-sink.dead\"", topic_name)?;
        return Some(OnError::DeadLetter { topic, most_in_a_row });
    }
    section.take("dead_letter_topic", topic_name);
    for key in ["dead_letter_topic", "max_dead_letters_in_a_row"] {
        section.only_with(key, dead_letter.is_none() && section.has("on_error"), "on_error = \"dead_letter\"");
    }
    Some(OnError::Halt)
}
