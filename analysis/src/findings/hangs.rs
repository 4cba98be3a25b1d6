//! Says where work was hanging when the capture ended.

use super::{Facts, capitalised, chain, did};
use crate::FrameRange;
use crate::report::{Finding, FindingKind, HangReport, HungCommand};
use crate::time_of_day::time_of_day;
use crate::units::{count, counted, duration, fraction};
use std::cmp::Reverse;
use tickline_capture::model::{
    Blindness, Device, Driver, FrameEnd, Hang, HangKind, StuckBatch, StuckCommand, ThreadState,
    ThreadTime, UnmetWait, Watch,
};
use tickline_capture::read::{Context, heaviest_chain};

const MOST_HANGS: usize = 16;
const MOST_THREADS: usize = 6;

/// A queue that is stuck by itself comes before those that wait for it.
pub fn of(facts: &Facts<'_>, range: Option<FrameRange>) -> (Vec<HangReport>, Vec<Finding>) {
    let hangs = facts.context.hangs.values();
    let mut hangs =
        Vec::from_iter(hangs.filter(|it| range.is_none_or(|range| range.contains(it.frame))));
    hangs.retain(|hang| !is_only_idle(facts, hang));
    hangs.sort_by_key(|hang| {
        (
            hang.batch.as_ref().is_some_and(|it| it.wait.is_some()),
            hang.kind,
        )
    });
    let both = |hang: &Hang| {
        let mut hang = hang.clone();
        if let Some(batch) = &mut hang.batch
            && let Some(device) = facts.context.devices.get(&batch.device)
        {
            allow_for_late_timestamps(batch, device);
        }
        let report = report(facts.context, &hang);
        let finding = finding(facts, &hang, &report);
        (report, finding)
    };
    hangs.into_iter().take(MOST_HANGS).map(both).unzip()
}

/// A window that has nothing to draw waits for input or sleeps, and its other threads wait for work.
fn is_only_idle(facts: &Facts<'_>, hang: &Hang) -> bool {
    use ThreadState::{Events, Sleeping, Waiting};
    let Some(watch) = watch_during(facts, hang).filter(|_| hang.kind == HangKind::NoSubmits) else {
        return false;
    };
    let leading = watch.threads.iter().filter(|it| facts.leads(it.thread));
    let states = Vec::from_iter(leading.filter_map(|it| Some(it.times.longest()?.0)));
    let has_window = facts
        .frames
        .ends
        .iter()
        .any(|it| it.ended_by == FrameEnd::Present);
    let is_idle = |state: &ThreadState| *state == Events || *state == Sleeping && has_window;
    states.iter().any(is_idle) && states.iter().all(|it| is_idle(it) || *it == Waiting)
}

fn watch_during<'a>(facts: &Facts<'a>, hang: &Hang) -> Option<&'a Watch> {
    let stall = facts.threads.unended_stall();
    stall.filter(|it| it.time.end_ns > hang.since_ns)
}

/// The layer records which timestamps it could see. On some devices one becomes visible long after
/// the GPU has passed it, so the GPU may have got further.
fn allow_for_late_timestamps(batch: &mut StuckBatch, device: &Device) {
    let finished = batch.last_finished.as_ref().map_or(0, |it| it.position);
    let unfinished = batch.commands.saturating_sub(finished);
    if matches!(device.known_driver(), Driver::Venus | Driver::Dozen) {
        batch.suspects = unfinished;
        if !batch.has_begun {
            batch.blindness.get_or_insert(Blindness::CopiedResults);
        }
    } else if device.tiling {
        // A tiling GPU runs a whole render pass at once, and writes its timestamps at the end.
        let is_in_pass = (batch.first_unfinished.as_ref()).is_some_and(|it| it.pass.is_some());
        let at_most = if is_in_pass {
            unfinished
        } else {
            batch.suspects
        };
        batch.suspects = batch.suspects_by_pass.unwrap_or(at_most);
    }
}

fn report(context: &Context, hang: &Hang) -> HangReport {
    let batch = hang.batch.clone().unwrap_or_default();
    let named = |command: &StuckCommand| name_command(context, batch.device, command);
    HangReport {
        kind: hang.kind,
        frame: hang.frame,
        since_start_ns: hang.since_ns.saturating_sub(context.process.started_ns),
        time_of_day: time_of_day(&context.process, hang.since_ns),
        lasted_ns: hang.seen_ns.saturating_sub(hang.since_ns),
        queue: hang
            .batch
            .as_ref()
            .map(|it| context.queue_title(it.device, it.queue)),
        device_lost: batch.is_device_lost,
        blindness: batch.blindness,
        commands: batch.commands,
        last_finished: batch.last_finished.as_ref().map(named),
        first_unfinished: batch.first_unfinished.as_ref().map(named),
        suspects: batch.suspects,
        wait: batch.wait,
    }
}

