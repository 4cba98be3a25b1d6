//! The `.deb`, the tarballs, the zip for Windows, and the kit for a machine with a real GPU.

use crate::shell::{cargo, output_of, root, run, target};
use crate::targets::{self, ARM, LINUX_32, Profile, WINDOWS};
use anyhow::{Context, Result};
use serde_json::Value;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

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

/// Returns the folder that holds them. With the test profile, this machine's tool has been built
/// already.
pub fn build(profile: Profile, is_for_all_targets: bool) -> Result<PathBuf> {
    if targets::can_be_built_here() {
        LINUX_32.prepare()?;
    }
    if let Profile::Release = profile {
        run(cargo().args(["build", "--locked", "--release", "--package", "tickline"]))?;
    }
    let packages = fresh_folder("packages")?;
    let own = profile.folder_under(&target()).join("tickline");
    let stage = pack_for_linux(
        &format!("linux-{}", std::env::consts::ARCH),
        &own,
        None,
        &packages,
    )?;
    pack_for_debian(&stage, &packages)?;
    if is_for_all_targets {
        [ARM, WINDOWS]
            .into_iter()
            .try_for_each(targets::Target::prepare)?;
        pack_for_linux(
            ARM.platform,
            &ARM.build(profile)?.join("tickline"),
            Some("aarch64"),
            &packages,
        )?;
        pack_for_windows(&WINDOWS.build(profile)?.join("tickline.exe"), &packages)?;
    }
    Ok(packages)
}

/// Returns the folder that was packed.
fn pack_for_linux(
    platform: &str,
    tool: &Path,
    foreign_processor: Option<&str>,
    packages: &Path,
) -> Result<PathBuf> {
    let stage = fresh_folder("stage")?;
    let name = format!("tickline-{VERSION}-{platform}");
    lay_out(&stage.join(&name), tool, foreign_processor)?;
    run(Command::new("tar")
        .args([
            "--create",
            "--gzip",
            "--sort=name",
            "--owner=0",
            "--group=0",
            "--file",
        ])
        .arg(packages.join(format!("{name}.tar.gz")))
        .arg(&name)
        .current_dir(&stage))?;
    Ok(stage.join(name))
}

/// The layer's DLL is inside the tool, and `tickline install` puts it where the loader finds it.
fn pack_for_windows(tool: &Path, packages: &Path) -> Result<()> {
    let stage = fresh_folder("stage")?;
    let name = format!("tickline-{VERSION}-{}", WINDOWS.platform);
    let folder = stage.join(&name);
    add_header_and_manual(&folder, &folder)?;
    run(Command::new("x86_64-w64-mingw32-strip")
        .arg(tool)
        .arg("-o")
        .arg(folder.join("tickline.exe")))?;
    run(Command::new("zip")
        .args(["--quiet", "--recurse-paths"])
        .arg(packages.join(format!("{name}.zip")))
        .arg(&name)
        .current_dir(&stage))
}

fn pack_for_debian(prefix: &Path, packages: &Path) -> Result<()> {
    let stage = prefix.parent().context("the prefix lies in the stage")?;
    fs::rename(prefix, stage.join("usr"))?;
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
        .arg(stage))?;
    run(Command::new("dpkg-deb")
        .args(["--root-owner-group", "-Zgzip", "--build"])
        .arg(stage)
        .arg(packages))
}

/// Nothing in it names the prefix, so it can be moved anywhere.
fn lay_out(prefix: &Path, built_tool: &Path, foreign_processor: Option<&str>) -> Result<()> {
    let tool = prefix.join("bin/tickline");
    let share = prefix.join("share");
    let strip = foreign_processor.map_or("strip".into(), |it| format!("{it}-linux-gnu-strip"));
    let run_tool = |arguments: &[&str], folder: &Path| {
        let mut command = Command::new(&tool);
        if let Some(processor) = foreign_processor {
            command = Command::new(format!("qemu-{processor}"));
            command
                .arg("-L")
                .arg(format!("/usr/{processor}-linux-gnu"))
                .arg(&tool);
        }
        run(command
            .args(arguments)
            .arg(folder)
            .stdout(std::process::Stdio::null()))
    };
    fs::create_dir_all(prefix.join("bin"))?;
    run(Command::new(strip).arg(built_tool).arg("-o").arg(&tool))?;
    run_tool(&["manuals"], &share)?;
    run(Command::new("gzip")
        .args(["--recursive", "--best", "--no-name"])
        .arg(share.join("man")))?;

    // This gives the very layers that the tool carries. In a package, libraries belong under `lib`.
    run_tool(&["install", "--prefix"], prefix)?;
    fs::remove_file(share.join("tickline/folders-made.json"))?;
    fs::create_dir(prefix.join("lib"))?;
    fs::rename(share.join("tickline"), prefix.join("lib/tickline"))?;
    for kind in ["implicit", "explicit"] {
        for manifest in fs::read_dir(share.join(format!("vulkan/{kind}_layer.d")))? {
            let path = manifest?.path();
            fs::write(
                &path,
                fs::read_to_string(&path)?.replace("../../tickline/", "../../../lib/tickline/"),
            )?;
        }
    }
    add_header_and_manual(prefix, &share.join("doc/tickline"))
}

fn add_header_and_manual(prefix: &Path, manual: &Path) -> Result<()> {
    put(
        &prefix.join("include/tickline.h"),
        fs::read(root().join("control/include/tickline.h"))?,
    )?;
    for page in ["README.md", "CHANGELOG.md"] {
        put(&manual.join(page), fs::read(root().join(page))?)?;
    }
    run(Command::new("cp")
        .arg("--recursive")
        .arg(root().join("docs"))
        .arg(manual))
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
