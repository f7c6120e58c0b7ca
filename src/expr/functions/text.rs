//! Joining, cutting, padding and changing strings.

use super::Kind::{Any, Count};
use super::arguments::part_of;
use super::{Arguments, Function, INT, Outcome, Returns, Stop, check_length};
use crate::value::{Value, Width};

const fn on_text(name: &'static str, parameters: &'static [super::Kind], body: super::Body) -> Function {
    Function::new(name, parameters, Returns::String, body)
}

pub(super) static FUNCTIONS: &[Function] = &[
    on_text("CONCAT", &[Any], concat).last_repeated(),
    on_text("CONCAT_WS", &[Any], concat_with_separator).last_repeated(),
    on_text("SUBSTRING", &[Any, Count, Count], substring).last_optional(),
    on_text("SUBSTR", &[Any, Count, Count], substring).last_optional(),
    on_text("LEFT", &[Any, Count], left),
    on_text("RIGHT", &[Any, Count], right),
    on_text("LPAD", &[Any, Count, Any], |arguments| pad(arguments, Side::Start)),
    on_text("RPAD", &[Any, Count, Any], |arguments| pad(arguments, Side::End)),
    on_text("TRIM", &[Any, Any], |arguments| trim(arguments, &[Side::Start, Side::End])).last_optional(),
    on_text("LTRIM", &[Any, Any], |arguments| trim(arguments, &[Side::Start])).last_optional(),
    on_text("RTRIM", &[Any, Any], |arguments| trim(arguments, &[Side::End])).last_optional(),
    on_text("REVERSE", &[Any], |arguments| Ok(Value::String(arguments.text(0)?.chars().rev().collect()))),
    on_text("UPPER", &[Any], |arguments| Ok(Value::String(arguments.text(0)?.to_uppercase().into()))),
    on_text("LOWER", &[Any], |arguments| Ok(Value::String(arguments.text(0)?.to_lowercase().into()))),
    on_text("REPLACE", &[Any, Any, Any], replace),
    on_text("SPLIT_INDEX", &[Any, Any, Count], split_index),
    Function::new("CHAR_LENGTH", &[Any], INT, length),
    Function::new("CHARACTER_LENGTH", &[Any], INT, length),
];

/// Holds most row keys without growing.
const USUAL_BYTES: usize = 64;

#[derive(PartialEq)]
enum Side {
    Start,
    End,
}

fn append(joined: &mut String, part: &str) -> Outcome<()> {
    check_length(joined.len() + part.len())?;
    joined.push_str(part);
    Ok(())
}

fn append_value<'a>(joined: &mut String, value: Value<'a>, arguments: &Arguments<'a, '_>) -> Outcome<()> {
    match value {
        Value::Integer(number, _) => append(joined, itoa::Buffer::new().format(number)),
        other => append(joined, &arguments.text_of(other)?),
    }
}

fn concat<'a>(arguments: &Arguments<'a, '_>) -> Outcome<Value<'a>> {
    let mut joined = String::with_capacity(USUAL_BYTES);
    for position in 0..arguments.count() {
        append_value(&mut joined, arguments.value(position)?, arguments)?;
    }
    Ok(Value::String(joined.into()))
}

/// Leaves out nulls, but not empty strings.
fn concat_with_separator<'a>(arguments: &Arguments<'a, '_>) -> Outcome<Value<'a>> {
    let separator = arguments.text(0)?;
    let (mut joined, mut before) = (String::with_capacity(USUAL_BYTES), "");
    for position in 1..arguments.count() {
        let part = arguments.nullable(position)?;
        if !part.is_null() {
            append(&mut joined, before)?;
            append_value(&mut joined, part, arguments)?;
            before = &separator;
        }
    }
    Ok(Value::String(joined.into()))
}

fn length<'a>(arguments: &Arguments<'a, '_>) -> Outcome<Value<'a>> {
    Ok(Value::Integer(arguments.text(0)?.chars().count() as i64, Width::Int))
}

/// The bytes of the first `count` characters.
fn bytes_of(text: &str, count: i64) -> usize {
    text.char_indices().nth(count.max(0) as usize).map_or(text.len(), |(index, _)| index)
}

