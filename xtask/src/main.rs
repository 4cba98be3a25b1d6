//! The project's own tasks: `cargo xtask --help`.

mod checks;
mod debian;
mod demo;
mod engines;
mod foreign;
mod fuzz;
mod generate;
mod module_order;
mod package;
mod radv;
mod rig;
mod shell;
mod steps;
mod targets;
mod wine;

use anyhow::{Context, Result};
use clap::Parser;
use shell::{cargo, root, run};
use std::process::{Command, ExitCode};

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Profile a bundled workload and print its report
    Demo,
    /// Run the linters and the tests for this machine, after installing what they need
    Test {
        /// Run only the end-to-end tests whose names contain this
        filter: Option<String>,
        /// Run the fast linters, the unit tests and a short list of end-to-end tests
        #[arg(long, conflicts_with = "filter")]
        quick: bool,
    },
    /// Run the tests of the packages, and those for Windows, Arm and 32-bit programs
    TestTargets {
        /// Run only the end-to-end tests whose names contain this
        filter: Option<String>,
    },
    /// Build the .deb and the tarball for this machine
    Package {
        /// Also build the packages for 64-bit Arm and for Windows
        #[arg(long)]
        all: bool,
    },
    /// Run a benchmark: `overhead` or `reading`
    Bench {
        /// Run it on RADV with no GPU, as this chip: vangogh, navi31, vega10 or another of Mesa's
        /// shim
        #[arg(long, value_name = "CHIP")]
        radv: Option<String>,
        #[arg(required = true, trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<String>,
    },
    /// Run any command on RADV with no GPU
    Radv {
        #[arg(long, default_value = "vangogh")]
        chip: String,
        #[arg(required = true, last = true)]
        command: Vec<String>,
    },
    /// Gather the binaries that test and measure the layer on another machine's GPU
    Kit,
    /// Fuzz the reader, or the scanner of shaders. This needs `cargo install cargo-fuzz`
    Fuzz {
        #[arg(default_value_t = 300)]
        seconds: u32,
        #[arg(default_value = "reader", value_parser = ["reader", "scanner"])]
        target: String,
    },
    /// Write the files that derive from vk.xml and from the settings
    Generate,
    /// Compile shaders/glsl into shaders/spirv
    Shaders,
}

fn main() -> ExitCode {
    let result = match Task::parse() {
        Task::Demo => demo::show(),
        Task::Test { quick: true, .. } => checks::quick(),
        Task::Test { filter, .. } => checks::this_machine(filter.as_deref()),
        Task::TestTargets { filter } => checks::other_targets(filter.as_deref()),
        Task::Package { all } => package::build(targets::Profile::Release, all)
            .map(|folder| println!("The packages are in {}.", folder.display())),
        Task::Kit => package::kit().map(|kit| {
            println!(
                "Copy {} to the machine, and run `tickline-benchmark gpu` in it.",
                kit.display()
            )
        }),
        Task::Bench { radv, arguments } => bench(radv.as_deref(), &arguments),
        Task::Radv { chip, command } => {
            run_on(Some(&chip), Command::new(&command[0]).args(&command[1..]))
        }
        Task::Fuzz { seconds, target } => fuzz::run(&target, seconds),
        Task::Generate => rig::registry().and_then(|vk_xml| {
            generate::run(
                root(),
                &vk_xml.context("this needs micromamba")?,
                generate::Mode::Write,
            )
        }),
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

/// Without a chip for RADV, the command gets whichever driver the environment has.
fn run_on(radv_chip: Option<&str>, command: &mut Command) -> Result<()> {
    if let Some(chip) = radv_chip {
        radv::select(command, &rig::install_radv()?, chip)?;
    }
    run(command)
}

fn bench(radv_chip: Option<&str>, arguments: &[String]) -> Result<()> {
    run(cargo().args([
        "build",
        "--release",
        "--package",
        "tickline",
        "--package",
        "tickline-benchmarks",
    ]))?;
    let mut benchmark = Command::new(shell::target().join("release/tickline-benchmark"));
    if arguments.iter().any(|it| it == "godot")
        && let Some(launchers) = engines::install_godot()?
    {
        let path = std::env::var_os("PATH").unwrap_or_default();
        benchmark.env(
            "PATH",
            std::env::join_paths(std::env::split_paths(&path).chain([launchers]))?,
        );
    }
    run_on(radv_chip, benchmark.args(arguments))
}

fn compile_shaders() -> Result<()> {
    debian::install(&["glslang-tools"])?;
    for entry in std::fs::read_dir(root().join("shaders/glsl"))? {
        let source = entry?.path();
        let environment = match source.extension().and_then(|ending| ending.to_str()) {
            Some("glsl") => continue,
            Some("mesh" | "rgen") => "vulkan1.2",
            _ => "vulkan1.0",
        };
        let name = source.file_name().unwrap_or_default();
        let output = root().join(format!("shaders/spirv/{}.spv", name.display()));
        // The manual shows how `tickline shader` finds this one's source.
        let debug_info = if name == "probes.comp" { "-g" } else { "-g0" };
        run(Command::new("glslangValidator")
            .args(["--quiet", debug_info, "--target-env", environment, "-o"])
            .args([output.as_os_str(), name])
            .current_dir(root().join("shaders/glsl")))?;
    }
    Ok(())
}
