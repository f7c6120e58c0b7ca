//! Hands staged HFiles to a region.

use std::time::Duration;

use prost::Message;

use super::connection::Call;
use super::frame::Reply;
use super::pool::Service;
use super::{Client, Region, proto};
use crate::edit::TableName;
use crate::trouble::Result;

/// The server flushes the region, and may have to copy the files.
const TIMEOUT: Duration = Duration::from_secs(300);

impl Client {
    async fn call_region(&self, region: &Region, method: &'static str, parameter: &impl Message) -> Result<Reply> {
        let call = Call { method, parameter, cells: Vec::new(), priority: 0, timeout: TIMEOUT };
        Ok(self.pool.call(&region.server, Service::Client, call).await?)
    }

    /// A token is the URL of a new folder in HBase's own staging area. With one, HBase takes files as the caller.
    async fn with_token<T>(
        &self,
        table: &TableName,
        region: &Region,
        work: impl AsyncFnOnce(String) -> Result<T>,
    ) -> Result<T> {
        let name = proto::RegionName::new(&region.name);
        let request = proto::PrepareLoad { table: table.into(), region: name.clone() };
        let proto::LoadToken { token } = self.call_region(region, "PrepareBulkLoad", &request).await?.decode()?;
        let outcome = work(token.clone()).await;
        // If the region has gone meanwhile, only an empty folder stays.
        let _ = self.call_region(region, "CleanupBulkLoad", &proto::CleanUpLoad { token, region: name }).await;
        outcome
    }

    pub(in crate::hbase) async fn staging_url(&self, table: &TableName, region: &Region) -> Result<String> {
        self.with_token(table, region, async |token| Ok(token)).await
    }

    /// Takes families with their files' URLs, and returns whether HBase loaded them all.
    pub(in crate::hbase) async fn bulk_load(
        &self,
        table: &TableName,
        region: &Region,
        files: Vec<(Vec<u8>, String)>,
        delegation: Option<&hdfs_native::Token>,
    ) -> Result<bool> {
        let files = files.into_iter().map(|(family, url)| proto::FamilyFile { family, url }).collect();
        let delegation = delegation.map(|token| proto::DelegationToken {
            identifier: token.identifier().into(),
            password: token.password().into(),
            kind: token.kind().into(),
            service: token.service().into(),
        });
        let load = async move |token| {
            let request = proto::Load {
                region: proto::RegionName::new(&region.name),
                files,
                assign_sequence: true,
                delegation,
                token,
            };
            Ok(self.call_region(region, "BulkLoadHFile", &request).await?.decode::<proto::Loaded>()?.loaded)
        };
        self.with_token(table, region, load).await
    }
}
