//! One-time command buffers that are recorded again and again, as an engine's are.

use crate::argument;
use crate::scene::{self, Usage};
use anyhow::Result;
use ash::vk;
use tickline_shaders::Commands;

/// One command buffer, whose number of draws leaps about. The pipeline changes every seven draws, and the number of
/// vertices with each.
pub unsafe fn varied_draws() -> Result<()> {
    scene::run(|scene| {
        let gpu = scene.gpu;
        let painters = [gpu.painter("even", &scene.pass, 3)?, gpu.painter("odd", &scene.pass, 4)?];
        let mut commands = Commands::allocate(gpu, gpu.queues[0], vk::CommandBufferLevel::PRIMARY, Default::default())?;
        for draws in [40, 40, 44, 300, 7, 0, 1500, 1500] {
            commands.restart(Usage::ONE_TIME_SUBMIT)?.begin_pass(&scene.pass).bind_painter(
                painters[0],
                &scene.target,
                0.06,
            );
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

/// That many command buffers each run alone. Then all are recorded again, and held behind a semaphore together.
pub unsafe fn lone_buffers() -> Result<()> {
    scene::run_modern(|scene| {
        let (timeline, mut buffers) = (scene.timeline()?, Vec::new());
        for _ in 0..argument(0, 30) {
            buffers.push(scene.dispatches(Usage::ONE_TIME_SUBMIT, 1)?);
            scene.gpu.run(&[&buffers[buffers.len() - 1]])?;
        }
        for commands in &mut buffers {
            scene.submit_held(
                &[commands.restart(Usage::ONE_TIME_SUBMIT)?.dispatch(scene.kernel, 1).end()?],
                timeline,
                1,
            )?;
        }
        scene.release(timeline, 1)
    })
}
