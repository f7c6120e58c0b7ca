//! Arithmetic and rounding.

use bigdecimal::{BigDecimal, RoundingMode, ToPrimitive};

use super::Kind::{Count, Number};
use super::{Arguments, Function, LIKE_THE_FIRST, Outcome, Returns};
use crate::expr::Node;
use crate::expr::evaluate::FieldTypes;
use crate::limits::DECIMAL_DIGITS;
use crate::value::{Operator, Type, Value};

macro_rules! arithmetic {
    ($name:literal, $operator:ident) => {
        Function::new(
            $name,
            &[Number, Number],
            Returns::Derived(|sides, fields| {
                sides[0].type_in(fields).combine(Operator::$operator, sides[1].type_in(fields))
            }),
            |arguments| calculate(arguments, Operator::$operator),
        )
    };
}

pub(in crate::expr) static ADD: Function = arithmetic!("+", Add);
pub(in crate::expr) static SUBTRACT: Function = arithmetic!("-", Subtract);
pub(in crate::expr) static MULTIPLY: Function = arithmetic!("*", Multiply);
pub(in crate::expr) static DIVIDE: Function = arithmetic!("/", Divide);
pub(in crate::expr) static REMAINDER: Function = arithmetic!("%", Remainder);
pub(in crate::expr) static NEGATIVE: Function = Function::new("-", &[Number], LIKE_THE_FIRST, negative);
pub(in crate::expr) static POSITIVE: Function =
    Function::new("+", &[Number], LIKE_THE_FIRST, |arguments| arguments.number(0));

const WHOLE: Returns = Returns::Derived(|arguments, fields| match arguments[0].type_in(fields) {
    Type::Decimal { precision, .. } => Type::Decimal { precision, scale: 0 },
    other => other,
});

pub(super) static FUNCTIONS: &[Function] = &[
    arithmetic!("MOD", Remainder),
    Function::new("ABS", &[Number], LIKE_THE_FIRST, absolute),
    Function::new("ROUND", &[Number, Count], Returns::Derived(rounded_type), round).last_optional(),
    Function::new("FLOOR", &[Number], WHOLE, |arguments| whole(arguments, f64::floor, RoundingMode::Floor)),
    Function::new("CEIL", &[Number], WHOLE, ceiling),
    Function::new("CEILING", &[Number], WHOLE, ceiling),
];

fn calculate<'a>(arguments: &Arguments<'a, '_>, operator: Operator) -> Outcome<Value<'a>> {
    let types = || [arguments.type_of(0), arguments.type_of(1)];
    Ok(arguments.value(0)?.calculate(operator, arguments.value(1)?, types)?)
}

/// Applies the function for the number's kind. `float` must be exact, since a FLOAT passes through it as a double.
fn by_kind<'a>(
    arguments: &Arguments<'a, '_>,
    integer: fn(i64) -> i64,
    float: fn(f64) -> f64,
    decimal: impl FnOnce(BigDecimal) -> BigDecimal,
) -> Outcome<Value<'a>> {
    Ok(match arguments.number(0)? {
        Value::Integer(number, width) => Value::Integer(width.wrap(integer(number)), width),
        Value::Float(number) => Value::Float(float(number.into()) as f32),
        Value::Double(number) => Value::Double(float(number)),
        Value::Decimal(number) => Value::Decimal(decimal(number)),
        other => return Err(arguments.unfit(&other)),
    })
}

fn negative<'a>(arguments: &Arguments<'a, '_>) -> Outcome<Value<'a>> {
    by_kind(arguments, i64::wrapping_neg, |number| -number, |number| -number)
}

fn absolute<'a>(arguments: &Arguments<'a, '_>) -> Outcome<Value<'a>> {
    by_kind(arguments, i64::wrapping_abs, f64::abs, |number| number.abs())
}

fn whole<'a>(arguments: &Arguments<'a, '_>, float: fn(f64) -> f64, mode: RoundingMode) -> Outcome<Value<'a>> {
    by_kind(arguments, |number| number, float, |number| number.with_scale_round(0, mode))
}

fn ceiling<'a>(arguments: &Arguments<'a, '_>) -> Outcome<Value<'a>> {
    whole(arguments, f64::ceil, RoundingMode::Ceiling)
}

fn rounded_type(arguments: &[Node], fields: FieldTypes<'_>) -> Type {
    let of_number = arguments[0].type_in(fields);
    match arguments.get(1) {
        None => of_number.rounded(0),
        Some(Node::Literal(Value::Integer(digits, _), _)) => of_number.rounded(*digits),
        Some(_) => of_number,
    }
}

/// Half away from zero. A float is rounded by the digits that it prints as a double.
fn round<'a>(arguments: &Arguments<'a, '_>) -> Outcome<Value<'a>> {
    let number = arguments.number(0)?;
    let digits = arguments.int_or(1, 0)?.max(-1 - DECIMAL_DIGITS as i64);
    let rounded = |exact: BigDecimal| {
        let scale = digits.min(exact.fractional_digit_count());
        exact.with_scale_round(scale, RoundingMode::HalfUp).with_scale(scale.max(0))
    };
    let rounded_float = |number: f64| match Value::Double(number).into_decimal()? {
        Some(exact) => Ok(Value::Decimal(rounded(exact))),
        None => Outcome::Ok(Value::Double(number)),
    };
    Ok(match number {
        Value::Integer(..) if digits >= 0 => number,
        Value::Integer(number, width) => {
            let wide = rounded(number.into()).to_i128().expect("at most one digit more than a BIGINT");
            Value::Integer(width.wrap(wide as i64), width)
        }
        Value::Float(number) => rounded_float(number.into())?.cast(&Type::Float)?,
        Value::Double(number) => rounded_float(number)?.cast(&Type::Double)?,
        // Flink gives null for a decimal that outgrows its type.
        Value::Decimal(number) => Value::Decimal(rounded(number)).cast(&arguments.result_type()).unwrap_or(Value::Null),
        other => return Err(arguments.unfit(&other)),
    })
}
