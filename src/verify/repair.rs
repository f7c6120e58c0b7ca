//! Writes patches at the floor, where they cover damage and older records but no newer one, and reads them back.

use std::sync::Arc;

use itertools::EitherOrBoth::{Both, Left, Right};
use itertools::Itertools;

use super::Unit;
use super::sorter::Sorter;
use crate::clients::{Clients, patiently};
use crate::edit::{Batch, RowEdit, Target};
use crate::hbase::{self, TableInfo};
use crate::spill::Spilled;
use crate::trouble::Result;

const BATCH_ROWS: usize = 2000;
const BATCH_BYTES: usize = 8 << 20;

pub(super) struct Repair<'a> {
    clients: &'a Clients,
    target: &'a Arc<Target>,
    unit: usize,
    floor: i64,
    rows: Vec<Spilled>,
    bytes: usize,
}

pub(super) async fn describe(clients: &Clients, target: &Target) -> Result<TableInfo> {
    let info = patiently(|| clients.store.describe(&target.table)).await?;
    hbase::judge(target, info.as_ref()).map(|_| info.expect("a missing table is not fit"))
}

impl<'a> Repair<'a> {
    pub(super) fn new(clients: &'a Clients, of: &'a Unit, unit: usize, floor: i64) -> Self {
        Repair { clients, target: &of.target, unit, floor, rows: Vec::new(), bytes: 0 }
    }

    /// The rows must come in order. Those that still read wrong go to `persisting`.
    pub(super) fn add(&mut self, row: Spilled, persisting: &mut Sorter) -> anyhow::Result<()> {
        self.bytes += row.edit.size();
        self.rows.push(row);
        if self.rows.len() == BATCH_ROWS || self.bytes > BATCH_BYTES { self.finish(persisting) } else { Ok(()) }
    }

    pub(super) fn finish(&mut self, persisting: &mut Sorter) -> anyhow::Result<()> {
        if self.rows.is_empty() {
            return Ok(());
        }
        let stored = self
            .clients
            .runtime
            .block_on(self.write_and_read())
            .map_err(|trouble| trouble.about(format_args!("table {}", self.target.table)))?;
        self.bytes = 0;
        self.rows
            .drain(..)
            .zip(stored)
            .filter(|(row, stored)| !shows(&row.edit, stored.as_ref()))
            .try_for_each(|(row, _)| persisting.push(self.unit, row))
    }

    async fn write_and_read(&self) -> Result<Vec<Option<RowEdit>>> {
        let (store, table) = (&self.clients.store, describe(self.clients, self.target).await?);
        let batch = || Batch {
            target: Arc::clone(self.target),
            stamp: self.floor,
            rows: self.rows.iter().map(|row| row.edit.clone()).collect(),
        };
        patiently(|| async { store.write(&mut batch(), &table).await }).await?;
        let keys = self.rows.iter().map(|row| row.edit.key()).collect_vec();
        let rows = patiently(|| store.reader().get(&self.target.table, &self.target.layout, &keys)).await?;
        Ok(rows.iter().map(|cells| hbase::stored_row(&self.target.layout, cells)).collect())
    }
}

fn shows(patch: &RowEdit, stored: Option<&RowEdit>) -> bool {
    let Some(stored) = stored else { return patch.cells().all(|cell| cell.value.is_none()) };
    stored.beside(patch).all(|pair| match pair {
        Left(_) => true,
        Right(wanted) => wanted.value.is_none(),
        Both(found, wanted) => found.value == wanted.value,
    })
}
