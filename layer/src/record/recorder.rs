//! The state of a recording in progress, and its timestamps. `commands` and `scopes` add the rest of its methods.

use super::RenderPass;
use super::commands::Run;
use super::empty_queries::Site;
use super::history::Origin;
use super::recording::{Entry, Exit, Recording, TreeTotals};
use super::step::{Step, Tag};
use super::streak::Streak;
use crate::details::ShaderInputs;
use crate::device::Family;
use crate::pipelines::{Binding, ShaderSet};
use crate::queries::{Queries, QueryKind, Slot, SlotAllocator, SlotCounts};
use crate::session::BareBuffer;
use ash::vk;
use std::mem::take;
use std::sync::Arc;
use tickline_capture::model::Reason;
use tickline_control::settings::Level;

/// Where in the structure of render passes the next command will land.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Place {
    /// Before the first action: outside a pass, but perhaps in the gap of a suspended one.
    Unknown,
    Outside,
    InlinePass,
    /// In a subpass that may hold nothing but `vkCmdExecuteCommands`.
    SecondariesOnly,
    Gap,
}

/// How a recording starts.
#[derive(Default)]
pub struct Beginning {
    pub no_queries: Option<Reason>,
    /// Why single commands are counted, not timed.
    pub only_counts: Option<Reason>,
    pub bare: Option<BareBuffer>,
    pub is_simultaneous: bool,
    /// It has the one-time flag.
    pub runs_once: bool,
    pub origin: Option<Origin>,
    /// Only a share of its commands is timed, under `--budget`.
    pub is_sampled: bool,
    /// The view mask, for a secondary that runs inside a render pass.
    pub continued_pass: Option<u32>,
    pub is_per_tile: bool,
    pub inherits_statistics: bool,
}

/// Whoever holds it mutably is recording its command buffer, so its methods may record commands too.
pub struct Recorder {
    pub(super) buffer: vk::CommandBuffer,
    pub(super) family: Arc<Family>,
    pub(super) streak: Streak,
    pub(super) slots: SlotAllocator,
    pub(super) steps: Vec<Step>,
    pub(super) bytes: Vec<u8>,
    pub(super) shader_sets: Vec<ShaderSet>,
    pub(super) secondaries: Vec<Arc<Recording>>,

    pub(super) no_queries: Option<Reason>,
    pub(super) only_counts: Option<Reason>,
    pub(super) bare: Option<BareBuffer>,
    pub(super) is_per_tile: bool,
    pub(super) program_is_counting: bool,
    pub(super) is_simultaneous: bool,
    runs_once: bool,
    origin: Option<Origin>,
    pub(super) is_sampled: bool,
    /// The sum of the sampling rates of its commands so far, as a fraction of 2³².
    pub(super) sampling_sum: u32,
    pub(super) has_pipeline_work: bool,
    pub(super) expected_timestamps: u32,
    continues_pass: bool,
    /// A panic interrupted it, so its idea of its place cannot be trusted.
    is_broken: bool,

    pub(super) place: Place,
    pub(super) entry: Entry,
    /// How many slots a query takes here.
    pub(super) views: u8,
    pub(super) classic_pass: Option<(Arc<RenderPass>, u32)>,
    pub(super) will_suspend: bool,
    /// The GPU does nothing between the latest timestamp and here.
    pub(super) at_stamp: bool,
    pub(super) has_stamp: bool,
    /// Draws that are timed as one, and that the next may join. Nothing but a change of state may come before it ends.
    pub(super) run: Option<Run>,
    /// The statistics query around the command or the run that is being recorded.
    pub(super) open_query: Option<Slot>,
    pub(super) open_labels: u32,
    pub(super) ends_earlier_label: bool,
    /// For graphics, compute and ray tracing.
    pub(super) bound: [Binding; 3],
    pub(super) bound_shaders: ShaderSet,
    /// Only at the verbose level, once something has been bound.
    pub(super) inputs: Option<Box<ShaderInputs>>,
}

/// What the previous recording of a command buffer used, which the next one will probably use too.
#[derive(Clone, Copy, Default)]
pub struct Usage {
    steps: usize,
    bytes: usize,
    slots: SlotCounts,
}

