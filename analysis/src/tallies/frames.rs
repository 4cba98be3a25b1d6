//! The report's figures for frames and queues, from the rows.

use super::distribution::Distribution;
use super::rows::{self, BatchRow, FrameRow, SortedRows};
use super::scopes::Scopes;
use crate::report::{Fps, FramePass, FrameQueue, FrameReport, Frames, QueueReport, since_sample};
use crate::units::fraction;
use rustc_hash::FxHashSet;
use std::collections::{BTreeMap, BTreeSet};
use tickline_capture::model::Interval;
use tickline_capture::read::Context;

const TREND_STRETCHES: usize = 240;

/// `rendered` has a row for each burst of presents, and is otherwise the same as `rows`.
pub fn report(
    rows: SortedRows<'_>,
    rendered: SortedRows<'_>,
    has_structure: bool,
    every: Option<u64>,
) -> Frames {
    let mut count = 0;
    let mut last = None;
    let mut graphs = FxHashSet::default();
    for row in rows {
        count += 1;
        last = Some(row.index);
        graphs.extend(row.graph());
    }
    let mut intervals: Vec<u64> = rendered
        .steady()
        .map(|(_, time)| time.duration_ns())
        .collect();
    let first = { rows }.next();
    let trend_ns = trend(&intervals);
    Frames {
        count,
        first: first.map(|row| row.index),
        last,
        with_work: rows.after_startup().filter(|row| row.spans() > 0).count() as u64,
        sampled: every.map(|every| {
            rows.filter(|row| since_sample(row.index, every) == 0)
                .count() as u64
        }),
        ended_by: rows
            .ends
            .iter()
            .fold(BTreeSet::new(), |mut kinds, end| {
                kinds.insert(end.ended_by);
                kinds
            })
            .into_iter()
            .collect(),
        interval: Distribution::from_iter(intervals.iter().copied()).percentiles(),
        gpu_time: Distribution::from_iter(rendered.steady().filter_map(|(row, _)| row.gpu_ns()))
            .percentiles(),
        startup_ns: first
            .filter(|row| row.index == 0)
            .and_then(|row| row.interval_ns()),
        graph_shapes: has_structure.then_some(graphs.len() as u64),
        trend_ns,
        slowest: rendered.slowest(),
        presents_per_burst: None,
        fps: fps(&mut intervals),
    }
}

pub fn trend(intervals_ns: &[u64]) -> Vec<u64> {
    let stretches = intervals_ns.chunks(intervals_ns.len().div_ceil(TREND_STRETCHES).max(1));
    stretches
        .filter_map(|stretch| stretch.iter().copied().max())
        .collect()
}

/// This reorders the intervals.
pub fn fps(intervals_ns: &mut [u64]) -> Option<Fps> {
    let all = intervals_ns.len();
    let mut of_slowest = |one_in: usize| {
        let count = (all / one_in).max(1);
        intervals_ns.select_nth_unstable(all.checked_sub(count)?);
        let total_ns: f64 = intervals_ns[all - count..]
            .iter()
            .map(|&ns| ns as f64)
            .sum();
        (total_ns > 0.0).then(|| count as f64 * 1e9 / total_ns)
    };
    Some(Fps {
        mean: of_slowest(1)?,
        low_1_percent: of_slowest(100)?,
        low_0_1_percent: of_slowest(1000)?,
    })
}

pub fn queue_reports(
    rows: SortedRows<'_>,
    queues: &[(u32, u32)],
    context: &Context,
) -> Vec<QueueReport> {
    let after_startup =
        Some(rows.after_startup().batches).filter(|batches| batches.iter().any(|row| row.is_timed));
    let steady = after_startup.unwrap_or(rows.batches);
    let elapsed_ns = steady
        .iter()
        .filter_map(BatchRow::time)
        .reduce(Interval::hull)
        .map_or(0, Interval::duration_ns);
    let busy = by_queue(steady, queues);
    let report = |(
        index,
        FrameQueue {
            device,
            queue,
            submissions,
            gpu_ns,
        },
    )| QueueReport {
        device,
        queue,
        name: context.queue_title(device, queue),
        submissions,
        gpu_ns,
        busy_share: gpu_ns.map(|_| {
            fraction(
                busy.get(&index).and_then(|busy| busy.gpu_ns).unwrap_or(0),
                elapsed_ns,
            )
        }),
    };
    by_queue(rows.batches, queues)
        .into_iter()
        .map(report)
        .collect()
}

fn by_queue(batches: &[BatchRow], queues: &[(u32, u32)]) -> BTreeMap<(u32, u32), FrameQueue> {
    let mut sums = BTreeMap::new();
    for run in batches.chunk_by(|one, next| one.queue == next.queue) {
        let (device, queue) = queues[usize::from(run[0].queue)];
        let sum = sums.entry((device, queue)).or_insert(FrameQueue {
            device,
            queue,
            submissions: 0,
            gpu_ns: None,
        });
        sum.submissions += run.len() as u64;
        super::add_time(&mut sum.gpu_ns, rows::gpu_ns(run));
    }
    sums
}

pub fn frame_report(row: FrameRow<'_>, queues: &[(u32, u32)], scopes: &Scopes) -> FrameReport {
    let pass = |(scope, gpu_ns): (u32, u64)| {
        let scope = &scopes.rows[scope as usize];
        FramePass {
            place: scopes.place_name(scope.place),
            name: scope.name.clone(),
            gpu_ns,
        }
    };
    FrameReport {
        frame: row.index,
        start_ns: row.time.map(|time| time.start_ns),
        interval_ns: row.interval_ns(),
        gpu_ns: row.gpu_ns(),
        queues: by_queue(row.batches, queues).into_values().collect(),
        passes: row.pass_times().into_iter().map(pass).collect(),
    }
}
