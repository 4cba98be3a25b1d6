//! How `tickline run` learns how far the layer got in each process that it launched.
//!
//! The tool names a file in a variable, and the layer appends a line of JSON at each milestone.
//! That file is a named pipe where possible, since even a read-only sandbox may write to one.

use crate::platform;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::fs::File;
use std::io::{self, Read};
use std::path::PathBuf;

pub use platform::open_to_append as open;

pub const VARIABLE: &str = "TICKLINE_RUN_JOURNAL";
/// The tool's working folder, where captures go if no setting says otherwise.
pub const FOLDER_VARIABLE: &str = "TICKLINE_RUN_FOLDER";

/// This holds the tool's process id.
pub const LAUNCHER_VARIABLE: &str = "TICKLINE_RUN_PID";

/// In the order in which a process reaches them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Milestone {
    /// The tool has seen the process with a driver and no loader, and has written this itself.
    LoaderBypassed,
    /// The layer was loaded, but `--only` names another program.
    OtherProgram,
    /// The layer was loaded, but a setting was wrong.
    BadSetting,
    /// `vkCreateInstance` failed below the layer.
    InstanceFailed,
    Instance,
    /// The layer had a panic, and profiles nothing more.
    Fault,
    /// A device could not be profiled.
    NotProfiled,
    Device,
    /// A capture has started, and waits for work.
    Started,
    Submit,
    /// A ring has work in it.
    Ring,
    OutputFailed,
    File,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    pub pid: u32,
    pub program: String,
    pub milestone: Milestone,
    pub library: Option<Library>,
    /// For a failure, this is what the layer told the user.
    #[serde(default)]
    pub cause: Option<String>,
}

/// The layer that the loader took, which need not be the one that the tool brought.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Library {
    pub path: String,
    pub hash: u64,
}

impl Library {
    /// Only the file's length and its start are hashed, which has the build id and the headers. The
    /// program waits for this, and one that ends before it is done leaves no entry.
    pub fn hash_of(file: impl Read, length: u64) -> io::Result<u64> {
        const HASHED_BYTES: u64 = 64 << 10;
        let mut start = Vec::new();
        file.take(HASHED_BYTES).read_to_end(&mut start)?;
        Ok(xxhash_rust::xxh3::xxh3_64_with_seed(&start, length))
    }
}

/// An [`Event`], with the id that its process has in its own namespace.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ProcessEvent {
    pub pid: u32,
    pub event: Event,
}

/// What the tool needs to know of a process besides its milestones. Paths come this way because a
/// capture must not hold them.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    /// The process had this program or library loaded.
    Binary(#[serde(with = "any_path")] PathBuf),
    /// The layer may write to it for as long as the process lives.
    CaptureOpened(#[serde(with = "any_path")] PathBuf),
    CaptureClosed(#[serde(with = "any_path")] PathBuf),
    /// The layer has removed it, and may use its name again.
    CaptureRemoved(#[serde(with = "any_path")] PathBuf),
    /// The ring has been saved to it for a hang or a lost device. If the program then exits with a
    /// failure, that needs no file of its own.
    FailureSaved(#[serde(with = "any_path")] PathBuf),
    Ring(RingState),
    /// The process has made a device on this model of GPU.
    Gpu {
        vendor_id: u32,
        device_id: u32,
    },
    /// The id is one that `--replace` was given.
    Replaced {
        id: String,
    },
    ReplacementRefused {
        id: String,
        cause: String,
    },
    /// A variant of `tickline try` cannot run. The cause is a clause.
    VariantRefused {
        variant: u32,
        cause: String,
    },
    /// The results of some calls cannot be compared.
    Unchecked {
        cause: String,
    },
    /// A command buffer whose calls were given to variants has been submitted again.
    FixedTurns,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RingState {
    /// A process that ends in this state has died.
    Recording,
    /// The process is exiting, or has destroyed its last device.
    Paused,
    /// The ring was stopped on request or at a limit.
    Stopped,
}

/// Serde's own form of a path fails on one that is not UTF-8.
mod any_path {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};
    use std::ffi::OsString;
    use std::path::{Path, PathBuf};

    pub fn serialize<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
        path.as_os_str().serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<PathBuf, D::Error> {
        OsString::deserialize(deserializer).map(PathBuf::from)
    }
}

pub fn append(file: &File, entries: &[impl Serialize]) -> io::Result<()> {
    // Each line is one write, so that lines from several processes do not mix.
    entries.iter().try_for_each(|entry| {
        platform::append_whole(file, (serde_json::to_string(entry)? + "\n").as_bytes())
    })
}

/// Returns the lines that are a `T`, which is an [`Entry`] or a [`ProcessEvent`]. Lines that are
/// cut, or that another version of the layer wrote, are passed over.
pub fn parse<T: DeserializeOwned>(lines: &[u8]) -> Vec<T> {
    lines
        .split(|&byte| byte == b'\n')
        .filter_map(|line| serde_json::from_slice(line).ok())
        .collect()
}
