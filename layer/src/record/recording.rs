//! One finished recording of a command buffer.

use super::Family;
use super::history::Origin;
use super::log::Log;
use super::pass::{Entry, Exit};
use super::step::Step;
use crate::driver::ResultPath;
use crate::lock::{Mutex, rank};
use crate::pictures::Shot;
use crate::pipelines::ShaderSet;
use crate::queries::Queries;
use crate::session::{HeldByCall, Uninstrumented};
use crate::twins::{TrialLog, TwinCalls};
use once_cell::sync::OnceCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use xxhash_rust::xxh3::xxh3_128_with_seed;

/// The program may reset or free a command buffer the moment that it has run, so submissions share
/// this instead. Its queries go back to their store when the last of them lets go.
pub struct Recording {
    pub steps: Vec<Step>,
    /// Names and details.
    pub bytes: Vec<u8>,
    /// The details refer to these.
    pub descriptor_sets: Vec<Arc<[u8]>>,
    pub shader_sets: Vec<ShaderSet>,
    /// One for each `EXECUTE` step.
    pub secondaries: Vec<Arc<Recording>>,
    /// The copies that it makes into these are part of each execution.
    pub pictures: Vec<Vec<Shot>>,
    /// There is one for each twin that it binds.
    pub twin_calls: Vec<TwinCalls>,
    pub trial: Option<Box<TrialLog>>,
    pub queries: Option<Arc<Queries>>,
    pub is_simultaneous: bool,
    /// Only a share of its commands is timed, under `--budget`.
    pub is_sampled: bool,
    pub entry: Entry,
    pub exit: Exit,
    /// It has work but no timestamps, so whoever runs it should time it from outside.
    pub wants_bracket: bool,
    /// It changes the queue's stack of open labels.
    pub changes_labels: bool,
    /// It or one of its secondaries has the label that ends a frame.
    pub ends_frame: bool,
    pub tree: TreeTotals,

    pub(super) family: Arc<Family>,
    /// Set where it lacks the one-time flag, and has draws or dispatches.
    pub(super) origin: Option<Origin>,
    pub(super) submissions: AtomicU64,
    /// Released at its first submission.
    pub(super) uninstrumented: Mutex<Option<Uninstrumented>, rank::Uninstrumented>,
    pub(super) hash: OnceCell<u128>,
}

/// Totals over a recording and all its secondaries.
#[derive(Clone, Copy, Default)]
pub struct TreeTotals {
    pub has_queries: bool,
    pub has_pictures: bool,
    pub has_twins: bool,
    pub has_passes_without_pictures: bool,
    pub steps: usize,
    pub depth: usize,
}

impl TreeTotals {
    pub(super) fn of(log: &Log, has_queries: bool) -> Self {
        let own = Self {
            has_queries,
            has_pictures: !log.pictures.is_empty(),
            has_twins: !log.twin_calls.is_empty(),
            has_passes_without_pictures: log.ended_passes as usize > log.pictures.len(),
            steps: log.steps.len() + 1,
            depth: 0,
        };
        log.secondaries.iter().fold(own, |tree, secondary| Self {
            has_queries: tree.has_queries | secondary.tree.has_queries,
            has_pictures: tree.has_pictures | secondary.tree.has_pictures,
            has_twins: tree.has_twins | secondary.tree.has_twins,
            has_passes_without_pictures: tree.has_passes_without_pictures
                | secondary.tree.has_passes_without_pictures,
            steps: tree.steps.saturating_add(secondary.tree.steps),
            depth: tree.depth.max(secondary.tree.depth + 1),
        })
    }
}

impl Recording {
    /// Visits its own queries, and then those of its secondaries in the order in which they run.
    pub fn for_each_queries<'a>(&'a self, visit: &mut impl FnMut(&'a Arc<Queries>)) {
        if let Some(queries) = &self.queries {
            visit(queries);
        }
        for secondary in self
            .secondaries
            .iter()
            .filter(|secondary| secondary.tree.has_queries)
        {
            secondary.for_each_queries(visit);
        }
    }

