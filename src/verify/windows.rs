//! Computes windows again from their topic. What does not fit in memory is left to another pass over a part of it.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use itertools::Itertools;

use super::fold::Folded;
use super::{Doubt, Verification, label};
use crate::clients::patiently;
use crate::daemon::now;
use crate::kafka::{Feed, Piece};
use crate::reader::Reader;
use crate::spill::Spilled;
use crate::window::{Events, Panes, Verdict, WindowCheckpoint, late_until};

/// The offsets and the times of one piece.
struct Span {
    partition: usize,
    offsets: Range<i64>,
    times: (i64, i64),
    /// The latest of its first few events, of which one may be late.
    first_time: i64,
}

/// The windows to compute, and from what.
struct Task<'a> {
    subject: usize,
    ranges: Vec<Range<i64>>,
    /// Those that end after the first time, and by the second.
    ends: (i64, i64),
    /// The records in `late_topic`, each with the time by which its windows had closed.
    late: &'a HashMap<(usize, i64), i64>,
    /// The ends of the windows whose rows are in doubt.
    doubted: Option<((i64, i64), Doubt)>,
    /// The windows that start by then may lack records.
    incomplete: i64,
}

async fn events_of(reader: Arc<Reader>, piece: Piece) -> (Piece, crate::trouble::Result<Events>) {
    let events = patiently(|| reader.events(&piece.chunk, now())).await;
    (piece, events)
}

