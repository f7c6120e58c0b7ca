//! Why brokers turn a client away. librdkafka tells that on the side, and lets the request itself time out.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use rdkafka::ClientContext;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::ConsumerContext;
use rdkafka::error::KafkaError;

use super::login::keytab_trouble;
use crate::kerberos;
use crate::trouble::{Cause, Trouble};

/// librdkafka repeats a lasting error every 30 s.
const MEMORY: Duration = Duration::from_secs(40);

/// librdkafka's words, in this order, with their meaning. Its own text names a broker and a timing, so one mistake
/// would give many messages.
const MEANINGS: &[(&[&str], Cause, &str)] = &[
    (
        &["certificate verify failed", "Failed to verify broker certificate"],
        Cause::TlsFailed,
        "a Kafka broker's certificate is not trusted. Set ssl.ca.location in [kafka.properties] to the authority that \
         signed it, and give each broker by a name that its certificate has",
    ),
    (
        &["alert bad certificate", "alert certificate", "alert unknown ca", "client SSL authentication"],
        Cause::TlsFailed,
        "Kafka refuses the sink's certificate, or the lack of one. Set ssl.certificate.location and ssl.key.location \
         in [kafka.properties] to one that it trusts",
    ),
    (
        &["mechanism handshake failed"],
        Cause::LoginFailed,
        "Kafka does not offer this SASL mechanism on this port. Correct sasl.mechanism in [kafka.properties], or `brokers`",
    ),
    (
        &["No worthy mechs"],
        Cause::LoginFailed,
        "Cyrus SASL lacks its Kerberos module. Install the package libsasl2-modules-gssapi-mit",
    ),
    (
        &["mechanism GSSAPI"],
        Cause::LoginFailed,
        "Kafka refuses the Kerberos ticket. Check sasl.kerberos.service.name in [kafka.properties], and that the clocks agree",
    ),
    (
        &["Invalid username or password", "invalid credentials", "SASL authentication error"],
        Cause::LoginFailed,
        "Kafka refuses the user name or password. Correct sasl.username and sasl.password in [kafka.properties]",
    ),
];

/// That is all that a port does to a client with the wrong protocol. A broker that is stopping does it too.
fn hangs_up_at_once(reason: &str) -> bool {
    let millis = reason.split_once("(after ").and_then(|(_, rest)| rest.split_once("ms")?.0.parse::<u64>().ok());
    reason.contains("Invalid response size")
        || reason.contains("Disconnected") && millis.is_some_and(|millis| millis < 1000)
}

fn meaning(reason: &str) -> Option<Trouble> {
    let known = MEANINGS.iter().find(|(signs, ..)| signs.iter().any(|sign| reason.contains(sign)));
    if let Some((_, cause, meaning)) = known {
        return Some(Trouble::new(*cause, *meaning));
    }
    if hangs_up_at_once(reason) {
        let message = "Kafka does not answer: it hangs up at once. If it is running, set security.protocol in \
            [kafka.properties] to that of its port";
        return Some(Trouble::new(Cause::KafkaUnreachable, message));
    }
    let from = |start| Some(reason[reason.find(start)?..].split(" (after ").next()?.escape_debug());
    if let Some(detail) = from("GSSAPI Error") {
        let unknown =
            || Trouble::new(Cause::LoginFailed, format!("{detail}. Check sasl.kerberos.* in [kafka.properties]"));
        return Some(keytab_trouble().or_else(|| kerberos::explain(reason)).unwrap_or_else(unknown).about("Kafka"));
    }
    let detail = from("SSL routines").filter(|_| reason.contains("SSL handshake failed") && !reason.contains("eof"))?;
    Some(Trouble::new(Cause::TlsFailed, format!("TLS with Kafka fails: {detail}. Check ssl.* in [kafka.properties]")))
}

/// One client's latest refusal.
#[derive(Clone, Default)]
pub(super) struct Refusals(Arc<Mutex<Option<(Instant, Trouble)>>>);

impl Refusals {
    /// Takes any error or log line.
    pub(super) fn hear(&self, reason: &str) {
        let Some(heard) = meaning(reason) else { return };
        // A broker that refuses also hangs up, which says less.
        if heard.cause.needs_operator() || self.latest().is_none_or(|latest| !latest.cause.needs_operator()) {
            *self.0.lock().expect("no panics") = Some((Instant::now(), heard));
        }
    }

    pub(super) fn latest(&self) -> Option<Trouble> {
        let latest = self.0.lock().expect("no panics").clone();
        latest.filter(|(at, _)| at.elapsed() < MEMORY).map(|(_, trouble)| trouble)
    }

    /// For when Kafka has answered.
    pub(super) fn forget(&self) {
        *self.0.lock().expect("no panics") = None;
    }

    /// Puts the refusal in place of the silence that it causes.
    pub(super) fn explain(&self, trouble: Trouble) -> Trouble {
        self.latest().filter(|_| trouble.cause == Cause::KafkaUnreachable).unwrap_or(trouble)
    }
}

impl ClientContext for Refusals {
    fn log(&self, _: RDKafkaLogLevel, _: &str, line: &str) {
        self.hear(line);
    }

    fn error(&self, _: KafkaError, reason: &str) {
        self.hear(reason);
    }
}

impl ConsumerContext for Refusals {}
