//! What a capture means. Nothing here opens a file or prints: callers bring the bytes and take the
//! results.
//!
//! [`summary`] enters the reader's events in `tallies`, and makes a [`report`] of them: the one
//! `account` of the GPU's time, with its `warnings` and `findings`. [`document`] words it for people.
//!
//! [`index`] keeps that and the way to any frame, whose spans [`frame_tree`] arranges. [`export`]
//! writes the spans for other tools, and [`compare`] holds the reports of two sets of runs against
//! each other.

#![forbid(unsafe_code)]

mod account;
mod arguments;
mod bounds;
pub mod compare;
pub mod document;
pub mod driver_figures;
pub mod export;
mod findings;
mod frame_range;
pub mod frame_tree;
pub mod heat;
mod hints;
pub mod index;
mod jobs;
mod labels;
mod latest_pipeline;
pub mod memory;
mod nesting;
pub mod page;
pub mod passes;
pub mod picture;
pub mod report;
mod rhythm;
pub mod sentence;
pub mod shader_work;
pub mod summary;
pub mod table;
mod tallies;
mod time_of_day;
pub mod trial;
pub mod units;
pub mod warnings;

pub use frame_range::FrameRange;
pub use time_of_day::TimeRange;
