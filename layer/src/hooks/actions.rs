//! Draws, dispatches, traces, copies, clears and barriers.

use crate::probes;
use crate::record::{Action, CommandBuffer};

#[inline(always)]
pub fn run(buffer: &mut CommandBuffer, down: impl Fn() + Copy, action: Action) {
    let Action { command, kind, arguments: [first, second, third] } = action;
    probes::count_allocations(move || {
        if !buffer.continue_streak(Action::new(command, kind, [first, second, third]), down) {
            std::hint::cold_path();
            // Only these copies have their addresses taken, so a streak keeps the arguments in registers.
            run_first(buffer, &move || down(), Action::new(command, kind, [first, second, third]));
        }
    });
}

/// One copy for all hooks, which keeps each of them small.
#[inline(never)]
fn run_first(buffer: &mut CommandBuffer, down: &dyn Fn(), action: Action) {
    let begun = buffer.record(|recorder, _| recorder.begin_command(action));
    down();
    buffer.record_state(|recorder, _| recorder.end_command(begun));
}
