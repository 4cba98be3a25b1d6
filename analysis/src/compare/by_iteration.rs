//! Restates runs whose frames are submits, so that an iteration stands where a frame did.

use super::Side;
use crate::report::{Cost, Report, Stage};

/// Returns `None` unless all the runs have iterations, and some of those have several submits.
pub fn restated(old: &Side, new: &Side) -> Option<[Side; 2]> {
    let mut runs = old.runs.iter().chain(&new.runs);
    let applies = runs.clone().all(|run| run.iterations.is_some())
        && runs.any(|run| run.long_iterations().is_some());
    applies.then(|| {
        [old, new].map(|side| Side {
            name: side.name.clone(),
            runs: side.runs.iter().cloned().map(restate).collect(),
            turns: None,
        })
    })
}

fn restate(mut run: Report) -> Report {
    let Some(iterations) = run.long_iterations().cloned() else {
        return run;
    };
    (run.frames.interval, run.frames.gpu_time) = (Some(iterations.interval), iterations.gpu_time);
    (run.frames.with_work, run.frames.sampled) = (iterations.count, None);
    let scopes = run
        .passes
        .iter_mut()
        .chain(&mut run.labels)
        .map(|it| &mut it.cost);
    for cost in run
        .pipelines
        .iter_mut()
        .map(|it| &mut it.cost)
        .chain(scopes)
    {
        restate_cost(cost, iterations.count);
    }
    run
}

/// Only the sum over the iterations is kept, so their mean stands for the median.
fn restate_cost(cost: &mut Cost, iterations: u64) {
    let part = cost
        .by_stage
        .get(&Stage::Iterations)
        .copied()
        .unwrap_or_default();
    cost.median_frame_ns = part.total_ns.map(|ns| ns / iterations);
    cost.frames = part.total_ns.map_or(0, |_| iterations);
    (cost.timed_calls, cost.startup, cost.only_at_startup) = (part.calls, None, part.calls == 0);
}
