//! How `tickline run` learns how far the layer got in each process that it launched.
//!
//! The tool names a file in a variable, and the layer appends a line of JSON at each milestone.

use serde::{Deserialize, Serialize};
use std::io::{self, Write};
use std::path::Path;

pub const VARIABLE: &str = "TICKLINE_RUN_JOURNAL";
/// The tool's working folder, where captures go if no setting says otherwise.
pub const FOLDER_VARIABLE: &str = "TICKLINE_RUN_FOLDER";

/// In the order in which a process reaches them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Milestone {
    /// The layer was loaded, but `--only` names another program.
    OtherProgram,
    /// The layer was loaded, but a setting was wrong.
    BadSetting,
    Instance,
    Device,
    Submit,
    OutputFailed,
    File,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    pub pid: u32,
    pub program: String,
    pub milestone: Milestone,
    pub library: Option<Library>,
}

/// The layer that the loader took, which need not be the one that the tool brought.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Library {
    pub path: String,
    /// XXH3 of the file.
    pub hash: u64,
}

pub fn append(journal: &Path, entry: &Entry) -> io::Result<()> {
    // One write, so that lines from several processes do not mix.
    let line = serde_json::to_string(entry)? + "\n";
    std::fs::OpenOptions::new()
        .append(true)
        .open(journal)?
        .write_all(line.as_bytes())
}

pub fn read(journal: &Path) -> io::Result<Vec<Entry>> {
    Ok(std::fs::read_to_string(journal)?
        .lines()
        .filter_map(|line| serde_json::from_str(line).ok())
        .collect())
}
