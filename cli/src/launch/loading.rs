//! Finds out why the loader does not load the layer, by trying it in a process of the tool's own.

use super::{Launch, bypass};
use crate::layer;
use anyhow::Result;
use serde_json::Value;
use std::env;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use tickline_control::journal::Milestone;
use tickline_control::{DISABLE_VARIABLE, LAYER_NAME, LIBRARY_NAME};

const FILTER_VARIABLE: &str = "VK_LOADER_LAYERS_DISABLE";

/// What became of a process that only makes an instance.
struct Trial {
    has_loaded: bool,
    has_failed: bool,
    errors: String,
}

fn try_loading(without_variable: Option<&str>) -> Result<Trial> {
    let mut launch = Launch::new(env::current_exe()?.as_os_str())?;
    if let Some(variable) = without_variable {
        launch.command.env_remove(variable);
    }
    let output = launch
        .command
        .arg("devices")
        .env("VK_LOADER_DEBUG", "error")
        .output()?;
    Ok(Trial {
        has_loaded: launch
            .journal
            .entries()
            .iter()
            .any(|it| it.milestone != Milestone::InstanceFailed),
        has_failed: !output.status.success(),
        errors: String::from_utf8_lossy(&output.stderr).into(),
    })
}

/// Returns `None` if it does load here.
pub fn why_it_does_not_load() -> Option<String> {
    if env::var_os(DISABLE_VARIABLE).is_some() {
        return Some(format!(
            "{DISABLE_VARIABLE} is set, which keeps the layer from loading. Unset it"
        ));
    }
    let trial = match try_loading(None) {
        Ok(trial) if trial.has_loaded => return None,
        Ok(trial) => trial,
        Err(error) => return Some(format!("{error:#}")),
    };
    let loads_without_filter =
        || try_loading(Some(FILTER_VARIABLE)).is_ok_and(|trial| trial.has_loaded);
    Some(
        if env::var_os(FILTER_VARIABLE).is_some() && loads_without_filter() {
            format!("{FILTER_VARIABLE} is set, and the layer loads only without it. Unset it")
        } else if let Some(path) = settings_that_shut_out(None) {
            advice_on_settings(&path, "the loader's layers")
        } else if let Some(line) = trial
            .errors
            .lines()
            .find(|line| line.contains(LIBRARY_NAME))
        {
            format!(
                "the loader cannot load the layer, and says: {}",
                line.trim()
            )
        } else if trial.has_failed {
            let last = trial.errors.lines().last().unwrap_or_default();
            format!(
                "no Vulkan program can start in this environment: {}",
                last.trim_start_matches("tickline: ")
            )
        } else if let Some(obstacle) = layer::obstacle_in_process() {
            obstacle.into()
        } else {
            "the loader passes over the layer, for a cause that Tickline could not find. VK_LOADER_DEBUG=layer makes it say why".into()
        },
    )
}

/// This is for a launch in which no process reached the layer.
pub fn why_program_did_not_load_it(program: &OsStr, has_failed: bool) -> String {
    if let Ok(path) = which::which(program).map(|path| path.canonicalize().unwrap_or(path)) {
        if let Some(obstacle) = layer::obstacle_in_executable(&path) {
            return format!("{} {obstacle}", path.display());
        }
        if let Some(settings) = settings_that_shut_out(Some(&path)) {
            return advice_on_settings(&settings, "this program's layers");
        }
    }
    why_it_does_not_load().unwrap_or_else(|| {
        let word_size = layer::advice_on_32_bits().map(|advice| format!(". It may also have started a 32-bit program. {advice}"));
        let causes = if has_failed {
            "So the program ended before it made one, or its vkCreateInstance failed for want of a driver, in which case the \
             loader loads no layer. A script around it may set VK_DRIVER_FILES, and a sandbox may hide the driver or this \
             launch's files. VK_LOADER_DEBUG=error,layer shows which"
        } else {
            "So the program may not use Vulkan, or it found no driver, or it runs where this launch's variables and files do not \
             reach. VK_LOADER_DEBUG=error,layer shows which"
        };
        let bypass = bypass::advice().map(|advice| format!(". It may also have opened the driver itself. {advice}"));
        format!(
            "no process made a Vulkan instance under the layer, although the layer does load here. {causes}{}{}",
            bypass.unwrap_or_default(),
            word_size.unwrap_or_default()
        )
    })
}

fn advice_on_settings(path: &Path, subject: &str) -> String {
    format!(
        "{} chooses {subject}, and Tickline is not among them. Close Vulkan Configurator, which writes that file, or remove it",
        path.display()
    )
}

/// Returns the loader's file of settings, if its entry for that executable, or else for all, leaves
/// the layer out.
fn settings_that_shut_out(executable: Option<&Path>) -> Option<PathBuf> {
    let path = layer::loader_settings_paths().find(|path| path.exists())?;
    let file: Value = serde_json::from_slice(&std::fs::read(&path).ok()?).ok()?;
    let mut entries = file["settings_array"]
        .as_array()
        .into_iter()
        .flatten()
        .chain(file.get("settings"));
    let entry = entries.find(|entry| match (entry["app_keys"].as_array(), executable) {
        (Some(keys), Some(executable)) => keys
            .iter()
            .any(|key| key.as_str().map(Path::new) == Some(executable)),
        (keys, executable) => keys.is_none() && executable.is_none(),
    })?;
    let layers = entry["layers"].as_array()?;
    let is_let_in = match layers.iter().find(|layer| layer["name"] == LAYER_NAME) {
        Some(own) => own["control"] != "off",
        None => layers
            .iter()
            .any(|layer| layer["control"] == "unordered_layer_location"),
    };
    (!is_let_in).then_some(path)
}
