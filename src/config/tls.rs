//! A `{ ca, cert, key }` table.

use std::path::PathBuf;

use super::secret::{self, Secret};
use super::section::Section;

/// All files are PEM.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tls {
    /// The only authorities to trust. Without it, the system's.
    pub ca: Option<PathBuf>,
    /// The client's certificate chain, and its key.
    pub identity: Option<(PathBuf, PathBuf)>,
    pub key_password: Option<Secret>,
}

/// `None` if `parent` has no such table. An empty one asks for TLS too.
pub(super) fn read(parent: &mut Section<'_>, key: &'static str) -> Option<Tls> {
    let mut section = parent.section(key);
    let [ca, cert, private] = ["ca", "cert", "key"].map(|key| section.take(key, secret::path));
    section.only_with("cert", section.has("key"), "its `key`");
    section.only_with("key", section.has("cert"), "its `cert`");
    let key_password = section.take("key_password", secret::text);
    section.only_with("key_password", section.has("key"), "`key`");
    parent.has(key).then_some(Tls { ca, identity: cert.zip(private), key_password })
}
