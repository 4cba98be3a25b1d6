//! How the Vulkan loader comes to find the layer on Linux.

use crate::layer::files::{self, LayerFiles};
use anyhow::{Context, Result};
use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;
use tickline_control::ENABLE_VARIABLE;

pub const NO_LOADER: &str =
    "libvulkan.so.1 cannot be loaded. Install the Vulkan loader (on Debian: libvulkan1).";
pub const DRIVER_ADVICE: &str =
    "Install your GPU's Vulkan driver (on Debian: mesa-vulkan-drivers).";
/// `run` enables the implicit layer. A second manifest would only get it a warning.
pub const RUN_NEEDS_EXPLICIT_MANIFEST: bool = false;

fn folders(variable: &str, default: &str) -> Vec<PathBuf> {
    env::split_paths(
        &env::var_os(variable)
            .filter(|list| !list.is_empty())
            .unwrap_or(default.into()),
    )
    .collect()
}

/// Makes the loader find the implicit layer under `folder`, and prefer it to an installed one. Old
/// loaders have no variable for that, so it goes on the XDG paths.
pub fn enable_layer(command: &mut Command, folder: &Path) -> Result<()> {
    command.env(ENABLE_VARIABLE, "1");
    let with_first = |first: PathBuf, rest: Vec<PathBuf>| {
        env::join_paths([first].into_iter().chain(rest))
            .with_context(|| format!("{} has a colon in it: set XDG_CACHE_HOME", folder.display()))
    };
    command.env(
        "XDG_CONFIG_DIRS",
        with_first(folder.into(), folders("XDG_CONFIG_DIRS", "/etc/xdg"))?,
    );
    // Of two layers with one name, new loaders take the first that they find and old ones the last.
    // The path is spelt differently there, or the loader would drop it as a repeat.
    if data_folders()
        .chain(dirs::data_dir())
        .any(|data| LayerFiles::under(&data).implicit_manifest.exists())
    {
        command.env(
            "XDG_DATA_DIRS",
            env::join_paths(data_folders().chain([folder.join("tickline/..")]))?,
        );
    }
    // Where this is set, newer loaders search nothing else.
    if let Some(only) = env::var_os("VK_IMPLICIT_LAYER_PATH") {
        command.env(
            "VK_IMPLICIT_LAYER_PATH",
            with_first(
                folder.join("vulkan/implicit_layer.d"),
                env::split_paths(&only).collect(),
            )?,
        );
    }
    Ok(())
}

fn data_folders() -> impl Iterator<Item = PathBuf> {
    folders("XDG_DATA_DIRS", "/usr/local/share:/usr/share").into_iter()
}

/// Returns the folder that `install` takes without `--prefix`.
pub fn data_folder(is_for_machine: bool) -> Option<PathBuf> {
    if is_for_machine {
        Some("/usr/local/share".into())
    } else {
        dirs::data_dir()
    }
}

/// The loader finds manifests by their folder alone. Returns what the user still has to do, if
/// anything.
pub fn register_layer(data_folder: &Path, _is_for_machine: bool) -> Result<Option<String>> {
    let is_searched = data_folders()
        .chain(dirs::data_dir())
        .any(|searched| searched == data_folder);
    Ok((!is_searched).then(|| {
        format!(
            "The loader does not search there by itself: add {} to XDG_DATA_DIRS.",
            data_folder.display()
        )
    }))
}

pub fn unregister_layer(_: &Path, _is_for_machine: bool) -> Result<()> {
    Ok(())
}

/// Says why the loader would ignore this process's variables. No such process can run the tool
/// here.
pub fn obstacle_in_process() -> Option<&'static str> {
    None
}

/// Returns the paths at which the loader looks for its file of settings, in its order.
pub fn loader_settings_paths() -> impl Iterator<Item = PathBuf> {
    let own = dirs::config_dir().into_iter().chain(dirs::data_dir());
    let all = own
        .chain(folders("XDG_CONFIG_DIRS", "/etc/xdg"))
        .chain(["/etc".into()])
        .chain(data_folders());
    all.map(|folder| folder.join("vulkan/loader_settings.d/vk_loader_settings.json"))
}

/// No library can be loaded from a file system that is mounted `noexec`.
pub fn forbids_libraries(folder: &Path) -> bool {
    rustix::fs::statvfs(folder)
        .is_ok_and(|mount| mount.f_flag.contains(rustix::fs::StatVfsMountFlags::NOEXEC))
}

/// Says why that executable cannot have the layer, if the file itself shows it.
pub fn obstacle_in_executable(path: &Path) -> Option<String> {
    use std::io::Read;
    use std::os::unix::fs::MetadataExt;
    const SET_USER_ID: u32 = 0o4000;
    let metadata = path.metadata().ok()?;
    let mut start = [0; 5];
    if metadata.mode() & SET_USER_ID != 0 && metadata.uid() != rustix::process::getuid().as_raw() {
        return Some(
            "is set-user-ID, so the loader ignores the variables that lead it to the layer".into(),
        );
    }
    std::fs::File::open(path)
        .ok()?
        .read_exact(&mut start)
        .ok()?;
    let is_served = usize::BITS == 32 || files::has_32_bit_layer();
    (start == *b"\x7fELF\x01" && !is_served)
        .then(|| format!("is 32-bit. {}", advice_on_32_bits().unwrap_or_default()))
}

/// Returns `None` if this build serves 32-bit programs.
pub fn advice_on_32_bits() -> Option<&'static str> {
    match cfg!(target_arch = "x86_64") {
        _ if usize::BITS == 32 || files::has_32_bit_layer() => None,
        true => Some(
            "This build of Tickline has no 32-bit layer. The x86-64 packages have one, and so does `cargo install` after \
             `rustup target add i686-unknown-linux-gnu`, with gcc-multilib installed",
        ),
        false => Some("Tickline has no 32-bit layer for this processor"),
    }
}
