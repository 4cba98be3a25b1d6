//! Queues, submits and the semaphores that link them.

use super::frames::has_frame_mark;
use super::{beforehand, on_success};
use crate::chain::Chain;
use crate::device::{CommandBuffer, Device};
use crate::objects::QueueId;
use crate::session::HeldByCall;
use crate::submit::{Submission, SubmitBatch};
use crate::{fault, platform, raw};
use ash::vk::{self, Handle};
use std::sync::atomic::Ordering;

pub unsafe fn get_queue(
    device: &Device,
    down: impl FnOnce(),
    family: u32,
    number: u32,
    handle: *mut vk::Queue,
) {
    // SAFETY: the info is a live temporary, and `handle` is the program's place for the queue
    // (VUID-vkGetDeviceQueue-pQueue-parameter).
    unsafe {
        get_queue2(
            device,
            down,
            &vk::DeviceQueueInfo2::default()
                .queue_family_index(family)
                .queue_index(number),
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
    // SAFETY: `info` is valid for the call (VUID-vkGetDeviceQueue2-pQueueInfo-parameter), and the
    // driver has written the queue.
    let (info, handle) = unsafe { (&*info, *handle) };
    let wanted = QueueId {
        family: info.queue_family_index,
        number: info.queue_index,
        flags: info.flags,
    };
    if let Some(queue) = device
        .queues
        .all
        .iter()
        .find(|queue| queue.queue_id == wanted)
    {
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
    let queues = &*device.queues;
    let Some(queue) = queues.find(queue) else {
        return down(count, batches, fence);
    };
    // SAFETY: the array has that many valid batches (VUID-vkQueueSubmit-pSubmits-parameter).
    let batches = unsafe { raw::slice(batches, count) };
    // SAFETY: each of those batches is valid, and so are its array of command buffers and its
    // chain.
    let (has_buffers, marks_frame_end) = unsafe {
        (
            batches.iter().any(|batch| batch.buffers().len() > 0),
            batches.iter().any(|batch| has_frame_mark(batch.chain())),
        )
    };
    let has_frame_labels = device
        .session
        .process
        .has_frame_labels
        .load(Ordering::Relaxed);
    // SAFETY: each of those batches is valid, and its command buffers are in this call.
    let has_frame_label = |batch: &B| unsafe {
        let mut recordings = batch
            .buffers()
            .filter_map(|it| CommandBuffer::recording(it));
        recordings.any(|recording| recording.ends_frame)
    };
    let marks_frame_end =
        marks_frame_end || has_frame_labels && batches.iter().any(has_frame_label);
    let mut passes = HeldByCall::default();
    if device.camera.is_some() || device.objects.twins.is_some() {
        // SAFETY: each of those batches is valid, and its command buffers are in this call.
        unsafe {
            let buffers = batches.iter().flat_map(|batch| batch.buffers());
            for recording in buffers.filter_map(|it| CommandBuffer::recording(it)) {
                recording.add_contents_to(&mut passes);
            }
        }
    }
    queues.submits_in_progress.fetch_add(1, Ordering::SeqCst);
    let admission = fault::contain(|| device.session.admit(has_buffers, marks_frame_end, passes))
        .unwrap_or_default();
    let submission = Submission {
        batches,
        fence,
        recording_of: CommandBuffer::recording,
    };
    let down = |batches: &[B], fence| down(batches.len() as u32, batches.as_ptr(), fence);
    // SAFETY: this is the program's own submission, to the queue that was found by its handle.
    let result = unsafe { queue.submit(queues, &admission, submission, down) };
    queues.submits_in_progress.fetch_sub(1, Ordering::SeqCst);
    fault::contain(|| device.session.note_submitted(admission, start_ns));
    device.watch(result)
}

pub unsafe fn create_semaphore(
    device: &Device,
    down: impl FnOnce() -> vk::Result,
    info: *const vk::SemaphoreCreateInfo<'_>,
    semaphore: *mut vk::Semaphore,
) -> vk::Result {
    on_success(down, || {
        // SAFETY: the program keeps `info` valid for the call
        // (VUID-vkCreateSemaphore-pCreateInfo-parameter), and on success the driver has written the
        // semaphore.
        let (chain, semaphore) = unsafe { (Chain::new((*info).p_next), *semaphore) };
        let is_timeline = chain
            .find::<vk::SemaphoreTypeCreateInfo>()
            .is_some_and(|info| info.semaphore_type == vk::SemaphoreType::TIMELINE);
        device.queues.add_semaphore(semaphore, is_timeline);
    })
}

pub fn destroy_semaphore(device: &Device, down: impl FnOnce(), semaphore: vk::Semaphore) {
    beforehand(|| device.queues.remove_semaphore(semaphore), down);
}
