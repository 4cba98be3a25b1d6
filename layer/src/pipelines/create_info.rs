//! Reads the create infos of each kind of pipeline.

use super::Known;
use super::graphics_state::GraphicsState;
use super::{Module, Parts, Stage};
use crate::chain::Chain;
use crate::privacy::given_name;
use crate::raw;
use crate::raw::Pointer;
use ash::vk::{self, GraphicsPipelineLibraryFlagsEXT as Subsets};
use bumpalo::Bump;

const MOST_STAGES: u32 = 8;

pub trait PipelineInfo {
    fn next(&self) -> Pointer;

    /// Returns whether the pipeline was in the program's cache, if the driver has told.
    ///
    /// # Safety
    /// The info is valid, and the driver has made a pipeline of it.
    unsafe fn cache_hit(&self) -> Option<bool> {
        use vk::PipelineCreationFeedbackFlags as Flags;
        // SAFETY: the chain is valid, and the driver has filled in the structure that this node
        // points to
        // (VUID-VkPipelineCreationFeedbackCreateInfo-pPipelineCreationFeedback-parameter).
        let flags = unsafe {
            let node = Chain::new(self.next()).find::<vk::PipelineCreationFeedbackCreateInfo>()?;
            node.p_pipeline_creation_feedback.as_ref()?.flags
        };
        (flags.contains(Flags::VALID))
            .then(|| flags.contains(Flags::APPLICATION_PIPELINE_CACHE_HIT))
    }

    /// # Safety
    /// The info is valid.
    unsafe fn parts(&self, known: Known<'_>) -> Parts;
}

/// What the layer asks the driver to tell of a pipeline, beyond what the program does.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Wanted {
    pub feedback: bool,
    pub statistics: bool,
    /// This needs the statistics too.
    pub listings: bool,
}

/// The kinds whose create infos the layer edits, to learn more from the driver.
pub trait RasterOrComputeInfo: PipelineInfo + Copy {
    /// Returns the edited copy, and the part of what was wanted that it asks for.
    ///
    /// # Safety
    /// The info is valid, and the device has what it takes for all that is wanted.
    unsafe fn asking_for(self, wanted: Wanted, arena: &Bump) -> (Self, Wanted);

    /// Returns a stage that is the layer's own copy.
    ///
    /// # Safety
    /// The info is valid, and uses a stage with that index.
    unsafe fn stage_to_edit<'a>(
        &'a mut self,
        index: usize,
        arena: &'a Bump,
    ) -> &'a mut vk::PipelineShaderStageCreateInfo<'a>;

    /// Counts the stages that come from libraries.
    ///
    /// # Safety
    /// The info is valid.
    unsafe fn linked_stages(&self, known: Known<'_>) -> usize {
        // SAFETY: the caller's info has a valid chain, and so a valid list of libraries if any.
        unsafe { linked(known, Chain::new(self.next()).find()).stages.len() }
    }
}

macro_rules! can_ask_for_more {
    ($($info:ident, |$own:ident| $stage_count:expr, $stages_to_edit:ident;)*) => {$(
        impl RasterOrComputeInfo for vk::$info<'_> {
            unsafe fn asking_for(mut self, wanted: Wanted, arena: &Bump) -> (Self, Wanted) {
                // SAFETY: the caller's info is valid, and so is its chain.
                let mut chain = unsafe { Chain::new(self.p_next) };
                let $own = &self;
                let asked = ask_for(wanted, $stage_count, &mut self.flags, &mut chain, arena);
                self.p_next = chain.head();
                (self, asked)
            }

            unsafe fn stage_to_edit<'a>(&'a mut self, index: usize, arena: &'a Bump) -> &'a mut vk::PipelineShaderStageCreateInfo<'a> {
                // SAFETY: the caller vouches for the info and the index. The pointer leads into
                // this info or into the arena, which are both borrowed for as long as the result.
                unsafe { &mut *$stages_to_edit(self, arena).add(index).cast() }
            }
        }
    )*};
}

