//! JSON paths that name one value.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::value::RawValue;

use crate::json::{self, Object};
use crate::limits;

#[derive(Clone, Debug)]
pub(in crate::expr) struct JsonPath(Vec<Step>);

#[derive(Clone, Debug)]
enum Step {
    Member(String),
    /// From 0, or from the end if negative.
    Element(isize),
}

impl JsonPath {
    /// `lax` and `strict` differ only in clauses that are not supported.
    pub(in crate::expr) fn read(text: &str) -> Result<JsonPath, String> {
        static START: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"^\s*(?i:(?:lax|strict)\s+)?\$").expect("a valid regex"));
        static STEP: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"^(?:\.([^.\[\]*()\s]+)|\.?\[\s*(?:'([^'\\]*)'|"([^"\\]*)"|(-?[0-9]{1,9}))\s*\])"#)
                .expect("a valid regex")
        });
        let mut rest = text[START.find(text).ok_or("a JSON path starts with $")?.end()..].trim_end();
        let mut steps = Vec::new();
        while !rest.is_empty() {
            let found = STEP.captures(rest).ok_or_else(|| {
                format!("the JSON path cannot go on with {rest:?}. Its steps are .name, ['name'] and [0]")
            })?;
            let (whole, [step]) = found.extract();
            let index = found.get(4).and_then(|_| step.parse().ok());
            steps.push(index.map_or_else(|| Step::Member(step.to_owned()), Step::Element));
            rest = &rest[whole.len()..];
        }
        if steps.len() > limits::NESTING {
            return Err(format!("a JSON path may have {} steps at most", limits::NESTING));
        }
        Ok(JsonPath(steps))
    }

    /// The value's JSON. `None` if it is not there, or the document is not JSON.
    pub(in crate::expr) fn find<'j>(&self, document: &'j str) -> Option<&'j str> {
        if self.0.is_empty() {
            return json::parse::<&RawValue>(document).ok().map(RawValue::get);
        }
        self.0.iter().try_fold(document, |parent, step| match step {
            // Of two members with one name, Flink keeps the last.
            Step::Member(name) => json::parse::<Object<'_>>(parent)
                .ok()?
                .0
                .iter()
                .rfind(|member| member.0 == **name)
                .map(|member| member.1),
            Step::Element(index) => {
                let elements: Vec<&RawValue> = json::parse(parent).ok()?;
                let start = if *index < 0 { elements.len() } else { 0 };
                elements.get(start.checked_add_signed(*index)?).map(|element| element.get())
            }
        })
    }
}
