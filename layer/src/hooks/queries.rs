//! The program's own queries, which the layer's must stay clear of.

use super::{beforehand, on_success};
use crate::device::{CommandBuffer, Device};
use ash::vk::{self, Handle};
use std::sync::atomic::Ordering;

pub unsafe fn create_pool(
    device: &Device,
    down: impl FnOnce() -> vk::Result,
    info: *const vk::QueryPoolCreateInfo<'_>,
    pool: *mut vk::QueryPool,
) -> vk::Result {
    on_success(down, || {
        // SAFETY: the program keeps `info` valid for the call
        // (VUID-vkCreateQueryPool-pCreateInfo-parameter), and on success the driver has written the
        // pool.
        let (info, pool) = unsafe { (&*info, *pool) };
        if info.query_type == vk::QueryType::PIPELINE_STATISTICS {
            device.objects.statistics_pools.insert(pool.as_raw(), 0);
        }
    })
}

pub fn destroy_pool(device: &Device, down: impl FnOnce(), pool: vk::QueryPool) {
    beforehand(
        || device.objects.statistics_pools.remove(pool.as_raw()),
        down,
    );
}

pub fn begin(buffer: &mut CommandBuffer, down: impl FnOnce(), pool: vk::QueryPool) {
    set_counting(buffer, pool, true);
    down();
}

pub fn end(buffer: &mut CommandBuffer, down: impl FnOnce(), pool: vk::QueryPool) {
    down();
    set_counting(buffer, pool, false);
}

fn set_counting(buffer: &mut CommandBuffer, pool: vk::QueryPool, is_counting: bool) {
    buffer.record(|recorder, objects| {
        if objects.statistics_pools.get(pool.as_raw()).is_some() {
            recorder.set_program_is_counting(is_counting);
        }
    });
}

pub fn acquire_profiling_lock(device: &Device, down: impl FnOnce() -> vk::Result) -> vk::Result {
    on_success(down, || {
        device
            .objects
            .profiling_locks
            .fetch_add(1, Ordering::Relaxed);
    })
}

pub fn release_profiling_lock(device: &Device, down: impl FnOnce()) {
    beforehand(
        || {
            device.objects.profiling_locks.fetch_update(
                Ordering::Relaxed,
                Ordering::Relaxed,
                |held| held.checked_sub(1),
            )
        },
        down,
    );
}
