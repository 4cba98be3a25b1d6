//! The shaders, and pipelines of them. `cargo xtask shaders` compiles the SPIR-V from `glsl/`.

use crate::{Gpu, Pass, Target};
use anyhow::Result;
use ash::vk;

/// Set by specialization. The shader's own default is another.
pub const WORKGROUP_SIZE: u32 = 64;

#[derive(Clone, Copy)]
pub enum Shader {
    Compute,
    /// The slow kernel of the demo, with its source inside.
    Probes,
    PeakArithmetic,
    PeakStream,
    Vertex,
    Mesh,
    Fragment,
    RayGeneration,
}

impl Shader {
    pub fn stage_and_code(self) -> (vk::ShaderStageFlags, Vec<u32>) {
        let (stage, bytes): (_, &[u8]) = match self {
            Self::Compute => (
                vk::ShaderStageFlags::COMPUTE,
                include_bytes!("../spirv/work.comp.spv"),
            ),
            Self::Probes => (
                vk::ShaderStageFlags::COMPUTE,
                include_bytes!("../spirv/probes.comp.spv"),
            ),
            Self::PeakArithmetic => (
                vk::ShaderStageFlags::COMPUTE,
                include_bytes!("../spirv/peak_arithmetic.comp.spv"),
            ),
            Self::PeakStream => (
                vk::ShaderStageFlags::COMPUTE,
                include_bytes!("../spirv/peak_stream.comp.spv"),
            ),
            Self::Vertex => (
                vk::ShaderStageFlags::VERTEX,
                include_bytes!("../spirv/cover.vert.spv"),
            ),
            Self::Mesh => (
                vk::ShaderStageFlags::MESH_EXT,
                include_bytes!("../spirv/cover.mesh.spv"),
            ),
            Self::Fragment => (
                vk::ShaderStageFlags::FRAGMENT,
                include_bytes!("../spirv/work.frag.spv"),
            ),
            Self::RayGeneration => (
                vk::ShaderStageFlags::RAYGEN_KHR,
                include_bytes!("../spirv/work.rgen.spv"),
            ),
        };
        (
            stage,
            bytes.chunks(4).map(bytemuck::pod_read_unaligned).collect(),
        )
    }

    /// The cost of an invocation is proportional to `rounds`. The result lives as long as the
    /// process.
    pub fn specialization(rounds: u32) -> &'static vk::SpecializationInfo<'static> {
        const ENTRIES: [vk::SpecializationMapEntry; 2] = [
            vk::SpecializationMapEntry {
                constant_id: 0,
                offset: 0,
                size: 4,
            },
            vk::SpecializationMapEntry {
                constant_id: 1,
                offset: 4,
                size: 4,
            },
        ];
        let data = bytemuck::cast_slice(vec![rounds, WORKGROUP_SIZE].leak());
        Box::leak(Box::new(
            vk::SpecializationInfo::default()
                .map_entries(&ENTRIES)
                .data(data),
        ))
    }
}

/// Everything that a graphics pipeline's create info points to.
pub struct GraphicsState {
    pub stages: [vk::PipelineShaderStageCreateInfo<'static>; 2],
    pub rasterization: vk::PipelineRasterizationStateCreateInfo<'static>,
    pub rendering: vk::PipelineRenderingCreateInfo<'static>,
    vertex_input: vk::PipelineVertexInputStateCreateInfo<'static>,
    assembly: vk::PipelineInputAssemblyStateCreateInfo<'static>,
    viewport: vk::PipelineViewportStateCreateInfo<'static>,
    multisample: vk::PipelineMultisampleStateCreateInfo<'static>,
    blend: vk::PipelineColorBlendStateCreateInfo<'static>,
    dynamic: vk::PipelineDynamicStateCreateInfo<'static>,
    layout: vk::PipelineLayout,
    pass: vk::RenderPass,
}

impl GraphicsState {
    pub const ADD: vk::PipelineColorBlendAttachmentState = vk::PipelineColorBlendAttachmentState {
        blend_enable: vk::TRUE,
        src_color_blend_factor: vk::BlendFactor::ONE,
        dst_color_blend_factor: vk::BlendFactor::ONE,
        color_blend_op: vk::BlendOp::ADD,
        src_alpha_blend_factor: vk::BlendFactor::ONE,
        dst_alpha_blend_factor: vk::BlendFactor::ONE,
        alpha_blend_op: vk::BlendOp::ADD,
        color_write_mask: vk::ColorComponentFlags::RGBA,
    };

