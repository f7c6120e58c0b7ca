//! Logs go to standard error, and a repeating error does not flood them.

use std::collections::HashMap;
use std::io::IsTerminal;
use std::os::unix::fs::MetadataExt;
use std::time::{Duration, Instant};

use tracing::{Event, Level, Subscriber, error, warn};
use tracing_subscriber::EnvFilter;
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields};
use tracing_subscriber::registry::LookupSpan;

use crate::trouble::Trouble;

const REPEAT_AFTER: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
}

pub fn install(format: Format) {
    // The libraries' own errors reach the log through the sink's messages, which are throttled.
    let filter = EnvFilter::try_from_env("HBASE_SINK_LOG").unwrap_or_else(|_| EnvFilter::new("off,hbase_sink=info"));
    let logs = tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr).with_target(false);
    match format {
        Format::Json => logs.json().flatten_event(true).init(),
        Format::Text if writes_to_journal() => logs.with_ansi(false).event_format(Journal).init(),
        Format::Text => logs.with_ansi(std::io::stderr().is_terminal()).init(),
    }
}

/// A shell under systemd inherits the variable, so it counts only if it names standard error itself.
fn writes_to_journal() -> bool {
    let stream = std::fs::metadata("/proc/self/fd/2").map(|file| format!("{}:{}", file.dev(), file.ino())).ok();
    std::env::var("JOURNAL_STREAM").is_ok_and(|journal| Some(journal) == stream)
}

/// The journal adds its own timestamps, and takes each line's priority from a prefix.
struct Journal;

impl<S: Subscriber + for<'a> LookupSpan<'a>, N: for<'a> FormatFields<'a> + 'static> FormatEvent<S, N> for Journal {
    fn format_event(&self, context: &FmtContext<'_, S, N>, mut out: Writer<'_>, event: &Event<'_>) -> std::fmt::Result {
        let priority = match *event.metadata().level() {
            Level::ERROR => 3,
            Level::WARN => 4,
            Level::INFO => 6,
            _ => 7,
        };
        let mut message = String::new();
        context.format_fields(Writer::new(&mut message), event)?;
        message.lines().try_for_each(|line| writeln!(out, "<{priority}>{line}"))
    }
}

/// Lets each message through once a minute.
#[derive(Default)]
pub struct Throttle(HashMap<String, Instant>);

impl Throttle {
    pub fn allows(&mut self, key: &str) -> bool {
        if self.0.get(key).is_some_and(|last| last.elapsed() < REPEAT_AFTER) {
            return false;
        }
        if self.0.len() == self.0.capacity() {
            self.0.retain(|_, last| last.elapsed() < REPEAT_AFTER);
        }
        self.0.insert(key.to_owned(), Instant::now());
        true
    }

    pub fn report(&mut self, trouble: &Trouble) {
        // librdkafka puts timings in its messages, which would make each one new.
        let key = trouble.message.split("(after ").next().unwrap_or_default();
        match (self.allows(key), trouble.cause.needs_operator()) {
            (true, true) => error!("{trouble}"),
            (true, false) => warn!("{trouble}; retrying"),
            (false, _) => {}
        }
    }
}
