//! A recording in progress. `commands` and `scopes` add the methods for each kind of command.

use super::Family;
use super::bindings::Bindings;
use super::commands::MergedDraws;
use super::empty_queries::Site;
use super::history::Origin;
use super::log::Log;
use super::pass::{Entry, Exit, PassTracker};
use super::recording::{Recording, TreeTotals};
use super::step::{Step, Tag};
use super::timer::Timer;
use super::untimed::UntimedCommands;
use crate::queries::{Queries, QueryKind, SlotCounts};
use crate::session::Uninstrumented;
use ash::vk;
use std::sync::Arc;
use tickline_capture::model::Reason;
use tickline_control::settings::Level;

/// Which of a recording's single commands are timed. Its passes and labels are timed in any case.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Coverage {
    #[default]
    All,
    /// Only a share is, under `--budget`. The sum of its commands' sampling rates starts from this value.
    Sampled(u32),
    /// They are only counted, for this reason.
    None(Reason),
}

impl Coverage {
    /// A sample is scaled up by its pipeline's calls. Other counts need no pipeline, and so take
    /// fewer steps.
    #[inline(always)]
    pub(super) fn counts_by_pipeline(self) -> bool {
        matches!(self, Self::Sampled(_) | Self::None(Reason::NotSampled))
    }

    #[inline(always)]
    pub(super) fn reason_if_untimed(self) -> Reason {
        match self {
            Self::None(reason) => reason,
            Self::All | Self::Sampled(_) => Reason::NotSampled,
        }
    }
}

/// How often a recording may run, by the flags that it began with.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Reuse {
    OneTime,
    #[default]
    Reusable,
    /// It may be pending several times at once.
    Simultaneous,
}

/// How a recording starts.
#[derive(Default)]
pub struct Beginning {
    /// Says why it gets no queries at all.
    pub refusal: Option<Reason>,
    pub coverage: Coverage,
    pub reuse: Reuse,
    pub uninstrumented: Option<Uninstrumented>,
    pub origin: Option<Origin>,
    /// The view mask, for a secondary that runs inside a render pass.
    pub continued_pass: Option<u32>,
    pub is_per_tile: bool,
    pub inherits_statistics: bool,
    /// Each call may run a twin, so none may be counted without a look at it.
    pub has_twins: bool,
}

impl Beginning {
    pub fn needs_pipelines(&self) -> bool {
        self.has_twins || self.coverage == Coverage::All || self.coverage.counts_by_pipeline()
    }
}

/// What the previous recording of a command buffer used, which the next one will probably use too.
#[derive(Clone, Copy, Default)]
pub struct Usage {
    steps: usize,
    bytes: usize,
    slots: SlotCounts,
}

/// Follows one command buffer from its begin to its end, adds the queries to it, and logs what it
/// holds.
pub struct Recorder {
    pub(super) pass: PassTracker,
    pub(super) timer: Timer,
    pub(super) log: Log,
    pub(super) bindings: Bindings,
    pub(super) coverage: Coverage,
    pub(super) untimed: UntimedCommands,
    pub(super) has_twins: bool,
    /// Passes, barriers and copies get their details.
    pub(super) describes_structure: bool,
    /// Draws that are timed as one, and which the next may join. Only changes of state may come
    /// before they are ended.
    pub(super) merged: Option<MergedDraws>,
    reuse: Reuse,
    uninstrumented: Option<Uninstrumented>,
    origin: Option<Origin>,
    expected_timestamps: u32,
    /// A panic interrupted it, so its render-pass state cannot be trusted.
    is_broken: bool,
}

impl Recorder {
    /// # Safety
    /// `buffer` belongs to `family`, and has just begun as `beginning` says. The recorder's methods
    /// are called only from within the program's commands on that buffer, and it is told of every
    /// one that has a hook.
    #[inline]
    pub unsafe fn begin(
        buffer: vk::CommandBuffer,
        family: Arc<Family>,
        beginning: Beginning,
        previous: &Usage,
    ) -> Self {
        let mut pass = PassTracker::new(beginning.continued_pass);
        pass.set_per_tile(beginning.is_per_tile);
        let log = Log::new(family.steps.take(previous.steps), previous.bytes);
        let describes_structure =
            family.settings.level >= Level::Structure && beginning.uninstrumented.is_none();
        // SAFETY: the caller promises the same of the buffer, and `pass` is told of its commands
        // along with the timer.
        let mut timer = unsafe { Timer::new(buffer, family, &previous.slots, beginning.refusal) };
        timer.set_program_is_counting(beginning.inherits_statistics);
        Self {
            pass,
            timer,
            log,
            bindings: Bindings::default(),
            coverage: beginning.coverage,
            untimed: match beginning.coverage {
                Coverage::Sampled(sum) => UntimedCommands::starting_at(sum),
                Coverage::All | Coverage::None(_) => UntimedCommands::default(),
            },
            has_twins: beginning.has_twins,
            describes_structure,
            merged: None,
            reuse: beginning.reuse,
            uninstrumented: beginning.uninstrumented,
            origin: beginning.origin,
            expected_timestamps: previous.slots[QueryKind::TIMESTAMP.index()],
            is_broken: false,
        }
    }

    pub(super) fn mark_broken(&mut self) {
        self.is_broken = true;
        self.timer.refuse(Reason::Unknown);
    }

    #[inline]
    pub(super) fn push(&mut self, step: Step) {
        self.log.push(step, &self.timer.family().steps);
    }

