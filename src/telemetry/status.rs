//! A snapshot of the daemon, which the poll loop renews a few times a second.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use crate::mapping::Route;
use crate::trouble::Trouble;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Status {
    /// What keeps the daemon as a whole from its job.
    pub problems: Vec<String>,
    pub partitions: Vec<PartitionStatus>,
    #[serde(default)]
    pub windows: Vec<WindowStatus>,
    /// Why the running configuration is not the one on disk.
    pub reload_problem: Option<String>,
    /// Topics whose offsets were committed under another mapping.
    pub changed_mappings: Vec<String>,
    pub buffer_bytes: usize,
    pub buffer_limit_bytes: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PartitionStatus {
    pub topic: String,
    pub partition: i32,
    pub state: State,
    /// Of the first record that is not yet in HBase.
    pub offset: i64,
    /// `None` until the end of the partition is known.
    pub lag_records: Option<i64>,
    pub lag_seconds: f64,
    pub records_per_second: f64,
    /// How far stamps run ahead of the wall clock, where that shows a wrong clock.
    pub clock_ahead_seconds: f64,
    pub reason: Option<String>,
    pub remedy: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WindowStatus {
    pub topic: String,
    pub table: String,
    pub state: State,
    /// Otherwise it stands by, and has no figures.
    pub leads: bool,
    /// In epoch milliseconds.
    pub watermark: Option<i64>,
    pub open_windows: i64,
    pub bytes: usize,
    pub lag_records: i64,
    /// With its remedy.
    pub reason: Option<String>,
}

impl WindowStatus {
    pub fn of(route: &Route) -> WindowStatus {
        let (topic, table) = (route.topic.clone(), route.targets[0].table.to_string());
        WindowStatus {
            topic,
            table,
            state: State::Running,
            leads: false,
            watermark: None,
            open_windows: 0,
            bytes: 0,
            lag_records: 0,
            reason: None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Running,
    /// Until a server is back.
    Retrying,
    /// Until an operator fixes a table, a permission or the offsets.
    Held,
    /// At a bad record.
    Halted,
}

impl State {
    pub const ALL: [State; 4] = [State::Running, State::Retrying, State::Held, State::Halted];

    pub fn of(trouble: &Trouble) -> State {
        if trouble.cause.needs_operator() { State::Held } else { State::Retrying }
    }

    pub fn label(self) -> &'static str {
        match self {
            State::Running => "running",
            State::Retrying => "retrying",
            State::Held => "held",
            State::Halted => "halted",
        }
    }
}

impl Status {
    /// A line for each thing that is wrong.
    pub fn complaints(&self) -> impl Iterator<Item = String> {
        let stuck = self.partitions.iter().filter(|partition| partition.state != State::Running);
        let windows = self.windows.iter().filter_map(|WindowStatus { topic, table, state, reason, .. }| {
            Some(format!("the windows of topic {topic} for table {table} are {}: {}", state.label(), reason.as_ref()?))
        });
        self.problems.iter().cloned().chain(windows).chain(stuck.map(|stuck| {
            let reason =
                stuck.reason.iter().chain(&stuck.remedy).map(String::as_str).collect::<Vec<_>>().join(". Remedy: ");
            format!(
                "topic {} partition {} is {} at offset {}: {reason}",
                stuck.topic,
                stuck.partition,
                stuck.state.label(),
                stuck.offset
            )
        }))
    }

    pub fn summary(&self) -> String {
        let count = |state| self.partitions.iter().filter(|partition| partition.state == state).count();
        let states = State::ALL.into_iter().filter(|&state| state == State::Running || count(state) > 0);
        let states: Vec<_> = states.map(|state| format!("{} {}", count(state), state.label())).collect();
        let lag: i64 = self.partitions.iter().filter_map(|partition| partition.lag_records).sum();
        let windows = self.windows.iter().map(|window| {
            format!(
                "; windows of {}: {}",
                window.topic,
                if window.leads || window.reason.is_some() { window.state.label() } else { "standing by" }
            )
        });
        let problem = self
            .problems
            .first()
            .or(self.reload_problem.as_ref())
            .map(|problem| format!("; {}", problem.lines().next().unwrap_or_default()));
        format!("Partitions: {}; lag {lag} records{}", states.join(", "), windows.chain(problem).collect::<String>())
    }
}

/// Where the poll loop posts its status for other threads.
pub struct Board(Mutex<(Instant, Arc<Status>)>);

impl Default for Board {
    fn default() -> Self {
        Board(Mutex::new((Instant::now(), Arc::new(Status { problems: vec!["starting".into()], ..Status::default() }))))
    }
}

impl Board {
    pub fn post(&self, status: Status) {
        *self.0.lock().expect("no panics") = (Instant::now(), Arc::new(status));
    }

    pub fn read(&self) -> Arc<Status> {
        Arc::clone(&self.0.lock().expect("no panics").1)
    }

    /// How long the poll loop has been silent.
    pub fn age(&self) -> Duration {
        self.0.lock().expect("no panics").0.elapsed()
    }
}
