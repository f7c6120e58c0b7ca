//! Cell blocks in KeyValueCodec's layout. The server checks none of the inner lengths, so they must be exact.

use bytes::{Buf, BufMut, Bytes};

use crate::edit::Mutation;
use crate::hbase::StoredCell;

/// The two inner lengths, the timestamp and the type.
const KEY_OVERHEAD: usize = 2 + 1 + 8 + 1;

#[inline]
pub(in crate::hbase) fn key_length(row: &[u8], cell: Mutation<'_>) -> usize {
    KEY_OVERHEAD + row.len() + cell.family.len() + cell.qualifier.len()
}

#[inline]
pub(super) fn write(block: &mut Vec<u8>, row: &[u8], cell: Mutation<'_>) {
    block.put_u32((8 + key_length(row, cell) + cell.value.len()) as u32);
    write_key_value(block, row, cell);
}

/// A cell without its total length, as an HFile holds it too.
#[inline]
pub(in crate::hbase) fn write_key_value(block: &mut Vec<u8>, row: &[u8], cell: Mutation<'_>) {
    block.put_u32(key_length(row, cell) as u32);
    block.put_u32(cell.value.len() as u32);
    block.put_u16(row.len() as u16);
    block.put_slice(row);
    block.put_u8(cell.family.len() as u8);
    block.put_slice(cell.family);
    block.put_slice(cell.qualifier);
    block.put_i64(cell.timestamp);
    block.put_u8(cell.kind as u8);
    block.put_slice(cell.value);
}

/// Takes the next cell off a block. `None` if it is malformed.
pub(super) fn read(block: &mut Bytes) -> Option<StoredCell> {
    let take = |from: &mut Bytes, length: usize| (length <= from.len()).then(|| from.split_to(length));
    let length = block.try_get_u32().ok()?;
    let mut cell = take(block, length as usize)?;
    let (key_length, value_length) = (cell.try_get_u32().ok()?, cell.try_get_u32().ok()?);
    let mut key = take(&mut cell, key_length as usize)?;
    let value = take(&mut cell, value_length as usize)?;
    let row_length = key.try_get_u16().ok()?;
    let row = take(&mut key, row_length.into())?;
    let family_length = key.try_get_u8().ok()?;
    let family = take(&mut key, family_length.into())?;
    let qualifier = key.split_to(key.len().checked_sub(8 + 1)?);
    Some(StoredCell { row, family, qualifier, timestamp: key.get_i64(), value })
}
