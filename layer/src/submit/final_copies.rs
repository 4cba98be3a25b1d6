//! Copies what a batch's twins have left in the layer's memory, once the batch has run. The program may run
//! the same commands again before the collector has read that.

use super::Execution;
use crate::queries::{Readback, ReadbackCursor, Slice};
use crate::record::Family;
use crate::twins::{Check, TwinCalls};
use ash::vk;
use std::sync::Arc;

pub struct FinalCopies {
    /// A copy is `None` if there was no memory or no command buffer for it.
    pub counters: Vec<(TwinCalls, Option<Slice>)>,
    pub checks: Vec<Arc<Check>>,
}

impl FinalCopies {
    /// Returns `None` if those executions need none.
    pub fn plan(
        executions: &[Execution],
        readback: &Readback,
        cursor: &mut ReadbackCursor,
    ) -> Option<Box<Self>> {
        let mut twin_calls = Vec::new();
        let mut checks = Vec::new();
        for execution in executions {
            execution.recording.add_twin_calls_to(&mut twin_calls);
            execution.recording.for_each_trial_log(&mut |log| {
                checks.extend(log.checks.iter().filter(|it| it.claim()).cloned())
            });
        }
        let of_counters = |calls: TwinCalls| {
            let copy = readback.slice(cursor, calls.twin.counters.memory.words());
            (calls, copy)
        };
        (!twin_calls.is_empty() || !checks.is_empty()).then(|| {
            Box::new(Self {
                counters: twin_calls.into_iter().map(of_counters).collect(),
                checks,
            })
        })
    }

    /// They will not be recorded after all.
    pub fn give_up(&mut self) {
        self.counters.iter_mut().for_each(|it| it.1 = None);
        self.checks.clear();
    }

    /// Records them, and ends the command buffer. Returns `None` if the driver fails.
    ///
    /// # Safety
    /// `buffer` is an empty primary of `family` that is recording, and it will run last in the batch.
    pub unsafe fn record(&self, buffer: vk::CommandBuffer, family: &Family) -> Option<()> {
        let core = &family.calls().core;
        let counters = self
            .counters
            .iter()
            .map(|(calls, copy)| (&calls.twin.counters.memory, copy.as_ref()));
        let checks = self.checks.iter().map(|it| (&it.memory, Some(&it.copy)));
        // SAFETY: no render pass is suspended at the end of a batch. Each copy has the size of its source, and
        // the batch holds both.
        unsafe {
            family.commands.barrier_before_copies(buffer);
            for (source, copy) in counters
                .chain(checks)
                .filter_map(|(source, copy)| Some((source, copy?)))
            {
                let [from, to] = [source, copy].map(Slice::destination);
                let region = vk::BufferCopy {
                    src_offset: from.offset,
                    dst_offset: to.offset,
                    size: 8 * source.words() as u64,
                };
                core.cmd_copy_buffer(buffer, from.buffer, to.buffer, &[region]);
            }
            family.commands.host_barrier(buffer);
            // The next batch must not write before the copy has read.
            family.commands.execution_barrier(
                buffer,
                vk::PipelineStageFlags::TRANSFER,
                vk::PipelineStageFlags::ALL_COMMANDS,
            );
            core.end_command_buffer(buffer).ok()
        }
    }
}