    /// Adds the calls of its twins to those, and its secondaries' too.
    pub fn add_twin_calls_to(&self, all: &mut Vec<TwinCalls>) {
        for calls in &self.twin_calls {
            calls.clone().add_to(all);
        }
        for secondary in self.secondaries.iter().filter(|it| it.tree.has_twins) {
            secondary.add_twin_calls_to(all);
        }
    }

    /// Visits what it and its secondaries hold for `tickline try`.
    pub fn for_each_trial_log<'a>(&'a self, visit: &mut impl FnMut(&'a TrialLog)) {
        self.trial.iter().for_each(|it| visit(it));
        self.secondaries
            .iter()
            .for_each(|it| it.for_each_trial_log(visit));
    }

    /// Notes that it is being submitted, and its secondaries with it.
    pub fn note_submission(&self) {
        match (
            self.submissions.fetch_add(1, Ordering::Relaxed),
            &self.origin,
        ) {
            (0, _) => drop(self.uninstrumented.lock().take()),
            (1, Some(origin)) => origin.history.note_reuse(origin.ordinal, origin.is_spared),
            _ => {}
        }
        for secondary in &self.secondaries {
            secondary.note_submission();
        }
    }

    /// Call this before [`note_submission`](Self::note_submission).
    pub fn add_contents_to(&self, call: &mut HeldByCall) {
        let is_new = !self.is_simultaneous && self.submissions.load(Ordering::Relaxed) == 0;
        call.any |= self.tree.has_pictures || self.tree.has_passes_without_pictures;
        call.have_pictures |= self.tree.has_pictures;
        call.has_twins |= self.tree.has_twins;
        call.were_recorded_ahead |= self.tree.has_passes_without_pictures && is_new;
    }

    pub fn is_reused(&self) -> bool {
        self.submissions.load(Ordering::Relaxed) > 1
    }

    /// Whether its next submission will need the GPU's help unless the collector has got to it
    /// first.
    pub fn gains_from_prompt_collection(&self) -> bool {
        self.tree.has_queries && self.family.queries.path == ResultPath::Host && self.is_reused()
    }

    /// Whether it lacks queries because it was expected to be used once, and has been submitted
    /// again.
    pub fn was_wrongly_spared(&self) -> bool {
        self.origin.as_ref().is_some_and(|origin| origin.is_spared) && self.is_reused()
    }

    /// Notes that the program is resetting or freeing its command buffer.
    pub fn note_end_of_use(&self) {
        if let Some(origin) = &self.origin
            && self.submissions.load(Ordering::Relaxed) == 1
        {
            origin.history.note_single_use(origin.ordinal);
        }
    }

    pub fn has_work(&self) -> bool {
        self.entry != Entry::NoAction
    }

    /// The name of a label or a pass.
    pub fn name(&self, step: &Step) -> &[u8] {
        &self.bytes[step.arguments[0] as usize..][..step.arguments[1] as usize]
    }

    pub fn detail(&self, step: &Step) -> Option<&[u8]> {
        let (length, rest) = self
            .bytes
            .get((step.detail as usize).checked_sub(1)?..)?
            .split_first_chunk()?;
        rest.get(..u32::from_ne_bytes(*length) as usize)
    }

    /// Equal for recordings of the same shape. Computed on the collector's thread, once.
    pub fn hash(&self) -> u128 {
        *self.hash.get_or_init(|| {
            let rest = [&self.bytes[..], bytemuck::cast_slice(&self.shader_sets)];
            let seed = rest
                .into_iter()
                .chain(self.descriptor_sets.iter().map(|set| &**set))
                .fold(0, |seed, bytes| xxh3_128_with_seed(bytes, seed) as u64);
            xxh3_128_with_seed(bytemuck::cast_slice(&self.steps), seed)
        })
    }
}

impl Drop for Recording {
    fn drop(&mut self) {
        self.family.steps.give_back(std::mem::take(&mut self.steps));
    }
}
