//! What a capture means. Nothing here opens a file or prints: callers bring the bytes and take the
//! results.
//!
//! [`summary`] adds up the reader's events into a [`report`], with its `warnings` and `findings`.
//! [`index`] keeps that and the way to any frame, whose spans [`frame_tree`] arranges. [`export`]
//! writes the spans for other tools, and [`compare`] holds the reports of two sets of runs against
//! each other.

#![forbid(unsafe_code)]

pub mod compare;
pub mod driver_figures;
pub mod export;
mod findings;
mod frame_range;
pub mod frame_tree;
mod hints;
pub mod index;
mod nesting;
mod pass_names;
pub mod report;
mod rhythm;
pub mod summary;
mod tallies;
mod time_of_day;
pub mod units;
pub mod warnings;

pub use frame_range::FrameRange;
pub use time_of_day::TimeRange;
