//! Images, buffers, views and framebuffers.

use super::{beforehand, on_success};
use crate::chain::Chain;
use crate::details::{Framebuffer, Image, Kind, key};
use crate::device::Device;
use crate::pictures::Camera;
use crate::{fault, raw};
use ash::vk;
use bumpalo::Bump;
use tickline_capture::model::Backing;

/// Calls down, and has `add` remember the new object if the level needs it.
///
/// # Safety
/// `handle` is the place to which the call writes that object.
unsafe fn create<H: Copy>(
    device: &Device,
    down: impl FnOnce() -> vk::Result,
    handle: *mut H,
    add: impl FnOnce(H),
) -> vk::Result {
    on_success(down, || {
        if device.objects.resources.is_tracked {
            // SAFETY: on success the driver has written the handle.
            add(unsafe { *handle });
        }
    })
}

/// This serves allocations too.
pub fn destroy(device: &Device, down: impl FnOnce(), handle: impl vk::Handle) {
    beforehand(
        || device.objects.resources.remove(device.frame(), handle),
        down,
    );
}

/// Returns the info with the usage that `tickline try` needs to save and restore what a kernel writes.
fn restorable_buffer<'a>(
    device: &Device,
    info: &vk::BufferCreateInfo<'a>,
) -> vk::BufferCreateInfo<'a> {
    use vk::BufferUsageFlags as Usage;
    // A structure in the chain may tie the usage to that of another process.
    let is_wanted = device.session.settings.trial.is_some()
        && info.usage.contains(Usage::STORAGE_BUFFER)
        && info.p_next.is_null();
    info.usage(if is_wanted {
        info.usage | Usage::TRANSFER_SRC | Usage::TRANSFER_DST
    } else {
        info.usage
    })
}

