//! One of the program's pipelines or sets of shader objects, with its twins.

use super::schedule::{Due, Size, Turns};
use super::twin::{Bindable, Twin};
use super::{Call, Permission, Recipes, Twins, Variants};
use crate::lock::{Mutex, rank};
use crate::pipelines::Pipelines;
use once_cell::sync::OnceCell;
use std::sync::Arc;
use tickline_capture::model::TwinObstacle;
use tickline_spirv::Resources;

/// A twin counts all its calls together, so each size needs one of its own, and a compile. Any further
/// sizes share one.
const MOST_SIZES: usize = 16;
/// While twins are still being compiled, those that are ready wait for each so many frames, so that
/// they spoil few frames between them.
const FRAMES_BETWEEN_STRAGGLERS: u64 = 64;

type MadeTwin = Result<Arc<Twin>, TwinObstacle>;

pub struct Original {
    pub bindable: Bindable,
    pub recipes: Recipes,
    /// These are a kernel's, if its module is understood and it has descriptor sets.
    resources: OnceCell<Option<Resources>>,
    variants: OnceCell<Option<Arc<Variants>>>,
    state: Mutex<State, rank::Original>,
}

#[derive(Default)]
struct State {
    turns: Turns,
    sizes: Vec<OneSize>,
}

#[derive(Default)]
struct OneSize {
    size: Size,
    due: Due,
    latest_frame: Option<u64>,
    has_waited_for_time: bool,
    is_ordered: bool,
    twin: Arc<OnceCell<MadeTwin>>,
}

impl Original {
    pub fn new(bindable: Bindable, recipes: Recipes) -> Self {
        Self {
            bindable,
            recipes,
            resources: OnceCell::new(),
            state: Mutex::default(),
            variants: OnceCell::new(),
        }
    }

    pub fn resources(&self) -> Option<&Resources> {
        let read = || {
            let recipe = self
                .recipes
                .as_ref()
                .ok()?
                .first()
                .filter(|it| !it.has_descriptor_buffers)?;
            let stage = recipe.all_stages().next()?;
            Resources::of(
                &stage.module.code()?,
                stage.execution_model()?,
                stage.entry_point(),
            )
        };
        self.resources.get_or_init(read).as_ref()
    }

    /// Returns `None` unless this is the pipeline of the trial. `number` is its own.
    pub fn variants(
        &self,
        twins: &Twins,
        number: u32,
        pipelines: &Pipelines,
    ) -> Option<Arc<Variants>> {
        let build = || {
            Variants::build(
                twins.trial.as_ref()?,
                self,
                number,
                pipelines,
                &twins.driver,
            )
            .map(Arc::new)
        };
        self.variants.get_or_init(build).clone()
    }

    /// Returns the twin that is to count this call and the size that it is for, or `None` if the call is
    /// to be timed. `pipeline` is the original's number, and `catch_up` returns once the schedule has the
    /// times of all finished calls.
    pub fn counting_twin(
        &self,
        twins: &Twins,
        pipeline: u32,
        call: &Call,
        catch_up: impl FnOnce(),
    ) -> Result<Option<(Arc<Twin>, Size)>, TwinObstacle> {
        let recipes = self.recipes.as_ref().map_err(|&obstacle| obstacle)?;
        let schedule = &twins.schedule;
        let frame = call.moment.frame;
        let state = &mut *self.state.lock();
        if state.turns.begins(call.moment, schedule) {
            state.sizes.iter_mut().for_each(|it| it.due = Due::Next);
        }
        let slot = state.slot_for(call.size);
        let is_first_in_frame = slot.latest_frame.replace(frame) != Some(frame);
        let is_due = slot.due == Due::In(frame) || slot.due == Due::Next && is_first_in_frame;
        match call.permission {
            Permission::Never(obstacle) => return Err(obstacle),
            Permission::NotNow => return Ok(None),
            Permission::Granted if schedule.counts_all => {
                return Ok(Some((
                    slot.twin
                        .get_or_init(|| twins.counting.twin(recipes))
                        .clone()?,
                    slot.size,
                )));
            }
            Permission::Granted if !is_due => return Ok(None),
            Permission::Granted => {}
        }
        // A short computation may be over before the collector has next looked for results.
        if !call.is_interactive
            && schedule.judge(pipeline, call.size)?.is_none()
            && !std::mem::replace(&mut slot.has_waited_for_time, true)
        {
            catch_up();
        }
        let Some(ns) = schedule.judge(pipeline, call.size)? else {
            return Ok(None);
        };
        if !call.is_interactive {
            slot.twin.get_or_init(|| twins.counting.twin(recipes));
        } else if !std::mem::replace(&mut slot.is_ordered, true) {
            let (twin, device, recipes) =
                (slot.twin.clone(), twins.counting.clone(), recipes.clone());
            twins
                .compiler
                .add(move || _ = twin.get_or_init(|| device.twin(&recipes)));
        }
        let twin = slot.twin.get().ok_or(TwinObstacle::Compiling)?.clone()?;
        let may_begin = twins.compiler.is_idle() || frame.is_multiple_of(FRAMES_BETWEEN_STRAGGLERS);
        if slot.due == Due::Next && !may_begin {
            return Err(TwinObstacle::Compiling);
        }
        if !schedule.reserve(frame, ns) {
            return Ok(None);
        }
        slot.due = Due::In(frame);
        Ok(Some((twin, slot.size)))
    }
}

impl State {
    fn slot_for(&mut self, size: Size) -> &mut OneSize {
        let position = |size| self.sizes.iter().position(|it| it.size == size);
        let size = size.filter(|_| position(size).is_some() || self.sizes.len() < MOST_SIZES);
        let at = position(size).unwrap_or(self.sizes.len());
        if at == self.sizes.len() {
            self.sizes.push(OneSize {
                size,
                ..OneSize::default()
            });
        }
        &mut self.sizes[at]
    }
}
