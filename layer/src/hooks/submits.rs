//! Queues, submits and the semaphores that link them.

use super::frames::has_frame_mark;
use super::{beforehand, on_success};
use crate::chain::Chain;
use crate::device::{Device, Semaphore};
use crate::submit::SubmitBatch;
use crate::{fault, platform, raw};
use ash::vk::{self, Handle};
use std::sync::atomic::Ordering;

pub unsafe fn get_queue(device: &Device, down: impl FnOnce(), family: u32, number: u32, handle: *mut vk::Queue) {
    // SAFETY: valid usage.
    unsafe {
        get_queue2(
            device,
            down,
            &vk::DeviceQueueInfo2::default().queue_family_index(family).queue_index(number),
            handle,
        )
    };
}

pub unsafe fn get_queue2(
    device: &Device,
    down: impl FnOnce(),
    info: *const vk::DeviceQueueInfo2<'_>,
    handle: *mut vk::Queue,
) {
    down();
    // SAFETY: valid usage.
    let (info, handle) = unsafe { (&*info, *handle) };
    let wanted = (info.queue_family_index, info.queue_index, info.flags);
    if let Some(queue) = device.queues.iter().find(|queue| (queue.family.index, queue.number, queue.flags) == wanted) {
        queue.handle.store(handle.as_raw(), Ordering::Relaxed);
    }
}

pub unsafe fn submit<B: SubmitBatch>(
    device: &Device,
    down: impl Fn(u32, *const B, vk::Fence) -> vk::Result,
    queue: vk::Queue,
    count: u32,
    batches: *const B,
    fence: vk::Fence,
) -> vk::Result {
    let start_ns = platform::now_ns();
    let Some(queue) = device.queue(queue) else { return down(count, batches, fence) };
    // SAFETY: valid usage.
    unsafe {
        let batches = raw::slice(batches, count);
        let has_buffers = batches.iter().any(|batch| batch.buffers().len() > 0);
        let marks_frame_end = batches.iter().any(|batch| has_frame_mark(batch.chain()));
        device.submits_in_progress.fetch_add(1, Ordering::SeqCst);
        let admission = fault::contain(|| device.session.admit(has_buffers, marks_frame_end)).unwrap_or_default();
        let result = queue.submit(device, &admission, batches, fence, |batches, fence| {
            down(batches.len() as u32, batches.as_ptr(), fence)
        });
        device.submits_in_progress.fetch_sub(1, Ordering::SeqCst);
        fault::contain(|| device.session.note_submitted(admission, start_ns));
        result
    }
}

pub unsafe fn create_semaphore(
    device: &Device,
    down: impl FnOnce() -> vk::Result,
    info: *const vk::SemaphoreCreateInfo<'_>,
    semaphore: *mut vk::Semaphore,
) -> vk::Result {
    on_success(down, || {
        // SAFETY: valid usage, and the call succeeded.
        let (chain, semaphore) = unsafe { (Chain::new((*info).p_next), *semaphore) };
        let is_timeline = chain
            .find::<vk::SemaphoreTypeCreateInfo>()
            .is_some_and(|info| info.semaphore_type == vk::SemaphoreType::TIMELINE);
        device.semaphores.insert(
            semaphore,
            Semaphore { number: device.semaphores_made.fetch_add(1, Ordering::Relaxed) + 1, is_timeline },
        );
    })
}

pub fn destroy_semaphore(device: &Device, down: impl FnOnce(), semaphore: vk::Semaphore) {
    beforehand(|| device.semaphores.remove(semaphore), down);
}
