//! Writes through HBase's Thrift1 gateway. Its client blocks, so each call gets a thread and a connection.

mod dialect;
mod read;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use async_trait::async_trait;
use futures_util::{StreamExt, TryFutureExt, TryStreamExt, stream};
use hbase_thrift::hbase::{BatchMutation, IOError, IllegalArgument, Mutation, THbaseSyncClient};
use tokio::sync::Semaphore;

use super::exception::{classify, unreachable};
use super::{Families, FamilyInfo, Page, Read, Store, StoredCell, TableInfo};
use crate::config::Dialect;
use crate::edit::{Batch, Layout, MutationKind, TableName, TableSpec};
use crate::trouble::{Cause, Result, Trouble};
use dialect::Connection;

/// The gateway drops a connection that is idle for 60 s.
const IDLE_LIMIT: Duration = Duration::from_secs(30);
const REQUEST_ROWS: usize = 2000;
const REQUEST_BYTES: usize = 1 << 20;
/// By default a gateway hangs up on a larger frame.
const FRAME_BYTES: usize = 2 << 20;
/// The gateway retries by itself for minutes, so the limit is by table: a stuck one holds only its own calls.
const CALLS_PER_TABLE: usize = 4;

pub(super) struct Client {
    gateways: Arc<Gateways>,
    calls: Mutex<BTreeMap<TableName, Arc<Semaphore>>>,
}

struct Gateways {
    addresses: Vec<String>,
    dialect: Dialect,
    /// Whether each has answered in the dialect, and not failed since.
    confirmed: Vec<AtomicBool>,
    next: AtomicUsize,
    idle: Mutex<Vec<(Connection, usize, Instant)>>,
}

impl Gateways {
    fn call<T>(&self, call: impl FnOnce(&mut Connection) -> thrift::Result<T>) -> Result<T> {
        let idle = self.idle.lock().expect("no panics").pop().filter(|(.., since)| since.elapsed() < IDLE_LIMIT);
        let gateway = idle
            .as_ref()
            .map_or_else(|| self.next.fetch_add(1, Ordering::Relaxed) % self.addresses.len(), |idle| idle.1);
        let address = &self.addresses[gateway];
        let mut connection = idle.map_or_else(|| self.connect(gateway), |idle| Ok(idle.0))?;
        match call(&mut connection) {
            Ok(reply) => {
                self.idle.lock().expect("no panics").push((connection, gateway, Instant::now()));
                Ok(reply)
            }
            Err(thrift::Error::User(error)) => {
                let from_io = error.downcast_ref::<IOError>().and_then(|error| error.message.as_deref());
                let text = from_io.or_else(|| error.downcast_ref::<IllegalArgument>()?.message.as_deref());
                Err(classify("IOError", text.unwrap_or_default()))
            }
            Err(error) => {
                // After a restart of the gateway, its other connections are dead too.
                self.idle.lock().expect("no panics").retain(|idle| idle.1 != gateway);
                self.confirmed[gateway].store(false, Ordering::Relaxed);
                Err(unreachable(address, error))
            }
        }
    }

    fn connect(&self, gateway: usize) -> Result<Connection> {
        let address = &self.addresses[gateway];
        if !self.confirmed[gateway].load(Ordering::Relaxed) {
            dialect::confirm(address, self.dialect)?;
            self.confirmed[gateway].store(true, Ordering::Relaxed);
        }
        dialect::connect(address, self.dialect).map_err(|error| unreachable(address, error))
    }
}

impl Client {
    pub(super) fn new(addresses: Vec<String>, dialect: Dialect) -> Self {
        let confirmed = addresses.iter().map(|_| AtomicBool::new(false)).collect();
        let gateways = Gateways { addresses, dialect, confirmed, next: AtomicUsize::new(0), idle: Mutex::default() };
        Client { gateways: Arc::new(gateways), calls: Mutex::default() }
    }

