//! Hashes a graphics pipeline's fixed-function state.
//!
//! Vulkan ignores a block of state that the pipeline has no use for, and programs leave garbage in
//! its pointer. It also ignores each value that is dynamic, which may be uninitialised. Neither is
//! read here. Formats and viewports are left out too, since they follow the driver's swapchain and
//! the window.

use super::Known;
use super::Parts;
use crate::chain::Chain;
use crate::raw;
use crate::render_pass::Subpass;
use ash::vk::{
    self, DynamicState as Dynamic, GraphicsPipelineLibraryFlagsEXT as Subsets,
    ShaderStageFlags as Stages,
};
use xxhash_rust::xxh3::xxh3_64;

/// Reads the fixed-function state of one create info, and skips each part that Vulkan allows to be
/// garbage.
pub struct GraphicsState<'a> {
    info: &'a vk::GraphicsPipelineCreateInfo<'a>,
    subsets: Subsets,
    known: Known<'a>,
    dynamic: &'a [Dynamic],
    values: Vec<u32>,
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

impl<'a> GraphicsState<'a> {
    /// # Safety
    /// `info` is valid, and defines exactly these subsets.
    pub unsafe fn new(
        info: &'a vk::GraphicsPipelineCreateInfo<'a>,
        subsets: Subsets,
        known: Known<'a>,
    ) -> Self {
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
            values: Vec::new(),
        }
    }

    /// `parts` holds the stages, and whatever came from libraries.
    pub fn hash_into(mut self, parts: &mut Parts) {
        let stages = parts.stage_flags();
        let has_vertices = !stages.contains(Stages::MESH_EXT);
        if self.subsets.contains(Subsets::VERTEX_INPUT_INTERFACE) && has_vertices {
            self.vertex_input();
            parts.state[0] = self.digest();
        }
        if self.subsets.contains(Subsets::PRE_RASTERIZATION_SHADERS) {
            parts.discards = self.rasterization(stages);
            parts.state[1] = self.digest();
        }
        if self.subsets.contains(Subsets::FRAGMENT_SHADER) && !parts.discards {
            self.depth_stencil();
            parts.state[2] = self.digest();
        }
        if self.subsets.contains(Subsets::FRAGMENT_OUTPUT_INTERFACE) && !parts.discards {
            self.output();
            parts.state[3] = self.digest();
        }
        // Libraries may bring state that the finished pipeline ignores.
        if !has_vertices {
            parts.state[0] = 0;
        }
        if parts.discards {
            parts.state[2..].fill(0);
        }
    }

    fn is_dynamic(&self, state: Dynamic) -> bool {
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

    fn digest(&mut self) -> u64 {
        xxh3_64(bytemuck::cast_slice(&std::mem::take(&mut self.values)))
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
        !self.is_dynamic(Dynamic::RASTERIZER_DISCARD_ENABLE)
            && raster.rasterizer_discard_enable != 0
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
        // SAFETY: the info is valid and defines the output subset, so the formats are too.
        unsafe {
            let rendering = Chain::new(self.info.p_next)
                .find::<vk::PipelineRenderingCreateInfo>()
                .copied()
                .unwrap_or_default();
            let is_used = |format: &vk::Format| *format != vk::Format::UNDEFINED;
            Subpass {
                view_mask: rendering.view_mask,
                uses_color: raw::slice(
                    rendering.p_color_attachment_formats,
                    rendering.color_attachment_count,
                )
                .iter()
                .any(is_used),
                uses_depth_stencil: is_used(&rendering.depth_attachment_format)
                    || is_used(&rendering.stencil_attachment_format),
            }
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
        if self.is_dynamic(Dynamic::DEPTH_TEST_ENABLE) || state.depth_test_enable != 0 {
            unless_dynamic!(self, DEPTH_WRITE_ENABLE => state.depth_write_enable, DEPTH_COMPARE_OP => state.depth_compare_op.as_raw());
        }
        if (self.is_dynamic(Dynamic::STENCIL_TEST_ENABLE) || state.stencil_test_enable != 0)
            && !self.is_dynamic(Dynamic::STENCIL_OP)
        {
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
        for blend in attachments {
            unless_dynamic!(self, COLOR_BLEND_ENABLE_EXT => blend.blend_enable, COLOR_WRITE_MASK_EXT => blend.color_write_mask.as_raw());
            if (self.is_dynamic(Dynamic::COLOR_BLEND_ENABLE_EXT) || blend.blend_enable != 0)
                && !has_dynamic_equation
            {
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