    pub(super) fn note_resumption(&mut self) {
        // It could run twice in one chain of passes, which leaves no place for a reset in between.
        if self.pass.note_resumption() && self.reuse == Reuse::Simultaneous {
            self.timer.refuse(Reason::SimultaneousResume);
        }
    }

    /// Makes this point a boundary with a timestamp, unless it is one already or cannot be.
    #[inline(always)]
    pub(super) fn stamp(&mut self) {
        if !(self.pass.is_inside() && self.timer.family().spares_passes) {
            self.stamp_even_in_pass();
        }
    }

    /// A command buffer that begins or ends inside a pass would have no time without this.
    #[inline(always)]
    pub(super) fn stamp_even_in_pass(&mut self) {
        self.end_merged_draws();
        if self.timer.refusal().is_none() && !self.timer.is_at_stamp() {
            self.add_stamp();
        }
    }

    #[inline(never)]
    fn add_stamp(&mut self) {
        if !self.timer.has_stamp() && self.pass.is_outside() && self.coverage != Coverage::All {
            self.try_empty_queries(Site::BufferStart, None);
        }
        if !self.timer.is_at_stamp() && self.timer.write_stamp(&self.pass).is_ok() {
            self.push(Step {
                stamp_slots: self.pass.views(),
                ..self.step_here(Tag::STAMP)
            });
        }
    }

    #[inline(always)]
    pub(super) fn step_here(&self, tag: Tag) -> Step {
        Step {
            is_in_pass: self.pass.is_inside().into(),
            ..Step::new(tag)
        }
    }

    #[inline(always)]
    pub(super) fn begin_statistics(
        &mut self,
        kind: QueryKind,
        step: &mut Step,
    ) -> Result<(), Reason> {
        self.timer.begin_statistics(kind, &self.pass)?;
        step.counters = kind.counters().0;
        step.counter_kind = kind;
        step.counter_slots = self.pass.views();
        Ok(())
    }

    /// Records queries around nothing, if some are due. The caller writes a timestamp next, which
    /// ends the last trial.
    #[inline]
    pub(super) fn try_empty_queries(&mut self, site: Site, statistics: Option<QueryKind>) {
        if self.pass.views() == 1 && self.timer.restriction(&self.pass).is_none() {
            for _ in 0..self
                .timer
                .family()
                .empty_queries
                .take_due(site, self.expected_timestamps)
            {
                self.record_trial(statistics);
            }
        }
    }

    /// A trial is two timestamps, and then an empty statistics query of that kind if any. It is
    /// recorded whole or not at all.
    #[cold]
    fn record_trial(&mut self, statistics: Option<QueryKind>) -> Option<()> {
        self.timer.make_room_for_trial(&self.pass, statistics)?;
        let mut step = self.step_here(Tag::EMPTY_QUERIES);
        self.timer.write_stamp(&self.pass).ok()?;
        self.timer.write_stamp(&self.pass).ok()?;
        if let Some(kind) = statistics {
            self.begin_statistics(kind, &mut step).ok()?;
        }
        self.timer.end_statistics();
        self.push(step);
        Some(())
    }

    /// Records what has to come just before `vkEndCommandBuffer`.
    pub fn before_end(&mut self) {
        self.end_merged_draws();
        if self.timer.has_stamp() || !self.log.secondaries.is_empty() {
            self.stamp();
        }
    }

    /// Nothing here may panic, or recorded queries would lose their resets.
    #[inline]
    pub(super) fn seal(self) -> (Recording, Usage) {
        let Self {
            pass,
            timer,
            log,
            bindings,
            ..
        } = self;
        let wants_bracket = pass.entry() != Entry::NoAction
            && !timer.has_stamp()
            && timer.refusal().is_some_and(can_be_bracketed);
        let (slots, family) = timer.finish();
        let counts = slots
            .as_ref()
            .map(|slots| slots.counts())
            .unwrap_or_default();
        if slots.is_some() {
            family
                .empty_queries
                .count_timestamps(counts[QueryKind::TIMESTAMP.index()]);
        }
        let usage = Usage {
            steps: log.steps.len(),
            bytes: log.bytes.len(),
            slots: counts,
        };
        let recording = Recording {
            entry: pass.entry(),
            // Taking a pass for suspended only costs a place to cut the batch.
            exit: if self.is_broken {
                Exit::Suspended
            } else {
                pass.exit()
            },
            wants_bracket,
            changes_labels: log.changes_labels(),
            ends_frame: log.ends_frame || log.secondaries.iter().any(|it| it.ends_frame),
            tree: TreeTotals::of(&log, slots.is_some()),
            origin: self
                .origin
                .filter(|origin| origin.is_spared || log.has_draws_or_dispatches()),
            steps: log.steps,
            bytes: log.bytes,
            descriptor_sets: bindings.into_described_sets(),
            shader_sets: log.shader_sets,
            secondaries: log.secondaries,
            pictures: log.pictures,
            twin_calls: log.twin_calls,
            trial: log.trial,
            queries: slots.map(|slots| Arc::new(Queries::new(slots, self.reuse == Reuse::OneTime))),
            is_simultaneous: self.reuse == Reuse::Simultaneous,
            is_sampled: matches!(self.coverage, Coverage::Sampled(_)),
            family,
            submissions: 0.into(),
            uninstrumented: self.uninstrumented.into(),
            hash: Default::default(),
        };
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
