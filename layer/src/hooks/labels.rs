//! Debug labels, in command buffers and on queues.

use super::beforehand;
use crate::device::{CommandBuffer, Device};
use crate::privacy::given_name;
use crate::process::Process;
use crate::raw;
use ash::vk;
use std::sync::atomic::Ordering;

/// A program that draws for a headset presents nothing itself, so VR runtimes insert this label for
/// tools.
const VR_FRAME_END: &[u8] = b"vr-marker,frame_end,type,application";

pub unsafe fn begin(
    buffer: &mut CommandBuffer,
    down: impl FnOnce(),
    label: *const vk::DebugUtilsLabelEXT<'_>,
) {
    // SAFETY: the label is valid for the call, and its name is a C string
    // (VUID-VkDebugUtilsLabelEXT-pLabelName-parameter).
    buffer.record(|recorder, _| recorder.begin_label(unsafe { raw::name((*label).p_label_name) }));
    down();
}

pub unsafe fn begin_marker(
    buffer: &mut CommandBuffer,
    down: impl FnOnce(),
    marker: *const vk::DebugMarkerMarkerInfoEXT<'_>,
) {
    // SAFETY: the marker is valid for the call, and its name is a C string
    // (VUID-VkDebugMarkerMarkerInfoEXT-pMarkerName-parameter).
    buffer
        .record(|recorder, _| recorder.begin_label(unsafe { raw::name((*marker).p_marker_name) }));
    down();
}

pub unsafe fn insert(
    buffer: &mut CommandBuffer,
    down: impl FnOnce(),
    label: *const vk::DebugUtilsLabelEXT<'_>,
) {
    // SAFETY: the label is valid for the call, and its name is a C string
    // (VUID-VkDebugUtilsLabelEXT-pLabelName-parameter).
    insert_named(buffer, unsafe { raw::name((*label).p_label_name) });
    down();
}

pub unsafe fn insert_marker(
    buffer: &mut CommandBuffer,
    down: impl FnOnce(),
    marker: *const vk::DebugMarkerMarkerInfoEXT<'_>,
) {
    // SAFETY: the marker is valid for the call, and its name is a C string
    // (VUID-VkDebugMarkerMarkerInfoEXT-pMarkerName-parameter).
    insert_named(buffer, unsafe { raw::name((*marker).p_marker_name) });
    down();
}

fn insert_named(buffer: &mut CommandBuffer, name: &[u8]) {
    let ends_frame = name == VR_FRAME_END;
    if ends_frame {
        Process::current()
            .has_frame_labels
            .store(true, Ordering::Relaxed);
    }
    buffer.record(|recorder, _| recorder.insert_label(name, ends_frame));
}

pub unsafe fn insert_on_queue(
    device: &Device,
    down: impl FnOnce(),
    label: *const vk::DebugUtilsLabelEXT<'_>,
) {
    // SAFETY: the label is valid for the call, and its name is a C string
    // (VUID-VkDebugUtilsLabelEXT-pLabelName-parameter).
    let name = unsafe { raw::name((*label).p_label_name) };
    let insert = || {
        device.session.add_queue_mark(name);
        if name == VR_FRAME_END {
            device.session.end_frame(&[], true);
        }
    };
    beforehand(insert, down);
}

pub fn end(buffer: &mut CommandBuffer, down: impl FnOnce()) {
    down();
    buffer.record(|recorder, _| recorder.end_label());
}

pub unsafe fn begin_on_queue(
    device: &Device,
    down: impl FnOnce(),
    queue: vk::Queue,
    label: *const vk::DebugUtilsLabelEXT<'_>,
) {
    // SAFETY: the label is valid for the call, and its name is a C string
    // (VUID-VkDebugUtilsLabelEXT-pLabelName-parameter).
    let name = unsafe { raw::name((*label).p_label_name) };
    let begin = || {
        if let Some(queue) = device.queues.find(queue) {
            let name = given_name(device.session.settings, name);
            queue.submitter.lock().begin_label(name);
        }
    };
    beforehand(begin, down);
}

pub fn end_on_queue(device: &Device, down: impl FnOnce(), queue: vk::Queue) {
    beforehand(
        || {
            device
                .queues
                .find(queue)
                .map(|queue| queue.submitter.lock().end_label())
        },
        down,
    );
}
