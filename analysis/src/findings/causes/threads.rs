//! Picks the thread that held a frame up, from those that the stall left as suspects.
//!
//! When one thread stalls, most others change too: they wait, poll or spin. So a suspect is ranked
//! by how likely it is to be the origin, and not by its time.

use super::{Cause, usually};
use crate::findings::long_frames::LongFrame;
use crate::findings::{Facts, chain, did};
use crate::report::HitchCause;
use crate::tallies::intervals::Times;
use crate::tallies::threads::{Stall, Suspect};
use crate::units::{duration, percent};
use std::cmp::Reverse;
use tickline_capture::model::CpuActivity;
use tickline_capture::model::ThreadState::{self, *};
use tickline_capture::read::heaviest_chain;

/// A state is a cause only if the thread was in it for this many times as long as it usually is.
const ABOVE_USUAL: f64 = 1.5;

/// The likeliest comes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Role {
    /// It waited for a lock that some thread outside the frame's own work held.
    LockedOutByWorker,
    /// It works in every frame, and blocked by its own doing.
    RegularBlocked,
    LeaderBusy,
    LockedOut,
    /// It is usually idle, and was done just as the frame went on.
    WorkerBlocked,
    WorkerBusy,
    /// It waited for something that the capture does not show.
    LeaderWaiting,
}

/// A thread that makes frames has slept, read or computed by its own doing.
pub fn leader_stalled(facts: &Facts<'_>, frame: &LongFrame<'_>, stall: &Stall) -> Option<Cause> {
    stalled(facts, frame, stall).filter(|cause| {
        matches!(
            cause.kind,
            HitchCause::Sleep | HitchCause::Disk | HitchCause::Cpu
        ) && cause.thread.is_some_and(|it| facts.leads(it))
    })
}

pub fn stalled(facts: &Facts<'_>, frame: &LongFrame<'_>, stall: &Stall) -> Option<Cause> {
    likeliest(facts, frame, stall, |role| role < Role::LeaderWaiting)
}

pub fn waiting(facts: &Facts<'_>, frame: &LongFrame<'_>, stall: &Stall) -> Option<Cause> {
    likeliest(facts, frame, stall, |role| role == Role::LeaderWaiting)
}

fn likeliest(
    facts: &Facts<'_>,
    frame: &LongFrame<'_>,
    stall: &Stall,
    counts: impl Fn(Role) -> bool,
) -> Option<Cause> {
    let suspects = stall
        .suspects
        .iter()
        .filter(|it| explains(frame, it) && !is_in_vulkan(facts, stall, it));
    let ranked =
        suspects.filter_map(|it| Some((role(facts, frame, it).filter(|&role| counts(role))?, it)));
    let (_, suspect) =
        ranked.min_by_key(|&(role, it)| (role, !facts.leads(it.thread), Reverse(it.ns())))?;
    Some(describe(facts, frame, suspect))
}

fn explains(frame: &LongFrame<'_>, suspect: &Suspect) -> bool {
    let is_above_usual = usual_ns(frame, suspect)
        .is_none_or(|ns| suspect.times[suspect.state] as f64 >= ABOVE_USUAL * ns as f64);
    suspect.ns() >= frame.excess_ns() / 2 && is_above_usual
}

fn usual_ns(frame: &LongFrame<'_>, suspect: &Suspect) -> Option<u64> {
    // Less than this is the noise of sampling.
    let share = suspect
        .usual_share
        .map(|it| if it < 0.01 { 0.0 } else { it })?;
    Some((share * frame.typical_ns as f64) as u64)
}

/// The call says more than the thread's state does.
fn is_in_vulkan(facts: &Facts<'_>, stall: &Stall, suspect: &Suspect) -> bool {
    let caller = facts
        .calls
        .callers
        .get(&suspect.thread)
        .copied()
        .unwrap_or_default();
    let covers = |times: Times<'_>| times.covered_ns(stall.time) >= stall.time.duration_ns() / 2;
    // Only compiles are kept by thread, and they are what other threads do at the same time.
    let mut own = facts.calls.times.iter().filter(|(activity, _)| {
        caller.ever_does(*activity) && *activity != CpuActivity::CreatePipelines
    });
    suspect.state != Preempted
        && (own.any(|&(_, times)| covers(times))
            || covers(Times(
                &facts.calls.compile_times(|thread| thread == suspect.thread),
            )))
}

