//! One connection for each server and service, opened when needed.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use prost::Message;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::connection::{Call, Connection};
use super::frame::{Failure, Reply};
use crate::config::HBaseConfig;
use crate::edit::TableName;
use crate::trouble::Trouble;

/// Enough to keep a server busy. It also bounds the memory of encoded requests.
const WRITES_PER_SERVER: usize = 12;
/// A table whose calls hang leaves room for the others.
const WRITES_PER_SERVER_AND_TABLE: usize = 4;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Service {
    Client,
    /// `Client` on a connection of its own, since a slow lookup closes its connection.
    Meta,
    /// Another, for the same reason.
    Read,
    Master,
    Registry,
}

pub(super) struct Pool {
    config: HBaseConfig,
    links: Mutex<HashMap<(String, Service), Arc<Link>>>,
}

/// When the last attempt to connect ended, and how.
type Attempt = (Instant, Result<Arc<Connection>, Trouble>);

struct Link {
    connection: tokio::sync::Mutex<Option<Attempt>>,
    writes: Arc<Semaphore>,
    writes_by_table: Mutex<HashMap<TableName, Arc<Semaphore>>>,
}

impl Pool {
    pub(super) fn new(config: HBaseConfig) -> Self {
        Pool { config, links: Mutex::default() }
    }

    fn link(&self, address: &str, service: Service) -> Arc<Link> {
        let new = || {
            Arc::new(Link {
                connection: Default::default(),
                writes_by_table: Mutex::default(),
                writes: Arc::new(Semaphore::new(WRITES_PER_SERVER)),
            })
        };
        Arc::clone(self.links.lock().expect("no panics").entry((address.to_owned(), service)).or_insert_with(new))
    }

    pub(super) async fn turn_to_write(&self, address: &str, table: &TableName) -> [OwnedSemaphorePermit; 2] {
        let link = self.link(address, Service::Client);
        let new = || Arc::new(Semaphore::new(WRITES_PER_SERVER_AND_TABLE));
        let of_table =
            Arc::clone(link.writes_by_table.lock().expect("no panics").entry(table.clone()).or_insert_with(new));
        [of_table.acquire_owned().await, Arc::clone(&link.writes).acquire_owned().await]
            .map(|turn| turn.expect("never closed"))
    }

    pub(super) async fn call(
        &self,
        address: &str,
        service: Service,
        call: Call<'_, impl Message>,
    ) -> Result<Reply, Failure> {
        self.connection(address, service).await?.call(call).await
    }

    async fn connection(&self, address: &str, service: Service) -> Result<Arc<Connection>, Trouble> {
        let asked = Instant::now();
        let link = self.link(address, service);
        let mut slot = link.connection.lock().await;
        match &*slot {
            Some((_, Ok(connection))) if connection.is_open() => return Ok(Arc::clone(connection)),
            // Those who queued behind a failed attempt share it, rather than each wait out a timeout.
            Some((ended, Err(trouble))) if *ended > asked => return Err(trouble.clone()),
            _ => {}
        }
        let name = match service {
            Service::Client | Service::Meta | Service::Read => "ClientService",
            Service::Master => "MasterService",
            Service::Registry => "ClientMetaService",
        };
        let opened = Connection::open(address, name, &self.config).await.map(Arc::new);
        slot.insert((Instant::now(), opened)).1.clone()
    }
}
