//! The query slots of one recording.

use super::store::{Block, QueryKind, Slot};
use crate::device::Family;
use ash::vk;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

/// Slots that are reset and copied in the same way. A lane's results lie in readback memory in the order of recording.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Lane(pub u8);

impl Lane {
    pub const COUNT: usize = 2 * QueryKind::COUNT + 1;
    /// Timestamps that only close lavapipe's scenes: reset, but never copied.
    pub const CLOSING: Self = Self(Self::COUNT as u8 - 1);

    /// In multiview a query takes a slot for each view, and drivers may leave the extra ones unavailable for ever.
    /// Those get a lane of their own, which is copied without waiting.
    #[inline]
    pub const fn new(kind: QueryKind, views: u8) -> Self {
        Self(2 * kind as u8 + (views > 1) as u8)
    }

    #[inline]
    pub fn kind(self) -> QueryKind {
        QueryKind::ALL[usize::from(self.0 / 2) % QueryKind::COUNT]
    }

    #[inline]
    pub fn is_multiview(self) -> bool {
        self.0 % 2 == 1
    }

    /// In multiview the last word is the availability.
    #[inline]
    pub fn words_per_slot(self, family: &Family) -> usize {
        if self == Self::CLOSING {
            0
        } else {
            family.store(self.kind()).counters.len().max(1) + usize::from(self.is_multiview())
        }
    }
}

struct UsedBlock {
    lane: Lane,
    block: Block,
    used: u32,
    /// The recording resets this many by itself, which may be more than it uses.
    reset_ahead: u32,
}

/// Every used slot of a lane that is copied was written by a recorded command, so waiting for it cannot hang the GPU.
pub struct Slots {
    pub family: Arc<Family>,
    /// Once sealed, in the order of their lanes.
    blocks: Vec<UsedBlock>,
    is_released: AtomicBool,
}

impl Slots {
    pub fn is_empty(&self) -> bool {
        self.blocks.is_empty()
    }

    /// Each range's lane, first slot and length.
    pub fn ranges(&self) -> impl Iterator<Item = (Lane, Slot, u32)> + '_ {
        self.blocks.iter().filter(|used| used.used > 0).map(|used| (used.lane, used.block.first, used.used))
    }

    pub fn has_multiview_queries(&self) -> bool {
        self.ranges().any(|(lane, ..)| lane.is_multiview())
    }

    pub fn needs_reset(&self) -> bool {
        self.blocks.iter().any(|used| used.used > used.reset_ahead)
    }

    pub fn used_by_lane(&self) -> [u32; Lane::COUNT] {
        let mut totals = [0; Lane::COUNT];
        self.ranges().for_each(|(lane, _, count)| totals[usize::from(lane.0)] += count);
        totals
    }

    /// Of readback memory.
    pub fn words(&self) -> usize {
        self.ranges().map(|(lane, _, count)| count as usize * lane.words_per_slot(&self.family)).sum()
    }

    /// # Safety
    /// `buffer` is recording outside any pass, on a family that can reset queries.
    pub unsafe fn record_reset(&self, buffer: vk::CommandBuffer) {
        for &UsedBlock { block, used, reset_ahead, .. } in self.blocks.iter().filter(|it| it.used > it.reset_ahead) {
            let (pool, first) = (block.first.pool, block.first.index + reset_ahead);
            // SAFETY: by the contract.
            unsafe { self.family.calls.core.cmd_reset_query_pool(buffer, pool, first, used - reset_ahead) };
        }
    }

    /// # Safety
    /// The GPU is not using the slots.
    pub unsafe fn reset_from_host(&self) {
        let calls = &self.family.calls;
        for ((_, first, count), reset) in self.ranges().zip(calls.reset_query_pool.into_iter().cycle()) {
            // SAFETY: by the contract. The function is there only if its feature is enabled.
            unsafe { reset(calls.device(), first.pool, first.index, count) };
        }
    }

    /// For timestamps only. Some drivers idle the whole device in this, so it never runs on a thread of the program's.
    ///
    /// # Safety
    /// The device is live, and the slots were reset before their latest use.
    pub unsafe fn read_from_host(&self) -> Vec<Option<u64>> {
        let flags = vk::QueryResultFlags::TYPE_64 | vk::QueryResultFlags::WITH_AVAILABILITY;
        let read = |(_, first, count): (Lane, Slot, u32)| {
            let mut results = vec![[0u64; 2]; count as usize];
            // SAFETY: by the contract. On failure the slots stay marked as unavailable.
            let _ =
                unsafe { self.family.calls.core.get_query_pool_results(first.pool, first.index, &mut results, flags) };
            results.into_iter().map(|[tick, availability]| (availability != 0).then_some(tick))
        };
        self.ranges().flat_map(read).collect()
    }

    /// Copies the multiview lanes or the others, each to its place among the [`words`](Self::words) from `first_word` on.
    ///
    /// # Safety
    /// As for [`record_reset`](Self::record_reset). The recording runs earlier on the same queue, and for multiview a
    /// barrier has waited for it. The words lie within `to`.
    pub unsafe fn record_copy(&self, buffer: vk::CommandBuffer, to: vk::Buffer, first_word: usize, multiview: bool) {
        let mode = if multiview { vk::QueryResultFlags::WITH_AVAILABILITY } else { vk::QueryResultFlags::WAIT };
        let mut offset = 8 * first_word as u64;
        for (lane, first, count) in self.ranges() {
            let stride = 8 * lane.words_per_slot(&self.family) as u64;
            if stride > 0 && lane.is_multiview() == multiview {
                let flags = mode | vk::QueryResultFlags::TYPE_64;
                // SAFETY: by the contract.
                unsafe {
                    self.family.calls.core.cmd_copy_query_pool_results(
                        buffer,
                        first.pool,
                        first.index,
                        count,
                        to,
                        offset,
                        stride,
                        flags,
                    )
                };
            }
            offset += stride * u64::from(count);
        }
    }

    /// Gives the blocks back. The GPU must be done with them for good.
    pub fn release(&self) {
        if !self.blocks.is_empty() && !self.is_released.swap(true, Ordering::Relaxed) {
            self.blocks.iter().for_each(|used| self.family.store(used.lane.kind()).give_back(used.block));
        }
    }
}

