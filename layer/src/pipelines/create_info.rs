//! Reads the create infos of each kind of pipeline.

use super::Known;
use super::graphics_state::GraphicsState;
use super::{Module, Parts, Stage};
use crate::chain::Chain;
use crate::raw;
use crate::raw::Pointer;
use ash::vk::{self, GraphicsPipelineLibraryFlagsEXT as Subsets};
use bumpalo::Bump;

pub trait PipelineInfo {
    /// # Safety
    /// The info is valid.
    unsafe fn parts(&self, known: Known<'_>) -> Parts;
}

/// The kinds for which the layer asks the driver for its shader statistics.
pub trait RasterOrComputeInfo: PipelineInfo + Copy {
    /// # Safety
    /// The info is valid.
    unsafe fn capturing_statistics(self, arena: &Bump) -> Option<Self>;
}

macro_rules! can_capture_statistics {
    ($($info:ident),*) => {$(
        impl RasterOrComputeInfo for vk::$info<'_> {
            unsafe fn capturing_statistics(mut self, arena: &Bump) -> Option<Self> {
                // SAFETY: the caller's info is valid, and so is its chain.
                let mut chain = unsafe { Chain::new(self.p_next) };
                // The create info must be the one that the binaries were made with.
                if !binaries(chain).is_empty() {
                    return None;
                }
                let flag = vk::PipelineCreateFlags2KHR::CAPTURE_STATISTICS;
                chain.edit(arena, |wide: &mut vk::PipelineCreateFlags2CreateInfoKHR| wide.flags |= flag).ok()?;
                self.flags |= vk::PipelineCreateFlags::CAPTURE_STATISTICS_KHR;
                self.p_next = chain.head();
                Some(self)
            }
        }
    )*};
}
can_capture_statistics!(GraphicsPipelineCreateInfo, ComputePipelineCreateInfo);

fn is_library(flags: vk::PipelineCreateFlags, chain: Chain<'_>) -> bool {
    let wide = chain.find::<vk::PipelineCreateFlags2CreateInfoKHR>();
    wide.map_or(
        flags.contains(vk::PipelineCreateFlags::LIBRARY_KHR),
        |wide| wide.flags.contains(vk::PipelineCreateFlags2KHR::LIBRARY),
    )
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
                .map(|code| Module::from_info(code).into())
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
        Stage::new(
            info.stage,
            &module,
            raw::bytes(info.p_name),
            info.p_specialization_info,
        )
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
    unsafe fn parts(&self, known: Known<'_>) -> Parts {
        // SAFETY: the caller's info is valid, and so are its chain and its stage
        // (VUID-VkComputePipelineCreateInfo-stage-parameter).
        let stages = vec![unsafe { stage(known, self.p_next, &self.stage) }];
        Parts {
            stages,
            ..Parts::default()
        }
    }
}

impl PipelineInfo for vk::RayTracingPipelineCreateInfoKHR<'_> {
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
    unsafe fn parts(&self, known: Known<'_>) -> Parts {
        // SAFETY: the caller's valid info has that many stages
        // (VUID-VkRayTracingPipelineCreateInfoNV-pStages-parameter).
        let stages = unsafe {
            raw::slice(self.p_stages, self.stage_count)
                .iter()
                .map(|info| stage(known, self.p_next, info))
                .collect()
        };
        Parts {
            stages,
            ..Parts::default()
        }
    }
}

impl PipelineInfo for vk::GraphicsPipelineCreateInfo<'_> {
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
