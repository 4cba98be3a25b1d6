//! Reads the create infos of each kind of pipeline.

use super::graphics_state::GraphicsState;
use super::{Known, Module, Parts, Stage, pipeline_binaries};
use crate::chain::{Chain, UnknownNode};
use crate::driver::Calls;
use crate::privacy::given_name;
use crate::raw::{self, Pointer};
use ash::vk::{self, GraphicsPipelineLibraryFlagsEXT as Subsets, PipelineCreateFlags2KHR as Flags};
use bumpalo::Bump;

const MOST_GRAPHICS_STAGES: u32 = 8;

/// These would make a copy of a pipeline fail, refer to the other infos of the program's call, or be
/// stored.
pub const FLAGS_NOT_FOR_COPIES: Flags = Flags::from_raw(
    Flags::FAIL_ON_PIPELINE_COMPILE_REQUIRED.as_raw()
        | Flags::DERIVATIVE.as_raw()
        | pipeline_binaries::CAPTURE_DATA.as_raw(),
);

/// The members that the create infos of all kinds of pipeline have.
pub trait CommonMembers: Copy {
    fn next(&self) -> Pointer;
    fn set_next(&mut self, next: Pointer);
    fn narrow_flags(&self) -> vk::PipelineCreateFlags;
    fn set_narrow_flags(&mut self, flags: vk::PipelineCreateFlags);
}

macro_rules! common_members {
    ($($info:ident),*) => {$(
        impl CommonMembers for vk::$info<'_> {
            fn next(&self) -> Pointer {
                self.p_next
            }

            fn set_next(&mut self, next: Pointer) {
                self.p_next = next;
            }

            fn narrow_flags(&self) -> vk::PipelineCreateFlags {
                self.flags
            }

            fn set_narrow_flags(&mut self, flags: vk::PipelineCreateFlags) {
                self.flags = flags;
            }
        }
    )*};
}

common_members!(
    GraphicsPipelineCreateInfo,
    ComputePipelineCreateInfo,
    RayTracingPipelineCreateInfoKHR,
    RayTracingPipelineCreateInfoNV
);

/// The create info of any kind of pipeline.
///
/// # Safety
/// Each of the unsafe methods needs a valid info. One that has been edited is valid only while the
/// arena lasts.
pub trait PipelineInfo: CommonMembers {
    unsafe fn parts(&self, known: Known<'_>) -> Parts;

    /// The most stages that it can have of its own.
    fn most_stages(&self) -> u32;

    unsafe fn chain<'a>(&self) -> Chain<'a> {
        // SAFETY: a valid info has a valid chain.
        unsafe { Chain::new(self.next()) }
    }

    /// Returns the flags that are in effect. Those in the chain override the member.
    unsafe fn flags(&self) -> Flags {
        // SAFETY: the caller's info is valid.
        let wide = unsafe { self.chain() }.find::<vk::PipelineCreateFlags2CreateInfoKHR>();
        wide.map_or(Flags::from_raw(self.narrow_flags().as_raw().into()), |it| {
            it.flags
        })
    }

    /// Flags beyond the first 32 can be set only in an info that has the wide ones in its chain.
    unsafe fn set_flags(&mut self, flags: Flags, arena: &Bump) -> Result<(), UnknownNode> {
        // SAFETY: the caller's info is valid.
        let mut chain = unsafe { self.chain() };
        let set = |wide: &mut vk::PipelineCreateFlags2CreateInfoKHR| wide.flags = flags;
        if chain.edit(arena, set)? {
            self.set_next(chain.head());
        } else {
            self.set_narrow_flags(vk::PipelineCreateFlags::from_raw(flags.as_raw() as u32));
        }
        Ok(())
    }
}

/// The kinds of pipeline whose shaders the layer can replace, and can ask the driver about.
pub trait RasterOrComputeInfo: PipelineInfo {
    /// Returns a stage that is the layer's own copy.
    ///
    /// # Safety
    /// The info is valid, and uses a stage with that index.
    unsafe fn stage_to_edit<'a>(
        &'a mut self,
        index: usize,
        arena: &'a Bump,
    ) -> &'a mut vk::PipelineShaderStageCreateInfo<'a>;

    /// Makes a pipeline for the layer's own use, outside the program's cache.
    ///
    /// # Safety
    /// The info is valid on that device.
    unsafe fn create(self, calls: &Calls) -> Option<vk::Pipeline>;

