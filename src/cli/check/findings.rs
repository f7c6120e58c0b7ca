//! Prints findings as they come, and counts the errors.

use std::fmt::Display;
use std::io;

use serde_json::json;

use crate::cli::output::{print_json, print_line};

pub(super) struct Findings {
    json: bool,
    errors: usize,
    printed: io::Result<()>,
}

impl Findings {
    pub(super) fn new(json: bool) -> Findings {
        Findings { json, errors: 0, printed: Ok(()) }
    }

    fn add(&mut self, level: &str, message: impl Display) {
        let (label, message) = (if level == "ok" { level.into() } else { level.to_uppercase() }, message.to_string());
        if self.printed.is_ok() {
            self.printed = if self.json {
                print_json(&json!({ "level": level, "message": message }))
            } else {
                print_line(format_args!("{label:<9}{message}"))
            };
        }
    }

    pub(super) fn ok(&mut self, message: impl Display) {
        self.add("ok", message);
    }

    pub(super) fn warn(&mut self, message: impl Display) {
        self.add("warning", message);
    }

    pub(super) fn error(&mut self, message: impl Display) {
        self.errors += 1;
        self.add("error", message);
    }

    /// Returns the number of errors.
    pub(super) fn finish(self) -> io::Result<usize> {
        if self.errors > 0 { Ok(self.errors) } else { self.printed.map(|()| 0) }
    }
}
