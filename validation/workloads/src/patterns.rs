//! Passes that leave a known pattern in each kind of target.
//!
//! The upper left quarter is red, or green in a second layer, and the rest is blue. In depth they
//! are 0.25 and 0.75. No image is made for being copied.

use crate::argument;
use crate::scene::run_with;
use anyhow::Result;
use ash::vk::{self, Format, ImageLayout as Layout, ImageUsageFlags as Usage, RenderingFlags};
use tickline_shaders::{Commands, Gpu};

#[derive(Clone, Copy, PartialEq)]
enum Begin {
    Classic,
    Imageless,
    Dynamic,
    Multiview,
    /// The pass goes on in another command buffer, which draws the quarter.
    Suspended,
    /// The samples go to a second image, and are then discarded.
    Resolved,
    Discarded,
    /// The pass has only the stencil, and so says nothing of the depth.
    Stencil,
}

#[derive(Clone, Copy)]
struct Case {
    name: &'static str,
    begin: Begin,
    format: Format,
    samples: vk::SampleCountFlags,
    layers: u32,
    width: u32,
}

const PLAIN: Case = Case {
    name: "colour",
    begin: Begin::Dynamic,
    format: Format::R8G8B8A8_UNORM,
    samples: vk::SampleCountFlags::TYPE_1,
    layers: 1,
    width: 64,
};
const MULTISAMPLED: Case = Case {
    name: "multisampled",
    samples: vk::SampleCountFlags::TYPE_4,
    ..PLAIN
};
const CASES: &[Case] = &[
    PLAIN,
    Case {
        name: "classic",
        begin: Begin::Classic,
        format: Format::B8G8R8A8_SRGB,
        ..PLAIN
    },
    Case {
        name: "imageless",
        begin: Begin::Imageless,
        ..PLAIN
    },
    Case {
        name: "half floats",
        format: Format::R16G16B16A16_SFLOAT,
        ..PLAIN
    },
    Case {
        name: "packed floats",
        format: Format::B10G11R11_UFLOAT_PACK32,
        ..PLAIN
    },
    Case {
        name: "large",
        width: 1024,
        ..PLAIN
    },
    Case {
        name: "depth",
        format: Format::D32_SFLOAT,
        ..PLAIN
    },
    Case {
        name: "classic depth",
        begin: Begin::Classic,
        format: Format::D16_UNORM,
        ..PLAIN
    },
    Case {
        name: "depth with stencil",
        format: Format::D32_SFLOAT_S8_UINT,
        ..PLAIN
    },
    MULTISAMPLED,
    Case {
        name: "resolved",
        begin: Begin::Resolved,
        ..MULTISAMPLED
    },
    Case {
        name: "multisampled depth",
        format: Format::D32_SFLOAT,
        ..MULTISAMPLED
    },
    Case {
        name: "layered",
        layers: 2,
        ..PLAIN
    },
    Case {
        name: "multiview",
        begin: Begin::Multiview,
        layers: 2,
        ..PLAIN
    },
    Case {
        name: "suspended",
        begin: Begin::Suspended,
        ..PLAIN
    },
    Case {
        name: "discarded",
        begin: Begin::Discarded,
        ..PLAIN
    },
    Case {
        name: "stencil",
        begin: Begin::Stencil,
        format: Format::D32_SFLOAT_S8_UINT,
        ..PLAIN
    },
];

/// Each frame is one submit with all the cases. The argument is the number of frames.
pub unsafe fn patterns() -> Result<()> {
    let mut v11 = vk::PhysicalDeviceVulkan11Features::default().multiview(true);
    let mut v12 = vk::PhysicalDeviceVulkan12Features::default().imageless_framebuffer(true);
    let mut v13 = vk::PhysicalDeviceVulkan13Features::default().dynamic_rendering(true);
    let info = vk::DeviceCreateInfo::default()
        .push_next(&mut v11)
        .push_next(&mut v12)
        .push_next(&mut v13);
    run_with(vk::API_VERSION_1_3, info, &[], |scene| {
        let gpu = scene.gpu;
        let targets = CASES
            .iter()
            .map(|&case| Target::new(gpu, case))
            .collect::<Result<Vec<_>>>()?;
        for frame in 0..argument(0, 4) {
            let mut buffers = vec![Commands::once(gpu)?];
            for target in &targets {
                target.record(&mut buffers, frame == 0)?;
            }
            buffers.iter_mut().try_for_each(|it| it.end().map(drop))?;
            gpu.run(&Vec::from_iter(&buffers))?;
        }
        Ok(())
    })
}

