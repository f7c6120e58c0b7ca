//! Names: fields, the `meta` fields, and the members and elements inside a field.

use sqlparser::ast::{AccessExpr, Expr as Sql, Ident, Spanned, Subscript};

use super::Compiler;
use crate::expr::mistake::{Mistake, Result};
use crate::expr::{Meta, Node, functions, literals};

impl Compiler<'_> {
    pub(super) fn field(&mut self, name: &str) -> Node {
        let slot = self.slots.intern(name);
        if !self.inputs.contains(&slot) {
            self.inputs.push(slot);
        }
        Node::Field(slot)
    }

    pub(super) fn access(&mut self, root: &Sql, steps: &[AccessExpr]) -> Result<Node> {
        let mut names = match root {
            Sql::Identifier(name) => vec![name.clone()],
            Sql::CompoundIdentifier(names) => names.clone(),
            _ => {
                return self.deeper(steps.len(), |compiler| {
                    let node = compiler.node(root)?;
                    compiler.steps(node, steps)
                });
            }
        };
        let mut steps = steps;
        while let [AccessExpr::Dot(Sql::Identifier(name)), rest @ ..] = steps {
            names.push(name.clone());
            steps = rest;
        }
        self.path(&names, steps)
    }

    pub(super) fn path(&mut self, names: &[Ident], steps: &[AccessExpr]) -> Result<Node> {
        if let Some(name) = names.iter().find(|name| name.quote_style == Some('"')) {
            let advice = "Write a string in 'single quotes' and a field in `backticks`";
            return Err(Mistake::at(name.span, format!("{name} is ambiguous. {advice}")));
        }
        self.deeper(names.len() - 1 + steps.len(), |compiler| {
            let (start, members) = compiler.path_start(names)?;
            let node = members.iter().try_fold(start, |node, name| compiler.member(node, name))?;
            compiler.steps(node, steps)
        })
    }

    /// The field or `meta` field that a path starts with, and the names that are left.
    fn path_start<'n>(&mut self, names: &'n [Ident]) -> Result<(Node, &'n [Ident])> {
        if let [first, name, rest @ ..] = names
            && first.value.eq_ignore_ascii_case("meta")
        {
            if let Some(meta) = meta_field(&name.value) {
                self.meta.push(meta);
                return Ok((Node::Meta(meta), rest));
            } else if first.quote_style.is_none() {
                let known = "It has op, source_ts, topic, partition and offset. Write a field called meta in backticks";
                return Err(Mistake::at(name.span, format!("`meta` has no {:?}. {known}", name.value)));
            }
        }
        let dotted = |count: usize| itertools::join(names[..count].iter().map(|name| &name.value), ".");
        let count = (2..=names.len()).rfind(|&count| self.slots.find(&dotted(count)).is_some()).unwrap_or(1);
        Ok((self.field(&dotted(count)), &names[count..]))
    }

    fn steps(&mut self, start: Node, steps: &[AccessExpr]) -> Result<Node> {
        steps.iter().try_fold(start, |node, step| match step {
            AccessExpr::Dot(Sql::Identifier(name)) => self.member(node, name),
            AccessExpr::Subscript(Subscript::Index { index }) => {
                let key = self.node(index)?;
                self.placed(index, functions::item(self.declared_type(&node), node, key))
            }
            _ => Err(Mistake::at(step.span(), "write .name, ['key'] or [position] here")),
        })
    }

    fn member(&self, parent: Node, name: &Ident) -> Result<Node> {
        functions::item(self.declared_type(&parent), parent, literals::string(&name.value))
            .map_err(|message| Mistake::at(name.span, message))
    }
}

fn meta_field(name: &str) -> Option<Meta> {
    Some(match name.to_ascii_lowercase().as_str() {
        "op" => Meta::Op,
        "source_ts" => Meta::SourceTime,
        "topic" => Meta::Topic,
        "partition" => Meta::Partition,
        "offset" => Meta::Offset,
        _ => return None,
    })
}
