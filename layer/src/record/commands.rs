//! Records draws, dispatches and every other command that gets a span. `streak` and `untimed` repeat what
//! this decides.

use super::action::{Action, ActionKind};
use super::bindings::BindPoint;
use super::empty_queries::Site;
use super::recorder::{Coverage, Recorder};
use super::sampling::SamplingKey;
use super::step::{Step, Tag};
use super::untimed::Validity;
use crate::details::ShaderInputs;
use crate::pipelines::Binding;
use crate::probes;
use crate::queries::QueryKind;
use crate::twins::{TrialLog, TwinCalls};
use ash::vk;
use std::sync::atomic::Ordering;
use tickline_capture::model::{Category, Reason};
use tickline_control::settings::Level;

/// Draws with one pipeline, under one statistics query, for `--merge-draws`.
#[derive(Clone, Copy)]
pub struct MergedDraws {
    first: Step,
    kind: ActionKind,
    draws: u32,
    /// How many more draws than commands there are, since a multi-draw holds several.
    surplus: u32,
}

/// What has been done for a command before it goes down to the driver.
#[derive(Clone, Copy)]
pub enum Begun {
    /// The command is counted, or has a step of its own without a time.
    Untimed,
    /// The command is among the merged draws that are open.
    Merged,
    /// Its statistics query is open, and this step is logged once it has its timestamp.
    Timed(Step),
}

impl Recorder {
    #[inline(always)]
    pub(super) fn begin_command(&mut self, action: Action) -> Begun {
        self.pass.note_action();
        let (category, binding, legal_counters) = self.classify(action.kind);
        let Some(rate) = self.rate_if_untimed(category, binding.number) else {
            return self.begin_timed_command(action, category, binding, legal_counters);
        };
        self.begin_untimed();
        let depends_on_pipeline = self.coverage.counts_by_pipeline()
            && !matches!(category, Category::Transfer | Category::Barrier);
        let awaits_first_stamp = self.timer.refusal().is_none() && !self.timer.has_stamp();
        let validity = if depends_on_pipeline || awaits_first_stamp || self.has_twins {
            Validity::UntilLogged
        } else {
            Validity::WholeRecording
        };
        self.untimed
            .admit(action.command, action.kind, rate, validity);
        Begun::Untimed
    }

    /// Returns what such a command is here, what it runs, and which statistics are legal around it.
    #[inline(always)]
    fn classify(&self, kind: ActionKind) -> (Category, Binding, Option<u16>) {
        use ActionKind::*;
        let bound = |point| self.bindings.at(point);
        match kind {
            Draw => (
                Category::Draw,
                bound(BindPoint::Graphics),
                Some(QueryKind::OF_DRAWS),
            ),
            MeshDraw => (
                Category::Draw,
                bound(BindPoint::Graphics),
                Some(self.timer.family().mesh_counters),
            ),
            UncountableDraw => (Category::Draw, bound(BindPoint::Graphics), None),
            Dispatch => (
                Category::Dispatch,
                bound(BindPoint::Compute),
                Some(QueryKind::OF_DISPATCHES),
            ),
            UncountableDispatch => (Category::Dispatch, bound(BindPoint::Compute), None),
            Generated if self.pass.is_inside() => (Category::Draw, Binding::UNKNOWN, None),
            Generated | ForeignDispatch => (Category::Dispatch, Binding::UNKNOWN, None),
            Trace => (Category::Trace, bound(BindPoint::RayTracing), None),
            Transfer => (Category::Transfer, Binding::UNKNOWN, None),
            Barrier => (Category::Barrier, Binding::UNKNOWN, None),
        }
    }

    /// Decides whether the next command is timed. If it is not, this gives the chance that it had, as a fraction of 2³².
    #[inline(always)]
    fn rate_if_untimed(&mut self, category: Category, pipeline: u32) -> Option<u32> {
        match self.coverage {
            Coverage::All => None,
            Coverage::None(_) => Some(0),
            Coverage::Sampled(_) => {
                let key = SamplingKey::new(pipeline, category as u8, &self.log.shader_sets);
                let rate = self.timer.family().sampling.as_ref()?.rate(key)?;
                (!self.untimed.samples(rate)).then_some(rate)
            }
        }
    }

    #[inline(never)]
    pub(super) fn log_untimed(&mut self) {
        self.timer.note_work();
        while let Some((kind, count)) = self.untimed.take() {
            let (category, binding, _) = self.classify(kind);
            let pipeline = if self.coverage.counts_by_pipeline() {
                binding.number
            } else {
                0
            };
            self.log.add_count(
                category,
                pipeline,
                count,
                self.coverage.reason_if_untimed(),
                &self.timer.family().steps,
            );
        }
    }

