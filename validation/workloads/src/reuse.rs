//! Command buffers that run more than once, inside each other, late, or from several threads.

use crate::scene::{self, REUSABLE, Scene, Usage};
use anyhow::Result;
use ash::{ext, vk};
use tickline_shaders::{Commands, GraphicsState, Shader};

/// One recording runs ten times, on an indirect count that grows from 1 group to 10.
pub unsafe fn resubmit() -> Result<()> {
    scene::run(|scene| {
        let gpu = scene.gpu;
        let mut commands = Commands::begin(scene.gpu, REUSABLE)?;
        let groups = gpu.buffer(12, Default::default())?;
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
        commands.counts.dispatches += 1;
        commands.barrier().end()?;
        (1..=10).try_for_each(|count| {
            groups.words().copy_from_slice(&[count, 1, 1]);
            gpu.run(&[&commands])
        })
    })
}

/// Secondaries outside a pass, and in the middle of three subpasses. The primary runs three times.
pub unsafe fn secondaries() -> Result<()> {
    scene::run(|scene| {
        let gpu = scene.gpu;
        let target = &scene.target;
        let pass = target.pass(gpu, "three subpasses", &[0; 3])?;
        let state = GraphicsState::new(gpu, &pass, Shader::Vertex, 1)?;
        let painters = (0..3)
            .map(|subpass| gpu.graphics_pipeline("painter", state.info().subpass(subpass)))
            .collect::<Result<Vec<_>>>()?;
        let mut outside = Commands::secondary(gpu, REUSABLE, None, Default::default())?;
        outside
            .label("secondary")
            .dispatch(scene.kernel, 2)
            .end_label()
            .end()?;
        let inside = [1, 2].map(|draws| {
            let mut commands = Commands::secondary(
                gpu,
                REUSABLE,
                Some(&pass),
                vk::CommandBufferInheritanceInfo::default().subpass(1),
            )?;
            commands
                .bind_painter(painters[1], target, 1.0)
                .draw_again(draws)
                .end()?;
            anyhow::Ok(commands)
        });
        let inside = inside.into_iter().collect::<Result<Vec<_>>>()?;
        let mut commands = Commands::begin(gpu, REUSABLE)?;
        commands
            .execute(&[&outside])
            .begin_pass(&pass)
            .draw(painters[0], target)
            .next_subpass(false)
            .execute(&[&inside[0], &inside[1]]);
        commands
            .next_subpass(true)
            .draw(painters[2], target)
            .end_pass()
            .barrier()
            .end()?;
        (0..3).try_for_each(|_| gpu.run(&[&commands]))
    })
}

pub unsafe fn nested_secondaries() -> Result<()> {
    let mut nested = vk::PhysicalDeviceNestedCommandBufferFeaturesEXT::default()
        .nested_command_buffer(true)
        .nested_command_buffer_rendering(true);
    scene::run_with(
        vk::API_VERSION_1_3,
        vk::DeviceCreateInfo::default().push_next(&mut nested),
        &[ext::nested_command_buffer::NAME],
        |scene| {
            let gpu = scene.gpu;
            let target = &scene.target;
            let inner = scene.draws_within(&scene.pass, scene.painter, REUSABLE, 2)?;
            let mut outer =
                Commands::secondary(gpu, REUSABLE, Some(&scene.pass), Default::default())?;
            outer
                .draw(scene.painter, target)
                .execute(&[&inner])
                .draw(scene.painter, target)
                .end()?;
            let mut commands = Commands::begin(gpu, REUSABLE)?;
            let begin = vk::RenderPassBeginInfo::default()
                .render_pass(scene.pass.handle)
                .framebuffer(scene.pass.framebuffer)
                .render_area(target.area());
            gpu.cmd_begin_render_pass(
                commands.handle,
                &begin,
                vk::SubpassContents::INLINE_AND_SECONDARY_COMMAND_BUFFERS_EXT,
            );
            commands.counts.passes += 1;
            commands
                .draw(scene.painter, target)
                .execute(&[&outer])
                .draw(scene.painter, target)
                .end_pass()
                .barrier()
                .end()?;
            (0..2).try_for_each(|_| gpu.run(&[&commands]))
        },
    )
}

/// One primary is in a batch twice, and is submitted again while that is pending.
pub unsafe fn simultaneous_primary() -> Result<()> {
    scene::run(|scene| {
        let repeated = scene.frame(Usage::SIMULTANEOUS_USE)?;
        let between = scene.dispatches(Usage::ONE_TIME_SUBMIT, 1)?;
        scene.gpu.submit(
            scene.gpu.queues[0],
            &[&repeated, &between, &repeated],
            Default::default(),
            Default::default(),
        )?;
        scene.gpu.run(&[&repeated, &repeated])
    })
}

/// One secondary runs twice in a pass, and another twice outside it.
pub unsafe fn simultaneous_secondary() -> Result<()> {
    scene::run(|scene| {
        let drawing = scene.draws_within(&scene.pass, scene.painter, Usage::SIMULTANEOUS_USE, 1)?;
        let mut computing =
            Commands::secondary(scene.gpu, Usage::SIMULTANEOUS_USE, None, Default::default())?;
        computing.dispatch(scene.kernel, 1).end()?;
        let mut commands = Commands::once(scene.gpu)?;
        commands
            .begin_pass_with(&scene.pass, false, Default::default())
            .execute(&[&drawing, &drawing])
            .end_pass()
            .barrier();
        scene.gpu.run(&[commands
            .execute(&[&computing, &computing])
            .dispatch(scene.kernel, 1)
            .end()?])
    })
}

/// The thread that is due to signal goes on submitting first, so a layer that waited for the GPU
/// would hang it.
pub unsafe fn wait_before_signal() -> Result<()> {
    scene::run_modern(|scene| {
        let timeline = scene.timeline()?;
        let frames = (0..50)
            .map(|_| scene.frame(Usage::ONE_TIME_SUBMIT))
            .collect::<Result<Vec<_>>>()?;
        frames
            .iter()
            .try_for_each(|frame| scene.submit_held(&[frame], timeline, 1))?;
        std::thread::sleep(std::time::Duration::from_millis(150));
        scene.release(timeline, 1)
    })
}

/// More results are queued behind a semaphore than the layer has memory for.
pub unsafe fn backlog() -> Result<()> {
    scene::run_modern(|scene| {
        let timeline = scene.timeline()?;
        let mut commands = Commands::begin(scene.gpu, Usage::SIMULTANEOUS_USE)?;
        commands
            .begin_pass(&scene.pass)
            .bind_painter(scene.painter, &scene.target, 0.0)
            .draw_again(10_000)
            .end_pass()
            .barrier()
            .end()?;
        (0..72).try_for_each(|_| scene.submit_held(&[&commands], timeline, 1))?;
        scene.release(timeline, 1)
    })
}

/// Four threads record at once, and each buffer is freed the moment that it has run.
pub unsafe fn threads() -> Result<()> {
    scene::run(|scene: &Scene<'_>| {
        (0..20).try_for_each(|_| {
            let recorded = std::thread::scope(|threads| {
                let handles: Vec<_> = (1..=4)
                    .map(|count| {
                        threads.spawn(move || scene.dispatches(Usage::ONE_TIME_SUBMIT, 10 * count))
                    })
                    .collect();
                handles
                    .into_iter()
                    .map(|handle| handle.join().expect("recording does not panic"))
                    .collect::<Result<Vec<_>>>()
            })?;
            scene.gpu.run(&Vec::from_iter(&recorded))
        })
    })
}
