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

/// Catches the signals that would end this process before its child. Must be made before the child
/// is.
pub struct Supervisor(SignalsInfo<WithRawSiginfo>);

impl Supervisor {
    pub fn new() -> Result<Self> {
        // The program may handle a signal that its parent ignores or blocks, so these are caught
        // whatever their state.
        let caught = [SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGCHLD];
        let signals = SignalsInfo::new(caught)?;
        super::signals::unblock(&caught);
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

/// Returns the paths at which the loader looks for its file of settings, in its order.
pub fn loader_settings_paths() -> impl Iterator<Item = PathBuf> {
    let own = dirs::config_dir().into_iter().chain(dirs::data_dir());
    let all = own
        .chain(folders("XDG_CONFIG_DIRS", "/etc/xdg"))
        .chain(["/etc".into()])
        .chain(data_folders());
    all.map(|folder| folder.join("vulkan/loader_settings.d/vk_loader_settings.json"))
}

/// No library can be loaded from a file system that is mounted `noexec`.
pub fn forbids_libraries(folder: &Path) -> bool {
    rustix::fs::statvfs(folder)
        .is_ok_and(|mount| mount.f_flag.contains(rustix::fs::StatVfsMountFlags::NOEXEC))
}

/// Says why that executable cannot have the layer, if the file itself shows it.
pub fn obstacle_in_executable(path: &Path) -> Option<&'static str> {
    use std::io::Read;
    use std::os::unix::fs::MetadataExt;
    const SET_USER_ID: u32 = 0o4000;
    let (metadata, mut start) = (path.metadata().ok()?, [0; 5]);
    if metadata.mode() & SET_USER_ID != 0 && metadata.uid() != rustix::process::getuid().as_raw() {
        return Some(
            "is set-user-ID, so the loader ignores the variables that lead it to the layer",
        );
    }
    std::fs::File::open(path)
        .ok()?
        .read_exact(&mut start)
        .ok()?;
    (start == *b"\x7fELF\x01" && usize::BITS == 64).then_some("is 32-bit, and the layer is 64-bit")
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