    /// Counts the stages that come from libraries.
    ///
    /// # Safety
    /// The info is valid.
    unsafe fn linked_stages(&self, known: Known<'_>) -> usize {
        // SAFETY: the caller's info has a valid chain, and so a valid list of libraries if any.
        unsafe { linked(known, self.chain().find()).stages.len() }
    }
}

macro_rules! raster_or_compute_infos {
    ($($info:ident, $stages_to_edit:ident, $create:ident;)*) => {$(
        impl RasterOrComputeInfo for vk::$info<'_> {
            unsafe fn stage_to_edit<'a>(&'a mut self, index: usize, arena: &'a Bump) -> &'a mut vk::PipelineShaderStageCreateInfo<'a> {
                // SAFETY: the caller vouches for the info and the index. The pointer leads into
                // this info or into the arena, which are both borrowed for as long as the result.
                unsafe { &mut *$stages_to_edit(self, arena).add(index).cast() }
            }

            unsafe fn create(self, calls: &Calls) -> Option<vk::Pipeline> {
                // SAFETY: the caller's info is valid on this device.
                unsafe { calls.core.$create(vk::PipelineCache::null(), &[self], None) }.ok()?.pop()
            }
        }
    )*};
}

raster_or_compute_infos! {
    GraphicsPipelineCreateInfo, copied_stages, create_graphics_pipelines;
    ComputePipelineCreateInfo, only_stage, create_compute_pipelines;
}

/// # Safety
/// The info is valid, and uses its stages.
unsafe fn copied_stages<'a>(
    info: &mut vk::GraphicsPipelineCreateInfo<'a>,
    arena: &Bump,
) -> *mut vk::PipelineShaderStageCreateInfo<'a> {
    // SAFETY: the caller's info has that many stages.
    let stages = arena
        .alloc_slice_copy(unsafe { raw::slice(info.p_stages, info.stage_count) })
        .as_mut_ptr();
    info.p_stages = stages;
    stages
}

fn only_stage<'a>(
    info: &mut vk::ComputePipelineCreateInfo<'a>,
    _: &Bump,
) -> *mut vk::PipelineShaderStageCreateInfo<'a> {
    &raw mut info.stage
}

/// # Safety
/// `info` is a valid stage of the pipeline whose chain is `next`.
unsafe fn stage(
    known: Known<'_>,
    next: Pointer,
    info: &vk::PipelineShaderStageCreateInfo<'_>,
) -> Stage {
    let pipelines = known.pipelines;
    // SAFETY: callers pass a valid stage. Without a module, its chain has the code or an identifier
    // for it, unless the pipeline comes from binaries. Those make either ignored, so neither is read.
    unsafe {
        let chain = Chain::new(info.p_next);
        let binaries = pipeline_binaries::handles(Chain::new(next));
        let object = pipelines.modules.get(info.module);
        let identifier = chain
            .find::<vk::PipelineShaderStageModuleIdentifierCreateInfoEXT>()
            .filter(|it| it.identifier_size > 0);
        let module = match (
            object,
            chain.find::<vk::ShaderModuleCreateInfo>(),
            identifier,
        ) {
            (Some(module), ..) => module,
            (None, Some(code), _) if binaries.is_empty() => pipelines.module_of_info(code),
            (None, _, Some(it)) if binaries.is_empty() => {
                pipelines.module_by_identifier(raw::slice(it.p_identifier, it.identifier_size))
            }
            _ => Module::new(&pipeline_binaries::keys(known.calls, binaries)).into(),
        };
        let mut stage = Stage::new(
            info.stage,
            module,
            raw::bytes(info.p_name),
            info.p_specialization_info,
        )
        .with_subgroup_size_from(chain);
        stage.is_precompiled = !binaries.is_empty() || identifier.is_some();
        // A stage without a module object can be given its name here.
        stage.name = chain
            .find::<vk::DebugUtilsObjectNameInfoEXT>()
            .map(|info| given_name(pipelines.settings, raw::name(info.p_object_name)))
            .filter(|name| !name.is_empty());
        stage
    }
}

