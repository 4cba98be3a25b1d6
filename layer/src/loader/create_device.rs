//! `vkCreateDevice` and `vkDestroyDevice`.

use super::link::{self, Links};
use super::{InstanceEntry, dispatch_key};
use crate::chain::Chain;
use crate::device::Device;
use crate::driver::{Adapter, Calls, Enabled, Request};
use crate::generated::extensions::COMMANDS_OF_VULKAN_1_1;
use crate::generated::tables::DeviceTable;
use crate::handles::StateTable;
use crate::objects::QueueId;
use crate::process::Process;
use crate::raw::{self, typed};
use crate::session::Session;
use crate::{fault, platform, probes};
use ash::vk::{self, Handle};
use bumpalo::Bump;
use std::sync::Arc;

static DEVICES: StateTable<DeviceEntry, 31> = StateTable::new();

/// What the layer needs to pass a device's calls on, whether or not it profiles them.
pub struct DeviceEntry {
    pub next: Arc<DeviceTable>,
    pub get_proc_addr: vk::PFN_vkGetDeviceProcAddr,
    /// These belong to extensions or to a version that only the layer enabled.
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
        self.device
            .as_ref()
            .filter(|device| device.session.process.is_current())
    }
}

/// The next layer, as one call of `vkCreateDevice` finds it.
struct NextLayer<'a> {
    instance: &'a InstanceEntry,
    links: Links<'a>,
    create_device: vk::PFN_vkCreateDevice,
    get_proc_addr: vk::PFN_vkGetDeviceProcAddr,
}

/// What the layer means to ask of a device that it will profile.
struct Intent<'a> {
    session: &'static Session,
    adapter: Adapter<'a>,
    request: Request<'a>,
}

impl<'a> NextLayer<'a> {
    /// # Safety
    /// These two are from a call of `vkCreateDevice` that lasts for `'a`.
    unsafe fn find(physical_device: vk::PhysicalDevice, chain: Chain<'a>) -> Option<Self> {
        // SAFETY: the physical device is live (VUID-vkCreateDevice-physicalDevice-parameter).
        let instance = unsafe { InstanceEntry::of(physical_device) }?;
        let links = Links::find(chain, vk::StructureType::LOADER_DEVICE_CREATE_INFO)?;
        let link = links.next_layer();
        // SAFETY: the loader's link has the next layer's look-up, which returns the function that
        // it is asked for.
        let create_device = unsafe {
            typed((link.get_instance_proc_addr)(
                instance.handle,
                c"vkCreateDevice".as_ptr(),
            ))
        }?;
        Some(Self {
            instance,
            get_proc_addr: link.get_device_proc_addr?,
            create_device,
            links,
        })
    }

    /// # Safety
    /// The next layer has just created `device`.
    #[inline(never)]
    unsafe fn load_table(&self, device: vk::Device) -> Arc<DeviceTable> {
        let resolve = |name: &std::ffi::CStr| {
            // SAFETY: the caller passes the next layer's live device, and the name is a C string.
            let function = unsafe { (self.get_proc_addr)(device, name.as_ptr()) };
            // Where the driver lacks debug utils, some loaders offer their stand-ins only through
            // the instance. Nothing else may be asked of it here: old loaders crash on other names
            // until this call has returned.
            if function.is_some()
                || !name
                    .to_bytes()
                    .windows(10)
                    .any(|window| window == b"DebugUtils")
            {
                return function;
            }
            // SAFETY: the instance outlives the creation of its device.
            unsafe { (self.instance.get_proc_addr)(self.instance.handle, name.as_ptr()) }
        };
        // SAFETY: both look-ups are the next layer's, and return the function that they are asked
        // for or null.
        Arc::new(unsafe { DeviceTable::load(resolve) })
    }
}

