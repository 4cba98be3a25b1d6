//! Copies the parts of a create info, with all that they point to.

use crate::chain::Chain;
use crate::raw::{self, Pointer};
use ash::vk::{self, DynamicState as Dynamic, TaggedStructure};
use bumpalo::Bump;

use std::ptr::null;
use tickline_capture::model::TwinObstacle;

pub type Copied<T> = Result<T, TwinObstacle>;

/// A twin is made from code and outside the program's call, so these say nothing about it.
const LEFT_OUT: [vk::StructureType; 6] = [
    vk::StructureType::PIPELINE_CREATION_FEEDBACK_CREATE_INFO,
    vk::StructureType::PIPELINE_LIBRARY_CREATE_INFO_KHR,
    vk::StructureType::SHADER_MODULE_CREATE_INFO,
    vk::StructureType::SHADER_MODULE_VALIDATION_CACHE_CREATE_INFO_EXT,
    vk::StructureType::PIPELINE_SHADER_STAGE_MODULE_IDENTIFIER_CREATE_INFO_EXT,
    vk::StructureType::DEBUG_UTILS_OBJECT_NAME_INFO_EXT,
];

/// Puts its copies into an arena, and they last as long as that.
///
/// # Safety
/// Each of the unsafe methods needs what it is given to be null, or a part of a valid info that Vulkan
/// does not ignore.
pub struct Copier<'a> {
    pub arena: &'a Bump,
    /// An array that holds dynamic state is ignored, and may be garbage.
    pub dynamic: &'a [Dynamic],
    pub uses_rendering_formats: bool,
}

