//! Surfaces, swapchains, and the calls other than submits that can end a frame.

use super::resources::{note_alteration, with_camera};
use super::{beforehand, on_success};
use crate::chain::Chain;
use crate::details::{Image, PassTargets};
use crate::device::Device;
use crate::driver::{Instance, Timing};
use crate::pictures::Camera;
use crate::process::Process;
use crate::session::WindowId;
use crate::{fault, platform, raw};
use ash::vk::{self, Handle};
use smallvec::SmallVec;
use std::sync::atomic::Ordering;
use tickline_capture::model::CpuActivity;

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
    down: impl FnOnce(*const vk::SwapchainCreateInfoKHR<'_>) -> vk::Result,
    info: *const vk::SwapchainCreateInfoKHR<'_>,
    swapchain: *mut vk::SwapchainKHR,
) -> vk::Result {
    // SAFETY: the program keeps `info` valid for the call
    // (VUID-vkCreateSwapchainKHR-pCreateInfo-parameter).
    let (asked_for, altered) = unsafe {
        (
            &*info,
            with_camera(device, |camera| camera.readable_swapchain(&*info)),
        )
    };
    let info = altered.as_ref().unwrap_or(asked_for);
    on_success(
        || down(info),
        || {
            // SAFETY: the driver has written the swapchain.
            let swapchain = unsafe { *swapchain };
            if let Some(change) = device.objects.swapchains.add(swapchain, info) {
                device.objects.description.change(|it| change.apply(it));
            }
            let usage_asked_for = altered.map(|_| asked_for.image_usage);
            note_alteration(device, usage_asked_for.is_some());
            device.objects.resources.add_swapchain(
                swapchain,
                Image {
                    usage_asked_for,
                    ..Image::of_swapchain(info)
                },
            );
            let [id, replaced] = [swapchain, info.old_swapchain].map(|it| window_id(device, it));
            device.session.add_window(id, replaced);
        },
    )
}

pub fn destroy_swapchain(device: &Device, down: impl FnOnce(), swapchain: vk::SwapchainKHR) {
    let forget = || {
        device.objects.swapchains.remove(swapchain);
        device
            .objects
            .resources
            .remove_swapchain(device.frame(), swapchain);
        device.session.remove_window(window_id(device, swapchain));
    };
    beforehand(forget, down);
}

pub unsafe fn get_swapchain_images(
    device: &Device,
    down: impl FnOnce() -> vk::Result,
    swapchain: vk::SwapchainKHR,
    count: *mut u32,
    images: *mut vk::Image,
) -> vk::Result {
    let result = down();
    if matches!(result, vk::Result::SUCCESS | vk::Result::INCOMPLETE) {
        // SAFETY: the driver has written the count, and that many images unless the array is null
        // (VUID-vkGetSwapchainImagesKHR-pSwapchainImages-parameter).
        let images = unsafe { raw::slice(images, *count) };
        fault::contain(|| {
            device
                .objects
                .resources
                .add_swapchain_images(device.frame(), swapchain, images)
        });
    }
    result
}

fn window_id(device: &Device, swapchain: vk::SwapchainKHR) -> WindowId {
    (device.objects.description.id, swapchain.as_raw())
}

