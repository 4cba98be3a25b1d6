//! One of the program's queues.

use super::batch::SubmitBatch;
use super::own_buffers::OwnBuffers;
use super::submitter::{OutOfCommandBuffers, Rewritten, Submitter};
use super::{Pending, Progress};
use crate::device::{Device, Family};
use crate::session::Admission;
use crate::{fault, platform};
use ash::vk::{self, Handle};
use parking_lot::Mutex;
use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use tickline_capture::model::Loss;

/// On a lost device the layer's command buffers never come back, and some programs keep on submitting.
const MOST_BATCHES_AFTER_LOSS: u64 = 1024;

pub struct Queue {
    /// Among the device's queues.
    pub index: u32,
    pub family: Arc<Family>,
    /// With the family, these two are how the program asks for it.
    pub flags: vk::DeviceQueueCreateFlags,
    pub number: u32,
    /// Null until it has.
    pub handle: AtomicU64,
    pub progress: Progress,
    /// In the order of submission.
    pub pending: Mutex<VecDeque<Pending>>,
    /// Held from choosing a progress value until the driver has it, since a queue may be internally synchronized.
    pub submitter: Mutex<Submitter>,
}

impl Queue {
    pub fn new(
        index: u32,
        family: Arc<Family>,
        flags: vk::DeviceQueueCreateFlags,
        number: u32,
        progress: Progress,
    ) -> Self {
        let submitter = Mutex::new(Submitter::new(OwnBuffers::new(family.clone())));
        Self { index, family, flags, number, handle: AtomicU64::new(0), progress, pending: Mutex::default(), submitter }
    }

    /// Calls `down` once with the program's work. Without timeline semaphores an empty call may follow, for a fence.
    ///
    /// # Safety
    /// The program is submitting these valid batches to this queue, with `fence`.
    pub unsafe fn submit<B: SubmitBatch>(
        &self,
        device: &Device,
        admission: &Admission,
        batches: &[B],
        fence: vk::Fence,
        down: impl Fn(&[B], vk::Fence) -> vk::Result,
    ) -> vk::Result {
        let mut submitter = self.submitter.lock();
        let ticket = admission.ticket.as_ref();
        if device.is_lost() && submitter.submitted_value > self.progress.completed() + MOST_BATCHES_AFTER_LOSS {
            ticket.inspect(|ticket| ticket.lose(Loss::DeviceLost, batches.len() as u64));
            return down(batches, fence);
        }
        // SAFETY: by the contract.
        let mut rewrite = |ticket| fault::contain(|| unsafe { submitter.rewrite(device, self, batches, ticket) });
        let rewritten = rewrite(ticket).or_else(|| {
            ticket.inspect(|ticket| ticket.lose(Loss::LayerFault, 1));
            rewrite(None)
        });
        let call = match rewritten {
            Some(Ok(call)) => call,
            failure => {
                let submitted_value = submitter.submitted_value;
                fault::contain(|| submitter.roll_back_to(submitted_value));
                if !matches!(failure, Some(Err(OutOfCommandBuffers))) || device.is_lost() {
                    return down(batches, fence);
                }
                ticket.inspect(|ticket| ticket.lose(Loss::SubmitFailed, 1));
                return vk::Result::ERROR_OUT_OF_HOST_MEMORY;
            }
        };

        let needs_fence = self.progress.semaphore().is_none() && call.last_value > submitter.submitted_value;
        let own_fence = needs_fence.then(|| self.progress.take_fence()).flatten();
        let submitted_ns = platform::now_ns();
        let result = device.watch(down(&call.batches, own_fence.filter(|_| fence.is_null()).unwrap_or(fence)));
        if let Some(own_fence) = own_fence {
            let is_submitted =
                result == vk::Result::SUCCESS && (fence.is_null() || device.watch(down(&[], own_fence)) == result);
            self.progress.return_fence(own_fence, is_submitted.then_some(call.last_value));
        }
        fault::contain(|| {
            // A submit that loses the device counts as having happened, so its queries need a reset before their next use.
            submitter.conclude(call.last_value, matches!(result, vk::Result::SUCCESS | vk::Result::ERROR_DEVICE_LOST));
            if result == vk::Result::SUCCESS {
                return self.hand_to_collector(device, call, admission, submitted_ns);
            }
            if let Some(ticket) = ticket {
                ticket.lose(
                    if device.is_lost() { Loss::DeviceLost } else { Loss::SubmitFailed },
                    call.pending.len() as u64,
                );
            }
        });
        result
    }

    fn hand_to_collector<B>(&self, device: &Device, call: Rewritten<B>, admission: &Admission, submitted_ns: u64) {
        if call.pending.is_empty() {
            return;
        }
        self.pending.lock().extend(call.pending.into_iter().map(|mut pending| {
            let batch = &mut pending.batch;
            (batch.frame, batch.call, batch.thread, batch.submitted_ns) =
                (admission.frame, admission.call, admission.thread, submitted_ns);
            pending
        }));
        if admission.ticket.is_some() {
            device.collector.note_submission();
        }
    }

    /// # Safety
    /// The queue is idle, the collector has ended, and neither will be used again.
    pub unsafe fn destroy(&self) {
        self.pending.lock().clear();
        // SAFETY: by the contract.
        unsafe {
            self.submitter.lock().destroy();
            self.progress.destroy();
        }
    }
}
