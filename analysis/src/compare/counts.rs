//! Compares the work of two captures that were made with `--counts=all`. Counts have no noise, so one
//! run a side decides.

use super::subjects::{self, Subject};
use super::{
    Both, Change, Comparison, GrownLine, Match, MatchedBy, Measure, Side, Verdict, matching,
};
use crate::heat::{Heat, HotCode};
use crate::report::{PipelineReport, Report, SCHEMA_VERSION};
use crate::shader_work::ShaderWork;
use crate::units::first_few;
use std::collections::{BTreeMap, BTreeSet};
use tickline_capture::model::may_have_lost_work;

/// Sums that were scaled to a frame differ by their rounding.
const EXACT: f64 = 1e-9;
/// A kind of work that is less of a row than this has no ratio of its own.
const LEAST_SHARE_OF_A_KIND: f64 = 0.01;
const MOST_GROWN_LINES: usize = 5;

pub fn compare(old: &Side, new: &Side, margin: f64) -> Result<Comparison, String> {
    let sides = [old, new];
    if let Some(side) = sides
        .iter()
        .find(|side| side.runs.iter().any(|run| !run.settings.counts_all()))
    {
        return Err(format!(
            "a capture with --counts=all has no times, and {} has one without. Capture both sides in the same way",
            side.name
        ));
    }
    let runs = sides.map(|side| &side.runs[0]);
    if let Some((side, _)) = sides
        .iter()
        .zip(runs)
        .find(|(_, run)| run.pipelines.iter().all(|it| it.counts.is_none()))
    {
        return Err(format!(
            "nothing was counted in {}. `tickline report` says why",
            side.name
        ));
    }
    let [old_has_frames, new_has_frames] = runs.map(|run| run.account.usual_count > 0);
    if old_has_frames != new_has_frames {
        return Err(format!(
            "only one of {} and {} repeats its work, so they have no step in common",
            old.name, new.name
        ));
    }
    let matches = matching::pipelines(
        sides.map(subjects::pipelines),
        old.programs() == new.programs(),
    );
    let mut pipelines = Vec::from_iter(
        matches
            .pairs
            .iter()
            .filter_map(|(pair, matched_by)| of_pair(pair, *matched_by)),
    );
    let growth = |it: &Match| (it.work["operations"].new - it.work["operations"].old).abs();
    pipelines.sort_by(|one, other| growth(other).total_cmp(&growth(one)));
    let frames = runs.map(|run| run.pipelines.iter().filter_map(usual_work).sum());
    let [only_old, only_new] = matches
        .unmatched
        .each_ref()
        .map(|all| Vec::from_iter(all.iter().map(|it| it.alone("pipeline"))));
    Ok(Comparison {
        schema_version: SCHEMA_VERSION,
        old: old.describe(),
        new: new.describe(),
        margin,
        unit: if old_has_frames {
            runs[0].account.terms.one()
        } else {
            "run"
        },
        measure: Measure::Work,
        paired: false,
        warnings: warnings(sides, runs),
        frame: change(frames),
        frame_interval: Change::default(),
        frame_work: figures(frames),
        phases: Vec::new(),
        breakdown: Vec::new(),
        pipelines,
        passes: Vec::new(),
        labels: Vec::new(),
        memory: Vec::new(),
        only_old,
        only_new,
    })
}

fn usual_work(pipeline: &PipelineReport) -> Option<ShaderWork> {
    Some(pipeline.counts.as_ref()?.usual)
}

fn of_pair([old, new]: &[Subject<'_>; 2], matched_by: MatchedBy) -> Option<Match> {
    let reports = [old.pipeline()?, new.pipeline()?];
    let work = [usual_work(reports[0])?, usual_work(reports[1])?];
    work.iter().any(|it| it.operations() > 0.0).then(|| Match {
        id: Some(reports[0].id.clone()),
        new_id: Some(reports[1].id.clone()),
        name: new.name.into(),
        title: new.best_title().1.into(),
        place: new.place.into(),
        matched_by,
        change: change(work),
        work: figures(work),
        compile_ns: None,
        first_call_ns: None,
        shader_statistics: Vec::new(),
        lines: Vec::new(),
    })
}

fn figures([old, new]: [ShaderWork; 2]) -> BTreeMap<&'static str, Both<f64>> {
    let both = |figure: fn(&ShaderWork) -> f64| Both {
        old: figure(&old),
        new: figure(&new),
    };
    BTreeMap::from([
        ("operations", both(ShaderWork::operations)),
        ("invocations", both(|it| it.invocations)),
        ("flops", both(|it| it.flops)),
        ("integer_ops", both(|it| it.integer_ops)),
        ("bytes_loaded", both(|it| it.bytes_loaded)),
        ("bytes_stored", both(|it| it.bytes_stored)),
        ("shared_bytes", both(|it| it.shared_bytes)),
        ("samples", both(|it| it.samples)),
        ("atomics", both(ShaderWork::atomics)),
    ])
}

