//! LIKE patterns and Java's regular expressions, in the syntax of the `regex` crate, which matches in linear time.

use regex::{Regex, RegexBuilder};

/// Java's `.`, which Flink also uses for LIKE's `_`.
const NO_LINE_END: &str = r"[^\n\r\x{85}\x{2028}\x{2029}]";
const POSIX_CLASSES: [&str; 13] = [
    "Lower", "Upper", "ASCII", "Alpha", "Digit", "Alnum", "Punct", "Graph", "Print", "Blank", "Cntrl", "XDigit",
    "Space",
];

pub(in crate::expr) fn like_regex(pattern: &str, escape: Option<char>) -> Result<Regex, String> {
    let mut regex = String::from(r"\A");
    let mut chars = pattern.chars();
    while let Some(c) = chars.next() {
        match c {
            _ if Some(c) == escape => match chars.next() {
                Some(next) if next == c || next == '%' || next == '_' => push_literal(&mut regex, next),
                _ => return Err(format!("in this pattern, {c:?} must be followed by %, _ or itself")),
            },
            '%' => regex.push_str("(?s:.*)"),
            '_' => regex.push_str(NO_LINE_END),
            _ => push_literal(&mut regex, c),
        }
    }
    build(&(regex + r"\z"))
}

pub(in crate::expr) fn java_regex(pattern: &str) -> Result<Regex, String> {
    let sets_dot_all =
        |group: &str| group.chars().take_while(|&c| c.is_ascii_alphabetic() || c == '-').any(|c| c == 's');
    let dot = if pattern.split("(?").skip(1).any(sets_dot_all) { "." } else { NO_LINE_END };
    let (mut regex, mut chars) = (String::new(), pattern.chars());
    let mut open_classes = 0_usize;
    while let Some(c) = chars.next() {
        match c {
            '\\' => chars = push_escape(&mut regex, chars.as_str())?.chars(),
            '.' if open_classes == 0 => regex.push_str(dot),
            // The crate would take it for a repetition of a repetition.
            '*' | '+' | '?' | '}' if open_classes == 0 && chars.as_str().starts_with('+') => {
                return Err("possessive quantifiers are not supported".into());
            }
            _ => {
                open_classes = (open_classes + usize::from(c == '[')).saturating_sub(usize::from(c == ']'));
                regex.push(c);
            }
        }
    }
    build(&regex)
}

/// Translates what follows a backslash, and returns the rest. Java's classes are ASCII, and the crate's are not.
fn push_escape<'p>(regex: &mut String, after: &'p str) -> Result<&'p str, String> {
    let mut chars = after.chars();
    let c = chars.next().ok_or("not a valid regular expression: it ends with a backslash")?;
    let rest = chars.as_str();
    let mut push_class = |name: &str| {
        regex.push_str(&format!("[[:{}{}:]]", if c.is_uppercase() { "^" } else { "" }, name.to_lowercase()));
    };
    match c {
        'd' | 'D' => push_class("digit"),
        'w' | 'W' => push_class("word"),
        's' | 'S' => push_class("space"),
        'p' | 'P' | 'x' if let Some((name, rest)) = rest.strip_prefix('{').and_then(|rest| rest.split_once('}')) => {
            if POSIX_CLASSES.contains(&name) {
                push_class(name);
            } else {
                regex.push_str(&format!(r"\{c}{{{name}}}"));
            }
            return Ok(rest);
        }
        'Q' => {
            let (quoted, rest) = rest.split_once(r"\E").unwrap_or((rest, ""));
            regex.push_str(&regex::escape(quoted));
            return Ok(rest);
        }
        'v' => regex.push_str(r"[\n-\r\x{85}\x{2028}\x{2029}]"),
        _ if c.is_ascii_alphanumeric() => regex.extend(['\\', c]),
        _ => push_literal(regex, c),
    }
    Ok(rest)
}

fn push_literal(regex: &mut String, c: char) {
    regex.push_str(&regex::escape(c.encode_utf8(&mut [0; 4])));
}

fn build(regex: &str) -> Result<Regex, String> {
    RegexBuilder::new(regex).size_limit(1 << 20).build().map_err(|error| {
        // The lines before the last show the translation, which the user did not write.
        let error = error.to_string();
        let reason = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
        format!("not a valid regular expression: {reason}")
    })
}
