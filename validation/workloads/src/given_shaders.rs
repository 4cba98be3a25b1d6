//! Runs the shaders that a test has compiled, as a JSON file describes: `given_shaders FILE`.
//!
//! Each shader can use three storage buffers at bindings 0 to 2, which start with floats from 0.5 to 1.5,
//! and a storage image of `rgba32f` at binding 3. Draws go to a colour and a depth target, which are
//! cleared in each frame.

use crate::scene::print_outcome;
use anyhow::{Context, Result};
use ash::vk::{
    self, DescriptorType, ImageAspectFlags as Aspect, ImageUsageFlags as ImageUsage,
    ShaderStageFlags as Stages,
};
use ash::{ext, khr};
use serde::Deserialize;
use tickline_shaders::{Buffer, Commands, Gpu, GraphicsState, Instance};

const DEPTH: vk::Format = vk::Format::D32_SFLOAT;
const STORAGE: vk::Format = vk::Format::R32G32B32A32_SFLOAT;
const STORAGE_SIDE: u32 = 32;

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Program {
    frames: u32,
    /// This is of each buffer.
    bytes: u64,
    /// This is of the targets.
    side: u32,
    /// Blending into such a colour target is dear, since each pixel has to be decoded.
    is_srgb: bool,
    /// One command buffer is recorded, and submitted in each frame.
    is_prerecorded: bool,
    /// Each of `mesh`, `demote`, `cooperative_matrices` and `addresses` enables that feature.
    features: Vec<String>,
    steps: Vec<Step>,
}

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Step {
    name: String,
    /// Each file is named like `NAME.STAGE.spv`.
    shaders: Vec<String>,
    /// There is a call for each, with that many workgroups or vertices.
    sizes: Vec<u32>,
    /// These are the values of the specialization constants from 0 on.
    constants: Vec<u32>,
    blends: bool,
    tests_depth: bool,
}

impl Default for Program {
    fn default() -> Self {
        Self {
            frames: 1,
            bytes: 1 << 18,
            side: 64,
            is_srgb: false,
            is_prerecorded: false,
            features: Vec::new(),
            steps: Vec::new(),
        }
    }
}

impl Default for Step {
    fn default() -> Self {
        Self {
            name: String::new(),
            shaders: Vec::new(),
            sizes: vec![1],
            constants: Vec::new(),
            blends: false,
            tests_depth: false,
        }
    }
}

/// What all the steps share.
struct Shared<'a> {
    gpu: &'a Gpu<'a>,
    side: u32,
    layout: vk::PipelineLayout,
    set: vk::DescriptorSet,
    /// The shaders get this as a push constant: the address of the third buffer, if it has one.
    address: u64,
    pass: vk::RenderPass,
    framebuffer: vk::Framebuffer,
    /// Each image is copied to its buffer at the end, and so counts towards the checksum.
    images: Vec<(vk::Image, u32, Buffer)>,
}

pub unsafe fn given_shaders() -> Result<()> {
    let path = std::env::args().nth(2).context("name a JSON file")?;
    let program: Program = serde_json::from_slice(&std::fs::read(path)?)?;
    let instance = Instance::new(vk::API_VERSION_1_3)?;
    let gpu = device(&instance, &program)?;
    let shared = Shared::new(&gpu, &program)?;
    let pipelines = program
        .steps
        .iter()
        .map(|it| shared.pipeline(it))
        .collect::<Result<Vec<_>>>()?;
    let usage = if program.is_prerecorded {
        vk::CommandBufferUsageFlags::empty()
    } else {
        vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT
    };
    let mut commands = Commands::allocate(
        &gpu,
        gpu.queues[0],
        vk::CommandBufferLevel::PRIMARY,
        Default::default(),
    )?;
    for frame in 0..program.frames {
        if frame == 0 || !program.is_prerecorded {
            shared.record(commands.restart(usage)?, &program.steps, &pipelines);
            commands.end()?;
        }
        gpu.run(&[&commands])?;
    }
    shared.copy_images()?;
    print_outcome(&gpu)
}

