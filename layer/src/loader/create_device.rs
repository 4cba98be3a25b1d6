//! `vkCreateDevice` and `vkDestroyDevice`.

use super::dispatch::typed;
use super::link::{self, Links};
use super::{Instance, dispatch_key};
use crate::chain::Chain;
use crate::device::{Adapter, Device, Enabled, Request};
use crate::generated::hooks::DeviceTable;
use crate::handles::StateTable;
use crate::process::Process;
use crate::{fault, probes};
use ash::vk::{self, Handle};
use bumpalo::Bump;
use std::sync::Arc;

static DEVICES: StateTable<DeviceEntry, 31> = StateTable::new();

/// What the layer needs to pass a device's calls on, whether or not it profiles them.
pub struct DeviceEntry {
    pub next: Arc<DeviceTable>,
    pub get_proc_addr: vk::PFN_vkGetDeviceProcAddr,
    pub hidden_commands: Vec<&'static str>,
    device: Option<Arc<Device>>,
}

impl DeviceEntry {
    /// # Safety
    /// `handle` is a live device, queue or command buffer, and stays so while the result is used.
    #[inline]
    pub unsafe fn of<'a>(handle: impl Handle) -> Option<&'a Self> {
        // SAFETY: the entry is removed only when the device is destroyed, and is never changed.
        unsafe { Some(DEVICES.get(dispatch_key(handle))?.as_ref()) }
    }

    /// A forked child leaves the devices that it inherited alone.
    #[inline]
    pub fn profiled(&self) -> Option<&Arc<Device>> {
        self.device.as_ref().filter(|device| device.session.process.is_current())
    }
}

pub unsafe extern "system" fn create(
    physical_device: vk::PhysicalDevice,
    info: *const vk::DeviceCreateInfo<'_>,
    allocator: *const vk::AllocationCallbacks<'_>,
    device: *mut vk::Device,
) -> vk::Result {
    // SAFETY: valid usage covers the physical device, `info`, all that it points to, and `device`. The loader's link is
    // to the next layer. The extended info points into `arena` and into the original, which both outlive the call.
    unsafe {
        let info = &*info;
        let chain = Chain::new(info.p_next);
        let found = || {
            let (instance, links) =
                (Instance::of(physical_device)?, Links::find(chain, vk::StructureType::LOADER_DEVICE_CREATE_INFO)?);
            let next = (links.next_layer().get_instance_proc_addr)(instance.handle, c"vkCreateDevice".as_ptr());
            Some((instance, links.next_layer().get_device_proc_addr?, typed::<vk::PFN_vkCreateDevice>(next)?, links))
        };
        let Some((instance, get_proc_addr, next, links)) = found() else {
            return vk::Result::ERROR_INITIALIZATION_FAILED;
        };

        links.advance();
        let arena = Bump::new();
        let mut plan = fault::contain(|| {
            let settings = &Process::current().session(instance.settings.as_ref()?).settings;
            let adapter = Adapter::query(instance, physical_device);
            let request = Request::extend(info, &adapter, settings, &arena);
            Some((adapter, request))
        })
        .flatten();
        let mut result =
            next(physical_device, plan.as_ref().map_or(info, |(_, request)| &request.info), allocator, device);
        if let Some((adapter, request)) =
            plan.as_mut().filter(|(_, request)| result != vk::Result::SUCCESS && request.is_extended)
        {
            links.advance();
            result = next(physical_device, info, allocator, device);
            request.enabled = fault::contain(|| Enabled::by_program(info, adapter)).unwrap_or_default();
        }
        if result != vk::Result::SUCCESS {
            return result;
        }

        let handle = *device;
        // Where the driver lacks debug utils, some loaders offer their stand-ins only through the instance. Nothing
        // else may be asked of it here: old loaders crash on other names until this call has returned.
        let next = Arc::new(DeviceTable::load(|name| {
            let is_debug_utils = name.to_bytes().windows(10).any(|window| window == b"DebugUtils");
            get_proc_addr(handle, name.as_ptr())
                .or_else(|| is_debug_utils.then(|| (instance.get_proc_addr)(instance.handle, name.as_ptr())).flatten())
        }));
        let hidden_commands = plan.as_ref().map(|(_, request)| request.enabled.hidden_commands()).unwrap_or_default();
        let device = fault::contain(|| {
            probes::reach("device");
            let (adapter, request) = plan?;
            let session = Process::current().session(instance.settings.as_ref()?);
            let calls =
                crate::device::Calls::load(handle, get_proc_addr, link::set_loader_data(chain)?, &request.enabled);
            Device::start(session, &adapter, info, &request.enabled, calls, next.clone())
        });
        DEVICES.insert(
            dispatch_key(handle),
            DeviceEntry { next, get_proc_addr, hidden_commands, device: device.flatten() },
        );
        result
    }
}

pub unsafe extern "system" fn destroy(device: vk::Device, allocator: *const vk::AllocationCallbacks<'_>) {
    if device.is_null() {
        return;
    }
    // SAFETY: valid usage makes the device live, and this the last use of it and of its queues and command buffers.
    unsafe {
        let Some(entry) = DEVICES.remove(dispatch_key(device)) else { return };
        let next = typed::<vk::PFN_vkDestroyDevice>((entry.get_proc_addr)(device, c"vkDestroyDevice".as_ptr()));
        match entry.profiled() {
            Some(profiled) => _ = fault::contain(|| profiled.shut_down()),
            // It may be inherited, with locks that nobody will release.
            None => std::mem::forget(entry.device),
        }
        if let Some(next) = next {
            next(device, allocator);
        }
    }
}
