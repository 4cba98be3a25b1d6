//! Debug labels, in command buffers and on queues.

use super::beforehand;
use crate::device::{CommandBuffer, Device};
use crate::privacy::given_name;
use crate::raw;
use ash::vk;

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
