//! Sorted runs of row edits in one nameless file, which even a crash cannot leave behind, and their merge.

use std::cmp::{Ordering, Reverse};
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use bytes::Buf;

use crate::edit::RowEdit;

/// A merge keeps this much of each run in memory, and one row.
pub const READ_BUFFER: usize = 16 << 10;

/// Rows sort by their key, and then by `order`. The label is the caller's own.
pub struct Spilled<E = RowEdit> {
    pub edit: E,
    pub order: i64,
    pub label: u32,
}

/// Where a run lies in its file.
#[derive(Clone)]
pub struct Run {
    file: Arc<File>,
    bytes: Range<u64>,
}

#[derive(Default)]
pub struct SpillFile {
    file: Option<Arc<File>>,
    length: u64,
}

impl SpillFile {
    pub fn length(&self) -> u64 {
        self.length
    }

    /// The rows must be sorted.
    pub fn append<'a>(&mut self, rows: impl Iterator<Item = Spilled<&'a RowEdit>>, folder: &Path) -> io::Result<Run> {
        let file = match &self.file {
            Some(file) => file,
            None => self.file.insert(Arc::new(tempfile::tempfile_in(folder)?)),
        };
        let mut out = BufWriter::with_capacity(1 << 20, &**file);
        out.seek(SeekFrom::Start(self.length))?;
        for Spilled { edit, order, label } in rows {
            let length = edit.as_bytes().len() as u32;
            [&order.to_be_bytes()[..], &label.to_be_bytes(), &length.to_be_bytes(), edit.as_bytes()]
                .iter()
                .try_for_each(|part| out.write_all(part))?;
        }
        let bytes = self.length..out.stream_position()?;
        self.length = bytes.end;
        Ok(Run { file: Arc::clone(file), bytes })
    }
}

impl Read for Run {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let wanted = buffer.len().min((self.bytes.end - self.bytes.start) as usize);
        self.file.read_at(&mut buffer[..wanted], self.bytes.start).inspect(|&read| self.bytes.start += read as u64)
    }
}

fn read_row(run: &mut BufReader<Run>) -> io::Result<Option<Spilled>> {
    if run.fill_buf()?.is_empty() {
        return Ok(None);
    }
    let mut header = [0; 16];
    run.read_exact(&mut header)?;
    let mut header = &header[..];
    let (order, label, mut bytes) = (header.get_i64(), header.get_u32(), vec![0; header.get_u32() as usize]);
    run.read_exact(&mut bytes)?;
    Ok(Some(Spilled { edit: RowEdit::from_bytes(bytes.into()), order, label }))
}

/// A run's next row.
struct Head {
    row: Spilled,
    rest: BufReader<Run>,
}

impl Ord for Head {
    fn cmp(&self, other: &Self) -> Ordering {
        (self.row.edit.key(), self.row.order).cmp(&(other.row.edit.key(), other.row.order))
    }
}

impl PartialOrd for Head {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Head {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Head {}

pub struct Merge(BinaryHeap<Reverse<Box<Head>>>);

impl Merge {
    /// It begins at the key `from`.
    pub fn of<'a>(runs: impl IntoIterator<Item = &'a Run>, from: &[u8]) -> io::Result<Merge> {
        let mut heads = BinaryHeap::new();
        for run in runs {
            let mut rest = BufReader::with_capacity(READ_BUFFER, run.clone());
            let first = std::iter::from_fn(|| read_row(&mut rest).transpose())
                .find(|row| !row.as_ref().is_ok_and(|row| row.edit.key() < from));
            heads.extend(first.transpose()?.map(|row| Reverse(Box::new(Head { row, rest }))));
        }
        Ok(Merge(heads))
    }

    pub fn next_key(&self) -> Option<&[u8]> {
        Some(self.0.peek()?.0.row.edit.key())
    }

    /// Passes the rows before the key, and takes the first that has it.
    pub fn skip_to(&mut self, key: &[u8]) -> io::Result<Option<Spilled>> {
        while self.take_if(|next| next < key)?.is_some() {}
        self.take_if(|next| next == key)
    }

    /// The next row, if its key is wanted.
    pub fn take_if(&mut self, wanted: impl FnOnce(&[u8]) -> bool) -> io::Result<Option<Spilled>> {
        let Some(mut top) = self.0.peek_mut().filter(|top| wanted(top.0.row.edit.key())) else { return Ok(None) };
        Ok(Some(match read_row(&mut top.0.rest)? {
            Some(next) => std::mem::replace(&mut top.0.row, next),
            None => PeekMut::pop(top).0.row,
        }))
    }
}
