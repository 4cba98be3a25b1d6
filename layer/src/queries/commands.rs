//! The commands that write timestamps and order copies of results, in the forms that the driver
//! needs.

use super::Slot;
use crate::driver::{Calls, Workarounds};
use ash::vk;
use std::sync::Arc;

/// Records those commands into the command buffers of one queue family.
pub struct QueryCommands {
    pub calls: Arc<Calls>,
    /// See [`Workarounds::close_scene_after_stamp`].
    pub closes_scenes: bool,
    skips_leading_barrier: bool,
}

impl QueryCommands {
    pub fn new(calls: Arc<Calls>, workarounds: Workarounds, family: vk::QueueFlags) -> Self {
        Self {
            calls,
            closes_scenes: workarounds.close_scene_after_stamp,
            skips_leading_barrier: workarounds.skips_leading_barrier
                && family.contains(vk::QueueFlags::GRAPHICS),
        }
    }

    /// Writes the time at which all earlier commands have finished.
    ///
    /// `closing` is for the workaround that closes scenes. Inside a render pass it is a slot for a
    /// second timestamp that nobody reads. Outside one, a barrier between no stages does it, and
    /// also keeps the next dispatch from delaying the rasteriser thread that takes the time.
    ///
    /// # Safety
    /// `buffer` is recording at a place where timestamps are legal, and the slots will be reset
    /// before it runs.
    #[inline(always)]
    pub unsafe fn write_stamp(&self, buffer: vk::CommandBuffer, slot: Slot, closing: Option<Slot>) {
        use vk::{PipelineStageFlags as Stage, PipelineStageFlags2 as Stage2};
        // SAFETY: the caller has chosen a legal place, and slots that are reset
        // (VUID-vkCmdWriteTimestamp-None-00830). `Calls` has `write_timestamp2` only if its feature
        // is enabled (VUID-vkCmdWriteTimestamp2-synchronization2-03858).
        unsafe {
            let write = |slot: Slot, stage2, stage| match self.calls.write_timestamp2 {
                Some(write) => write(buffer, stage2, slot.pool, slot.index),
                None => self
                    .calls
                    .core
                    .cmd_write_timestamp(buffer, stage, slot.pool, slot.index),
            };
            if !self.closes_scenes {
                return write(slot, Stage2::ALL_COMMANDS, Stage::BOTTOM_OF_PIPE);
            }
            write(slot, Stage2::TOP_OF_PIPE, Stage::TOP_OF_PIPE);
            match closing {
                Some(closing) => write(closing, Stage2::BOTTOM_OF_PIPE, Stage::BOTTOM_OF_PIPE),
                None => self.execution_barrier(buffer, Stage::TOP_OF_PIPE, Stage::BOTTOM_OF_PIPE),
            }
        }
    }

    /// # Safety
    /// `buffer` is recording, outside any render pass.
    pub unsafe fn execution_barrier(
        &self,
        buffer: vk::CommandBuffer,
        from: vk::PipelineStageFlags,
        to: vk::PipelineStageFlags,
    ) {
        // SAFETY: the caller is outside any render pass, where a barrier needs no self-dependency
        // (VUID-vkCmdPipelineBarrier-None-07889).
        unsafe {
            self.calls.core.cmd_pipeline_barrier(
                buffer,
                from,
                to,
                vk::DependencyFlags::empty(),
                &[],
                &[],
                &[],
            )
        };
    }

    /// Makes the copies that follow wait for all earlier queries, and see their results. A copy
    /// that does not poll is not ordered after them by itself, and on NVIDIA's driver an execution
    /// barrier has not been enough.
    ///
    /// # Safety
    /// `buffer` is one of the layer's own, and is recording.
    pub unsafe fn barrier_before_copies(&self, buffer: vk::CommandBuffer) {
        use vk::PipelineStageFlags as Stage;
        if self.skips_leading_barrier {
            // SAFETY: the family can draw, a width of 1 needs no feature, and the state ends with
            // this command buffer.
            unsafe { self.calls.core.cmd_set_line_width(buffer, 1.0) };
        }
        let from = (Stage::ALL_COMMANDS, vk::AccessFlags::MEMORY_WRITE);
        let to = (Stage::TRANSFER, vk::AccessFlags::TRANSFER_READ);
        // SAFETY: the layer's own command buffers have no render passes.
        unsafe { self.memory_barrier(buffer, from, to) };
    }

    /// A semaphore or a fence alone does not make copied results visible to the host.
    ///
    /// # Safety
    /// `buffer` is recording, outside any render pass.
    pub unsafe fn host_barrier(&self, buffer: vk::CommandBuffer) {
        use vk::PipelineStageFlags as Stage;
        let from = (Stage::TRANSFER, vk::AccessFlags::TRANSFER_WRITE);
        let to = (Stage::HOST, vk::AccessFlags::HOST_READ);
        // SAFETY: the caller is outside any render pass.
        unsafe { self.memory_barrier(buffer, from, to) };
    }

    /// # Safety
    /// `buffer` is recording, outside any render pass.
    unsafe fn memory_barrier(
        &self,
        buffer: vk::CommandBuffer,
        (from, from_access): (vk::PipelineStageFlags, vk::AccessFlags),
        (to, to_access): (vk::PipelineStageFlags, vk::AccessFlags),
    ) {
        let barrier = vk::MemoryBarrier::default()
            .src_access_mask(from_access)
            .dst_access_mask(to_access);
        // SAFETY: the caller is outside any render pass, where a barrier needs no self-dependency
        // (VUID-vkCmdPipelineBarrier-None-07889).
        unsafe {
            self.calls.core.cmd_pipeline_barrier(
                buffer,
                from,
                to,
                vk::DependencyFlags::empty(),
                &[barrier],
                &[],
                &[],
            )
        };
    }
}
