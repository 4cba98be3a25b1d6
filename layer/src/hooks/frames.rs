//! Surfaces, swapchains, and the calls other than submits that can end a frame.

use super::on_success;
use crate::chain::Chain;
use crate::device::Device;
use crate::driver::Instance;
use crate::process::Process;
use crate::{fault, platform, raw};
use ash::vk;
use std::sync::atomic::Ordering;
use tickline_capture::model::{CpuActivity, Swapchain};

pub fn has_frame_mark(chain: Chain<'_>) -> bool {
    chain
        .find::<vk::FrameBoundaryEXT>()
        .is_some_and(|boundary| {
            boundary
                .flags
                .contains(vk::FrameBoundaryFlagsEXT::FRAME_END)
        })
}

pub fn create_surface(_: &Instance, down: impl FnOnce() -> vk::Result) -> vk::Result {
    on_success(down, || {
        Process::current()
            .has_own_frames
            .store(true, Ordering::Relaxed)
    })
}

pub unsafe fn create_swapchain(
    device: &Device,
    down: impl FnOnce() -> vk::Result,
    info: *const vk::SwapchainCreateInfoKHR<'_>,
) -> vk::Result {
    on_success(down, || {
        // SAFETY: the program keeps `info` valid for the call
        // (VUID-vkCreateSwapchainKHR-pCreateInfo-parameter).
        let info = unsafe { &*info };
        let vk::Extent2D { width, height } = info.image_extent;
        let (format, present_mode) = (
            format!("{:?}", info.image_format),
            format!("{:?}", info.present_mode),
        );
        device.objects.description.change(|described| {
            described.swapchain = Some(Swapchain {
                width,
                height,
                format,
                present_mode,
            })
        });
        // A layer above this one may have made the surface by itself.
        device
            .session
            .process
            .has_own_frames
            .store(true, Ordering::Relaxed);
    })
}

pub unsafe fn present(
    device: &Device,
    down: impl FnOnce() -> vk::Result,
    info: *const vk::PresentInfoKHR<'_>,
) -> vk::Result {
    // SAFETY: the program keeps `info` and its chain valid for the call
    // (VUID-vkQueuePresentKHR-pPresentInfo-parameter).
    let has_mark = has_frame_mark(unsafe { Chain::new((*info).p_next) });
    end_frame(device, down, has_mark, CpuActivity::Present)
}

pub unsafe fn bind_sparse(
    device: &Device,
    down: impl FnOnce() -> vk::Result,
    count: u32,
    infos: *const vk::BindSparseInfo<'_>,
) -> vk::Result {
    // SAFETY: the array has `count` valid entries, whose chains are valid too
    // (VUID-vkQueueBindSparse-pBindInfo-parameter).
    let has_mark = unsafe {
        raw::slice(infos, count)
            .iter()
            .any(|info| has_frame_mark(Chain::new(info.p_next)))
    };
    end_frame(device, down, has_mark, CpuActivity::BindSparse)
}

fn end_frame(
    device: &Device,
    down: impl FnOnce() -> vk::Result,
    has_mark: bool,
    activity: CpuActivity,
) -> vk::Result {
    let start_ns = platform::now_ns();
    let lease = fault::contain(|| {
        device
            .session
            .end_frame(activity == CpuActivity::Present, has_mark)
    })
    .flatten();
    let result = device.calls.watch(down());
    if let Some(lease) = lease {
        fault::contain(|| device.session.add_cpu_span_to(lease, activity, start_ns));
    }
    result
}
