//! What a render pass draws to.

use super::Resources;
use crate::raw;
use ash::vk;
use smallvec::SmallVec;
use std::sync::Arc;
use tickline_capture::format::detail;
use tickline_capture::model::TexelLayout;
use tickline_capture::model::Unreadable;
use tickline_capture::model::{AttachmentDetail, ImageShape, PassDetail};
use tickline_capture::vulkan::{self, Aspect, FORMAT};

#[derive(Clone, Copy)]
pub struct Image {
    pub kind: vk::ImageType,
    pub format: vk::Format,
    pub extent: vk::Extent3D,
    pub layers: u32,
    pub levels: u32,
    pub is_linear: bool,
    pub samples: vk::SampleCountFlags,
    pub flags: vk::ImageCreateFlags,
    pub usage: vk::ImageUsageFlags,
    /// This is there if the image has got more than that.
    pub usage_asked_for: Option<vk::ImageUsageFlags>,
    pub is_swapchain: bool,
    /// It is a swapchain's only image, which is shown while it is being drawn.
    pub is_shared: bool,
}

#[derive(Clone, Copy)]
pub struct View {
    pub image: vk::Image,
    pub format: vk::Format,
    pub aspect: vk::ImageAspectFlags,
    pub mip_level: u32,
    pub first_layer: u32,
    /// This may be `VK_REMAINING_ARRAY_LAYERS`.
    pub layers: u32,
}

#[derive(Clone)]
pub struct ViewedImage {
    pub view: View,
    pub image: Image,
    /// These two are the image's.
    pub number: u64,
    pub memory_type: Option<u8>,
    /// The debug name of the image, or else of the view.
    pub name: Option<Arc<str>>,
}

pub struct Framebuffer {
    /// An imageless one has none.
    pub views: Vec<vk::ImageView>,
    pub layers: u32,
}

/// How a pass uses one of its targets.
#[derive(Clone, Copy)]
pub struct Attachment {
    pub format: vk::Format,
    pub samples: vk::SampleCountFlags,
    pub load: vk::AttachmentLoadOp,
    pub store: vk::AttachmentStoreOp,
    /// It is in this layout once the pass has ended.
    pub final_layout: vk::ImageLayout,
    /// Why the layer must leave its image alone after the pass, if it must.
    pub obstacle: Option<Unreadable>,
}

pub struct Target {
    pub attachment: Attachment,
    /// `None` if the layer has not seen it being made.
    pub image: Option<ViewedImage>,
}

pub struct PassTargets {
    pub area: vk::Rect2D,
    pub view_mask: u32,
    /// Without multiview, the pass draws to this many layers.
    pub layers: u32,
    pub subpasses: usize,
    pub targets: SmallVec<[Target; 4]>,
}

impl Image {
    pub fn shape(&self) -> ImageShape {
        let vk::Extent3D {
            width,
            height,
            depth,
        } = self.extent;
        ImageShape {
            format: self.format.as_raw(),
            extent: [width, height, depth],
            layers: self.layers,
            samples: self.samples.as_raw(),
            is_linear: self.is_linear,
        }
    }

    /// Returns the size of all its texels, without any padding of the driver's.
    pub fn packed_bytes(&self) -> u64 {
        let shape = self.shape();
        let of_level = |level| {
            vulkan::packed_bytes(
                shape.format,
                Aspect::Whole,
                shape.extent.map(|it| it.unbounded_shr(level).max(1)),
            )
        };
        let of_layer: u64 = (0..self.levels).filter_map(of_level).sum();
        of_layer * u64::from(shape.layers) * u64::from(shape.samples)
    }

    pub fn of(info: &vk::ImageCreateInfo<'_>) -> Self {
        Self {
            kind: info.image_type,
            format: info.format,
            extent: info.extent,
            layers: info.array_layers,
            levels: info.mip_levels,
            is_linear: info.tiling == vk::ImageTiling::LINEAR,
            samples: info.samples,
            flags: info.flags,
            usage: info.usage,
            usage_asked_for: None,
            is_swapchain: false,
            is_shared: false,
        }
    }

