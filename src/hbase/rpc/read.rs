//! Reads the rows of a table: batches of Gets, and a scan page by page.

use std::time::Duration;

use futures_util::future::try_join_all;
use itertools::Itertools;
use prost::Message;

use super::connection::Call;
use super::frame::{Reply, malformed};
use super::pool::Service;
use super::regions::{self, Region};
use super::{Client, cells, proto};
use crate::edit::{Layout, TableName};
use crate::hbase::{GET_TIMEOUT, Page, StoredCell};
use crate::trouble::{Result, Trouble};

/// A page may have to pass over many deleted rows.
const SCAN_TIMEOUT: Duration = Duration::from_secs(120);
pub(super) const PAGE_BYTES: u64 = 2 << 20;

type Row = Vec<StoredCell>;

fn wanted(columns: &Layout) -> Vec<proto::Column> {
    let column = |(family, qualifiers): (&str, Vec<&str>)| proto::Column {
        family: family.into(),
        qualifiers: qualifiers.into_iter().map(Into::into).collect(),
    };
    columns.by_family().into_iter().map(column).collect()
}

impl Client {
    async fn call_reading(
        &self,
        server: &str,
        method: &'static str,
        parameter: &impl Message,
        timeout: Duration,
    ) -> Result<Reply> {
        let call = Call { method, parameter, cells: Vec::new(), priority: 0, timeout };
        Ok(self.pool.call(server, Service::Read, call).await?)
    }

    /// Has the regions looked up again if the reading fails.
    async fn with_regions<T>(
        &self,
        table: &TableName,
        read: impl AsyncFnOnce(regions::Regions) -> Result<T>,
    ) -> Result<T> {
        let regions = self.regions(table).await?;
        let outcome = read(regions.clone()).await;
        if outcome.is_err() {
            self.doubt_regions(table, &regions).await;
        }
        outcome
    }

    pub(super) async fn get_rows(&self, table: &TableName, columns: &Layout, keys: &[&[u8]]) -> Result<Vec<Row>> {
        let read = async move |regions: regions::Regions| {
            let placed: Vec<_> = (0..keys.len())
                .map(|index| regions::holding(&regions, keys[index]).map(|region| (region, index)))
                .try_collect()?;
            let by_server = placed.into_iter().into_group_map_by(|(region, _)| region.server.as_str());
            let replies: Vec<_> =
                by_server.into_values().map(|gets| self.get_from_server(gets, columns, keys)).collect();
            let mut rows = vec![Row::new(); keys.len()];
            try_join_all(replies).await?.into_iter().flatten().for_each(|(index, row)| rows[index] = row);
            Ok(rows)
        };
        self.with_regions(table, read).await
    }

    async fn get_from_server(
        &self,
        mut gets: Vec<(&Region, usize)>,
        columns: &Layout,
        keys: &[&[u8]],
    ) -> Result<Vec<(usize, Row)>> {
        gets.sort_by_key(|&(_, index)| keys[index]);
        let (columns, mut rows) = (wanted(columns), Vec::with_capacity(gets.len()));
        // A server answers only some of the Gets if its reply would be too large.
        while let Some((first, _)) = gets.first() {
            let action = |index: usize| proto::GetAction {
                index: index as u32,
                get: proto::Get { row: keys[index].to_vec(), columns: columns.clone() },
            };
            let of_region = |gets: &[(&Region, usize)]| proto::RegionGets {
                region: proto::RegionName::new(&gets[0].0.name),
                actions: gets.iter().map(|get| action(get.1)).collect(),
            };
            let request =
                proto::MultiGet { regions: gets.chunk_by(|a, b| std::ptr::eq(a.0, b.0)).map(of_region).collect() };
            let mut answered = answered_gets(&self.call_reading(&first.server, "Multi", &request, GET_TIMEOUT).await?)?;
            let asked = gets.len();
            gets.retain(|(_, index)| answered.remove(index).map(|row| rows.push((*index, row))).is_none());
            if gets.len() == asked {
                return Err(malformed());
            }
        }
        Ok(rows)
    }

    /// Each page is a scan of its own, so nothing on the server can expire between two.
    pub(super) async fn scan_page(
        &self,
        table: &TableName,
        columns: &Layout,
        from: &[u8],
        most_rows: usize,
    ) -> Result<Page> {
        let read = async move |regions: regions::Regions| {
            let region = regions::holding(&regions, from)?;
            let scan = proto::Scan {
                columns: wanted(columns),
                start: from.to_vec(),
                stop: Vec::new(),
                cache_blocks: false,
                max_result_size: PAGE_BYTES,
            };
            let request = proto::ScanRequest {
                region: Some(proto::RegionName::new(&region.name)),
                scan: Some(scan),
                rows: most_rows as u32,
                close: true,
                ..Default::default()
            };
            let (response, rows) =
                scanned_rows(&self.call_reading(&region.server, "Scan", &request, SCAN_TIMEOUT).await?)?;
            Ok(match response.more_in_region {
                Some(false) => Page { rows, next: Some(region.end.clone()).filter(|end| !end.is_empty()) },
                _ => Page::with_more(rows, from),
            })
        };
        self.with_regions(table, read).await
    }
}

fn take_row(block: &mut bytes::Bytes, cells: u32) -> Result<Row> {
    (0..cells).map(|_| cells::read(block).ok_or_else(malformed)).collect()
}

/// The rows by the index of their Get.
pub(super) fn answered_gets(reply: &Reply) -> Result<foldhash::HashMap<usize, Row>> {
    let (mut block, mut rows) = (reply.cells.clone(), foldhash::HashMap::default());
    for region in reply.decode::<proto::MultiResponse>()?.regions {
        region.exception.map_or(Ok(()), |exception| Err(Trouble::from(exception)))?;
        for answer in region.results {
            match (answer.exception, answer.row) {
                (Some(exception), _) if exception.class.contains("MultiActionResultTooLarge") => {}
                (Some(exception), _) => return Err(exception.into()),
                (None, row) => {
                    drop(rows.insert(answer.index as usize, take_row(&mut block, row.ok_or_else(malformed)?.cells)?))
                }
            }
        }
    }
    Ok(rows)
}

pub(super) fn scanned_rows(reply: &Reply) -> Result<(proto::ScanResponse, Vec<Row>)> {
    let response: proto::ScanResponse = reply.decode()?;
    let mut block = reply.cells.clone();
    let rows = response.cells_per_row.iter().map(|&count| take_row(&mut block, count)).try_collect()?;
    Ok((response, rows))
}
