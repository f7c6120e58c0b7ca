//! A windowed entry's member of its group. The one that holds partition 0 does all the work, and the others stand by.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::bail;
use tracing::{error, info, warn};

use super::Job;
use super::lead::Lead;
use crate::daemon::goal::INTERRUPTED;
use crate::daemon::now;
use crate::kafka::{Inspector, Member, Notice, PartitionId, TopicInfo, missing_topic, recreated};
use crate::partition::Checkpoint;
use crate::telemetry::logs::Throttle;
use crate::telemetry::metrics;
use crate::telemetry::status::{State, WindowStatus};
use crate::trouble::{Cause, Result, Trouble};
use crate::window::MOST_PARTITIONS;

const SURVEY_INTERVAL: Duration = Duration::from_millis(500);
const STATUS_INTERVAL: Duration = Duration::from_millis(100);
const DENIAL_LIFETIME: Duration = Duration::from_secs(3);
const HAND_OVER: Duration = Duration::from_secs(2);

struct Worker {
    job: Arc<Job>,
    member: Member,
    inspector: Inspector,
    topic: Option<TopicInfo>,
    holds_first: bool,
    /// Whether the group has given it its partitions, which may be none.
    is_assigned: bool,
    lead: Option<Lead>,
    /// `Some(None)` for a commit whose lead has gone since.
    commit_in_flight: Option<Option<Checkpoint>>,
    next_commit: Instant,
    /// The partitions to give back once the last commit is done, and by when.
    leaving: Option<(Vec<PartitionId>, Instant)>,
    /// For `--until-end`: the ends at the start, and whether another member has reached them.
    goal: Option<Vec<i64>>,
    done_elsewhere: bool,
    trouble: Option<Trouble>,
    /// It stays in force while a new lead finds out whether it has ended.
    denial: Option<(Trouble, Instant)>,
    throttle: Throttle,
    has_reported_halt: bool,
}

pub(super) async fn run(job: Arc<Job>) -> anyhow::Result<()> {
    let waker = Arc::clone(&job);
    let mut worker = Worker {
        member: Member::new(&job.kafka, 1 << 20, move || waker.wake.notify_one())?,
        inspector: Inspector::new(&job.kafka)?,
        job,
        topic: None,
        holds_first: false,
        is_assigned: false,
        lead: None,
        commit_in_flight: None,
        next_commit: Instant::now(),
        leaving: None,
        goal: None,
        done_elsewhere: false,
        trouble: None,
        denial: None,
        throttle: Throttle::default(),
        has_reported_halt: false,
    };
    let outcome = worker.work().await;
    let Worker { member, lead, .. } = worker;
    member.leave(Duration::from_secs(1));
    drop(lead);
    outcome
}

impl Worker {
    async fn work(&mut self) -> anyhow::Result<()> {
        let (mut next_survey, mut next_status, mut outcome) = (Instant::now(), Instant::now(), None);
        loop {
            while let Some(polled) = self.member.poll().map(|polled| polled.err()) {
                polled.map_or(Ok(()), |notice| self.on_notice(notice))?;
            }
            let may_take_over = self.holds_first && self.lead.is_none() && self.trouble.is_none();
            if (may_take_over || Instant::now() >= next_survey) && self.leaving.is_none() {
                self.trouble = self.survey().err();
                next_survey = Instant::now() + SURVEY_INTERVAL;
            }
            if outcome.is_none()
                && let Some(ending) = self.ending()
            {
                outcome = Some(ending);
                self.begin_leaving(Vec::new());
            }
            self.commit_if_due();
            if self.finish_leaving()?
                && let Some(outcome) = outcome
            {
                return outcome;
            }
            if Instant::now() >= next_status {
                self.post_status();
                next_status = Instant::now() + STATUS_INTERVAL;
            }
            self.turn().await;
        }
    }

    async fn turn(&mut self) {
        let notice = tokio::time::timeout(STATUS_INTERVAL, self.job.wake.notified());
        match &mut self.lead {
            Some(lead) if self.leaving.is_none() => lead.turn(notice).await,
            _ => drop(notice.await),
        }
    }

