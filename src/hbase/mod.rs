//! The ways to HBase. Each makes one attempt; retrying is the caller's job.

pub mod bulk;
mod exception;
pub mod rpc;
mod tables;
mod thrift;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use itertools::Itertools;

use crate::config::{HBaseConfig, Transport};
use crate::edit::{Batch, Cell, EditBuilder, Kind, Layout, RowEdit, TableName, TableSpec};
use crate::trouble::Result;

pub use tables::{Tables, judge};

/// Keeps a marker through compactions for longer than a late put can stay in a memstore.
const PURGE_DELAY_KEY: &str = "hbase.hstore.time.to.purge.deletes";
const PURGE_DELAY_MILLIS: i64 = 2 * 3600 * 1000;

#[async_trait]
pub trait Store: Send + Sync {
    /// `None` if there is no such table.
    async fn describe(&self, table: &TableName) -> Result<Option<TableInfo>>;

    /// Succeeds also if another process was quicker.
    async fn create(&self, table: &TableName, spec: &TableSpec) -> Result<()>;

    /// Sends the rows once, with the write-ahead log on. Those acknowledged leave the batch, even on an error.
    async fn write(&self, batch: &mut Batch, table: &TableInfo) -> Result<()>;

    /// Whether the ACLs let the user write the cells. `None` where HBase does not tell.
    async fn may_write(&self, _table: &TableName, _cells: &Layout) -> Option<bool> {
        None
    }

    fn reader(&self) -> &dyn Read;
}

/// Gives the latest version of the named cells. A row that has none of them is missing.
#[async_trait]
pub trait Read: Send + Sync {
    /// The keys must differ. Each gives a row, in their order, and a missing row has no cells.
    async fn get(&self, table: &TableName, columns: &Layout, keys: &[&[u8]]) -> Result<Vec<Vec<StoredCell>>>;

    /// The next rows in order, from the key `from` on.
    async fn scan(&self, table: &TableName, columns: &Layout, from: &[u8], most_rows: usize) -> Result<Page>;

    /// The first key of each region, in order.
    async fn region_starts(&self, table: &TableName) -> Result<Vec<Vec<u8>>>;
}

#[derive(Clone, Debug)]
pub struct StoredCell {
    pub row: Bytes,
    pub family: Bytes,
    pub qualifier: Bytes,
    pub timestamp: i64,
    pub value: Bytes,
}

/// The replacement that would give these cells, or `None` for a missing row. It keeps no part of the reply alive.
pub fn stored_row(layout: &Layout, cells: &[StoredCell]) -> Option<RowEdit> {
    let mut builder = EditBuilder::default();
    builder.start(0, &cells.first()?.row);
    let cells = cells.iter().filter_map(|cell| {
        Some(Cell { column: layout.column(&cell.family, &cell.qualifier)?, value: Some(&cell.value) })
    });
    cells.sorted_unstable_by_key(|cell| cell.column).for_each(|cell| builder.push(cell));
    Some(builder.finish(Kind::Replace))
}

pub struct Page {
    pub rows: Vec<Vec<StoredCell>>,
    /// Where the next page starts. A page may be empty and not be the last.
    pub next: Option<Vec<u8>>,
}

impl Page {
    fn with_more(rows: Vec<Vec<StoredCell>>, from: &[u8]) -> Page {
        let next =
            rows.iter().flatten().next_back().map_or_else(|| from.to_vec(), |last| [&last.row[..], &[0]].concat());
        Page { rows, next: Some(next) }
    }
}

#[derive(Clone, Debug)]
pub struct TableInfo {
    pub families: Families,
    /// The table asks for more than the usual sync of the log.
    pub fsync: bool,
}

impl TableInfo {
    /// For a user who may not read the settings. Asking for a plain sync could weaken what the table asks for.
    const HIDDEN: TableInfo = TableInfo { families: Families::Hidden, fsync: true };
}

#[derive(Clone, Debug)]
pub enum Families {
    Known(BTreeMap<String, FamilyInfo>),
    Hidden,
}

const GET_TIMEOUT: Duration = Duration::from_secs(5);

/// Of a hidden family, what the sink can guard against is taken to be so.
static ASSUMED: FamilyInfo = FamilyInfo {
    versions: 1,
    ttl_seconds: Some(0),
    compression: String::new(),
    replicated: true,
    new_version_behavior: None,
    purge_delay_millis: None,
};

impl Families {
    pub fn get(&self, name: &str) -> Option<&FamilyInfo> {
        match self {
            Families::Known(families) => families.get(name),
            Families::Hidden => Some(&ASSUMED),
        }
    }
}

impl std::ops::Index<&str> for Families {
    type Output = FamilyInfo;

    fn index(&self, name: &str) -> &FamilyInfo {
        self.get(name).expect("a fit table has its entries' families")
    }
}

/// `None` stands for what the transport cannot see.
#[derive(Clone, Debug)]
pub struct FamilyInfo {
    pub versions: i64,
    pub ttl_seconds: Option<i32>,
    pub compression: String,
    pub replicated: bool,
    pub new_version_behavior: Option<bool>,
    pub purge_delay_millis: Option<i64>,
}

/// Opens no connection yet.
pub fn open(config: &HBaseConfig) -> Arc<dyn Store> {
    match &config.transport {
        Transport::Rpc(registry) => Arc::new(rpc::Client::new(registry.clone(), config)),
        Transport::Thrift(gateways, dialect) => Arc::new(thrift::Client::new(gateways.clone(), *dialect)),
    }
}
