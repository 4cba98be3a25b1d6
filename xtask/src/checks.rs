//! `cargo xtask test`: all that CI runs.

use crate::shell::{cargo, root, run, target};
use crate::{generate, module_order, package, rig};
use anyhow::Result;
use std::fs;
use std::path::Path;
use std::process::Command;

fn cargo_line(line: &str) -> Command {
    let mut command = cargo();
    command.args(line.split(' '));
    command
}

/// The fuzz target links only under `cargo fuzz`.
const WORKSPACE: &str =
    "--locked --workspace --exclude tickline-fuzz --features tickline-layer/probes";

/// With a filter, it runs only the end-to-end tests that have that in their names.
pub fn run_all(filter: Option<&str>) -> Result<()> {
    let rig = rig::install()?;
    if filter.is_none() {
        lint_rust()?;
        lint_the_rest()?;
        run(&mut cargo_line(&format!("test {WORKSPACE}")))?;
    }
    build_programs()?;
    if filter.is_none_or(|filter| filter.starts_with("installing")) {
        package::build()?;
        install_from_git()?;
    }
    run(end_to_end(&rig).args(filter))
}

/// The end-to-end suite itself says which of its tests are the quick ones.
pub fn run_quick() -> Result<()> {
    let rig = rig::install()?;
    lint_rust()?;
    run(&mut cargo_line(&format!("test {WORKSPACE} --lib --bins")))?;
    build_programs()?;
    run(end_to_end(&rig).env("TICKLINE_TEST_QUICK", "1"))
}

/// The end-to-end tests run these as programs, so Cargo does not know that they need them.
fn build_programs() -> Result<()> {
    run(&mut cargo_line(&format!(
        "build {WORKSPACE} --lib --bins --examples"
    )))
}

fn end_to_end(rig: &Path) -> Command {
    let mut command = cargo_line(&format!("test {WORKSPACE} --test end_to_end --"));
    command.env("TICKLINE_TEST_RIG", rig);
    command
}

fn lint_rust() -> Result<()> {
    run(&mut cargo_line("fmt --all --check"))?;
    module_order::check(root())?;
    run(&mut cargo_line(
        "clippy --locked --workspace --all-targets --test end_to_end -- -D warnings",
    ))
}

fn lint_the_rest() -> Result<()> {
    run(&mut cargo_line(
        "clippy --locked --package tickline-layer --features probes -- -D warnings",
    ))?;
    rig::lint_scripts()?;
    let Some((vk_xml, sysroot)) = rig::registry()?.zip(rig::windows_sysroot()?) else {
        eprintln!(
            "xtask: skipped the checks of generated files and for Windows, which need micromamba"
        );
        return Ok(());
    };
    generate::run(root(), &vk_xml, generate::Mode::Check)?;
    let mut check = cargo_line(
        "check --locked --package tickline-capture --package tickline-analysis --target x86_64-pc-windows-msvc",
    );
    run(check.env(
        "CARGO_ENCODED_RUSTFLAGS",
        format!("--sysroot={}", sysroot.display()),
    ))
}

/// Installs the working tree as a user would install a commit, and leaves nothing but the installed
/// tool.
fn install_from_git() -> Result<()> {
    let folder = target().join("cargo-install");
    let (repository, build) = (folder.join("repository.git"), folder.join("build"));
    let _ = fs::remove_dir_all(&folder);
    fs::create_dir_all(&build)?;
    run(Command::new("git")
        .args(["init", "--quiet", "--bare"])
        .arg(&repository))?;
    for action in [
        "add --all",
        "-c user.name=test -c user.email= -c commit.gpgsign=false commit --quiet --no-verify --message=test",
    ] {
        run(Command::new("git")
            .env("GIT_DIR", &repository)
            .env("GIT_WORK_TREE", root())
            .current_dir(root())
            .args(action.split(' ')))?;
    }
    // With a copy of the dependencies as they are built already, only Tickline's own crates
    // compile.
    run(Command::new("cp")
        .arg("--archive")
        .args(["release", "embedded"].map(|part| target().join(part)))
        .arg(&build))?;
    let mut install = cargo_line("install --locked tickline --git");
    run(install
        .arg(format!("file://{}", repository.display()))
        .arg("--root")
        .arg(folder.join("root"))
        .arg("--target-dir")
        .arg(&build))?;
    Ok([repository, build]
        .iter()
        .try_for_each(fs::remove_dir_all)?)
}
