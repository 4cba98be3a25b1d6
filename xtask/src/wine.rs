//! A Wine prefix with DXVK in it, which is how Proton runs a Direct3D 11 game.

use crate::debian;
use crate::shell::run;
use anyhow::Result;
use std::fs;
use std::path::Path;
use std::process::Command;

/// Debian 12 has no DXVK.
const SUITE: &str = "trixie";
pub const PACKAGES: &[&str] = &["dxvk-wine64"];
const LIBRARIES: [&str; 2] = ["d3d11", "dxgi"];

/// Leaves the prefix in `prefix` under the folder.
pub fn set_up(folder: &Path) -> Result<()> {
    let unpacked = folder.join("unpacked");
    let prefix = folder.join("prefix");
    debian::unpack(SUITE, debian::Wanted::JustThese, PACKAGES, &unpacked)?;
    make_prefix(&prefix, &LIBRARIES)?;
    for library in LIBRARIES {
        // Debian gives these Windows libraries the names of Unix ones.
        let from = unpacked.join(format!("usr/lib/dxvk/wine64/{library}.dll.so"));
        fs::copy(
            from,
            prefix.join(format!("drive_c/windows/system32/{library}.dll")),
        )?;
    }
    Ok(fs::remove_dir_all(unpacked)?)
}

/// The caller puts those libraries in, and Wine then takes them in place of its own.
pub fn make_prefix(prefix: &Path, native_libraries: &[&str]) -> Result<()> {
    let in_prefix = |program: &str| {
        let mut command = Command::new(program);
        // Without the overrides, Wine would offer to download a browser and a .NET runtime.
        command
            .env("WINEPREFIX", prefix)
            .env("WINEDEBUG", "-all")
            .env("WINEDLLOVERRIDES", "mscoree,mshtml,winemenubuilder.exe=")
            .env_remove("DISPLAY");
        command
    };
    let set = |key: &str, name: &str, value: &str| {
        run(in_prefix("wine").args([
            "reg",
            "add",
            &format!(r"HKCU\Software\Wine\{key}"),
            "/v",
            name,
            "/d",
            value,
            "/f",
        ]))
    };
    run(in_prefix("wine").args(["wineboot", "--init"]))?;
    for library in native_libraries {
        set("DllOverrides", library, "native")?;
    }
    // A crash would otherwise wait in the debugger.
    set("DllOverrides", "winedbg.exe", "")?;
    // Xvfb reports a refresh rate of 0 through these, and DXVK divides by it.
    for extension in ["UseXRandR", "UseXVidMode"] {
        set("X11 Driver", extension, "N")?;
    }
    run(in_prefix("wineserver").arg("--wait"))
}
