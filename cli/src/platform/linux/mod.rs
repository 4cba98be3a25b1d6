//! Signals, exit statuses and pipes on Linux.

mod jobs;
mod peers;
mod processes;
mod signals;
mod unnamed_file;
mod x11;

pub use jobs::{Interrupt, Job};
pub use peers::is_from_own_user;
pub use processes::{Process, detach, processes_of_launch, runs_with_layer, variable_of};
pub use signals::hand_down_signals;
pub use unnamed_file::UnnamedFile;
pub use x11::listen_for_hotkeys;

use anyhow::Result;
use rustix::process::{Pid, Signal, kill_process};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithRawSiginfo;
use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Child, Command, ExitCode, ExitStatus, Stdio};

/// `si_code` of a signal that the terminal sent, to the program as well as to this process.
const SENT_BY_KERNEL: i32 = 0x80;

/// Catches the signals that would end this process before its child. Must be made before the child
/// is.
pub struct Supervisor(SignalsInfo<WithRawSiginfo>);

impl Supervisor {
    pub fn new() -> Result<Self> {
        // The program may handle a signal that its parent ignores or blocks, so these are caught
        // whatever their state.
        let caught = [SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGCHLD];
        let signals = SignalsInfo::new(caught)?;
        signals::unblock(&caught);
        Ok(Self(signals))
    }

    /// Passes on the signals that only this process got.
    pub fn wait(mut self, child: &mut Child) -> Result<ExitStatus> {
        loop {
            if let Some(status) = child.try_wait()? {
                return Ok(status);
            }
            // A terminal that hangs up tells only the leader of its session.
            let only_here = self.0.wait().filter(|info| {
                info.si_signo != SIGCHLD
                    && (info.si_code != SENT_BY_KERNEL
                        || (info.si_signo == SIGHUP && leads_session()))
            });
            for signal in only_here.filter_map(|info| Signal::from_named_raw(info.si_signo)) {
                let _ = kill_process(Pid::from_child(child), signal);
            }
        }
    }
}

/// Not through `rustix`, whose ids cannot be 0. In a container, that is the id of a leader outside
/// it.
fn leads_session() -> bool {
    // SAFETY: it takes no pointer and changes nothing.
    let leader = unsafe { libc::getsid(0) };
    leader as u32 == std::process::id()
}

/// Whether Ctrl-C has ended the program. A shell passes that on as 128 and the signal.
pub fn was_interrupted(status: ExitStatus) -> bool {
    let signal = status.signal().or(status.code().map(|code| code - 128));
    signal == Some(SIGINT)
}

/// As a shell would report it.
pub fn exit_code(status: ExitStatus) -> ExitCode {
    ExitCode::from(
        status
            .code()
            .or(status.signal().map(|signal| 128 + signal))
            .unwrap_or(1) as u8,
    )
}

/// Does nothing on a machine without a desktop, where `xdg-open` might take over the terminal with
/// a text browser.
pub fn open_in_browser(address: &str) {
    if ["DISPLAY", "WAYLAND_DISPLAY"]
        .into_iter()
        .any(|variable| env::var_os(variable).is_some())
    {
        let mut command = Command::new("xdg-open");
        command
            .arg(address)
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        std::thread::spawn(move || command.status());
    }
}

/// Returns what to start for a program as the user typed it. The system searches as a shell does.
pub fn locate_program(program: &OsStr) -> OsString {
    program.into()
}

/// Returns false where the file system has no named pipes.
pub fn make_named_pipe(path: &Path) -> bool {
    rustix::fs::mkfifoat(
        rustix::fs::CWD,
        path,
        rustix::fs::Mode::RUSR | rustix::fs::Mode::WUSR,
    )
    .is_ok()
}

/// Gives a pipe as much room as any user may have.
pub fn enlarge_pipe(pipe: &std::fs::File) {
    let _ = rustix::pipe::fcntl_setpipe_size(pipe, 1 << 20);
}

/// A file that is in use can be replaced here.
pub fn make_way_for(_: &Path) {}

/// This is for a bug report, and so has no name of the machine's or the user's.
pub fn describe_machine() -> [(&'static str, Option<String>); 2] {
    let read = |path| std::fs::read_to_string(path).ok();
    let model = |text: String| {
        text.lines().find_map(|line| {
            Some(
                line.strip_prefix("model name")?
                    .split_once(':')?
                    .1
                    .trim()
                    .into(),
            )
        })
    };
    [
        ("CPU", read("/proc/cpuinfo").and_then(model)),
        (
            "Kernel",
            read("/proc/sys/kernel/osrelease").map(|it| format!("Linux {}", it.trim())),
        ),
    ]
}

/// Returns a command that has the system's shell run that line.
pub fn shell(line: &std::ffi::OsStr) -> std::process::Command {
    let mut command = std::process::Command::new("sh");
    command.arg("-c").arg(line);
    command
}
