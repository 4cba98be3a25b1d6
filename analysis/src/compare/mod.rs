//! Compares two sets of runs. `docs/comparing.md` explains the method.
//!
//! `subjects` gathers each pipeline, pass and label over a side's runs, and `matching` pairs them
//! across the sides. `statistics` judges the pairs' times, and `work` says whether they did the
//! same.

mod breakdown;
mod by_iteration;
mod comparison;
mod counts;
mod gpu_state;
mod matching;
mod memory;
mod noise;
mod phases;
mod rounds;
mod statistics;
mod subjects;
mod warnings;
mod work;

pub use comparison::*;
pub use counts::grown_lines;
pub use rounds::{Plan, Rounds};
pub(crate) use work::differs;

use crate::report::{AccountReport, Frames, Percentiles, Report, Unit};
use matching::Matches;
use statistics::{Measured, Test};
use std::collections::BTreeSet;
use subjects::Subject;

/// The chance of any false verdict of `slower` or `faster`, in three parts that stay under 5%
/// together.
const RISK_IN_FRAMES: f64 = 0.01;
const RISK_IN_PIPELINES: f64 = 0.02;
const RISK_IN_SCOPES: f64 = 0.01;

/// One capture for each run, and at least one.
#[derive(Clone)]
pub struct Side {
    pub name: String,
    pub runs: Vec<Report>,
    /// This is there if `bench` made them.
    pub rounds: Option<Rounds>,
    /// This is where the caller finds the code of the first run.
    pub first_capture: Option<std::path::PathBuf>,
}

/// `margin` is the fraction within which two times count as the same.
pub fn compare(old: &Side, new: &Side, margin: f64) -> Result<Comparison, String> {
    if old
        .runs
        .iter()
        .chain(&new.runs)
        .any(|run| run.settings.counts_all())
    {
        return counts::compare(old, new, margin);
    }
    if let Some(side) = [old, new]
        .into_iter()
        .find(|side| side.runs.iter().all(|run| run.frames.with_work == 0))
    {
        return Err(format!(
            "{} has no frame after start-up, which is never compared. If the program never presents, try --frame-by submit",
            side.name
        ));
    }
    let share_of_risk = rounds::share_of_risk(old, new);
    let mut warnings = warnings::of(old, new);
    let is_by_iteration = by_iteration::has_iterations_as_unit([old, new]);
    let restated = is_by_iteration
        .then(|| by_iteration::with_like_units([old, new]))
        .transpose()?;
    warnings.extend(restated.iter().flat_map(|(_, warnings)| warnings.clone()));
    let [old, new] = restated
        .as_ref()
        .map_or([old, new], |(sides, _)| sides.each_ref());
    warnings.extend(gpu_state::warnings(old, new));
    let paired = rounds::pair(old, new);
    warnings.extend(paired.iter().flat_map(|(_, _, warnings)| warnings.clone()));
    let [old, new] = paired
        .as_ref()
        .map_or([old, new], |(sides, ..)| sides.each_ref());
    let test = |risk| Test {
        risk,
        share_of_risk,
        margin,
        pairing: paired.as_ref().map(|(_, pairing, _)| pairing),
    };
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
        let old = &old.name;
        let new = &new.name;
        return Err(format!(
            "{old} ({old_programs}) and {new} ({new_programs}) have no pipeline in common"
        ));
    }

    // The median of all submits may be an upload's.
    let mut runs = old.runs.iter().chain(&new.runs);
    let is_by_submit = runs.any(|run| run.account.terms.unit == Unit::Submit);
    let has_phases = !is_by_submit && phases::has_several([old, new]);
    let phases = if has_phases {
        phases::common([old, new], &pipelines)
    } else {
        Vec::new()
    };
    if has_phases && phases.is_empty() {
        warnings.push("The runs' phases differ too much to be paired, so the frame's figures are of each run's main phase, and may be of different scenes.".into());
    }
    let of_frame = |of_all: fn(&Frames) -> Option<Percentiles>,
                    of_usual: fn(&AccountReport) -> Option<u64>,
                    of_phase: phases::Figure| {
        let of_run = |run: &Report| {
            let usual_ns = of_usual(&run.account).filter(|_| has_phases || is_by_submit);
            usual_ns.or(of_all(&run.frames).map(|it| it.median_ns))
        };
        let times = match phases[..] {
            [] => [old, new].map(|side| side.runs.iter().map(of_run).collect()),
            _ => phases::mixed(&phases, of_phase),
        };
        statistics::judge(
            &[Measured {
                times,
                frequency: 1.0,
            }],
            test(RISK_IN_FRAMES / 2.0),
        )
        .remove(0)
    };
    let frame = of_frame(|it| it.gpu_time, |it| it.median_gpu_ns, |it| it.gpu_time);
    let frame_interval = of_frame(
        |it| it.interval,
        |it| it.median_interval_ns,
        |it| Some(it.interval),
    );
    let of_phases = Vec::from_iter(phases.iter().map(|it| Measured {
        times: it.times(|phase| phase.gpu_time),
        frequency: it.weight,
    }));
    let of_phases = statistics::judge(&of_phases, test(RISK_IN_SCOPES / 3.0))
        .into_iter()
        .zip(&phases);
    let of_phases = of_phases.map(|(change, it)| PhaseChange {
        title: it.title.into(),
        share_of_frames: it.weight,
        change,
    });
    let of_pipelines = changes(&pipelines, test(RISK_IN_PIPELINES));
    let mut comparison = Comparison {
        schema_version: crate::report::SCHEMA_VERSION,
        old: old.describe(),
        new: new.describe(),
        margin,
        unit: if is_by_iteration {
            "iteration"
        } else {
            old.runs[0].account.terms.one()
        },
        measure: Measure::Time,
        frame_work: Default::default(),
        paired: paired.is_some(),
        warnings,
        frame: Change {
            same_work: work::of_frames(old, new),
            ..frame
        },
        frame_interval,
        phases: of_phases.collect(),
        breakdown: breakdown::Trees::new([old, new], &of_pipelines, test(RISK_IN_SCOPES))
            .difference(),
        pipelines: of_pipelines,
        passes: changes(&passes, test(RISK_IN_SCOPES / 3.0)),
        labels: changes(&labels, test(RISK_IN_SCOPES / 3.0)),
        memory: memory::differences(old, new),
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
fn changes(matches: &Matches<'_>, test: Test<'_>) -> Vec<Match> {
    let measured = |([old, new], _): &([Subject<'_>; 2], MatchedBy)| Measured {
        times: [old.steady_times(), new.steady_times()],
        frequency: old.frequency().midpoint(new.frequency()),
    };
    let times = Vec::from_iter(matches.pairs.iter().map(measured));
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
                same_work: work::is_same(old, new),
                ..change
            },
            work: work::figures(old, new),
            compile_ns: old.pipeline().map(|_| Both {
                old: old.compile_ns(),
                new: new.compile_ns(),
            }),
            first_call_ns: Some(Both {
                old: old.first_call_ns(),
                new: new.first_call_ns(),
            })
            .filter(|_| old.has_notable_first_call() || new.has_notable_first_call()),
            shader_statistics: work::shader_statistics(old, new),
            lines: Vec::new(),
        };
    let mut changes: Vec<_> = matches
        .pairs
        .iter()
        .zip(statistics::judge(&times, test))
        .map(describe)
        .collect();
    changes
        .sort_by_key(|matched| std::cmp::Reverse(matched.change.effect_ns.map(i64::unsigned_abs)));
    changes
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
            gpu_state: gpu_state::of_side(self),
        }
    }
}
