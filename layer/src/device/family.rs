//! What can be measured on one queue family, decided once, and the queries to do it with.

use super::{Adapter, Calls, Enabled};
use crate::queries::{QueryKind, QueryStore, ResultPath, Slot};
use crate::record::{EmptyQuerySchedule, SamplingRates, StepRecycler};
use crate::submit::Progress;
use ash::vk;
use std::sync::Arc;
use std::sync::atomic::AtomicI32;
use tickline_capture::model::Reason;
use tickline_control::settings::{Level, Settings};

pub const VIDEO: vk::QueueFlags =
    vk::QueueFlags::from_raw(vk::QueueFlags::VIDEO_DECODE_KHR.as_raw() | vk::QueueFlags::VIDEO_ENCODE_KHR.as_raw());

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Timing {
    /// Its command buffers can reset and copy queries.
    Full,
    /// They cannot, so the layer stamps around the program's command buffers, and resets and reads from the host.
    BracketsOnly,
    None(Reason),
}

impl Timing {
    pub fn of(adapter: &Adapter<'_>, enabled: &Enabled, index: u32) -> Self {
        let general = vk::QueueFlags::GRAPHICS | vk::QueueFlags::COMPUTE;
        let can_make_pools = adapter.families.iter().any(|family| family.queue_flags.intersects(general | VIDEO));
        let family = &adapter.families[index as usize];
        if enabled.is_device_group {
            Self::None(Reason::DeviceGroup)
        } else if family.timestamp_valid_bits == 0 {
            Self::None(Reason::NoTimestamps)
        } else if family.queue_flags.intersects(general) {
            Self::Full
        } else if family.queue_flags.intersects(vk::QueueFlags::TRANSFER | VIDEO)
            && enabled.features.host_query_reset.is_some()
            && can_make_pools
        {
            Self::BracketsOnly
        } else {
            Self::None(Reason::UnsupportedQueue)
        }
    }
}

pub struct Family {
    pub index: u32,
    pub calls: Arc<Calls>,
    pub timing: Timing,
    pub has_several_queues: bool,
    /// Each of its queues has a timeline semaphore, so that one can wait for another.
    pub has_timelines: bool,
    pub level: Level,
    pub isolates: bool,
    pub merges_draws: bool,
    /// Why draws and dispatches get no statistics, if they never do.
    pub no_statistics: Option<Reason>,
    pub closes_scenes: bool,
    skips_leading_barrier: bool,
    /// The counters that a mesh draw can have on this device.
    pub mesh_counters: u16,
    /// While a queue is short of command buffers for resets, new recordings must not add to the need.
    pub starved_queues: AtomicI32,
    pub steps: StepRecycler,
    pub queries: Arc<QueryStore>,
    pub empty_queries: EmptyQuerySchedule,
    /// The device's rates, under `--budget`.
    pub sampling: Option<Arc<SamplingRates>>,
}

impl Family {
    pub fn new(
        adapter: &Adapter<'_>,
        enabled: &Enabled,
        settings: &Settings,
        calls: &Arc<Calls>,
        index: u32,
        queues: &[Progress],
        sampling: Option<Arc<SamplingRates>>,
    ) -> Self {
        let timing = Timing::of(adapter, enabled, index);
        let path = if timing == Timing::BracketsOnly { ResultPath::Host } else { adapter.result_path(calls, settings) };
        Self {
            index,
            calls: calls.clone(),
            timing,
            has_several_queues: queues.len() > 1,
            has_timelines: queues.iter().all(|progress| progress.semaphore().is_some()),
            level: settings.level,
            isolates: settings.isolate,
            merges_draws: settings.merge_draws,
            no_statistics: if settings.stats {
                (!enabled.features.statistics).then_some(Reason::NoStatistics)
            } else {
                Some(Reason::StatisticsOff)
            },
            closes_scenes: adapter.workarounds().close_scene_after_stamp,
            skips_leading_barrier: adapter.workarounds().skips_leading_barrier
                && adapter.families[index as usize].queue_flags.contains(vk::QueueFlags::GRAPHICS),
            mesh_counters: if enabled.features.mesh_statistics {
                QueryKind::OF_MESH_DRAWS
            } else {
                QueryKind::OF_MESH_DRAWS_WITHOUT_MESH_QUERIES
            },
            starved_queues: AtomicI32::new(0),
            steps: StepRecycler::default(),
            queries: Arc::new(QueryStore::new(calls.clone(), path, adapter.most_views)),
            empty_queries: EmptyQuerySchedule::default(),
            sampling,
        }
    }

