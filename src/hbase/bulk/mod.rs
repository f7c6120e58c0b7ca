//! Writes through HFiles, which spares the region servers their log and memstore.
//!
//! A flush only reaches a spill file on the local disk. `Loader::load` then merges many flushes into one file for
//! each region and family. So the caller must not commit an offset until a load has followed its flush.

mod hfile;
mod spill;
mod staging;

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::Mutex;
use std::time::Duration;

use async_trait::async_trait;
use tokio::sync::OnceCell;
use tokio::task::block_in_place;

use super::rpc::{self, Region};
use super::{Families, Read, Store, TableInfo};
use crate::config::HBaseConfig;
use crate::edit::{Batch, TableName, TableSpec};
use crate::trouble::{Cause, Result, Trouble};
use hfile::{Codec, HFile};
use spill::Rows;
pub use spill::Spill;
use staging::{StagedFile, Staging};

/// HBase gives no reason for refusing files. A split explains a few refusals, but not this many.
const MOST_REFUSALS: u32 = 12;

pub struct Options {
    /// A folder on the cluster's file system, as a URL.
    pub staging: Option<String>,
    pub spill_folder: std::path::PathBuf,
    /// A load starts when this much is spilled.
    pub spill_bytes: u64,
    pub loads_replicate: bool,
}

pub struct Loader {
    client: rpc::Client,
    config: HBaseConfig,
    group: String,
    options: Options,
    staging: OnceCell<Staging>,
    spill: Mutex<Spill>,
}

#[async_trait]
impl Store for Loader {
    async fn describe(&self, table: &TableName) -> Result<Option<TableInfo>> {
        self.client.describe(table).await
    }

    async fn create(&self, table: &TableName, spec: &TableSpec) -> Result<()> {
        self.client.create(table, spec).await
    }

    fn reader(&self) -> &dyn Read {
        &self.client
    }

    async fn write(&self, batch: &mut Batch, table: &TableInfo) -> Result<()> {
        if matches!(table.families, Families::Hidden) {
            let message = "access is denied. A backfill needs CREATE on the table. Grant it, or use `run --until-end`";
            return Err(Trouble::new(Cause::AccessDenied, message));
        }
        let replicated = batch.target.layout.families().into_iter().find(|&family| table.families[family].replicated);
        if let Some(family) = replicated.filter(|_| !self.options.loads_replicate) {
            let message = format!(
                "family '{family}' is replicated, and its peers would miss a bulk load. Use `run`, \
                 or pass --loads-replicate if hbase.replication.bulkload.enabled is on"
            );
            return Err(Trouble::new(Cause::UnsuitableFamily, message));
        }
        // This bounds the disk space while the load before is still going on.
        while self.is_full() {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        block_in_place(|| self.spill.lock().expect("no panics").append(batch, table, &self.options.spill_folder))
            .map_err(disk_trouble)?;
        batch.rows = Vec::new();
        Ok(())
    }
}

fn disk_trouble(error: std::io::Error) -> Trouble {
    Trouble::new(
        Cause::WriteRefused,
        format!("cannot use the spill file: {error}. Choose another --spill-folder, or a smaller --spill-size"),
    )
}

impl Loader {
    pub fn new(client: rpc::Client, config: HBaseConfig, group: String, options: Options) -> Loader {
        Loader { client, config, group, options, staging: OnceCell::new(), spill: Mutex::default() }
    }

    pub fn is_full(&self) -> bool {
        self.spill.lock().expect("no panics").is_full(self.options.spill_bytes)
    }

    /// All that was flushed so far. Later flushes start a new spill.
    pub fn take_spill(&self) -> Spill {
        std::mem::take(&mut self.spill.lock().expect("no panics"))
    }

    /// One attempt. What is loaded leaves the spill, even on an error.
    pub async fn load(&self, spill: &mut Spill) -> Result<()> {
        while let Some(table) = spill.next_table() {
            self.load_table(spill, &table).await.map_err(|trouble| trouble.about(format_args!("table {table}")))?;
            spill.finish_table(&table);
        }
        Ok(())
    }

