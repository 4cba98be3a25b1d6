//! Restates runs whose frames are submits, so that an iteration stands where a frame did.

use super::Side;
use crate::report::Report;
use crate::units::counted;

/// Where some runs have iterations of several submits, a run in which none were found has no figure
/// to hold against theirs. Returns the sides without such runs, and a warning for each that had any.
pub fn with_like_units(sides: [&Side; 2]) -> Result<([Side; 2], Vec<String>), String> {
    let is_kept = |run: &Report| run.iterations.is_some();
    let mut warnings = Vec::new();
    for side in sides {
        let left_out = side.runs.iter().filter(|run| !is_kept(run)).count();
        if left_out == side.runs.len() {
            return Err(format!(
                "{} has no iterations, and the other side's have several submits each",
                side.name
            ));
        }
        let runs = counted(left_out as u64, "run", "runs");
        warnings.extend((left_out > 0).then(|| {
            format!(
                "Left out, since no iterations were found there: {runs} of {}.",
                side.name
            )
        }));
    }
    let kept = sides.map(|side| {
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

pub fn has_long_iterations(sides: [&Side; 2]) -> bool {
    sides
        .iter()
        .flat_map(|side| &side.runs)
        .any(|run| run.long_iterations().is_some())
}

fn restate(mut run: Report) -> Report {
    if let Some(iterations) = run.long_iterations().cloned() {
        run.frames.interval = Some(iterations.interval);
        run.frames.gpu_time = iterations.gpu_time;
    }
    run
}
