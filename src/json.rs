//! Reads JSON one level at a time. Values stay as text, so that numbers keep their digits.

use std::borrow::Cow;
use std::fmt;

use itertools::Itertools;
use serde::de::{Deserialize, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::error::Category;
use serde_json::value::RawValue;

use crate::bad_record::{BadRecord, Result};
use crate::limits;

const CHECK_FORMAT: &str = "check that `format` matches what the topic holds";

pub fn utf8(bytes: &[u8]) -> Result<&str> {
    str::from_utf8(bytes)
        .map_err(|error| BadRecord::new(format!("not UTF-8 at byte {}", error.valid_up_to()), CHECK_FORMAT))
}

pub fn parse<'a, T: Deserialize<'a>>(json: &'a str) -> Result<T> {
    serde_json::from_str(json).map_err(describe)
}

/// serde's own messages quote the value, which must stay out of logs.
#[cold]
fn describe(error: serde_json::Error) -> BadRecord {
    let what = match error.classify() {
        Category::Data if error.to_string().starts_with(TOO_WIDE) => return limits::exceeded(limits::FIELDS, "fields"),
        Category::Data => "JSON of an unexpected shape",
        Category::Eof => "JSON that ends early",
        Category::Syntax | Category::Io => "malformed JSON",
    };
    BadRecord::new(format!("{what} at line {}, column {}", error.line(), error.column()), CHECK_FORMAT)
}

/// The content of a JSON string that has already been parsed once.
#[inline]
pub fn string(json: &str) -> Result<Cow<'_, str>> {
    match json.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
        Some(content) if memchr::memchr(b'\\', content.as_bytes()).is_none() => Ok(Cow::Borrowed(content)),
        _ => parse(json).map(Cow::Owned),
    }
}

pub fn quote(text: &str) -> String {
    serde_json::to_string(text).expect("a string is valid JSON")
}

/// Valid JSON without its white space.
pub fn compact(json: &str) -> Result<String> {
    let (mut depth, mut in_string, mut escaped) = (0, false, false);
    let mut out = String::with_capacity(json.len());
    for c in json.chars() {
        match c {
            _ if escaped => escaped = false,
            '\\' => escaped = true,
            '"' => in_string = !in_string,
            _ if in_string => {}
            '[' | '{' => {
                depth += 1;
                limits::check(depth, limits::NESTING, "levels of nesting")?;
            }
            ']' | '}' => depth -= 1,
            _ if c.is_ascii_whitespace() => continue,
            _ => {}
        }
        out.push(c);
    }
    Ok(out)
}

/// Visits an array's elements without collecting them.
pub fn for_each_element<'a>(json: &'a str, visit: impl FnMut(&'a str) -> Result<()>) -> Result<()> {
    struct Elements<F>(F);

    impl<'a, F: FnMut(&'a str) -> Result<()>> Visitor<'a> for Elements<F> {
        type Value = Result<()>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("an array")
        }

        fn visit_seq<A: SeqAccess<'a>>(mut self, mut array: A) -> std::result::Result<Self::Value, A::Error> {
            let mut outcome = Ok(());
            while let Some(element) = array.next_element::<&RawValue>()? {
                outcome = outcome.and_then(|()| self.0(element.get()));
            }
            Ok(outcome)
        }
    }

    serde_json::Deserializer::from_str(json).deserialize_seq(Elements(visit)).map_err(describe)?
}

/// A member's name, borrowed unless it has escapes.
#[derive(serde::Deserialize)]
#[serde(transparent)]
pub struct Name<'a>(#[serde(borrow)] pub Cow<'a, str>);

/// An object's members in their order, each with its value's text.
#[derive(Default)]
pub struct Object<'a>(pub Vec<(Cow<'a, str>, &'a str)>);

const TOO_WIDE: &str = "too many members";

impl<'a> Object<'a> {
    pub fn get(&self, name: &str) -> Option<&'a str> {
        self.0.iter().find(|member| member.0 == name).map(|member| member.1)
    }

    /// Which of two values counts would be a guess.
    pub fn refuse_repeated_names(&self) -> Result<()> {
        let names = || self.0.iter().map(|member| &*member.0);
        // Comparing pairs beats hashing on the narrow rows that are usual.
        let repeated = if self.0.len() <= 32 {
            names().enumerate().find(|&(i, name)| names().take(i).any(|other| other == name)).map(|found| found.1)
        } else {
            names().duplicates().next()
        };
        repeated.map_or(Ok(()), |name| Err(BadRecord::new("appears twice", "fix the producer").within("field", name)))
    }
}

struct Members;

impl<'a> Visitor<'a> for Members {
    type Value = Object<'a>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(self, mut object: A) -> std::result::Result<Self::Value, A::Error> {
        let mut members = Vec::with_capacity(16);
        while let Some((Name(name), value)) = object.next_entry::<_, &RawValue>()? {
            if members.len() == limits::FIELDS {
                return Err(A::Error::custom(TOO_WIDE));
            }
            members.push((name, value.get()));
        }
        Ok(Object(members))
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Object<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        deserializer.deserialize_map(Members)
    }
}

/// serde's untagged enums cannot hold raw values.
pub enum ObjectOrText<'a> {
    Object(Object<'a>),
    Text(String),
}

impl<'de: 'a, 'a> Deserialize<'de> for ObjectOrText<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        struct Either;

        impl<'a> Visitor<'a> for Either {
            type Value = ObjectOrText<'a>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("an object or a string")
            }

            fn visit_map<A: MapAccess<'a>>(self, object: A) -> std::result::Result<Self::Value, A::Error> {
                Members.visit_map(object).map(ObjectOrText::Object)
            }

            fn visit_str<E: Error>(self, text: &str) -> std::result::Result<Self::Value, E> {
                Ok(ObjectOrText::Text(text.into()))
            }
        }

        deserializer.deserialize_any(Either)
    }
}
