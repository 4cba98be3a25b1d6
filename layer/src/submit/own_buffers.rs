//! One queue's supply of the layer's own command buffers.

use super::Progress;
use crate::driver::Timing;
use crate::record::Family;
use ash::vk::{self, Handle};
use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use xxhash_rust::xxh3::xxh3_128;

/// Kept back for resets, which must be recorded even when the driver has no more command buffers to
/// give.
const RESERVE: usize = 16;
const BATCH: usize = 4;
/// With this many in flight, asking the driver what has finished is cheaper than allocating more.
const WORTH_POLLING: usize = 32;
/// This many finished ones keep their commands, in case the same are needed again.
const MOST_KEPT: usize = 64;

/// The hash of all that a command buffer's commands depend on.
type Contents = u128;

struct InFlight {
    /// It has finished once the queue's progress reaches this.
    until: u64,
    buffer: vk::CommandBuffer,
    /// This is there if it may run again.
    contents: Option<Contents>,
}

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
    /// These have finished and can run again, with the oldest first. A program that submits one recording over and
    /// over needs the same few copies and resets, and recording them takes a driver many times as long as a submit.
    /// The copies of a small recording go to too many places to be found here again.
    kept: VecDeque<(Contents, vk::CommandBuffer)>,
    in_flight: VecDeque<InFlight>,
    description: Vec<u64>,
    is_starved: bool,
}

impl OwnBuffers {
    pub fn new(family: Arc<Family>) -> Self {
        let mut own = Self {
            family,
            pool: vk::CommandPool::null(),
            free: Vec::new(),
            kept: VecDeque::new(),
            in_flight: VecDeque::new(),
            description: Vec::new(),
            is_starved: false,
        };
        if !matches!(own.family.timing, Timing::None(_)) && own.allocate(RESERVE + BATCH).is_none()
        {
            own.family.starved_queues.fetch_add(1, Ordering::Relaxed);
            own.is_starved = true;
        }
        own
    }

    /// Returns one that has ended, and counts as in flight until `value`. `describe` appends all that the commands of
    /// `record` depend on, none of which may be destroyed and then be described alike.
    pub fn reuse_or_record(
        &mut self,
        need: Need,
        value: u64,
        progress: &Progress,
        describe: impl FnOnce(&mut Vec<u64>),
        record: impl FnOnce(vk::CommandBuffer) -> Option<()>,
    ) -> Option<vk::CommandBuffer> {
        self.description.clear();
        describe(&mut self.description);
        let contents = xxh3_128(bytemuck::cast_slice(&self.description));
        self.reclaim(progress.completed());
        let known = self.kept.iter().rposition(|&(kept, _)| kept == contents);
        if let Some((_, buffer)) = known
            .filter(|_| !self.is_starved)
            .and_then(|at| self.kept.remove(at))
        {
            self.in_flight.push_back(InFlight {
                until: value,
                buffer,
                contents: Some(contents),
            });
            return Some(buffer);
        }
        let buffer = self.begin(need, value, progress)?;
        record(buffer)?;
        self.in_flight.back_mut()?.contents = Some(contents);
        Some(buffer)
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
        self.in_flight.push_back(InFlight {
            until: value,
            buffer,
            contents: None,
        });
        let info = vk::CommandBufferBeginInfo::default();
        // SAFETY: the buffer is not pending, and its pool is only used through `&mut self`.
        unsafe { self.family.calls().core.begin_command_buffer(buffer, &info) }
            .ok()
            .map(|()| buffer)
    }

    /// Takes back the buffers of batches after `value`, which will not be submitted after all.
    pub fn roll_back_to(&mut self, value: u64) {
        while let Some(InFlight { buffer, .. }) = self.in_flight.pop_back_if(|it| it.until > value)
        {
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
            || self.keep_at_most(0)
    }

    fn reclaim(&mut self, completed: u64) -> bool {
        while let Some(InFlight {
            buffer, contents, ..
        }) = self.in_flight.pop_front_if(|it| it.until <= completed)
        {
            match contents {
                Some(contents) => self.kept.push_back((contents, buffer)),
                None => self.free.push(buffer),
            }
        }
        self.keep_at_most(MOST_KEPT)
    }

    /// Returns whether there is then one to spare beyond the reserve.
    fn keep_at_most(&mut self, most: usize) -> bool {
        let oldest = self.kept.drain(..self.kept.len().saturating_sub(most));
        self.free.extend(oldest.map(|(_, buffer)| buffer));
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::driver::fake::COMMAND_BUFFERS;
    use crate::record::testing;

    /// Each batch finishes as the one after the next is submitted. Returns which of them had to be recorded.
    fn submit(contents: impl IntoIterator<Item = u64>) -> Vec<bool> {
        let family = testing::family(|_| {});
        let progress = Progress::new(&family.commands.calls, family.timing);
        let mut own = OwnBuffers::new(family);
        let mut held = std::collections::HashMap::new();
        let mut previous = None;
        let batch = |(value, contents): (u64, u64)| {
            progress.note_completed(value.saturating_sub(2));
            let mut is_recorded = false;
            let record = |buffer| {
                is_recorded = true;
                held.insert(buffer, contents);
                Some(())
            };
            let buffer = own
                .reuse_or_record(
                    Need::Measuring,
                    value,
                    &progress,
                    |out| out.push(contents),
                    record,
                )
                .unwrap();
            assert_eq!(held[&buffer], contents);
            assert_ne!(
                previous.replace(buffer),
                Some(buffer),
                "it is still pending"
            );
            is_recorded
        };
        (1..).zip(contents).map(batch).collect()
    }

    #[test]
    fn only_a_finished_buffer_with_the_same_commands_runs_again() {
        assert_eq!(
            submit([7, 7, 7, 7, 8, 7, 8]),
            [true, true, false, false, true, false, false]
        );
    }

    #[test]
    fn commands_that_never_recur_take_few_buffers() {
        assert_eq!(submit(0..1000), [true; 1000]);
        assert!(COMMAND_BUFFERS.get() as usize <= MOST_KEPT + RESERVE + 2 * BATCH);
    }
}
