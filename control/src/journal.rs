//! How `tickline run` learns how far the layer got in each process that it launched.
//!
//! The tool names a file in a variable, and the layer appends a line of JSON at each milestone.
//! That file is a named pipe where possible, since even a read-only sandbox may write to one.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::path::Path;

pub const VARIABLE: &str = "TICKLINE_RUN_JOURNAL";
/// The tool's working folder, where captures go if no setting says otherwise.
pub const FOLDER_VARIABLE: &str = "TICKLINE_RUN_FOLDER";

/// This holds the tool's process id.
pub const LAUNCHER_VARIABLE: &str = "TICKLINE_RUN_PID";

/// In the order in which a process reaches them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Milestone {
    /// The layer was loaded, but `--only` names another program.
    OtherProgram,
    /// The layer was loaded, but a setting was wrong.
    BadSetting,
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

/// A path that the tool needs in order to find names for a capture, and that the capture itself
/// must not hold.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Place {
    /// This is the id that the process has in its own namespace.
    pub pid: u32,
    pub kind: PlaceKind,
    pub path: OsString,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PlaceKind {
    /// The process had this program or library loaded.
    Binary,
    /// The layer may write to it for as long as the process lives.
    OpenCapture,
    ClosedCapture,
    /// These two have no path. If the latest of them is the first when the process ends, it has
    /// died.
    RingAtWork,
    RingAtRest,
    /// These have text in place of a path. For a GPU that is its vendor's and its own id, with a
    /// space between them.
    Gpu,
    /// The text is an id of `--replace`. After a refusal it goes on with a space and the cause.
    Replaced,
    RefusedReplacement,
}

pub fn append(journal: &Path, entries: &[impl Serialize]) -> io::Result<()> {
    let mut file = crate::platform::open_without_waiting()
        .append(true)
        .open(journal)?;
    // Each line is one write, so that lines from several processes do not mix.
    entries
        .iter()
        .try_for_each(|entry| file.write_all((serde_json::to_string(entry)? + "\n").as_bytes()))
}

pub fn read(journal: &Path) -> io::Result<Vec<Entry>> {
    Ok(parse(&std::fs::read(journal)?))
}

pub fn parse(lines: &[u8]) -> Vec<Entry> {
    lines_of_kind(lines)
}

pub fn places(lines: &[u8]) -> Vec<Place> {
    lines_of_kind(lines)
}

/// Lines that are cut, or that a later layer wrote, are passed over.
fn lines_of_kind<T: DeserializeOwned>(lines: &[u8]) -> Vec<T> {
    lines
        .split(|&byte| byte == b'\n')
        .filter_map(|line| serde_json::from_slice(line).ok())
        .collect()
}
