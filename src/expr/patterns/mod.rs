//! The small languages inside strings: LIKE, Java's regular expressions and date patterns, and JSON paths.

mod date;
mod date_parse;
mod json_path;
mod regexes;

use regex::Regex;

pub(super) use date::{DatePattern, Java};
pub(super) use date_parse::parse_sql_timestamp;
pub(super) use json_path::JsonPath;
pub(super) use regexes::{java_regex, like_regex};

/// A function names its pattern's reader, so it knows which kind it gets.
#[derive(Clone, Debug)]
pub(super) enum Pattern {
    Regex(Regex),
    Date(DatePattern),
    JsonPath(JsonPath),
}

impl Pattern {
    pub(super) fn regex(&self) -> &Regex {
        let Pattern::Regex(regex) = self else { unreachable!("read as a regex") };
        regex
    }

    pub(super) fn date(&self) -> &DatePattern {
        let Pattern::Date(pattern) = self else { unreachable!("read as a date pattern") };
        pattern
    }

    pub(super) fn json_path(&self) -> &JsonPath {
        let Pattern::JsonPath(path) = self else { unreachable!("read as a JSON path") };
        path
    }
}
