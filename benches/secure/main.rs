//! What each way of protecting HBase's RPC costs. `scripts/bench-secure` starts the servers.

#[allow(dead_code)]
#[path = "../compare/formats.rs"]
mod formats;
#[allow(dead_code)]
#[path = "../compare/layouts.rs"]
mod layouts;
#[allow(dead_code)]
#[path = "../../tests/secure/site.rs"]
mod site;
#[allow(dead_code)]
#[path = "../../tests/support/mod.rs"]
mod support;
#[allow(dead_code)]
#[path = "../compare/traffic.rs"]
mod traffic;
#[allow(dead_code)]
#[path = "../compare/writers.rs"]
mod writers;

use clap::Parser;

use layouts::Layout;
use site::{SERVERS, kerberos, krb5_config, tls};
use support::sink::Setup;
use traffic::Traffic;
use writers::{new_table, run_sink};

#[derive(Parser)]
struct Options {
    #[arg(long, default_value_t = 2_000_000)]
    events: usize,
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() {
    let events = Options::parse().events;
    let traffic = Traffic::updates(events);
    let (layout, stem) = (Layout::FlinkColumns, support::unique("bench"));
    let digest = layout.digest(&traffic.produce(&stem), traffic.shape);

    let level = |name| kerberos("sink", &format!(", protection = '{name}'"));
    let ways = [
        // Rows then travel as they do without Kerberos.
        ("authentication", level("authentication")),
        ("integrity", level("integrity")),
        ("privacy", level("privacy")),
        ("TLS", level("authentication") + &tls("ca", "sink")),
    ];
    let measure = |(name, way): &(&str, String)| {
        let table = new_table();
        let setup = Setup::new(&format!("{SERVERS}{way}"), &layout.entry(&traffic, &stem, &table, ""));
        let run =
            run_sink(&setup.with_variable("KRB5_CONFIG", &krb5_config()), &["run", "--until-end"], &table, &digest);
        assert!(run.table_is_right, "{name}: the table differs from the log");
        run
    };
    for way in &ways {
        // The first run meets a server that has not yet compiled its code for this way.
        let [_, run] = [measure(way), measure(way)];
        run.report(way.0, events);
    }
}
