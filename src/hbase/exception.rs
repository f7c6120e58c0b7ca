//! Sorts HBase's Java exceptions by remedy.

use std::sync::LazyLock;

use regex::Regex;

use crate::trouble::{Cause, Trouble};

/// Text to look for, in this order, with its meaning. `do_not_retry` is no guide: passing errors set it too.
const MEANINGS: &[(&[&str], Cause, &str)] = &[
    (
        &["NoSuchColumnFamily"],
        Cause::MissingFamily,
        "a column family is missing. Add it with `alter` in the HBase shell",
    ),
    (&["TableNotFound"], Cause::MissingTable, "the table does not exist. Create it"),
    (&["TableNotEnabled"], Cause::TableDisabled, "the table is disabled. Writing goes on once it is enabled"),
    (&["AccessDenied", "BadAuth"], Cause::AccessDenied, "access is denied"),
    (
        &["exceeds limit of", "KeyValue size too large"],
        Cause::WriteRefused,
        "a cell is over the server's size limit. Raise that limit, or set `max_cell_size` in [hbase] to it",
    ),
    (&["RequestTooBig"], Cause::WriteRefused, "a request is over the server's limit. Raise hbase.ipc.max.request.size"),
    (&["SpaceLimiting"], Cause::WriteRefused, "the table is over its space quota. Raise the quota"),
    (&["region is read only"], Cause::WriteRefused, "the table is read-only. Unset READONLY"),
    (
        &["Timestamp for KV out of range"],
        Cause::WrongClock,
        "this machine's clock is ahead of HBase's. Synchronise them",
    ),
    (
        &[
            "NotServingRegion",
            "RegionOpening",
            "WrongRegion",
            "RegionMoved",
            "log is closed",
            "Requested row out of range",
        ],
        Cause::RegionMoved,
        "a region is moving",
    ),
    (
        &["RegionServerStopped", "RegionServerAborted", "ServerNotRunningYet", "MasterStopped", "ConnectException"],
        Cause::HBaseUnreachable,
        "a server is not running",
    ),
    (
        &[
            "RegionTooBusy",
            "CallQueueTooBig",
            "CallDropped",
            "TimeoutIO",
            "PleaseHold",
            "RpcThrottling",
            "Rejecting large batch",
        ],
        Cause::HBaseBusy,
        "a server is busy",
    ),
];

/// `text` is the server's message, which may quote a row, so only `class` is passed on.
pub(super) fn classify(class: &str, text: &str) -> Trouble {
    let name: String =
        class.rsplit('.').next().unwrap_or(class).chars().filter(char::is_ascii_alphanumeric).take(80).collect();
    let meaning_of = |text: &str| MEANINGS.iter().find(|(signs, ..)| signs.iter().any(|sign| text.contains(sign)));
    match meaning_of(class).or_else(|| meaning_of(text)) {
        Some((_, Cause::AccessDenied, meaning)) => {
            Trouble::new(Cause::AccessDenied, format!("{meaning}. {}", grant(text)))
        }
        Some((_, cause, meaning)) => Trouble::new(*cause, format!("{meaning} ({name})")),
        None => Trouble::new(Cause::HBaseError, format!("HBase answered {name}. The server's log has the details")),
    }
}

/// The remedy for denied access. Of the text, only the user's short name and the action are passed on.
fn grant(text: &str) -> String {
    static DENIAL: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"Insufficient permissions (?:\(user=|for user ')([\w.-]+).*?action=(READ|WRITE|CREATE|ADMIN)")
            .expect("a valid regex")
    });
    match DENIAL.captures(text).map(|found| found.extract().1) {
        Some([user, action]) => format!("Grant {action} to the HBase user '{user}', with `grant` in the HBase shell"),
        None => "Grant the sink's HBase user access to the table".into(),
    }
}

/// An exception about a connection itself.
pub(super) fn refusal(class: &str, text: &str) -> Trouble {
    let message = if text.contains("Authentication is required") {
        "the server demands Kerberos. Set `kerberos` in [hbase]"
    } else if class.contains("Sasl") {
        "the server refuses the Kerberos ticket. Set `kerberos.service` in [hbase] to the principal that it runs as, \
         and check that the clocks agree"
    } else if class.contains("AccessDenied") || class.contains("Authorization") {
        "the server lets this user use none of its calls. Add the user to the ACLs in its hbase-policy.xml"
    } else {
        return classify(class, text);
    };
    Trouble::new(Cause::LoginFailed, message)
}

pub(super) fn unreachable(address: &str, error: impl std::fmt::Display) -> Trouble {
    Trouble::new(Cause::HBaseUnreachable, format!("cannot reach {}: {error}", address.escape_debug()))
}
