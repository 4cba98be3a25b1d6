//! Vulkan calls that a frame waited for.

use super::{Cause, median, usually};
use crate::findings::long_frames::LongFrame;
use crate::findings::{Facts, doing};
use crate::report::HitchCause;
use crate::tallies::intervals::{Times, join_overlaps};
use crate::units::duration;
use tickline_capture::model::{CpuActivity, Interval};

/// Returns each kind of call's time in the frame, where that is at least `least_ns`, and its usual
/// time.
fn call_times(
    facts: &Facts<'_>,
    frame: &LongFrame<'_>,
    least_ns: u64,
) -> Vec<(CpuActivity, u64, u64)> {
    let of_kind = |&(activity, times): &(CpuActivity, Times<'_>)| {
        let own = own_calls(times, frame.time, frame.typical_ns);
        let ns: u64 = own.map(Interval::duration_ns).sum();
        let counts = activity != CpuActivity::CreatePipelines && ns >= least_ns;
        counts.then(|| (activity, ns, usual_ns(facts, frame, activity)))
    };
    facts.calls.times.iter().filter_map(of_kind).collect()
}

/// The time did not go outside Vulkan then, although no one call has enough of it.
pub fn several_calls(facts: &Facts<'_>, frame: &LongFrame<'_>) -> Option<Cause> {
    let least_ns = frame.excess_ns() / 10;
    let mut grown = call_times(facts, frame, least_ns);
    grown.retain(|&(_, ns, usual_ns)| ns.saturating_sub(usual_ns) >= least_ns);
    let growth_ns = grown
        .iter()
        .map(|&(_, ns, usual_ns)| ns - usual_ns)
        .fold(0, u64::saturating_add);
    let describe = |&(activity, ns, usual_ns): &(CpuActivity, u64, u64)| {
        format!(
            "{} took {}{}",
            activity.key(),
            duration(ns),
            usually(usual_ns)
        )
    };
    let explanation = format!(
        "several calls grew: {}",
        Vec::from_iter(grown.iter().map(describe)).join(", ")
    );
    (growth_ns >= frame.excess_ns() / 2).then(|| Cause::new(HitchCause::Call, explanation))
}

/// Whether most of the extra time lies outside all traced calls.
pub fn is_outside(facts: &Facts<'_>, frame: &LongFrame<'_>) -> bool {
    let outside_ns = |time: Interval| {
        let calls = facts.calls.times.iter();
        let own = calls.flat_map(|&(_, times)| own_calls(times, time, frame.typical_ns));
        let mut own = Vec::from_iter(own);
        join_overlaps(&mut own);
        time.duration_ns() - Times(&own).total_ns()
    };
    let usual_ns = median(
        frame
            .neighbours(facts, frame.index)
            .map(|(_, time)| outside_ns(time)),
    );
    outside_ns(frame.time).saturating_sub(usual_ns) >= frame.excess_ns() / 2
}

/// Returns their parts within a frame. A call that spans whole frames is some background thread's,
/// and held none of them up.
fn own_calls(times: Times<'_>, frame: Interval, typical_ns: u64) -> impl Iterator<Item = Interval> {
    let own = times
        .overlapping(frame)
        .filter(move |it| it.duration_ns() <= frame.duration_ns() + typical_ns);
    own.filter_map(move |it| it.overlap(frame))
}

pub fn grown_call(facts: &Facts<'_>, frame: &LongFrame<'_>) -> Option<Cause> {
    let grown = call_times(facts, frame, frame.excess_ns() / 2).into_iter();
    let (activity, ns, usual_ns) =
        grown.max_by_key(|&(_, ns, usual_ns)| ns.saturating_sub(usual_ns))?;
    let thread = facts.calls.only_caller(activity);
    let who = thread.map_or("a thread".into(), |thread| facts.thread_title(thread));
    let mut explanation = format!(
        "{who} was {} for {}{}",
        doing(activity),
        duration(ns),
        usually(usual_ns)
    );
    if activity.waits_for_gpu() {
        explanation += &gpu_meanwhile(facts, frame);
    }
    let is_wait = activity.waits_for_gpu() || activity.waits_for_display();
    (ns.saturating_sub(usual_ns) >= frame.excess_ns() / 2).then(|| Cause {
        subject: Some(activity.key().into()),
        thread,
        ..Cause::new(
            if is_wait {
                HitchCause::Wait
            } else {
                HitchCause::Call
            },
            explanation,
        )
    })
}

/// No frame's work has grown enough, so this tells a backlog from a GPU that stood still.
fn gpu_meanwhile(facts: &Facts<'_>, frame: &LongFrame<'_>) -> String {
    let in_flight = frame.in_flight(facts);
    if !{ in_flight }.all(|row| row.is_whole()) {
        return String::new();
    }
    let batches = in_flight.batches.iter();
    let during = batches.filter_map(|it| Some((it.frame, it.time()?.overlap(frame.time)?)));
    let (frames, mut times): (Vec<_>, Vec<_>) = during.unzip();
    join_overlaps(&mut times);
    let busy = duration(Times(&times).total_ns());
    let bounds = frames.first().zip(frames.last());
    bounds.map_or(String::new(), |(&first, &last)| {
        format!(
            ", while the GPU worked for {busy} on {}",
            facts.terms.frames([first, last])
        )
    })
}

pub fn usual_ns(facts: &Facts<'_>, frame: &LongFrame<'_>, activity: CpuActivity) -> u64 {
    let times = facts
        .calls
        .times
        .iter()
        .filter(|(other, _)| *other == activity);
    let in_frame = |(_, time)| times.clone().map(|(_, times)| times.covered_ns(time)).sum();
    median(frame.neighbours(facts, frame.index).map(in_frame))
}
