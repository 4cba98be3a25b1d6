//! One finished recording of a command buffer.

use super::step::Step;
use crate::pipelines::ShaderSet;
use crate::queries::{Slice, Slots};
use crate::session::BareBuffer;
use once_cell::sync::OnceCell;
use parking_lot::Mutex;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64};
use xxhash_rust::xxh3::xxh3_128_with_seed;

/// What a recording's first action says of the state that it starts in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Entry {
    NoAction,
    Fresh,
    Resumes,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    /// It has no action, so a pass is suspended after it if one was before it.
    Unchanged,
    Closed,
    Suspended,
}

/// The program may reset or free a command buffer the moment that it has run, so submissions share this instead. Its
/// queries go back to their store when the last of them lets go.
pub struct Recording {
    pub steps: Vec<Step>,
    /// Names and details.
    pub bytes: Vec<u8>,
    pub shader_sets: Vec<ShaderSet>,
    /// One for each `EXECUTE` step.
    pub secondaries: Vec<Arc<Recording>>,
    pub slots: Slots,
    /// Of readback memory, for its own slots.
    pub words: usize,
    /// Where it copies its results by itself, if it does.
    pub own_results: Option<Slice>,
    pub entry: Entry,
    pub exit: Exit,
    /// It has work but no timestamps, so whoever runs it should time it from outside.
    pub wants_bracket: bool,
    /// It leaves the queue's stack of labels otherwise than it found it.
    pub changes_labels: bool,
    /// With all its secondaries.
    pub tree: TreeTotals,

    /// Set by `submit`.
    pub was_alone: AtomicBool,
    /// For `submit` to let go of.
    pub bare: Mutex<Option<BareBuffer>>,
    /// The latest group of command buffers that it was seen in. For `submit`.
    pub latest_group: AtomicU64,
    /// The queue and the progress value of its latest submission. For `submit`.
    pub latest_run: AtomicU64,
    pub(super) hash: OnceCell<u128>,
}

#[derive(Clone, Copy, Default)]
pub struct TreeTotals {
    pub has_queries: bool,
    pub has_multiview_queries: bool,
    /// These two are what is left for `submit` to do.
    pub needs_reset: bool,
    pub words: usize,
    pub steps: usize,
    pub depth: usize,
}

impl Recording {
    /// Visits it and then its secondaries. Their results lie in readback memory in the same order.
    pub fn for_each_in_tree(&self, visit: &mut impl FnMut(&Self)) {
        visit(self);
        self.secondaries.iter().for_each(|secondary| secondary.for_each_in_tree(visit));
    }

    pub fn has_work(&self) -> bool {
        self.entry != Entry::NoAction
    }

    /// The name of a label or a pass.
    pub fn name(&self, step: &Step) -> &[u8] {
        &self.bytes[step.arguments[0] as usize..][..step.arguments[1] as usize]
    }

    pub fn detail(&self, step: &Step) -> Option<&[u8]> {
        let (length, rest) = self.bytes.get((step.detail as usize).checked_sub(1)?..)?.split_first_chunk()?;
        rest.get(..u32::from_ne_bytes(*length) as usize)
    }

    /// Equal for recordings of the same shape. Computed on the collector's thread, once.
    pub fn hash(&self) -> u128 {
        *self.hash.get_or_init(|| {
            let rest = [&self.bytes[..], bytemuck::cast_slice(&self.shader_sets)];
            let seed = rest.into_iter().fold(0, |seed, bytes| xxh3_128_with_seed(bytes, seed) as u64);
            xxh3_128_with_seed(bytemuck::cast_slice(&self.steps), seed)
        })
    }
}

impl Drop for Recording {
    fn drop(&mut self) {
        self.slots.family.steps.give_back(std::mem::take(&mut self.steps));
    }
}