fn name_command(context: &Context, device: u32, command: &StuckCommand) -> HungCommand {
    let info = context.process.commands.get(usize::from(command.name));
    let names = info.into_iter().flat_map(|it| it.arguments.iter().cloned());
    HungCommand {
        position: command.position,
        name: info.map_or("a command".into(), |it| it.name.clone()),
        arguments: names.zip(command.arguments.into_iter().flatten()).collect(),
        pipeline: context.title(device, command.pipeline).map(String::from),
        pipeline_id: context
            .pipeline(device, command.pipeline)
            .map(|it| it.id.clone()),
        pass: command.pass.as_ref().map(|pass| match &pass.name {
            Some(name) => name.clone(),
            None => format!("number {} of the batch", pass.position),
        }),
        labels: command.labels.clone(),
    }
}

fn finding(facts: &Facts<'_>, hang: &Hang, report: &HangReport) -> Finding {
    let frame = facts.terms.frame(hang.frame);
    let lasted = duration(report.lasted_ns);
    let queue = report.queue.as_deref().unwrap_or_default();
    let was_seen_hanging = report.blindness != Some(Blindness::LostAtOnce);
    let summary = match (&hang.batch, hang.kind) {
        (None, _) => format!(
            "A hang: the program had submitted nothing for {lasted} in {frame}, and the GPU had finished all its work."
        ),
        (Some(_), _) if !was_seen_hanging => {
            format!("The device was lost while {queue} had an unfinished batch of {frame}.")
        }
        (Some(_), HangKind::Semaphore) => {
            format!("A hang: a batch of {frame} on {queue} had waited {lasted} for a semaphore.")
        }
        (Some(_), _) if report.blindness.is_some() => {
            format!("A hang: a batch of {frame} on {queue} had not finished after {lasted}.")
        }
        (Some(_), _) => {
            format!("A hang: {queue} had made no progress for {lasted} in a batch of {frame}.")
        }
    };
    let mut evidence = Vec::new();
    if let Some(batch) = &hang.batch {
        evidence.extend(
            batch
                .wait
                .map(|wait| describe_wait(facts.context, batch.device, wait)),
        );
        evidence.extend(describe_progress(batch, report));
        let device = facts.context.devices.get(&batch.device);
        if batch.blindness == Some(Blindness::CopiedResults)
            && device.is_some_and(|it| it.has_workaround("avoid_slow_host_reads"))
        {
            evidence.push("With --readback host, the capture names the command.".into());
        }
    }
    if hang.kind != HangKind::Gpu {
        evidence.extend(describe_threads(facts, hang));
    }
    let began = report
        .time_of_day
        .as_ref()
        .map_or(String::new(), |time| format!("It began at {time}. "));
    let end = match hang.kind {
        _ if report.device_lost => "Then the device was lost.",
        HangKind::Gpu => "The capture ends with it, so a very long command cannot be ruled out.",
        HangKind::Semaphore => "The capture ends with it.",
        _ => "The capture ends with it. A program that is only idle looks the same.",
    };
    evidence.extend(was_seen_hanging.then(|| began + end));
    Finding {
        kind: FindingKind::Hang,
        summary: summary.into(),
        evidence: evidence.into_iter().map(Into::into).collect(),
        share: fraction(
            report.lasted_ns,
            report.since_start_ns.saturating_add(report.lasted_ns),
        ),
        at_stake_ns: report.lasted_ns,
        frames: vec![hang.frame],
    }
}

fn describe_wait(context: &Context, device: u32, wait: UnmetWait) -> String {
    let what = match (wait.value, wait.current_value) {
        (Some(value), Some(current)) => format!(
            "timeline semaphore {} to reach {value}, which stands at {current}",
            wait.semaphore
        ),
        (Some(value), None) => format!("timeline semaphore {} to reach {value}", wait.semaphore),
        (None, _) => format!("binary semaphore {}", wait.semaphore),
    };
    let who = match (wait.signalling_queue, wait.current_value) {
        (Some(queue), _) => format!(
            "An unfinished batch on {} would signal it.",
            context.queue_title(device, queue)
        ),
        (None, Some(_)) => {
            "No submitted work would signal it, so only the host or a later submit can.".into()
        }
        (None, None) => "The driver cannot tell whether that has been signalled.".into(),
    };
    format!("The batch waits for {what}. {who}")
}

