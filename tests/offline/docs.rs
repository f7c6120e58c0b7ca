//! The manual and the examples against the code.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use regex::Regex;

fn files(folder: &str, extension: &str) -> Vec<PathBuf> {
    let paths =
        Path::new(env!("CARGO_MANIFEST_DIR")).join(folder).read_dir().unwrap().map(|entry| entry.unwrap().path());
    paths.filter(|path| path.extension().is_some_and(|found| found == extension)).collect()
}

fn text_of(paths: &[PathBuf]) -> String {
    paths.iter().map(|path| std::fs::read_to_string(path).unwrap()).join("\n")
}

fn matches(pattern: &str, text: &str) -> BTreeSet<String> {
    Regex::new(pattern).unwrap().captures_iter(text).map(|found| found[1].to_owned()).collect()
}

/// `Section` accepts a key only where the source names it, nearly always in one of these calls.
#[test]
fn the_documented_keys_are_the_real_ones() {
    let calls = r#"(?:\.take|\.require|\.sections?|\.section_or|::read)\(\s*(?:&mut \w+, |section, )?"(\w+)""#;
    let source = text_of(&files("src/config", "rs"));
    let (real, literals) = (matches(calls, &source), matches(r#""(\w+)""#, &source));
    let manual = text_of(&files("docs", "md"));
    let tables = manual.split("\n\n").filter(|paragraph| paragraph.starts_with("| Key"));
    let first_cells = tables.flat_map(|table| table.lines().filter_map(|row| row.split('|').nth(1))).join(" ");
    let documented = matches(r"`\[*(?:topic\.)?(\w+)\]*`", &first_cells);
    let (undocumented, invented) = (&real - &documented, &documented - &literals);
    assert!(real.len() > 50 && undocumented.is_empty() && invented.is_empty(), "{undocumented:?} {invented:?}");
}

#[test]
fn each_worked_example_maps_its_records() {
    let examples = files("conf/examples", "toml");
    assert_eq!(examples.len(), 2);
    for example in examples {
        let topic = matches(r#"(?m)^name = "(.*?)""#, &text_of(std::slice::from_ref(&example))).pop_first().unwrap();
        let mut preview = std::process::Command::new(env!("CARGO_BIN_EXE_hbase-sink"));
        preview
            .args(["preview", "--topic", &topic, "-c"])
            .arg(&example)
            .arg("--from")
            .arg(example.with_extension("records"));
        let output = preview.output().unwrap();
        assert!(output.status.success() && String::from_utf8_lossy(&output.stdout).contains(", row "), "{output:?}");
    }
}
