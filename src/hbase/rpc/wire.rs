//! A connection's bytes in both directions, inside Kerberos's tokens where it protects them.

use std::io;
use std::sync::Arc;

use bytes::{Buf, BufMut, Bytes, BytesMut};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};

use super::frame::malformed;
use crate::hbase::exception::refusal;
use crate::kerberos::Session;
use crate::trouble::Trouble;

const LARGEST_REPLY: u32 = 256 << 20;
/// With its header and checksum, a token fits the 64 KiB that servers announce.
const TOKEN_CONTENT: usize = 63 << 10;
/// The status of a failed SASL step. No reply or token is that short, so it also stands out where a length is due.
pub(super) const SASL_ERROR: u32 = 1;

/// Why a connection is over.
#[derive(Debug, thiserror::Error)]
pub(super) enum Ended {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Explained(#[from] Trouble),
}

pub(super) struct Input {
    pub(super) stream: BufReader<Box<dyn AsyncRead + Send + Unpin>>,
    session: Option<Arc<Session>>,
    /// Tokens need not end where replies do.
    unwrapped: BytesMut,
}

pub(super) struct Output {
    stream: Box<dyn AsyncWrite + Send + Unpin>,
    /// With whether to encrypt.
    session: Option<(Arc<Session>, bool)>,
}

pub(super) struct Wire {
    pub(super) input: Input,
    pub(super) output: Output,
}

impl Wire {
    pub(super) fn new(stream: impl AsyncRead + AsyncWrite + Send + 'static) -> Wire {
        let (input, output) = tokio::io::split(stream);
        Wire {
            input: Input { stream: BufReader::new(Box::new(input)), session: None, unwrapped: BytesMut::new() },
            output: Output { stream: Box::new(output), session: None },
        }
    }

    pub(super) fn protect(&mut self, session: Session, encrypt: bool) {
        let session = Arc::new(session);
        self.input.session = Some(Arc::clone(&session));
        self.output.session = Some((session, encrypt));
    }
}

pub(super) fn with_length(bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u32).to_be_bytes(), bytes].concat()
}

impl Input {
    /// The next reply, without its length.
    pub(super) async fn frame(&mut self) -> Result<Bytes, Ended> {
        let Some(session) = self.session.clone() else { return self.piece().await };
        loop {
            match self.unwrapped.first_chunk().map(|length| u32::from_be_bytes(*length)) {
                Some(length) if length > LARGEST_REPLY => return Err(malformed().into()),
                Some(length) if self.unwrapped.len() - 4 >= length as usize => {
                    self.unwrapped.advance(4);
                    return Ok(self.unwrapped.split_to(length as usize).freeze());
                }
                _ => {
                    let token = self.piece().await?;
                    self.unwrapped.put_slice(&session.unwrap(&token)?);
                }
            }
        }
    }

    async fn piece(&mut self) -> Result<Bytes, Ended> {
        match self.stream.read_u32().await? {
            SASL_ERROR => Err(self.sasl_error().await?.into()),
            length => self.exactly(length).await,
        }
    }

    /// What follows `SASL_ERROR`.
    pub(super) async fn sasl_error(&mut self) -> Result<Trouble, Ended> {
        let mut texts = [String::new(), String::new()];
        for text in &mut texts {
            // A null has the length -1.
            let length = self.stream.read_i32().await?.max(0);
            *text = String::from_utf8_lossy(&self.exactly(length as u32).await?).into_owned();
        }
        Ok(refusal(&texts[0], &texts[1]))
    }

    pub(super) async fn exactly(&mut self, length: u32) -> Result<Bytes, Ended> {
        if length > LARGEST_REPLY {
            return Err(malformed().into());
        }
        let mut bytes = vec![0; length as usize];
        self.stream.read_exact(&mut bytes).await?;
        Ok(bytes.into())
    }
}

impl Output {
    /// A broken connection is left for the next read to report, which first gets what the server said before it hung up.
    pub(super) async fn send(&mut self, mut bytes: impl Buf) -> Result<(), Trouble> {
        let written = match &self.session {
            None => self.stream.write_all_buf(&mut bytes).await,
            Some((session, encrypt)) => loop {
                let content = &bytes.chunk()[..bytes.chunk().len().min(TOKEN_CONTENT)];
                let token = with_length(&session.wrap(*encrypt, content)?);
                bytes.advance(content.len());
                let written = self.stream.write_all(&token).await;
                if written.is_err() || !bytes.has_remaining() {
                    break written;
                }
            },
        };
        if written.is_err() {
            // Nothing may follow half a request.
            self.stream = Box::new(tokio::io::sink());
        }
        Ok(())
    }
}