    pub unsafe fn new(gpu: &Gpu<'_>, pass: &Pass, geometry: Shader, rounds: u32) -> Result<Self> {
        Ok(Self {
            stages: [
                gpu.stage(geometry, 1)?,
                gpu.stage(Shader::Fragment, rounds)?,
            ],
            rasterization: vk::PipelineRasterizationStateCreateInfo::default().line_width(1.0),
            rendering: vk::PipelineRenderingCreateInfo::default()
                .view_mask(pass.view_mask)
                .color_attachment_formats(&[Target::FORMAT]),
            vertex_input: Default::default(),
            assembly: vk::PipelineInputAssemblyStateCreateInfo::default()
                .topology(vk::PrimitiveTopology::TRIANGLE_LIST),
            viewport: vk::PipelineViewportStateCreateInfo::default()
                .viewport_count(1)
                .scissor_count(1),
            multisample: vk::PipelineMultisampleStateCreateInfo::default()
                .rasterization_samples(vk::SampleCountFlags::TYPE_1),
            blend: vk::PipelineColorBlendStateCreateInfo::default().attachments(&[Self::ADD]),
            dynamic: vk::PipelineDynamicStateCreateInfo::default()
                .dynamic_states(&[vk::DynamicState::VIEWPORT, vk::DynamicState::SCISSOR]),
            layout: gpu.layout,
            pass: pass.handle,
        })
    }

    pub fn info(&self) -> vk::GraphicsPipelineCreateInfo<'_> {
        let is_dynamic = self.pass == vk::RenderPass::null();
        vk::GraphicsPipelineCreateInfo {
            p_next: if is_dynamic {
                (&raw const self.rendering).cast()
            } else {
                std::ptr::null()
            },
            ..Default::default()
        }
        .stages(&self.stages)
        .vertex_input_state(&self.vertex_input)
        .input_assembly_state(&self.assembly)
        .viewport_state(&self.viewport)
        .rasterization_state(&self.rasterization)
        .multisample_state(&self.multisample)
        .color_blend_state(&self.blend)
        .dynamic_state(&self.dynamic)
        .layout(self.layout)
        .render_pass(self.pass)
    }
}

impl Gpu<'_> {
    pub unsafe fn stage(
        &self,
        shader: Shader,
        rounds: u32,
    ) -> Result<vk::PipelineShaderStageCreateInfo<'static>> {
        let (stage, code) = shader.stage_and_code();
        let module =
            self.create_shader_module(&vk::ShaderModuleCreateInfo::default().code(&code), None)?;
        let module = self.own(module, ash::Device::destroy_shader_module);
        Ok(vk::PipelineShaderStageCreateInfo::default()
            .stage(stage)
            .module(module)
            .name(c"main")
            .specialization_info(Shader::specialization(rounds)))
    }

    /// Owns and names the one pipeline that a creation call made.
    pub unsafe fn adopt(
        &self,
        created: Result<Vec<vk::Pipeline>, (Vec<vk::Pipeline>, vk::Result)>,
        name: &str,
    ) -> Result<vk::Pipeline> {
        let pipelines = created.map_err(|(_, error)| error)?;
        for &pipeline in &pipelines {
            self.name(self.own(pipeline, ash::Device::destroy_pipeline), name)?;
        }
        Ok(pipelines[0])
    }

    pub unsafe fn kernel(&self, name: &str, rounds: u32) -> Result<vk::Pipeline> {
        self.compute_pipeline(name, self.stage(Shader::Compute, rounds)?)
    }

    pub unsafe fn compute_pipeline(
        &self,
        name: &str,
        stage: vk::PipelineShaderStageCreateInfo<'_>,
    ) -> Result<vk::Pipeline> {
        let info = vk::ComputePipelineCreateInfo::default()
            .stage(stage)
            .layout(self.layout);
        self.adopt(
            self.create_compute_pipelines(Default::default(), &[info], None),
            name,
        )
    }

    pub unsafe fn graphics_pipeline(
        &self,
        name: &str,
        info: vk::GraphicsPipelineCreateInfo<'_>,
    ) -> Result<vk::Pipeline> {
        self.adopt(
            self.create_graphics_pipelines(Default::default(), &[info], None),
            name,
        )
    }

    /// A pipeline that draws one triangle, for the pass's first subpass.
    pub unsafe fn painter(&self, name: &str, pass: &Pass, rounds: u32) -> Result<vk::Pipeline> {
        self.graphics_pipeline(
            name,
            GraphicsState::new(self, pass, Shader::Vertex, rounds)?.info(),
        )
    }
}
