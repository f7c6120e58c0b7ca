//! One connection to one service of a server. Calls share it, and their replies come in any order.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Buf;
use prost::Message;
use tokio::sync::{mpsc, oneshot};
use tokio::task::AbortHandle;
use tokio::time::timeout;

use super::dial::{dial, never_answered};
use super::frame::{self, FATAL_CALL_ID, Failure, Reply};
use super::proto;
use super::wire::{Ended, Input, Output, Wire};
use crate::config::HBaseConfig;
use crate::hbase::exception::{refusal, unreachable};
use crate::trouble::Trouble;

type Answer = Result<Reply, Failure>;
/// The calls that await a reply, or why the connection is over.
type Waiting = Arc<Mutex<Result<HashMap<u32, oneshot::Sender<Answer>>, Failure>>>;

pub(super) struct Call<'a, P> {
    pub(super) method: &'static str,
    pub(super) parameter: &'a P,
    pub(super) cells: Vec<u8>,
    pub(super) priority: u32,
    pub(super) timeout: Duration,
}

impl<'a, P> Call<'a, P> {
    /// A small call about the cluster itself, for the server's priority handlers.
    pub(super) fn control(method: &'static str, parameter: &'a P) -> Self {
        Call { method, parameter, cells: Vec::new(), priority: 200, timeout: Duration::from_secs(5) }
    }
}

pub(super) struct Connection {
    address: String,
    /// A task does the writing, so that a caller who gives up cannot leave half a request on the wire.
    outbox: mpsc::UnboundedSender<(Vec<u8>, Vec<u8>)>,
    waiting: Waiting,
    next_id: AtomicU32,
    task: AbortHandle,
}

impl Connection {
    pub(super) async fn open(address: &str, service: &str, config: &HBaseConfig) -> Result<Connection, Trouble> {
        let Wire { input, output } = dial(address, service, config).await?;
        let (outbox, requests) = mpsc::unbounded_channel();
        let waiting: Waiting = Arc::new(Mutex::new(Ok(HashMap::new())));
        let task = tokio::spawn({
            let (waiting, address, has_tls) = (Arc::clone(&waiting), address.to_owned(), config.tls.is_some());
            async move {
                let mut has_answered = false;
                let Err(ended) = tokio::select! {
                    ended = send(output, requests) => ended,
                    ended = receive(input, &waiting, &mut has_answered) => ended,
                };
                let trouble = match ended {
                    Ended::Io(error) if has_answered => unreachable(&address, error),
                    ended => never_answered(&address, ended, has_tls),
                };
                close(&waiting, trouble.into());
            }
        });
        Ok(Connection {
            address: address.to_owned(),
            outbox,
            waiting,
            next_id: AtomicU32::new(0),
            task: task.abort_handle(),
        })
    }

    pub(super) fn is_open(&self) -> bool {
        self.waiting.lock().expect("no panics").is_ok()
    }

    pub(super) async fn call(&self, call: Call<'_, impl Message>) -> Answer {
        let call_id = self.next_id.fetch_add(1, Ordering::Relaxed) & i32::MAX as u32;
        let header = proto::RequestHeader {
            call_id,
            method: call.method.into(),
            has_parameter: true,
            cell_block: (!call.cells.is_empty()).then_some(proto::CellBlock { length: call.cells.len() as u32 }),
            priority: call.priority,
            timeout_millis: call.timeout.as_millis() as u32,
        };
        let (sender, answer) = oneshot::channel();
        self.waiting.lock().expect("no panics").as_mut().map_err(|ended| ended.clone())?.insert(call_id, sender);
        // If the task is gone, it has answered every waiting call.
        let _ = self.outbox.send((frame::request_head(&header, call.parameter), call.cells));
        if let Ok(Ok(answer)) = timeout(call.timeout, answer).await {
            return answer;
        }
        // Silence may mean a dead peer, and only a new connection can tell.
        let silence = Failure::from(unreachable(&self.address, format_args!("no reply within {:?}", call.timeout)));
        self.task.abort();
        close(&self.waiting, silence.clone());
        Err(silence)
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.task.abort();
    }
}

fn close(waiting: &Waiting, why: Failure) {
    let calls = std::mem::replace(&mut *waiting.lock().expect("no panics"), Err(why.clone()));
    for sender in calls.into_iter().flat_map(HashMap::into_values) {
        let _ = sender.send(Err(why.clone()));
    }
}

async fn send(
    mut output: Output,
    mut requests: mpsc::UnboundedReceiver<(Vec<u8>, Vec<u8>)>,
) -> Result<Infallible, Ended> {
    while let Some((head, cells)) = requests.recv().await {
        output.send(Buf::chain(&head[..], &cells[..])).await?;
    }
    Err(Ended::Io(std::io::ErrorKind::NotConnected.into()))
}

async fn receive(mut input: Input, waiting: &Waiting, has_answered: &mut bool) -> Result<Infallible, Ended> {
    loop {
        match frame::parse_reply(input.frame().await?)? {
            (FATAL_CALL_ID, Err(Failure::Thrown(exception))) => {
                return Err(refusal(&exception.class, &String::from_utf8_lossy(&exception.text)).into());
            }
            (call_id, answer) => {
                *has_answered = true;
                let sender = waiting.lock().expect("no panics").as_mut().ok().and_then(|calls| calls.remove(&call_id));
                sender.map(|sender| sender.send(answer));
            }
        }
    }
}