unsafe fn device<'a>(instance: &'a Instance, program: &Program) -> Result<Gpu<'a>> {
    let physical = instance.physical_device(0)?;
    let wants = |feature: &str| program.features.iter().any(|it| it == feature);
    let core = instance
        .engine_features(physical)
        .robust_buffer_access(false)
        .shader_int64(wants("addresses"));
    let mut of_1_2 = vk::PhysicalDeviceVulkan12Features::default()
        .buffer_device_address(wants("addresses"))
        .vulkan_memory_model(wants("cooperative_matrices"))
        .shader_float16(wants("cooperative_matrices"));
    let mut of_1_3 = vk::PhysicalDeviceVulkan13Features::default()
        .maintenance4(true)
        .shader_demote_to_helper_invocation(wants("demote"));
    let mut mesh = vk::PhysicalDeviceMeshShaderFeaturesEXT::default()
        .mesh_shader(true)
        .task_shader(true);
    let mut matrices =
        vk::PhysicalDeviceCooperativeMatrixFeaturesKHR::default().cooperative_matrix(true);
    let mut info = vk::DeviceCreateInfo::default()
        .enabled_features(&core)
        .push_next(&mut of_1_2)
        .push_next(&mut of_1_3);
    let mut extensions = Vec::new();
    if wants("mesh") {
        info = info.push_next(&mut mesh);
        extensions.push(ext::mesh_shader::NAME.as_ptr());
    }
    if wants("cooperative_matrices") {
        info = info.push_next(&mut matrices);
        extensions.push(khr::cooperative_matrix::NAME.as_ptr());
    }
    Gpu::new(
        instance,
        physical,
        info.enabled_extension_names(&extensions),
    )
}

fn stage_of(file: &str) -> Result<Stages> {
    Ok(match file.rsplit('.').nth(1) {
        Some("comp") => Stages::COMPUTE,
        Some("vert") => Stages::VERTEX,
        Some("tesc") => Stages::TESSELLATION_CONTROL,
        Some("tese") => Stages::TESSELLATION_EVALUATION,
        Some("geom") => Stages::GEOMETRY,
        Some("frag") => Stages::FRAGMENT,
        Some("task") => Stages::TASK_EXT,
        Some("mesh") => Stages::MESH_EXT,
        _ => anyhow::bail!("{file} does not name its stage"),
    })
}

impl Step {
    fn has(&self, stage: Stages) -> bool {
        self.shaders
            .iter()
            .any(|it| stage_of(it).is_ok_and(|it| it == stage))
    }
}

impl<'a> Shared<'a> {
    unsafe fn new(gpu: &'a Gpu<'a>, program: &Program) -> Result<Self> {
        let side = program.side;
        let colour_format = if program.is_srgb {
            vk::Format::R8G8B8A8_SRGB
        } else {
            vk::Format::R8G8B8A8_UNORM
        };
        let (colour, colour_view) = image(
            gpu,
            colour_format,
            side,
            ImageUsage::COLOR_ATTACHMENT | ImageUsage::TRANSFER_SRC,
        )?;
        let (_, depth_view) = image(gpu, DEPTH, side, ImageUsage::DEPTH_STENCIL_ATTACHMENT)?;
        let (storage, storage_view) = image(
            gpu,
            STORAGE,
            STORAGE_SIDE,
            ImageUsage::STORAGE | ImageUsage::TRANSFER_SRC | ImageUsage::TRANSFER_DST,
        )?;
        let pass = render_pass(gpu, colour_format)?;
        let views = [colour_view, depth_view];
        let framebuffer = vk::FramebufferCreateInfo::default()
            .render_pass(pass)
            .attachments(&views)
            .width(side)
            .height(side)
            .layers(1);
        let mut buffers = vec![
            gpu.output_buffer(program.bytes)?,
            gpu.output_buffer(program.bytes)?,
        ];
        let mut address = 0;
        if program.features.iter().any(|it| it == "addresses") {
            buffers.push(gpu.buffer(program.bytes, vk::BufferUsageFlags::SHADER_DEVICE_ADDRESS)?);
            address = gpu.get_buffer_device_address(
                &vk::BufferDeviceAddressInfo::default().buffer(buffers[2].handle),
            );
        } else {
            buffers.push(gpu.output_buffer(program.bytes)?);
        }
        for (word, at) in buffers.iter().flat_map(|it| it.words()).zip(0u32..) {
            *word = (0.5 + (at.wrapping_mul(0x9e37_79b9) >> 8) as f32 / (1 << 24) as f32).to_bits();
        }
        let (layout, set) = descriptors(gpu, &buffers, storage_view)?;
        let copy_of =
            |side: u32, texel_bytes: u64| gpu.output_buffer(u64::from(side * side) * texel_bytes);
        let shared = Self {
            gpu,
            side,
            layout,
            set,
            address,
            pass,
            framebuffer: gpu.own(
                gpu.create_framebuffer(&framebuffer, None)?,
                ash::Device::destroy_framebuffer,
            ),
            images: vec![
                (colour, side, copy_of(side, 4)?),
                (storage, STORAGE_SIDE, copy_of(STORAGE_SIDE, 16)?),
            ],
        };
        shared.prepare_images()?;
        Ok(shared)
    }

