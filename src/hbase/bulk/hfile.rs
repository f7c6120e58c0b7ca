//! Encodes an HFile of version 3, with a one-level index. HBase loads a wrong file without a word, so this must be exact.

use std::io::Write;

use bytes::BufMut;
use prost::Message;

use crate::edit::Mutation;
use crate::hbase::rpc::{cells, proto};

const BLOCK_BYTES: usize = 64 << 10;
const HEADER_BYTES: usize = 33;
const CHECKSUM_SPAN: usize = 16 << 10;
const CRC32C: u8 = 2;
const TRAILER_BYTES: usize = 4096;

/// The numbers are HBase's.
#[derive(Clone, Copy)]
pub(super) enum Codec {
    Gzip = 1,
    None = 2,
    Snappy = 3,
    Lz4 = 4,
}

impl Codec {
    /// A file need not be compressed as its family is: the next compaction sees to that.
    /// ZSTD stands for two formats, and a family does not tell which one the servers read.
    pub(super) fn named(compression: &str) -> Codec {
        match compression {
            "GZ" => Codec::Gzip,
            "SNAPPY" => Codec::Snappy,
            "LZ4" => Codec::Lz4,
            _ => Codec::None,
        }
    }

    fn compress(self, payload: &[u8], out: &mut Vec<u8>) {
        let compress: fn(&[u8]) -> Vec<u8> = match self {
            Codec::None => return out.put_slice(payload),
            Codec::Gzip => {
                let mut gzip = flate2::write::GzEncoder::new(out, flate2::Compression::fast());
                return gzip.write_all(payload).and_then(|()| gzip.try_finish()).expect("a Vec grows");
            }
            Codec::Snappy => |piece| snap::raw::Encoder::new().compress_vec(piece).expect("a piece is small"),
            Codec::Lz4 => lz4_flex::block::compress,
        };
        // Hadoop's framing. Each piece must fit the reader's buffer of 256 KiB.
        out.put_u32(payload.len() as u32);
        for piece in payload.chunks(128 << 10).map(compress) {
            out.put_u32(piece.len() as u32);
            out.put_slice(&piece);
        }
    }
}

pub(super) struct HFile {
    codec: Codec,
    /// What `take_bytes` has not taken, and the file's length before that.
    out: Vec<u8>,
    taken: u64,
    block: Vec<u8>,
    last_cell_start: usize,
    last_key: Vec<u8>,
    index: Vec<u8>,
    data_blocks: u32,
    last_data_block: Option<u64>,
    cells: u64,
    key_bytes: u64,
    value_bytes: u64,
    /// The lowest and the highest timestamp.
    times: [i64; 2],
}

/// The key of the cell that `cell` starts with.
fn key_of(cell: &[u8]) -> &[u8] {
    &cell[8..][..u32::from_be_bytes([cell[0], cell[1], cell[2], cell[3]]) as usize]
}

impl HFile {
    pub(super) fn new(codec: Codec) -> HFile {
        let (out, block, last_key, index) = Default::default();
        let times = [i64::MAX, i64::MIN];
        HFile {
            codec,
            out,
            taken: 0,
            block,
            last_cell_start: 0,
            last_key,
            index,
            data_blocks: 0,
            last_data_block: None,
            cells: 0,
            key_bytes: 0,
            value_bytes: 0,
            times,
        }
    }

    /// Cells must come by row and qualifier, and then by falling timestamp and type.
    #[inline]
    pub(super) fn push(&mut self, row: &[u8], cell: Mutation<'_>) {
        self.last_cell_start = self.block.len();
        cells::write_key_value(&mut self.block, row, cell);
        self.cells += 1;
        self.key_bytes += cells::key_length(row, cell) as u64;
        self.value_bytes += cell.value.len() as u64;
        self.times = [self.times[0].min(cell.timestamp), self.times[1].max(cell.timestamp)];
        if self.block.len() >= BLOCK_BYTES {
            self.finish_data_block();
        }
    }

    pub(super) fn take_bytes(&mut self) -> Vec<u8> {
        self.taken += self.out.len() as u64;
        let capacity = self.out.capacity();
        std::mem::replace(&mut self.out, Vec::with_capacity(capacity))
    }

