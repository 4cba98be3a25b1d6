//! All that it takes to make a pipeline or a shader object again, after the program's call.

mod building;
mod copier;

mod what_ifs;

pub use building::{Alteration, AlteredShader};
pub use what_ifs::one_pixel_of;

use super::Recipes;
use super::duplicates::{Duplicates, Owned};
use crate::pipelines::{
    FLAGS_NOT_FOR_COPIES, GraphicsState, Known, Parts, PipelineInfo, RasterOrComputeInfo, Stage,
};
use crate::raw;
use ash::vk::{self, DynamicState as Dynamic, PipelineCreateFlags2KHR as Flags};
use bumpalo::Bump;
use copier::{Copied, Copier};
use std::sync::Arc;
use tickline_capture::model::TwinObstacle;

/// A create info that lacks only its code and its libraries.
pub struct Recipe {
    info: Info,
    /// These are its own, in the order of the info, and not those of its libraries.
    stages: Vec<Stage>,
    libraries: Vec<Arc<Recipe>>,
    /// It finds its resources in other ways than through descriptor sets.
    pub has_descriptor_buffers: bool,
    /// The info points into the arena, and has the handles of the duplicates.
    _arena: Bump,
    _duplicates: Vec<Arc<Owned>>,
}

// SAFETY: the info points only into the recipe's own arena, which is never changed once it is made.
unsafe impl Send for Recipe {}
// SAFETY: for the same reason, threads can only read it.
unsafe impl Sync for Recipe {}

#[derive(Clone, Copy)]
pub enum Info {
    Graphics(vk::GraphicsPipelineCreateInfo<'static>),
    Compute(vk::ComputePipelineCreateInfo<'static>),
    Shader(vk::ShaderCreateInfoEXT<'static>),
}

/// What a copy of an info is made with.
pub struct Supplies<'a> {
    arena: &'a Bump,
    duplicates: &'a Duplicates,
    held: &'a mut Vec<Arc<Owned>>,
}

/// The kinds of pipeline that can have a twin.
pub trait Copyable: RasterOrComputeInfo {
    const BIND_POINT: vk::PipelineBindPoint;

    /// # Safety
    /// The info is valid and has these parts. The result is used only while the supplies' arena lasts.
    unsafe fn copied(
        &self,
        parts: &Parts,
        known: Known<'_>,
        supplies: Supplies<'_>,
    ) -> Copied<Info>;
}

impl Copyable for vk::ComputePipelineCreateInfo<'_> {
    const BIND_POINT: vk::PipelineBindPoint = vk::PipelineBindPoint::COMPUTE;

    unsafe fn copied(
        &self,
        _: &Parts,
        _: Known<'_>,
        Supplies {
            arena,
            duplicates,
            held,
        }: Supplies<'_>,
    ) -> Copied<Info> {
        let copier = Copier {
            arena,
            dynamic: &[],
            uses_rendering_formats: false,
        };
        // SAFETY: the caller's info is valid. The copy points only into the arena, which the caller
        // keeps, so it may have any lifetime.
        unsafe {
            let mut info = vk::ComputePipelineCreateInfo {
                p_next: copier.chain(self.p_next)?,
                stage: copier.stage(self.stage)?,
                layout: duplicates.hold(self.layout, held)?,
                base_pipeline_handle: vk::Pipeline::null(),
                ..*self
            };
            drop_flags(&mut info, arena)?;
            Ok(Info::Compute(*(&raw const info).cast()))
        }
    }
}

impl Copyable for vk::GraphicsPipelineCreateInfo<'_> {
    const BIND_POINT: vk::PipelineBindPoint = vk::PipelineBindPoint::GRAPHICS;

    unsafe fn copied(
        &self,
        parts: &Parts,
        known: Known<'_>,
        Supplies {
            arena,
            duplicates,
            held,
        }: Supplies<'_>,
    ) -> Copied<Info> {
        // SAFETY: the caller's info is valid, and whatever may be garbage in it is taken out first. The
        // copy points only into the arena, which the caller keeps, so it may have any lifetime.
        unsafe {
            let state = GraphicsState::new(self, known);
            let copier = Copier {
                arena,
                dynamic: state.dynamic,
                uses_rendering_formats: state.uses_rendering_formats(parts),
            };
            // A draw needs the right number of formats even then, and they may be garbage
            // (VUID-vkCmdDraw-colorAttachmentCount-06179).
            let rendering = self.chain().find::<vk::PipelineRenderingCreateInfo>();
            if parts.discards
                && self.render_pass == vk::RenderPass::null()
                && rendering.is_some_and(|it| it.color_attachment_count > 0)
            {
                return Err(TwinObstacle::UnknownStructure);
            }
            let used = state.without_ignored_blocks(parts);
            let stages = raw::slice(used.p_stages, used.stage_count)
                .iter()
                .map(|&it| copier.stage(it));
            let mut info = vk::GraphicsPipelineCreateInfo {
                p_stages: copier.array(
                    stages.collect::<Copied<Vec<_>>>()?.as_ptr(),
                    used.stage_count,
                ),
                layout: duplicates.hold(self.layout, held)?,
                render_pass: duplicates.hold(self.render_pass, held)?,
                base_pipeline_handle: vk::Pipeline::null(),
                ..copier.graphics_state(used)?
            };
            drop_flags(&mut info, arena)?;
            Ok(Info::Graphics(*(&raw const info).cast()))
        }
    }
}

