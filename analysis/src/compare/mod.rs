//! Compares two sets of runs. `docs/comparing.md` explains the method.
//!
//! `subjects` gathers each pipeline, pass and label over a side's runs, and `matching` pairs them
//! across the sides. `statistics` judges the pairs' times, and `work` says whether they did the
//! same.

mod by_iteration;
mod comparison;
mod matching;
mod statistics;
mod subjects;
mod warnings;
mod work;

pub use comparison::*;

use crate::report::{Cost, Frames, Percentiles, Report};
use matching::Matches;
use std::collections::BTreeSet;
use subjects::Subject;

/// The chance of any false verdict of `slower` or `faster`, in three parts that stay under 5%
/// together.
const RISK_IN_FRAMES: f64 = 0.01;
const RISK_IN_PIPELINES: f64 = 0.02;
const RISK_IN_SCOPES: f64 = 0.01;

/// One capture for each run, and at least one.
pub struct Side {
    pub name: String,
    pub runs: Vec<Report>,
}

/// `margin` is the fraction within which two times count as the same.
pub fn compare(old: &Side, new: &Side, margin: f64) -> Result<Comparison, String> {
    if let Some(side) = [old, new]
        .into_iter()
        .find(|side| side.runs.iter().all(|run| run.frames.with_work == 0))
    {
        return Err(format!(
            "{} has no frame after start-up, which is never compared. If the program never presents, try --frame-by submit",
            side.name
        ));
    }
    let restated = by_iteration::restated(old, new);
    let [old, new] = restated
        .as_ref()
        .map_or([old, new], |sides| sides.each_ref());
    let is_same_program = old.programs() == new.programs();
    let pipelines = matching::pipelines([old, new].map(subjects::pipelines), is_same_program);
    let passes = matching::scopes([old, new].map(|side| subjects::scopes(side, |run| &run.passes)));
    let labels = matching::scopes([old, new].map(|side| subjects::scopes(side, |run| &run.labels)));
    // Any two programs may have a "Render pass 1920x1080". A side without pipelines was captured at
    // a low level.
    let shares_scopes = !(passes.pairs.is_empty() && labels.pairs.is_empty());
    let has_pipelines = [old, new]
        .iter()
        .all(|side| side.runs.iter().any(|run| !run.pipelines.is_empty()));
    if pipelines.pairs.is_empty() && !(is_same_program && (shares_scopes || !has_pipelines)) {
        let [old_programs, new_programs] =
            [old, new].map(|side| Vec::from_iter(side.programs()).join(" and "));
        let (old, new) = (&old.name, &new.name);
        return Err(format!(
            "{old} ({old_programs}) and {new} ({new_programs}) have no pipeline in common"
        ));
    }

    let frames = |figure: fn(&Frames) -> Option<Percentiles>| {
        [old, new].map(|side| {
            Vec::from_iter(
                side.runs
                    .iter()
                    .map(|run| Some(figure(&run.frames)?.median_ns)),
            )
        })
    };
    let [frame, frame_interval] = [frames(|it| it.gpu_time), frames(|it| it.interval)]
        .map(|times| statistics::judge(&[times], RISK_IN_FRAMES / 2.0, margin).remove(0));
    let mut comparison = Comparison {
        schema_version: crate::report::SCHEMA_VERSION,
        old: old.describe(),
        new: new.describe(),
        margin,
        unit: if restated.is_some() {
            "iteration"
        } else {
            "frame"
        },
        warnings: warnings::of(old, new),
        frame: Change {
            same_work: work::of_frames(old, new),
            ..frame
        },
        frame_interval,
        pipelines: changes(&pipelines, RISK_IN_PIPELINES, margin),
        passes: changes(&passes, RISK_IN_SCOPES / 2.0, margin),
        labels: changes(&labels, RISK_IN_SCOPES / 2.0, margin),
        only_old: Vec::new(),
        only_new: Vec::new(),
    };
    if has_pipelines
        && pipelines
            .pairs
            .iter()
            .all(|(_, matched_by)| *matched_by == MatchedBy::Place)
    {
        let doubt = "No pipeline has the same shaders or name on both sides. Are these runs of the same work at all?";
        comparison.warnings.insert(0, doubt.into());
    }
    for (side, list) in [&mut comparison.only_old, &mut comparison.only_new]
        .into_iter()
        .enumerate()
    {
        for (kind, matches) in [
            ("pipeline", &pipelines),
            ("pass", &passes),
            ("label", &labels),
        ] {
            list.extend(
                matches.unmatched[side]
                    .iter()
                    .map(|subject| subject.alone(kind)),
            );
        }
        list.sort_by_key(|alone| std::cmp::Reverse(alone.frame_ns));
    }
    Ok(comparison)
}

/// The greatest effect on the frame comes first.
fn changes(matches: &Matches<'_>, risk: f64, margin: f64) -> Vec<Match> {
    let times = |subject: &Subject<'_>| subject.each_run(|cost, _| steady_ns(cost));
    let times: Vec<_> = matches
        .pairs
        .iter()
        .map(|(pair, _)| pair.each_ref().map(times))
        .collect();
    let describe =
        |(([old, new], matched_by), change): (&([Subject<'_>; 2], MatchedBy), Change)| Match {
            id: old.pipeline().map(|pipeline| pipeline.id.clone()),
            new_id: new.pipeline().map(|pipeline| pipeline.id.clone()),
            name: if old.is_named() { old.name } else { new.name }.into(),
            title: std::cmp::min_by_key(old.best_title(), new.best_title(), |it| it.0)
                .1
                .into(),
            place: old.place.into(),
            matched_by: *matched_by,
            change: Change {
                effect_ns: old
                    .frame_ns()
                    .zip(new.frame_ns())
                    .map(|(old, new)| (new as f64 - old as f64) as i64),
                same_work: work::is_same(old, new),
                ..change
            },
            work: work::figures(old, new),
            compile_ns: old.pipeline().map(|_| Both {
                old: old.compile_ns(),
                new: new.compile_ns(),
            }),
            shader_statistics: work::shader_statistics(old, new),
        };
    let mut changes: Vec<_> = matches
        .pairs
        .iter()
        .zip(statistics::judge(&times, risk, margin))
        .map(describe)
        .collect();
    changes
        .sort_by_key(|matched| std::cmp::Reverse(matched.change.effect_ns.map(i64::unsigned_abs)));
    changes
}

fn steady_ns(cost: &Cost) -> Option<u64> {
    cost.median_frame_ns.filter(|_| !cost.only_at_startup)
}

impl Side {
    fn programs(&self) -> BTreeSet<&str> {
        self.runs.iter().map(|run| run.program.as_str()).collect()
    }

    fn drivers(&self) -> BTreeSet<String> {
        let devices = self.runs.iter().flat_map(Report::devices_at_work);
        devices
            .map(|device| format!("{}, {}", device.name, device.driver()))
            .collect()
    }

    fn describe(&self) -> SideReport {
        SideReport {
            name: self.name.clone(),
            runs: self.runs.len(),
            programs: self.programs().into_iter().map(Into::into).collect(),
            drivers: self.drivers().into_iter().collect(),
        }
    }
}