    pub fn of_swapchain(info: &vk::SwapchainCreateInfoKHR<'_>) -> Self {
        let is_protected = info.flags.contains(vk::SwapchainCreateFlagsKHR::PROTECTED);
        Self {
            kind: vk::ImageType::TYPE_2D,
            format: info.image_format,
            extent: info.image_extent.into(),
            layers: info.image_array_layers,
            levels: 1,
            is_linear: false,
            samples: vk::SampleCountFlags::TYPE_1,
            flags: if is_protected {
                vk::ImageCreateFlags::PROTECTED
            } else {
                Default::default()
            },
            usage: info.image_usage,
            usage_asked_for: None,
            is_swapchain: true,
            is_shared: matches!(
                info.present_mode,
                vk::PresentModeKHR::SHARED_DEMAND_REFRESH
                    | vk::PresentModeKHR::SHARED_CONTINUOUS_REFRESH
            ),
        }
    }
}

impl View {
    pub fn of(info: &vk::ImageViewCreateInfo<'_>) -> Self {
        let range = info.subresource_range;
        Self {
            image: info.image,
            format: info.format,
            aspect: range.aspect_mask,
            mip_level: range.base_mip_level,
            first_layer: range.base_array_layer,
            layers: range.layer_count,
        }
    }
}

/// Whether a pass cannot write the depth of an attachment in that layout.
pub fn has_read_only_depth(layout: vk::ImageLayout) -> bool {
    use vk::ImageLayout as Layout;
    matches!(
        layout,
        Layout::DEPTH_STENCIL_READ_ONLY_OPTIMAL
            | Layout::DEPTH_READ_ONLY_STENCIL_ATTACHMENT_OPTIMAL
            | Layout::DEPTH_READ_ONLY_OPTIMAL
            | Layout::READ_ONLY_OPTIMAL
    )
}

/// Each comes with the reason why it can have no picture, if that is known already.
///
/// # Safety
/// `info` is valid.
#[inline]
pub unsafe fn rendering_attachments<'a>(
    info: &vk::RenderingInfo<'a>,
) -> impl Iterator<Item = (&'a vk::RenderingAttachmentInfo<'a>, Option<Unreadable>)> {
    // SAFETY: the array has that many attachments, and the other two are null or valid
    // (VUID-VkRenderingInfo-pColorAttachments-parameter, -pDepthAttachment-parameter and
    // -pStencilAttachment-parameter).
    let (colors, depth, stencil) = unsafe {
        (
            raw::slice(info.p_color_attachments, info.color_attachment_count),
            info.p_depth_attachment.as_ref(),
            info.p_stencil_attachment.as_ref(),
        )
    };
    let stencil =
        stencil.filter(|stencil| depth.is_none_or(|it| it.image_view != stencil.image_view));
    // Of a stencil attachment the pass says nothing about the depth, not even its layout.
    let with_depth = colors.iter().chain(depth).map(|used| (used, None));
    with_depth.chain(stencil.map(|used| (used, Some(Unreadable::Format))))
}

impl PassTargets {
    pub fn write_detail(&self, out: &mut Vec<u8>) {
        let pass = PassDetail {
            width: self.area.extent.width,
            height: self.area.extent.height,
            view_mask: self.view_mask,
            layers: self.layers,
            subpasses: self.subpasses as u32,
        };
        let attachments = self.targets.iter().map(|Target { attachment, image }| {
            let is_swapchain = image.as_ref().is_some_and(|it| it.image.is_swapchain);
            // A swapchain's images take turns, and their names would give each turn a shape of its own.
            let image = image.as_ref().filter(|_| !is_swapchain);
            AttachmentDetail {
                format: attachment.format.as_raw(),
                samples: attachment.samples.as_raw(),
                load: attachment.load.as_raw(),
                store: attachment.store.as_raw(),
                is_swapchain,
                memory_type: image.and_then(|it| it.memory_type),
                name: image
                    .and_then(|it| it.name.as_deref())
                    .unwrap_or_default()
                    .as_bytes(),
            }
        });
        detail::encode_pass(out, pass, attachments);
    }

