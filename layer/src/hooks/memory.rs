//! Allocations, and what is bound to them.

use super::on_success;
use crate::chain::Chain;
use crate::details::{Key, Kind, key};
use crate::device::Device;
use crate::{fault, raw};
use ash::vk;
use tickline_capture::model::MemoryFact;

pub unsafe fn allocate(
    device: &Device,
    down: impl FnOnce() -> vk::Result,
    info: *const vk::MemoryAllocateInfo<'_>,
    memory: *mut vk::DeviceMemory,
) -> vk::Result {
    let result = down();
    let resources = &device.objects.resources;
    // SAFETY: the program keeps `info` and its chain valid for the call
    // (VUID-vkAllocateMemory-pAllocateInfo-parameter), and on success the driver has written the memory.
    fault::contain(|| unsafe {
        let (memory_type, bytes) = ((*info).memory_type_index as u8, (*info).allocation_size);
        match result {
            _ if !resources.is_tracked => {}
            vk::Result::SUCCESS => {
                let kind = Kind::Allocation {
                    is_imported: is_imported(Chain::new((*info).p_next)),
                };
                resources.change(|it| {
                    it.add(
                        device.frame(),
                        key(*memory),
                        kind,
                        bytes,
                        Some(memory_type),
                        None,
                    )
                });
            }
            vk::Result::ERROR_OUT_OF_DEVICE_MEMORY => {
                resources.change(|it| it.refuse(device.frame(), memory_type, bytes))
            }
            _ => {}
        }
    });
    result
}

/// A structure without a type of handle imports nothing.
fn is_imported(chain: Chain<'_>) -> bool {
    let handle_types = [
        chain
            .find::<vk::ImportMemoryFdInfoKHR>()
            .map(|it| it.handle_type),
        chain
            .find::<vk::ImportMemoryHostPointerInfoEXT>()
            .map(|it| it.handle_type),
        chain
            .find::<vk::ImportMemoryWin32HandleInfoKHR>()
            .map(|it| it.handle_type),
    ];
    handle_types.into_iter().flatten().any(|it| !it.is_empty())
}

fn note_binding(device: &Device, resource: Key, memory: vk::DeviceMemory, offset: u64) {
    let resources = &device.objects.resources;
    if resources.is_tracked {
        resources.change(|it| it.bind(device.frame(), resource, memory, offset));
    }
}

/// This serves buffers and images.
pub fn bind(
    device: &Device,
    down: impl FnOnce() -> vk::Result,
    resource: impl vk::Handle,
    memory: vk::DeviceMemory,
    offset: u64,
) -> vk::Result {
    on_success(down, || note_binding(device, key(resource), memory, offset))
}

/// A call that fails may still have bound some of its resources, if the program asked for the result of each.
///
/// # Safety
/// The chain is that of an entry of the call that has just returned.
unsafe fn was_bound(of_call: vk::Result, chain: Chain<'_>) -> bool {
    let status = || chain.find::<vk::BindMemoryStatusKHR>();
    // SAFETY: a status points to a result (VUID-VkBindMemoryStatus-pResult-parameter), which the driver has written.
    of_call == vk::Result::SUCCESS
        || status().is_some_and(|it| unsafe { *it.p_result } == vk::Result::SUCCESS)
}

pub unsafe fn bind_buffers(
    device: &Device,
    down: impl FnOnce() -> vk::Result,
    count: u32,
    infos: *const vk::BindBufferMemoryInfo<'_>,
) -> vk::Result {
    let result = down();
    // SAFETY: the array has `count` entries, each with a valid chain (VUID-vkBindBufferMemory2-pBindInfos-parameter).
    fault::contain(|| unsafe {
        for info in raw::slice(infos, count) {
            if was_bound(result, Chain::new(info.p_next)) {
                note_binding(device, key(info.buffer), info.memory, info.memory_offset);
            }
        }
    });
    result
}

/// An image that aliases a swapchain's is given no memory, and so is not counted again.
pub unsafe fn bind_images(
    device: &Device,
    down: impl FnOnce() -> vk::Result,
    count: u32,
    infos: *const vk::BindImageMemoryInfo<'_>,
) -> vk::Result {
    let result = down();
    // SAFETY: the array has `count` entries, each with a valid chain (VUID-vkBindImageMemory2-pBindInfos-parameter).
    fault::contain(|| unsafe {
        for info in raw::slice(infos, count) {
            if was_bound(result, Chain::new(info.p_next)) {
                note_binding(device, key(info.image), info.memory, info.memory_offset);
            }
        }
    });
    result
}

/// # Safety
/// `info` is valid.
pub unsafe fn note_sparse_pages(device: &Device, info: &vk::BindSparseInfo<'_>) {
    let note = |memory: vk::DeviceMemory| {
        device
            .objects
            .resources
            .note(device.frame(), key(memory), MemoryFact::HoldsSparsePages)
    };
    // SAFETY: each array of the caller's valid info has the length that its count gives, and so has each
    // array of those (VUID-VkBindSparseInfo-pBufferBinds-parameter and the like).
    unsafe {
        for buffer in raw::slice(info.p_buffer_binds, info.buffer_bind_count) {
            raw::slice(buffer.p_binds, buffer.bind_count)
                .iter()
                .for_each(|it| note(it.memory));
        }
        for image in raw::slice(info.p_image_opaque_binds, info.image_opaque_bind_count) {
            raw::slice(image.p_binds, image.bind_count)
                .iter()
                .for_each(|it| note(it.memory));
        }
        for image in raw::slice(info.p_image_binds, info.image_bind_count) {
            raw::slice(image.p_binds, image.bind_count)
                .iter()
                .for_each(|it| note(it.memory));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn in_a_call_that_fails_each_entry_goes_by_its_own_result() {
        const FAILURE: vk::Result = vk::Result::ERROR_OUT_OF_DEVICE_MEMORY;
        let is_bound = |of_call, mut own: Option<vk::Result>| {
            let status = own
                .as_mut()
                .map(|it| vk::BindMemoryStatusKHR::default().result(it));
            let head = status
                .as_ref()
                .map_or(std::ptr::null(), |it| std::ptr::from_ref(it).cast());
            // SAFETY: the chain is empty or has that one status, whose result is live.
            unsafe { was_bound(of_call, Chain::new(head)) }
        };
        assert!(is_bound(vk::Result::SUCCESS, None));
        assert!(is_bound(FAILURE, Some(vk::Result::SUCCESS)));
        assert!(!is_bound(FAILURE, Some(FAILURE)));
        assert!(!is_bound(FAILURE, None));
    }
}
