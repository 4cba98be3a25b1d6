//! Work whose cost and statistics are known in advance. It needs nothing beyond Vulkan 1.0.

use crate::{Commands, Gpu, Instance, Outcome, Pass, Target, WORKGROUP_SIZE};
use anyhow::Result;
use ash::vk;

/// The names and relative costs of three kernels made from one shader.
pub const KERNELS: [(&str, u32); 3] = [("kernel x1", 1), ("kernel x4", 4), ("kernel x16", 16)];
pub const KERNEL_GROUPS: u32 = 256;
pub const KERNEL_INVOCATIONS: u64 = (KERNEL_GROUPS * WORKGROUP_SIZE) as u64;

/// Three draws that follow each other in one pass. The middle one costs hundreds of times as much
/// as the others.
pub const DRAWS: [&str; 3] = ["light before", "heavy", "light after"];

/// The pass of draws that cost next to nothing, so that what they take is the cost of measuring
/// them.
pub const TINY_PASS: &str = "tiny draws";
pub const TINY_DRAWS: u32 = 50;

const TARGET_SIDE: u32 = 128;

/// Runs frames of all three on the device with that index, a submit and a wait to each.
pub fn run(device: usize, frames: u32) -> Result<Outcome> {
    // SAFETY: these calls are valid Vulkan on any device.
    unsafe { on_device(device, |gpu| run_on(gpu, frames)) }
}

pub unsafe fn run_on(gpu: &Gpu<'_>, frames: u32) -> Result<()> {
    let scene = Scene::new(gpu)?;
    run_frames(gpu, frames, |_, commands| scene.record(commands))
}

/// Does the work on the device with that index, with the features that engines enable.
pub(crate) unsafe fn on_device(
    device: usize,
    work: impl FnOnce(&Gpu<'_>) -> Result<()>,
) -> Result<Outcome> {
    let instance = Instance::new(vk::API_VERSION_1_0)?;
    let physical = instance.physical_device(device)?;
    let features = instance.engine_features(physical);
    let info = vk::DeviceCreateInfo::default().enabled_features(&features);
    let gpu = Gpu::new(&instance, physical, info)?;
    work(&gpu)?;
    gpu.outcome()
}

/// Records each frame afresh, submits it and waits for it.
pub(crate) unsafe fn run_frames(
    gpu: &Gpu<'_>,
    frames: u32,
    record: impl Fn(u32, &mut Commands<'_>),
) -> Result<()> {
    let mut commands = Commands::allocate(
        gpu,
        gpu.queues[0],
        vk::CommandBufferLevel::PRIMARY,
        Default::default(),
    )?;
    for frame in 0..frames {
        record(
            frame,
            commands.restart(vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT)?,
        );
        gpu.run(&[commands.end()?])?;
    }
    Ok(())
}

/// What one frame holds.
pub(crate) struct Scene {
    kernels: Vec<vk::Pipeline>,
    /// Absent on a queue that cannot draw.
    drawing: Option<Drawing>,
}

struct Drawing {
    pass: Pass,
    painters: Vec<vk::Pipeline>,
    tiny_pass: Pass,
    tiny_painter: vk::Pipeline,
}

impl Scene {
    pub unsafe fn new(gpu: &Gpu<'_>) -> Result<Self> {
        // A real GPU needs far more work than a software one before its fixed costs vanish.
        let rounds = if gpu.is_software() { 400 } else { 10_000 };
        let kernels = KERNELS
            .iter()
            .map(|&(name, cost)| gpu.kernel(name, rounds * cost))
            .collect::<Result<_>>()?;
        let can_draw = gpu.queues[0].flags.contains(vk::QueueFlags::GRAPHICS);
        let drawing = can_draw.then(|| Drawing::new(gpu, rounds)).transpose()?;
        Ok(Self { kernels, drawing })
    }

    pub unsafe fn record(&self, commands: &mut Commands<'_>) {
        commands.label("compute");
        for &kernel in &self.kernels {
            commands.dispatch(kernel, KERNEL_GROUPS);
        }
        commands.end_label();
        if let Some(drawing) = &self.drawing {
            drawing.record(commands);
        }
    }
}

impl Drawing {
    unsafe fn new(gpu: &Gpu<'_>, rounds: u32) -> Result<Self> {
        let target = Target::new(gpu, TARGET_SIDE, 1)?;
        let pass = target.pass(gpu, "light, heavy, light", &[0])?;
        let tiny_pass = target.pass(gpu, TINY_PASS, &[0])?;
        let painters = DRAWS
            .into_iter()
            .zip([1, 4 * rounds, 2])
            .map(|(name, rounds)| gpu.painter(name, &pass, rounds))
            .collect::<Result<_>>()?;
        let tiny_painter = gpu.painter("tiny", &tiny_pass, 3)?;
        Ok(Self {
            pass,
            painters,
            tiny_pass,
            tiny_painter,
        })
    }

    unsafe fn record(&self, commands: &mut Commands<'_>) {
        let target = &self.pass.target;
        commands.label("draw").clear(target).begin_pass(&self.pass);
        for &painter in &self.painters {
            commands.draw(painter, target);
        }
        commands.end_pass().barrier();
        commands
            .begin_pass(&self.tiny_pass)
            .bind_painter(self.tiny_painter, target, 1.0 / TARGET_SIDE as f32)
            .draw_again(TINY_DRAWS)
            .end_pass();
        commands.read_back(target).end_label();
    }
}
