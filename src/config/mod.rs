//! The configuration, parsed once into checked types.

mod create;
mod decoding;
mod entry;
mod lookup;
mod mapping;
mod routing;
mod secret;
mod section;
mod servers;
mod sources;
mod tls;
mod values;
mod window;

use std::net::SocketAddr;
use std::path::Path;

pub use decoding::RegistryConfig;
pub use entry::{Entry, Start};
pub use routing::Plan;
pub use secret::Secret;
pub use servers::{Dialect, HBaseConfig, KafkaConfig, Kerberos, Protection, Registry, Transport};
pub use sources::{Place, Problem};
pub use tls::Tls;
pub use values::nearest;

use section::Section;
use sources::Sources;

pub const DEFAULT_PATH: &str = "/etc/hbase-sink/hbase-sink.toml";

/// For a command-line option that is written as in the file.
pub fn parse_size(text: &str) -> Result<usize, String> {
    values::size(text.into(), 1 << 10)
}

pub fn parse_start(text: &str) -> Result<Start, String> {
    entry::start(text.into())
}

#[derive(Debug)]
pub struct Config {
    pub kafka: KafkaConfig,
    pub hbase: HBaseConfig,
    pub listen: SocketAddr,
    pub max_memory: usize,
    pub entries: Vec<Entry>,
}

/// Every mistake found, in the order of the files.
#[derive(Debug, thiserror::Error)]
#[error("{}", itertools::join(.0, "\n"))]
pub struct ConfigError(pub Vec<Problem>);

impl Config {
    /// Reads the file, the `topics.d` beside it, and the environment.
    pub fn load(path: &Path) -> Result<Config, ConfigError> {
        Config::read(Sources::from_disk(path)?, true)
    }

    /// For a command that helps to write the first entry.
    pub fn load_without_entries(path: &Path) -> Result<Config, ConfigError> {
        Config::read(Sources::from_disk(path)?, false)
    }

    /// The caches of all lookups together.
    pub fn lookup_memory(&self) -> usize {
        self.max_memory / 4
    }

    /// The state of all windowed entries together.
    pub fn window_memory(&self) -> usize {
        match self.entries.iter().filter(|entry| entry.mapping.window.is_some()).count() {
            0 => 0,
            all if all == self.entries.len() => self.max_memory / 8 * 7,
            _ => self.max_memory / 2,
        }
    }

    /// What is left for queues, buffers and the caches of written rows.
    pub fn row_memory(&self) -> usize {
        let has_lookups = self.entries.iter().any(|entry| !entry.mapping.lookups.is_empty());
        self.max_memory - self.window_memory() - if has_lookups { self.lookup_memory() } else { 0 }
    }

    /// Reads one document and nothing else.
    pub fn parse(text: &str) -> Result<Config, ConfigError> {
        Config::read(Sources::from_texts(vec![("hbase-sink.toml".into(), text.to_owned())], Vec::new())?, true)
    }

    fn read(sources: Sources, needs_entries: bool) -> Result<Config, ConfigError> {
        let config = Config::from_root(Section::root(&sources), needs_entries);
        sources.finish().map(|()| config.expect("whatever is missing has been reported"))
    }

    fn from_root(mut root: Section<'_>, needs_entries: bool) -> Option<Config> {
        let kafka = servers::kafka(root.section("kafka"));
        let hbase = servers::hbase(root.section("hbase"));
        let listen = root.section("metrics").take("listen", values::socket_address);
        let max_memory = root.section("buffer").take("max_memory", |value| values::size(value, 8 << 20));
        let entries: Vec<_> =
            root.sections("topic").into_iter().map(|topic| Entry::read(topic, hbase.as_ref())).collect();
        if entries.is_empty() && needs_entries {
            root.problem("topic", "there is nothing to do. Add a [[topic]] entry here or in topics.d. `hbase-sink init --topic NAME` prints one");
        }
        routing::check(&entries.iter().flatten().collect::<Vec<_>>())
            .into_iter()
            .for_each(|problem| root.report(problem));
        Some(Config {
            kafka: kafka?,
            hbase: hbase?,
            listen: listen.unwrap_or(([127, 0, 0, 1], 9464).into()),
            max_memory: max_memory.unwrap_or(256 << 20),
            entries: entries.into_iter().collect::<Option<_>>()?,
        })
    }
}
