//! Records the layer's command buffers for the cuts of one batch.

use super::Execution;
use super::own_buffers::Need;
use super::plan::Plan;
use crate::device::{Family, Timing};
use crate::queries::{Lane, QueryKind, Readback, ReadbackCursor, Slice, Slot, SlotAllocator, Slots};
use ash::vk;
use std::sync::Arc;
use tickline_capture::model::Reason;

/// A command buffer of the layer's, and how many of the program's come before it.
pub type Insert = (usize, vk::CommandBuffer);

/// What measuring a batch takes, apart from command buffers.
#[derive(Default)]
pub struct Resources {
    pub brackets: Option<Slots>,
    pub results: Option<Slice>,
    /// Two for each bracket.
    bracket_stamps: Vec<Slot>,
}

impl Resources {
    /// Whatever cannot be had is taken out of the plan.
    pub fn reserve(plan: &mut Plan, family: &Arc<Family>, readback: &Readback, cursor: &mut ReadbackCursor) -> Self {
        let mut resources = Self::default();
        if plan.has_brackets() {
            let mut allocator = SlotAllocator::new(family.clone());
            let stamps = 0..2 * plan.groups.iter().filter(|group| group.is_bracketed).count();
            match stamps.map(|_| allocator.take(Lane::new(QueryKind::Timestamp, 1), 1)).collect() {
                Some(stamps) => (resources.bracket_stamps, resources.brackets) = (stamps, Some(allocator.seal())),
                None => plan.groups.iter_mut().for_each(|group| group.is_bracketed = false),
            }
        }
        let words = plan.words() + resources.bracket_stamps.len();
        if words > 0 && family.timing == Timing::Full {
            resources.results = readback.slice(cursor, words);
            if resources.results.is_none() {
                plan.stop_measuring(Reason::NoReadbackMemory);
                return Self::default();
            }
        }
        resources
    }

    pub fn need(&self) -> Need {
        if self.results.is_some() || self.brackets.is_some() { Need::Measuring } else { Need::ResetOnly }
    }
}

/// `begin` supplies a command buffer that is recording. Returns `None` if it fails, or if the driver fails to end one.
///
/// # Safety
/// The plan is that of a batch about to be submitted on a queue of `family`.
pub unsafe fn record(
    plan: &Plan,
    resources: &Resources,
    family: &Family,
    mut begin: impl FnMut() -> Option<vk::CommandBuffer>,
) -> Option<Vec<Insert>> {
    let host_reads = family.timing == Timing::BracketsOnly;
    let mut stamps = resources.bracket_stamps.iter().copied();
    let mut next_word = resources.results.as_ref().map_or(0, |results| results.first_word);
    let mut segment: &[Execution] = &[];
    let mut inserts = Vec::new();

    for cut in 0..=plan.groups.len() {
        let (before, after) = (cut.checked_sub(1).map(|index| &plan.groups[index]), plan.groups.get(cut));
        let closes = before.is_some_and(|group| group.is_bracketed);
        let opens = after.is_some_and(|group| group.is_bracketed);
        let ends_segment = after.is_none_or(|group| group.starts_segment);
        let copy = resources.results.as_ref().filter(|_| ends_segment && before.is_some());
        let finished = segment;
        if ends_segment && after.is_some() {
            segment = &plan.executions[plan.segment(cut)];
        }
        let resets =
            after.is_some() && ends_segment && segment.iter().any(|execution| execution.recording.tree.needs_reset);
        let brackets_to_reset = resources.brackets.as_ref().filter(|_| before.is_none());
        if !(closes || opens || resets || copy.is_some() || (brackets_to_reset.is_some() && !host_reads)) {
            // SAFETY: the slots are fresh from the store, so the GPU has finished with them.
            brackets_to_reset.inspect(|slots| unsafe { slots.reset_from_host() });
            continue;
        }

        let buffer = begin()?;
        // SAFETY: the buffer is recording, and the plan puts it where no pass is suspended. Only a `Full` family has
        // queries in its recordings or results to copy. What is copied here runs earlier in this batch.
        unsafe {
            if closes {
                family.write_stamp(buffer, stamps.next()?, None);
            }
            if let Some(results) = copy {
                next_word = record_copies(buffer, family, finished, results.buffer(), next_word);
                if after.is_none() {
                    resources
                        .brackets
                        .as_ref()
                        .inspect(|slots| slots.record_copy(buffer, results.buffer(), next_word, false));
                    family.host_barrier(buffer);
                }
            }
            match brackets_to_reset {
                Some(slots) if host_reads => slots.reset_from_host(),
                Some(slots) => slots.record_reset(buffer),
                None => {}
            }
            for execution in segment.iter().filter(|_| resets) {
                execution.recording.for_each_in_tree(&mut |recording| recording.slots.record_reset(buffer));
            }
            if opens {
                family.write_stamp(buffer, stamps.next()?, None);
            }
            family.calls.core.end_command_buffer(buffer).ok()?;
        }
        inserts.push((after.map_or(plan.length, |group| group.position), buffer));
    }
    Some(inserts)
}

/// Returns the word after the last result.
unsafe fn record_copies(
    buffer: vk::CommandBuffer,
    family: &Family,
    executions: &[Execution],
    to: vk::Buffer,
    first_word: usize,
) -> usize {
    let measured =
        || executions.iter().filter(|execution| execution.is_copied_at_submit()).map(|execution| &execution.recording);
    let copy = |multiview| {
        let mut word = first_word;
        for recording in measured() {
            recording.for_each_in_tree(&mut |recording| {
                // SAFETY: as in `record`, whose slice has room for every measured execution.
                unsafe { recording.slots.record_copy(buffer, to, word, multiview) };
                word += recording.words;
            });
        }
        word
    };
    let end = copy(false);
    if measured().any(|recording| recording.tree.has_multiview_queries) {
        // A copy that does not wait is not ordered after the queries by itself.
        // SAFETY: as in `record`.
        unsafe {
            family.execution_barrier(buffer, vk::PipelineStageFlags::ALL_COMMANDS, vk::PipelineStageFlags::TRANSFER)
        };
        copy(true);
    }
    end
}
