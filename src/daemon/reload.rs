//! Applies a new configuration. Only the topics whose entries differ are touched.

use std::sync::Arc;

use anyhow::Context;
use itertools::Itertools;
use tracing::{error, info, warn};

use super::poll_loop::PollLoop;
use crate::config::{Config, ConfigError};

impl PollLoop {
    /// The new entries take effect with the next list of topics, which tells what their patterns match.
    pub(super) fn on_reload(&mut self, loaded: Result<Config, ConfigError>) {
        match loaded {
            _ if self.goal.is_some() => warn!("SIGHUP changes nothing in a run that ends by itself"),
            Err(mistakes) => {
                error!("the new configuration is wrong, so the old one stays in force:\n{mistakes}");
                self.reporter.reload_problem =
                    Some(format!("the last reload failed, and the old configuration is in force: {}", mistakes.0[0]));
            }
            Ok(new) => {
                let old = &self.config;
                let fixed = [
                    ("kafka", new.kafka != old.kafka),
                    ("hbase", new.hbase != old.hbase),
                    ("metrics", new.listen != old.listen),
                    ("buffer", new.max_memory != old.max_memory),
                ];
                let changed =
                    fixed.iter().filter(|section| section.1).map(|section| format!("[{}]", section.0)).join(", ");
                self.reporter.reload_problem =
                    (!changed.is_empty()).then(|| format!("the changes to {changed} take effect only with a restart"));
                self.reporter.reload_problem.iter().for_each(|problem| warn!("{problem}"));
                let (kafka, hbase) = (old.kafka.clone(), old.hbase.clone());
                self.survey.reconfigure(Arc::new(Config {
                    kafka,
                    hbase,
                    listen: old.listen,
                    max_memory: old.max_memory,
                    ..new
                }));
            }
        }
    }

    pub(super) fn reconfigure(&mut self, config: Arc<Config>) {
        self.topics.reconsider();
        self.windows.reconfigure(&config);
        self.memory.resize(config.row_memory());
        info!("reloaded the configuration, which has {} entries", config.entries.len());
        self.config = config;
    }

    /// Has each partition whose entries have changed read again what is not yet written.
    pub(super) fn restart_changed_partitions(&mut self) -> anyhow::Result<()> {
        let is_outdated =
            |reader: &Arc<_>, topic| self.topics.reader(topic).is_some_and(|current| !Arc::ptr_eq(current, reader));
        let outdated =
            self.slots.iter().filter(|(_, slot)| slot.leaving.is_none() && is_outdated(&slot.reader, &slot.id.topic));
        for id in outdated.map(|(id, _)| id).collect_vec() {
            // Under a new id, which the results of the old mapping cannot reach.
            let mut slot = self.slots.remove(id).expect("just listed");
            let reader = Arc::clone(self.topics.reader(&slot.id.topic).expect("just compared"));
            if reader.fingerprint != slot.reader.fingerprint && slot.partition.written_offset() > 0 {
                self.reporter.mapping_changed(&slot.id.topic);
            }
            let offset = slot.partition.written_offset();
            if slot.blocked.is_none() && slot.has_polled {
                self.member.seek(&slot.id, offset).with_context(|| format!("cannot read {} again", slot.id))?;
            }
            slot.restart(reader);
            let id = self.slots.insert(slot);
            self.start_preparing(id);
            self.dirty.insert(id);
        }
        self.on_slots_changed();
        Ok(())
    }
}