    unsafe fn prepare_images(&self) -> Result<()> {
        let mut commands = Commands::once(self.gpu)?;
        let all = vk::PipelineStageFlags::ALL_COMMANDS;
        let barriers = Vec::from_iter(self.images.iter().map(|&(image, ..)| {
            let barrier = vk::ImageMemoryBarrier::default()
                .image(image)
                .subresource_range(whole(Aspect::COLOR));
            barrier
                .new_layout(vk::ImageLayout::GENERAL)
                .dst_access_mask(vk::AccessFlags::MEMORY_WRITE)
        }));
        self.gpu.cmd_pipeline_barrier(
            commands.handle,
            all,
            all,
            Default::default(),
            &[],
            &[],
            &barriers,
        );
        self.gpu.cmd_clear_color_image(
            commands.handle,
            self.images[1].0,
            vk::ImageLayout::GENERAL,
            &Default::default(),
            &[whole(Aspect::COLOR)],
        );
        self.begin_pass(commands.barrier());
        commands.counts.barriers += 1;
        commands.counts.transfers += 1;
        self.gpu.run(&[commands.end_pass().barrier().end()?])
    }

    unsafe fn copy_images(&self) -> Result<()> {
        let mut commands = Commands::once(self.gpu)?;
        for &(image, side, buffer) in &self.images {
            let layers = vk::ImageSubresourceLayers::default()
                .aspect_mask(Aspect::COLOR)
                .layer_count(1);
            let region = vk::BufferImageCopy::default()
                .image_subresource(layers)
                .image_extent(square(side).into());
            self.gpu.cmd_copy_image_to_buffer(
                commands.handle,
                image,
                vk::ImageLayout::GENERAL,
                buffer.handle,
                &[region],
            );
            commands.counts.transfers += 1;
        }
        self.gpu.run(&[commands.barrier().end()?])
    }

    unsafe fn pipeline(&self, step: &Step) -> Result<vk::Pipeline> {
        let gpu = self.gpu;
        let entry = |id: u32| vk::SpecializationMapEntry {
            constant_id: id,
            offset: 4 * id,
            size: 4,
        };
        let entries = Vec::from_iter((0..step.constants.len() as u32).map(entry));
        let data = Vec::from_iter(step.constants.iter().flat_map(|it| it.to_ne_bytes()));
        let constants = vk::SpecializationInfo::default()
            .map_entries(&entries)
            .data(&data);
        let mut stages = Vec::new();
        for file in &step.shaders {
            let code =
                ash::util::read_spv(&mut std::fs::File::open(file).with_context(|| file.clone())?)?;
            let module =
                gpu.create_shader_module(&vk::ShaderModuleCreateInfo::default().code(&code), None)?;
            let stage = vk::PipelineShaderStageCreateInfo::default()
                .stage(stage_of(file)?)
                .name(c"main")
                .specialization_info(&constants);
            stages.push(stage.module(gpu.own(module, ash::Device::destroy_shader_module)));
        }
        if step.has(Stages::COMPUTE) {
            let info = vk::ComputePipelineCreateInfo::default()
                .stage(stages[0])
                .layout(self.layout);
            return gpu.adopt(
                gpu.create_compute_pipelines(Default::default(), &[info], None),
                &step.name,
            );
        }
        let topology = match step.has(Stages::TESSELLATION_CONTROL) {
            true => vk::PrimitiveTopology::PATCH_LIST,
            false => vk::PrimitiveTopology::TRIANGLE_LIST,
        };
        let vertex_input = Default::default();
        let assembly = vk::PipelineInputAssemblyStateCreateInfo::default().topology(topology);
        let tessellation =
            vk::PipelineTessellationStateCreateInfo::default().patch_control_points(3);
        let viewports = [vk::Viewport::default()
            .width(self.side as f32)
            .height(self.side as f32)
            .max_depth(1.0)];
        let scissors = [square(self.side).into()];
        let viewport = vk::PipelineViewportStateCreateInfo::default()
            .viewports(&viewports)
            .scissors(&scissors);
        let rasterization = vk::PipelineRasterizationStateCreateInfo::default().line_width(1.0);
        let multisample = vk::PipelineMultisampleStateCreateInfo::default()
            .rasterization_samples(vk::SampleCountFlags::TYPE_1);
        let depth =
            vk::PipelineDepthStencilStateCreateInfo::default().depth_test_enable(step.tests_depth);
        let depth = depth
            .depth_write_enable(step.tests_depth)
            .depth_compare_op(vk::CompareOp::LESS);
        let attachments = [GraphicsState::ADD.blend_enable(step.blends)];
        let blend = vk::PipelineColorBlendStateCreateInfo::default().attachments(&attachments);
        let info = vk::GraphicsPipelineCreateInfo::default()
            .stages(&stages)
            .vertex_input_state(&vertex_input)
            .input_assembly_state(&assembly)
            .tessellation_state(&tessellation)
            .viewport_state(&viewport)
            .rasterization_state(&rasterization)
            .multisample_state(&multisample)
            .depth_stencil_state(&depth)
            .color_blend_state(&blend)
            .layout(self.layout)
            .render_pass(self.pass);
        gpu.graphics_pipeline(&step.name, info)
    }

