//! SQL's order between two values that are not null.

use std::cmp::Ordering;

use super::{Type, Value};
use crate::bad_record::{BadRecord, Result};

impl Value<'_> {
    /// `None` where one side is NaN. A string beside another kind of value is read as that kind.
    pub fn compare(self, other: Value<'_>) -> Result<Option<Ordering>> {
        use Value::*;
        let kinds = (self.kind(), other.kind());
        let mismatch = || {
            BadRecord::new(
                format!("cannot compare {} with {}", kinds.0, kinds.1),
                "declare the field in `types`, or CAST one side",
            )
        };
        let nanos = |value: Value<'_>, like: &Type| match value {
            // A bare epoch number has no unit to compare in.
            Number(_) | Integer(..) => Err(mismatch()),
            value => match value.convert(like).map_err(|_| mismatch())? {
                Time(nanos, _) => Ok(nanos.into()),
                Instant(nanos, _) => Ok(nanos),
                _ => Err(mismatch()),
            },
        };
        let either = |test: fn(&Value<'_>) -> bool| test(&self) || test(&other);
        Ok(Some(match (&self, &other) {
            (String(a), String(b)) => a.cmp(b),
            (Bytes(a), Bytes(b)) => a.cmp(b),
            (Integer(a, _), Integer(b, _)) => a.cmp(b),
            (Float(a), Integer(b, _)) => return Ok(a.partial_cmp(&(*b as f32))),
            (Integer(a, _), Float(b)) => return Ok((*a as f32).partial_cmp(b)),
            _ if either(|value| matches!(value, Time(..))) => {
                nanos(self, &Type::Time(Some(9)))?.cmp(&nanos(other, &Type::Time(Some(9)))?)
            }
            _ if either(|value| matches!(value, Date(_) | Timestamp(..) | Instant(..))) => {
                nanos(self, &Type::Instant(Some(9)))?.cmp(&nanos(other, &Type::Instant(Some(9)))?)
            }
            _ if either(|value| matches!(value, Boolean(_))) => {
                let truth = |value: Value<'_>| value.convert(&Type::Boolean).map(|value| value == Boolean(true));
                truth(self).map_err(|_| mismatch())?.cmp(&truth(other).map_err(|_| mismatch())?)
            }
            _ if either(|value| matches!(value, Float(_) | Double(_) | NonFiniteDecimal(_))) => {
                let (a, b) = self.to_float::<f64>().zip(other.to_float()).ok_or_else(mismatch)?;
                return Ok(a.partial_cmp(&b));
            }
            _ => {
                let (a, b) = self.into_decimal()?.zip(other.into_decimal()?).ok_or_else(mismatch)?;
                a.cmp(&b)
            }
        }))
    }
}
