//! The most that a device can do, which the bounds of kernels are held against.

use crate::{Commands, Gpu, Instance, Shader, now_ns};
use anyhow::Result;
use ash::vk;
use serde::{Deserialize, Serialize};

/// These three are as in the two shaders.
const GROUP_SIZE: u32 = 128;
const OPERATIONS_IN_A_ROUND: u32 = 64;
const BYTES_OF_AN_INVOCATION: u32 = 32;
const ROUNDS: u32 = 2048;
/// Every device allows a storage buffer of this size, and few have a cache that holds it.
const STREAM_BYTES: u32 = 128 << 20;
/// The work is timed on the CPU, so it has to take far longer than a submit and a wait.
const LEAST_NS: u64 = 20_000_000;
const MOST_GROUPS: u32 = 32_768;
const MOST_DISPATCHES: u32 = 1024;
/// Noise only ever adds time, so the best of this many tries counts.
const TRIES: usize = 5;

/// The fields are those of a capture's peaks.
#[derive(Serialize, Deserialize)]
pub struct Measurements {
    pub flops_per_second: f64,
    pub integer_ops_per_second: f64,
    pub bytes_per_second: f64,
    pub dispatch_ns: f64,
    pub filling_groups: u64,
}

pub fn measure(device: usize) -> Result<Measurements> {
    // SAFETY: these calls are valid Vulkan on any device.
    unsafe {
        let instance = Instance::new(vk::API_VERSION_1_0)?;
        let gpu = Gpu::new(
            &instance,
            instance.physical_device(device)?,
            Default::default(),
        )?;
        bind_video_memory(&gpu)?;
        let [of_floats, of_integers, empty] =
            [(ROUNDS, false), (ROUNDS, true), (0, false)].map(|it| arithmetic_kernel(&gpu, it));
        let of_floats = of_floats?;
        let stream = gpu.compute_pipeline("stream", gpu.stage(Shader::PeakStream, 1)?)?;
        let (of_integers, empty) = (of_integers?, empty?);
        let stream_groups = STREAM_BYTES / BYTES_OF_AN_INVOCATION / GROUP_SIZE;
        let [
            dispatch_ns,
            float_group_ns,
            lone_dispatch_ns,
            integer_group_ns,
            stream_ns,
        ] = least_times([
            (MOST_DISPATCHES, &|dispatches| {
                time(&gpu, empty, 1, dispatches)
            }),
            (MOST_GROUPS, &|groups| time(&gpu, of_floats, groups, 1)),
            (MOST_DISPATCHES, &|dispatches| {
                time(&gpu, of_floats, 1, dispatches)
            }),
            (MOST_GROUPS, &|groups| time(&gpu, of_integers, groups, 1)),
            (MOST_DISPATCHES, &|dispatches| {
                time(&gpu, stream, stream_groups, dispatches)
            }),
        ])?;
        let lone_group_ns = lone_dispatch_ns - dispatch_ns;
        let operations = f64::from(GROUP_SIZE * ROUNDS * OPERATIONS_IN_A_ROUND);
        Ok(Measurements {
            flops_per_second: 1e9 * operations / float_group_ns,
            integer_ops_per_second: 1e9 * operations / integer_group_ns,
            bytes_per_second: 1e9 * f64::from(STREAM_BYTES) / stream_ns,
            dispatch_ns,
            filling_groups: (lone_group_ns / float_group_ns).round().max(1.0) as u64,
        })
    }
}

/// Puts a zeroed buffer in the device's own memory in place of the usual one.
unsafe fn bind_video_memory(gpu: &Gpu<'_>) -> Result<()> {
    let usage = vk::BufferUsageFlags::STORAGE_BUFFER | vk::BufferUsageFlags::TRANSFER_DST;
    let buffer = gpu.create_buffer(
        &vk::BufferCreateInfo::default()
            .size(STREAM_BYTES.into())
            .usage(usage),
        None,
    )?;
    let memory = gpu.memory(
        gpu.get_buffer_memory_requirements(buffer),
        vk::MemoryPropertyFlags::DEVICE_LOCAL,
        false,
    )?;
    gpu.bind_buffer_memory(gpu.own(buffer, ash::Device::destroy_buffer), memory, 0)?;
    let range = [vk::DescriptorBufferInfo::default()
        .buffer(buffer)
        .range(vk::WHOLE_SIZE)];
    let write = vk::WriteDescriptorSet::default()
        .dst_set(gpu.set)
        .descriptor_type(vk::DescriptorType::STORAGE_BUFFER)
        .buffer_info(&range);
    gpu.update_descriptor_sets(&[write], &[]);
    let mut commands = Commands::once(gpu)?;
    gpu.cmd_fill_buffer(commands.handle, buffer, 0, vk::WHOLE_SIZE, 0);
    gpu.run(&[commands.barrier().end()?])
}

unsafe fn arithmetic_kernel(
    gpu: &Gpu<'_>,
    (rounds, is_integer): (u32, bool),
) -> Result<vk::Pipeline> {
    let values = [rounds, is_integer.into()];
    let constants = Shader::specialization(rounds).data(bytemuck::cast_slice(&values));
    gpu.compute_pipeline(
        "arithmetic",
        gpu.stage(Shader::PeakArithmetic, rounds)?
            .specialization_info(&constants),
    )
}

/// Returns the time of that many dispatches, with a barrier after each.
unsafe fn time(gpu: &Gpu<'_>, kernel: vk::Pipeline, groups: u32, dispatches: u32) -> Result<u64> {
    let mut commands = Commands::once(gpu)?;
    for _ in 0..dispatches {
        commands.dispatch(kernel, groups);
    }
    commands.end()?;
    let start_ns = now_ns();
    gpu.run(&[&commands])?;
    Ok((now_ns() - start_ns).max(1))
}

/// The greatest amount of some work, and a function that times any amount of it.
type Load<'a> = (u32, &'a dyn Fn(u32) -> Result<u64>);

/// Returns the least time of one unit of each load. An amount is doubled until it takes long enough.
/// The loads take turns, so that a stall, a compile or a clock that is still rising spoils only one
/// try of each.
fn least_times<const N: usize>(loads: [Load<'_>; N]) -> Result<[f64; N]> {
    let mut amounts = [1; N];
    let mut least_ns = [f64::INFINITY; N];
    for _ in 0..TRIES {
        for (index, (most, time_of)) in loads.iter().enumerate() {
            let amount = &mut amounts[index];
            loop {
                let ns = time_of(*amount)?;
                least_ns[index] = least_ns[index].min(ns as f64 / f64::from(*amount));
                if ns >= LEAST_NS || *amount >= *most {
                    break;
                }
                *amount *= 2;
            }
        }
    }
    Ok(least_ns)
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::cell::Cell;

    #[test]
    fn a_stall_spoils_no_peak_wherever_it_falls() {
        for first_slow_call in 0..20 {
            let calls = Cell::new(0);
            let time_of = |groups: u32| {
                let is_slow = (first_slow_call..first_slow_call + 4)
                    .contains(&calls.replace(calls.get() + 1));
                // The device runs four workgroups at once.
                Ok(u64::from(groups.div_ceil(4)) * 4_000_000 + u64::from(is_slow) * 50_000_000)
            };
            let times = least_times([(MOST_GROUPS, &time_of), (1, &time_of)]).unwrap();
            assert_eq!(times, [1e6, 4e6], "from call {first_slow_call}");
        }
    }
}
