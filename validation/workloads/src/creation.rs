//! Instances, devices and submits whose structures the layer must not disturb.

use crate::scene::{self, Scene, Usage, device_function};
use anyhow::{Result, ensure};
use ash::vk;
use std::ffi::c_void;
use tickline_shaders::{Gpu, Instance};

unsafe fn two_frames(scene: &Scene<'_>) -> Result<()> {
    (0..2).try_for_each(|_| scene.gpu.run(&[&scene.frame(Usage::ONE_TIME_SUBMIT)?]))
}

/// It enables nothing, and so must find nothing.
pub unsafe fn vulkan_1_0() -> Result<()> {
    scene::run_with(vk::API_VERSION_1_0, Default::default(), &[], |scene| {
        let names = [
            c"vkCmdWriteTimestamp2KHR",
            c"vkQueueSubmit2KHR",
            c"vkWaitSemaphoresKHR",
            c"vkGetCalibratedTimestampsEXT",
            c"vkCmdDrawMeshTasksEXT",
        ];
        for name in names {
            ensure!(
                device_function::<usize>(scene.gpu, name).is_none(),
                "{name:?} is there without its extension"
            );
        }
        two_frames(scene)
    })
}

/// Copies a value to a page of its own that can no longer be written.
#[cfg(unix)]
unsafe fn read_only<T>(value: T) -> *mut c_void {
    let page = libc::mmap(
        std::ptr::null_mut(),
        4096,
        libc::PROT_READ | libc::PROT_WRITE,
        libc::MAP_PRIVATE | libc::MAP_ANONYMOUS,
        -1,
        0,
    );
    page.cast::<T>().write(value);
    libc::mprotect(page, 4096, libc::PROT_READ);
    page
}

#[cfg(windows)]
unsafe fn read_only<T>(value: T) -> *mut c_void {
    use windows_sys::Win32::System::Memory::*;
    let page = VirtualAlloc(
        std::ptr::null(),
        4096,
        MEM_COMMIT | MEM_RESERVE,
        PAGE_READWRITE,
    );
    page.cast::<T>().write(value);
    VirtualProtect(page, 4096, PAGE_READONLY, &mut 0);
    page
}

unsafe fn submit_with_chain(
    scene: &Scene<'_>,
    chain: *const c_void,
    signals: &[vk::Semaphore],
) -> Result<()> {
    let gpu = scene.gpu;
    let frame = scene.frame(Usage::SIMULTANEOUS_USE)?;
    let batch = vk::SubmitInfo {
        p_next: chain,
        ..Default::default()
    }
    .signal_semaphores(signals);
    gpu.submit(gpu.queues[0], &[&frame, &frame], batch, Default::default())?;
    Ok(gpu.queue_wait_idle(gpu.queues[0].handle)?)
}

/// The features that the layer wants are present and false, in memory that cannot be written.
pub unsafe fn read_only_chain() -> Result<()> {
    let v13 = read_only(vk::PhysicalDeviceVulkan13Features::default());
    let v12 = read_only(
        vk::PhysicalDeviceVulkan12Features {
            p_next: v13,
            ..Default::default()
        }
        .timeline_semaphore(true),
    );
    let features = read_only(vk::PhysicalDeviceFeatures2 {
        p_next: v12,
        ..Default::default()
    });
    scene::run_with(
        vk::API_VERSION_1_3,
        vk::DeviceCreateInfo {
            p_next: features,
            ..Default::default()
        },
        &[],
        |scene| {
            let timeline = scene.timeline()?;
            submit_with_chain(
                scene,
                read_only(
                    vk::TimelineSemaphoreSubmitInfo::default().signal_semaphore_values(&[41]),
                ),
                &[timeline],
            )?;
            ensure!(
                scene.gpu.get_semaphore_counter_value(timeline)? == 41,
                "its own timeline has the wrong value"
            );
            Ok(())
        },
    )
}

/// A structure from the future comes first in each chain. Validation reports that, with the layer
/// or without.
pub unsafe fn unknown_chain() -> Result<()> {
    let unknown = |next: *mut c_void| {
        read_only(vk::BaseOutStructure {
            s_type: vk::StructureType::from_raw(1_999_999_000),
            p_next: next.cast(),
            ..Default::default()
        })
    };
    let v13 = read_only(vk::PhysicalDeviceVulkan13Features::default());
    let features = read_only(vk::PhysicalDeviceFeatures2 {
        p_next: v13,
        ..Default::default()
    });
    scene::run_with(
        vk::API_VERSION_1_3,
        vk::DeviceCreateInfo {
            p_next: unknown(features),
            ..Default::default()
        },
        &[],
        |scene| {
            submit_with_chain(
                scene,
                unknown(read_only(vk::TimelineSemaphoreSubmitInfo::default())),
                &[],
            )
        },
    )
}