impl Verification<'_> {
    pub(super) fn fold_closed_windows(&mut self, index: usize, folded: &mut Folded) -> anyhow::Result<()> {
        let subject = &self.subjects[index];
        let (plan, mut late) = (&subject.reader.plan, HashMap::new());
        let Some(state) = subject.bounds.windows.clone() else {
            self.summary.notes.push(format!("topic {}: the sink has closed no window yet", plan.route.topic));
            return Ok(());
        };
        let knows_late = match plan.route.mappings[0].window.as_ref().and_then(|window| window.late_topic.as_ref()) {
            Some(topic) => self.clients.letters(plan, topic, |letter| {
                // After a crash a record is judged again, and then no less strictly.
                let known = late.entry((letter.partition as usize, letter.offset)).or_insert(i64::MIN);
                *known = late_until(letter.cause)
                    .filter(|_| letter.record.timestamp >= Some(state.began))
                    .unwrap_or(i64::MIN)
                    .max(*known);
                Ok(())
            })?,
            None => false,
        };
        let doubted = state.late.filter(|_| !knows_late).map(|ends| (ends, Doubt::LateRecords));
        let (ranges, ends) = (subject.bounds.history.clone(), (WindowCheckpoint::NEVER, state.written));
        self.summary.records += self.compute(
            Task { subject: index, ranges, ends, late: &late, doubted, incomplete: state.incomplete },
            folded,
            false,
        )?;
        self.units[self.subjects[index].units[0]].oldest_record = state.began;
        Ok(())
    }

    pub(super) fn fold_open_windows(
        &self,
        index: usize,
        extent: &[Range<i64>],
        folded: &mut Folded,
    ) -> anyhow::Result<()> {
        let state = self.subjects[index].bounds.windows.as_ref();
        let replay =
            |partition: usize| state.and_then(|state| state.marks.get(partition)).map_or(0, |mark| mark.replay);
        let ranges =
            extent.iter().enumerate().map(|(partition, range)| range.start.max(replay(partition))..range.end).collect();
        let ends = (state.map_or(WindowCheckpoint::NEVER, |state| state.written), i64::MAX / 2);
        let task = Task {
            subject: index,
            ranges,
            ends,
            late: &HashMap::new(),
            doubted: Some((ends, Doubt::Changing)),
            incomplete: WindowCheckpoint::NEVER,
        };
        self.compute(task, folded, true).map(drop)
    }

    /// Returns the number of records.
    fn compute(&self, mut task: Task<'_>, folded: &mut Folded, is_tail: bool) -> anyhow::Result<u64> {
        let (subject, mut spans, mut records) = (&self.subjects[task.subject], Vec::new(), None);
        while task.ends.0 < task.ends.1 {
            let mut panes = Panes::new(Arc::clone(&subject.reader.plan.route));
            let (until, count) = self.fill(&task, &mut panes, &mut spans)?;
            let window = subject.reader.plan.route.mappings[0].window.as_ref().expect("a windowed entry");
            if records.is_none() && !is_tail {
                // Records that retention has removed are no later than a partition's first ones, if it has any left.
                let latest_lost = |partition| {
                    spans
                        .iter()
                        .find(|span| span.partition == partition)
                        .map_or(i64::MAX, |span| span.first_time + window.lateness)
                };
                let trimmed = task.ranges.iter().positions(|range| range.start > 0);
                task.incomplete = trimmed.map(latest_lost).fold(task.incomplete, i64::max);
            }
            records.get_or_insert(count);
            self.emit(&task, &mut panes, until, folded)?;
            task.ends.0 = until;
            for (partition, range) in task.ranges.iter_mut().enumerate() {
                let needed =
                    spans.iter().find(|span| span.partition == partition && window.last_end_of(span.times.1) > until);
                range.start = needed.map_or(range.end, |span| span.offsets.start);
            }
        }
        Ok(records.unwrap_or(0))
    }

    /// Returns the time up to which the windows fit, and the number of records read. The first pass notes the spans.
    fn fill(&self, task: &Task<'_>, panes: &mut Panes, spans: &mut Vec<Span>) -> anyhow::Result<(i64, u64)> {
        let (is_first, mut until, mut records) = (spans.is_empty(), task.ends.1, 0);
        let consume = |piece: Piece, mut events: Events, feed: &mut Feed| {
            let times = events
                .verdicts
                .iter()
                .map(|verdict| if let Verdict::Event { time, .. } = verdict { Some(*time) } else { None })
                .collect_vec();
            for ((position, record), time) in piece.chunk.records().enumerate().zip(&times) {
                let after = task
                    .late
                    .get(&(piece.partition, record.offset))
                    .map_or(task.ends.0, |&closed| closed.max(task.ends.0));
                if time.is_some_and(|time| time < until) {
                    panes.add(&mut events, position, (piece.partition, record.offset), after);
                }
            }
            let first_time = times.iter().flatten().take(10).copied().max().unwrap_or(0);
            if let Some(times) = times.iter().flatten().copied().minmax().into_option().filter(|_| is_first) {
                let first = piece.chunk.records().next().expect("it has an event").offset;
                spans.push(Span { partition: piece.partition, offsets: first..piece.through, times, first_time });
            }
            let before = until;
            while panes.bytes() > self.clients.config.max_memory / 2
                && let Some(start) =
                    panes.next_end(task.ends.0).and_then(|first_end| panes.drop_latest_after(first_end))
            {
                until = start;
            }
            for partition in (0..task.ranges.len()).filter(|_| until < before && !is_first) {
                let last_needed = spans.iter().rfind(|span| span.partition == partition && span.times.0 < until);
                feed.stop_at(partition, last_needed.map_or(0, |span| span.offsets.end));
            }
            records += times.len() as u64;
            self.options.progress.inc(times.len() as u64);
            Ok(())
        };
        let reader = &self.subjects[task.subject].reader;
        self.clients.drain(
            &mut self.open_feed(task.subject, &task.ranges)?,
            |piece| events_of(Arc::clone(reader), piece),
            consume,
        )?;
        Ok((until, records))
    }

    fn emit(&self, task: &Task<'_>, panes: &mut Panes, until: i64, folded: &mut Folded) -> anyhow::Result<()> {
        let (subject, mut reached) = (&self.subjects[task.subject], task.ends.0);
        while let Some(end) = panes.next_end(reached).filter(|&end| end <= until) {
            let mut rows = Vec::new();
            let outcome = subject.reader.with_mapper(|mapper| panes.emit(end, mapper, |row| rows.push(row)));
            let doubt =
                task.doubted.filter(|((first, last), _)| (*first..=*last).contains(&end)).map(|(_, doubt)| doubt);
            let doubt = if end - panes.window().size <= task.incomplete { Some(Doubt::OlderThanTopic) } else { doubt };
            if doubt.is_none() {
                outcome?;
            }
            folded.order += 1;
            for edit in rows {
                if let Some(doubt) = doubt {
                    folded.doubts.push(
                        subject.units[0],
                        Spilled { edit: edit.clone(), order: folded.order, label: doubt as u32 },
                    )?;
                }
                if doubt != Some(Doubt::Changing) {
                    folded
                        .rows
                        .push(subject.units[0], Spilled { edit, order: folded.order, label: label(task.subject, 0) })?;
                }
            }
            panes.drop_through(end);
            reached = end;
        }
        Ok(())
    }
}
