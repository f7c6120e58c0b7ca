//! Single values, as people type them. Errors say what to write instead.

use std::net::{SocketAddr, ToSocketAddrs};
use std::ops::RangeInclusive;
use std::time::Duration;

use itertools::Itertools;
use jiff::tz::TimeZone;
use jiff::{Span, SpanRelativeTo};
use regex::Regex;
use toml::Value;

pub(super) type Parsed<T> = Result<T, String>;

pub fn nearest<'a>(word: &str, known: impl Iterator<Item = &'a str>) -> &'a str {
    let word = word.to_lowercase();
    let likeness =
        |known: &&str| strsim::jaro_winkler(&word, known) + strsim::normalized_damerau_levenshtein(&word, known);
    known.max_by(|a, b| likeness(a).total_cmp(&likeness(b))).unwrap_or_default()
}

pub(super) fn string(value: Value) -> Parsed<String> {
    match value {
        Value::String(text) => Ok(text),
        other => Err(format!("must be a string in quotes, not a TOML {}", other.type_str())),
    }
}

/// A string without the spaces around it, and not empty.
pub(super) fn word(value: Value) -> Parsed<String> {
    Some(string(value)?.trim().to_owned()).filter(|word| !word.is_empty()).ok_or_else(|| "must not be empty".into())
}

/// Any scalar as text. The environment has nothing else, and people quote numbers.
pub(super) fn scalar(value: Value) -> Parsed<String> {
    match value {
        Value::Integer(_) | Value::Float(_) | Value::Boolean(_) | Value::Datetime(_) => Ok(value.to_string()),
        other => string(other),
    }
}

/// A list, or one item without brackets.
pub(super) fn list<T>(value: Value, parse: impl FnMut(Value) -> Parsed<T>) -> Parsed<Vec<T>> {
    match value {
        Value::Array(items) => items,
        item => vec![item],
    }
    .into_iter()
    .map(parse)
    .collect()
}

/// A list of names, each of which may itself be separated by commas.
pub(super) fn names(value: Value) -> Parsed<Vec<String>> {
    let lists = list(value, string)?;
    Ok(lists
        .iter()
        .flat_map(|list| list.split(','))
        .map(str::trim)
        .filter(|name| !name.is_empty())
        .map(Into::into)
        .collect())
}

pub(super) fn boolean(value: Value) -> Parsed<bool> {
    choice(value, &[("true", true), ("false", false)])
}

pub(super) fn choice<T: Clone>(value: Value, choices: &[(&str, T)]) -> Parsed<T> {
    let written = scalar(value)?;
    let plain = |text: &str| text.trim().to_lowercase().replace('-', "_");
    let found = choices.iter().find(|(name, _)| plain(name) == plain(&written));
    found
        .map(|(_, choice)| choice.clone())
        .ok_or_else(|| format!("{written:?} is not one of {}", choices.iter().map(|choice| choice.0).join(", ")))
}

pub(super) fn number(value: Value, range: RangeInclusive<u32>) -> Parsed<u32> {
    let number = scalar(value)?.trim().parse().ok().filter(|number| range.contains(number));
    number.ok_or_else(|| format!("must be a whole number from {} to {}", range.start(), range.end()))
}

/// Every unit is a power of 1024, as in Flink and the JVM.
pub(super) fn size(value: Value, least: usize) -> Parsed<usize> {
    let text = scalar(value)?.to_lowercase();
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let power = ["", "k", "m", "g", "t"]
        .iter()
        .position(|&prefix| ["", "b", "i", "ib"].iter().any(|end| unit.trim() == format!("{prefix}{end}")));
    match number.trim().parse::<f64>().ok().zip(power).map(|(number, power)| number * 1024_f64.powi(power as i32)) {
        Some(bytes) if bytes >= least as f64 => Ok(bytes as usize),
        Some(_) => Err(format!("must be at least {} KiB. Write a unit, as in \"256 MiB\"", least >> 10)),
        None => Err("must be a size such as \"256 MiB\"".into()),
    }
}

pub(super) fn duration(value: Value) -> Parsed<Duration> {
    let span = scalar(value)?.trim().to_lowercase().parse::<Span>();
    let length =
        span.and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours())).and_then(Duration::try_from);
    length.map_err(|_| "must be a duration with a unit up to weeks, such as \"90 s\", \"12 h\" or \"30 days\"".into())
}

/// Epoch milliseconds from an instant with its offset.
pub(super) fn instant(value: Value) -> Parsed<i64> {
    let instant = scalar(value)?.trim().parse::<jiff::Timestamp>().ok().map(|instant| instant.as_millisecond());
    instant
        .filter(|&millis| millis >= 0)
        .ok_or_else(|| "a timestamp needs a date, a time and an offset, as in 2024-01-15T12:00:00Z".into())
}

/// A region such as Asia/Shanghai, or an offset as Java spells it. `None` is UTC.
pub(super) fn time_zone(value: Value) -> Parsed<Option<TimeZone>> {
    let name = word(value)?.to_uppercase();
    let offset = name.trim_start_matches("UTC").trim_start_matches("GMT");
    if offset.is_empty() || offset == "Z" {
        return Ok(None);
    }
    // Java allows an hour of one digit.
    let padded = match offset.split_at_checked(1) {
        Some((sign @ ("+" | "-"), rest)) if rest.find(':').unwrap_or(rest.len()) == 1 => format!("{sign}0{rest}"),
        _ => offset.to_owned(),
    };
    let zone = TimeZone::get(&name).or_else(|_| jiff::fmt::temporal::DateTimeParser::new().parse_time_zone(padded));
    zone.map(Some).map_err(|_| {
        "must be a zone such as \"Asia/Shanghai\" (from the tzdata package), or an offset such as \"+08:00\"".into()
    })
}

/// A regex that must match a whole name.
pub(super) fn whole_name_regex(value: Value) -> Parsed<Regex> {
    let pattern = word(value)?;
    // Checked alone first: wrapped, "a)(b" would pass.
    let compiled = Regex::new(&pattern).and_then(|_| Regex::new(&format!("^(?:{pattern})$")));
    compiled.map_err(|error| {
        format!(
            "not a valid regex: {}",
            error.to_string().lines().last().unwrap_or_default().trim_start_matches("error: ")
        )
    })
}

pub(super) fn addresses(value: Value, default_port: u16) -> Parsed<Vec<String>> {
    let with_port = |address: String| {
        let (host, port) = match address.rsplit_once(':') {
            Some((host, port)) if !address.ends_with(']') => (host, port.parse::<u16>().ok()),
            _ => (address.as_str(), Some(default_port)),
        };
        let bracketed = host.starts_with('[') && host.ends_with(']');
        let plain = host.chars().all(|c| c.is_alphanumeric() || "-._".contains(c) || (bracketed && "[:]".contains(c)));
        let port = port.filter(|_| plain && !host.is_empty());
        // The address is not repeated, since a URL may hold a password.
        port.map(|port| format!("{host}:{port}"))
            .ok_or_else(|| format!("write each address as host:port, as in \"host-1:{default_port}\""))
    };
    let addresses = names(value)?.into_iter().map(with_port).collect::<Parsed<Vec<_>>>()?;
    if addresses.is_empty() { Err("must name at least one address".into()) } else { Ok(addresses) }
}

pub(super) fn socket_address(value: Value) -> Parsed<SocketAddr> {
    let resolved = word(value)?.to_socket_addrs().ok().and_then(|addresses| addresses.min_by_key(SocketAddr::is_ipv6));
    resolved.ok_or_else(|| "must be an address and port, as in \"127.0.0.1:9464\"".into())
}
