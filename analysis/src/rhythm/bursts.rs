//! Finds presents that come in bursts, as from frame generation.

use super::most_common;
use crate::tallies::rows::SortedRows;
use tickline_capture::model::Frame;

const LONGEST_BURST: usize = 8;
const FEWEST_BURSTS: usize = 8;
/// Shorter gaps between bursts are the scheduler's doing, and nobody sees them.
const SHORTEST_GAP_NS: u64 = 4_000_000;

/// Returns the frames with each burst joined into one, and how many presents a burst has.
pub fn joined(rows: SortedRows<'_>) -> Option<(Vec<Frame>, u64)> {
    let ends = rows.after_startup().ends;
    let lengths = (0..ends.len()).map(|at| burst_length(&ends[at..]));
    let length = most_common(lengths.filter(|&it| it > 1))?;
    let starts_burst = |at: usize| ends.get(at..).is_some_and(|it| burst_length(it) == length);
    // The quick frames after a hitch look like a burst too, but have none beside them.
    let is_in_series = |&at: &usize| {
        starts_burst(at) && (starts_burst(at + length) || starts_burst(at.wrapping_sub(length)))
    };
    let starts = Vec::from_iter((0..ends.len()).filter(is_in_series));
    // Two presents with the same work are two rendered frames, however unevenly they come.
    let has_other_work = |&&at: &&usize| {
        let pair = rows.between(ends[at].index, ends[at + 1].index);
        let mut pipelines = pair.map(|row| row.pipelines());
        pipelines.next() != pipelines.next()
    };
    let are_generated =
        length > 2 || 2 * starts.iter().filter(has_other_work).count() > starts.len();
    if starts.len() < FEWEST_BURSTS || !are_generated {
        return None;
    }
    let mut frames = Vec::new();
    // The rest of start-up's own burst is no frame.
    let mut at = if starts[0] < length { starts[0] } else { 0 };
    while let Some(&first) = ends.get(at) {
        // A hitch inside a burst must not break it up.
        let is_between_bursts = [at.wrapping_sub(length), at + length]
            .iter()
            .all(|it| starts.binary_search(it).is_ok());
        let is_burst = is_between_bursts || starts.binary_search(&at).is_ok();
        at += if is_burst { length } else { 1 };
        frames.push(Frame {
            end_ns: ends[at - 1].end_ns,
            ..first
        });
    }
    Some((frames, length as u64))
}

/// A burst is a long interval, and those after it that together take under half as long.
fn burst_length(ends: &[Frame]) -> usize {
    let mut intervals_ns = ends.iter().map(|it| it.time().duration_ns());
    let Some(gap_ns) = intervals_ns.next().filter(|&ns| ns >= SHORTEST_GAP_NS) else {
        return 1;
    };
    let quick = intervals_ns
        .take(LONGEST_BURST)
        .take_while(|&ns| ns < gap_ns / 4);
    let (count, sum_ns) = quick.fold((0, 0), |(count, sum_ns), ns| (count + 1, sum_ns + ns));
    if count < LONGEST_BURST && sum_ns < gap_ns / 2 {
        count + 1
    } else {
        1
    }
}
