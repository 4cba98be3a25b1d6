//! A device that is being profiled.

mod adapter;
mod calls;
mod clock_sampler;
mod description;
mod family;
mod request;

pub use adapter::{Adapter, Application, Workarounds};
pub use calls::Calls;
pub use clock_sampler::ClockSampler;
pub use family::{Family, Timing};
pub use request::{Enabled, Request};

use crate::collect::CollectorThread;
use crate::details::{Descriptors, Resources};
use crate::generated::hooks::DeviceTable;
use crate::handles::{HandleTable, Objects};
use crate::pipelines::Pipelines;
use crate::process::say;
use crate::queries::Readback;
use crate::raw;
use crate::record::{CommandBuffer, CommandPool, DeviceHistory, RenderPass, SamplingRates};
use crate::session::Session;
use crate::submit::{Progress, Queue};
use ash::vk::{self, Handle};
use description::Description;
use once_cell::sync::OnceCell;
use parking_lot::Mutex;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering};
use tickline_control::api;

pub struct Semaphore {
    /// Handles are reused, and differ from run to run.
    pub number: u64,
    pub is_timeline: bool,
}

pub struct Device {
    pub session: &'static Session,
    pub calls: Arc<Calls>,
    pub next: Arc<DeviceTable>,
    pub description: Description,
    /// By family index.
    pub families: Vec<Arc<Family>>,
    pub queues: Vec<Queue>,
    pub readback: Readback,
    pub clock: Option<ClockSampler>,
    pub workarounds: Workarounds,
    pub sampling: Option<Arc<SamplingRates>>,
    pub collector: CollectorThread,

    pub recording_history: Arc<DeviceHistory>,
    pub command_pools: Objects<CommandPool>,
    pub render_passes: Objects<Arc<RenderPass>>,
    pub pipelines: Pipelines,
    pub semaphores: Objects<Semaphore>,
    pub semaphores_made: AtomicU64,
    /// The program's own pools of statistics queries.
    pub statistics_pools: HandleTable<61>,
    pub profiling_locks: AtomicU32,
    pub resources: Resources,
    pub descriptors: Descriptors,

    /// From before a submit is given its frame until its batches are pending.
    pub submits_in_progress: AtomicU32,
    /// Set once the program looks for its own numbers, which are then measured with or without a capture.
    pub newest_frame: OnceCell<Mutex<Option<api::Frame>>>,
    is_lost: AtomicBool,
}

impl Device {
    /// # Safety
    /// The device behind `calls` was just created on `adapter`, from `info` with what `enabled` lists.
    pub unsafe fn start(
        session: &'static Session,
        adapter: &Adapter<'_>,
        info: &vk::DeviceCreateInfo<'_>,
        enabled: &Enabled,
        calls: Calls,
        next: Arc<DeviceTable>,
    ) -> Option<Arc<Self>> {
        let calls = Arc::new(calls);
        // SAFETY: `info` is valid.
        let requests = unsafe { raw::slice(info.p_queue_create_infos, info.queue_create_info_count) };
        let readback = Readback::new(adapter, &calls)?;
        let sampling = session.settings.budget.map(|_| Arc::<SamplingRates>::default());
        let (mut families, mut queues) = (Vec::new(), Vec::new());
        for index in 0..adapter.families.len() as u32 {
            let of_family = requests.iter().filter(|request| request.queue_family_index == index);
            let slots = of_family.flat_map(|request| (0..request.queue_count).map(|number| (request.flags, number)));
            let timing = Timing::of(adapter, enabled, index);
            let progress: Vec<_> = slots.clone().map(|_| Progress::new(&calls, timing)).collect();
            let family =
                Arc::new(Family::new(adapter, enabled, &session.settings, &calls, index, &progress, sampling.clone()));
            for ((flags, number), progress) in slots.zip(progress) {
                queues.push(Queue::new(queues.len() as u32, family.clone(), flags, number, progress));
            }
            families.push(family);
        }
        if enabled.frame_boundary {
            session.process.has_own_frames.store(true, Ordering::Relaxed);
        }

        let id = session.next_device_id();
        let device = Arc::new(Self {
            session,
            description: Description::new(id, adapter, enabled, &calls, &queues, &session.settings),
            clock: ClockSampler::new(adapter, &calls),
            pipelines: Pipelines::new(id),
            calls,
            next,
            families,
            queues,
            readback,
            collector: CollectorThread::default(),
            workarounds: adapter.workarounds(),
            sampling,
            recording_history: Arc::default(),
            command_pools: Objects::default(),
            render_passes: Objects::default(),
            semaphores: Objects::default(),
            semaphores_made: AtomicU64::new(0),
            statistics_pools: HandleTable::new(),
            profiling_locks: AtomicU32::new(0),
            resources: Resources::new(id, adapter, session.settings.level),
            descriptors: Descriptors::default(),
            submits_in_progress: AtomicU32::new(0),
            newest_frame: OnceCell::new(),
            is_lost: AtomicBool::new(false),
        });
        if let Err(error) = device.collector.start(&device) {
            say(format_args!("not profiling {}: cannot start a thread: {error}", adapter.name()));
            // SAFETY: the program has not seen the device yet, so nothing uses the layer's objects.
            unsafe { device.destroy_own_objects() };
            return None;
        }
        session.add_device(&device);
        Some(device)
    }

    pub fn queue(&self, handle: vk::Queue) -> Option<&Queue> {
        self.queues.iter().find(|queue| queue.handle.load(Ordering::Relaxed) == handle.as_raw())
    }

    pub fn is_submitting(&self) -> bool {
        self.submits_in_progress.load(Ordering::SeqCst) > 0
    }

    pub fn is_metered(&self) -> bool {
        self.newest_frame.get().is_some()
    }

    pub fn is_lost(&self) -> bool {
        self.is_lost.load(Ordering::Relaxed)
    }

    /// Every result that may report a lost device passes through here.
    pub fn watch(&self, result: vk::Result) -> vk::Result {
        if result == vk::Result::ERROR_DEVICE_LOST {
            self.is_lost.store(true, Ordering::Relaxed);
        }
        result
    }

    /// # Safety
    /// The program is in `vkDestroyDevice`.
    pub unsafe fn shut_down(&self) {
        // The program has waited for its own work, but the layer's copies and signals may come after that.
        // SAFETY: destroying the device needs all its queues to be externally synchronized.
        let idle = unsafe { self.calls.core.device_wait_idle() };
        let _ = self.watch(idle.err().unwrap_or_default());
        self.collector.finish_idle_device();
        for pool in self.command_pools.take_all() {
            // SAFETY: the device's command buffers cannot be used after this call.
            pool.buffers.into_iter().for_each(|buffer| unsafe { CommandBuffer::forget(buffer) });
        }
        // SAFETY: the GPU is idle, and the collector has ended.
        unsafe { self.destroy_own_objects() };
        self.session.remove_device(self);
    }

    unsafe fn destroy_own_objects(&self) {
        // SAFETY: callers have made sure that neither the GPU nor another thread uses any of these.
        unsafe {
            self.queues.iter().for_each(|queue| queue.destroy());
            self.families.iter().for_each(|family| family.queries.destroy());
            self.readback.destroy();
        }
    }
}
