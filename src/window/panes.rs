//! The accumulators of the open windows. Time is cut into panes, so that a record counts once however windows overlap.

use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use super::aggregate::{Accumulator, heap_size};
use super::{Events, Verdict, Window};
use crate::bad_record::Result;
use crate::edit::RowEdit;
use crate::mapping::{Mapper, Route, Supplied};
use crate::value::{Encoding, Type, Value};

pub struct Panes {
    route: Arc<Route>,
    /// By their start, and by the time that a window must end after to count them.
    panes: BTreeMap<(i64, i64), Pane>,
    hasher: RandomState,
    bytes: usize,
}

#[derive(Default)]
struct Pane {
    groups: HashTable<Group>,
    /// Of its first record in each partition.
    first_offsets: Vec<i64>,
    bytes: usize,
}

#[derive(Clone)]
struct Group {
    hash: u64,
    key: Box<[u8]>,
    values: Box<[Value<'static>]>,
    types: Arc<[Type]>,
    accumulators: Box<[Accumulator]>,
}

fn window_of(route: &Route) -> &Window {
    route.mappings[0].window.as_ref().expect("a windowed entry")
}

impl Panes {
    pub fn new(route: Arc<Route>) -> Panes {
        Panes { route, panes: BTreeMap::new(), hasher: RandomState::default(), bytes: 0 }
    }

