//! Says in words whatever weakens a comparison.

use super::Side;
use crate::report::Report;
use crate::units::{counted, first_few};
use std::collections::BTreeSet;
use tickline_capture::model::may_have_lost_work;

const FEW_RUNS: usize = 3;

type Aspect = (&'static str, fn(&Report) -> String);
type Flaw = (&'static str, fn(&Report) -> bool);

/// What should be alike in all the runs of both sides.
const ASPECTS: [Aspect; 10] = [
    ("Counting", |run| on_or_off(run.settings.counts.is_some())),
    ("The program", |run| run.program.clone()),
    ("The level", |run| run.settings.level.key().into()),
    ("Isolation", |run| on_or_off(run.settings.isolate)),
    ("Merging of draws", |run| {
        on_or_off(run.settings.merge_draws)
    }),
    ("Sampling", |run| {
        match (run.settings.sampling_period(), run.settings.budget_share()) {
            (Some(every), _) => format!("one frame in {every}"),
            (None, Some(budget)) => format!("a budget of {:.1}%", 100.0 * budget),
            (None, None) => "off".into(),
        }
    }),
    ("Calibration", |run| run.calibration.method.key().into()),
    ("Pipeline statistics", |run| {
        on_or_off(run.pipelines.iter().any(|it| it.cost.counted_calls > 0))
    }),
    ("The end of a frame", |run| {
        Vec::from_iter(run.frames.ended_by.iter().map(|end| end.key())).join(" or ")
    }),
    ("The swapchain", |run| {
        let swapchain = run
            .devices_at_work()
            .find_map(|device| device.swapchain.as_ref());
        swapchain.map_or("none".into(), |it| {
            format!("{}x{} {}", it.width, it.height, it.present_mode)
        })
    }),
];

fn on_or_off(is_on: bool) -> String {
    if is_on { "on" } else { "off" }.into()
}

pub fn of(old: &Side, new: &Side) -> Vec<String> {
    let mut warnings = Vec::new();
    match (old.runs.len(), new.runs.len()) {
        (1, 1) => warnings.push(
            "With one run a side, nothing can be concluded: two runs of the very same thing differ too, and by how much is \
             unknown. The ratios have no intervals. `tickline bench` makes several runs."
                .into(),
        ),
        (old, new) if old.min(new) < FEW_RUNS => {
            warnings.push(format!("With so few runs ({old} and {new}), only large changes can be proven. Seven a side is a good number."));
        }
        _ => {}
    }
    let is_in_both = |run: &Report| new.runs.iter().any(|it| it.is_of_same_run(run));
    if old.runs.iter().any(is_in_both) {
        warnings.push(
            "The two sides have a run in common, which makes them look more alike than they are."
                .into(),
        );
    }
    for (aspect, of_run) in ASPECTS {
        let [of_old, of_new] =
            [old, new].map(|side| BTreeSet::from_iter(side.runs.iter().map(of_run)));
        if of_old.union(&of_new).count() > 1 {
            let [of_old, of_new] =
                [of_old, of_new].map(|values| Vec::from_iter(values).join(" and "));
            warnings.push(format!(
                "Measured differently. {aspect}: {of_old} in {}, {of_new} in {}.",
                old.name, new.name
            ));
        }
    }
    let flaws: [Flaw; 3] = [
        ("lost data", |run| may_have_lost_work(&run.losses)),
        ("ended without a complete capture", |run| !run.complete),
        ("had commands that could not be timed", |run| {
            run.untimed.iter().any(|it| !it.reason.is_by_request())
        }),
    ];
    for side in [old, new] {
        for (flaw, has_it) in flaws {
            let runs = side.runs.iter().filter(|run| has_it(run)).count() as u64;
            warnings.extend(
                (runs > 0)
                    .then(|| format!("{} of {} {flaw}.", counted(runs, "run", "runs"), side.name)),
            );
        }
        let replaced = side
            .runs
            .iter()
            .flat_map(|run| &run.pipelines)
            .filter(|it| it.is_altered());
        let replaced = BTreeSet::from_iter(replaced.map(|it| format!("\"{}\"", it.short_title())));
        if !replaced.is_empty() {
            warnings.push(format!(
                "In {}, --replace changed a shader of {}.",
                side.name,
                first_few(replaced.iter())
            ));
        }
        if side.drivers().len() > 1 {
            warnings.push(format!(
                "The runs of {} used more than one device or driver.",
                side.name
            ));
        }
    }
    if [old, new]
        .iter()
        .flat_map(|side| &side.runs)
        .flat_map(Report::devices_at_work)
        .any(|device| device.tiling)
    {
        warnings.push(
            "On a tiling GPU the times of graphics pipelines say little. Trust the passes.".into(),
        );
    }
    warnings
}
