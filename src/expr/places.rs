//! Where a part of the syntax tree is in the text. The parser's own spans leave out keywords and brackets.

use sqlparser::ast::{Expr as Sql, Spanned};
use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Location, Span, Token, TokenWithSpan};

pub(super) struct Places {
    /// Without white space and comments.
    tokens: Vec<TokenWithSpan>,
}

impl Places {
    pub(super) fn new(tokens: &[TokenWithSpan]) -> Places {
        Places { tokens: tokens.iter().filter(|token| !matches!(token.token, Token::Whitespace(_))).cloned().collect() }
    }

    pub(super) fn tokens(&self) -> &[TokenWithSpan] {
        &self.tokens
    }

    pub(super) fn token_at(&self, location: Location) -> Span {
        self.tokens.get(self.index(location)).map_or(self.end(), |token| token.span)
    }

    pub(super) fn end(&self) -> Span {
        self.tokens.last().map_or(Span::empty(), |token| token.span.end.span_to(token.span.end))
    }

    pub(super) fn of(&self, sql: &Sql) -> Span {
        let widened = match sql {
            Sql::BinaryOp { left, right, .. } => Some(self.of(left).union(&self.of(right))),
            Sql::Nested(inner) => self.opening_before(inner).and_then(|open| self.between(open, self.closing(open)?)),
            Sql::Function(function) => self.call(self.index(function.name.span().end)),
            Sql::Cast { expr, .. }
            | Sql::Substring { expr, .. }
            | Sql::Trim { expr, .. }
            | Sql::Floor { expr, .. }
            | Sql::Ceil { expr, .. }
            | Sql::Extract { expr, .. } => self.opening_before(expr).and_then(|open| self.call(open)),
            _ => None,
        };
        widened.unwrap_or_else(|| sql.span())
    }

    /// The type in a CAST of `operand`.
    pub(super) fn of_cast_type(&self, operand: &Sql) -> Span {
        let find = || {
            let close = self.closing(self.opening_before(operand)?)?;
            let is_as =
                |token: &TokenWithSpan| matches!(&token.token, Token::Word(word) if word.keyword == Keyword::AS);
            self.between(self.tokens[..close].iter().rposition(is_as)? + 1, close - 1)
        };
        find().unwrap_or(Span::empty())
    }

    fn index(&self, location: Location) -> usize {
        self.tokens.partition_point(|token| token.span.start < location)
    }

    fn between(&self, first: usize, last: usize) -> Option<Span> {
        Some(self.tokens.get(first)?.span.union(&self.tokens.get(last)?.span))
    }

    /// From the name before this parenthesis to its partner.
    fn call(&self, open: usize) -> Option<Span> {
        self.tokens.get(open).filter(|token| token.token == Token::LParen)?;
        self.between(open.checked_sub(1)?, self.closing(open)?)
    }

    fn opening_before(&self, inner: &Sql) -> Option<usize> {
        self.unmatched((0..self.index(self.of(inner).start)).rev(), 1)
    }

    fn closing(&self, open: usize) -> Option<usize> {
        self.unmatched(open + 1..self.tokens.len(), -1)
    }

    /// The first index at which the count of open parentheses has changed by `change`.
    fn unmatched(&self, mut indexes: impl Iterator<Item = usize>, change: i32) -> Option<usize> {
        let mut open = 0;
        indexes.find(|&index| {
            let token = &self.tokens[index].token;
            open += i32::from(*token == Token::LParen) - i32::from(*token == Token::RParen);
            open == change
        })
    }
}