fn describe_progress(batch: &StuckBatch, report: &HangReport) -> Vec<String> {
    let which = |command: &HungCommand| describe_command(command, batch.commands);
    let first = report.first_unfinished.as_ref().map(which);
    let starts_with = first.iter().map(|first| format!("It starts with {first}."));
    let cause = match batch.blindness {
        None if batch.has_begun => {
            let last = report.last_finished.as_ref().map(which);
            let mut lines = vec![match last {
                Some(last) => format!("The last command that finished is {last}."),
                None => "The batch has begun, and none of its commands is known to have finished."
                    .into(),
            }];
            lines.push(match first {
                Some(first) if batch.suspects > 1 => {
                    format!("The first that is not known to have finished is {first}.")
                }
                Some(first) => format!("The first that did not is {first}."),
                None => {
                    "That is its last, but the driver has not signalled the batch's end.".into()
                }
            });
            if batch.suspects > 1 {
                lines.push(format!(
                    "No timestamp tells it from the {} after it, so any of them may be the one.",
                    counted(batch.suspects - 1, "command", "commands")
                ));
            }
            return lines;
        }
        None if batch.wait.is_some() => "The GPU has not begun the batch.",
        None => "The GPU has not begun the batch, so it waits for a semaphore or for other work.",
        Some(Blindness::CopiedResults) => {
            "This driver cannot tell how far the GPU got, because its timestamps come back only at a batch's end."
        }
        Some(Blindness::NoTimestamps) => "The batch has no timestamps to tell how far the GPU got.",
        Some(Blindness::RepeatedBuffer) => {
            "The batch's timestamps cannot tell how far the GPU got, because a command buffer in it has been submitted more than once."
        }
        Some(Blindness::LostAtOnce) => {
            "The driver cannot tell how far the GPU got, because a lost device's timestamps are undefined."
        }
        Some(Blindness::Unknown) => "The capture does not tell how far the GPU got.",
    };
    std::iter::once(cause.into()).chain(starts_with).collect()
}

fn describe_command(command: &HungCommand, of: u64) -> String {
    let mut text = format!(
        "{} ({} of {})",
        command.name,
        count(command.position),
        count(of)
    );
    if let Some(pipeline) = &command.pipeline {
        text += &format!(" with \"{pipeline}\"");
    }
    if let Some(pass) = &command.pass {
        text += &format!(", in pass {pass}");
    }
    if !command.labels.is_empty() {
        text += &format!(", under \"{}\"", command.labels.join("\" > \""));
    }
    text
}

/// Those that make the frames come first, and those that only wait for work are counted.
fn describe_threads(facts: &Facts<'_>, hang: &Hang) -> Vec<String> {
    let Some(watch) = watch_during(facts, hang) else {
        return Vec::new();
    };
    let with_state = |time: &ThreadTime| Some((*time, time.times.longest()?));
    let is_idle = |state| matches!(state, ThreadState::Waiting | ThreadState::Events);
    let mut threads = Vec::from_iter(watch.threads.iter().filter_map(with_state));
    threads.sort_by_key(|&(time, (state, _))| {
        Reverse((
            facts.leads(time.thread),
            state == ThreadState::Lock,
            !is_idle(state),
        ))
    });
    let shown = threads
        .iter()
        .take(MOST_THREADS)
        .take_while(|(time, (state, _))| facts.leads(time.thread) || !is_idle(*state));
    let describe = |&(time, (state, ns)): &(ThreadTime, (ThreadState, u64))| {
        let mut text = format!(
            "{} {} for {}",
            capitalised(&facts.thread_title(time.thread)),
            did(state),
            duration(ns)
        );
        let stacks = Vec::from_iter(watch.stacks_of(time.thread, state).cloned());
        if let Some(stack) = heaviest_chain(facts.context, &stacks) {
            text += &format!(" in {}", chain(&stack.functions));
        }
        if let Some(holder) = time.lock_holder.filter(|_| state == ThreadState::Lock) {
            text += &format!(
                ". {} held the lock",
                capitalised(&facts.thread_title(holder))
            );
        }
        text + "."
    };
    let mut lines = Vec::from_iter(shown.map(describe));
    let rest = &threads[lines.len()..];
    if !rest.is_empty() {
        let idle = if rest.iter().all(|&(_, (state, _))| is_idle(state)) {
            "waited for work or for events"
        } else {
            "are not shown"
        };
        lines.push(format!(
            "The other threads ({}) {idle}.",
            count(rest.len() as u64)
        ));
    }
    lines
}
