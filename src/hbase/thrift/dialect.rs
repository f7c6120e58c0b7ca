//! Connects to a gateway in the configured dialect, and finds out what is wrong when it has another.

use std::io::{self, BufReader, BufWriter, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::time::Duration;

use hbase_thrift::hbase::{HbaseSyncClient, TThriftServerType};
use thrift::protocol::{
    TBinaryInputProtocol, TBinaryOutputProtocol, TCompactInputProtocol, TCompactOutputProtocol, TInputProtocol,
    TMessageIdentifier, TMessageType, TOutputProtocol, TStructIdentifier,
};
use thrift::transport::{TFramedReadTransport, TFramedWriteTransport};

use crate::config::Dialect;
use crate::hbase::exception::unreachable;
use crate::trouble::{Cause, Result, Trouble};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const CALL_TIMEOUT: Duration = Duration::from_secs(30);
/// A gateway that is addressed in another dialect may wait for more, rather than hang up.
const GREETING_TIMEOUT: Duration = Duration::from_secs(3);

type Input = Box<dyn TInputProtocol + Send>;
type Output = Box<dyn TOutputProtocol + Send>;
pub(super) type Connection = HbaseSyncClient<Input, Output>;

enum Heard {
    Thrift1,
    /// What the gateway wants instead, which the sink lacks.
    Other(&'static str),
    Nothing,
}

fn open(address: &str, patience: Duration) -> io::Result<TcpStream> {
    let mut stream = Err(io::ErrorKind::NotFound.into());
    for candidate in address.to_socket_addrs()? {
        stream = stream.or_else(|_| TcpStream::connect_timeout(&candidate, CONNECT_TIMEOUT));
    }
    let stream = stream?;
    stream.set_nodelay(true)?;
    stream.set_read_timeout(Some(patience))?;
    stream.set_write_timeout(Some(patience))?;
    Ok(stream)
}

fn protocols(stream: &TcpStream, dialect: Dialect) -> io::Result<(Input, Output)> {
    fn over(input: impl Read + Send + 'static, output: impl Write + Send + 'static, compact: bool) -> (Input, Output) {
        if compact {
            (Box::new(TCompactInputProtocol::new(input)), Box::new(TCompactOutputProtocol::new(output)))
        } else {
            (Box::new(TBinaryInputProtocol::new(input, true)), Box::new(TBinaryOutputProtocol::new(output, true)))
        }
    }

    let (input, output) = (BufReader::new(stream.try_clone()?), BufWriter::with_capacity(1 << 16, stream.try_clone()?));
    Ok(if dialect.framed {
        over(TFramedReadTransport::new(input), TFramedWriteTransport::new(output), dialect.compact)
    } else {
        over(input, output, dialect.compact)
    })
}

pub(super) fn connect(address: &str, dialect: Dialect) -> io::Result<Connection> {
    let (input, output) = protocols(&open(address, CALL_TIMEOUT)?, dialect)?;
    Ok(HbaseSyncClient::new(input, output))
}

/// Succeeds if the gateway speaks Thrift1 in this dialect.
pub(super) fn confirm(address: &str, configured: Dialect) -> Result<()> {
    let all = [false, true].into_iter().flat_map(|framed| [false, true].map(|compact| Dialect { framed, compact }));
    let open = || open(address, GREETING_TIMEOUT).map_err(|error| unreachable(address, error));
    let wrong = |problem| Err(Trouble::new(Cause::WrongProtocol, format!("the gateway {address} {problem}")));
    // A slow gateway gets a second chance in the configured dialect.
    for dialect in [configured].into_iter().chain(all) {
        let problem = match greet(&open()?, dialect).unwrap_or(Heard::Nothing) {
            Heard::Nothing => continue,
            Heard::Thrift1 if dialect == configured => return Ok(()),
            Heard::Thrift1 => format!(
                "speaks another dialect. Set thrift_transport = \"{}\" and thrift_protocol = \"{}\" in [hbase]",
                if dialect.framed { "framed" } else { "unframed" },
                if dialect.compact { "compact" } else { "binary" }
            ),
            Heard::Other(wanted) => lacking(wanted),
        };
        return wrong(problem);
    }
    if wants_sasl(&open()?).unwrap_or(false) {
        return wrong(lacking("SASL"));
    }
    Err(unreachable(
        address,
        "it answers no kind of Thrift call. Check that it is a Thrift1 gateway, or use native RPC",
    ))
}

fn lacking(wanted: &str) -> String {
    format!(
        "needs {wanted}, which the sink lacks for Thrift. Use native RPC, which has Kerberos and TLS: \
         set `servers` or `zookeeper` in [hbase] in place of `thrift`"
    )
}

/// Such a gateway answers no call, but it does decline a mechanism that it does not know.
fn wants_sasl(mut stream: &TcpStream) -> io::Result<bool> {
    const START: &[u8] = b"\x01\0\0\0\x04NONE";
    const DECLINED: [u8; 3] = [3, 0, 0];
    let mut reply = [0; 3];
    stream.write_all(START)?;
    stream.read_exact(&mut reply).map(|()| reply == DECLINED)
}

/// Asks for the gateway's type. The crate's client would take another protocol's first bytes for a huge length.
fn greet(stream: &TcpStream, dialect: Dialect) -> thrift::Result<Heard> {
    let (mut input, mut output) = protocols(stream, dialect)?;
    output.write_message_begin(&TMessageIdentifier::new("getThriftServerType", TMessageType::Call, 1))?;
    output.write_struct_begin(&TStructIdentifier::new("arguments"))?;
    output.write_field_stop()?;
    output.write_struct_end()?;
    output.write_message_end()?;
    output.flush()?;

    let mut start = [0; 4];
    let length = stream.peek(&mut start)?;
    match (&start[..length], dialect.framed) {
        (b"HTTP", _) => return Ok(Heard::Other("HTTP")),
        // An alert of TLS.
        ([0x15, 0x03, ..], _) => return Ok(Heard::Other("HTTPS")),
        ([0, 0, ..], true) | ([0x80 | 0x82, ..], false) => {}
        _ => return Ok(Heard::Nothing),
    }
    // An old gateway does not know the call.
    if input.read_message_begin()?.message_type == TMessageType::Exception {
        return Ok(Heard::Thrift1);
    }
    input.read_struct_begin()?;
    input.read_field_begin()?;
    Ok(if input.read_i32()? == TThriftServerType::TWO.0 { Heard::Other("Thrift2") } else { Heard::Thrift1 })
}