can_ask_for_more! {
    GraphicsPipelineCreateInfo, |info| info.stage_count, copied_stages;
    ComputePipelineCreateInfo, |_info| 1, only_stage;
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

fn ask_for<'a>(
    mut wanted: Wanted,
    stage_count: u32,
    flags: &mut vk::PipelineCreateFlags,
    chain: &mut Chain<'a>,
    arena: &'a Bump,
) -> Wanted {
    // The create info must be the one that the binaries were made with.
    if !binaries(*chain).is_empty() {
        return Wanted::default();
    }
    if wanted.statistics {
        let mut more = vk::PipelineCreateFlags::CAPTURE_STATISTICS_KHR;
        if wanted.listings {
            more |= vk::PipelineCreateFlags::CAPTURE_INTERNAL_REPRESENTATIONS_KHR;
        }
        let more_wide = vk::PipelineCreateFlags2KHR::from_raw(more.as_raw().into());
        let add = |wide: &mut vk::PipelineCreateFlags2CreateInfoKHR| wide.flags |= more_wide;
        match chain.edit(arena, add) {
            Ok(_) => *flags |= more,
            Err(_) => (wanted.statistics, wanted.listings) = (false, false),
        }
    }
    if wanted.feedback
        && chain
            .find::<vk::PipelineCreationFeedbackCreateInfo>()
            .is_none()
    {
        // Older drivers fill in an entry for each stage, whatever count they are given. A count
        // that no graphics pipeline can have is the garbage of a library without shaders.
        let stage_count = if stage_count <= MOST_STAGES {
            stage_count
        } else {
            0
        };
        let feedbacks: *mut vk::PipelineCreationFeedback = arena
            .alloc_slice_fill_default(1 + stage_count as usize)
            .as_mut_ptr();
        // Adding a node in front copies none, so it cannot fail.
        let _ = chain.edit_or_add(
            arena,
            |node: &mut vk::PipelineCreationFeedbackCreateInfo| {
                node.p_pipeline_creation_feedback = feedbacks;
                node.pipeline_stage_creation_feedback_count = stage_count;
                node.p_pipeline_stage_creation_feedbacks = feedbacks.wrapping_add(1);
            },
        );
    }
    wanted
}

fn is_library(flags: vk::PipelineCreateFlags, chain: Chain<'_>) -> bool {
    let wide = chain.find::<vk::PipelineCreateFlags2CreateInfoKHR>();
    wide.map_or(
        flags.contains(vk::PipelineCreateFlags::LIBRARY_KHR),
        |wide| wide.flags.contains(vk::PipelineCreateFlags2KHR::LIBRARY),
    )
}

/// Whether the pipeline is made from binaries, or is to be stored as such.
pub fn uses_binaries(chain: Chain<'_>) -> bool {
    const CAPTURE_DATA: vk::PipelineCreateFlags2KHR =
        vk::PipelineCreateFlags2KHR::from_raw(1 << 31);
    let wide = chain.find::<vk::PipelineCreateFlags2CreateInfoKHR>();
    !binaries(chain).is_empty() || wide.is_some_and(|wide| wide.flags.contains(CAPTURE_DATA))
}

/// The handles in `VkPipelineBinaryInfoKHR`, which is newer than `ash`.
fn binaries(chain: Chain<'_>) -> &[u64] {
    #[repr(C)]
    struct BinaryInfo(vk::BaseInStructure<'static>, u32, *const u64);
    const STRUCTURE_TYPE: i32 = 1_000_483_002;
    let node = chain
        .nodes()
        .find(|(structure_type, _)| structure_type.as_raw() == STRUCTURE_TYPE);
    // SAFETY: in a valid chain, a node of that type is that structure, with a valid array.
    node.map_or(&[], |(_, node)| unsafe {
        let &BinaryInfo(_, count, handles) = &*node.cast();
        raw::slice(handles, count)
    })
}

/// # Safety
/// `info` is a valid stage of the pipeline whose chain is `next`.
unsafe fn stage(
    known: Known<'_>,
    next: Pointer,
    info: &vk::PipelineShaderStageCreateInfo<'_>,
) -> Stage {
    // SAFETY: callers pass a valid stage. Without a module, its chain has the code or an identifier
    // for it.
    unsafe {
        // Binaries make the stage's code ignored. Their handles keep such pipelines apart, within
        // this run at least.
        let binaries = binaries(Chain::new(next));
        let chain = Chain::new(if binaries.is_empty() {
            info.p_next
        } else {
            std::ptr::null()
        });
        let inline = || {
            chain
                .find::<vk::ShaderModuleCreateInfo>()
                .map(|code| known.pipelines.module_of_info(code))
        };
        let identified = || {
            let identifier =
                chain.find::<vk::PipelineShaderStageModuleIdentifierCreateInfoEXT>()?;
            Some(known.pipelines.module_by_identifier(raw::slice(
                identifier.p_identifier,
                identifier.identifier_size,
            )))
        };
        let module = known
            .pipelines
            .modules
            .get(info.module)
            .or_else(inline)
            .or_else(identified);
        let module = module.unwrap_or_else(|| Module::new(bytemuck::cast_slice(binaries)).into());
        let (entry_point, constants) = (raw::bytes(info.p_name), info.p_specialization_info);
        let mut stage = Stage::new(info.stage, module, entry_point, constants);
        // A stage without a module object can be given its name here.
        stage.name = chain
            .find::<vk::DebugUtilsObjectNameInfoEXT>()
            .map(|info| given_name(known.pipelines.settings, raw::name(info.p_object_name)))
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
    fn next(&self) -> Pointer {
        self.p_next
    }

    unsafe fn parts(&self, known: Known<'_>) -> Parts {
        // SAFETY: the caller's info is valid, and so are its chain and its stage
        // (VUID-VkComputePipelineCreateInfo-stage-parameter).
        let stages = vec![unsafe { stage(known, self.p_next, &self.stage) }];
        Parts::of_stages(stages)
    }
}

impl PipelineInfo for vk::RayTracingPipelineCreateInfoKHR<'_> {
    fn next(&self) -> Pointer {
        self.p_next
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
                is_library: is_library(self.flags, Chain::new(self.p_next)),
                ..parts
            }
        }
    }
}

