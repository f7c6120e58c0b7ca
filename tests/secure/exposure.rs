//! What the sink shows to those who can read its log or reach its endpoint.

use std::io::{Read, Write};
use std::net::TcpStream;

use base64::Engine;

use crate::job::{Job, Listener, as_sink, exits};
use crate::site::{SERVERS, key};
use crate::support::hbase::probe;
use crate::support::records::{create, record};
use crate::support::wait_until;

#[test]
fn planted_secrets_and_row_values_show_nowhere() {
    let job = Job::new();
    for (name, from) in [("keytab", "writer.keytab"), ("ca", "ca.crt"), ("cert", "sink.crt"), ("key", "locked.key")] {
        job.install_key(name, from);
    }
    job.install("password", "planted-wrong-password");
    let kafka = Listener::password("PLAIN", "sink")
        .set_toml("sasl.password", "{ credential = 'password' }")
        .set_toml("ssl.ca.location", "{ credential = 'ca' }")
        .set("debug", "all");
    let hbase = format!(
        "{SERVERS}\nkerberos = {{ principal = 'writer', keytab = {{ credential = 'keytab' }} }}\n[hbase.tls]\n\
         ca = {{ credential = 'ca' }}\ncert = {{ credential = 'cert' }}\nkey = {{ credential = 'key' }}\nkey_password = {{ env = 'PASSPHRASE' }}"
    );
    let setup = job
        .with_entry(&kafka, &hbase, "types = { n = 'INT' }")
        .with_variable("CREDENTIALS_DIRECTORY", job.setup.folder.path().to_str().unwrap())
        .with_variable("PASSPHRASE", "key-passphrase")
        .with_variable("HBASE_SINK_LOG", "trace");
    let bad = [create(2, r#""n":"planted-number""#), record("planted-record-key", r#"{"planted-json"#)];
    job.topic.send(0, &bad);
    let row = r#"{"op":"c","source":{},"after":{"id":"planted-key","v":"planted-value"}}"#;
    job.topic.send(0, &[record(r#"{"id":"planted-key"}"#, row)]);

    // Each stage fails in another way. HBase quotes the row when its family is missing.
    let mut sink = setup.start();
    let mut shown = Vec::new();
    let mut look_after = |reason: &str| {
        wait_until(reason, || sink.get("/readyz").1.contains(reason));
        shown.extend(["/readyz", "/status", "/metrics"].map(|path| sink.get(path).1));
        shown.push(exits(1, &setup, &["check"]));
    };
    look_after("Correct sasl.username");
    job.install("password", "sink-password");
    look_after("Grant WRITE");
    probe(&format!("drop {}", job.table));
    probe(&format!("create {} other", job.table));
    probe(&format!("grant writer W {}", job.table));
    look_after("a column family is missing");
    probe(&format!("add-family {} d", job.table));
    job.wait_for_commit();
    look_after("ok");
    sink.stop();
    shown.push(sink.log());
    assert_eq!(crate::support::hbase::scan(&job.table)["planted-key"]["d:v"], "planted-value");

    let key_line = std::fs::read_to_string(key("locked.key")).unwrap().lines().nth(2).unwrap().to_owned();
    let login = base64::prelude::BASE64_STANDARD.encode("\0sink\0sink-password");
    for planted in ["planted-", &hex::encode("planted-"), "sink-password", "key-passphrase", &key_line, &login] {
        let leak = shown.iter().flat_map(|text| text.lines()).find(|line| line.contains(planted));
        assert_eq!(leak, None);
    }
}

#[test]
fn the_endpoint_only_reads_and_bounds_its_requests_and_connections() {
    let job = Job::new();
    let sink = job.through(&Listener::plain(), &as_sink()).start();
    sink.wait_until_ready(1);
    assert_eq!(["POST", "PUT", "DELETE"].map(|method| sink.request(method, "/status").0), [405; 3]);

    let connect = || TcpStream::connect(sink.address()).unwrap();
    let (mut oversized, mut reply) = (connect(), [0; 12]);
    oversized.write_all(format!("GET /status HTTP/1.1\r\nFiller: {}", "x".repeat(17 << 10)).as_bytes()).unwrap();
    oversized.read_exact(&mut reply).unwrap();
    assert_eq!(&reply, b"HTTP/1.1 431");

    // The kernel queues those that the sink has not accepted.
    let open_files = || std::fs::read_dir(format!("/proc/{}/fd", sink.child.id())).unwrap().count();
    let (before, idle) = (open_files(), [(); 100].map(|()| connect()));
    wait_until("the connections", || open_files() > before + 20);
    job.send(1);
    job.wait_for_commit();
    assert!(open_files() < before + 50);
    drop(idle);
    assert_eq!(sink.get("/healthz").0, 200);
}