    async fn call<T: Send + 'static>(
        &self,
        call: impl FnOnce(&mut Connection) -> thrift::Result<T> + Send + 'static,
    ) -> Result<T> {
        let gateways = Arc::clone(&self.gateways);
        tokio::task::spawn_blocking(move || gateways.call(call)).await.expect("a call does not panic")
    }

    /// Requests with their rough sizes. Each ends with the row that fills it, and a large one goes alone to fit a frame.
    fn cut(&self, batch: &Batch) -> Vec<(Range<usize>, usize)> {
        let cut = |rows| batch.cut(rows, REQUEST_ROWS, REQUEST_BYTES);
        let parts = cut(0..batch.rows.len()).flat_map(|(rows, bytes)| {
            let last = if bytes > FRAME_BYTES * 3 / 4 { rows.end - 1 } else { rows.end };
            cut(rows.start..last).chain(cut(last..rows.end))
        });
        parts.collect()
    }

    fn blame_size(&self, mut trouble: Trouble, bytes: usize) -> Trouble {
        if self.gateways.dialect.framed && bytes > FRAME_BYTES && trouble.cause == Cause::HBaseUnreachable {
            trouble.message += ". A row is over 2 MiB, so raise the gateway's \
                hbase.regionserver.thrift.framed.max_frame_size_in_mb, or use native RPC";
        }
        trouble
    }

    /// A call has one timestamp, so the clears take a second one. Values go first: readers then never miss a live row.
    async fn write_rows(&self, batch: &Batch, rows: Range<usize>, calls: &Semaphore) -> Result<Range<usize>> {
        let _permit = calls.acquire().await.expect("never closed");
        let mut by_stamp = [(batch.stamp, Vec::new()), (batch.stamp - 1, Vec::new())];
        for row in &batch.rows[rows.clone()] {
            let mut mutations = [Vec::new(), Vec::new()];
            batch.mutations(row, |cell| {
                let column = match cell.kind {
                    MutationKind::DeleteFamily => cell.family.to_vec(),
                    _ => [cell.family, b":", cell.qualifier].concat(),
                };
                mutations[usize::from(cell.timestamp != batch.stamp)].push(Mutation {
                    is_delete: Some(cell.kind != MutationKind::Put),
                    column: Some(column),
                    value: Some(cell.value.to_vec()),
                    // The crate's default skips the log, which loses acknowledged rows in a crash.
                    write_to_w_a_l: Some(true),
                });
            });
            for (mutations, (_, call)) in mutations.into_iter().zip(&mut by_stamp).filter(|pair| !pair.0.is_empty()) {
                call.push(BatchMutation { row: Some(row.key().to_vec()), mutations: Some(mutations) });
            }
        }
        let table = batch.target.table.to_string().into_bytes();
        let mut requests = by_stamp.into_iter().filter(|(_, rows)| !rows.is_empty());
        self.call(move |gateway| {
            requests.try_for_each(|(stamp, rows)| gateway.mutate_rows_ts(table.clone(), rows, stamp, BTreeMap::new()))
        })
        .await
        .map(|()| rows)
    }
}

#[async_trait]
impl Store for Client {
    async fn describe(&self, table: &TableName) -> Result<Option<TableInfo>> {
        let name = table.to_string().into_bytes();
        let columns = match self.call(|gateway| gateway.get_column_descriptors(name)).await {
            Err(trouble) if trouble.cause == Cause::MissingTable => return Ok(None),
            Err(trouble) if trouble.cause == Cause::AccessDenied => {
                return Ok(Some(TableInfo { families: Families::Hidden, fsync: false }));
            }
            columns => columns?,
        };
        let families = columns.into_iter().map(|(name, column)| {
            let info = FamilyInfo {
                versions: column.max_versions.unwrap_or(1).into(),
                ttl_seconds: column.time_to_live.filter(|&seconds| seconds != i32::MAX),
                compression: column.compression.unwrap_or_default(),
                replicated: false,
                new_version_behavior: None,
                purge_delay_millis: None,
            };
            (String::from_utf8_lossy(&name).trim_end_matches(':').to_owned(), info)
        });
        Ok(Some(TableInfo { families: Families::Known(families.collect()), fsync: false }))
    }

    async fn create(&self, _: &TableName, _: &TableSpec) -> Result<()> {
        Err(Trouble::new(
            Cause::MissingTable,
            "the Thrift gateway cannot set splits or a purge delay. Create the table in the HBase shell",
        ))
    }

    async fn write(&self, batch: &mut Batch, _: &TableInfo) -> Result<()> {
        let new_limit = || Arc::new(Semaphore::new(CALLS_PER_TABLE));
        let calls = Arc::clone(
            self.calls.lock().expect("no panics").entry(batch.target.table.clone()).or_insert_with(new_limit),
        );
        let requests = self.cut(batch);
        let mut written = Vec::new();
        let outcome = stream::iter(requests)
            .map(|(rows, bytes)| {
                self.write_rows(batch, rows, &calls).map_err(move |trouble| self.blame_size(trouble, bytes))
            })
            .buffer_unordered(CALLS_PER_TABLE)
            .try_for_each(|rows| {
                written.push(rows);
                std::future::ready(Ok(()))
            })
            .await;
        batch.drop_written(written.into_iter().flatten());
        // The gateway's error does not tell a disabled table from a moving region.
        let table = batch.target.table.to_string().into_bytes();
        if outcome.is_err() && self.call(|gateway| gateway.is_table_enabled(table)).await == Ok(false) {
            return Err(classify("TableNotEnabledException", ""));
        }
        outcome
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
        self.region_start_keys(table).await
    }
}
