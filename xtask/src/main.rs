//! The project's own tasks: `cargo xtask --help`.

mod generate;
mod rig;
mod shell;

use anyhow::{Context, Result};
use clap::Parser;
use shell::{cargo, root, run};
use std::process::{Command, ExitCode};

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Profile a bundled workload and print its report
    Demo,
    /// Install what the tests need, then run the linters and the tests
    Test {
        /// Run only the end-to-end tests whose names contain this, and no linters
        filter: Option<String>,
    },
    /// Write the files that derive from vk.xml and from the settings
    Generate,
    /// Compile shaders/glsl into shaders/spirv
    Shaders,
}

fn main() -> ExitCode {
    let result = match Task::parse() {
        Task::Demo => demo(),
        Task::Test { filter } => test(filter),
        Task::Generate => rig::registry()
            .and_then(|vk_xml| generate::run(root(), &vk_xml.context("this needs micromamba")?, generate::Mode::Write)),
        Task::Shaders => compile_shaders(),
    };
    result.map_or_else(
        |error| {
            eprintln!("xtask: {error:#}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

fn demo() -> Result<()> {
    rig::install_debian_packages(rig::DEMO_PACKAGES)?;
    run(cargo().args(["build", "--release", "--package", "tickline"]))?;
    let (tickline, folder) = (shell::target().join("release/tickline"), shell::target().join("demo"));
    let (capture, timeline) = (folder.join("demo.tkl"), folder.join("demo.pftrace"));
    let _ = std::fs::remove_dir_all(&folder);
    std::fs::create_dir_all(&folder)?;
    run(Command::new(&tickline).args(["run", "-o"]).arg(&capture).arg("--").arg(&tickline).arg("known-work"))?;
    run(Command::new(&tickline).arg("export").arg(&capture).arg("-o").arg(&timeline))?;
    run(Command::new(&tickline).arg("report").arg(&capture))?;
    println!("\nOpen {} in https://ui.perfetto.dev for the timeline.", timeline.display());
    Ok(())
}

fn test(filter: Option<String>) -> Result<()> {
    let rig = rig::install()?;
    if filter.is_none() {
        match rig::registry()? {
            Some(vk_xml) => generate::run(root(), &vk_xml, generate::Mode::Check)?,
            None => eprintln!("xtask: skipped the check of generated files, which needs micromamba"),
        }
        run(cargo().args(["fmt", "--all", "--check"]))?;
        run(cargo().args(["clippy", "--locked", "--workspace", "--all-targets", "--", "-D", "warnings"]))?;
        run(cargo().args([
            "clippy",
            "--locked",
            "--package",
            "tickline-layer",
            "--features",
            "probes",
            "--",
            "-D",
            "warnings",
        ]))?;
        rig::lint_scripts()?;
        run(cargo().args([
            "test",
            "--locked",
            "--workspace",
            "--exclude",
            "tickline-tests",
            "--exclude",
            "tickline-fuzz",
        ]))?;
    }
    // The end-to-end tests run these as programs, so Cargo does not know that they need them.
    run(cargo().args([
        "build",
        "--locked",
        "--workspace",
        "--exclude",
        "tickline-fuzz",
        "--lib",
        "--bins",
        "--examples",
        "--features",
        "tickline-layer/probes",
    ]))?;
    run(cargo()
        .args(["test", "--locked", "--package", "tickline-tests", "--"])
        .args(filter)
        .env("TICKLINE_TEST_RIG", rig))
}

fn compile_shaders() -> Result<()> {
    rig::install_debian_packages(&["glslang-tools"])?;
    for entry in std::fs::read_dir(root().join("shaders/glsl"))? {
        let source = entry?.path();
        let environment = match source.extension().and_then(|ending| ending.to_str()) {
            Some("glsl") => continue,
            Some("mesh" | "rgen") => "vulkan1.2",
            _ => "vulkan1.0",
        };
        let output = root().join(format!("shaders/spirv/{}.spv", source.file_name().unwrap_or_default().display()));
        run(Command::new("glslangValidator")
            .args(["--quiet", "-g0", "--target-env", environment, "-o"])
            .arg(output)
            .arg(source))?;
    }
    Ok(())
}
