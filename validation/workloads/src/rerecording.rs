//! One-time command buffers that are recorded again and again, as an engine's are.

use crate::argument;
use crate::scene::{self, Usage};
use anyhow::Result;
use ash::vk;
use std::time::Duration;
use tickline_shaders::{Commands, Pass, Target};

/// One command buffer, whose number of draws leaps about. The pipeline changes every seven draws,
/// and the number of vertices with each.
pub unsafe fn varied_draws() -> Result<()> {
    scene::run(|scene| {
        let gpu = scene.gpu;
        let painters = [
            gpu.painter("even", &scene.pass, 3)?,
            gpu.painter("odd", &scene.pass, 4)?,
        ];
        let mut commands = Commands::allocate(
            gpu,
            gpu.queues[0],
            vk::CommandBufferLevel::PRIMARY,
            Default::default(),
        )?;
        for draws in [40, 40, 44, 300, 7, 0, 1500, 1500] {
            commands
                .restart(Usage::ONE_TIME_SUBMIT)?
                .begin_pass(&scene.pass)
                .bind_painter(painters[0], &scene.target, 0.06);
            for draw in 0..draws {
                gpu.cmd_bind_pipeline(
                    commands.handle,
                    vk::PipelineBindPoint::GRAPHICS,
                    painters[draw as usize / 7 % 2],
                );
                gpu.cmd_draw(commands.handle, 3, 1 + draw % 5, 0, 0);
            }
            commands.counts.draws += u64::from(draws);
            gpu.run(&[commands.end_pass().barrier().end()?])?;
        }
        Ok(())
    })
}

/// That many command buffers each run alone. Then all are recorded again, and held behind a
/// semaphore together.
pub unsafe fn lone_buffers() -> Result<()> {
    scene::run_modern(|scene| {
        let timeline = scene.timeline()?;
        let mut buffers = Vec::new();
        for _ in 0..argument(0, 30) {
            buffers.push(scene.dispatches(Usage::ONE_TIME_SUBMIT, 1)?);
            scene.gpu.run(&[&buffers[buffers.len() - 1]])?;
        }
        for commands in &mut buffers {
            scene.submit_held(
                &[commands
                    .restart(Usage::ONE_TIME_SUBMIT)?
                    .dispatch(scene.kernel, 1)
                    .end()?],
                timeline,
                1,
            )?;
        }
        scene.release(timeline, 1)
    })
}

/// Forty one-time command buffers with that many draws each run in turn, and none is reset or freed
/// before the end.
pub unsafe fn kept_buffers() -> Result<()> {
    scene::run(|scene| {
        let mut buffers = Vec::new();
        for _ in 0..40 {
            let mut commands = Commands::once(scene.gpu)?;
            commands
                .begin_pass(&scene.pass)
                .bind_painter(scene.painter, &scene.target, 0.06);
            commands
                .draw_again(argument(0, 10_000) as u32)
                .end_pass()
                .barrier()
                .end()?;
            scene.gpu.run(&[&commands])?;
            buffers.push(commands);
            std::thread::sleep(Duration::from_millis(20));
        }
        Ok(())
    })
}

/// Each of 300 frames has 400 small draws of one pipeline. Every hundredth frame also has one far
/// costlier draw of another. The argument is the number of passes that the small draws are divided
/// among.
pub unsafe fn common_and_rare() -> Result<()> {
    scene::run(|scene| {
        let gpu = scene.gpu;
        let passes = argument(0, 1) as u32;
        let [common, rare] = [
            gpu.painter("common", &scene.pass, 200)?,
            gpu.painter("rare", &scene.pass, 20_000)?,
        ];
        let mut commands = Commands::allocate(
            gpu,
            gpu.queues[0],
            vk::CommandBufferLevel::PRIMARY,
            Default::default(),
        )?;
        for frame in 1..=300 {
            commands.restart(Usage::ONE_TIME_SUBMIT)?;
            for _ in 0..passes {
                commands
                    .begin_pass(&scene.pass)
                    .bind_painter(common, &scene.target, 0.06);
                commands.draw_again(400 / passes).end_pass().barrier();
            }
            if frame % 100 == 50 {
                commands
                    .begin_pass(&scene.pass)
                    .draw(rare, &scene.target)
                    .end_pass()
                    .barrier();
            }
            gpu.run(&[commands.end()?])?;
        }
        Ok(())
    })
}

/// Each frame has draws of two sizes, and one kernel with two values of its push constants.
pub unsafe fn varied_sizes() -> Result<()> {
    scene::run(|scene| {
        for _ in 0..4 {
            let mut commands = Commands::once(scene.gpu)?;
            for side in [0.5, 1.0] {
                commands
                    .bind_painter(scene.painter, &scene.target, side)
                    .dispatch(scene.kernel, 1);
            }
            commands
                .begin_pass(&scene.pass)
                .draw(scene.painter, &scene.target);
            scene.gpu.cmd_draw(commands.handle, 3, 2, 0, 0);
            commands.counts.draws += 1;
            scene.gpu.run(&[commands.end_pass().barrier().end()?])?;
        }
        Ok(())
    })
}

/// One command buffer gets a dynamic pass and a classic one, twice over after each change of what they draw to.
pub unsafe fn changing_targets() -> Result<()> {
    scene::run_modern(|scene| {
        let gpu = scene.gpu;
        let other = Target::new(gpu, scene.target.side, scene.target.layers)?;
        gpu.name(other.image, "other")?;
        let mut commands = Commands::once(gpu)?;
        gpu.run(&[commands.clear(&other).end()?])?;
        let mut run_twice = |pass: Pass| {
            (0..2).try_for_each(|_| {
                commands.restart(Usage::ONE_TIME_SUBMIT)?;
                for pass in [pass.target.dynamic(0), pass] {
                    commands.begin_pass(&pass).end_pass().barrier();
                }
                gpu.run(&[commands.end()?])
            })
        };
        run_twice(scene.pass)?;
        run_twice(other.pass(gpu, "pass", &[0])?)?;
        run_twice(scene.pass)?;
        gpu.name(scene.target.image, "renamed")?;
        run_twice(scene.pass)?;

        // A driver is likely to give the second view and framebuffer the handles of the first.
        for mut target in [other, scene.target] {
            let view = vk::ImageViewCreateInfo::default()
                .image(target.image)
                .view_type(vk::ImageViewType::TYPE_2D_ARRAY)
                .format(Target::FORMAT)
                .subresource_range(target.range());
            target.view = gpu.create_image_view(&view, None)?;
            let info = vk::FramebufferCreateInfo::default()
                .render_pass(scene.pass.handle)
                .attachments(std::slice::from_ref(&target.view))
                .width(target.side)
                .height(target.side)
                .layers(1);
            let framebuffer = gpu.create_framebuffer(&info, None)?;
            run_twice(Pass {
                target,
                framebuffer,
                ..scene.pass
            })?;
            gpu.destroy_framebuffer(framebuffer, None);
            gpu.destroy_image_view(target.view, None);
        }
        Ok(())
    })
}

/// Each of 300 frames is the same, and has commands of several kinds between its passes.
pub unsafe fn equal_frames() -> Result<()> {
    scene::run(|scene| {
        let mut commands = Commands::once(scene.gpu)?;
        commands.end()?;
        for _ in 0..300 {
            commands.restart(Usage::ONE_TIME_SUBMIT)?;
            for _ in 0..3 {
                commands
                    .begin_pass(&scene.pass)
                    .end_pass()
                    .barrier()
                    .dispatch(scene.kernel, 1);
            }
            scene.gpu.run(&[commands.end()?])?;
        }
        Ok(())
    })
}
