//! Avro from an independent encoder, and a stand-in for a schema registry, of which no build is at hand.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::path::Path;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use apache_avro::Schema;
use apache_avro::types::Value;
use apache_avro::writer::datum::GenericDatumWriter;
use openssl::ssl::{SslAcceptor, SslFiletype, SslMethod, SslVerifyMode};
use serde_json::json;

pub fn framed(id: u32, schema: &Schema, value: impl Into<Value>) -> Vec<u8> {
    let datum = GenericDatumWriter::builder(schema)
        .build()
        .unwrap()
        .write_value_to_vec(value.into().resolve(schema).unwrap())
        .unwrap();
    [&[0][..], &id.to_be_bytes(), &datum].concat()
}

pub fn from_json(json: serde_json::Value) -> Value {
    json.try_into().unwrap()
}

/// Avro's own JSON wraps each union's value in the name of its branch.
pub fn from_avro_json(json: serde_json::Value) -> Value {
    let serde_json::Value::Object(members) = json else { return from_json(json) };
    match members.iter().next() {
        Some((branch, value))
            if members.len() == 1 && (branch.contains('.') || ["int", "long", "string"].contains(&&**branch)) =>
        {
            from_avro_json(value.clone())
        }
        _ => Value::Map(members.into_iter().map(|(name, value)| (name, from_avro_json(value))).collect()),
    }
}

/// It answers as Confluent's does, to the user `sink` with the password `secret`.
#[derive(Clone)]
pub struct Registry {
    pub url: String,
    /// By path.
    replies: Arc<Mutex<Vec<(String, serde_json::Value)>>>,
    away: Arc<AtomicBool>,
}

impl Registry {
    /// With a folder it speaks TLS, and leaves there `node.crt` and `node.key`, which a client must also present.
    pub fn start(tls_folder: Option<&Path>) -> Registry {
        let (listener, tls) = (TcpListener::bind("127.0.0.1:0").unwrap(), tls_folder.map(acceptor));
        let url = format!("http{}://{}", if tls.is_some() { "s" } else { "" }, listener.local_addr().unwrap());
        let registry = Registry { url, replies: Arc::default(), away: Arc::default() };
        let server = registry.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let _ = match &tls {
                    Some(tls) => tls.accept(stream).map_or(Ok(()), |stream| server.answer(stream)),
                    None => server.answer(stream),
                };
            }
        });
        registry
    }

    pub fn add(&self, id: u32, schema: &str) {
        self.add_at(&format!("/schemas/ids/{id}"), json!({ "schema": schema }));
    }

    pub fn add_at(&self, path: &str, reply: serde_json::Value) {
        self.replies.lock().unwrap().push((path.into(), reply));
    }

    pub fn set_away(&self, away: bool) {
        self.away.store(away, SeqCst);
    }

    /// The entry's key, with `more` members.
    pub fn setting(&self, more: &str) -> String {
        format!("schema_registry = {{ url = '{}', user = 'sink', password = 'secret'{more} }}\n", self.url)
    }

    fn answer(&self, mut stream: impl Read + Write) -> std::io::Result<()> {
        let head: Vec<_> =
            BufReader::new(&mut stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
        let path = head.first().and_then(|line| line.split(' ').nth(1)).unwrap_or_default();
        let (status, body) = match self.replies.lock().unwrap().iter().find(|reply| reply.0 == path) {
            _ if self.away.load(SeqCst) => (503, json!({})),
            _ if !head.iter().any(|line| line.ends_with("Basic c2luazpzZWNyZXQ=")) => {
                (401, json!({ "error_code": 401 }))
            }
            Some((_, reply)) => (200, reply.clone()),
            None => (404, json!({ "error_code": if path.starts_with("/schemas/ids/") { 40403 } else { 404 } })),
        };
        write!(
            stream,
            "HTTP/1.1 {status} .\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{body}",
            body.to_string().len()
        )
    }
}

fn acceptor(folder: &Path) -> SslAcceptor {
    let request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=node -addext subjectAltName=IP:127.0.0.1 -keyout node.key -out node.crt";
    assert!(Command::new("openssl").args(request.split(' ')).current_dir(folder).output().unwrap().status.success());
    let mut tls = SslAcceptor::mozilla_intermediate_v5(SslMethod::tls()).unwrap();
    tls.set_private_key_file(folder.join("node.key"), SslFiletype::PEM).unwrap();
    tls.set_certificate_chain_file(folder.join("node.crt")).unwrap();
    tls.set_ca_file(folder.join("node.crt")).unwrap();
    tls.set_verify(SslVerifyMode::PEER | SslVerifyMode::FAIL_IF_NO_PEER_CERT);
    tls.build()
}
