//! The framing of requests and replies.

use bytes::{BufMut, Bytes};
use prost::Message;

use super::proto;
use super::wire::with_length;
use crate::hbase::exception::classify;
use crate::trouble::{Cause, Trouble};

/// An exception under this id is about the connection itself.
pub(super) const FATAL_CALL_ID: u32 = u32::MAX;

/// A call's result message and the cells after it.
#[derive(Debug)]
pub(super) struct Reply {
    message: Bytes,
    pub(super) cells: Bytes,
}

#[derive(Clone, Debug)]
pub(super) enum Failure {
    /// The server's answer, for callers that expect some exceptions.
    Thrown(proto::Exception),
    Other(Trouble),
}

impl From<proto::Exception> for Trouble {
    fn from(exception: proto::Exception) -> Trouble {
        classify(&exception.class, &String::from_utf8_lossy(&exception.text))
    }
}

impl From<Failure> for Trouble {
    fn from(failure: Failure) -> Trouble {
        match failure {
            Failure::Thrown(exception) => exception.into(),
            Failure::Other(trouble) => trouble,
        }
    }
}

impl From<Trouble> for Failure {
    fn from(trouble: Trouble) -> Failure {
        Failure::Other(trouble)
    }
}

pub(super) fn malformed() -> Trouble {
    Trouble::new(
        Cause::HBaseError,
        "a reply is malformed. Check that the address is a master's or region server's RPC port",
    )
}

impl Reply {
    pub(super) fn decode<M: Message + Default>(&self) -> Result<M, Trouble> {
        M::decode(self.message.clone()).map_err(|_| malformed())
    }
}

/// What a client sends first, after the preamble.
pub(super) fn connection_header(service: &str, user: Option<&str>) -> Vec<u8> {
    let header = proto::ConnectionHeader {
        user: user.map(|name| proto::User { name: name.into() }),
        service: service.into(),
        codec: "org.apache.hadoop.hbase.codec.KeyValueCodec".into(),
        // Servers hide some exception classes from clients that claim less.
        version: proto::VersionInfo { version: "2.6.0".into(), major: 2, minor: 6, ..Default::default() },
    };
    with_length(&header.encode_to_vec())
}

/// A request up to its cell block, which is sent after it without a copy.
pub(super) fn request_head(header: &proto::RequestHeader, parameter: &impl Message) -> Vec<u8> {
    let mut head = vec![0; 4];
    header
        .encode_length_delimited(&mut head)
        .and_then(|()| parameter.encode_length_delimited(&mut head))
        .expect("a Vec grows");
    let length = head.len() as u32 - 4 + header.cell_block.as_ref().map_or(0, |cells| cells.length);
    (&mut head[..4]).put_u32(length);
    head
}

/// Parses a reply without its length.
pub(super) fn parse_reply(mut frame: Bytes) -> Result<(u32, Result<Reply, Failure>), Trouble> {
    let header = proto::ResponseHeader::decode_length_delimited(&mut frame).map_err(|_| malformed())?;
    if let Some(exception) = header.exception {
        return Ok((header.call_id, Err(Failure::Thrown(exception))));
    }
    let length = prost::decode_length_delimiter(&mut frame)
        .ok()
        .filter(|&length| length <= frame.len())
        .ok_or_else(malformed)?;
    Ok((header.call_id, Ok(Reply { message: frame.split_to(length), cells: frame })))
}
