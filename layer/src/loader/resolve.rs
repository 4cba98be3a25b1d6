//! `vkGetInstanceProcAddr` and `vkGetDeviceProcAddr`.
//!
//! Programs, and Wine above all, test for extensions by these pointers. So a hook is returned only where the next layer
//! has the function, and the functions of extensions that only the layer enabled stay hidden.

use super::dispatch::untyped;
use super::{DeviceEntry, Instance, create_device, create_instance};
use crate::api;
use crate::generated::hooks::{DeviceTable, InstanceTable, VERBOSE_ONLY};
use ash::vk::{self, Handle};
use std::ffi::c_char;
use tickline_control::settings::{Level, Settings};

pub unsafe extern "system" fn get_instance_proc_addr(
    instance: vk::Instance,
    name: *const c_char,
) -> vk::PFN_vkVoidFunction {
    // SAFETY: valid usage makes `name` a C string.
    let text = str::from_utf8(unsafe { crate::raw::bytes(name) }).ok()?;
    match text {
        "vkGetInstanceProcAddr" => return untyped(get_instance_proc_addr as _),
        "vkCreateInstance" => return untyped(create_instance::create as _),
        "vkDestroyInstance" => return untyped(create_instance::destroy as _),
        "vkCreateDevice" => return untyped(create_device::create as _),
        _ if instance.is_null() => return device_lifetime_hook(text),
        _ => {}
    }
    // SAFETY: valid usage makes `instance` a live instance.
    let (state, next) = unsafe {
        let state = Instance::of(instance)?;
        (state, (state.get_proc_addr)(instance, name))
    };
    // The loader fills the device's debug-utils entries from here, so device hooks are offered too.
    let hook = next
        .and(state.profiled())
        .and_then(|_| InstanceTable::hook(text).or(device_hook(text, state.settings.as_ref()?)));
    device_lifetime_hook(text).or(hook).or(next)
}

pub unsafe extern "system" fn get_device_proc_addr(device: vk::Device, name: *const c_char) -> vk::PFN_vkVoidFunction {
    // SAFETY: valid usage makes `name` a C string and `device` a live device.
    let (text, entry) = unsafe { (str::from_utf8(crate::raw::bytes(name)).ok()?, DeviceEntry::of(device)?) };
    if entry.hidden_commands.contains(&text) {
        return None;
    }
    // SAFETY: the same call, one layer down.
    let next = unsafe { (entry.get_proc_addr)(device, name) };
    let hook = entry
        .profiled()
        .and_then(|device| next.and(device_hook(text, &device.session.settings)).or(api::function(device, text)));
    device_lifetime_hook(text).or(hook).or(next)
}

/// Below the verbose level, the program's descriptor and push-constant calls do not pass through the layer at all.
fn device_hook(name: &str, settings: &Settings) -> vk::PFN_vkVoidFunction {
    DeviceTable::hook(name).filter(|_| settings.level == Level::Verbose || !VERBOSE_ONLY.contains(&name))
}

/// Needed even where the layer profiles nothing.
fn device_lifetime_hook(name: &str) -> vk::PFN_vkVoidFunction {
    match name {
        "vkGetDeviceProcAddr" => untyped(get_device_proc_addr as _),
        "vkDestroyDevice" => untyped(create_device::destroy as _),
        _ => None,
    }
}
