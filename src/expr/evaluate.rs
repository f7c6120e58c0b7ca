//! An expression's value and type for one record.

use std::cmp::Ordering;

use jiff::tz::TimeZone;

use super::{Comparison, Meta, Node, Scope};
use crate::bad_record::Result;
use crate::value::{Type, Value, Width};

#[derive(Clone, Copy)]
pub(super) struct Context<'a, 's> {
    pub(super) scope: &'s dyn Scope<'a>,
    pub(super) zone: &'s TimeZone,
}

/// The type of the field in a slot: a record's, or at load the declared one.
pub(super) type FieldTypes<'s> = &'s dyn Fn(usize) -> Type;

impl Node {
    pub(super) fn evaluate<'a>(&'a self, context: Context<'a, '_>) -> Result<Value<'a>> {
        match self {
            Node::Null => Ok(Value::Null),
            Node::Literal(Value::String(text), _) => Ok(Value::String(text.as_ref().into())),
            Node::Literal(value, _) => Ok(value.clone()),
            Node::Field(slot) => context.scope.field(*slot),
            Node::Meta(meta) => Ok(context.scope.meta(*meta)),
            Node::Cast(inner, to) => inner.evaluate(context)?.cast_in(to, context.zone),
            Node::TryCast(inner, to) => Ok(inner.evaluate(context)?.cast_in(to, context.zone).unwrap_or(Value::Null)),
            Node::Call(call) => call.evaluate(context),
            Node::Compare(..) | Node::Connect { .. } | Node::Not(_) | Node::IsNull(_) | Node::Is(..) => {
                Ok(self.truth(context)?.map_or(Value::Null, Value::Boolean))
            }
        }
    }

    /// SQL's three values, with `None` for unknown.
    pub(super) fn truth<'a>(&'a self, context: Context<'a, '_>) -> Result<Option<bool>> {
        Ok(match self {
            Node::Compare(comparison, sides) => {
                let (left, right) = (sides[0].evaluate(context)?, sides[1].evaluate(context)?);
                if left.is_null() || right.is_null() {
                    matches!(comparison, Comparison::Distinct).then(|| left.is_null() != right.is_null())
                } else {
                    Some(comparison.accepts(left.compare_in(right, context.zone)?))
                }
            }
            Node::Connect { decisive, operands } => {
                let mut result = Some(!decisive);
                for operand in operands {
                    match operand.truth(context)? {
                        Some(truth) if truth == *decisive => return Ok(Some(truth)),
                        Some(_) => {}
                        None => result = None,
                    }
                }
                result
            }
            Node::Not(inner) => inner.truth(context)?.map(|truth| !truth),
            Node::IsNull(inner) => Some(inner.evaluate(context)?.is_null()),
            Node::Is(truth, inner) => Some(inner.truth(context)? == Some(*truth)),
            other => match other.evaluate(context)?.cast(&Type::Boolean)? {
                Value::Boolean(truth) => Some(truth),
                _ => None,
            },
        })
    }

    pub(super) fn type_in(&self, fields: FieldTypes<'_>) -> Type {
        match self {
            Node::Null => Type::Unknown,
            Node::Literal(_, of_type) | Node::Cast(_, of_type) | Node::TryCast(_, of_type) => of_type.clone(),
            Node::Field(slot) => fields(*slot),
            Node::Meta(Meta::Op | Meta::Topic) => Type::String,
            Node::Meta(Meta::SourceTime) => Type::Instant(Some(3)),
            Node::Meta(Meta::Partition) => Type::Integer(Width::Int),
            Node::Meta(Meta::Offset) => Type::Integer(Width::Big),
            Node::Call(call) => call.type_in(fields),
            Node::Compare(..) | Node::Connect { .. } | Node::Not(_) | Node::IsNull(_) | Node::Is(..) => Type::Boolean,
        }
    }
}

impl Comparison {
    /// NaN has no order, and differs from everything.
    fn accepts(self, order: Option<Ordering>) -> bool {
        match self {
            Comparison::Equal => order.is_some_and(Ordering::is_eq),
            Comparison::NotEqual | Comparison::Distinct => order.is_none_or(Ordering::is_ne),
            Comparison::Less => order.is_some_and(Ordering::is_lt),
            Comparison::AtMost => order.is_some_and(Ordering::is_le),
            Comparison::Greater => order.is_some_and(Ordering::is_gt),
            Comparison::AtLeast => order.is_some_and(Ordering::is_ge),
        }
    }
}
