//! GPU work that grew, held against the frames nearby in the same phase.

use super::{Cause, median, usually};
use crate::findings::Facts;
use crate::findings::long_frames::LongFrame;
use crate::report::{HitchCause, PipelineReport};
use crate::sentence::{Sentence, Target, sentence};
use crate::tallies::rows::{FrameRow, pipeline_bit};
use crate::units::{counted, duration};
use tickline_capture::model::Interval;

/// A cause, and how much longer it took than it usually does.
type Grown = (u64, Cause);

pub fn grown_work(facts: &Facts<'_>, frame: &LongFrame<'_>) -> Option<Cause> {
    let least_ns = frame.excess_ns() / 2;
    // Work that grew explains a frame only for as long as it ran during that.
    let ns_meanwhile = |row: &FrameRow<'_>| {
        let during = row
            .batches
            .iter()
            .filter_map(|batch| batch.time()?.overlap(frame.time));
        during
            .map(Interval::duration_ns)
            .fold(0, u64::saturating_add)
    };
    let rows = frame
        .in_flight(facts)
        .filter(|row| ns_meanwhile(row) >= least_ns);
    let kinds = [first_calls, pass, pipeline, super::uploads::grown, whole];
    kinds.into_iter().find_map(|kind| {
        let grown = rows.clone().filter_map(|row| kind(facts, frame, &row));
        let (growth_ns, cause) = grown.max_by_key(|&(growth_ns, _)| growth_ns)?;
        (growth_ns >= least_ns).then_some(cause)
    })
}

/// The passes around such calls have grown too, but say less. A pipeline that never runs again has
/// no other call to be slower than, and is what grew all the same.
fn first_calls(facts: &Facts<'_>, frame: &LongFrame<'_>, row: &FrameRow<'_>) -> Option<Grown> {
    let in_row = facts
        .pipelines
        .iter()
        .filter(|it| (row.index..=row.last).contains(&it.first_frame));
    let slow = in_row.filter_map(|it| {
        let lone_ns = it
            .first_call_ns
            .filter(|&ns| it.cost.calls <= 2 && ns > frame.typical_ns);
        Some((it.cost.slow_first_call_ns.or(lone_ns)?, it))
    });
    let (longest_ns, longest) = slow.clone().max_by_key(|&(ns, _)| ns)?;
    let (calls, all_ns) = slow.fold((0, 0), |(calls, all_ns), (ns, _)| {
        (calls + 1, ns.saturating_add(all_ns))
    });
    let mut remark = String::from(" in its first call");
    if calls > 1 {
        let others = counted(calls - 1, "other first call", "other first calls");
        remark += &format!(", and {others} took {}", duration(all_ns - longest_ns));
    }
    Some((
        all_ns,
        pipeline_took(facts, longest, row, longest_ns, &remark),
    ))
}

fn pass(facts: &Facts<'_>, frame: &LongFrame<'_>, row: &FrameRow<'_>) -> Option<Grown> {
    let long = row
        .pass_times()
        .into_iter()
        .filter(|&(_, ns)| ns >= frame.excess_ns() / 2);
    let with_usual = long.map(|(scope, ns)| {
        let of_pass =
            |(row, _): (FrameRow<'_>, _)| row.pass_times().get(&scope).copied().unwrap_or(0);
        (
            scope,
            ns,
            median(frame.neighbours(facts, row.index).map(of_pass)),
        )
    });
    let (scope, ns, usual_ns) =
        with_usual.max_by_key(|&(_, ns, usual_ns)| ns.saturating_sub(usual_ns))?;
    let pass = &facts.scope_reports[scope as usize];
    let what = sentence!(
        "pass \"{}\"",
        Sentence::link(pass.title(), Target::Scope(pass.key(true)))
    );
    let cause = Cause {
        subject: Some(pass.name.clone()),
        ..took(facts, HitchCause::Pass, what, row, ns, &usually(usual_ns))
    };
    Some((ns.saturating_sub(usual_ns), cause))
}

/// Only each frame's costliest pipeline is known, and that bounds what the others took.
fn pipeline(facts: &Facts<'_>, frame: &LongFrame<'_>, row: &FrameRow<'_>) -> Option<Grown> {
    let (number, ns) = row.costliest()?;
    let pipeline = facts.pipelines.get(number as usize)?;
    let others = frame
        .neighbours(facts, row.index)
        .map(|(row, _)| row.costliest());
    let neighbours = frame.neighbours(facts, row.index);
    let may_have_run = neighbours
        .clone()
        .filter(|(row, _)| row.pipelines() & pipeline_bit(number) != 0);
    let bound_ns = match 2 * may_have_run.count() < neighbours.count() {
        true => 0,
        false => median(others.clone().map(|it| it.map_or(0, |(_, ns)| ns))),
    };
    let where_costliest = others
        .flatten()
        .filter(|&(other, _)| other == number)
        .count();
    let is_usually_costliest = 2 * where_costliest > frame.neighbours(facts, row.index).count();
    let mut remark = match bound_ns {
        1.. if !is_usually_costliest => format!(" (usually at most {})", duration(bound_ns)),
        _ => usually(bound_ns),
    };
    if row.last > row.index {
        remark.insert_str(0, &format!(" in one {}", facts.terms.numbered()));
    }
    Some((
        ns.saturating_sub(bound_ns),
        pipeline_took(facts, pipeline, row, ns, &remark),
    ))
}

fn pipeline_took(
    facts: &Facts<'_>,
    pipeline: &PipelineReport,
    row: &FrameRow<'_>,
    ns: u64,
    remark: &str,
) -> Cause {
    let what = sentence!("pipeline \"{}\"", pipeline.link());
    Cause {
        subject: Some(pipeline.name.clone()),
        pipeline_id: Some(pipeline.id.clone()),
        ..took(facts, HitchCause::Pipeline, what, row, ns, remark)
    }
}

fn whole(facts: &Facts<'_>, frame: &LongFrame<'_>, row: &FrameRow<'_>) -> Option<Grown> {
    let ns = row.gpu_ns()?;
    let usual_ns = median(
        frame
            .neighbours(facts, row.index)
            .filter_map(|(row, _)| row.gpu_ns()),
    );
    let cause = took(
        facts,
        HitchCause::Gpu,
        "the GPU's work".into(),
        row,
        ns,
        &usually(usual_ns),
    );
    Some((ns.saturating_sub(usual_ns), cause))
}

fn took(
    facts: &Facts<'_>,
    kind: HitchCause,
    what: Sentence,
    row: &FrameRow<'_>,
    ns: u64,
    remark: &str,
) -> Cause {
    let whose = facts.terms.frames([row.index, row.last]);
    Cause {
        gpu_frame: Some(row.index),
        ..Cause::new(
            kind,
            sentence!("{} of {} took {}{}", what, whose, duration(ns), remark),
        )
    }
}