impl NextLayer<'_> {
    /// Returns the commands that the program would not have been given, had the layer not asked for
    /// Vulkan 1.1.
    ///
    /// Some drivers give out all their commands whatever the version, and programs have come to
    /// rely on that. A driver that withholds a command of 1.2 which it has is not one of those.
    ///
    /// # Safety
    /// The next layer has just created `device` on that adapter.
    unsafe fn commands_of_raised_version(
        &self,
        device: vk::Device,
        adapter: &Adapter<'_>,
    ) -> &'static [&'static str] {
        // SAFETY: the caller passes the next layer's live device, and the name is a C string.
        let is_withheld =
            || unsafe { (self.get_proc_addr)(device, c"vkCreateRenderPass2".as_ptr()) }.is_none();
        let is_raised = self.instance.driver.is_raised_to_1_1;
        if is_raised && adapter.properties.api_version >= vk::API_VERSION_1_2 && is_withheld() {
            COMMANDS_OF_VULKAN_1_1
        } else {
            &[]
        }
    }
}

impl<'a> Intent<'a> {
    /// Returns `None` where the layer only passes calls through.
    ///
    /// # Safety
    /// The program is creating a device on `physical_device`, which belongs to `instance`, from
    /// this valid `info`.
    #[inline(never)]
    unsafe fn new(
        instance: &'a InstanceEntry,
        physical_device: vk::PhysicalDevice,
        info: &vk::DeviceCreateInfo<'a>,
        arena: &'a Bump,
    ) -> Option<Box<Self>> {
        let session = Session::get_or_start(instance.settings.as_ref()?);
        probes::reach("request");
        // SAFETY: the caller knows that the physical device is this instance's.
        let adapter = unsafe { Adapter::query(&instance.driver, physical_device) };
        // SAFETY: the caller passes the program's valid `info`.
        let request = unsafe { Request::extend(info, &adapter, session.settings, arena) };
        Some(Box::new(Self {
            session,
            adapter,
            request,
        }))
    }

    /// # Safety
    /// `next` has just created `device` for this valid `info`, with what the request says is
    /// enabled.
    #[inline(never)]
    unsafe fn start_profiling(
        &self,
        next: &NextLayer<'_>,
        table: &Arc<DeviceTable>,
        device: vk::Device,
        info: &vk::DeviceCreateInfo<'_>,
    ) -> Result<Arc<Device>, String> {
        probes::reach("device");
        // SAFETY: the chain and the array are valid (VUID-VkDeviceCreateInfo-pNext-pNext and
        // -pQueueCreateInfos-parameter).
        let (chain, requests) = unsafe {
            (
                Chain::new(info.p_next),
                raw::slice(info.p_queue_create_infos, info.queue_create_info_count),
            )
        };
        let queue_ids = Vec::from_iter(requests.iter().flat_map(|request| {
            let family = request.queue_family_index;
            let flags = request.flags;
            (0..request.queue_count).map(move |number| QueueId {
                family,
                number,
                flags,
            })
        }));
        let enabled = &self.request.enabled;
        // SAFETY: the look-up is the next layer's, and the caller knows what the device was created
        // with.
        let calls = unsafe {
            Calls::load(
                device,
                next.get_proc_addr,
                link::set_loader_data(chain)
                    .ok_or("the loader gave the layer no way to make command buffers")?,
                enabled,
            )
        };
        Device::start(
            self.session,
            &self.adapter,
            &queue_ids,
            enabled,
            calls,
            table.clone(),
        )
    }
}