    fn length(&self) -> u64 {
        self.taken + self.out.len() as u64
    }

    fn finish_data_block(&mut self) {
        let mut block = std::mem::take(&mut self.block);
        let offset = self.write_block(b"DATABLK*", &block, self.last_data_block);
        let (first_key, size) = (key_of(&block), self.length() - offset);
        self.index.put_u64(offset);
        self.index.put_u32(size as u32);
        // Hadoop's variable-length integer. A key is shorter than 64 KiB.
        match first_key.len() {
            length @ ..128 => self.index.put_u8(length as u8),
            length @ ..256 => self.index.put_slice(&[0x8f, length as u8]),
            length => self.index.put_slice(&[0x8e, (length >> 8) as u8, length as u8]),
        }
        self.index.put_slice(first_key);
        key_of(&block[self.last_cell_start..]).clone_into(&mut self.last_key);
        (self.data_blocks, self.last_data_block) = (self.data_blocks + 1, Some(offset));
        block.clear();
        self.block = block;
    }

    /// Returns the block's offset.
    fn write_block(&mut self, magic: &[u8; 8], payload: &[u8], previous_of_its_kind: Option<u64>) -> u64 {
        let (offset, start) = (self.length(), self.out.len());
        self.out.put_bytes(0, HEADER_BYTES);
        self.codec.compress(payload, &mut self.out);
        let checked = self.out.len() - start;
        let mut header = &mut self.out[start..];
        header.put_slice(magic);
        header.put_u32((checked - HEADER_BYTES + checked.div_ceil(CHECKSUM_SPAN) * 4) as u32);
        header.put_u32(payload.len() as u32);
        header.put_u64(previous_of_its_kind.unwrap_or(u64::MAX));
        header.put_u8(CRC32C);
        header.put_u32(CHECKSUM_SPAN as u32);
        header.put_u32(checked as u32);
        let checksums: Vec<_> = self.out[start..].chunks(CHECKSUM_SPAN).map(crc32c::crc32c).collect();
        checksums.into_iter().for_each(|checksum| self.out.put_u32(checksum));
        offset
    }

    pub(super) fn finish(&mut self) {
        if !self.block.is_empty() {
            self.finish_data_block();
        }
        let index = std::mem::take(&mut self.index);
        let index_offset = self.write_block(b"IDXROOT2", &index, None);
        // The index of meta blocks, of which there are none.
        self.write_block(b"IDXROOT2", &[], Some(index_offset));

        let average = |bytes: u64| ((bytes / self.cells) as u32).to_be_bytes().to_vec();
        let facts = [
            ("hfile.LASTKEY", self.last_key.clone()),
            ("hfile.AVG_KEY_LEN", average(self.key_bytes)),
            ("hfile.AVG_VALUE_LEN", average(self.value_bytes)),
            ("BULKLOAD_TIMESTAMP", self.times[1].to_be_bytes().to_vec()),
            ("TIMERANGE", self.times.map(i64::to_be_bytes).concat()),
        ];
        let info =
            proto::FileInfo { facts: facts.map(|(name, value)| proto::Pair { name: name.into(), value }).into() };
        let info_offset =
            self.write_block(b"FILEINF2", &[b"PBUF", &info.encode_length_delimited_to_vec()[..]].concat(), None);

        let trailer = proto::FileTrailer {
            info_offset,
            index_offset,
            index_bytes: index.len() as u64,
            uncompressed_bytes: self.cells * 8 + self.key_bytes + self.value_bytes,
            data_blocks: self.data_blocks,
            meta_blocks: 0,
            cells: self.cells,
            index_levels: 1,
            first_data_block: 0,
            last_data_block: self.last_data_block.expect("a file has a cell"),
            comparator: "org.apache.hadoop.hbase.KeyValue$KVComparator".into(),
            codec: self.codec as u32,
        };
        let mut bytes = [b"TRABLK\"$", &trailer.encode_length_delimited_to_vec()[..]].concat();
        bytes.resize(TRAILER_BYTES - 4, 0);
        self.out.put_slice(&bytes);
        // Minor and major version 3.
        self.out.put_slice(&[3, 0, 0, 3]);
    }
}
