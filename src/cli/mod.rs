//! The command line.

mod backfill;
mod check;
mod dead_letters;
mod generate;
mod get;
mod import_flink;
mod init;
mod output;
mod preview;
mod rewind;
mod run;
mod status;
mod verify;

use std::path::{Path, PathBuf};

use anyhow::Context;
use clap::{Args, Parser, Subcommand};
use itertools::Itertools;

use crate::config::{self, Config, ConfigError, Plan};
use crate::telemetry::logs;

/// EX_CONFIG of sysexits.h. The service unit does not restart after it.
const EXIT_CONFIGURATION: i32 = 78;

/// Keeps HBase tables equal to Kafka changelogs
#[derive(Parser)]
#[command(version, after_help = "Exit status: 0 success, 1 failure at run time, 2 usage, 78 configuration.")]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// How logs are written to standard error
    #[arg(long, global = true, value_enum, ignore_case = true, default_value = "text", env = "HBASE_SINK_LOG_FORMAT")]
    log_format: logs::Format,
}

#[derive(Subcommand)]
enum Command {
    Run(run::Run),
    Init(init::Init),
    Check(check::Check),
    Preview(preview::Preview),
    Get(get::Get),
    Status(status::Status),
    Backfill(backfill::Backfill),
    Rewind(rewind::Rewind),
    Verify(verify::Verify),
    DeadLetters(dead_letters::DeadLetters),
    ImportFlink(import_flink::ImportFlink),
    #[command(hide = true)]
    Generate(generate::Generate),
}

#[derive(Args)]
struct ConfigFile {
    /// The configuration. The files in topics.d beside it are read too
    #[arg(short, long, value_name = "FILE", default_value = config::DEFAULT_PATH)]
    config: PathBuf,
}

impl ConfigFile {
    fn load(&self) -> Result<Config, ConfigError> {
        self.load_with(Config::load)
    }

    fn load_with(&self, load: fn(&Path) -> Result<Config, ConfigError>) -> Result<Config, ConfigError> {
        // SAFETY: each command loads its configuration before it starts a thread.
        load(&self.config).inspect(|config| unsafe { crate::kafka::prepare_process(&config.kafka) })
    }
}

/// The plans of one topic, windowed ones last. Without a name, it is the only topic that the configuration names.
fn plans_of_topic(config: &Config, name: Option<&str>) -> anyhow::Result<Vec<Plan>> {
    let topic = name
        .or_else(|| config.named_topics().into_iter().exactly_one().ok())
        .context("say with --topic which topic's entries apply")?;
    let plain = config.plans([topic]).remove(topic).transpose().map_err(|problem| ConfigError(vec![problem]))?;
    let plans = plain
        .into_iter()
        .chain(config.window_plans().into_iter().filter(|plan| plan.route.topic == topic))
        .collect_vec();
    anyhow::ensure!(!plans.is_empty(), "no entry reads the topic {topic:?}");
    Ok(plans)
}

/// Returns the exit status.
pub fn main() -> i32 {
    let Cli { command, log_format } = Cli::parse();
    logs::install(log_format);
    let outcome = match command {
        Command::Run(command) => command.execute(),
        Command::Check(command) => command.execute(),
        Command::Preview(command) => command.execute(),
        Command::Status(command) => command.execute(),
        Command::Backfill(command) => command.execute(),
        Command::Rewind(command) => command.execute(),
        Command::Init(command) => command.execute(),
        Command::Get(command) => command.execute(),
        Command::Verify(command) => command.execute(),
        Command::DeadLetters(command) => command.execute(),
        Command::ImportFlink(command) => command.execute(),
        Command::Generate(command) => command.execute(),
    };
    let Err(error) = outcome else { return 0 };
    let (status, prefix) = match error.downcast_ref::<std::io::Error>() {
        Some(error) if error.kind() == std::io::ErrorKind::BrokenPipe => return 0,
        _ if error.is::<ConfigError>() => (EXIT_CONFIGURATION, ""),
        _ => (1, "error: "),
    };
    match log_format {
        logs::Format::Text => eprintln!("{prefix}{error:#}"),
        logs::Format::Json => tracing::error!("{error:#}"),
    }
    status
}
