//! Writes through HBase's Thrift1 gateway. Its client blocks, so each call gets a thread and a connection.

mod read;

use std::collections::BTreeMap;
use std::io::{self, BufReader, BufWriter};
use std::net::{TcpStream, ToSocketAddrs};
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use async_trait::async_trait;
use futures_util::{StreamExt, TryStreamExt, stream};
use hbase_thrift::hbase::{BatchMutation, HbaseSyncClient, IOError, IllegalArgument, Mutation, THbaseSyncClient};
use thrift::protocol::{TBinaryInputProtocol, TBinaryOutputProtocol};
use tokio::sync::Semaphore;

use super::exception::{classify, unreachable};
use super::{FamilyInfo, Page, Read, Store, StoredCell, TableInfo};
use crate::edit::{Batch, Layout, MutationKind, TableName, TableSpec};
use crate::trouble::{Cause, Result, Trouble};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const CALL_TIMEOUT: Duration = Duration::from_secs(30);
/// The gateway drops a connection that is idle for 60 s.
const IDLE_LIMIT: Duration = Duration::from_secs(30);
const REQUEST_ROWS: usize = 2000;
const REQUEST_BYTES: usize = 1 << 20;
/// The gateway retries by itself for minutes, so the limit is by table: a stuck one holds only its own calls.
const CALLS_PER_TABLE: usize = 4;

type Connection =
    HbaseSyncClient<TBinaryInputProtocol<BufReader<TcpStream>>, TBinaryOutputProtocol<BufWriter<TcpStream>>>;

pub(super) struct Client {
    gateways: Arc<Gateways>,
    calls: Mutex<BTreeMap<TableName, Arc<Semaphore>>>,
}

struct Gateways {
    addresses: Vec<String>,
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
        let mut connection =
            idle.map_or_else(|| connect(address), |idle| Ok(idle.0)).map_err(|error| unreachable(address, error))?;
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
                Err(unreachable(address, format_args!("{error} (a gateway must speak Thrift1, binary and unframed)")))
            }
        }
    }
}

fn connect(address: &str) -> io::Result<Connection> {
    let mut stream = Err(io::ErrorKind::NotFound.into());
    for candidate in address.to_socket_addrs()? {
        stream = stream.or_else(|_| TcpStream::connect_timeout(&candidate, CONNECT_TIMEOUT));
    }
    let stream = stream?;
    stream.set_nodelay(true)?;
    stream.set_read_timeout(Some(CALL_TIMEOUT))?;
    stream.set_write_timeout(Some(CALL_TIMEOUT))?;
    let input = TBinaryInputProtocol::new(BufReader::new(stream.try_clone()?), true);
    Ok(HbaseSyncClient::new(input, TBinaryOutputProtocol::new(BufWriter::with_capacity(1 << 16, stream), true)))
}

impl Client {
    pub(super) fn new(addresses: Vec<String>) -> Self {
        let gateways = Gateways { addresses, next: AtomicUsize::new(0), idle: Mutex::default() };
        Client { gateways: Arc::new(gateways), calls: Mutex::default() }
    }

    async fn call<T: Send + 'static>(
        &self,
        call: impl FnOnce(&mut Connection) -> thrift::Result<T> + Send + 'static,
    ) -> Result<T> {
        let gateways = Arc::clone(&self.gateways);
        tokio::task::spawn_blocking(move || gateways.call(call)).await.expect("a call does not panic")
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
            columns => columns?,
        };
        let families = columns.into_iter().map(|(name, column)| {
            let info = FamilyInfo {
                versions: column.max_versions.unwrap_or(1).into(),
                has_ttl: column.time_to_live.is_some_and(|seconds| seconds != i32::MAX),
                compression: column.compression.unwrap_or_default(),
                replicated: false,
                new_version_behavior: None,
                purge_delay_millis: None,
            };
            (String::from_utf8_lossy(&name).trim_end_matches(':').to_owned(), info)
        });
        Ok(Some(TableInfo { families: families.collect(), fsync: false }))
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
        let requests: Vec<_> = batch.cut(0..batch.rows.len(), REQUEST_ROWS, REQUEST_BYTES).collect();
        let mut written = Vec::new();
        let outcome = stream::iter(requests)
            .map(|(rows, _)| self.write_rows(batch, rows, &calls))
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
