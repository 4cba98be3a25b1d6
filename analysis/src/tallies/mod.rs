//! What a summary keeps of a capture: a ledger of bounded size for the GPU's work, and a row for
//! each frame.
//!
//! `summary` fills these, and `account` and `findings` read them.

pub mod barriers;
pub mod books;
mod call_times;
pub mod calls;
pub mod command_log;
pub mod counts;
pub mod creations;
pub mod distribution;
pub mod draws;
mod enclosures;
pub mod frames;
pub mod hot_stacks;
pub mod intervals;
pub mod ledger;
pub mod lines;
pub mod naming;
pub mod overhead;
pub mod own_cpu;
pub mod pictures;
pub mod pipeline_labels;
mod pipeline_row;
pub mod pipelines;
pub mod row_times;
pub mod rows;
pub mod scopes;
pub mod tally;
pub mod threads;
pub mod work;

/// A total stays absent until something that was measured is added to it.
pub fn add_time(total: &mut Option<u64>, ns: Option<u64>) {
    if let Some(ns) = ns {
        *total = Some(total.unwrap_or(0).saturating_add(ns));
    }
}
