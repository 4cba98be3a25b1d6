//! Pipelines that were created while a frame stood still.

use super::Cause;
use super::calls::usual_ns;
use crate::findings::Facts;
use crate::findings::long_frames::LongFrame;
use crate::report::HitchCause;
use crate::tallies::calls::Compile;
use crate::tallies::intervals::{Times, join_overlaps};
use crate::tallies::rows::BatchRow;
use crate::tallies::threads::Stall;
use crate::units::{abridged, count, duration};
use tickline_capture::model::CpuActivity;

/// An engine translates its shaders before it creates the pipelines. A worker that was busy for most
/// of the extra time was at that job, if the creation is at least this share of it.
const LEAST_SHARE_OF_A_JOB: u64 = 10;

/// How clearly the frame waited for the compiles, with the clearest last.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Certainty {
    /// They went on while it stood still.
    Meanwhile,
    /// They also began with it, and it went on as soon as they had ended.
    InStep,
    /// They were on a thread that makes frames.
    OwnThread,
}

pub fn waited_for(
    facts: &Facts<'_>,
    frame: &LongFrame<'_>,
    stall: Option<&Stall>,
) -> Option<(Certainty, Cause)> {
    let all = facts.calls.compiles;
    let later = all[all.partition_point(|it| it.time.end_ns <= frame.time.start_ns)..].iter();
    // One that outlasts the frame has not held it up.
    let ended = Vec::from_iter(later.take_while(|it| it.time.end_ns <= frame.time.end_ns));
    let last_end_ns = ended.last()?.time.end_ns;
    let usual_ns = usual_ns(facts, frame, CpuActivity::CreatePipelines);
    let explains = |ns: u64| ns.saturating_sub(usual_ns) >= frame.excess_ns() / 2;

    let mut own = ended.clone();
    own.retain(|it| facts.makes_frames(it.thread));
    let own_ns = time_in(facts, frame, &own);
    if explains(own_ns) {
        return Some((Certainty::OwnThread, describe(facts, &own, own_ns, None)?));
    }

    let rest_ns = (frame.time.end_ns - last_end_ns).saturating_sub(frame.typical_ns);
    if rest_ns > frame.excess_ns() / 2 {
        return None;
    }
    let ns = time_in(facts, frame, &ended);
    let job_ns = if explains(ns) {
        None
    } else {
        let job_ns = busy_ns(facts, &ended, stall?)?;
        let is_the_job = explains(job_ns) && ns * LEAST_SHARE_OF_A_JOB >= job_ns;
        Some(is_the_job.then_some(job_ns)?)
    };
    let began_with_it = |it: &&Compile| it.time.start_ns + frame.typical_ns >= frame.time.start_ns;
    let certainty = if ended.iter().all(began_with_it) && rest_ns <= frame.excess_ns() / 10 {
        Certainty::InStep
    } else {
        Certainty::Meanwhile
    };
    Some((certainty, describe(facts, &ended, ns, job_ns)?))
}

/// For how much of the frame any of them went on.
fn time_in(facts: &Facts<'_>, frame: &LongFrame<'_>, compiles: &[&Compile]) -> u64 {
    let mut times = Vec::from_iter(compiles.iter().filter_map(|it| it.time.overlap(frame.time)));
    join_overlaps(&mut times);
    let times = Times(&times);
    times
        .total_ns()
        .saturating_sub(behind_gpu_ns(facts, frame, times))
}

/// Returns for how long the busiest of the workers that made them wanted a core.
fn busy_ns(facts: &Facts<'_>, compiles: &[&Compile], stall: &Stall) -> Option<u64> {
    let busy = stall
        .suspects
        .iter()
        .filter(|it| !it.state.is_blocked() && !facts.leads(it.thread));
    let compiling = busy.filter(|suspect| compiles.iter().any(|it| it.thread == suspect.thread));
    compiling.map(|it| it.ns()).max()
}

fn describe(
    facts: &Facts<'_>,
    compiles: &[&Compile],
    ns: u64,
    job_ns: Option<u64>,
) -> Option<Cause> {
    let longest = compiles.iter().max_by_key(|it| it.time.duration_ns())?;
    let who = match compiles.iter().all(|it| it.thread == longest.thread) {
        true => facts.thread_title(longest.thread),
        false => format!("{} and others", facts.thread_title(longest.thread)),
    };
    let spent = match job_ns {
        Some(job_ns) => format!("worked for {}, {} of it", duration(job_ns), duration(ns)),
        None => format!("spent {}", duration(ns)),
    };
    let explanation = format!(
        "{who} {spent} creating {}",
        pipelines(facts, compiles, longest)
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
