//! The life of command pools and command buffers.

use super::{beforehand, on_success};
use crate::device::Device;
use crate::record::{CommandBuffer, CommandPool, PoolHistory};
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
        // SAFETY: valid usage, and the call succeeded.
        let (info, pool) = unsafe { (&*info, *pool) };
        let family = device.families[info.queue_family_index as usize].clone();
        let is_protected = info.flags.contains(vk::CommandPoolCreateFlags::PROTECTED);
        let history = Arc::new(PoolHistory::new(device.recording_history.clone()));
        device.command_pools.insert(pool, CommandPool { family, is_protected, history, buffers: Default::default() });
    })
}

pub unsafe fn destroy_pool(device: &Device, down: impl FnOnce(), pool: vk::CommandPool) {
    // SAFETY: destroying a pool frees its command buffers.
    let forget =
        |pool: CommandPool| pool.buffers.into_iter().for_each(|buffer| unsafe { CommandBuffer::forget(buffer) });
    beforehand(|| device.command_pools.remove(pool).map(forget), down);
}

pub unsafe fn reset_pool(device: &Device, down: impl FnOnce() -> vk::Result, pool: vk::CommandPool) -> vk::Result {
    // SAFETY: resetting a pool needs its command buffers externally synchronized too.
    let reset = |&buffer: &vk::CommandBuffer| _ = unsafe { CommandBuffer::exclusive(buffer) }.map(CommandBuffer::reset);
    on_success(down, || _ = device.command_pools.read(pool, |pool| pool.buffers.iter().for_each(reset)))
}

pub unsafe fn allocate(
    device: &Arc<Device>,
    down: impl FnOnce() -> vk::Result,
    info: *const vk::CommandBufferAllocateInfo<'_>,
    buffers: *mut vk::CommandBuffer,
) -> vk::Result {
    on_success(down, || {
        // SAFETY: valid usage, and the call succeeded.
        let (info, buffers) = unsafe { (&*info, raw::slice(buffers, (*info).command_buffer_count)) };
        device.command_pools.change(info.command_pool, |pool| {
            pool.buffers.extend(buffers);
            buffers.iter().for_each(|&buffer| CommandBuffer::register(buffer, device, pool, info.level));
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
        // SAFETY: valid usage. The program is freeing each one, and those that are null are in no pool.
        unsafe {
            raw::slice(buffers, count)
                .iter()
                .filter(|buffer| pool.buffers.remove(buffer))
                .for_each(|&buffer| CommandBuffer::forget(buffer))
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
    // SAFETY: valid usage, and the call succeeded.
    on_success(down, || unsafe { buffer.begin(&*info) })
}

pub fn end(buffer: &mut CommandBuffer, down: impl FnOnce() -> vk::Result) -> vk::Result {
    buffer.record(|recorder, _| recorder.end());
    on_success(down, || {
        buffer.seal();
        probes::report_allocations();
        if buffer.device.session.process.is_current() {
            buffer.device.session.add_cpu_span(CpuActivity::Record, buffer.began_ns, 0);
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
    // SAFETY: valid usage makes each one an executable secondary, and none of them this command buffer.
    let recordings =
        unsafe { raw::slice(secondaries, count).iter().filter_map(|&secondary| CommandBuffer::recording(secondary)) };
    let is_bracketed = buffer.record(|recorder, _| recorder.before_secondaries(recordings));
    down();
    buffer.record(|recorder, _| recorder.after_secondaries(is_bracketed == Some(true)));
}
