//! Workloads for what only the simulated driver has.

use crate::argument;
use crate::scene::{self, REUSABLE, Scene, Usage, device_function, print_outcome};
use anyhow::{Context, Result};
use ash::{ext, khr, vk};
use std::ffi::c_void;
use std::time::Duration;
use tickline_shaders::overlap::IndependentDispatches;
use tickline_shaders::{Commands, Gpu, Instance};

/// Arguments: how many frames of two dispatches, and the milliseconds between them. Every tenth
/// frame is held behind a semaphore for that long first, so that its submit time says nothing of
/// when it ran.
pub unsafe fn paced() -> Result<()> {
    scene::run_modern(|scene| {
        let frame = scene.dispatches(REUSABLE, 2)?;
        let timeline = scene.timeline()?;
        let pause = Duration::from_millis(argument(1, 10));
        (1..=argument(0, 100)).try_for_each(|count| {
            if count % 10 == 0 {
                scene.submit_held(&[&frame], timeline, count)?
            } else {
                scene.gpu.run(&[&frame])?
            }
            std::thread::sleep(pause);
            scene.release(timeline, count)
        })
    })
}

/// Queue 0 waits for a signal that queue 1 is given later. Then one simultaneous-use dispatch goes
/// to both.
pub unsafe fn several_queues() -> Result<()> {
    scene::run_modern(|scene| {
        let gpu = scene.gpu;
        let timeline = scene.timeline()?;
        let other = scene.gpu.queues[1];
        let first = scene.dispatches(Usage::ONE_TIME_SUBMIT, 1)?;
        let second = scene.dispatches(Usage::ONE_TIME_SUBMIT, 2)?;
        scene.submit_held(&[&second], timeline, 1)?;
        let semaphores = [timeline];
        let mut values = vk::TimelineSemaphoreSubmitInfo::default().signal_semaphore_values(&[1]);
        gpu.submit(
            other,
            &[&first],
            vk::SubmitInfo::default()
                .signal_semaphores(&semaphores)
                .push_next(&mut values),
            Default::default(),
        )?;
        gpu.device_wait_idle()?;
        let shared = scene.dispatches(Usage::SIMULTANEOUS_USE, 1)?;
        gpu.queues[..2]
            .iter()
            .try_for_each(|&queue| gpu.run_on(queue, &[&shared]))
    })
}

/// Queue 0 waits for queue 1's dispatch through a binary semaphore.
pub unsafe fn binary_link() -> Result<()> {
    scene::run_modern(|scene| {
        let gpu = scene.gpu;
        let semaphores = [gpu.own(
            gpu.create_semaphore(&Default::default(), None)?,
            ash::Device::destroy_semaphore,
        )];
        let signals = vk::SubmitInfo::default().signal_semaphores(&semaphores);
        let waits = vk::SubmitInfo::default()
            .wait_semaphores(&semaphores)
            .wait_dst_stage_mask(&[vk::PipelineStageFlags::ALL_COMMANDS]);
        let first = scene.dispatches(Usage::ONE_TIME_SUBMIT, 1)?;
        let second = scene.dispatches(Usage::ONE_TIME_SUBMIT, 2)?;
        gpu.submit(gpu.queues[1], &[&first], signals, Default::default())?;
        gpu.submit(gpu.queues[0], &[&second], waits, Default::default())?;
        Ok(gpu.device_wait_idle()?)
    })
}

/// Queue 1 signals through a batch with no command buffer, and queue 0 waits for that.
pub unsafe fn bare_link() -> Result<()> {
    scene::run_modern(|scene| {
        let gpu = scene.gpu;
        let semaphores = [scene.timeline()?];
        let frame = scene.dispatches(REUSABLE, 1)?;
        let mut values = vk::TimelineSemaphoreSubmitInfo::default().signal_semaphore_values(&[5]);
        gpu.submit(
            gpu.queues[1],
            &[],
            vk::SubmitInfo::default()
                .signal_semaphores(&semaphores)
                .push_next(&mut values),
            Default::default(),
        )?;
        scene.submit_held(&[&frame], semaphores[0], 5)?;
        Ok(gpu.device_wait_idle()?)
    })
}

