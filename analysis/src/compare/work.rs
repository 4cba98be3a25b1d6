//! Tells "slower at the same work" from "did other work".

use super::subjects::Subject;
use super::{Both, ShaderStatistic, Side};
use crate::report::{Cost, Report};
use crate::units::fraction;
use std::collections::BTreeMap;
use tickline_capture::model::Counter;

/// Those that the program decides. Drivers count fragments and shaded vertices each in their own way.
const DECISIVE: [Counter; 3] =
    [Counter::InputAssemblyVertices, Counter::ComputeShaderInvocations, Counter::MeshShaderInvocations];
/// Runs of different lengths differ a little in their averages.
const TOLERANCE: f64 = 0.005;
const CALLS: &str = "calls";

fn average(values: impl IntoIterator<Item = Option<f64>>) -> Option<f64> {
    let values = Vec::from_iter(values.into_iter().flatten());
    (!values.is_empty()).then(|| values.iter().sum::<f64>() / values.len() as f64)
}

fn agree(Both { old, new }: Both<f64>) -> bool {
    (old - new).abs() <= TOLERANCE * old.max(new)
}

fn calls_per_frame(cost: &Cost) -> f64 {
    fraction(cost.timed_calls, cost.frames)
}

fn per_call(cost: &Cost, counter: Counter) -> Option<f64> {
    Some(fraction(*cost.statistics.get(&counter)?, cost.counted_calls))
}

pub fn figures(old: &Subject<'_>, new: &Subject<'_>) -> BTreeMap<&'static str, Both<f64>> {
    let both = |figure: &dyn Fn(&Cost) -> Option<f64>| {
        let [old, new] =
            [old, new].map(|subject| average(subject.each_run(|cost, _| figure(cost).filter(|_| cost.frames > 0))));
        Some(Both { old: old?, new: new? })
    };
    let counters = Counter::ALL.iter().filter_map(|&counter| {
        Some((counter.key(), both(&|cost| Some(per_call(cost, counter)? * calls_per_frame(cost)))?))
    });
    counters.chain(both(&|cost| Some(calls_per_frame(cost))).map(|calls| (CALLS, calls))).collect()
}

/// `None` without statistics on both sides.
pub fn is_same(old: &Subject<'_>, new: &Subject<'_>) -> Option<bool> {
    let figures = figures(old, new);
    let counters_agree = DECISIVE.iter().filter_map(|counter| figures.get(counter.key()).copied().map(agree));
    Some(counters_agree.reduce(|all, one| all && one)? && agree(*figures.get(CALLS)?))
}

pub fn of_frames(old: &Side, new: &Side) -> Option<bool> {
    let agrees = |of_pipeline: &dyn Fn(&Cost) -> Option<f64>| {
        let of_run = |run: &Report| {
            let total = run.pipelines.iter().filter_map(|it| of_pipeline(&it.cost)).reduce(|sum, one| sum + one)?;
            Some(total / run.frames.count.max(1) as f64)
        };
        let [old, new] = [old, new].map(|side| average(side.runs.iter().map(of_run)));
        Some(agree(Both { old: old?, new: new? }))
    };
    let counters_agree =
        DECISIVE.iter().filter_map(|&counter| agrees(&|cost| Some(per_call(cost, counter)? * cost.calls as f64)));
    Some(counters_agree.reduce(|all, one| all && one)? && agrees(&|cost| Some(cost.calls as f64))?)
}

/// Those that both sides have, from the first run of each.
pub fn shader_statistics(old: &Subject<'_>, new: &Subject<'_>) -> Vec<ShaderStatistic> {
    let Some((old, new)) = old.pipeline().zip(new.pipeline()) else { return Vec::new() };
    let all = old
        .shader_statistics
        .iter()
        .flat_map(|(executable, values)| values.iter().map(move |value| (executable, value)));
    all.filter_map(|(executable, (name, old))| {
        let new = new.shader_statistics.get(executable)?.get(name)?.clone();
        Some(ShaderStatistic { executable: executable.clone(), name: name.clone(), old: old.clone(), new })
    })
    .collect()
}
