//! A second compilation of one of the program's pipelines, which is never bound.

use crate::driver::Calls;
use crate::pipelines::{FLAGS_NOT_FOR_COPIES, Known, Parts, RasterOrComputeInfo};
use ash::vk::{self, GraphicsPipelineLibraryFlagsEXT as Subsets, PipelineCreateFlags2KHR as Flags};
use bumpalo::Bump;

/// The pipeline is destroyed when this is dropped.
pub struct PipelineCopy<'a> {
    calls: &'a Calls,
    handle: vk::Pipeline,
}

impl<'a> PipelineCopy<'a> {
    /// Compiles the shaders that the program's own call has compiled, with the flags in `capture`.
    /// Returns `None` if there are none, or if no valid info would do that.
    ///
    /// # Safety
    /// The info is valid, and has these parts. The device has `pipelineExecutableInfo`.
    pub unsafe fn of<I: RasterOrComputeInfo>(
        known: Known<'a>,
        mut info: I,
        parts: &Parts,
        capture: Flags,
    ) -> Option<Self> {
        let arena = Bump::new();
        // SAFETY: the caller's info is valid. Each edit keeps it so, and the arena outlives it.
        unsafe {
            let mut chain = info.chain();
            let mut flags = info.flags() & !FLAGS_NOT_FOR_COPIES | capture;
            // With this node, the driver would write the copy's data to the program's buffer.
            let has_buffer = chain
                .find::<vk::ComputePipelineIndirectBufferInfoNV>()
                .is_some();
            let libraries = chain.find::<vk::PipelineLibraryCreateInfoKHR>();
            let links = libraries.is_some_and(|it| it.library_count > 0);
            let subsets = (chain.find::<vk::GraphicsPipelineLibraryCreateInfoEXT>())
                .map_or(Subsets::empty(), |it| it.flags);
            let compiled_stages = if !links {
                &parts.stages[..]
            } else if flags.contains(Flags::LINK_TIME_OPTIMIZATION_EXT) {
                // With subsets of its own, it could capture only if its libraries did too
                // (VUID-VkGraphicsPipelineCreateInfo-flags-06645).
                subsets.is_empty().then_some(&parts.stages[..])?
            } else {
                // Fast linking takes the libraries' code as it is, so the copy is a library of the rest.
                let own = &parts.stages[info.linked_stages(known)..];
                chain
                    .remove::<vk::PipelineLibraryCreateInfoKHR>(&arena)
                    .ok()?;
                flags |= Flags::LIBRARY;
                (stand_alone(subsets) && !parts.discards).then_some(own)?
            };
            if has_buffer
                || compiled_stages.is_empty()
                || compiled_stages.iter().any(|it| it.is_precompiled)
            {
                return None;
            }
            chain
                .remove::<vk::PipelineCreationFeedbackCreateInfo>(&arena)
                .ok()?;
            info.set_next(chain.head());
            info.set_flags(flags, &arena).ok()?;
            Some(Self {
                calls: known.calls,
                handle: info.create(known.calls)?,
            })
        }
    }

    pub fn handle(&self) -> vk::Pipeline {
        self.handle
    }
}

/// Whether the state of those subsets is sure to be valid without the libraries. A library may be
/// the reason that a block of it is ignored, and then its pointer may be garbage.
fn stand_alone(subsets: Subsets) -> bool {
    let needs = |one, other| !subsets.contains(one) || subsets.contains(other);
    needs(
        Subsets::VERTEX_INPUT_INTERFACE,
        Subsets::PRE_RASTERIZATION_SHADERS,
    ) && needs(Subsets::FRAGMENT_SHADER, Subsets::FRAGMENT_OUTPUT_INTERFACE)
}

impl Drop for PipelineCopy<'_> {
    fn drop(&mut self) {
        // SAFETY: the layer made it on this device, and no command buffer has used it.
        unsafe { self.calls.core.destroy_pipeline(self.handle, None) };
    }
}
