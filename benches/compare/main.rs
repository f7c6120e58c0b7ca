//! Times the release binary beside real Flink. `scripts/bench` starts the servers and passes its arguments on.

mod faults;
mod formats;
mod in_process;
mod latency;
mod layouts;
#[allow(dead_code)]
#[path = "../../tests/support/mod.rs"]
mod support;
mod traffic;
mod workloads;
mod writers;

use std::collections::HashMap;

use clap::Parser;

use layouts::FlinkSettings;
use support::flink::Flink;
use support::sink::Setup;
use traffic::{Model, Traffic};
use workloads::Workload;
use writers::{Measured, new_table, run_flink, run_sink};

#[derive(Parser)]
struct Options {
    /// Workloads to run. Without any, all of them
    names: Vec<String>,
    #[arg(long, default_value_t = 2_000_000)]
    events: usize,
    /// Leave Flink out
    #[arg(long)]
    alone: bool,
    /// Flink's settings to try in place of each workload's own, as PARALLELISM:BUFFER_ROWS[:LOOKUPS_IN_FLIGHT]
    #[arg(long)]
    flink: Option<String>,
    #[arg(long, hide = true)]
    bench: bool,
}

/// Returns the fastest run, and the least CPU of any run.
fn best_of_flink(workload: &Workload, choices: &str, stem: &str, digest: &str) -> (Measured, f64) {
    let parse = |text: &str| {
        let mut numbers =
            text.split(':').map(|number| number.parse().expect("PARALLELISM:BUFFER_ROWS[:LOOKUPS_IN_FLIGHT]"));
        let [parallelism, buffer_rows, lookups_in_flight] = [(); 3].map(|()| numbers.next().unwrap_or(0));
        FlinkSettings { parallelism, buffer_rows, lookups_in_flight }
    };
    let (Workload { traffic, layout, .. }, mut flink) = (workload, Flink::start());
    let (warm_up, warm_stem) = (Traffic { events: traffic.events / 10, ..*traffic }, support::unique("warm"));
    warm_up.produce(&warm_stem);
    for choice in choices.split(',') {
        run_flink(&mut flink, |table| layout.flink_job(&warm_up, &warm_stem, table, parse(choice), true), None);
    }

    let runs = choices.split(',').enumerate().map(|(index, choice)| {
        let job = |table: &str| layout.flink_job(traffic, stem, table, parse(choice), true);
        // At its input's end, Flink also closes the windows that the model leaves open.
        let digest = Some(digest).filter(|_| index == 0 && *layout != layouts::Layout::Windowed);
        let run = run_flink(&mut flink, job, digest);
        run.report(&format!("  Flink, {choice}"), traffic.events);
        if digest.is_some() && !run.table_is_right {
            println!("  Flink's table differs from the log");
        }
        run
    });
    let runs: Vec<_> = runs.collect();
    let least_cpu = runs.iter().map(|run| run.cpu_seconds).fold(f64::MAX, f64::min);
    (runs.into_iter().min_by(|a, b| a.seconds.total_cmp(&b.seconds)).unwrap(), least_cpu)
}

fn main() {
    let options = Options::parse();
    let all = workloads::all(options.events);
    let known: Vec<_> = all
        .iter()
        .map(|workload| workload.name)
        .chain(["latency", "steady", "in-process", "hot-get", "take-over", "memory"])
        .collect();
    assert!(options.names.iter().all(|name| known.contains(&name.as_str())), "the workloads are {known:?}");
    let wanted = |name: &str| options.names.is_empty() || options.names.iter().any(|wanted| wanted == name);

    let mut produced: HashMap<Traffic, (String, Model)> = HashMap::new();
    let mut flink_results = HashMap::new();
    // Whoever came first would otherwise meet servers whose code is not compiled yet.
    let warm_up = Workload { name: "", ..all[0] };
    let chosen: Vec<_> = all.iter().filter(|workload| wanted(workload.name)).collect();
    for workload in chosen.first().into_iter().flat_map(|_| [&warm_up; 3]).chain(chosen.iter().copied()) {
        let traffic = &workload.traffic;
        let (stem, model) = produced.entry(*traffic).or_insert_with(|| {
            let stem = support::unique("bench");
            let model = traffic.produce(&stem);
            (stem, model)
        });
        let (table, digest) = (new_table(), workload.layout.digest(model, traffic.shape));
        let setup = Setup::new(workload.transport, &workload.layout.entry(traffic, stem, &table, workload.extra));
        if workload.command == ["verify"] {
            setup.run_to_end();
        }
        let ours = run_sink(&setup, workload.command, &table, &digest);
        assert!(ours.table_is_right, "{}: the table differs from the log", workload.name);
        if workload.name.is_empty() {
            continue;
        }
        ours.report(workload.name, traffic.events);
        if let Some(own) = workload.flink.filter(|_| !options.alone) {
            let choices = options.flink.as_deref().unwrap_or(own);
            let (fastest, least_cpu) = *flink_results
                .entry((*traffic, workload.layout))
                .or_insert_with(|| best_of_flink(workload, choices, stem, &digest));
            let [of_fastest, of_least] = [fastest.cpu_seconds, least_cpu].map(|cpu| ours.cpu_seconds / cpu * 100.0);
            println!(
                "  => {:.2}x Flink's fastest run, on {of_fastest:.0}% of its CPU ({of_least:.0}% of its thriftiest run's)",
                fastest.seconds / ours.seconds
            );
        }
    }

    if wanted("latency") {
        latency::produce_to_visible(&all[0].traffic);
    }
    if wanted("hot-get") {
        latency::reads_of_a_hot_row();
    }
    if wanted("take-over") {
        faults::take_over();
    }
    // It takes longest by far, so it runs only when named.
    if options.names.iter().any(|name| name == "memory") {
        faults::memory(&all[0].traffic);
    }
    if wanted("steady") {
        latency::steady_idle_and_start();
    }
    for workload in all.iter().filter(|workload| {
        wanted("in-process") && ["updates", "schema", "family-text", "computed-key"].contains(&workload.name)
    }) {
        in_process::measure(
            workload.name,
            &Traffic { events: options.events / 4, ..workload.traffic },
            workload.layout,
        );
    }
}
