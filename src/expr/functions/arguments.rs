//! How a function gets its arguments: one at a time, so that a call allocates nothing for them.

use std::borrow::Cow;

use jiff::tz::TimeZone;

use super::Call;
use crate::bad_record::{BadRecord, Result};
use crate::expr::evaluate::Context;
use crate::expr::patterns::Pattern;
use crate::limits;
use crate::value::{Type, Value, Width};

/// A pattern from a record is compiled for that record.
const PATTERN_BYTES: usize = 16_384;

/// Why a function ends early. Most give null once an argument is null, and `?` does that for them.
pub(super) enum Stop {
    Null,
    Bad(BadRecord),
}

pub(super) type Outcome<T> = std::result::Result<T, Stop>;

impl From<BadRecord> for Stop {
    fn from(bad: BadRecord) -> Stop {
        Stop::Bad(bad)
    }
}

pub(super) fn check_length(bytes: usize) -> Result<()> {
    limits::check(bytes, limits::RECORD_BYTES, "bytes in a value")
}

pub(super) struct Arguments<'a, 's> {
    pub(super) call: &'a Call,
    pub(super) context: Context<'a, 's>,
}

impl<'a> Arguments<'a, '_> {
    pub(super) fn count(&self) -> usize {
        self.call.arguments.len()
    }

    pub(super) fn zone(&self) -> &TimeZone {
        self.context.zone
    }

    pub(super) fn nullable(&self, position: usize) -> Result<Value<'a>> {
        self.call.arguments[position].evaluate(self.context)
    }

    pub(super) fn value(&self, position: usize) -> Outcome<Value<'a>> {
        match self.nullable(position)? {
            Value::Null => Err(Stop::Null),
            value => Ok(value),
        }
    }

    pub(super) fn number(&self, position: usize) -> Outcome<Value<'static>> {
        Ok(self.value(position)?.into_number()?)
    }

    pub(super) fn text(&self, position: usize) -> Outcome<Cow<'a, str>> {
        self.text_of(self.value(position)?)
    }

    pub(super) fn text_of(&self, value: Value<'a>) -> Outcome<Cow<'a, str>> {
        Ok(value.into_wall_clock(self.zone()).into_sql_string()?)
    }

    pub(super) fn int(&self, position: usize) -> Outcome<i64> {
        Ok(self.value(position)?.into_integer(Width::Int)?)
    }

    pub(super) fn int_or(&self, position: usize, default: i64) -> Outcome<i64> {
        if position < self.count() { self.int(position) } else { Ok(default) }
    }

    pub(super) fn holds(&self, position: usize) -> Result<bool> {
        Ok(self.call.arguments[position].truth(self.context)? == Some(true))
    }

    pub(super) fn type_of(&self, position: usize) -> Type {
        self.call.arguments[position].type_in(&|slot| self.context.scope.field_type(slot))
    }

    pub(super) fn result_type(&self) -> Type {
        self.call.type_in(&|slot| self.context.scope.field_type(slot))
    }

    /// The second argument, compiled.
    pub(super) fn pattern(&self) -> Outcome<Cow<'a, Pattern>> {
        if let Some(constant) = &self.call.pattern {
            return Ok(Cow::Borrowed(constant));
        }
        let (text, read) = (self.text(1)?, self.call.function.pattern.expect("a function with a pattern"));
        limits::check(text.len(), PATTERN_BYTES, "bytes in a pattern")?;
        // The reader's message may quote the pattern, which here is a row's value.
        read(&text, &self.call.arguments).map(Cow::Owned).map_err(|_| {
            let cause = format!("the pattern of {} is not valid", self.call.function.name);
            BadRecord::new(cause, "correct it at the source, or use a constant pattern").into()
        })
    }

    pub(super) fn unfit(&self, value: &Value<'_>) -> Stop {
        let cause = format!("{} does not take {}", self.call.function.name, value.kind());
        BadRecord::new(cause, "declare the field in `types`, or CAST it").into()
    }
}

/// A part of the text as a value, without a new allocation.
pub(super) fn part_of<'a>(text: Cow<'a, str>, part: std::ops::Range<usize>) -> Value<'a> {
    Value::String(match text {
        Cow::Borrowed(text) => Cow::Borrowed(&text[part]),
        Cow::Owned(mut text) => {
            text.truncate(part.end);
            text.drain(..part.start);
            Cow::Owned(text)
        }
    })
}