impl Drop for Slots {
    fn drop(&mut self) {
        self.release();
    }
}

#[derive(Clone, Copy, Default)]
struct Cursor {
    next: Slot,
    end: u32,
    /// Its block's place in the list.
    block: Option<u32>,
    next_block_size: u32,
    /// How many the previous recording used.
    expected: u32,
}

/// Bump-allocates slots while a command buffer records.
pub struct SlotAllocator {
    slots: Slots,
    cursors: [Cursor; Lane::COUNT],
}

impl SlotAllocator {
    pub fn new(family: Arc<Family>) -> Self {
        Self { slots: Slots { family, blocks: Vec::new(), is_released: false.into() }, cursors: Default::default() }
    }

    /// With what the previous recording used, one block a lane is usually enough.
    pub fn expect(&mut self, used_by_lane: [u32; Lane::COUNT]) {
        self.slots.blocks.reserve(24);
        let spare = self.family().spare_slots;
        for (cursor, used) in self.cursors.iter_mut().zip(used_by_lane) {
            (cursor.expected, cursor.next_block_size) = (used, used + used / 8 + spare);
        }
    }

    /// Takes a block for each lane that is expected, and records a reset of a little more than is.
    ///
    /// # Safety
    /// As for [`Slots::record_reset`]. No slot has been taken yet.
    pub unsafe fn reset_ahead(&mut self, buffer: vk::CommandBuffer) {
        for lane in (0..Lane::COUNT as u8).map(Lane) {
            let expected = self.cursors[usize::from(lane.0)].expected;
            if expected > 0 && self.start_block(lane).is_some() {
                let (first, free) = self.peek(lane);
                let count = free.min(expected + expected / 8);
                self.slots.blocks.last_mut().into_iter().for_each(|block| block.reset_ahead = count);
                // SAFETY: by the contract.
                unsafe { self.family().calls.core.cmd_reset_query_pool(buffer, first.pool, first.index, count) };
            }
        }
    }

    /// The lane's next slot, and how many its block has from there on.
    #[inline]
    pub fn peek(&self, lane: Lane) -> (Slot, u32) {
        let cursor = &self.cursors[usize::from(lane.0)];
        (cursor.next, cursor.end - cursor.next.index)
    }

    /// Takes slots that were written after a [`peek`](Self::peek).
    #[inline]
    pub fn skip(&mut self, lane: Lane, count: u32) {
        self.cursors[usize::from(lane.0)].next.index += count;
    }

    #[inline]
    pub fn family(&self) -> &Arc<Family> {
        &self.slots.family
    }

    /// Adjacent slots, which the caller must write at once. `None` if the driver has no more.
    #[inline]
    pub fn take(&mut self, lane: Lane, count: u8) -> Option<Slot> {
        let index = usize::from(lane.0);
        if self.cursors[index].next.index + u32::from(count) > self.cursors[index].end {
            self.start_block(lane)?;
        }
        let cursor = &mut self.cursors[index];
        let slot = cursor.next;
        cursor.next.index += u32::from(count);
        Some(slot)
    }

    #[cold]
    fn start_block(&mut self, lane: Lane) -> Option<()> {
        let Slots { family, blocks, .. } = &mut self.slots;
        let cursor = &mut self.cursors[usize::from(lane.0)];
        let block = family.store(lane.kind()).take(&family.calls, cursor.next_block_size)?;
        cursor.note_use(blocks);
        let place = Some(blocks.len() as u32);
        *cursor = Cursor {
            next: block.first,
            end: block.first.index + block.size - family.spare_slots,
            block: place,
            next_block_size: 2 * block.size,
            expected: 0,
        };
        blocks.push(UsedBlock { lane, block, used: 0, reset_ahead: 0 });
        Some(())
    }

    /// Once the last slot has been taken.
    pub fn settle(&mut self) -> &Slots {
        self.cursors.iter_mut().for_each(|cursor| std::mem::take(cursor).note_use(&mut self.slots.blocks));
        self.slots.blocks.sort_by_key(|used| used.lane);
        &self.slots
    }

    /// Leaves the allocator empty.
    pub fn seal(&mut self) -> Slots {
        self.settle();
        Slots {
            family: self.family().clone(),
            blocks: std::mem::take(&mut self.slots.blocks),
            is_released: false.into(),
        }
    }
}

impl Cursor {
    fn note_use(&self, blocks: &mut [UsedBlock]) {
        if let Some(used) = self.block.and_then(|place| blocks.get_mut(place as usize)) {
            used.used = self.next.index - used.block.first.index;
        }
    }
}
