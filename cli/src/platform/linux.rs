//! The loader's search path, signals and exit statuses on Linux.

use crate::layer_files::LayerFiles;
use anyhow::{Context, Result};
use rustix::process::{Pid, Signal, kill_process};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithRawSiginfo;
use std::env;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};

/// `si_code` of a signal that the terminal sent, to the program as well as to this process.
const SENT_BY_KERNEL: i32 = 0x80;

fn folders(variable: &str, default: &str) -> Vec<PathBuf> {
    env::split_paths(
        &env::var_os(variable)
            .filter(|list| !list.is_empty())
            .unwrap_or(default.into()),
    )
    .collect()
}

/// Makes the loader find the implicit layer under `folder`, and prefer it to an installed one. Old
/// loaders have no variable for that, so it goes on the XDG paths.
pub fn add_to_loader_path(command: &mut Command, folder: &Path) -> Result<()> {
    let with_first = |first: PathBuf, rest: Vec<PathBuf>| {
        env::join_paths([first].into_iter().chain(rest))
            .with_context(|| format!("{} has a colon in it: set XDG_CACHE_HOME", folder.display()))
    };
    command.env(
        "XDG_CONFIG_DIRS",
        with_first(folder.into(), folders("XDG_CONFIG_DIRS", "/etc/xdg"))?,
    );
    // Of two layers with one name, new loaders take the first that they find and old ones the last.
    // The path is spelt differently there, or the loader would drop it as a repeat.
    if data_folders()
        .chain(dirs::data_dir())
        .any(|data| LayerFiles::under(&data).implicit_manifest.exists())
    {
        command.env(
            "XDG_DATA_DIRS",
            env::join_paths(data_folders().chain([folder.join("tickline/..")]))?,
        );
    }
    // Where this is set, newer loaders search nothing else.
    if let Some(only) = env::var_os("VK_IMPLICIT_LAYER_PATH") {
        command.env(
            "VK_IMPLICIT_LAYER_PATH",
            with_first(
                folder.join("vulkan/implicit_layer.d"),
                env::split_paths(&only).collect(),
            )?,
        );
    }
    Ok(())
}

fn data_folders() -> impl Iterator<Item = PathBuf> {
    folders("XDG_DATA_DIRS", "/usr/local/share:/usr/share").into_iter()
}

pub fn loader_searches(data_folder: &Path) -> bool {
    data_folders()
        .chain(dirs::data_dir())
        .any(|searched| searched == data_folder)
}

/// A signal that is ignored here, as under `nohup`, must stay ignored in the child. Catching it
/// would undo that.
pub(super) fn unless_ignored(signals: &[i32]) -> impl Iterator<Item = i32> {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let ignored = status
        .lines()
        .find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    signals
        .iter()
        .copied()
        .filter(move |signal| ignored.unwrap_or(0) >> (signal - 1) & 1 == 0)
}

/// Catches the signals that would end this process before its child. Must be made before the child
/// is.
pub struct Supervisor(SignalsInfo<WithRawSiginfo>);

impl Supervisor {
    pub fn new() -> Result<Self> {
        Ok(Self(SignalsInfo::new(
            unless_ignored(&[SIGINT, SIGQUIT, SIGTERM, SIGHUP]).chain([SIGCHLD]),
        )?))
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

/// As a shell would report it.
pub fn exit_code(status: ExitStatus) -> u8 {
    status
        .code()
        .or(status.signal().map(|signal| 128 + signal))
        .unwrap_or(1) as u8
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
