//! The debug names of objects that a capture shows.

use super::on_success;
use crate::device::Device;
use crate::privacy::given_name;
use crate::raw;
use ash::vk::{self, Handle};
use std::sync::Arc;

pub unsafe fn set(
    device: &Device,
    down: impl FnOnce() -> vk::Result,
    info: *const vk::DebugUtilsObjectNameInfoEXT<'_>,
) -> vk::Result {
    // SAFETY: `info` is valid for the call, and its name is null or a C string
    // (VUID-VkDebugUtilsObjectNameInfoEXT-pObjectName-parameter).
    let (info, name) = unsafe { (&*info, raw::name((*info).p_object_name)) };
    on_success(down, || {
        apply(device, info.object_type, info.object_handle, name)
    })
}

pub unsafe fn set_by_marker(
    device: &Device,
    down: impl FnOnce() -> vk::Result,
    info: *const vk::DebugMarkerObjectNameInfoEXT<'_>,
) -> vk::Result {
    // SAFETY: `info` is valid for the call, and its name is a C string
    // (VUID-VkDebugMarkerObjectNameInfoEXT-pObjectName-parameter).
    let (info, name) = unsafe { (&*info, raw::name((*info).p_object_name)) };
    // The two enums agree on the core object types.
    on_success(down, || {
        apply(
            device,
            vk::ObjectType::from_raw(info.object_type.as_raw()),
            info.object,
            name,
        )
    })
}

fn apply(device: &Device, object_type: vk::ObjectType, handle: u64, name: &[u8]) {
    let given = || given_name(device.session.settings, name);
    match object_type {
        vk::ObjectType::PIPELINE => device.objects.pipelines.name_pipeline(handle, given()),
        vk::ObjectType::SHADER_EXT => device.objects.pipelines.name_shader(handle, given()),
        vk::ObjectType::SHADER_MODULE => {
            let module = vk::ShaderModule::from_raw(handle);
            device.objects.pipelines.name_module(module, given());
        }
        vk::ObjectType::RENDER_PASS => {
            device
                .objects
                .render_passes
                .change(vk::RenderPass::from_raw(handle), |pass| {
                    Arc::make_mut(pass).name = name.into()
                });
        }
        vk::ObjectType::DEVICE_MEMORY
        | vk::ObjectType::BUFFER
        | vk::ObjectType::IMAGE
        | vk::ObjectType::IMAGE_VIEW => {
            device
                .objects
                .resources
                .name(device.frame(), (object_type, handle), given());
        }
        vk::ObjectType::QUEUE => {
            if let Some(queue) = device.queues.find(vk::Queue::from_raw(handle)) {
                device.objects.description.change(|described| {
                    described.queues[queue.index as usize].name =
                        Some(given()).filter(|name| !name.is_empty())
                });
            }
        }
        _ => {}
    }
}
