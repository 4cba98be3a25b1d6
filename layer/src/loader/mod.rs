//! The layer's side of the loader's interface, version 2.

mod create_device;
mod create_instance;
mod dispatch;
#[rustfmt::skip]
mod generated_hooks;
mod layer_settings;
mod link;
mod neighbours;
mod offered_extensions;
mod resolve;

pub use create_device::DeviceEntry;
pub use create_instance::InstanceEntry;

use ash::vk;
use std::ffi::c_void;

const INTERFACE_VERSION: u32 = 2;

/// `VkNegotiateLayerInterface`.
#[repr(C)]
pub struct Negotiation {
    structure_type: i32,
    next: *mut c_void,
    interface_version: u32,
    get_instance_proc_addr: Option<vk::PFN_vkGetInstanceProcAddr>,
    get_device_proc_addr: Option<vk::PFN_vkGetDeviceProcAddr>,
    get_physical_device_proc_addr: Option<vk::PFN_vkGetInstanceProcAddr>,
}

/// The loader finds all of the layer's other functions through this one.
///
/// # Safety
/// `negotiation` points to the loader's structure.
#[unsafe(no_mangle)]
pub unsafe extern "system" fn vkNegotiateLoaderLayerInterfaceVersion(
    negotiation: *mut Negotiation,
) -> vk::Result {
    // SAFETY: the loader passes its own structure, and expects the layer to write to it.
    let negotiation = unsafe { &mut *negotiation };
    if negotiation.interface_version < INTERFACE_VERSION {
        return vk::Result::ERROR_INITIALIZATION_FAILED;
    }
    negotiation.interface_version = INTERFACE_VERSION;
    negotiation.get_instance_proc_addr = Some(resolve::get_instance_proc_addr);
    negotiation.get_device_proc_addr = Some(resolve::get_device_proc_addr);
    // The loader then routes physical-device functions that it does not know past this layer.
    negotiation.get_physical_device_proc_addr = None;
    vk::Result::SUCCESS
}

/// An instance shares this with its physical devices, and a device with its queues and command
/// buffers.
///
/// # Safety
/// `handle` is a live dispatchable handle.
#[inline]
unsafe fn dispatch_key(handle: impl vk::Handle) -> u64 {
    // SAFETY: a dispatchable object starts with the loader's pointer to its dispatch table.
    unsafe { std::ptr::with_exposed_provenance::<usize>(handle.as_raw() as usize).read() as u64 }
}
