//! Where an entry's edits go: a table, and the cells that the entry owns in it.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::str::FromStr;

use super::{Column, Kind, RowEdit};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TableName {
    pub namespace: String,
    pub name: String,
}

impl FromStr for TableName {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (namespace, name) = text.split_once(':').unwrap_or(("default", text));
        let word = |c: char| c.is_alphanumeric() || c == '_';
        let valid = !namespace.is_empty()
            && namespace.chars().all(word)
            && name.starts_with(word)
            && name.chars().all(|c| word(c) || c == '-' || c == '.');
        match namespace {
            "hbase" => Err("the namespace `hbase` holds HBase's own tables. Choose another".into()),
            _ if valid => Ok(TableName { namespace: namespace.into(), name: name.into() }),
            _ => Err(format!(
                "{text:?} is no table name. Write `table` or `namespace:table` in letters, digits and _; the table may also hold - and ."
            )),
        }
    }
}

/// As HBase spells it, without the default namespace.
impl fmt::Display for TableName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.namespace.as_str() {
            "default" => f.write_str(&self.name),
            namespace => write!(f, "{namespace}:{}", self.name),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ColumnName {
    pub family: String,
    pub qualifier: String,
}

impl fmt::Display for ColumnName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.family, self.qualifier)
    }
}

/// How to create a missing table.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TableSpec {
    /// Those of every entry that writes to the table.
    pub families: BTreeSet<String>,
    /// Sorted, distinct and not empty.
    pub splits: Vec<Vec<u8>>,
    pub compression: Option<&'static str>,
    pub ttl_seconds: Option<i32>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target {
    pub table: TableName,
    pub layout: Layout,
    pub create: Option<TableSpec>,
    pub sole_writer: bool,
}

/// The cells that an entry owns in each row.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Layout {
    pub family: Option<String>,
    pub listed: Vec<ColumnName>,
}

/// One HBase cell: a value or a delete marker.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mutation<'a> {
    pub family: &'a [u8],
    pub qualifier: &'a [u8],
    pub timestamp: i64,
    pub kind: MutationKind,
    pub value: &'a [u8],
}

/// The numbers are HBase's cell types. A marker hides every version up to its timestamp.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MutationKind {
    Put = 4,
    DeleteColumn = 12,
    DeleteFamily = 14,
}

impl Layout {
    /// Each family once.
    pub fn families(&self) -> BTreeSet<&str> {
        self.family.iter().chain(self.listed.iter().map(|column| &column.family)).map(String::as_str).collect()
    }

    /// Each family with its qualifiers, or with none if it is owned whole.
    pub fn by_family(&self) -> BTreeMap<&str, Vec<&str>> {
        let mut families = BTreeMap::<_, Vec<_>>::new();
        self.listed.iter().for_each(|column| families.entry(&*column.family).or_default().push(&*column.qualifier));
        families.extend(self.family.as_deref().map(|family| (family, Vec::new())));
        families
    }

    /// A cell or family that both own.
    pub fn overlap(&self, other: &Layout) -> Option<String> {
        let whole = |a: &Layout, b: &Layout| a.family.clone().filter(|family| b.families().contains(family.as_str()));
        let listed = || self.listed.iter().find(|column| other.listed.contains(column)).map(ToString::to_string);
        whole(self, other).or_else(|| whole(other, self)).or_else(listed)
    }

    /// The family and qualifier.
    #[inline]
    pub fn name<'a>(&'a self, column: Column<'a>) -> (&'a [u8], &'a [u8]) {
        match column {
            Column::Listed(index) => (self.listed[index].family.as_bytes(), self.listed[index].qualifier.as_bytes()),
            Column::Field(name) => (self.family.as_deref().unwrap_or_default().as_bytes(), name),
        }
    }

    /// The reverse of `name`.
    pub fn column<'a>(&self, family: &[u8], qualifier: &'a [u8]) -> Option<Column<'a>> {
        let listed = self
            .listed
            .iter()
            .position(|column| column.qualifier.as_bytes() == qualifier && column.family.as_bytes() == family);
        listed
            .map(Column::Listed)
            .or_else(|| self.family.as_ref().filter(|own| own.as_bytes() == family).map(|_| Column::Field(qualifier)))
    }

    /// Whether `mutations` yields a marker.
    pub fn needs_markers(&self, edit: &RowEdit) -> bool {
        match edit.kind() {
            Kind::Replace => self.family.is_some() || edit.cells().count() < self.listed.len(),
            Kind::Patch | Kind::Move => edit.cells().any(|cell| cell.value.is_none()),
        }
    }

    /// The cells that carry out an edit in the flush stamped `stamp`.
    #[inline]
    pub fn mutations<'a>(&'a self, edit: &'a RowEdit, stamp: i64, mut emit: impl FnMut(Mutation<'a>)) {
        let replace = edit.kind() == Kind::Replace;
        if let Some(family) = self.family.as_ref().filter(|_| replace) {
            // At the same timestamp, the marker would hide the new values too.
            let timestamp = stamp - i64::from(edit.has_cells());
            emit(Mutation {
                family: family.as_bytes(),
                qualifier: &[],
                timestamp,
                kind: MutationKind::DeleteFamily,
                value: &[],
            });
        }
        let mut write = |column, value: Option<&'a [u8]>| {
            let (family, qualifier) = self.name(column);
            let kind = if value.is_some() { MutationKind::Put } else { MutationKind::DeleteColumn };
            emit(Mutation { family, qualifier, timestamp: stamp, kind, value: value.unwrap_or_default() });
        };
        let mut unwritten = 0..if replace { self.listed.len() } else { 0 };
        for cell in edit.cells() {
            if let Column::Listed(index) = cell.column {
                unwritten
                    .by_ref()
                    .take_while(|&skipped| skipped < index)
                    .for_each(|skipped| write(Column::Listed(skipped), None));
            }
            write(cell.column, cell.value);
        }
        unwritten.for_each(|skipped| write(Column::Listed(skipped), None));
    }
}