impl Recorder {
    /// One that holds nothing and records no queries.
    pub fn idle(buffer: vk::CommandBuffer, family: Arc<Family>) -> Self {
        Self {
            buffer,
            streak: Streak::default(),
            slots: SlotAllocator::new(family.queries.clone(), &SlotCounts::default()),
            family,
            steps: Vec::new(),
            bytes: Vec::new(),
            shader_sets: Vec::new(),
            secondaries: Vec::new(),
            no_queries: Some(Reason::Unknown),
            only_counts: None,
            bare: None,
            is_per_tile: false,
            program_is_counting: false,
            is_simultaneous: false,
            runs_once: false,
            origin: None,
            is_sampled: false,
            sampling_sum: 0,
            has_pipeline_work: false,
            expected_timestamps: 0,
            continues_pass: false,
            is_broken: false,
            place: Place::Unknown,
            entry: Entry::NoAction,
            views: 1,
            classic_pass: None,
            will_suspend: false,
            at_stamp: false,
            has_stamp: false,
            run: None,
            open_query: None,
            open_labels: 0,
            ends_earlier_label: false,
            bound: [Binding::UNKNOWN; 3],
            bound_shaders: ShaderSet::default(),
            inputs: None,
        }
    }

    pub fn reset(&mut self) {
        self.family.steps.give_back(take(&mut self.steps));
        *self = Self::idle(self.buffer, self.family.clone());
    }

    /// For an idle recorder whose command buffer has just begun.
    pub fn begin(&mut self, beginning: Beginning, previous: Usage) {
        self.steps = self.family.steps.take(previous.steps);
        self.bytes.reserve(previous.bytes);
        self.slots = SlotAllocator::new(self.family.queries.clone(), &previous.slots);
        if beginning.no_queries.is_none() {
            self.slots.reserve();
        }
        self.expected_timestamps = previous.slots[QueryKind::TIMESTAMP.index()];
        self.is_simultaneous = beginning.is_simultaneous;
        (self.runs_once, self.origin, self.is_sampled) = (beginning.runs_once, beginning.origin, beginning.is_sampled);
        if let Some(rates) = self.family.sampling.as_ref().filter(|_| self.is_sampled) {
            self.sampling_sum = rates.start();
        }
        self.is_per_tile = beginning.is_per_tile;
        self.program_is_counting = beginning.inherits_statistics;
        if let Some(view_mask) = beginning.continued_pass {
            (self.continues_pass, self.entry) = (true, Entry::Fresh);
            self.enter_subpass(true, view_mask);
        }
        (self.no_queries, self.only_counts, self.bare) = (beginning.no_queries, beginning.only_counts, beginning.bare);
    }

    pub fn mark_broken(&mut self) {
        self.is_broken = true;
        self.streak = Streak::default();
        self.no_queries = Some(Reason::Unknown);
    }

    pub(super) fn enter_subpass(&mut self, is_inline: bool, view_mask: u32) {
        self.place = if is_inline { Place::InlinePass } else { Place::SecondariesOnly };
        self.views = view_mask.count_ones().max(1) as u8;
        self.at_stamp = false;
    }

    /// An action that is no resumption proves that no pass is suspended.
    #[inline]
    pub(super) fn note_action(&mut self) {
        if self.place == Place::Unknown {
            (self.place, self.entry) = (Place::Outside, Entry::Fresh);
        }
    }

    #[inline]
    pub(super) fn push(&mut self, step: Step) {
        if self.steps.len() == self.steps.capacity() {
            self.family.steps.grow(&mut self.steps);
        }
        self.steps.push(step);
    }

    /// Returns what a step holds to refer to it.
    pub(super) fn store_detail(&mut self, write: impl FnOnce(&mut Vec<u8>)) -> u32 {
        let start = self.bytes.len();
        self.bytes.extend([0; 4]);
        write(&mut self.bytes);
        let length = (self.bytes.len() - start - 4) as u32;
        self.bytes[start..][..4].copy_from_slice(&length.to_ne_bytes());
        start as u32 + 1
    }

    /// Whether passes and barriers get their details.
    pub(super) fn describes_structure(&self) -> bool {
        self.family.level >= Level::Structure && self.bare.is_none()
    }

    /// Why no query may be recorded here.
    #[inline]
    pub(super) fn obstacle(&self) -> Option<Reason> {
        match self.place {
            _ if self.no_queries.is_some() => self.no_queries,
            _ if self.is_per_tile => Some(Reason::PerTile),
            Place::Outside | Place::InlinePass => None,
            Place::Unknown | Place::SecondariesOnly | Place::Gap => Some(Reason::Unavailable),
        }
    }

    /// Makes this point a boundary, unless it is one already or cannot be.
    #[inline]
    pub(super) fn stamp(&mut self) {
        self.end_run();
        if !self.has_stamp && self.place == Place::Outside && (self.only_counts.is_some() || self.is_sampled) {
            self.try_empty_queries(Site::BufferStart, None);
        }
        if !self.at_stamp && self.write_stamp().is_ok() {
            self.push(Step { stamp_slots: self.views, is_in_pass: self.is_in_pass(), ..Step::new(Tag::STAMP) });
        }
    }