/// # Safety
/// The info's chain is valid.
unsafe fn drop_flags(info: &mut impl PipelineInfo, arena: &Bump) -> Copied<()> {
    // Asking for these costs a driver its cache.
    let inspection = Flags::CAPTURE_STATISTICS | Flags::CAPTURE_INTERNAL_REPRESENTATIONS;
    // SAFETY: the caller vouches for the chain, which is all that these two follow.
    unsafe { info.set_flags(info.flags() & !(FLAGS_NOT_FOR_COPIES | inspection), arena) }
        .map_err(|_| TwinObstacle::UnknownStructure)
}

impl Recipe {
    /// # Safety
    /// The info is valid, and has these parts.
    pub unsafe fn of_pipeline(
        info: &impl Copyable,
        parts: &Parts,
        known: Known<'_>,
        duplicates: &Duplicates,
        library: impl Fn(vk::Pipeline) -> Recipes,
    ) -> Copied<Self> {
        let arena = Bump::new();
        let mut held = Vec::new();
        // SAFETY: the caller's info is valid, and so is its list of libraries. The arena goes into the
        // recipe with the copy.
        unsafe {
            let list = info.chain().find::<vk::PipelineLibraryCreateInfoKHR>();
            let libraries = list.map_or(&[][..], |it| raw::slice(it.p_libraries, it.library_count));
            Ok(Self {
                info: info.copied(
                    parts,
                    known,
                    Supplies {
                        arena: &arena,
                        duplicates,
                        held: &mut held,
                    },
                )?,
                stages: parts.stages[info.linked_stages(known)..].into(),
                libraries: libraries
                    .iter()
                    .map(|&it| library(it))
                    .collect::<Copied<Vec<_>>>()?
                    .concat(),
                has_descriptor_buffers: info.flags().contains(Flags::DESCRIPTOR_BUFFER_EXT),
                _arena: arena,
                _duplicates: held,
            })
        }
    }

    /// Its twin is not linked to those of the other stages, and so can be made alone.
    ///
    /// # Safety
    /// The info is valid.
    pub unsafe fn of_shader(
        info: &vk::ShaderCreateInfoEXT<'_>,
        stage: &Stage,
        duplicates: &Duplicates,
    ) -> Copied<Self> {
        if info.code_type != vk::ShaderCodeTypeEXT::SPIRV {
            return Err(TwinObstacle::NoCode);
        }
        let arena = Bump::new();
        let mut held = Vec::new();
        let copier = Copier {
            arena: &arena,
            dynamic: &[],
            uses_rendering_formats: false,
        };
        // SAFETY: the caller's info is valid, and with SPIR-V none of it is ignored. The copy points only
        // into the arena, which goes into the recipe, so it may have any lifetime.
        let info = unsafe {
            let layouts = raw::slice(info.p_set_layouts, info.set_layout_count)
                .iter()
                .map(|&it| duplicates.hold(it, &mut held));
            let copy = vk::ShaderCreateInfoEXT {
                p_next: copier.chain(info.p_next)?,
                flags: info.flags & !vk::ShaderCreateFlagsEXT::LINK_STAGE,
                p_code: std::ptr::null(),
                p_name: std::ptr::null(),
                p_set_layouts: copier.array(
                    layouts.collect::<Copied<Vec<_>>>()?.as_ptr(),
                    info.set_layout_count,
                ),
                p_push_constant_ranges: copier
                    .array(info.p_push_constant_ranges, info.push_constant_range_count),
                p_specialization_info: std::ptr::null(),
                ..*info
            };
            *(&raw const copy).cast()
        };
        Ok(Self {
            info: Info::Shader(info),
            stages: vec![stage.clone()],
            libraries: Vec::new(),
            has_descriptor_buffers: false,
            _arena: arena,
            _duplicates: held,
        })
    }

    /// Returns itself and all the libraries that it is linked from.
    fn with_libraries(&self) -> Vec<&Self> {
        self.libraries
            .iter()
            .flat_map(|it| it.with_libraries())
            .chain([self])
            .collect()
    }

    pub fn all_stages(&self) -> impl Iterator<Item = &Stage> {
        self.with_libraries().into_iter().flat_map(|it| &it.stages)
    }

    /// Whether it is known that the state works the same if the fragment tests come before the shader.
    pub fn allows_early_tests(&self) -> bool {
        let allows = |recipe: &Self| {
            let Info::Graphics(info) = &recipe.info else {
                return false;
            };
            // SAFETY: the recipe's pointers are null, or lead into its arena.
            let (dynamic, multisample, flags) = unsafe {
                let dynamic = info
                    .p_dynamic_state
                    .as_ref()
                    .map(|it| raw::slice(it.p_dynamic_states, it.dynamic_state_count));
                (
                    dynamic.unwrap_or_default(),
                    info.p_multisample_state.as_ref(),
                    info.flags(),
                )
            };
            // Early tests may write the depth of samples that the mask would have dropped.
            let keeps_all_samples = |it: &vk::PipelineMultisampleStateCreateInfo<'_>| {
                let all =
                    u32::MAX.unbounded_shr(32u32.saturating_sub(it.rasterization_samples.as_raw()));
                // SAFETY: the mask is null, or lies in the arena too.
                unsafe { it.p_sample_mask.as_ref() }.is_none_or(|mask| mask & all == all)
            };
            multisample
                .is_none_or(|it| it.alpha_to_coverage_enable == vk::FALSE && keeps_all_samples(it))
                && !dynamic.contains(&Dynamic::SAMPLE_MASK_EXT)
                && !dynamic.contains(&Dynamic::ALPHA_TO_COVERAGE_ENABLE_EXT)
                && !dynamic.contains(&Dynamic::ATTACHMENT_FEEDBACK_LOOP_ENABLE_EXT)
                && !flags.contains(Flags::DEPTH_STENCIL_ATTACHMENT_FEEDBACK_LOOP_EXT)
        };
        self.with_libraries().into_iter().all(allows)
    }
}
