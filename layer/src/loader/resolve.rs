//! `vkGetInstanceProcAddr` and `vkGetDeviceProcAddr`.
//!
//! Programs, and Wine above all, test for extensions by these pointers. So a hook is returned only
//! where the next layer has the function, and the functions of extensions that only the layer
//! enabled stay hidden.

use super::generated_hooks::{INPUT_HOOKS, device_hook, instance_hook};
use super::{DeviceEntry, InstanceEntry, create_device, create_instance};
use crate::{api, raw};
use ash::vk::{self, Handle};
use std::ffi::c_char;
use tickline_control::settings::Settings;

pub unsafe extern "system" fn get_instance_proc_addr(
    instance: vk::Instance,
    name: *const c_char,
) -> vk::PFN_vkVoidFunction {
    // SAFETY: `name` is a C string (VUID-vkGetInstanceProcAddr-pName-parameter).
    let text = str::from_utf8(unsafe { raw::bytes(name) }).ok()?;
    let always = instance_lifetime_hook(text).or(device_lifetime_hook(text));
    if always.is_some() || instance.is_null() {
        return always;
    }
    // SAFETY: an instance that is not null is live (VUID-vkGetInstanceProcAddr-instance-parameter).
    let entry = unsafe { InstanceEntry::of(instance) }?;
    // SAFETY: this is the program's own call, one layer down.
    let next = unsafe { (entry.get_proc_addr)(instance, name) }?;
    // The loader fills the device's debug-utils entries from here, so device hooks are offered too.
    let hook = entry
        .settings
        .as_ref()
        .and_then(|settings| instance_hook(text).or(wanted_device_hook(text, settings)));
    hook.or(Some(next))
}

pub unsafe extern "system" fn get_device_proc_addr(
    device: vk::Device,
    name: *const c_char,
) -> vk::PFN_vkVoidFunction {
    // SAFETY: `name` is a C string and the device is live (VUID-vkGetDeviceProcAddr-pName-parameter
    // and -device-parameter).
    let (text, entry) = unsafe {
        (
            str::from_utf8(raw::bytes(name)).ok()?,
            DeviceEntry::of(device)?,
        )
    };
    if entry.hidden_commands.contains(&text) {
        return None;
    }
    // SAFETY: this is the program's own call, one layer down.
    let next = unsafe { (entry.get_proc_addr)(device, name) };
    let hook = entry.profiled().and_then(|device| {
        next.and(wanted_device_hook(text, device.session.settings))
            .or(api::function(device, text))
    });
    device_lifetime_hook(text).or(hook).or(next)
}

/// Unless a setting needs them, the calls that bind or push descriptors and constants do not pass
/// through the layer at all.
fn wanted_device_hook(name: &str, settings: &Settings) -> vk::PFN_vkVoidFunction {
    device_hook(name).filter(|_| settings.wants_inputs() || !INPUT_HOOKS.contains(&name))
}

/// The hooks for the life of an instance. Like those for the life of a device, they are needed even
/// where the layer profiles nothing.
fn instance_lifetime_hook(name: &str) -> vk::PFN_vkVoidFunction {
    let hook = match name {
        "vkGetInstanceProcAddr" => {
            get_instance_proc_addr as vk::PFN_vkGetInstanceProcAddr as *const ()
        }
        "vkCreateInstance" => create_instance::create as vk::PFN_vkCreateInstance as _,
        "vkDestroyInstance" => create_instance::destroy as vk::PFN_vkDestroyInstance as _,
        "vkCreateDevice" => create_device::create as vk::PFN_vkCreateDevice as _,
        _ => return None,
    };
    // SAFETY: each was cast above from the type that Vulkan gives its name.
    unsafe { raw::untyped(hook) }
}

fn device_lifetime_hook(name: &str) -> vk::PFN_vkVoidFunction {
    let hook = match name {
        "vkGetDeviceProcAddr" => get_device_proc_addr as vk::PFN_vkGetDeviceProcAddr as *const (),
        "vkDestroyDevice" => create_device::destroy as vk::PFN_vkDestroyDevice as _,
        _ => return None,
    };
    // SAFETY: each was cast above from the type that Vulkan gives its name.
    unsafe { raw::untyped(hook) }
}
