//! Whether the loader finds the layer, and how to mend it if not.

use crate::commands::install::Location;
use crate::launch::loading;
use crate::layer;
use crate::layer::LayerFiles;
use anyhow::Result;
use ash::vk;
use serde::Serialize;
use std::env;
use tickline_control::{ENABLE_VARIABLE, LAYER_NAME};
use tickline_shaders::Instance;

#[derive(Default, Serialize)]
pub struct Findings {
    /// `None` if there is no loader.
    version: Option<String>,
    /// Without the help of `tickline run`.
    finds_layer: bool,
    /// What is wrong, each with its cure.
    problems: Vec<String>,
}

/// Also returns the devices' names.
pub fn examine() -> Result<(Findings, Vec<String>)> {
    let mut findings = Findings::default();
    // SAFETY: this loads the system's Vulkan loader, and the calls are valid without an instance.
    let loader = unsafe {
        ash::Entry::load().map(|entry| {
            (
                entry.try_enumerate_instance_version(),
                entry.enumerate_instance_layer_properties(),
            )
        })
    };
    let Ok((version, layers)) = loader else {
        findings.problems.push(layer::NO_LOADER.into());
        return Ok((findings, Vec::new()));
    };
    let version = version?.unwrap_or(vk::API_VERSION_1_0);
    findings.version = Some(format!(
        "{}.{}.{}",
        vk::api_version_major(version),
        vk::api_version_minor(version),
        vk::api_version_patch(version)
    ));
    findings.finds_layer = layers?.iter().any(|layer| {
        layer
            .layer_name_as_c_str()
            .is_ok_and(|name| name.to_bytes() == LAYER_NAME.as_bytes())
    });

    if env::var_os(ENABLE_VARIABLE).is_some_and(|value| value != "1") {
        findings.problems.push(format!(
            "{ENABLE_VARIABLE} is set, but the loader enables the layer only if it is exactly 1."
        ));
    }
    let installed = Location::default()
        .data_folder()
        .map(|folder| LayerFiles::under(&folder));
    if let Some(files) = installed
        .ok()
        .filter(|files| files.implicit_manifest.exists())
    {
        findings
            .problems
            .extend(problem_of_installed(&files, findings.finds_layer));
    }
    let names = device_names().unwrap_or_else(|error| {
        findings
            .problems
            .push(format!("{error:#}. {}", layer::DRIVER_ADVICE));
        Vec::new()
    });
    // Without a driver no layer is loaded, and that has been said.
    if !names.is_empty() {
        findings.problems.extend(
            loading::why_it_does_not_load()
                .map(|cause| format!("The layer does not load: {cause}.")),
        );
    }
    Ok((findings, names))
}

fn problem_of_installed(files: &LayerFiles, is_found: bool) -> Option<String> {
    const ONLY_PATH: &str = "VK_IMPLICIT_LAYER_PATH";
    if !files.has_own_library() {
        Some("The installed layer is missing its library, or is of another version. Run `tickline install`.".into())
    } else if layer::forbids_libraries(&files.library) {
        Some(format!(
            "{} is on a file system that is mounted noexec. Install it elsewhere, with --prefix.",
            files.library.display()
        ))
    } else {
        (!is_found && env::var_os(ONLY_PATH).is_some())
            .then(|| format!("{ONLY_PATH} is set, so the loader does not look where the layer is installed. Unset it."))
    }
}

fn device_names() -> Result<Vec<String>> {
    // SAFETY: these calls are valid Vulkan.
    unsafe {
        let instance = Instance::new(vk::API_VERSION_1_0)?;
        let name = |device| {
            Ok(instance
                .get_physical_device_properties(device)
                .device_name_as_c_str()?
                .to_string_lossy()
                .into())
        };
        instance.physical_devices()?.into_iter().map(name).collect()
    }
}

impl Findings {
    pub fn lines(&self) -> Vec<(&str, String)> {
        let mut lines = Vec::new();
        if let Some(version) = &self.version {
            let layer = match self.finds_layer {
                true => format!("found, so {ENABLE_VARIABLE}=1 enables it"),
                false => format!(
                    "not found. `tickline run` brings its own; for {ENABLE_VARIABLE}=1 alone, run `tickline install`"
                ),
            };
            lines.extend([("Version", version.clone()), ("Installed layer", layer)]);
        }
        lines.extend(
            self.problems
                .iter()
                .map(|problem| ("Problem", problem.clone())),
        );
        lines
    }
}
