//! `row.name`, `map['key']` and `array[1]`.

use super::Kind::Any;
use super::{Call, Function, Returns};
use crate::expr::Node;
use crate::value::{Type, Value};

static ITEM: Function = Function::new(
    "a path",
    &[Any, Any],
    Returns::Derived(|arguments, fields| {
        item_type(&arguments[0].type_in(fields), &arguments[1]).unwrap_or(Type::Unknown)
    }),
    |arguments| Ok(arguments.value(0)?.item(arguments.value(1)?, &arguments.result_type())?),
);

/// What `key` picks out of `parent`.
pub(in crate::expr) fn item(declared: Type, parent: Node, key: Node) -> Result<Node, String> {
    match (item_type(&declared, &key), &declared) {
        (Some(_), _) => Ok(Node::Call(Box::new(Call { function: &ITEM, arguments: vec![parent, key], pattern: None }))),
        (None, Type::Array(_)) => Err("an ARRAY's elements have positions, which start at 1".into()),
        (None, Type::String) => Err("a STRING has no members. For JSON inside it, use JSON_VALUE".into()),
        (None, _) => Err(format!("{declared} has no such member")),
    }
}

/// `None` if the type has no such item.
fn item_type(parent: &Type, key: &Node) -> Option<Type> {
    match (parent, key) {
        (Type::Unknown, _) => Some(Type::Unknown),
        (Type::Array(_), Node::Literal(Value::String(_) | Value::Integer(..=0, _), _)) => None,
        (Type::Array(element), _) => Some(Type::clone(element)),
        (Type::Map(pair), _) => Some(pair.1.clone()),
        (Type::Struct(members), Node::Literal(Value::String(name), _)) => members.find(name, 0).cloned(),
        _ => None,
    }
}