impl Case {
    fn is_depth(self) -> bool {
        [
            Format::D16_UNORM,
            Format::D32_SFLOAT,
            Format::D32_SFLOAT_S8_UINT,
        ]
        .contains(&self.format)
    }

    fn extent(self) -> vk::Extent2D {
        vk::Extent2D {
            width: self.width,
            height: self.width / 2,
        }
    }

    fn usage(self) -> Usage {
        Usage::SAMPLED
            | if self.is_depth() {
                Usage::DEPTH_STENCIL_ATTACHMENT
            } else {
                Usage::COLOR_ATTACHMENT
            }
    }

    fn layout(self) -> Layout {
        if self.is_depth() {
            Layout::DEPTH_STENCIL_ATTACHMENT_OPTIMAL
        } else {
            Layout::COLOR_ATTACHMENT_OPTIMAL
        }
    }

    fn range(self) -> vk::ImageSubresourceRange {
        use vk::ImageAspectFlags as Aspect;
        let aspects = match self.format {
            Format::D32_SFLOAT_S8_UINT => Aspect::DEPTH | Aspect::STENCIL,
            _ if self.is_depth() => Aspect::DEPTH,
            _ => Aspect::COLOR,
        };
        vk::ImageSubresourceRange::default()
            .aspect_mask(aspects)
            .level_count(1)
            .layer_count(self.layers)
    }

    fn value(self, float32: [f32; 4], depth: f32) -> vk::ClearValue {
        match self.is_depth() {
            true => vk::ClearValue {
                depth_stencil: vk::ClearDepthStencilValue { depth, stencil: 0 },
            },
            false => vk::ClearValue {
                color: vk::ClearColorValue { float32 },
            },
        }
    }

    fn background(self) -> vk::ClearValue {
        self.value([0.0, 0.0, 1.0, 1.0], 0.75)
    }

    unsafe fn image(self, gpu: &Gpu<'_>) -> Result<(vk::Image, vk::ImageView)> {
        let info = vk::ImageCreateInfo::default()
            .image_type(vk::ImageType::TYPE_2D)
            .format(self.format)
            .extent(self.extent().into())
            .mip_levels(1)
            .array_layers(self.layers)
            .samples(self.samples)
            .usage(self.usage());
        let image = gpu.create_image(&info, None)?;
        let memory = gpu.memory(
            gpu.get_image_memory_requirements(image),
            Default::default(),
            false,
        )?;
        gpu.bind_image_memory(gpu.own(image, ash::Device::destroy_image), memory, 0)?;
        gpu.name(image, self.name)?;
        let info = vk::ImageViewCreateInfo::default()
            .image(image)
            .view_type(vk::ImageViewType::TYPE_2D_ARRAY)
            .format(self.format)
            .subresource_range(self.range());
        Ok((
            image,
            gpu.own(
                gpu.create_image_view(&info, None)?,
                ash::Device::destroy_image_view,
            ),
        ))
    }

