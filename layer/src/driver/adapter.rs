//! What a physical device offers, and the workarounds that its driver needs.

use super::{Calls, Instance};
use crate::raw;
use ash::{ext, khr, vk};
use std::ffi::CStr;
use tickline_capture::model::Driver;
use tickline_control::settings::{Readback, Settings};

/// No pass can have more views, so this stands in where a device cannot be asked.
const VIEW_MASK_BITS: u32 = 32;

/// A capability that is core from some version on, and an extension before that.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    Core,
    Extension(&'static CStr),
}

/// How the queries of a queue family are reset and read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ResultPath {
    /// The collector reads them and resets them, so the GPU is asked for nothing but the queries.
    /// It helps only where a recording is submitted again before the collector has got to it.
    Host,
    /// The GPU resets them before each execution, and copies their results to mapped memory after
    /// it.
    Copy,
}

/// What the layer does differently because of the driver. They are chosen once, when a device is
/// made.
#[derive(Clone, Copy, Default)]
pub struct Workarounds {
    /// lavapipe takes a timestamp while it rasterises the next scene, which charges each command's
    /// time to the one before it. So the stamp that is read goes in at the top of the pipe, which
    /// keeps it in the command's own scene, and something else then closes that scene. On
    /// SwiftShader this form blames the wrong draw.
    pub close_scene_after_stamp: bool,
    /// lavapipe idles the whole device in `vkGetQueryPoolResults`, so its results are copied on the
    /// GPU.
    pub host_reads_block: bool,
    /// AMD's own driver keeps timestamps in video memory, so on a discrete GPU the host reads each
    /// across the bus, uncached. Its results are copied on the GPU too.
    pub host_reads_are_slow: bool,
    /// lavapipe 22 skips a barrier that is the first command of its buffer, although earlier
    /// buffers may still be rasterising. So a command that does nothing goes before the barrier
    /// that a copy of results relies on.
    pub skips_leading_barrier: bool,
    /// lavapipe allocates each query as it is written, and frees it at its reset. Queries that stay behind break up
    /// its heap, which made a frame of small draws a quarter slower. So they are also reset right after their copy.
    pub allocates_each_query: bool,
    /// lavapipe 22 crashes as a query begins, if constants have been pushed for a graphics stage and no
    /// graphics pipeline is bound. A program whose push constants are for all stages does that before
    /// each dispatch.
    pub queries_need_graphics_pipeline: bool,
    /// In multiview, NVK marks a query's extra slots as available but leaves an earlier query's
    /// counts in them.
    pub first_view_slot_only: bool,
}

impl Workarounds {
    /// Lists them as a capture names them. Every driver gets spare slots.
    pub fn names(self, path: ResultPath) -> Vec<String> {
        let all = [
            ("close_scene_after_stamp", self.close_scene_after_stamp),
            ("spare_query_slots", true),
            ("copy_query_results", path == ResultPath::Copy),
            (
                "avoid_slow_host_reads",
                path == ResultPath::Copy && self.host_reads_are_slow,
            ),
            ("first_view_slot_only", self.first_view_slot_only),
        ];
        all.into_iter()
            .filter(|&(_, is_on)| is_on)
            .map(|(name, _)| name.into())
            .collect()
    }
}

/// The two extensions for calibrated timestamps. The layer enables both where it can, because an
/// old loader gives null for the newer one's functions although the driver has them.
#[derive(Clone, Copy, Default)]
pub struct Calibration {
    pub khr: bool,
    pub ext: bool,
}

impl Calibration {
    pub fn among(has_extension: impl Fn(&CStr) -> bool) -> Self {
        Self {
            khr: has_extension(khr::calibrated_timestamps::NAME),
            ext: has_extension(ext::calibrated_timestamps::NAME),
        }
    }

    pub fn any(self) -> bool {
        self.khr || self.ext
    }

    pub fn extensions(self) -> impl Iterator<Item = &'static CStr> {
        let both = [
            (self.khr, khr::calibrated_timestamps::NAME),
            (self.ext, ext::calibrated_timestamps::NAME),
        ];
        both.into_iter()
            .filter_map(|(is_there, name)| is_there.then_some(name))
    }
}

/// The optional features that the layer can use, as offered or as enabled. Each is `None` or false
/// where it is not.
#[derive(Default)]
pub struct Features {
    pub statistics: bool,
    pub mesh_statistics: bool,
    pub synchronization2: Option<Source>,
    pub timelines: Option<Source>,
    pub host_query_reset: Option<Source>,
    pub calibration: Calibration,
    pub shader_statistics: bool,
    pub creation_feedback: Option<Source>,
    /// Counting shaders need these two. The second has the stages that may write to memory.
    pub device_addresses: Option<Source>,
    pub storing_stages: vk::ShaderStageFlags,
}