    /// How the work ends, once it does.
    fn ending(&self) -> Option<anyhow::Result<()>> {
        let lost = self.lead.as_ref().and_then(Lead::blocked).or(self.trouble.as_ref());
        Some(match &self.lead {
            _ if self.job.is_stopping() && self.job.until_end => Err(anyhow::anyhow!(INTERRUPTED)),
            _ if self.job.is_stopping() || self.done_elsewhere => Ok(()),
            _ if !self.job.until_end => return None,
            _ if let Some(trouble) = lost.filter(|trouble| {
                matches!(trouble.cause, Cause::OffsetsLost | Cause::MissingTopic | Cause::ConflictingEntries)
            }) =>
            {
                Err(trouble.clone().into())
            }
            Some(lead) if lead.is_finished() => lead.halt().map_or(Ok(()), |halt| Err(anyhow::anyhow!(halt))),
            _ => return None,
        })
    }

    fn on_notice(&mut self, notice: Notice) -> anyhow::Result<()> {
        let has_first = |partitions: &[PartitionId]| partitions.iter().any(|id| id.number == 0);
        match notice {
            Notice::Assigned(partitions) => {
                metrics::rebalanced();
                (self.holds_first, self.is_assigned) = (self.holds_first || has_first(&partitions), true);
                self.member.hold(&partitions)?;
            }
            Notice::Revoked { partitions, lost } if has_first(&partitions) => {
                self.holds_first = false;
                if lost {
                    self.drop_lead();
                }
                self.begin_leaving(partitions);
            }
            Notice::Revoked { partitions, .. } => self.member.unassign(&partitions)?,
            Notice::Committed { stored, trouble } => {
                metrics::committed();
                let checkpoint =
                    self.commit_in_flight.take().expect("a result follows its commit").filter(|_| has_first(&stored));
                self.lead
                    .iter_mut()
                    .zip(checkpoint)
                    .for_each(|(lead, checkpoint)| lead.windower.finish_commit(checkpoint, now()));
                trouble.into_iter().for_each(|trouble| self.on_commit_trouble(trouble));
            }
            Notice::Trouble(trouble) | Notice::Denied(_, trouble) => self.report(&trouble),
            Notice::Fatal(reason) => bail!("the Kafka client has failed for good: {}", reason.escape_debug()),
            Notice::OutOfRange(_) | Notice::Corrupt(..) => {}
        }
        Ok(())
    }

    fn report(&mut self, trouble: &Trouble) {
        metrics::failed(trouble.cause);
        self.throttle.report(trouble);
    }

    fn on_commit_trouble(&mut self, trouble: Trouble) {
        self.report(&trouble);
        (self.trouble, self.next_commit) = (Some(trouble), Instant::now() + Duration::from_millis(200));
    }

    fn drop_lead(&mut self) {
        self.lead = None;
        self.commit_in_flight.iter_mut().for_each(|checkpoint| *checkpoint = None);
    }

    fn begin_leaving(&mut self, partitions: Vec<PartitionId>) {
        self.lead.iter_mut().for_each(|lead| lead.windower.release());
        self.leaving.get_or_insert((Vec::new(), Instant::now() + HAND_OVER)).0.extend(partitions);
    }

    fn finish_leaving(&mut self) -> anyhow::Result<bool> {
        let is_committed =
            self.commit_in_flight.is_none() && self.lead.as_ref().is_none_or(|lead| !lead.windower.wants_commit(now()));
        let Some((partitions, _)) = self.leaving.take_if(|(_, deadline)| is_committed || Instant::now() >= *deadline)
        else {
            return Ok(false);
        };
        self.drop_lead();
        if !partitions.is_empty() {
            self.member.unassign(&partitions)?;
        }
        Ok(true)
    }

    fn commit_if_due(&mut self) {
        let may_commit = self.commit_in_flight.is_none() && Instant::now() >= self.next_commit;
        let Some(lead) = self.lead.as_mut().filter(|lead| may_commit && lead.windower.wants_commit(now())) else {
            return;
        };
        let (checkpoint, offsets) = lead.begin_commit();
        match self.member.commit(offsets) {
            Ok(()) => self.commit_in_flight = Some(Some(checkpoint)),
            Err(trouble) => self.on_commit_trouble(trouble),
        }
    }

