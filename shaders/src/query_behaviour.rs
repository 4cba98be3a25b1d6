//! Measures what a driver does with timestamps: how the host can read them, and whether they keep
//! dispatches from overlapping.

use crate::overlap::{DISPATCHES, IndependentDispatches};
use crate::{Commands, Gpu, Instance};
use anyhow::Result;
use ash::vk;
use serde::{Deserialize, Serialize};
use std::sync::mpsc;
use std::time::{Duration, Instant};

/// A read that has not returned by then is waiting for the other work.
const READ_TIMEOUT: Duration = Duration::from_millis(300);
/// Enough for the fixed cost of a read to vanish.
const TIMESTAMPS: u32 = 1024;
/// Noise only ever adds time, so each figure is the least of this many.
const REPEATS: usize = 5;

/// A figure is `None` where the device cannot give it.
#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Measurements {
    /// Whether reading a finished query on the host waits for other work on the device.
    pub host_read_blocks: Option<bool>,
    /// What that read takes for each timestamp, while the device is idle.
    pub host_read_ns: Option<f64>,
    pub dispatch_ticks: Option<DispatchTicks>,
}

/// The time of the same independent dispatches, by what follows each of them.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct DispatchTicks {
    pub alone: u64,
    pub with_timestamps: u64,
    pub with_barriers: u64,
}

pub fn measure(device: usize) -> Result<Measurements> {
    // SAFETY: timeline semaphores are used only on Vulkan 1.2, and timestamps are written only
    // where the queue has them.
    unsafe {
        let instance = Instance::new(vk::API_VERSION_1_2)?;
        let physical = instance.physical_device(device)?;
        let properties = instance.get_physical_device_properties(physical);
        let has_timelines = properties.api_version >= vk::API_VERSION_1_2;
        let mut timelines =
            vk::PhysicalDeviceTimelineSemaphoreFeatures::default().timeline_semaphore(true);
        let mut info = vk::DeviceCreateInfo::default();
        if has_timelines {
            info = info.push_next(&mut timelines);
        }
        let gpu = Gpu::new(&instance, physical, info)?;
        let families = instance.get_physical_device_queue_family_properties(physical);
        let valid_bits = families[gpu.queues[0].family as usize].timestamp_valid_bits;
        if valid_bits == 0 {
            return Ok(Measurements::default());
        }
        let info = vk::QueryPoolCreateInfo::default()
            .query_type(vk::QueryType::TIMESTAMP)
            .query_count(TIMESTAMPS);
        let pool = gpu.create_query_pool(&info, None)?;
        gpu.own(pool, ash::Device::destroy_query_pool);

        let dispatch_ticks = time_dispatches(&gpu, pool, valid_bits)?;
        fill(&gpu, pool)?;
        Ok(Measurements {
            dispatch_ticks: Some(dispatch_ticks),
            host_read_ns: time_host_read(&gpu, pool),
            host_read_blocks: (has_timelines.then(|| host_read_blocks(&gpu, pool))).transpose()?,
        })
    }
}

/// Writes it at the stage that the layer uses.
unsafe fn write_timestamp(commands: &Commands<'_>, pool: vk::QueryPool, index: u32) {
    let stage = vk::PipelineStageFlags::BOTTOM_OF_PIPE;
    (commands.gpu).cmd_write_timestamp(commands.handle, stage, pool, index);
}

