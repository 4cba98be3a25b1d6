//! Records draws, dispatches and every other command that gets a span. This is the hot path.

use super::recorder::{Place, Recorder};
use super::step::{SHADER_SET, Step, Tag};
use crate::details::ShaderInputs;
use crate::pipelines::{Binding, ShaderSet};
use crate::probes;
use crate::queries::{Lane, QueryKind};
use ash::vk;
use tickline_capture::model::{Category, Reason};
use tickline_control::settings::Level;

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
    command: u16,
    kind: ActionKind,
    arguments: [u32; 3],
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

impl Recorder {
    /// Returns the command's step so far, for [`end_command`](Self::end_command).
    #[inline(always)]
    pub fn begin_command(&mut self, action: Action) -> Step {
        use ActionKind::*;
        self.note_action();
        let (category, binding, query) = match action.kind {
            Draw => (Category::Draw, self.bound[GRAPHICS], Some(QueryKind::Graphics)),
            MeshDraw => (Category::Draw, self.bound[GRAPHICS], Some(QueryKind::Mesh)),
            UncountableDraw => (Category::Draw, self.bound[GRAPHICS], None),
            Dispatch => (Category::Dispatch, self.bound[COMPUTE], Some(QueryKind::Compute)),
            Generated if self.place == Place::InlinePass => (Category::Draw, Binding::UNKNOWN, None),
            Generated | ForeignDispatch => (Category::Dispatch, Binding::UNKNOWN, None),
            Trace => (Category::Trace, self.bound[RAY_TRACING], None),
            Transfer => (Category::Transfer, Binding::UNKNOWN, None),
            Barrier => (Category::Barrier, Binding::UNKNOWN, None),
        };
        let mut step = Step { category: category as u8, command: action.command, ..Step::new(Tag::TALLY) };
        if self.family().level < Level::Workload {
            if !self.has_stamp {
                self.stamp();
            }
            return step;
        }

        (step.tag, step.pipeline, step.arguments) = (Tag::COMMAND, binding.number, action.arguments);
        if self.inputs.is_some() && binding.number != 0 {
            step.detail = self.detail_of_inputs(category);
        }
        self.stamp();
        if category.can_have_statistics() {
            step.uncounted = Reason::encode(self.begin_statistics(query, binding, &mut step).err());
        }
        probes::reach("record");
        step
    }

    /// For a barrier, which is part of the frame graph, and so is kept even at a level that does not time it.
    pub fn begin_described_command(&mut self, action: Action, describe: impl FnOnce(&mut Vec<u8>)) -> Step {
        let mut step = self.begin_command(action);
        if self.family().level == Level::Structure {
            (step.tag, step.untimed) = (Tag::COMMAND, Reason::Level as u8);
        }
        if step.tag == Tag::COMMAND {
            step.detail = self.store_detail(describe);
        }
        step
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

    /// Statistics queries cannot nest, and none may be open across a subpass or a secondary. One around each command
    /// avoids all of that; the reader sums them upward.
    #[inline(always)]
    fn begin_statistics(&mut self, query: Option<QueryKind>, binding: Binding, step: &mut Step) -> Result<(), Reason> {
        self.family().no_statistics.or(self.obstacle()).map_or(Ok(()), Err)?;
        if self.program_is_counting {
            return Err(Reason::ProgramQuery);
        }
        let kind = query.ok_or(Reason::UncountableCommand)?;
        // A counter for a stage that the pipeline lacks is undefined, not zero.
        let counters = self.family().store(kind).counters.0 & binding.counters;
        if counters == 0 {
            return Err(Reason::NoStatistics);
        }
        let lane = Lane::new(kind, self.views);
        let slot = self.take_slot(lane)?;
        // SAFETY: there is no obstacle, no other statistics query is active, and `end_command` ends this one.
        unsafe {
            self.family().calls.core.cmd_begin_query(self.buffer, slot.pool, slot.index, vk::QueryControlFlags::empty())
        };
        self.open_query = Some(slot);
        (step.counters, step.counter_lane, step.counter_slots) = (counters, lane.0, self.views);
        Ok(())
    }

    /// `step` is `None` after a panic, when only the open query still matters.
    #[inline(always)]
    pub fn end_command(&mut self, step: Option<Step>) {
        if let Some(slot) = self.open_query.take() {
            // SAFETY: `begin_statistics` began it just before the program's command.
            unsafe { self.family().calls.core.cmd_end_query(self.buffer, slot.pool, slot.index) };
        }
        self.at_stamp = false;
        match step {
            Some(step) if step.tag == Tag::TALLY => self.tally(step),
            Some(step) if step.untimed != 0 => self.push(step),
            Some(mut step) => {
                match self.write_stamp() {
                    Ok(()) => step.stamp_slots = self.views,
                    Err(reason) => step.untimed = reason as u8,
                }
                self.push(step);
            }
            None => {}
        }
    }

    #[inline]
    fn tally(&mut self, step: Step) {
        let mut run = self.steps.iter_mut().rev().take_while(|earlier| earlier.tag == Tag::TALLY);
        match run.find(|earlier| earlier.category == step.category) {
            Some(earlier) => earlier.arguments[0] = earlier.arguments[0].saturating_add(1),
            None => self.push(Step { arguments: [1, 0, 0], ..step }),
        }
    }

    pub fn bind_pipeline(&mut self, bind_point: vk::PipelineBindPoint, binding: Binding) {
        let point = match bind_point {
            vk::PipelineBindPoint::GRAPHICS => GRAPHICS,
            vk::PipelineBindPoint::COMPUTE => COMPUTE,
            vk::PipelineBindPoint::RAY_TRACING_KHR => RAY_TRACING,
            _ => return,
        };
        self.bound[point] = binding;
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
        self.bound[point] = Binding::new(SHADER_SET | self.shader_sets.len() as u32, set.stages());
        self.shader_sets.push(set);
    }

    /// While the program's own statistics query is active, the layer cannot begin one.
    pub fn set_program_is_counting(&mut self, is_counting: bool) {
        self.program_is_counting = is_counting;
    }
}
