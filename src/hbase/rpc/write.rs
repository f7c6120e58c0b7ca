//! One attempt at a batch: its rows cut by region, packed by server and sent as `Multi` calls.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::Ordering;
use std::time::Duration;

use futures_util::future::join_all;
use futures_util::{StreamExt, stream};

use super::connection::Call;
use super::frame::{Failure, malformed};
use super::pool::Service;
use super::regions::{Region, unserved};
use super::{Client, cells, proto};
use crate::edit::{Batch, MutationKind};
use crate::hbase::TableInfo;
use crate::telemetry::{heat, metrics};
use crate::trouble::{Cause, Result, Trouble};

pub(super) const REQUEST_ROWS: usize = 2000;
const REQUEST_BYTES: usize = 2 << 20;
const REQUESTS_IN_FLIGHT: usize = 2;
const TIMEOUT: Duration = Duration::from_secs(30);

const PUT: u32 = 2;
const DELETE: u32 = 3;
/// Stated in every mutation, because a table's own setting may skip the log.
const SYNC_WAL: u32 = 3;
const FSYNC_WAL: u32 = 4;

/// Runs of rows for one server, each within one region.
#[derive(Default)]
struct Request<'a> {
    regions: Vec<&'a Region>,
    runs: Vec<Range<usize>>,
    rows: usize,
    bytes: usize,
}

#[derive(Default)]
pub(super) struct Acknowledged {
    rows: Vec<usize>,
    trouble: Option<Trouble>,
}

impl Acknowledged {
    fn add(mut self, other: Acknowledged) -> Self {
        self.rows.extend(other.rows);
        Acknowledged { rows: self.rows, trouble: self.trouble.or(other.trouble) }
    }
}

impl Client {
    pub(super) async fn write_batch(&self, batch: &mut Batch, table: &TableInfo) -> Result<()> {
        let regions = self.regions(&batch.target.table).await?;
        let durability = if table.fsync { FSYNC_WAL } else { SYNC_WAL };
        let by_server = pack(batch, &regions, self.request_rows.load(Ordering::Relaxed));
        let servers = by_server.iter().map(|(server, requests)| self.write_to(server, requests, batch, durability));
        let acknowledged = join_all(servers).await.into_iter().fold(Acknowledged::default(), Acknowledged::add);

        for request in by_server.values().flatten().filter(|_| acknowledged.trouble.is_none()) {
            for (region, run) in request.regions.iter().zip(&request.runs) {
                heat::record(&batch.target.table, regions.len(), &region.name, run.len());
            }
        }
        batch.drop_written(acknowledged.rows);
        if batch.rows.is_empty() {
            return Ok(());
        }
        let trouble = acknowledged.trouble.unwrap_or_else(unserved);
        if trouble.cause != Cause::HBaseBusy {
            self.doubt_regions(&batch.target.table, &regions).await;
        }
        Err(trouble)
    }

    /// Stops at the first error: a server formats a stack trace for each row that it refuses.
    async fn write_to(&self, server: &str, requests: &[Request<'_>], batch: &Batch, durability: u32) -> Acknowledged {
        let sent = stream::iter(0..requests.len()).map(|index| self.send(server, &requests[index], batch, durability));
        let mut replies = sent.buffer_unordered(REQUESTS_IN_FLIGHT);
        let mut all = Acknowledged::default();
        while all.trouble.is_none()
            && let Some(reply) = replies.next().await
        {
            all = all.add(reply.unwrap_or_else(|trouble| Acknowledged { rows: Vec::new(), trouble: Some(trouble) }));
        }
        metrics::written_to_server(server, all.rows.len());
        all
    }

    async fn send(&self, server: &str, request: &Request<'_>, batch: &Batch, durability: u32) -> Result<Acknowledged> {
        let _turn = self.pool.turn_to_write(server, &batch.target.table).await;
        let (multi, cells) = encode(request, batch, durability);
        let call = Call { method: "Multi", parameter: &multi, cells, priority: 0, timeout: TIMEOUT };
        let reply = self.pool.call(server, Service::Client, call).await.inspect_err(|failure| {
            if let Failure::Thrown(exception) = failure
                && String::from_utf8_lossy(&exception.text).contains("Rejecting large batch")
            {
                self.request_rows.fetch_min((request.rows / 2).max(1), Ordering::Relaxed);
            }
        })?;
        Ok(acknowledged(reply.decode()?, &request.runs))
    }
}

/// Rows in a hole between regions are left out.
fn pack<'a>(batch: &Batch, regions: &'a [Region], most_rows: usize) -> BTreeMap<&'a str, Vec<Request<'a>>> {
    let first_at = |key: &[u8]| batch.rows.partition_point(|row| row.key() < key);
    let mut by_server: BTreeMap<&str, Vec<Request<'_>>> = BTreeMap::new();
    let mut next = 0;
    while let Some(row) = batch.rows.get(next) {
        let Some(region) =
            regions.get(regions.partition_point(|region| !region.end.is_empty() && *region.end <= *row.key()))
        else {
            break;
        };
        let end = if region.end.is_empty() { batch.rows.len() } else { first_at(&region.end) };
        let requests = by_server.entry(&region.server).or_default();
        for (run, bytes) in batch.cut(first_at(&region.start)..end, most_rows, REQUEST_BYTES) {
            if requests
                .last()
                .is_none_or(|last| last.rows + run.len() > most_rows || last.bytes + bytes > REQUEST_BYTES)
            {
                requests.push(Request::default());
            }
            let request = requests.last_mut().expect("just added");
            request.rows += run.len();
            request.bytes += bytes;
            request.regions.push(region);
            request.runs.push(run);
        }
        next = end;
    }
    by_server
}

fn encode(request: &Request<'_>, batch: &Batch, durability: u32) -> (proto::MultiRequest, Vec<u8>) {
    let mut block = Vec::with_capacity(request.bytes);
    let mut action = |index: usize| {
        let row = &batch.rows[index];
        // Markers ride in the put, so that a row changes at once. A DELETE keeps coprocessors' delete hooks running.
        let mut mutation = proto::Mutation { kind: DELETE, durability, cell_count: 0 };
        batch.mutations(row, |cell| {
            cells::write(&mut block, row.key(), cell);
            mutation.cell_count += 1;
            if cell.kind == MutationKind::Put {
                mutation.kind = PUT;
            }
        });
        proto::Action { index: index as u32, mutation }
    };
    let regions = request.regions.iter().zip(&request.runs).map(|(region, run)| proto::RegionActions {
        region: proto::RegionName::new(&region.name),
        actions: run.clone().map(&mut action).collect(),
    });
    (proto::MultiRequest { regions: regions.collect() }, block)
}

/// A row counts as written only if the reply names it and has no exception for it.
pub(super) fn acknowledged(response: proto::MultiResponse, runs: &[Range<usize>]) -> Acknowledged {
    let mut all = Acknowledged::default();
    for (region, run) in response.regions.into_iter().zip(runs) {
        if let Some(exception) = region.exception {
            all.trouble.get_or_insert_with(|| exception.into());
            continue;
        }
        for result in region.results {
            match result.exception {
                None if run.contains(&(result.index as usize)) => all.rows.push(result.index as usize),
                exception => drop(all.trouble.get_or_insert_with(|| exception.map_or_else(malformed, Trouble::from))),
            }
        }
    }
    all
}
