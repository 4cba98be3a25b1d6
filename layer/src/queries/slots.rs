//! The query slots of one recording.

use super::store::Block;
use super::{Destination, QueryKind, QueryStore, Slot};
use ash::vk::{self, Handle};
use std::sync::Arc;

/// Nothing ever waits for a query: drivers may leave the extra slots of multiview unavailable for
/// ever, and RADV polls memory once for each query of a copy that waits.
const RESULT_FLAGS: vk::QueryResultFlags = vk::QueryResultFlags::from_raw(
    vk::QueryResultFlags::TYPE_64.as_raw() | vk::QueryResultFlags::WITH_AVAILABILITY.as_raw(),
);

/// A first recording's small blocks may never be used again, so it gets to a large one soon.
const BLOCK_GROWTH: u32 = 4;

/// A number of slots for each kind of query, by [`QueryKind::index`].
pub type SlotCounts = [u32; QueryKind::COUNT];

struct UsedBlock {
    kind: QueryKind,
    block: Block,
    used: u32,
}

impl UsedBlock {
    fn words(&self) -> usize {
        self.used as usize * self.kind.result_words()
    }
}

/// The slots that a finished recording writes.
///
/// Their results always have the same layout, whoever fetches them: kind after kind, and within a
/// kind in the order of recording.
pub struct Slots {
    pub store: Arc<QueryStore>,
    blocks: Vec<UsedBlock>,
}

impl Slots {
    pub fn counts(&self) -> SlotCounts {
        let mut counts = SlotCounts::default();
        for used in &self.blocks {
            counts[used.kind.index()] += used.used;
        }
        counts
    }

    /// How many 64-bit words their results take.
    pub fn words(&self) -> usize {
        self.blocks.iter().map(UsedBlock::words).sum()
    }

    /// Appends all that the commands for their reset and their copy depend on.
    pub fn describe(&self, out: &mut Vec<u64>) {
        out.push(self.blocks.len() as u64);
        for UsedBlock { block, used, .. } in &self.blocks {
            out.extend([
                block.first.pool.as_raw(),
                u64::from(block.first.index) << 32 | u64::from(*used),
            ]);
        }
    }

    /// Splits their results by [`QueryKind::index`].
    pub fn split_results<'a>(&self, mut words: &'a [u64]) -> [&'a [u64]; QueryKind::COUNT] {
        let mut by_kind = [&[][..]; QueryKind::COUNT];
        for of_kind in self.blocks.chunk_by(|one, next| one.kind == next.kind) {
            (by_kind[of_kind[0].kind.index()], words) =
                words.split_at(of_kind.iter().map(UsedBlock::words).sum());
        }
        by_kind
    }

    /// # Safety
    /// `buffer` is recording outside any render pass, on a family that can reset queries.
    pub unsafe fn record_reset(&self, buffer: vk::CommandBuffer) {
        for &UsedBlock { block, used, .. } in self.blocks.iter().filter(|block| block.used > 0) {
            // SAFETY: the caller has chosen a legal place, and the allocator kept the range within
            // its block.
            unsafe {
                self.store.calls.core.cmd_reset_query_pool(
                    buffer,
                    block.first.pool,
                    block.first.index,
                    used,
                )
            };
        }
    }

    /// # Safety
    /// As for [`record_reset`](Self::record_reset). A barrier in `buffer` has waited for the
    /// execution that wrote the slots, and `to` has room for their [`words`](Self::words).
    pub unsafe fn record_copy(&self, buffer: vk::CommandBuffer, to: Destination) {
        let mut offset = to.offset;
        for used in self.blocks.iter().filter(|used| used.words() > 0) {
            let Slot { pool, index } = used.block.first;
            let stride = 8 * used.kind.result_words() as u64;
            let core = &self.store.calls.core;
            // SAFETY: the caller has chosen a legal place and a large enough destination. The
            // offset and the stride are whole words (VUID-vkCmdCopyQueryPoolResults-flags-00823).
            unsafe {
                core.cmd_copy_query_pool_results(
                    buffer,
                    pool,
                    index,
                    used.used,
                    to.buffer,
                    offset,
                    stride,
                    RESULT_FLAGS,
                )
            };
            offset += 8 * used.words() as u64;
        }
    }

    /// Includes the spare slots, since the driver may have written those too.
    ///
    /// # Safety
    /// All submitted commands that refer to the slots have finished, and the device is live.
    pub unsafe fn reset_from_host(&self) {
        for used in &self.blocks {
            // SAFETY: the allocator left the spare slots within the block, and the caller knows
            // that it is idle.
            unsafe {
                self.store
                    .reset_from_host(used.block.first, used.used + self.store.spare_slots)
            };
        }
    }

    /// Appends their results. Some drivers idle the device in this, so it never runs on a thread of
    /// the program's.
    ///
    /// # Safety
    /// The device is live, and the slots have been reset at some time.
    pub(super) unsafe fn read_from_host(&self, out: &mut Vec<u64>) {
        let calls = &self.store.calls;
        for used in self.blocks.iter().filter(|used| used.words() > 0) {
            let Slot { pool, index } = used.block.first;
            let stride = 8 * used.kind.result_words() as u64;
            let start = out.len();
            out.resize(start + used.words(), 0);
            let results = &mut out[start..];
            let get = calls.core.fp_v1_0().get_query_pool_results;
            // SAFETY: `results` has a stride for each slot
            // (VUID-vkGetQueryPoolResults-dataSize-00817), and the caller knows that the slots are
            // initialised (-None-09401). After a failure they stay marked as unavailable.
            let _ = unsafe {
                get(
                    calls.device(),
                    pool,
                    index,
                    used.used,
                    size_of_val(results),
                    results.as_mut_ptr().cast(),
                    stride,
                    RESULT_FLAGS,
                )
            };
        }
    }

    /// # Safety
    /// As for [`QueryStore::give_back`], and this is called only once.
    pub(super) unsafe fn give_back(&self) {
        for used in &self.blocks {
            // SAFETY: the caller knows that nothing will use the block again.
            unsafe { self.store.give_back(used.kind, used.block) };
        }
    }
}

