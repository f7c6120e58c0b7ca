//! How evenly recent writes are spread over each table's regions. A region's name holds a row key, so none is shown.

use std::collections::{BTreeMap, HashMap};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use crate::edit::TableName;

/// The share covers this period and the one before.
const PERIOD: Duration = Duration::from_secs(60);

static TABLES: Mutex<BTreeMap<TableName, Heat>> = Mutex::new(BTreeMap::new());

struct Heat {
    since: Instant,
    regions: usize,
    /// Rows by region, in the period before and in this one.
    rows: HashMap<Vec<u8>, [usize; 2]>,
}

impl Heat {
    fn age(&mut self) {
        let periods = self.since.elapsed().div_duration_f64(PERIOD);
        if periods >= 1.0 {
            self.rows.retain(|_, rows| periods < 2.0 && rows[1] > 0);
            self.rows.values_mut().for_each(|rows| *rows = [rows[1], 0]);
            self.since = Instant::now();
        }
    }
}

pub fn record(table: &TableName, regions: usize, region: &[u8], rows: usize) {
    let mut tables = TABLES.lock().expect("no panics");
    let heat =
        tables.entry(table.clone()).or_insert_with(|| Heat { since: Instant::now(), regions, rows: HashMap::new() });
    heat.age();
    heat.regions = regions;
    heat.rows.entry(region.to_vec()).or_default()[1] += rows;
}

/// For each table with recent writes: its number of regions, and the share of the rows that the hottest got.
pub(super) fn shares() -> Vec<(TableName, usize, f64)> {
    let share = |(table, heat): (&TableName, &mut Heat)| {
        heat.age();
        let rows = || heat.rows.values().map(|rows| rows[0] + rows[1]);
        Some((table.clone(), heat.regions, rows().max()? as f64 / rows().sum::<usize>() as f64))
    };
    TABLES.lock().expect("no panics").iter_mut().filter_map(share).collect()
}
