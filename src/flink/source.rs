//! A Kafka table: its columns, its topics, its format and where it starts.

use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;
use toml::Value;

use super::scope::{Item, Scope};
use super::table::{Declared, Definition, Table};
use super::{Result, refuse};
use crate::changelog::Format;
use crate::expr::tokens::{Sql, quote_name};
use crate::toml_text::{Document, inline};

const HARMLESS_FORMAT_OPTIONS: [&str; 6] = [
    "timestamp-format.standard",
    "fail-on-missing-field",
    "map-null-key.",
    "encode.",
    "decode.json-parser.",
    "subject",
];

pub(super) struct Source<'a> {
    table: &'a Table,
    pub(super) format: Format,
    is_avro: bool,
    /// What the options of the value's format start with.
    prefix: String,
}

impl<'a> Source<'a> {
    pub(super) fn of(table: &'a Table) -> Result<Source<'a>> {
        let options = &table.options;
        let is_upsert = match options.require("connector", &table.name)? {
            "kafka" => false,
            "upsert-kafka" => true,
            other => {
                return refuse(
                    format_args!("'connector' = '{other}' of {}", table.name),
                    "The sink reads the connectors kafka and upsert-kafka.",
                );
            }
        };
        let (name, prefix) = match options.get("format") {
            Some(name) => (name, format!("{name}.")),
            None => options.require("value.format", &table.name).map(|name| (name, format!("value.{name}.")))?,
        };
        let format = match name {
            "json" | "avro-confluent" if is_upsert => Format::Upsert,
            "json" | "avro-confluent" => Format::Json,
            "debezium-json" | "debezium-avro-confluent" => Format::Debezium,
            "canal-json" => Format::Canal,
            "maxwell-json" => Format::Maxwell,
            "ogg-json" => Format::Ogg,
            _ => {
                return refuse(
                    format_args!("'format' = '{name}' of {}", table.name),
                    "The sink reads values in JSON, and in Avro with a schema registry.",
                );
            }
        };
        Ok(Source { table, format, is_avro: name.ends_with("avro-confluent"), prefix })
    }

    fn format_option(&self, name: &str) -> Option<&'a str> {
        self.table.options.get(&format!("{}{name}", self.prefix))
    }

    /// The name that a column has in the record.
    pub(super) fn field(&self, column: &'a str) -> &'a str {
        self.table.options.get("key.fields-prefix").and_then(|prefix| column.strip_prefix(prefix)).unwrap_or(column)
    }

    pub(super) fn key_fields(&self) -> Vec<&'a str> {
        let listed =
            self.table.options.get("key.fields").into_iter().flat_map(|fields| fields.split(';').map(str::trim));
        let primary = self.table.primary_key.iter().map(String::as_str).filter(|_| self.format == Format::Upsert);
        listed.chain(primary).map(|column| self.field(column)).collect()
    }

    /// The record's fields with their types.
    pub(super) fn fields(&self) -> impl Iterator<Item = (&'a str, &'a Declared)> {
        self.table.columns.iter().filter_map(|column| match &column.definition {
            Definition::Physical(declared) => Some((self.field(&column.name), declared)),
            _ => None,
        })
    }

