//! Tests that need no server.

mod avro;
mod cases;
mod config;
mod cookbook;
mod docs;
mod expression_mistakes;
pub mod expression_rows;
mod expressions;
mod import_flink;
mod mutations;
mod pipeline;
mod preview;
mod random_expressions;
mod samples;
mod simulation;
mod stored;
