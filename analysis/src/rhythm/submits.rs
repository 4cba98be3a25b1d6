//! Lists the submits among which a program's step is looked for.

use super::cuts::Submit;
use crate::tallies::calls::SortedCalls;
use crate::tallies::intervals::Times;
use crate::tallies::rows::{FrameRow, SortedRows};
use std::collections::BTreeMap;
use tickline_capture::model::{CpuActivity, Interval};

/// Without pipelines to go by, a submit counts as an upload if it has under this share of the GPU
/// time of the third longest. The longest two may be warm-ups.
const UPLOAD_SHARE: f32 = 0.05;
/// A thread runs a loop of its own if it makes this share of the submits.
const LEAST_SHARE_OF_A_LOOP: f64 = 0.1;

/// Each frame here is one submit.
pub struct Submits {
    pub list: Vec<Submit>,
    /// The frame of each.
    pub frames: Vec<u64>,
}

impl Submits {
    /// With a thread, it lists only the submits of that one.
    pub fn of(rows: SortedRows<'_>, calls: &SortedCalls<'_>, thread: Option<u32>) -> Self {
        let waits = calls.union(CpuActivity::waits_for_gpu);
        let mut submits = Self {
            list: Vec::new(),
            frames: Vec::new(),
        };
        let mut previous = None::<Interval>;
        for (row, time) in rows.steady() {
            if thread.is_some() && rows.submitter(&row) != thread {
                continue;
            }
            let since_previous = Interval {
                start_ns: previous.map_or(time.start_ns, |it| it.start_ns),
                end_ns: time.end_ns,
            };
            // The waits are of all threads, so one thread's own work has to be done too.
            let is_drained = thread.is_none() || previous.is_none_or(|it| it.end_ns <= time.end_ns);
            submits.list.push(Submit {
                kind: row.pipelines(),
                follows_wait: is_drained && Times(&waits).within(since_previous).next().is_some(),
                gpu_ns: row.gpu_ns().unwrap_or(0) as f32,
            });
            submits.frames.push(row.index);
            previous = Some(in_flight(&row, time));
        }
        if rows.batches.iter().all(|it| it.commands == 0) {
            submits.tell_kinds_by_time();
        }
        submits
    }

    /// The `timing` level knows no pipelines.
    fn tell_kinds_by_time(&mut self) {
        let mut longest_ns = [0.0f32; 3];
        for submit in &self.list {
            longest_ns[0] = longest_ns[0].max(submit.gpu_ns);
            longest_ns.sort_unstable_by(f32::total_cmp);
        }
        for submit in &mut self.list {
            submit.kind = u32::from(submit.gpu_ns >= UPLOAD_SHARE * longest_ns[0]);
        }
    }
}

/// From a frame's submit to the end of its work on the GPU.
fn in_flight(row: &FrameRow<'_>, time: Interval) -> Interval {
    Interval {
        start_ns: time.end_ns,
        end_ns: row.done_ns().unwrap_or(0).max(time.end_ns),
    }
}

/// Where several threads submit and wait side by side, their steps interleave in no fixed order.
/// This returns the one of them that has most GPU time.
pub fn busiest_of_several_loops(rows: SortedRows<'_>, calls: &SortedCalls<'_>) -> Option<u32> {
    #[derive(Default)]
    struct Loop {
        submits: u64,
        gpu_ns: u64,
        /// How many of its submits came while the work of another thread was unfinished.
        concurrent_submits: u64,
        done_ns: u64,
    }
    let mut loops = BTreeMap::<u32, Loop>::new();
    let mut all = 0;
    for (row, time) in rows.steady() {
        let Some(thread) = rows.submitter(&row) else {
            continue;
        };
        let mut others = loops.iter().filter(|it| *it.0 != thread);
        let is_concurrent = others.any(|(_, it)| it.done_ns > time.end_ns);
        let own = loops.entry(thread).or_default();
        own.submits += 1;
        own.gpu_ns = own.gpu_ns.saturating_add(row.gpu_ns().unwrap_or(0));
        own.concurrent_submits += u64::from(is_concurrent);
        own.done_ns = in_flight(&row, time).end_ns;
        all += 1;
    }
    loops.retain(|thread, it| {
        it.submits as f64 >= LEAST_SHARE_OF_A_LOOP * f64::from(all)
            && calls
                .callers
                .get(thread)
                .is_some_and(|it| it.ever_waits_for_gpu())
    });
    let are_side_by_side = loops.len() > 1
        && loops
            .values()
            .any(|it| 4 * it.concurrent_submits >= it.submits);
    let (&thread, _) = loops.iter().max_by_key(|(_, it)| it.gpu_ns)?;
    are_side_by_side.then_some(thread)
}
