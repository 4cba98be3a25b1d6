//! One of the program's queues.

use super::batch::SubmitBatch;
use super::own_buffers::OwnBuffers;
use super::submitter::{OutOfCommandBuffers, Rewritten, Submission, Submitter};
use super::{Pending, Progress, Queues};
use crate::lock::{Mutex, rank};
use crate::objects::QueueId;
use crate::pictures::Shot;
use crate::record::Family;
use crate::session::Admission;
use crate::{fault, platform};
use ash::vk::{self, Handle};
use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use tickline_capture::model::Loss;

/// On a lost device the layer's command buffers never come back, and some programs keep on
/// submitting.
const MOST_BATCHES_AFTER_LOSS: u64 = 1024;

/// The program's threads add batches to it as they submit, and the collector takes them off as they
/// finish.
pub struct Queue {
    /// Its position among all the device's queues.
    pub index: u32,
    pub queue_id: QueueId,
    pub family: Arc<Family>,
    /// Null until the program has asked for the queue.
    pub handle: AtomicU64,
    pub progress: Progress,
    /// The batches that the collector has not taken yet, in the order of submission.
    pub pending: Mutex<VecDeque<Pending>, rank::PendingBatches>,
    /// Locked from choosing a progress value until the driver has it, since a queue may be
    /// internally synchronized.
    pub submitter: Mutex<Submitter, rank::Submitter>,
}

impl Queue {
    pub fn new(index: u32, family: Arc<Family>, queue_id: QueueId, progress: Progress) -> Self {
        let submitter = Mutex::new(Submitter::new(OwnBuffers::new(family.clone())));
        Self {
            index,
            queue_id,
            family,
            handle: AtomicU64::new(0),
            progress,
            pending: Mutex::default(),
            submitter,
        }
    }

    /// Calls `down` once with the program's work. Without timeline semaphores an empty call may
    /// follow, for a fence.
    ///
    /// # Safety
    /// The program is making this valid submission to this queue, which is one of `queues`.
    pub unsafe fn submit<B: SubmitBatch>(
        &self,
        queues: &Queues,
        admission: &Admission,
        submission: Submission<'_, B>,
        down: impl Fn(&[B], vk::Fence) -> vk::Result,
    ) -> vk::Result {
        let calls = &queues.calls;
        let lease = admission.lease.as_ref();
        let batches = submission.batches;
        let fence = submission.fence;
        let lose = |loss, count| admission.lose(loss, count);
        let mut submitter = self.submitter.lock();
        if calls.is_lost()
            && submitter.submitted_value > self.progress.completed() + MOST_BATCHES_AFTER_LOSS
        {
            lose(Loss::DeviceLost, batches.len());
            return down(batches, fence);
        }
        let mut rewrite = |lease| {
            // SAFETY: the caller knows that the submission is valid and goes to this queue.
            fault::contain(|| unsafe { submitter.rewrite(queues, self, &submission, lease) })
        };
        let mut rewritten = rewrite(lease);
        if rewritten.is_none() {
            lose(Loss::LayerFault, 1);
            rewritten = rewrite(None);
        }
        let Some(Ok(call)) = &mut rewritten else {
            let submitted_value = submitter.submitted_value;
            fault::contain(|| submitter.roll_back_to(submitted_value));
            if !matches!(rewritten, Some(Err(OutOfCommandBuffers))) || calls.is_lost() {
                return down(batches, fence);
            }
            lose(Loss::SubmitFailed, 1);
            return vk::Result::ERROR_OUT_OF_HOST_MEMORY;
        };

        self.send(queues, &mut submitter, call, admission, fence, down)
    }

