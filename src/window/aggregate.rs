//! Aggregates whose result does not depend on the order of the records, with Flink's result types.

use std::cmp::Ordering;

use bigdecimal::{BigDecimal, RoundingMode};

use crate::bad_record::{BadRecord, Result};
use crate::expr::Expression;
use crate::value::{Type, Value, Width};

#[derive(Debug)]
pub struct Aggregate {
    pub slot: usize,
    pub function: Function,
    /// `None` for `COUNT(*)`.
    pub argument: Option<Expression>,
    pub filter: Option<Expression>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Function {
    Count,
    CountDistinct,
    Sum,
    Avg,
    Min,
    Max,
}

#[derive(Clone)]
pub(super) enum Accumulator {
    Count(i64),
    Distinct(Box<foldhash::HashSet<Box<[u8]>>>),
    Sum(Box<Sum>),
    Extreme(Box<Value<'static>>),
}

/// Floats are summed by their decimal digits, since adding them as they are depends on the order.
#[derive(Clone, Default)]
pub(super) struct Sum {
    count: i64,
    integers: i128,
    decimals: BigDecimal,
    non_finite: f64,
}

/// The value without its record. A number of no known type becomes an integer or a decimal.
pub(super) fn owned(value: Value<'_>) -> Result<Value<'static>> {
    Ok(match value {
        Value::Number(digits) if let Ok(number) = digits.parse() => Value::Integer(number, Width::Big),
        Value::Number(_) => return owned(value.cast(&Type::VariableDecimal)?),
        Value::String(text) => Value::String(text.into_owned().into()),
        Value::Bytes(bytes) => Value::Bytes(bytes.into_owned().into()),
        Value::Null => Value::Null,
        Value::Boolean(truth) => Value::Boolean(truth),
        Value::Integer(number, width) => Value::Integer(number, width),
        Value::Float(number) => Value::Float(number),
        Value::Double(number) => Value::Double(number),
        Value::Decimal(number) => Value::Decimal(number),
        Value::NonFiniteDecimal(number) => Value::NonFiniteDecimal(number),
        Value::Date(days) => Value::Date(days),
        Value::Time(nanos, digits) => Value::Time(nanos, digits),
        Value::Timestamp(nanos, digits) => Value::Timestamp(nanos, digits),
        Value::Instant(nanos, digits) => Value::Instant(nanos, digits),
        Value::Nested(json) => Value::Nested(json),
    })
}

pub(super) fn heap_size(value: &Value<'_>) -> usize {
    match value {
        Value::String(text) => text.len() + 16,
        Value::Bytes(bytes) => bytes.len() + 16,
        Value::Nested(json) => json.len() + 16,
        Value::Decimal(_) => 32,
        _ => 0,
    }
}

impl Function {
    /// What a record contributes. All that can fail is done here, where the record is still at hand.
    pub(super) fn input(self, value: Value<'_>) -> Result<Value<'static>> {
        match (self, value) {
            (_, Value::Null) => Ok(Value::Null),
            (Function::Count, _) => Ok(Value::Boolean(true)),
            (Function::CountDistinct, value) => {
                let mut text = Vec::new();
                value.write_text(&mut text);
                Ok(Value::Bytes(text.into()))
            }
            (Function::Min | Function::Max, value) => owned(value),
            (_, value) => match owned(value)? {
                Value::Float(number) if !number.is_finite() => Ok(Value::NonFiniteDecimal(number.into())),
                Value::Double(number) if !number.is_finite() => Ok(Value::NonFiniteDecimal(number)),
                integer @ Value::Integer(..) => Ok(integer),
                other => other.cast(&Type::VariableDecimal),
            },
        }
    }

    /// With its size.
    pub(super) fn start(self) -> (Accumulator, usize) {
        let (accumulator, boxed) = match self {
            Function::Count => (Accumulator::Count(0), 0),
            Function::CountDistinct => (Accumulator::Distinct(Box::default()), 128),
            Function::Sum | Function::Avg => (Accumulator::Sum(Box::default()), size_of::<Sum>() + 16),
            Function::Min | Function::Max => (Accumulator::Extreme(Box::new(Value::Null)), size_of::<Value<'_>>()),
        };
        (accumulator, size_of::<Accumulator>() + boxed)
    }

    /// Returns the bytes by which the accumulator has grown.
    #[inline]
    pub(super) fn add(self, accumulator: &mut Accumulator, input: Value<'static>) -> usize {
        match (accumulator, input) {
            (_, Value::Null) => {}
            (Accumulator::Count(count), _) => *count += 1,
            (Accumulator::Distinct(seen), Value::Bytes(text)) => {
                let size = text.len() + 48;
                return if seen.insert(text.into_owned().into()) { size } else { 0 };
            }
            (Accumulator::Sum(sum), input) => {
                sum.count += 1;
                match input {
                    Value::Integer(number, _) => sum.integers += i128::from(number),
                    Value::Decimal(number) => sum.decimals += number,
                    Value::NonFiniteDecimal(number) => sum.non_finite += number,
                    _ => unreachable!("`input` gives numbers"),
                }
            }
            (Accumulator::Extreme(best), input) => {
                let wanted = if self == Function::Min { Ordering::Less } else { Ordering::Greater };
                if best.is_null() || total_order(&input, best) == wanted {
                    let growth = heap_size(&input).saturating_sub(heap_size(best));
                    **best = input;
                    return growth;
                }
            }
            (Accumulator::Distinct(_), _) => unreachable!("`input` gives bytes"),
        }
        0
    }

    pub(super) fn merge(self, into: &mut Accumulator, other: &Accumulator) {
        match (&mut *into, other) {
            (Accumulator::Count(count), Accumulator::Count(more)) => *count += more,
            (Accumulator::Distinct(seen), Accumulator::Distinct(more)) => seen.extend(more.iter().cloned()),
            (Accumulator::Sum(sum), Accumulator::Sum(more)) => {
                sum.count += more.count;
                sum.integers += more.integers;
                sum.decimals += &more.decimals;
                sum.non_finite += more.non_finite;
            }
            (_, Accumulator::Extreme(best)) => drop(self.add(into, (**best).clone())),
            _ => unreachable!("both are this function's"),
        }
    }

    /// `may_widen` lets a sum outgrow its argument's type, where the stored bytes do not show the type.
    pub(super) fn result(
        self,
        accumulator: &Accumulator,
        argument: &Type,
        may_widen: bool,
    ) -> Result<(Value<'static>, Type)> {
        let count = |count: i64| Ok((Value::Integer(count, Width::Big), Type::Integer(Width::Big)));
        let sum = match accumulator {
            Accumulator::Count(number) => return count(*number),
            Accumulator::Distinct(seen) => return count(seen.len() as i64),
            Accumulator::Extreme(best) => return Ok(((**best).clone(), argument.clone())),
            Accumulator::Sum(sum) => sum,
        };
        let total = &sum.decimals + BigDecimal::from(sum.integers);
        let least_scale = if self == Function::Avg { 6 } else { 0 };
        let of_type = match argument {
            Type::Integer(_) | Type::Float | Type::Double => argument.clone(),
            Type::Decimal { precision, scale } => {
                Type::Decimal { precision: 38.max(*precision), scale: least_scale.max(*scale) }
            }
            _ => Type::VariableDecimal,
        };
        let exact = match self {
            _ if sum.count == 0 => Value::Null,
            _ if sum.non_finite != 0.0 => Value::NonFiniteDecimal(sum.non_finite),
            Function::Avg if of_type == Type::VariableDecimal => {
                let scale = total.fractional_digit_count().max(least_scale);
                Value::Decimal((total / sum.count).with_scale_round(scale, RoundingMode::HalfUp))
            }
            Function::Avg => Value::Decimal(total / BigDecimal::from(sum.count)),
            _ => Value::Decimal(total),
        };
        match exact.clone().cast(&of_type) {
            Ok(value) => Ok((value, of_type)),
            Err(_) if may_widen => Ok((exact, Type::VariableDecimal)),
            Err(_) => {
                Err(BadRecord::new(format!("a sum does not fit {of_type}"), "CAST its argument to BIGINT or DECIMAL"))
            }
        }
    }
}

/// SQL's order, completed by the text where it has none, as for NaN.
fn total_order(a: &Value<'static>, b: &Value<'static>) -> Ordering {
    a.clone().compare(b.clone()).ok().flatten().unwrap_or_else(|| {
        let [mut first, mut second] = [Vec::new(), Vec::new()];
        a.write_text(&mut first);
        b.write_text(&mut second);
        first.cmp(&second)
    })
}
