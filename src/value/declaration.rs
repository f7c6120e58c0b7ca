//! A type as a user writes it in SQL.

use std::str::FromStr;
use std::sync::{Arc, LazyLock};

use itertools::Itertools;
use regex::Regex;

use super::{Members, Type, Width};
use crate::limits;

const DECLARABLE: &str = "BOOLEAN, TINYINT, SMALLINT, INT, BIGINT, BIGINT UNSIGNED, FLOAT, DOUBLE, DECIMAL(p,s), \
    STRING, BYTES, DATE, TIME(p), TIME WITH TIME ZONE, TIMESTAMP(p), TIMESTAMP_LTZ(p), INTERVAL, BIT(n), ARRAY<t>, \
    MAP<k,v> and ROW<name t, ...>";

impl FromStr for Type {
    type Err = String;

    fn from_str(sql: &str) -> Result<Type, String> {
        parse(sql, 0)
    }
}

fn parse(text: &str, depth: usize) -> Result<Type, String> {
    static COMPOSITE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?is)^\s*(ARRAY|MAP|ROW)\s*(?:<(.*)>|\((.*)\))(?:\s+NOT\s+NULL)?\s*$").expect("a valid regex")
    });
    if depth > limits::NESTING {
        return Err(format!("a type may nest {} levels at most", limits::NESTING));
    }
    let Some((_, [name, inside])) = COMPOSITE.captures(text).map(|parts| parts.extract()) else {
        return scalar(text.to_uppercase().split_whitespace().join(" ").trim_end_matches(" NOT NULL"));
    };
    let inner = |text| parse(text, depth + 1);
    match (name.to_uppercase().as_str(), items(inside).as_slice()) {
        ("ARRAY", [element]) => Ok(Type::Array(Arc::new(inner(element)?))),
        ("MAP", [key, value]) => Ok(Type::Map(Arc::new((inner(key)?, inner(value)?)))),
        ("ROW", members) => {
            let members: Vec<_> = members.iter().map(|text| member(text, depth + 1)).try_collect()?;
            if let Some(name) = members.iter().map(|member| &member.0).duplicates().next() {
                return Err(format!("a ROW has the member {name:?} twice"));
            }
            Ok(Type::Struct(Arc::new(Members::declared(members))))
        }
        _ => Err(format!("unknown type {text:?}. ARRAY takes one type, and MAP two")),
    }
}

/// Cuts at the commas outside brackets and backticks.
fn items(list: &str) -> Vec<&str> {
    let (mut depth, mut quoted) = (0, false);
    let separates = |c| {
        match c {
            '`' => quoted = !quoted,
            '<' | '(' if !quoted => depth += 1,
            '>' | ')' if !quoted => depth -= 1,
            _ => {}
        }
        c == ',' && depth == 0 && !quoted
    };
    list.split(separates).collect()
}

fn member(text: &str, depth: usize) -> Result<(String, Type), String> {
    static MEMBER: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?s)^\s*(?:`((?:[^`]|``)+)`|([\w$]+)\s)(.+)$").expect("a valid regex"));
    let (_, [name, of_type]) = MEMBER
        .captures(text)
        .ok_or_else(|| format!("{:?} is no member of a ROW. Write a name and a type, as in ROW<id INT>", text.trim()))?
        .extract();
    Ok((name.replace("``", "`"), parse(of_type, depth)?))
}

/// The text is in upper case, with single spaces.
fn scalar(text: &str) -> Result<Type, String> {
    static SCALAR: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^([A-Z_ ]+?) ?(?:\( ?([0-9]{1,10}) ?(?:, ?([0-9]{1,4}) ?)?\))?( [A-Z ]+)?$")
            .expect("a valid regex")
    });
    let unknown = || format!("unknown type {text:?}. The types are {DECLARABLE}");
    let parts = SCALAR.captures(text).ok_or_else(unknown)?;
    let number = |group| parts.get(group).and_then(|digits| digits.as_str().parse::<usize>().ok());
    let second_digits = || match number(2) {
        Some(10..) => Err(format!("{text} is finer than nanoseconds. Use a precision of 0 to 9")),
        digits => Ok(digits.map(|digits| digits as u8)),
    };
    Ok(match format!("{}{}", &parts[1], parts.get(4).map_or("", |suffix| suffix.as_str())).as_str() {
        "BOOLEAN" => Type::Boolean,
        "TINYINT" => Type::Integer(Width::Tiny),
        "SMALLINT" => Type::Integer(Width::Small),
        "INT" | "INTEGER" => Type::Integer(Width::Int),
        "BIGINT" => Type::Integer(Width::Big),
        "BIGINT UNSIGNED" => Type::UnsignedBigint,
        "FLOAT" => Type::Float,
        "DOUBLE" | "DOUBLE PRECISION" => Type::Double,
        "DECIMAL" | "DEC" | "NUMERIC" => match (number(2).unwrap_or(10), number(3).unwrap_or(0)) {
            (precision @ 1..=1000, scale) if scale <= precision => Type::Decimal { precision, scale: scale as i64 },
            _ => return Err(format!("{text} needs a precision of 1 to 1000, and a scale no greater")),
        },
        "STRING" | "VARCHAR" | "CHAR" => Type::String,
        "BYTES" | "VARBINARY" | "BINARY" => Type::Bytes,
        "DATE" => Type::Date,
        "TIME" | "TIME WITHOUT TIME ZONE" => Type::Time(second_digits()?),
        "TIMESTAMP" | "TIMESTAMP WITHOUT TIME ZONE" => Type::Timestamp(second_digits()?),
        "TIMESTAMP_LTZ" | "TIMESTAMP WITH LOCAL TIME ZONE" => Type::Instant(second_digits()?),
        "TIME WITH TIME ZONE" => Type::ZonedTime,
        "INTERVAL" => Type::Interval(second_digits()?.unwrap_or(6)),
        "BIT" => Type::Bits(number(2).ok_or("BIT needs a length, as in BIT(10)")?),
        _ => return Err(unknown()),
    })
}