/// Counts characters from 1, or from the end if the start is negative. A negative length gives null.
fn substring<'a>(arguments: &Arguments<'a, '_>) -> Outcome<Value<'a>> {
    let (text, start, length) = (arguments.text(0)?, arguments.int(1)?, arguments.int_or(2, i64::MAX)?);
    if length < 0 {
        return Err(Stop::Null);
    }
    let skipped = if start < 0 { text.chars().count() as i64 + start } else { (start - 1).max(0) };
    let from = if skipped < 0 { text.len() } else { bytes_of(&text, skipped) };
    let to = from + bytes_of(&text[from..], length);
    Ok(part_of(text, from..to))
}

fn left<'a>(arguments: &Arguments<'a, '_>) -> Outcome<Value<'a>> {
    let text = arguments.text(0)?;
    let to = bytes_of(&text, arguments.int(1)?);
    Ok(part_of(text, 0..to))
}

fn right<'a>(arguments: &Arguments<'a, '_>) -> Outcome<Value<'a>> {
    let text = arguments.text(0)?;
    let part = bytes_of(&text, text.chars().count() as i64 - arguments.int(1)?)..text.len();
    Ok(part_of(text, part))
}

/// Flink pads in UTF-16 units, unlike all its other functions.
fn pad<'a>(arguments: &Arguments<'a, '_>, side: Side) -> Outcome<Value<'a>> {
    let (text, length, filler) = (arguments.text(0)?, arguments.int(1)?, arguments.text(2)?);
    let length = usize::try_from(length).ok().filter(|_| !filler.is_empty()).ok_or(Stop::Null)?;
    check_length(length)?;
    let kept = text.encode_utf16().take(length).count();
    let mut parts = [(&filler, length - kept), (&text, kept)];
    if side == Side::End {
        parts.reverse();
    }
    let mut padded = String::with_capacity(length);
    for (part, units) in parts {
        // Java writes half a surrogate pair as a question mark.
        padded.extend(char::decode_utf16(part.encode_utf16().cycle().take(units)).map(|c| c.unwrap_or('?')));
    }
    Ok(Value::String(padded.into()))
}

fn trim<'a>(arguments: &Arguments<'a, '_>, sides: &[Side]) -> Outcome<Value<'a>> {
    let text = arguments.text(0)?;
    let unwanted = if arguments.count() > 1 { arguments.text(1)? } else { " ".into() };
    let is_unwanted = |c| unwanted.contains(c);
    let to = if sides.contains(&Side::End) { text.trim_end_matches(is_unwanted).len() } else { text.len() };
    let from = if sides.contains(&Side::Start) { to - text[..to].trim_start_matches(is_unwanted).len() } else { 0 };
    Ok(part_of(text, from..to))
}

fn replace<'a>(arguments: &Arguments<'a, '_>) -> Outcome<Value<'a>> {
    let (text, old, new) = (arguments.text(0)?, arguments.text(1)?, arguments.text(2)?);
    let found = text.matches(&*old).count();
    check_length((text.len() - found * old.len()).saturating_add(found.saturating_mul(new.len())))?;
    Ok(Value::String(if found == 0 { text } else { text.replace(&*old, &new).into() }))
}

/// Counts from 0. A number stands for the character with that code, and an empty separator for any white space.
fn split_index<'a>(arguments: &Arguments<'a, '_>) -> Outcome<Value<'a>> {
    let text = Some(arguments.text(0)?).filter(|text| !text.is_empty()).ok_or(Stop::Null)?;
    let separator = match arguments.value(1)? {
        Value::Integer(code, _) => u8::try_from(code)
            .ok()
            .filter(|&code| code > 0)
            .map(|code| char::from(code).to_string())
            .ok_or(Stop::Null)?
            .into(),
        other => arguments.text_of(other)?,
    };
    let index = usize::try_from(arguments.int(2)?).map_err(|_| Stop::Null)?;
    let part =
        if separator.is_empty() { text.split(is_java_space).nth(index) } else { text.split(&*separator).nth(index) };
    let part = part.ok_or(Stop::Null)?;
    let from = part.as_ptr().addr() - text.as_ptr().addr();
    let to = from + part.len();
    Ok(part_of(text, from..to))
}

fn is_java_space(c: char) -> bool {
    matches!(c, '\x1c'..='\x1f') || (c.is_whitespace() && !matches!(c, '\u{85}' | '\u{a0}' | '\u{2007}' | '\u{202f}'))
}
