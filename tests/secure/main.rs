//! The binary against servers that enforce Kerberos, TLS, SASL and ACLs: `scripts/stack up secure`.

mod exposure;
mod hbase;
mod job;
mod kafka;
mod permissions;
mod settings;
mod site;
#[allow(dead_code)]
#[path = "../support/mod.rs"]
mod support;
mod tap;
mod thrift;
