//! Has the variants of `tickline try` run in a command buffer.

use super::CommandBuffer;
use super::command_buffer::RecordCommand;
use crate::details::PassTargets;
use crate::fault;
use crate::record::{Action, ActionKind};
use crate::twins::{Original, Replay, Size, Turn, Variant, Variants, one_pixel_of};
use ash::vk::{self, DynamicState as Dynamic, PipelineBindPoint as Point};
use std::collections::HashMap;
use std::sync::Arc;
use tickline_capture::model::Reason;
use tickline_control::trial::WhatIf;

/// A replay runs a call several times more, so only this many of one size get one in a command buffer, and past
/// this many in all only the first of each size.
const MOST_REPLAYS_OF_A_SIZE: u32 = 16;
const MOST_REPLAYS: u32 = 64;
const MOST_PICTURED_PASSES: usize = 32;

/// What a recording needs for the trial.
#[derive(Default)]
pub struct TrialCaller {
    /// This says why it gets no times, and so no variants.
    refusal: Option<Reason>,
    runs_once: bool,
    /// These are the dynamic state that the program has set, which a what-if changes for its call.
    scissors: Vec<vk::Rect2D>,
    blend_enables: Vec<vk::Bool32>,
    replays: HashMap<Size, u32>,
    /// One that is submitted again and again keeps a turn of its own.
    own_turn: Option<u64>,
    /// The open pass has draws of this turn, and is to have its pictures taken.
    pictured: Option<Turn>,
}

/// What is to be done for one of the program's calls.
pub(super) struct TrialCall {
    point: Point,
    original: Arc<Original>,
    variants: Arc<Variants>,
    course: Course,
}

enum Course {
    Replay(Replay),
    /// The variant with that index runs in place of the original.
    Turn(usize),
}

impl TrialCaller {
    pub fn new(refusal: Option<Reason>, runs_once: bool) -> Self {
        Self {
            refusal,
            runs_once,
            ..Self::default()
        }
    }

    /// Without a `first`, these are all that there are.
    pub fn note_scissors(&mut self, first: Option<u32>, scissors: &[vk::Rect2D]) {
        if first.is_none() {
            self.scissors.clear();
        }
        set_state(&mut self.scissors, first.unwrap_or(0), scissors);
    }

    pub fn note_blend_enables(&mut self, first: u32, enables: &[vk::Bool32]) {
        set_state(&mut self.blend_enables, first, enables);
    }
}

/// Writes `values` into `all` from `first` on.
fn set_state<T: Copy + Default>(all: &mut Vec<T>, first: u32, values: &[T]) {
    let range = first as usize..first as usize + values.len();
    all.resize(all.len().max(range.end), T::default());
    all[range].copy_from_slice(values);
}

impl CommandBuffer {
    pub fn trial_caller(&mut self) -> Option<&mut TrialCaller> {
        self.twin_caller.as_mut()?.trial.as_mut()
    }

    /// Returns `None` unless the call is one of the trial's pipeline, and the variants are to run.
    pub(super) fn plan_trial_call(&mut self, action: Action) -> Option<TrialCall> {
        let device = self.device.clone();
        let objects = &device.objects;
        let twins = objects.twins.as_ref()?;
        let trial = twins.trial.as_ref()?;
        let point = match action.kind {
            ActionKind::Draw | ActionKind::MeshDraw => Point::GRAPHICS,
            ActionKind::Dispatch => Point::COMPUTE,
            _ => return None,
        };
        let twin_caller = self.twin_caller.as_mut()?;
        let caller = twin_caller
            .trial
            .as_mut()
            .filter(|it| it.refusal.is_none())?;
        let (original, number) = twin_caller
            .bound
            .original(twins, &objects.pipelines, point)?;
        let variants = original.variants(twins, number, &objects.pipelines)?;
        let recorder = self.recorder.settled()?;
        if point == Point::COMPUTE && !recorder.allows_extra_dispatches() {
            trial.note_unchecked("some of its calls lie in a render pass or under the program's own statistics query");
            return None;
        }
        let (inputs, log) = recorder.inputs_and_trial_log();
        log.hold(&variants);
        let count = variants.all.len();
        let course = if point == Point::COMPUTE {
            let size = (action.arguments != [0; 3]).then_some(action.arguments);
            let is_full = caller.replays.values().sum::<u32>() >= MOST_REPLAYS;
            if caller
                .replays
                .get(&size)
                .is_some_and(|&replays| is_full || replays >= MOST_REPLAYS_OF_A_SIZE)
            {
                return None;
            }
            let call = trial.turns.next_call(size);
            match Replay::plan(
                trial,
                &variants,
                call,
                (inputs, &objects.descriptors, &objects.resources),
                &device.queues.readback,
                log,
            ) {
                Ok(replay) => {
                    *caller.replays.entry(size).or_default() += 1;
                    Course::Replay(replay?)
                }
                Err(cause) => {
                    trial.note_unchecked(cause);
                    Course::Turn(Turn::of(call, count).variant)
                }
            }
        } else {
            let number = match caller.runs_once {
                true => trial.turns.of_draws(Some(device.session.demand.frame())),
                false => *caller
                    .own_turn
                    .get_or_insert_with(|| trial.turns.of_draws(None)),
            };
            let turn = Turn::of(number, count);
            if caller.runs_once
                && turn.series.is_some()
                && variants
                    .all
                    .iter()
                    .any(|it| it.index > 0 && it.what_if.is_none())
            {
                caller.pictured = Some(turn);
                if self.traits.is_secondary || log.pictures.len() >= MOST_PICTURED_PASSES {
                    trial.note_unchecked("it draws in a secondary command buffer, or in too many passes for pictures of all");
                }
            }
            Course::Turn(turn.variant)
        };
        log.has_turns |= matches!(course, Course::Turn(_));
        Some(TrialCall {
            point,
            original,
            variants,
            course,
        })
    }

