//! `tickline run`.

mod launch;
pub mod nothing_captured;
mod status_line;

pub use launch::Launch;

use crate::setting_flags::SettingFlags;
use crate::{new_file, platform, text};
use anyhow::Result;
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::{Command, ExitCode};
use std::sync::Arc;
use tickline_control::settings::{Settings, names_a_folder};
use tickline_control::{journal, socket};

pub fn run(flags: &SettingFlags, command_line: &[OsString]) -> Result<ExitCode> {
    let settings = flags.resolve()?;
    let output = checked_output(&settings)?;
    let mut launch = Launch::of(command_line, flags)?;
    launch.command.env(
        if settings.output.is_some() {
            "TICKLINE_OUTPUT"
        } else {
            journal::FOLDER_VARIABLE
        },
        output,
    );

    let supervisor = platform::Supervisor::new()?;
    let mut child = launch.start(Command::spawn)?;
    let launch = Arc::new(launch);
    let listener = Arc::downgrade(&launch);
    platform::listen_for_hotkeys(move |request, window_pid| {
        let pids = listener
            .upgrade()
            .map(|launch| launch.profiled_pids())
            .unwrap_or_default();
        if pids.contains(&window_pid) {
            let _ = socket::ask(window_pid, request);
        }
    });
    let status = status_line::show_during(&launch, || supervisor.wait(&mut child))?;
    if let Some(warning) = launch.other_layer_warning() {
        text::say(&warning);
    }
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
    new_file::scratch_file_in(if is_folder {
        &output
    } else {
        new_file::folder_of(&output)
    })?;
    Ok(std::path::absolute(output)?)
}
