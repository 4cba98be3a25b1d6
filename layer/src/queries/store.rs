//! Hands out blocks of queries of one kind, without a lock.

use crate::device::Calls;
use ash::vk;
use crossbeam_queue::SegQueue;
use tickline_capture::model::CounterSet;

const SMALLEST_BLOCK: u32 = 32;
const SIZE_CLASSES: usize = 10;
const SMALLEST_POOL: u32 = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum QueryKind {
    Timestamp,
    Graphics,
    Compute,
    Mesh,
}

impl QueryKind {
    pub const COUNT: usize = 4;
    pub const ALL: [Self; Self::COUNT] = [Self::Timestamp, Self::Graphics, Self::Compute, Self::Mesh];
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Slot {
    pub pool: vk::QueryPool,
    pub index: u32,
}

#[derive(Clone, Copy, Debug)]
pub struct Block {
    pub first: Slot,
    pub size: u32,
}

/// Pools must outlive every command that names them, so blocks are recycled and pools go only with the device.
pub struct QueryStore {
    /// Empty for timestamps.
    pub counters: CounterSet,
    free: [SegQueue<Block>; SIZE_CLASSES],
    pools: SegQueue<vk::QueryPool>,
}

impl QueryStore {
    pub fn new(counters: CounterSet) -> Self {
        Self { counters, free: Default::default(), pools: SegQueue::new() }
    }

    /// A block of at least `wanted` slots, or of the largest size. Creating a pool is legal anywhere in a recording.
    pub fn take(&self, calls: &Calls, wanted: u32) -> Option<Block> {
        let size = wanted.clamp(SMALLEST_BLOCK, SMALLEST_BLOCK << (SIZE_CLASSES - 1)).next_power_of_two();
        self.free_list(size).pop().or_else(|| {
            let count = size.max(SMALLEST_POOL);
            let info = vk::QueryPoolCreateInfo::default()
                .query_type(if self.counters.is_empty() {
                    vk::QueryType::TIMESTAMP
                } else {
                    vk::QueryType::PIPELINE_STATISTICS
                })
                .pipeline_statistics(vk::QueryPipelineStatisticFlags::from_raw(self.counters.0.into()))
                .query_count(count);
            // SAFETY: the device is live, and statistics are asked for only where their features are enabled.
            let pool = unsafe { calls.core.create_query_pool(&info, None) }.ok()?;
            self.pools.push(pool);
            let block = |index| Block { first: Slot { pool, index }, size };
            (size..count).step_by(size as usize).for_each(|index| self.give_back(block(index)));
            Some(block(0))
        })
    }

    pub fn give_back(&self, block: Block) {
        self.free_list(block.size).push(block);
    }

    fn free_list(&self, size: u32) -> &SegQueue<Block> {
        &self.free[(size / SMALLEST_BLOCK).ilog2() as usize]
    }

    /// # Safety
    /// Nothing uses its queries any more.
    pub unsafe fn destroy(&self, calls: &Calls) {
        while let Some(pool) = self.pools.pop() {
            // SAFETY: by the contract.
            unsafe { calls.core.destroy_query_pool(pool, None) };
        }
    }
}
