//! Finds what held a long frame up.
//!
//! A wait is only the symptom of something else that grew, so the kinds of cause are tried in
//! order, with the most specific first. Each must be above its usual value, and account for
//! half of the extra time.

mod calls;
mod compiles;
mod gpu;
mod threads;
mod uploads;

use super::long_frames::LongFrame;
use super::{Facts, Unit};
use crate::report::{Hitch, HitchCause};
use crate::sentence::Sentence;
use crate::units::duration;
use compiles::Certainty;
use tickline_capture::statistics;

/// The parts of a hitch that depend on its cause.
#[derive(Clone)]
struct Cause {
    kind: HitchCause,
    explanation: Sentence,
    subject: Option<String>,
    thread: Option<u32>,
    stack: Vec<String>,
    pipeline_id: Option<String>,
    gpu_frame: Option<u64>,
}

impl Cause {
    fn new(kind: HitchCause, explanation: impl Into<Sentence>) -> Self {
        Self {
            kind,
            explanation: explanation.into(),
            subject: None,
            thread: None,
            stack: Vec::new(),
            pipeline_id: None,
            gpu_frame: None,
        }
    }
}

pub fn explain(facts: &Facts<'_>, frame: &LongFrame<'_>) -> Hitch {
    let stall = facts.threads.stall_in(frame.time);
    let stall = stall
        .as_ref()
        .filter(|it| it.time.duration_ns() >= frame.excess_ns() / 3);
    let compile = compiles::waited_for(facts, frame, stall);
    let compile_if = |least: Certainty| compile.clone().filter(|it| it.0 >= least).map(|it| it.1);
    let mut cause = compile_if(Certainty::OwnThread)
        .or_else(|| gpu::grown_work(facts, frame))
        .or_else(|| compile_if(Certainty::InStep))
        .or_else(|| threads::leader_stalled(facts, frame, stall?))
        .or_else(|| compile_if(Certainty::Meanwhile))
        .or_else(|| threads::stalled(facts, frame, stall?))
        .or_else(|| calls::grown_call(facts, frame))
        .or_else(|| threads::waiting(facts, frame, stall?))
        .or_else(|| calls::several_calls(facts, frame))
        .unwrap_or_else(|| match calls::is_outside(facts, frame) {
            true if stall.is_some() => Cause::new(
                HitchCause::OutsideVulkan,
                "the time went outside Vulkan, and no thread stood out",
            ),
            true => Cause::new(HitchCause::OutsideVulkan, "the time went outside Vulkan"),
            false => Cause::new(
                HitchCause::Unknown,
                "no one thing grew enough to explain it",
            ),
        });
    uploads::mention(facts, frame, &mut cause);
    let number = facts
        .rows
        .ends
        .partition_point(|end| end.index <= frame.index) as u64;
    Hitch {
        frame: frame.index,
        last_frame: frame.last,
        iteration: (facts.terms.unit == Unit::Iteration).then_some(number),
        since_start_ns: frame
            .time
            .start_ns
            .saturating_sub(facts.context.process.started_ns),
        time_of_day: crate::time_of_day::time_of_day(&facts.context.process, frame.time.start_ns),
        interval_ns: frame.time.duration_ns(),
        typical_ns: frame.typical_ns,
        cause: cause.kind,
        subject: cause.subject,
        thread: cause.thread.map(|id| facts.context.thread_name(id).into()),
        thread_id: cause.thread,
        stack: cause.stack,
        pipeline_id: cause.pipeline_id,
        gpu_frame: cause.gpu_frame,
        explanation: cause.explanation,
    }
}

/// Returns the median, or 0 without any times.
fn median(times_ns: impl Iterator<Item = u64>) -> u64 {
    statistics::median(times_ns).unwrap_or(0)
}

fn usually(ns: u64) -> String {
    if ns == 0 {
        " (usually none)".into()
    } else {
        format!(" (usually {})", duration(ns))
    }
}
