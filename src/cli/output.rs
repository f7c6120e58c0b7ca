//! What the commands share in printing. Records are untrusted, so their bytes never reach a terminal as they are.

use std::io::{self, Write};

/// Text stays text. Control characters and bytes that are not UTF-8 become `\xNN`, and a backslash is doubled.
pub(super) fn printable(bytes: &[u8]) -> String {
    let escaped = |bytes: &[u8]| bytes.iter().map(|byte| format!("\\x{byte:02X}")).collect::<String>();
    let mut out = String::new();
    for chunk in bytes.utf8_chunks() {
        for c in chunk.valid().chars() {
            match c {
                '\\' => out.push_str("\\\\"),
                _ if c.is_control() => out.push_str(&escaped(c.to_string().as_bytes())),
                _ => out.push(c),
            }
        }
        out.push_str(&escaped(chunk.invalid()));
    }
    out
}

/// Unlike `println!`, it does not panic when the reader of a pipe has gone.
pub(super) fn print_line(line: impl std::fmt::Display) -> io::Result<()> {
    writeln!(io::stdout(), "{line}")
}

pub(super) fn print_json(value: &impl serde::Serialize) -> io::Result<()> {
    print_line(serde_json::to_string(value)?)
}

pub(super) fn column_name((family, qualifier): (&[u8], &[u8])) -> String {
    printable(&[family, b":", qualifier].concat())
}
