//! Reads rows through the gateway.

use std::collections::{BTreeMap, HashMap};

use hbase_thrift::hbase::{THbaseSyncClient, TRowResult, TScan};

use super::Client;
use crate::edit::{Layout, TableName};
use crate::hbase::{GET_TIMEOUT, Page, StoredCell};
use crate::trouble::{Cause, Result, Trouble};

/// The gateway cannot limit a reply by its size.
const PAGE_ROWS: usize = 500;

fn column_names(columns: &Layout) -> Vec<Vec<u8>> {
    let names = |(family, qualifiers): (&str, Vec<&str>)| match qualifiers[..] {
        [] => vec![family.into()],
        _ => qualifiers.iter().map(|qualifier| format!("{family}:{qualifier}").into_bytes()).collect(),
    };
    columns.by_family().into_iter().flat_map(names).collect()
}

fn cells(row: TRowResult) -> Vec<StoredCell> {
    let key = bytes::Bytes::from(row.row.unwrap_or_default());
    let cells = row.columns.into_iter().flatten().map(|(column, cell)| {
        let mut family = bytes::Bytes::from(column);
        let mut qualifier = family.split_off(memchr::memchr(b':', &family).unwrap_or(family.len()));
        StoredCell {
            row: key.clone(),
            family,
            qualifier: qualifier.split_off(qualifier.len().min(1)),
            timestamp: cell.timestamp.unwrap_or(0),
            value: cell.value.unwrap_or_default().into(),
        }
    });
    cells.collect()
}

impl Client {
    pub(super) async fn get_rows(
        &self,
        table: &TableName,
        columns: &Layout,
        keys: &[&[u8]],
    ) -> Result<Vec<Vec<StoredCell>>> {
        let (table, columns) = (table.to_string().into_bytes(), column_names(columns));
        let rows = keys.iter().map(|key| key.to_vec()).collect();
        let call = self.call(move |gateway| gateway.get_rows_with_columns(table, rows, columns, BTreeMap::new()));
        let timed_out = |_| Trouble::new(Cause::HBaseUnreachable, "the gateway does not answer a read in time");
        let found = tokio::time::timeout(GET_TIMEOUT, call).await.map_err(timed_out)??;
        // The reply leaves missing rows out.
        let mut found: HashMap<_, _> =
            found.into_iter().map(|row| (row.row.clone().unwrap_or_default(), cells(row))).collect();
        Ok(keys.iter().map(|&key| found.remove(key).unwrap_or_default()).collect())
    }

    pub(super) async fn scan_page(
        &self,
        table: &TableName,
        columns: &Layout,
        from: &[u8],
        most_rows: usize,
    ) -> Result<Page> {
        let (table, most_rows) = (table.to_string().into_bytes(), most_rows.min(PAGE_ROWS));
        let scan = TScan {
            start_row: Some(from.to_vec()),
            columns: Some(column_names(columns)),
            caching: Some(most_rows as i32),
            cache_blocks: Some(false),
            stop_row: None,
            timestamp: None,
            filter_string: None,
            batch_size: None,
            reversed: None,
            sort_columns: None,
        };
        let read = self.call(move |gateway| {
            let scanner = gateway.scanner_open_with_scan(table, scan, BTreeMap::new())?;
            let rows = gateway.scanner_get_list(scanner, most_rows as i32)?;
            gateway.scanner_close(scanner).map(|()| rows)
        });
        let rows: Vec<_> = read.await?.into_iter().map(cells).collect();
        Ok(if rows.len() < most_rows { Page { rows, next: None } } else { Page::with_more(rows, from) })
    }

    pub(super) async fn region_start_keys(&self, table: &TableName) -> Result<Vec<Vec<u8>>> {
        let table = table.to_string().into_bytes();
        let regions = self.call(|gateway| gateway.get_table_regions(table)).await?;
        Ok(regions.into_iter().map(|region| region.start_key.unwrap_or_default()).collect())
    }
}
