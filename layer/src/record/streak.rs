//! The hot path: a command like the one before it.
//!
//! Most draws follow a draw, and then all that `commands` decided for the first still holds. A streak keeps those
//! decisions, so that the rest need one comparison and cannot panic. Whatever else the recorder hears of ends the streak
//! first, which settles its count with the recorder's own state.

use super::commands::{Action, ActionKind};
use super::recorder::{Place, Recorder};
use super::step::Step;
use crate::queries::{QueryKind, Slot};
use ash::vk::Handle;

#[derive(Clone, Copy, Default)]
pub struct Streak {
    /// Commands of this kind are only added to a count. At most one of the two kinds is set.
    counts: Option<ActionKind>,
    /// Commands of this kind each get their queries.
    times: Option<ActionKind>,
    length: u32,
    /// The slots at hand last for this many.
    limit: u32,
    /// The step that holds the count, unless a run of merged draws does.
    counted_in: usize,
    /// What each counted command adds to the sampling sum. The one that makes it overflow is timed.
    sampling_rate: u32,
    template: Step,
    /// Those of its first command. A null pool stands for none.
    stamp: Slot,
    closing: Slot,
    statistics: Slot,
}

impl Recorder {
    /// Records the command through `down` and returns true, if it continues a streak.
    #[inline(always)]
    pub fn continue_streak(&mut self, action: Action, down: impl Fn()) -> bool {
        let streak = &mut self.streak;
        if streak.counts == Some(action.kind) {
            let Some(sum) = self.sampling_sum.checked_add(streak.sampling_rate) else { return false };
            self.sampling_sum = sum;
            streak.length = streak.length.wrapping_add(1);
            down();
            return true;
        }
        if streak.times != Some(action.kind) || streak.length == streak.limit {
            return false;
        }
        let (family, buffer, position) = (&*self.family, self.buffer, streak.length);
        let at = |first: Slot| Slot { index: first.index + position, ..first };
        let if_any = |first: Slot| (!first.pool.is_null()).then(|| at(first));
        streak.length += 1;
        // SAFETY: nothing has changed since the previous command had these queries. By the limit, the slots are free
        // and the log has room.
        unsafe {
            let logged = self.steps.len();
            let step = self.steps.as_mut_ptr().add(logged);
            step.write(streak.template);
            ((*step).command, (*step).arguments) = (action.command, action.arguments);
            self.steps.set_len(logged + 1);
            if let Some(slot) = if_any(streak.statistics) {
                family.calls.core.cmd_begin_query(buffer, slot.pool, slot.index, Default::default());
                down();
                family.calls.core.cmd_end_query(buffer, slot.pool, slot.index);
            } else {
                down();
            }
            family.write_stamp(buffer, at(streak.stamp), if_any(streak.closing));
        }
        true
    }

    pub(super) fn start_counted_streak(&mut self, kind: ActionKind, counted_in: usize, sampling_rate: u32) {
        (self.streak.counts, self.streak.counted_in, self.streak.sampling_rate) =
            (Some(kind), counted_in, sampling_rate);
    }

    /// After a command that got its timestamp.
    pub(super) fn start_timed_streak(&mut self, kind: ActionKind, template: Step) {
        if self.views > 1 || (self.family.isolates && self.place == Place::Outside) {
            return;
        }
        let mut limit = u32::try_from(self.steps.capacity() - self.steps.len()).unwrap_or(u32::MAX);
        let needs_closing = self.needs_closing_stamp();
        let mut next = |kind| {
            let (slot, free) = self.slots.peek(kind);
            limit = limit.min(free);
            slot
        };
        let (stamp, closing) = (
            next(QueryKind::TIMESTAMP),
            if needs_closing { next(QueryKind::CLOSING_TIMESTAMP) } else { Slot::default() },
        );
        let statistics = if template.counter_slots > 0 { next(template.counter_kind) } else { Slot::default() };
        self.streak = Streak { times: Some(kind), limit, template, stamp, closing, statistics, ..Streak::default() };
    }

    /// Returns whether the streak can go on, with that pipeline in place of one with the same counters.
    pub(super) fn switch_streak(&mut self, from: u32, to: u32) -> bool {
        if self.streak.times.is_some() {
            let is_its_own = self.streak.template.pipeline == from && from != 0 && to != 0;
            if is_its_own {
                self.streak.template.pipeline = to;
            }
            return is_its_own;
        }
        self.run.is_none() && !self.counts_by_pipeline()
    }

    #[inline(always)]
    pub fn end_streak(&mut self) {
        let length = std::mem::take(&mut self.streak.length);
        let (was_counted, _) = (self.streak.counts.take().is_some(), self.streak.times.take());
        if length > 0 {
            self.settle_streak(length, was_counted);
        }
    }

    fn settle_streak(&mut self, length: u32, was_counted: bool) {
        let Streak { counted_in, template, stamp, closing, statistics, .. } = self.streak;
        if was_counted {
            let count =
                self.run.as_mut().map_or_else(|| &mut self.steps[counted_in].arguments[0], |run| &mut run.draws);
            *count = count.saturating_add(length);
        } else {
            let kinds = [
                (stamp, QueryKind::TIMESTAMP),
                (closing, QueryKind::CLOSING_TIMESTAMP),
                (statistics, template.counter_kind),
            ];
            kinds
                .into_iter()
                .filter(|(first, _)| !first.pool.is_null())
                .for_each(|(_, kind)| self.slots.skip(kind, length));
        }
    }
}
