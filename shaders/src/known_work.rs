//! Work whose cost and statistics are known in advance. It needs nothing beyond Vulkan 1.0.

use crate::{Commands, Gpu, Instance, Outcome, Target, WORKGROUP_SIZE};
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
    unsafe {
        let instance = Instance::new(vk::API_VERSION_1_0)?;
        let physical = instance.physical_device(device)?;
        let features = instance.engine_features(physical);
        let gpu = Gpu::new(
            &instance,
            physical,
            vk::DeviceCreateInfo::default().enabled_features(&features),
        )?;
        run_on(&gpu, frames)?;
        gpu.outcome()
    }
}

pub unsafe fn run_on(gpu: &Gpu<'_>, frames: u32) -> Result<()> {
    // A real GPU needs far more work than a software one before its fixed costs vanish.
    let is_software = gpu
        .instance
        .get_physical_device_properties(gpu.physical)
        .device_type
        == vk::PhysicalDeviceType::CPU;
    let rounds = if is_software { 400 } else { 10_000 };
    let kernels = KERNELS
        .iter()
        .map(|&(name, cost)| gpu.kernel(name, rounds * cost))
        .collect::<Result<Vec<_>>>()?;
    let can_draw = gpu.queues[0].flags.contains(vk::QueueFlags::GRAPHICS);
    let drawing = can_draw.then(|| {
        let target = Target::new(gpu, TARGET_SIDE, 1)?;
        let (pass, tiny_pass) = (
            target.pass(gpu, "light, heavy, light", &[0])?,
            target.pass(gpu, TINY_PASS, &[0])?,
        );
        let painters = DRAWS
            .into_iter()
            .zip([1, 4 * rounds, 2])
            .map(|(name, rounds)| gpu.painter(name, &pass, rounds));
        anyhow::Ok((
            pass,
            painters.collect::<Result<Vec<_>>>()?,
            tiny_pass,
            gpu.painter("tiny", &tiny_pass, 3)?,
        ))
    });
    let drawing = drawing.transpose()?;

    let mut commands = Commands::allocate(
        gpu,
        gpu.queues[0],
        vk::CommandBufferLevel::PRIMARY,
        Default::default(),
    )?;
    for _ in 0..frames {
        commands
            .restart(vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT)?
            .label("compute");
        for &kernel in &kernels {
            commands.dispatch(kernel, KERNEL_GROUPS);
        }
        commands.end_label();
        if let Some((pass, painters, tiny_pass, tiny)) = &drawing {
            let target = &pass.target;
            commands.label("draw").clear(target).begin_pass(pass);
            for &painter in painters {
                commands.draw(painter, target);
            }
            commands.end_pass().barrier();
            commands
                .begin_pass(tiny_pass)
                .bind_painter(*tiny, target, 1.0 / TARGET_SIDE as f32)
                .draw_again(TINY_DRAWS)
                .end_pass();
            commands.read_back(target).end_label();
        }
        gpu.run(&[commands.end()?])?;
    }
    Ok(())
}