    /// Describes a swapchain's image as it is presented, like the one target of a pass.
    pub fn of_presented(handle: vk::Image, image: Image) -> Self {
        let view = View {
            image: handle,
            format: image.format,
            aspect: vk::ImageAspectFlags::COLOR,
            mip_level: 0,
            first_layer: 0,
            layers: image.layers,
        };
        let target = Target {
            attachment: Attachment {
                format: image.format,
                samples: image.samples,
                load: vk::AttachmentLoadOp::LOAD,
                store: vk::AttachmentStoreOp::STORE,
                final_layout: vk::ImageLayout::PRESENT_SRC_KHR,
                obstacle: None,
            },
            image: Some(ViewedImage {
                view,
                image,
                number: 0,
                memory_type: None,
                name: None,
            }),
        };
        let vk::Extent3D { width, height, .. } = image.extent;
        // A program need not have brought any layer but the first into that layout.
        Self {
            area: vk::Extent2D { width, height }.into(),
            view_mask: 0,
            layers: 1,
            subpasses: 1,
            targets: [target].into_iter().collect(),
        }
    }

    /// An attachment's resolve target comes right after it.
    ///
    /// # Safety
    /// `info` is valid.
    pub unsafe fn of_rendering(info: &vk::RenderingInfo<'_>, resources: &Resources) -> Self {
        let mut targets = SmallVec::new();
        // SAFETY: the caller's `info` is valid.
        for (used, obstacle) in unsafe { rendering_attachments(info) } {
            let target = |view, final_layout, load, store| {
                let image = resources.viewed_image(view);
                let (format, samples) = match &image {
                    Some(it) => (it.view.format, it.image.samples),
                    None => (resources.view(view)?.format, vk::SampleCountFlags::TYPE_1),
                };
                let obstacle =
                    obstacle.or(has_read_only_depth(final_layout).then_some(Unreadable::OnlyRead));
                let attachment = Attachment {
                    format,
                    samples,
                    load,
                    store,
                    final_layout,
                    obstacle,
                };
                Some(Target { attachment, image })
            };
            let Some(own) = target(
                used.image_view,
                used.image_layout,
                used.load_op,
                used.store_op,
            ) else {
                continue;
            };
            targets.push(own);
            if used.resolve_mode != vk::ResolveModeFlags::NONE {
                targets.extend(target(
                    used.resolve_image_view,
                    used.resolve_image_layout,
                    vk::AttachmentLoadOp::DONT_CARE,
                    vk::AttachmentStoreOp::STORE,
                ));
            }
        }
        Self {
            area: info.render_area,
            view_mask: info.view_mask,
            // With a view mask the count is ignored.
            layers: if info.view_mask == 0 {
                info.layer_count
            } else {
                1
            },
            subpasses: 1,
            targets,
        }
    }
}

impl ViewedImage {
    /// Returns the size of the view's first level.
    pub fn extent(&self) -> vk::Extent3D {
        let vk::Extent3D {
            width,
            height,
            depth,
        } = self.image.extent;
        // The planes of chroma may have fewer texels.
        let is_chroma = self
            .view
            .aspect
            .intersects(vk::ImageAspectFlags::PLANE_1 | vk::ImageAspectFlags::PLANE_2);
        let is_sampled =
            |scheme: &str| is_chroma && FORMAT.name(self.image.format.as_raw()).contains(scheme);
        let width = width >> u32::from(is_sampled("_420_") || is_sampled("_422_"));
        let height = height >> u32::from(is_sampled("_420_"));
        let [width, height, depth] =
            [width, height, depth].map(|it| (it >> self.view.mip_level).max(1));
        vk::Extent3D {
            width,
            height,
            depth,
        }
    }

    pub fn layers(&self) -> u32 {
        self.view
            .layers
            .min(self.image.layers.saturating_sub(self.view.first_layer))
    }

    /// Returns how many bytes the view has in that level, if its format is a plain one.
    pub fn bytes(&self) -> Option<u64> {
        let texel = TexelLayout::of(FORMAT.name(self.view.format.as_raw()))?;
        let vk::Extent3D {
            width,
            height,
            depth,
        } = self.extent();
        Some(
            [width, height, depth, self.layers()]
                .into_iter()
                .map(u64::from)
                .product::<u64>()
                * texel.bytes as u64,
        )
    }
}
