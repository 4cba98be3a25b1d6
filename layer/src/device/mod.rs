//! A device that is being profiled. This module puts the parts together, and the hooks reach them
//! through it.

mod beginning;
mod command_buffer;
mod recent_passes;
mod trial_calls;
mod twin_calls;

pub use command_buffer::{CommandBuffer, CommandPool};
pub use recent_passes::PassKey;

use crate::collect::{self, CollectorThread};
use crate::details::Resources;
use crate::driver::{Adapter, BudgetSampler, Calls, ClockSampler, Enabled, Timing};
use crate::fault;
use crate::generated::tables::DeviceTable;
use crate::handles::Objects;
use crate::lock::rank;
use crate::objects::{Description, ProgramObjects, QueueId};
use crate::output;
use crate::pictures::Camera;
use crate::pipelines::{CodeStore, Pipelines};
use crate::queries::Readback;
use crate::record::{DeviceHistory, Family, SamplingRates, Sharing};
use crate::session::{Session, Source};
use crate::submit::{Progress, Queue, Queues};
use crate::twins::Twins;
use ash::vk;
use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Instant;

/// The layer's side of one `VkDevice`. No part knows of the whole: each was given the others that
/// it needs.
pub struct Device {
    pub session: &'static Session,
    pub calls: Arc<Calls>,
    pub next: Arc<DeviceTable>,
    pub objects: Arc<ProgramObjects>,
    /// Indexed by queue family.
    pub families: Vec<Arc<Family>>,
    pub queues: Arc<Queues>,
    pub collector: CollectorThread,
    pub command_pools: Objects<CommandPool, rank::CommandPools>,
    pub recording_history: Arc<DeviceHistory>,
    /// This is there under `--pictures` and `tickline try`.
    pub camera: Option<Camera>,
}

impl Device {
    /// The device behind `calls` was just created on `adapter`, with these queues and with what
    /// `enabled` lists. An error says why it cannot be profiled.
    pub fn start(
        session: &'static Session,
        adapter: &Adapter<'_>,
        queue_ids: &[QueueId],
        enabled: &Enabled,
        calls: Arc<Calls>,
        next: Arc<DeviceTable>,
    ) -> Result<Arc<Self>, String> {
        let settings = session.settings;
        let id = session.next_device_id();
        let can_count = settings.counts.is_some() && enabled.features.device_addresses.is_some();
        let counting_families =
            BTreeSet::from_iter(queue_ids.iter().map(|it| it.family).filter(|_| can_count));
        let readback = Readback::new(adapter, &calls, counting_families.into_iter().collect());
        let readback = Arc::new(readback.ok_or("its memory cannot be managed")?);
        let sampling = settings.budget.map(|_| Arc::<SamplingRates>::default());
        let mut families = Vec::new();
        let mut queues = Vec::new();
        for index in 0..adapter.families.len() as u32 {
            let queue_ids = queue_ids.iter().filter(|queue_id| queue_id.family == index);
            let timing = Timing::of(adapter, enabled, index);
            let progress = Vec::from_iter(queue_ids.clone().map(|_| Progress::new(&calls, timing)));
            let family = Family::new(
                adapter,
                enabled,
                settings,
                &calls,
                index,
                sharing(&progress),
                sampling.clone(),
            );
            let family = Arc::new(family);
            for (&queue_id, progress) in queue_ids.zip(progress) {
                queues.push(Arc::new(Queue::new(
                    queues.len() as u32,
                    family.clone(),
                    queue_id,
                    progress,
                )));
            }
            families.push(family);
        }
        if enabled.frame_boundary {
            session
                .process
                .has_own_frames
                .store(true, Ordering::Relaxed);
        }

        if adapter.properties.device_type != vk::PhysicalDeviceType::CPU {
            session
                .process
                .tell_of_gpu(adapter.properties.vendor_id, adapter.properties.device_id);
        }
        let queue_ids = Vec::from_iter(queues.iter().map(|queue| queue.queue_id));
        let code =
            (settings.shaders).then(|| CodeStore::new(output::folder(session.process, settings)));
        let description = Description::new(id, adapter, enabled, &calls, &queue_ids, settings);
        let resources = Resources::new(&description.get(), settings);
        let objects = Arc::new(ProgramObjects::new(
            description,
            Pipelines::new(id, &adapter.properties, settings, code),
            resources,
            settings.wants_twins().then(|| {
                Twins::new(
                    adapter,
                    enabled,
                    settings,
                    calls.clone(),
                    next.clone(),
                    readback.clone(),
                )
            }),
        ));
        let queues = Arc::new(Queues::new(calls.clone(), queues, readback));
        let collector = CollectorThread::new(collect::Context {
            session,
            queues: queues.clone(),
            objects: objects.clone(),
            clock: ClockSampler::new(adapter, &calls),
            budgets: BudgetSampler::new(adapter),
            workarounds: adapter.workarounds(),
            sampling,
        });

        let device = Arc::new(Self {
            camera: settings
                .wants_pictures()
                .then(|| Camera::new(adapter, enabled, calls.clone(), settings.trial.is_some())),
            session,
            calls,
            next,
            objects,
            families,
            queues,
            collector,
            command_pools: Objects::default(),
            recording_history: Arc::default(),
        });
        if let Err(error) = device.collector.start() {
            // SAFETY: the program has not seen the device yet, so nothing uses the layer's objects.
            unsafe { device.destroy_own_objects() };
            return Err(format!("cannot start a thread: {error}"));
        }
        session.add_source(device.clone());
        Ok(device)
    }

