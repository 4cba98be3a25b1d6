//! The two tiers of tests. `cargo xtask test` covers this machine, and `cargo xtask test-targets`
//! the other targets, the packages and the two large programs.

use crate::shell::{cargo, root, run, target, with_clippy};
use crate::steps::Steps;
use crate::targets::{self, Profile, Target};
use crate::{debian, engines, generate, module_order, package, rig};
use anyhow::{Result, ensure};
use std::fs;
use std::path::PathBuf;
use std::process::{Child, Command};

/// The fuzz target links only under `cargo fuzz`.
const WORKSPACE: &str =
    "--locked --workspace --exclude tickline-fuzz --features tickline-layer/probes";

const WITHOUT_32_BIT_LAYER: &str = "TICKLINE_BUILD_WITHOUT_32_BIT";

/// A set of end-to-end tests. The suite says which tests belong to each.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Tier {
    Quick,
    ThisMachine,
    OtherTargets,
}

impl Tier {
    /// All of a tier's commands have the same features and variables, so that nothing is built
    /// twice.
    fn cargo(self, command: &str) -> Command {
        let mut cargo = cargo_line(&format!("{command} {WORKSPACE}"));
        if self != Self::OtherTargets {
            cargo.env(WITHOUT_32_BIT_LAYER, "1");
        }
        with_clippy(&mut cargo);
        cargo
    }

    /// The end-to-end tests run the binaries and libraries as programs, so Cargo does not know that
    /// they need them. Those tests themselves are built and linted when they are run.
    fn build_and_lint(self) -> Result<()> {
        let targets = "--lib --bins --examples --tests";
        run(self.cargo("build").args(targets.split(' ')))
    }

    fn run_end_to_end(self, filter: Option<&str>) -> Result<()> {
        let name = match self {
            Self::Quick => "quick",
            Self::ThisMachine => "this-machine",
            Self::OtherTargets => "other-targets",
        };
        run(self
            .cargo("test")
            .args(["--test", "end_to_end", "--"])
            .args(filter)
            .env("TICKLINE_TEST_RIG", rig::folder())
            .env("TICKLINE_TEST_TIER", name))
    }
}

fn cargo_line(line: &str) -> Command {
    let mut command = cargo();
    command.args(line.split(' '));
    command
}

/// With a filter, it runs only the end-to-end tests that have that in their names.
pub fn this_machine(filter: Option<&str>) -> Result<()> {
    let tier = Tier::ThisMachine;
    Steps::of(|steps| {
        install_while_building(steps, tier)?;
        if filter.is_none() {
            steps.run("Check the layout of the code", check_layout)?;
            steps.run("Lint the scripts", rig::lint_scripts)?;
            steps.run("Check the generated files", check_generated_files)?;
            steps.run("Unit tests", || run(&mut tier.cargo("test")))?;
        }
        steps.run("End-to-end tests", || tier.run_end_to_end(filter))
    })
}

pub fn quick() -> Result<()> {
    let tier = Tier::Quick;
    Steps::of(|steps| {
        install_while_building(steps, tier)?;
        steps.run("Check the layout of the code", check_layout)?;
        steps.run("Unit tests", || {
            run(tier.cargo("test").args(["--lib", "--bins"]))
        })?;
        steps.run("End-to-end tests", || tier.run_end_to_end(None))
    })
}

