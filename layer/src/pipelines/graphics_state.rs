//! Hashes a graphics pipeline's fixed-function state, and notes the part that a reader is shown.
//!
//! Vulkan ignores a block of state that the pipeline has no use for, and programs leave garbage in
//! its pointer. It also ignores each value that is dynamic, which may be uninitialised. Neither is
//! read here. Formats and viewports are left out of the hash too, since they follow the driver's
//! swapchain and the window.

use super::Known;
use super::Parts;
use crate::chain::Chain;
use crate::raw;
use crate::render_pass::Subpass;
use ash::vk::{
    self, DynamicState as Dynamic, GraphicsPipelineLibraryFlagsEXT as Subsets,
    ShaderStageFlags as Stages,
};
use tickline_capture::model::{Blend, Setting};
use xxhash_rust::xxh3::xxh3_64;

/// Reads the fixed-function state of one create info, and skips each part that Vulkan allows to be
/// garbage.
pub struct GraphicsState<'a> {
    info: &'a vk::GraphicsPipelineCreateInfo<'a>,
    subsets: Subsets,
    known: Known<'a>,
    pub dynamic: &'a [Dynamic],
    /// These two belong to the subset that is being read.
    values: Vec<u32>,
    settings: Vec<Setting>,
}

/// Adds each value unless its state is dynamic.
macro_rules! unless_dynamic {
    ($state:expr, $($dynamic:ident => $value:expr),* $(,)?) => {
        $(
            let value = if $state.is_dynamic(Dynamic::$dynamic) { u32::MAX } else { $value as u32 };
            $state.values.push(value);
        )*
    };
}

fn is_used(format: &vk::Format) -> bool {
    *format != vk::Format::UNDEFINED
}

impl<'a> GraphicsState<'a> {
    /// # Safety
    /// `info` is valid.
    pub unsafe fn new(info: &'a vk::GraphicsPipelineCreateInfo<'a>, known: Known<'a>) -> Self {
        // SAFETY: the caller's info is valid.
        let subsets = unsafe { super::create_info::own_subsets(info) };
        // SAFETY: the caller's info is valid, so this is null or a valid list
        // (VUID-VkGraphicsPipelineCreateInfo-pDynamicState-parameter).
        let dynamic = unsafe {
            info.p_dynamic_state.as_ref().map_or(&[][..], |list| {
                raw::slice(list.p_dynamic_states, list.dynamic_state_count)
            })
        };
        Self {
            info,
            subsets,
            known,
            dynamic,
            values: Vec::with_capacity(32),
            settings: Vec::with_capacity(16),
        }
    }

    /// `parts` holds the stages, and whatever came from libraries.
    pub fn hash_into(mut self, parts: &mut Parts) {
        let stages = parts.stage_flags();
        let has_vertices = !stages.contains(Stages::MESH_EXT);
        if self.subsets.contains(Subsets::VERTEX_INPUT_INTERFACE) && has_vertices {
            self.vertex_input();
            self.finish_subset(0, parts);
        }
        if self.subsets.contains(Subsets::PRE_RASTERIZATION_SHADERS) {
            parts.discards = self.rasterization(stages);
            self.finish_subset(1, parts);
        }
        if self.subsets.contains(Subsets::FRAGMENT_SHADER) && !parts.discards {
            self.depth_stencil();
            self.finish_subset(2, parts);
        }
        if self.subsets.contains(Subsets::FRAGMENT_OUTPUT_INTERFACE) && !parts.discards {
            self.output();
            self.finish_subset(3, parts);
        }
        // Libraries may bring state that the finished pipeline ignores.
        if !has_vertices {
            parts.drop_subsets(0..1);
        }
        if parts.discards {
            parts.drop_subsets(2..4);
        }
    }