    /// Its questions block, which is harmless: librdkafka keeps the membership alive from a thread of its own.
    fn survey(&mut self) -> Result<()> {
        let outcome = self.ask_kafka();
        if let (Err(_), Some(lead)) = (&outcome, &mut self.lead) {
            lead.forget_ends();
        }
        outcome
    }

    fn ask_kafka(&mut self) -> Result<()> {
        let name = &self.job.reader.plan.route.topic.clone();
        let topic = self.inspector.describe(&[name])?.remove(name).ok_or_else(|| missing_topic(name))?;
        if topic.partitions > MOST_PARTITIONS {
            return Err(Trouble::new(
                Cause::ConflictingEntries,
                format!("a windowed topic may have {MOST_PARTITIONS} partitions at most. Copy it to one with fewer"),
            ));
        }
        match self.topic.clone() {
            None => self.member.subscribe(&[name])?,
            Some(known) if known.id != topic.id => return Err(recreated()),
            // Taking over anew finds the added partitions.
            Some(known) if known != topic => self.drop_lead(),
            Some(_) => {}
        }
        let topic = self.topic.insert(topic).clone();
        let ends = self.inspector.all_ends(name, &topic)?;
        if self.job.until_end {
            self.goal.get_or_insert_with(|| ends.clone());
        }
        // Its consumer has lost its place, so only taking over anew shows whether a denial has ended.
        if let Some(denied) =
            self.lead.as_ref().and_then(Lead::blocked).filter(|trouble| trouble.cause != Cause::OffsetsLost).cloned()
        {
            self.drop_lead();
            self.denial = Some((denied.clone(), Instant::now()));
            return Err(denied);
        }
        if self.holds_first && self.lead.is_none() && self.commit_in_flight.is_none() {
            self.lead = Some(Lead::take_over(&self.job, &self.inspector, &topic, self.goal.as_deref())?);
            self.has_reported_halt = false;
            let table = &self.job.reader.plan.route.targets[0].table;
            if self.denial.is_none() {
                info!("topic {name}: this process computes the windows for table {table}");
            }
        }
        match (&mut self.lead, &self.goal) {
            (Some(lead), _) => lead.note_ends(ends),
            (None, Some(goal)) if self.is_assigned && !self.holds_first => {
                let state = self
                    .inspector
                    .checkpoint(&PartitionId { topic: name.as_str().into(), number: 0 }, &topic)?
                    .and_then(|found| found.windows);
                self.done_elsewhere = state.is_some_and(|state| {
                    state.written == state.closed
                        && state.marks.iter().zip(goal).all(|(mark, &end)| mark.cut >= end)
                        && goal.iter().any(|&end| end > 0)
                });
            }
            (None, _) => {}
        }
        Ok(())
    }

    fn post_status(&mut self) {
        let mut status = WindowStatus::of(&self.job.reader.plan.route);
        let incomplete = self
            .lead
            .as_ref()
            .and_then(|lead| jiff::Timestamp::from_millisecond(lead.windower.incomplete_until()?).ok());
        if let Some(time) = incomplete.filter(|_| self.throttle.allows("incomplete")) {
            warn!(
                "topic {}: reading began in the middle of the log, so the windows that start by {} may lack records, and are not written",
                status.topic,
                time.strftime("%F %T")
            );
        }
        self.denial.take_if(|(_, seen)| seen.elapsed() > DENIAL_LIFETIME);
        let denial = self.denial.as_ref().map(|(trouble, _)| trouble.clone());
        let own = self.lead.as_mut().and_then(|lead| lead.describe(&mut status));
        if let Some(halt) = self.lead.as_ref().and_then(Lead::halt) {
            if !std::mem::replace(&mut self.has_reported_halt, true) {
                metrics::halted(&status.topic);
                error!("the windows of topic {} halted: {halt}", status.topic);
            }
            (status.state, status.reason) = (State::Halted, Some(halt));
        } else if let Some(trouble) = own.or(self.trouble.clone()).or(denial) {
            self.throttle.report(&trouble);
            (status.state, status.reason) = (State::of(&trouble), Some(trouble.message));
        }
        *self.job.status.lock().expect("no panics") = status;
    }
}
