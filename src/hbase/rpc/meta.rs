//! Reads rows of `hbase:meta`.

use prost::Message;

use super::cells;
use super::connection::Call;
use super::frame::Reply;
use super::pool::Service;
use super::read::{PAGE_BYTES, scanned_rows};
use super::registry::Role;
use super::{Client, proto};
use crate::hbase::StoredCell;
use crate::trouble::{Result, Trouble};

const META_REGION: &[u8] = b"hbase:meta,,1";
const PAGE_ROWS: u32 = 5000;

pub(super) type StoredRow = Vec<StoredCell>;

impl Client {
    async fn call_meta(&self, method: &'static str, parameter: &impl Message) -> Result<Reply> {
        let known = self.meta_server.lock().expect("no panics").clone();
        let server = match known {
            Some(server) => server,
            None => self.find(Role::Meta).await?,
        };
        let reply = self.pool.call(&server, Service::Meta, Call::control(method, parameter)).await;
        *self.meta_server.lock().expect("no panics") = reply.is_ok().then_some(server);
        reply.map_err(Trouble::from)
    }

    pub(super) async fn get_meta(&self, row: Vec<u8>, column: proto::Column) -> Result<Option<StoredCell>> {
        let request = proto::GetRequest {
            region: proto::RegionName::new(META_REGION),
            get: proto::Get { row, columns: vec![column] },
        };
        Ok(cells::read(&mut self.call_meta("Get", &request).await?.cells))
    }

    pub(super) async fn scan_meta(
        &self,
        start: Vec<u8>,
        stop: Vec<u8>,
        column: proto::Column,
    ) -> Result<Vec<StoredRow>> {
        let mut request = proto::ScanRequest {
            region: Some(proto::RegionName::new(META_REGION)),
            scan: Some(proto::Scan {
                columns: vec![column],
                start,
                stop,
                cache_blocks: true,
                max_result_size: PAGE_BYTES,
            }),
            rows: PAGE_ROWS,
            ..Default::default()
        };
        let mut all = Vec::new();
        loop {
            let (response, rows) = scanned_rows(&self.call_meta("Scan", &request).await?)?;
            all.extend(rows);
            // The server has then closed the scanner.
            if response.more == Some(false) || response.more_in_region == Some(false) {
                return Ok(all);
            }
            let sequence = Some(request.sequence.map_or(0, |last| last + 1));
            request = proto::ScanRequest { scanner: response.scanner, sequence, rows: PAGE_ROWS, ..Default::default() };
        }
    }
}
