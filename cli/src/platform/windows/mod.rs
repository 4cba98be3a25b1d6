//! Exit statuses, files and the desktop on Windows.

mod jobs;
mod keys;
mod peers;
mod processes;
mod unnamed_file;

pub use jobs::{Interrupt, Job, Supervisor};
pub use keys::listen_for_hotkeys;
pub use peers::is_from_own_user;
pub use processes::{Process, detach, processes_of_launch, runs_with_layer, variable_of};
pub use unnamed_file::UnnamedFile;

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::process::{Command, ExitCode, ExitStatus};
use std::ptr::{null, null_mut};
use tickline_control::platform::system::wide;
use windows_sys::Win32::UI::Shell::ShellExecuteW;
use windows_sys::Win32::UI::WindowsAndMessaging::SW_SHOWNORMAL;

/// A status has 32 bits here, which an `ExitCode` cannot hold. So this may not return.
pub fn exit_code(status: ExitStatus) -> ExitCode {
    let code = status.code().unwrap_or(1);
    u8::try_from(code).map_or_else(|_| std::process::exit(code), ExitCode::from)
}

pub fn open_in_browser(address: &str) {
    // SAFETY: the address ends in a zero, and all else may be null.
    unsafe {
        ShellExecuteW(
            null_mut(),
            null(),
            wide(address).as_ptr(),
            null(),
            null(),
            SW_SHOWNORMAL,
        )
    };
}

/// Returns what to start for a program as the user typed it. The command prompt searches the
/// current folder first, and Rust's `Command` does not search it at all.
pub fn locate_program(program: &OsStr) -> OsString {
    let path = Path::new(".").join(program);
    let is_searched = Path::new(program).components().count() == 1
        && std::env::var_os("NoDefaultCurrentDirectoryInExePath").is_none();
    [path.with_added_extension("exe"), path]
        .into_iter()
        .find(|it| is_searched && it.extension().is_some() && it.is_file())
        .map_or_else(|| program.into(), Into::into)
}

/// A program inherits no handler of the tool's.
pub fn hand_down_signals(_: &mut Command) {}

/// No file system has named pipes here.
pub fn make_named_pipe(_: &Path) -> bool {
    false
}

pub fn enlarge_pipe(_: &std::fs::File) {}

/// A library that some program has loaded can be renamed, but neither replaced nor removed.
pub fn make_way_for(path: &Path) {
    if path.extension().is_some_and(|ending| ending == "dll") {
        let aside = path.with_added_extension("old");
        let _ = std::fs::rename(path, &aside);
        let _ = std::fs::remove_file(aside);
    }
}

/// Whether Ctrl-C has ended the program.
pub fn was_interrupted(status: ExitStatus) -> bool {
    status.code() == Some(windows_sys::Win32::Foundation::STATUS_CONTROL_C_EXIT)
}

/// This is for a bug report, and so has no name of the machine's or the user's.
pub fn describe_machine() -> [(&'static str, Option<String>); 2] {
    let read = |key, name| {
        windows_registry::LOCAL_MACHINE
            .open(key)
            .and_then(|key| key.get_string(name))
            .ok()
    };
    let build = read(
        r"SOFTWARE\Microsoft\Windows NT\CurrentVersion",
        "CurrentBuild",
    );
    [
        (
            "CPU",
            read(
                r"HARDWARE\DESCRIPTION\System\CentralProcessor\0",
                "ProcessorNameString",
            ),
        ),
        (
            "Kernel",
            build.map(|build| format!("Windows, build {build}")),
        ),
    ]
}

/// Returns a command that has the system's shell run that line.
pub fn shell(line: &std::ffi::OsStr) -> std::process::Command {
    use std::os::windows::process::CommandExt;
    let mut command = std::process::Command::new("cmd");
    command.arg("/C").raw_arg(line);
    command
}
