//! Tells how far a queue has got, without touching the program's fences.
//!
//! Each batch that the layer adds to gets the next value of a counter. With timeline semaphores the
//! batch signals that value itself. Without, a fence of the layer's follows each call and stands
//! for the call's last value.

use crate::driver::{Calls, Timing};
use crate::lock::{Mutex, rank};
use ash::prelude::VkResult;
use ash::vk;
use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

/// One queue's counter of finished batches. The submitting thread and the collector both use it.
pub struct Progress {
    calls: Arc<Calls>,
    semaphore: Option<vk::Semaphore>,
    fences: Mutex<Fences, rank::Fences>,
    completed: AtomicU64,
}

#[derive(Default)]
struct Fences {
    in_flight: VecDeque<(u64, vk::Fence)>,
    free: Vec<vk::Fence>,
}

/// Its Vulkan calls are sound because the device outlives both threads that use it: the collector
/// is joined, and the program has stopped submitting, before [`destroy`](Self::destroy).
impl Progress {
    pub fn new(calls: &Arc<Calls>, timing: Timing) -> Self {
        let create = |_| {
            let mut timeline =
                vk::SemaphoreTypeCreateInfo::default().semaphore_type(vk::SemaphoreType::TIMELINE);
            // SAFETY: the device is live, and has timeline semaphores enabled.
            unsafe {
                calls.core.create_semaphore(
                    &vk::SemaphoreCreateInfo::default().push_next(&mut timeline),
                    None,
                )
            }
            .ok()
        };
        let semaphore = calls
            .timelines
            .filter(|_| !matches!(timing, Timing::None(_)))
            .and_then(create);
        Self {
            calls: calls.clone(),
            semaphore,
            fences: Mutex::default(),
            completed: AtomicU64::new(0),
        }
    }

    pub fn semaphore(&self) -> Option<vk::Semaphore> {
        self.semaphore
    }

    /// As of the latest poll.
    pub fn completed(&self) -> u64 {
        self.completed.load(Ordering::Acquire)
    }

    pub fn note_completed(&self, value: u64) {
        self.completed.fetch_max(value, Ordering::AcqRel);
    }

    /// Never blocks.
    pub fn poll(&self) -> VkResult<u64> {
        if let Some((semaphore, timelines)) = self.semaphore.zip(self.calls.timelines) {
            let mut value = 0;
            // SAFETY: the semaphore is a live timeline.
            unsafe { (timelines.get_value)(self.calls.device(), semaphore, &mut value) }
                .result()?;
            // Some drivers report a lost device by signalling everything.
            if value == u64::MAX {
                return Err(vk::Result::ERROR_DEVICE_LOST);
            }
            self.note_completed(value);
        } else {
            for &(value, fence) in self
                .fences
                .lock()
                .in_flight
                .iter()
                .skip_while(|(value, _)| *value <= self.completed())
            {
                // SAFETY: the fence is live, and is reset only under the lock that is held here.
                if !unsafe { self.calls.core.get_fence_status(fence) }? {
                    break;
                }
                self.note_completed(value);
            }
        }
        Ok(self.completed())
    }

    /// For the collector only. Returns false if there was nothing to wait on, or the wait failed.
    pub fn wait(&self, value: u64, timeout: Duration) -> bool {
        let timeout_ns = timeout.as_nanos() as u64;
        let result = if let Some((semaphore, timelines)) = self.semaphore.zip(self.calls.timelines)
        {
            let semaphores = [semaphore];
            let values = [value];
            let info = vk::SemaphoreWaitInfo::default()
                .semaphores(&semaphores)
                .values(&values);
            // SAFETY: the semaphore is a live timeline.
            unsafe { (timelines.wait)(self.calls.device(), &info, timeout_ns) }.result()
        } else {
            let fence = self
                .fences
                .lock()
                .in_flight
                .iter()
                .find(|(covered, _)| *covered >= value)
                .map(|&(_, fence)| fence);
            let Some(fence) = fence else { return false };
            // SAFETY: the fence is live, and only this thread ever resets it.
            unsafe { self.calls.core.wait_for_fences(&[fence], true, timeout_ns) }
        };
        matches!(result, Ok(()) | Err(vk::Result::TIMEOUT))
    }

    /// For the collector only.
    pub fn recycle_fences(&self) {
        let mut fences = self.fences.lock();
        while let Some(&(_, fence)) = fences
            .in_flight
            .front()
            .filter(|(value, _)| *value <= self.completed())
        {
            fences.in_flight.pop_front();
            // SAFETY: the fence has been signalled, and nobody waits on it.
            unsafe {
                match self.calls.core.reset_fences(&[fence]) {
                    Ok(()) => fences.free.push(fence),
                    Err(_) => self.calls.core.destroy_fence(fence, None),
                }
            }
        }
    }

    /// If none can be had, the values wait for the next call's fence, which covers all earlier work
    /// too.
    pub fn take_fence(&self) -> Option<vk::Fence> {
        let create = || {
            let info = vk::FenceCreateInfo::default();
            // SAFETY: the program is submitting to one of the device's queues, so the device is
            // live.
            unsafe { self.calls.core.create_fence(&info, None) }.ok()
        };
        self.fences.lock().free.pop().or_else(create)
    }

    /// `value` is what it stands for, or `None` if it was not submitted after all.
    pub fn return_fence(&self, fence: vk::Fence, value: Option<u64>) {
        let mut fences = self.fences.lock();
        match value {
            Some(value) => fences.in_flight.push_back((value, fence)),
            None => fences.free.push(fence),
        }
    }

    /// # Safety
    /// The device is idle, and no other thread uses this.
    pub unsafe fn destroy(&self) {
        let Fences { in_flight, free } = std::mem::take(&mut *self.fences.lock());
        for fence in in_flight.into_iter().map(|(_, fence)| fence).chain(free) {
            // SAFETY: the queue is idle, so no submission refers to the fence
            // (VUID-vkDestroyFence-fence-01120).
            unsafe { self.calls.core.destroy_fence(fence, None) };
        }
        if let Some(semaphore) = self.semaphore {
            // SAFETY: the device is idle, so no batch signals it or waits for it
            // (VUID-vkDestroySemaphore-semaphore-05149).
            unsafe { self.calls.core.destroy_semaphore(semaphore, None) };
        }
    }
}
