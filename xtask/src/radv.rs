//! RADV, Mesa's driver for AMD GPUs, on a machine that has none. `validation/radeon` stands in for
//! the GPU.

use crate::debian;
use crate::shell::{cargo, run, target};
use anyhow::Result;
use std::path::{Path, PathBuf};
use std::process::Command;

/// Debian 12's own Mesa has no shim for amdgpu.
const SUITE: &str = "bookworm-backports";
pub const PACKAGES: &[&str] = &[
    "mesa-drm-shim",
    "mesa-vulkan-drivers",
    "libdrm2",
    "libdrm-amdgpu1",
];
/// The unpacked Mesa needs the same system libraries as Debian's own.
const SYSTEM_PACKAGES: &[&str] = &["libvulkan1", "mesa-vulkan-drivers"];

/// The rest of that Mesa would replace the system's lavapipe wherever the folder is on the library
/// path.
const LIBRARIES: &[&str] = &[
    "libvulkan_radeon.so",
    "libamdgpu_noop_drm_shim.so",
    "libdrm.so.2",
    "libdrm_amdgpu.so.1",
];

/// Leaves the libraries in `lib` under the folder, and the driver's manifest beside that.
pub fn unpack(folder: &Path) -> Result<()> {
    debian::install(SYSTEM_PACKAGES)?;
    let unpacked = folder.join("unpacked");
    debian::unpack(SUITE, debian::Wanted::JustThese, PACKAGES, &unpacked)?;
    std::fs::create_dir(folder.join("lib"))?;
    let libraries = unpacked.join(format!("usr/lib/{}-linux-gnu", std::env::consts::ARCH));
    for name in LIBRARIES {
        std::fs::copy(libraries.join(name), folder.join("lib").join(name))?;
    }
    std::fs::copy(
        unpacked.join("usr/share/vulkan/icd.d/radeon_icd.json"),
        folder.join("radeon_icd.json"),
    )?;
    Ok(std::fs::remove_dir_all(unpacked)?)
}

/// Makes the command find RADV on that chip, and no other driver. `folder` is where it was
/// unpacked.
pub fn select(command: &mut Command, folder: &Path, chip: &str) -> Result<()> {
    run(cargo().args(["build", "--release", "--package", "tickline-radeon"]))?;
    let preloaded: [PathBuf; 2] = [
        target().join("release/libtickline_radeon.so"),
        folder.join("lib/libamdgpu_noop_drm_shim.so"),
    ];
    command
        .env("LD_PRELOAD", std::env::join_paths(preloaded)?)
        .env("LD_LIBRARY_PATH", folder.join("lib"))
        .env("VK_DRIVER_FILES", folder.join("radeon_icd.json"))
        .env("AMDGPU_GPU_ID", chip)
        // With no GPU there is nothing that a window could be shown from.
        .env("MESA_VK_WSI_HEADLESS_SWAPCHAIN", "1")
        .env("MESA_VK_WSI_DEBUG", "sw");
    Ok(())
}
