//! SQL as tokens, for the statements and clauses that are rewritten before they are compiled.

use sqlparser::tokenizer::{Token, Tokenizer, Whitespace};

use super::FlinkSql;

/// A run of tokens. It keeps the white space, with each comment as one space, so that it prints as it was written.
#[derive(Clone, Copy)]
pub struct Sql<'a>(&'a [Token]);

pub fn tokenize(text: &str) -> Result<Vec<Token>, String> {
    let tokens = Tokenizer::new(&FlinkSql, text)
        .with_unescape(false)
        .tokenize()
        .map_err(|error| format!("not valid SQL: {error}"))?;
    let mut tokens: Vec<_> = tokens
        .into_iter()
        .map(|token| if is_space(&token) { Token::Whitespace(Whitespace::Space) } else { token })
        .collect();
    tokens.dedup_by(|a, b| is_space(a) && is_space(b));
    Ok(tokens)
}

/// The comments that Flink reads as hints.
pub fn hints(text: &str) -> impl Iterator<Item = String> {
    Tokenizer::new(&FlinkSql, text).tokenize().into_iter().flatten().filter_map(|token| match token {
        Token::Whitespace(Whitespace::MultiLineComment(comment)) if comment.starts_with('+') => Some(comment),
        _ => None,
    })
}

fn is_space(token: &Token) -> bool {
    matches!(token, Token::Whitespace(_))
}

/// A name in backticks, unless it is safe without them.
pub fn quote_name(name: &str) -> String {
    let is_plain = name.starts_with(|c: char| c.is_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_alphanumeric() || c == '_');
    let is_reserved = || {
        sqlparser::keywords::ALL_KEYWORDS.binary_search(&name.to_uppercase().as_str()).is_ok()
            && !HARMLESS.contains(&name.to_lowercase().as_str())
    };
    if is_plain && !is_reserved() && !name.eq_ignore_ascii_case("meta") {
        name.to_owned()
    } else {
        format!("`{}`", name.replace('`', "``"))
    }
}

/// Keywords of some dialect that are common as column names, and that the parser takes as such.
const HARMLESS: [&str; 8] = ["id", "name", "status", "level", "type", "version", "region", "source"];

impl std::fmt::Display for Sql<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.trimmed().0.iter().try_for_each(|token| token.fmt(f))
    }
}

impl<'a> Sql<'a> {
    pub fn new(tokens: &'a [Token]) -> Self {
        Sql(tokens)
    }

    fn trimmed(self) -> Self {
        let start = self.0.iter().take_while(|token| is_space(token)).count();
        let rest = &self.0[start..];
        Sql(&rest[..rest.len() - rest.iter().rev().take_while(|token| is_space(token)).count()])
    }

    pub fn is_empty(self) -> bool {
        self.trimmed().0.is_empty()
    }