unsafe fn time_dispatches(
    gpu: &Gpu<'_>,
    pool: vk::QueryPool,
    valid_bits: u32,
) -> Result<DispatchTicks> {
    let dispatches = IndependentDispatches::new(gpu, gpu.kernel("independent", 10_000)?)?;
    let time = |after_each: &dyn Fn(&mut Commands<'_>, u32)| {
        let mut commands = Commands::begin(gpu, Default::default())?;
        gpu.cmd_reset_query_pool(commands.handle, pool, 0, DISPATCHES + 2);
        write_timestamp(commands.barrier(), pool, 0);
        dispatches.record(&mut commands, after_each);
        write_timestamp(&commands, pool, 1);
        commands.end()?;
        let mut least = u64::MAX;
        for _ in 0..REPEATS {
            gpu.run(&[&commands])?;
            let mut ticks = [0u64; 2];
            let flags = vk::QueryResultFlags::TYPE_64 | vk::QueryResultFlags::WAIT;
            gpu.get_query_pool_results(pool, 0, &mut ticks, flags)?;
            least = least.min(ticks[1].wrapping_sub(ticks[0]) & u64::MAX >> (64 - valid_bits));
        }
        anyhow::Ok(least)
    };
    Ok(DispatchTicks {
        alone: time(&|_, _| {})?,
        with_timestamps: time(&|commands, count| write_timestamp(commands, pool, count + 1))?,
        with_barriers: time(&|commands, _| _ = commands.barrier())?,
    })
}

/// Gives each query of the pool a result.
unsafe fn fill(gpu: &Gpu<'_>, pool: vk::QueryPool) -> Result<()> {
    let mut commands = Commands::once(gpu)?;
    gpu.cmd_reset_query_pool(commands.handle, pool, 0, TIMESTAMPS);
    for index in 0..TIMESTAMPS {
        write_timestamp(&commands, pool, index);
    }
    gpu.run(&[commands.end()?])
}

/// Returns the nanoseconds for each timestamp, with the flags that the layer uses.
unsafe fn time_host_read(gpu: &Gpu<'_>, pool: vk::QueryPool) -> Option<f64> {
    let mut results = vec![[0u64; 2]; TIMESTAMPS as usize];
    let flags = vk::QueryResultFlags::TYPE_64 | vk::QueryResultFlags::WITH_AVAILABILITY;
    let time = |_| {
        let started = Instant::now();
        (gpu.get_query_pool_results(pool, 0, &mut results, flags)).ok()?;
        Some(started.elapsed())
    };
    let least = (0..REPEATS).filter_map(time).min()?;
    Some(least.as_nanos() as f64 / f64::from(TIMESTAMPS))
}

/// Reads a finished query while other work is held behind a timeline semaphore.
unsafe fn host_read_blocks(gpu: &Gpu<'_>, pool: vk::QueryPool) -> Result<bool> {
    let timeline = hold_the_queue(gpu)?;
    let (report_done, done) = mpsc::channel();
    let is_blocked = std::thread::scope(|scope| {
        scope.spawn(|| {
            let flags = vk::QueryResultFlags::TYPE_64;
            report_done.send(gpu.get_query_pool_results(pool, 0, &mut [0u64], flags))
        });
        let is_blocked = done.recv_timeout(READ_TIMEOUT).is_err();
        let signal = vk::SemaphoreSignalInfo::default()
            .semaphore(timeline)
            .value(1);
        gpu.signal_semaphore(&signal).map(|()| is_blocked)
    })?;
    gpu.device_wait_idle()?;
    Ok(is_blocked)
}

/// Submits a batch that waits until the returned timeline reaches 1.
unsafe fn hold_the_queue(gpu: &Gpu<'_>) -> Result<vk::Semaphore> {
    let mut kind =
        vk::SemaphoreTypeCreateInfo::default().semaphore_type(vk::SemaphoreType::TIMELINE);
    let created = gpu.create_semaphore(
        &vk::SemaphoreCreateInfo::default().push_next(&mut kind),
        None,
    )?;
    let timeline = [gpu.own(created, ash::Device::destroy_semaphore)];
    let mut values = vk::TimelineSemaphoreSubmitInfo::default().wait_semaphore_values(&[1]);
    let batch = vk::SubmitInfo::default()
        .wait_semaphores(&timeline)
        .wait_dst_stage_mask(&[vk::PipelineStageFlags::ALL_COMMANDS])
        .push_next(&mut values);
    gpu.submit(gpu.queues[0], &[], batch, Default::default())?;
    Ok(timeline[0])
}
