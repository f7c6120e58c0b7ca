//! `[kafka]` and `[hbase]`.

use std::collections::BTreeMap;

use toml::Value;

use super::secret::{self, Secret};
use super::section::Section;
use super::tls::{self, Tls};
use super::values::{self, Parsed};
use crate::kafka;
use crate::kerberos::{self, Login};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KafkaConfig {
    pub brokers: Vec<String>,
    pub group: String,
    pub properties: BTreeMap<String, Secret>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HBaseConfig {
    pub transport: Transport,
    /// Who the sink claims to be where there is no Kerberos.
    pub user: String,
    pub kerberos: Option<Kerberos>,
    pub tls: Option<Tls>,
    pub max_cell_size: usize,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Transport {
    Rpc(Registry),
    Thrift(Vec<String>, Dialect),
}

/// Who knows where the master and `hbase:meta` are.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Registry {
    Servers(Vec<String>),
    ZooKeeper { quorum: String, parent: String },
}

/// How a Thrift gateway wants its calls. It negotiates nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dialect {
    pub framed: bool,
    pub compact: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Kerberos {
    pub login: Login,
    /// The servers' principal, in which `_HOST` stands for each one's name.
    pub service: String,
    /// The least that is accepted.
    pub protection: Option<Protection>,
}

/// The values of `hbase.rpc.protection`, with their bits in SASL.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Protection {
    Authentication = 1,
    Integrity = 2,
    Privacy = 4,
}

impl Protection {
    /// From the weakest to the strongest.
    pub const NAMES: [(&str, Protection); 3] = [
        ("authentication", Protection::Authentication),
        ("integrity", Protection::Integrity),
        ("privacy", Protection::Privacy),
    ];
}

pub(super) fn kafka(mut section: Section<'_>) -> Option<KafkaConfig> {
    let brokers = section.require("brokers", "\"kafka-1:9092\"", |value| values::addresses(value, 9092));
    let group = section.take("group", values::word).unwrap_or_else(|| "hbase-sink".into());
    let mut properties = section.section("properties").each(|key, value| {
        let mut found = Vec::new();
        flatten(key.to_owned(), value, &mut found).map(|()| (key.contains('.'), found))
    });
    // The environment can only spell nested keys, and it overrides the file's quoted ones.
    properties.sort_by_key(|(quoted, _)| !quoted);
    let properties: BTreeMap<_, _> = properties.into_iter().flat_map(|(_, found)| found).collect();
    let config = KafkaConfig { brokers: brokers?, group, properties };
    kafka::check_login(&config).map_err(|message| section.problem("properties", message)).ok()?;
    Some(config)
}

/// Without quotes, TOML reads `sasl.username` as a table inside a table.
fn flatten(name: String, value: Value, found: &mut Vec<(String, Secret)>) -> Parsed<()> {
    let value = match (secret::reference(&value).map(|(kind, _)| kind == "credential"), value) {
        (None, Value::Table(table)) => {
            return table.into_iter().try_for_each(|(key, value)| flatten(format!("{name}.{key}"), value, found));
        }
        (Some(true), value) if kafka::names_a_file(&name) => secret::path(value)?.display().to_string().into(),
        (_, value) => value,
    };
    let value = secret::text(value)?;
    kafka::check_property(&name, value.expose())?;
    found.push((name, value));
    Ok(())
}

pub(super) fn hbase(mut section: Section<'_>) -> Option<HBaseConfig> {
    section.require_one_of(&["servers", "zookeeper", "thrift"]);
    let servers = section.take("servers", |value| values::addresses(value, 16000)).map(Registry::Servers);
    let zookeeper = section.take("zookeeper", zookeeper);
    let thrift = section.take("thrift", |value| values::addresses(value, 9090));
    let dialect = dialect(&mut section);
    let (kerberos, tls) = (kerberos(&mut section), tls::read(&mut section, "tls"));
    for key in ["kerberos", "tls"] {
        section.only_with(key, thrift.is_none(), "native RPC. Set `servers` or `zookeeper` in place of `thrift`");
    }
    let user = section.take("user", values::word).unwrap_or_else(|| "hbase-sink".into());
    section.only_with("user", thrift.is_none(), "native RPC: the Thrift gateway writes as its own user");
    section.only_with(
        "user",
        !section.has("kerberos"),
        "simple authentication: under `kerberos` the principal is the user",
    );
    let max_cell_size = section.take("max_cell_size", |value| values::size(value, 1 << 10)).unwrap_or(10 << 20);
    let thrift = thrift.map(|gateways| Transport::Thrift(gateways, dialect));
    let transport = servers.or(zookeeper).map(Transport::Rpc).or(thrift)?;
    Some(HBaseConfig { transport, user, kerberos, tls, max_cell_size })
}

fn dialect(section: &mut Section<'_>) -> Dialect {
    let mut is_chosen = |key, usual, other| {
        section.only_with(key, section.has("thrift"), "`thrift`");
        section.take(key, |value| values::choice(value, &[(usual, false), (other, true)])).unwrap_or(false)
    };
    Dialect {
        framed: is_chosen("thrift_transport", "unframed", "framed"),
        compact: is_chosen("thrift_protocol", "binary", "compact"),
    }
}

fn kerberos(hbase: &mut Section<'_>) -> Option<Kerberos> {
    let mut section = hbase.section("kerberos");
    if !hbase.has("kerberos") {
        return None;
    }
    if let Err(remedy) = kerberos::is_built_in() {
        hbase.problem("kerberos", remedy);
    }
    let principal = section.require("principal", "\"sink@EXAMPLE.COM\"", values::word);
    let keytab = section.take("keytab", secret::path);
    let ticket_cache = section.take("ticket_cache", values::word);
    section.only_with("ticket_cache", !section.has("keytab"), "no `keytab`, whose tickets stay in memory");
    let service = section.take("service", values::word);
    let protection = section.take("protection", |value| values::choice(value, &Protection::NAMES));
    let principal = principal?;
    let realm = principal.rfind('@').map_or("", |at| &principal[at..]);
    let service = service.unwrap_or_else(|| format!("hbase/_HOST{realm}"));
    Some(Kerberos { login: Login { principal, keytab, ticket_cache }, service, protection })
}

fn zookeeper(value: Value) -> Parsed<Registry> {
    let joined = values::names(value)?.join(",");
    let (hosts, parent) = joined.split_once('/').unwrap_or((&joined, "hbase"));
    if parent.contains(',') || hosts.ends_with(':') {
        return Err("write the parent znode once, at the end, as in \"zk-1:2181,zk-2:2181/hbase\"".into());
    }
    let quorum = values::addresses(hosts.into(), 2181)?.join(",");
    Ok(Registry::ZooKeeper { quorum, parent: format!("/{parent}").trim_end_matches('/').to_owned() })
}
