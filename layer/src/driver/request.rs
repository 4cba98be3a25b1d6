//! Adds what the layer needs to the program's `VkDeviceCreateInfo`, in a copy.

use super::adapter::{Adapter, Calibration, Features, Source, storing_stages};
use crate::chain::Chain;
use crate::generated::extensions::COMMANDS_OF_EXTENSION;
use crate::raw;
use ash::{ext, khr, vk};
use bumpalo::Bump;
use std::ffi::CStr;
use tickline_control::settings::{Level, Settings};

/// What a device was created with, whoever asked for it.
#[derive(Default)]
pub struct Enabled {
    pub features: Features,
    pub frame_boundary: bool,
    pub is_device_group: bool,
    pub separate_depth_stencil_layouts: bool,
    pub program_extensions: Vec<String>,
    added_extensions: Vec<&'static CStr>,
}

/// The create info that goes down in place of the program's, and what a device made from it will
/// have.
pub struct Request<'a> {
    pub info: vk::DeviceCreateInfo<'a>,
    pub enabled: Enabled,
    pub is_extended: bool,
}

/// Some features live both in a structure of their own and in that of a Vulkan version, and a chain
/// may hold only one.
macro_rules! is_on {
    ($chain:expr, $feature:ident in $($structure:ident),+) => {
        $($chain.find::<vk::$structure>().is_some_and(|features| features.$feature != 0))||+
    };
}

macro_rules! turn_on {
    ($chain:expr, $arena:expr, $feature:ident in $version:ident, $own:ident) => {
        $chain
            .edit($arena, |features: &mut vk::$version| features.$feature = vk::TRUE)
            .and_then(|found| if found { Ok(()) } else { turn_on!($chain, $arena, $feature in $own) })
    };
    ($chain:expr, $arena:expr, $feature:ident in $own:ident) => {
        $chain.edit_or_add($arena, |features: &mut vk::$own| features.$feature = vk::TRUE)
    };
}

impl Enabled {
    /// # Safety
    /// `info` is valid.
    pub unsafe fn by_program(info: &vk::DeviceCreateInfo<'_>, adapter: &Adapter<'_>) -> Self {
        // SAFETY: the caller's valid info has that many C strings, a valid chain, and null or valid
        // features (VUID-VkDeviceCreateInfo-ppEnabledExtensionNames-parameter, -pNext-pNext and
        // -pEnabledFeatures-parameter).
        let (chain, features, names) = unsafe {
            let names = raw::slice(
                info.pp_enabled_extension_names,
                info.enabled_extension_count,
            );
            (
                Chain::new(info.p_next),
                info.p_enabled_features.as_ref(),
                names.iter().map(|&name| raw::bytes(name)),
            )
        };
        let program_extensions: Vec<String> = names
            .map(|name| String::from_utf8_lossy(name).into())
            .collect();
        let has = |name: &CStr| {
            program_extensions
                .iter()
                .any(|enabled| enabled.as_bytes() == name.to_bytes())
        };
        let usable = |offered: Option<Source>, is_on: bool| {
            offered.filter(|&source| {
                is_on
                    && if let Source::Extension(name) = source {
                        has(name)
                    } else {
                        true
                    }
            })
        };
        let features = features.or(chain
            .find::<vk::PhysicalDeviceFeatures2>()
            .map(|all| &all.features));
        let features = features.copied().unwrap_or_default();
        let offer = &adapter.offer;
        Self {
            features: Features {
                statistics: features.pipeline_statistics_query != 0,
                mesh_statistics: is_on!(chain, mesh_shader_queries in PhysicalDeviceMeshShaderFeaturesEXT),
                synchronization2: usable(
                    offer.synchronization2,
                    is_on!(chain, synchronization2 in PhysicalDeviceVulkan13Features, PhysicalDeviceSynchronization2Features),
                ),
                timelines: usable(
                    offer.timelines,
                    is_on!(chain, timeline_semaphore in PhysicalDeviceVulkan12Features, PhysicalDeviceTimelineSemaphoreFeatures),
                ),
                host_query_reset: usable(
                    offer.host_query_reset,
                    is_on!(chain, host_query_reset in PhysicalDeviceVulkan12Features, PhysicalDeviceHostQueryResetFeatures),
                ),
                calibration: Calibration::among(has),
                shader_statistics: has(khr::pipeline_executable_properties::NAME)
                    && is_on!(chain, pipeline_executable_info in PhysicalDevicePipelineExecutablePropertiesFeaturesKHR),
                creation_feedback: usable(offer.creation_feedback, true),
                device_addresses: usable(
                    offer.device_addresses,
                    is_on!(chain, buffer_device_address in PhysicalDeviceVulkan12Features, PhysicalDeviceBufferDeviceAddressFeatures),
                ),
                storing_stages: storing_stages(&features),
            },
            frame_boundary: has(ext::frame_boundary::NAME)
                && is_on!(chain, frame_boundary in PhysicalDeviceFrameBoundaryFeaturesEXT),
            is_device_group: chain
                .find::<vk::DeviceGroupDeviceCreateInfo>()
                .is_some_and(|group| group.physical_device_count > 1),
            separate_depth_stencil_layouts: is_on!(chain, separate_depth_stencil_layouts in PhysicalDeviceVulkan12Features, PhysicalDeviceSeparateDepthStencilLayoutsFeatures),
            program_extensions,
            added_extensions: Vec::new(),
        }
    }

