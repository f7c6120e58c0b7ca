//! Secrets, and the files that hold them.

use std::fmt;
use std::path::{Path, PathBuf};

use toml::Value;

use super::values::{self, Parsed};

/// Where a command that is run beside the service finds the service's credentials.
const SERVICE_CREDENTIALS: &str = "/run/credentials/hbase-sink.service";

/// Text that never shows in debug output.
#[derive(Clone, PartialEq, Eq)]
pub struct Secret {
    text: String,
    file: Option<PathBuf>,
}

impl Secret {
    /// As it was when the configuration was read.
    pub fn expose(&self) -> &str {
        &self.text
    }

    /// As its file has it now, if it has a file that can be read.
    pub fn expose_latest(&self) -> String {
        self.file.as_deref().and_then(|file| read(file).ok()).unwrap_or_else(|| self.text.clone())
    }

    fn in_file(file: PathBuf) -> Parsed<Secret> {
        let text = read(&file).map_err(|error| format!("{file:?} cannot be read: {error}"))?;
        Ok(Secret { text, file: Some(file) })
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("<secret>")
    }
}

fn read(file: &Path) -> std::io::Result<String> {
    Ok(std::fs::read_to_string(file)?.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']).to_owned())
}

/// The kind and the name of `{ env = … }`, `{ file = … }` or `{ credential = … }`.
pub(super) fn reference(value: &Value) -> Option<(&str, Value)> {
    let (kind, name) = value.as_table().filter(|table| table.len() == 1)?.iter().next()?;
    ["env", "file", "credential"].contains(&kind.as_str()).then(|| (kind.as_str(), name.clone()))
}

pub(super) fn text(value: Value) -> Parsed<Secret> {
    let text = match reference(&value) {
        Some(("env", name)) => {
            let name = values::word(name)?;
            std::env::var(&name).map_err(|_| format!("the environment variable {name:?} is not set"))?
        }
        Some(_) => return Secret::in_file(path(value)?),
        None if value.is_table() => {
            return Err(r#"must be a string, { env = "NAME" }, { file = "PATH" } or { credential = "NAME" }"#.into());
        }
        None => values::scalar(value)?,
    };
    Ok(Secret { text, file: None })
}

/// A file that is read when it is needed.
pub(super) fn path(value: Value) -> Parsed<PathBuf> {
    let written = match reference(&value) {
        Some(("credential", name)) => return credential(&values::word(name)?),
        Some(("file", path)) => values::word(path)?,
        _ if value.is_table() => return Err(r#"must be a path or { credential = "NAME" }"#.into()),
        _ => values::word(value)?,
    };
    // Messages repeat paths, so a key that was pasted in must not pass for one.
    if written.contains(char::is_control) || written.contains("-----BEGIN") {
        return Err("must be the path of a file, not its content".into());
    }
    Ok(written.into())
}

fn credential(name: &str) -> Parsed<PathBuf> {
    if name.contains('/') {
        return Err("a credential has a name, not a path. For a path, write { file = \"PATH\" }".into());
    }
    let folder = std::env::var_os("CREDENTIALS_DIRECTORY").unwrap_or_else(|| SERVICE_CREDENTIALS.into());
    Some(Path::new(&folder).join(name)).filter(|file| file.exists()).ok_or_else(|| {
        format!(
            "there is no credential {name:?} in {folder:?}. Add LoadCredential= to the service, \
             or outside it set CREDENTIALS_DIRECTORY to a folder with that file"
        )
    })
}
