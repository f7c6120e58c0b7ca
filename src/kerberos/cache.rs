//! The calls about ticket caches that the `libgssapi` crate lacks.

use std::ffi::{CStr, CString, c_char, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::ptr;

use libgssapi::credential::Cred;
use libgssapi::error::{Error, MajorFlags};
use libgssapi::oid::{GSS_MECH_KRB5, GSS_NT_KRB5_PRINCIPAL};
use libgssapi_sys as c;

#[link(name = "krb5")]
unsafe extern "C" {
    fn krb5_init_context(context: *mut *mut c_void) -> i32;
    fn krb5_free_context(context: *mut c_void);
    fn krb5_cc_default_name(context: *mut c_void) -> *const c_char;
    fn krb5_cc_resolve(context: *mut c_void, name: *const c_char, cache: *mut *mut c_void) -> i32;
    fn krb5_cc_destroy(context: *mut c_void, cache: *mut c_void) -> i32;
}

/// `None` if krb5.conf is broken, which the next login reports.
fn with_context<T>(work: impl FnOnce(*mut c_void) -> Option<T>) -> Option<T> {
    let mut context = ptr::null_mut();
    // SAFETY: the context is used and freed only if it was made.
    unsafe {
        (krb5_init_context(&mut context) == 0).then_some(())?;
        let outcome = work(context);
        krb5_free_context(context);
        outcome
    }
}

pub(super) fn default_name() -> Option<String> {
    // SAFETY: the name is null or belongs to the context, and is copied.
    with_context(|context| unsafe {
        krb5_cc_default_name(context).as_ref().map(|name| CStr::from_ptr(name).to_string_lossy().into_owned())
    })
}

pub(super) fn destroy(name: &str) {
    let (name, mut cache) = (c_string(name.as_bytes()), ptr::null_mut());
    // SAFETY: the handle is used only if it was made, and destroying releases it.
    with_context(|context| unsafe {
        (krb5_cc_resolve(context, name.as_ptr(), &mut cache) == 0).then(|| krb5_cc_destroy(context, cache))
    });
}

fn c_string(bytes: &[u8]) -> CString {
    CString::new(bytes).unwrap_or_default()
}

/// The principal's credentials, and for how many seconds they hold. With a keytab, the library fills an empty cache
/// and replaces tickets that are half over.
pub(super) fn acquire(principal: &str, cache: Option<&str>, keytab: Option<&Path>) -> Result<(Cred, u32), Error> {
    let cache = cache.map(|name| (c"ccache", c_string(name.as_bytes())));
    let keytab = keytab.map(|path| (c"client_keytab", c_string(&[b"FILE:", path.as_os_str().as_bytes()].concat())));
    let settings = cache.iter().chain(&keytab);
    let mut elements: Vec<_> = settings
        .map(|(key, value)| c::gss_key_value_element_desc { key: key.as_ptr(), value: value.as_ptr() })
        .collect();
    let store = c::gss_key_value_set_desc { count: elements.len() as u32, elements: elements.as_mut_ptr() };
    let oid = |bytes: &'static [u8]| c::gss_OID_desc { length: bytes.len() as u32, elements: bytes.as_ptr() as _ };
    let (mut name_kind, mut mechanism) = (oid(&GSS_NT_KRB5_PRINCIPAL), oid(&GSS_MECH_KRB5));
    let mut mechanisms = c::gss_OID_set_desc { count: 1, elements: &mut mechanism };
    let mut text = c::gss_buffer_desc { length: principal.len(), value: principal.as_ptr() as _ };
    let (mut minor, mut name, mut credentials, mut seconds) = (0, ptr::null_mut(), ptr::null_mut(), 0);
    // SAFETY: the inputs outlive the calls, which only read them. The name is released here, and `Cred` takes over
    // the credentials.
    unsafe {
        let mut major = c::gss_import_name(&mut minor, &mut text, &mut name_kind, &mut name);
        if major == c::GSS_S_COMPLETE {
            major = c::gss_acquire_cred_from(
                &mut minor,
                name,
                c::_GSS_C_INDEFINITE,
                &mut mechanisms,
                c::GSS_C_INITIATE as _,
                if elements.is_empty() { ptr::null() } else { &store },
                &mut credentials,
                ptr::null_mut(),
                &mut seconds,
            );
            c::gss_release_name(&mut 0, &mut name);
        }
        match major {
            c::GSS_S_COMPLETE => Ok((Cred::from_c(credentials), seconds)),
            _ => Err(Error { major: MajorFlags::from_bits_retain(major), minor }),
        }
    }
}