    pub fn hidden_commands(&self) -> Vec<&'static str> {
        let is_added = |name: &str| {
            self.added_extensions
                .iter()
                .any(|added| added.to_bytes() == name.as_bytes())
        };
        COMMANDS_OF_EXTENSION
            .iter()
            .filter(|(name, _)| is_added(name))
            .flat_map(|(_, commands)| *commands)
            .copied()
            .collect()
    }

    fn has_extension(&self, name: &CStr) -> bool {
        self.program_extensions
            .iter()
            .any(|enabled| enabled.as_bytes() == name.to_bytes())
    }

    fn add(&mut self, source: Source) -> Source {
        if let Source::Extension(name) = source
            && !self.has_extension(name)
        {
            self.added_extensions.push(name);
        }
        source
    }
}

impl<'a> Request<'a> {
    /// Does without each feature whose structure lies behind one that cannot be copied.
    ///
    /// # Safety
    /// `original` is valid.
    pub unsafe fn extend(
        original: &vk::DeviceCreateInfo<'a>,
        adapter: &Adapter<'_>,
        settings: &Settings,
        arena: &'a Bump,
    ) -> Self {
        // SAFETY: the caller's valid info has that many C strings, a valid chain, and null or valid
        // features (VUID-VkDeviceCreateInfo-ppEnabledExtensionNames-parameter, -pNext-pNext and
        // -pEnabledFeatures-parameter).
        let (mut enabled, mut chain, features, extensions) = unsafe {
            let extensions = raw::slice(
                original.pp_enabled_extension_names,
                original.enabled_extension_count,
            );
            (
                Enabled::by_program(original, adapter),
                Chain::new(original.p_next),
                original.p_enabled_features.as_ref(),
                extensions,
            )
        };
        let mut info = *original;
        let offer = &adapter.offer;
        // The features of Vulkan 1.0 are either in the chain or beside it.
        let mut beside_chain = features.copied().unwrap_or_default();
        let mut edit_core_features =
            |chain: &mut Chain<'a>, change: &dyn Fn(&mut vk::PhysicalDeviceFeatures)| {
                let found = chain.edit(arena, |all: &mut vk::PhysicalDeviceFeatures2| {
                    change(&mut all.features)
                });
                if found == Ok(false) {
                    change(&mut beside_chain);
                    info.p_enabled_features = arena.alloc(beside_chain);
                }
                found.is_ok()
            };
        if settings.counts.is_some() {
            let stages = offer.storing_stages;
            let allow_stores = |features: &mut vk::PhysicalDeviceFeatures| {
                features.vertex_pipeline_stores_and_atomics =
                    stages.contains(vk::ShaderStageFlags::VERTEX).into();
                features.fragment_stores_and_atomics =
                    stages.contains(vk::ShaderStageFlags::FRAGMENT).into();
            };
            // With Vulkan's memory model on, an atomic operation for the whole device needs a feature that is
            // certain only from 1.3 on (VUID-RuntimeSpirv-vulkanMemoryModel-06265).
            let has_device_scope = !is_on!(chain, vulkan_memory_model in PhysicalDeviceVulkan12Features, PhysicalDeviceVulkanMemoryModelFeatures)
   || is_on!(chain, vulkan_memory_model_device_scope in PhysicalDeviceVulkan12Features, PhysicalDeviceVulkanMemoryModelFeatures)
   || adapter.properties.api_version >= vk::API_VERSION_1_3
      && turn_on!(chain, arena, vulkan_memory_model_device_scope in PhysicalDeviceVulkan12Features, PhysicalDeviceVulkanMemoryModelFeatures).is_ok();
            if !has_device_scope {
                enabled.features.storing_stages = vk::ShaderStageFlags::empty();
            } else if edit_core_features(&mut chain, &allow_stores) {
                enabled.features.storing_stages = stages;
            }
            // The older extension excludes the newer one (VUID-VkDeviceCreateInfo-ppEnabledExtensionNames-03328).
            let offered = offer
                .device_addresses
                .filter(|_| !enabled.has_extension(ext::buffer_device_address::NAME));
            if let (None, Some(source)) = (enabled.features.device_addresses, offered) {
                let done = turn_on!(chain, arena, buffer_device_address in PhysicalDeviceVulkan12Features, PhysicalDeviceBufferDeviceAddressFeatures);
                enabled.features.device_addresses = done.ok().map(|()| enabled.add(source));
            }
        }
        if settings.stats && settings.level >= Level::Workload && offer.statistics {
            if !enabled.features.statistics {
                enabled.features.statistics =
                    edit_core_features(&mut chain, &|it| it.pipeline_statistics_query = vk::TRUE);
            }
            if offer.mesh_statistics
                && !enabled.features.mesh_statistics
                && enabled.has_extension(ext::mesh_shader::NAME)
            {
                enabled.features.mesh_statistics =
                    turn_on!(chain, arena, mesh_shader_queries in PhysicalDeviceMeshShaderFeaturesEXT).is_ok();
            }
        }
        if let (None, Some(source)) = (enabled.features.synchronization2, offer.synchronization2) {
            let done = turn_on!(chain, arena, synchronization2 in PhysicalDeviceVulkan13Features, PhysicalDeviceSynchronization2Features);
            enabled.features.synchronization2 = done.ok().map(|()| enabled.add(source));
        }
        if let (None, Some(source)) = (enabled.features.timelines, offer.timelines) {
            let done = turn_on!(chain, arena, timeline_semaphore in PhysicalDeviceVulkan12Features, PhysicalDeviceTimelineSemaphoreFeatures);
            enabled.features.timelines = done.ok().map(|()| enabled.add(source));
        }
        if let (None, Some(source)) = (enabled.features.host_query_reset, offer.host_query_reset) {
            let done = turn_on!(chain, arena, host_query_reset in PhysicalDeviceVulkan12Features, PhysicalDeviceHostQueryResetFeatures);
            enabled.features.host_query_reset = done.ok().map(|()| enabled.add(source));
        }
        if !adapter.has_extension(ext::frame_boundary::NAME)
            && is_on!(chain, frame_boundary in PhysicalDeviceFrameBoundaryFeaturesEXT)
        {
            // It is the layer that offers this, and a driver may refuse a feature which it knows
            // and lacks.
            let _ = chain.edit(
                arena,
                |feature: &mut vk::PhysicalDeviceFrameBoundaryFeaturesEXT| {
                    feature.frame_boundary = vk::FALSE
                },
            );
        }
        for name in offer.calibration.extensions() {
            enabled.add(Source::Extension(name));
        }
        enabled.features.calibration = offer.calibration;
        enabled.features.creation_feedback = offer.creation_feedback.map(|it| enabled.add(it));
        if !settings.wants_shader_statistics() {
            enabled.features.shader_statistics = false;
        } else if offer.shader_statistics && !enabled.features.shader_statistics {
            let done = turn_on!(chain, arena, pipeline_executable_info in PhysicalDevicePipelineExecutablePropertiesFeaturesKHR);
            enabled.features.shader_statistics = done
                .map(|()| enabled.add(Source::Extension(khr::pipeline_executable_properties::NAME)))
                .is_ok();
        }

        let added: Vec<_> = enabled
            .added_extensions
            .iter()
            .map(|name| name.as_ptr())
            .collect();
        info = info.enabled_extension_names(arena.alloc_slice_copy(&[extensions, &added].concat()));
        info.p_next = chain.head();
        let is_extended = !added.is_empty()
            || info.p_next != original.p_next
            || info.p_enabled_features != original.p_enabled_features;
        Self {
            info,
            enabled,
            is_extended,
        }
    }
}
