//! The loader and an instance.

use anyhow::{Context, Result};
use ash::{ext, vk};
use std::ffi::CStr;
use std::ops::Deref;

pub struct Instance {
    pub entry: ash::Entry,
    raw: ash::Instance,
    pub has_debug_utils: bool,
}

impl Instance {
    /// `info` may bring a chain and extensions. Debug utils are added where the loader has them.
    pub unsafe fn with(
        api_version: u32,
        info: vk::InstanceCreateInfo<'_>,
        extensions: &[&CStr],
    ) -> Result<Self> {
        let entry = ash::Entry::load().context("cannot load the Vulkan loader")?;
        let offered = entry.enumerate_instance_extension_properties(None)?;
        let has_debug_utils = offered
            .iter()
            .any(|extension| extension.extension_name_as_c_str() == Ok(ext::debug_utils::NAME));
        let names = extensions
            .iter()
            .copied()
            .chain(has_debug_utils.then_some(ext::debug_utils::NAME));
        let names: Vec<_> = names.map(CStr::as_ptr).collect();
        let application = vk::ApplicationInfo::default()
            .application_name(c"known work")
            .engine_name(c"tickline-shaders")
            .api_version(api_version);
        let info = vk::InstanceCreateInfo {
            p_next: info.p_next,
            ..Default::default()
        };
        let raw = entry.create_instance(
            &info
                .application_info(&application)
                .enabled_extension_names(&names),
            None,
        );
        Ok(Self {
            raw: raw.context("cannot create a Vulkan instance; is a Vulkan driver installed?")?,
            entry,
            has_debug_utils,
        })
    }

    pub unsafe fn new(api_version: u32) -> Result<Self> {
        Self::with(api_version, Default::default(), &[])
    }

    /// Real GPUs come first.
    pub unsafe fn physical_devices(&self) -> Result<Vec<vk::PhysicalDevice>> {
        let mut devices = self
            .enumerate_physical_devices()
            .context("no Vulkan driver finds a device")?;
        devices.sort_by_key(|&device| {
            self.get_physical_device_properties(device).device_type == vk::PhysicalDeviceType::CPU
        });
        Ok(devices)
    }

    /// Those that DXVK and other engines always enable, as far as the device has them. Drivers
    /// change their ways for a feature that is merely enabled, so a measurement without them would
    /// flatter.
    pub unsafe fn engine_features(
        &self,
        physical: vk::PhysicalDevice,
    ) -> vk::PhysicalDeviceFeatures {
        let offered = self.get_physical_device_features(physical);
        vk::PhysicalDeviceFeatures {
            geometry_shader: offered.geometry_shader,
            tessellation_shader: offered.tessellation_shader,
            robust_buffer_access: offered.robust_buffer_access,
            occlusion_query_precise: offered.occlusion_query_precise,
            multi_draw_indirect: offered.multi_draw_indirect,
            ..Default::default()
        }
    }

    pub unsafe fn physical_device(&self, index: usize) -> Result<vk::PhysicalDevice> {
        self.physical_devices()?
            .get(index)
            .copied()
            .with_context(|| format!("there is no Vulkan device {index}"))
    }
}

impl Deref for Instance {
    type Target = ash::Instance;

    fn deref(&self) -> &ash::Instance {
        &self.raw
    }
}

impl Drop for Instance {
    fn drop(&mut self) {
        // SAFETY: each `Gpu` borrows its instance, so they are all gone.
        unsafe { self.raw.destroy_instance(None) };
    }
}
