//! Debug labels, in command buffers and on queues.

use super::beforehand;
use crate::device::Device;
use crate::raw;
use crate::record::CommandBuffer;
use crate::session::given_name;
use ash::vk;

pub unsafe fn begin(buffer: &mut CommandBuffer, down: impl FnOnce(), label: *const vk::DebugUtilsLabelEXT<'_>) {
    // SAFETY: valid usage.
    buffer.record(|recorder, _| recorder.begin_label(unsafe { raw::name((*label).p_label_name) }));
    down();
}

pub unsafe fn begin_marker(
    buffer: &mut CommandBuffer,
    down: impl FnOnce(),
    marker: *const vk::DebugMarkerMarkerInfoEXT<'_>,
) {
    // SAFETY: valid usage.
    buffer.record(|recorder, _| recorder.begin_label(unsafe { raw::name((*marker).p_marker_name) }));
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
    // SAFETY: valid usage.
    let name = || given_name(&device.session.settings, unsafe { raw::name((*label).p_label_name) });
    beforehand(|| device.queue(queue).map(|queue| queue.submitter.lock().begin_label(name())), down);
}

pub fn end_on_queue(device: &Device, down: impl FnOnce(), queue: vk::Queue) {
    beforehand(|| device.queue(queue).map(|queue| queue.submitter.lock().end_label()), down);
}
