//! Finds the processes of a launch, and lets one of the tool's own stay behind for them.

use std::ffi::OsString;
use std::io::{IsTerminal, stderr, stdin, stdout};
use std::os::windows::io::{AsHandle, AsRawHandle};
use std::os::windows::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use tickline_control::platform::system::{owned, processes};
use windows_sys::Win32::Foundation::{
    FALSE, HANDLE_FLAG_INHERIT, SetHandleInformation, WAIT_TIMEOUT,
};
use windows_sys::Win32::Storage::FileSystem::{FILE_TYPE_DISK, GetFileType};
use windows_sys::Win32::System::Threading::*;

pub struct Process {
    pub pid: u32,
    pub name: String,
}

impl Process {
    pub fn is_running(&self) -> bool {
        is_running(self.pid)
    }

    /// They are not read here.
    pub fn libraries(&self) -> Vec<String> {
        Vec::new()
    }
}

fn is_running(pid: u32) -> bool {
    // SAFETY: neither call takes a pointer.
    unsafe {
        owned(OpenProcess(PROCESS_SYNCHRONIZE, FALSE, pid))
            .is_ok_and(|process| WaitForSingleObject(process.as_raw_handle(), 0) == WAIT_TIMEOUT)
    }
}

/// No documented call reads another process's environment.
pub fn variable_of(_: u32, _: &str) -> Option<OsString> {
    None
}

/// The system starts these inside a job on a program's behalf: a console's host, and under Wine the
/// desktop. They last as long as anything uses them, so the follower would wait for itself.
const SYSTEM_HELPERS: [&str; 2] = ["conhost.exe", "explorer.exe"];

/// They are in the job that `run` has put itself in.
pub fn processes_of_launch(_: &Path) -> Vec<Process> {
    processes_among(&super::jobs::members_of_launch())
}

/// Returns those of a job's members that are the program's, and are running.
pub(super) fn processes_among(members: &[u32]) -> Vec<Process> {
    let all = processes()
        .into_iter()
        .map(|(pid, name)| Process { pid, name });
    let is_the_programs = |it: &Process| {
        it.pid != std::process::id() && !SYSTEM_HELPERS.contains(&it.name.to_lowercase().as_str())
    };
    all.filter(|it| members.contains(&it.pid) && is_the_programs(it) && it.is_running())
        .collect()
}

/// The layer is never unloaded, so a process that had it still has it.
pub fn runs_with_layer(pid: u32) -> bool {
    is_running(pid)
}

/// Makes the command hold on to nothing that the tool's caller might wait for: no pipe and no
/// working folder. Ctrl-C does not reach it.
pub fn detach(command: &mut Command) {
    // SAFETY: any handle may be given to these calls.
    let is_file = unsafe {
        for handle in [
            stdin().as_raw_handle(),
            stdout().as_raw_handle(),
            stderr().as_raw_handle(),
        ] {
            SetHandleInformation(handle, HANDLE_FLAG_INHERIT, 0);
        }
        GetFileType(stderr().as_raw_handle()) == FILE_TYPE_DISK
    };
    super::jobs::hand_down_launch(command);
    let errors = stderr()
        .as_handle()
        .try_clone_to_owned()
        .ok()
        .filter(|_| is_file || stderr().is_terminal());
    command
        .current_dir(std::env::temp_dir())
        .creation_flags(CREATE_NEW_PROCESS_GROUP)
        .stdout(Stdio::null())
        .stderr(errors.map_or(Stdio::null(), Stdio::from));
}
