//! The `tickline` program.

mod capture_file;
mod changes;
mod commands;
mod flags;
mod kept_peaks;
mod launch;
mod layer;
mod output;
mod page;
mod platform;
mod shader_sheet;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};
use commands::{
    bench, compare, ctl, doctor, export, install, manuals, report, run, shader, trial, view,
};
use flags::settings::SettingFlags;
use launch::follower;
use output::text;
use shader_sheet::decompiler;
use std::ffi::OsString;
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

/// For bad usage or unreadable input, as from `clap`.
const FAILURE: u8 = 2;

const OVERVIEW: &str = "\
Start with `tickline run -o game.tkl -- ./game`, and then `tickline report game.tkl`.

After `tickline install`, TICKLINE=1 in a program's environment is enough, and each setting of `run` is a variable too. \
TICKLINE_DISABLE turns the layer off.

Exit status 2 means bad usage or unreadable input. `run` exits with the program's status. `compare` and `bench` exit with \
1 on a regression over --fail-over, `try` if a variant's result is different, and `doctor` if no device works.";

#[derive(Parser)]
#[command(version, about, after_long_help = OVERVIEW)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Profile a program, and exit with its status
    Run {
        #[command(flatten)]
        settings: SettingFlags,
        /// Swap that pipeline's shader of the same stage for the GLSL or SPIR-V in the file [TICKLINE_REPLACE]
        #[arg(long, value_name = "ID=FILE", help_heading = flags::settings::ADVANCED)]
        replace: Vec<String>,
        /// The program and its arguments
        #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
        command: Vec<OsString>,
    },
    /// Say why a program was slow, and where the time went
    Report(report::Arguments),
    /// Say what one pipeline is, and why it costs so much
    Shader(shader::Arguments),
    /// Measure changes to one pipeline in one run, and check that they compute the same
    Try(trial::Arguments),
    /// Show the report in a browser, and follow a capture that is still growing
    View(view::Arguments),
    /// Write a timeline for Perfetto, or a table with a row for each span
    Export(export::Arguments),
    /// Say what got slower between two captures or two folders of them, and whether it is real
    Compare(compare::Arguments),
    /// Run a program in turn on several drivers, devices or settings, and compare them
    Bench(Box<bench::Arguments>),
    /// Steer the capture in a program that is running
    Ctl(ctl::Arguments),
    /// Check that the layer is found, and what each driver's numbers can be trusted for
    Doctor {
        /// Print JSON, for scripts
        #[arg(long)]
        json: bool,
    },
    /// Run a small Vulkan program with a slow frame, to try the other commands on
    Demo,
    /// Install the layer, so that TICKLINE=1 or VK_INSTANCE_LAYERS enables it
    Install(install::Location),
    /// Remove the installed layer
    Uninstall(install::Location),
    /// Print a shell's completions
    Completions { shell: clap_complete::Shell },
    /// Write the man pages and completions for a package
    #[command(hide = true)]
    Manuals { data_folder: PathBuf },
    /// Stay behind for the processes that outlive the program of a `run`
    #[command(hide = true)]
    Follow(follower::Arguments),
    /// Print the SPIR-V on standard input as GLSL, for `shader`
    #[command(hide = true)]
    Decompile(decompiler::Arguments),
    /// List the devices, for `bench`
    #[command(hide = true)]
    Devices,
    /// Run the shaders of known cost that `doctor` profiles
    #[command(hide = true)]
    KnownWork {
        #[arg(long, default_value_t = 0)]
        device: usize,
        #[arg(long, default_value_t = 20)]
        frames: u32,
    },
    /// Print what the driver does with timestamps, for `doctor`
    #[command(hide = true)]
    QueryBehaviour { device: usize },
    /// Print the most that a device can do, for `doctor`
    #[command(hide = true)]
    Peaks { device: usize },
}

fn main() -> ExitCode {
    match execute(Arguments::parse().command) {
        Ok(status) => status,
        Err(error) => {
            text::say(&format!("{error:#}"));
            ExitCode::from(FAILURE)
        }
    }
}

fn execute(command: Command) -> Result<ExitCode> {
    match command {
        Command::Run {
            settings,
            replace,
            command,
        } => return run::run(&settings, &replace, &command),
        Command::Doctor { json } => return doctor::run(json),
        Command::Compare(arguments) => return compare::run(&arguments),
        Command::Bench(arguments) => return bench::run(&arguments),
        Command::Try(arguments) => return trial::run(&arguments),
        Command::Completions { shell } => manuals::print_completions(&Arguments::command(), shell)?,
        Command::Manuals { data_folder } => manuals::write_all(Arguments::command(), &data_folder)?,
        Command::Follow(arguments) => follower::run(&arguments)?,
        Command::Devices => bench::print_devices()?,
        Command::Report(arguments) => report::run(&arguments)?,
        Command::Shader(arguments) => shader::run(&arguments)?,
        Command::Decompile(arguments) => decompiler::run(&arguments)?,
        Command::View(arguments) => view::run(&arguments)?,
        Command::Export(arguments) => export::run(&arguments)?,
        Command::Ctl(arguments) => ctl::run(&arguments)?,
        Command::Install(location) => install::install(&location)?,
        Command::Uninstall(location) => install::uninstall(&location)?,
        Command::QueryBehaviour { device } => {
            let measured = tickline_shaders::query_behaviour::measure(device)?;
            // `doctor` looks for one line among whatever the driver prints.
            writeln!(text::stdout(), "{}", serde_json::to_string(&measured)?)?
        }
        Command::Peaks { device } => writeln!(
            text::stdout(),
            "{}",
            serde_json::to_string(&tickline_shaders::peaks::measure(device)?)?
        )?,
        Command::Demo => {
            let checksum = tickline_shaders::demo::run()?.checksum;
            writeln!(
                text::stdout(),
                "The demo's results have the checksum {checksum:016x}."
            )?
        }
        Command::KnownWork { device, frames } => {
            tickline_shaders::known_work::run(device, frames)?;
        }
    }
    Ok(ExitCode::SUCCESS)
}
