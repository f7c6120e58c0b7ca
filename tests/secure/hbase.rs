//! Kerberos and TLS on native RPC, and on HDFS.

use std::time::Duration;

use crate::job::{Job, Listener, as_sink, each_fails_with, exits};
use crate::site::{SERVERS, kerberos, key, stack_file, tls};
use crate::support::hbase::{probe, scan};
use crate::support::records::create;
use crate::support::stack;
use crate::tap::Tap;

const TLS_ONLY: &str = "servers = 'localhost:16200'";

#[test]
fn each_level_of_protection_carries_large_rows_and_hides_what_it_should() {
    let (job, large) = (Job::new(), "x".repeat(3 << 20));
    let level = |name| kerberos("sink", &format!(", protection = '{name}'"));
    // Whether calls can be read, are signed (RFC 4121, 4.2.6.2), and are encrypted by Kerberos.
    let ways = [
        (level("authentication"), [true, false, false]),
        (level("integrity"), [true, true, false]),
        (level("privacy"), [false, false, true]),
        (kerberos("sink", ""), [false, false, true]),
        (kerberos("sink", "") + &tls("ca", "sink"), [false; 3]),
        (level("privacy") + &tls("ca", "sink"), [false; 3]),
    ];
    for (id, (way, expected)) in (0..).zip(ways) {
        let tap = Tap::new();
        job.topic.send(0, &[create(0, &format!(r#""v":"{id}{large}""#))]);
        job.through(&Listener::plain(), &format!("{}{way}", tap.servers)).run_to_end();
        assert!(scan(&job.table)["0"]["d:v"] == format!("{id}{large}"), "{way}");
        assert!(tap.count(b"") > 500, "the sink went round the tap");
        let tokens = |flags: [u8; 2]| flags.iter().map(|&flags| tap.count(&[5, 4, flags, 0xff])).sum::<usize>();
        // The handshake itself has one signed token.
        assert_eq!([tap.count(b"GetActiveMaster") > 0, tokens([0, 4]) > 1, tokens([2, 6]) > 0], expected, "{way}");
    }
    assert!(!job.file("tickets").exists(), "a keytab's tickets reached the disk");
}

#[test]
fn a_ticket_cache_serves_through_zookeeper_and_beside_a_keytab_for_kafka() {
    let job = Job::new();
    job.send(1);
    let hbase = "zookeeper = '127.0.0.1:12181'\nkerberos = { principal = 'sink' }";
    let sink = job.through(&Listener::kerberos("brief"), hbase).start();
    job.is_stuck(&sink, "no valid ticket");
    job.kinit("sink");
    job.wait_for_commit();
    job.assert_ids([1]);

    let named = format!("{SERVERS}\nkerberos = {{ principal = 'sink', ticket_cache = {:?} }}", job.file("tickets"));
    exits(0, &job.through(&Listener::plain(), &named).with_variable("KRB5CCNAME", "MEMORY:empty"), &["check"]);
}

#[test]
fn old_and_new_connections_work_after_the_tickets_have_expired() {
    let job = Job::new();
    let sink = job.through(&Listener::kerberos("brief"), &format!("{SERVERS}{}", kerberos("brief", ""))).start();
    sink.wait_until_ready(1);
    // The region server and the dead-letter producer are first needed after this. The second round finds them old.
    for id in [1, 2] {
        std::thread::sleep(Duration::from_secs(9));
        job.send(id);
        job.send_bad_record();
        job.wait_for_commit();
    }
    job.assert_ids([1, 2]);
    assert_eq!(job.dead_letters.ends(), [2]);
    assert_eq!(sink.metric("hbase_sink_errors_total", "login_failed"), 0.0, "{}", sink.log());
}

#[test]
fn tls_works_without_kerberos_and_with_an_encrypted_key() {
    let job = Job::new();
    job.send(1);
    let locked = tls("ca", "sink").replace("sink.key'", "locked.key', key_password = 'key-passphrase'");
    job.with_entry(&Listener::plain(), &format!("{TLS_ONLY}{locked}"), "create = {}").run_to_end();
    assert_eq!(stack(&["probe-tls", "show", &job.table]), "1  d:id=1");
}

#[test]
fn each_mistake_is_named_with_its_remedy() {
    let job = Job::new();
    let login = |principal: &str, keytab: &str| {
        format!("{SERVERS}\nkerberos = {{ principal = '{principal}', keytab = '{keytab}' }}")
    };
    let service = |name| format!("{SERVERS}{}", kerberos("sink", &format!(", service = '{name}'")));
    let only_ca = format!("\ntls = {{ ca = '{}' }}", key("ca.crt"));
    let mistakes = [
        (SERVERS.to_owned(), "the server demands Kerberos. Set `kerberos`"),
        (login("sink", "/no/such.keytab"), "the keytab cannot be read"),
        (login("sink", &key("outdated.keytab")), "Export the keytab again"),
        (login("sink", &key("writer.keytab")), "the keytab has no key for the principal"),
        (login("sink", &key("ca.crt")), "the keytab has no key for the principal"),
        (login("snik", &key("sink.keytab")), "the keytab has no key for the principal"),
        (login("retired", &key("retired.keytab")), "the KDC does not know the principal"),
        (service("hbsae/_HOST"), "the KDC does not know the server's principal"),
        (service("hdfs/_HOST"), "the server refuses the Kerberos ticket"),
        (format!("{TLS_ONLY}{}{}", kerberos("sink", ""), tls("ca", "sink")), "the server offers no authentication"),
        (TLS_ONLY.to_owned(), "If it demands TLS, set `tls`"),
        (as_sink() + &tls("other-ca", "sink"), "Set `tls.ca`"),
        (as_sink() + "\ntls = {}", "Set `tls.ca`"),
        (format!("servers = '127.0.0.1:16200'{}", tls("ca", "sink")), "by a name that its certificate has"),
        // The first server has TLS 1.2 and the second 1.3, which refuses later.
        (as_sink() + &tls("ca", "stranger"), "refuses the sink's certificate"),
        (as_sink() + &only_ca, "refuses the sink's certificate"),
        (TLS_ONLY.to_owned() + &tls("ca", "stranger"), "refuses the sink's certificate"),
        (TLS_ONLY.to_owned() + &only_ca, "refuses the sink's certificate"),
        (as_sink() + &tls("ca", "sink").replace("sink.key", "stranger.key"), "must hold the key of `tls.cert`"),
        (as_sink() + &tls("ca", "sink").replace("sink.key", "locked.key"), "needs its `tls.key_password`"),
        (as_sink() + &tls("ca", "sink").replace("ca.crt", "none.crt"), "none.crt, cannot be read"),
    ];
    each_fails_with(
        mistakes.map(|(hbase, reason)| (job.through(&Listener::plain(), &hbase), vec!["check"], reason)).into(),
    );
}

#[test]
fn the_daemon_goes_on_once_its_keytab_and_certificate_are_replaced() {
    let job = Job::new();
    job.send(1);
    let (keytab, identity) = (job.install_key("keytab", "outdated.keytab"), job.file("identity"));
    let identify = |name: &str| {
        job.install(
            "identity",
            ["key", "crt"].map(|kind| std::fs::read(key(&format!("{name}.{kind}"))).unwrap()).concat(),
        )
    };
    identify("stranger");
    let hbase = format!(
        "{SERVERS}\nkerberos = {{ principal = 'sink', keytab = '{keytab}' }}\ntls = {{ ca = '{}', cert = {identity:?}, key = {identity:?} }}",
        key("ca.crt")
    );
    let sink = job.through(&Listener::plain(), &hbase).start();
    job.is_stuck(&sink, "Export the keytab again");
    job.install_key("keytab", "sink.keytab");
    job.is_stuck(&sink, "refuses the sink's certificate");
    identify("sink");
    job.wait_for_commit();
    job.assert_ids([1]);
}

#[test]
fn a_backfill_stages_on_kerberos_hdfs_with_a_keytab_or_a_ticket_cache() {
    let job = Job::new();
    probe(&format!("split {} 32", job.table));
    crate::support::wait_until("two regions", || probe(&format!("regions {}", job.table)).len() == 2);
    let backfill = |ids: [i64; 2], hbase: &str| {
        ids.into_iter().for_each(|id| job.send(id));
        let setup = job.through(&Listener::plain(), hbase).with_variable("HADOOP_CONF_DIR", &stack_file("conf"));
        exits(0, &setup, &["backfill"]);
    };
    backfill([1, 2], &as_sink());
    job.kinit("sink");
    backfill([0, 3], &format!("{SERVERS}\nkerberos = {{ principal = 'sink@SINK.TEST' }}"));
    job.assert_ids(0..4);
    let files = probe(&format!("files /hbase/data/default/{}", job.table));
    assert!(files.iter().any(|file| file.contains("_SeqId_")), "{files:?}");
}
