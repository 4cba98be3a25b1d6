//! Times the making and binding of buffers.

use super::{Arguments, Figures};
use crate::measure::median;
use anyhow::Result;
use ash::vk;
use std::time::Instant;
use tickline_shaders::{Commands, Gpu, Instance};

const BUFFER_BYTES: u64 = 4096;

pub unsafe fn run(arguments: &Arguments) -> Result<Figures> {
    let instance = Instance::new(vk::API_VERSION_1_2)?;
    let gpu = Gpu::new(&instance, instance.physical_device(0)?, Default::default())?;
    let info = vk::BufferCreateInfo::default()
        .size(BUFFER_BYTES)
        .usage(vk::BufferUsageFlags::UNIFORM_BUFFER);
    let probe = gpu.own(gpu.create_buffer(&info, None)?, ash::Device::destroy_buffer);
    let needs = gpu.get_buffer_memory_requirements(probe);
    let allocation = vk::MemoryAllocateInfo::default()
        .allocation_size(u64::from(arguments.commands) * needs.size)
        .memory_type_index(needs.memory_type_bits.trailing_zeros());
    let memory = gpu.own(
        gpu.allocate_memory(&allocation, None)?,
        ash::Device::free_memory,
    );
    let mut buffers = Vec::new();
    let mut times_ns = Vec::new();
    let started = Instant::now();
    while times_ns.len() < arguments.frames || started.elapsed().as_secs_f64() < arguments.seconds {
        let before = Instant::now();
        for number in 0..u64::from(arguments.commands) {
            let buffer = gpu.create_buffer(&info, None)?;
            gpu.bind_buffer_memory(buffer, memory, number * needs.size)?;
            buffers.push(buffer);
        }
        times_ns.push(before.elapsed().as_nanos() as f64 / f64::from(arguments.commands));
        gpu.run(&[Commands::once(&gpu)?.barrier().end()?])?;
        buffers
            .drain(..)
            .for_each(|it| gpu.destroy_buffer(it, None));
    }
    let frames = times_ns.len() as u64;
    Ok(Figures {
        record_ns: Some(median(times_ns)),
        frame_ns: started.elapsed().as_nanos() as f64 / frames as f64,
        frames,
        commands: frames * u64::from(arguments.commands),
        ..Figures::default()
    })
}
