//! `VK_EXT_device_generated_commands`, which is newer than `ash`, so its structures are spelt out
//! here.

use crate::scene::{self, device_function};
use anyhow::{Context, Result};
use ash::vk;
use std::ffi::c_void;
use std::ptr::null;
use tickline_shaders::Commands;

const TOKEN_DISPATCH: i32 = 9;
const BUFFER_USAGE_PREPROCESS: vk::BufferUsageFlags2KHR =
    vk::BufferUsageFlags2KHR::from_raw(1 << 31);

/// The extension's structure with this offset from its first.
#[repr(C)]
struct Tagged<T> {
    structure_type: i32,
    next: *const c_void,
    members: T,
}

fn tagged<T>(offset: i32, members: T) -> Tagged<T> {
    Tagged {
        structure_type: 1_000_572_000 + offset,
        next: null(),
        members,
    }
}

#[repr(C)]
struct Token {
    kind: i32,
    data: *const c_void,
    offset: u32,
}

#[repr(C)]
struct LayoutInfo {
    flags: u32,
    stages: vk::ShaderStageFlags,
    stride: u32,
    pipeline_layout: vk::PipelineLayout,
    token_count: u32,
    tokens: *const Tagged<Token>,
}

#[repr(C)]
struct NeedsInfo {
    execution_set: u64,
    layout: u64,
    max_sequences: u32,
    max_draws: u32,
}

#[repr(C)]
struct ExecuteInfo {
    stages: vk::ShaderStageFlags,
    execution_set: u64,
    layout: u64,
    /// Each an address and a size.
    commands: [u64; 2],
    preprocess: [u64; 2],
    max_sequences: u32,
    count_address: u64,
    max_draws: u32,
}

type Create = unsafe extern "system" fn(
    vk::Device,
    *const Tagged<LayoutInfo>,
    *const c_void,
    *mut u64,
) -> vk::Result;
type Destroy = unsafe extern "system" fn(vk::Device, u64, *const c_void);
type GetNeeds = unsafe extern "system" fn(
    vk::Device,
    *const Tagged<NeedsInfo>,
    *mut vk::MemoryRequirements2<'_>,
);
type Execute = unsafe extern "system" fn(vk::CommandBuffer, vk::Bool32, *const Tagged<ExecuteInfo>);

/// One generated dispatch, after an ordinary one.
pub unsafe fn generated_commands() -> Result<()> {
    let feature = tagged(0, [vk::TRUE, vk::FALSE]);
    let mut v12 = vk::PhysicalDeviceVulkan12Features {
        p_next: (&raw const feature).cast_mut().cast(),
        ..Default::default()
    }
    .buffer_device_address(true);
    let mut maintenance5 = vk::PhysicalDeviceMaintenance5FeaturesKHR::default().maintenance5(true);
    let info = vk::DeviceCreateInfo::default()
        .push_next(&mut v12)
        .push_next(&mut maintenance5);
    scene::run_with(
        vk::API_VERSION_1_3,
        info,
        &[
            c"VK_EXT_device_generated_commands",
            ash::khr::maintenance5::NAME,
        ],
        |scene| {
            let gpu = scene.gpu;
            let stages = vk::ShaderStageFlags::COMPUTE;
            let create: Create =
                device_function(gpu, c"vkCreateIndirectCommandsLayoutEXT").context("no create")?;
            let destroy: Destroy = device_function(gpu, c"vkDestroyIndirectCommandsLayoutEXT")
                .context("no destroy")?;
            let get_needs: GetNeeds =
                device_function(gpu, c"vkGetGeneratedCommandsMemoryRequirementsEXT")
                    .context("no requirements")?;
            let execute: Execute =
                device_function(gpu, c"vkCmdExecuteGeneratedCommandsEXT").context("no execute")?;

            let token = tagged(
                7,
                Token {
                    kind: TOKEN_DISPATCH,
                    data: null(),
                    offset: 0,
                },
            );
            let mut layout = 0;
            let info = LayoutInfo {
                flags: 0,
                stages,
                stride: 12,
                pipeline_layout: gpu.layout,
                token_count: 1,
                tokens: &token,
            };
            create(gpu.handle(), &tagged(6, info), null(), &mut layout).result()?;
            gpu.defer(move |device| destroy(device.handle(), layout, null()));

            let pipeline = tagged(13, scene.kernel);
            let pipeline = (&raw const pipeline).cast();
            let mut needs = vk::MemoryRequirements2::default();
            get_needs(
                gpu.handle(),
                &Tagged {
                    next: pipeline,
                    ..tagged(
                        2,
                        NeedsInfo {
                            execution_set: 0,
                            layout,
                            max_sequences: 1,
                            max_draws: 0,
                        },
                    )
                },
                &mut needs,
            );
            let size = needs.memory_requirements.size.max(256);
            let mut usage = vk::BufferUsageFlags2CreateInfoKHR::default()
                .usage(BUFFER_USAGE_PREPROCESS | vk::BufferUsageFlags2KHR::SHADER_DEVICE_ADDRESS);
            let scratch = gpu.create_buffer(
                &vk::BufferCreateInfo::default()
                    .size(size)
                    .push_next(&mut usage),
                None,
            )?;
            let memory = gpu.memory(
                gpu.get_buffer_memory_requirements(scratch),
                Default::default(),
                true,
            )?;
            gpu.bind_buffer_memory(gpu.own(scratch, ash::Device::destroy_buffer), memory, 0)?;
            let groups = gpu.buffer(12, vk::BufferUsageFlags::SHADER_DEVICE_ADDRESS)?;
            groups.words().copy_from_slice(&[2, 1, 1]);

            let address = |buffer| {
                gpu.get_buffer_device_address(
                    &vk::BufferDeviceAddressInfo::default().buffer(buffer),
                )
            };
            let commands = [address(groups.handle), 12];
            let preprocess = [address(scratch), size];
            let info = ExecuteInfo {
                stages,
                execution_set: 0,
                layout,
                commands,
                preprocess,
                max_sequences: 1,
                count_address: 0,
                max_draws: 0,
            };
            let mut commands = Commands::once(gpu)?;
            execute(
                commands.dispatch(scene.kernel, 1).handle,
                vk::FALSE,
                &Tagged {
                    next: pipeline,
                    ..tagged(4, info)
                },
            );
            commands.counts.dispatches += 1;
            gpu.run(&[commands.barrier().end()?])
        },
    )
}
