//! Arithmetic on values that are not null: Java's for integers and floats, and Flink's for decimals.

use std::num::NonZeroU64;
use std::ops::{Add, Div, Mul, Rem, Sub};

use bigdecimal::{BigDecimal, RoundingMode, Zero};

use super::cast::unfit;
use super::precision::{FLINK_DIGITS, Shape};
use super::{Type, Value, Width, decimal};
use crate::bad_record::{BadRecord, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

impl Value<'_> {
    /// An integer, float, double or decimal. An untyped number is a BIGINT, a DOUBLE with an exponent, or a DECIMAL.
    pub(crate) fn into_number(self) -> Result<Value<'static>> {
        let number = match self {
            Value::Number(digits) if let Ok(whole) = digits.parse() => Some(Value::Integer(whole, Width::Big)),
            Value::Number(digits) if digits.contains(['e', 'E']) => self.to_float().map(Value::Double),
            Value::Number(digits) => decimal::parse(digits)?.map(Value::Decimal),
            Value::Integer(..) | Value::Float(_) | Value::Double(_) | Value::Decimal(_) => return self.into_owned(),
            _ => None,
        };
        number.ok_or_else(|| {
            BadRecord::new(
                format!("cannot calculate with {}", self.kind()),
                "declare the field as a number in `types`, or CAST it",
            )
        })
    }

    /// Only decimals need the operands' types, which cost more to find than the rest.
    pub(crate) fn calculate(
        self,
        operator: Operator,
        other: Value<'_>,
        types: impl FnOnce() -> [Type; 2],
    ) -> Result<Value<'static>> {
        use Value::{Double, Float, Integer};
        Ok(match (self.into_number()?, other.into_number()?) {
            (Integer(a, a_width), Integer(b, b_width)) => {
                let width = if operator == Operator::Remainder { b_width } else { a_width.max(b_width) };
                Integer(width.wrap(operator.on_integers(a, b)?), width)
            }
            (Float(a), Float(b)) => Float(operator.on_floats(a, b)),
            (Float(a), Double(b)) => Float(operator.on_floats(a, b as f32)),
            (Float(a), Integer(b, _)) => Float(operator.on_floats(a, b as f32)),
            (Integer(a, _), Float(b)) => Float(operator.on_floats(a as f32, b)),
            (a @ (Float(_) | Double(_)), b) | (a, b @ (Float(_) | Double(_))) => {
                Double(operator.on_floats(a.to_double()?, b.to_double()?))
            }
            (a, b) => operator.on_decimals(a, b, types())?,
        })
    }

    fn to_double(&self) -> Result<f64> {
        match *self {
            Value::Double(number) => Ok(number),
            Value::Float(number) => Ok(number.into()),
            Value::Integer(number, _) => Ok(number as f64),
            _ => self.to_float().ok_or_else(|| unfit(self.kind(), &Type::Double)),
        }
    }

    /// An exact number's digits, and the shape of its type or else its own.
    fn into_shaped(self, of_type: &Type) -> Result<(BigDecimal, Shape)> {
        let shape = match self {
            Value::Integer(_, width) => Shape::of(&Type::Integer(width)),
            _ => Shape::of(of_type),
        };
        let number = self.into_decimal()?.expect("an integer or a decimal");
        let scale = number.fractional_digit_count().max(0);
        Ok((number, shape.unwrap_or(Shape { whole: None, scale })))
    }
}

impl Operator {
    fn divides(self) -> bool {
        matches!(self, Operator::Divide | Operator::Remainder)
    }

    fn on_integers(self, a: i64, b: i64) -> Result<i64> {
        Ok(match self {
            _ if self.divides() && b == 0 => return Err(division_by_zero()),
            Operator::Add => a.wrapping_add(b),
            Operator::Subtract => a.wrapping_sub(b),
            Operator::Multiply => a.wrapping_mul(b),
            Operator::Divide => a.wrapping_div(b),
            Operator::Remainder => a.wrapping_rem(b),
        })
    }

    fn on_floats<F>(self, a: F, b: F) -> F
    where
        F: Add<Output = F> + Sub<Output = F> + Mul<Output = F> + Div<Output = F> + Rem<Output = F>,
    {
        match self {
            Operator::Add => a + b,
            Operator::Subtract => a - b,
            Operator::Multiply => a * b,
            Operator::Divide => a / b,
            Operator::Remainder => a % b,
        }
    }

    fn on_decimals(self, a: Value<'_>, b: Value<'_>, [a_type, b_type]: [Type; 2]) -> Result<Value<'static>> {
        let ((a, a_shape), (b, b_shape)) = (a.into_shaped(&a_type)?, b.into_shaped(&b_type)?);
        let shape = a_shape.combine(self, b_shape);
        let exact = match self {
            _ if self.divides() && b.is_zero() => return Err(division_by_zero()),
            Operator::Add => a + b,
            Operator::Subtract => a - b,
            Operator::Multiply => a * b,
            // Flink rounds twice: to its greatest precision, and then to the scale.
            Operator::Divide if shape.whole.is_some() => {
                let digits = NonZeroU64::new(FLINK_DIGITS as u64).expect("not zero");
                decimal::divide(&a, &b, shape.scale + FLINK_DIGITS + 1)
                    .with_precision_round(digits, RoundingMode::HalfUp)
            }
            Operator::Divide => decimal::divide(&a, &b, shape.scale + 1),
            Operator::Remainder => a % b,
        };
        let precision = if shape.whole.is_some() { shape.precision() } else { usize::MAX };
        let Some(result) = decimal::fit(exact, precision, shape.scale) else { return Ok(Value::Null) };
        decimal::check(result.digits() as usize)?;
        match a_type.combine(self, b_type) {
            whole @ Type::Integer(_) => Value::Decimal(result).convert(&whole),
            _ => Ok(Value::Decimal(result)),
        }
    }
}

#[cold]
fn division_by_zero() -> BadRecord {
    BadRecord::new("division by zero", "write NULLIF(divisor, 0) to get a null instead")
}
