use anyhow::ensure;
use clap::{Args, Subcommand};
use serde::Serialize;

use super::output::{print_json, print_line, printable};
use super::{ConfigFile, verify};
use crate::clients::Clients;
use crate::kafka::Letter;

/// Show the dead letters, or apply them after a fix
#[derive(Args)]
pub(super) struct DeadLetters {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    List(List),
    /// Repair the rows of the letters that the present entries can apply
    ///
    /// Each row gets what its whole history gives, so a letter never overwrites a later change. The letters stay in
    /// their topic, and a second retry changes nothing. The status is 1 if a letter cannot be applied.
    Retry(verify::Common),
}

/// Show where each dead letter came from, and why
#[derive(Args)]
struct List {
    #[command(flatten)]
    file: ConfigFile,
    /// Only the letters from this topic
    #[arg(long, value_name = "NAME")]
    topic: Option<String>,
    /// Also show each record's key and value
    #[arg(long)]
    records: bool,
    /// Print one JSON object a letter
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Shown<'a> {
    topic: &'a str,
    partition: i32,
    offset: i64,
    time: Option<String>,
    cause: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    key: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    value: Option<String>,
}

impl DeadLetters {
    pub(super) fn execute(self) -> anyhow::Result<()> {
        match self.action {
            Action::List(list) => list.execute(),
            Action::Retry(common) => {
                let summary = common.run(true, true)?;
                let (left, unjudged) = (summary.letters_left, summary.not_judged.values().sum::<u64>());
                ensure!(unjudged == 0, "{unjudged} row(s) were not judged, and so not written in full");
                ensure!(
                    left == 0,
                    "{left} dead letter(s) cannot be applied. `hbase-sink dead-letters list` shows them all"
                );
                Ok(())
            }
        }
    }
}

impl List {
    fn execute(self) -> anyhow::Result<()> {
        let clients = Clients::new(self.file.load()?)?;
        let mut plans = clients.plans()?;
        plans.retain(|(plan, _)| {
            plan.route.on_error.topic().is_some() && self.topic.as_ref().is_none_or(|only| *only == plan.route.topic)
        });
        ensure!(!plans.is_empty(), "there is no such topic that an entry with on_error = \"dead_letter\" reads");
        for (plan, _) in &plans {
            clients.letters(plan, plan.route.on_error.topic().expect("the others are gone"), |letter| {
                Ok(self.show(letter)?)
            })?;
        }
        Ok(())
    }

    fn show(&self, Letter { topic, partition, offset, cause, record, .. }: Letter<'_>) -> std::io::Result<()> {
        let time = record
            .timestamp
            .and_then(|millis| jiff::Timestamp::from_millisecond(millis).ok())
            .map(|time| format!("{time:.0}"));
        let [key, value] = [record.key, record.value].map(|bytes| bytes.filter(|_| self.records).map(printable));
        let shown = Shown { topic, partition, offset, time, cause: printable(cause.as_bytes()), key, value };
        if self.json {
            return print_json(&shown);
        }
        print_line(format_args!("{}  {topic}:{partition}:{offset}  {}", shown.time.unwrap_or_default(), shown.cause))?;
        [("key", shown.key), ("value", shown.value)]
            .iter()
            .filter_map(|(name, text)| Some((name, text.as_ref()?)))
            .try_for_each(|(name, text)| print_line(format_args!("  {name}: {text}")))
    }
}
