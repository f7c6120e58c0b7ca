use std::fs::File;
use std::io::{BufRead, BufReader};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, ensure};
use clap::Args;
use itertools::Itertools;
use serde::Serialize;

use super::ConfigFile;
use super::output::{column_name, print_json, print_line, printable};
use crate::changelog::Record;
use crate::clients::Clients;
use crate::edit::{MutationKind, RowEdit, Target};
use crate::kafka::{Feed, Piece};
use crate::lookup::Lookups;
use crate::mapping::{Dimensions, Effect, Mapper, NoDimensions, Route};
use crate::partition::Chunk;
use crate::reader::Reader;
use crate::window::{Events, Panes, Verdict};
use crate::{hbase, trouble};

/// Show the rows and cells that records would give. Nothing is written or committed
///
/// With a file, lookups find nothing. The status is 1 if one of the records is bad.
#[derive(Args)]
pub(super) struct Preview {
    #[command(flatten)]
    file: ConfigFile,
    /// The topic whose entries apply [default: the only one that the configuration names]
    #[arg(long, value_name = "NAME")]
    topic: Option<String>,
    /// Read this file and need no server. A line is a value, or a key, a tab and a value
    #[arg(long, value_name = "FILE", conflicts_with_all = ["offset", "count"])]
    from: Option<PathBuf>,
    #[arg(long, value_name = "NUMBER", default_value_t = 0)]
    partition: i32,
    /// The first record [default: the partition's earliest]
    #[arg(long, value_parser = clap::value_parser!(i64).range(0..))]
    offset: Option<i64>,
    /// How many records to read from Kafka
    #[arg(long, default_value_t = 10)]
    count: usize,
    /// Print one JSON object a record
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Shown {
    /// In a file, the number of the line.
    offset: i64,
    outcome: &'static str,
    reason: Option<String>,
    rows: Vec<ShownRow>,
}

#[derive(Serialize)]
struct ShownRow {
    table: String,
    key: String,
    /// Columns, and families that are cleared before the values are put.
    removes: Vec<String>,
    puts: Vec<(String, String)>,
}

impl Preview {
    pub(super) fn execute(self) -> anyhow::Result<()> {
        let config = self.file.load()?;
        let (lookups, runtime) =
            (Lookups::new(hbase::open(&config.hbase), config.lookup_memory()), tokio::runtime::Runtime::new()?);
        let plans = super::plans_of_topic(&config, self.topic.as_deref())?;
        let readers = plans.into_iter().map(|plan| Reader::new(plan, &lookups)).collect_vec();
        let mut bad = 0;
        let mut show = |chunk: &Chunk| {
            let outcomes: Vec<_> =
                readers.iter().map(|reader| runtime.block_on(self.outcomes(reader, chunk))).try_collect()?;
            for shown in outcomes.into_iter().kmerge_by(|a, b| a.offset < b.offset) {
                bad += usize::from(shown.outcome == "bad");
                if self.json {
                    print_json(&shown)
                } else {
                    shown.print(if self.from.is_some() { "line" } else { "offset" })
                }?;
            }
            anyhow::Ok(())
        };
        match &self.from {
            Some(path) => self.read_file(path, show)?,
            None => {
                let (clients, topic, mut left) = (Clients::new(config)?, &readers[0].plan.route.topic, self.count);
                let mut feed = Feed::open(&clients.config.kafka, topic, self.ranges(&clients, topic)?, false)?;
                let mut chunk = Chunk::default();
                let gather = |piece: Piece, (), feed: &mut Feed| {
                    piece.chunk.records().take(left).for_each(|record| {
                        chunk.push(&record, Vec::new());
                        left -= 1;
                    });
                    if left == 0 {
                        feed.stop_at(piece.partition, 0);
                    }
                    Ok(())
                };
                clients.drain(&mut feed, |piece| async { (piece, Ok(())) }, gather)?;
                show(&chunk)?;
            }
        }
        ensure!(bad == 0, "{bad} bad record(s)");
        Ok(())
    }

    fn ranges(&self, clients: &Clients, topic: &str) -> anyhow::Result<Vec<Range<i64>>> {
        let extent = clients.extent(topic, &clients.topic(topic)?)?;
        let place = format!("topic {topic} partition {}", self.partition);
        let Range { start, end } = usize::try_from(self.partition)
            .ok()
            .and_then(|partition| extent.get(partition))
            .cloned()
            .with_context(|| format!("{place} does not exist"))?;
        let first = self.offset.unwrap_or(start);
        ensure!((start..=end).contains(&first), "{place} has only the offsets from {start} to before {end}");
        Ok((0..=self.partition).map(|partition| if partition == self.partition { first..end } else { 0..0 }).collect())
    }

