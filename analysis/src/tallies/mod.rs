//! What a summary keeps of a capture: sums of bounded size for pipelines, scopes and barriers, and
//! a row for each frame.
//!
//! `summary` fills these, and `findings` read them.

pub mod barriers;
pub mod breakdown;
pub mod calls;
pub mod distribution;
mod early;
mod estimate;
pub mod frames;
pub mod hot_stacks;
pub mod intervals;
pub mod overhead;
mod pipeline_row;
pub mod pipelines;
pub mod rows;
pub mod scopes;
mod tally;
pub mod threads;

/// A total stays absent until something that was measured is added to it.
pub fn add_time(total: &mut Option<u64>, ns: Option<u64>) {
    if let Some(ns) = ns {
        *total = Some(total.unwrap_or(0).saturating_add(ns));
    }
}
