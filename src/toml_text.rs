//! Writes TOML with comments, for people to read and edit. No name or value can break out of its line.

use std::fmt::{self, Display, Write};

use toml::Value;

const COMMENT_WIDTH: usize = 110;

#[derive(Default, PartialEq)]
pub struct Document(String);

pub fn inline<K: Into<String>>(members: impl IntoIterator<Item = (K, Value)>) -> Value {
    Value::Table(members.into_iter().map(|(key, value)| (key.into(), value)).collect())
}

/// As `key = value`.
pub fn assignment(key: &str, value: impl Into<Value>) -> String {
    let is_bare = !key.is_empty() && key.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-');
    // JSON's strings are TOML's too, but for the one control character that JSON allows.
    let quote = |text: &str| crate::json::quote(text).replace('\x7f', "\\u007F");
    let value = match value.into() {
        Value::String(text) if text.chars().any(char::is_control) => quote(&text),
        other => other.to_string(),
    };
    format!("{} = {value}", if is_bare { key.to_owned() } else { quote(key) })
}

impl Document {
    pub fn section(&mut self, header: &str) {
        let _ = writeln!(self.0, "{}{header}", if self.0.is_empty() && header.starts_with("[[") { "" } else { "\n" });
    }

    pub fn set(&mut self, key: &str, value: impl Into<Value>) {
        let _ = writeln!(self.0, "{}", assignment(key, value));
    }

    pub fn comment(&mut self, text: impl Display) {
        let mut line = String::from("#");
        for word in text.to_string().split(' ') {
            if line.len() > 1 && line.len() + word.len() > COMMENT_WIDTH {
                let _ = writeln!(self.0, "{}", std::mem::replace(&mut line, "#".into()));
            }
            line.push(' ');
            line.extend(word.chars().map(|c| if c.is_control() { '?' } else { c }));
        }
        let _ = writeln!(self.0, "{line}");
    }

    pub fn blank_line(&mut self) {
        self.0.push('\n');
    }

    pub fn append(&mut self, other: Document) {
        self.0.push_str(&other.0);
    }
}

impl Display for Document {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
