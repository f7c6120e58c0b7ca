//! A mistake in an expression, shown with carets under its place.

use sqlparser::tokenizer::Span;

/// Of a long line, this many characters are shown, and of those at most half come before the place.
const WINDOW: usize = 80;

pub(super) struct Mistake {
    message: String,
    /// Empty for the expression as a whole.
    place: Span,
}

pub(super) type Result<T> = std::result::Result<T, Mistake>;

impl Mistake {
    pub(super) fn at(place: Span, message: impl Into<String>) -> Mistake {
        Mistake { message: message.into(), place }
    }

    pub(super) fn overall(message: impl Into<String>) -> Mistake {
        Mistake::at(Span::empty(), message)
    }

    pub(super) fn too_deep() -> Mistake {
        Mistake::overall("the expression nests too deeply")
    }

    /// Three lines: the message, the SQL and the carets.
    pub(super) fn show(&self, sql: &str) -> String {
        let Span { start, end } = self.place;
        let from_zero = |position: u64| position.saturating_sub(1) as usize;
        let line: Vec<char> = sql.lines().nth(from_zero(start.line)).unwrap_or_default().chars().collect();
        let from = from_zero(start.column).min(line.len());
        let first = from.saturating_sub(WINDOW / 2).min(line.len().saturating_sub(WINDOW));
        let last = line.len().min(first + WINDOW);
        let to = if end.line == start.line && end.line > 0 { from_zero(end.column).clamp(from, last) } else { last };

        let part = |from: usize, to: usize| printable(line[from..to].iter().copied());
        let ellipsis = |cut: bool| if cut { "..." } else { "" };
        let (before, marked) = (format!("{}{}", ellipsis(first > 0), part(first, from)), part(from, to));
        format!(
            "{}\n{before}{marked}{}{}\n{}{}",
            printable(self.message.chars()),
            part(to, last),
            ellipsis(last < line.len()),
            " ".repeat(before.chars().count()),
            "^".repeat(marked.chars().count().max(1)),
        )
    }
}

fn printable(text: impl Iterator<Item = char>) -> String {
    text.map(|c| if c.is_control() { c.escape_default().to_string() } else { c.into() }).collect()
}
