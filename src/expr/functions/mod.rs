//! Functions and operators: what each takes and gives, and a checked call of one.

mod arguments;
mod choice;
mod hash;
mod nested;
mod number;
mod search;
mod text;
mod time;

use super::Node;
use super::evaluate::{Context, FieldTypes};
use super::patterns::Pattern;
use crate::bad_record::Result;
use crate::value::{Type, Value, Width};
use arguments::{Arguments, Outcome, Stop, check_length};
pub(super) use nested::item;

/// What SQL writes with symbols or keywords instead of a name.
pub(super) mod forms {
    pub(in crate::expr) use super::choice::CASE;
    pub(in crate::expr) use super::number::{ADD, DIVIDE, MULTIPLY, NEGATIVE, POSITIVE, REMAINDER, SUBTRACT};
    pub(in crate::expr) use super::search::LIKE;
    pub(in crate::expr) use super::time::SHIFT;
}

type Body = for<'a, 's> fn(&Arguments<'a, 's>) -> Outcome<Value<'a>>;
/// Also sees the call's arguments, which may say how to read the pattern.
type PatternReader = fn(&str, &[Node]) -> std::result::Result<Pattern, String>;

#[derive(Debug)]
pub(super) struct Function {
    name: &'static str,
    parameters: &'static [Kind],
    required: usize,
    /// Whether the last parameter may be repeated.
    variadic: bool,
    returns: Returns,
    body: Body,
    /// For the second argument.
    pattern: Option<PatternReader>,
}

#[derive(Debug)]
enum Returns {
    String,
    Integer(Width),
    Derived(fn(&[Node], FieldTypes<'_>) -> Type),
}

const INT: Returns = Returns::Integer(Width::Int);
const LIKE_THE_FIRST: Returns = Returns::Derived(|arguments, fields| arguments[0].type_in(fields));

/// What a parameter takes.
#[derive(Clone, Copy, Debug)]
pub(super) enum Kind {
    /// Every value has a text, so this also stands for strings.
    Any,
    Number,
    /// A number, or what a CAST makes one of.
    Count,
    Condition,
    Time,
    TimeOrText,
    /// The digits of an epoch number's unit.
    EpochPrecision,
}

impl Kind {
    pub(super) fn check(self, taker: &str, given: &Type) -> std::result::Result<(), String> {
        let (fits, wanted) = match self {
            Kind::Any => return Ok(()),
            Kind::Number | Kind::EpochPrecision => (given.is_numeric(), "a number"),
            Kind::Count => (given.is_numeric() || *given == Type::String, "a whole number"),
            Kind::Condition => (matches!(given, Type::Boolean | Type::Integer(_) | Type::String), "a BOOLEAN"),
            Kind::Time => (given.is_temporal(), "a date, time or timestamp"),
            Kind::TimeOrText => {
                (matches!(given, Type::Date | Type::Timestamp(_) | Type::Instant(_) | Type::String), "a timestamp")
            }
        };
        if fits || *given == Type::Unknown {
            Ok(())
        } else {
            Err(format!("{taker} needs {wanted}, and this is {given}"))
        }
    }
}

impl Function {
    const fn new(name: &'static str, parameters: &'static [Kind], returns: Returns, body: Body) -> Function {
        Function { name, parameters, required: parameters.len(), variadic: false, returns, body, pattern: None }
    }

    const fn last_optional(self) -> Function {
        Function { required: self.required - 1, ..self }
    }

    const fn last_repeated(self) -> Function {
        Function { variadic: true, ..self }
    }

    const fn with_pattern(self, reader: PatternReader) -> Function {
        Function { pattern: Some(reader), ..self }
    }

    fn check_count(&self, given: usize) -> std::result::Result<(), String> {
        let (least, most) = (self.required, self.parameters.len());
        let takes = match self.variadic {
            _ if given >= least && (self.variadic || given <= most) => return Ok(()),
            true => format!("{least} or more"),
            false if least < most => format!("{least} or {most}"),
            false => least.to_string(),
        };
        Err(format!("{} does not take {given} argument(s). It takes {takes}", self.name))
    }
}

pub(super) fn find(name: &str) -> std::result::Result<&'static Function, String> {
    let all = || {
        [choice::FUNCTIONS, hash::FUNCTIONS, number::FUNCTIONS, search::FUNCTIONS, text::FUNCTIONS, time::FUNCTIONS]
            .into_iter()
            .flatten()
    };
    all().find(|function| function.name == name).ok_or_else(|| {
        let nearest = all().map(|function| (strsim::damerau_levenshtein(function.name, name), function.name)).min();
        match nearest {
            Some((..=2, nearest)) => format!("unknown function {name:?}. Did you mean {nearest}?"),
            _ => format!("unknown function {name:?}. docs/expressions.md lists the functions"),
        }
    })
}

#[derive(Debug)]
pub(super) struct Call {
    function: &'static Function,
    arguments: Vec<Node>,
    /// Where it is a constant.
    pattern: Option<Pattern>,
}

impl Call {
    /// A mistake comes with the position of the argument that has it.
    pub(super) fn checked(
        function: &'static Function,
        arguments: Vec<Node>,
        declared_type: impl Fn(&Node) -> Type,
    ) -> std::result::Result<Node, (Option<usize>, String)> {
        function.check_count(arguments.len()).map_err(|message| (None, message))?;
        for (position, (kind, argument)) in function.parameters.iter().zip(&arguments).enumerate() {
            let here = |message| (Some(position), message);
            kind.check(function.name, &declared_type(argument)).map_err(here)?;
            if let (Kind::EpochPrecision, Node::Literal(Value::Integer(digits, _), _)) = (kind, argument) {
                time::millis_in_unit(*digits).map_err(|bad| here(format!("{}: {}", bad.cause(), bad.remedy())))?;
            }
        }
        let pattern = match (function.pattern, arguments.get(1)) {
            (Some(read), Some(Node::Literal(Value::String(text), _))) => {
                Some(read(text, &arguments).map_err(|message| (Some(1), message))?)
            }
            _ => None,
        };
        Ok(Node::Call(Box::new(Call { function, arguments, pattern })))
    }

    pub(super) fn evaluate<'a>(&'a self, context: Context<'a, '_>) -> Result<Value<'a>> {
        match (self.function.body)(&Arguments { call: self, context }) {
            Ok(Value::String(text)) => check_length(text.len()).map(|()| Value::String(text)),
            Ok(value) => Ok(value),
            Err(Stop::Null) => Ok(Value::Null),
            Err(Stop::Bad(bad)) => Err(bad),
        }
    }

    pub(super) fn type_in(&self, fields: FieldTypes<'_>) -> Type {
        match self.function.returns {
            Returns::String => Type::String,
            Returns::Integer(width) => Type::Integer(width),
            Returns::Derived(derive) => derive(&self.arguments, fields),
        }
    }
}
