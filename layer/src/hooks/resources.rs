//! Memory, images and buffers.

use super::{beforehand, on_success};
use crate::device::Device;
use ash::vk;

pub unsafe fn allocate_memory(
    device: &Device,
    down: impl FnOnce() -> vk::Result,
    info: *const vk::MemoryAllocateInfo<'_>,
    memory: *mut vk::DeviceMemory,
) -> vk::Result {
    on_success(down, || {
        // SAFETY: the program keeps `info` valid for the call
        // (VUID-vkAllocateMemory-pAllocateInfo-parameter), and on success the driver has written
        // the memory.
        let (info, memory) = unsafe { (&*info, *memory) };
        if device.objects.resources.is_tracked {
            device.objects.resources.allocate(memory, info);
        }
    })
}

pub fn free_memory(device: &Device, down: impl FnOnce(), memory: vk::DeviceMemory) {
    beforehand(|| device.objects.resources.free(memory), down);
}

macro_rules! tracked {
    ($($handle:ident, $info:ident: $create:ident, $add:ident, $destroy:ident;)*) => {$(
        pub unsafe fn $create(device: &Device, down: impl FnOnce() -> vk::Result, info: *const vk::$info<'_>, handle: *mut vk::$handle) -> vk::Result {
            on_success(down, || {
                if device.objects.resources.is_tracked {
                    // SAFETY: the program keeps `info` valid for the call
                    // (VUID-vkCreateBuffer-pCreateInfo-parameter and the like), and on success the
                    // driver has written the handle.
                    let (info, handle) = unsafe { (&*info, *handle) };
                    device.objects.resources.$add(handle, info);
                }
            })
        }

        pub fn $destroy(device: &Device, down: impl FnOnce(), handle: vk::$handle) {
            beforehand(|| device.objects.resources.remove(handle), down);
        }
    )*};
}

tracked! {
    Buffer, BufferCreateInfo: create_buffer, add_buffer, destroy_buffer;
    Image, ImageCreateInfo: create_image, add_image, destroy_image;
    ImageView, ImageViewCreateInfo: create_view, add_view, destroy_view;
}
