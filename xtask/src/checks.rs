//! `cargo xtask test`: all that CI runs.

use crate::shell::{cargo, root, run, target};
use crate::targets::{self, Profile};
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
    let wants = |part: &str| filter.is_none_or(|filter| filter.contains(part));
    let wants_other_targets = wants("on_foreign") && targets::can_be_built_here();
    if wants_other_targets {
        targets::LINUX_32.build(Profile::Test)?;
    }
    if wants("installing") || wants_other_targets {
        package::build(Profile::Test, wants_other_targets)?;
    }
    if wants("installing") {
        install_from_git()?;
    }
    // The programs for those tests would be missing, or left over from an earlier build.
    let mut tests = end_to_end(&rig);
    for part in ["on_foreign", "installing"]
        .into_iter()
        .filter(|part| !wants(part))
    {
        tests.args(["--skip", part]);
    }
    run(tests.args(filter))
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
    // `--all-targets` would leave the end-to-end tests out, even with their name beside it.
    run(&mut cargo_line(
        "clippy --locked --workspace --lib --bins --examples --tests --test end_to_end -- -D warnings",
    ))
}

fn lint_the_rest() -> Result<()> {
    run(&mut cargo_line(
        "clippy --locked --package tickline-layer --features probes -- -D warnings",
    ))?;
    rig::lint_scripts()?;
    if targets::can_be_built_here() {
        targets::ALL
            .into_iter()
            .try_for_each(targets::Target::lint_layer)?;
    }
    let Some((vk_xml, sysroot)) = rig::registry()?.zip(rig::windows_sysroot()?) else {
        eprintln!(
            "xtask: skipped the checks of generated files and for Windows, which need micromamba"
        );
        return Ok(());
    };
    generate::run(root(), &vk_xml, generate::Mode::Check)?;
    // The tool itself has C++ in it, and no compiler for that target runs here.
    let mut check = cargo_line(
        "clippy --locked --package tickline-layer --target x86_64-pc-windows-msvc -- -D warnings",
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
        .args(["--archive", "--reflink=auto"])
        .args(["debug", "embedded"].map(|part| target().join(part)))
        .arg(&build))?;
    let mut install = cargo_line("install --locked --debug tickline --git");
    // The tests need a tool that lacks the 32-bit layer too.
    run(install
        .env("TICKLINE_BUILD_WITHOUT_32_BIT", "1")
        .arg(format!("file://{}", repository.display()))
        .arg("--root")
        .arg(folder.join("root"))
        .arg("--target-dir")
        .arg(&build))?;
    Ok([repository, build]
        .iter()
        .try_for_each(fs::remove_dir_all)?)
}
