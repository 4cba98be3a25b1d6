//! `vkCreateInstance` and `vkDestroyInstance`.

use super::dispatch::typed;
use super::link::Links;
use super::{dispatch_key, layer_settings};
use crate::chain::Chain;
use crate::device::Application;
use crate::generated::hooks::InstanceTable;
use crate::handles::StateTable;
use crate::process::{Process, say};
use crate::{fault, raw};
use ash::vk::{self, Handle};
use std::ffi::CStr;
use tickline_control::DISABLE_VARIABLE;
use tickline_control::journal::Milestone;
use tickline_control::settings::Settings;

static INSTANCES: StateTable<Instance, 31> = StateTable::new();

pub struct Instance {
    pub handle: vk::Instance,
    pub calls: InstanceCalls,
    pub next: InstanceTable,
    pub get_proc_addr: vk::PFN_vkGetInstanceProcAddr,
    /// `None` where the layer only passes calls through.
    pub settings: Option<Settings>,
    pub application: Application,
    /// Whether `VK_KHR_get_physical_device_properties2` is enabled, by the program or by the layer.
    pub has_properties2_extension: bool,
}

impl Instance {
    /// # Safety
    /// `handle` is a live instance or physical device, and stays so while the result is used.
    pub unsafe fn of<'a>(handle: impl Handle) -> Option<&'a Self> {
        // SAFETY: the state is removed only when the instance is destroyed, and is never changed.
        unsafe { Some(INSTANCES.get(dispatch_key(handle))?.as_ref()) }
    }

    pub fn profiled(&self) -> Option<&Self> {
        self.settings.as_ref().map(|_| self)
    }
}

/// The next layer's functions that the layer calls on its own behalf.
///
/// They have to be looked up while the instance is being created. Later, the end of the chain answers with the
/// functions of the topmost layer.
pub struct InstanceCalls {
    /// Only its Vulkan 1.0 functions may be called: `ash` fills missing ones with stubs that panic.
    pub core: ash::Instance,
    /// From Vulkan 1.1 or from the extension.
    pub get_features2: Option<vk::PFN_vkGetPhysicalDeviceFeatures2>,
    pub get_properties2: Option<vk::PFN_vkGetPhysicalDeviceProperties2>,
    pub get_time_domains_khr: Option<vk::PFN_vkGetPhysicalDeviceCalibrateableTimeDomainsKHR>,
    pub get_time_domains_ext: Option<vk::PFN_vkGetPhysicalDeviceCalibrateableTimeDomainsKHR>,
}

impl InstanceCalls {
    /// # Safety
    /// `resolve` returns nothing, or the instance's function that it is asked for.
    unsafe fn load(instance: vk::Instance, is_1_1: bool, resolve: impl Fn(&CStr) -> vk::PFN_vkVoidFunction) -> Self {
        let either = |core, extension| resolve(if is_1_1 { core } else { extension });
        // SAFETY: each name goes with the type of the field that it fills.
        unsafe {
            Self {
                core: ash::Instance::load_with(
                    |name| resolve(name).map_or(std::ptr::null(), |function| function as _),
                    instance,
                ),
                get_features2: typed(either(c"vkGetPhysicalDeviceFeatures2", c"vkGetPhysicalDeviceFeatures2KHR")),
                get_properties2: typed(either(c"vkGetPhysicalDeviceProperties2", c"vkGetPhysicalDeviceProperties2KHR")),
                get_time_domains_khr: typed(resolve(c"vkGetPhysicalDeviceCalibrateableTimeDomainsKHR")),
                get_time_domains_ext: typed(resolve(c"vkGetPhysicalDeviceCalibrateableTimeDomainsEXT")),
            }
        }
    }
}

pub unsafe extern "system" fn create(
    info: *const vk::InstanceCreateInfo<'_>,
    allocator: *const vk::AllocationCallbacks<'_>,
    instance: *mut vk::Instance,
) -> vk::Result {
    // SAFETY: valid usage covers `info`, all that it points to, and `instance`. The loader's link is to the next layer.
    unsafe {
        let info = &*info;
        let chain = Chain::new(info.p_next);
        let Some(links) = Links::find(chain, vk::StructureType::LOADER_INSTANCE_CREATE_INFO) else {
            return vk::Result::ERROR_INITIALIZATION_FAILED;
        };
        let get_proc_addr = links.next_layer().get_instance_proc_addr;
        let Some(next) =
            typed::<vk::PFN_vkCreateInstance>(get_proc_addr(vk::Instance::null(), c"vkCreateInstance".as_ptr()))
        else {
            return vk::Result::ERROR_INITIALIZATION_FAILED;
        };
        let down = |info: &vk::InstanceCreateInfo<'_>| {
            links.advance();
            next(info, allocator, instance)
        };
        let settings = fault::contain(|| settings_if_profiling(chain)).flatten();
        let application = Application::new(info.p_application_info.as_ref());

        // On Vulkan 1.0, every device extension that the layer wants depends on this one.
        let properties2 = ash::khr::get_physical_device_properties2::NAME;
        let extensions = raw::slice(info.pp_enabled_extension_names, info.enabled_extension_count);
        let mut has_properties2_extension = extensions.iter().any(|&name| raw::bytes(name) == properties2.to_bytes());
        let mut result = None;
        if settings.is_some() && !has_properties2_extension && application.api_version < vk::API_VERSION_1_1 {
            let extended = [extensions, &[properties2.as_ptr()]].concat();
            result =
                Some(down(&info.enabled_extension_names(&extended))).filter(|&result| result == vk::Result::SUCCESS);
            has_properties2_extension = result.is_some();
        }
        let result = result.unwrap_or_else(|| down(info));
        if result == vk::Result::SUCCESS {
            let handle = *instance;
            let resolve = |name: &CStr| get_proc_addr(handle, name.as_ptr());
            let next = InstanceTable::load(resolve);
            let calls = InstanceCalls::load(handle, application.api_version >= vk::API_VERSION_1_1, resolve);
            let state =
                Instance { handle, calls, next, get_proc_addr, settings, application, has_properties2_extension };
            INSTANCES.insert(dispatch_key(handle), state);
        }
        result
    }
}

unsafe fn settings_if_profiling(chain: Chain<'_>) -> Option<Settings> {
    // A loader that finds the layer through VK_INSTANCE_LAYERS does not look at this variable.
    if std::env::var_os(DISABLE_VARIABLE).is_some() {
        return None;
    }
    let process = Process::current();
    let mut settings = Settings::new();
    // SAFETY: the chain is that of the program's `VkInstanceCreateInfo`.
    let applied = unsafe { layer_settings::apply(chain, &mut settings) };
    if let Err(error) = applied.and_then(|()| settings.apply_environment()).and_then(|()| settings.check()) {
        if process.reach(Milestone::BadSetting) {
            say(format_args!("not capturing: {error}"));
        }
        return None;
    }
    let is_wanted = settings.only.as_ref().is_none_or(|name| name.to_string_lossy() == process.program);
    process.reach(if is_wanted { Milestone::Instance } else { Milestone::OtherProgram });
    is_wanted.then_some(settings)
}

pub unsafe extern "system" fn destroy(instance: vk::Instance, allocator: *const vk::AllocationCallbacks<'_>) {
    if instance.is_null() {
        return;
    }
    // SAFETY: valid usage makes the instance live, and this its last use.
    unsafe {
        if let Some(state) = INSTANCES.remove(dispatch_key(instance)) {
            (state.calls.core.fp_v1_0().destroy_instance)(instance, allocator);
        }
    }
}
