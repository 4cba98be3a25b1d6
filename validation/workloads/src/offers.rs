//! Programs that go by what Vulkan offers them.

use crate::argument;
use crate::scene::Scene;
use anyhow::Result;
use ash::vk;
use std::ffi::CString;
use tickline_shaders::{Gpu, Instance};

/// Enables each instance extension that it is offered, and prints their names.
pub unsafe fn all_instance_extensions() -> Result<()> {
    let offered = ash::Entry::load()?.enumerate_instance_extension_properties(None)?;
    let names = offered
        .iter()
        .map(|extension| extension.extension_name_as_c_str())
        .collect::<Result<Vec<_>, _>>()?;
    for name in &names {
        println!("OFFERED {}", name.to_string_lossy());
    }
    let instance = Instance::with(vk::API_VERSION_1_1, Default::default(), &names)?;
    Scene::new(&Gpu::new(
        &instance,
        instance.physical_device(0)?,
        Default::default(),
    )?)?
    .finish()
}

/// Prints which of the commands in the file `commands` it can look up. The argument is its minor
/// version of Vulkan.
pub unsafe fn function_pointers() -> Result<()> {
    let instance = Instance::new(vk::make_api_version(0, 1, argument(0, 0) as u32, 0))?;
    let gpu = Gpu::new(&instance, instance.physical_device(0)?, Default::default())?;
    for name in std::fs::read_to_string("commands")?.lines() {
        let text = CString::new(name)?;
        let by_instance = instance
            .entry
            .get_instance_proc_addr(instance.handle(), text.as_ptr());
        let by_device = instance.get_device_proc_addr(gpu.handle(), text.as_ptr());
        println!(
            "SEEN {name} {} {}",
            by_instance.is_some(),
            by_device.is_some()
        );
    }
    Scene::new(&gpu)?.finish()
}
