//! Constants, with the types that Flink gives them.

use bigdecimal::ToPrimitive;
use sqlparser::ast::{self, DateTimeField};

use super::Node;
use crate::value::{Type, Value, Width};

type Result<T> = std::result::Result<T, String>;

pub(super) fn plain(literal: &ast::Value) -> Result<Node> {
    match literal {
        ast::Value::Number(digits, _) => number(digits),
        ast::Value::Null => Ok(Node::Null),
        ast::Value::Boolean(truth) => Ok(Node::Literal(Value::Boolean(*truth), Type::Boolean)),
        ast::Value::SingleQuotedString(text) => Ok(string(text)),
        _ => Err("this kind of literal is not supported".into()),
    }
}

pub(super) fn string(text: &str) -> Node {
    Node::Literal(Value::String(text.to_owned().into()), Type::String)
}

pub(super) fn integer(number: i64) -> Node {
    let width = if i32::try_from(number).is_ok() { Width::Int } else { Width::Big };
    Node::Literal(Value::Integer(number, width), Type::Integer(width))
}

/// The narrowest of INT and BIGINT; a DECIMAL with a point; a DOUBLE with an exponent.
pub(super) fn number(digits: &str) -> Result<Node> {
    let of_type = match digits.parse() {
        Ok(whole) => return Ok(integer(whole)),
        Err(_) if digits.contains(['e', 'E']) => Type::Double,
        Err(_) => {
            let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
            let precision = whole.trim_start_matches('-').len() + fraction.len();
            Type::Decimal { precision, scale: fraction.len() as i64 }
        }
    };
    of_text(digits, of_type).ok_or_else(|| "this number is out of range".into())
}

/// As in `DATE '2024-01-15'`. The digits of the fraction give the precision.
pub(super) fn typed(literal: &ast::TypedString) -> Result<Node> {
    let ast::Value::SingleQuotedString(text) = &literal.value.value else {
        return Err("write the value in 'single quotes'".into());
    };
    let fraction = text.split_once('.').map_or("", |parts| parts.1);
    let digits = fraction.bytes().take_while(u8::is_ascii_digit).take(9).count() as u8;
    let (of_type, example) = match literal.data_type.to_string().parse() {
        Ok(Type::Date) => (Type::Date, "2024-01-15"),
        Ok(Type::Time(stated)) => (Type::Time(stated.or(Some(digits))), "12:34:56"),
        Ok(Type::Timestamp(stated)) => (Type::Timestamp(stated.or(Some(digits))), "2024-01-15 12:34:56"),
        _ => return Err("only DATE, TIME and TIMESTAMP have such literals. Use CAST".into()),
    };
    of_text(text, of_type).ok_or_else(|| format!("this is no valid {}. An example is '{example}'", literal.data_type))
}

fn of_text(text: &str, of_type: Type) -> Option<Node> {
    Some(Node::Literal(Value::String(text.to_owned().into()).cast(&of_type).ok()?, of_type))
}

/// In milliseconds, which is all that Flink keeps.
pub(super) fn interval(interval: &ast::Interval) -> Result<i64> {
    let unit: i64 = match (&interval.leading_field, &interval.last_field) {
        (Some(DateTimeField::Second | DateTimeField::Seconds), None) => 1000,
        (Some(DateTimeField::Minute | DateTimeField::Minutes), None) => 60_000,
        (Some(DateTimeField::Hour | DateTimeField::Hours), None) => 3_600_000,
        (Some(DateTimeField::Day | DateTimeField::Days), None) => 86_400_000,
        _ => return Err("an INTERVAL has one unit: SECOND, MINUTE, HOUR or DAY".into()),
    };
    let millis = || {
        let ast::Expr::Value(literal) = &*interval.value else { return None };
        let amount = Value::String(literal.value.clone().into_string()?.into()).into_decimal().ok()??;
        (unit == 1000 || amount.is_integer()).then(|| (amount * unit).with_scale(0).to_i64())?
    };
    millis().ok_or_else(|| "an INTERVAL needs a whole number in quotes, as in INTERVAL '8' HOUR".into())
}
