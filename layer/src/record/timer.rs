//! Records the layer's queries into one of the program's command buffers, wherever they are legal.

use super::Family;
use super::pass::PassTracker;
use crate::queries::{QueryKind, Slot, SlotAllocator, SlotCounts, Slots};
use ash::vk;
use std::sync::Arc;
use tickline_capture::model::Reason;

/// Where the latest timestamp is, relative to the point that is being recorded.
#[derive(Clone, Copy, PartialEq, Eq)]
enum LatestStamp {
    None,
    /// The GPU does nothing between it and here.
    Here,
    Earlier,
}

/// Statistics queries cannot nest, so at most one is active.
#[derive(Clone, Copy)]
enum ActiveStatistics {
    None,
    /// The layer's own query, around the command, or the merged draws, that are being recorded.
    Own(Slot),
    /// The program has begun one, or the command buffer may inherit one.
    Programs,
}

/// The slots of the first of several commands in a row, each of which gets the same queries.
#[derive(Clone, Copy)]
pub struct SlotRow {
    stamp: Slot,
    closing: Option<Slot>,
    statistics: Option<(QueryKind, Slot)>,
    /// How many such commands the current blocks have slots for.
    pub length: u32,
}

/// The queries of one recording. For as long as it lives, its command buffer is recording on the
/// thread that holds it.
pub struct Timer {
    buffer: vk::CommandBuffer,
    family: Arc<Family>,
    slots: SlotAllocator,
    /// Says why it records no more queries at all.
    refusal: Option<Reason>,
    latest: LatestStamp,
    statistics: ActiveStatistics,
}

impl Timer {
    /// # Safety
    /// `buffer` belongs to `family` and has just begun. The timer is used only from within the
    /// program's commands on that buffer, with a [`PassTracker`] that has followed them all.
    pub unsafe fn new(
        buffer: vk::CommandBuffer,
        family: Arc<Family>,
        expected: &SlotCounts,
        refusal: Option<Reason>,
    ) -> Self {
        let mut slots = SlotAllocator::new(family.queries.clone(), expected);
        if refusal.is_none() {
            slots.reserve();
        }
        Self {
            buffer,
            family,
            slots,
            refusal,
            latest: LatestStamp::None,
            statistics: ActiveStatistics::None,
        }
    }

    #[inline(always)]
    pub fn family(&self) -> &Family {
        &self.family
    }

    #[inline(always)]
    pub fn refusal(&self) -> Option<Reason> {
        self.refusal
    }

    /// Stops all further queries. If that has happened already, the earlier reason is kept.
    pub fn refuse(&mut self, reason: Reason) {
        self.refusal.get_or_insert(reason);
    }

    /// Says why no query may be recorded here, if that is so.
    #[inline(always)]
    pub fn restriction(&self, pass: &PassTracker) -> Option<Reason> {
        self.refusal.or(pass.restriction())
    }

    #[inline(always)]
    pub fn has_stamp(&self) -> bool {
        self.latest != LatestStamp::None
    }

    #[inline(always)]
    pub fn is_at_stamp(&self) -> bool {
        self.latest == LatestStamp::Here
    }

    /// Notes that the GPU will have done something since the latest timestamp.
    #[inline(always)]
    pub fn note_work(&mut self) {
        if self.latest == LatestStamp::Here {
            self.latest = LatestStamp::Earlier;
        }
    }

    #[inline]
    pub fn write_stamp(&mut self, pass: &PassTracker) -> Result<(), Reason> {
        self.restriction(pass).map_or(Ok(()), Err)?;
        // The closing slot is taken first: it alone may stay unwritten, since it is never read.
        let closing = if self.needs_closing_stamp(pass) {
            Some(self.take_slot(QueryKind::CLOSING_TIMESTAMP, pass)?)
        } else {
            None
        };
        let slot = self.take_slot(QueryKind::TIMESTAMP, pass)?;
        // SAFETY: no restriction holds here, there is a slot for each view
        // (VUID-vkCmdWriteTimestamp-query-00831), and the ledger sees to a reset of all of a
        // recording's slots before each execution.
        unsafe { self.family.commands.write_stamp(self.buffer, slot, closing) };
        if self.isolates(pass) {
            let all = vk::PipelineStageFlags::ALL_COMMANDS;
            // SAFETY: commands are isolated only outside render passes.
            unsafe {
                self.family
                    .commands
                    .execution_barrier(self.buffer, all, all)
            };
        }
        self.latest = LatestStamp::Here;
        Ok(())
    }

    #[inline(always)]
    fn isolates(&self, pass: &PassTracker) -> bool {
        pass.is_outside() && self.family.settings.isolate
    }

    #[inline(always)]
    fn needs_closing_stamp(&self, pass: &PassTracker) -> bool {
        self.family.commands.closes_scenes && !pass.is_outside()
    }

    /// After one failure the recording asks for no more, so that each draw does not retry the
    /// driver.
    #[inline(always)]
    fn take_slot(&mut self, kind: QueryKind, pass: &PassTracker) -> Result<Slot, Reason> {
        self.slots
            .take(kind, pass.views())
            .ok_or_else(|| *self.refusal.insert(Reason::OutOfResources))
    }

