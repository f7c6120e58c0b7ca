//! Where each region of a table is served.

use std::sync::Arc;
use std::time::{Duration, Instant};

use itertools::Itertools;
use prost::Message;

use super::meta::StoredRow;
use super::{Client, proto};
use crate::edit::TableName;
use crate::hbase::exception::classify;
use crate::trouble::{Cause, Result, Trouble};

/// However many partitions fail at once, meta is read no more often than this.
const LEAST_AGE: Duration = Duration::from_millis(50);

pub(in crate::hbase) struct Region {
    pub(super) name: Vec<u8>,
    pub(super) start: Vec<u8>,
    /// Empty for the last region.
    pub(in crate::hbase) end: Vec<u8>,
    pub(super) server: String,
}

impl Region {
    pub(in crate::hbase) fn holds(&self, key: &[u8]) -> bool {
        *self.start <= *key && (self.end.is_empty() || *key < *self.end)
    }
}

/// Sorted and free of overlaps. There are holes while regions are in transition.
pub(super) type Regions = Arc<[Region]>;

pub(in crate::hbase) fn holding<'a>(regions: &'a [Region], key: &[u8]) -> Result<&'a Region> {
    let first_after = regions.partition_point(|region| *region.start <= *key);
    regions[..first_after].last().filter(|region| region.holds(key)).ok_or_else(unserved)
}

pub(super) fn unserved() -> Trouble {
    Trouble::new(Cause::RegionMoved, "a region has no server yet")
}

#[derive(Default)]
pub(super) struct Cache(tokio::sync::Mutex<Option<Loaded>>);

struct Loaded {
    at: Instant,
    regions: Result<Regions>,
    stale: bool,
}

impl Client {
    fn cache(&self, table: &TableName) -> Arc<Cache> {
        Arc::clone(self.regions.lock().expect("no panics").entry(table.clone()).or_default())
    }

    pub(in crate::hbase) async fn regions(&self, table: &TableName) -> Result<Regions> {
        let cache = self.cache(table);
        let mut slot = cache.0.lock().await;
        let loaded = match slot.take() {
            Some(loaded) if !loaded.stale || loaded.at.elapsed() < LEAST_AGE => loaded,
            _ => {
                let regions = self.load_regions(table).await;
                Loaded { at: Instant::now(), stale: regions.is_err(), regions }
            }
        };
        slot.insert(loaded).regions.clone()
    }

    /// Has meta read again, unless that has happened since `used` was handed out.
    pub(in crate::hbase) async fn doubt_regions(&self, table: &TableName, used: &Regions) {
        if let Some(loaded) = &mut *self.cache(table).0.lock().await {
            loaded.stale |= loaded.regions.as_ref().is_ok_and(|regions| Arc::ptr_eq(regions, used));
        }
    }

    /// `None` if there is no such table.
    pub(super) async fn look_up_state(&self, table: &TableName) -> Result<Option<proto::TableState>> {
        let state = self.get_meta(table.to_string().into(), column("table", &["state"])).await?;
        Ok(state.and_then(|cell| proto::TableState::decode(cell.value).ok()))
    }

    async fn load_regions(&self, table: &TableName) -> Result<Regions> {
        // The regions of a disabled table would answer "not served" for ever.
        match self.look_up_state(table).await? {
            None => return Err(classify("TableNotFoundException", "")),
            Some(proto::TableState { state: 1 | 2 }) => return Err(classify("TableNotEnabledException", "")),
            Some(_) => {}
        }
        let (start, stop) = (format!("{table},,"), format!("{table} ,,"));
        Ok(from_meta_rows(self.scan_meta(start.into(), stop.into(), column("info", &["regioninfo", "server"])).await?))
    }
}

fn column(family: &str, qualifiers: &[&str]) -> proto::Column {
    proto::Column { family: family.into(), qualifiers: qualifiers.iter().map(|&qualifier| qualifier.into()).collect() }
}

pub(super) fn from_meta_rows(rows: Vec<StoredRow>) -> Regions {
    let served = rows.into_iter().filter_map(|row| {
        let cell = |qualifier: &str| row.iter().find(|cell| cell.qualifier == qualifier);
        let info = proto::RegionInfo::decode(cell("regioninfo")?.value.strip_prefix(b"PBUF")?).ok()?;
        let server = String::from_utf8(cell("server")?.value.to_vec()).ok()?;
        let region = Region { name: row[0].row.to_vec(), start: info.start, end: info.end, server };
        (!info.offline && !info.split && info.replica == 0).then_some((info.id, region))
    });
    // A scan that races a split or merge sees old and new regions together. The higher id is the newer.
    let mut disjoint: Vec<(u64, Region)> = Vec::new();
    for (id, region) in served.sorted_by(|a, b| a.1.start.cmp(&b.1.start)) {
        match disjoint.last_mut().filter(|last| last.1.end.is_empty() || region.start < last.1.end) {
            Some(overlapping) if overlapping.0 < id => *overlapping = (id, region),
            Some(_) => {}
            None => disjoint.push((id, region)),
        }
    }
    disjoint.into_iter().map(|(_, region)| region).collect()
}