    /// It leaves its target ready to be sampled.
    unsafe fn classic_pass(
        self,
        gpu: &Gpu<'_>,
        view: vk::ImageView,
    ) -> Result<(vk::RenderPass, vk::Framebuffer)> {
        let attachments = [vk::AttachmentDescription::default()
            .format(self.format)
            .samples(self.samples)
            .load_op(vk::AttachmentLoadOp::CLEAR)
            .stencil_load_op(vk::AttachmentLoadOp::DONT_CARE)
            .stencil_store_op(vk::AttachmentStoreOp::DONT_CARE)
            .initial_layout(self.layout())
            .final_layout(Layout::SHADER_READ_ONLY_OPTIMAL)];
        let reference = [vk::AttachmentReference {
            attachment: 0,
            layout: self.layout(),
        }];
        let subpasses = [match self.is_depth() {
            true => vk::SubpassDescription::default().depth_stencil_attachment(&reference[0]),
            false => vk::SubpassDescription::default().color_attachments(&reference),
        }];
        let info = vk::RenderPassCreateInfo::default()
            .attachments(&attachments)
            .subpasses(&subpasses);
        let pass = gpu.own(
            gpu.create_render_pass(&info, None)?,
            ash::Device::destroy_render_pass,
        );
        let vk::Extent2D { width, height } = self.extent();
        let (views, formats) = ([view], [self.format]);
        let images = [vk::FramebufferAttachmentImageInfo::default()
            .usage(self.usage())
            .width(width)
            .height(height)
            .layer_count(1)
            .view_formats(&formats)];
        let mut imageless =
            vk::FramebufferAttachmentsCreateInfo::default().attachment_image_infos(&images);
        let mut info = vk::FramebufferCreateInfo::default()
            .render_pass(pass)
            .attachments(&views)
            .width(width)
            .height(height)
            .layers(1);
        if self.begin == Begin::Imageless {
            info = info
                .flags(vk::FramebufferCreateFlags::IMAGELESS)
                .push_next(&mut imageless);
        }
        Ok((
            pass,
            gpu.own(
                gpu.create_framebuffer(&info, None)?,
                ash::Device::destroy_framebuffer,
            ),
        ))
    }
}

struct Target {
    case: Case,
    /// A second one is what the first is resolved to.
    images: Vec<(vk::Image, vk::ImageView)>,
    classic: Option<(vk::RenderPass, vk::Framebuffer)>,
}

impl Target {
    unsafe fn new(gpu: &Gpu<'_>, case: Case) -> Result<Self> {
        let mut images = vec![case.image(gpu)?];
        if case.begin == Begin::Resolved {
            images.push(
                Case {
                    name: "result",
                    ..PLAIN
                }
                .image(gpu)?,
            );
        }
        let is_classic = matches!(case.begin, Begin::Classic | Begin::Imageless);
        let classic = is_classic
            .then(|| case.classic_pass(gpu, images[0].1))
            .transpose()?;
        Ok(Self {
            case,
            images,
            classic,
        })
    }

    unsafe fn record(&self, buffers: &mut Vec<Commands<'_>>, is_first_use: bool) -> Result<()> {
        let gpu = buffers[0].gpu;
        let commands = buffers.last_mut().expect("a frame starts with one");
        commands.counts.passes += 1;
        self.prepare(commands, is_first_use);
        if let Some(classic) = self.classic {
            self.begin_classic(commands, classic);
            self.draw_quarter(commands);
            gpu.cmd_end_render_pass(commands.handle);
            return Ok(());
        }
        let mut flags = RenderingFlags::empty();
        if self.case.begin == Begin::Suspended {
            self.begin_dynamic(commands, RenderingFlags::SUSPENDING);
            gpu.cmd_end_rendering(commands.handle);
            buffers.push(Commands::once(gpu)?);
            flags = RenderingFlags::RESUMING;
        }
        let commands = buffers.last_mut().expect("a frame starts with one");
        self.begin_dynamic(commands, flags);
        self.draw_quarter(commands);
        gpu.cmd_end_rendering(commands.handle);
        Ok(())
    }

