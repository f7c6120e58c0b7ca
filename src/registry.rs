//! Asks a Confluent-compatible schema registry for Avro schemas.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use ureq::tls::{Certificate, ClientCert, PemItem, PrivateKey, RootCerts, TlsConfig, TlsProvider};

use crate::config::{RegistryConfig, Secret, Tls};
use crate::trouble::{Cause, Result, Trouble};

const TIMEOUT: Duration = Duration::from_secs(10);
const MOST_REFERENCES: usize = 200;
/// The registry's code for an unknown id. Any other 404 means that the URL is wrong, and no record is to blame.
const SCHEMA_NOT_FOUND: u32 = 40403;

#[derive(Deserialize)]
struct Reply {
    schema: Option<String>,
    #[serde(default)]
    references: Vec<Reference>,
    error_code: Option<u32>,
}

#[derive(Deserialize)]
struct Reference {
    subject: String,
    version: i32,
}

/// One attempt, which blocks. What it finds, or that there is nothing to find, goes to `config.schemas`.
pub fn fetch(config: &RegistryConfig, id: u32) -> Result<()> {
    let mut client = Client { config, agent: agent(config)?, asked: Vec::new(), texts: Vec::new() };
    client
        .gather(format!("schemas/ids/{id}"))
        .map_err(|trouble| trouble.about(format_args!("schema registry {}", config.url)))?;
    config.schemas.learn(id, &client.texts);
    Ok(())
}

struct Client<'a> {
    config: &'a RegistryConfig,
    agent: ureq::Agent,
    asked: Vec<String>,
    /// Each after those that it refers to.
    texts: Vec<String>,
}

impl Client<'_> {
    fn gather(&mut self, path: String) -> Result<()> {
        if self.asked.contains(&path) || self.asked.len() > MOST_REFERENCES {
            return Ok(());
        }
        let Reply { schema: Some(schema), references, .. } = self.get(&path)? else { return Ok(()) };
        self.asked.push(path);
        for Reference { subject, version } in references {
            let subject = percent_encoding::utf8_percent_encode(&subject, percent_encoding::NON_ALPHANUMERIC);
            self.gather(format!("subjects/{subject}/versions/{version}"))?;
        }
        self.texts.push(schema);
        Ok(())
    }

    fn get(&self, path: &str) -> Result<Reply> {
        let mut request = self.agent.get(format!("{}/{path}", self.config.url));
        if let Some((user, password)) = &self.config.login {
            let token = BASE64_STANDARD.encode(format!("{user}:{}", password.expose_latest()));
            request = request.header("Authorization", format!("Basic {token}"));
        }
        let failed = |error| match error {
            ureq::Error::NativeTls(_) | ureq::Error::Tls(_) => {
                misconfigured(format_args!("TLS failed: {error}. Check `tls`"))
            }
            _ => Trouble::new(Cause::RegistryUnreachable, format!("no answer: {error}")),
        };
        let mut response = request.call().map_err(failed)?;
        let reply = serde_json::from_slice::<Reply>(&response.body_mut().read_to_vec().map_err(failed)?);
        match (response.status().as_u16(), reply) {
            (200, Ok(reply)) if reply.schema.is_some() => Ok(reply),
            (404, Ok(reply)) if reply.error_code == Some(SCHEMA_NOT_FOUND) => Ok(reply),
            (401 | 403, _) => Err(misconfigured("access is denied. Check `user` and `password`")),
            (status @ (408 | 429 | 500..), _) => {
                Err(Trouble::new(Cause::RegistryUnreachable, format!("it answers {status}")))
            }
            (status, _) => Err(misconfigured(format_args!("it answers {status} with no schema. Check `url`"))),
        }
    }
}

fn misconfigured(message: impl std::fmt::Display) -> Trouble {
    Trouble::new(Cause::RegistryRefused, format!("{message} in `schema_registry`"))
}

/// The files are read for each attempt, so that a corrected one needs no restart.
fn agent(config: &RegistryConfig) -> Result<ureq::Agent> {
    let mut tls = TlsConfig::builder().provider(TlsProvider::NativeTls).root_certs(RootCerts::PlatformVerifier);
    if let Some(Tls { ca: Some(ca), .. }) = &config.tls {
        tls = tls.root_certs(RootCerts::Specific(Arc::new(certificates(ca)?)));
    }
    if let Some(Tls { identity: Some((cert, key)), key_password, .. }) = &config.tls {
        let password = key_password.as_ref().map(Secret::expose_latest).unwrap_or_default();
        // The TLS library takes only PKCS #8.
        let pkcs8 = |pem: Vec<u8>| {
            openssl::pkey::PKey::private_key_from_pem_passphrase(&pem, password.as_bytes())
                .ok()?
                .private_key_to_pem_pkcs8()
                .ok()
        };
        let parsed = std::fs::read(key).ok().and_then(pkcs8).and_then(|pem| PrivateKey::from_pem(&pem).ok());
        tls = tls.client_cert(Some(ClientCert::new_with_certs(
            &certificates(cert)?,
            parsed.ok_or_else(|| unreadable(key))?,
        )));
    }
    // A redirect or a proxy would see the password.
    let settings = ureq::Agent::config_builder().max_redirects(0).proxy(None).http_status_as_error(false);
    Ok(settings.timeout_global(Some(TIMEOUT)).tls_config(tls.build()).build().into())
}

fn certificates(path: &Path) -> Result<Vec<Certificate<'static>>> {
    let pem = std::fs::read(path).map_err(|_| unreadable(path))?;
    let certificate = |item| if let Ok(PemItem::Certificate(certificate)) = item { Some(certificate) } else { None };
    Some(ureq::tls::parse_pem(&pem).filter_map(certificate).collect::<Vec<_>>())
        .filter(|all| !all.is_empty())
        .ok_or_else(|| unreadable(path))
}

fn unreadable(path: &Path) -> Trouble {
    misconfigured(format_args!("{path:?} cannot be read as PEM. Check `tls`"))
}