fn role(facts: &Facts<'_>, frame: &LongFrame<'_>, suspect: &Suspect) -> Option<Role> {
    let leads = facts.leads(suspect.thread);
    let is_regular = leads || suspect.usual_time_slices_per_ns * frame.typical_ns as f64 >= 0.5;
    let was_done = suspect.is_unusual && !suspect.went_on;
    let is_polling = suspect.time_slices > 3
        && suspect.ns() / suspect.time_slices < frame.typical_ns.max(2_000_000);
    // A frame limiter mostly sleeps too, but when that thread stalls it stops waking up.
    let always_sleeps = facts.threads.share_elsewhere(suspect) >= 0.5
        && !(suspect.is_stuck && suspect.time_slices <= 3);
    match suspect.state {
        Sleeping if always_sleeps && !leads => None,
        Lock if !suspect.is_unusual || !is_regular && !was_done => None,
        Lock if suspect
            .lock_holder
            .is_some_and(|(holder, _)| !facts.leads(holder)) =>
        {
            Some(Role::LockedOutByWorker)
        }
        Lock => Some(Role::LockedOut),
        Events => (leads && suspect.is_unusual).then_some(Role::LeaderWaiting),
        Sleeping if is_polling => (leads && suspect.is_unusual).then_some(Role::LeaderWaiting),
        // A worker that gets its jobs through a pipe is just idle.
        Pipe if !suspect.is_unusual => None,
        Sleeping | Disk | Pipe if is_regular => Some(Role::RegularBlocked),
        Sleeping | Disk | Pipe => was_done.then_some(Role::WorkerBlocked),
        Running | Preempted if leads => Some(Role::LeaderBusy),
        Running | Preempted => (was_done || is_regular && (suspect.is_unusual || suspect.is_stuck))
            .then_some(Role::WorkerBusy),
        Waiting | Unknown => None,
    }
}

fn describe(facts: &Facts<'_>, frame: &LongFrame<'_>, suspect: &Suspect) -> Cause {
    let Suspect { state, times, .. } = *suspect;
    let mut text = format!(
        "{} {} for {}",
        facts.thread_title(suspect.thread),
        did(state),
        duration(times[state])
    );
    // A thread that works in every frame has run in each, however briefly.
    let usual_ns = usual_ns(frame, suspect).filter(|&ns| ns > 0 || state.is_blocked());
    text.extend(usual_ns.map(usually));
    let other = [(Running, Preempted), (Preempted, Running)]
        .into_iter()
        .find(|&(own, _)| own == state);
    if let Some((_, other)) = other.filter(|&(_, other)| times[other] >= times[state] / 10) {
        text += &format!(" and {} for {}", did(other), duration(times[other]));
    }
    let place = heaviest_chain(facts.context, &suspect.stacks);
    if let Some(place) = &place {
        let part = if place.share < 0.8 {
            format!(", {} of it", percent(place.share))
        } else {
            String::new()
        };
        text += &format!("{part} in {}", chain(&place.functions));
    }
    if let Some((holder, its_state)) = suspect.lock_holder {
        text += &format!(
            ". {} held the lock",
            crate::findings::capitalised(&facts.thread_title(holder))
        );
        text += &its_state.map_or(String::new(), |state| {
            format!(", and mostly {}", did(state))
        });
    }
    Cause {
        thread: Some(suspect.thread),
        stack: place.map(|place| place.functions).unwrap_or_default(),
        ..Cause::new(kind(state), text)
    }
}

fn kind(state: ThreadState) -> HitchCause {
    match state {
        Running => HitchCause::Cpu,
        Preempted => HitchCause::Preempted,
        Sleeping | Events => HitchCause::Sleep,
        Disk | Pipe => HitchCause::Disk,
        Lock => HitchCause::Lock,
        Waiting | Unknown => HitchCause::OutsideVulkan,
    }
}
