//! GPU work that grew, held against the frames nearby in the same phase.

use super::{Cause, median, usually};
use crate::findings::long_frames::LongFrame;
use crate::findings::{Facts, Unit};
use crate::report::HitchCause;
use crate::tallies::rows::FrameRow;
use crate::units::duration;
use tickline_capture::model::Interval;

/// A cause, and how much longer it took than it usually does.
type Grown = (u64, Cause);

pub fn grown_work(facts: &Facts<'_>, frame: &LongFrame<'_>) -> Option<Cause> {
    let least_ns = frame.excess_ns() / 2;
    let ran_meanwhile = |row: &FrameRow<'_>| {
        let during = row
            .batches
            .iter()
            .filter_map(|batch| batch.time()?.overlap(frame.time));
        during
            .map(Interval::duration_ns)
            .fold(0, u64::saturating_add)
            >= frame.excess_ns() / 3
    };
    let rows = frame.in_flight(facts).filter(ran_meanwhile);
    let kinds = [pass, pipeline, whole];
    kinds.into_iter().find_map(|kind| {
        let grown = rows.clone().filter_map(|row| kind(facts, frame, &row));
        let (growth_ns, cause) = grown.max_by_key(|&(growth_ns, _)| growth_ns)?;
        (growth_ns >= least_ns).then_some(cause)
    })
}

fn pass(facts: &Facts<'_>, frame: &LongFrame<'_>, row: &FrameRow<'_>) -> Option<Grown> {
    let long = row
        .pass_times()
        .into_iter()
        .filter(|&(_, ns)| ns >= frame.excess_ns() / 2);
    let with_usual = long.map(|(scope, ns)| {
        let of_pass = |(row, _): (FrameRow<'_>, _)| {
            let passes = row.passes.iter().filter(|pass| pass.scope == scope);
            passes.map(|pass| pass.gpu_ns).fold(0, u64::saturating_add)
        };
        (scope, ns, median(frame.neighbours(row.index).map(of_pass)))
    });
    let (scope, ns, usual_ns) =
        with_usual.max_by_key(|&(_, ns, usual_ns)| ns.saturating_sub(usual_ns))?;
    let pass = &facts.scope_reports[scope as usize];
    let what = format!("pass \"{}\"", pass.title());
    let cause = Cause {
        subject: Some(pass.name.clone()),
        ..took(facts, HitchCause::Pass, &what, row, ns, &usually(usual_ns))
    };
    Some((ns.saturating_sub(usual_ns), cause))
}

/// Only each frame's costliest pipeline is known, and that bounds what the others took.
fn pipeline(facts: &Facts<'_>, frame: &LongFrame<'_>, row: &FrameRow<'_>) -> Option<Grown> {
    let (number, ns) = row.costliest()?;
    let pipeline = facts.pipelines.get(number as usize)?;
    let others = frame.neighbours(row.index).map(|(row, _)| row.costliest());
    let bound_ns = median(others.clone().map(|it| it.map_or(0, |(_, ns)| ns)));
    let where_costliest = others
        .flatten()
        .filter(|&(other, _)| other == number)
        .count();
    let is_usually_costliest = 2 * where_costliest > frame.neighbours(row.index).count();
    let is_first_call = pipeline.cost.slow_first_call_ns.is_some()
        && (row.index..=row.last).contains(&pipeline.first_frame);
    let mut remark = match bound_ns {
        _ if is_first_call => ", with its first call".into(),
        1.. if !is_usually_costliest => format!(" (usually at most {})", duration(bound_ns)),
        _ => usually(bound_ns),
    };
    if facts.unit == Unit::Iteration {
        remark.insert_str(0, " in one submit");
    }
    let what = format!("pipeline \"{}\"", pipeline.short_title());
    let cause = Cause {
        subject: Some(pipeline.name.clone()),
        pipeline_id: Some(pipeline.id.clone()),
        ..took(facts, HitchCause::Pipeline, &what, row, ns, &remark)
    };
    Some((ns.saturating_sub(bound_ns), cause))
}

fn whole(facts: &Facts<'_>, frame: &LongFrame<'_>, row: &FrameRow<'_>) -> Option<Grown> {
    let ns = row.gpu_ns()?;
    let usual_ns = median(
        frame
            .neighbours(row.index)
            .filter_map(|(row, _)| row.gpu_ns()),
    );
    let cause = took(
        facts,
        HitchCause::Gpu,
        "the GPU's work",
        row,
        ns,
        &usually(usual_ns),
    );
    Some((ns.saturating_sub(usual_ns), cause))
}

fn took(
    facts: &Facts<'_>,
    kind: HitchCause,
    what: &str,
    row: &FrameRow<'_>,
    ns: u64,
    remark: &str,
) -> Cause {
    let whose = match facts.unit {
        Unit::Iteration => format!("frames {} to {}", row.index, row.last),
        Unit::Frame | Unit::Submit => format!("frame {}", row.index),
    };
    Cause {
        gpu_frame: Some(row.index),
        ..Cause::new(
            kind,
            format!("{what} of {whose} took {}{remark}", duration(ns)),
        )
    }
}
