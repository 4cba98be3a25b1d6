//! Finds the structure of a run in its rows: the iterations of a program that does not present, and
//! the phases of any.

mod iterations;
mod phases;

pub use iterations::Repetition;
pub use phases::{phase_bounds, phase_report};

use std::collections::BTreeMap;

/// Of values that are equally common, it returns the greatest.
pub fn most_common<T: Ord>(values: impl IntoIterator<Item = T>) -> Option<T> {
    let mut counts = BTreeMap::<T, usize>::new();
    for value in values {
        *counts.entry(value).or_default() += 1;
    }
    counts
        .into_iter()
        .max_by_key(|&(_, count)| count)
        .map(|(value, _)| value)
}
