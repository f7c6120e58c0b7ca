//! Finds the active master and the server of `hbase:meta`, through any server or through ZooKeeper.

use std::time::Duration;

use bytes::Buf;
use itertools::Itertools;
use prost::Message;

use super::connection::Call;
use super::pool::Service;
use super::{Client, proto};
use crate::config::Registry;
use crate::hbase::exception::unreachable;
use crate::trouble::{Cause, Result, Trouble};

const ZOOKEEPER_TIMEOUT: Duration = Duration::from_secs(6);

#[derive(Clone, Copy)]
pub(super) enum Role {
    Master,
    Meta,
}

impl Client {
    pub(super) async fn find(&self, role: Role) -> Result<String> {
        match &self.registry {
            Registry::ZooKeeper { quorum, parent } => ask_zookeeper(quorum, parent, role).await,
            Registry::Servers(configured) => {
                let others = self.other_nodes.lock().expect("no panics").clone();
                let mut troubles = Vec::new();
                for node in configured.iter().cloned().chain(others).unique().collect_vec() {
                    match self.ask_server(&node, role).await {
                        Ok(address) => return Ok(address),
                        Err(trouble) => troubles.push(trouble),
                    }
                }
                // A server that refuses the sink says more than one that is away.
                let telling = troubles.into_iter().find_or_first(|trouble| trouble.cause.needs_operator());
                Err(telling.expect("the list of servers is not empty"))
            }
        }
    }

    async fn ask_server(&self, node: &str, role: Role) -> Result<String> {
        let ask = async |method| self.pool.call(node, Service::Registry, Call::control(method, &proto::Empty {})).await;
        let found = match role {
            Role::Master => ask("GetActiveMaster").await?.decode::<proto::Servers>()?.servers.pop(),
            Role::Meta => {
                let locations = ask("GetMetaRegionLocations").await?.decode::<proto::MetaLocations>()?.locations;
                // Servers before 2.5 lack this call.
                if let Ok(Ok(proto::Servers { servers })) = ask("GetBootstrapNodes").await.map(|reply| reply.decode())
                    && !servers.is_empty()
                {
                    *self.other_nodes.lock().expect("no panics") =
                        servers.iter().take(3).map(proto::ServerName::address).collect();
                }
                locations.into_iter().find(|location| location.region.replica == 0).and_then(|location| location.server)
            }
        };
        found.map(|server| server.address()).ok_or_else(|| vacant(role))
    }
}

fn vacant(role: Role) -> Trouble {
    let message = match role {
        Role::Master => "HBase has no active master",
        Role::Meta => "no server holds hbase:meta",
    };
    Trouble::new(Cause::HBaseUnreachable, message)
}

async fn ask_zookeeper(quorum: &str, parent: &str, role: Role) -> Result<String> {
    let path = match role {
        Role::Master => format!("{parent}/master"),
        Role::Meta => format!("{parent}/meta-region-server"),
    };
    let read = async {
        let session = zookeeper_client::Client::connector().with_fail_eagerly().connect(quorum).await?;
        session.get_data(&path).await
    };
    match tokio::time::timeout(ZOOKEEPER_TIMEOUT, read).await {
        Ok(Ok((data, _))) => znode_server(&data).ok_or_else(|| vacant(role)),
        Ok(Err(zookeeper_client::Error::NoNode)) => Err(vacant(role)
            .about(format_args!("ZooKeeper has no {path}. Is that the cluster's zookeeper.znode.parent? If so"))),
        Ok(Err(error)) => Err(unreachable(quorum, error)),
        Err(elapsed) => Err(unreachable(quorum, elapsed)),
    }
}

pub(super) fn znode_server(mut data: &[u8]) -> Option<String> {
    if let Some(mut rest) = data.strip_prefix(b"\xff") {
        let writer_id_length = rest.try_get_u32().ok()?;
        data = rest.get(writer_id_length as usize..)?;
    }
    Some(proto::Servers::decode(data.strip_prefix(b"PBUF")?).ok()?.servers.first()?.address())
}
