//! Faults on the real cluster, under load. These tests stop shared servers, so they run alone and in turn.
//! `CHAOS_FAULTS` asks for at least that many faults, and `CHAOS_SEED` repeats a run's choices.

mod faults;
mod load;
#[allow(dead_code)]
#[path = "../support/mod.rs"]
mod support;

use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use fastrand::Rng;

use faults::{ServerFault, SinkFault, freeze, insist};
use load::Load;
use support::hbase::{self, RPC, THRIFT, TRANSPORTS, assert_table, table};
use support::kafka::Topic;
use support::proxy::Proxy;
use support::records::create;
use support::sink::{Setup, entry};
use support::{stack, wait_until};

const FAMILY: &str = "d,hbase.hstore.time.to.purge.deletes=7200000";

fn alone() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    assert_eq!(stack(&["layout"]), "cluster");
    TURN.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
}

fn setting(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|value| value.parse().unwrap())
}

/// Each server fault once, while the daemons suffer their own. Returns the number of faults.
fn round(random: &mut Rng) -> u64 {
    let (topic, name) = (Topic::new(6), hbase::create_table(FAMILY));
    let cells =
        ["family = 'd'", "columns = { 'd:id' = 'id', 'd:a' = 'a', 'd:b' = 'b', 'd:c' = 'c' }"][random.usize(..2)];
    let [(moves, moved), (clicks, totals)] = [(); 2].map(|()| (Topic::new(3), hbase::create_table(FAMILY)));
    let index = hbase::create_table(&FAMILY.replacen('d', "k", 1));
    let indexed = format!(
        "format = 'upsert'\nfamily = 'd'\nrow_key = ['user', 'id']\nold_key = 'index'\nindex_table = '{index}'"
    );
    let entries = [
        entry(&topic.name, &name, &format!("sole_writer = {}\n{cells}", random.bool())),
        entry(&moves.name, &moved, &indexed),
        entry(&clicks.name, &totals, &load::WINDOWS.entry("idle = '1 h'")),
    ];
    // Partitions then also pass from one transport to the other.
    let proxies = [RPC, THRIFT, TRANSPORTS[random.usize(..2)]].map(Proxy::to);
    let setup = Setup::new(RPC, &entries.concat());
    let members = proxies.each_ref().map(|proxy| {
        let member = Setup { group: setup.group.clone(), ..Setup::new(RPC, "") };
        member.write(&proxy.transport, &entries.concat());
        member
    });
    let loads = [
        (&name, Load::start(&topic, random.u64(..), load::changes)),
        (&moved, Load::start(&moves, random.u64(..), load::moves)),
        (&totals, Load::start(&clicks, random.u64(..), load::clicks)),
    ];

    // This comes first, since the replay would repair whatever an earlier fault had broken.
    let mut sinks = members.each_ref().map(Setup::start);
    wait_until("the first commits", || topic.committed(&setup.group).iter().all(|&offset| offset > 0));
    insist(&format!("drop {name}"));
    insist(&format!("create {name} {FAMILY} @33 @36"));
    sinks.iter_mut().for_each(|sink| sink.stop());
    (0..topic.partitions).for_each(|partition| topic.commit(&setup.group, partition, 0, ""));
    sinks = members.each_ref().map(Setup::start);
    // Until then a process has no signal handler.
    sinks.iter().for_each(|sink| drop(sink.address()));

    let (mut server_faults, mut sink_faults, mut server_random) = (ServerFault::ALL, SinkFault::ALL, random.fork());
    random.shuffle(&mut server_faults);
    random.shuffle(&mut sink_faults);
    let mut faults = 1 + server_faults.len();
    std::thread::scope(|scope| {
        let servers = scope.spawn(|| server_faults.iter().for_each(|fault| fault.inflict(&name, &mut server_random)));
        for (done, fault) in sink_faults.iter().cycle().enumerate() {
            if servers.is_finished() && done >= sink_faults.len() {
                break;
            }
            let victim = random.usize(..3);
            fault.inflict(&mut sinks[victim], &members[victim], &proxies[victim], random);
            faults += 1;
        }
    });

    let results = loads.map(|(table, load)| (table, load.finish()));
    [&topic, &moves].iter().for_each(|topic| topic.wait_for_commit_of_all(&setup.group));
    wait_until("the last windows", || hbase::scan(&totals).len() >= results[2].1.0.len());
    results.iter().for_each(|(table, (expected, _))| assert_table(table, expected));
    setup.expect("verify", 0, &[]);
    sinks.iter_mut().for_each(|sink| sink.stop());
    for (table, (expected, records)) in &results {
        assert_table(table, expected);
        println!("{records} records, {} rows right after {faults} faults", expected.len());
        insist(&format!("drop {table}"));
    }
    insist(&format!("drop {index}"));
    drop([topic, moves, clicks].map(Topic::delete));
    faults as u64
}

#[test]
fn the_table_equals_the_log_after_any_faults() {
    let _turn = alone();
    let seed = setting("CHAOS_SEED").unwrap_or_else(|| fastrand::u64(..));
    println!("CHAOS_SEED={seed}");
    let (mut random, mut faults) = (Rng::with_seed(seed), 0);
    while faults < setting("CHAOS_FAULTS").unwrap_or(1) {
        faults += round(&mut random);
    }
    println!("{faults} faults in all");
}

#[test]
fn acknowledged_rows_survive_a_crash_even_where_the_table_skips_the_log() {
    let _turn = alone();
    let tables = TRANSPORTS.map(|transport| {
        let (topic, name) = (Topic::new(1), hbase::create_table("d =DURABILITY=SKIP_WAL"));
        topic.send(0, &[create(1, "")]);
        Setup::new(transport, &entry(&topic.name, &name, "family = 'd'")).run_to_end();
        hbase::put(&name, "control", "d:id", "not logged");
        name
    });
    ["region1", "region2"].iter().for_each(|server| drop(stack(&["signal", server, "KILL"])));
    stack(&["start", "region1", "region2"]);
    for name in tables {
        insist(&format!("digest {name}"));
        assert_table(&name, &table("1 d:id=1"));
    }
}

#[test]
fn a_stop_with_kafka_away_is_quick() {
    let _turn = alone();
    let (topic, name) = (Topic::new(1), hbase::create_table("d"));
    let setup = Setup::new(RPC, &entry(&topic.name, &name, "family = 'd'"));
    let mut running = setup.start();
    running.wait_until_ready(1);
    freeze("kafka", || {
        let mut starting = setup.start();
        wait_until("the outage to show", || running.get("/readyz").1.contains("Kafka does not answer"));
        assert_eq!(starting.get("/readyz").0, 503);
        for sink in [&mut running, &mut starting] {
            let asked = Instant::now();
            sink.stop();
            assert!(asked.elapsed() < Duration::from_secs(10), "the service unit counts on this limit");
        }
    });
}