    /// Returns the frame that is under way.
    #[inline]
    pub fn frame(&self) -> u64 {
        self.session.demand.frame()
    }

    /// Each result that may tell the program of a lost device passes through here.
    #[inline]
    pub fn watch(&self, result: vk::Result) -> vk::Result {
        if self.calls.watch(result) == vk::Result::ERROR_DEVICE_LOST {
            fault::contain(|| self.collector.await_record_of_loss());
        }
        result
    }

    /// # Safety
    /// The program is in `vkDestroyDevice`.
    pub unsafe fn shut_down(&self) {
        // The program has waited for its own work, but the layer's copies and signals may come
        // after that.
        // SAFETY: destroying the device needs all its queues to be externally synchronized.
        let idle = unsafe { self.calls.core.device_wait_idle() };
        let _ = self.calls.watch(idle.err().unwrap_or_default());
        self.collector.finish_idle_device();
        for buffer in self.command_pools.take_all().flat_map(|pool| pool.buffers) {
            // SAFETY: the device's command buffers cannot be used after this call.
            unsafe { CommandBuffer::forget(buffer) };
        }
        // SAFETY: the GPU is idle, and the collector has ended.
        unsafe { self.destroy_own_objects() };
        self.session.remove_source(self);
    }

    /// # Safety
    /// The GPU is idle, and no other thread uses the device or will do so.
    unsafe fn destroy_own_objects(&self) {
        // A twin that is being compiled has its counters in the queues' memory.
        if let Some(twins) = &self.objects.twins {
            twins.stop_compiling();
        }
        // SAFETY: the caller knows that nothing submits to the queues or collects from them any
        // more.
        unsafe { self.queues.destroy() };
        if let Some(twins) = &self.objects.twins {
            twins.destroy();
        }
        for family in &self.families {
            // SAFETY: no submitted command refers to the pools any more, and no recording will run
            // again.
            unsafe { family.queries.destroy() };
        }
    }
}

impl Source for Device {
    fn hurry(&self) {
        self.collector.hurry();
    }

    fn drain_and_suspend(&self, started: Instant) -> u64 {
        let unfinished = self.collector.drain_and_suspend(started);
        self.objects.twins.iter().for_each(Twins::suspend);
        unfinished
    }

    fn resume(&self) {
        self.collector.resume();
        self.objects.twins.iter().for_each(Twins::resume);
    }
}

/// There is one progress for each of a family's queues.
fn sharing(progress: &[Progress]) -> Sharing {
    if progress.len() <= 1 {
        Sharing::OneQueue
    } else if progress
        .iter()
        .all(|progress| progress.semaphore().is_some())
    {
        Sharing::QueuesWithTimelines
    } else {
        Sharing::QueuesWithoutTimelines
    }
}
