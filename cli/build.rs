//! Builds the layer, so that the tool can carry it: `cargo install` installs programs only.

use std::env;
use std::path::PathBuf;
use std::process::Command;

fn main() {
    let variable = |name: &str| env::var(name).unwrap_or_else(|_| panic!("Cargo sets {name}"));
    let root = PathBuf::from(variable("CARGO_MANIFEST_DIR")).join("..");
    let (target, out) = (variable("TARGET"), PathBuf::from(variable("OUT_DIR")));
    for input in [
        "layer",
        "capture/src",
        "capture/Cargo.toml",
        "control/src",
        "control/Cargo.toml",
        "spirv",
        "Cargo.toml",
        "Cargo.lock",
    ] {
        println!("cargo::rerun-if-changed={}", root.join(input).display());
    }

    // The outer build holds the lock on its own folder. This one lies beside its profiles, which
    // all share it.
    let folder = out.ancestors().nth(4).unwrap_or(&out).join("embedded");
    let status = Command::new(variable("CARGO"))
        .args([
            "build",
            "--locked",
            "--package",
            "tickline-layer",
            "--profile",
            "layer",
            "--target",
            &target,
            "--target-dir",
        ])
        .arg(&folder)
        .current_dir(&root)
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .status()
        .expect("Cargo can be run");
    assert!(status.success(), "the layer did not build");
    let library = folder.join(target).join("layer/libVkLayer_tickline.so");
    std::fs::copy(library, out.join("layer")).expect("the layer was built");
}
