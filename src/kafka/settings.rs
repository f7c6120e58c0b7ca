//! librdkafka's settings: defaults that users may change, and those that the promises rest on.

use rdkafka::ClientConfig;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::error::KafkaError;

use super::login;
use crate::config::KafkaConfig;
use crate::partition::LEASE;

/// Each with the reason why it is fixed.
const CONSUMER_FIXED: [(&str, &str, &str); 8] = [
    ("enable.auto.commit", "false", "offsets are committed only after HBase has the data"),
    ("enable.auto.offset.store", "false", "offsets are committed only after HBase has the data"),
    ("auto.offset.reset", "error", "a jump would lose records in silence. Set `start` in the entry"),
    ("isolation.level", "read_committed", "aborted records must not reach the table"),
    ("group.protocol", "classic", "the new protocol does not tell a member that it was cut off"),
    ("partition.assignment.strategy", "cooperative-sticky", "hand-overs rely on it"),
    ("allow.auto.create.topics", "false", "reading must not create a topic"),
    ("enable.partition.eof", "false", "the sink finds the ends itself"),
];
const PRODUCER_FIXED: [(&str, &str, &str); 3] = [
    ("acks", "all", "a dead letter is the only copy of its record"),
    ("request.required.acks", "all", "a dead letter is the only copy of its record"),
    ("delivery.report.only.error", "false", "an offset waits for its dead letter's report"),
];
const REFUSED: [(&str, &str); 7] = [
    (
        "group.instance.id",
        "a static member is not always told that it lost its partitions, and could overwrite newer rows",
    ),
    ("bootstrap.servers", "set `brokers` in [kafka]"),
    ("metadata.broker.list", "set `brokers` in [kafka]"),
    ("group.id", "set `group` in [kafka]"),
    ("auto.commit.enable", "offsets are committed only after HBase has the data"),
    ("transactional.id", "dead letters are not sent in transactions"),
    ("queued.max.messages.kbytes", "set `max_memory` in [buffer]"),
];

/// The message never repeats the value, which may be a secret.
pub fn check_property(name: &str, value: &str) -> Result<(), String> {
    // librdkafka takes topic settings under both names.
    let bare = name.strip_prefix("topic.").unwrap_or(name);
    if let Some((_, fixed, reason)) =
        CONSUMER_FIXED.iter().chain(&PRODUCER_FIXED).find(|fixed| fixed.0 == bare && fixed.1 != value)
    {
        return Err(format!("{name} is always {fixed}: {reason}"));
    } else if let Some((_, reason)) = REFUSED.iter().find(|refused| refused.0 == bare) {
        return Err(format!("{name} cannot be set here: {reason}"));
    } else if name == "session.timeout.ms" && value.trim().parse().is_ok_and(|millis: i64| millis < LEASE + 1000) {
        return Err(format!(
            "{name} must be at least {}, so that a lost member's lease is over before it is replaced",
            LEASE + 1000
        ));
    }
    match ClientConfig::new().set(name, value).create_native_config() {
        Ok(_) => Ok(()),
        Err(KafkaError::ClientConfig(_, reason, ..))
            if value.is_empty() || !reason.contains(value) || name.contains(value) =>
        {
            Err(format!(
                "{}. The names are librdkafka's, not Java's",
                reason.escape_debug().to_string().replace("\\\"", "\"")
            ))
        }
        Err(_) => Err(format!("librdkafka does not accept this value for {}", name.escape_debug())),
    }
}

fn client(config: &KafkaConfig, defaults: &[(&str, &str)], fixed: &[(&str, &str, &str)]) -> ClientConfig {
    login::keep_tickets(config);
    let mut client = ClientConfig::new();
    if !config.properties.contains_key(login::KINIT) {
        client.set("sasl.kerberos.min.time.before.relogin", "0");
    }
    let common =
        [("client.id", "hbase-sink"), ("reconnect.backoff.max.ms", "2000"), ("socket.keepalive.enable", "true")];
    let user = config.properties.iter().map(|(name, value)| (name.as_str(), value.expose()));
    for (name, value) in common
        .into_iter()
        .chain(defaults.iter().copied())
        .chain(user)
        .chain(fixed.iter().map(|fixed| (fixed.0, fixed.1)))
    {
        client.set(name, value);
    }
    client.set("bootstrap.servers", config.brokers.join(","));
    client.set_log_level(if config.properties.contains_key("debug") {
        RDKafkaLogLevel::Debug
    } else {
        // A broker that hangs up is only logged, and at this level.
        RDKafkaLogLevel::Info
    });
    client
}

pub(super) fn consumer(config: &KafkaConfig, prefetch_bytes: usize) -> ClientConfig {
    let defaults = [
        // Together they decide how soon another member takes over.
        ("session.timeout.ms", "10000"),
        ("heartbeat.interval.ms", "500"),
        ("topic.metadata.refresh.interval.ms", "10000"),
        // A resumed partition waits for the fetch in progress, and a full queue for this back-off.
        ("fetch.wait.max.ms", "100"),
        ("fetch.queue.backoff.ms", "10"),
        // A reply is decompressed whole, outside the queue's limit. A larger batch still comes through, alone.
        ("fetch.max.bytes", "1048576"),
        ("queued.min.messages", "30000"),
        // A flipped bit must not reach the table.
        ("check.crcs", "true"),
    ];
    let mut client = client(config, &defaults, &CONSUMER_FIXED);
    client.set("queued.max.messages.kbytes", (prefetch_bytes >> 10).to_string());
    if !config.properties.contains_key("fetch.max.bytes") {
        // It is a producer's setting, but librdkafka refuses a smaller fetch.
        client.remove("message.max.bytes");
    }
    client
}

/// Shares each fetch among the partitions. The first would otherwise fill it, and keep all its windows open.
pub(super) fn even_consumer(config: &KafkaConfig, prefetch_bytes: usize, partitions: usize) -> ClientConfig {
    let mut client = consumer(config, prefetch_bytes);
    if !config.properties.keys().any(|name| name.contains("fetch") && name.ends_with("bytes")) {
        // A share must still hold a usual batch.
        client.set("max.partition.fetch.bytes", ((1 << 20) / partitions.clamp(1, 4)).to_string());
    }
    client
}

pub(super) fn producer(config: &KafkaConfig) -> ClientConfig {
    let defaults = [
        ("message.max.bytes", "1000000000"),
        ("message.timeout.ms", "20000"),
        ("topic.metadata.propagation.max.ms", "2000"),
        ("enable.idempotence", "true"),
        // A record that reached its topic compressed may not fit the dead-letter topic otherwise.
        ("compression.codec", "lz4"),
        ("batch.size", "500000"),
    ];
    client(config, &defaults, &PRODUCER_FIXED)
}
