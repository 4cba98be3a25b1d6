//! The program that the manual's first investigation profiles: steady frames of known work, and now
//! and then a slow one that has a real fix.

use crate::known_work::{self, Scene};
use crate::{Gpu, Outcome, Shader};
use anyhow::Result;

const FRAMES: u32 = 30;
const FRAMES_BETWEEN_PROBES: u32 = 12;
const FACES_OF_A_PROBE: u32 = 6;

pub fn run() -> Result<Outcome> {
    // SAFETY: these calls are valid Vulkan on any device.
    unsafe { known_work::on_device(0, |gpu| run_on(gpu)) }
}

unsafe fn run_on(gpu: &Gpu<'_>) -> Result<()> {
    let scene = Scene::new(gpu)?;
    let probes = gpu.compute_pipeline("light probes", gpu.stage(Shader::Probes, 0)?)?;
    // Only the size depends on the device, so the pipeline has the same id everywhere.
    let groups = if gpu.is_software() { 48 } else { 1024 };
    known_work::run_frames(gpu, FRAMES, |frame, commands| {
        scene.record(commands);
        if frame % FRAMES_BETWEEN_PROBES == 0 {
            commands.label("refresh probes");
            for _ in 0..FACES_OF_A_PROBE {
                commands.dispatch(probes, groups);
            }
            commands.end_label();
        }
    })
}
