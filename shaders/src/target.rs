//! An image to draw into, and render passes over it.

use crate::{Buffer, Commands, Gpu};
use anyhow::Result;
use ash::vk;

/// Always in the general layout.
#[derive(Clone, Copy)]
pub struct Target {
    pub image: vk::Image,
    pub view: vk::ImageView,
    pub side: u32,
    pub layers: u32,
    pixels: Buffer,
}

/// A classic render pass, or with null handles a description of dynamic rendering. It adds to what
/// the target holds.
#[derive(Clone, Copy)]
pub struct Pass {
    pub target: Target,
    pub handle: vk::RenderPass,
    pub framebuffer: vk::Framebuffer,
    pub view_mask: u32,
    /// For secondaries to inherit: whether the dynamic rendering resumes or suspends.
    pub flags: vk::RenderingFlags,
}

impl Target {
    pub const FORMAT: vk::Format = vk::Format::R8G8B8A8_UNORM;

    pub unsafe fn new(gpu: &Gpu<'_>, side: u32, layers: u32) -> Result<Self> {
        use vk::ImageUsageFlags as Usage;
        let info = vk::ImageCreateInfo::default()
            .image_type(vk::ImageType::TYPE_2D)
            .format(Self::FORMAT)
            .extent(vk::Extent3D {
                width: side,
                height: side,
                depth: 1,
            })
            .mip_levels(1)
            .array_layers(layers)
            .samples(vk::SampleCountFlags::TYPE_1)
            .usage(Usage::COLOR_ATTACHMENT | Usage::TRANSFER_SRC | Usage::TRANSFER_DST);
        let image = gpu.create_image(&info, None)?;
        let memory = gpu.memory(
            gpu.get_image_memory_requirements(image),
            Default::default(),
            false,
        )?;
        gpu.bind_image_memory(gpu.own(image, ash::Device::destroy_image), memory, 0)?;
        gpu.name(image, "target")?;
        let mut target = Self {
            image,
            view: Default::default(),
            side,
            layers,
            pixels: gpu.output_buffer((4 * side * side * layers).into())?,
        };
        let view = vk::ImageViewCreateInfo::default()
            .image(image)
            .view_type(vk::ImageViewType::TYPE_2D_ARRAY)
            .format(Self::FORMAT);
        target.view = gpu.own(
            gpu.create_image_view(&view.subresource_range(target.range()), None)?,
            ash::Device::destroy_image_view,
        );
        Ok(target)
    }

    pub fn range(&self) -> vk::ImageSubresourceRange {
        vk::ImageSubresourceRange::default()
            .aspect_mask(vk::ImageAspectFlags::COLOR)
            .level_count(1)
            .layer_count(self.layers)
    }

    pub fn area(&self) -> vk::Rect2D {
        vk::Extent2D {
            width: self.side,
            height: self.side,
        }
        .into()
    }

    pub fn dynamic(self, view_mask: u32) -> Pass {
        Pass {
            target: self,
            handle: Default::default(),
            framebuffer: Default::default(),
            view_mask,
            flags: Default::default(),
        }
    }

    /// With a subpass for each view mask. They are all 0, or none is.
    pub unsafe fn pass(self, gpu: &Gpu<'_>, name: &str, view_masks: &[u32]) -> Result<Pass> {
        let general = vk::ImageLayout::GENERAL;
        let attachments = [vk::AttachmentDescription::default()
            .format(Self::FORMAT)
            .samples(vk::SampleCountFlags::TYPE_1)
            .stencil_load_op(vk::AttachmentLoadOp::DONT_CARE)
            .stencil_store_op(vk::AttachmentStoreOp::DONT_CARE)
            .initial_layout(general)
            .final_layout(general)];
        let colors = [vk::AttachmentReference {
            attachment: 0,
            layout: general,
        }];
        let subpasses =
            vec![vk::SubpassDescription::default().color_attachments(&colors); view_masks.len()];
        let stage = vk::PipelineStageFlags::COLOR_ATTACHMENT_OUTPUT;
        let access =
            vk::AccessFlags::COLOR_ATTACHMENT_READ | vk::AccessFlags::COLOR_ATTACHMENT_WRITE;
        let dependency = vk::SubpassDependency::default()
            .src_stage_mask(stage)
            .dst_stage_mask(stage)
            .src_access_mask(access)
            .dst_access_mask(access);
        let dependencies: Vec<_> = (1..view_masks.len() as u32)
            .map(|next| dependency.src_subpass(next - 1).dst_subpass(next))
            .collect();
        let mut multiview = vk::RenderPassMultiviewCreateInfo::default().view_masks(view_masks);
        let info = vk::RenderPassCreateInfo::default()
            .attachments(&attachments)
            .subpasses(&subpasses)
            .dependencies(&dependencies);
        let handle = gpu.create_render_pass(
            &if view_masks[0] == 0 {
                info
            } else {
                info.push_next(&mut multiview)
            },
            None,
        )?;
        gpu.name(gpu.own(handle, ash::Device::destroy_render_pass), name)?;

        let views = [self.view];
        let info = vk::FramebufferCreateInfo::default()
            .render_pass(handle)
            .attachments(&views)
            .width(self.side)
            .height(self.side)
            .layers(1);
        let framebuffer = gpu.own(
            gpu.create_framebuffer(&info, None)?,
            ash::Device::destroy_framebuffer,
        );
        Ok(Pass {
            target: self,
            handle,
            framebuffer,
            view_mask: view_masks[0],
            flags: Default::default(),
        })
    }
}

impl Commands<'_> {
    /// Must come before the target's first use.
    pub unsafe fn clear(&mut self, target: &Target) -> &mut Self {
        let barrier = vk::ImageMemoryBarrier::default()
            .image(target.image)
            .subresource_range(target.range())
            .src_access_mask(vk::AccessFlags::MEMORY_WRITE)
            .dst_access_mask(vk::AccessFlags::TRANSFER_WRITE)
            .src_queue_family_index(vk::QUEUE_FAMILY_IGNORED)
            .dst_queue_family_index(vk::QUEUE_FAMILY_IGNORED)
            .new_layout(vk::ImageLayout::GENERAL);
        let from = vk::PipelineStageFlags::ALL_COMMANDS;
        let to = vk::PipelineStageFlags::TRANSFER;
        self.gpu.cmd_pipeline_barrier(
            self.handle,
            from,
            to,
            Default::default(),
            &[],
            &[],
            &[barrier],
        );
        self.gpu.cmd_clear_color_image(
            self.handle,
            target.image,
            vk::ImageLayout::GENERAL,
            &Default::default(),
            &[target.range()],
        );
        self.counts.add(crate::Counts {
            barriers: 1,
            transfers: 1,
            ..Default::default()
        });
        self.barrier()
    }

    /// Makes the target count towards the checksum.
    pub unsafe fn read_back(&mut self, target: &Target) -> &mut Self {
        let layers = vk::ImageSubresourceLayers::default()
            .aspect_mask(vk::ImageAspectFlags::COLOR)
            .layer_count(target.layers);
        let region = vk::BufferImageCopy::default()
            .image_subresource(layers)
            .image_extent(target.area().extent.into());
        self.barrier();
        self.gpu.cmd_copy_image_to_buffer(
            self.handle,
            target.image,
            vk::ImageLayout::GENERAL,
            target.pixels.handle,
            &[region],
        );
        self.counts.transfers += 1;
        self.barrier()
    }
}