/// With a filter, it runs only the end-to-end tests that have that in their names.
pub fn other_targets(filter: Option<&str>) -> Result<()> {
    let tier = Tier::OtherTargets;
    let can_cross_compile = targets::can_be_built_here();
    Steps::of(|steps| {
        steps.run("Install the rig and the cross compilers", || {
            rig::install()?;
            if can_cross_compile {
                targets::ALL.into_iter().try_for_each(Target::prepare)?;
            }
            Ok(())
        })?;
        std::thread::scope(|threads| {
            let installer = threads.spawn(|| {
                rig::install_other_targets()?;
                engines::install()
            });
            steps.run(
                "Build for this machine, while installing Wine, drivers, Godot and IREE",
                || tier.build_and_lint(),
            )?;
            if can_cross_compile {
                steps.run("Build the 32-bit programs", || {
                    targets::LINUX_32.build(Profile::Test)
                })?;
            }
            steps.run("Install the rest of those", || {
                installer.join().expect("installing does not panic")
            })
        })?;
        // Each of these two leaves a core idle for long stretches.
        let mut install = steps.run("Start an install from Git", start_install_from_git)?;
        let packages = steps.run("Build the packages", || {
            package::build(Profile::Test, can_cross_compile)
        });
        steps.run("Finish the install from Git", || {
            finish_install_from_git(&mut install)
        })?;
        packages?;
        if filter.is_none() {
            steps.run("Lint the other configurations", lint_other_configurations)?;
        }
        steps.run("End-to-end tests", || tier.run_end_to_end(filter))
    })
}

/// Installing mostly waits for the network and the disk, so the compiler has the cores meanwhile.
fn install_while_building(steps: &mut Steps, tier: Tier) -> Result<()> {
    debian::install(rig::BUILD_PACKAGES)?;
    std::thread::scope(|threads| {
        let installer = threads.spawn(rig::install);
        steps.run("Build and lint, while installing the rig", || {
            tier.build_and_lint()
        })?;
        steps.run("Install the rest of the rig", || {
            installer.join().expect("installing does not panic")
        })
    })
}

fn check_layout() -> Result<()> {
    run(&mut cargo_line("fmt --all --check"))?;
    module_order::check(root())
}

fn check_generated_files() -> Result<()> {
    let Some(vk_xml) = rig::registry()? else {
        eprintln!("xtask: skipped the check of generated files, which needs micromamba");
        return Ok(());
    };
    generate::run(root(), &vk_xml, generate::Mode::Check)
}

/// Lints what the builds for the tests leave out: the fuzz target, the layer as it ships, and the
/// layers for 32-bit programs and for MSVC.
fn lint_other_configurations() -> Result<()> {
    run(&mut cargo_line(
        "clippy --locked --package tickline-layer --package tickline-fuzz -- -D warnings",
    ))?;
    if targets::can_be_built_here() {
        targets::LINUX_32.lint_layer()?;
    }
    let Some(sysroot) = rig::windows_sysroot()? else {
        eprintln!("xtask: skipped the check for MSVC, which needs micromamba");
        return Ok(());
    };
    // The tool itself has C++ in it, and no compiler for that target runs here.
    let mut check = cargo_line(
        "clippy --locked --package tickline-layer --target x86_64-pc-windows-msvc -- -D warnings",
    );
    run(check.env(
        "CARGO_ENCODED_RUSTFLAGS",
        format!("--sysroot={}", sysroot.display()),
    ))
}

fn install_folder() -> PathBuf {
    target().join("cargo-install")
}

/// Installs the working tree as a user would install a commit.
fn start_install_from_git() -> Result<Child> {
    let folder = install_folder();
    let repository = folder.join("repository.git");
    let build = folder.join("build");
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
    // The tests need a tool that lacks the 32-bit layer too. Its other layer is only shown to work,
    // so optimising that would waste a minute.
    Ok(install
        .env(WITHOUT_32_BIT_LAYER, "1")
        .env("CARGO_PROFILE_LAYER_OPT_LEVEL", "0")
        .arg(format!("file://{}", repository.display()))
        .arg("--root")
        .arg(folder.join("root"))
        .arg("--target-dir")
        .arg(&build)
        .spawn()?)
}

/// Leaves nothing but the installed tool.
fn finish_install_from_git(install: &mut Child) -> Result<()> {
    let status = install.wait()?;
    ensure!(status.success(), "`cargo install` failed ({status})");
    Ok(["repository.git", "build"]
        .iter()
        .try_for_each(|part| fs::remove_dir_all(install_folder().join(part)))?)
}
