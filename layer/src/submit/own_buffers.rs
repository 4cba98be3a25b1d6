//! One queue's supply of the layer's own command buffers.

use super::Progress;
use crate::driver::Timing;
use crate::record::Family;
use ash::vk::{self, Handle};
use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering;

/// Kept back for resets, which must be recorded even when the driver has no more command buffers to
/// give.
const RESERVE: usize = 16;
const BATCH: usize = 4;
/// With this many in flight, asking the driver what has finished is cheaper than allocating more.
const WORTH_POLLING: usize = 32;

/// What a command buffer is wanted for. Only a reset may draw on the reserve.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Need {
    Measuring,
    ResetOnly,
}

/// Lends command buffers for resets, copies and brackets, and takes each back once its batch has
/// finished.
pub struct OwnBuffers {
    family: Arc<Family>,
    pool: vk::CommandPool,
    free: Vec<vk::CommandBuffer>,
    /// Each with the progress value after which it is free.
    in_flight: VecDeque<(u64, vk::CommandBuffer)>,
    is_starved: bool,
}

impl OwnBuffers {
    pub fn new(family: Arc<Family>) -> Self {
        let mut own = Self {
            family,
            pool: vk::CommandPool::null(),
            free: Vec::new(),
            in_flight: VecDeque::new(),
            is_starved: false,
        };
        if !matches!(own.family.timing, Timing::None(_)) && own.allocate(RESERVE + BATCH).is_none()
        {
            own.family.starved_queues.fetch_add(1, Ordering::Relaxed);
            own.is_starved = true;
        }
        own
    }

    /// Returns one that is recording, and counts as in flight until `value`.
    pub fn begin(
        &mut self,
        need: Need,
        value: u64,
        progress: &Progress,
    ) -> Option<vk::CommandBuffer> {
        let has_spare = self.replenish(progress);
        if has_spare == self.is_starved {
            self.is_starved = !has_spare;
            self.family
                .starved_queues
                .fetch_add(if has_spare { -1 } else { 1 }, Ordering::Relaxed);
        }
        let buffer = (has_spare || need == Need::ResetOnly).then(|| self.free.pop())??;
        self.in_flight.push_back((value, buffer));
        let info = vk::CommandBufferBeginInfo::default()
            .flags(vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT);
        // SAFETY: the buffer is not pending, and its pool is only used through `&mut self`.
        unsafe { self.family.calls().core.begin_command_buffer(buffer, &info) }
            .ok()
            .map(|()| buffer)
    }

    /// Takes back the buffers of batches after `value`, which will not be submitted after all.
    pub fn roll_back_to(&mut self, value: u64) {
        while let Some(&(_, buffer)) = self.in_flight.back().filter(|(until, _)| *until > value) {
            self.in_flight.pop_back();
            // It may still be recording, and could not be begun again.
            // SAFETY: the buffer is not pending, and its pool allows resets.
            if unsafe {
                self.family
                    .calls()
                    .core
                    .reset_command_buffer(buffer, vk::CommandBufferResetFlags::empty())
            }
            .is_ok()
            {
                self.free.push(buffer);
            }
        }
    }

    /// Returns whether there is one to spare beyond the reserve.
    fn replenish(&mut self, progress: &Progress) -> bool {
        let poll = || progress.poll().unwrap_or(0);
        self.reclaim(progress.completed())
            || (self.in_flight.len() >= WORTH_POLLING && self.reclaim(poll()))
            || self.allocate(BATCH + RESERVE - self.free.len()).is_some()
            || self.reclaim(poll())
    }

    fn reclaim(&mut self, completed: u64) -> bool {
        let finished = self
            .in_flight
            .partition_point(|(until, _)| *until <= completed);
        self.free
            .extend(self.in_flight.drain(..finished).map(|(_, buffer)| buffer));
        self.free.len() > RESERVE
    }

    fn allocate(&mut self, count: usize) -> Option<()> {
        let calls = self.family.calls();
        // SAFETY: the device is live, and the pool is only used through `&mut self`. The loader has
        // not seen the new buffers, so they need their dispatch pointer before any other layer is
        // handed them.
        unsafe {
            if self.pool.is_null() {
                let flags = vk::CommandPoolCreateFlags::RESET_COMMAND_BUFFER
                    | vk::CommandPoolCreateFlags::TRANSIENT;
                let info = vk::CommandPoolCreateInfo::default()
                    .flags(flags)
                    .queue_family_index(self.family.index);
                self.pool = calls.core.create_command_pool(&info, None).ok()?;
            }
            let info = vk::CommandBufferAllocateInfo::default()
                .command_pool(self.pool)
                .command_buffer_count(count as u32);
            for buffer in calls.core.allocate_command_buffers(&info).ok()? {
                let object = std::ptr::with_exposed_provenance_mut(buffer.as_raw() as usize);
                (calls.set_loader_data)(calls.device(), object)
                    .result()
                    .ok()?;
                self.free.push(buffer);
            }
        }
        Some(())
    }

    /// # Safety
    /// The queue is idle, and will not be used again.
    pub unsafe fn destroy(&mut self) {
        // SAFETY: the queue is idle, so none of the pool's buffers is pending
        // (VUID-vkDestroyCommandPool-commandPool-00041). A null pool is allowed.
        unsafe {
            self.family
                .calls()
                .core
                .destroy_command_pool(std::mem::take(&mut self.pool), None)
        };
    }
}
