//! What can be measured on one queue family, decided once, and the queries to do it with.

use super::{Adapter, Calls, Enabled};
use crate::queries::{QueryKind, QueryStore, Slot};
use crate::record::StepRecycler;
use crate::submit::Progress;
use ash::vk;
use std::sync::Arc;
use std::sync::atomic::AtomicI32;
use tickline_capture::model::{Counter, CounterSet, Reason};
use tickline_control::settings::{Level, Settings};

const LAVAPIPE_MOST_VIEWS: u32 = 8;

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
    /// At the end of each block of queries.
    pub spare_slots: u32,
    /// While a queue is short of command buffers for resets, new recordings must not add to the need.
    pub starved_queues: AtomicI32,
    pub steps: StepRecycler,
    stores: [QueryStore; QueryKind::COUNT],
}

impl Family {
    pub fn new(
        adapter: &Adapter<'_>,
        enabled: &Enabled,
        settings: &Settings,
        calls: &Arc<Calls>,
        index: u32,
        timing: Timing,
        queues: &[Progress],
    ) -> Self {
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
            spare_slots: if adapter.workarounds().spare_query_slots { LAVAPIPE_MOST_VIEWS } else { 0 },
            starved_queues: AtomicI32::new(0),
            steps: StepRecycler::default(),
            stores: QueryKind::ALL.map(|kind| QueryStore::new(counters(kind, enabled))),
        }
    }

    #[inline]
    pub fn store(&self, kind: QueryKind) -> &QueryStore {
        &self.stores[kind as usize]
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

    /// # Safety
    /// Nothing uses its queries any more.
    pub unsafe fn destroy(&self) {
        // SAFETY: by the contract.
        self.stores.iter().for_each(|store| unsafe { store.destroy(&self.calls) });
    }
}

/// Each kind of command has a pool of its own: mesh draws are invalid under the vertex and clipping counters, and a
/// compute-only family under any graphics counter.
fn counters(kind: QueryKind, enabled: &Enabled) -> CounterSet {
    use Counter::*;
    let when = |is_on: bool, counters: &[Counter]| if is_on { CounterSet::of(counters).0 } else { 0 };
    CounterSet(match kind {
        QueryKind::Timestamp => 0,
        QueryKind::Graphics => {
            when(true, &[InputAssemblyVertices, InputAssemblyPrimitives, VertexShaderInvocations])
                | when(true, &[ClippingInvocations, ClippingPrimitives, FragmentShaderInvocations])
                | when(enabled.geometry_shaders, &[GeometryShaderInvocations, GeometryShaderPrimitives])
                | when(
                    enabled.tessellation_shaders,
                    &[TessellationControlShaderPatches, TessellationEvaluationShaderInvocations],
                )
        }
        QueryKind::Compute => when(true, &[ComputeShaderInvocations]),
        QueryKind::Mesh => {
            when(true, &[FragmentShaderInvocations])
                | when(enabled.features.mesh_statistics, &[TaskShaderInvocations, MeshShaderInvocations])
        }
    })
}