/// # Safety
/// The list is valid.
unsafe fn linked(
    known: Known<'_>,
    libraries: Option<&vk::PipelineLibraryCreateInfoKHR<'_>>,
) -> Parts {
    let mut parts = Parts::default();
    // SAFETY: the caller's valid list has that many libraries
    // (VUID-VkPipelineLibraryCreateInfoKHR-pLibraries-parameter).
    for &library in libraries.map_or(&[][..], |list| unsafe {
        raw::slice(list.p_libraries, list.library_count)
    }) {
        known
            .pipelines
            .libraries
            .read(library, |library| parts.link(library));
    }
    parts
}

impl PipelineInfo for vk::ComputePipelineCreateInfo<'_> {
    fn most_stages(&self) -> u32 {
        1
    }

    unsafe fn parts(&self, known: Known<'_>) -> Parts {
        // SAFETY: the caller's info is valid, and so are its chain and its stage
        // (VUID-VkComputePipelineCreateInfo-stage-parameter).
        let stages = vec![unsafe { stage(known, self.p_next, &self.stage) }];
        Parts::of_stages(stages)
    }
}

impl PipelineInfo for vk::RayTracingPipelineCreateInfoKHR<'_> {
    fn most_stages(&self) -> u32 {
        self.stage_count
    }

    unsafe fn parts(&self, known: Known<'_>) -> Parts {
        // SAFETY: the caller's valid info has that many stages, and null or a valid list of
        // libraries (VUID-VkRayTracingPipelineCreateInfoKHR-pStages-parameter and
        // -pLibraryInfo-parameter).
        unsafe {
            let mut parts = linked(known, self.p_library_info.as_ref());
            parts.stages.extend(
                raw::slice(self.p_stages, self.stage_count)
                    .iter()
                    .map(|info| stage(known, self.p_next, info)),
            );
            Parts {
                is_library: self.flags().contains(Flags::LIBRARY),
                ..parts
            }
        }
    }
}

impl PipelineInfo for vk::RayTracingPipelineCreateInfoNV<'_> {
    fn most_stages(&self) -> u32 {
        self.stage_count
    }

    unsafe fn parts(&self, known: Known<'_>) -> Parts {
        // SAFETY: the caller's valid info has that many stages
        // (VUID-VkRayTracingPipelineCreateInfoNV-pStages-parameter).
        let stages = unsafe {
            raw::slice(self.p_stages, self.stage_count)
                .iter()
                .map(|info| stage(known, self.p_next, info))
                .collect()
        };
        Parts::of_stages(stages)
    }
}

impl PipelineInfo for vk::GraphicsPipelineCreateInfo<'_> {
    fn most_stages(&self) -> u32 {
        // The count may be garbage in a library without shaders.
        MOST_GRAPHICS_STAGES
    }

    unsafe fn parts(&self, known: Known<'_>) -> Parts {
        // SAFETY: the caller's info and its chain are valid. The stages and each block of state are
        // read only for subsets that this info defines, since the others may be garbage
        // (VUID-VkGraphicsPipelineCreateInfo-flags-06640).
        unsafe {
            let chain = Chain::new(self.p_next);

            let mut parts = Parts {
                is_library: self.flags().contains(Flags::LIBRARY),
                ..linked(known, chain.find())
            };
            let subsets = own_subsets(self);
            let has_fragment_stage = subsets.contains(Subsets::FRAGMENT_SHADER) && !parts.discards;
            if subsets.contains(Subsets::PRE_RASTERIZATION_SHADERS) || has_fragment_stage {
                parts.stages.extend(
                    raw::slice(self.p_stages, self.stage_count)
                        .iter()
                        .map(|info| stage(known, self.p_next, info)),
                );
            }
            GraphicsState::new(self, known).hash_into(&mut parts);
            parts
        }
    }
}

/// Returns the subsets of state that an info defines by itself, and not through libraries.
///
/// # Safety
/// The info is valid.
pub(super) unsafe fn own_subsets(info: &vk::GraphicsPipelineCreateInfo<'_>) -> Subsets {
    // SAFETY: the caller's info is valid.
    let (chain, flags) = unsafe { (info.chain(), info.flags()) };
    let links = chain
        .find::<vk::PipelineLibraryCreateInfoKHR>()
        .is_some_and(|list| list.library_count > 0);
    match chain.find::<vk::GraphicsPipelineLibraryCreateInfoEXT>() {
        Some(library) => library.flags,
        None if flags.contains(Flags::LIBRARY) || links => Subsets::empty(),
        None => Subsets::from_raw(0b1111),
    }
}
