//! `tickline run`.

mod launch;
mod nothing_captured;
mod status_line;

pub use launch::Launch;

use crate::setting_flags::SettingFlags;
use crate::{new_file, platform, text};
use anyhow::{Context, Result};
use std::ffi::OsString;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;
use tickline_control::settings::{Settings, names_a_folder};
use tickline_control::{journal, socket};

pub fn run(flags: &SettingFlags, command_line: &[OsString]) -> Result<ExitCode> {
    let settings = flags.resolve()?;
    let output = checked_output(&settings)?;
    let (program, arguments) = command_line.split_first().context("no program was given")?;
    let mut launch = Launch::new(program)?;
    launch.command.args(arguments).envs(flags.0.iter().map(|(definition, value)| (definition.variable(), value)));
    launch.command.env(if settings.output.is_some() { "TICKLINE_OUTPUT" } else { journal::FOLDER_VARIABLE }, output);

    let supervisor = platform::Supervisor::new()?;
    let mut child = launch.command.spawn().map_err(|error| match error.kind() {
        ErrorKind::NotFound if !Path::new(program).exists() => {
            anyhow::anyhow!("cannot run {}: no such program was found", program.display())
        }
        _ => anyhow::anyhow!("cannot run {}: {error}", program.display()),
    })?;
    let launch = Arc::new(launch);
    let listener = Arc::downgrade(&launch);
    platform::listen_for_hotkeys(move |request, window_pid| {
        let pids = listener.upgrade().map(|launch| launch.profiled_pids()).unwrap_or_default();
        if pids.contains(&window_pid) {
            let _ = socket::ask(window_pid, request);
        }
    });
    let status = status_line::show_during(&launch, || supervisor.wait(&mut child))?;
    if let Some(cause) = nothing_captured::explain(&launch.journal(), &settings, status) {
        text::say(&format!("nothing was captured: {cause}"));
    }
    Ok(platform::exit_code(status).into())
}

/// Absolute, since the program may change its working folder.
fn checked_output(settings: &Settings) -> Result<PathBuf> {
    let output = settings.output.clone().unwrap_or_else(|| ".".into());
    let is_folder = names_a_folder(&output);
    if !is_folder {
        new_file::ensure_name_is_free(&output)?;
    }
    new_file::scratch_file_in(if is_folder { &output } else { new_file::folder_of(&output) })?;
    Ok(std::path::absolute(output)?)
}
