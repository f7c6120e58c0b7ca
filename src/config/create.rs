//! `[topic.create]`: the settings and split keys of a new table.

use itertools::Itertools;
use toml::Value;

use super::section::Section;
use super::values::{self, Parsed, choice};
use crate::edit::TableSpec;
use crate::mapping::salt_prefix;

const MOST_REGIONS: u32 = 4096;
const DEFAULT_REGIONS: u32 = 16;

#[derive(Clone)]
enum Splits {
    /// Keys that start with lower-case hex digits, decimal digits or any bytes, evenly spread.
    Hex,
    Decimal,
    Bytes,
    Listed(Vec<Vec<u8>>),
}

pub(super) fn read(mut section: Section<'_>, salt: Option<u32>) -> TableSpec {
    let regions = section.take("regions", |value| values::number(value, 1..=MOST_REGIONS));
    let splits = section.take("splits", splits);
    section.only_with("splits", salt.is_none(), "a key that has no `salt`, whose buckets give the splits");
    let splits: Vec<Vec<u8>> = match (salt, splits) {
        (Some(buckets), _) => {
            section.only_with(
                "regions",
                regions.is_none_or(|regions| regions <= buckets),
                "at most one region for each bucket of `salt`",
            );
            salted(regions.unwrap_or(buckets.min(256)), buckets)
        }
        (None, Some(Splits::Listed(keys))) => {
            section.only_with(
                "regions",
                regions == Some(keys.len() as u32 + 1),
                "splits = \"hex\", \"decimal\" or \"bytes\"",
            );
            keys
        }
        (None, Some(kind)) => spread(&kind, regions.unwrap_or(DEFAULT_REGIONS)),
        (None, None) => {
            section.only_with(
                "regions",
                regions == Some(1) || section.has("splits"),
                "`splits` or `salt`, which say where to cut",
            );
            Vec::new()
        }
    };
    let codecs = ["NONE", "GZ", "SNAPPY", "LZ4", "ZSTD", "LZO", "BZIP2"].map(|codec| (codec, codec));
    let compression = section.take("compression", |value| choice(value, &codecs));
    let ttl_seconds = section.take("ttl", |value| {
        let seconds = i32::try_from(values::duration(value)?.as_secs()).ok().filter(|&seconds| seconds > 0);
        seconds.ok_or_else(|| "must be from 1 second to 68 years".to_owned())
    });
    TableSpec {
        splits: splits.into_iter().sorted().dedup().collect(),
        compression,
        ttl_seconds,
        families: Default::default(),
    }
}

pub(super) fn salted(regions: u32, buckets: u32) -> Vec<Vec<u8>> {
    evenly(regions, buckets.into()).map(|bucket| salt_prefix(bucket as u32, buckets).into()).collect()
}

fn splits(value: Value) -> Parsed<Splits> {
    if !value.is_array() {
        let kinds = [("hex", Splits::Hex), ("decimal", Splits::Decimal), ("bytes", Splits::Bytes)];
        return choice(value, &kinds).map_err(|message| format!("{message}, or a list of keys"));
    }
    let key = |key| {
        Some(values::string(key)?.into_bytes())
            .filter(|key| !key.is_empty())
            .ok_or_else(|| "a split key must not be empty".into())
    };
    values::list(value, key).map(Splits::Listed)
}

/// The inner bounds of `regions` equal parts of `0..span`.
fn evenly(regions: u32, span: u64) -> impl Iterator<Item = u64> {
    (1..regions).map(move |region| span * u64::from(region) / u64::from(regions))
}

/// Trailing zeros are cut, so that a short prefix and its separator sort into the prefix's own region.
fn spread(kind: &Splits, regions: u32) -> Vec<Vec<u8>> {
    let trim = |mut key: Vec<u8>, zero: u8| {
        while key.pop_if(|last| *last == zero).is_some() {}
        key
    };
    match kind {
        Splits::Hex => evenly(regions, 1 << 32).map(|bound| trim(format!("{bound:08x}").into(), b'0')).collect(),
        Splits::Decimal => evenly(regions, 100_000_000).map(|bound| trim(format!("{bound:08}").into(), b'0')).collect(),
        _ => evenly(regions, 1 << 32).map(|bound| trim((bound as u32).to_be_bytes().into(), 0)).collect(),
    }
}
