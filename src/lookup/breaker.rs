//! Spares a failing table: after a few failures in a row, one read at a time goes out, each after a pause.

use std::sync::Mutex;

use tokio::sync::Semaphore;

use crate::telemetry::metrics::{BreakerState, LookupMetrics};
use crate::trouble::{Cause, Result};

const READS_IN_FLIGHT: usize = 8;
const FAILURES_TO_OPEN: u32 = 3;

pub(super) struct Breaker {
    places: Semaphore,
    probe: tokio::sync::Mutex<()>,
    /// How many in a row, and the cause of the last.
    failures: Mutex<(u32, Cause)>,
}

impl Breaker {
    pub(super) fn new() -> Breaker {
        Breaker {
            places: Semaphore::new(READS_IN_FLIGHT),
            probe: Default::default(),
            failures: Mutex::new((0, Cause::HBaseError)),
        }
    }

    fn open_for(&self) -> Option<std::time::Duration> {
        let (failures, cause) = *self.failures.lock().expect("no panics");
        (failures >= FAILURES_TO_OPEN).then(|| cause.back_off(failures))
    }

    pub(super) async fn call<T>(&self, metrics: &LookupMetrics, read: impl Future<Output = Result<T>>) -> Result<T> {
        let _place = self.places.acquire().await.expect("never closed");
        // Those who queue behind a probe that succeeds go on together.
        let probe = Some(self.probe.lock().await).zip(self.open_for());
        if let Some((_, pause)) = &probe {
            tokio::time::sleep(*pause).await;
            metrics.breaker(BreakerState::Probing);
        }
        let started = std::time::Instant::now();
        let outcome = read.await;
        metrics.read(started.elapsed(), outcome.is_ok());
        let mut failures = self.failures.lock().expect("no panics");
        *failures =
            outcome.as_ref().map_or_else(|trouble| (failures.0.saturating_add(1), trouble.cause), |_| (0, failures.1));
        metrics.breaker(if failures.0 >= FAILURES_TO_OPEN { BreakerState::Open } else { BreakerState::Closed });
        outcome
    }
}
