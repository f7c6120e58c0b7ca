//! Calls of functions and operators.

use sqlparser::ast::{self, Expr as Sql, FunctionArg, FunctionArgExpr, FunctionArguments, Spanned};

use super::{Compiler, reads_the_clock};
use crate::expr::Node;
use crate::expr::functions::{self, Call, Function};
use crate::expr::mistake::{Mistake, Result};

impl Compiler<'_> {
    pub(super) fn function(&mut self, sql: &Sql, function: &ast::Function) -> Result<Node> {
        let name = function.name.to_string().to_uppercase();
        let arguments = positional_arguments(function);
        if reads_the_clock(&name)
            || (arguments.as_ref().is_some_and(Vec::is_empty) && reads_the_clock(&format!("{name}()")))
        {
            return Err(self.mistake(sql, format!("{name} would give another result on a replay. Use meta.source_ts")));
        }
        let arguments = arguments.ok_or_else(|| self.unsupported(sql))?;
        let found = functions::find(&name).map_err(|message| Mistake::at(function.name.span(), message))?;
        self.call(sql, found, arguments)
    }

    pub(super) fn named_call<'s>(
        &mut self,
        sql: &Sql,
        name: &str,
        arguments: impl IntoIterator<Item = &'s Sql>,
    ) -> Result<Node> {
        self.call(sql, self.placed(sql, functions::find(name))?, arguments)
    }

    pub(super) fn call<'s>(
        &mut self,
        sql: &Sql,
        function: &'static Function,
        arguments: impl IntoIterator<Item = &'s Sql>,
    ) -> Result<Node> {
        let written: Vec<_> = arguments.into_iter().collect();
        let arguments = written.iter().map(|sql| self.node(sql)).collect::<Result<_>>()?;
        self.checked_call(sql, function, arguments, &written)
    }

    /// `written` has the arguments' places, where they have any.
    pub(super) fn checked_call(
        &self,
        sql: &Sql,
        function: &'static Function,
        arguments: Vec<Node>,
        written: &[&Sql],
    ) -> Result<Node> {
        Call::checked(function, arguments, |node| self.declared_type(node)).map_err(|(argument, message)| {
            self.mistake(argument.and_then(|index| written.get(index)).unwrap_or(&sql), message)
        })
    }
}

/// `None` if the call has anything else, such as DISTINCT or OVER.
fn positional_arguments(function: &ast::Function) -> Option<Vec<&Sql>> {
    let FunctionArguments::List(list) = &function.args else { return None };
    let plain = list.duplicate_treatment.is_none()
        && list.clauses.is_empty()
        && function.over.is_none()
        && function.within_group.is_empty()
        && function.null_treatment.is_none();
    let expression = |argument| match argument {
        &FunctionArg::Unnamed(FunctionArgExpr::Expr(ref sql)) => Some(sql),
        _ => None,
    };
    list.args.iter().map(expression).collect::<Option<_>>().filter(|_| plain)
}