    /// Names the layout that the latest frame left, so that validation sees any change of it.
    unsafe fn prepare(&self, commands: &mut Commands<'_>, is_first_use: bool) {
        let left = match self.classic {
            _ if is_first_use => Layout::UNDEFINED,
            Some(_) => Layout::SHADER_READ_ONLY_OPTIMAL,
            None => self.case.layout(),
        };
        let barrier = |&(image, _): &(vk::Image, _)| {
            vk::ImageMemoryBarrier::default()
                .image(image)
                .subresource_range(self.case.range())
                .old_layout(left)
                .new_layout(self.case.layout())
                .src_access_mask(vk::AccessFlags::MEMORY_WRITE)
                .dst_access_mask(vk::AccessFlags::MEMORY_READ | vk::AccessFlags::MEMORY_WRITE)
        };
        let barriers = Vec::from_iter(self.images.iter().map(barrier));
        let all = vk::PipelineStageFlags::ALL_COMMANDS;
        commands.gpu.cmd_pipeline_barrier(
            commands.handle,
            all,
            all,
            Default::default(),
            &[],
            &[],
            &barriers,
        );
        commands.counts.barriers += 1;
    }

    unsafe fn begin_classic(
        &self,
        commands: &Commands<'_>,
        (pass, framebuffer): (vk::RenderPass, vk::Framebuffer),
    ) {
        let (views, values) = ([self.images[0].1], [self.case.background()]);
        let mut imageless = vk::RenderPassAttachmentBeginInfo::default().attachments(&views);
        let mut info = vk::RenderPassBeginInfo::default()
            .render_pass(pass)
            .framebuffer(framebuffer)
            .render_area(self.case.extent().into())
            .clear_values(&values);
        if self.case.begin == Begin::Imageless {
            info = info.push_next(&mut imageless);
        }
        commands
            .gpu
            .cmd_begin_render_pass(commands.handle, &info, vk::SubpassContents::INLINE);
    }

    unsafe fn begin_dynamic(&self, commands: &Commands<'_>, flags: RenderingFlags) {
        let case = self.case;
        let mut attachment = vk::RenderingAttachmentInfo::default()
            .image_view(self.images[0].1)
            .image_layout(case.layout())
            .load_op(vk::AttachmentLoadOp::CLEAR)
            .clear_value(case.background());
        if matches!(case.begin, Begin::Resolved | Begin::Discarded) {
            attachment.store_op = vk::AttachmentStoreOp::DONT_CARE;
        }
        if let Some(&(_, view)) = self.images.get(1) {
            attachment = attachment
                .resolve_mode(vk::ResolveModeFlags::AVERAGE)
                .resolve_image_view(view)
                .resolve_image_layout(case.layout());
        }
        let info = vk::RenderingInfo::default()
            .flags(flags)
            .render_area(case.extent().into())
            .layer_count(case.layers)
            .view_mask(if case.begin == Begin::Multiview {
                0b11
            } else {
                0
            });
        let info = match case.is_depth() {
            _ if case.begin == Begin::Stencil => info.stencil_attachment(&attachment),
            true => info.depth_attachment(&attachment),
            false => info.color_attachments(std::slice::from_ref(&attachment)),
        };
        commands.gpu.cmd_begin_rendering(commands.handle, &info);
    }

    /// With multiview, what is drawn once goes to both layers.
    unsafe fn draw_quarter(&self, commands: &mut Commands<'_>) {
        let case = self.case;
        let layers = match case.begin {
            Begin::Stencil => 0,
            Begin::Multiview => 1,
            _ => case.layers,
        };
        for (layer, colour) in (0..layers).zip([[1.0, 0.0, 0.0, 1.0], [0.0, 1.0, 0.0, 1.0]]) {
            let attachment = vk::ClearAttachment {
                aspect_mask: case.range().aspect_mask & !vk::ImageAspectFlags::STENCIL,
                color_attachment: 0,
                clear_value: case.value(colour, 0.25),
            };
            let rect = vk::ClearRect {
                rect: vk::Extent2D {
                    width: case.width / 2,
                    height: case.width / 4,
                }
                .into(),
                base_array_layer: layer,
                layer_count: 1,
            };
            commands
                .gpu
                .cmd_clear_attachments(commands.handle, &[attachment], &[rect]);
            commands.counts.transfers += 1;
        }
    }
}