    /// Submits a command buffer of the layer's own, which `shoot` records. Returns the semaphore that
    /// the present has to wait for, since that batch has taken its own. After `None` nothing has changed.
    ///
    /// # Safety
    /// The program is presenting on this queue after those semaphores, and `shoot` records only what
    /// is valid then.
    pub unsafe fn shoot_before_present(
        &self,
        queues: &Queues,
        admission: &Admission,
        waits: &[vk::Semaphore],
        shoot: impl FnOnce(vk::CommandBuffer) -> Vec<Shot>,
    ) -> Option<vk::Semaphore> {
        let mut submitter = self.submitter.lock();
        // SAFETY: the caller vouches for `shoot`.
        let (mut call, copied) =
            unsafe { submitter.own_pictures(self, admission.lease.as_ref(), waits, shoot) }?;
        let handle = vk::Queue::from_raw(self.handle.load(Ordering::Relaxed));
        let down = |batches: &[vk::SubmitInfo<'_>], fence| {
            // SAFETY: the program keeps its other threads from the queue during a present, whose
            // semaphores are binary and have their signals submitted
            // (VUID-vkQueuePresentKHR-pWaitSemaphores-03267 and -03268).
            unsafe { queues.calls.core.queue_submit(handle, batches, fence) }
                .err()
                .unwrap_or_default()
        };
        let result = self.send(
            queues,
            &mut submitter,
            &mut call,
            admission,
            vk::Fence::null(),
            down,
        );
        (result == vk::Result::SUCCESS).then_some(copied)
    }

    /// Has a call go down, and hands its batches to the collector.
    fn send<B>(
        &self,
        queues: &Queues,
        submitter: &mut Submitter,
        call: &mut Rewritten<B>,
        admission: &Admission,
        fence: vk::Fence,
        down: impl Fn(&[B], vk::Fence) -> vk::Result,
    ) -> vk::Result {
        let calls = &queues.calls;
        let lose = |loss, count| admission.lose(loss, count);
        let submitted_ns = platform::now_ns();
        let result =
            if self.progress.semaphore().is_none() && call.last_value > submitter.submitted_value {
                self.submit_with_own_fence(call, fence, |batches, fence| {
                    calls.watch(down(batches, fence))
                })
            } else {
                calls.watch(down(&call.batches, fence))
            };
        fault::contain(|| {
            // A submit that loses the device counts as having happened, so its queries need a reset
            // before their next use.
            submitter.conclude(
                call.last_value,
                matches!(result, vk::Result::SUCCESS | vk::Result::ERROR_DEVICE_LOST),
            );
            match result {
                vk::Result::SUCCESS => {
                    self.hand_to_collector(queues, call, admission, submitted_ns)
                }
                _ if calls.is_lost() => lose(Loss::DeviceLost, call.pending.len()),
                _ => lose(Loss::SubmitFailed, call.pending.len()),
            }
        });
        result
    }

    /// The layer's fence goes with the call if the program has none, and otherwise with an empty
    /// call after it.
    fn submit_with_own_fence<B>(
        &self,
        call: &Rewritten<B>,
        fence: vk::Fence,
        down: impl Fn(&[B], vk::Fence) -> vk::Result,
    ) -> vk::Result {
        let Some(own_fence) = self.progress.take_fence() else {
            return down(&call.batches, fence);
        };
        let result = down(
            &call.batches,
            if fence.is_null() { own_fence } else { fence },
        );
        let is_submitted =
            result == vk::Result::SUCCESS && (fence.is_null() || down(&[], own_fence) == result);
        self.progress
            .return_fence(own_fence, is_submitted.then_some(call.last_value));
        result
    }

    fn hand_to_collector<B>(
        &self,
        queues: &Queues,
        call: &mut Rewritten<B>,
        admission: &Admission,
        submitted_ns: u64,
    ) {
        if call.pending.is_empty() {
            return;
        }
        for Pending {
            batch,
            takes_pictures,
            ..
        } in &mut call.pending
        {
            *takes_pictures = admission.takes_pictures;
            batch.frame = admission.frame;
            batch.call = admission.call;
            batch.thread = admission.thread;
            batch.submitted_ns = submitted_ns;
        }
        self.pending.lock().extend(call.pending.drain(..));
        if admission.lease.is_some() && queues.is_collector_eager.load(Ordering::Relaxed) {
            queues.wake_collector();
        }
    }

    /// # Safety
    /// The device is idle, the collector has ended, and neither will be used again.
    pub unsafe fn destroy(&self) {
        self.pending.lock().clear();
        // SAFETY: the caller knows that the queue is idle, and that no other thread has its command
        // buffers, semaphore or fences.
        unsafe {
            self.submitter.lock().destroy(self.family.calls());
            self.progress.destroy();
        }
    }
}
