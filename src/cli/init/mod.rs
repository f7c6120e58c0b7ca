mod guesses;
mod recognise;

use anyhow::{Context, bail, ensure};
use clap::Args;
use itertools::Itertools;

use super::ConfigFile;
use super::output::print_line;
use crate::changelog::Format;
use crate::clients::{Clients, patiently};
use crate::config::{Config, Plan, Transport};
use crate::partition::Chunk;
use crate::toml_text::Document;
use recognise::Survey;

const SAMPLE_RECORDS: i64 = 1000;

/// Sample a topic, recognise its format, and print an entry for it
///
/// The configuration needs only [kafka] and [hbase] so far. Save the output in topics.d beside it, read its comments,
/// and run `hbase-sink check`.
#[derive(Args)]
pub(super) struct Init {
    #[command(flatten)]
    file: ConfigFile,
    /// The topic to sample
    #[arg(long, value_name = "NAME")]
    topic: String,
    /// The table to write [default: named after the topic]
    #[arg(long, value_name = "NAME")]
    table: Option<String>,
    /// For Avro records. With a login or TLS, the entry's whole value: '{ url = "…", user = "…", password = { env = "…" } }'
    #[arg(long, value_name = "URL", value_parser = url_or_table)]
    schema_registry: Option<toml::Value>,
}

fn url_or_table(argument: &str) -> Result<toml::Value, toml::de::Error> {
    if argument.starts_with('{') { argument.parse() } else { Ok(argument.into()) }
}

impl Init {
    pub(super) fn execute(self) -> anyhow::Result<()> {
        let clients = Clients::new(self.file.load_with(Config::load_without_entries)?)?;
        let sample = clients.sample(&self.topic, &clients.topic(&self.topic)?, SAMPLE_RECORDS)?;
        let values = || sample.iter().flat_map(Chunk::records).filter_map(|record| record.value);
        ensure!(
            values().next().is_some(),
            "the topic has no values yet. Produce some, or start from the example in docs/configuration.md"
        );
        if values().all(|value| crate::changelog::avro::frame(value).is_some()) && self.schema_registry.is_none() {
            bail!("the records are Avro. Pass --schema-registry URL");
        }
        // Read as plain rows, the records show their outermost members.
        let format = self
            .survey(&clients, &sample, Format::Json, None)?
            .format()
            .context("the records are no JSON objects, and the sink has no such format")?;
        let tables = self.survey(&clients, &sample, format, None)?.tables;
        let source_table = tables
            .iter()
            .max_by_key(|(_, rows)| **rows)
            .map(|(table, _)| table)
            .filter(|_| format.mixes_tables() || tables.len() > 1);
        let survey = self.survey(&clients, &sample, format, source_table.map(String::as_str))?;

        let mut out = Document::default();
        out.comment(format_args!(
            "From the newest {} records of the topic. docs/configuration.md has every key.",
            sample.iter().flat_map(Chunk::records).count()
        ));
        out.append(self.head(format, source_table.map(String::as_str)));
        if tables.len() > 1 {
            out.comment(format_args!(
                "Each table needs an entry of its own. The sample has {}.",
                tables.keys().take(20).join(", ")
            ));
        }
        guesses::write_key(&mut out, &survey, format);
        guesses::write_types(&mut out, &survey, format);
        if matches!(clients.config.hbase.transport, Transport::Rpc(_)) {
            out.section("[topic.create]");
            out.comment(
                "A missing table is created. For a large one, add `salt = 16` to the entry, which also splits it.",
            );
        }
        Ok(print_line(out.to_string().trim_end())?)
    }

    fn head(&self, format: Format, source_table: Option<&str>) -> Document {
        let mut out = Document::default();
        out.section("[[topic]]");
        out.set("name", &*self.topic);
        out.set("format", format.name());
        self.schema_registry.iter().for_each(|registry| out.set("schema_registry", registry.clone()));
        let source_table = source_table.map(regex::escape).or(format.mixes_tables().then(|| ".*".into()));
        source_table.into_iter().for_each(|regex| out.set("source_table", regex));
        let last_part = self.topic.rsplit('.').find(|part| !part.is_empty()).unwrap_or("t");
        out.set("table", self.table.clone().unwrap_or_else(|| last_part.replace('-', "_")));
        out.comment("Each field becomes a cell of this family, as text.");
        out.set("family", "d");
        out
    }

    fn survey(
        &self,
        clients: &Clients,
        sample: &[Chunk],
        format: Format,
        source_table: Option<&str>,
    ) -> anyhow::Result<Survey> {
        let reader = clients.reader(self.trial(format, source_table)?);
        let mut survey = Survey::default();
        for chunk in sample {
            clients.runtime.block_on(patiently(|| reader.learn_schemas(chunk)))?;
            reader.with_mapper(|mapper| {
                chunk.records().for_each(|record| survey.add(mapper, &reader.plan.route.mappings[0], &record))
            });
        }
        Ok(survey)
    }

    fn trial(&self, format: Format, source_table: Option<&str>) -> anyhow::Result<Plan> {
        let config =
            Config::parse(&format!("kafka.brokers = 'k'\nhbase.servers = 'h'\n{}", self.head(format, source_table)));
        let config =
            config.map_err(|mistakes| anyhow::anyhow!(mistakes.0.iter().map(|problem| &problem.message).join("\n")))?;
        Ok(super::plans_of_topic(&config, Some(&self.topic))?.swap_remove(0))
    }
}
