use std::io::Read;
use std::path::PathBuf;

use anyhow::{Context, anyhow, ensure};
use clap::Args;

use super::output::print_line;
use crate::flink;

const JOB_BYTES: u64 = 4 << 20;

/// Print the configuration that does what a Flink SQL job does
///
/// It reads CREATE TABLE, CREATE VIEW, INSERT and SET statements, and needs no server. What it cannot translate is an
/// error that quotes the clause. Passwords are not copied: the configuration names variables for them.
#[derive(Args)]
pub(super) struct ImportFlink {
    /// The job's SQL
    #[arg(value_name = "JOB.sql")]
    job: PathBuf,
}

impl ImportFlink {
    pub(super) fn execute(self) -> anyhow::Result<()> {
        let mut script = String::new();
        let read = std::fs::File::open(&self.job).and_then(|file| file.take(JOB_BYTES).read_to_string(&mut script));
        let length = read.with_context(|| format!("cannot read {:?} as UTF-8 text", self.job))?;
        ensure!((length as u64) < JOB_BYTES, "a job must be under 4 MiB. Split it");
        Ok(print_line(flink::translate(&script).map_err(|message| anyhow!(message))?.trim_end())?)
    }
}
