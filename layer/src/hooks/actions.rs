//! Draws, dispatches, traces, copies, clears and barriers.

use crate::probes;
use crate::record::{Action, CommandBuffer};

#[inline(always)]
pub fn run(buffer: &mut CommandBuffer, down: impl FnOnce(), action: Action) {
    probes::count_allocations(|| {
        let begun = buffer.record(|recorder, _| recorder.begin_command(action));
        down();
        buffer.record(|recorder, _| recorder.end_command(begun));
    });
}