pub(super) fn storing_stages(features: &vk::PhysicalDeviceFeatures) -> vk::ShaderStageFlags {
    use vk::ShaderStageFlags as Stages;
    let mut stages = Stages::COMPUTE | Stages::TASK_EXT | Stages::MESH_EXT;
    if features.vertex_pipeline_stores_and_atomics != 0 {
        stages |= Stages::ALL_GRAPHICS & !Stages::FRAGMENT;
    }
    if features.fragment_stores_and_atomics != 0 {
        stages |= Stages::FRAGMENT;
    }
    stages
}

/// All that the layer has asked a physical device. It is kept only while a device is being made.
pub struct Adapter<'a> {
    pub instance: &'a Instance,
    pub handle: vk::PhysicalDevice,
    pub properties: vk::PhysicalDeviceProperties,
    pub driver: vk::PhysicalDeviceDriverProperties<'static>,
    pub families: Vec<vk::QueueFamilyProperties>,
    pub memory: vk::PhysicalDeviceMemoryProperties,
    pub offer: Features,
    pub time_domains: Vec<vk::TimeDomainKHR>,
    /// The most views that a multiview pass can have.
    pub most_views: u32,
    /// These have the basic and the arithmetic subgroup operations.
    pub subgroup_stages: vk::ShaderStageFlags,
    /// The lower of the program's version and the device's: the layer may use no more.
    pub version: u32,
    extensions: Vec<vk::ExtensionProperties>,
}

impl<'a> Adapter<'a> {
    /// # Safety
    /// `handle` is one of the instance's physical devices, and the instance outlives the result.
    pub unsafe fn query(instance: &'a Instance, handle: vk::PhysicalDevice) -> Self {
        // SAFETY: the functions come from the next layer. Of `core`, only Vulkan 1.0 is ever
        // called, which always exists.
        unsafe {
            let core = &instance.calls.core;
            let properties = core.get_physical_device_properties(handle);
            let features = core.get_physical_device_features(handle);
            let mut adapter = Self {
                instance,
                handle,
                properties,
                driver: Default::default(),
                time_domains: Vec::new(),
                most_views: VIEW_MASK_BITS,
                subgroup_stages: vk::ShaderStageFlags::empty(),
                families: core.get_physical_device_queue_family_properties(handle),
                memory: core.get_physical_device_memory_properties(handle),
                offer: Features {
                    statistics: features.pipeline_statistics_query != 0,
                    storing_stages: storing_stages(&features),
                    ..Features::default()
                },
                version: properties.api_version.min(instance.api_version()),
                extensions: core
                    .enumerate_device_extension_properties(handle)
                    .unwrap_or_default(),
            };
            adapter.query_beyond_1_0();
            adapter.time_domains = adapter.query_time_domains().unwrap_or_default();
            adapter
        }
    }

    /// # Safety
    /// The physical device is live.
    unsafe fn query_beyond_1_0(&mut self) -> Option<()> {
        if self.version < vk::API_VERSION_1_1 && !self.instance.has_properties2_extension {
            return None;
        }
        let synchronization2 = self.source(vk::API_VERSION_1_3, khr::synchronization2::NAME);
        let timelines = self.source(vk::API_VERSION_1_2, khr::timeline_semaphore::NAME);
        let host_query_reset = self.source(vk::API_VERSION_1_2, ext::host_query_reset::NAME);

        // SAFETY: the version or the extension offers these functions, and a structure is chained
        // only where the device knows it.
        unsafe {
            let get_features = self.instance.calls.get_features2?;
            macro_rules! has {
                ($is_known:expr, $structure:ident.$feature:ident) => {
                    $is_known && {
                        let mut features = vk::$structure::default();
                        get_features(
                            self.handle,
                            &mut vk::PhysicalDeviceFeatures2::default().push_next(&mut features),
                        );
                        features.$feature != 0
                    }
                };
            }
            self.offer = Features {
                statistics: self.offer.statistics,
                storing_stages: self.offer.storing_stages,
                device_addresses: self
                    .source(vk::API_VERSION_1_2, khr::buffer_device_address::NAME)
                    .filter(|_| {
                        has!(
                            self.version >= vk::API_VERSION_1_1,
                            PhysicalDeviceBufferDeviceAddressFeatures.buffer_device_address
                        )
                    }),
                mesh_statistics: has!(
                    self.has_extension(ext::mesh_shader::NAME),
                    PhysicalDeviceMeshShaderFeaturesEXT.mesh_shader_queries
                ),
                synchronization2: synchronization2.filter(|_| {
                    has!(
                        true,
                        PhysicalDeviceSynchronization2Features.synchronization2
                    )
                }),
                timelines: timelines.filter(|_| {
                    has!(
                        true,
                        PhysicalDeviceTimelineSemaphoreFeatures.timeline_semaphore
                    )
                }),
                host_query_reset: host_query_reset
                    .filter(|_| has!(true, PhysicalDeviceHostQueryResetFeatures.host_query_reset)),
                calibration: Calibration::among(|name| self.has_extension(name)),
                shader_statistics: has!(
                    self.has_extension(khr::pipeline_executable_properties::NAME),
                    PhysicalDevicePipelineExecutablePropertiesFeaturesKHR.pipeline_executable_info
                ),
                creation_feedback: self
                    .source(vk::API_VERSION_1_3, ext::pipeline_creation_feedback::NAME),
            };
            let get_properties = self.instance.calls.get_properties2?;
            if self
                .source(vk::API_VERSION_1_1, khr::multiview::NAME)
                .is_some()
            {
                let mut multiview = vk::PhysicalDeviceMultiviewProperties::default();
                get_properties(
                    self.handle,
                    &mut vk::PhysicalDeviceProperties2::default().push_next(&mut multiview),
                );
                self.most_views = multiview.max_multiview_view_count.min(VIEW_MASK_BITS);
            }
            if self.version >= vk::API_VERSION_1_1 {
                let mut subgroups = vk::PhysicalDeviceSubgroupProperties::default();
                get_properties(
                    self.handle,
                    &mut vk::PhysicalDeviceProperties2::default().push_next(&mut subgroups),
                );
                if subgroups.supported_operations.contains(
                    vk::SubgroupFeatureFlags::BASIC | vk::SubgroupFeatureFlags::ARITHMETIC,
                ) {
                    self.subgroup_stages = subgroups.supported_stages;
                }
            }
            self.source(vk::API_VERSION_1_2, khr::driver_properties::NAME)?;
            get_properties(
                self.handle,
                &mut vk::PhysicalDeviceProperties2::default().push_next(&mut self.driver),
            );
        }
        Some(())
    }

