//! An instance, as far as the layer needs it to find out about its devices.

use crate::raw::{self, typed};
use ash::vk;
use std::ffi::CStr;

/// What the layer may ask of one instance's physical devices, and with which functions.
pub struct Instance {
    pub calls: InstanceCalls,
    pub application: Application,
    /// Whether `VK_KHR_get_physical_device_properties2` is enabled, by the program or the layer.
    pub has_properties2_extension: bool,
    /// The program asked for Vulkan 1.0, and the layer has made that 1.1.
    pub is_raised_to_1_1: bool,
    pub drawing_layers_above: Vec<String>,
}

impl Instance {
    /// # Safety
    /// `device` is one of this instance's.
    pub unsafe fn driver_has_extension(&self, device: vk::PhysicalDevice, name: &CStr) -> bool {
        // SAFETY: the function is of Vulkan 1.0, and the caller passes a live physical device.
        let all = unsafe {
            self.calls
                .core
                .enumerate_device_extension_properties(device)
        };
        all.iter()
            .flatten()
            .any(|it| it.extension_name_as_c_str() == Ok(name))
    }

    /// Returns the version that the instance was really made with.
    pub fn api_version(&self) -> u32 {
        if self.is_raised_to_1_1 {
            vk::API_VERSION_1_1
        } else {
            self.application.api_version
        }
    }
}

/// What the program said of itself when it made the instance.
pub struct Application {
    pub name: Vec<u8>,
    pub version: u32,
    pub engine: Vec<u8>,
    pub engine_version: u32,
    pub api_version: u32,
}

impl Application {
    /// # Safety
    /// `info` is valid.
    pub unsafe fn new(info: Option<&vk::ApplicationInfo<'_>>) -> Self {
        let info = info.copied().unwrap_or_default();
        // SAFETY: the names are null or C strings.
        let (name, engine) = unsafe {
            (
                raw::name(info.p_application_name).into(),
                raw::name(info.p_engine_name).into(),
            )
        };
        let api_version = info.api_version.max(vk::API_VERSION_1_0);
        Self {
            name,
            version: info.application_version,
            engine,
            engine_version: info.engine_version,
            api_version,
        }
    }
}

/// The next layer's functions that the layer calls on its own behalf.
///
/// They have to be looked up while the instance is being created. Later, the end of the chain
/// answers with the functions of the topmost layer.
pub struct InstanceCalls {
    /// Only its Vulkan 1.0 functions may be called: `ash` fills missing ones with stubs that panic.
    pub core: ash::Instance,
    /// From Vulkan 1.1 or from the extension.
    pub get_features2: Option<vk::PFN_vkGetPhysicalDeviceFeatures2>,
    pub get_properties2: Option<vk::PFN_vkGetPhysicalDeviceProperties2>,
    pub get_memory_properties2: Option<vk::PFN_vkGetPhysicalDeviceMemoryProperties2>,
    pub get_surface_capabilities: Option<vk::PFN_vkGetPhysicalDeviceSurfaceCapabilitiesKHR>,
    pub get_time_domains_khr: Option<vk::PFN_vkGetPhysicalDeviceCalibrateableTimeDomainsKHR>,
    pub get_time_domains_ext: Option<vk::PFN_vkGetPhysicalDeviceCalibrateableTimeDomainsKHR>,
}

impl InstanceCalls {
    /// # Safety
    /// `resolve` returns nothing, or the instance's function that it is asked for.
    pub unsafe fn load(
        instance: vk::Instance,
        is_1_1: bool,
        resolve: impl Fn(&CStr) -> vk::PFN_vkVoidFunction,
    ) -> Self {
        let either = |core, extension| resolve(if is_1_1 { core } else { extension });
        // SAFETY: each name goes with the type of the field that it fills.
        unsafe {
            Self {
                core: ash::Instance::load_with(
                    |name| resolve(name).map_or(std::ptr::null(), |function| function as _),
                    instance,
                ),
                get_features2: typed(either(
                    c"vkGetPhysicalDeviceFeatures2",
                    c"vkGetPhysicalDeviceFeatures2KHR",
                )),
                get_properties2: typed(either(
                    c"vkGetPhysicalDeviceProperties2",
                    c"vkGetPhysicalDeviceProperties2KHR",
                )),
                get_memory_properties2: typed(either(
                    c"vkGetPhysicalDeviceMemoryProperties2",
                    c"vkGetPhysicalDeviceMemoryProperties2KHR",
                )),
                get_surface_capabilities: typed(resolve(
                    c"vkGetPhysicalDeviceSurfaceCapabilitiesKHR",
                )),
                get_time_domains_khr: typed(resolve(
                    c"vkGetPhysicalDeviceCalibrateableTimeDomainsKHR",
                )),
                get_time_domains_ext: typed(resolve(
                    c"vkGetPhysicalDeviceCalibrateableTimeDomainsEXT",
                )),
            }
        }
    }
}