    pub fn peek(self) -> Option<&'a Token> {
        self.trimmed().0.first()
    }

    /// In tokens.
    pub fn len(self) -> usize {
        self.0.len()
    }

    pub fn to_tokens(self) -> Vec<Token> {
        self.0.to_vec()
    }

    pub fn take(&mut self, tokens: usize) -> Sql<'a> {
        Sql(self.0.split_off(..tokens).expect("no more than there are"))
    }

    pub fn peek_any(self) -> Option<&'a Token> {
        self.0.first()
    }

    /// Takes the same tokens as `other` has, if they come next.
    pub fn eat_tokens(&mut self, other: Sql<'_>) -> bool {
        let mut ahead = *self;
        let is_alike = |a: &Token, b: &Token| match (a, b) {
            (Token::Word(a), Token::Word(b)) => a.value.eq_ignore_ascii_case(&b.value),
            _ => a == b,
        };
        let found = other
            .0
            .iter()
            .filter(|token| !is_space(token))
            .all(|token| ahead.take_if(|next| is_alike(next, token).then_some(())).is_some());
        if found {
            *self = ahead;
        }
        found
    }

    /// Takes the next token, white space included.
    pub fn take_any(&mut self) -> Option<&'a Token> {
        self.0.split_off_first()
    }

    fn take_if<T>(&mut self, accept: impl FnOnce(&'a Token) -> Option<T>) -> Option<T> {
        let start = self.0.iter().position(|token| !is_space(token))?;
        accept(&self.0[start]).inspect(|_| self.0 = &self.0[start + 1..])
    }

    /// Takes these keywords or signs, which are separated by spaces, if all of them come next.
    pub fn eat(&mut self, words: &str) -> bool {
        let mut ahead = *self;
        let matches = |word: &str| {
            let is_word = |token: &Token| match token {
                Token::Word(found) => found.quote_style.is_none() && found.value.eq_ignore_ascii_case(word),
                Token::SingleQuotedString(_) | Token::Number(..) => false,
                sign => sign.to_string() == word,
            };
            ahead.take_if(|token| is_word(token).then_some(())).is_some()
        };
        let found = words.split(' ').all(matches);
        if found {
            *self = ahead;
        }
        found
    }

    pub fn name(&mut self) -> Option<String> {
        self.take_if(|token| match token {
            Token::Word(word) if word.quote_style != Some('"') => Some(word.value.replace("``", "`")),
            _ => None,
        })
    }

    /// Names separated by commas.
    pub fn names(self) -> Vec<String> {
        self.split(",").into_iter().filter_map(|mut part| part.name()).collect()
    }

    /// Names joined by dots.
    pub fn path(&mut self) -> Option<Vec<String>> {
        let mut path = vec![self.name()?];
        loop {
            let mut ahead = *self;
            let Some(name) = ahead.eat(".").then(|| ahead.name()).flatten() else { return Some(path) };
            path.push(name);
            *self = ahead;
        }
    }

    pub fn string(&mut self) -> Option<String> {
        self.take_if(
            |token| if let Token::SingleQuotedString(text) = token { Some(text.replace("''", "'")) } else { None },
        )
    }

    /// Takes a group in parentheses, and returns what is inside.
    pub fn group(&mut self) -> Option<Sql<'a>> {
        let mut inside = *self;
        let (content, rest) = inside.eat("(").then(|| inside.split_once(")")).flatten()?;
        *self = rest;
        Some(content)
    }

    /// What comes before and after the first `words` that are outside all brackets.
    pub fn split_once(self, words: &str) -> Option<(Sql<'a>, Sql<'a>)> {
        self.find(words, false)
    }

    pub fn split_type(self, words: &str) -> Option<(Sql<'a>, Sql<'a>)> {
        self.find(words, true)
    }

    /// At the FROM of a SELECT, which is not that of IS DISTINCT FROM.
    pub fn split_from(self) -> Option<(Sql<'a>, Sql<'a>)> {
        let mut rest = self;
        loop {
            let (before, after) = rest.split_once("FROM")?;
            if !before.trimmed().0.last().is_some_and(|word| word.to_string().eq_ignore_ascii_case("DISTINCT")) {
                return Some((Sql(&self.0[..self.len() - rest.len() + before.len()]), after));
            }
            rest = after;
        }
    }

    pub fn calls(self, function: &str) -> bool {
        (0..self.len()).any(|at| {
            let mut rest = Sql(&self.0[at..]);
            rest.name().is_some_and(|name| name.eq_ignore_ascii_case(function)) && rest.eat("(")
        })
    }

    /// Without the parentheses around all of it.
    pub fn unwrapped(mut self) -> Sql<'a> {
        loop {
            let mut rest = self;
            match rest.group().filter(|_| rest.is_empty()) {
                Some(inside) => self = inside,
                None => return self,
            }
        }
    }

    /// An expression and the name that follows it without AS.
    pub fn split_bare_alias(self) -> Option<(Sql<'a>, Sql<'a>)> {
        let [ref value @ .., Token::Whitespace(_), ref name @ Token::Word(_)] = *self.trimmed().0 else { return None };
        let is_one_of =
            |token: &Token, words: &str| words.split(' ').any(|word| token.to_string().eq_ignore_ascii_case(word));
        let last = value.last()?;
        let ends_value = matches!(
            last,
            Token::Word(_) | Token::RParen | Token::RBracket | Token::Number(..) | Token::SingleQuotedString(_)
        ) && !is_one_of(last, "AND OR NOT IS LIKE FROM BETWEEN");
        (ends_value && !is_one_of(name, "END NULL SECOND MINUTE HOUR DAY SECONDS MINUTES HOURS DAYS"))
            .then_some((Sql(value), Sql(std::slice::from_ref(name))))
    }

    /// What is inside the brackets of a type, which must end with them.
    pub fn type_arguments(self) -> Option<Vec<Token>> {
        match self.trimmed().0 {
            [Token::Lt, inside @ .., Token::Gt] | [Token::LParen, inside @ .., Token::RParen] => Some(inside.to_vec()),
            [Token::Lt, inside @ .., Token::ShiftRight] => Some([inside, &[Token::Gt]].concat()),
            _ => None,
        }
    }

    /// Without the comment that a ROW's member may end with.
    pub fn without_last_string(self) -> Sql<'a> {
        if let [rest @ .., Token::SingleQuotedString(_)] = self.trimmed().0 { Sql(rest) } else { self }
    }

    /// With `in_types`, < and > after ROW, MAP or ARRAY are brackets too.
    fn find(self, words: &str, in_types: bool) -> Option<(Sql<'a>, Sql<'a>)> {
        let (mut depth, mut angles, mut opens_type) = (0_i32, 0_i32, false);
        for (at, token) in self.0.iter().enumerate().filter(|(_, token)| !is_space(token)) {
            let mut rest = Sql(&self.0[at..]);
            if depth == 0 && angles == 0 && (at == 0 || self.0[at - 1] != Token::Period) && rest.eat(words) {
                return Some((Sql(&self.0[..at]), rest));
            }
            match token {
                Token::LParen | Token::LBracket => depth += 1,
                Token::RParen | Token::RBracket => depth -= 1,
                Token::Lt if in_types && opens_type => angles += 1,
                Token::Gt if angles > 0 => angles -= 1,
                Token::ShiftRight if angles > 1 => angles -= 2,
                _ => {}
            }
            opens_type = ["ROW", "MAP", "ARRAY", "MULTISET"].iter().any(|word| Sql(&self.0[at..]).eat(word));
        }
        None
    }

    /// The parts between the separators that are outside all brackets. Empty ones are left out.
    pub fn split(mut self, separator: &str) -> Vec<Sql<'a>> {
        let mut parts = Vec::new();
        while let Some((part, rest)) = self.find(separator, true) {
            parts.push(part);
            self = rest;
        }
        parts.push(self);
        parts.retain(|part| !part.is_empty());
        parts
    }

    /// What comes before its own tail `rest`.
    pub fn until(self, rest: Sql<'a>) -> Sql<'a> {
        Sql(&self.0[..self.0.len() - rest.0.len()])
    }
}
