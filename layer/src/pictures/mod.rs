//! Takes small pictures of render targets, for `--pictures`.
//!
//! # Internals
//!
//! An image can be copied only if it was made for that, which `usage` sees to. `copy` records the
//! commands, which leave the image in the layout that it had. They copy only the rows that a picture
//! needs, and the collector then takes every so many texels of those, as they are. That works alike
//! for every format, and needs no shader. The session decides in which frame.

mod copy;
mod shot;
mod usage;

pub use shot::Shot;

use crate::details::{PassTargets, Target, ViewedImage};
use crate::driver::{Adapter, Calls, Enabled};
use tickline_capture::model::Named;
use tickline_capture::vulkan::FORMAT;

use crate::queries::Readback;
use ash::vk;
use copy::Source;
use std::sync::Arc;
use tickline_capture::model::{Picture, TexelLayout, Unreadable, is_depth_format};

/// This covers a cube map.
const MOST_LAYERS: usize = 6;

/// What one device needs to take pictures.
pub struct Camera {
    calls: Arc<Calls>,
    /// Only its Vulkan 1.0 functions may be called.
    instance: ash::Instance,
    physical_device: vk::PhysicalDevice,
    get_surface_capabilities: Option<vk::PFN_vkGetPhysicalDeviceSurfaceCapabilitiesKHR>,
    has_view_usage: bool,
    /// Then pictures have every texel, and storage images can be saved and restored.
    is_for_trial: bool,
    has_separate_depth_layouts: bool,
}

impl Camera {
    pub fn new(
        adapter: &Adapter<'_>,
        enabled: &Enabled,
        calls: Arc<Calls>,
        is_for_trial: bool,
    ) -> Self {
        Self {
            is_for_trial,
            calls,
            instance: adapter.instance.calls.core.clone(),
            physical_device: adapter.handle,
            get_surface_capabilities: adapter.instance.calls.get_surface_capabilities,
            has_view_usage: adapter.version >= vk::API_VERSION_1_1
                || enabled
                    .program_extensions
                    .iter()
                    .any(|it| it == "VK_KHR_maintenance2"),
            has_separate_depth_layouts: enabled.separate_depth_stencil_layouts,
        }
    }

    /// Records the copies of all that a pass drew to.
    ///
    /// # Safety
    /// `buffer` is recording on a queue family that can draw or dispatch, outside any render pass,
    /// and is not protected. Where it runs, the targets are in their final layouts, and no other
    /// queue uses those that the pass wrote.
    pub unsafe fn shoot(
        &self,
        buffer: vk::CommandBuffer,
        pass: &PassTargets,
        readback: &Readback,
    ) -> Vec<Shot> {
        let mut shots = Vec::new();
        for target in &pass.targets {
            let picture = Picture {
                name: target
                    .image
                    .as_ref()
                    .and_then(|it| Some(it.name.as_deref()?.into())),
                format: Named::Number(target.attachment.format.as_raw()),
                samples: target.attachment.samples.as_raw(),
                width: pass.area.extent.width,
                height: pass.area.extent.height,
                ..Picture::default()
            };
            let sources = match self.sources(pass, target) {
                Ok(sources) => sources,
                Err(reason) => {
                    shots.push(Shot::missing(picture, reason));
                    continue;
                }
            };
            let is_layered = sources.len() > 1;
            for source in sources {
                let picture = Picture {
                    layer: is_layered.then_some(source.layer),
                    ..picture.clone()
                };
                // SAFETY: the caller vouches for the buffer and the layout, and `sources` has found
                // that the image allows the copy.
                shots
                    .push(unsafe { copy::record(&self.calls, buffer, &source, picture, readback) });
            }
        }
        shots
    }

    /// Returns each layer to copy, or why the target cannot be read.
    fn sources(&self, pass: &PassTargets, target: &Target) -> Result<Vec<Source>, Unreadable> {
        let attachment = target.attachment;
        let format = FORMAT.name(attachment.format.as_raw());
        let ViewedImage { view, image, .. } =
            target.image.as_ref().ok_or(Unreadable::CannotBeCopied)?;
        let is_depth = is_depth_format(format);
        let is_multisampled = image.samples != vk::SampleCountFlags::TYPE_1;
        // A change of layout would lose depth that was drawn with sample locations of its own.
        let forbidding = vk::ImageCreateFlags::PROTECTED
            | vk::ImageCreateFlags::SAMPLE_LOCATIONS_COMPATIBLE_DEPTH_EXT
            | vk::ImageCreateFlags::SUBSAMPLED_EXT;
        let obstacles = [
            (
                attachment.store == vk::AttachmentStoreOp::NONE,
                Unreadable::OnlyRead,
            ),
            (
                attachment.store != vk::AttachmentStoreOp::STORE,
                Unreadable::NotStored,
            ),
            (
                image
                    .usage
                    .contains(vk::ImageUsageFlags::TRANSIENT_ATTACHMENT),
                Unreadable::Transient,
            ),
            (
                !image.usage.contains(vk::ImageUsageFlags::TRANSFER_SRC)
                    || image.flags.intersects(forbidding)
                    || image.is_shared,
                Unreadable::CannotBeCopied,
            ),
            (image.kind == vk::ImageType::TYPE_3D, Unreadable::Volume),
            (is_multisampled && is_depth, Unreadable::MultisampledDepth),
            (format.starts_with("S8"), Unreadable::Format),
        ];
        let found = obstacles.iter().find(|(is_there, _)| *is_there);
        if let Some(reason) = attachment.obstacle.or(found.map(|it| it.1)) {
            return Err(reason);
        }
        // The view says what the texels mean, but a copy goes by the image's own format.
        let [texel_bytes, stored_bytes] =
            [format, FORMAT.name(image.format.as_raw())].map(|it| Some(TexelLayout::of(it)?.bytes));
        let texel_bytes = texel_bytes
            .filter(|_| texel_bytes == stored_bytes)
            .ok_or(Unreadable::Format)?;
        let [width, height] =
            [image.extent.width, image.extent.height].map(|it| (it >> view.mip_level).max(1));
        let vk::Rect2D { offset, extent } = pass.area;
        let fits = |start: i32, length: u32, whole: u32| {
            length > 0
                && u32::try_from(start).is_ok_and(|start| start.saturating_add(length) <= whole)
        };
        if !fits(offset.x, extent.width, width) || !fits(offset.y, extent.height, height) {
            return Err(Unreadable::CannotBeCopied);
        }
        let aspect = if is_depth {
            vk::ImageAspectFlags::DEPTH
        } else {
            vk::ImageAspectFlags::COLOR
        };
        let shares_layout_with_stencil =
            is_depth && format.contains("_S8") && !self.has_separate_depth_layouts;
        let is_drawn = |&layer: &u32| match pass.view_mask {
            0 => layer < pass.layers,
            mask => mask.checked_shr(layer).is_some_and(|rest| rest & 1 != 0),
        };
        let layers = 0..view
            .layers
            .min(image.layers.saturating_sub(view.first_layer));
        let source = |layer| Source {
            image: view.image,
            format: image.format,
            is_multisampled,
            layout: attachment.final_layout,
            aspect,
            transitioned: if shares_layout_with_stencil {
                aspect | vk::ImageAspectFlags::STENCIL
            } else {
                aspect
            },
            mip_level: view.mip_level,
            layer: view.first_layer + layer,
            size: vk::Extent2D { width, height },
            area: pass.area,
            texel_bytes,
            is_whole: self.is_for_trial,
        };
        Ok(layers
            .filter(is_drawn)
            .take(MOST_LAYERS)
            .map(source)
            .collect())
    }
}
