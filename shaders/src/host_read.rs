//! Finds out whether reading a finished query on the host waits for other work on the device.

use crate::{Commands, Gpu, Instance};
use anyhow::Result;
use ash::vk;
use std::sync::mpsc;
use std::time::Duration;

/// A read that has not returned by then is waiting for the other work.
const PATIENCE: Duration = Duration::from_millis(300);

/// The other work is held behind a timeline semaphore, so this returns `None` on a device without
/// those or timestamps.
pub fn blocks(device: usize) -> Result<Option<bool>> {
    // SAFETY: these calls are valid on Vulkan 1.2, and the timestamp is written only where its
    // queue has them.
    unsafe {
        let instance = Instance::new(vk::API_VERSION_1_2)?;
        let physical = instance.physical_device(device)?;
        if instance
            .get_physical_device_properties(physical)
            .api_version
            < vk::API_VERSION_1_2
        {
            return Ok(None);
        }
        let mut timelines =
            vk::PhysicalDeviceTimelineSemaphoreFeatures::default().timeline_semaphore(true);
        let gpu = Gpu::new(
            &instance,
            physical,
            vk::DeviceCreateInfo::default().push_next(&mut timelines),
        )?;
        let families = instance.get_physical_device_queue_family_properties(physical);
        if families[gpu.queues[0].family as usize].timestamp_valid_bits == 0 {
            return Ok(None);
        }
        let pool = finished_timestamp(&gpu)?;
        let timeline = hold_the_queue(&gpu)?;

        let (report_done, done) = mpsc::channel();
        let is_blocked = std::thread::scope(|scope| {
            scope.spawn(|| {
                report_done.send(gpu.get_query_pool_results(
                    pool,
                    0,
                    &mut [0u64],
                    vk::QueryResultFlags::TYPE_64,
                ))
            });
            let is_blocked = done.recv_timeout(PATIENCE).is_err();
            gpu.signal_semaphore(
                &vk::SemaphoreSignalInfo::default()
                    .semaphore(timeline)
                    .value(1),
            )
            .map(|()| is_blocked)
        })?;
        gpu.device_wait_idle()?;
        Ok(Some(is_blocked))
    }
}

/// Returns a pool whose one query has its result.
unsafe fn finished_timestamp(gpu: &Gpu<'_>) -> Result<vk::QueryPool> {
    let info = vk::QueryPoolCreateInfo::default()
        .query_type(vk::QueryType::TIMESTAMP)
        .query_count(1);
    let pool = gpu.own(
        gpu.create_query_pool(&info, None)?,
        ash::Device::destroy_query_pool,
    );
    let mut commands = Commands::once(gpu)?;
    gpu.cmd_reset_query_pool(commands.handle, pool, 0, 1);
    gpu.cmd_write_timestamp(
        commands.handle,
        vk::PipelineStageFlags::BOTTOM_OF_PIPE,
        pool,
        0,
    );
    gpu.run(&[commands.end()?])?;
    Ok(pool)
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