/// The ratio is that of all the work, or of the kind that has grown most. Twice the samples must not
/// hide behind the same arithmetic.
fn change([old, new]: [ShaderWork; 2]) -> Change {
    let kinds: [fn(&ShaderWork) -> f64; 4] = [
        ShaderWork::arithmetic,
        |it| it.needed_bytes() / 4.0,
        |it| it.samples,
        ShaderWork::atomics,
    ];
    let notable = kinds
        .iter()
        .filter(|kind| kind(&old) > 0.0 && kind(&new) >= LEAST_SHARE_OF_A_KIND * new.operations());
    let grown = notable
        .map(|kind| kind(&new) / kind(&old))
        .filter(|&ratio| ratio > 1.0 + EXACT);
    let ratio = grown.fold(new.operations() / old.operations().max(1.0), f64::max);
    let is_same = (ratio - 1.0).abs() <= EXACT;
    let exact = Some(if is_same { 1.0 } else { ratio });
    Change {
        ratio: exact,
        low: exact,
        high: exact,
        verdict_low: exact,
        verdict_high: exact,
        verdict: match ratio > 1.0 {
            _ if is_same => Verdict::Same,
            true => Verdict::Slower,
            false => Verdict::Faster,
        },
        same_work: Some(is_same),
        ..Change::default()
    }
}

fn warnings(sides: [&Side; 2], runs: [&Report; 2]) -> Vec<String> {
    let mut warnings = Vec::new();
    for (side, run) in sides.into_iter().zip(runs) {
        let name = &side.name;
        let uncounted = Vec::from_iter(
            run.pipelines
                .iter()
                .filter(|it| it.counts.is_none())
                .map(|it| format!("\"{}\"", it.short_title())),
        );
        if !uncounted.is_empty() {
            warnings.push(format!(
                "The work of {} is left out, since it was not counted in {name}.",
                first_few(uncounted.iter())
            ));
        }
        if !run.complete || may_have_lost_work(&run.losses) {
            warnings.push(format!("The capture of {name} is not whole."));
        }
        if side.runs.len() > 1 {
            warnings.push(format!(
                "Counts need only one run a side, so this goes by the first of {name}."
            ));
        }
    }
    let [old_sizes, new_sizes] = runs.map(|run| {
        BTreeSet::from_iter(
            run.pipelines
                .iter()
                .filter_map(|it| it.counts.as_ref()?.subgroup_size),
        )
    });
    if old_sizes != new_sizes {
        warnings.push("The sides have subgroups of different sizes, so a shader that uses subgroups may do other work.".into());
    }
    warnings
}

/// Returns the lines of a pipeline that have grown most. `work` has its operations in a frame.
///
/// An edit moves lines, and has the decompiler number all its variables anew. So lines are matched by
/// their text without those numbers.
pub fn grown_lines(heats: [&Heat; 2], work: Both<f64>) -> Vec<GrownLine> {
    let [old, new] = [(heats[0], work.old), (heats[1], work.new)].map(|(heat, in_frame)| {
        let scale = in_frame
            / heat
                .lines
                .iter()
                .map(|it| it.work.operations())
                .sum::<f64>()
                .max(1.0);
        let mut by_text = BTreeMap::<_, (&HotCode, [f64; 2])>::new();
        for line in &heat.lines {
            let text = if line.text.is_empty() {
                line.place()
            } else {
                without_generated_numbers(&line.text)
            };
            let (_, sums) = by_text
                .entry((&line.stage, text))
                .or_insert((line, [0.0; 2]));
            sums[0] += scale * line.executions as f64;
            sums[1] += scale * line.work.operations();
        }
        by_text
    });
    let mut lines = Vec::from_iter(new.iter().map(|(key, (line, after))| {
        let before = old.get(key).map_or([0.0; 2], |it| it.1);
        let [executions, operations] = [0, 1].map(|at| Both {
            old: before[at],
            new: after[at],
        });
        GrownLine {
            place: line.place(),
            line: line.line,
            text: line.text.clone(),
            executions,
            operations,
        }
    }));
    let growth = |it: &GrownLine| it.operations.new - it.operations.old;
    lines.sort_by(|one, other| growth(other).total_cmp(&growth(one)));
    let least = lines.first().map_or(0.0, growth) * LEAST_SHARE_OF_A_KIND;
    lines.retain(|it| growth(it) > least.max(EXACT * work.new));
    lines.truncate(MOST_GROWN_LINES);
    lines
}

/// The decompiler names a value `_123`.
fn without_generated_numbers(text: &str) -> String {
    let mut pieces = text.split('_');
    let first = pieces.next().unwrap_or_default();
    Vec::from_iter(
        [first]
            .into_iter()
            .chain(pieces.map(|it| it.trim_start_matches(|it: char| it.is_ascii_digit()))),
    )
    .join("_")
}
