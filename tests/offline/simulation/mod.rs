//! Seeded histories of records and faults. `SIMULATION_SEEDS=FROM..TO` picks others, or repeats a failure.

mod history;
mod repair;
mod windows;
mod world;

use world::{Without, World};

const USUAL_SEEDS: u64 = 3000;

/// Runs the seeds on all cores.
fn for_each_seed(run: impl Fn(u64) -> Result<(), String> + Sync) {
    let chosen = std::env::var("SIMULATION_SEEDS").ok();
    let bounds = chosen.as_deref().map(|range| range.split_once("..").expect("FROM..TO"));
    let seeds = bounds.map_or(0..USUAL_SEEDS, |(from, to)| from.parse().unwrap()..to.parse().unwrap());
    let threads = std::thread::available_parallelism().unwrap().get();
    std::thread::scope(|scope| {
        for share in (0..threads).map(|thread| seeds.clone().skip(thread).step_by(threads)) {
            scope.spawn(|| {
                for seed in share {
                    if let Err(fault) = run(seed) {
                        panic!("SIMULATION_SEEDS={seed}..{}: {fault}", seed + 1);
                    }
                }
            });
        }
    });
}

#[test]
fn no_history_loses_or_revives_a_cell() {
    for_each_seed(|seed| World::new(seed, Without::Nothing).run());
}

#[test]
fn each_window_has_all_its_records_but_those_in_the_late_topic() {
    for_each_seed(|seed| windows::World::new(seed, false).run().map(drop));
}

#[test]
fn windows_must_be_committed_before_they_are_written() {
    let (rows, late) = (0..100)
        .map(|seed| windows::World::new(seed, false).run().unwrap())
        .fold((0, 0), |a, b| (a.0 + b.0, a.1 + b.1));
    assert!(rows > 200 && late > 20, "{rows} rows, {late} late records");
    assert!(
        (0..USUAL_SEEDS)
            .any(|seed| windows::World::new(seed, true).run().is_err_and(|fault| fault.contains("instead of")))
    );
}

#[test]
fn each_rule_is_needed() {
    use Without::*;
    for rule in [OneFlushInFlight, OwnStamps, ConfirmedCeiling, InheritedCeiling, OwnersOnlyCommit, IndexLast, Floor] {
        let wrong_table = |seed: &u64| World::new(*seed, rule).run().is_err_and(|fault| fault.contains("instead of"));
        let seed = (0..USUAL_SEEDS).find(wrong_table).unwrap_or_else(|| panic!("no counter-example without {rule:?}"));
        println!("without {rule:?}, seed {seed} ends in a wrong table");
    }
}
