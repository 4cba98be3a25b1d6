//! Records draws, dispatches and every other command that gets a span. `streak` repeats what this decides.

use super::empty_queries::Site;
use super::recorder::{Place, Recorder};
use super::sampling::SamplingKey;
use super::step::{SHADER_SET, Step, Tag};
use crate::details::ShaderInputs;
use crate::pipelines::{Binding, ShaderSet};
use crate::probes;
use crate::queries::QueryKind;
use ash::vk;
use tickline_capture::model::{Category, Reason};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ActionKind {
    Draw,
    MeshDraw,
    /// A cluster draw, which is invalid under most statistics.
    UncountableDraw,
    Dispatch,
    /// A CUDA kernel or a graph: it does not run the bound compute pipeline.
    ForeignDispatch,
    Trace,
    /// Device-generated commands, which may switch pipelines and may be mesh draws.
    Generated,
    Transfer,
    Barrier,
}

#[derive(Clone, Copy)]
pub struct Action {
    /// An index into the generated list of actions.
    pub command: u16,
    pub kind: ActionKind,
    pub arguments: [u32; 3],
}

impl Action {
    #[inline(always)]
    pub fn new(command: u16, kind: ActionKind, arguments: [u32; 3]) -> Self {
        Self { command, kind, arguments }
    }
}

const GRAPHICS: usize = 0;
const COMPUTE: usize = 1;
const RAY_TRACING: usize = 2;

/// Draws with one pipeline, under one statistics query.
#[derive(Clone, Copy)]
pub struct Run {
    /// The first draw's.
    step: Step,
    kind: ActionKind,
    pub(super) draws: u32,
}

/// What is left to do once the program's command has been recorded.
#[derive(Clone, Copy)]
pub enum Begun {
    Nothing,
    Timed(ActionKind, Step),
}

impl Recorder {
    #[inline(always)]
    pub fn begin_command(&mut self, action: Action) -> Begun {
        use ActionKind::*;
        self.note_action();
        let (category, binding, legal_counters) = match action.kind {
            Draw => (Category::Draw, self.bound[GRAPHICS], Some(QueryKind::OF_DRAWS)),
            MeshDraw => (Category::Draw, self.bound[GRAPHICS], Some(self.family.mesh_counters)),
            UncountableDraw => (Category::Draw, self.bound[GRAPHICS], None),
            Dispatch => (Category::Dispatch, self.bound[COMPUTE], Some(QueryKind::OF_DISPATCHES)),
            Generated if self.place == Place::InlinePass => (Category::Draw, Binding::UNKNOWN, None),
            Generated | ForeignDispatch => (Category::Dispatch, Binding::UNKNOWN, None),
            Trace => (Category::Trace, self.bound[RAY_TRACING], None),
            Transfer => (Category::Transfer, Binding::UNKNOWN, None),
            Barrier => (Category::Barrier, Binding::UNKNOWN, None),
        };
        self.has_pipeline_work |= !matches!(category, Category::Transfer | Category::Barrier);
        if let Some((reason, rate)) = self.reason_to_count(category, binding.number) {
            let pipeline = if self.counts_by_pipeline() { binding.number } else { 0 };
            let step = self.count(category, action.command, pipeline, reason);
            self.start_counted_streak(action.kind, step, rate);
            return Begun::Nothing;
        }
        self.begin_timed_command(action, category, binding, legal_counters)
    }

    /// Says why the next command is counted and not timed, if it is, and gives its sampling rate.
    #[inline(always)]
    fn reason_to_count(&mut self, category: Category, pipeline: u32) -> Option<(Reason, u32)> {
        if let Some(reason) = self.only_counts {
            return Some((reason, 0));
        }
        let rates = self.family.sampling.as_ref().filter(|_| self.is_sampled)?;
        let rate = rates.rate(SamplingKey::new(pipeline, category as u8, &self.shader_sets))?;
        let is_chosen;
        (self.sampling_sum, is_chosen) = self.sampling_sum.overflowing_add(rate);
        (!is_chosen).then_some((Reason::NotSampled, rate))
    }

