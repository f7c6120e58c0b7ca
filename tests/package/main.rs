//! The Debian package from its installation to its purge, with the real servers: `scripts/stack up`.

mod sandbox;
#[allow(dead_code)]
#[path = "../support/mod.rs"]
mod support;

use std::process::Command;

use sandbox::Sandbox;
use support::hbase::{self, RPC, assert_table, table};
use support::kafka::Topic;
use support::records::{create, delete};
use support::sink::{Setup, entry};
use support::wait_until;

const AS_SERVICE: &str = "setpriv --reuid hbase-sink --regid hbase-sink --init-groups";
const CONFIGURATION: &str = "/etc/hbase-sink/hbase-sink.toml";
const ENTRIES: &str = "/etc/hbase-sink/topics.d/orders.toml";

/// Returns the package's path.
fn build_package(folder: &std::path::Path) -> String {
    let output = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/deb"))
        .args(["--binary", env!("CARGO_BIN_EXE_hbase-sink"), "--output"])
        .arg(folder)
        .env("DPKG_DEB_COMPRESSOR_TYPE", "none")
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

/// The sandbox runs no systemd, so a stand-in notes what the package asks of it.
fn stand_in_for_systemd(machine: &mut Sandbox) {
    machine.write("/usr/local/sbin/systemctl", "#!/bin/sh\necho \"$*\" >>/run/requests");
    machine.run(
        "chmod +x /usr/local/sbin/systemctl
         ln -s systemctl /usr/local/sbin/deb-systemd-invoke
         mkdir -p /run/systemd/system",
    );
}

fn take_requests(machine: &mut Sandbox) -> String {
    machine.run("grep hbase-sink /run/requests || true; rm /run/requests")
}

/// The installed unit's commands for a key such as `ExecStart`, a line each, as the service's user.
fn unit_commands(machine: &mut Sandbox, key: &str) -> String {
    machine.run(&format!("sed -n 's|^{key}=|{AS_SERVICE} |p' /usr/lib/systemd/system/hbase-sink.service"))
}

fn assert_files(machine: &mut Sandbox) {
    let modes = machine.run(&format!("stat -c '%a %U:%G' /etc/hbase-sink {CONFIGURATION}"));
    assert_eq!(modes, "750 root:hbase-sink\n640 root:hbase-sink");
    machine.run(&format!("{AS_SERVICE} hbase-sink check --offline"));
    machine.run("systemd-analyze verify hbase-sink.service");
    assert!(machine.run("man hbase-sink").contains("Keeps HBase tables equal to Kafka changelogs"));
    assert!(machine.run("man hbase-sink-verify").contains("--repair"));
    let completion = "source /usr/share/bash-completion/completions/hbase-sink
         COMP_WORDS=(hbase-sink ba) COMP_CWORD=1
         $(complete -p hbase-sink | grep -o '_hbase[^ ]*') hbase-sink ba hbase-sink
         echo ${COMPREPLY[*]}";
    assert_eq!(machine.run(completion), "backfill");
    machine.run(
        "cd /usr/share
         grep -q backfill zsh/vendor-completions/_hbase-sink
         grep -q backfill fish/vendor_completions.d/hbase-sink.fish
         ls hbase-sink/{prometheus-alerts.yml,grafana-dashboard.json}
         ls doc/hbase-sink/{docs/runbook.md,conf/hbase-sink.toml}",
    );
}

fn run_the_main_job(machine: &mut Sandbox) {
    let (topic, target, setup) = (Topic::new(1), hbase::create_table("d"), Setup::new(RPC, ""));
    machine.write(CONFIGURATION, &std::fs::read_to_string(setup.path()).unwrap());
    machine.write(ENTRIES, &entry(&topic.name, &target, "family = 'd'"));
    topic.send(0, &[create(1, r#""a":"x""#), create(2, ""), delete(2)]);
    machine.run(&format!("{AS_SERVICE} hbase-sink check"));

    let start = unit_commands(machine, "ExecStart");
    let pid = machine.run(&format!("{start} &>/run/log & echo $!"));
    topic.wait_for_commit_of_all(&setup.group);
    assert_table(&target, &table("1 d:id=1 d:a=x"));
    assert_eq!(machine.run(&format!("stat -c %U /proc/{pid}")), "hbase-sink");

    let reload = format!("MAINPID={pid}\n{}", unit_commands(machine, "ExecReload"));
    machine.write(ENTRIES, &entry(&topic.name, &target, "famly = 'd'"));
    assert_eq!(machine.try_run(&reload).0, 78);
    machine.write(ENTRIES, &entry(&topic.name, &target, "family = 'd'\nexclude = ['a']"));
    machine.run(&reload);
    wait_until("the reload", || machine.run("cat /run/log").contains("reloaded the configuration"));
    topic.send(0, &[create(3, r#""a":"x""#)]);
    topic.wait_for_commit_of_all(&setup.group);
    assert_table(&target, &table("1 d:id=1 d:a=x; 3 d:id=3"));
    machine.run(&format!("kill {pid}; rm {ENTRIES}"));
}

#[test]
fn the_package_installs_runs_upgrades_and_purges() {
    let mut machine = Sandbox::new();
    assert!(
        machine.try_run("test -e /usr/bin/hbase-sink || test -e /etc/hbase-sink").0 != 0,
        "hbase-sink is installed on this machine, and its configuration would lead the test to real servers"
    );
    stand_in_for_systemd(&mut machine);
    let folder = tempfile::TempDir::new().unwrap();
    let install = format!("dpkg --install '{}'", build_package(folder.path()));

    machine.run(&install);
    assert_eq!(take_requests(&mut machine), "");
    assert_files(&mut machine);
    run_the_main_job(&mut machine);

    let edited = machine.run(&format!("cat {CONFIGURATION}"));
    machine.run(&install);
    assert_eq!(take_requests(&mut machine), "try-restart hbase-sink.service");
    assert_eq!(machine.run(&format!("cat {CONFIGURATION}")), edited);

    machine.run("/bin/systemctl --root=/ enable hbase-sink; dpkg --purge hbase-sink");
    assert_eq!(take_requests(&mut machine), "stop hbase-sink.service");
    // `man` has cached the pages that it showed.
    let leftovers = "find /run/layers/*/upper -name '*hbase-sink*' -not -path '*/cache/man/*'
         dpkg-statoverride --list '*hbase-sink*' || true";
    assert_eq!(machine.run(leftovers), "");
}