    /// As a step holds it.
    #[inline]
    pub(super) fn is_in_pass(&self) -> u8 {
        (self.place == Place::InlinePass).into()
    }

    #[inline]
    pub(super) fn write_stamp(&mut self) -> Result<(), Reason> {
        self.obstacle().map_or(Ok(()), Err)?;
        // The closing slot is taken first: it alone may stay unwritten, since it is never read.
        let closing =
            if self.needs_closing_stamp() { Some(self.take_slot(QueryKind::CLOSING_TIMESTAMP)?) } else { None };
        let slot = self.take_slot(QueryKind::TIMESTAMP)?;
        // SAFETY: there is no obstacle, and the ledger sees to a reset of all of a recording's slots before each execution.
        unsafe { self.family.write_stamp(self.buffer, slot, closing) };
        if self.family.isolates && self.place == Place::Outside {
            let all = vk::PipelineStageFlags::ALL_COMMANDS;
            // SAFETY: this is outside any pass.
            unsafe { self.family.execution_barrier(self.buffer, all, all) };
        }
        (self.at_stamp, self.has_stamp) = (true, true);
        Ok(())
    }

    #[inline]
    pub(super) fn needs_closing_stamp(&self) -> bool {
        self.family.closes_scenes && self.place == Place::InlinePass
    }

    /// After one failure the recording asks for no more, so that each draw does not retry the driver.
    #[inline]
    pub(super) fn take_slot(&mut self, kind: QueryKind) -> Result<Slot, Reason> {
        self.slots.take(kind, self.views).ok_or_else(|| *self.no_queries.insert(Reason::OutOfResources))
    }

    /// The last thing to be recorded.
    pub fn end(&mut self) {
        self.end_run();
        if self.has_stamp || !self.secondaries.is_empty() {
            self.stamp();
        }
    }

    /// Leaves the recorder idle. Nothing here may panic, or recorded queries would lose their resets.
    pub fn seal(&mut self) -> (Recording, Usage) {
        let unused = SlotAllocator::new(self.family.queries.clone(), &SlotCounts::default());
        let slots = std::mem::replace(&mut self.slots, unused).finish();
        let own = TreeTotals { has_queries: slots.is_some(), steps: self.steps.len() + 1, depth: 0 };
        let tree = self.secondaries.iter().fold(own, |tree, secondary| TreeTotals {
            has_queries: tree.has_queries | secondary.tree.has_queries,
            steps: tree.steps.saturating_add(secondary.tree.steps),
            depth: tree.depth.max(secondary.tree.depth + 1),
        });
        let counts = slots.as_ref().map(|slots| slots.counts()).unwrap_or_default();
        if slots.is_some() {
            self.family.empty_queries.count_timestamps(counts[QueryKind::TIMESTAMP.index()]);
        }
        let usage = Usage { steps: self.steps.len(), bytes: self.bytes.len(), slots: counts };
        let recording = Recording {
            entry: self.entry,
            exit: match self.place {
                _ if self.continues_pass => Exit::Unchanged,
                // Taking a pass for suspended only costs a place to cut the batch.
                _ if self.is_broken => Exit::Suspended,
                Place::Unknown => Exit::Unchanged,
                Place::Gap => Exit::Suspended,
                _ => Exit::Closed,
            },
            wants_bracket: self.entry != Entry::NoAction
                && !self.has_stamp
                && self.no_queries.is_some_and(can_be_bracketed),
            changes_labels: self.open_labels > 0 || self.ends_earlier_label,
            steps: take(&mut self.steps),
            bytes: take(&mut self.bytes),
            shader_sets: take(&mut self.shader_sets),
            secondaries: take(&mut self.secondaries),
            queries: slots.map(|slots| Arc::new(Queries::new(slots, self.runs_once))),
            is_simultaneous: self.is_simultaneous,
            is_sampled: self.is_sampled,
            tree,
            family: self.family.clone(),
            origin: self.origin.take().filter(|origin| self.has_pipeline_work || origin.is_spared),
            submissions: 0.into(),
            bare: self.bare.take().into(),
            hash: Default::default(),
        };
        self.reset();
        (recording, usage)
    }
}

fn can_be_bracketed(reason: Reason) -> bool {
    use Reason::*;
    matches!(
        reason,
        SimultaneousSecondary
            | SimultaneousOnSeveralQueues
            | SimultaneousResume
            | ReusableWithoutTimelines
            | TransferOrVideoQueue
            | OutOfResources
            | RecordedBeforeStart
    )
}
