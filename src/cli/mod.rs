//! The command line.

mod backfill;
mod check;
mod output;
mod preview;
mod rewind;
mod run;
mod status;

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};

use crate::config::{self, Config, ConfigError};
use crate::telemetry::logs;

/// EX_CONFIG of sysexits.h. The service unit does not restart after it.
const EXIT_CONFIGURATION: i32 = 78;

/// Keeps HBase tables equal to Kafka changelogs
#[derive(Parser)]
#[command(version, after_help = "Exit status: 0 success, 1 failure at run time, 2 usage, 78 configuration.")]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Run(run::Run),
    Check(check::Check),
    Preview(preview::Preview),
    Status(status::Status),
    Backfill(backfill::Backfill),
    Rewind(rewind::Rewind),
}

#[derive(Args)]
struct ConfigFile {
    /// The configuration. The files in topics.d beside it are read too
    #[arg(short, long, value_name = "FILE", default_value = config::DEFAULT_PATH)]
    config: PathBuf,
}

impl ConfigFile {
    fn load(&self) -> Result<Config, ConfigError> {
        // SAFETY: each command loads its configuration before it starts a thread.
        Config::load(&self.config).inspect(|config| unsafe { crate::kafka::prepare_process(&config.kafka) })
    }
}

/// Returns the exit status.
pub fn main() -> i32 {
    let command = Cli::parse().command;
    logs::install();
    let outcome = match command {
        Command::Run(command) => command.execute(),
        Command::Check(command) => command.execute(),
        Command::Preview(command) => command.execute(),
        Command::Status(command) => command.execute(),
        Command::Backfill(command) => command.execute(),
        Command::Rewind(command) => command.execute(),
    };
    match outcome {
        Ok(()) => 0,
        Err(error)
            if error
                .downcast_ref::<std::io::Error>()
                .is_some_and(|error| error.kind() == std::io::ErrorKind::BrokenPipe) =>
        {
            0
        }
        Err(error) if error.is::<ConfigError>() => {
            eprintln!("{error}");
            EXIT_CONFIGURATION
        }
        Err(error) => {
            eprintln!("error: {error:#}");
            1
        }
    }
}
