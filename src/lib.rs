//! Keeps HBase tables equal to Kafka changelogs. `docs/architecture.md` is the map.

pub mod bad_record;
pub mod changelog;
pub mod cli;
pub mod clients;
pub mod config;
pub mod daemon;
pub mod edit;
pub mod expr;
pub mod flink;
pub mod hbase;
mod json;
pub mod kafka;
pub mod kerberos;
pub mod limits;
pub mod lookup;
pub mod mapping;
pub mod partition;
pub mod reader;
mod registry;
mod spill;
pub mod telemetry;
mod toml_text;
pub mod trouble;
pub mod value;
pub mod verify;
pub mod window;