    fn metadata(&self, key: &str) -> Option<&'static str> {
        match (key.strip_prefix("value.").unwrap_or(key), self.format) {
            ("topic", _) => Some("meta.topic"),
            ("partition", _) => Some("meta.partition"),
            ("offset", _) => Some("meta.offset"),
            ("timestamp", Format::Json | Format::Upsert)
            | ("source.timestamp", Format::Debezium)
            | ("event-timestamp", Format::Canal | Format::Ogg)
            | ("ingestion-timestamp", Format::Maxwell) => Some("meta.source_ts"),
            _ => None,
        }
    }

    pub(super) fn write_topic(&self, out: &mut Document) -> Result<()> {
        let options = &self.table.options;
        let pattern = match options.get("topic-pattern") {
            Some(pattern) => pattern.to_owned(),
            None => match options.require("topic", &self.table.name)?.split(';').map(str::trim).collect_vec()[..] {
                [name] => {
                    out.set("name", name);
                    return Ok(());
                }
                ref names => names.iter().map(|name| regex::escape(name)).join("|"),
            },
        };
        out.set("pattern", pattern);
        out.comment("As in Flink, rows have no order between the topics.");
        out.set("disjoint_keys", true);
        Ok(())
    }

    pub(super) fn write_start(&self, out: &mut Document, from_the_beginning: bool) -> Result<()> {
        let options = &self.table.options;
        let resets_to_latest = options.is("properties.auto.offset.reset", "latest");
        let own = match options.get("scan.startup.mode").unwrap_or("group-offsets") {
            "earliest-offset" => "earliest".into(),
            "group-offsets" => {
                if resets_to_latest && self.format != Format::Upsert { "latest" } else { "earliest" }.into()
            }
            "latest-offset" => "latest".into(),
            "timestamp"
                if let Some(time) = options
                    .get("scan.startup.timestamp-millis")
                    .and_then(|millis| jiff::Timestamp::from_millisecond(millis.parse().ok()?).ok()) =>
            {
                time.to_string()
            }
            mode => {
                return refuse(
                    format_args!("'scan.startup.mode' = '{mode}'"),
                    "Use a timestamp, or commit these offsets to the job's group.",
                );
            }
        };
        match options.get("properties.group.id") {
            _ if from_the_beginning => {
                out.comment("Flink's state cannot be taken over, so an index or the open windows are built from the topic's beginning.");
                out.set("start", "earliest");
            }
            Some(group) => out.set("start", inline([("group", group.into()), ("otherwise", own.into())])),
            None if own == "latest" => {
                out.comment("The job has no consumer group. Start the sink before the job stops, or set a time from before that.");
                out.set("start", own);
            }
            None => out.set("start", own),
        }
        Ok(())
    }

    pub(super) fn write_format(&self, out: &mut Document) -> Result<()> {
        out.set("format", self.format.name());
        if self.format.mixes_tables() {
            let [database, table] = ["database.include", "table.include"]
                .map(|name| self.format_option(name).map_or(".*".into(), |regex| format!("(?:{regex})")));
            out.set(
                "source_table",
                if database == ".*" && table == ".*" { table } else { format!(r"{database}\.{table}") },
            );
        }
        if self.is_avro {
            out.set("schema_registry", self.registry()?);
        } else if self.format == Format::Debezium {
            out.set("decimals", "string");
        }
        let is_wrapped =
            self.format_option("schema-include").is_some_and(|included| included.eq_ignore_ascii_case("true"));
        if is_wrapped
            || self.is_avro
            || (!self.format.has_envelope() && self.fields().any(|(field, _)| field == "payload"))
        {
            out.set("ignore_schema", true);
        }
        if self.format_option("ignore-parse-errors").is_some_and(|ignored| ignored.eq_ignore_ascii_case("true")) {
            out.comment("The job drops bad records in silence. Here one halts its partition, unless you set on_error = \"dead_letter\".");
        }
        self.write_key_format(out)?;
        let key_prefix = format!("key.{}.", self.table.options.get("key.format").unwrap_or_default());
        let of_formats = HARMLESS_FORMAT_OPTIONS.iter().map(|name| format!("{}{name}", self.prefix));
        let of_keys = HARMLESS_FORMAT_OPTIONS
            .iter()
            .chain(&["ignore-parse-errors", "url", "basic-auth."])
            .map(|name| format!("{key_prefix}{name}"));
        let harmless = of_formats.chain(of_keys).collect_vec();
        // A field is taken from the key wherever the value lacks it.
        let _ = ["key.fields", "value.fields-include"].map(|name| self.table.options.get(name));
        self.table.options.allow_only(
            &harmless.iter().map(String::as_str).chain(["properties.", "scan.", "sink."]).collect_vec(),
            &self.table.name,
        )
    }

    fn write_key_format(&self, out: &mut Document) -> Result<()> {
        match self.table.options.get("key.format").filter(|_| !self.format.mixes_tables()) {
            Some("json") if self.is_avro => out.set("key_format", "json"),
            Some("avro-confluent") if self.is_avro => {}
            // Without a key format Flink never reads the key. Debezium's JSON key is a part of its row.
            None if self.format == Format::Json || self.is_avro => out.set("key_format", "none"),
            None | Some("json") => {}
            Some(format @ ("raw" | "csv")) => {
                out.set("key_format", format);
                out.set("key_fields", self.key_fields());
                self.table
                    .options
                    .get("key.csv.field-delimiter")
                    .into_iter()
                    .for_each(|delimiter| out.set("key_delimiter", delimiter.replace(r"\t", "\t")));
            }
            Some(other) => {
                return refuse(
                    format_args!("'key.format' = '{other}'"),
                    "The sink reads keys in json, raw and csv, and in Avro beside Avro values.",
                );
            }
        }
        Ok(())
    }

    fn registry(&self) -> Result<Value> {
        let Some(url) = self.format_option("url").or_else(|| self.format_option("schema-registry.url")) else {
            return refuse(
                format_args!("the table {}", self.table.name),
                format_args!("It lacks the option '{}url'.", self.prefix),
            );
        };
        let _ = self.format_option("basic-auth.credentials-source");
        // Of several addresses the sink takes one. A password may have any character, so the rest is matched strictly.
        static ADDRESS: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"(?i)^\s*(https?://)(?:(.*)@)?((?:[\w.-]+|\[[0-9a-f:]+\])(?::[0-9]+)?(?:/[^,\s]*)?)\s*(?:,|$)")
                .expect("a valid regex")
        });
        let Some(parts) = ADDRESS.captures(url) else {
            return refuse(
                format_args!("the option '{}url' of {}", self.prefix, self.table.name),
                "Write an address such as https://registry:8081.",
            );
        };
        let (url, embedded) = (format!("{}{}", &parts[1], &parts[3]), parts.get(2).map(|login| login.as_str()));
        Ok(match self.format_option("basic-auth.user-info").or(embedded).and_then(|login| login.split_once(':')) {
            Some((user, _)) => inline([
                ("url", url.into()),
                ("user", user.into()),
                ("password", super::connections::secret("SCHEMA_REGISTRY_PASSWORD")),
            ]),
            None => url.into(),
        })
    }
}

