use clap::Args;

use super::ConfigFile;
use crate::daemon::{self, Mode};

/// Write the topics to their tables, until SIGTERM
#[derive(Args)]
pub(super) struct Run {
    #[command(flatten)]
    file: ConfigFile,
    /// Exit once all that the topics hold now is written and committed. The status is 1 if a partition halted
    #[arg(long)]
    until_end: bool,
}

impl Run {
    pub(super) fn execute(self) -> anyhow::Result<()> {
        daemon::run(self.file.load()?, self.file.config, if self.until_end { Mode::UntilEnd } else { Mode::Follow })
    }
}