    async fn load_table(&self, spill: &mut Spill, table: &TableName) -> Result<()> {
        let regions = self.client.regions(table).await?;
        let mut rows = spill.rows(table).map_err(disk_trouble)?;
        while let Some(key) = rows.next_key() {
            let loaded = match rpc::holding(&regions, key) {
                Ok(region) => self.load_region(table, region, &mut rows).await.map(|loaded| loaded.then_some(region)),
                Err(trouble) => Err(trouble),
            };
            let Ok(Some(region)) = loaded else {
                self.client.doubt_regions(table, &regions).await;
                loaded?;
                spill.refusals += 1;
                return Err(if spill.refusals < MOST_REFUSALS {
                    Trouble::new(Cause::RegionMoved, "a region did not take its files, as after a split")
                } else {
                    Trouble::new(
                        Cause::WriteRefused,
                        "HBase refuses the files. Its log says why. Check that it can reach the --staging folder",
                    )
                });
            };
            spill.finish_rows_before(&region.end);
        }
        Ok(())
    }

    /// Returns whether HBase took the files.
    async fn load_region(&self, table: &TableName, region: &Region, rows: &mut Rows) -> Result<bool> {
        let staging = self.staging.get_or_try_init(|| self.open_staging(table, region)).await?;
        let folder = staging.new_folder().await?;
        let loaded = match write_files(staging, &folder, region, rows).await {
            Ok(files) => staging.lend(async |token| self.client.bulk_load(table, region, files, token).await).await,
            Err(trouble) => Err(trouble),
        };
        staging.remove(&folder).await?;
        loaded
    }

    async fn open_staging(&self, table: &TableName, region: &Region) -> Result<Staging> {
        let base = match &self.options.staging {
            Some(url) => url.clone(),
            None => staging::default_url(&self.client.staging_url(table, region).await?),
        };
        Staging::open(&base, &self.group, &self.config).await
    }

    /// Leaves nothing behind, even of a load that was cut short.
    pub async fn clean_up(&self) -> Result<()> {
        match self.staging.get() {
            Some(staging) => staging.remove_all().await,
            None => Ok(()),
        }
    }
}

/// Writes the region's rows to a file for each family. Returns the families with their files' URLs.
async fn write_files(
    staging: &Staging,
    folder: &str,
    region: &Region,
    rows: &mut Rows,
) -> Result<Vec<(Vec<u8>, String)>> {
    let mut hfiles = BTreeMap::<Vec<u8>, HFile>::new();
    let mut staged = BTreeMap::<Vec<u8>, StagedFile>::new();
    loop {
        let more = block_in_place(|| encode_some(region, rows, &mut hfiles)).map_err(disk_trouble)?;
        for (family, hfile) in &mut hfiles {
            let number = staged.len();
            let file = match staged.entry(family.clone()) {
                Entry::Occupied(file) => file.into_mut(),
                Entry::Vacant(slot) => slot.insert(staging.create(folder, number).await?),
            };
            if !more {
                hfile.finish();
            }
            file.write(hfile.take_bytes()).await?;
        }
        if !more {
            break;
        }
    }
    let mut files = Vec::new();
    for (family, file) in staged {
        files.push((family, file.close().await?));
    }
    Ok(files)
}

/// Encodes a few MiB. Returns whether the region has more rows.
fn encode_some(region: &Region, rows: &mut Rows, hfiles: &mut BTreeMap<Vec<u8>, HFile>) -> std::io::Result<bool> {
    let (table, mut bytes) = (rows.table_info(), 0);
    while rows.next_key().is_some_and(|key| region.holds(key)) {
        if bytes > 4 << 20 {
            return Ok(true);
        }
        rows.take_row(|key, cell| {
            bytes += key.len() + cell.value.len() + 32;
            if let Some(hfile) = hfiles.get_mut(cell.family) {
                return hfile.push(key, cell);
            }
            let codec = Codec::named(
                table.families.get(&String::from_utf8_lossy(cell.family)).map_or("", |family| &family.compression),
            );
            hfiles.entry(cell.family.to_vec()).or_insert(HFile::new(codec)).push(key, cell);
        })?;
    }
    Ok(false)
}
