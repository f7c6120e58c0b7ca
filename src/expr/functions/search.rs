//! Looking into a string with a pattern: LIKE, regular expressions and JSON paths.

use super::Kind::{Any, Count};
use super::arguments::part_of;
use super::{Arguments, Function, Outcome, Returns, Stop};
use crate::expr::Node;
use crate::expr::patterns::{JsonPath, Pattern, java_regex, like_regex};
use crate::json;
use crate::value::{Type, Value};

pub(in crate::expr) static LIKE: Function =
    Function::new("LIKE", &[Any, Any, Any], Returns::Derived(|_, _| Type::Boolean), like)
        .last_optional()
        .with_pattern(read_like);

pub(super) static FUNCTIONS: &[Function] = &[
    Function::new("REGEXP_EXTRACT", &[Any, Any, Count], Returns::String, regexp_extract)
        .last_optional()
        .with_pattern(|text, _| java_regex(text).map(Pattern::Regex)),
    Function::new("JSON_VALUE", &[Any, Any], Returns::String, json_value)
        .with_pattern(|text, _| JsonPath::read(text).map(Pattern::JsonPath)),
];

fn read_like(text: &str, arguments: &[Node]) -> Result<Pattern, String> {
    let escape = match arguments.get(2) {
        None => None,
        Some(Node::Literal(Value::String(escape), _)) if let Ok(escape) = escape.parse() => Some(escape),
        Some(_) => return Err("this pattern's ESCAPE must be one character in quotes".into()),
    };
    like_regex(text, escape).map(Pattern::Regex)
}

fn like<'a>(arguments: &Arguments<'a, '_>) -> Outcome<Value<'a>> {
    let text = arguments.text(0)?;
    Ok(Value::Boolean(arguments.pattern()?.regex().is_match(&text)))
}

fn regexp_extract<'a>(arguments: &Arguments<'a, '_>) -> Outcome<Value<'a>> {
    let (text, pattern) = (arguments.text(0)?, arguments.pattern()?);
    let found = match usize::try_from(arguments.int_or(2, 0)?) {
        Ok(0) => pattern.regex().find(&text),
        Ok(group) => pattern.regex().captures(&text).and_then(|groups| groups.get(group)),
        Err(_) => None,
    };
    let part = found.ok_or(Stop::Null)?.range();
    Ok(part_of(text, part))
}

/// Null for all but a string, number or boolean. Flink reads a number with a fraction as a double.
fn json_value<'a>(arguments: &Arguments<'a, '_>) -> Outcome<Value<'a>> {
    let document = arguments.text(0)?;
    let found = arguments.pattern()?.json_path().find(&document).ok_or(Stop::Null)?;
    let text = match found.as_bytes()[0] {
        b'n' | b'[' | b'{' => None,
        b'"' => json::string(found).ok(),
        b'-' | b'0'..=b'9' if found.contains(['.', 'e', 'E']) => {
            found.parse().ok().and_then(|number| Value::Double(number).into_sql_string().ok())
        }
        _ => Some(found.into()),
    };
    Ok(Value::String(text.ok_or(Stop::Null)?.into_owned().into()))
}