    unsafe fn begin_pass(&self, commands: &mut Commands<'_>) {
        let far = vk::ClearValue {
            depth_stencil: vk::ClearDepthStencilValue {
                depth: 1.0,
                stencil: 0,
            },
        };
        let clears = [Default::default(), far];
        let info = vk::RenderPassBeginInfo::default()
            .render_pass(self.pass)
            .framebuffer(self.framebuffer);
        self.gpu.cmd_begin_render_pass(
            commands.handle,
            &info
                .render_area(square(self.side).into())
                .clear_values(&clears),
            vk::SubpassContents::INLINE,
        );
        commands.counts.passes += 1;
    }

    /// The kernels come first, and then one pass with all the draws.
    unsafe fn record(
        &self,
        commands: &mut Commands<'_>,
        steps: &[Step],
        pipelines: &[vk::Pipeline],
    ) {
        let gpu = self.gpu;
        let buffer = commands.handle;
        let (kernels, painters): (Vec<_>, Vec<_>) = steps
            .iter()
            .zip(pipelines)
            .partition(|(step, _)| step.has(Stages::COMPUTE));
        let bind = |point, pipeline| {
            gpu.cmd_bind_pipeline(buffer, point, pipeline);
            gpu.cmd_bind_descriptor_sets(buffer, point, self.layout, 0, &[self.set], &[]);
            gpu.cmd_push_constants(
                buffer,
                self.layout,
                Stages::ALL,
                0,
                &self.address.to_ne_bytes(),
            );
        };
        for (step, &pipeline) in kernels {
            bind(vk::PipelineBindPoint::COMPUTE, pipeline);
            for &groups in &step.sizes {
                gpu.cmd_dispatch(buffer, groups, 1, 1);
                commands.barrier().counts.dispatches += 1;
            }
        }
        if painters.is_empty() {
            return;
        }
        self.begin_pass(commands);
        for (step, &pipeline) in painters {
            bind(vk::PipelineBindPoint::GRAPHICS, pipeline);
            for &size in &step.sizes {
                match step.has(Stages::MESH_EXT) {
                    true => ext::mesh_shader::Device::new(gpu.instance, gpu)
                        .cmd_draw_mesh_tasks(buffer, size, 1, 1),
                    false => gpu.cmd_draw(buffer, size, 1, 0, 0),
                }
                commands.counts.draws += 1;
            }
        }
        commands.end_pass().barrier();
    }
}

fn square(side: u32) -> vk::Extent2D {
    vk::Extent2D {
        width: side,
        height: side,
    }
}

fn whole(aspect: Aspect) -> vk::ImageSubresourceRange {
    vk::ImageSubresourceRange::default()
        .aspect_mask(aspect)
        .level_count(1)
        .layer_count(1)
}

unsafe fn image(
    gpu: &Gpu<'_>,
    format: vk::Format,
    side: u32,
    usage: ImageUsage,
) -> Result<(vk::Image, vk::ImageView)> {
    let info = vk::ImageCreateInfo::default()
        .image_type(vk::ImageType::TYPE_2D)
        .format(format)
        .extent(square(side).into());
    let image = gpu.create_image(
        &info
            .mip_levels(1)
            .array_layers(1)
            .samples(vk::SampleCountFlags::TYPE_1)
            .usage(usage),
        None,
    )?;
    let memory = gpu.memory(
        gpu.get_image_memory_requirements(image),
        Default::default(),
        false,
    )?;
    gpu.bind_image_memory(gpu.own(image, ash::Device::destroy_image), memory, 0)?;
    let range = whole(if format == DEPTH {
        Aspect::DEPTH
    } else {
        Aspect::COLOR
    });
    let info = vk::ImageViewCreateInfo::default()
        .image(image)
        .view_type(vk::ImageViewType::TYPE_2D)
        .format(format)
        .subresource_range(range);
    Ok((
        image,
        gpu.own(
            gpu.create_image_view(&info, None)?,
            ash::Device::destroy_image_view,
        ),
    ))
}

