//! Draws, dispatches, traces, copies, clears and barriers.

use crate::device::CommandBuffer;
use crate::objects::ProgramObjects;
use crate::probes;
use crate::record::{Action, ActionKind, StreakRecorder};

#[inline(always)]
pub fn record(buffer: &mut CommandBuffer, down: impl Fn() + Copy, action: Action) {
    probes::count_allocations(
        #[inline(always)]
        move || {
            if !buffer.continue_streak(action, down) {
                std::hint::cold_path();
                let Action {
                    command,
                    kind,
                    arguments: [first, second, third],
                } = action;
                record_first(
                    buffer,
                    &move || down(),
                    (command, kind),
                    (first, second),
                    third,
                );
            }
        },
    );
}

/// The action's first argument is the number of draws that it holds.
#[inline(always)]
pub fn record_multi_draw(buffer: &mut CommandBuffer, down: impl Fn() + Copy, action: Action) {
    let note = |buffer: &mut CommandBuffer| {
        _ = buffer.record_in_streak(|recorder, _| recorder.note_multi_draw(action))
    };
    if buffer.has_twins() {
        std::hint::cold_path();
        // The note has to come before the streak ends.
        let record = |buffer: &mut CommandBuffer, is_real| {
            record_alone(buffer, if is_real { &down } else { &|| () }, action);
            note(buffer);
        };
        // SAFETY: only the hook of a command calls this, with that command.
        return unsafe { buffer.record_with_twins(action, &record) };
    }
    record(buffer, down, action);
    note(buffer);
}

/// There is one copy of this for all hooks, which keeps each of them small. It takes the action in
/// pieces that go in registers, since a hook would otherwise build it in memory for every draw.
#[inline(never)]
fn record_first(
    buffer: &mut CommandBuffer,
    down: &dyn Fn(),
    (command, kind): (u16, ActionKind),
    (first, second): (u32, u32),
    third: u32,
) {
    let action = Action::new(command, kind, [first, second, third]);
    if buffer.has_twins() {
        // SAFETY: only the hook of a command calls this, with that command.
        return unsafe {
            buffer.record_with_twins(action, &|buffer, is_real| {
                record_alone(buffer, if is_real { down } else { &|| () }, action)
            })
        };
    }
    record_alone(buffer, down, action);
}

#[inline(always)]
fn record_alone(buffer: &mut CommandBuffer, down: &dyn Fn(), action: Action) {
    let begin = |recorder: &mut StreakRecorder, objects: &ProgramObjects| {
        if let Some(inputs) = recorder.settled()?.inputs_to_describe() {
            inputs.describe(&objects.descriptors, &objects.resources);
        }
        recorder.begin_command(action)
    };
    let begun = buffer.record_in_streak(begin).flatten();
    down();
    buffer.record_in_streak(|recorder, _| recorder.end_command(action.kind, begun));
}