pub(super) fn columns(table: &Table) -> Result<Scope> {
    let (source, mut scope) = (Source::of(table)?, Scope::default());
    if let Some((field, _)) = source.fields().duplicates_by(|(field, _)| *field).next() {
        return refuse(
            format_args!("'key.fields-prefix' of {}", table.name),
            format_args!("Without it, the key and the value both have {field:?}."),
        );
    }
    for column in &table.columns {
        let field = quote_name(source.field(&column.name));
        let item = match &column.definition {
            Definition::Physical(declared) => Item::declared(field, declared, !source.is_avro),
            Definition::Metadata { key, declared, .. } => match source.metadata(key) {
                Some(meta) => Item::Scalar(format!("CAST({meta} AS {})", declared.sql)),
                None => Item::unsupported(
                    &column.clause,
                    "The sink has the topic, partition and offset, and the time of the change.",
                ),
            },
            Definition::Computed(_) => Item::unsupported(&column.clause, "A computed column cannot use another one."),
        };
        scope.columns.push((String::new(), column.name.clone(), item));
    }
    let physical = scope.clone();
    for (column, (.., item)) in table.columns.iter().zip(&mut scope.columns) {
        if let Definition::Computed(tokens) = &column.definition {
            *item = physical.item(Sql::new(tokens), 0).unwrap_or_else(Item::Unsupported);
        }
    }
    Ok(scope)
}
