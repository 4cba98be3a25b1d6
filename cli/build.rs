//! Builds the layer, so that the tool can carry it: `cargo install` installs programs only.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

const TARGET_32: &str = "i686-unknown-linux-gnu";
/// With any value, this leaves the 32-bit layer out, which halves the wait after a change to the
/// layer.
const WITHOUT_32: &str = "TICKLINE_BUILD_WITHOUT_32_BIT";
/// This names a layer that is built already, to be carried in place of a new one.
const PREBUILT: &str = "TICKLINE_BUILD_LAYER";
const FLAGS_32: &str = "CARGO_TARGET_I686_UNKNOWN_LINUX_GNU_RUSTFLAGS";

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_else(|_| panic!("Cargo sets {name}"))
}

fn root() -> PathBuf {
    PathBuf::from(variable("CARGO_MANIFEST_DIR")).join("..")
}

fn main() {
    let target = variable("TARGET");
    let out = PathBuf::from(variable("OUT_DIR"));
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
        println!("cargo::rerun-if-changed={}", root().join(input).display());
    }
    println!("cargo::rerun-if-env-changed={PREBUILT}");
    let layer = match env::var_os(PREBUILT) {
        Some(path) => std::fs::read(path).expect("the prebuilt layer can be read"),
        None => build_layer(&target, &out).expect("the layer builds"),
    };
    std::fs::write(out.join("layer"), layer).expect("Cargo's folder can be written");

    println!("cargo::rerun-if-env-changed={WITHOUT_32}");
    let wants_32 = target == "x86_64-unknown-linux-gnu" && env::var_os(WITHOUT_32).is_none();
    let layer_32 = (wants_32 && has_target_32()).then(|| build_layer(TARGET_32, &out));
    if layer_32 == Some(None) {
        println!(
            "cargo::warning=The 32-bit layer did not build, and is left out. It needs gcc-multilib."
        );
    }
    std::fs::write(out.join("layer_32"), layer_32.flatten().unwrap_or_default())
        .expect("Cargo's folder can be written");
}

fn has_target_32() -> bool {
    for name in [FLAGS_32, "CARGO_TARGET_I686_UNKNOWN_LINUX_GNU_LINKER"] {
        println!("cargo::rerun-if-env-changed={name}");
    }
    // The flags may name another sysroot.
    let flags = env::var(FLAGS_32).unwrap_or_default();
    let mut rustc = Command::new(variable("RUSTC"));
    rustc
        .args(["--print", "target-libdir", "--target", TARGET_32])
        .args(flags.split_whitespace());
    rustc
        .output()
        .is_ok_and(|output| Path::new(String::from_utf8_lossy(&output.stdout).trim()).is_dir())
}

fn build_layer(target: &str, out: &Path) -> Option<Vec<u8>> {
    // The outer build holds the lock on its own folder. This one lies beside its profiles, which
    // all share it.
    let is_cross = out
        .ancestors()
        .nth(4)
        .is_some_and(|folder| folder.ends_with(variable("TARGET")));
    let folder = out
        .ancestors()
        .nth(4 + usize::from(is_cross))
        .unwrap_or(out)
        .join("embedded");
    let is_quick = variable("PROFILE") == "debug" && target != variable("HOST");
    let profile = if is_quick { "quick-layer" } else { "layer" };
    let mut cargo = Command::new(variable("CARGO"));
    cargo
        .args([
            "build",
            "--locked",
            "--package",
            "tickline-layer",
            "--profile",
            profile,
        ])
        .args(["--target", target, "--target-dir"])
        .arg(&folder)
        .current_dir(root());
    let is_second_layer = target != variable("TARGET");
    if !is_quick || is_second_layer {
        // Where the tests compile with Clippy, it lints a quick layer on the way. It must not change
        // the code of one that ships, and a failure of the second layer would go unseen.
        cargo.env_remove("RUSTC_WORKSPACE_WRAPPER");
    }
    if is_second_layer {
        // These are the outer target's, and would win over the flags of this one.
        cargo.env_remove("CARGO_ENCODED_RUSTFLAGS");
    }
    cargo.status().ok().filter(|status| status.success())?;
    let name = if target.contains("windows") {
        "VkLayer_tickline.dll"
    } else {
        "libVkLayer_tickline.so"
    };
    std::fs::read(folder.join(target).join(profile).join(name)).ok()
}
