//! The name of a capture's file.

use super::Origin;
use super::file::described;
use crate::process::Process;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};
use tickline_control::settings::{Settings, names_a_device_or_pipe, names_a_folder};
use tickline_control::text::as_part_of_file_name;

/// This is the limit of nearly every file system.
const LONGEST_NAME_BYTES: usize = 255;

/// Returns the paths to try, without end. A name that is taken gets the process id, and then a
/// count.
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
    let is_folder = given.as_os_str().is_empty() || names_a_folder(&given);
    let wanted = if is_folder {
        given.join(default_name(origin, started))
    } else {
        given
    };
    let wanted =
        std::path::absolute(&wanted).map_err(|error| described(error, "create", &wanted))?;
    let own_pid = if is_folder {
        String::new()
    } else {
        format!("-{}", origin.process.pid)
    };
    let first_suffixes = [String::new(), own_pid.clone()];
    let suffixes = first_suffixes
        .into_iter()
        .chain((2u64..).map(move |count| format!("{own_pid}-{count}")));
    Ok(suffixes.map(move |suffix| with_suffix(&wanted, &suffix)))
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

fn default_name(origin: Origin, started: SystemTime) -> String {
    let seconds = started
        .duration_since(UNIX_EPOCH)
        .unwrap_or_default()
        .as_secs()
        .saturating_add_signed(origin.utc_offset_seconds.into());
    let local =
        humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_secs(seconds)).to_string();
    let time = local.replace(['-', ':', 'Z'], "").replace('T', "-");
    let program = if origin.settings.anonymous {
        "capture".into()
    } else {
        as_part_of_file_name(&origin.process.program)
    };
    format!("{program}-{time}-{}.tkl", origin.process.pid)
}

fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let (stem, ending) = (path.file_stem().unwrap_or_default(), path.extension());
    let room = LONGEST_NAME_BYTES
        .saturating_sub(suffix.len() + ending.map_or(0, |ending| 1 + ending.len()));
    let mut name = match stem.to_str().filter(|_| !suffix.is_empty()) {
        Some(stem) => OsString::from(&stem[..stem.floor_char_boundary(room)]),
        None => stem.into(),
    };
    name.push(suffix);
    if let Some(ending) = ending {
        name.push(".");
        name.push(ending);
    }
    path.with_file_name(name)
}