    /// # Safety
    /// The physical device is live.
    unsafe fn query_time_domains(&self) -> Option<Vec<vk::TimeDomainKHR>> {
        let offer = self.offer.calibration;
        let calls = &self.instance.calls;
        let list = calls
            .get_time_domains_ext
            .filter(|_| offer.ext)
            .or(calls.get_time_domains_khr.filter(|_| offer.khr))?;
        // SAFETY: the device has the extension.
        Some(raw::enumerate(|count, domains| unsafe {
            list(self.handle, count, domains)
        }))
    }

    pub fn has_extension(&self, name: &CStr) -> bool {
        self.extensions
            .iter()
            .any(|extension| extension.extension_name_as_c_str() == Ok(name))
    }

    fn source(&self, core_since: u32, extension: &'static CStr) -> Option<Source> {
        if self.version >= core_since {
            Some(Source::Core)
        } else {
            self.has_extension(extension)
                .then_some(Source::Extension(extension))
        }
    }

    pub fn name(&self) -> String {
        raw::fixed_text(&self.properties.device_name)
    }

    fn known_driver(&self) -> Driver {
        Driver::from_id(self.driver.driver_id.as_raw())
    }

    fn executing_driver(&self) -> Driver {
        (self.known_driver()).executing(self.properties.vendor_id, &self.name())
    }

    pub fn workarounds(&self) -> Workarounds {
        let is_lavapipe = self.executing_driver() == Driver::Lavapipe;
        let is_discrete = self.properties.device_type == vk::PhysicalDeviceType::DISCRETE_GPU;
        Workarounds {
            close_scene_after_stamp: is_lavapipe,
            host_reads_block: is_lavapipe,
            host_reads_are_slow: self.known_driver() == Driver::Amd && is_discrete,
            skips_leading_barrier: is_lavapipe,
            allocates_each_query: is_lavapipe,
            queries_need_graphics_pipeline: is_lavapipe
                && self.properties.api_version < vk::make_api_version(0, 1, 3, 246),
            first_view_slot_only: self.executing_driver() == Driver::Nvk,
        }
    }

    /// The path for the families that could take either. `calls` are those of a device on this
    /// adapter.
    pub fn result_path(&self, calls: &Calls, settings: &Settings) -> ResultPath {
        let workarounds = self.workarounds();
        let prefers_host = match settings.readback {
            Readback::Auto => !workarounds.host_reads_block && !workarounds.host_reads_are_slow,
            Readback::Host => true,
            Readback::Copy => false,
        };
        if prefers_host && calls.reset_query_pool.is_some() {
            ResultPath::Host
        } else {
            ResultPath::Copy
        }
    }

    /// Whether the GPU renders in tiles. Vulkan has no query for that.
    pub fn is_tiler(&self) -> bool {
        const IMAGINATION: u32 = 0x1010;
        const APPLE: u32 = 0x106b;
        const ARM: u32 = 0x13b5;
        const BROADCOM: u32 = 0x14e4;
        const HUAWEI: u32 = 0x19e5;
        const QUALCOMM: u32 = 0x5143;
        // These two drive Apple GPUs under Mesa's own vendor id.
        let is_apple = matches!(
            self.executing_driver(),
            Driver::Honeykrisp | Driver::Kosmickrisp
        );
        [IMAGINATION, APPLE, ARM, BROADCOM, HUAWEI, QUALCOMM].contains(&self.properties.vendor_id)
            || is_apple
    }
}
