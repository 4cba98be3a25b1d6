//! The next layer's functions that the layer calls on its own behalf.

use super::Enabled;
use super::adapter::Source;
use crate::raw::typed;
use ash::vk;
use std::ffi::{CStr, c_void};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

/// Gives a command buffer that the layer allocated its dispatch pointer.
pub type SetLoaderData = unsafe extern "system" fn(vk::Device, *mut c_void) -> vk::Result;

/// `vkGetPipelineBinaryDataKHR`, which is newer than `ash`. It takes the device, the info, and
/// places for the key, the size and the data.
pub type GetPipelineBinaryData = unsafe extern "system" fn(
    vk::Device,
    *const c_void,
    *mut c_void,
    *mut usize,
    *mut c_void,
) -> vk::Result;

/// One device of the next layer's. An optional function is here exactly when what it needs is
/// enabled.
pub struct Calls {
    /// Only its Vulkan 1.0 functions may be called: `ash` fills the others with stubs that panic.
    pub core: ash::Device,
    pub set_loader_data: SetLoaderData,
    pub write_timestamp2: Option<vk::PFN_vkCmdWriteTimestamp2>,
    pub timelines: Option<TimelineCalls>,
    pub reset_query_pool: Option<vk::PFN_vkResetQueryPool>,
    pub get_calibrated_timestamps: Option<vk::PFN_vkGetCalibratedTimestampsKHR>,
    pub executables: Option<ExecutableCalls>,
    pub get_buffer_address: Option<vk::PFN_vkGetBufferDeviceAddress>,
    pub get_pipeline_binary_data: Option<GetPipelineBinaryData>,
    /// A create info may have a `VkPipelineCreationFeedbackCreateInfo`.
    pub has_creation_feedback: bool,
    is_lost: AtomicBool,
}

#[derive(Clone, Copy)]
pub struct TimelineCalls {
    pub get_value: vk::PFN_vkGetSemaphoreCounterValue,
    pub wait: vk::PFN_vkWaitSemaphores,
}

#[derive(Clone, Copy)]
pub struct ExecutableCalls {
    pub get_properties: vk::PFN_vkGetPipelineExecutablePropertiesKHR,
    pub get_statistics: vk::PFN_vkGetPipelineExecutableStatisticsKHR,
    pub get_representations: vk::PFN_vkGetPipelineExecutableInternalRepresentationsKHR,
}

impl Calls {
    /// # Safety
    /// `get_proc_addr` is the next layer's, and `device` was created with what `enabled` lists.
    pub unsafe fn load(
        device: vk::Device,
        get_proc_addr: vk::PFN_vkGetDeviceProcAddr,
        set_loader_data: SetLoaderData,
        enabled: &Enabled,
    ) -> Arc<Self> {
        // SAFETY: each name goes with the type of the field that it fills.
        unsafe {
            let named = |name: &CStr| get_proc_addr(device, name.as_ptr());
            let named_if = |is_enabled: bool, name| if is_enabled { named(name) } else { None };
            let calibration = enabled.features.calibration;
            let from = |source: Option<Source>, core, extension| {
                named(if source? == Source::Core {
                    core
                } else {
                    extension
                })
            };
            let timelines = || {
                Some(TimelineCalls {
                    get_value: typed(from(
                        enabled.features.timelines,
                        c"vkGetSemaphoreCounterValue",
                        c"vkGetSemaphoreCounterValueKHR",
                    ))?,
                    wait: typed(from(
                        enabled.features.timelines,
                        c"vkWaitSemaphores",
                        c"vkWaitSemaphoresKHR",
                    ))?,
                })
            };
            let executables = || {
                Some(ExecutableCalls {
                    get_properties: typed(named(c"vkGetPipelineExecutablePropertiesKHR"))?,
                    get_statistics: typed(named(c"vkGetPipelineExecutableStatisticsKHR"))?,
                    get_representations: typed(named(
                        c"vkGetPipelineExecutableInternalRepresentationsKHR",
                    ))?,
                })
            };
            Arc::new(Self {
                core: ash::Device::load_with(
                    |name| named(name).map_or(std::ptr::null(), |function| function as _),
                    device,
                ),
                set_loader_data,
                write_timestamp2: typed(from(
                    enabled.features.synchronization2,
                    c"vkCmdWriteTimestamp2",
                    c"vkCmdWriteTimestamp2KHR",
                )),
                timelines: timelines(),
                reset_query_pool: typed(from(
                    enabled.features.host_query_reset,
                    c"vkResetQueryPool",
                    c"vkResetQueryPoolEXT",
                )),
                // The older name comes first. Where an old loader lacks the newer one, the
                // validation layer below this one offers a stand-in for it, which succeeds and
                // reads nothing.
                get_calibrated_timestamps: typed(
                    named_if(calibration.ext, c"vkGetCalibratedTimestampsEXT")
                        .or_else(|| named_if(calibration.khr, c"vkGetCalibratedTimestampsKHR")),
                ),
                executables: enabled
                    .features
                    .shader_statistics
                    .then(executables)
                    .flatten(),
                get_pipeline_binary_data: typed(named_if(
                    (enabled.program_extensions.iter()).any(|it| it == "VK_KHR_pipeline_binary"),
                    c"vkGetPipelineBinaryDataKHR",
                )),
                get_buffer_address: typed(from(
                    enabled.features.device_addresses,
                    c"vkGetBufferDeviceAddress",
                    c"vkGetBufferDeviceAddressKHR",
                )),
                has_creation_feedback: enabled.features.creation_feedback.is_some(),
                is_lost: AtomicBool::new(false),
            })
        }
    }

    pub fn device(&self) -> vk::Device {
        self.core.handle()
    }

    pub fn is_lost(&self) -> bool {
        self.is_lost.load(Ordering::Relaxed)
    }

    /// Every result that may report a lost device passes through here.
    pub fn watch(&self, result: vk::Result) -> vk::Result {
        if result == vk::Result::ERROR_DEVICE_LOST {
            self.is_lost.store(true, Ordering::Relaxed);
        }
        result
    }
}