    #[inline(always)]
    fn begin_timed_command(
        &mut self,
        action: Action,
        category: Category,
        binding: Binding,
        legal_counters: Option<u16>,
    ) -> Begun {
        if let Some(run) =
            self.run.as_mut().filter(|run| run.kind == action.kind && run.step.pipeline == binding.number)
        {
            run.draws = run.draws.saturating_add(1);
            self.start_counted_streak(action.kind, 0, 0);
            return Begun::Nothing;
        }

        self.end_run();
        let statistics = category.can_have_statistics().then(|| self.statistics_kind(legal_counters, binding));
        if let Some(statistics) = statistics {
            let site = if category == Category::Draw { Site::BeforeDraw } else { Site::BeforeDispatch };
            self.try_empty_queries(site, statistics.ok());
        }
        self.stamp();
        let mut step = Step {
            category: category as u8,
            is_in_pass: self.is_in_pass(),
            command: action.command,
            pipeline: binding.number,
            arguments: action.arguments,
            ..Step::new(Tag::COMMAND)
        };
        if self.inputs.is_some() && binding.number != 0 {
            step.detail = self.detail_of_inputs(category);
        }
        if let Some(kind) = statistics {
            step.uncounted = Reason::encode(kind.and_then(|kind| self.begin_statistics(kind, &mut step)).err());
        }
        probes::reach("record");
        if category == Category::Draw && self.family.merges_draws && binding.number != 0 && self.obstacle().is_none() {
            (self.run, self.at_stamp) = (Some(Run { step, kind: action.kind, draws: 1 }), false);
            self.start_counted_streak(action.kind, 0, 0);
            return Begun::Nothing;
        }
        Begun::Timed(action.kind, step)
    }

    /// For a barrier, which is part of the frame graph, and so is kept even where it is not timed.
    pub fn begin_described_command(&mut self, action: Action, describe: impl FnOnce(&mut Vec<u8>)) -> Begun {
        if !self.describes_structure() {
            return self.begin_command(action);
        }
        self.note_action();
        let Some((reason, _)) = self.reason_to_count(Category::Barrier, 0) else {
            return match self.begin_timed_command(action, Category::Barrier, Binding::UNKNOWN, None) {
                Begun::Timed(kind, step) => Begun::Timed(kind, Step { detail: self.store_detail(describe), ..step }),
                nothing => nothing,
            };
        };
        self.begin_untimed();
        let (category, detail) = (Category::Barrier as u8, self.store_detail(describe));
        self.push(Step { category, command: action.command, untimed: reason as u8, detail, ..Step::new(Tag::COMMAND) });
        Begun::Nothing
    }

    pub fn inputs(&mut self) -> &mut ShaderInputs {
        self.inputs.get_or_insert_default()
    }

    #[cold]
    fn detail_of_inputs(&mut self, category: Category) -> u32 {
        let bind_point = match category {
            Category::Draw => vk::PipelineBindPoint::GRAPHICS,
            Category::Dispatch => vk::PipelineBindPoint::COMPUTE,
            _ => vk::PipelineBindPoint::RAY_TRACING_KHR,
        };
        let mut inputs = self.inputs.take().unwrap_or_default();
        let detail = inputs.stored(bind_point, |write| self.store_detail(write));
        self.inputs = Some(inputs);
        detail
    }

    /// The kind of statistics query for the next command, or why it can have none.
    #[inline(always)]
    fn statistics_kind(&self, legal_counters: Option<u16>, binding: Binding) -> Result<QueryKind, Reason> {
        self.family.no_statistics.or(self.obstacle()).map_or(Ok(()), Err)?;
        if self.program_is_counting {
            return Err(Reason::ProgramQuery);
        }
        match legal_counters.ok_or(Reason::UncountableCommand)? & binding.counters {
            0 => Err(Reason::NoStatistics),
            counters => Ok(QueryKind::statistics(counters)),
        }
    }

    /// Statistics queries cannot nest, and none may be open across a subpass or a secondary. One around each command
    /// avoids all of that; the reader sums them upward.
    #[inline(always)]
    pub(super) fn begin_statistics(&mut self, kind: QueryKind, step: &mut Step) -> Result<(), Reason> {
        self.obstacle().map_or(Ok(()), Err)?;
        let slot = self.take_slot(kind)?;
        // SAFETY: there is no obstacle, no other statistics query is active, and `end_command` ends this one.
        unsafe {
            self.family.calls.core.cmd_begin_query(self.buffer, slot.pool, slot.index, vk::QueryControlFlags::empty())
        };
        self.open_query = Some(slot);
        (step.counters, step.counter_kind, step.counter_slots) = (kind.counters().0, kind, self.views);
        Ok(())
    }

    /// `begun` is `None` after a panic, when only the open query still matters.
    #[inline(always)]
    pub fn end_command(&mut self, begun: Option<Begun>) {
        match begun {
            Some(Begun::Nothing) => {}
            Some(Begun::Timed(kind, step)) => {
                let step = self.finish(step);
                if step.untimed == 0 && step.pipeline != 0 && !self.is_sampled {
                    self.start_timed_streak(kind, step);
                }
            }
            None => self.end_statistics(),
        }
    }

