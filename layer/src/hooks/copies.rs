//! Copies, which are timed like other commands, and also have their bytes and their memory.

use crate::details::{Image, Key, key};
use crate::device::CommandBuffer;
use crate::raw;
use crate::record::Action;
use ash::vk::{self, ImageAspectFlags as Aspects};
use tickline_capture::format::detail;
use tickline_capture::model::CopyDetail;
use tickline_capture::vulkan::{self, Aspect};

/// One region of any of the commands.
pub trait Region {
    /// `image` is the source if that is one, and else the destination.
    fn bytes(&self, image: Option<&Image>) -> Option<u64>;
}

macro_rules! regions {
    ($($($region:ty),+ => |$it:ident, $image:pat_param| $bytes:expr;)*) => {$($(
        impl Region for $region {
            fn bytes(&self, $image: Option<&Image>) -> Option<u64> {
                let $it = self;
                $bytes
            }
        }
    )+)*};
}

regions! {
    vk::BufferCopy, vk::BufferCopy2<'_> => |it, _| Some(it.size);
    vk::BufferImageCopy, vk::BufferImageCopy2<'_> => |it, image| texel_bytes(image?, it.image_subresource, it.image_extent);
    vk::ImageCopy, vk::ImageCopy2<'_> => |it, image| texel_bytes(image?, it.src_subresource, it.extent);
}

fn texel_bytes(
    image: &Image,
    part: vk::ImageSubresourceLayers,
    extent: vk::Extent3D,
) -> Option<u64> {
    let aspect = match part.aspect_mask {
        Aspects::DEPTH => Aspect::Depth,
        Aspects::STENCIL => Aspect::Stencil,
        Aspects::PLANE_0 => Aspect::Plane(0),
        Aspects::PLANE_1 => Aspect::Plane(1),
        Aspects::PLANE_2 => Aspect::Plane(2),
        _ => Aspect::Whole,
    };
    let layers = part
        .layer_count
        .min(image.layers.saturating_sub(part.base_array_layer));
    // Between a 2D and a 3D image, the depth of the extent is the number of layers over again.
    let depth = if image.kind == vk::ImageType::TYPE_3D {
        extent.depth
    } else {
        layers
    };
    let bytes = vulkan::packed_bytes(
        image.format.as_raw(),
        aspect,
        [extent.width, extent.height, depth],
    )?;
    Some(bytes.saturating_mul(image.samples.as_raw().into()))
}

fn record(
    buffer: &mut CommandBuffer,
    down: impl FnOnce(),
    action: Action,
    keys: [Option<Key>; 2],
    bytes: &dyn Fn(Option<&Image>) -> u64,
) {
    let frame = buffer.device.frame();
    let begun = buffer.record(|recorder, objects| {
        recorder.begin_described(action, &mut |out| {
            let (sides, image) = objects.resources.note_copy(frame, keys);
            detail::encode_copy(
                out,
                CopyDetail {
                    bytes: bytes(image.as_ref()),
                    sides,
                },
            );
        })
    });
    down();
    // The next copy has a description of its own, so this starts no streak.
    buffer.record(|recorder, _| recorder.end_command(begun));
}

/// This serves all four pairs of buffers and images.
pub unsafe fn classic<R: Region>(
    buffer: &mut CommandBuffer,
    down: impl FnOnce(),
    source: impl vk::Handle,
    destination: impl vk::Handle,
    regions: (*const R, u32),
    action: Action,
) {
    // SAFETY: the array has that many regions (VUID-vkCmdCopyBuffer-pRegions-parameter and the like).
    let regions = unsafe { raw::slice(regions.0, regions.1) };
    let bytes = |image: Option<&Image>| {
        regions
            .iter()
            .filter_map(|it| it.bytes(image))
            .fold(0, u64::saturating_add)
    };
    record(
        buffer,
        down,
        action,
        [Some(key(source)), Some(key(destination))],
        &bytes,
    );
}

macro_rules! with_info {
    ($($handler:ident($info:ident) => $source:ident, $destination:ident;)*) => {$(
        pub unsafe fn $handler(buffer: &mut CommandBuffer, down: impl FnOnce(), info: *const vk::$info<'_>, action: Action) {
            // SAFETY: the program keeps `info` and its regions valid for the call
            // (VUID-vkCmdCopyBuffer2-pCopyBufferInfo-parameter and the like).
            unsafe {
                let info = &*info;
                classic(buffer, down, info.$source, info.$destination, (info.p_regions, info.region_count), action);
            }
        }
    )*};
}

with_info! {
    buffer(CopyBufferInfo2) => src_buffer, dst_buffer;
    image(CopyImageInfo2) => src_image, dst_image;
    buffer_to_image(CopyBufferToImageInfo2) => src_buffer, dst_image;
    image_to_buffer(CopyImageToBufferInfo2) => src_image, dst_buffer;
}

pub fn update(
    buffer: &mut CommandBuffer,
    down: impl FnOnce(),
    destination: vk::Buffer,
    bytes: u64,
    action: Action,
) {
    record(
        buffer,
        down,
        action,
        [None, Some(key(destination))],
        &|_| bytes,
    );
}
