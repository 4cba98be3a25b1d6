//! The life of command pools and command buffers.

use super::{beforehand, on_success};
use crate::device::{CommandBuffer, CommandPool, Device};
use crate::record::PoolHistory;
use crate::{fault, probes, raw};
use ash::vk;
use std::sync::Arc;
use tickline_capture::model::CpuActivity;

pub unsafe fn create_pool(
    device: &Device,
    down: impl FnOnce() -> vk::Result,
    info: *const vk::CommandPoolCreateInfo<'_>,
    pool: *mut vk::CommandPool,
) -> vk::Result {
    on_success(down, || {
        // SAFETY: the program keeps `info` valid for the call
        // (VUID-vkCreateCommandPool-pCreateInfo-parameter), and on success the driver has written
        // the pool.
        let (info, pool) = unsafe { (&*info, *pool) };
        let family = device.families[info.queue_family_index as usize].clone();
        let is_protected = info.flags.contains(vk::CommandPoolCreateFlags::PROTECTED);
        let history = Arc::new(PoolHistory::new(device.recording_history.clone()));
        device.command_pools.insert(
            pool,
            CommandPool {
                family,
                is_protected,
                history,
                buffers: Default::default(),
            },
        );
    })
}

pub unsafe fn destroy_pool(device: &Device, down: impl FnOnce(), pool: vk::CommandPool) {
    let forget_buffers = || {
        for buffer in device
            .command_pools
            .remove(pool)
            .into_iter()
            .flat_map(|pool| pool.buffers)
        {
            // SAFETY: destroying a pool frees its command buffers, and none is pending
            // (VUID-vkDestroyCommandPool-commandPool-00041).
            unsafe { CommandBuffer::forget(buffer) };
        }
    };
    beforehand(forget_buffers, down);
}

pub unsafe fn reset_pool(
    device: &Device,
    down: impl FnOnce() -> vk::Result,
    pool: vk::CommandPool,
) -> vk::Result {
    on_success(down, || {
        device.command_pools.read(pool, |pool| {
            for &buffer in &pool.buffers {
                // SAFETY: the program synchronizes the pool, and with it every use of its command
                // buffers.
                if let Some(buffer) = unsafe { CommandBuffer::exclusive(buffer) } {
                    buffer.reset();
                }
            }
        });
    })
}

pub unsafe fn allocate(
    device: &Arc<Device>,
    down: impl FnOnce() -> vk::Result,
    info: *const vk::CommandBufferAllocateInfo<'_>,
    buffers: *mut vk::CommandBuffer,
) -> vk::Result {
    on_success(down, || {
        // SAFETY: the program keeps `info` valid for the call
        // (VUID-vkAllocateCommandBuffers-pAllocateInfo-parameter), and on success the driver has
        // written the command buffers.
        let (info, buffers) =
            unsafe { (&*info, raw::slice(buffers, (*info).command_buffer_count)) };
        device.command_pools.change(info.command_pool, |pool| {
            pool.buffers.extend(buffers);
            for &buffer in buffers.iter() {
                CommandBuffer::register(buffer, device, pool, info.level);
            }
        });
    })
}

pub unsafe fn free(
    device: &Device,
    down: impl FnOnce(),
    pool: vk::CommandPool,
    count: u32,
    buffers: *const vk::CommandBuffer,
) {
    let forget = |pool: &mut CommandPool| {
        // SAFETY: the array has `count` handles (VUID-vkFreeCommandBuffers-pCommandBuffers-00048).
        for &buffer in unsafe { raw::slice(buffers, count) } {
            // A null handle is allowed, and is in no pool.
            if pool.buffers.remove(&buffer) {
                // SAFETY: the program is freeing this command buffer.
                unsafe { CommandBuffer::forget(buffer) };
            }
        }
    };
    beforehand(|| device.command_pools.change(pool, forget), down);
}

pub unsafe fn begin(
    buffer: &mut CommandBuffer,
    down: impl FnOnce() -> vk::Result,
    info: *const vk::CommandBufferBeginInfo<'_>,
) -> vk::Result {
    fault::contain(|| buffer.reset());
    // SAFETY: the command buffer has just begun, with an `info` that lasts for the call
    // (VUID-vkBeginCommandBuffer-pBeginInfo-parameter).
    on_success(down, || unsafe { buffer.begin(&*info) })
}

pub fn end(buffer: &mut CommandBuffer, down: impl FnOnce() -> vk::Result) -> vk::Result {
    buffer.record(|recorder, _| recorder.before_end());
    on_success(down, || {
        buffer.seal();
        probes::report_allocations();
        let session = buffer.device.session;
        if session.process.is_current() {
            session.add_cpu_span(CpuActivity::Record, buffer.began_ns, 0);
            session.report_own_cpu();
        }
    })
}

pub fn reset(buffer: &mut CommandBuffer, down: impl FnOnce() -> vk::Result) -> vk::Result {
    on_success(down, || buffer.reset())
}

pub unsafe fn execute(
    buffer: &mut CommandBuffer,
    down: impl FnOnce(),
    count: u32,
    secondaries: *const vk::CommandBuffer,
) {
    // SAFETY: the array has `count` secondaries, each pending or executable
    // (VUID-vkCmdExecuteCommands-pCommandBuffers-00089). This command buffer is recording, so it is
    // none of them.
    let recordings = unsafe {
        raw::slice(secondaries, count)
            .iter()
            .filter_map(|&secondary| CommandBuffer::recording(secondary))
    };
    let is_bracketed = buffer.record(|recorder, _| recorder.before_secondaries(recordings));
    down();
    buffer.record(|recorder, _| recorder.after_secondaries(is_bracketed == Some(true)));
}
