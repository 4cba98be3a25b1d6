//! All of a device's queues, and what they share.

use super::Queue;
use crate::driver::Calls;
use crate::handles::Objects;
use crate::queries::QueuePoint;
use crate::queries::Readback;
use ash::vk::{self, Handle};
use once_cell::sync::OnceCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering};
use std::thread::Thread;
use tickline_capture::model::SemaphoreUse;

/// The state that the submitting threads and the collector share.
pub struct Queues {
    pub calls: Arc<Calls>,
    pub all: Vec<Arc<Queue>>,
    pub readback: Arc<Readback>,
    semaphores: Objects<Semaphore>,
    semaphores_made: AtomicU64,
    /// A submit counts from before it is given its frame until its batches are pending.
    pub submits_in_progress: AtomicU32,
    /// The program has asked for its own numbers, which are then measured with or without a
    /// capture.
    is_metered: AtomicBool,
    pub collector: OnceCell<Thread>,
    /// The collector wants to be woken for each captured submit, to see its end promptly. That
    /// costs the program's thread a system call, so it is on only while the clock depends on it.
    pub is_collector_eager: AtomicBool,
}

/// One of the program's semaphores.
struct Semaphore {
    /// Handles are reused, and differ from run to run.
    number: u64,
    is_timeline: bool,
}

impl Queues {
    /// This asks the driver, and never blocks.
    pub fn has_finished(&self, batch: QueuePoint) -> bool {
        let progress = &self.all[batch.queue as usize].progress;
        progress
            .poll()
            .is_ok_and(|completed| completed >= batch.value)
    }

    pub fn new(calls: Arc<Calls>, all: Vec<Arc<Queue>>, readback: Arc<Readback>) -> Self {
        Self {
            calls,
            all,
            readback,
            semaphores: Objects::default(),
            semaphores_made: AtomicU64::new(0),
            submits_in_progress: AtomicU32::new(0),
            is_metered: AtomicBool::new(false),
            collector: OnceCell::new(),
            is_collector_eager: AtomicBool::new(true),
        }
    }

    pub fn find(&self, handle: vk::Queue) -> Option<&Queue> {
        self.all
            .iter()
            .map(|queue| &**queue)
            .find(|queue| queue.handle.load(Ordering::Relaxed) == handle.as_raw())
    }

    pub fn is_submitting(&self) -> bool {
        self.submits_in_progress.load(Ordering::SeqCst) > 0
    }

    pub fn is_metered(&self) -> bool {
        self.is_metered.load(Ordering::Relaxed)
    }

    pub fn start_metering(&self) {
        self.is_metered.store(true, Ordering::Relaxed);
    }

    pub fn wake_collector(&self) {
        if let Some(thread) = self.collector.get() {
            thread.unpark();
        }
    }

    pub fn add_semaphore(&self, handle: vk::Semaphore, is_timeline: bool) {
        let number = self.semaphores_made.fetch_add(1, Ordering::Relaxed) + 1;
        self.semaphores.insert(
            handle,
            Semaphore {
                number,
                is_timeline,
            },
        );
    }

    pub fn remove_semaphore(&self, handle: vk::Semaphore) {
        self.semaphores.remove(handle);
    }

    /// Asks the driver for the value of the program's timeline semaphore with that number.
    ///
    /// # Safety
    /// The device is live.
    pub unsafe fn value_of_semaphore(&self, number: u64) -> Option<u64> {
        let timelines = self.calls.timelines?;
        self.semaphores.find_map(|handle, known| {
            (known.number == number && known.is_timeline).then_some(())?;
            let semaphore = vk::Semaphore::from_raw(handle);
            let mut value = 0;
            // SAFETY: it is a timeline, and is taken out of this table before it is destroyed.
            let result =
                unsafe { (timelines.get_value)(self.calls.device(), semaphore, &mut value) };
            result.result().ok().map(|()| value)
        })
    }

    pub(super) fn describe_semaphore(
        &self,
        handle: vk::Semaphore,
        value: u64,
    ) -> Option<SemaphoreUse> {
        self.semaphores.read(handle, |known| SemaphoreUse {
            semaphore: known.number,
            value: known.is_timeline.then_some(value),
        })
    }

    /// # Safety
    /// The device is idle, the collector has ended, and nothing will be submitted again.
    pub unsafe fn destroy(&self) {
        for queue in &self.all {
            // SAFETY: the caller has waited for all queues, and for the collector.
            unsafe { queue.destroy() };
        }
        // SAFETY: only submitted batches and the collector use slices, and the caller knows that
        // both are done.
        unsafe { self.readback.destroy() };
    }
}
