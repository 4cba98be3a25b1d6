//! Finds the processes of a launch wherever they have gone, and lets one of the tool's own stay
//! behind for them.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::io::{IsTerminal, stderr};
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use tickline_control::{LIBRARY_NAME, journal};

pub struct Process {
    pub pid: u32,
    pub name: String,
    folder: PathBuf,
}

impl Process {
    /// One that has ended but has not been waited for has no command line.
    pub fn is_running(&self) -> bool {
        fs::read(self.folder.join("cmdline")).is_ok_and(|line| !line.is_empty())
    }

    /// Returns the names of the files that it has mapped.
    pub fn libraries(&self) -> Vec<String> {
        let maps = fs::read(self.folder.join("maps")).unwrap_or_default();
        let maps = String::from_utf8_lossy(&maps);
        Vec::from_iter(
            maps.lines()
                .filter_map(|line| Some(line.rsplit_once('/')?.1.into())),
        )
    }
}

/// Returns the value that a process was started with.
pub fn variable_of(pid: u32, variable: &str) -> Option<OsString> {
    let environment = fs::read(format!("/proc/{pid}/environ")).ok()?;
    let mut settings = environment.split(|&byte| byte == 0);
    let value = settings.find_map(|setting| {
        setting
            .strip_prefix(variable.as_bytes())?
            .strip_prefix(b"=")
    })?;
    Some(OsStr::from_bytes(value).into())
}

/// A daemon loses its parent and its process group, but a process that can load the layer still has
/// its environment.
pub fn processes_of_launch(journal: &Path) -> Vec<Process> {
    let inspect = |entry: fs::DirEntry| {
        let pid = entry.file_name().to_str()?.parse().ok()?;
        let folder = entry.path();
        variable_of(pid, journal::VARIABLE).filter(|found| found == journal)?;
        let name =
            String::from_utf8_lossy(fs::read(folder.join("comm")).ok()?.trim_ascii_end()).into();
        Some(Process { pid, name, folder })
    };
    fs::read_dir("/proc")
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(inspect)
        .collect()
}

/// Whether a process has the layer loaded, and that id in its own namespace.
pub fn runs_with_layer(own_pid: u32) -> bool {
    let own_pid = own_pid.to_string();
    let read = |folder: &Path, name| fs::read(folder.join(name)).unwrap_or_default();
    let is_it = |folder: PathBuf| {
        let status = read(&folder, "status");
        let status = String::from_utf8_lossy(&status);
        let ids = status.lines().find(|line| line.starts_with("NSpid:"));
        ids.and_then(|ids| ids.split_whitespace().last()) == Some(&own_pid)
            && String::from_utf8_lossy(&read(&folder, "maps"))
                .contains(LIBRARY_NAME.trim_end_matches(".so"))
    };
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.map(|entry| entry.path()).any(is_it)
}

/// Makes the command hold on to nothing that the tool's caller might wait for: no pipe, no working
/// folder and no job.
pub fn detach(command: &mut Command) {
    let errors = stderr()
        .as_fd()
        .try_clone_to_owned()
        .map(fs::File::from)
        .ok();
    let errors = errors.filter(|errors| {
        errors.is_terminal() || errors.metadata().is_ok_and(|found| found.is_file())
    });
    command
        .current_dir("/")
        .stdout(Stdio::null())
        .stderr(errors.map_or(Stdio::null(), Stdio::from));
    let entries = fs::read_dir("/proc/self/fd")
        .into_iter()
        .flatten()
        .flatten();
    let open =
        Vec::from_iter(entries.filter_map(|entry| entry.file_name().to_str()?.parse::<i32>().ok()));
    // SAFETY: both calls are safe between `fork` and `exec`, and nothing here allocates.
    unsafe {
        command.pre_exec(move || {
            for &descriptor in open
                .iter()
                .filter(|&&descriptor| descriptor > libc::STDERR_FILENO)
            {
                libc::fcntl(descriptor, libc::F_SETFD, libc::FD_CLOEXEC);
            }
            libc::setsid();
            Ok(())
        });
    }
}