impl Copier<'_> {
    pub unsafe fn array<T: Copy>(&self, first: *const T, count: u32) -> *const T {
        // SAFETY: the caller's array has that many entries.
        match unsafe { raw::slice(first, count) } {
            [] => null(),
            all => self.arena.alloc_slice_copy(all).as_ptr(),
        }
    }

    unsafe fn array_unless_dynamic<T: Copy>(
        &self,
        states: &[Dynamic],
        first: *const T,
        count: u32,
    ) -> *const T {
        let is_dynamic = states.iter().any(|it| self.dynamic.contains(it));
        // SAFETY: the array is read only where its state is static.
        unsafe { self.array(first, if is_dynamic { 0 } else { count }) }
    }

    /// Copies a structure and its chain. `deepen` replaces its other pointers.
    pub unsafe fn structure<T: TaggedStructure + Copy>(
        &self,
        original: *const T,
        deepen: impl FnOnce(&mut T),
    ) -> Copied<*const T> {
        // SAFETY: the caller passes null or a valid structure, which starts with a header as all tagged
        // ones do.
        unsafe {
            let Some(&original) = original.as_ref() else {
                return Ok(null());
            };
            let copy = self.arena.alloc(original);
            deepen(copy);
            let header = std::ptr::from_mut(copy).cast::<vk::BaseInStructure<'_>>();
            (*header).p_next = self.chain((*header).p_next.cast())?.cast();
            Ok(header.cast())
        }
    }

    pub unsafe fn chain(&self, head: Pointer) -> Copied<Pointer> {
        // SAFETY: the caller's chain is valid, so each node is the structure that its type says, with
        // arrays of the lengths that it states.
        unsafe {
            let Some((kind, node)) = Chain::new(head)
                .nodes()
                .find(|(kind, _)| !LEFT_OUT.contains(kind))
            else {
                return Ok(null());
            };
            macro_rules! known {
                ($($structure:ident $(|$it:ident| $deepen:expr)?;)*) => {$(
                    if kind == vk::$structure::STRUCTURE_TYPE {
                        return self.structure(node.cast::<vk::$structure>(), |_copy| { $(let $it = _copy; $deepen)? }).map(|it| it.cast());
                    }
                )*};
            }
            known! {
                DepthBiasRepresentationInfoEXT;
                GraphicsPipelineLibraryCreateInfoEXT;
                PipelineColorBlendAdvancedStateCreateInfoEXT;
                PipelineCompilerControlCreateInfoAMD;
                PipelineCreateFlags2CreateInfoKHR;
                PipelineFragmentShadingRateEnumStateCreateInfoNV;
                PipelineFragmentShadingRateStateCreateInfoKHR;
                PipelineRasterizationConservativeStateCreateInfoEXT;
                PipelineRasterizationDepthClipStateCreateInfoEXT;
                PipelineRasterizationLineStateCreateInfoKHR;
                PipelineRasterizationProvokingVertexStateCreateInfoEXT;
                PipelineRasterizationStateRasterizationOrderAMD;
                PipelineRasterizationStateStreamCreateInfoEXT;
                PipelineRobustnessCreateInfoEXT;
                PipelineShaderStageRequiredSubgroupSizeCreateInfo;
                PipelineTessellationDomainOriginStateCreateInfo;
                PipelineViewportDepthClipControlCreateInfoEXT;
                PipelineRenderingCreateInfo |it| {
                    it.color_attachment_count *= u32::from(self.uses_rendering_formats);
                    it.p_color_attachment_formats = self.array(it.p_color_attachment_formats, it.color_attachment_count);
                };
                PipelineVertexInputDivisorStateCreateInfoKHR |it| {
                    it.p_vertex_binding_divisors = self.array(it.p_vertex_binding_divisors, it.vertex_binding_divisor_count);
                };
                PipelineColorWriteCreateInfoEXT |it| {
                    it.p_color_write_enables = self.array(it.p_color_write_enables, it.attachment_count);
                };
                PipelineSampleLocationsStateCreateInfoEXT |it| {
                    let is_enabled = it.sample_locations_enable != 0 || self.dynamic.contains(&Dynamic::SAMPLE_LOCATIONS_ENABLE_EXT);
                    let locations = &mut it.sample_locations_info;
                    let count = locations.sample_locations_count * u32::from(is_enabled);
                    locations.p_sample_locations = self.array_unless_dynamic(&[Dynamic::SAMPLE_LOCATIONS_EXT], locations.p_sample_locations, count);
                    locations.sample_locations_count *= u32::from(!locations.p_sample_locations.is_null());
                };
                RenderingAttachmentLocationInfoKHR |it| {
                    it.p_color_attachment_locations = self.array(it.p_color_attachment_locations, it.color_attachment_count);
                };
                RenderingInputAttachmentIndexInfoKHR |it| {
                    it.p_color_attachment_input_indices = self.array(it.p_color_attachment_input_indices, it.color_attachment_count);
                    it.p_depth_input_attachment_index = self.array(it.p_depth_input_attachment_index, 1);
                    it.p_stencil_input_attachment_index = self.array(it.p_stencil_input_attachment_index, 1);
                };
            }
        }
        Err(TwinObstacle::UnknownStructure)
    }

    /// The copy has no code, name or constants. The builder has those from the [`Stage`](crate::pipelines::Stage).
    pub unsafe fn stage<'i>(
        &self,
        stage: vk::PipelineShaderStageCreateInfo<'i>,
    ) -> Copied<vk::PipelineShaderStageCreateInfo<'i>> {
        // SAFETY: the caller's stage is valid.
        unsafe {
            Ok(vk::PipelineShaderStageCreateInfo {
                p_next: self.chain(stage.p_next)?,
                module: vk::ShaderModule::null(),
                p_name: null(),
                p_specialization_info: null(),
                ..stage
            })
        }
    }

    /// Each block of state that Vulkan ignores has to be null already. The copy has no stages.
    pub unsafe fn graphics_state<'i>(
        &self,
        info: vk::GraphicsPipelineCreateInfo<'i>,
    ) -> Copied<vk::GraphicsPipelineCreateInfo<'i>> {
        let has_dynamic_blending = self.dynamic.contains(&Dynamic::COLOR_BLEND_ENABLE_EXT)
            && self.dynamic.contains(&Dynamic::COLOR_WRITE_MASK_EXT)
            && self.dynamic.contains(&Dynamic::COLOR_BLEND_EQUATION_EXT);
        // SAFETY: each block is null or valid, and an array in one is read only where its state is static.
        unsafe {
            Ok(vk::GraphicsPipelineCreateInfo {
                p_next: self.chain(info.p_next)?,
                p_stages: null(),
                p_vertex_input_state: self.structure(info.p_vertex_input_state, |it| {
                    it.p_vertex_binding_descriptions = self.array(
                        it.p_vertex_binding_descriptions,
                        it.vertex_binding_description_count,
                    );
                    it.p_vertex_attribute_descriptions = self.array(
                        it.p_vertex_attribute_descriptions,
                        it.vertex_attribute_description_count,
                    );
                })?,
                p_input_assembly_state: self.structure(info.p_input_assembly_state, |_| {})?,
                p_tessellation_state: self.structure(info.p_tessellation_state, |_| {})?,
                p_viewport_state: self.structure(info.p_viewport_state, |it| {
                    it.p_viewports = self.array_unless_dynamic(
                        &[Dynamic::VIEWPORT, Dynamic::VIEWPORT_WITH_COUNT],
                        it.p_viewports,
                        it.viewport_count,
                    );
                    it.p_scissors = self.array_unless_dynamic(
                        &[Dynamic::SCISSOR, Dynamic::SCISSOR_WITH_COUNT],
                        it.p_scissors,
                        it.scissor_count,
                    );
                })?,
                p_rasterization_state: self.structure(info.p_rasterization_state, |_| {})?,
                p_multisample_state: self.structure(info.p_multisample_state, |it| {
                    let words = it.rasterization_samples.as_raw().div_ceil(32).clamp(1, 2);
                    it.p_sample_mask = self.array_unless_dynamic(
                        &[Dynamic::SAMPLE_MASK_EXT],
                        it.p_sample_mask,
                        words,
                    );
                })?,
                p_depth_stencil_state: self.structure(info.p_depth_stencil_state, |_| {})?,
                p_color_blend_state: self.structure(info.p_color_blend_state, |it| {
                    // Dynamic state overrides all of the array. It may be garbage then, or a driver may still want one
                    // (VUID-VkPipelineColorBlendStateCreateInfo-pAttachments-07353).
                    it.p_attachments = match has_dynamic_blending {
                        true => self
                            .arena
                            .alloc_slice_fill_default(it.attachment_count as usize)
                            .as_ptr(),
                        false => self.array(it.p_attachments, it.attachment_count),
                    };
                })?,
                p_dynamic_state: self.structure(info.p_dynamic_state, |it| {
                    it.p_dynamic_states = self.array(it.p_dynamic_states, it.dynamic_state_count);
                })?,
                ..info
            })
        }
    }
}
