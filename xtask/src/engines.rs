//! Installs the two large programs of the tests: the game engine Godot, and IREE, which compiles and
//! runs neural networks.

use crate::debian::{self, Wanted};
use crate::rig::{folder, unless_present};
use crate::shell::run;
use anyhow::Result;
use std::path::PathBuf;
use std::process::Command;

/// Debian's releases have only Godot 3, which does not use Vulkan.
const GODOT_SUITE: &str = "sid";
const GODOT_PACKAGES: &[&str] = &["godot"];
/// It needs a newer C library than this system has, and so gets the loader that came with it.
const GODOT_LAUNCHER: &str = r#"#!/bin/sh
root=$(dirname "$0")/..
libraries=$root/usr/lib/x86_64-linux-gnu
exec "$libraries/ld-linux-x86-64.so.2" --library-path "$libraries:$libraries/pulseaudio:$LD_LIBRARY_PATH" \
    "$root/usr/bin/godot" --audio-driver Dummy --display-driver x11 --fixed-fps 30 "$@"
"#;
const IREE_PACKAGES: &[&str] = &["iree-base-compiler==3.14.0", "iree-base-runtime==3.14.0"];

/// Returns a folder with a `godot` that runs on this system, where Debian's package can be had.
pub fn install_godot() -> Result<Option<PathBuf>> {
    if !debian::is_this_system() || std::env::consts::ARCH != "x86_64" {
        return Ok(None);
    }
    let godot = folder().join("godot");
    unless_present(&godot, GODOT_PACKAGES, || {
        debian::unpack(
            GODOT_SUITE,
            Wanted::TreeFor("amd64"),
            GODOT_PACKAGES,
            &godot,
        )
    })?;
    let launchers = godot.join("launchers");
    std::fs::create_dir_all(&launchers)?;
    std::fs::write(launchers.join("godot"), GODOT_LAUNCHER)?;
    run(Command::new("chmod").arg("+x").arg(launchers.join("godot")))?;
    Ok(Some(launchers))
}

pub fn install() -> Result<()> {
    install_godot()?;
    let iree = folder().join("iree");
    unless_present(&iree, IREE_PACKAGES, || {
        run(Command::new("python3").args(["-m", "venv"]).arg(&iree))?;
        run(Command::new(iree.join("bin/pip"))
            .args(["install", "--quiet", "--no-compile"])
            .args(IREE_PACKAGES))
    })
}
