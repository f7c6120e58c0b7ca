//! Maps one topic's chunks for the daemon and for every command, and first fetches what the mapping needs.

use std::sync::{Arc, Mutex};

use crate::config::Plan;
use crate::lookup::{Dimension, Lookups, Session};
use crate::mapping::{Dimensions, Mapper, NoDimensions};
use crate::partition::{Chunk, Mapped};
use crate::trouble::Result;
use crate::window::Events;
use crate::{changelog, registry};

/// One topic's plan, shared by its partitions and the threads that work for them.
pub struct Reader {
    pub plan: Plan,
    pub fingerprint: String,
    /// Kept for the schemas that they have learnt.
    mappers: Mutex<Vec<Mapper>>,
    dimensions: Vec<Arc<Dimension>>,
    /// Chunks that meet a new schema together ask for it once.
    asking: tokio::sync::Mutex<()>,
}

impl Reader {
    pub fn new(plan: Plan, lookups: &Lookups) -> Reader {
        let dimensions = plan
            .route
            .mappings
            .iter()
            .flat_map(|mapping| &mapping.lookups)
            .map(|lookup| lookups.open(lookup))
            .collect();
        Reader {
            fingerprint: plan.route.fingerprint(),
            plan,
            mappers: Mutex::default(),
            dimensions,
            asking: Default::default(),
        }
    }

    /// Whether mapping may have to wait for a server.
    pub fn may_wait(&self) -> bool {
        !self.dimensions.is_empty() || !self.plan.registries.is_empty()
    }

    /// For a reader that never waits.
    pub fn map_now(&self, chunk: &Chunk) -> Mapped {
        self.with_mapper(|mapper| chunk.map(&self.plan.route, mapper, &mut NoDimensions))
    }

    /// One attempt.
    pub async fn map(&self, chunk: &Chunk) -> Result<Mapped> {
        let mut mapped = Mapped::default();
        let pass = |session: &mut dyn Dimensions| {
            mapped = self
                .with_mapper(|mapper| chunk.map_rest(std::mem::take(&mut mapped), &self.plan.route, mapper, session));
        };
        self.attempt(chunk, pass).await.map(|()| mapped)
    }

    /// One attempt, for a windowed entry.
    pub async fn events(&self, chunk: &Chunk, now: i64) -> Result<Events> {
        self.learn_schemas(chunk).await?;
        Ok(self.with_mapper(|mapper| Events::of(chunk, &self.plan.route, mapper, now)))
    }

    /// Calls `pass` until it has met no dimension row that is yet to be read.
    pub async fn attempt<T>(&self, chunk: &Chunk, mut pass: impl FnMut(&mut dyn Dimensions) -> T) -> Result<T> {
        self.learn_schemas(chunk).await?;
        let mut session = Session::begin(&self.dimensions).await?;
        loop {
            let outcome = pass(&mut session);
            if !session.catch_up().await? {
                return Ok(outcome);
            }
        }
    }

    pub fn with_mapper<T>(&self, work: impl FnOnce(&mut Mapper) -> T) -> T {
        let mut mapper = self.mappers.lock().expect("no panics").pop().unwrap_or_default();
        let outcome = work(&mut mapper);
        self.mappers.lock().expect("no panics").push(mapper);
        outcome
    }

    /// One attempt.
    pub async fn learn_schemas(&self, chunk: &Chunk) -> Result<()> {
        for (registry, has_avro_keys) in &self.plan.registries {
            let framed =
                chunk.records().flat_map(|record| [record.key.filter(|_| *has_avro_keys), record.value]).flatten();
            let ids: std::collections::BTreeSet<_> =
                framed.filter_map(changelog::avro::frame).map(|(id, _)| id).collect();
            for id in ids.into_iter().filter(|&id| !registry.schemas.has(id)) {
                let (_turn, registry) = (self.asking.lock().await, Arc::clone(registry));
                if !registry.schemas.has(id) {
                    tokio::task::spawn_blocking(move || registry::fetch(&registry, id))
                        .await
                        .expect("a fetch does not panic")?;
                }
            }
        }
        Ok(())
    }
}
