//! Steers a program to a variant's driver and device, and checks that it went there.

use super::variants::Variant;
use crate::changes::replacements;
use crate::launch::bypass::DRIVER_VARIABLES;
use crate::output::text;
use anyhow::{Context, Result, bail, ensure};
use ash::vk;
use std::ffi::{CStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;
use tickline_analysis::report::Report;
use tickline_capture::model::Device;
use tickline_control::settings::Replacement;
use tickline_shaders::Instance;

#[derive(Clone)]
pub struct Target {
    pub name: String,
    pub variables: Vec<(String, OsString)>,
    pub arguments: Vec<OsString>,
    pub replacements: Vec<Replacement>,
    manifest: Option<PathBuf>,
    /// Those that a run may use. `None` where the variant leaves that open.
    devices: Option<Vec<Device>>,
}

impl Target {
    pub fn resolve(variant: &Variant, command: &[OsString]) -> Result<Self> {
        let name = variant.name.clone();
        let mut target = Self {
            name,
            variables: Vec::new(),
            arguments: variant.arguments.iter().map(Into::into).collect(),
            replacements: replacements::checked(&variant.replacements, command)?,
            manifest: None,
            devices: None,
        };
        if !target.replacements.is_empty() {
            target.variables.push((
                replacements::VARIABLE.into(),
                Replacement::join(&target.replacements),
            ));
        }
        if let Some(path) = &variant.manifest {
            let manifest = std::path::absolute(path)
                .ok()
                .filter(|manifest| manifest.is_file());
            let manifest = manifest.with_context(|| {
                format!(
                    "the manifest {} of {} does not exist",
                    path.display(),
                    variant.name
                )
            })?;
            target.variables.extend(
                DRIVER_VARIABLES.map(|variable| (variable.into(), manifest.clone().into())),
            );
            target.manifest = Some(manifest);
        }
        target.variables.extend(
            variant
                .variables
                .iter()
                .map(|(variable, value)| (variable.clone(), value.into())),
        );
        if variant.manifest.is_some() || variant.device.is_some() {
            target.devices = Some(target.list_devices()?);
        }
        variant
            .device
            .as_ref()
            .map_or(Ok(()), |wanted| target.choose_device(wanted))?;
        Ok(target)
    }

    /// Returns the same target for a program that opens the driver itself when a variable names one
    /// file. An empty entry makes the value a list, which only the loader understands.
    pub fn with_driver_as_list(&self) -> Option<Self> {
        let manifest = self.manifest.as_deref()?;
        let list = std::env::join_paths([manifest, Path::new("")]).ok()?;
        let mut target = self.clone();
        for (variable, value) in &mut target.variables {
            if DRIVER_VARIABLES.contains(&variable.as_str()) && value == manifest {
                value.clone_from(&list);
            }
        }
        Some(target)
    }

    /// In a process of its own, since the loader reads its variables once and a bad driver may
    /// crash.
    fn list_devices(&self) -> Result<Vec<Device>> {
        let mut command = Command::new(std::env::current_exe()?);
        let output = command
            .arg("devices")
            .envs(self.variables.clone())
            .env("VK_LOADER_DEBUG", "error,warn")
            .output()?;
        let devices = serde_json::from_slice::<Vec<Device>>(&output.stdout)
            .ok()
            .filter(|devices| !devices.is_empty());
        devices.with_context(|| {
            let said = String::from_utf8_lossy(&output.stderr);
            let cause = said
                .lines()
                .find(|line| line.contains("ERROR"))
                .or(said.lines().next());
            let cause = cause.map_or(output.status.to_string(), |line| {
                Vec::from_iter(line.split_whitespace()).join(" ")
            });
            format!(
                "the driver of {} does not load, or finds no device ({cause})",
                self.name
            )
        })
    }

    fn choose_device(&mut self, wanted: &str) -> Result<()> {
        let all = self.devices.take().unwrap_or_default();
        let mut fitting = Vec::from_iter(
            all.iter()
                .filter(|it| it.name.to_lowercase().contains(&wanted.to_lowercase())),
        );
        fitting.dedup_by(|one, other| is_same(one, other));
        let [device] = fitting[..] else {
            let names = Vec::from_iter(all.iter().map(|it| &it.name[..]));
            let how_many = if fitting.is_empty() {
                "no"
            } else {
                "more than one"
            };
            bail!(
                "{how_many} device of {} has {wanted:?} in its name. There are: {}",
                self.name,
                names.join("; ")
            );
        };
        let vendor = device.vendor_id;
        let id = device.device_id;
        // New loaders hide the other devices. Old ones put this one first, and Mesa's layer hides
        // the others.
        let choice = [
            ("VK_LOADER_VENDOR_ID_FILTER", format!("{vendor:#x}")),
            ("VK_LOADER_DEVICE_ID_FILTER", format!("{id:#x}")),
            ("VK_LOADER_DEVICE_SELECT", format!("{vendor:#x}:{id:#x}")),
            ("MESA_VK_DEVICE_SELECT", format!("{vendor:x}:{id:x}!")),
        ];
        self.variables
            .extend(choice.map(|(variable, value)| (variable.into(), value.into())));
        self.devices = Some(vec![device.clone()]);
        Ok(())
    }

    pub fn check(&self, report: &Report) -> Result<()> {
        let Some(intended) = &self.devices else {
            return Ok(());
        };
        let describe = |device: &Device| format!("{} ({})", device.name, device.driver());
        report.devices_at_work().try_for_each(|used| {
            ensure!(
                intended.iter().any(|device| is_same(device, used)),
                "the program ran on {}, not on {}. It, or a script around it, may choose its own driver or device",
                describe(used),
                describe(&intended[0])
            );
            Ok(())
        })
    }
}

/// The layer cannot ask every program's instance for the driver's own words.
fn is_same(one: &Device, other: &Device) -> bool {
    let key = |it: &Device| {
        (
            it.name.clone(),
            it.vendor_id,
            it.device_id,
            it.driver_version,
        )
    };
    key(one) == key(other)
        && (one.driver_info == other.driver_info
            || one.driver_info.is_empty()
            || other.driver_info.is_empty())
}

pub fn warnings(targets: &[Target]) -> Vec<String> {
    let first = &targets[0];
    let are_alike = |other: &&Target| {
        let devices = first
            .devices
            .iter()
            .flatten()
            .zip(other.devices.iter().flatten());
        first.manifest != other.manifest
            && devices
                .map(|(one, other)| is_same(one, other))
                .reduce(|all, one| all && one)
                == Some(true)
    };
    let warn = |other: &Target| {
        format!(
            "The drivers of {} and {} describe themselves alike, so the captures cannot show which of the two ran.",
            first.name, other.name
        )
    };
    targets[1..].iter().filter(are_alike).map(warn).collect()
}

/// As JSON, with the fields that [`is_same`] reads.
pub fn print_devices() -> Result<()> {
    let text = |name: Result<&CStr, _>| name.unwrap_or_default().to_string_lossy().into_owned();
    // SAFETY: these calls are valid Vulkan. The driver's properties are asked only of a device that
    // has Vulkan 1.2.
    let devices = unsafe {
        let instance = Instance::new(vk::API_VERSION_1_2)?;
        let describe = |device| {
            let properties = instance.get_physical_device_properties(device);
            let mut driver = vk::PhysicalDeviceDriverProperties::default();
            if properties.api_version >= vk::API_VERSION_1_2 {
                instance.get_physical_device_properties2(
                    device,
                    &mut vk::PhysicalDeviceProperties2::default().push_next(&mut driver),
                );
            }
            Device {
                name: text(properties.device_name_as_c_str()),
                vendor_id: properties.vendor_id,
                device_id: properties.device_id,
                driver_name: text(driver.driver_name_as_c_str()),
                driver_info: text(driver.driver_info_as_c_str()),
                driver_version: properties.driver_version,
                ..Device::default()
            }
        };
        Vec::from_iter(instance.physical_devices()?.into_iter().map(describe))
    };
    text::print_json(&devices)
}
