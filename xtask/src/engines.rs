//! Installs the two large programs of the tests: the game engine Godot, and IREE, which compiles and
//! runs neural networks.

use crate::debian::{self, Wanted};
use crate::rig::{folder, unless_present};
use crate::shell::run;
use anyhow::Result;
use std::process::Command;

/// Debian's releases have only Godot 3, which does not use Vulkan.
const GODOT_SUITE: &str = "sid";
const GODOT_PACKAGES: &[&str] = &["godot"];
const IREE_PACKAGES: &[&str] = &["iree-base-compiler==3.14.0", "iree-base-runtime==3.14.0"];

pub fn install() -> Result<()> {
    if debian::is_this_system() && std::env::consts::ARCH == "x86_64" {
        let godot = folder().join("godot");
        unless_present(&godot, GODOT_PACKAGES, || {
            debian::unpack(
                GODOT_SUITE,
                Wanted::TreeFor("amd64"),
                GODOT_PACKAGES,
                &godot,
            )
        })?;
    }
    let iree = folder().join("iree");
    unless_present(&iree, IREE_PACKAGES, || {
        run(Command::new("python3").args(["-m", "venv"]).arg(&iree))?;
        run(Command::new(iree.join("bin/pip"))
            .args(["install", "--quiet", "--no-compile"])
            .args(IREE_PACKAGES))
    })
}
