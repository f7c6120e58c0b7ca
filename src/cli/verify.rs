use std::path::PathBuf;

use anyhow::ensure;
use clap::Args;
use itertools::Itertools;
use serde::Serialize;

use super::ConfigFile;
use super::output::{column_name, print_json, print_line, printable};
use crate::clients::Clients;
use crate::telemetry::progress;
use crate::verify::{self, Difference, Fault, Options, Summary};

/// Compare the tables with their topics, and list the rows that are missing, extra or different
///
/// It runs beside a live daemon: rows that change meanwhile are not judged. The status is 1 if a row is wrong.
#[derive(Args)]
pub(super) struct Verify {
    #[command(flatten)]
    common: Common,
    /// Also put the rows right. Newer data is never overwritten, so the daemon can go on
    #[arg(long)]
    repair: bool,
}

#[derive(Args)]
pub(super) struct Common {
    #[command(flatten)]
    file: ConfigFile,
    /// Only this topic
    #[arg(long, value_name = "NAME")]
    topic: Option<String>,
    /// Print one JSON object a row, and then one with the summary
    #[arg(long)]
    json: bool,
    /// Repair although some committed records are bad now and are no dead letters
    #[arg(long)]
    ignore_bad_records: bool,
    /// Let a repair remove many rows that no record names, as after a change of `row_key`
    #[arg(long)]
    remove_extra_rows: bool,
    /// Count missing cells as wrong also where a TTL may have removed them
    #[arg(long)]
    revive_expired: bool,
    /// A local folder with room for the topics' rows
    #[arg(long, value_name = "FOLDER", default_value = "/var/tmp")]
    spill_folder: PathBuf,
}

#[derive(Serialize)]
struct WrongRow {
    fault: Fault,
    table: String,
    row: String,
    columns: Vec<String>,
    /// After its repair.
    persists: bool,
}

impl Verify {
    pub(super) fn execute(self) -> anyhow::Result<()> {
        self.common.run(self.repair, false).map(drop)
    }
}

impl Common {
    pub(super) fn run(self, repair: bool, letters_only: bool) -> anyhow::Result<Summary> {
        let Common { file, topic, json, ignore_bad_records, remove_extra_rows, revive_expired, spill_folder } = self;
        let clients = Clients::new(file.load()?)?;
        let options = Options {
            topic,
            repair,
            letters_only,
            ignore_bad_records,
            remove_extra_rows,
            revive_expired,
            spill_folder,
            progress: progress::bar(),
        };
        let show =
            |difference: Difference<'_>| Ok(options.progress.suspend(|| WrongRow::of(difference).print(json))?);
        let outcome = verify::run(&clients, &options, show);
        options.progress.finish_and_clear();
        let summary = outcome?;
        if json { print_json(&serde_json::json!({ "summary": summary })) } else { print_summary(&summary, repair) }?;
        let remedy = match repair {
            true => "after the repair. Their cells carry later timestamps: look for another writer, or a wrong clock",
            false => "in all. `hbase-sink verify --repair` puts them right",
        };
        ensure!(summary.wrong_rows() == 0, "{} wrong row(s) {remedy}", summary.wrong_rows());
        ensure!(
            summary.overtaken == 0,
            "{} source row(s) changed while their index was repaired, and may have left a row behind. Run the command again",
            summary.overtaken
        );
        Ok(summary)
    }
}

impl WrongRow {
    fn of(Difference { target, fault, patch, persists }: Difference<'_>) -> WrongRow {
        let columns = patch.cells().map(|cell| column_name(target.layout.name(cell.column))).collect();
        WrongRow { fault, table: target.table.to_string(), row: printable(patch.key()), columns, persists }
    }

    fn print(&self, json: bool) -> std::io::Result<()> {
        if json {
            return print_json(self);
        }
        let columns =
            if self.fault == Fault::Different { format!(" in {}", self.columns.join(", ")) } else { String::new() };
        print_line(format_args!(
            "table {}, row {}: {}{}{columns}",
            self.table,
            self.row,
            if self.persists { "still " } else { "" },
            self.fault.label()
        ))
    }
}

fn print_summary(summary: &Summary, repair: bool) -> std::io::Result<()> {
    let faults = Fault::ALL
        .iter()
        .map(|fault| format!("{} {}", summary.faults.get(fault).unwrap_or(&0), fault.label()))
        .join(", ");
    let repaired = if repair { format!("; {} repaired", summary.repaired) } else { String::new() };
    print_line(format_args!("{} records, {} rows: {faults}{repaired}", summary.records, summary.rows))?;
    for (doubt, rows) in &summary.not_judged {
        print_line(format_args!("not judged: {rows} row(s) that differ {}", doubt.explanation()))?;
    }
    summary.notes.iter().try_for_each(print_line)
}
