//! `[topic.window]`, and the aggregates in a windowed entry's expressions.

use itertools::Itertools;
use toml::Value;

use super::entry::topic_name;
use super::mapping::expression;
use super::section::Section;
use super::values::{self, Parsed};
use crate::expr::tokens::{Sql, quote_name, tokenize};
use crate::expr::{Expression, Slots};
use crate::window::{Aggregate, Function, Window};

const LONGEST: i64 = 3650 * 86_400_000;
/// Each record is in so many windows at most.
const MOST_OVERLAP: i64 = 10_000;
const BOUNDS: [&str; 2] = ["window_start", "window_end"];

pub(super) fn read(mut section: Section<'_>, slots: &mut Slots) -> Option<Window> {
    let time = section.require("time", "\"TO_TIMESTAMP_LTZ(event_time, 3)\"", |value| expression(value, slots));
    let size = section.require("size", "\"1 min\"", |value| millis(value, 1));
    let slide = section.take("slide", |value| millis(value, 1)).or(size);
    let overlap_is_sane = size.zip(slide).is_none_or(|(size, slide)| slide <= size && size / slide <= MOST_OVERLAP);
    section.only_with("slide", overlap_is_sane, "a `size` that is from 1 to 10,000 times as long");
    let lateness = section.take("lateness", |value| millis(value, 0)).unwrap_or(60_000);
    let idle = section.take("idle", |value| millis(value, 1000)).unwrap_or(60_000);
    let max_future = section.take("max_future", |value| millis(value, 0)).unwrap_or(3_600_000);
    let group_by = section.take("group_by", |value| values::list(value, |part| group(part, slots))).unwrap_or_default();
    let late_topic = section.take("late_topic", topic_name);
    let bounds = [None; 2];
    Some(Window {
        time: time?,
        size: size?,
        slide: slide?,
        lateness,
        idle,
        max_future,
        group_by,
        aggregates: Vec::new(),
        bounds,
        late_topic,
    })
}

fn millis(value: Value, least: i64) -> Parsed<i64> {
    let millis =
        i64::try_from(values::duration(value)?.as_millis()).ok().filter(|millis| (least..=LONGEST).contains(millis));
    millis.ok_or_else(|| format!("must be from {least} ms to 10 years"))
}

/// A field, or `expression AS name`.
fn group(value: Value, slots: &mut Slots) -> Parsed<(usize, Expression)> {
    let tokens = tokenize(&values::word(value)?)?;
    let whole = Sql::new(&tokens);
    let (part, mut alias) = whole.split_once("AS").unwrap_or((whole, whole));
    let name = alias.name().filter(|_| alias.is_empty()).ok_or("write a field's name, or `expression AS name`")?;
    Ok((slots.intern(&name), Expression::compile(&part.to_string(), slots)?))
}

/// Compiles an expression over a window's result. Each aggregate in it becomes a field of its own text's name.
pub(super) fn result(value: Value, window: &mut Window, slots: &mut Slots) -> Parsed<Expression> {
    let tokens = tokenize(&values::word(value)?)?;
    let (mut rest, mut rewritten) = (Sql::new(&tokens), String::new());
    loop {
        let start = rest;
        match take_aggregate(&mut rest, slots)? {
            Some(aggregate) => {
                rewritten.push_str(&format!(" {}", quote_name(&start.until(rest).to_string())));
                window.aggregates.retain(|other| other.slot != aggregate.slot);
                window.aggregates.push(aggregate);
            }
            None if let Some(token) = rest.take_any() => rewritten.push_str(&token.to_string()),
            None => break,
        }
    }
    let compiled = Expression::compile(&rewritten, slots)?;
    window.bounds = BOUNDS.map(|name| slots.find(name));
    let known =
        window.group_by.iter().map(|part| part.0).chain(window.aggregates.iter().map(|aggregate| aggregate.slot));
    let known = known.chain(window.bounds.into_iter().flatten()).collect_vec();
    match compiled.inputs().iter().find(|slot| !known.contains(slot)) {
        Some(&slot) => Err(format!(
            "{:?} has many values in a window. Add it to `group_by`, or use an aggregate such as MAX",
            slots.name(slot)
        )),
        None if !compiled.meta().is_empty() => {
            Err("a window has many records, so `meta` needs an aggregate such as MAX".into())
        }
        None => Ok(compiled),
    }
}

fn take_aggregate(sql: &mut Sql<'_>, slots: &mut Slots) -> Parsed<Option<Aggregate>> {
    let functions = [
        ("COUNT", Function::Count),
        ("SUM", Function::Sum),
        ("AVG", Function::Avg),
        ("MIN", Function::Min),
        ("MAX", Function::Max),
    ];
    let mut rest = *sql;
    let Some((_, function)) = functions.into_iter().find(|(name, _)| rest.eat(name)) else { return Ok(None) };
    let Some(mut argument) = rest.group() else { return Ok(None) };
    let function = match (function, argument.eat("DISTINCT")) {
        (Function::Count, true) => Function::CountDistinct,
        (Function::Sum | Function::Avg, true) => return Err("only COUNT takes DISTINCT".into()),
        _ => function,
    };
    let filter = rest.eat("FILTER").then(|| {
        rest.group()
            .and_then(|mut clause| clause.eat("WHERE").then_some(clause))
            .ok_or("write FILTER (WHERE condition)")
    });
    let mut compile = |part: Sql<'_>| Expression::compile(&part.to_string(), slots);
    let filter = filter.transpose()?.map(&mut compile).transpose()?;
    let argument =
        (function != Function::Count || argument.to_string() != "*").then(|| compile(argument)).transpose()?;
    let slot = slots.intern(&sql.until(rest).to_string());
    *sql = rest;
    Ok(Some(Aggregate { slot, function, argument, filter }))
}