/// One recording goes to each of two queues in turn, with 1 to 6 groups. If the argument is 1, it
/// moves on as soon as an event says that it has run, which validation layers cannot follow.
pub unsafe fn queue_hopping() -> Result<()> {
    scene::run(|scene| {
        let gpu = scene.gpu;
        let mut commands = Commands::begin(scene.gpu, REUSABLE)?;
        let groups = gpu.buffer(12, Default::default())?;
        let done = gpu.own(
            gpu.create_event(&Default::default(), None)?,
            ash::Device::destroy_event,
        );
        gpu.cmd_bind_pipeline(
            commands.handle,
            vk::PipelineBindPoint::COMPUTE,
            scene.kernel,
        );
        gpu.cmd_dispatch_indirect(
            commands.bind_values(vk::PipelineBindPoint::COMPUTE).handle,
            groups.handle,
            0,
        );
        gpu.cmd_set_event(
            commands.barrier().handle,
            done,
            vk::PipelineStageFlags::ALL_COMMANDS,
        );
        (commands.counts.dispatches, commands.counts.barriers) = (1, 2);
        commands.end()?;
        for (count, &queue) in (1..=6).zip(gpu.queues[..2].iter().cycle()) {
            groups.words().copy_from_slice(&[count, 1, 1]);
            gpu.submit(queue, &[&commands], Default::default(), Default::default())?;
            if argument(0, 0) == 0 {
                gpu.queue_wait_idle(queue.handle)?;
            }
            while !gpu.get_event_status(done)? {
                std::thread::yield_now();
            }
            gpu.reset_event(done)?;
        }
        Ok(gpu.device_wait_idle()?)
    })
}

/// Two batches of two fills on each family that is not the first, and a dispatch where it can.
pub unsafe fn other_families() -> Result<()> {
    scene::run(|scene| {
        let gpu = scene.gpu;
        for &queue in gpu.queues.iter().filter(|queue| queue.family > 0) {
            let buffer = gpu.output_buffer(256)?;
            let mut commands = Commands::begin_on(gpu, queue, REUSABLE)?;
            if queue.flags.contains(vk::QueueFlags::TRANSFER) {
                (0..2).for_each(|half| {
                    gpu.cmd_fill_buffer(
                        commands.handle,
                        buffer.handle,
                        128 * half,
                        128,
                        queue.family,
                    )
                });
                commands.counts.transfers += 2;
            }
            if queue.flags.contains(vk::QueueFlags::COMPUTE) {
                commands.dispatch(scene.kernel, 1);
            }
            commands.end()?;
            (0..2).try_for_each(|_| gpu.run_on(queue, &[&commands]))?;
        }
        Ok(())
    })
}

/// A protected batch of one barrier, on a queue that needs `vkGetDeviceQueue2`. If the argument is
/// 1, it also runs an unprotected secondary with one more, as only `protectedNoFault` allows.
pub unsafe fn protected() -> Result<()> {
    let mut feature = vk::PhysicalDeviceProtectedMemoryFeatures::default().protected_memory(true);
    let queues = [vk::DeviceQueueCreateInfo::default()
        .flags(vk::DeviceQueueCreateFlags::PROTECTED)
        .queue_priorities(&[1.0])];
    scene::run_with(
        vk::API_VERSION_1_1,
        vk::DeviceCreateInfo::default()
            .queue_create_infos(&queues)
            .push_next(&mut feature),
        &[],
        |scene| {
            let gpu = scene.gpu;
            let queue = scene.gpu.queues[0];
            let mut secondary = Commands::secondary(gpu, REUSABLE, None, Default::default())?;
            let mut commands = Commands::allocate(
                gpu,
                queue,
                vk::CommandBufferLevel::PRIMARY,
                vk::CommandPoolCreateFlags::PROTECTED,
            )?;
            commands.restart(REUSABLE)?.barrier();
            if argument(0, 0) == 1 {
                commands.execute(&[secondary.barrier().end()?]);
            }
            let mut protection = vk::ProtectedSubmitInfo::default().protected_submit(true);
            gpu.submit(
                queue,
                &[commands.end()?],
                vk::SubmitInfo::default().push_next(&mut protection),
                Default::default(),
            )?;
            Ok(gpu.device_wait_idle()?)
        },
    )
}

/// One dispatch is recorded under the profiling lock, and one after it. Validation needs more of
/// the extension than the simulated driver has.
pub unsafe fn profiling_lock() -> Result<()> {
    scene::run_with(
        vk::API_VERSION_1_1,
        Default::default(),
        &[khr::performance_query::NAME],
        |scene| {
            let lock = khr::performance_query::Device::new(scene.gpu.instance, scene.gpu);
            lock.acquire_profiling_lock(&Default::default())?;
            scene.gpu.run(&[&scene.dispatches(REUSABLE, 1)?])?;
            lock.release_profiling_lock();
            scene.gpu.run(&[&scene.dispatches(REUSABLE, 1)?])
        },
    )
}

