//! Vulkan calls that a frame waited for.

use super::{Cause, median, usually};
use crate::findings::long_frames::LongFrame;
use crate::findings::{Facts, doing};
use crate::report::HitchCause;
use crate::tallies::calls::Compile;
use crate::tallies::intervals::{Times, join_overlaps};
use crate::tallies::rows::BatchRow;
use crate::units::{abridged, count, duration};
use tickline_capture::model::{CpuActivity, Interval};

/// Whose compiles are looked at.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Compiler {
    /// A frame cannot do without such a thread, so it has waited for it.
    MakesFrames,
    /// The frame has waited for it only if it stood still meanwhile, and went on right after.
    Worker,
}

pub fn compile(facts: &Facts<'_>, frame: &LongFrame<'_>, compiler: Compiler) -> Option<Cause> {
    let all = facts.calls.compiles;
    let ended = all[all.partition_point(|it| it.time.end_ns <= frame.time.start_ns)..].iter();
    let ended = ended.take_while(|it| it.time.end_ns <= frame.time.end_ns);
    let compiles = Vec::from_iter(ended.filter(|it| match compiler {
        Compiler::MakesFrames => facts.makes_frames(it.thread),
        Compiler::Worker => it.time.start_ns + frame.typical_ns >= frame.time.start_ns,
    }));
    let mut times = Vec::from_iter(compiles.iter().filter_map(|it| it.time.overlap(frame.time)));
    join_overlaps(&mut times);
    let ns = Times(&times)
        .total_ns()
        .saturating_sub(behind_gpu_ns(facts, frame, Times(&times)));
    let usual_ns = usual_ns(facts, frame, CpuActivity::CreatePipelines);
    let is_waited_for =
        compiler == Compiler::MakesFrames || held_frame_up(facts, frame, *times.last()?);
    if !is_waited_for || ns.saturating_sub(usual_ns) < frame.excess_ns() / 2 {
        return None;
    }
    let longest = compiles.iter().max_by_key(|it| it.time.duration_ns())?;
    let who = match compiles.iter().all(|it| it.thread == longest.thread) {
        true => facts.thread_title(longest.thread),
        false => format!("{} and others", facts.thread_title(longest.thread)),
    };
    let explanation = format!(
        "{who} spent {} creating {}",
        duration(ns),
        pipelines(facts, &compiles, longest)
    );
    Some(Cause {
        subject: Some(CpuActivity::CreatePipelines.key().into()),
        thread: Some(longest.thread),
        pipeline_id: longest.slowest.as_ref().map(|it| it.id.clone()),
        ..Cause::new(HitchCause::Compile, explanation)
    })
}

/// A driver may hold a compile back until the GPU is done. A batch that outlasts an ordinary frame
/// would have made this one long by itself.
fn behind_gpu_ns(facts: &Facts<'_>, frame: &LongFrame<'_>, compiles: Times<'_>) -> u64 {
    let batches = frame
        .in_flight(facts)
        .batches
        .iter()
        .filter_map(BatchRow::time);
    let mut long = Vec::from_iter(batches.filter(|time| time.duration_ns() > 2 * frame.typical_ns));
    join_overlaps(&mut long);
    compiles.shared_ns(Times(&long))
}

fn held_frame_up(facts: &Facts<'_>, frame: &LongFrame<'_>, last_compile: Interval) -> bool {
    let rest_ns = frame.time.end_ns - last_compile.end_ns;
    // A submit may begin just before the compile and be held up by it, so only their ends count.
    let submits = facts
        .calls
        .times
        .iter()
        .filter(|(activity, _)| *activity == CpuActivity::Submit);
    let mut during = submits.flat_map(|(_, times)| times.within(last_compile));
    rest_ns <= frame.typical_ns + frame.excess_ns() / 2
        && during.all(|it| {
            it.end_ns == last_compile.end_ns
                || it.end_ns <= last_compile.start_ns + frame.typical_ns
        })
}

fn pipelines(facts: &Facts<'_>, compiles: &[&Compile], longest: &Compile) -> String {
    let all = compiles
        .iter()
        .map(|it| it.pipelines)
        .fold(0, u64::saturating_add);
    let title = longest
        .slowest
        .as_ref()
        .map(|it| abridged(&facts.context.title_of_created(it)));
    match (title, all) {
        (None, 1) => "a pipeline".into(),
        (None, _) => format!("{} pipelines", count(all)),
        (Some(title), 1) => format!("pipeline \"{title}\""),
        (Some(title), _) if longest.pipelines == 1 => format!(
            "{} pipelines, of which \"{title}\" took longest ({})",
            count(all),
            duration(longest.time.duration_ns())
        ),
        (Some(title), _) => format!("{} pipelines, such as \"{title}\"", count(all)),
    }
}

/// Returns each kind of call's time in the frame, where that is at least `least_ns`, and its usual
/// time.
fn call_times(
    facts: &Facts<'_>,
    frame: &LongFrame<'_>,
    least_ns: u64,
) -> Vec<(CpuActivity, u64, u64)> {
    let of_kind = |&(activity, times): &(CpuActivity, Times<'_>)| {
        // A call that spans whole frames is some background thread's, and held none of them up.
        let own = times
            .overlapping(frame.time)
            .filter(|it| it.duration_ns() <= frame.time.duration_ns() + frame.typical_ns);
        let ns: u64 = own
            .filter_map(|it| Some(it.overlap(frame.time)?.duration_ns()))
            .sum();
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
    match frames[..] {
        [] => String::new(),
        [first, .., last] if first != last => {
            format!(", while the GPU worked for {busy} on frames {first} to {last}")
        }
        [only, ..] => format!(", while the GPU worked for {busy} on frame {only}"),
    }
}

fn usual_ns(facts: &Facts<'_>, frame: &LongFrame<'_>, activity: CpuActivity) -> u64 {
    let times = facts
        .calls
        .times
        .iter()
        .filter(|(other, _)| *other == activity);
    let in_frame = |(_, time)| times.clone().map(|(_, times)| times.covered_ns(time)).sum();
    median(frame.neighbours(facts, frame.index).map(in_frame))
}
