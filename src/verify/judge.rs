//! What it means that a stored row differs from the folded one. It does no I/O.

use itertools::EitherOrBoth::{Both, Left, Right};
use serde::Serialize;

use crate::edit::{Cell, Column, Kind, Layout, RowEdit};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Fault {
    Missing,
    Extra,
    Different,
}

impl Fault {
    pub const ALL: [Fault; 3] = [Fault::Missing, Fault::Extra, Fault::Different];

    pub fn label(self) -> &'static str {
        ["missing", "extra", "different"][self as usize]
    }
}

/// Why a row that differs need not be wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Doubt {
    Changing,
    OlderThanTopic,
    SeveralPartitions,
    Expired,
    Lookup,
    LateRecords,
}

impl Doubt {
    pub const ALL: [Doubt; 6] = [
        Doubt::Changing,
        Doubt::OlderThanTopic,
        Doubt::SeveralPartitions,
        Doubt::Expired,
        Doubt::Lookup,
        Doubt::LateRecords,
    ];

    pub fn explanation(self) -> &'static str {
        match self {
            Doubt::Changing => "have records that were not committed when the check began",
            Doubt::OlderThanTopic => "may come from records that were not read: older ones, or another topic's",
            Doubt::SeveralPartitions => "are fed by several partitions, which have no order",
            Doubt::Expired => {
                "lack cells that may have reached their family's TTL. Without CREATE on the table, a TTL is assumed. --revive-expired judges them"
            }
            Doubt::Lookup => "are kept or left out by a lookup, whose table may have changed",
            Doubt::LateRecords => {
                "belong to windows that may have lost late records. With `late_topic`, those are known"
            }
        }
    }
}

pub enum Verdict {
    Right,
    Wrong {
        fault: Fault,
        patch: RowEdit,
        /// Why the patch leaves other cells as they are.
        doubt_of_rest: Option<Doubt>,
    },
    Unsure(Doubt),
}

pub struct Judge<'a> {
    pub layout: &'a Layout,
    /// A row that no record names should not exist.
    pub knows_all_rows: bool,
    /// Nor should a cell that no record names.
    pub knows_all_cells: bool,
    /// What a change of a lookup table can look like.
    pub lookups_explain: Vec<Fault>,
    /// Listed columns whose values come from a lookup. They make no row wrong, but follow the others in a patch.
    pub looked_up: Vec<usize>,
    pub families_with_ttl: Vec<String>,
}

impl Judge<'_> {
    /// `folded` has each partition's net edit of the row. `stored` is what the table has, as a replacement.
    pub fn judge(&self, folded: &[RowEdit], stored: Option<&RowEdit>) -> Verdict {
        match (folded, stored) {
            ([], None) => Verdict::Right,
            ([], Some(_)) if !self.knows_all_rows => Verdict::Unsure(Doubt::OlderThanTopic),
            ([], Some(stored)) => self.compare(&stored.with_cells(Kind::Replace, std::iter::empty()), Some(stored)),
            ([only], _) => self.compare(only, stored),
            (several, _) if several.iter().any(|edit| matches!(self.compare(edit, stored), Verdict::Right)) => {
                Verdict::Right
            }
            _ => Verdict::Unsure(Doubt::SeveralPartitions),
        }
    }

    fn compare(&self, folded: &RowEdit, stored: Option<&RowEdit>) -> Verdict {
        if stored.is_some_and(|stored| stored.cells().eq(folded.cells())) {
            return Verdict::Right;
        }
        let (nothing, is_whole) = (
            folded.with_cells(Kind::Replace, std::iter::empty()),
            folded.kind() == Kind::Replace || self.knows_all_cells,
        );
        let should_exist = !is_whole || folded.cells().any(|cell| cell.value.is_some());
        let is_judged =
            |column| !should_exist || !matches!(column, Column::Listed(index) if self.looked_up.contains(&index));
        let (mut wrong, mut doubt_of_rest) = (Vec::new(), None);
        for pair in stored.unwrap_or(&nothing).beside(folded) {
            match pair {
                Left(old) => wrong.extend(is_whole.then_some(Cell { value: None, ..old })),
                Right(Cell { value: None, .. }) => {}
                Right(new) if self.may_expire(new.column) => {
                    doubt_of_rest = doubt_of_rest.or(is_judged(new.column).then_some(Doubt::Expired))
                }
                Right(new) => wrong.push(new),
                Both(old, new) => wrong.extend((old.value != new.value).then_some(new)),
            }
        }
        let fault = if stored.is_none() {
            Fault::Missing
        } else if should_exist {
            Fault::Different
        } else {
            Fault::Extra
        };
        if !wrong.iter().any(|cell| is_judged(cell.column)) {
            doubt_of_rest.map_or(Verdict::Right, Verdict::Unsure)
        } else if self.lookups_explain.contains(&fault) {
            Verdict::Unsure(Doubt::Lookup)
        } else {
            Verdict::Wrong { fault, patch: folded.with_cells(Kind::Patch, wrong.into_iter()), doubt_of_rest }
        }
    }

    /// Cells expire one by one, since a patch renews only those that it names.
    fn may_expire(&self, column: Column<'_>) -> bool {
        self.families_with_ttl.iter().any(|name| name.as_bytes() == self.layout.name(column).0)
    }
}
