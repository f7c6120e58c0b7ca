//! The Kerberos handshake: SASL's GSSAPI mechanism (RFC 4752) in HBase's framing.

use bytes::Bytes;
use itertools::Itertools;
use tokio::io::AsyncReadExt;

use super::frame::malformed;
use super::wire::{Ended, Input, SASL_ERROR, Wire, with_length};
use crate::config::{Kerberos, Protection};
use crate::kerberos::Session;
use crate::trouble::{Cause, Trouble};

/// The magic, the protocol's version, and Kerberos authentication.
const PREAMBLE: &[u8] = b"HBas\x00\x51";
/// In place of a token's length: the server wants to go on without authentication.
const SWITCH_TO_SIMPLE: i32 = -88;
const LARGEST_TOKEN: u32 = 1 << 20;

/// Gets a ticket for the server.
pub(super) async fn start(kerberos: &Kerberos, host: &str) -> Result<(Session, Vec<u8>), Trouble> {
    // The name is taken as it was given. Reverse DNS could be made to name another service.
    let (login, service) = (kerberos.login.clone(), kerberos.service.replace("_HOST", &host.to_lowercase()));
    tokio::task::spawn_blocking(move || Session::start(&login, &service)).await.expect("no panics")
}

pub(super) async fn authenticate(
    wire: &mut Wire,
    (session, first_token): (Session, Vec<u8>),
    kerberos: &Kerberos,
    inside_tls: bool,
) -> Result<(), Ended> {
    wire.output.send(&[PREAMBLE, &with_length(&first_token)].concat()[..]).await?;
    let proof = token(&mut wire.input).await;
    if let Err(Ended::Explained(_)) = proof {
        let login = kerberos.login.clone();
        tokio::task::spawn_blocking(move || Session::forget_tickets(&login)).await.expect("no panics");
    }
    session.finish(&proof?)?;
    wire.output.send(&with_length(&[])[..]).await?;

    let offer = token(&mut wire.input).await?;
    let [offered, _, _, _] = session.unwrap(&offer)?[..] else { return Err(malformed().into()) };
    let level = choose(offered, kerberos.protection, inside_tls)?;
    // The other three bytes are the largest token to send here, which servers ignore.
    let choice =
        with_length(&session.wrap(false, &[level as u8, u8::from(level != Protection::Authentication), 0, 0])?);
    wire.output.send(&choice[..]).await?;
    if level != Protection::Authentication {
        wire.protect(session, level == Protection::Privacy);
    }
    Ok(())
}

async fn token(input: &mut Input) -> Result<Bytes, Ended> {
    match input.stream.read_u32().await? {
        0 => {}
        SASL_ERROR => return Err(input.sasl_error().await?.into()),
        _ => return Err(malformed().into()),
    }
    match input.stream.read_i32().await? {
        SWITCH_TO_SIMPLE => Err(Ended::Explained(Trouble::new(
            Cause::LoginFailed,
            "the server offers no authentication, so the sink refuses it. Check the address, \
             or remove `kerberos` from [hbase] if the cluster has none",
        ))),
        length if length as u32 > LARGEST_TOKEN => Err(malformed().into()),
        length => input.exactly(length as u32).await,
    }
}

/// The cheapest level that is enough. Where none is asked for and TLS protects nothing, the strongest.
fn choose(offered: u8, least: Option<Protection>, inside_tls: bool) -> Result<Protection, Trouble> {
    let offered = Protection::NAMES.iter().filter(|(_, level)| offered & *level as u8 != 0);
    let mut enough = offered.clone().map(|(_, level)| *level).filter(|&level| Some(level) >= least);
    if least.is_some() || inside_tls { enough.next() } else { enough.next_back() }.ok_or_else(|| {
        let message = format!(
            "the server's protection is only `{}`. Raise its hbase.rpc.protection, or lower `kerberos.protection` in [hbase]",
            offered.map(|(name, _)| name).join(",")
        );
        Trouble::new(Cause::LoginFailed, message)
    })
}

#[cfg(test)]
mod tests {
    use super::Protection::{Authentication, Integrity, Privacy};
    use super::choose;

    #[test]
    fn the_level_is_never_below_the_one_asked_for() {
        assert_eq!(choose(0b111, None, false), Ok(Privacy));
        assert_eq!(choose(0b111, None, true), Ok(Authentication));
        assert_eq!(choose(0b001, None, false), Ok(Authentication));
        assert_eq!(choose(0b101, Some(Integrity), true), Ok(Privacy));
        assert!(choose(0b011, Some(Privacy), true).unwrap_err().message.contains("only `authentication,integrity`"));
    }
}
