//! Kerberos tickets and sessions, through MIT's library.

#[cfg(feature = "kerberos")]
mod cache;
#[cfg_attr(not(feature = "kerberos"), path = "absent.rs")]
mod gss;

use std::path::PathBuf;

use crate::trouble::{Cause, Trouble};

pub use gss::{Session, is_built_in, make_default_cache_private, renew_default_cache, usual_cache};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Login {
    pub principal: String,
    pub keytab: Option<PathBuf>,
    /// Where another program keeps tickets, if there is no keytab and it is not the usual place.
    pub ticket_cache: Option<String>,
}

const NO_KEY: &str = "the keytab has no key for the principal. Compare the principal with `klist -k KEYTAB`";
const NO_TICKET: &str = "the principal has no valid ticket. Set a keytab, or run kinit";

/// The library's words, in this order, with what they mean. Cyrus SASL and HDFS's client pass them on too.
const MEANINGS: &[(&[&str], Cause, &str)] = &[
    (&["Cannot contact any KDC"], Cause::KdcUnreachable, "no KDC answers"),
    (
        &["Cannot find KDC", "does not specify default realm"],
        Cause::LoginFailed,
        "the realm is unknown. Correct the principal, or add the realm to /etc/krb5.conf",
    ),
    (
        &["Client '", "Client not found"],
        Cause::LoginFailed,
        "the KDC does not know the principal. Correct it, or create it there",
    ),
    (
        &["not found in Kerberos database"],
        Cause::LoginFailed,
        "the KDC does not know the server's principal. Correct the service's name, and give each server \
         by the host name that its principal has",
    ),
    (
        &["Preauthentication failed", "Password incorrect", "Decrypt integrity check failed"],
        Cause::LoginFailed,
        "the KDC refuses the keytab's key, as after a newer export. Export the keytab again",
    ),
    (
        &["revoked", "entry in database has expired"],
        Cause::LoginFailed,
        "the principal is locked. Unlock it in the KDC",
    ),
    (&["Clock skew"], Cause::WrongClock, "this machine's clock is too far from the KDC's. Synchronise them"),
    (&["no suitable keys", "Unsupported key table format", "No key table entry"], Cause::LoginFailed, NO_KEY),
    (
        &[
            "expired",
            "No Kerberos credentials",
            "No credentials cache",
            "Can't find client principal",
            "does not match",
        ],
        Cause::LoginFailed,
        NO_TICKET,
    ),
];

/// `None` unless the text holds a known error of the library.
pub fn explain(text: &str) -> Option<Trouble> {
    let (_, cause, meaning) = MEANINGS.iter().find(|(signs, ..)| signs.iter().any(|sign| text.contains(sign)))?;
    Some(Trouble::new(*cause, *meaning))
}