pub unsafe extern "system" fn create(
    physical_device: vk::PhysicalDevice,
    info: *const vk::DeviceCreateInfo<'_>,
    allocator: *const vk::AllocationCallbacks<'_>,
    device: *mut vk::Device,
) -> vk::Result {
    // SAFETY: `info` and its chain are valid for the whole call
    // (VUID-vkCreateDevice-pCreateInfo-parameter).
    let (info, chain) = unsafe { (&*info, Chain::new((*info).p_next)) };
    // SAFETY: both are from this call.
    let Some(next) = (unsafe { NextLayer::find(physical_device, chain) }) else {
        return vk::Result::ERROR_INITIALIZATION_FAILED;
    };
    let down = |info: &vk::DeviceCreateInfo<'_>| {
        next.links.advance();
        // SAFETY: these are the program's own arguments. An extended `info` points only into the
        // original and into `arena`, which both outlive the call.
        unsafe { (next.create_device)(physical_device, info, allocator, device) }
    };

    // The extended chain may hold a copy of the loader's node, which has to point to the next layer
    // already.
    next.links.advance();
    let arena = Bump::new();
    // SAFETY: the instance was found by this physical device, and `info` is valid.
    let make_intent = || unsafe { Intent::new(next.instance, physical_device, info, &arena) };
    let mut intent = fault::contain(|| platform::with_default_floats(make_intent)).flatten();
    let mut result = down(intent.as_ref().map_or(info, |intent| &intent.request.info));
    if let Some(intent) = intent
        .as_mut()
        .filter(|intent| result != vk::Result::SUCCESS && intent.request.is_extended)
    {
        result = down(info);
        // SAFETY: `info` is still valid.
        let enabled = fault::contain(|| unsafe { Enabled::by_program(info, &intent.adapter) });
        intent.request.enabled = enabled.unwrap_or_default();
    }
    if result != vk::Result::SUCCESS {
        return result;
    }

    // SAFETY: the call succeeded, so the next layer has written its new device there.
    let (handle, table) = unsafe { (*device, next.load_table(*device)) };
    let mut profiled = None;
    let mut hidden_commands = Vec::new();
    if let Some(intent) = intent {
        // SAFETY: the device was made from the request, or from `info` alone, and `enabled` has
        // been set to match.
        let start = || unsafe { intent.start_profiling(&next, &table, handle, info) };
        let started = fault::contain(|| platform::with_default_floats(start));
        match started.unwrap_or_else(|| Err("its set-up met a fault in the layer".into())) {
            Ok(device) => profiled = Some(device),
            Err(cause) => {
                fault::contain(|| {
                    intent
                        .session
                        .note_unprofiled_device(&intent.adapter.name(), &cause)
                });
            }
        }
        hidden_commands = intent.request.enabled.hidden_commands();
        // SAFETY: the next layer has just made the device, on the intent's adapter.
        hidden_commands.extend(unsafe { next.commands_of_raised_version(handle, &intent.adapter) });
    }
    if fault::has_panicked() {
        fault::contain(|| Process::current().note_any_fault());
    }
    let entry = DeviceEntry {
        next: table,
        get_proc_addr: next.get_proc_addr,
        hidden_commands,
        device: profiled,
    };
    // SAFETY: the handle is a live device.
    DEVICES.insert(unsafe { dispatch_key(handle) }, entry);
    result
}

pub unsafe extern "system" fn destroy(
    device: vk::Device,
    allocator: *const vk::AllocationCallbacks<'_>,
) {
    if device.is_null() {
        return;
    }
    // SAFETY: the device is live (VUID-vkDestroyDevice-device-parameter), and this is the last use
    // of it and of its queues and command buffers, so no hook holds its entry.
    let Some(entry) = (unsafe { DEVICES.remove(dispatch_key(device)) }) else {
        return;
    };
    // SAFETY: the look-up is the next layer's, and returns the function that it is asked for.
    let next = unsafe {
        typed::<vk::PFN_vkDestroyDevice>((entry.get_proc_addr)(device, c"vkDestroyDevice".as_ptr()))
    };
    if let Some(profiled) = entry.profiled() {
        // SAFETY: this is `vkDestroyDevice`.
        fault::contain(|| platform::with_default_floats(|| unsafe { profiled.shut_down() }));
    } else {
        // It may be inherited, with locks that nobody will release.
        std::mem::forget(entry.device);
    }
    if let Some(next) = next {
        // SAFETY: these are the program's own arguments, and the layer's objects are gone
        // (VUID-vkDestroyDevice-device-05137).
        unsafe { next(device, allocator) };
    }
}
