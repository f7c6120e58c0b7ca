//! Starts a bulk load when enough is spilled, and lets offsets move only once it is done.

use std::sync::Arc;
use std::time::{Duration, Instant};

use indicatif::ProgressBar;
use tokio::runtime::Handle;
use tracing::info;

use super::events::{Event, Mailbox};
use super::slot::Task;
use super::slots::{SlotId, Slots};
use crate::hbase::bulk::Loader;
use crate::partition::Progress;
use crate::telemetry::progress;

const LOG_INTERVAL: Duration = Duration::from_secs(5);
const BAR_INTERVAL: Duration = Duration::from_millis(200);

pub(super) struct Backfill {
    loader: Arc<Loader>,
    /// With how far each partition was spilled when it began.
    loading: Option<(Task, Vec<(SlotId, Progress)>)>,
    last_report: Instant,
    bar: ProgressBar,
}

impl Backfill {
    pub(super) fn new(loader: Arc<Loader>) -> Self {
        Backfill { loader, loading: None, last_report: Instant::now(), bar: progress::bar() }
    }

    /// `all_read` says that no partition has more to add.
    pub(super) fn load_if_due(
        &mut self,
        slots: &Slots,
        all_read: impl FnOnce() -> bool,
        runtime: &Handle,
        mailbox: &Mailbox,
    ) {
        let spilled = || slots.iter().filter_map(|(id, slot)| Some((id, slot.partition.unloaded()?)));
        if self.loading.is_some() || !(self.loader.is_full() || (spilled().next().is_some() && all_read())) {
            return;
        }
        let (loader, mailbox) = (Arc::clone(&self.loader), mailbox.clone());
        let task = runtime.spawn(async move {
            let (mut spill, mut failures) = (tokio::task::block_in_place(|| loader.take_spill()), 0);
            while let Err(trouble) = loader.load(&mut spill).await {
                let pause = trouble.cause.back_off(failures);
                failures += 1;
                mailbox.send(Event::LoadFailed(trouble));
                tokio::time::sleep(pause).await;
            }
            mailbox.send(Event::Loaded);
        });
        self.loading = Some((Task(task.abort_handle()), spilled().collect()));
    }

    /// Returns the partitions that may now commit.
    pub(super) fn finish_load(&mut self, slots: &mut Slots) -> Vec<SlotId> {
        let (_, spilled) = self.loading.take().expect("a result follows its load");
        let confirm = |(id, progress)| slots.get(id).map(|slot| slot.partition.finish_load(progress)).map(|()| id);
        spilled.into_iter().filter_map(confirm).collect()
    }

    pub(super) fn report_progress(&mut self, slots: &Slots) {
        if self.last_report.elapsed() < if self.bar.is_hidden() { LOG_INTERVAL } else { BAR_INTERVAL } {
            return;
        }
        self.last_report = Instant::now();
        let (mut read, mut loaded, mut all) = (0, 0, 0);
        for (_, slot) in slots.iter() {
            read += slot.polled - slot.began_at;
            loaded += slot.partition.committed_offset().unwrap_or(slot.began_at) - slot.began_at;
            all += slot.end.unwrap_or(0).max(slot.polled) - slot.began_at;
        }
        let percent = |part: i64| part * 100 / all.max(1);
        let activity = if self.loading.is_some() { "; loading files" } else { "" };
        if self.bar.is_hidden() {
            return info!("backfill: {}% of {all} records read, {}% loaded{activity}", percent(read), percent(loaded));
        }
        self.bar.set_message(format!("{}% loaded{activity}", percent(loaded)));
        self.bar.set_length(all as u64);
        self.bar.set_position(read as u64);
    }
}