/// Its arrays run parallel to the batch's, and the timeline values that it gives are too few for
/// its binary semaphore.
pub unsafe fn device_group_submit() -> Result<()> {
    let mut v12 = vk::PhysicalDeviceVulkan12Features::default().timeline_semaphore(true);
    scene::run_with(
        vk::API_VERSION_1_2,
        vk::DeviceCreateInfo::default().push_next(&mut v12),
        &[],
        |scene| {
            let binary = scene.gpu.own(
                scene.gpu.create_semaphore(&Default::default(), None)?,
                ash::Device::destroy_semaphore,
            );
            let group = vk::DeviceGroupSubmitInfo {
                p_next: read_only(vk::TimelineSemaphoreSubmitInfo::default()),
                ..Default::default()
            };
            submit_with_chain(
                scene,
                read_only(
                    group
                        .command_buffer_device_masks(&[1, 1])
                        .signal_semaphore_device_indices(&[0]),
                ),
                &[binary],
            )
        },
    )
}

/// Prints the active tools, and checks that a short array is respected.
pub unsafe fn tooling() -> Result<()> {
    scene::run_with(vk::API_VERSION_1_3, Default::default(), &[], |scene| {
        let instance = scene.gpu.instance;
        let physical = scene.gpu.physical;
        let mut tools = vec![
            vk::PhysicalDeviceToolProperties::default();
            instance.get_physical_device_tool_properties_len(physical)?
        ];
        instance.get_physical_device_tool_properties(physical, &mut tools)?;
        for tool in &tools {
            println!("TOOL {:?} {:?}", tool.name_as_c_str()?, tool.purposes);
        }
        // The validation layer gets this wrong by itself.
        let is_validated = tools
            .iter()
            .any(|tool| tool.purposes.contains(vk::ToolPurposeFlags::VALIDATION));
        if let Some(shorter) = tools.len().checked_sub(1).filter(|_| !is_validated) {
            let mut count = shorter as u32;
            let result = (instance.fp_v1_3().get_physical_device_tool_properties)(
                physical,
                &mut count,
                tools.as_mut_ptr(),
            );
            ensure!(
                (result, count) == (vk::Result::INCOMPLETE, shorter as u32),
                "a short array gave {result} and {count}"
            );
        }
        Ok(())
    })
}

/// Asks for three frames at the timing level with a note, through `VK_EXT_layer_settings`, and runs
/// six.
pub unsafe fn layer_settings() -> Result<()> {
    use vk::LayerSettingTypeEXT as Type;
    let setting = |layer: &'static std::ffi::CStr, key, ty, p_values: *const c_void| {
        vk::LayerSettingEXT {
            ty,
            value_count: 1,
            p_values,
            ..Default::default()
        }
        .layer_name(layer)
        .setting_name(key)
    };
    let ours = c"VK_LAYER_TICKLINE_profiler";
    let text = |text: &std::ffi::CStr| read_only(text.as_ptr());
    let settings = [
        setting(c"VK_LAYER_other", c"frames", Type::UINT32, read_only(1u32)),
        setting(ours, c"frames", Type::UINT32, read_only(3u32)),
        setting(ours, c"frames", Type::UINT32, read_only(2u32)),
        setting(ours, c"level", Type::STRING, text(c"Timing")),
        setting(ours, c"note", Type::STRING, text(c"from the program")),
        setting(ours, c"isolate", Type::BOOL32, read_only(vk::TRUE)),
        setting(ours, c"no_such_key", Type::FLOAT32, read_only(1f32)),
    ];
    let mut list = vk::LayerSettingsCreateInfoEXT::default().settings(&settings);
    let info = vk::InstanceCreateInfo::default().push_next(&mut list);
    // Old loaders refuse an extension that they do not know, but still pass its structure on.
    let instance = Instance::with(vk::API_VERSION_1_1, info, &[ash::ext::layer_settings::NAME])
        .or_else(|_| Instance::with(vk::API_VERSION_1_1, info, &[]))?;
    let gpu = Gpu::new(&instance, instance.physical_device(0)?, Default::default())?;
    let scene = Scene::new(&gpu)?;
    (0..2).try_for_each(|_| two_frames(&scene))?;
    scene.finish()
}
