use hbase_sink::telemetry::status::State;

use crate::support::hbase::{self, RPC, TRANSPORTS, assert_table, probe, put, scan, table};
use crate::support::kafka::Topic;
use crate::support::records::{Input, plain, update};
use crate::support::sink::{Setup, entry};
use crate::support::wait_until;

/// Orders that are widened with the name of their user. The users `a` and `b` exist.
struct Orders {
    topic: Topic,
    table: String,
    users: String,
}

fn order(id: i64, user: &str) -> Input {
    update(id, &format!(r#""user":"{user}""#))
}

impl Orders {
    fn new() -> Orders {
        let orders =
            Orders { topic: Topic::new(1), table: hbase::create_table("d"), users: hbase::create_table("d @62") };
        [("a", "Ada"), ("b", "Bo")].iter().for_each(|(user, name)| put(&orders.users, user, "d:name", name));
        orders
    }

    /// `more` follows the lookup's keys.
    fn setup(&self, transport: &str, more: &str) -> Setup {
        Setup::new(transport, &self.entry("", more))
    }

    fn entry(&self, keys: &str, more: &str) -> String {
        let lookup =
            format!("as = 'u'\ntable = '{}'\nrow_key = 'user'\ncolumns = {{ 'd:name' = 'STRING' }}", self.users);
        let keys = format!(
            "{keys}\ncolumns = {{ 'd:user' = 'user', 'd:name' = 'u.d.name' }}\n[[topic.lookup]]\n{lookup}\n{more}"
        );
        entry(&self.topic.name, &self.table, &keys)
    }

    /// The name that a new order of this user gets.
    fn widen(&self, setup: &Setup, user: &str) -> Option<String> {
        self.topic.send(0, &[order(0, user)]);
        self.topic.wait_for_commit_of_all(&setup.group);
        scan(&self.table)["0"].get("d:name").cloned()
    }
}

#[test]
fn every_cache_mode_and_transport_gives_the_same_rows_in_order() {
    let mut orders = Orders::new();
    let mut random = fastrand::Rng::with_seed(1);
    let log: Vec<_> = (0..6000).map(|_| (random.i64(0..500), ["a", "b", "nobody"][random.usize(..3)])).collect();
    orders.topic.send(0, &log.iter().map(|&(id, user)| order(id, user)).collect::<Vec<_>>());
    for (transport, cache) in itertools::iproduct!(TRANSPORTS, ["none", "lru", "all"]) {
        let on_missing = if (transport == RPC) == (cache == "lru") { "skip" } else { "null" };
        let mut expected = hbase::Table::new();
        for (id, user) in &log {
            expected.remove(&id.to_string());
            expected.extend(table(&match *user {
                "a" => format!("{id} d:user=a d:name=Ada"),
                "b" => format!("{id} d:user=b d:name=Bo"),
                _ if on_missing == "null" => format!("{id} d:user=nobody"),
                _ => String::new(),
            }));
        }
        orders.table = hbase::create_table("d");
        let setup = orders.setup(transport, &format!("cache = '{cache}'\non_missing = '{on_missing}'"));
        setup.run_to_end();
        assert_table(&orders.table, &expected);
        setup.expect("verify", 0, &[]);
    }
}

#[test]
fn a_lookup_can_use_an_earlier_one() {
    let (orders, levels) = (Orders::new(), hbase::create_table("d"));
    put(&levels, "Ada", "d:level", "7");
    let second = format!(
        "[[topic.lookup]]\nas = 'l'\ntable = '{levels}'\nrow_key = 'u.d.name'\non_missing = 'skip'\ncolumns = {{ 'd:level' = 'INT' }}"
    );
    orders.topic.send(0, &[order(1, "a"), order(2, "b"), order(3, "nobody")]);
    orders.setup(RPC, &second).run_to_end();
    assert_table(&orders.table, &table("1 d:user=a d:name=Ada"));
}

#[test]
fn a_row_is_cached_until_the_version_cell_changes_and_a_missing_one_for_less_long() {
    let orders = Orders::new();
    let setup = orders
        .setup(RPC, "cache_ttl = '1 h'\ncache_missing_ttl = '1 s'\ncache_version = { row = 'v', column = 'd:v' }");
    let sink = setup.start();
    assert_eq!([orders.widen(&setup, "a"), orders.widen(&setup, "c")], [Some("Ada".into()), None]);
    [("a", "Ann"), ("c", "Cy")].iter().for_each(|(user, name)| put(&orders.users, user, "d:name", name));
    assert_eq!(orders.widen(&setup, "a").unwrap(), "Ada");
    let counts = [("lookups_total", "hit"), ("lookups_total", "miss"), ("lookups_empty_total", "")];
    assert_eq!(counts.map(|(name, label)| sink.metric(&format!("hbase_sink_{name}"), label)), [1.0, 2.0, 1.0]);

    wait_until("the missing row to expire", || orders.widen(&setup, "c").is_some());
    assert_eq!(orders.widen(&setup, "a").unwrap(), "Ada");
    put(&orders.users, "v", "d:v", "2");
    wait_until("the new version", || orders.widen(&setup, "a").unwrap() == "Ann");
}

#[test]
fn equal_keys_share_a_read_and_the_least_recent_row_leaves_a_full_cache() {
    let orders = Orders::new();
    let setup = orders.setup(RPC, "cache_rows = 2\ncache_ttl = '1 h'\ncache_missing_ttl = '1 h'");
    orders.topic.send(0, &(0..50).map(|id| order(id, "a")).collect::<Vec<_>>());
    let sink = setup.start();
    orders.topic.wait_for_commit_of_all(&setup.group);
    let misses = ["a", "b", "a", "c", "a", "b"].map(|user| {
        orders.widen(&setup, user);
        sink.metric("hbase_sink_lookups_total", "miss")
    });
    assert_eq!(misses, [1.0, 2.0, 2.0, 3.0, 3.0, 4.0]);
}

#[test]
fn a_whole_table_is_loaded_again_after_its_ttl_and_refused_if_it_is_too_big() {
    let orders = Orders::new();
    let setup = orders.setup(RPC, "cache = 'all'\ncache_ttl = '1 s'\ncache_rows = 3");
    let sink = setup.start();
    assert_eq!(orders.widen(&setup, "c"), None);
    put(&orders.users, "c", "d:name", "Cy");
    wait_until("the next load", || orders.widen(&setup, "c").is_some());
    put(&orders.users, "d", "d:name", "Di");
    std::thread::sleep(std::time::Duration::from_secs(1));
    orders.topic.send(0, &[order(0, "d")]);
    assert!(sink.wait_for_state(State::Held).contains("too big for cache = \"all\""));
}

#[test]
fn a_table_that_this_process_writes_is_never_served_stale() {
    for cache in ["lru", "all"] {
        let (orders, changes) = (Orders::new(), Topic::new(1));
        let writer = entry(&changes.name, &orders.users, "format = 'upsert'\ncolumns = { 'd:name' = 'name' }");
        let setup =
            orders.setup(RPC, &format!("cache = '{cache}'\ncache_ttl = '1 h'\ncache_missing_ttl = '1 h'\n{writer}"));
        let _sink = setup.start();
        assert_eq!(orders.widen(&setup, "7"), None);
        for name in ["Eve", "Flo"] {
            changes.send(0, &[plain(7, &format!(r#""name":"{name}""#))]);
            changes.wait_for_commit_of_all(&setup.group);
            assert_eq!(orders.widen(&setup, "7").unwrap(), name);
        }
    }
}

#[test]
fn a_failing_table_opens_the_breaker_and_never_gives_a_null() {
    for transport in TRANSPORTS {
        let orders = Orders::new();
        let setup = orders.setup(transport, "");
        probe(&format!("disable {}", orders.users));
        orders.topic.send(0, &[order(1, "a")]);
        let sink = setup.start();
        assert!(sink.wait_for_state(State::Retrying).contains(&format!("lookup table {}", orders.users)));
        wait_until("the breaker", || sink.metric("hbase_sink_lookup_breaker_state", "") > 0.0);
        assert!(sink.metric("hbase_sink_lookup_errors_total", "") >= 3.0 && scan(&orders.table).is_empty());

        probe(&format!("enable {}", orders.users));
        orders.topic.wait_for_commit_of_all(&setup.group);
        assert_table(&orders.table, &table("1 d:user=a d:name=Ada"));
        assert_eq!(sink.metric("hbase_sink_lookup_breaker_state", ""), 0.0);
    }
}

#[test]
fn a_misspelt_table_or_family_is_named_and_never_gives_a_null() {
    for (transport, misspelling) in itertools::iproduct!(
        TRANSPORTS,
        [("'u'\ntable = '", "'u'\ntable = 'no"), ("{ 'd:name' = 'STRING'", "{ 'x:y' = 'INT', 'd:name' = 'STRING'")]
    ) {
        let orders = Orders::new();
        let setup = orders.setup(transport, "");
        let text = std::fs::read_to_string(setup.path()).unwrap();
        std::fs::write(setup.path(), text.replace(misspelling.0, misspelling.1)).unwrap();
        setup.expect("check", 1, &["lookup table"]);
        orders.topic.send(0, &[order(1, "a")]);
        assert!(setup.start().wait_for_state(State::Held).contains("lookup table"));
        assert!(scan(&orders.table).is_empty());
    }
}

#[test]
fn a_repair_renews_the_looked_up_cells_of_a_wrong_row_alone() {
    let orders = Orders::new();
    orders.topic.send(0, &[order(1, "a"), order(2, "a")]);
    let setup = orders.setup(RPC, "");
    setup.run_to_end();
    put(&orders.users, "a", "d:name", "Ann");
    put(&orders.table, "1", "d:user", "b");
    setup.expect("verify --repair", 0, &["1 repaired"]);
    assert_table(&orders.table, &table("1 d:user=a d:name=Ann; 2 d:user=a d:name=Ada"));
}

#[test]
fn a_repair_brings_back_no_earlier_record_when_an_inner_join_has_lost_the_latest() {
    let orders = Orders::new();
    orders.topic.send(0, &[plain(1, r#""user":"a""#), plain(1, r#""user":"b""#)]);
    let setup = Setup::new(RPC, &orders.entry("format = 'json'\nrow_key = 'id'", "on_missing = 'skip'"));
    setup.run_to_end();
    probe(&format!("delete {} {}", orders.users, hex::encode("b")));
    setup.expect("verify --repair", 0, &["0 repaired", "by a lookup"]);
    assert_table(&orders.table, &table("1 d:user=b d:name=Bo"));
}

#[test]
fn a_retry_makes_its_lookups_anew() {
    let (orders, dead) = (Orders::new(), Topic::new(1));
    let keys = format!("on_error = 'dead_letter'\ndead_letter_topic = '{}'", dead.name);
    let setup = Setup::new(&format!("{RPC}\nmax_cell_size = '1 KiB'"), &orders.entry(&keys, "on_missing = 'skip'"));
    put(&orders.users, "b", "d:name", &"o".repeat(2000));
    orders.topic.send(0, &[order(1, "a"), order(1, "b"), order(2, "b")]);
    setup.run_to_end();
    put(&orders.users, "b", "d:name", "Bo");
    setup.expect("dead-letters retry", 0, &["2 repaired"]);
    assert_table(&orders.table, &table("1 d:user=b d:name=Bo; 2 d:user=b d:name=Bo"));
}
