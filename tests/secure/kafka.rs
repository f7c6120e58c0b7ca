//! TLS and SASL on Kafka.

use crate::job::{Job, Listener, as_sink, each_fails_with, exits};
use crate::site::key;

fn reading_commands(job: &Job) -> [Vec<&str>; 3] {
    [vec!["check"], vec!["preview", "--topic", &job.topic.name], vec!["rewind", "--to", "latest"]]
}

#[test]
fn every_mechanism_serves_the_consumer_the_dead_letters_and_the_commands() {
    let listeners = [
        Listener::tls(),
        Listener::mutual_tls("sink"),
        Listener::password("PLAIN", "sink"),
        Listener::password("SCRAM-SHA-256", "sink"),
        Listener::password("SCRAM-SHA-512", "sink"),
        Listener::kerberos("sink"),
        Listener::kerberos("sink").at("localhost:19097").set("security.protocol", "SASL_PLAINTEXT"),
    ];
    std::thread::scope(|scope| {
        for listener in listeners {
            scope.spawn(move || {
                let job = Job::new();
                let setup = job.through(&listener, &as_sink());
                job.send(1);
                reading_commands(&job).iter().for_each(|command| drop(exits(0, &setup, command)));
                job.send(2);
                job.send_bad_record();
                setup.run_to_end();
                job.assert_ids([2]);
                assert_eq!(job.dead_letters.ends(), [1]);
                assert!(!job.file("tickets").exists(), "a keytab's tickets reached the disk");
            });
        }
    });
}

#[test]
fn kerberos_also_takes_the_users_own_tickets() {
    let job = Job::new();
    let listener = Listener::plain().at("localhost:19097").set("security.protocol", "SASL_PLAINTEXT");
    let setup = job.through(&listener, &as_sink());
    assert!(exits(1, &setup, &["check"]).contains("no valid ticket"));
    job.kinit("sink");
    exits(0, &setup, &["check"]);
}

#[test]
fn every_command_names_each_mistake_with_its_remedy() {
    let job = Job::new();
    let wrong_password = |mechanism| Listener::password(mechanism, "sink").set("sasl.password", "guess");
    let keytab = |name| Listener::kerberos("sink").set("sasl.kerberos.keytab", &key(name));
    let mistakes = [
        (wrong_password("PLAIN"), "Correct sasl.username and sasl.password"),
        (wrong_password("SCRAM-SHA-512"), "Correct sasl.username and sasl.password"),
        (
            wrong_password("PLAIN").at("localhost:19097").set("security.protocol", "SASL_PLAINTEXT"),
            "Correct sasl.mechanism",
        ),
        (keytab("outdated.keytab"), "Export the keytab again"),
        (keytab("writer.keytab"), "the keytab has no key for the principal"),
        (keytab("sink.keytab").set("sasl.kerberos.service.name", "kafak"), "does not know the server's principal"),
        (keytab("sink.keytab").set("sasl.kerberos.service.name", "hdfs"), "Kafka refuses the Kerberos ticket"),
        (Listener::tls().set("ssl.ca.location", &key("other-ca.crt")), "certificate is not trusted"),
        (Listener::tls().at("127.0.0.1:19094"), "certificate is not trusted"),
        (Listener::tls().set("ssl.ca.location", "/no/such.crt"), "ssl.ca.location"),
        (Listener::tls().at("localhost:19095"), "refuses the sink's certificate"),
        (Listener::mutual_tls("stranger"), "refuses the sink's certificate"),
        (Listener::plain().at("localhost:19094"), "set security.protocol"),
        (Listener::plain().at("localhost:19097"), "set security.protocol"),
        (Listener::tls().at("localhost:19096"), "set security.protocol"),
        (Listener::tls().at("localhost:19092"), "set security.protocol"),
    ];
    let cases = mistakes.iter().enumerate().flat_map(|(index, (listener, reason))| {
        let setup = job.through(listener, &as_sink());
        // All commands ask Kafka in the same way, so the other mistakes take one each.
        let commands =
            reading_commands(&job).into_iter().enumerate().filter(move |(at, _)| index == 0 || *at == index % 3);
        let commands = commands.map(|(_, command)| command).chain((index == 0).then(|| vec!["backfill"]));
        commands.map(move |command| (setup.clone(), command, *reason))
    });
    each_fails_with(cases.collect());
}

fn goes_on_after(listener: impl Fn(&Job) -> Listener, reason: &str, fix: impl Fn(&Job) -> String) {
    let job = Job::new();
    job.send(1);
    job.send_bad_record();
    let sink = job.through(&listener(&job), &as_sink()).start();
    job.is_stuck(&sink, reason);
    fix(&job);
    job.wait_for_commit();
    sink.wait_until_ready(1);
    job.assert_ids([1]);
    assert_eq!(job.dead_letters.ends(), [1]);
}

#[test]
fn the_daemon_goes_on_once_its_password_file_is_corrected() {
    let listener = |job: &Job| {
        let file = format!("{{ file = '{}' }}", job.install("password", "guess"));
        Listener::password("SCRAM-SHA-256", "sink").set_toml("sasl.password", &file)
    };
    goes_on_after(listener, "Correct sasl.username and sasl.password", |job| {
        job.install("password", "sink-password\n")
    });
}

#[test]
fn the_daemon_goes_on_once_its_keytab_is_replaced() {
    let listener = |job: &Job| {
        Listener::kerberos("sink").set("sasl.kerberos.keytab", &job.install_key("keytab", "outdated.keytab"))
    };
    goes_on_after(listener, "Export the keytab again", |job| job.install_key("keytab", "sink.keytab"));
}

#[test]
fn the_daemon_exits_for_a_restart_once_a_refused_certificate_is_replaced() {
    let job = Job::new();
    job.send(1);
    let listener = Listener::tls().set("ssl.ca.location", &job.install_key("ca", "other-ca.crt"));
    let setup = job.through(&listener, &as_sink());
    let mut sink = setup.start();
    job.is_stuck(&sink, "certificate is not trusted");
    job.install_key("ca", "ca.crt");
    assert!(sink.wait() == 1 && sink.log().contains("start the sink again"), "{}", sink.log());
    setup.run_to_end();
    job.assert_ids([1]);
}
