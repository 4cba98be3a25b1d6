//! Programs that give their pipelines ever new names. The argument is how many. Each prints its
//! memory at each tenth.

use crate::argument;
use crate::scene::{self, Scene, print_resident_memory};
use anyhow::Result;
use ash::vk;
use tickline_shaders::{Commands, Shader};

/// It is long, so that few are needed for a leak to show.
fn name(count: u64) -> String {
    format!("{} {count}", "kernel".repeat(50))
}

unsafe fn dispatch(scene: &Scene<'_>, pipeline: vk::Pipeline) -> Result<()> {
    scene
        .gpu
        .run(&[Commands::once(scene.gpu)?.dispatch(pipeline, 1).end()?])
}

/// One pipeline gets all the names, and runs under every hundredth.
pub unsafe fn renamed_pipeline() -> Result<()> {
    scene::run(|scene| {
        let names = argument(0, 400_000);
        for count in 1..=names {
            scene.gpu.name(scene.kernel, &name(count))?;
            if count % 100 == 0 {
                dispatch(scene, scene.kernel)?;
            }
            if count % (names / 10) == 0 {
                print_resident_memory()?;
            }
        }
        Ok(())
    })
}

/// Each name has a pipeline of its own, which is destroyed at once. Every hundredth runs first.
pub unsafe fn short_lived_pipelines() -> Result<()> {
    scene::run(|scene| {
        let gpu = scene.gpu;
        let names = argument(0, 40_000);
        let info = vk::ComputePipelineCreateInfo::default()
            .stage(gpu.stage(Shader::Compute, 3)?)
            .layout(gpu.layout);
        for count in 1..=names {
            let pipeline = gpu
                .create_compute_pipelines(Default::default(), &[info], None)
                .map_err(|(_, error)| error)?[0];
            gpu.name(pipeline, &name(count))?;
            if count % 100 == 0 {
                dispatch(scene, pipeline)?;
            }
            gpu.destroy_pipeline(pipeline, None);
            if count % (names / 10) == 0 {
                print_resident_memory()?;
            }
        }
        Ok(())
    })
}
