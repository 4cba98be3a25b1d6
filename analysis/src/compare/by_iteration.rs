//! Restates runs whose frames are submits, so that an iteration stands where a frame did.

use super::Side;
use crate::report::Report;
use crate::rhythm::most_common;
use crate::units::counted;

/// Where some runs go by iteration, a run in which none or quite other ones were found has no figure
/// to hold against theirs. Returns the sides without such runs, and a warning for each that had any.
pub fn with_like_units(sides: [&Side; 2]) -> Result<([Side; 2], Vec<String>), String> {
    let submits = |run: &Report| Some(run.iterations.as_ref()?.submits);
    let usual_submits = |side: &Side| most_common(side.runs.iter().filter_map(submits));
    let is_kept = |side: &Side, run: &Report| {
        let both = submits(run).zip(usual_submits(side));
        both.is_some_and(|(own, usual)| 4 * own.abs_diff(usual) <= usual)
    };
    let mut warnings = Vec::new();
    for side in sides {
        let left_out = side.runs.iter().filter(|run| !is_kept(side, run)).count();
        if left_out == side.runs.len() {
            return Err(format!(
                "no iterations were found in {}, but in the other side. --iteration-at TITLE names a pipeline with which each begins",
                side.name
            ));
        }
        let runs = counted(left_out as u64, "run", "runs");
        warnings.extend((left_out > 0).then(|| {
            format!(
                "Left out, with no iterations like those of the others: {runs} of {}. --iteration-at TITLE gives all runs the same ones.",
                side.name
            )
        }));
    }
    if let [Some(old), Some(new)] = sides.map(usual_submits)
        && 4 * old.abs_diff(new) > old
    {
        warnings.push(format!(
            "An iteration has {old} submits in {} and {new} in {}, so the two may not be the same step. --iteration-at TITLE gives all runs the same ones.",
            sides[0].name, sides[1].name
        ));
    }
    let kept = sides.map(|side| {
        let is_kept = |run: &Report| is_kept(side, run);
        let mut kept = side.clone();
        kept.runs.retain(is_kept);
        if let Some(rounds) = &mut kept.rounds {
            let mut runs = side.runs.iter();
            rounds.numbers.retain(|_| runs.next().is_some_and(is_kept));
        }
        kept.runs = kept.runs.into_iter().map(restate).collect();
        kept
    });
    Ok((kept, warnings))
}

/// Single submits can be held against those of a side that is too short to have iterations.
pub fn has_iterations_as_unit(sides: [&Side; 2]) -> bool {
    let do_both_repeat = sides
        .iter()
        .all(|side| side.runs.iter().any(|run| run.iterations.is_some()));
    let runs = sides.iter().flat_map(|side| &side.runs);
    let mut iterations = runs.filter_map(Report::iterations_as_unit);
    iterations.any(|it| do_both_repeat || it.submits > 1)
}

fn restate(mut run: Report) -> Report {
    if let Some(iterations) = run.iterations_as_unit().cloned() {
        run.frames.interval = Some(iterations.interval);
        run.frames.gpu_time = iterations.gpu_time;
    }
    run
}
