//! The types of values, whether a schema names them or a user declares them in SQL.

use std::fmt;
use std::sync::Arc;

use itertools::Itertools;

use super::precision::Shape;
use crate::limits;

/// An integer's size in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Width {
    Tiny = 1,
    Small = 2,
    Int = 4,
    Big = 8,
}

impl Width {
    #[inline]
    pub(super) fn holds(self, number: i64) -> bool {
        self.wrap(number) == number
    }

    /// Drops the high bits, as Java's narrowing does.
    #[inline]
    pub(crate) fn wrap(self, number: i64) -> i64 {
        let spare_bits = 64 - 8 * self as u32;
        number << spare_bits >> spare_bits
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Type {
    /// No schema and no declaration: the value stays as it came.
    Unknown,
    Boolean,
    Integer(Width),
    /// MySQL's BIGINT UNSIGNED, which Debezium wraps into a signed long.
    UnsignedBigint,
    Float,
    Double,
    Decimal {
        precision: usize,
        scale: i64,
    },
    /// Each value brings its own scale.
    VariableDecimal,
    String,
    Bytes,
    Date,
    /// With the digits of a second, if stated. They give an epoch number its unit.
    Time(Option<u8>),
    Timestamp(Option<u8>),
    Instant(Option<u8>),
    ZonedTime,
    Interval(u8),
    Bits(usize),
    Array(Arc<Type>),
    Map(Arc<(Type, Type)>),
    Struct(Arc<Members>),
}

/// A struct's members.
#[derive(Debug, PartialEq)]
pub struct Members {
    ordered: Vec<(String, Type)>,
    positions: foldhash::HashMap<String, usize>,
    /// A schema's names come from records, so only a user's are printed.
    declared: bool,
}

impl Members {
    pub fn new(ordered: Vec<(String, Type)>) -> Self {
        let positions = ordered.iter().enumerate().map(|(position, member)| (member.0.clone(), position)).collect();
        Self { ordered, positions, declared: false }
    }

    pub(super) fn declared(ordered: Vec<(String, Type)>) -> Self {
        Self { declared: true, ..Self::new(ordered) }
    }

    /// Values nearly always come in their schema's order, so `likely_position` saves the hashing.
    #[inline]
    pub fn find(&self, name: &str, likely_position: usize) -> Option<&Type> {
        match self.ordered.get(likely_position) {
            Some((found, member)) if found == name => Some(member),
            _ => self.positions.get(name).map(|&position| &self.ordered[position].1),
        }
    }
}

impl Type {
    /// The type that holds the values of both, as for the arguments of COALESCE.
    pub fn common(self, other: Type) -> Type {
        use Type::*;
        // Where a precision is not stated, any digit may be in use.
        let finer = |a: Option<u8>, b: Option<u8>| if a == b { a } else { a.or(Some(9)).max(b.or(Some(9))) };
        match (self, other) {
            (Unknown, _) | (_, Unknown) => Unknown,
            (Integer(a), Integer(b)) => Integer(a.max(b)),
            (a @ (Decimal { .. } | Integer(_)), b @ (Decimal { .. } | Integer(_)))
                if let Some((a, b)) = Shape::of(&a).zip(Shape::of(&b)) =>
            {
                a.common(b).into()
            }
            (Float, Integer(_)) | (Integer(_), Float) => Float,
            (Time(a), Time(b)) => Time(finer(a, b)),
            (Timestamp(a), Timestamp(b)) => Timestamp(finer(a, b)),
            (Timestamp(a) | Instant(a), Timestamp(b) | Instant(b)) => Instant(finer(a, b)),
            (a, b) if a == b => a,
            (Struct(a), Struct(b)) if a.ordered == b.ordered => Struct(a),
            (Float | Double, b) | (b, Float | Double) if b.is_numeric() => Double,
            (a, b) if a.is_numeric() && b.is_numeric() => VariableDecimal,
            (Date, time @ (Timestamp(_) | Instant(_))) | (time @ (Timestamp(_) | Instant(_)), Date) => time,
            (String, time) | (time, String) if time.is_temporal() => time,
            _ => String,
        }
    }

    /// As `common`, for CASE and arithmetic. There Flink lets the first of two floats or timestamps decide.
    pub(crate) fn leading(self, other: Type) -> Type {
        use Type::*;
        match (&self, &other) {
            (Float, Double) | (Timestamp(_) | Instant(_), Timestamp(_) | Instant(_)) => self,
            _ => self.common(other),
        }
    }

    /// A decimal whose precision is not checked.
    pub fn decimal(scale: i64) -> Type {
        Type::Decimal { precision: limits::DECIMAL_DIGITS, scale }
    }

    pub(crate) fn is_numeric(&self) -> bool {
        use Type::*;
        matches!(self, Integer(_) | UnsignedBigint | Float | Double | Decimal { .. } | VariableDecimal)
    }

    pub(crate) fn is_temporal(&self) -> bool {
        matches!(self, Type::Date | Type::Time(_) | Type::Timestamp(_) | Type::Instant(_))
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, digits) = match self {
            Type::Unknown => ("an undeclared type", &None),
            Type::Boolean => ("BOOLEAN", &None),
            Type::Integer(Width::Tiny) => ("TINYINT", &None),
            Type::Integer(Width::Small) => ("SMALLINT", &None),
            Type::Integer(Width::Int) => ("INT", &None),
            Type::Integer(Width::Big) => ("BIGINT", &None),
            Type::UnsignedBigint => ("BIGINT UNSIGNED", &None),
            Type::Float => ("FLOAT", &None),
            Type::Double => ("DOUBLE", &None),
            Type::Decimal { precision: limits::DECIMAL_DIGITS, .. } | Type::VariableDecimal => ("DECIMAL", &None),
            Type::Decimal { precision, scale } => return write!(f, "DECIMAL({precision},{scale})"),
            Type::String => ("STRING", &None),
            Type::Bytes => ("BYTES", &None),
            Type::Date => ("DATE", &None),
            Type::Time(digits) => ("TIME", digits),
            Type::Timestamp(digits) => ("TIMESTAMP", digits),
            Type::Instant(digits) => ("TIMESTAMP_LTZ", digits),
            Type::ZonedTime => ("TIME WITH TIME ZONE", &None),
            Type::Interval(digits) => return write!(f, "INTERVAL({digits})"),
            Type::Bits(length) => return write!(f, "BIT({length})"),
            Type::Array(element) => return write!(f, "ARRAY<{element}>"),
            Type::Map(pair) => return write!(f, "MAP<{},{}>", pair.0, pair.1),
            Type::Struct(members) if members.declared => {
                let member = |(name, of_type): &(String, Type)| format!("`{}` {of_type}", name.replace('`', "``"));
                return write!(f, "ROW<{}>", members.ordered.iter().map(member).format(","));
            }
            Type::Struct(_) => ("ROW", &None),
        };
        f.write_str(name)?;
        digits.map_or(Ok(()), |digits| write!(f, "({digits})"))
    }
}
