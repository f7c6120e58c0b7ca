//! What the mapping hands to HBase: net changes to rows, and the cells that they stand for.

mod batch;
mod moves;
mod row_edit;
mod target;

pub use batch::Batch;
pub use row_edit::{Cell, Column, EditBuilder, Kind, RowEdit};
pub use target::{ColumnName, Layout, Mutation, MutationKind, TableName, TableSpec, Target};
