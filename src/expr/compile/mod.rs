//! A syntax tree to an expression.

mod calls;
mod paths;

use jiff::tz::TimeZone;
use sqlparser::ast::{
    self, BinaryOperator, CastKind, CeilFloorKind, DateTimeField, Expr as Sql, TrimWhereField, UnaryOperator,
};
use sqlparser::dialect::Dialect;

use super::functions::{self, Kind, forms};
use super::mistake::{Mistake, Result};
use super::parse::parse;
use super::places::Places;
use super::{Comparison, Expression, FlinkSql, Meta, Node, Slots, literals};
use crate::value::Type;

const SQL_BYTES: usize = 16_384;
/// The tree is walked by recursion.
const DEPTH: usize = 200;
/// IN, BETWEEN and CASE repeat their operand, so a short text can make a huge tree.
const NODES: usize = 50_000;

impl Expression {
    /// An error has three lines: the message, the line of SQL, and carets under the place.
    pub fn compile(sql: &str, slots: &mut Slots) -> std::result::Result<Expression, String> {
        let sql = sql.trim();
        let zone = slots.time_zone.clone().unwrap_or(TimeZone::UTC);
        let mut compiler =
            Compiler { slots, places: Places::new(&[]), inputs: Vec::new(), meta: Vec::new(), depth: 0, nodes: 0 };
        let root = compiler.root(sql).map_err(|mistake| mistake.show(sql))?;
        Ok(Expression { sql: sql.to_owned(), root, inputs: compiler.inputs, meta: compiler.meta, zone })
    }
}

fn reads_the_clock(name: &str) -> bool {
    let clocks = "CURRENT_TIMESTAMP CURRENT_DATE CURRENT_TIME LOCALTIMESTAMP LOCALTIME NOW() PROCTIME() \
        UNIX_TIMESTAMP() CURRENT_ROW_TIMESTAMP()";
    clocks.split(' ').any(|clock| clock == name)
}

struct Compiler<'a> {
    slots: &'a mut Slots,
    places: Places,
    inputs: Vec<usize>,
    meta: Vec<Meta>,
    depth: usize,
    nodes: usize,
}

