//! Keeps a client's credentials current: its password, its Kerberos tickets and its TLS files.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Mutex, Once};
use std::time::{Duration, Instant};

use rdkafka::ClientContext;
use rdkafka::client::Client;

use super::native;
use crate::config::{KafkaConfig, Secret};
use crate::kerberos::{self, Login};
use crate::trouble::Trouble;

const LOOK_INTERVAL: Duration = Duration::from_secs(1);
pub(super) const KINIT: &str = "sasl.kerberos.kinit.cmd";
const KEYTAB: &str = "sasl.kerberos.keytab";
const PRINCIPAL: &str = "sasl.kerberos.principal";

/// Why the keytab gave no tickets at the last attempt. All clients share them, as Cyrus SASL knows only one cache.
static KEYTAB_TROUBLE: Mutex<Option<Trouble>> = Mutex::new(None);

fn property<'a>(config: &'a KafkaConfig, name: &str) -> Option<&'a str> {
    config.properties.get(name).map(Secret::expose)
}

/// Whether the property's value is a path.
pub fn names_a_file(property: &str) -> bool {
    property.ends_with(".location") || property == KEYTAB
}

fn uses_kerberos(config: &KafkaConfig) -> bool {
    let mechanism = property(config, "sasl.mechanisms").or(property(config, "sasl.mechanism"));
    property(config, "security.protocol").is_some_and(|protocol| protocol.to_lowercase().starts_with("sasl"))
        && mechanism.is_none_or(|mechanism| mechanism == "GSSAPI")
}

/// Whether the sink gets the tickets itself. librdkafka would run kinit, over the user's own cache.
fn uses_keytab(config: &KafkaConfig) -> bool {
    uses_kerberos(config) && property(config, KEYTAB).is_some() && property(config, KINIT).is_none()
}

pub fn check_login(config: &KafkaConfig) -> Result<(), String> {
    if uses_kerberos(config) {
        kerberos::is_built_in()
            .map_err(|remedy| format!("sasl.mechanism is GSSAPI, which is its default, but {remedy}"))?;
    }
    if uses_keytab(config) && property(config, PRINCIPAL).is_none() {
        return Err(format!("{KEYTAB} needs {PRINCIPAL}"));
    }
    Ok(())
}

/// # Safety
/// No other thread may be running at the first call, which may change the environment.
pub unsafe fn prepare_process(config: &KafkaConfig) {
    if uses_keytab(config) {
        // SAFETY: the caller's promise.
        unsafe { kerberos::make_default_cache_private() }
    }
}

/// Gets tickets before the first client connects, and from then on keeps them fresh.
pub(super) fn keep_tickets(config: &KafkaConfig) {
    static KEEPER: Once = Once::new();
    let Some(principal) = property(config, PRINCIPAL).filter(|_| uses_keytab(config)) else { return };
    KEEPER.call_once(|| {
        let keytab = property(config, KEYTAB).map(Into::into);
        let login = Login { principal: principal.into(), keytab, ticket_cache: None };
        let renew = move || {
            let trouble = kerberos::renew_default_cache(&login).err();
            *KEYTAB_TROUBLE.lock().expect("no panics") = trouble;
        };
        renew();
        std::thread::spawn(move || {
            loop {
                std::thread::sleep(2 * LOOK_INTERVAL);
                renew();
            }
        });
    });
}

pub(super) fn keytab_trouble() -> Option<Trouble> {
    KEYTAB_TROUBLE.lock().expect("no panics").clone()
}

/// Hands one client the user name and password that their files hold now, for its next connections.
pub(super) struct Password {
    secrets: Option<[Secret; 2]>,
    uses_kerberos: bool,
    /// When the files were last read, and what the client has.
    given: Mutex<(Option<Instant>, Option<[String; 2]>)>,
}

impl Password {
    pub(super) fn new(config: &KafkaConfig) -> Password {
        let secret = |name| config.properties.get(name).cloned();
        let secrets = secret("sasl.username").zip(secret("sasl.password")).map(Into::into);
        Password { secrets, uses_kerberos: uses_kerberos(config), given: Mutex::default() }
    }

    pub(super) fn refresh(&self, client: &Client<impl ClientContext>) {
        let Some(secrets) = &self.secrets else { return };
        let (read_at, given) = &mut *self.given.lock().expect("no panics");
        if read_at.is_none_or(|at| at.elapsed() >= LOOK_INTERVAL) {
            *read_at = Some(Instant::now());
            let latest = secrets.each_ref().map(Secret::expose_latest);
            if given.as_ref() != Some(&latest) {
                let [user, password] = given.insert(latest);
                native::set_credentials(client, user, password);
            }
        }
    }

    /// It changes nothing. Mechanisms that take no password ignore an empty one.
    pub(super) fn give_again(&self, client: &Client<impl ClientContext>) {
        // The call takes a lock that a Kerberos login holds while it waits for the KDC.
        if self.uses_kerberos {
            return;
        }
        self.refresh(client);
        let [user, password] = self.given.lock().expect("no panics").1.clone().unwrap_or_default();
        native::set_credentials(client, &user, &password);
    }
}

/// librdkafka reads these once, when it makes a client.
pub(super) struct TlsFiles {
    paths: Vec<String>,
    digest: u64,
}

impl TlsFiles {
    pub(super) fn new(config: &KafkaConfig) -> TlsFiles {
        let files = config.properties.iter().filter(|(name, _)| name.starts_with("ssl.") && names_a_file(name));
        let paths: Vec<_> = files.map(|(_, path)| path.expose().to_owned()).collect();
        TlsFiles { digest: digest(&paths), paths }
    }

    pub(super) fn have_changed(&self) -> bool {
        digest(&self.paths) != self.digest
    }
}

fn digest(paths: &[String]) -> u64 {
    let mut hasher = DefaultHasher::new();
    paths.iter().for_each(|path| std::fs::read(path).ok().hash(&mut hasher));
    hasher.finish()
}
