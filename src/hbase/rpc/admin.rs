//! Reads and creates tables through the master.

use std::time::Duration;

use prost::Message;

use super::connection::Call;
use super::frame::{Failure, Reply};
use super::pool::Service;
use super::registry::Role;
use super::{Client, proto};
use crate::edit::{Layout, TableName, TableSpec};
use crate::hbase::{Families, FamilyInfo, PURGE_DELAY_KEY, PURGE_DELAY_MILLIS, TableInfo};
use crate::trouble::{Cause, Result, Trouble};

const RUNNING: u32 = 1;
const TABLE_SCOPE: u32 = 3;
const WRITE: u32 = 1;

impl Client {
    async fn call_master(&self, method: &'static str, parameter: &impl Message) -> std::result::Result<Reply, Failure> {
        self.pool.call(&self.find(Role::Master).await?, Service::Master, Call::control(method, parameter)).await
    }

    pub(super) async fn describe_table(&self, table: &TableName) -> Result<Option<TableInfo>> {
        match self
            .call_master("GetTableDescriptors", &proto::TableNames { tables: vec![table.into()] })
            .await
            .map_err(Trouble::from)
        {
            Err(trouble) if trouble.cause == Cause::MissingTable => Ok(None),
            // Settings take CREATE to read, but anyone may look a table up in hbase:meta.
            Err(trouble) if trouble.cause == Cause::AccessDenied => match self.look_up_state(table).await? {
                Some(_) => Ok(Some(TableInfo::HIDDEN)),
                None => Ok(None),
            },
            reply => Ok(table_info(reply?.decode()?)),
        }
    }

    /// Users may ask about themselves. A master without ACLs does not answer.
    pub(super) async fn has_write_permission(&self, table: &TableName, cells: &Layout) -> Option<bool> {
        let whole = cells.family.iter().map(|family| (family, None));
        let listed = cells.listed.iter().map(|column| (&column.family, Some(column.qualifier.clone().into())));
        let asked = whole.chain(listed).map(|(family, qualifier)| proto::Permission {
            scope: TABLE_SCOPE,
            on_table: proto::TablePermission {
                table: table.into(),
                family: family.clone().into(),
                qualifier,
                action: WRITE,
            },
        });
        let reply =
            self.call_master("HasUserPermissions", &proto::Permissions { asked: asked.collect() }).await.ok()?;
        Some(!reply.decode::<proto::Verdicts>().ok()?.granted.contains(&false))
    }

    pub(super) async fn create_table(&self, table: &TableName, spec: &TableSpec) -> Result<()> {
        let pair = |name: &str, value: String| proto::Pair { name: name.into(), value: value.into() };
        let compression = spec.compression.map(|codec| pair("COMPRESSION", codec.into()));
        let ttl = spec.ttl_seconds.map(|seconds| pair("TTL", seconds.to_string()));
        let families = spec.families.iter().map(|family| proto::FamilySchema {
            name: family.as_bytes().into(),
            attributes: compression.iter().chain(&ttl).cloned().collect(),
            configuration: vec![pair(PURGE_DELAY_KEY, PURGE_DELAY_MILLIS.to_string())],
        });
        let schema = proto::TableSchema { table: table.into(), families: families.collect(), ..Default::default() };
        let request = proto::CreateTable { schema, splits: spec.splits.clone() };

        // The namespace comes second because creating one takes more rights than creating a table.
        let mut outcome = self.run_procedure("CreateTable", &request).await;
        if matches!(&outcome, Err(Failure::Thrown(exception)) if exception.class.contains("NamespaceNotFound")) {
            let namespace = proto::CreateNamespace { namespace: proto::Namespace { name: table.namespace.clone() } };
            self.run_procedure("CreateNamespace", &namespace).await.or_else(explain)?;
            outcome = self.run_procedure("CreateTable", &request).await;
        }
        outcome.or_else(explain)
    }

    async fn run_procedure(&self, method: &'static str, parameter: &impl Message) -> std::result::Result<(), Failure> {
        let procedure: proto::Procedure = self.call_master(method, parameter).await?.decode()?;
        loop {
            match self.call_master("getProcedureResult", &procedure).await?.decode()? {
                proto::ProcedureResult { state: RUNNING, .. } => tokio::time::sleep(Duration::from_millis(50)).await,
                proto::ProcedureResult { failure, .. } => {
                    return failure.map_or(Ok(()), |failure| Err(Failure::Thrown(failure.exception)));
                }
            }
        }
    }
}

/// The master's messages hold no rows, and they are the only account of a setting that it refuses.
fn explain(failure: Failure) -> Result<()> {
    match failure {
        Failure::Thrown(exception)
            if ["TableExists", "NamespaceExist"].iter().any(|name| exception.class.contains(name)) =>
        {
            Ok(())
        }
        Failure::Thrown(exception) if exception.class.ends_with("DoNotRetryIOException") => {
            let text = String::from_utf8_lossy(&exception.text);
            let reason = text.lines().next().unwrap_or_default();
            Err(Trouble::new(
                Cause::MissingTable,
                format!("HBase will not create it: {reason:?}. Correct [topic.create]"),
            ))
        }
        failure => Err(failure.into()),
    }
}

pub(super) fn table_info(mut reply: proto::TableSchemas) -> Option<TableInfo> {
    fn setting<'a>(lists: &[&'a [proto::Pair]], name: &str) -> Option<&'a str> {
        str::from_utf8(&lists.iter().copied().flatten().find(|pair| pair.name == name.as_bytes())?.value).ok()
    }

    let schema = reply.schemas.pop()?;
    let families = schema.families.iter().map(|family| {
        let own = |name| setting(&[&family.attributes], name);
        let purge_delay = setting(
            &[&family.attributes, &family.configuration, &schema.attributes, &schema.configuration],
            PURGE_DELAY_KEY,
        );
        let info = FamilyInfo {
            versions: own("VERSIONS").and_then(|count| count.parse().ok()).unwrap_or(1),
            ttl_seconds: own("TTL").map(|seconds| seconds.parse().unwrap_or(0)).filter(|&seconds| seconds != i32::MAX),
            compression: own("COMPRESSION").unwrap_or_default().to_uppercase(),
            replicated: own("REPLICATION_SCOPE").is_some_and(|scope| scope != "0"),
            new_version_behavior: Some(own("NEW_VERSION_BEHAVIOR").is_some_and(|set| set.eq_ignore_ascii_case("true"))),
            purge_delay_millis: Some(purge_delay.and_then(|millis| millis.parse().ok()).unwrap_or(0)),
        };
        (String::from_utf8_lossy(&family.name).into_owned(), info)
    });
    let fsync =
        setting(&[&schema.attributes], "DURABILITY").is_some_and(|level| level.eq_ignore_ascii_case("FSYNC_WAL"));
    Some(TableInfo { families: Families::Known(families.collect()), fsync })
}
