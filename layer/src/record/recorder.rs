//! The state of a recording in progress, and its timestamps. `commands` and `scopes` add the rest of its methods.

use super::RenderPass;
use super::commands::Run;
use super::recording::{Entry, Exit, Recording, TreeTotals};
use super::step::{Step, Tag};
use super::streak::Streak;
use crate::details::ShaderInputs;
use crate::device::Family;
use crate::pipelines::{Binding, ShaderSet};
use crate::queries::{Lane, QueryKind, Readback, Slice, Slot, SlotAllocator};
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
    pub is_self_contained: bool,
    /// The view mask, for a secondary that runs inside a render pass.
    pub continued_pass: Option<u32>,
    pub is_per_tile: bool,
    pub inherits_statistics: bool,
}

/// Whoever holds it mutably is recording its command buffer, so its methods may record commands too.
pub struct Recorder {
    pub(super) buffer: vk::CommandBuffer,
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
    is_self_contained: bool,
    pub(super) own_results: Option<Slice>,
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
    slots: [u32; Lane::COUNT],
}

impl Recorder {
    /// One that holds nothing and records no queries.
    pub fn idle(buffer: vk::CommandBuffer, family: Arc<Family>) -> Self {
        Self {
            buffer,
            streak: Streak::default(),
            slots: SlotAllocator::new(family),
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
            is_self_contained: false,
            own_results: None,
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
        self.slots.family().steps.give_back(take(&mut self.steps));
        *self = Self::idle(self.buffer, self.family().clone());
    }

    /// For an idle recorder whose command buffer has just begun.
    pub fn begin(&mut self, beginning: Beginning, previous: Usage) {
        self.steps = self.family().steps.take(previous.steps);
        self.bytes.reserve(previous.bytes);
        self.slots.expect(previous.slots);
        self.is_simultaneous = beginning.is_simultaneous;
        self.is_self_contained = beginning.is_self_contained;
        self.is_per_tile = beginning.is_per_tile;
        self.program_is_counting = beginning.inherits_statistics;
        if let Some(view_mask) = beginning.continued_pass {
            (self.continues_pass, self.entry) = (true, Entry::Fresh);
            self.enter_subpass(true, view_mask);
        }
        (self.no_queries, self.only_counts, self.bare) = (beginning.no_queries, beginning.only_counts, beginning.bare);
    }

    #[inline]
    pub fn family(&self) -> &Arc<Family> {
        self.slots.family()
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
            if self.is_self_contained {
                self.reset_own_queries();
            }
        }
    }

    #[inline]
    pub(super) fn push(&mut self, step: Step) {
        if self.steps.len() == self.steps.capacity() {
            self.slots.family().steps.grow(&mut self.steps);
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
        self.family().level >= Level::Structure && self.bare.is_none()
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
        if !self.at_stamp && self.write_stamp().is_ok() {
            self.push(Step { stamp_slots: self.views, ..Step::new(Tag::STAMP) });
        }
    }

    #[inline]
    pub(super) fn write_stamp(&mut self) -> Result<(), Reason> {
        self.obstacle().map_or(Ok(()), Err)?;
        // The closing slot is taken first: it alone may stay unwritten, since it is never copied.
        let closing = if self.needs_closing_stamp() { Some(self.take_slot(Lane::CLOSING)?) } else { None };
        let slot = self.take_slot(Lane::new(QueryKind::Timestamp, self.views))?;
        // SAFETY: there is no obstacle, and `submit` resets all of a recording's slots before each execution.
        unsafe { self.family().write_stamp(self.buffer, slot, closing) };
        if self.family().isolates && self.place == Place::Outside {
            let all = vk::PipelineStageFlags::ALL_COMMANDS;
            // SAFETY: this is outside any pass.
            unsafe { self.family().execution_barrier(self.buffer, all, all) };
        }
        (self.at_stamp, self.has_stamp) = (true, true);
        Ok(())
    }

    #[inline]
    pub(super) fn needs_closing_stamp(&self) -> bool {
        self.family().closes_scenes && self.place == Place::InlinePass
    }

    /// After one failure the recording asks for no more, so that each draw does not retry the driver.
    #[inline]
    pub(super) fn take_slot(&mut self, lane: Lane) -> Result<Slot, Reason> {
        self.slots.take(lane, self.views).ok_or_else(|| *self.no_queries.insert(Reason::OutOfResources))
    }

    /// The last thing to be recorded.
    pub fn end(&mut self, readback: &Readback) {
        self.end_run();
        if self.has_stamp || !self.secondaries.is_empty() {
            self.stamp();
        }
        if self.is_self_contained {
            self.copy_own_results(readback);
        }
    }

    /// Leaves the recorder idle. Nothing here may panic, or recorded queries would lose their resets.
    pub fn seal(&mut self) -> (Recording, Usage) {
        let slots = self.slots.seal();
        let words = slots.words();
        let own = TreeTotals {
            has_queries: !slots.is_empty(),
            has_multiview_queries: slots.has_multiview_queries(),
            needs_reset: slots.needs_reset(),
            words: if self.own_results.is_some() { 0 } else { words },
            steps: self.steps.len() + 1,
            depth: 0,
        };
        let tree = self.secondaries.iter().fold(own, |tree, secondary| TreeTotals {
            has_queries: tree.has_queries | secondary.tree.has_queries,
            has_multiview_queries: tree.has_multiview_queries | secondary.tree.has_multiview_queries,
            needs_reset: tree.needs_reset | secondary.tree.needs_reset,
            words: tree.words.saturating_add(secondary.tree.words),
            steps: tree.steps.saturating_add(secondary.tree.steps),
            depth: tree.depth.max(secondary.tree.depth + 1),
        });
        let usage = Usage { steps: self.steps.len(), bytes: self.bytes.len(), slots: slots.used_by_lane() };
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
            slots,
            words,
            tree,
            own_results: self.own_results.take(),
            was_alone: false.into(),
            bare: self.bare.take().into(),
            latest_group: 0.into(),
            latest_run: 0.into(),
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
