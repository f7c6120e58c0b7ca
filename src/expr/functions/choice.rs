//! Functions that choose among their arguments, and evaluate only those that they need.

use super::Kind::{Any, Condition};
use super::{Arguments, Function, LIKE_THE_FIRST, Outcome, Returns, Stop};
use crate::expr::Node;
use crate::expr::evaluate::FieldTypes;
use crate::value::{Type, Value};

const OF_ALL: Returns = Returns::Derived(|arguments, fields| merged_type(arguments.iter(), fields, Type::common));
const OF_THE_BRANCHES: Returns = Returns::Derived(|arguments, fields| {
    merged_type(arguments.chunks(2).filter_map(|branch| branch.last()), fields, Type::leading)
});

pub(super) static FUNCTIONS: &[Function] = &[
    Function::new("COALESCE", &[Any], OF_ALL, coalesce).last_repeated(),
    Function::new("IFNULL", &[Any, Any], OF_ALL, coalesce),
    Function::new("IF", &[Condition, Any, Any], OF_THE_BRANCHES, case),
    Function::new("NULLIF", &[Any, Any], LIKE_THE_FIRST, null_if),
];

/// Takes pairs of a condition and a result, and then the result for all else.
pub(in crate::expr) static CASE: Function = Function::new("CASE", &[Any], OF_THE_BRANCHES, case).last_repeated();

fn merged_type<'n>(
    choices: impl Iterator<Item = &'n Node>,
    fields: FieldTypes<'_>,
    merge: fn(Type, Type) -> Type,
) -> Type {
    let typed = choices.filter(|choice| !matches!(choice, Node::Null));
    typed.map(|choice| choice.type_in(fields)).reduce(merge).unwrap_or(Type::Unknown)
}

fn chosen<'a>(arguments: &Arguments<'a, '_>, position: usize) -> Outcome<Value<'a>> {
    Ok(arguments.value(position)?.cast_in(&arguments.result_type(), arguments.zone())?)
}

fn coalesce<'a>(arguments: &Arguments<'a, '_>) -> Outcome<Value<'a>> {
    let mut choices = (0..arguments.count()).map(|position| chosen(arguments, position));
    choices.find(|choice| !matches!(choice, Err(Stop::Null))).unwrap_or(Err(Stop::Null))
}

fn case<'a>(arguments: &Arguments<'a, '_>) -> Outcome<Value<'a>> {
    let otherwise = arguments.count() - 1;
    for condition in (0..otherwise).step_by(2) {
        if arguments.holds(condition)? {
            return chosen(arguments, condition + 1);
        }
    }
    chosen(arguments, otherwise)
}

fn null_if<'a>(arguments: &Arguments<'a, '_>) -> Outcome<Value<'a>> {
    let (value, other) = (arguments.value(0)?, arguments.nullable(1)?);
    let equal =
        !other.is_null() && value.clone().compare_in(other, arguments.zone())?.is_some_and(|order| order.is_eq());
    Ok(if equal { Value::Null } else { value })
}
