//! HBase's rules for timestamps, markers and compactions, in memory.

use std::collections::BTreeMap;

use hbase_sink::edit::{Batch, MutationKind, RowEdit};

use hbase_sink::hbase::StoredCell;

use super::hbase::{Table, show};

#[derive(Clone, Debug)]
pub struct Stored {
    pub family: Vec<u8>,
    pub qualifier: Vec<u8>,
    pub timestamp: i64,
    pub kind: MutationKind,
    pub value: Vec<u8>,
}

/// One row's atomic mutation.
#[derive(Clone, Debug)]
pub struct RowWrite {
    pub table: String,
    pub key: Vec<u8>,
    pub cells: Vec<Stored>,
}

impl RowWrite {
    pub fn of(batch: &Batch, row: &RowEdit) -> RowWrite {
        let mut cells = Vec::new();
        batch.mutations(row, |cell| {
            let (family, qualifier, value) = (cell.family.into(), cell.qualifier.into(), cell.value.into());
            cells.push(Stored { family, qualifier, timestamp: cell.timestamp, kind: cell.kind, value });
        });
        RowWrite { table: batch.target.table.to_string(), key: row.key().into(), cells }
    }
}

/// Each row's cells in their order of arrival.
#[derive(Default)]
pub struct ModelHBase(BTreeMap<(String, Vec<u8>), Vec<Stored>>);

impl ModelHBase {
    pub fn write(&mut self, write: RowWrite) {
        self.0.entry((write.table, write.key)).or_default().extend(write.cells);
    }

    /// A marker hides every put up to its timestamp, whenever that arrived. Among equals the later arrival wins.
    fn visible(cells: &[Stored]) -> Vec<&Stored> {
        let hides = |marker: &Stored, put: &Stored| {
            let covers = marker.kind == MutationKind::DeleteFamily
                || (marker.kind == MutationKind::DeleteColumn && marker.qualifier == put.qualifier);
            covers && marker.family == put.family && marker.timestamp >= put.timestamp
        };
        let mut newest = BTreeMap::new();
        for put in cells.iter().filter(|cell| cell.kind == MutationKind::Put) {
            let best: &mut &Stored = newest.entry((&put.family, &put.qualifier)).or_insert(put);
            if put.timestamp >= best.timestamp {
                *best = put;
            }
        }
        newest.into_values().filter(|put| !cells.iter().any(|marker| hides(marker, put))).collect()
    }

    /// Drops what is hidden, and the markers from before `purge_before`.
    pub fn compact(&mut self, purge_before: i64) {
        for cells in self.0.values_mut() {
            let markers = cells.iter().filter(|cell| cell.kind != MutationKind::Put && cell.timestamp >= purge_before);
            *cells = markers.chain(Self::visible(cells)).cloned().collect();
        }
    }

    pub fn get(&self, table: &str, key: &[u8]) -> Vec<StoredCell> {
        let cells = self.0.get(&(table.to_owned(), key.to_vec())).map(|cells| Self::visible(cells)).unwrap_or_default();
        let read = |put: &Stored| {
            let [row, family, qualifier, value] =
                [key, &put.family, &put.qualifier, &put.value].map(|bytes| bytes.to_vec().into());
            StoredCell { row, family, qualifier, timestamp: put.timestamp, value }
        };
        cells.into_iter().map(read).collect()
    }

    pub fn keys(&self, table: &str) -> Vec<Vec<u8>> {
        self.0.keys().filter(|(name, _)| name == table).map(|(_, key)| key.clone()).collect()
    }

    pub fn scan(&self, table: &str) -> Table {
        let row = |cells| {
            Self::visible(cells)
                .into_iter()
                .map(|put| (format!("{}:{}", show(&put.family), show(&put.qualifier)), show(&put.value)))
                .collect()
        };
        let rows =
            self.0.iter().filter(|((name, _), _)| name == table).map(|((_, key), cells)| (show(key), row(cells)));
        rows.filter(|(_, cells): &(_, BTreeMap<_, _>)| !cells.is_empty()).collect()
    }
}
