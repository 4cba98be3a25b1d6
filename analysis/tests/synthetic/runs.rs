//! Makes the runs and the sides that the tests of comparisons use.

use crate::report;
use fastrand::Rng;
use tickline_analysis::compare::{Comparison, Side, Verdict};
use tickline_analysis::report::Report;
use tickline_capture::model::Pipeline;
use tickline_synthetic::Step::*;
use tickline_synthetic::{MS, Synthetic};

/// A start-up frame that is nothing like the rest, and two more. Each pipeline has one dispatch of
/// that many ns.
pub fn run_of(
    mut capture: Synthetic,
    pipelines: impl IntoIterator<Item = (Pipeline, u64, u64)>,
) -> Report {
    let steps = pipelines
        .into_iter()
        .map(|(pipeline, invocations, ns)| (capture.described_pipeline(pipeline), invocations, ns));
    let steps = Vec::from_iter(steps);
    for slowness in [50, 1, 1] {
        let work = steps.iter().map(|&(pipeline, invocations, ns)| Dispatch {
            pipeline,
            invocations,
            ns: slowness * ns,
        });
        capture.submit(
            0,
            &Vec::from_iter(
                [BeginLabel("all")]
                    .into_iter()
                    .chain(work)
                    .chain([EndLabel]),
            ),
        );
        capture.wait_for_gpu();
        capture.end_frame();
    }
    report(capture)
}

/// Gives reports of runs with that many pipelines, which go by their numbers, from the time of
/// each. Reading a capture for each of many thousand runs would take minutes.
pub fn run_maker(pipelines: usize) -> impl Fn(&[u64]) -> Report {
    let named = |number: usize| {
        (
            pipeline(
                &number.to_string(),
                &number.to_string(),
                &number.to_string(),
            ),
            64,
            MS,
        )
    };
    let mut model = run_of(Synthetic::default(), (0..pipelines).map(named));
    model.tables.clear();
    move |times_ns| {
        let mut run = model.clone();
        let all_ns = times_ns.iter().sum();
        for row in &mut run.pipelines {
            row.cost.recurring.as_mut().unwrap().median_frame_ns =
                Some(times_ns[row.name.parse::<usize>().unwrap()]);
        }
        run.labels[0]
            .cost
            .recurring
            .as_mut()
            .unwrap()
            .median_frame_ns = Some(all_ns);
        for times in run
            .frames
            .gpu_time
            .iter_mut()
            .chain(&mut run.frames.interval)
        {
            times.median_ns = all_ns;
        }
        run
    }
}

pub fn pipeline(id: &str, shaders: &str, name: &str) -> Pipeline {
    Pipeline {
        id: id.into(),
        shaders_hash: shaders.into(),
        name: (!name.is_empty()).then(|| name.into()),
        ..Pipeline::default()
    }
}

pub fn side(name: &str, runs: impl IntoIterator<Item = Report>) -> Side {
    Side {
        first_capture: None,
        name: name.into(),
        runs: runs.into_iter().collect(),
        rounds: None,
    }
}

pub fn normal(random: &mut Rng) -> f64 {
    (-2.0 * (1.0 - random.f64()).ln()).sqrt() * (std::f64::consts::TAU * random.f64()).cos()
}

pub fn alarms(comparison: &Comparison) -> usize {
    let matches = comparison
        .pipelines
        .iter()
        .chain(&comparison.labels)
        .map(|it| &it.change);
    let all = matches.chain([&comparison.frame, &comparison.frame_interval]);
    all.filter(|change| matches!(change.verdict, Verdict::Slower | Verdict::Faster))
        .count()
}