/// The block that slots of one kind are being taken from.
#[derive(Clone, Copy, Default)]
struct Cursor {
    next: Slot,
    /// The index of the block's first spare slot.
    end: u32,
    /// How many slots the next block should have room for.
    next_block_size: u32,
}

/// Takes slots, one after another, while a command buffer records.
pub struct SlotAllocator {
    slots: Slots,
    cursors: [Cursor; QueryKind::COUNT],
}

impl SlotAllocator {
    /// `expected` is what the command buffer's previous recording used. With it, one block of each
    /// kind is usually enough.
    pub fn new(store: Arc<QueryStore>, expected: &SlotCounts) -> Self {
        let cursors = expected.map(|used| Cursor {
            next_block_size: used + used / 64,
            ..Cursor::default()
        });
        Self {
            slots: Slots {
                store,
                blocks: Vec::new(),
            },
            cursors,
        }
    }

    /// Makes room for the list of blocks, so that no draw has to allocate it.
    pub fn reserve(&mut self) {
        self.slots.blocks.reserve(24);
    }

    /// Returns the next slot of that kind, and how many its block has from there on.
    #[inline]
    pub fn peek(&self, kind: QueryKind) -> (Slot, u32) {
        let cursor = &self.cursors[kind.index()];
        (cursor.next, cursor.end - cursor.next.index)
    }

    /// Takes slots that were written after a [`peek`](Self::peek).
    #[inline]
    pub fn skip(&mut self, kind: QueryKind, count: u32) {
        self.cursors[kind.index()].next.index += count;
    }

    /// Takes adjacent slots, which the caller must write at once. Returns `None` if the driver has
    /// no more.
    #[inline]
    pub fn take(&mut self, kind: QueryKind, count: u8) -> Option<Slot> {
        self.make_room(kind, count.into())?;
        let (slot, _) = self.peek(kind);
        self.skip(kind, count.into());
        Some(slot)
    }

    /// Makes sure that the next `count` slots of that kind can be had.
    #[inline]
    pub fn make_room(&mut self, kind: QueryKind, count: u32) -> Option<()> {
        if self.peek(kind).1 < count {
            self.start_block(kind, count)
        } else {
            Some(())
        }
    }

    #[cold]
    fn start_block(&mut self, kind: QueryKind, count: u32) -> Option<()> {
        let block = self
            .slots
            .store
            .take(kind, self.cursors[kind.index()].next_block_size.max(count))?;
        let room = block.size - self.slots.store.spare_slots;
        self.note_use_of_latest_block(kind);
        self.cursors[kind.index()] = Cursor {
            next: block.first,
            end: block.first.index + room,
            next_block_size: BLOCK_GROWTH * room,
        };
        self.slots.blocks.push(UsedBlock {
            kind,
            block,
            used: 0,
        });
        Some(())
    }

    fn note_use_of_latest_block(&mut self, kind: QueryKind) {
        if let Some(latest) = self.slots.blocks.iter_mut().rfind(|used| used.kind == kind) {
            latest.used = self.cursors[kind.index()].next.index - latest.block.first.index;
        }
    }

    /// Returns `None` if no slot was taken.
    pub fn finish(mut self) -> Option<Slots> {
        for index in 0..self.slots.blocks.len() {
            self.note_use_of_latest_block(self.slots.blocks[index].kind);
        }
        let mut blocks = std::mem::take(&mut self.slots.blocks);
        blocks.sort_by_key(|used| used.kind);
        (!blocks.is_empty()).then(|| Slots {
            store: self.slots.store.clone(),
            blocks,
        })
    }
}

impl Drop for SlotAllocator {
    fn drop(&mut self) {
        // SAFETY: blocks that are still here belong to a recording that never ended, and so can
        // never be submitted.
        unsafe { self.slots.give_back() };
    }
}