/// Two of its four draws are per tile, under a debug marker. It does only as much of the extension
/// as the simulated driver has, so validation would object.
#[allow(deprecated, reason = "old programs still use debug markers")]
pub unsafe fn per_tile() -> Result<()> {
    type PerTile = unsafe extern "system" fn(vk::CommandBuffer, *const c_void);
    scene::run_with(
        vk::API_VERSION_1_1,
        Default::default(),
        &[c"VK_QCOM_tile_shading", ext::debug_marker::NAME],
        |scene| {
            let gpu = scene.gpu;
            let mut commands = Commands::once(scene.gpu)?;
            let begin: PerTile =
                device_function(gpu, c"vkCmdBeginPerTileExecutionQCOM").context("no begin")?;
            let end: PerTile =
                device_function(gpu, c"vkCmdEndPerTileExecutionQCOM").context("no end")?;
            let markers = ext::debug_marker::Device::new(gpu.instance, gpu);
            commands
                .begin_pass(&scene.pass)
                .draw(scene.painter, &scene.target);
            markers.cmd_debug_marker_begin(
                commands.handle,
                &vk::DebugMarkerMarkerInfoEXT::default().marker_name(c"tiles"),
            );
            begin(commands.handle, std::ptr::null());
            end(commands.draw_again(2).handle, std::ptr::null());
            markers.cmd_debug_marker_end(commands.handle);
            gpu.run(&[commands.draw_again(1).end_pass().end()?])
        },
    )
}

/// The simulated driver has one GPU, so the group names it twice. Validation would object.
pub unsafe fn device_group() -> Result<()> {
    let instance = Instance::new(vk::API_VERSION_1_1)?;
    let members = [instance.physical_device(0)?; 2];
    let mut group = vk::DeviceGroupDeviceCreateInfo::default().physical_devices(&members);
    let gpu = Gpu::new(
        &instance,
        members[0],
        vk::DeviceCreateInfo::default().push_next(&mut group),
    )?;
    Scene::new(&gpu)?.finish()
}

/// Four frames of three submits, each ended by a mark. The scene's last submit starts a fifth.
pub unsafe fn frame_marks() -> Result<()> {
    let mut feature = vk::PhysicalDeviceFrameBoundaryFeaturesEXT::default().frame_boundary(true);
    scene::run_with(
        vk::API_VERSION_1_1,
        vk::DeviceCreateInfo::default().push_next(&mut feature),
        &[ext::frame_boundary::NAME],
        |scene| {
            let gpu = scene.gpu;
            let frame = scene.dispatches(REUSABLE, 1)?;
            (1..=12).try_for_each(|count| {
                let flags = if count % 3 == 0 {
                    vk::FrameBoundaryFlagsEXT::FRAME_END
                } else {
                    Default::default()
                };
                let mut mark = vk::FrameBoundaryEXT::default().flags(flags).frame_id(7);
                gpu.submit(
                    gpu.queues[0],
                    &[&frame],
                    vk::SubmitInfo::default().push_next(&mut mark),
                    Default::default(),
                )?;
                Ok(gpu.device_wait_idle()?)
            })
        },
    )
}

/// Runs one recording 40 times, prints each error that it gets, and carries on.
pub unsafe fn survives_errors() -> Result<()> {
    let instance = Instance::new(vk::API_VERSION_1_1)?;
    let gpu = Gpu::new(&instance, instance.physical_device(0)?, Default::default())?;
    let scene = Scene::new(&gpu)?;
    let frame = scene.frame(REUSABLE)?;
    for count in 1..=40 {
        if let Err(error) = gpu.run(&[&frame]) {
            println!("ERROR {count} {:?}", error.downcast::<vk::Result>()?);
        }
        std::thread::sleep(Duration::from_millis(argument(0, 0)));
    }
    print_outcome(&gpu).or(Ok(()))
}

pub unsafe fn future_extension() -> Result<()> {
    scene::run_with(
        vk::API_VERSION_1_1,
        Default::default(),
        &[c"VK_SIM_from_the_future"],
        |_| Ok(()),
    )
}

/// A program for Vulkan 1.0 that needs an extension which Vulkan 1.1 forbids.
pub unsafe fn negative_viewport_height() -> Result<()> {
    scene::run_with(
        vk::API_VERSION_1_0,
        Default::default(),
        &[ash::amd::negative_viewport_height::NAME],
        |_| Ok(()),
    )
}

/// Frames of dispatches that a GPU may overlap. Arguments: how many frames, and 1 for a barrier
/// after each dispatch.
pub unsafe fn independent_dispatches() -> Result<()> {
    scene::run(|scene| {
        let dispatches = IndependentDispatches::new(scene.gpu, scene.kernel)?;
        let has_barriers = argument(1, 0) == 1;
        (0..argument(0, 10)).try_for_each(|_| {
            let mut commands = Commands::once(scene.gpu)?;
            dispatches.record(&mut commands, |commands, _| {
                if has_barriers {
                    commands.barrier();
                }
            });
            scene.gpu.run(&[commands.end()?])
        })
    })
}
