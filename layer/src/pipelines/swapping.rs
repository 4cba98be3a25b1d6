//! Edits a create info so that it has the shaders of `--replace`.

use super::{Known, Parts, RasterOrComputeInfo, pipeline_binaries};
use crate::chain::{Chain, UnknownNode};
use crate::driver::Calls;
use ash::vk;
use bumpalo::Bump;

/// The modules that the layer has made for one call. They go when this is dropped.
pub struct NewModules<'a> {
    calls: &'a Calls,
    handles: Vec<vk::ShaderModule>,
}

impl<'a> NewModules<'a> {
    pub fn new(calls: &'a Calls) -> Self {
        Self {
            calls,
            handles: Vec::new(),
        }
    }

    /// Returns what the pipeline is then made of.
    ///
    /// # Safety
    /// The info is valid, and is used only while this and the arena last.
    pub unsafe fn swap_into<I: RasterOrComputeInfo>(
        &mut self,
        info: &mut I,
        known: Known<'_>,
        arena: &Bump,
    ) -> Parts {
        // SAFETY: the caller's info is valid.
        let mut parts = unsafe { info.parts(known) };
        // SAFETY: the caller's info is valid.
        let linked = unsafe { info.linked_stages(known) };
        // The program would store the new shader under the old one's key, and use it for ever.
        // SAFETY: the caller's info is valid.
        let obstacle = unsafe { pipeline_binaries::are_involved(info) }
            .then_some("the program makes it from a pipeline binary, or stores it as one");
        let replacements = &known.pipelines.replacements;
        for swap in replacements.swaps_for(&parts, linked, obstacle) {
            // SAFETY: the parts have stages after the linked ones only if the info's own are in
            // use, and have them in the same order. The stage's chain is valid as the info is.
            let (stage, chain) = unsafe {
                let stage = info.stage_to_edit(swap.stage - linked, arena);
                let chain = Chain::new(stage.p_next);
                (stage, chain)
            };
            let Ok(chain) = without_code(chain, arena) else {
                replacements.note_failed(
                    &swap,
                    "the stage has a structure that Tickline does not know",
                );
                continue;
            };
            // SAFETY: the device is live. The code has the form of a module, and that it is valid
            // is the user's promise.
            let made = unsafe {
                self.calls.core.create_shader_module(
                    &vk::ShaderModuleCreateInfo::default().code(&swap.shader.code),
                    None,
                )
            };
            let Ok(module) = made else {
                replacements.note_failed(&swap, "the driver did not take the module");
                continue;
            };
            self.handles.push(module);
            stage.p_name = arena
                .alloc_slice_copy(&[swap.entry_point, &[0]].concat())
                .as_ptr()
                .cast();
            (stage.module, stage.p_next) = (module, chain.head());
            parts.stages[swap.stage].replace(swap.shader.module.clone(), swap.entry_point);
            replacements.note_done(&swap);
        }
        parts
    }
}

/// A stage's chain may hold its code or an identifier of that, and nodes that speak of either.
fn without_code<'a>(mut chain: Chain<'a>, arena: &'a Bump) -> Result<Chain<'a>, UnknownNode> {
    chain.remove::<vk::ShaderModuleCreateInfo>(arena)?;
    chain.remove::<vk::PipelineShaderStageModuleIdentifierCreateInfoEXT>(arena)?;
    chain.remove::<vk::ShaderModuleValidationCacheCreateInfoEXT>(arena)?;
    chain.remove::<vk::DebugUtilsObjectNameInfoEXT>(arena)?;
    Ok(chain)
}

impl Drop for NewModules<'_> {
    fn drop(&mut self) {
        for &module in &self.handles {
            // SAFETY: the layer made it on this device, and a pipeline needs no module once it is
            // made.
            unsafe { self.calls.core.destroy_shader_module(module, None) };
        }
    }
}