pub unsafe fn create_buffer(
    device: &Device,
    down: impl FnOnce(*const vk::BufferCreateInfo<'_>) -> vk::Result,
    info: *const vk::BufferCreateInfo<'_>,
    buffer: *mut vk::Buffer,
) -> vk::Result {
    // SAFETY: the program keeps both pointers valid for the call
    // (VUID-vkCreateBuffer-pCreateInfo-parameter and -pBuffer-parameter).
    unsafe {
        let info = restorable_buffer(device, &*info);
        create(
            device,
            || down(&info),
            buffer,
            |buffer| {
                let newer = Chain::new(info.p_next).find::<vk::BufferUsageFlags2CreateInfoKHR>();
                let kind = Kind::Buffer {
                    usage: newer.map_or(info.usage.as_raw().into(), |it| it.usage.as_raw()),
                };
                let backing = info
                    .flags
                    .contains(vk::BufferCreateFlags::SPARSE_BINDING)
                    .then_some(Backing::Sparse);
                device.objects.resources.change(|it| {
                    it.add(device.frame(), key(buffer), kind, info.size, None, backing)
                })
            },
        )
    }
}

/// The answer has to be that for the buffer as it will really be made.
pub unsafe fn get_buffer_requirements(
    device: &Device,
    down: impl FnOnce(*const vk::DeviceBufferMemoryRequirements<'_>),
    info: *const vk::DeviceBufferMemoryRequirements<'_>,
) {
    // SAFETY: the program keeps `info` and the info in it valid for the call
    // (VUID-VkDeviceBufferMemoryRequirements-pCreateInfo-parameter).
    let (info, altered) = unsafe { (*info, restorable_buffer(device, &*(*info).p_create_info)) };
    down(&info.create_info(&altered));
}

pub unsafe fn create_image(
    device: &Device,
    down: impl FnOnce(*const vk::ImageCreateInfo<'_>) -> vk::Result,
    info: *const vk::ImageCreateInfo<'_>,
    handle: *mut vk::Image,
) -> vk::Result {
    // SAFETY: the program keeps both pointers valid for the call
    // (VUID-vkCreateImage-pCreateInfo-parameter and -pImage-parameter).
    unsafe {
        let asked_for = &*info;
        let altered = with_camera(device, |camera| {
            camera.readable_image(asked_for, &device.objects.resources)
        });
        let info = altered.as_ref().unwrap_or(asked_for);
        create(
            device,
            || down(info),
            handle,
            |handle| {
                let usage_asked_for = altered.map(|_| asked_for.usage);
                note_alteration(device, usage_asked_for.is_some());
                // An image with a binding for each plane has no one answer (VUID-vkGetImageMemoryRequirements-image-01588).
                let is_whole = !info.flags.contains(vk::ImageCreateFlags::DISJOINT);
                let bytes =
                    is_whole.then(|| device.calls.core.get_image_memory_requirements(handle).size);
                device.objects.resources.add_image(
                    device.frame(),
                    handle,
                    Image {
                        usage_asked_for,
                        ..Image::of(info)
                    },
                    bytes,
                );
            },
        )
    }
}

/// The answer has to be that for the image as it will really be made.
pub unsafe fn get_image_requirements(
    device: &Device,
    down: impl FnOnce(*const vk::DeviceImageMemoryRequirements<'_>),
    info: *const vk::DeviceImageMemoryRequirements<'_>,
) {
    // SAFETY: the program keeps `info` and the info in it valid for the call
    // (VUID-VkDeviceImageMemoryRequirements-pCreateInfo-parameter).
    let (info, altered) = unsafe {
        (
            *info,
            with_camera(device, |camera| {
                camera.readable_image(&*(*info).p_create_info, &device.objects.resources)
            }),
        )
    };
    down(
        &altered
            .as_ref()
            .map_or(info, |altered| info.create_info(altered)),
    );
}

pub unsafe fn create_view(
    device: &Device,
    down: impl FnOnce(*const vk::ImageViewCreateInfo<'_>) -> vk::Result,
    info: *const vk::ImageViewCreateInfo<'_>,
    view: *mut vk::ImageView,
) -> vk::Result {
    let resources = &device.objects.resources;
    let arena = Bump::new();
    // SAFETY: the program keeps both pointers valid for the call
    // (VUID-vkCreateImageView-pCreateInfo-parameter and -pView-parameter).
    unsafe {
        let info = &*info;
        let altered = with_camera(device, |camera| {
            camera.view_as_intended(info, &resources.image(info.image)?, &arena)
        });
        create(
            device,
            || down(altered.as_ref().unwrap_or(info)),
            view,
            |view| resources.add_view(view, info),
        )
    }
}

/// Does nothing unless a setting wants pictures.
pub fn with_camera<T>(device: &Device, work: impl FnOnce(&Camera) -> Option<T>) -> Option<T> {
    let camera = device.camera.as_ref()?;
    fault::contain(|| work(camera))?
}

pub fn note_alteration(device: &Device, is_altered: bool) {
    let description = &device.objects.description;
    if is_altered && !description.get().has_altered_images {
        description.change(|it| it.has_altered_images = true);
    }
}

pub unsafe fn create_framebuffer(
    device: &Device,
    down: impl FnOnce() -> vk::Result,
    info: *const vk::FramebufferCreateInfo<'_>,
    handle: *mut vk::Framebuffer,
) -> vk::Result {
    // SAFETY: the program keeps both pointers valid for the call
    // (VUID-vkCreateFramebuffer-pCreateInfo-parameter and -pFramebuffer-parameter). The array is
    // read only where it has to be valid (VUID-VkFramebufferCreateInfo-flags-02778).
    unsafe {
        create(device, down, handle, |handle| {
            let info = &*info;
            let is_imageless = info.flags.contains(vk::FramebufferCreateFlags::IMAGELESS);
            let count = if is_imageless {
                0
            } else {
                info.attachment_count
            };
            let framebuffer = Framebuffer {
                views: raw::slice(info.p_attachments, count).into(),
                layers: info.layers,
            };
            device
                .objects
                .resources
                .framebuffers
                .insert(handle, framebuffer.into());
        })
    }
}
