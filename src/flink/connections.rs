//! `[kafka]` and `[hbase]` from the options of a job's tables. No password is copied.

use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;
use toml::Value;

use super::entry::Insert;
use super::options::Options;
use super::table::Table;
use super::{Result, refuse};
use crate::toml_text::{Document, inline};

pub(super) fn secret(variable: &str) -> Value {
    inline([("env", variable.into())])
}

/// For checking entries on a machine that does not have the variables.
pub(super) fn without_secrets(entries: &str) -> String {
    entries.replace(&secret("SCHEMA_REGISTRY_PASSWORD").to_string(), "''")
}

pub(super) fn write(out: &mut Document, inserts: &[Insert], settings: &Options) -> Result<()> {
    let (hbase_tables, kafka_tables): (Vec<_>, Vec<_>) =
        inserts.iter().flat_map(Insert::tables).partition(|table| table.is_hbase());
    // Flink jobs may share a group, since they never join it. Daemons that did would share its partitions.
    let job = [kafka_tables[0].options.get("properties.group.id"), inserts[0].sink.options.get("table-name")];
    let group = job.into_iter().flatten().chain(["hbase-sink"]).join(".");
    out.append(the_same(&kafka_tables, "Kafka", |table| kafka(table, &group, settings))?);
    out.append(the_same(&hbase_tables, "HBase", |table| hbase(table, settings))?);
    Ok(())
}

fn the_same(tables: &[&Table], kind: &str, translate: impl Fn(&Table) -> Result<Document>) -> Result<Document> {
    let mut all: Vec<_> = tables.iter().map(|table| translate(table)).try_collect()?;
    match all.iter().position(|other| *other != all[0]) {
        Some(other) => refuse(
            format_args!("the tables {} and {}", tables[0].name, tables[other].name),
            format_args!("They connect to {kind} differently. Import them as two jobs."),
        ),
        None => Ok(all.swap_remove(0)),
    }
}

fn kafka(table: &Table, group: &str, settings: &Options) -> Result<Document> {
    let (mut out, options) = (Document::default(), &table.options);
    out.section("[kafka]");
    out.set("brokers", options.require("properties.bootstrap.servers", &table.name)?.replace(';', ","));
    out.set("group", group);
    let property = |name: &str| options.get(&format!("properties.{name}"));
    let mut properties: Vec<(&str, Value)> = Vec::new();
    for name in ["security.protocol", "sasl.mechanism", "sasl.kerberos.service.name", "client.rack"] {
        properties.extend(property(name).map(|value| (name, value.into())));
    }
    let login = |name: &str| jaas_option(property("sasl.jaas.config")?, name);
    properties.extend(login("username").map(|user| ("sasl.username", user.into())));
    properties.extend(login("password").map(|_| ("sasl.password", secret("KAFKA_PASSWORD"))));
    if property("security.protocol").is_some_and(|protocol| protocol.to_uppercase().starts_with("SASL"))
        && property("sasl.mechanism").is_none_or(|name| name == "GSSAPI")
    {
        properties.extend(
            login("principal")
                .or(settings.get("security.kerberos.login.principal"))
                .map(|name| ("sasl.kerberos.principal", name.into())),
        );
        properties.extend(
            login("keyTab")
                .or(settings.get("security.kerberos.login.keytab"))
                .map(|path| ("sasl.kerberos.keytab", path.into())),
        );
    }
    properties.extend(
        property("ssl.endpoint.identification.algorithm")
            .map(|name| ("ssl.endpoint.identification.algorithm", if name.is_empty() { "none" } else { name }.into())),
    );
    for (store, usable, name) in
        [("truststore", "PEM", "ssl.ca.location"), ("keystore", "PKCS12", "ssl.keystore.location")]
    {
        match property(&format!("ssl.{store}.location")) {
            Some(path) if options.is(&format!("properties.ssl.{store}.type"), usable) => {
                properties.push((name, path.into()))
            }
            Some(_) => {
                return refuse(
                    format_args!("the option 'properties.ssl.{store}.location'"),
                    format_args!(
                        "Convert the store to {usable} with keytool, and set 'properties.ssl.{store}.type' = '{usable}'."
                    ),
                );
            }
            None => {}
        }
    }
    properties.extend(
        property("ssl.keystore.password").map(|_| ("ssl.keystore.password", secret("KAFKA_KEYSTORE_PASSWORD"))),
    );
    if !properties.is_empty() {
        out.section("[kafka.properties]");
    }
    properties.into_iter().for_each(|(name, value)| out.set(name, value));
    Ok(out)
}

fn jaas_option<'a>(login: &'a str, name: &str) -> Option<&'a str> {
    static OPTION: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(\w+)\s*=\s*(?:"((?:[^"\\]|\\.)*)"|'([^']*)'|([^\s;]+))"#).expect("a valid regex")
    });
    OPTION
        .captures_iter(login)
        .find(|option| &option[1] == name)?
        .iter()
        .skip(2)
        .flatten()
        .next()
        .map(|value| value.as_str())
}

fn hbase(table: &Table, settings: &Options) -> Result<Document> {
    let (mut out, options) = (Document::default(), &table.options);
    let property = |name: &str| options.get(&format!("properties.{name}"));
    let quorum =
        property("hbase.zookeeper.quorum").map_or_else(|| options.require("zookeeper.quorum", &table.name), Ok)?;
    let port = property("hbase.zookeeper.property.clientPort").unwrap_or("2181");
    let mut hosts = quorum
        .split(',')
        .map(str::trim)
        .map(|host| if host.contains(':') { host.to_owned() } else { format!("{host}:{port}") });
    let parent = property("zookeeper.znode.parent").or(options.get("zookeeper.znode.parent")).unwrap_or("/hbase");
    out.section("[hbase]");
    out.set("zookeeper", format!("{}{parent}", hosts.join(",")));
    if options.is("properties.hbase.security.authentication", "kerberos") {
        let [principal, keytab] =
            ["principal", "keytab"].map(|name| (name, settings.get(&format!("security.kerberos.login.{name}"))));
        if principal.1.is_none() {
            return refuse(
                "'properties.hbase.security.authentication'",
                "Copy security.kerberos.login.principal and .keytab from flink-conf.yaml into SET statements.",
            );
        }
        let given = [principal, keytab, ("service", property("hbase.regionserver.kerberos.principal"))];
        out.set("kerberos", inline(given.into_iter().filter_map(|(name, value)| Some((name, value?.into())))));
    }
    Ok(out)
}
