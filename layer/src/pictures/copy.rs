//! Records the copy of one layer of an image, between two barriers that hide it from the program.

use super::shot::{Copied, Grid, Shot};
use crate::driver::Calls;
use crate::queries::{Readback, ScratchImage};
use ash::vk::{self, AccessFlags as Access, ImageLayout as Layout, PipelineStageFlags as Stage};
use tickline_capture::model::{Picture, Unreadable};

/// One layer of an image that can be copied.
#[derive(Clone, Copy)]
pub struct Source {
    pub image: vk::Image,
    pub format: vk::Format,
    pub is_multisampled: bool,
    pub layout: Layout,
    pub aspect: vk::ImageAspectFlags,
    /// These aspects have to change their layout together.
    pub transitioned: vk::ImageAspectFlags,
    pub mip_level: u32,
    pub layer: u32,
    /// The size of that mip level, and the part of it to show.
    pub size: vk::Extent2D,
    pub area: vk::Rect2D,
    pub texel_bytes: usize,
    pub is_whole: bool,
}

impl Source {
    fn transition(&self, from: Layout, to: Layout) -> vk::ImageMemoryBarrier<'static> {
        let range = vk::ImageSubresourceRange {
            aspect_mask: self.transitioned,
            base_mip_level: self.mip_level,
            level_count: 1,
            base_array_layer: self.layer,
            layer_count: 1,
        };
        vk::ImageMemoryBarrier::default()
            .image(self.image)
            .subresource_range(range)
            .old_layout(from)
            .new_layout(to)
            .src_access_mask(Access::MEMORY_WRITE)
            .dst_access_mask(Access::MEMORY_READ | Access::MEMORY_WRITE)
            .src_queue_family_index(vk::QUEUE_FAMILY_IGNORED)
            .dst_queue_family_index(vk::QUEUE_FAMILY_IGNORED)
    }

    fn subresource(&self) -> vk::ImageSubresourceLayers {
        vk::ImageSubresourceLayers {
            aspect_mask: self.aspect,
            mip_level: self.mip_level,
            base_array_layer: self.layer,
            layer_count: 1,
        }
    }

    /// A program may have its reasons for the general layout, and that can be copied as it is.
    fn readable_layout(&self) -> Layout {
        match self.layout {
            Layout::GENERAL => Layout::GENERAL,
            _ => Layout::TRANSFER_SRC_OPTIMAL,
        }
    }

    fn scratch_image(&self, readback: &Readback) -> Option<ScratchImage> {
        let info = vk::ImageCreateInfo::default()
            .image_type(vk::ImageType::TYPE_2D)
            .format(self.format)
            .extent(self.size.into())
            .mip_levels(1)
            .array_layers(1)
            .samples(vk::SampleCountFlags::TYPE_1)
            .usage(vk::ImageUsageFlags::TRANSFER_SRC | vk::ImageUsageFlags::TRANSFER_DST);
        // SAFETY: the program has drawn to a multisampled image of this format and size, and a
        // format that can be copied from can be copied to.
        unsafe { readback.scratch_image(&info) }
    }
}

