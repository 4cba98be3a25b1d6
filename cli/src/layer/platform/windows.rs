//! How the Vulkan loader comes to find the layer on Windows.

use crate::layer::files::LayerFiles;
use anyhow::{Context, Result};
use std::env;
use std::ffi::OsString;
use std::io::Read;
use std::os::windows::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use tickline_control::LAYER_NAME;
use tickline_control::platform::system::{token_information, wide};
use windows_registry::{CURRENT_USER, Key, LOCAL_MACHINE};
use windows_sys::Win32::Security::TokenElevation;
use windows_sys::Win32::Storage::FileSystem::GetShortPathNameW;

pub const NO_LOADER: &str = "vulkan-1.dll cannot be loaded. It comes with your GPU's driver.";
pub const DRIVER_ADVICE: &str = "Install the newest driver for your GPU.";
/// Only the newest loaders have a variable for implicit layers.
pub const RUN_NEEDS_EXPLICIT_MANIFEST: bool = true;

const VULKAN_KEY: &str = r"SOFTWARE\Khronos\Vulkan";

/// Makes the loader take the layer under `folder`, above those that the user has named.
pub fn enable_layer(command: &mut Command, folder: &Path) -> Result<()> {
    let manifest = for_the_loader(&LayerFiles::under(folder).explicit_manifest);
    // Where the first is set, the loader ignores the second.
    let path = if env::var_os("VK_LAYER_PATH").is_some() {
        "VK_LAYER_PATH"
    } else {
        "VK_ADD_LAYER_PATH"
    };
    for (variable, first) in [(path, manifest), ("VK_INSTANCE_LAYERS", LAYER_NAME.into())] {
        let rest = env::var_os(variable).filter(|rest| !rest.is_empty());
        let all = [first.into_os_string()].into_iter().chain(rest);
        command.env(variable, Vec::from_iter(all).join(";".as_ref()));
    }
    Ok(())
}

/// The loader reads some paths in the system's code page, so a folder in another script goes by its
/// short name, where the volume has those. The file's own name must keep its ending.
fn for_the_loader(manifest: &Path) -> PathBuf {
    let (Some(folder), Some(name)) = (manifest.parent(), manifest.file_name()) else {
        return manifest.into();
    };
    let mut short = vec![0; 1024];
    // SAFETY: the path ends in a zero, and the buffer has the length that is given.
    let length = unsafe {
        GetShortPathNameW(
            wide(folder).as_ptr(),
            short.as_mut_ptr(),
            short.len() as u32,
        )
    };
    match short.get(..length as usize) {
        Some(short @ [_, ..]) if !folder.as_os_str().is_ascii() => {
            PathBuf::from(OsString::from_wide(short)).join(name)
        }
        _ => manifest.into(),
    }
}

/// Returns the folder that `install` takes without `--prefix`. Elevated programs load the machine's
/// layer, so that lies where only administrators can write.
pub fn data_folder(is_for_machine: bool) -> Option<PathBuf> {
    let base = if is_for_machine {
        env::var_os("ProgramFiles").map(PathBuf::from)
    } else {
        dirs::data_local_dir()
    };
    Some(base?.join("Tickline").join("share"))
}

/// Calls `change` with the key of each kind of layer, and the name that this layer has there.
fn change_registry(
    data_folder: &Path,
    is_for_machine: bool,
    change: impl Fn(&Key, &str) -> windows_registry::Result<()>,
) -> Result<()> {
    let root = if is_for_machine {
        LOCAL_MACHINE
    } else {
        CURRENT_USER
    };
    let files = LayerFiles::under(data_folder);
    for (kind, manifest) in [
        ("Implicit", files.implicit_manifest),
        ("Explicit", files.explicit_manifest),
    ] {
        let name = format!(r"{VULKAN_KEY}\{kind}Layers");
        let changed = root
            .create(&name)
            .and_then(|key| change(&key, &for_the_loader(&manifest).to_string_lossy()));
        let need = if is_for_machine {
            ", which needs an elevated terminal"
        } else {
            ""
        };
        changed.with_context(|| format!("cannot change the registry's {name}{need}"))?;
    }
    Ok(())
}

/// Returns what the user still has to know, if anything.
pub fn register_layer(data_folder: &Path, is_for_machine: bool) -> Result<Option<String>> {
    change_registry(data_folder, is_for_machine, |key, name| {
        key.set_u32(name, 0)
    })?;
    Ok((!is_for_machine).then(|| {
        "An elevated program does not find it there, and needs `tickline install --machine`.".into()
    }))
}

/// This comes before the files are removed, since their short names go with them.
pub fn unregister_layer(data_folder: &Path, is_for_machine: bool) -> Result<()> {
    change_registry(data_folder, is_for_machine, |key, name| {
        key.get_type(name)
            .map_or(Ok(()), |_| key.remove_value(name))
    })
}

/// Returns the paths at which the loader looks for its file of settings, in its order.
pub fn loader_settings_paths() -> impl Iterator<Item = PathBuf> {
    let paths = |root: &Key| {
        Some(Vec::from_iter(
            root.open(format!(r"{VULKAN_KEY}\LoaderSettings"))
                .ok()?
                .values()
                .ok()?
                .map(|(name, _)| PathBuf::from(name)),
        ))
    };
    [CURRENT_USER, LOCAL_MACHINE]
        .into_iter()
        .filter_map(paths)
        .flatten()
}

pub fn forbids_libraries(_: &Path) -> bool {
    false
}

/// Says why the loader would ignore this process's variables, and so those of its children.
pub fn obstacle_in_process() -> Option<&'static str> {
    token_information(TokenElevation).is_ok_and(|elevation| elevation[0] != 0).then_some(
        "this terminal is elevated, and the loader then ignores the variables that lead it to the layer. \
         Use an ordinary terminal, or run `tickline install --machine` first",
    )
}

/// Says why that executable cannot have the layer, if the file itself shows it.
pub fn obstacle_in_executable(path: &Path) -> Option<String> {
    const HEADER_OFFSET_AT: usize = 0x3c;
    const FOR_32_BIT_X86: &[u8] = b"PE\0\0\x4c\x01";
    let mut start = Vec::new();
    std::fs::File::open(path)
        .ok()?
        .take(4096)
        .read_to_end(&mut start)
        .ok()?;
    let header = u32::from_le_bytes(*start.get(HEADER_OFFSET_AT..)?.first_chunk()?) as usize;
    let advice = advice_on_32_bits().filter(|_| {
        start
            .get(header..)
            .is_some_and(|it| it.starts_with(FOR_32_BIT_X86))
    });
    Some(format!("is 32-bit. {}", advice?))
}

pub fn advice_on_32_bits() -> Option<&'static str> {
    Some("Tickline has no 32-bit layer for Windows yet")
}