pub unsafe fn present(
    device: &Device,
    down: impl FnOnce(*const vk::PresentInfoKHR<'_>) -> vk::Result,
    queue: vk::Queue,
    info: *const vk::PresentInfoKHR<'_>,
) -> vk::Result {
    // SAFETY: the program keeps `info`, its array and its chain valid for the call
    // (VUID-vkQueuePresentKHR-pPresentInfo-parameter).
    let (chain, swapchains) = unsafe {
        let info = &*info;
        (
            Chain::new(info.p_next),
            raw::slice(info.p_swapchains, info.swapchain_count),
        )
    };
    let modes = chain
        .find::<vk::SwapchainPresentModeInfoEXT>()
        .map(|modes| {
            // SAFETY: the array has that many modes
            // (VUID-VkSwapchainPresentModeInfoKHR-pPresentModes-parameter).
            unsafe { raw::slice(modes.p_present_modes, modes.swapchain_count) }
        });
    fault::contain(|| {
        let objects = &device.objects;
        if let Some(change) = objects
            .swapchains
            .present(swapchains, modes.unwrap_or_default())
        {
            objects.description.change(|it| change.apply(it));
        }
    });
    let windows = SmallVec::<[_; 4]>::from_iter(swapchains.iter().map(|&it| window_id(device, it)));
    // SAFETY: the program is making this valid present on that queue.
    let (info, copied) = unsafe {
        (
            *info,
            with_camera(device, |camera| {
                shoot_presented(device, camera, queue, &*info)
            }),
        )
    };
    let present = || {
        let Some(copied) = copied else {
            return down(&info);
        };
        let result = down(&info.wait_semaphores(&[copied]));
        if matches!(
            result,
            vk::Result::ERROR_OUT_OF_HOST_MEMORY | vk::Result::ERROR_OUT_OF_DEVICE_MEMORY
        ) {
            // SAFETY: the program is still presenting on that queue, and the failed call has waited for nothing.
            unsafe { signal_again(device, queue, &info, copied) };
        }
        result
    };
    end_frame(
        device,
        present,
        &windows,
        has_frame_mark(chain),
        CpuActivity::Present,
    )
}

/// A present that lacks memory must leave its semaphores signalled, so that it can be tried again.
///
/// # Safety
/// The program is making this valid present on that queue. The batch that signals `copied` has
/// waited for the present's semaphores, and nothing waits for that.
unsafe fn signal_again(
    device: &Device,
    queue: vk::Queue,
    info: &vk::PresentInfoKHR<'_>,
    copied: vk::Semaphore,
) {
    let (waits, stages) = ([copied], [vk::PipelineStageFlags::ALL_COMMANDS]);
    let batch = vk::SubmitInfo {
        signal_semaphore_count: info.wait_semaphore_count,
        p_signal_semaphores: info.p_wait_semaphores,
        ..vk::SubmitInfo::default()
            .wait_semaphores(&waits)
            .wait_dst_stage_mask(&stages)
    };
    // SAFETY: the caller has the queue, and each semaphore is binary and in the state that this needs.
    let _ = unsafe {
        device
            .queues
            .calls
            .core
            .queue_submit(queue, &[batch], vk::Fence::null())
    };
}

/// Takes pictures of the images, if this is the frame for that. The present then has to wait for the
/// semaphore that this returns, in place of its own.
///
/// # Safety
/// The program is making this valid present on that queue.
unsafe fn shoot_presented(
    device: &Device,
    camera: &Camera,
    queue: vk::Queue,
    info: &vk::PresentInfoKHR<'_>,
) -> Option<vk::Semaphore> {
    let queue = device
        .queues
        .find(queue)
        .filter(|it| it.family.timing == Timing::Full)?;
    let admission = device.session.admit_picture_of_present()?;
    // SAFETY: the arrays have the lengths that their counts give
    // (VUID-VkPresentInfoKHR-pWaitSemaphores-parameter, -pSwapchains-parameter and
    // -pImageIndices-parameter).
    let (waits, swapchains, indices) = unsafe {
        (
            raw::slice(info.p_wait_semaphores, info.wait_semaphore_count),
            raw::slice(info.p_swapchains, info.swapchain_count),
            raw::slice(info.p_image_indices, info.swapchain_count),
        )
    };
    let images = swapchains
        .iter()
        .zip(indices)
        .filter_map(|(&swapchain, &index)| {
            device.objects.resources.swapchain_image(swapchain, index)
        });
    let images =
        Vec::from_iter(images.map(|(handle, image)| PassTargets::of_presented(handle, image)));
    // SAFETY: the program keeps other threads from the queue during the present. Once its semaphores
    // are signalled the images are in the layout for presenting
    // (VUID-VkPresentInfoKHR-pImageIndices-01430), and belong to this queue's family.
    unsafe {
        queue.shoot_before_present(&device.queues, &admission, waits, |buffer| {
            images
                .iter()
                .flat_map(|image| camera.shoot(buffer, image, &device.queues.readback))
                .collect()
        })
    }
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
        let infos = raw::slice(infos, count);
        fault::contain(|| {
            infos
                .iter()
                .for_each(|info| super::memory::note_sparse_pages(device, info))
        });
        infos
            .iter()
            .any(|info| has_frame_mark(Chain::new(info.p_next)))
    };
    end_frame(device, down, &[], has_mark, CpuActivity::BindSparse)
}

fn end_frame(
    device: &Device,
    down: impl FnOnce() -> vk::Result,
    presented: &[WindowId],
    has_mark: bool,
    activity: CpuActivity,
) -> vk::Result {
    let start_ns = platform::now_ns();
    let lease = fault::contain(|| device.session.end_frame(presented, has_mark)).flatten();
    let result = device.watch(down());
    if let Some(lease) = lease {
        fault::contain(|| device.session.add_cpu_span_to(lease, activity, start_ns));
    }
    result
}
