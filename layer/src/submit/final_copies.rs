//! Copies the counters of a batch's twins, once the batch has run.

use super::Execution;
use crate::queries::Slice;
use crate::record::Family;
use crate::twins::TwinCalls;
use ash::vk;

pub struct CounterCopy {
    pub calls: TwinCalls,
    /// It is `None` if there was no memory or no command buffer for the copy.
    pub copy: Option<Slice>,
}

/// Returns one for each twin of those executions. `reserve` supplies memory for that many words.
pub fn plan(
    executions: &[Execution],
    mut reserve: impl FnMut(usize) -> Option<Slice>,
) -> Vec<CounterCopy> {
    let mut all = Vec::new();
    for execution in executions {
        execution.recording.add_twin_calls_to(&mut all);
    }
    all.into_iter()
        .map(|calls| CounterCopy {
            copy: reserve(calls.twin.counters.memory.words()),
            calls,
        })
        .collect()
}

/// Records them, and ends the command buffer. Returns `None` if the driver fails.
///
/// # Safety
/// `buffer` is an empty primary of `family` that is recording, and it will run last in the batch.
pub unsafe fn record(
    copies: &[CounterCopy],
    buffer: vk::CommandBuffer,
    family: &Family,
) -> Option<()> {
    let core = &family.calls().core;
    // SAFETY: no render pass is suspended at the end of a batch. Each slice has the size of its counters,
    // and the batch holds both.
    unsafe {
        family.commands.barrier_before_copies(buffer);
        for (counters, copy) in copies
            .iter()
            .filter_map(|it| Some((&it.calls.twin.counters.memory, it.copy.as_ref()?)))
        {
            let [from, to] = [counters, copy].map(Slice::destination);
            let region = vk::BufferCopy {
                src_offset: from.offset,
                dst_offset: to.offset,
                size: 8 * counters.words() as u64,
            };
            core.cmd_copy_buffer(buffer, from.buffer, to.buffer, &[region]);
        }
        family.commands.host_barrier(buffer);
        // The next batch must not count before the copy has read.
        family.commands.execution_barrier(
            buffer,
            vk::PipelineStageFlags::TRANSFER,
            vk::PipelineStageFlags::ALL_COMMANDS,
        );
        core.end_command_buffer(buffer).ok()
    }
}