unsafe fn render_pass(gpu: &Gpu<'_>, colour_format: vk::Format) -> Result<vk::RenderPass> {
    let general = vk::ImageLayout::GENERAL;
    let attachments = [colour_format, DEPTH].map(|format| {
        let attachment = vk::AttachmentDescription::default()
            .format(format)
            .samples(vk::SampleCountFlags::TYPE_1);
        attachment
            .load_op(vk::AttachmentLoadOp::CLEAR)
            .stencil_load_op(vk::AttachmentLoadOp::DONT_CARE)
            .final_layout(general)
    });
    let [colour, depth] = [0, 1].map(|attachment| vk::AttachmentReference {
        attachment,
        layout: general,
    });
    let subpasses = [vk::SubpassDescription::default()
        .color_attachments(std::slice::from_ref(&colour))
        .depth_stencil_attachment(&depth)];
    let all = vk::PipelineStageFlags::ALL_COMMANDS;
    let any = vk::AccessFlags::MEMORY_READ | vk::AccessFlags::MEMORY_WRITE;
    let before = vk::SubpassDependency::default()
        .src_subpass(vk::SUBPASS_EXTERNAL)
        .src_stage_mask(all)
        .src_access_mask(any);
    let dependencies = [before
        .dst_stage_mask(vk::PipelineStageFlags::ALL_GRAPHICS)
        .dst_access_mask(any)];
    let info = vk::RenderPassCreateInfo::default()
        .attachments(&attachments)
        .subpasses(&subpasses)
        .dependencies(&dependencies);
    Ok(gpu.own(
        gpu.create_render_pass(&info, None)?,
        ash::Device::destroy_render_pass,
    ))
}

unsafe fn descriptors(
    gpu: &Gpu<'_>,
    buffers: &[Buffer],
    image: vk::ImageView,
) -> Result<(vk::PipelineLayout, vk::DescriptorSet)> {
    let kinds = [DescriptorType::STORAGE_BUFFER; 3]
        .into_iter()
        .chain([DescriptorType::STORAGE_IMAGE]);
    let binding = |(at, kind)| {
        vk::DescriptorSetLayoutBinding::default()
            .binding(at)
            .descriptor_type(kind)
            .descriptor_count(1)
            .stage_flags(Stages::ALL)
    };
    let bindings = Vec::from_iter((0..).zip(kinds.clone()).map(binding));
    let set_layout = gpu.create_descriptor_set_layout(
        &vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings),
        None,
    )?;
    let set_layouts = [gpu.own(set_layout, ash::Device::destroy_descriptor_set_layout)];
    let constants = [vk::PushConstantRange::default()
        .stage_flags(Stages::ALL)
        .size(8)];
    let layout = gpu.create_pipeline_layout(
        &vk::PipelineLayoutCreateInfo::default()
            .set_layouts(&set_layouts)
            .push_constant_ranges(&constants),
        None,
    )?;
    let sizes = Vec::from_iter(kinds.map(|ty| vk::DescriptorPoolSize {
        ty,
        descriptor_count: 1,
    }));
    let pool = gpu.create_descriptor_pool(
        &vk::DescriptorPoolCreateInfo::default()
            .max_sets(1)
            .pool_sizes(&sizes),
        None,
    )?;
    let pool = gpu.own(pool, ash::Device::destroy_descriptor_pool);
    let set = gpu.allocate_descriptor_sets(
        &vk::DescriptorSetAllocateInfo::default()
            .descriptor_pool(pool)
            .set_layouts(&set_layouts),
    )?[0];
    let write = |binding, kind| {
        vk::WriteDescriptorSet::default()
            .dst_set(set)
            .dst_binding(binding)
            .descriptor_type(kind)
    };
    for (binding, buffer) in (0..).zip(buffers) {
        let range = [vk::DescriptorBufferInfo::default()
            .buffer(buffer.handle)
            .range(vk::WHOLE_SIZE)];
        gpu.update_descriptor_sets(
            &[write(binding, DescriptorType::STORAGE_BUFFER).buffer_info(&range)],
            &[],
        );
    }
    let view = [vk::DescriptorImageInfo::default()
        .image_view(image)
        .image_layout(vk::ImageLayout::GENERAL)];
    gpu.update_descriptor_sets(
        &[write(3, DescriptorType::STORAGE_IMAGE).image_info(&view)],
        &[],
    );
    Ok((gpu.own(layout, ash::Device::destroy_pipeline_layout), set))
}
