//! SQL text to a syntax tree.

use sqlparser::ast;
use sqlparser::dialect::Dialect;
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Location, Span, Token, TokenWithSpan, Tokenizer};

use super::mistake::{Mistake, Result};
use super::places::Places;

/// Far more than an expression of the allowed depth needs.
const CHAINED_TOKENS: usize = 1500;

#[derive(Debug)]
pub(crate) struct FlinkSql;

impl Dialect for FlinkSql {
    fn is_identifier_start(&self, c: char) -> bool {
        c.is_alphabetic() || c == '_'
    }

    fn is_identifier_part(&self, c: char) -> bool {
        c.is_alphanumeric() || c == '_' || c == '$'
    }
}

pub(super) fn parse(sql: &str) -> Result<(ast::Expr, Places)> {
    let invalid = |place, message: &str| Mistake::at(place, format!("not valid SQL: {message}"));
    let tokens = Tokenizer::new(&FlinkSql, sql)
        .tokenize_with_location()
        .map_err(|error| invalid(error.location.span_to(error.location), &error.message))?;
    let places = Places::new(&tokens);
    if longest_chain(places.tokens()) > CHAINED_TOKENS {
        return Err(Mistake::too_deep());
    }
    let mut parser = Parser::new(&FlinkSql).with_tokens_with_locations(tokens);
    match parser.parse_expr().and_then(|tree| parser.expect_token(&Token::EOF).map(|_| tree)) {
        Ok(tree) => Ok((tree, places)),
        Err(ParserError::RecursionLimitExceeded) => Err(Mistake::too_deep()),
        Err(ParserError::TokenizerError(message) | ParserError::ParserError(message)) => Err(match located(&message) {
            Some((message, location)) => invalid(places.token_at(location), message),
            None if message.contains("EOF") => invalid(places.end(), &message),
            None => invalid(Span::empty(), &message),
        }),
    }
}

/// The parser gives a location only as the end of its message.
fn located(message: &str) -> Option<(&str, Location)> {
    let (message, location) = message.rsplit_once(" at Line: ")?;
    let (line, column) = location.split_once(", Column: ")?;
    Some((message, Location::new(line.parse().ok()?, column.parse().ok()?)))
}

/// A bound on the tree's depth. The parser limits brackets but not `a + b + ...`, and walks its trees by recursion.
fn longest_chain(tokens: &[TokenWithSpan]) -> usize {
    #[derive(Default)]
    struct List {
        item_tokens: usize,
        longest_inside: usize,
        longest_item: usize,
    }
    let length = |list: &List| list.longest_item.max(list.item_tokens + list.longest_inside);
    let (mut outer, mut list) = (Vec::new(), List::default());
    for token in tokens {
        let keyword = if let Token::Word(word) = &token.token { word.keyword } else { Keyword::NoKeyword };
        match (&token.token, keyword) {
            (Token::LParen | Token::LBracket, _) | (_, Keyword::CASE) => outer.push(std::mem::take(&mut list)),
            (Token::RParen | Token::RBracket, _) | (_, Keyword::END) if let Some(parent) = outer.pop() => {
                let longest_inside = length(&list).max(parent.longest_inside);
                list = List { item_tokens: parent.item_tokens + 1, longest_inside, ..parent };
            }
            (Token::Comma, _) | (_, Keyword::WHEN) => list = List { longest_item: length(&list), ..List::default() },
            _ => list.item_tokens += 1,
        }
    }
    outer.iter().chain([&list]).map(length).sum()
}