    /// Returns the info with null in place of each block of state that may be garbage.
    pub fn without_ignored_blocks(&self, parts: &Parts) -> vk::GraphicsPipelineCreateInfo<'a> {
        fn only_if<T>(is_used: bool, block: *const T) -> *const T {
            if is_used { block } else { std::ptr::null() }
        }
        let info = self.info;
        let stages = parts.stage_flags();
        let takes_vertices = self.subsets.contains(Subsets::VERTEX_INPUT_INTERFACE)
            && !stages.contains(Stages::MESH_EXT);
        let shades_geometry = self.subsets.contains(Subsets::PRE_RASTERIZATION_SHADERS);
        let shades_fragments = self.subsets.contains(Subsets::FRAGMENT_SHADER) && !parts.discards;
        let has_output =
            self.subsets.contains(Subsets::FRAGMENT_OUTPUT_INTERFACE) && !parts.discards;
        let attachments = if shades_fragments || has_output {
            self.attachments()
        } else {
            Subpass::default()
        };
        vk::GraphicsPipelineCreateInfo {
            stage_count: if shades_geometry || shades_fragments {
                info.stage_count
            } else {
                0
            },
            p_vertex_input_state: only_if(
                takes_vertices && !self.is_dynamic(Dynamic::VERTEX_INPUT_EXT),
                info.p_vertex_input_state,
            ),
            p_input_assembly_state: only_if(takes_vertices, info.p_input_assembly_state),
            p_tessellation_state: only_if(
                shades_geometry && stages.contains(Stages::TESSELLATION_CONTROL),
                info.p_tessellation_state,
            ),
            p_viewport_state: only_if(shades_geometry && !parts.discards, info.p_viewport_state),
            p_rasterization_state: only_if(shades_geometry, info.p_rasterization_state),
            p_multisample_state: only_if(shades_fragments || has_output, info.p_multisample_state),
            p_depth_stencil_state: only_if(
                shades_fragments && attachments.uses_depth_stencil,
                info.p_depth_stencil_state,
            ),
            p_color_blend_state: only_if(
                has_output && attachments.uses_color,
                info.p_color_blend_state,
            ),
            ..*info
        }
    }

    /// Whether the colour formats in its chain have to be valid.
    pub fn uses_rendering_formats(&self, parts: &Parts) -> bool {
        self.subsets.contains(Subsets::FRAGMENT_OUTPUT_INTERFACE)
            && !parts.discards
            && self.info.render_pass == vk::RenderPass::null()
    }

    pub fn is_dynamic(&self, state: Dynamic) -> bool {
        self.dynamic.contains(&state)
    }

    /// A block of state, unless all that it holds is dynamic.
    ///
    /// # Safety
    /// The pipeline has a use for the block, so the pointer is null or valid.
    unsafe fn block<T: Copy + Default>(&self, block: *const T, holds: &[Dynamic]) -> T {
        if holds.iter().all(|&state| self.is_dynamic(state)) {
            return T::default();
        }
        // SAFETY: some of the block is static, and the caller knows that the pipeline uses it, so
        // it is not garbage.
        unsafe { block.as_ref() }.copied().unwrap_or_default()
    }

    fn if_static<T>(&self, state: Dynamic, value: T) -> Option<T> {
        (!self.is_dynamic(state)).then_some(value)
    }

    fn finish_subset(&mut self, subset: usize, parts: &mut Parts) {
        parts.state[subset] = xxh3_64(bytemuck::cast_slice(&self.values));
        self.values.clear();
        let settings = self.settings.drain(..).map(|setting| (subset, setting));
        parts.settings.extend(settings);
    }

    fn vertex_input(&mut self) {
        // SAFETY: the info defines this subset, and the pipeline takes vertices.
        unsafe {
            let input = self.block(self.info.p_vertex_input_state, &[Dynamic::VERTEX_INPUT_EXT]);
            for binding in raw::slice(
                input.p_vertex_binding_descriptions,
                input.vertex_binding_description_count,
            ) {
                self.values
                    .extend([binding.binding, binding.input_rate.as_raw() as u32]);
                unless_dynamic!(self, VERTEX_INPUT_BINDING_STRIDE => binding.stride);
            }
            for attribute in raw::slice(
                input.p_vertex_attribute_descriptions,
                input.vertex_attribute_description_count,
            ) {
                self.values.extend([
                    attribute.location,
                    attribute.binding,
                    attribute.format.as_raw() as u32,
                    attribute.offset,
                ]);
            }
            let assembly = self.block(
                self.info.p_input_assembly_state,
                &[
                    Dynamic::PRIMITIVE_TOPOLOGY,
                    Dynamic::PRIMITIVE_RESTART_ENABLE,
                ],
            );
            unless_dynamic!(self, PRIMITIVE_TOPOLOGY => assembly.topology.as_raw(), PRIMITIVE_RESTART_ENABLE => assembly.primitive_restart_enable);
            let attributes = input.vertex_attribute_description_count;
            self.settings.extend([
                Setting::VertexAttributes(self.if_static(Dynamic::VERTEX_INPUT_EXT, attributes)),
                Setting::Topology(
                    self.if_static(Dynamic::PRIMITIVE_TOPOLOGY, assembly.topology.as_raw()),
                ),
            ]);
        }
    }

    /// Returns whether rasterization is off.
    fn rasterization(&mut self, stages: Stages) -> bool {
        if stages.contains(Stages::TESSELLATION_CONTROL) {
            // SAFETY: the info defines this subset, and the pipeline tessellates.
            let tessellation = unsafe {
                self.block(
                    self.info.p_tessellation_state,
                    &[Dynamic::PATCH_CONTROL_POINTS_EXT],
                )
            };
            self.values.push(tessellation.patch_control_points);
        }
        let holds = [
            Dynamic::RASTERIZER_DISCARD_ENABLE,
            Dynamic::DEPTH_CLAMP_ENABLE_EXT,
            Dynamic::POLYGON_MODE_EXT,
            Dynamic::CULL_MODE,
            Dynamic::FRONT_FACE,
            Dynamic::DEPTH_BIAS_ENABLE,
        ];
        // SAFETY: the info defines this subset.
        let raster = unsafe { self.block(self.info.p_rasterization_state, &holds) };
        unless_dynamic!(self,
            RASTERIZER_DISCARD_ENABLE => raster.rasterizer_discard_enable,
            DEPTH_CLAMP_ENABLE_EXT => raster.depth_clamp_enable,
            POLYGON_MODE_EXT => raster.polygon_mode.as_raw(),
            CULL_MODE => raster.cull_mode.as_raw(),
            FRONT_FACE => raster.front_face.as_raw(),
            DEPTH_BIAS_ENABLE => raster.depth_bias_enable,
        );
        let discards = !self.is_dynamic(Dynamic::RASTERIZER_DISCARD_ENABLE)
            && raster.rasterizer_discard_enable != 0;
        self.settings.extend([
            Setting::PolygonMode(
                self.if_static(Dynamic::POLYGON_MODE_EXT, raster.polygon_mode.as_raw()),
            ),
            Setting::Cull(self.if_static(Dynamic::CULL_MODE, raster.cull_mode.as_raw())),
        ]);
        self.settings
            .extend(discards.then_some(Setting::DiscardsPrimitives));
        discards
    }

    /// Which attachments the pipeline renders to.
    fn attachments(&self) -> Subpass {
        if let Some(subpass) = self
            .known
            .render_passes
            .read(self.info.render_pass, |pass| {
                pass.subpass(self.info.subpass)
            })
        {
            return subpass;
        }
        // The formats belong to the output subset. A library without it cannot know them, and must
        // give its depth state.
        if !self.subsets.contains(Subsets::FRAGMENT_OUTPUT_INTERFACE) {
            return Subpass {
                uses_depth_stencil: true,
                ..Subpass::default()
            };
        }
        let (colors, depth_stencil) = self.rendering_formats();
        Subpass {
            uses_color: colors.iter().any(is_used),
            uses_depth_stencil: depth_stencil.iter().any(is_used),
            ..Subpass::default()
        }
    }

    /// The info must define the output subset, and have no render pass.
    fn rendering_formats(&self) -> (&'a [vk::Format], [vk::Format; 2]) {
        // SAFETY: the info is valid and defines the output subset, so the formats are too.
        unsafe {
            let rendering = Chain::new(self.info.p_next)
                .find::<vk::PipelineRenderingCreateInfo>()
                .copied()
                .unwrap_or_default();
            (
                raw::slice(
                    rendering.p_color_attachment_formats,
                    rendering.color_attachment_count,
                ),
                [
                    rendering.depth_attachment_format,
                    rendering.stencil_attachment_format,
                ],
            )
        }
    }

    fn targets(&mut self) {
        let passes = self.known.render_passes;
        let subpass = self.info.subpass as usize;
        let of_pass = passes.read(self.info.render_pass, |pass| {
            let formats = pass.targets.get(subpass).into_iter().flatten();
            self.settings
                .extend(formats.map(|it| Setting::Target(it.as_raw())));
        });
        if of_pass.is_none() {
            let (colors, depth_stencil) = self.rendering_formats();
            // Where a pipeline has both, depth and stencil are one format.
            let formats = colors.iter().copied().filter(is_used);
            let formats = formats.chain(depth_stencil.into_iter().find(is_used));
            self.settings
                .extend(formats.map(|it| Setting::Target(it.as_raw())));
        }
    }

    fn depth_stencil(&mut self) {
        let holds = [
            Dynamic::DEPTH_TEST_ENABLE,
            Dynamic::DEPTH_WRITE_ENABLE,
            Dynamic::DEPTH_COMPARE_OP,
            Dynamic::DEPTH_BOUNDS_TEST_ENABLE,
            Dynamic::STENCIL_TEST_ENABLE,
            Dynamic::STENCIL_OP,
        ];
        let pointer = if self.attachments().uses_depth_stencil {
            self.info.p_depth_stencil_state
        } else {
            std::ptr::null()
        };
        // SAFETY: the pointer is null unless the pipeline has a use for it.
        let state = unsafe { self.block(pointer, &holds) };
        unless_dynamic!(self,
            DEPTH_TEST_ENABLE => state.depth_test_enable,
            DEPTH_BOUNDS_TEST_ENABLE => state.depth_bounds_test_enable,
            STENCIL_TEST_ENABLE => state.stencil_test_enable,
        );
        let tests_depth = self.if_static(Dynamic::DEPTH_TEST_ENABLE, state.depth_test_enable != 0);
        self.settings.push(Setting::DepthTest(tests_depth));
        if tests_depth != Some(false) {
            let writes = state.depth_write_enable != 0;
            let compares = state.depth_compare_op;
            self.settings.extend([
                Setting::DepthWrite(self.if_static(Dynamic::DEPTH_WRITE_ENABLE, writes)),
                Setting::DepthCompare(self.if_static(Dynamic::DEPTH_COMPARE_OP, compares.as_raw())),
            ]);
            unless_dynamic!(self, DEPTH_WRITE_ENABLE => state.depth_write_enable, DEPTH_COMPARE_OP => state.depth_compare_op.as_raw());
        }
        let tests_stencil =
            self.if_static(Dynamic::STENCIL_TEST_ENABLE, state.stencil_test_enable != 0);
        self.settings.push(Setting::StencilTest(tests_stencil));
        if tests_stencil != Some(false) && !self.is_dynamic(Dynamic::STENCIL_OP) {
            for face in [state.front, state.back] {
                let operations = [
                    face.fail_op.as_raw(),
                    face.pass_op.as_raw(),
                    face.depth_fail_op.as_raw(),
                    face.compare_op.as_raw(),
                ];
                self.values
                    .extend(operations.map(|operation| operation as u32));
            }
        }
    }

    fn output(&mut self) {
        let holds = [
            Dynamic::RASTERIZATION_SAMPLES_EXT,
            Dynamic::ALPHA_TO_COVERAGE_ENABLE_EXT,
        ];
        // SAFETY: the info defines this subset, and the pipeline rasterizes.
        let samples = unsafe { self.block(self.info.p_multisample_state, &holds) };
        self.values.push(samples.sample_shading_enable);
        unless_dynamic!(self,
            RASTERIZATION_SAMPLES_EXT => samples.rasterization_samples.as_raw(),
            ALPHA_TO_COVERAGE_ENABLE_EXT => samples.alpha_to_coverage_enable,
        );
        let count = self.if_static(
            Dynamic::RASTERIZATION_SAMPLES_EXT,
            samples.rasterization_samples,
        );
        self.settings
            .push(Setting::Samples(count.map(|it| it.as_raw())));
        if samples.sample_shading_enable != 0 {
            self.settings.push(Setting::SampleShading);
        }
        let covers = samples.alpha_to_coverage_enable != 0;
        if self.if_static(Dynamic::ALPHA_TO_COVERAGE_ENABLE_EXT, covers) == Some(true) {
            self.settings.push(Setting::AlphaToCoverage);
        }
        self.targets();
        if !self.attachments().uses_color {
            return;
        }
        let has_dynamic_equation = self.is_dynamic(Dynamic::COLOR_BLEND_EQUATION_EXT);
        let holds = [
            Dynamic::COLOR_BLEND_ENABLE_EXT,
            Dynamic::COLOR_BLEND_EQUATION_EXT,
            Dynamic::COLOR_WRITE_MASK_EXT,
        ];
        // SAFETY: the pipeline has colour attachments. Their array is ignored only where all that
        // it holds is dynamic.
        let attachments = unsafe {
            let blend = self.block(self.info.p_color_blend_state, &holds);
            raw::slice(blend.p_attachments, blend.attachment_count)
        };
        if attachments.is_empty() {
            self.settings.push(Setting::Blend(Blend::Dynamic));
        }
        for blend in attachments {
            let is_on = self.if_static(Dynamic::COLOR_BLEND_ENABLE_EXT, blend.blend_enable != 0);
            let factors = [blend.src_color_blend_factor, blend.dst_color_blend_factor];
            self.settings.push(Setting::Blend(match is_on {
                Some(false) => Blend::Off,
                Some(true) if !has_dynamic_equation => {
                    Blend::On(blend.color_blend_op.as_raw(), factors.map(|it| it.as_raw()))
                }
                _ => Blend::Dynamic,
            }));
            unless_dynamic!(self, COLOR_BLEND_ENABLE_EXT => blend.blend_enable, COLOR_WRITE_MASK_EXT => blend.color_write_mask.as_raw());
            if is_on != Some(false) && !has_dynamic_equation {
                let factors = [
                    blend.src_color_blend_factor,
                    blend.dst_color_blend_factor,
                    blend.src_alpha_blend_factor,
                    blend.dst_alpha_blend_factor,
                ];
                self.values
                    .extend(factors.map(|factor| factor.as_raw() as u32));
                self.values.extend(
                    [blend.color_blend_op, blend.alpha_blend_op]
                        .map(|operation| operation.as_raw() as u32),
                );
            }
        }
    }
}
