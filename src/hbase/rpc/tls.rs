//! TLS around a connection. The files are read for each one, so that new certificates need no restart.

use std::path::Path;
use std::pin::Pin;

use openssl::error::ErrorStack;
use openssl::pkey::PKey;
use openssl::ssl::{self, SslConnector, SslConnectorBuilder, SslMethod, SslVersion};
use openssl::x509::store::X509StoreBuilder;
use openssl::x509::{X509, X509VerifyResult};
use tokio::net::TcpStream;
use tokio_openssl::SslStream;

use crate::config::{Secret, Tls};
use crate::trouble::{Cause, Result, Trouble};

fn failed(message: impl Into<String>) -> Trouble {
    Trouble::new(Cause::TlsFailed, message)
}

fn broken(error: ErrorStack) -> Trouble {
    let reason = error.errors().first().and_then(|first| first.reason()).unwrap_or("no reason");
    failed(format!("OpenSSL refuses the settings: {reason}. Check `tls` in [hbase]"))
}

fn read<T>(key: &str, path: &Path, content: &str, parse: impl FnOnce(&[u8]) -> Option<T>) -> Result<T> {
    let about = |problem: String| failed(format!("`tls.{key}` in [hbase], {}, {problem}", path.display()));
    let bytes = std::fs::read(path)
        .map_err(|error| about(format!("cannot be read: {error}. Correct its path or its permissions")))?;
    parse(&bytes).ok_or_else(|| about(format!("must hold {content}")))
}

fn certificates(key: &str, path: &Path) -> Result<Vec<X509>> {
    read(key, path, "certificates in PEM", |pem| X509::stack_from_pem(pem).ok().filter(|all| !all.is_empty()))
}

fn identify(builder: &mut SslConnectorBuilder, cert: &Path, key: &Path, password: Option<&Secret>) -> Result<()> {
    let mut chain = certificates("cert", cert)?;
    let own = chain.remove(0);
    // Without any password, OpenSSL would ask the terminal.
    let password = password.map(Secret::expose_latest).unwrap_or_default().replace('\0', "");
    let key = read("key", key, "the key of `tls.cert` in PEM. An encrypted one needs its `tls.key_password`", |pem| {
        let key = PKey::private_key_from_pem_passphrase(pem, password.as_bytes()).ok()?;
        own.public_key().ok()?.public_eq(&key).then_some(key)
    })?;
    builder.set_certificate(&own).and_then(|()| builder.set_private_key(&key)).map_err(broken)?;
    chain.into_iter().try_for_each(|issuer| builder.add_extra_chain_cert(issuer)).map_err(broken)
}

/// It verifies the server's chain and name, and nothing turns that off.
fn connector(tls: &Tls) -> Result<SslConnector> {
    let mut builder = SslConnector::builder(SslMethod::tls_client()).map_err(broken)?;
    builder.set_min_proto_version(Some(SslVersion::TLS1_2)).map_err(broken)?;
    if let Some(ca) = &tls.ca {
        let mut trusted = X509StoreBuilder::new().map_err(broken)?;
        certificates("ca", ca)?.into_iter().try_for_each(|authority| trusted.add_cert(authority)).map_err(broken)?;
        builder.set_cert_store(trusted.build());
    }
    if let Some((cert, key)) = &tls.identity {
        identify(&mut builder, cert, key, tls.key_password.as_ref())?;
    }
    Ok(builder.build())
}

/// The outer error is one of the settings, and the inner one the connection's.
pub(super) async fn connect(tls: &Tls, host: &str, stream: TcpStream) -> Result<std::io::Result<SslStream<TcpStream>>> {
    let tls = tls.clone();
    let connector = tokio::task::spawn_blocking(move || connector(&tls)).await.expect("no panics")?;
    let session = connector.configure().and_then(|settings| settings.into_ssl(host));
    let mut stream = session.and_then(|session| SslStream::new(session, stream)).map_err(broken)?;
    let Err(error) = Pin::new(&mut stream).connect().await else { return Ok(Ok(stream)) };
    let remedy = match stream.ssl().verify_result() {
        X509VerifyResult::OK => return Ok(Err(error.into_io_error().unwrap_or_else(std::io::Error::other))),
        verdict if verdict.error_string().contains("mismatch") => "Give the server by a name that its certificate has",
        verdict if verdict.error_string().contains("expired") => "Renew it",
        _ => "Set `tls.ca` in [hbase] to the authority that signed it",
    };
    let verdict = stream.ssl().verify_result();
    Err(failed(format!("the certificate of {} is not trusted: {verdict}. {remedy}", host.escape_debug())))
}

/// What a server means by ending a connection before its first reply. In TLS 1.3, that is after the handshake.
pub(super) fn refusal(error: &std::io::Error) -> Option<Trouble> {
    let reason = error.get_ref()?.downcast_ref::<ssl::Error>()?.ssl_error()?.errors().first()?.reason()?;
    let meaning = match reason {
        "wrong version number" | "packet length too long" => {
            "does not speak TLS. Turn on hbase.server.netty.tls.enabled, or remove `tls` from [hbase]"
        }
        _ if reason.contains("alert protocol version") => "offers neither TLS 1.2 nor 1.3. Enable one of them",
        _ if reason.contains("alert") => {
            "refuses the sink's certificate, or the lack of one. Set `tls.cert` and `tls.key` in [hbase] to one \
             that it trusts and that names this machine"
        }
        _ => return None,
    };
    Some(failed(format!("the server {meaning} ({reason})")))
}