    /// Makes sure that two timestamps and one such statistics query can be recorded, outside
    /// multiview.
    pub fn make_room_for_trial(
        &mut self,
        pass: &PassTracker,
        statistics: Option<QueryKind>,
    ) -> Option<()> {
        self.slots.make_room(QueryKind::TIMESTAMP, 2)?;
        if self.needs_closing_stamp(pass) {
            self.slots.make_room(QueryKind::CLOSING_TIMESTAMP, 2)?;
        }
        statistics.map_or(Some(()), |kind| self.slots.make_room(kind, 1))
    }

    /// Says why the next command can have no statistics query, whatever it is.
    #[inline(always)]
    pub fn statistics_restriction(&self, pass: &PassTracker) -> Option<Reason> {
        let by_program =
            matches!(self.statistics, ActiveStatistics::Programs).then_some(Reason::ProgramQuery);
        self.family
            .no_statistics
            .or(self.restriction(pass))
            .or(by_program)
    }

    /// No statistics query may be open across a subpass or a secondary. One around each command
    /// avoids that, and the reader sums them upward.
    #[inline(always)]
    pub fn begin_statistics(&mut self, kind: QueryKind, pass: &PassTracker) -> Result<(), Reason> {
        debug_assert!(
            matches!(self.statistics, ActiveStatistics::None),
            "statistics queries cannot nest"
        );
        self.restriction(pass).map_or(Ok(()), Err)?;
        let slot = self.take_slot(kind, pass)?;
        // SAFETY: no restriction holds here, and callers have asked `statistics_restriction`, so no
        // other statistics query is active (VUID-vkCmdBeginQuery-queryPool-01922).
        unsafe {
            self.family.calls().core.cmd_begin_query(
                self.buffer,
                slot.pool,
                slot.index,
                Default::default(),
            )
        };
        self.statistics = ActiveStatistics::Own(slot);
        Ok(())
    }

    /// Ends the layer's own statistics query, if one is active.
    #[inline(always)]
    pub fn end_statistics(&mut self) {
        if let ActiveStatistics::Own(slot) = self.statistics {
            // SAFETY: `begin_statistics` began it, and the recorder ends it before the subpass does
            // (VUID-vkCmdEndQuery-None-01923 and -None-07007).
            unsafe {
                self.family
                    .calls()
                    .core
                    .cmd_end_query(self.buffer, slot.pool, slot.index)
            };
            self.statistics = ActiveStatistics::None;
        }
        self.note_work();
    }

    pub fn is_program_counting(&self) -> bool {
        matches!(self.statistics, ActiveStatistics::Programs)
    }

    pub fn set_program_is_counting(&mut self, is_counting: bool) {
        self.end_statistics_if_own();
        self.statistics = if is_counting {
            ActiveStatistics::Programs
        } else {
            ActiveStatistics::None
        };
    }

    fn end_statistics_if_own(&mut self) {
        if matches!(self.statistics, ActiveStatistics::Own(_)) {
            self.end_statistics();
        }
    }

    /// Returns the slots for more commands like one that has just had its queries, unless each
    /// needs more than a row gives.
    #[inline(always)]
    pub fn row(&self, pass: &PassTracker, statistics: Option<QueryKind>) -> Option<SlotRow> {
        if pass.views() > 1 || self.isolates(pass) {
            return None;
        }
        let mut length = u32::MAX;
        let mut next = |kind| {
            let (slot, free) = self.slots.peek(kind);
            length = length.min(free);
            slot
        };
        let stamp = next(QueryKind::TIMESTAMP);
        let closing = self
            .needs_closing_stamp(pass)
            .then(|| next(QueryKind::CLOSING_TIMESTAMP));
        let statistics = statistics.map(|kind| (kind, next(kind)));
        Some(SlotRow {
            stamp,
            closing,
            statistics,
            length,
        })
    }

    /// Records a command through `down`, with the queries at that position of the row.
    ///
    /// # Safety
    /// The row is this timer's, and nothing but earlier positions has been recorded since. The
    /// position is within its length.
    #[inline(always)]
    pub unsafe fn record_in_row(&self, row: &SlotRow, position: u32, down: impl Fn()) {
        let commands = &self.family.commands;
        let buffer = self.buffer;
        let at = |first: Slot| Slot {
            index: first.index + position,
            ..first
        };
        if let Some((_, first)) = row.statistics {
            let Slot { pool, index } = at(first);
            // SAFETY: the command before this one had the same query in the same place, and the
            // slot is free.
            unsafe {
                commands
                    .calls
                    .core
                    .cmd_begin_query(buffer, pool, index, Default::default())
            };
            down();
            // SAFETY: the query was begun just above.
            unsafe { commands.calls.core.cmd_end_query(buffer, pool, index) };
        } else {
            down();
        }
        // SAFETY: the command before this one had the same timestamps in the same place, and the
        // slots are free.
        unsafe { commands.write_stamp(buffer, at(row.stamp), row.closing.map(at)) };
    }

    /// Takes the slots that were recorded from a row.
    pub fn take_row(&mut self, row: &SlotRow, used: u32) {
        self.slots.skip(QueryKind::TIMESTAMP, used);
        if row.closing.is_some() {
            self.slots.skip(QueryKind::CLOSING_TIMESTAMP, used);
        }
        if let Some((kind, _)) = row.statistics {
            self.slots.skip(kind, used);
        }
    }

    /// Returns the slots that the recording writes, if any.
    pub fn finish(self) -> (Option<Slots>, Arc<Family>) {
        (self.slots.finish(), self.family)
    }
}
