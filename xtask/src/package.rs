//! The `.deb`, the tarball, and the kit for a machine with a real GPU.

use crate::shell::{cargo, output_of, root, run, target};
use anyhow::{Context, Result};
use serde_json::Value;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use tickline_control::LIBRARY_NAME;

const VERSION: &str = env!("CARGO_PKG_VERSION");
const DESCRIPTION: &str = "Vulkan profiler for programs that you cannot change
 Tickline times each draw and dispatch on the GPU, with pipeline statistics,
 on the CPU's clock. It then says why a frame was slow, or what a new driver
 made slower.";

fn fresh_folder(name: &str) -> Result<PathBuf> {
    let folder = target().join(name);
    let _ = fs::remove_dir_all(&folder);
    Ok(fs::create_dir_all(&folder).map(|()| folder)?)
}

fn put(to: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    fs::create_dir_all(to.parent().context("a file lies in a folder")?)?;
    Ok(fs::write(to, contents)?)
}

/// Returns the folder that holds both.
pub fn build() -> Result<PathBuf> {
    run(cargo().args(["build", "--locked", "--release", "--package", "tickline"]))?;
    let (packages, stage) = (fresh_folder("packages")?, fresh_folder("stage")?);
    let name = format!("tickline-{VERSION}-linux-{}", std::env::consts::ARCH);
    lay_out(&stage.join(&name))?;
    let mut tar = Command::new("tar");
    tar.args([
        "--create",
        "--gzip",
        "--sort=name",
        "--owner=0",
        "--group=0",
        "--file",
    ]);
    run(tar
        .arg(packages.join(format!("{name}.tar.gz")))
        .arg(&name)
        .current_dir(&stage))?;

    fs::rename(stage.join(&name), stage.join("usr"))?;
    let architecture =
        output_of("dpkg", &["--print-architecture"]).context("the .deb needs dpkg")?;
    let libc = output_of("getconf", &["GNU_LIBC_VERSION"]).context("the .deb needs glibc")?;
    let control = format!(
        "Package: tickline\nVersion: {VERSION}\nArchitecture: {}\nMaintainer: The Tickline project\n\
         Depends: libc6 (>= {}), libgcc-s1, libstdc++6, libvulkan1\nSection: devel\nPriority: optional\nDescription: {DESCRIPTION}\n",
        architecture.trim(),
        libc.trim().trim_start_matches("glibc "),
    );
    put(&stage.join("DEBIAN/control"), control)?;
    run(Command::new("chmod")
        .args(["--recursive", "u=rwX,go=rX"])
        .arg(&stage))?;
    run(Command::new("dpkg-deb")
        .args(["--root-owner-group", "-Zgzip", "--build"])
        .arg(&stage)
        .arg(&packages))?;
    Ok(packages)
}

/// Nothing in it names the prefix, so it can be moved anywhere.
fn lay_out(prefix: &Path) -> Result<()> {
    let (tool, share) = (prefix.join("bin/tickline"), prefix.join("share"));
    fs::create_dir_all(prefix.join("bin"))?;
    run(Command::new("strip")
        .arg(target().join("release/tickline"))
        .arg("-o")
        .arg(&tool))?;
    run(Command::new(&tool).arg("manuals").arg(&share))?;
    run(Command::new("gzip")
        .args(["--recursive", "--best", "--no-name"])
        .arg(share.join("man")))?;

    // This gives the very layer that the tool carries. In a package, a library belongs under `lib`.
    run(Command::new(&tool)
        .args(["install", "--prefix"])
        .arg(prefix)
        .stdout(std::process::Stdio::null()))?;
    put(
        &prefix.join("lib/tickline").join(LIBRARY_NAME),
        fs::read(share.join("tickline").join(LIBRARY_NAME))?,
    )?;
    fs::remove_dir_all(share.join("tickline"))?;
    for kind in ["implicit", "explicit"] {
        let path = share.join(format!("vulkan/{kind}_layer.d/VkLayer_tickline.json"));
        let mut manifest: Value = serde_json::from_slice(&fs::read(&path)?)?;
        manifest["layer"]["library_path"] = format!("../../../lib/tickline/{LIBRARY_NAME}").into();
        put(&path, format!("{manifest:#}\n"))?;
    }
    put(
        &prefix.join("include/tickline.h"),
        fs::read(root().join("control/include/tickline.h"))?,
    )?;
    put(
        &share.join("doc/tickline/README.md"),
        fs::read(root().join("README.md"))?,
    )?;
    run(Command::new("cp")
        .arg("--recursive")
        .arg(root().join("docs"))
        .arg(share.join("doc/tickline")))
}

/// Returns the folder. It needs neither Rust nor the sources where it is run.
pub fn kit() -> Result<PathBuf> {
    let programs = ["tickline", "tickline-workload", "tickline-benchmark"];
    let packages = ["tickline", "tickline-workloads", "tickline-benchmarks"]
        .map(|package| ["--package", package]);
    run(cargo()
        .args(["build", "--locked", "--release"])
        .args(packages.concat()))?;
    let mut build_tests = cargo();
    build_tests.args([
        "test",
        "--locked",
        "--release",
        "--package",
        "tickline-tests",
        "--test=end_to_end",
        "--no-run",
        "--message-format=json",
    ]);
    let messages = build_tests
        .stderr(std::process::Stdio::inherit())
        .output()?
        .stdout;
    let mut messages = serde_json::Deserializer::from_slice(&messages)
        .into_iter::<Value>()
        .flatten();
    let tests = messages.find_map(|message| message["executable"].as_str().map(PathBuf::from));

    let kit = fresh_folder("kit")?;
    fs::create_dir(kit.join("tests"))?;
    let sources = programs.map(|program| (target().join("release").join(program), program));
    for (source, name) in sources.into_iter().chain([(
        tests.context("the tests did not build")?,
        "tests/end_to_end",
    )]) {
        run(Command::new("strip")
            .arg(source)
            .arg("-o")
            .arg(kit.join(name)))?;
    }
    Ok(kit)
}
