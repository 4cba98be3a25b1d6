//! Tells "slower at the same work" from "did other work".

use super::subjects::{Subject, frequency};
use super::{Both, ShaderStatistic, Side};
use crate::report::{Cost, RecurringWork, Report};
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

/// Whether a figure of the work differs by more than two runs of one program can.
pub fn differs(name: &str, both: Both<f64>) -> bool {
    let tolerance = if name == FREQUENCY {
        FREQUENCY_TOLERANCE
    } else {
        0.0
    };
    !agree(both, tolerance)
}

pub fn figures(old: &Subject<'_>, new: &Subject<'_>) -> BTreeMap<&'static str, Both<f64>> {
    let both = |figure: &dyn Fn(&Cost, &RecurringWork, &Report) -> Option<f64>| {
        let of_run = |cost: &Cost, run: &Report| figure(cost, cost.recurring.as_ref()?, run);
        Some(Both {
            old: average(old.each_run(of_run))?,
            new: average(new.each_run(of_run))?,
        })
    };
    let counters = Counter::ALL.iter().map(|counter| {
        (
            counter.key(),
            both(&|_, work, _| work.statistics.get(counter).copied()),
        )
    });
    let others = [
        (CALLS, both(&|_, work, _| Some(work.calls))),
        (FREQUENCY, both(&|cost, _, run| Some(frequency(cost, run)))),
    ];
    counters
        .chain(others)
        .filter_map(|(name, both)| Some((name, both?)))
        .collect()
}

/// The calls are always exact. Counters that were sampled differ by chance, so they can only
/// confirm that the work is the same.
fn judge(
    calls_agree: bool,
    counters_agree: impl Iterator<Item = bool>,
    is_estimated: bool,
) -> Option<bool> {
    if !calls_agree {
        return Some(false);
    }
    counters_agree
        .reduce(|all, one| all && one)
        .filter(|&agree| agree || !is_estimated)
}

fn is_estimated(cost: &Cost) -> bool {
    cost.recurring.as_ref().is_some_and(|it| it.is_estimated)
}

/// Without statistics on both sides this is `None`, unless the calls alone differ.
pub fn is_same(old: &Subject<'_>, new: &Subject<'_>) -> Option<bool> {
    let figures = figures(old, new);
    let agrees = |name: &str, tolerance| Some(agree(*figures.get(name)?, tolerance));
    let mut estimates = [old, new]
        .into_iter()
        .flat_map(|it| it.each_run(|cost, _| Some(is_estimated(cost))));
    let counters_agree = DECISIVE.iter().filter_map(|it| agrees(it.key(), TOLERANCE));
    let is_same = judge(
        agrees(CALLS, TOLERANCE)?,
        counters_agree,
        estimates.any(|it| it == Some(true)),
    )?;
    Some(is_same && agrees(FREQUENCY, FREQUENCY_TOLERANCE)?)
}

pub fn of_frames(old: &Side, new: &Side) -> Option<bool> {
    let agrees = |of_pipeline: &dyn Fn(&RecurringWork) -> Option<f64>| {
        let of_run = |run: &Report| {
            let work = run
                .pipelines
                .iter()
                .filter_map(|it| it.cost.recurring.as_ref());
            // Not all frames: the few that only set up or read back weigh more in a short run.
            let frames = work.clone().map(|it| it.frames).max()?;
            let totals = work.filter_map(|it| Some(of_pipeline(it)? * it.frames as f64));
            Some(totals.reduce(|sum, one| sum + one)? / frames as f64)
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
        .filter_map(|counter| agrees(&|work| work.statistics.get(counter).copied()));
    let mut pipelines = old
        .runs
        .iter()
        .chain(&new.runs)
        .flat_map(|run| &run.pipelines);
    judge(
        agrees(&|work| Some(work.calls))?,
        counters_agree,
        pipelines.any(|it| is_estimated(&it.cost)),
    )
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
