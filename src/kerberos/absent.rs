//! What stands in for `gss.rs` in a build without Kerberos. Such a build refuses every setting that would lead here.

use std::convert::Infallible;

use super::Login;
use crate::trouble::{Cause, Result, Trouble};

const REMEDY: &str = "this build has no Kerberos. Install the Debian package, or build with `--features kerberos`";

pub fn is_built_in() -> std::result::Result<(), &'static str> {
    Err(REMEDY)
}

/// # Safety
/// As in a build with Kerberos.
pub unsafe fn make_default_cache_private() {}

pub fn usual_cache() -> Option<String> {
    None
}

pub fn renew_default_cache(_: &Login) -> Result<()> {
    Err(Trouble::new(Cause::LoginFailed, REMEDY))
}

pub struct Session(Infallible);

impl Session {
    pub fn start(_: &Login, _: &str) -> Result<(Session, Vec<u8>)> {
        Err(Trouble::new(Cause::LoginFailed, REMEDY))
    }

    pub fn forget_tickets(_: &Login) {}

    pub fn finish(&self, _: &[u8]) -> Result<()> {
        match self.0 {}
    }

    pub fn wrap(&self, _: bool, _: &[u8]) -> Result<Vec<u8>> {
        match self.0 {}
    }

    pub fn unwrap(&self, _: &[u8]) -> Result<Vec<u8>> {
        match self.0 {}
    }
}