    /// Writes the time at which all earlier commands have finished.
    ///
    /// `closing` is for the workaround that closes scenes. Inside a render pass it is a slot for a second timestamp that
    /// nobody reads. Outside one, a barrier between no stages does it, and also keeps the next dispatch from delaying
    /// the rasteriser thread that takes the time.
    ///
    /// # Safety
    /// `buffer` is recording at a place where timestamps are legal, and the slots will be reset before it runs.
    #[inline(always)]
    pub unsafe fn write_stamp(&self, buffer: vk::CommandBuffer, slot: Slot, closing: Option<Slot>) {
        use vk::{PipelineStageFlags as Stage, PipelineStageFlags2 as Stage2};
        // SAFETY: by the contract. `write_timestamp2` is there only if its feature is enabled.
        unsafe {
            let write = |slot: Slot, stage2, stage| match self.calls.write_timestamp2 {
                Some(write) => write(buffer, stage2, slot.pool, slot.index),
                None => self.calls.core.cmd_write_timestamp(buffer, stage, slot.pool, slot.index),
            };
            if !self.closes_scenes {
                return write(slot, Stage2::ALL_COMMANDS, Stage::BOTTOM_OF_PIPE);
            }
            write(slot, Stage2::TOP_OF_PIPE, Stage::TOP_OF_PIPE);
            match closing {
                Some(closing) => write(closing, Stage2::BOTTOM_OF_PIPE, Stage::BOTTOM_OF_PIPE),
                None => self.execution_barrier(buffer, Stage::TOP_OF_PIPE, Stage::BOTTOM_OF_PIPE),
            }
        }
    }

    /// # Safety
    /// `buffer` is recording, outside any render pass.
    pub unsafe fn execution_barrier(
        &self,
        buffer: vk::CommandBuffer,
        from: vk::PipelineStageFlags,
        to: vk::PipelineStageFlags,
    ) {
        // SAFETY: by the contract.
        unsafe { self.calls.core.cmd_pipeline_barrier(buffer, from, to, vk::DependencyFlags::empty(), &[], &[], &[]) };
    }

    /// Makes the copies that follow wait for all earlier queries. A copy that does not poll is not ordered after them
    /// by itself.
    ///
    /// # Safety
    /// `buffer` is one of the layer's own, and is recording.
    pub unsafe fn barrier_before_copies(&self, buffer: vk::CommandBuffer) {
        use vk::PipelineStageFlags as Stage;
        if self.skips_leading_barrier {
            // SAFETY: the family can draw, a width of 1 needs no feature, and the state ends with this command buffer.
            unsafe { self.calls.core.cmd_set_line_width(buffer, 1.0) };
        }
        // SAFETY: the layer's own command buffers have no render passes.
        unsafe { self.execution_barrier(buffer, Stage::ALL_COMMANDS, Stage::TRANSFER) };
    }

    /// A semaphore or a fence alone does not make copied results visible to the host.
    ///
    /// # Safety
    /// `buffer` is recording, outside any render pass.
    pub unsafe fn host_barrier(&self, buffer: vk::CommandBuffer) {
        let barrier = vk::MemoryBarrier::default()
            .src_access_mask(vk::AccessFlags::TRANSFER_WRITE)
            .dst_access_mask(vk::AccessFlags::HOST_READ);
        let (from, to) = (vk::PipelineStageFlags::TRANSFER, vk::PipelineStageFlags::HOST);
        // SAFETY: by the contract.
        unsafe {
            self.calls.core.cmd_pipeline_barrier(buffer, from, to, vk::DependencyFlags::empty(), &[barrier], &[], &[])
        };
    }
}