impl PipelineInfo for vk::RayTracingPipelineCreateInfoNV<'_> {
    fn next(&self) -> Pointer {
        self.p_next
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
    fn next(&self) -> Pointer {
        self.p_next
    }

    unsafe fn parts(&self, known: Known<'_>) -> Parts {
        // SAFETY: the caller's info and its chain are valid. The stages and each block of state are
        // read only for subsets that this info defines, since the others may be garbage
        // (VUID-VkGraphicsPipelineCreateInfo-flags-06640).
        unsafe {
            let chain = Chain::new(self.p_next);
            let libraries = chain
                .find::<vk::PipelineLibraryCreateInfoKHR>()
                .filter(|list| list.library_count > 0);
            let mut parts = Parts {
                is_library: is_library(self.flags, chain),
                ..linked(known, libraries)
            };
            let subsets = match chain.find::<vk::GraphicsPipelineLibraryCreateInfoEXT>() {
                Some(library) => library.flags,
                None if parts.is_library || libraries.is_some() => Subsets::empty(),
                None => Subsets::from_raw(0b1111),
            };
            let has_fragment_stage = subsets.contains(Subsets::FRAGMENT_SHADER) && !parts.discards;
            if subsets.contains(Subsets::PRE_RASTERIZATION_SHADERS) || has_fragment_stage {
                parts.stages.extend(
                    raw::slice(self.p_stages, self.stage_count)
                        .iter()
                        .map(|info| stage(known, self.p_next, info)),
                );
            }
            GraphicsState::new(self, subsets, known).hash_into(&mut parts);
            parts
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// This is `VkPipelineBinaryInfoKHR`, which no driver of the tests has.
    #[repr(C)]
    struct BinaryInfo(i32, Pointer, u32, *const u64);

    fn binary_info(handles: &[u64]) -> BinaryInfo {
        let count = handles.len() as u32;
        BinaryInfo(1_000_483_002, std::ptr::null(), count, handles.as_ptr())
    }

    fn chain_of<T>(node: &T) -> Chain<'_> {
        // SAFETY: each test passes a structure that starts as a node does, and has no next one.
        unsafe { Chain::new(std::ptr::from_ref(node).cast()) }
    }

    #[test]
    fn binaries_are_noticed_when_they_are_read_or_to_be_stored() {
        let flags = |bits| {
            vk::PipelineCreateFlags2CreateInfoKHR::default()
                .flags(vk::PipelineCreateFlags2KHR::from_raw(bits))
        };
        assert_eq!(binaries(chain_of(&binary_info(&[7, 9]))), [7, 9]);
        assert!(uses_binaries(chain_of(&binary_info(&[7]))));
        assert!(!uses_binaries(chain_of(&binary_info(&[]))));
        assert!(uses_binaries(chain_of(&flags(0x8000_0000))));
        assert!(!uses_binaries(chain_of(&flags(0x800))));
    }

    #[test]
    fn a_pipeline_from_binaries_is_asked_for_nothing_more() {
        let wanted = Wanted {
            feedback: true,
            statistics: true,
            listings: true,
        };
        for (handles, is_edited) in [(&[7][..], false), (&[], true)] {
            let (node, arena) = (binary_info(handles), Bump::new());
            let (mut chain, mut flags) = (chain_of(&node), vk::PipelineCreateFlags::empty());
            let head = chain.head();
            let asked = ask_for(wanted, 1, &mut flags, &mut chain, &arena);
            assert_eq!(
                [asked == wanted, !flags.is_empty(), chain.head() != head],
                [is_edited; 3]
            );
        }
    }
}
