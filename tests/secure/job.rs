//! A topic, a table, and the ways to both.

use std::path::PathBuf;

use crate::site::{SERVERS, kerberos, key, krb5_config};
use crate::support::hbase::{assert_table, create_table, table};
use crate::support::kafka::Topic;
use crate::support::records::{create, record};
use crate::support::sink::{Setup, Sink, entry};
use crate::support::wait_until;

/// A listener of Kafka, with the lines of `[kafka.properties]`.
#[derive(Clone)]
pub struct Listener {
    pub broker: &'static str,
    pub properties: String,
}

impl Listener {
    pub fn plain() -> Listener {
        Listener { broker: "127.0.0.1:19092", properties: String::new() }
    }

    pub fn tls() -> Listener {
        Listener::plain().at("localhost:19094").set("security.protocol", "SSL").set("ssl.ca.location", &key("ca.crt"))
    }

    pub fn mutual_tls(client: &str) -> Listener {
        let [cert, key] = ["crt", "key"].map(|kind| key(&format!("{client}.{kind}")));
        Listener::tls().at("localhost:19095").set("ssl.certificate.location", &cert).set("ssl.key.location", &key)
    }

    fn sasl(mechanism: &str) -> Listener {
        Listener::tls().at("localhost:19096").set("security.protocol", "SASL_SSL").set("sasl.mechanism", mechanism)
    }

    pub fn password(mechanism: &str, user: &str) -> Listener {
        Listener::sasl(mechanism).set("sasl.username", user).set("sasl.password", &format!("{user}-password"))
    }

    pub fn kerberos(user: &str) -> Listener {
        Listener::sasl("GSSAPI")
            .set("sasl.kerberos.principal", &format!("{user}@SINK.TEST"))
            .set("sasl.kerberos.keytab", &key(&format!("{user}.keytab")))
    }

    pub fn at(self, broker: &'static str) -> Listener {
        Listener { broker, ..self }
    }

    pub fn set(self, name: &str, text: &str) -> Listener {
        self.set_toml(name, &format!("'{text}'"))
    }

    pub fn set_toml(self, name: &str, value: &str) -> Listener {
        let others = self.properties.lines().filter(|line| !line.starts_with(&format!("'{name}'")));
        Listener { properties: others.fold(format!("'{name}' = {value}"), |all, line| all + "\n" + line), ..self }
    }
}

pub struct Job {
    pub topic: Topic,
    pub dead_letters: Topic,
    pub table: String,
    pub setup: Setup,
}

/// The body of `[hbase]` for a user who may do anything.
pub fn as_sink() -> String {
    format!("{SERVERS}{}", kerberos("sink", ""))
}

impl Job {
    pub fn new() -> Job {
        let setup = Setup::new("", "").with_variable("KRB5_CONFIG", &krb5_config());
        let cache = format!("FILE:{}/tickets", setup.folder.path().display());
        let setup = setup.with_variable("KRB5CCNAME", &cache);
        Job { topic: Topic::new(1), dead_letters: Topic::new(1), table: create_table("d"), setup }
    }

    /// Writes the configuration.
    pub fn through(&self, kafka: &Listener, hbase: &str) -> Setup {
        self.with_entry(kafka, hbase, "")
    }

    pub fn with_entry(&self, kafka: &Listener, hbase: &str, more: &str) -> Setup {
        let rest =
            format!("family = 'd'\non_error = 'dead_letter'\ndead_letter_topic = '{}'\n{more}", self.dead_letters.name);
        let entry = entry(&self.topic.name, &self.table, &rest);
        // A folder for each, so that several can be in use at once.
        let setup = Setup { folder: tempfile::tempdir().unwrap().into(), ..self.setup.clone() };
        setup.write(hbase, &format!("[kafka.properties]\n{}\n{entry}", kafka.properties));
        setup.with_variable("HBASE_SINK_KAFKA__BROKERS", kafka.broker)
    }

    /// A file of the job's own.
    pub fn file(&self, name: &str) -> PathBuf {
        self.setup.folder.path().join(name)
    }

    /// Replaces one at once, as a deployment would. Returns its path.
    pub fn install(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        std::fs::write(self.file("new"), content).unwrap();
        std::fs::rename(self.file("new"), self.file(name)).unwrap();
        self.file(name).display().to_string()
    }

    pub fn install_key(&self, name: &str, from: &str) -> String {
        self.install(name, std::fs::read(key(from)).unwrap())
    }

    pub fn kinit(&self, user: &str) {
        let mut kinit = std::process::Command::new("kinit");
        kinit.args(["-k", "-t", &key(&format!("{user}.keytab")), user]).envs(self.setup.variables.iter().cloned());
        assert!(kinit.status().unwrap().success());
    }

    pub fn send(&self, id: i64) {
        self.topic.send(0, &[create(id, "")]);
    }

    pub fn send_bad_record(&self) {
        self.topic.send(0, &[record("", "?")]);
    }

    pub fn wait_for_commit(&self) {
        self.topic.wait_for_commit_of_all(&self.setup.group);
    }

    #[track_caller]
    pub fn assert_ids(&self, ids: impl IntoIterator<Item = i64>) {
        assert_table(&self.table, &table(&ids.into_iter().map(|id| format!("{id} d:id={id};")).collect::<String>()));
    }

    /// Waits until the daemon says why it is stuck. Nothing may have been passed over.
    #[track_caller]
    pub fn is_stuck(&self, sink: &Sink, reason: &str) {
        wait_until(&format!("{reason:?} in /readyz"), || sink.get("/readyz").1.contains(reason));
        assert_eq!(sink.log().matches(reason).count(), 1, "{}", sink.log());
        assert!(self.topic.committed(&self.setup.group) < self.topic.ends());
    }
}

/// Returns all that the command prints.
#[track_caller]
pub fn exits(status: i32, setup: &Setup, arguments: &[&str]) -> String {
    let (found, said) = setup.said(arguments);
    assert_eq!(found, status, "{arguments:?}: {said}");
    said
}

/// Runs them side by side, since most wait for a timeout.
pub fn each_fails_with(cases: Vec<(Setup, Vec<&str>, &str)>) {
    std::thread::scope(|scope| {
        for (setup, arguments, reason) in cases {
            scope.spawn(move || {
                let said = exits(1, &setup, &arguments);
                assert!(said.contains(reason) && !said.contains("imed out"), "{arguments:?}: no {reason:?} in {said}");
            });
        }
    });
}
