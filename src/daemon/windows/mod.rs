//! Runs each windowed entry on a thread of its own, in a consumer group of its own.

mod lead;
mod worker;

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};

use anyhow::Context;
use tokio::runtime::Handle;
use tokio::sync::Notify;

use super::flusher::Flusher;
use crate::config::{Config, KafkaConfig};
use crate::reader::Reader;
use crate::telemetry::status::WindowStatus;

pub(super) struct Windows {
    runtime: Handle,
    flusher: Arc<Flusher>,
    until_end: bool,
    running: Vec<(Arc<Job>, JoinHandle<anyhow::Result<()>>)>,
    failure: Option<anyhow::Error>,
}

/// What an entry's thread shares with the poll loop.
struct Job {
    reader: Reader,
    /// With the entry's own group.
    kafka: KafkaConfig,
    flusher: Arc<Flusher>,
    /// Its share, which a reload can change.
    memory: AtomicUsize,
    until_end: bool,
    stop: AtomicBool,
    wake: Notify,
    status: Mutex<WindowStatus>,
}

impl Job {
    fn memory(&self) -> usize {
        self.memory.load(Ordering::Relaxed)
    }

    fn is_stopping(&self) -> bool {
        self.stop.load(Ordering::Relaxed)
    }

    fn stop(&self) {
        self.stop.store(true, Ordering::Relaxed);
        self.wake.notify_one();
    }
}

impl Windows {
    pub(super) fn start(config: &Config, runtime: Handle, flusher: Arc<Flusher>, until_end: bool) -> Windows {
        let mut windows = Windows { runtime, flusher, until_end, running: Vec::new(), failure: None };
        windows.reconfigure(config);
        windows
    }

    pub(super) fn reconfigure(&mut self, config: &Config) {
        let mut plans = config.window_plans();
        let memory = config.window_memory() / plans.len().max(1);
        for (job, _) in self.running.iter().filter(|(job, _)| !job.is_stopping()) {
            job.memory.store(memory, Ordering::Relaxed);
            match plans.iter().position(|plan| plan.is_like(&job.reader.plan)) {
                Some(unchanged) => drop(plans.swap_remove(unchanged)),
                None => job.stop(),
            }
        }
        for plan in plans {
            let job = Arc::new(Job {
                kafka: KafkaConfig { group: plan.group(&config.kafka.group), ..config.kafka.clone() },
                status: Mutex::new(WindowStatus::of(&plan.route)),
                reader: Reader::new(plan, &self.flusher.lookups),
                flusher: Arc::clone(&self.flusher),
                memory: memory.into(),
                until_end: self.until_end,
                stop: AtomicBool::new(false),
                wake: Notify::new(),
            });
            let (own, runtime) = (Arc::clone(&job), self.runtime.clone());
            let subject = format!("the windows of topic {}", job.reader.plan.route.topic);
            self.running.push((job, thread::spawn(move || runtime.block_on(worker::run(own)).context(subject))));
        }
    }

    pub(super) fn stop(&self) {
        self.running.iter().for_each(|(job, _)| job.stop());
    }

    /// Returns an error that must end the daemon. Under `--until-end`, the others may finish first.
    pub(super) fn collect_finished(&mut self) -> anyhow::Result<()> {
        for (_, thread) in self.running.extract_if(.., |(_, thread)| thread.is_finished()) {
            self.failure = self.failure.take().or(thread.join().expect("a panic ends the process").err());
        }
        self.failure.take_if(|_| !self.until_end).map_or(Ok(()), Err)
    }

    pub(super) fn are_finished(&self) -> bool {
        self.running.is_empty()
    }

    pub(super) fn outcome(self) -> anyhow::Result<()> {
        anyhow::ensure!(!self.until_end || self.are_finished(), super::goal::INTERRUPTED);
        self.failure.map_or(Ok(()), Err)
    }

    pub(super) fn statuses(&self) -> Vec<WindowStatus> {
        let current = self.running.iter().filter(|(job, _)| !job.is_stopping());
        current.map(|(job, _)| job.status.lock().expect("no panics").clone()).collect()
    }
}
