//! The name of a capture's file.

use super::Origin;
use super::file::described;
use crate::process::Process;
use std::io;
use std::path::PathBuf;
use std::time::SystemTime;
use tickline_control::settings::{Naming, Settings, names_a_device_or_pipe, names_a_folder};

/// Returns the paths to try, without end.
pub fn candidates(
    origin: Origin,
    started: SystemTime,
) -> io::Result<impl Iterator<Item = PathBuf>> {
    let given = given_path(origin.process, origin.settings);
    if names_a_device_or_pipe(&given) {
        return Err(described(
            io::Error::other("it is a device or a pipe, and a capture needs a file"),
            "write",
            &given,
        ));
    }
    let Origin {
        process,
        settings,
        utc_offset_seconds,
    } = origin;
    let given = if given.as_os_str().is_empty() {
        ".".into()
    } else {
        given
    };
    let output = std::path::absolute(&given).map_err(|error| described(error, "create", &given))?;
    if names_a_folder(&output) {
        std::fs::create_dir_all(&output).map_err(|error| described(error, "create", &output))?;
    }
    let naming = Naming {
        program: (!settings.anonymous).then_some(process.program.as_str()),
        pid: process.pid,
        started,
        utc_offset_seconds,
    };
    Ok(naming.candidates(&output))
}

/// Returns the folder that captures go to.
pub fn folder(process: &Process, settings: &Settings) -> PathBuf {
    let mut path = given_path(process, settings);
    if !names_a_folder(&path) {
        path.pop();
    }
    path
}

fn given_path(process: &Process, settings: &Settings) -> PathBuf {
    let given = settings.output.as_ref().or(process.launch_folder.as_ref());
    given.cloned().unwrap_or_default()
}