    /// The command buffer itself is still timed.
    #[inline(always)]
    fn begin_untimed(&mut self) {
        if self.timer.refusal().is_none() && !self.timer.has_stamp() {
            self.stamp();
        }
        self.timer.note_work();
    }

    #[inline(always)]
    fn begin_timed_command(
        &mut self,
        action: Action,
        category: Category,
        binding: Binding,
        legal_counters: Option<u16>,
    ) -> Begun {
        if self.merged.is_some_and(|merged| {
            merged.kind == action.kind && merged.first.pipeline == binding.number
        }) {
            self.add_merged_draws(1);
            return Begun::Merged;
        }
        self.end_merged_draws();
        let statistics = category
            .can_have_statistics()
            .then(|| self.statistics_kind(legal_counters, binding));
        if let Some(statistics) = statistics {
            let site = if category == Category::Draw {
                Site::BeforeDraw
            } else {
                Site::BeforeDispatch
            };
            self.try_empty_queries(site, statistics.ok());
        }
        if !self.timer.is_at_stamp() {
            self.stamp();
        }
        let mut step = Step {
            category: category as u8,
            command: action.command,
            pipeline: binding.number,
            arguments: action.arguments,
            ..self.step_here(Tag::COMMAND)
        };
        if binding.number != 0 && self.describes_inputs() {
            let point = match category {
                Category::Draw => BindPoint::Graphics,
                Category::Dispatch => BindPoint::Compute,
                _ => BindPoint::RayTracing,
            };
            step.detail = self.bindings.detail_of_inputs(point, &mut self.log);
        }
        if let Some(kind) = statistics {
            step.uncounted = Reason::encode(
                kind.and_then(|kind| self.begin_statistics(kind, &mut step))
                    .err(),
            );
        }
        probes::reach("record");
        let can_merge = category == Category::Draw && binding.number != 0;
        if can_merge
            && self.timer.family().settings.merge_draws
            && self.timer.restriction(&self.pass).is_none()
        {
            self.merged = Some(MergedDraws {
                first: step,
                kind: action.kind,
                draws: 1,
                surplus: 0,
            });
            self.timer.note_work();
            return Begun::Merged;
        }
        Begun::Timed(step)
    }

    /// Returns the kind of statistics query for the next command, or why it can have none.
    #[inline(always)]
    fn statistics_kind(
        &self,
        legal_counters: Option<u16>,
        binding: Binding,
    ) -> Result<QueryKind, Reason> {
        self.timer
            .statistics_restriction(&self.pass)
            .map_or(Ok(()), Err)?;
        if let Some(is_shared) = &self.timer.family().shares_push_constants
            && is_shared.load(Ordering::Relaxed)
            && self.bindings.at(BindPoint::Graphics).number == 0
        {
            return Err(Reason::DriverFault);
        }
        match legal_counters.ok_or(Reason::UncountableCommand)? & binding.counters {
            0 => Err(Reason::NoStatistics),
            counters => Ok(QueryKind::statistics(counters)),
        }
    }

    /// A barrier is part of the frame graph, and a copy of the account of memory. So they keep their own
    /// steps and their descriptions even where they are not timed.
    pub fn begin_described(
        &mut self,
        action: Action,
        describe: &mut dyn FnMut(&mut Vec<u8>),
    ) -> Begun {
        if !self.describes_structure {
            return self.begin_command(action);
        }
        let category = if action.kind == ActionKind::Barrier {
            Category::Barrier
        } else {
            Category::Transfer
        };
        self.pass.note_action();
        if self.rate_if_untimed(category, 0).is_none() {
            return match self.begin_timed_command(action, category, Binding::UNKNOWN, None) {
                Begun::Timed(step) => Begun::Timed(Step {
                    detail: self.log.store_detail(describe),
                    ..step
                }),
                other => other,
            };
        }
        self.begin_untimed();

        let detail = self.log.store_detail(describe);
        self.push(Step {
            category: category as u8,
            command: action.command,
            untimed: self.coverage.reason_if_untimed() as u8,
            detail,
            ..Step::new(Tag::COMMAND)
        });
        Begun::Untimed
    }

    /// Returns the step of a command that got its timestamp. `begun` is `None` after a panic, when
    /// only the open query still matters.
    #[inline(always)]
    pub fn end_command(&mut self, begun: Option<Begun>) -> Option<Step> {
        match begun {
            Some(Begun::Timed(step)) => {
                return Some(self.finish(step)).filter(|step| step.stamp_slots > 0);
            }
            Some(_) => {}
            None => self.timer.end_statistics(),
        }
        None
    }