/// # Safety
/// `buffer` is recording, outside any render pass, and is not protected. Where it runs, the source
/// is in its layout and no other queue uses it.
pub unsafe fn record(
    calls: &Calls,
    buffer: vk::CommandBuffer,
    source: &Source,
    picture: Picture,
    readback: &Readback,
) -> Shot {
    let vk::Extent2D { width, height } = source.area.extent;
    let grid = Grid {
        width,
        height,
        texel_bytes: source.texel_bytes,
        is_whole: source.is_whole,
    };
    let resolved = source
        .is_multisampled
        .then(|| source.scratch_image(readback));
    let rows = readback.slice_for_once(grid.rows().len() * grid.row_bytes());
    let (Some(rows), None | Some(Some(_))) = (rows, &resolved) else {
        return Shot::missing(picture, Unreadable::NoRoom);
    };
    let resolved = resolved.flatten();
    let destination = rows.destination();
    let readable = source.readable_layout();
    // SAFETY: the caller vouches for the buffer and the layout. The image has the usage of a copy's
    // source and holds the area, the slice has room for each row, and both the slice and any scratch
    // image go into the shot, which outlives each execution.
    unsafe {
        barrier(calls, buffer, source.transition(source.layout, readable));
        let copied = match &resolved {
            Some(scratch) => resolve(calls, buffer, source, scratch.handle()),
            None => *source,
        };
        let region = |(row, y): (usize, u32)| {
            let vk::Offset2D { x, y: top } = source.area.offset;
            vk::BufferImageCopy::default()
                .buffer_offset(destination.offset + (row * grid.row_bytes()) as u64)
                .image_subresource(copied.subresource())
                .image_offset(vk::Offset3D {
                    x,
                    y: top + y as i32,
                    z: 0,
                })
                .image_extent(vk::Extent3D {
                    width,
                    height: 1,
                    depth: 1,
                })
        };
        let regions = Vec::from_iter(grid.rows().enumerate().map(region));
        calls.core.cmd_copy_image_to_buffer(
            buffer,
            copied.image,
            copied.readable_layout(),
            destination.buffer,
            &regions,
        );
        barrier(calls, buffer, source.transition(readable, source.layout));
    }
    Shot::copied(
        picture,
        Copied {
            grid,
            rows,
            _resolved: resolved,
        },
    )
}

/// Returns the source that has the result.
///
/// # Safety
/// As for [`record`], with the source in its readable layout. `scratch` has its format and size.
unsafe fn resolve(
    calls: &Calls,
    buffer: vk::CommandBuffer,
    source: &Source,
    scratch: vk::Image,
) -> Source {
    let resolved = Source {
        image: scratch,
        is_multisampled: false,
        layout: Layout::TRANSFER_DST_OPTIMAL,
        mip_level: 0,
        layer: 0,
        ..*source
    };
    let vk::Offset2D { x, y } = source.area.offset;
    let region = vk::ImageResolve {
        src_subresource: source.subresource(),
        src_offset: vk::Offset3D { x, y, z: 0 },
        dst_subresource: resolved.subresource(),
        dst_offset: vk::Offset3D { x, y, z: 0 },
        extent: source.area.extent.into(),
    };
    // SAFETY: the caller vouches for the buffer and both images, which are of colour.
    unsafe {
        barrier(
            calls,
            buffer,
            resolved.transition(Layout::UNDEFINED, resolved.layout),
        );
        calls.core.cmd_resolve_image(
            buffer,
            source.image,
            source.readable_layout(),
            scratch,
            resolved.layout,
            &[region],
        );
        barrier(
            calls,
            buffer,
            resolved.transition(resolved.layout, resolved.readable_layout()),
        );
    }
    resolved
}

/// Orders everything before it against everything after it, the host's reads included. So whatever
/// the program's own barriers say of the image still holds.
///
/// # Safety
/// `buffer` is recording, outside any render pass, and the transition is valid there.
unsafe fn barrier(
    calls: &Calls,
    buffer: vk::CommandBuffer,
    transition: vk::ImageMemoryBarrier<'_>,
) {
    let memory = vk::MemoryBarrier::default()
        .src_access_mask(Access::MEMORY_WRITE)
        .dst_access_mask(Access::MEMORY_READ | Access::MEMORY_WRITE | Access::HOST_READ);
    // SAFETY: outside a render pass a barrier needs no self-dependency
    // (VUID-vkCmdPipelineBarrier-None-07889), and this one transfers no ownership.
    unsafe {
        calls.core.cmd_pipeline_barrier(
            buffer,
            Stage::ALL_COMMANDS,
            Stage::ALL_COMMANDS | Stage::HOST,
            vk::DependencyFlags::empty(),
            &[memory],
            &[],
            &[transition],
        );
    }
}
