//! Creation feedback, in which the driver tells how long each pipeline of a call took, and whether
//! it was in the program's cache.

use super::{Compiled, PipelineInfo, pipeline_binaries};
use ash::vk::{self, PipelineCreationFeedbackFlags as Flags};
use bumpalo::Bump;

/// What the layer knows of a call that creates pipelines, without any feedback.
#[derive(Clone, Copy)]
pub struct Call {
    pub count: u32,
    /// The program has passed a `VkPipelineCache`.
    pub has_cache: bool,
}

impl Call {
    /// A call that makes one pipeline without a cache has nothing to learn from the driver.
    pub fn needs_feedback(self) -> bool {
        self.count > 1 || self.has_cache
    }
}

/// Adds a request for feedback, unless the program has its own.
///
/// # Safety
/// The info is valid, and is used only while the arena lasts. The device has creation feedback.
pub unsafe fn ask_for(info: &mut impl PipelineInfo, arena: &Bump) {
    // SAFETY: the caller's info is valid.
    let mut chain = unsafe { info.chain() };
    // SAFETY: the caller's info is valid.
    let has_binaries = unsafe { pipeline_binaries::are_involved(info) };
    if has_binaries
        || chain
            .find::<vk::PipelineCreationFeedbackCreateInfo>()
            .is_some()
    {
        return;
    }
    // The count of stages stays 0. With any other, RADV also writes an entry for each stage of each
    // linked library, and Turnip follows a `pStages` that may be garbage. Drivers from before 0 was
    // allowed write an entry for each stage anyway, so there is room for those.
    let stages = arena
        .alloc_slice_fill_default(info.most_stages() as usize)
        .as_mut_ptr();
    let whole = std::ptr::from_mut(arena.alloc(vk::PipelineCreationFeedback::default()));
    // Adding a node in front copies none, so it cannot fail.
    let _ = chain.edit_or_add(
        arena,
        |node: &mut vk::PipelineCreationFeedbackCreateInfo| {
            node.p_pipeline_creation_feedback = whole;
            node.p_pipeline_stage_creation_feedbacks = stages;
        },
    );
    info.set_next(chain.head());
}

/// Returns what is known of each pipeline's creation, after a call that took `call_ns`.
///
/// # Safety
/// The infos are valid, and the driver is done with them.
pub unsafe fn read<I: PipelineInfo>(call: Call, call_ns: u64, infos: &[I]) -> Vec<Compiled> {
    // SAFETY: the caller's infos are valid.
    let places = Vec::from_iter(infos.iter().map(|info| unsafe { place_of_feedback(info) }));
    let mut sorted = places.clone();
    sorted.sort_unstable();
    // A program that copies one info for all its pipelines may leave them all with one structure.
    let is_shared =
        |place| sorted.get(sorted.partition_point(|&it| it < place) + 1) == Some(&place);
    let compiled = |place: *const vk::PipelineCreationFeedback| {
        // SAFETY: the pointer is null or valid
        // (VUID-VkPipelineCreationFeedbackCreateInfo-pPipelineCreationFeedback-parameter).
        let feedback = unsafe { place.as_ref() }
            .filter(|it| it.flags.contains(Flags::VALID) && !is_shared(place));
        Compiled {
            ns: match call.count {
                1 => Some(call_ns),
                _ => feedback.map(|it| it.duration).filter(|&ns| ns > 0),
            },
            cache_hit: feedback
                .filter(|_| call.has_cache)
                .map(|it| it.flags.contains(Flags::APPLICATION_PIPELINE_CACHE_HIT)),
            ..Compiled::default()
        }
    };
    places.into_iter().map(compiled).collect()
}

/// Returns null if there is none to trust. RADV writes no feedback for a pipeline from binaries, so
/// the program's own structure then holds whatever it held before.
///
/// # Safety
/// The info is valid.
unsafe fn place_of_feedback(info: &impl PipelineInfo) -> *const vk::PipelineCreationFeedback {
    // SAFETY: the caller's info is valid.
    let chain = unsafe { info.chain() };
    chain
        .find::<vk::PipelineCreationFeedbackCreateInfo>()
        .filter(|_| pipeline_binaries::handles(chain).is_empty())
        .map_or(std::ptr::null(), |it| it.p_pipeline_creation_feedback)
}