    #[inline(always)]
    fn finish(&mut self, mut step: Step) -> Step {
        self.timer.end_statistics();
        match self.timer.write_stamp(&self.pass) {
            Ok(()) => step.stamp_slots = self.pass.views(),
            Err(reason) => step.untimed = reason as u8,
        }
        self.push(step);
        step
    }

    #[inline(always)]
    pub(super) fn add_merged_draws(&mut self, draws: u32) {
        if let Some(merged) = &mut self.merged {
            merged.draws = merged.draws.saturating_add(draws);
        }
    }

    /// The latest command, which is of that kind, holds that many draws more than one. If it has a step of its own, the
    /// arguments there say so.
    pub(super) fn add_surplus_draws(&mut self, kind: ActionKind, more: u32) {
        match &mut self.merged {
            Some(merged) => merged.surplus = merged.surplus.wrapping_add(more),
            None => self.untimed.add_surplus(kind, more),
        }
    }

    #[inline(always)]
    pub fn end_merged_draws(&mut self) {
        if self.merged.is_some() {
            self.finish_merged_draws();
        }
    }

    #[inline(never)]
    fn finish_merged_draws(&mut self) {
        match self.merged.take() {
            Some(MergedDraws {
                first, draws: 1, ..
            }) => {
                self.finish(first);
            }
            Some(MergedDraws {
                first,
                draws,
                surplus,
                ..
            }) => {
                self.finish(Step {
                    tag: Tag::AGGREGATE,
                    arguments: [draws, surplus, 0],
                    detail: 0,
                    ..first
                });
            }
            None => {}
        }
    }

    #[inline(always)]
    pub(super) fn bind_pipeline(&mut self, point: BindPoint, binding: Binding) {
        // The next draw may be one that the layer does not know, and invalid under the query of the
        // merged draws.
        if self.bindings.at(point).number != binding.number {
            self.end_merged_draws();
        }
        self.bindings.bind_pipeline(point, binding);
    }

    pub fn bind_shaders(&mut self, shaders: impl Iterator<Item = (vk::ShaderStageFlags, u32)>) {
        self.end_merged_draws();
        self.bindings.bind_shaders(shaders, &mut self.log);
    }

    pub fn inputs(&mut self) -> &mut ShaderInputs {
        self.bindings.inputs()
    }

    #[inline(always)]
    fn describes_inputs(&self) -> bool {
        self.timer.family().settings.level == Level::Verbose
    }

    /// Returns the inputs if the next command's step is to describe them.
    #[inline(always)]
    pub fn inputs_to_describe(&mut self) -> Option<&mut ShaderInputs> {
        let is_wanted = self.describes_inputs();
        self.bindings.inputs_if_any().filter(|_| is_wanted)
    }

    /// Notes that the next command runs a twin.
    pub fn add_twin_call(&mut self, call: TwinCalls) {
        call.add_to(&mut self.log.twin_calls);
    }

    pub fn trial_log(&mut self) -> &mut TrialLog {
        self.log.trial.get_or_insert_default()
    }

    pub fn inputs_and_trial_log(&mut self) -> (&ShaderInputs, &mut TrialLog) {
        (
            self.bindings.inputs(),
            self.log.trial.get_or_insert_default(),
        )
    }

    /// Has the commands at that point go by another number, and returns the one that they had.
    pub fn renumber(&mut self, point: vk::PipelineBindPoint, number: u32) -> Option<u32> {
        self.end_merged_draws();
        Some(self.bindings.renumber(BindPoint::of(point)?, number))
    }

    /// `record` adds commands of the layer's own outside any render pass. They are in no command's time.
    pub fn add_own_commands<T>(&mut self, record: impl FnOnce() -> T) -> T {
        self.pass.note_action();
        self.stamp();
        self.timer.note_work();
        record()
    }

    /// The program's own statistics would count them, and a pass has no place for their copies.
    pub fn allows_extra_dispatches(&self) -> bool {
        !self.pass.is_inside() && !self.timer.is_program_counting()
    }

    pub fn is_outside_passes(&self) -> bool {
        self.pass.is_outside()
    }

    /// While the program's own statistics query is active, the layer cannot begin one.
    pub fn set_program_is_counting(&mut self, is_counting: bool) {
        self.end_merged_draws();
        self.timer.set_program_is_counting(is_counting);
    }
}
