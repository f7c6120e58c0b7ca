use std::path::PathBuf;
use std::sync::Arc;

use anyhow::bail;
use clap::Args;

use super::ConfigFile;
use crate::config::{self, Transport};
use crate::daemon::{self, Mode};
use crate::hbase::bulk::{Loader, Options};
use crate::hbase::rpc;

/// Load all that the topics hold now as HFiles, and exit
///
/// It does what `run --until-end` does, with far less work for the region servers. It needs native RPC, and
/// access to the cluster's file system. Offsets move only after a load, so it is safe to interrupt and start again.
#[derive(Args)]
pub(super) struct Backfill {
    #[command(flatten)]
    file: ConfigFile,
    /// A folder on HBase's file system, such as hdfs://namenode:8020/user/sink [default: /tmp there]
    #[arg(long, value_name = "URL")]
    staging: Option<String>,
    /// A local folder for rows that await their load. It needs room for twice --spill-size
    #[arg(long, value_name = "FOLDER", default_value = "/var/tmp")]
    spill_folder: PathBuf,
    /// How much is gathered for one load, which adds one file to each region and family
    #[arg(long, value_name = "SIZE", default_value = "4 GiB", value_parser = config::parse_size)]
    spill_size: usize,
    /// Load replicated families too, because hbase.replication.bulkload.enabled is on
    #[arg(long)]
    loads_replicate: bool,
}

impl Backfill {
    pub(super) fn execute(self) -> anyhow::Result<()> {
        let config = self.file.load()?;
        let Transport::Rpc(registry) = &config.hbase.transport else {
            bail!(
                "the Thrift gateway cannot load files. Set `servers` or `zookeeper` in [hbase], or use `run --until-end`"
            );
        };
        if let Some(entry) = config.entries.iter().find(|entry| config.reads_own_writes(entry)) {
            bail!(
                "the entry at {} has an index, a window, or a lookup of a table that the sink may write. Those cannot wait for a load. Use `run --until-end`",
                entry.place
            );
        }
        let Backfill { staging, spill_folder, spill_size, loads_replicate, file } = self;
        let options = Options { staging, spill_folder, spill_bytes: spill_size as u64, loads_replicate };
        let client = rpc::Client::new(registry.clone(), &config.hbase);
        let loader = Loader::new(client, config.hbase.clone(), config.kafka.group.clone(), options);
        daemon::run(config, file.config, Mode::Backfill(Arc::new(loader)))
    }
}
