//! Tells "slower at the same work" from "did other work".

use super::subjects::{Subject, frequency};
use super::{Both, ShaderStatistic, Side};
use crate::report::{Cost, Report};
use crate::units::fraction;
use std::collections::BTreeMap;
use tickline_capture::model::Counter;

/// Those that the program decides. Drivers count fragments and shaded vertices each in their own
/// way.
const DECISIVE: [Counter; 3] = [
    Counter::InputAssemblyVertices,
    Counter::ComputeShaderInvocations,
    Counter::MeshShaderInvocations,
];
/// Runs of different lengths differ a little in their averages.
const TOLERANCE: f64 = 0.005;
/// They differ more in this, through frames that only set up.
const FREQUENCY_TOLERANCE: f64 = 0.25;
const CALLS: &str = "calls";
const FREQUENCY: &str = "share_of_frames";

fn average(values: impl IntoIterator<Item = Option<f64>>) -> Option<f64> {
    let values = Vec::from_iter(values.into_iter().flatten());
    (!values.is_empty()).then(|| values.iter().sum::<f64>() / values.len() as f64)
}

fn agree(Both { old, new }: Both<f64>, tolerance: f64) -> bool {
    (old - new).abs() <= tolerance * old.max(new)
}

/// After start-up, like all figures here.
fn calls(cost: &Cost) -> f64 {
    (cost.timed_calls
        - cost
            .startup
            .as_ref()
            .map_or(0, |startup| startup.timed_calls)) as f64
}

fn counted(cost: &Cost, counter: Counter) -> Option<f64> {
    let startup = cost.startup.clone().unwrap_or_default();
    let sum = cost
        .statistics
        .get(&counter)?
        .saturating_sub(startup.statistics.get(&counter).copied().unwrap_or(0));
    let counted_calls = cost.counted_calls - startup.counted_calls;
    (counted_calls > 0).then(|| fraction(sum, counted_calls) * calls(cost))
}

pub fn figures(old: &Subject<'_>, new: &Subject<'_>) -> BTreeMap<&'static str, Both<f64>> {
    let both = |figure: &dyn Fn(&Cost, &Report) -> Option<f64>| {
        let of_run =
            |cost: &Cost, run: &Report| figure(cost, run).filter(|_| cost.steady_frames() > 0);
        Some(Both {
            old: average(old.each_run(of_run))?,
            new: average(new.each_run(of_run))?,
        })
    };
    let per_frame = |total: &dyn Fn(&Cost) -> Option<f64>| {
        both(&|cost, _| Some(total(cost)? / cost.steady_frames() as f64))
    };
    let counters = Counter::ALL
        .iter()
        .map(|&counter| (counter.key(), per_frame(&|cost| counted(cost, counter))));
    let others = [
        (CALLS, per_frame(&|cost| Some(calls(cost)))),
        (FREQUENCY, both(&|cost, run| Some(frequency(cost, run)))),
    ];
    counters
        .chain(others)
        .filter_map(|(name, both)| Some((name, both?)))
        .collect()
}

/// Without statistics on both sides this is `None`, unless the calls alone differ.
pub fn is_same(old: &Subject<'_>, new: &Subject<'_>) -> Option<bool> {
    let figures = figures(old, new);
    let agrees = |name: &str, tolerance| Some(agree(*figures.get(name)?, tolerance));
    // Only timed calls are counted here, and a sample of them varies.
    let is_sampled = |it: &Subject<'_>| {
        it.each_run(|cost, _| cost.estimated_total_ns)
            .iter()
            .any(Option::is_some)
    };
    if agrees(CALLS, TOLERANCE) == Some(false) && !is_sampled(old) && !is_sampled(new) {
        return Some(false);
    }
    let counters_agree = DECISIVE
        .iter()
        .filter_map(|counter| agrees(counter.key(), TOLERANCE))
        .reduce(|all, one| all && one)?;
    Some(counters_agree && agrees(CALLS, TOLERANCE)? && agrees(FREQUENCY, FREQUENCY_TOLERANCE)?)
}

pub fn of_frames(old: &Side, new: &Side) -> Option<bool> {
    let agrees = |of_pipeline: &dyn Fn(&Cost) -> Option<f64>| {
        let of_run = |run: &Report| {
            let costs = run.pipelines.iter().map(|pipeline| &pipeline.cost);
            // Not all frames: the few that only set up or read back weigh more in a short run.
            let frames = costs
                .clone()
                .map(Cost::steady_frames)
                .max()
                .filter(|&frames| frames > 0)?;
            Some(costs.filter_map(of_pipeline).reduce(|sum, one| sum + one)? / frames as f64)
        };
        let [old, new] = [old, new].map(|side| average(side.runs.iter().map(of_run)));
        Some(agree(
            Both {
                old: old?,
                new: new?,
            },
            TOLERANCE,
        ))
    };
    let counters_agree = DECISIVE
        .iter()
        .filter_map(|&counter| agrees(&|cost| counted(cost, counter)));
    Some(counters_agree.reduce(|all, one| all && one)? && agrees(&|cost| Some(calls(cost)))?)
}

/// Those that both sides have, from the first run of each.
pub fn shader_statistics(old: &Subject<'_>, new: &Subject<'_>) -> Vec<ShaderStatistic> {
    let Some((old, new)) = old.pipeline().zip(new.pipeline()) else {
        return Vec::new();
    };
    let all = old
        .shader_statistics
        .iter()
        .flat_map(|(executable, values)| values.iter().map(move |value| (executable, value)));
    all.filter_map(|(executable, (name, old))| {
        let new = new.shader_statistics.get(executable)?.get(name)?.clone();
        Some(ShaderStatistic {
            executable: executable.clone(),
            name: name.clone(),
            old: old.clone(),
            new,
        })
    })
    .collect()
}