impl Compiler<'_> {
    fn root(&mut self, sql: &str) -> Result<Node> {
        if sql.len() > SQL_BYTES {
            return Err(Mistake::overall(format!("an expression may have {SQL_BYTES} bytes at most")));
        }
        let is_name = sql.starts_with(|c| FlinkSql.is_identifier_start(c))
            && sql.chars().all(|c| FlinkSql.is_identifier_part(c))
            && !["TRUE", "FALSE", "NULL"].iter().any(|word| sql.eq_ignore_ascii_case(word))
            && !reads_the_clock(sql);
        // A lone name needs no quotes, even if SQL reserves it.
        if is_name {
            return Ok(self.field(sql));
        }
        let (tree, places) = parse(sql)?;
        self.places = places;
        self.node(&tree)
    }

    fn node(&mut self, sql: &Sql) -> Result<Node> {
        self.deeper(1, |compiler| compiler.translate(sql))
    }

    fn deeper(&mut self, levels: usize, build: impl FnOnce(&mut Self) -> Result<Node>) -> Result<Node> {
        self.depth += levels;
        self.nodes += levels;
        let node = if self.depth > DEPTH || self.nodes > NODES { Err(Mistake::too_deep()) } else { build(self) };
        self.depth -= levels;
        node
    }

    fn translate(&mut self, sql: &Sql) -> Result<Node> {
        const WHOLE: CeilFloorKind = CeilFloorKind::DateTimeField(DateTimeField::NoDateTime);
        let (negated, node) = match sql {
            Sql::IsNull(inner) | Sql::IsUnknown(inner) => (false, self.is_null(inner)),
            Sql::IsNotNull(inner) | Sql::IsNotUnknown(inner) => (true, self.is_null(inner)),
            Sql::IsTrue(inner) | Sql::IsNotTrue(inner) => (matches!(sql, Sql::IsNotTrue(_)), self.is(true, inner)),
            Sql::IsFalse(inner) | Sql::IsNotFalse(inner) => (matches!(sql, Sql::IsNotFalse(_)), self.is(false, inner)),
            Sql::IsDistinctFrom(left, right) | Sql::IsNotDistinctFrom(left, right) => {
                (matches!(sql, Sql::IsNotDistinctFrom(..)), self.compare(Comparison::Distinct, left, right))
            }
            Sql::UnaryOp { op: UnaryOperator::Not, expr } => (true, self.condition(expr)),
            Sql::In { expr, target: ast::InTarget::List(list), negated, global: false } => {
                (*negated, self.compare_each(true, expr, list.iter().map(|item| (Comparison::Equal, item))))
            }
            Sql::Between { expr, negated, low, high } => {
                let bounds = [(Comparison::AtLeast, &**low), (Comparison::AtMost, high)];
                (*negated, self.compare_each(false, expr, bounds))
            }
            Sql::Like { negated, any: false, expr, pattern, escape_char } => {
                let arguments = [&**expr, pattern].into_iter().chain(escape_char.as_deref());
                (*negated, self.call(sql, &forms::LIKE, arguments))
            }
            Sql::Nested(inner) => return self.node(inner),
            Sql::Identifier(name) => return self.path(std::slice::from_ref(name), &[]),
            Sql::CompoundIdentifier(names) => return self.path(names, &[]),
            Sql::CompoundFieldAccess { root, access_chain } => return self.access(root, access_chain),
            Sql::Value(literal) => return self.placed(sql, literals::plain(&literal.value)),
            Sql::TypedString(literal) => return self.placed(sql, literals::typed(literal)),
            Sql::UnaryOp { op: UnaryOperator::Minus, expr } => return self.negative(sql, expr),
            Sql::UnaryOp { op: UnaryOperator::Plus, expr } => return self.call(sql, &forms::POSITIVE, [&**expr]),
            Sql::BinaryOp { left, op, right } => return self.binary(sql, left, op, right),
            Sql::Case { operand, conditions, else_result, .. } => {
                return self.case(sql, operand.as_deref(), conditions, else_result.as_deref());
            }
            Sql::Cast { kind: kind @ (CastKind::Cast | CastKind::TryCast), expr, data_type, format: None } => {
                return self.cast(sql, kind, expr, data_type);
            }
            Sql::Substring { expr, substring_from, substring_for, .. }
                if substring_from.is_some() || substring_for.is_none() =>
            {
                let arguments = [Some(&**expr), substring_from.as_deref(), substring_for.as_deref()];
                return self.named_call(sql, "SUBSTRING", arguments.into_iter().flatten());
            }
            Sql::Trim { trim_where, trim_what, expr, trim_characters: None } => {
                let name = match trim_where {
                    Some(TrimWhereField::Leading) => "LTRIM",
                    Some(TrimWhereField::Trailing) => "RTRIM",
                    Some(TrimWhereField::Both) | None => "TRIM",
                };
                return self.named_call(sql, name, [&**expr].into_iter().chain(trim_what.as_deref()));
            }
            Sql::Floor { expr, field } if *field == WHOLE => return self.named_call(sql, "FLOOR", [&**expr]),
            Sql::Ceil { expr, field } if *field == WHOLE => return self.named_call(sql, "CEIL", [&**expr]),
            Sql::Function(function) => return self.function(sql, function),
            Sql::Interval(_) => {
                return Err(self.mistake(sql, "an INTERVAL can only be added to a time or taken from it"));
            }
            _ => return Err(self.unsupported(sql)),
        };
        node.map(|node| if negated { Node::Not(Box::new(node)) } else { node })
    }

    fn mistake(&self, sql: &Sql, message: impl Into<String>) -> Mistake {
        Mistake::at(self.places.of(sql), message)
    }

    fn placed<T>(&self, sql: &Sql, outcome: std::result::Result<T, String>) -> Result<T> {
        outcome.map_err(|message| self.mistake(sql, message))
    }

    fn unsupported(&self, sql: &Sql) -> Mistake {
        self.mistake(sql, "this is not supported. docs/expressions.md lists what expressions can do")
    }

    /// What the declarations alone tell.
    fn declared_type(&self, node: &Node) -> Type {
        node.type_in(&|slot| self.slots.declared(slot).cloned().unwrap_or(Type::Unknown))
    }

    fn negative(&mut self, sql: &Sql, operand: &Sql) -> Result<Node> {
        match operand {
            // The sign is part of a literal, or the least INT would be a BIGINT.
            Sql::Value(literal) if let ast::Value::Number(digits, _) = &literal.value => {
                self.placed(sql, literals::number(&format!("-{digits}")))
            }
            _ => self.call(sql, &forms::NEGATIVE, [operand]),
        }
    }

    fn binary(&mut self, sql: &Sql, left: &Sql, operator: &BinaryOperator, right: &Sql) -> Result<Node> {
        let function = match (operator, left, right) {
            (BinaryOperator::Plus, time, Sql::Interval(length))
            | (BinaryOperator::Plus, Sql::Interval(length), time) => {
                return self.shift(time, length, 1);
            }
            (BinaryOperator::Minus, time, Sql::Interval(length)) => return self.shift(time, length, -1),
            (BinaryOperator::And | BinaryOperator::Or, ..) => {
                let operands = vec![self.condition(left)?, self.condition(right)?];
                return Ok(Node::Connect { decisive: *operator == BinaryOperator::Or, operands });
            }
            _ if let Some(comparison) = comparison(operator) => return self.compare(comparison, left, right),
            (BinaryOperator::StringConcat, ..) => return self.named_call(sql, "CONCAT", [left, right]),
            (BinaryOperator::Plus, ..) => &forms::ADD,
            (BinaryOperator::Minus, ..) => &forms::SUBTRACT,
            (BinaryOperator::Multiply, ..) => &forms::MULTIPLY,
            (BinaryOperator::Divide, ..) => &forms::DIVIDE,
            (BinaryOperator::Modulo, ..) => &forms::REMAINDER,
            _ => return Err(self.unsupported(sql)),
        };
        self.call(sql, function, [left, right])
    }

    fn shift(&mut self, time: &Sql, length: &ast::Interval, sign: i64) -> Result<Node> {
        let millis = self.placed(&length.value, literals::interval(length))?.saturating_mul(sign);
        let arguments = vec![self.node(time)?, literals::integer(millis)];
        self.checked_call(time, &forms::SHIFT, arguments, &[time])
    }

    fn condition(&mut self, sql: &Sql) -> Result<Node> {
        let node = self.node(sql)?;
        self.placed(sql, Kind::Condition.check("a condition", &self.declared_type(&node)))?;
        Ok(node)
    }

    fn is_null(&mut self, sql: &Sql) -> Result<Node> {
        Ok(Node::IsNull(Box::new(self.node(sql)?)))
    }

    fn is(&mut self, truth: bool, sql: &Sql) -> Result<Node> {
        Ok(Node::Is(truth, Box::new(self.condition(sql)?)))
    }

    fn compare(&mut self, comparison: Comparison, left: &Sql, right: &Sql) -> Result<Node> {
        let sides = [self.node(left)?, self.node(right)?];
        let [a, b] = sides.each_ref().map(|side| self.declared_type(side));
        if (a.is_temporal() && b.is_numeric()) || (a.is_numeric() && b.is_temporal()) {
            let place = self.places.of(left).union(&self.places.of(right));
            return Err(Mistake::at(place, format!("cannot compare {a} with {b}. CAST one side")));
        }
        Ok(Node::Compare(comparison, Box::new(sides)))
    }

    fn compare_each<'s>(
        &mut self,
        decisive: bool,
        left: &Sql,
        rights: impl IntoIterator<Item = (Comparison, &'s Sql)>,
    ) -> Result<Node> {
        let operands = rights.into_iter().map(|(comparison, right)| self.compare(comparison, left, right));
        Ok(Node::Connect { decisive, operands: operands.collect::<Result<_>>()? })
    }

    fn case(
        &mut self,
        sql: &Sql,
        operand: Option<&Sql>,
        branches: &[ast::CaseWhen],
        otherwise: Option<&Sql>,
    ) -> Result<Node> {
        let mut arguments = Vec::new();
        for ast::CaseWhen { condition, result } in branches {
            arguments.push(match operand {
                Some(operand) => self.compare(Comparison::Equal, operand, condition)?,
                None => self.condition(condition)?,
            });
            arguments.push(self.node(result)?);
        }
        arguments.push(otherwise.map_or(Ok(Node::Null), |sql| self.node(sql))?);
        self.checked_call(sql, &forms::CASE, arguments, &[])
    }

    /// Flink cuts and pads a value to its type's length.
    fn cast(&mut self, sql: &Sql, kind: &CastKind, operand: &Sql, to: &ast::DataType) -> Result<Node> {
        let inner = Box::new(self.node(operand)?);
        let in_type = |message| Mistake::at(self.places.of_cast_type(operand), message);
        let name = to.to_string();
        if name.starts_with("CHAR") || name.starts_with("BINARY") || name.starts_with("VARBINARY(") {
            return Err(in_type(format!("a CAST to {name} would pad or cut. Use STRING, VARCHAR(n) or BYTES")));
        }
        let of_type = name.parse().map_err(in_type)?;
        let node = match (kind, &*inner) {
            (CastKind::TryCast, _) => Node::TryCast(inner, of_type),
            (_, Node::Literal(value, _)) => {
                let cast = value.clone().cast_in(&of_type, self.slots.time_zone.as_ref().unwrap_or(&TimeZone::UTC));
                Node::Literal(cast.map_err(|bad| self.mistake(operand, bad.cause()))?, of_type)
            }
            _ => Node::Cast(inner, of_type),
        };
        match to {
            ast::DataType::Varchar(Some(ast::CharacterLength::IntegerLength { length, .. })) => {
                let length = literals::integer((*length).min(i32::MAX as u64) as i64);
                self.checked_call(sql, self.placed(sql, functions::find("LEFT"))?, vec![node, length], &[])
            }
            _ => Ok(node),
        }
    }
}

fn comparison(operator: &BinaryOperator) -> Option<Comparison> {
    Some(match operator {
        BinaryOperator::Eq => Comparison::Equal,
        BinaryOperator::NotEq => Comparison::NotEqual,
        BinaryOperator::Lt => Comparison::Less,
        BinaryOperator::LtEq => Comparison::AtMost,
        BinaryOperator::Gt => Comparison::Greater,
        BinaryOperator::GtEq => Comparison::AtLeast,
        _ => return None,
    })
}
