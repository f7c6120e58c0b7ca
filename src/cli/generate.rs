use std::path::PathBuf;

use clap::{Args, CommandFactory};
use clap_complete::Shell;

use super::Cli;

/// Write the man pages and the shell completions into a folder
#[derive(Args)]
pub(super) struct Generate {
    folder: PathBuf,
}

impl Generate {
    pub(super) fn execute(self) -> anyhow::Result<()> {
        clap_mangen::generate_to(Cli::command(), &self.folder)?;
        for shell in [Shell::Bash, Shell::Zsh, Shell::Fish] {
            clap_complete::generate_to(shell, &mut Cli::command(), "hbase-sink", &self.folder)?;
        }
        Ok(())
    }
}
