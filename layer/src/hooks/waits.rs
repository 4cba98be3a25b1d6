//! Calls in which the program waits.

use crate::device::Device;
use crate::{fault, platform};
use ash::vk;
use tickline_capture::model::CpuActivity;

macro_rules! waits {
    ($($handler:ident => $activity:ident,)*) => {$(
        pub fn $handler(device: &Device, down: impl FnOnce() -> vk::Result) -> vk::Result {
            let start_ns = platform::now_ns();
            let result = device.watch(down());
            if result == vk::Result::SUCCESS && CpuActivity::$activity.waits_for_gpu() {
                device.session.demand.note_wait();
            }
            fault::contain(|| device.session.add_cpu_span(CpuActivity::$activity, start_ns, 0));
            result
        }
    )*};
}

waits! {
    acquire => Acquire,
    for_fences => WaitForFences,
    for_semaphores => WaitSemaphores,
    for_queue => QueueWaitIdle,
    for_device => DeviceWaitIdle,
    for_present => WaitForPresent,
    for_queries => GetQueryResults,
}

/// For calls that do not wait, but may be the only ones to report a lost device.
pub fn poll(device: &Device, down: impl FnOnce() -> vk::Result) -> vk::Result {
    device.watch(down())
}

/// Some programs wait for the GPU by polling a fence in a loop.
pub fn poll_fence(device: &Device, down: impl FnOnce() -> vk::Result) -> vk::Result {
    let result = device.watch(down());
    if result == vk::Result::SUCCESS {
        device.session.demand.note_wait();
    }
    result
}
