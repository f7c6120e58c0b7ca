//! Logs in, and protects one connection's bytes. Logging in may wait for the KDC.

use std::ops::Deref;
use std::sync::{Mutex, OnceLock};

use libgssapi::context::{ClientCtx, CtxFlags, SecurityContext};
use libgssapi::credential::Cred;
use libgssapi::error::Error;
use libgssapi::name::Name;
use libgssapi::oid::{GSS_MECH_KRB5, GSS_NT_KRB5_PRINCIPAL};

use super::{Login, NO_KEY, NO_TICKET, cache, explain};
use crate::trouble::{Cause, Result, Trouble};

const PRIVATE_DEFAULT: &str = "MEMORY:default";

static USUAL_CACHE: OnceLock<Option<String>> = OnceLock::new();
/// Keeps one session from emptying the cache under another, and a burst of connections from each asking the KDC.
static STARTING: Mutex<()> = Mutex::new(());

pub fn is_built_in() -> std::result::Result<(), &'static str> {
    Ok(())
}

/// For a library that knows only the default cache. The user's own tickets then stay as they are.
///
/// # Safety
/// No other thread may be running at the first call, which changes the environment.
pub unsafe fn make_default_cache_private() {
    USUAL_CACHE.get_or_init(|| {
        let usual = cache::default_name();
        // SAFETY: the caller's promise.
        unsafe { std::env::set_var("KRB5CCNAME", PRIVATE_DEFAULT) };
        usual
    });
}

/// What the default cache was, if it has been made private.
pub fn usual_cache() -> Option<String> {
    USUAL_CACHE.get()?.clone()
}

pub fn renew_default_cache(login: &Login) -> Result<()> {
    log_in(login, PRIVATE_DEFAULT).map(drop)
}

/// A keytab's tickets go into `private_cache`.
fn log_in(login: &Login, private_cache: &str) -> Result<Cred> {
    let Login { principal, keytab, ticket_cache } = login;
    let Some(keytab) = keytab else {
        let acquired = cache::acquire(principal, ticket_cache.clone().or_else(usual_cache).as_deref(), None);
        return acquired
            .map(|found| found.0)
            .map_err(|error| trouble(error).about(format!("Kerberos login of {principal}")));
    };
    let acquire = || cache::acquire(principal, Some(private_cache), Some(keytab));
    // With expired tickets at hand, the library would not say why it gets no new ones.
    let acquired = acquire().and_then(|found| match found {
        (_, 0) => {
            cache::destroy(private_cache);
            acquire()
        }
        found => Ok(found),
    });
    acquired.map(|found| found.0).map_err(|error| {
        let unreadable = |error| format!("the keytab cannot be read: {error}. Correct its path or its permissions");
        let trouble = match std::fs::File::open(keytab) {
            // The library passes over a keytab that does not fit, and then only misses a ticket.
            Ok(_) if trouble(error).message == NO_TICKET => Trouble::new(Cause::LoginFailed, NO_KEY),
            Ok(_) => trouble(error),
            Err(error) => Trouble::new(Cause::LoginFailed, unreadable(error)),
        };
        trouble.about(format!("Kerberos login of {principal} with {}", keytab.display()))
    })
}

fn trouble(error: Error) -> Trouble {
    let text = error.to_string();
    explain(&text).unwrap_or_else(|| {
        Trouble::new(Cause::LoginFailed, format!("{text:?}. Run with KRB5_TRACE=/dev/stderr to see each step"))
    })
}

/// A new connection may well work.
fn damaged(error: Error) -> Trouble {
    Trouble::new(Cause::HBaseError, format!("a message fails Kerberos's protection: {:?}", error.to_string()))
}

fn cache_of(login: &Login) -> String {
    format!("MEMORY:sessions of {}", login.principal)
}

pub struct Session(Mutex<ClientCtx>);

impl Session {
    /// Also returns the first token for the server.
    pub fn start(login: &Login, service: &str) -> Result<(Session, Vec<u8>)> {
        let _alone = STARTING.lock().expect("no panics");
        let credentials = log_in(login, &cache_of(login))?;
        let flags = CtxFlags::GSS_C_MUTUAL_FLAG
            | CtxFlags::GSS_C_SEQUENCE_FLAG
            | CtxFlags::GSS_C_INTEG_FLAG
            | CtxFlags::GSS_C_CONF_FLAG;
        let started = Name::new(service.as_bytes(), Some(GSS_NT_KRB5_PRINCIPAL)).and_then(|name| {
            let mut context = ClientCtx::new(Some(credentials), name, flags, Some(GSS_MECH_KRB5));
            let token = context.step(None, None)?.map(|token| token.to_vec());
            Ok((Session(Mutex::new(context)), token.unwrap_or_default()))
        });
        started.map_err(|error| trouble(error).about(format!("Kerberos ticket for {}", service.escape_debug())))
    }

    /// For when a server refuses a ticket: its key may have changed since. Only a keytab's tickets are forgotten.
    pub fn forget_tickets(login: &Login) {
        let _alone = STARTING.lock().expect("no panics");
        cache::destroy(&cache_of(login));
    }

    /// Takes the server's proof that it holds the service's key.
    pub fn finish(&self, token: &[u8]) -> Result<()> {
        let mut context = self.0.lock().expect("no panics");
        if context.step(Some(token), None).is_ok() && context.is_complete() {
            return Ok(());
        }
        Err(Trouble::new(
            Cause::LoginFailed,
            "the server cannot prove that it is the Kerberos service. Check its address",
        ))
    }

    /// Tokens must be sent in the order in which they were made.
    pub fn wrap(&self, encrypt: bool, bytes: &[u8]) -> Result<impl Deref<Target = [u8]> + use<>> {
        self.0.lock().expect("no panics").wrap(encrypt, bytes).map_err(damaged)
    }

    pub fn unwrap(&self, token: &[u8]) -> Result<impl Deref<Target = [u8]> + use<>> {
        self.0.lock().expect("no panics").unwrap(token).map_err(damaged)
    }
}
