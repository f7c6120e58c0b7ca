//! SQL expressions over a record, compiled once. They mean what they mean in Flink.

mod compile;
mod evaluate;
mod functions;
mod literals;
mod mistake;
mod parse;
mod patterns;
mod places;
mod slots;
pub mod tokens;

use jiff::tz::TimeZone;

use crate::bad_record::Result;
use crate::value::{Type, Value};

use evaluate::Context;
use functions::Call;
pub(crate) use parse::FlinkSql;
pub use slots::Slots;

#[derive(Debug)]
pub struct Expression {
    sql: String,
    root: Node,
    /// The slots of the fields that it reads.
    inputs: Vec<usize>,
    meta: Vec<Meta>,
    zone: TimeZone,
}

/// What describes the record rather than the row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Meta {
    Op,
    SourceTime,
    Topic,
    Partition,
    Offset,
}

/// Gives an expression its inputs. A field's type can change with the record's schema.
pub trait Scope<'a> {
    fn field(&self, slot: usize) -> Result<Value<'a>>;
    fn field_type(&self, slot: usize) -> Type;
    fn meta(&self, meta: Meta) -> Value<'a>;
}

#[derive(Debug)]
enum Node {
    Null,
    Literal(Value<'static>, Type),
    Field(usize),
    Meta(Meta),
    Cast(Box<Node>, Type),
    TryCast(Box<Node>, Type),
    Call(Box<Call>),
    Compare(Comparison, Box<[Node; 2]>),
    /// AND if `decisive` is false, OR if it is true.
    Connect {
        decisive: bool,
        operands: Vec<Node>,
    },
    Not(Box<Node>),
    IsNull(Box<Node>),
    /// IS TRUE or IS FALSE.
    Is(bool, Box<Node>),
}

#[derive(Clone, Copy, Debug)]
enum Comparison {
    Equal,
    NotEqual,
    Less,
    AtMost,
    Greater,
    AtLeast,
    /// As `NotEqual`, with null as a value like any other.
    Distinct,
}

impl Expression {
    pub fn sql(&self) -> &str {
        &self.sql
    }

    pub fn inputs(&self) -> &[usize] {
        &self.inputs
    }

    pub fn meta(&self) -> &[Meta] {
        &self.meta
    }

    #[inline]
    pub fn evaluate<'a>(&'a self, scope: &impl Scope<'a>) -> Result<Value<'a>> {
        match self.root {
            // Most columns are plain fields, and the general case cannot be inlined.
            Node::Field(slot) => scope.field(slot),
            _ => self.root.evaluate(Context { scope, zone: &self.zone }),
        }
    }

    /// Whether the condition is true. An unknown result is not.
    pub fn holds<'a>(&'a self, scope: &impl Scope<'a>) -> Result<bool> {
        Ok(self.root.truth(Context { scope, zone: &self.zone })? == Some(true))
    }

    #[inline]
    pub fn type_in<'a>(&self, scope: &impl Scope<'a>) -> Type {
        match self.root {
            Node::Field(slot) => scope.field_type(slot),
            _ => self.root.type_in(&|slot| scope.field_type(slot)),
        }
    }
}
