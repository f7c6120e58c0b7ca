//! Opens a connection up to its first call: TCP, TLS, authentication and the header.

use std::time::Duration;

use tokio::net::TcpStream;
use tokio::time::timeout;

use super::wire::{Ended, Wire};
use super::{frame, sasl, tls};
use crate::config::HBaseConfig;
use crate::hbase::exception::unreachable;
use crate::trouble::{Result, Trouble};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
/// The magic, the protocol's version, and SIMPLE authentication.
const SIMPLE_PREAMBLE: &[u8] = b"HBas\x00\x50";

pub(super) async fn dial(address: &str, service: &str, config: &HBaseConfig) -> Result<Wire> {
    let connect = async {
        let stream = timeout(CONNECT_TIMEOUT, TcpStream::connect(address)).await??;
        stream.set_nodelay(true).map(|()| stream)
    };
    let stream = connect.await.map_err(|error| unreachable(address, error))?;
    let host = address.rsplit_once(':').map_or(address, |(host, _)| host).trim_matches(['[', ']']);
    // It has the library's own time limits, which leave room to try the next KDC.
    let ticket = match &config.kerberos {
        Some(kerberos) => Some((kerberos, sasl::start(kerberos, host).await?)),
        None => None,
    };
    let handshake = async {
        let mut wire = match &config.tls {
            Some(settings) => Wire::new(tls::connect(settings, host, stream).await??),
            None => Wire::new(stream),
        };
        match ticket {
            Some((kerberos, started)) => sasl::authenticate(&mut wire, started, kerberos, config.tls.is_some()).await?,
            None => wire.output.send(SIMPLE_PREAMBLE).await?,
        }
        // Beside a principal, a user would be a request to impersonate.
        let user = config.kerberos.is_none().then_some(config.user.as_str());
        wire.output.send(&frame::connection_header(service, user)[..]).await?;
        Ok(wire)
    };
    match timeout(HANDSHAKE_TIMEOUT, handshake).await {
        Ok(outcome) => outcome.map_err(|ended| never_answered(address, ended, config.tls.is_some())),
        Err(_) => Err(unreachable(address, format_args!("no handshake within {HANDSHAKE_TIMEOUT:?}"))),
    }
}

/// A server that refuses a client may just hang up. So may one that is stopping, hence the mere hint.
pub(super) fn never_answered(address: &str, ended: Ended, has_tls: bool) -> Trouble {
    let hint = if has_tls {
        "If it is running, check that it has TLS on and accepts the certificate in `tls.cert`"
    } else {
        "If it demands TLS, set `tls` in [hbase]"
    };
    match ended {
        Ended::Explained(trouble) => trouble,
        Ended::Io(error) => tls::refusal(&error)
            .unwrap_or_else(|| unreachable(address, format_args!("it hangs up without a reply. {hint}"))),
    }
}
