//! HBase's native RPC, straight to the region servers.

mod admin;
pub(super) mod cells;
mod connection;
mod dial;
mod frame;
mod load;
mod meta;
mod pool;
pub(super) mod proto;
mod read;
mod regions;
mod registry;
mod sasl;
mod tls;
mod wire;
mod write;

use std::collections::HashMap;
use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;

use super::{Page, Read, Store, StoredCell, TableInfo};
use crate::config::{HBaseConfig, Registry};
use crate::edit::{Batch, Layout, TableName, TableSpec};
use crate::trouble::Result;

pub(super) use regions::{Region, holding};

pub struct Client {
    pool: pool::Pool,
    registry: Registry,
    /// Region servers that the registry named. They can stand in when the configured servers are away.
    other_nodes: Mutex<Vec<String>>,
    meta_server: Mutex<Option<String>>,
    regions: Mutex<HashMap<TableName, Arc<regions::Cache>>>,
    request_rows: AtomicUsize,
}

impl Client {
    pub fn new(registry: Registry, config: &HBaseConfig) -> Self {
        Client {
            pool: pool::Pool::new(config.clone()),
            registry,
            other_nodes: Mutex::default(),
            meta_server: Mutex::default(),
            regions: Mutex::default(),
            request_rows: AtomicUsize::new(write::REQUEST_ROWS),
        }
    }
}

#[async_trait]
impl Store for Client {
    async fn describe(&self, table: &TableName) -> Result<Option<TableInfo>> {
        self.describe_table(table).await
    }

    async fn create(&self, table: &TableName, spec: &TableSpec) -> Result<()> {
        self.create_table(table, spec).await
    }

    async fn write(&self, batch: &mut Batch, table: &TableInfo) -> Result<()> {
        self.write_batch(batch, table).await
    }

    async fn may_write(&self, table: &TableName, cells: &Layout) -> Option<bool> {
        self.has_write_permission(table, cells).await
    }

    fn reader(&self) -> &dyn Read {
        self
    }
}

#[async_trait]
impl Read for Client {
    async fn get(&self, table: &TableName, columns: &Layout, keys: &[&[u8]]) -> Result<Vec<Vec<StoredCell>>> {
        self.get_rows(table, columns, keys).await
    }

    async fn scan(&self, table: &TableName, columns: &Layout, from: &[u8], most_rows: usize) -> Result<Page> {
        self.scan_page(table, columns, from, most_rows).await
    }

    async fn region_starts(&self, table: &TableName) -> Result<Vec<Vec<u8>>> {
        Ok(self.regions(table).await?.iter().map(|region| region.start.clone()).collect())
    }
}

/// Runs every parser of server replies over arbitrary bytes, for the fuzzer.
#[doc(hidden)]
pub fn parse_any_reply(bytes: &[u8]) {
    let _ = registry::znode_server(bytes);
    if let Ok((_, Ok(reply))) = frame::parse_reply(bytes::Bytes::copy_from_slice(bytes)) {
        let _ = reply.decode().map(|response| write::acknowledged(response, &[0..3, 3..5]));
        let _ = reply.decode().map(admin::table_info);
        let _ = read::answered_gets(&reply);
        let _ = read::scanned_rows(&reply).map(|(_, rows)| regions::from_meta_rows(rows));
    }
}
