//! The buffer ranges and the images that one dispatch may write, and their copies.

use crate::details::{Descriptor, Descriptors, Resources, ShaderInputs};
use crate::driver::Calls;
use crate::queries::Destination;
use ash::vk::{self, AccessFlags as Access, PipelineStageFlags as Stage};
use std::collections::BTreeMap;
use tickline_capture::model::{Elements, TexelLayout};
use tickline_capture::vulkan::FORMAT;

/// A copy of an image has to start at a multiple of its texel's size, which divides this.
pub const ALIGNMENT: u64 = 48;
const NO_COPY: &str = "it writes a buffer or an image that was made in a way that allows no copy";
const UNKNOWN: &str = "Tickline cannot tell what is bound where it writes, as with texel buffers, bindless arrays and sets that may change after binding";

/// One of them.
#[derive(Clone, Copy)]
pub struct Output {
    pub set: u32,
    pub binding: u32,
    pub elements: Elements,
    /// This is where it lies in a copy of them all.
    pub offset: u64,
    pub bytes: u64,
    place: Place,
}

#[derive(Clone, Copy)]
enum Place {
    Buffer(vk::Buffer, u64),
    Image(vk::Image, vk::ImageSubresourceLayers, vk::Extent3D),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Save,
    Restore,
}

/// An error completes "It is unchecked, because…".
pub fn outputs(
    written: &BTreeMap<(u32, u32), Option<u32>>,
    inputs: &ShaderInputs,
    descriptors: &Descriptors,
    resources: &Resources,
) -> Result<Vec<Output>, &'static str> {
    let mut all = Vec::new();
    for (&(set, binding), &float_bits) in written {
        for descriptor in inputs
            .of_kernel(descriptors, (set, binding))
            .ok_or(UNKNOWN)?
        {
            let (place, bytes, elements) = match descriptor {
                Descriptor::Buffer(range) => {
                    let extent = resources
                        .extent_of(&range)
                        .filter(|it| !it.is_empty())
                        .ok_or(UNKNOWN)?;
                    resources
                        .can_copy_buffer(range.buffer)
                        .then_some(())
                        .ok_or(NO_COPY)?;
                    (
                        Place::Buffer(range.buffer, extent.start),
                        extent.end - extent.start,
                        Elements::of_floats(float_bits),
                    )
                }
                Descriptor::Image(view) => of_image(view, resources).ok_or(NO_COPY)?,
                Descriptor::Other => return Err(UNKNOWN),
            };
            all.push(Output {
                set,
                binding,
                elements,
                offset: bytes_of(&all),
                bytes,
                place,
            });
        }
    }
    Ok(all)
}

fn of_image(view: vk::ImageView, resources: &Resources) -> Option<(Place, u64, Elements)> {
    let viewed = resources.viewed_image(view)?;
    let image = viewed.image;
    let can_be_copied = image
        .usage
        .contains(vk::ImageUsageFlags::TRANSFER_SRC | vk::ImageUsageFlags::TRANSFER_DST)
        && image.samples == vk::SampleCountFlags::TYPE_1
 // A copy of a compressed image goes by other sizes than its view has.
 && !image.flags.contains(vk::ImageCreateFlags::BLOCK_TEXEL_VIEW_COMPATIBLE);
    let layers = vk::ImageSubresourceLayers {
        aspect_mask: viewed.view.aspect,
        mip_level: viewed.view.mip_level,
        base_array_layer: viewed.view.first_layer,
        layer_count: viewed.layers(),
    };
    let elements = Elements::of_texels(&TexelLayout::of(FORMAT.name(viewed.view.format.as_raw()))?);
    Some((
        Place::Image(viewed.view.image, layers, viewed.extent()),
        viewed.bytes().filter(|&it| it > 0 && can_be_copied)?,
        elements,
    ))
}

/// Returns the size of a copy of them all.
pub fn bytes_of(outputs: &[Output]) -> u64 {
    outputs
        .last()
        .map_or(0, |it| (it.offset + it.bytes).next_multiple_of(ALIGNMENT))
}

/// Records the copies, with a full barrier before and after each. Two outputs may overlap.
///
/// # Safety
/// `buffer` is recording where a dispatch with these outputs is valid, and `copy` has room for them.
pub unsafe fn record(
    calls: &Calls,
    buffer: vk::CommandBuffer,
    outputs: &[Output],
    copy: Destination,
    direction: Direction,
) {
    let core = &calls.core;
    let all = vk::MemoryBarrier::default()
        .src_access_mask(Access::MEMORY_WRITE)
        .dst_access_mask(Access::MEMORY_READ | Access::MEMORY_WRITE);
    let general = vk::ImageLayout::GENERAL;
    // SAFETY: a dispatch is outside any render pass, and has its storage images in the general layout. Each
    // output has both usages of a copy, and its range lies within it.
    unsafe {
        let barrier = || {
            core.cmd_pipeline_barrier(
                buffer,
                Stage::ALL_COMMANDS,
                Stage::ALL_COMMANDS,
                Default::default(),
                &[all],
                &[],
                &[],
            )
        };
        barrier();
        for &Output {
            offset,
            bytes,
            place,
            ..
        } in outputs
        {
            let offset = copy.offset + offset;
            let of_buffer = |src_offset, dst_offset| {
                [vk::BufferCopy {
                    src_offset,
                    dst_offset,
                    size: bytes,
                }]
            };
            let of_image = |layers, extent| {
                [vk::BufferImageCopy::default()
                    .buffer_offset(offset)
                    .image_subresource(layers)
                    .image_extent(extent)]
            };
            match (place, direction) {
                (Place::Buffer(own, start), Direction::Save) => {
                    core.cmd_copy_buffer(buffer, own, copy.buffer, &of_buffer(start, offset))
                }
                (Place::Buffer(own, start), Direction::Restore) => {
                    core.cmd_copy_buffer(buffer, copy.buffer, own, &of_buffer(offset, start))
                }
                (Place::Image(own, layers, extent), Direction::Save) => core
                    .cmd_copy_image_to_buffer(
                        buffer,
                        own,
                        general,
                        copy.buffer,
                        &of_image(layers, extent),
                    ),
                (Place::Image(own, layers, extent), Direction::Restore) => core
                    .cmd_copy_buffer_to_image(
                        buffer,
                        copy.buffer,
                        own,
                        general,
                        &of_image(layers, extent),
                    ),
            }
            barrier();
        }
    }
}
