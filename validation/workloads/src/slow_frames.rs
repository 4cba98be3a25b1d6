//! Programs that are slow for one known reason each. The costs suit a software device.

use crate::argument;
use crate::scene::{self, Scene};
use anyhow::Result;
use ash::vk;
use std::thread::sleep;
use std::time::{Duration, Instant};
use tickline_shaders::{Commands, Shader, Target};

const FRAMES: u32 = 16;
const PACE: Duration = Duration::from_millis(30);
const STALL: Duration = Duration::from_millis(250);

/// Long dispatches with few barriers, one straight after the other.
pub unsafe fn gpu_bound() -> Result<()> {
    scene::run(|scene| {
        let kernel = scene.gpu.kernel("heavy", 20_000)?;
        (0..FRAMES).try_for_each(|_| {
            scene
                .gpu
                .run(&[Commands::once(scene.gpu)?.dispatch(kernel, 256).end()?])
        })
    })
}

/// Takes long to record next to nothing.
pub unsafe fn cpu_bound() -> Result<()> {
    scene::run(|scene| {
        (0..FRAMES).try_for_each(|_| {
            let mut commands = Commands::once(scene.gpu)?;
            sleep(PACE);
            scene.gpu.run(&[commands.dispatch(scene.kernel, 1).end()?])
        })
    })
}

/// Frame 6 compiles pipelines, frame 13 has a far costlier pass, and frame 20 waits for a
/// semaphore.
pub unsafe fn hitches() -> Result<()> {
    scene::run_modern(|scene| {
        let gpu = scene.gpu;
        let timeline = [scene.timeline()?];
        let target = Target::new(gpu, 256, 1)?;
        let pass = target.pass(gpu, "lighting", &[0])?;
        let painter = gpu.painter("lights", &pass, 4000)?;
        for frame in 1..30 {
            sleep(PACE);
            match frame {
                6 => compile_for(scene, STALL)?,
                20 => {
                    let never = vk::SemaphoreWaitInfo::default()
                        .semaphores(&timeline)
                        .values(&[1]);
                    let _ = gpu.wait_semaphores(&never, STALL.as_nanos() as u64);
                }
                _ => {}
            }
            let mut commands = Commands::once(gpu)?;
            commands.clear(&target).begin_pass(&pass).bind_painter(
                painter,
                &target,
                if frame == 13 { 1.0 } else { 0.01 },
            );
            gpu.run(&[commands.draw_again(1).end_pass().barrier().end()?])?;
        }
        Ok(())
    })
}

/// Frames of 10 ms, with a sleep of 700 ms now and then. The arguments are the number of sleeps,
/// and how many frames come before and after each.
pub unsafe fn stalls() -> Result<()> {
    scene::run(|scene| {
        let stalls = argument(0, 5);
        let apart = argument(1, 100);
        for frame in 1..(stalls + 1) * apart {
            sleep(Duration::from_millis(if frame % apart == 0 {
                700
            } else {
                10
            }));
            let mut commands = Commands::once(scene.gpu)?;
            commands
                .label("world")
                .dispatch(scene.kernel, 1)
                .begin_pass(&scene.pass);
            scene.gpu.run(&[commands
                .draw(scene.painter, &scene.target)
                .end_pass()
                .end_label()
                .barrier()
                .end()?])?;
        }
        Ok(())
    })
}

unsafe fn compile_for(scene: &Scene<'_>, time: Duration) -> Result<()> {
    let gpu = scene.gpu;
    let started = Instant::now();
    let info = vk::ComputePipelineCreateInfo::default()
        .stage(gpu.stage(Shader::Compute, 3)?)
        .layout(gpu.layout);
    while started.elapsed() < time {
        let pipelines = gpu
            .create_compute_pipelines(Default::default(), &[info; 50], None)
            .map_err(|(_, error)| error)?;
        for pipeline in pipelines {
            gpu.destroy_pipeline(pipeline, None);
        }
    }
    Ok(())
}

pub unsafe fn many_barriers() -> Result<()> {
    scene::run(|scene| {
        (0..FRAMES).try_for_each(|_| {
            let mut commands = Commands::once(scene.gpu)?;
            commands.label("cautious").dispatch(scene.kernel, 1);
            for _ in 0..2000 {
                commands.barrier();
            }
            scene.gpu.run(&[commands.end_label().end()?])
        })
    })
}

/// Three kernels with equal numbers of invocations. The argument is the number of frames.
/// `EXTRA_COST_PERCENT` in the environment makes the second one that much costlier, and `FAIL`
/// makes the program abort in the end.
pub unsafe fn three_kernels() -> Result<()> {
    let costlier: u32 = std::env::var("EXTRA_COST_PERCENT").map_or(Ok(0), |text| text.parse())?;
    scene::run(|scene| {
        let costs = [
            ("blur", 1600),
            ("lighting", 20 * (100 + costlier)),
            ("tone map", 1200),
        ];
        let kernels = costs
            .into_iter()
            .map(|(name, rounds)| scene.gpu.kernel(name, rounds))
            .collect::<Result<Vec<_>>>()?;
        (0..argument(0, 20)).try_for_each(|_| {
            let mut commands = Commands::once(scene.gpu)?;
            commands.label("post");
            for &kernel in kernels.iter() {
                commands.dispatch(kernel, 128);
            }
            scene.gpu.run(&[commands.end_label().end()?])
        })
    })?;
    if std::env::var_os("FAIL").is_some() {
        std::process::abort();
    }
    Ok(())
}