    fn read_file(&self, path: &Path, mut show: impl FnMut(&Chunk) -> anyhow::Result<()>) -> anyhow::Result<()> {
        let file = File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
        let mut chunk = Chunk::default();
        for (offset, line) in (1..).zip(BufReader::new(file).split(b'\n')) {
            parse_line(&line?)
                .into_iter()
                .for_each(|record| chunk.push(&Record { offset, partition: self.partition, ..record }, Vec::new()));
            if chunk.size() > 1 << 20 {
                show(&std::mem::take(&mut chunk))?;
            }
        }
        show(&chunk)
    }

    async fn outcomes(&self, reader: &Reader, chunk: &Chunk) -> trouble::Result<Vec<Shown>> {
        let route = &reader.plan.route;
        let pass = |dimensions: &mut dyn Dimensions| {
            reader.with_mapper(|mapper| {
                chunk.records().map(|record| Shown::of(route, &record, mapper, dimensions)).collect()
            })
        };
        match &route.mappings[0].window {
            Some(_) => Ok(Shown::of_windows(route, chunk, reader.events(chunk, crate::daemon::now()).await?)),
            // With a file no server is asked, so every lookup finds nothing.
            None if self.from.is_some() => Ok(pass(&mut NoDimensions)),
            None => reader.attempt(chunk, pass).await,
        }
    }
}

/// `None` for a blank line. An empty key is a null key, and an empty value a tombstone.
fn parse_line(line: &[u8]) -> Option<Record<'_>> {
    let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
    let (key, value) = memchr::memchr(b'\t', line).map_or((&[][..], line), |tab| line.split_at(tab));
    let [key, value] = [key, value].map(|part| Some(part.trim_ascii()).filter(|part| !part.is_empty()));
    key.or(value).map(|_| Record { key, value, ..Record::default() })
}

impl Shown {
    fn of(route: &Route, record: &Record<'_>, mapper: &mut Mapper, dimensions: &mut dyn Dimensions) -> Shown {
        let mut edits = Vec::new();
        let (outcome, reason) = match mapper.map(route, record, dimensions, &mut edits) {
            Ok(Effect::Upserted) => ("upserted", None),
            Ok(Effect::Deleted) => ("deleted", None),
            Ok(Effect::Skipped(reason)) => ("skipped", Some(reason.label().to_owned())),
            Err(bad) => ("bad", Some(bad.to_string())),
        };
        let rows = edits
            .into_iter()
            .flat_map(RowEdit::alone)
            .map(|edit| ShownRow::of(&edit, &route.targets[edit.target()]))
            .collect();
        Shown { offset: record.offset, outcome, reason, rows }
    }

    /// Each record with the rows of its windows, as they would be if they closed after it.
    fn of_windows(route: &Arc<Route>, chunk: &Chunk, mut events: Events) -> Vec<Shown> {
        let (mut panes, mut mapper, mut all) = (Panes::new(Arc::clone(route)), Mapper::default(), Vec::new());
        for (position, record) in chunk.records().enumerate() {
            let mut shown = Shown { offset: record.offset, outcome: "counted", reason: None, rows: Vec::new() };
            let outcome = match events.verdicts[position] {
                Verdict::Skipped(reason) => {
                    Ok((shown.outcome, shown.reason) = ("skipped", Some(reason.label().to_owned())))
                }
                Verdict::Bad(ref bad) => Err(bad.clone()),
                Verdict::Event { .. } => {
                    panes.add(&mut events, position, (0, record.offset), i64::MIN);
                    panes.emit_for(&events.verdicts[position], &events, &mut mapper, |row| {
                        shown.rows.push(ShownRow::of(&row, &route.targets[0]))
                    })
                }
            };
            if let Err(bad) = outcome {
                (shown.outcome, shown.reason) = ("bad", Some(bad.to_string()));
            }
            all.push(shown);
        }
        all
    }

    fn print(&self, place: &str) -> std::io::Result<()> {
        let reason = self.reason.iter().map(|reason| format!(": {reason}")).join("");
        print_line(format_args!("{place} {}: {}{reason}", self.offset, self.outcome))?;
        for row in &self.rows {
            print_line(format_args!("  table {}, row {}", row.table, row.key))?;
            row.removes.iter().try_for_each(|column| print_line(format_args!("    remove {column}")))?;
            row.puts.iter().try_for_each(|(column, value)| print_line(format_args!("    {column} = {value}")))?;
        }
        Ok(())
    }
}

impl ShownRow {
    fn of(edit: &RowEdit, target: &Target) -> ShownRow {
        let mut row = ShownRow {
            table: target.table.to_string(),
            key: printable(edit.key()),
            removes: Vec::new(),
            puts: Vec::new(),
        };
        target.layout.mutations(edit, 0, |cell| {
            let column = column_name((cell.family, cell.qualifier));
            match cell.kind {
                MutationKind::Put => row.puts.push((column, printable(cell.value))),
                MutationKind::DeleteColumn => row.removes.push(column),
                MutationKind::DeleteFamily => row.removes.push(column + "*"),
            }
        });
        row
    }
}
