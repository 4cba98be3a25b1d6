//! The hot path: a command like the one before it.
//!
//! Most draws follow a draw, and then all that `commands` decided for the first still holds. A
//! streak keeps those decisions, so that the rest need only a few comparisons and cannot panic. The
//! recorder knows nothing of them until the streak is settled. That is sound because
//! [`StreakRecorder`] owns both, and gives out the recorder only after settling. Settling also logs the
//! commands that were only counted.

use super::action::{Action, ActionKind};
use super::bindings::BindPoint;
use super::commands::Begun;
use super::recorder::{Coverage, Recorder, Usage};
use super::recording::Recording;
use super::step::Step;
use super::timer::SlotRow;
use crate::pipelines::Binding;
use ash::vk;

/// What happens to each command of a streak.
#[derive(Default)]
enum Streak {
    #[default]
    None,
    /// The command is added to the merged draws that are open.
    Merged,
    /// The command gets the next slots of the row, and a copy of this step. The log has room for
    /// the whole row.
    Timed { template: Step, row: SlotRow },
}

/// A command buffer's recorder, behind the fast path.
#[derive(Default)]
pub struct StreakRecorder {
    streak: Streak,
    /// The kind of command that continues the streak, or `None` if there is no streak.
    kind: Option<ActionKind>,
    /// How many commands of the streak the recorder has not logged yet.
    length: u32,
    /// `None` unless the command buffer is recording.
    recorder: Option<Recorder>,
}

impl StreakRecorder {
    #[inline]
    pub fn begin(&mut self, recorder: Recorder) {
        self.discard();
        self.recorder = Some(recorder);
    }

    /// The command buffer has been reset without having ended.
    pub fn discard(&mut self) {
        self.settled();
        self.recorder = None;
    }

    pub fn seal(&mut self) -> Option<(Recording, Usage)> {
        self.settled();
        self.recorder.take().map(Recorder::seal)
    }

    /// Call this after a panic.
    pub fn mark_broken(&mut self) {
        if let Some(recorder) = self.settled() {
            recorder.mark_broken();
        }
    }

    /// Ends any streak. This is the only way to the recorder.
    #[inline(always)]
    pub fn settled(&mut self) -> Option<&mut Recorder> {
        if self.kind.is_some() {
            self.settle();
        }
        let recorder = self.recorder.as_mut()?;
        if recorder.untimed.has_unlogged() {
            recorder.log_untimed();
        }
        Some(recorder)
    }

    #[inline]
    fn settle(&mut self) {
        let length = std::mem::take(&mut self.length);
        match (&self.streak, &mut self.recorder) {
            (Streak::None, _) | (_, None) => {}
            (Streak::Merged, Some(recorder)) => recorder.add_merged_draws(length),
            (Streak::Timed { row, .. }, Some(recorder)) => recorder.timer.take_row(row, length),
        }
        self.streak = Streak::None;
        self.kind = None;
    }

    /// Counts the command and returns true, if that is all that it needs.
    #[inline(always)]
    pub fn try_count(&mut self, command: u16, kind: ActionKind) -> bool {
        self.recorder
            .as_mut()
            .is_some_and(|recorder| recorder.untimed.try_add(command, kind))
    }

    #[inline(always)]
    pub fn describes_structure(&self) -> bool {
        self.recorder
            .as_ref()
            .is_some_and(|recorder| recorder.describes_structure)
    }

    /// Records the command through `down` and returns true, if it continues a streak or is only counted.
    #[inline(always)]
    pub fn continue_streak(&mut self, action: Action, down: impl Fn()) -> bool {
        if self.kind != Some(action.kind) {
            let is_counted = self.try_count(action.command, action.kind);
            if is_counted {
                down();
            }
            return is_counted;
        }
        let position = self.length;
        if let Streak::Timed { template, row } = &self.streak {
            let Some(recorder) = self.recorder.as_mut().filter(|_| position < row.length) else {
                return false;
            };
            self.length = position + 1;
            let steps = &mut recorder.log.steps;
            debug_assert!(
                steps.len() < steps.capacity(),
                "a streak is no longer than the room in its log"
            );
            // SAFETY: `end_command` cut the row to the log's spare capacity. Nothing else has
            // pushed a step since, because every other way to the recorder settles the streak
            // first.
            unsafe {
                let step = steps.as_mut_ptr().add(steps.len());
                step.write(*template);
                (*step).command = action.command;
                (*step).arguments = action.arguments;
                steps.set_len(steps.len() + 1);
            }
            // SAFETY: for the same reason nothing else has been recorded since the row was made,
            // and the position was checked above.
            unsafe { recorder.timer.record_in_row(row, position, down) };
            return true;
        }
        self.length = position.wrapping_add(1);
        down();
        true
    }

    /// Call this before the driver gets a command that continues no streak.
    #[inline(always)]
    pub fn begin_command(&mut self, action: Action) -> Option<Begun> {
        Some(self.settled()?.begin_command(action))
    }

    /// Call this after the driver has got that command. It starts a streak if more like it can be
    /// treated in the same way.
    #[inline(always)]
    pub fn end_command(&mut self, kind: ActionKind, begun: Option<Begun>) {
        debug_assert!(
            self.kind.is_none(),
            "`begin_command` has settled the streak"
        );
        let Some(recorder) = &mut self.recorder else {
            return;
        };
        self.streak = match (begun, recorder.end_command(begun), recorder.coverage) {
            (Some(Begun::Merged), ..) => Streak::Merged,
            (_, Some(template), Coverage::All) if template.pipeline != 0 => {
                let statistics = (template.counter_slots > 0).then_some(template.counter_kind);
                let Some(mut row) = recorder.timer.row(&recorder.pass, statistics) else {
                    return;
                };
                let room = recorder.log.steps.capacity() - recorder.log.steps.len();
                row.length = row.length.min(u32::try_from(room).unwrap_or(u32::MAX));
                Streak::Timed { template, row }
            }
            _ => return,
        };
        self.kind = Some(kind);
    }

    /// Call this after a multi-draw. One that was only counted has no step to keep its arguments
    /// in.
    #[inline]
    pub fn note_multi_draw(&mut self, action: Action) {
        if let Some(recorder) = &mut self.recorder {
            recorder.add_surplus_draws(action.kind, action.arguments[0].wrapping_sub(1));
        }
    }

    /// A streak goes on through a change of pipeline that makes no difference to its queries.
    #[inline(always)]
    pub fn bind_pipeline(&mut self, point: vk::PipelineBindPoint, binding: Binding) {
        let (Some(point), Some(recorder)) = (BindPoint::of(point), &mut self.recorder) else {
            return;
        };
        let before = recorder.bindings.at(point);
        match &mut self.streak {
            Streak::Timed { template, .. }
                if template.pipeline == before.number
                    && binding.number != 0
                    && before.counters == binding.counters =>
            {
                template.pipeline = binding.number;
            }
            _ => return self.bind_pipeline_between_streaks(point, binding),
        }
        recorder.bindings.bind_pipeline(point, binding);
    }

    #[inline(always)]
    fn bind_pipeline_between_streaks(&mut self, point: BindPoint, binding: Binding) {
        if let Some(recorder) = self.settled() {
            recorder.bind_pipeline(point, binding);
        }
    }
}
