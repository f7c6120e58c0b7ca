//! Numbers the source fields that an entry names, so that a record's names are looked up once.

use jiff::tz::TimeZone;

use crate::value::Type;

#[derive(Debug, Default)]
pub struct Slots {
    by_name: foldhash::HashMap<String, usize>,
    fields: Vec<(String, Option<Type>)>,
    /// For the expressions over these fields. `None` is UTC.
    pub time_zone: Option<TimeZone>,
}

impl Slots {
    /// Adds the field if it is new.
    pub fn intern(&mut self, name: &str) -> usize {
        *self.by_name.entry(name.to_owned()).or_insert_with(|| {
            self.fields.push((name.to_owned(), None));
            self.fields.len() - 1
        })
    }

    pub fn declare(&mut self, name: &str, declared: Type) {
        let slot = self.intern(name);
        self.fields[slot].1 = Some(declared);
    }

    #[inline]
    pub fn find(&self, name: &str) -> Option<usize> {
        self.by_name.get(name).copied()
    }

    pub fn name(&self, slot: usize) -> &str {
        &self.fields[slot].0
    }

    #[inline]
    pub fn declared(&self, slot: usize) -> Option<&Type> {
        self.fields[slot].1.as_ref()
    }

    pub fn count(&self) -> usize {
        self.fields.len()
    }
}
