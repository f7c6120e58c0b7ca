//! The precision and scale that Flink gives to a decimal result.

use super::{Operator, Type, Width};
use crate::limits::DECIMAL_DIGITS;

/// The greatest precision that Flink has.
pub(super) const FLINK_DIGITS: i64 = 38;
/// A quotient has this scale at least, and no scale is cut below it.
const LEAST_SCALE: i64 = 6;
/// SQL's default precision, which stands in for a divisor's unknown one.
const DEFAULT_DIGITS: i64 = 10;

/// The digits on each side of the point.
#[derive(Clone, Copy)]
pub(super) struct Shape {
    /// `None` where no precision is known, or it is beyond Flink's. Nothing is then cut to fit.
    pub(super) whole: Option<i64>,
    pub(super) scale: i64,
}

impl Shape {
    pub(super) fn of(of_type: &Type) -> Option<Shape> {
        let (precision, scale) = match *of_type {
            Type::Integer(Width::Tiny) => (3, 0),
            Type::Integer(Width::Small) => (5, 0),
            Type::Integer(Width::Int) => (10, 0),
            Type::Integer(Width::Big) => (19, 0),
            Type::UnsignedBigint => (20, 0),
            Type::Decimal { precision, scale } => (precision as i64, scale.max(0)),
            _ => return None,
        };
        Some(Shape { whole: (precision <= FLINK_DIGITS).then_some(precision - scale), scale })
    }

    pub(super) fn precision(self) -> usize {
        self.whole.map_or(DECIMAL_DIGITS, |whole| (whole + self.scale).max(1) as usize)
    }

    /// Holds the whole digits of both, and as much of the finer fraction as is left.
    pub(super) fn common(self, other: Shape) -> Shape {
        let whole = self.whole.zip(other.whole).map(|(a, b)| a.max(b));
        Shape { whole, scale: self.scale.max(other.scale) }.cut(0)
    }

    pub(super) fn combine(self, operator: Operator, other: Shape) -> Shape {
        let (wholes, finer) = (self.whole.zip(other.whole), self.scale.max(other.scale));
        let (whole, scale) = match operator {
            Operator::Add | Operator::Subtract => (wholes.map(|(a, b)| a.max(b) + 1), finer),
            Operator::Multiply => (wholes.map(|(a, b)| a + b + 1), self.scale + other.scale),
            Operator::Divide => {
                let divisor_digits = other.whole.map_or(DEFAULT_DIGITS, |whole| whole + other.scale);
                (wholes.map(|(a, _)| a + other.scale), LEAST_SCALE.max(self.scale + divisor_digits + 1))
            }
            Operator::Remainder if finer == 0 => return other,
            Operator::Remainder => (wholes.map(|(a, b)| a.min(b)), finer),
        };
        Shape { whole, scale }.cut(LEAST_SCALE)
    }

    /// Where there are too many digits, the fraction gives way first.
    fn cut(self, least_scale: i64) -> Shape {
        let Some(whole) = self.whole else { return Shape { scale: self.scale.min(DECIMAL_DIGITS as i64), ..self } };
        let scale = self.scale.min(least_scale.max(FLINK_DIGITS - whole));
        Shape { whole: Some(whole.min(FLINK_DIGITS - scale)), scale }
    }
}

impl From<Shape> for Type {
    fn from(shape: Shape) -> Type {
        Type::Decimal { precision: shape.precision(), scale: shape.scale }
    }
}

impl Type {
    /// The type of `self operator other`.
    pub(crate) fn combine(self, operator: Operator, other: Type) -> Type {
        match (Shape::of(&self).zip(Shape::of(&other)), &self, &other) {
            _ if !self.is_numeric() || !other.is_numeric() => Type::Unknown,
            (Some((a, _)), _, Type::Integer(_)) if operator == Operator::Remainder && a.scale == 0 => other,
            (None, ..) | (_, Type::Integer(_), Type::Integer(_)) => self.leading(other),
            (Some((a, b)), ..) => a.combine(operator, b).into(),
        }
    }

    /// The type after rounding to a constant number of digits. Rounding up may need one more whole digit.
    pub(crate) fn rounded(self, digits: i64) -> Type {
        match (&self, Shape::of(&self)) {
            (Type::Decimal { .. }, Some(Shape { whole, scale })) if digits < scale => {
                Shape { whole: whole.map(|whole| whole + 1), scale: digits.max(0) }.cut(0).into()
            }
            _ => self,
        }
    }
}
