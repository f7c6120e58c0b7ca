//! The running daemon: its threads, and the loop that owns all state.
//!
//! The poll thread owns the consumer and every partition. Mapping and flushing run on tokio, and questions to
//! Kafka on threads of their own. They all report back through one channel.

mod backfill;
mod commits;
mod denials;
mod drive;
mod events;
mod flusher;
mod goal;
mod intake;
mod memory;
mod poll_loop;
mod rebalance;
mod reload;
mod report;
mod slot;
mod slots;
mod survey;
mod topics;
mod windows;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use tracing::{info, warn};

use crate::config::Config;
use crate::hbase::bulk::Loader;
use crate::telemetry::metrics::Exporter;
use crate::telemetry::{http, status::Board};
use events::{Event, Mailbox};
use poll_loop::PollLoop;

#[derive(Clone)]
pub enum Mode {
    /// Until a signal.
    Follow,
    /// Until all that the topics held at the start is written.
    UntilEnd,
    Backfill(Arc<Loader>),
}

/// `path` is where a reload finds the configuration.
pub fn run(config: Config, path: PathBuf, mode: Mode) -> anyhow::Result<()> {
    exit_on_panic();
    let (mailbox, events) = Mailbox::for_this_thread();
    forward_signals(mailbox.clone(), path)?;

    let runtime = tokio::runtime::Builder::new_multi_thread().enable_all().thread_name("worker").build()?;
    let listener = runtime
        .block_on(tokio::net::TcpListener::bind(config.listen))
        .with_context(|| format!("cannot listen on {}. Set another `listen` in [metrics]", config.listen))?;
    info!("hbase-sink {} serves metrics on http://{}/metrics", env!("CARGO_PKG_VERSION"), listener.local_addr()?);
    let board = Arc::new(Board::default());
    runtime.spawn(http::serve(listener, Exporter::install(), Arc::clone(&board)));

    let outcome = PollLoop::new(Arc::new(config), &mode, runtime.handle().clone(), mailbox, board)
        .and_then(|daemon| daemon.run(&events));
    if let Mode::Backfill(loader) = &mode {
        let cleaned = runtime.block_on(async { tokio::time::timeout(Duration::from_secs(1), loader.clean_up()).await });
        if !matches!(cleaned, Ok(Ok(()))) {
            warn!("could not remove the staging folder. The next backfill of this group will");
        }
    }
    // Calls to a server that is away may still be blocking, and shutting the runtime down under them makes them panic.
    std::mem::forget(runtime);
    outcome
}

/// A broken invariant must end the process, not one of its tasks: the service manager then restarts it.
fn exit_on_panic() {
    let print = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        print(panic);
        std::process::abort();
    }));
}

fn forward_signals(mailbox: Mailbox, path: PathBuf) -> std::io::Result<()> {
    let mut signals = Signals::new([SIGTERM, SIGINT, SIGHUP])?;
    let forward = move |signal| match signal {
        SIGHUP => mailbox.send(Event::Reload(Config::load(&path).into())),
        _ => mailbox.send(Event::Stop),
    };
    std::thread::Builder::new().name("signals".into()).spawn(move || signals.forever().for_each(forward))?;
    Ok(())
}

/// The wall clock, in epoch milliseconds.
pub fn now() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}