    pub fn window(&self) -> &Window {
        window_of(&self.route)
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Counts the event at `position` in those of its windows that end after `after`, if there are any.
    #[inline]
    pub fn add(&mut self, events: &mut Events, position: usize, (partition, offset): (usize, i64), after: i64) {
        let window = window_of(&self.route);
        let Verdict::Event { time, ref group, values } = events.verdicts[position] else { return };
        if window.last_end_of(time) <= after {
            return;
        }
        let first_end = window.first_end_after(time);
        // A pane begins wherever a window begins or ends.
        let start = (first_end - window.slide).max(window.last_end_of(time) - window.size);
        let pane = self.panes.entry((start, if first_end > after { i64::MIN } else { after })).or_default();
        pane.first_offsets.resize(pane.first_offsets.len().max(partition + 1), i64::MAX);
        pane.first_offsets[partition] = pane.first_offsets[partition].min(offset);
        let (key, mut growth) = (&events.groups[group.clone()], 0);
        let mut values = events.values[values..].iter_mut().map(|value| std::mem::replace(value, Value::Null));
        let hash = self.hasher.hash_one(key);
        let group = match pane.groups.entry(hash, |group| *group.key == *key, |group| group.hash) {
            hashbrown::hash_table::Entry::Occupied(group) => {
                values.by_ref().take(window.group_by.len()).for_each(drop);
                group.into_mut()
            }
            hashbrown::hash_table::Entry::Vacant(place) => {
                let own: Box<[_]> = values.by_ref().take(window.group_by.len()).collect();
                let (accumulators, sizes): (Vec<_>, Vec<_>) =
                    window.aggregates.iter().map(|aggregate| aggregate.function.start()).unzip();
                let value_sizes = own.iter().map(|value| size_of_val(value) + heap_size(value));
                growth += 2 * size_of::<Group>() + key.len() + value_sizes.chain(sizes).sum::<usize>();
                let types = Arc::clone(&events.types);
                place
                    .insert(Group { hash, key: key.into(), values: own, types, accumulators: accumulators.into() })
                    .into_mut()
            }
        };
        for ((aggregate, accumulator), input) in window.aggregates.iter().zip(&mut group.accumulators).zip(values) {
            growth += aggregate.function.add(accumulator, input);
        }
        pane.bytes += growth;
        self.bytes += growth;
    }

    /// The end of the first window after `time` that may have a record. Those up to `time` must be dropped.
    pub fn next_end(&self, time: i64) -> Option<i64> {
        self.panes.keys().next().map(|&(start, _)| self.window().first_end_after(start.max(time)))
    }

    /// How many windows that end after `time` have a record.
    pub fn count_windows(&self, mut time: i64) -> i64 {
        let window = self.window();
        let count = |&(start, _): &(i64, i64)| {
            let (first, last) = (window.first_end_after(start.max(time)), window.last_end_of(start));
            time = time.max(last);
            ((last - first) / window.slide + 1).max(0)
        };
        self.panes.keys().map(count).sum()
    }

    /// Gives the rows of the window that ends at `end`.
    pub fn emit(&self, end: i64, mapper: &mut Mapper, emit: impl FnMut(RowEdit)) -> Result<()> {
        self.emit_groups(end, None, mapper, emit)
    }

    /// Gives the rows of one event's group, in each of its windows.
    pub fn emit_for(
        &self,
        event: &Verdict,
        events: &Events,
        mapper: &mut Mapper,
        mut emit: impl FnMut(RowEdit),
    ) -> Result<()> {
        let (Verdict::Event { time, group, .. }, window) = (event, self.window()) else { return Ok(()) };
        let mut ends = (window.first_end_after(*time)..=window.last_end_of(*time)).step_by(window.slide as usize);
        ends.try_for_each(|end| self.emit_groups(end, Some(&events.groups[group.clone()]), mapper, &mut emit))
    }

    fn emit_groups(
        &self,
        end: i64,
        only: Option<&[u8]>,
        mapper: &mut Mapper,
        mut emit: impl FnMut(RowEdit),
    ) -> Result<()> {
        let is_wanted = |group: &&Group| only.is_none_or(|key| *key == *group.key);
        let window = self.window();
        let within = self.panes.range((end - window.size, i64::MIN)..(end, i64::MIN));
        let panes: Vec<_> = within.filter(|((_, after), _)| *after < end).map(|(_, pane)| pane).collect();
        let mut merged = HashTable::<Group>::new();
        for group in panes.iter().filter(|_| panes.len() > 1).flat_map(|pane| &pane.groups).filter(is_wanted) {
            match merged.find_mut(group.hash, |other| other.key == group.key) {
                Some(sum) => {
                    let parts = window.aggregates.iter().zip(&mut sum.accumulators).zip(&group.accumulators);
                    parts.for_each(|((aggregate, sum), part)| aggregate.function.merge(sum, part));
                }
                None => drop(merged.insert_unique(group.hash, group.clone(), |group| group.hash)),
            }
        }
        let groups = if let [only] = panes[..] { &only.groups } else { &merged };
        groups
            .iter()
            .filter(is_wanted)
            .try_for_each(|group| self.row(group, end, mapper).map(|row| row.into_iter().for_each(&mut emit)))
    }

    fn row(&self, group: &Group, end: i64, mapper: &mut Mapper) -> Result<Option<RowEdit>> {
        let (mapping, window) = (&self.route.mappings[0], self.window());
        let (own_types, argument_types) = group.types.split_at(window.group_by.len());
        let mut supplied = Vec::with_capacity(group.types.len() + 2);
        for (slot, time) in window.bounds.into_iter().zip([end - window.size, end]) {
            let value = Value::Timestamp(i128::from(time) * 1_000_000, 3);
            supplied.extend(slot.map(|slot| Supplied { slot, value, of_type: Type::Timestamp(Some(3)) }));
        }
        for (((slot, _), value), of_type) in window.group_by.iter().zip(&group.values).zip(own_types) {
            supplied.push(Supplied { slot: *slot, value: value.clone(), of_type: of_type.clone() });
        }
        for ((aggregate, accumulator), argument) in
            window.aggregates.iter().zip(&group.accumulators).zip(argument_types)
        {
            let result = aggregate.function.result(accumulator, argument, mapping.encoding == Encoding::Text);
            let (value, of_type) = result.map_err(|bad| bad.within("aggregate", mapping.slots.name(aggregate.slot)))?;
            supplied.push(Supplied { slot: aggregate.slot, value, of_type });
        }
        mapper.map_values(mapping, &self.route.topic, &supplied)
    }

    /// Drops the panes that no window after `end` needs.
    pub fn drop_through(&mut self, end: i64) {
        while let Some(first) =
            self.panes.first_entry().filter(|first| window_of(&self.route).last_end_of(first.key().0) <= end)
        {
            self.bytes -= first.remove().bytes;
        }
    }

    /// Drops the latest pane if no window up to `end` needs it, and returns its start.
    pub fn drop_latest_after(&mut self, end: i64) -> Option<i64> {
        let ((start, _), pane) = self.panes.last_entry().filter(|last| last.key().0 >= end)?.remove_entry();
        self.bytes -= pane.bytes;
        Some(start)
    }

    /// Of the oldest record that is still needed.
    pub fn first_offset(&self, partition: usize) -> Option<i64> {
        self.panes.values().filter_map(|pane| pane.first_offsets.get(partition).copied()).min()
    }
}