    /// # Safety
    /// The program is recording the command that the call was planned for, and `record` records it.
    pub(super) unsafe fn record_trial_call(&mut self, call: &TrialCall, record: RecordCommand<'_>) {
        let (device, handle) = (self.device.clone(), self.handle);
        let Some(twins) = &device.objects.twins else {
            return record(self, true);
        };
        // SAFETY: each variant is a twin of what the program has bound, and the recording holds it and the replay's
        // memory. The program keeps its own pipeline live while it records.
        unsafe {
            match &call.course {
                &Course::Turn(variant) => {
                    self.run_variant(call, &call.variants.all[variant], false, record);
                    twins.bind(handle, &call.original.bindable);
                }
                Course::Replay(replay) => {
                    self.record(|recorder, _| {
                        recorder.add_own_commands(|| replay.before_runs(&device.calls, handle))
                    });
                    for (run, &variant) in replay.runs.iter().enumerate() {
                        self.run_variant(call, &call.variants.all[variant], true, record);
                        self.record(|recorder, _| recorder.add_own_commands(|| ()));
                        replay.after_run(run, &device.calls, handle);
                    }
                    twins.bind(handle, &call.original.bindable);
                    record(self, true);
                }
            }
        }
    }

    /// # Safety
    /// As for [`record_trial_call`](Self::record_trial_call), with one of the call's variants.
    unsafe fn run_variant(
        &mut self,
        call: &TrialCall,
        variant: &Variant,
        is_replay: bool,
        record: RecordCommand<'_>,
    ) {
        let number = self
            .record(|recorder, _| {
                recorder.renumber(call.point, variant.numbers[usize::from(is_replay)])
            })
            .flatten();
        // SAFETY: the caller vouches for the variant and the place.
        unsafe {
            self.device
                .objects
                .twins
                .iter()
                .for_each(|it| it.bind(self.handle, &variant.bindable));
            self.set_dynamic_state(&call.variants, variant.what_if, true);
            record(self, variant.what_if != Some(WhatIf::NoCall));
            self.set_dynamic_state(&call.variants, variant.what_if, false);
        }
        self.record(|recorder, _| recorder.renumber(call.point, number?));
    }

    /// Applies a what-if to the state that the program has set, or takes it back.
    ///
    /// # Safety
    /// One of the variants is bound.
    unsafe fn set_dynamic_state(
        &mut self,
        variants: &Variants,
        what_if: Option<WhatIf>,
        is_applied: bool,
    ) {
        let (next, handle) = (self.next.clone(), self.handle);
        let Some(caller) = self.trial_caller() else {
            return;
        };
        match what_if {
            Some(WhatIf::OnePixel) if !caller.scissors.is_empty() => {
                let all = Vec::from_iter(
                    caller
                        .scissors
                        .iter()
                        .map(|&it| if is_applied { one_pixel_of(it) } else { it }),
                );
                let with_count = next
                    .vkCmdSetScissorWithCount
                    .or(next.vkCmdSetScissorWithCountEXT);
                // SAFETY: that state is dynamic, and the program has set as many scissors, none of them smaller.
                unsafe {
                    match (variants.dynamic_scissor, with_count, next.vkCmdSetScissor) {
                        (Some(Dynamic::SCISSOR_WITH_COUNT), Some(set), _) => {
                            set(handle, all.len() as u32, all.as_ptr())
                        }
                        (Some(Dynamic::SCISSOR), _, Some(set)) => {
                            set(handle, 0, all.len() as u32, all.as_ptr())
                        }
                        _ => {}
                    }
                }
            }
            Some(WhatIf::NoBlending)
                if variants.has_dynamic_blending && !caller.blend_enables.is_empty() =>
            {
                let all = Vec::from_iter(
                    caller
                        .blend_enables
                        .iter()
                        .map(|&it| if is_applied { vk::FALSE } else { it }),
                );
                // SAFETY: that state is dynamic, and the program has set it for as many targets.
                next.vkCmdSetColorBlendEnableEXT
                    .inspect(|set| unsafe { set(handle, 0, all.len() as u32, all.as_ptr()) });
            }
            _ => {}
        }
    }

    /// # Safety
    /// The pass with those targets has just ended or been suspended, and the recorder knows that.
    pub(super) unsafe fn take_trial_pictures(&mut self, targets: &PassTargets) {
        let (device, handle) = (self.device.clone(), self.handle);
        if self.record(|recorder, _| recorder.is_outside_passes()) != Some(true) {
            return;
        }
        let (Some(turn), Some(camera)) = (
            self.trial_caller().and_then(|it| it.pictured.take()),
            &device.camera,
        ) else {
            return;
        };
        fault::contain(|| {
            let recorder = self.recorder.settled()?;
            if recorder.trial_log().pictures.len() < MOST_PICTURED_PASSES {
                // SAFETY: this is outside any pass, in a command buffer that has queries and so is not protected. The
                // pass has just left its targets in their final layouts.
                let shots = recorder.add_own_commands(|| unsafe {
                    camera.shoot(handle, targets, &device.queues.readback)
                });
                recorder.trial_log().pictures.push((turn, shots));
            }
            Some(())
        });
    }
}
