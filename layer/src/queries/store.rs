//! Hands out blocks of queries, without a lock.

use super::QueryKind;
use crate::driver::{Calls, ResultPath};
use ash::vk;
use crossbeam_queue::SegQueue;
use once_cell::race::OnceBox;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

const SMALLEST_BLOCK: u32 = 32;
const SIZE_CLASSES: usize = 10;
const LARGEST_BLOCK: u32 = SMALLEST_BLOCK << (SIZE_CLASSES - 1);
const SMALLEST_POOL: u32 = 1024;

/// One query of one pool.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Slot {
    pub pool: vk::QueryPool,
    pub index: u32,
}

/// Adjacent slots that belong to one recording at a time.
#[derive(Clone, Copy, Debug)]
pub struct Block {
    pub first: Slot,
    pub size: u32,
}

/// All the queries of one queue family.
///
/// A pool must outlive every command that names it, so blocks are recycled and pools go only with
/// the device. On the host path, every block in here has been reset.
pub struct QueryStore {
    pub calls: Arc<Calls>,
    pub path: ResultPath,
    /// The last slots of each block stay unused. Several drivers keep the view mask after a
    /// multiview pass, and then write a slot for each view at every query.
    pub spare_slots: u32,
    /// A program uses few of the kinds, so each gets its lists of blocks at its first use.
    free: [OnceBox<[SegQueue<Block>; SIZE_CLASSES]>; QueryKind::COUNT],
    pools: SegQueue<vk::QueryPool>,
    result_words: AtomicU64,
}

impl QueryStore {
    /// The host path needs a device with host query reset.
    pub fn new(calls: Arc<Calls>, path: ResultPath, spare_slots: u32) -> Self {
        Self {
            calls,
            path,
            spare_slots,
            free: Default::default(),
            pools: SegQueue::new(),
            result_words: AtomicU64::new(0),
        }
    }

    /// Returns a block with room for `wanted` queries, or one of the largest size.
    pub(super) fn take(&self, kind: QueryKind, wanted: u32) -> Option<Block> {
        let size = wanted
            .saturating_add(self.spare_slots)
            .clamp(SMALLEST_BLOCK, LARGEST_BLOCK)
            .next_power_of_two();
        let free = self.free_list(kind, size);
        if let Some(block) = free.pop() {
            return Some(block);
        }
        let count = size.max(SMALLEST_POOL);
        let pool = self.create_pool(kind, count)?;
        let block_at = |index| Block {
            first: Slot { pool, index },
            size,
        };
        for index in (size..count).step_by(size as usize) {
            free.push(block_at(index));
        }
        Some(block_at(0))
    }

    /// Returns the size of its pools' results. The driver may need more for them, and does not say.
    pub fn result_bytes(&self) -> u64 {
        8 * self.result_words.load(Ordering::Relaxed)
    }

    /// Creating a pool is legal at any point of a recording.
    fn create_pool(&self, kind: QueryKind, count: u32) -> Option<vk::QueryPool> {
        let counters = kind.counters();
        let info = vk::QueryPoolCreateInfo::default()
            .query_type(if counters.is_empty() {
                vk::QueryType::TIMESTAMP
            } else {
                vk::QueryType::PIPELINE_STATISTICS
            })
            .pipeline_statistics(vk::QueryPipelineStatisticFlags::from_raw(counters.0.into()))
            .query_count(count);
        // SAFETY: the program is in a call on this device. The recorder asks for statistics only
        // where their features are enabled (VUID-VkQueryPoolCreateInfo-queryType-00791 and
        // -meshShaderQueries-07069).
        let pool = unsafe { self.calls.core.create_query_pool(&info, None) }.ok()?;
        self.pools.push(pool);
        self.result_words.fetch_add(
            u64::from(count) * kind.result_words() as u64,
            Ordering::Relaxed,
        );
        if self.path == ResultPath::Host {
            // SAFETY: the pool is new, so no command refers to it.
            unsafe { self.reset_from_host(Slot { pool, index: 0 }, count) };
        }
        Some(pool)
    }

    /// Does nothing on a device without host query reset.
    ///
    /// # Safety
    /// The range lies within its pool, and all submitted commands that refer to it have finished.
    pub(super) unsafe fn reset_from_host(&self, first: Slot, count: u32) {
        if let Some(reset) = self.calls.reset_query_pool {
            // SAFETY: `Calls` has the function only if its feature is enabled
            // (VUID-vkResetQueryPool-None-02665), and the caller knows that the range is idle
            // (VUID-vkResetQueryPool-firstQuery-02741).
            unsafe { reset(self.calls.device(), first.pool, first.index, count) };
        }
    }

    /// # Safety
    /// No command that refers to the block is pending or will be submitted. On the host path it has
    /// been reset.
    pub(super) unsafe fn give_back(&self, kind: QueryKind, block: Block) {
        self.free_list(kind, block.size).push(block);
    }

    fn free_list(&self, kind: QueryKind, size: u32) -> &SegQueue<Block> {
        &self.free[kind.index()].get_or_init(Box::default)[(size / SMALLEST_BLOCK).ilog2() as usize]
    }

    /// # Safety
    /// The device is idle, and nothing will use these queries again.
    pub unsafe fn destroy(&self) {
        while let Some(pool) = self.pools.pop() {
            // SAFETY: the caller has waited for the device
            // (VUID-vkDestroyQueryPool-queryPool-00793).
            unsafe { self.calls.core.destroy_query_pool(pool, None) };
        }
    }
}