    #[inline(always)]
    pub(super) fn end_statistics(&mut self) {
        if let Some(slot) = self.open_query.take() {
            // SAFETY: `begin_statistics` began it in this subpass, and only draws and changes of state have come since.
            unsafe { self.family.calls.core.cmd_end_query(self.buffer, slot.pool, slot.index) };
        }
        self.at_stamp = false;
    }

    #[inline(always)]
    fn finish(&mut self, mut step: Step) -> Step {
        self.end_statistics();
        match self.write_stamp() {
            Ok(()) => step.stamp_slots = self.views,
            Err(reason) => step.untimed = reason as u8,
        }
        self.push(step);
        step
    }

    #[inline(always)]
    pub fn end_run(&mut self) {
        if self.run.is_some() {
            self.finish_run();
        }
    }

    #[inline(never)]
    fn finish_run(&mut self) {
        if let Some(Run { step, draws, .. }) = self.run.take() {
            self.finish(if draws == 1 {
                step
            } else {
                Step { tag: Tag::RUN, arguments: [draws, 0, 0], detail: 0, ..step }
            });
        }
    }

    /// Calls per pipeline are what a sample is scaled by.
    pub(super) fn counts_by_pipeline(&self) -> bool {
        self.is_sampled || self.only_counts == Some(Reason::NotSampled)
    }

    /// The command buffer itself is still timed.
    #[inline(always)]
    fn begin_untimed(&mut self) {
        if !self.has_stamp && self.no_queries.is_none() {
            self.stamp();
        }
        self.at_stamp = false;
    }

    /// Returns the index of the step that has the count.
    #[inline(always)]
    fn count(&mut self, category: Category, command: u16, pipeline: u32, reason: Reason) -> usize {
        self.begin_untimed();
        // There are five categories, so commands that take turns still join up.
        let mut runs =
            self.steps.iter_mut().enumerate().rev().take(5).take_while(|(_, earlier)| earlier.tag == Tag::RUN);
        if let Some((index, earlier)) =
            runs.find(|(_, earlier)| (earlier.category, earlier.pipeline) == (category as u8, pipeline))
        {
            earlier.arguments[0] = earlier.arguments[0].saturating_add(1);
            return index;
        }
        self.push(Step {
            category: category as u8,
            untimed: reason as u8,
            uncounted: Reason::encode(category.can_have_statistics().then_some(reason)),
            command,
            pipeline,
            arguments: [1, 0, 0],
            ..Step::new(Tag::RUN)
        });
        self.steps.len() - 1
    }

    #[inline]
    pub fn bind_pipeline(&mut self, bind_point: vk::PipelineBindPoint, binding: Binding) {
        let point = match bind_point {
            vk::PipelineBindPoint::GRAPHICS => GRAPHICS,
            vk::PipelineBindPoint::COMPUTE => COMPUTE,
            vk::PipelineBindPoint::RAY_TRACING_KHR => RAY_TRACING,
            _ => return,
        };
        let before = std::mem::replace(&mut self.bound[point], binding);
        if before.counters != binding.counters || !self.switch_streak(before.number, binding.number) {
            self.end_streak();
        }
        // The next draw may be one that the layer does not know, and invalid under the run's query.
        if before.number != binding.number {
            self.end_run();
        }
        if point == GRAPHICS && !self.shader_sets.is_empty() {
            self.bound_shaders = ShaderSet::default();
        }
    }

    /// Which pipeline a set of shader objects amounts to is left to the collector, since finding out takes a lock.
    pub fn bind_shaders(&mut self, shaders: impl Iterator<Item = (vk::ShaderStageFlags, u32)>) {
        let mut graphics_changed = false;
        for (stage, shader) in shaders {
            if stage == vk::ShaderStageFlags::COMPUTE {
                self.bind_shader_set(COMPUTE, ShaderSet::default().with(stage, shader));
            } else {
                (self.bound_shaders, graphics_changed) = (self.bound_shaders.with(stage, shader), true);
            }
        }
        if graphics_changed {
            self.bind_shader_set(GRAPHICS, self.bound_shaders);
        }
    }

    fn bind_shader_set(&mut self, point: usize, set: ShaderSet) {
        self.end_run();
        self.bound[point] = Binding::new(SHADER_SET | self.shader_sets.len() as u32, set.stages());
        self.shader_sets.push(set);
    }

    /// While the program's own statistics query is active, the layer cannot begin one.
    pub fn set_program_is_counting(&mut self, is_counting: bool) {
        self.end_run();
        self.program_is_counting = is_counting;
    }
}
