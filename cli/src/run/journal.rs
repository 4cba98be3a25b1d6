//! The tool's end of the journal, in which each launched process says how far the layer got.

use super::naming::Namer;
use crate::platform::{self, Process};
use anyhow::{Context, Result};
use std::fs::File;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;
use tempfile::TempPath;
use tickline_control::journal::{self, Entry, Place, PlaceKind};
use tickline_control::platform::open_without_waiting;

/// Its file is removed when this is dropped.
pub struct Journal {
    path: TempPath,
    file: File,
    lines: Vec<u8>,
    namer: Namer,
}

impl Journal {
    /// It goes beside the layer, since a sandbox that can see the one can see the other.
    pub fn create(folder: &Path) -> Result<Self> {
        let make = |path: &Path| {
            if platform::make_named_pipe(path) {
                Ok(())
            } else {
                File::create_new(path).map(drop)
            }
        };
        let made = tempfile::Builder::new()
            .prefix("journal")
            .make_in(folder, make);
        Self::open(
            made.with_context(|| format!("cannot write in the folder {}", folder.display()))?
                .into_temp_path()
                .keep()?,
        )
    }

    /// It is opened for writing too, so that a pipe is never left without a writer.
    pub fn open(path: PathBuf) -> Result<Self> {
        let file = open_without_waiting().read(true).append(true).open(&path);
        let file = file.with_context(|| format!("cannot read {}", path.display()))?;
        platform::enlarge_pipe(&file);
        Ok(Self {
            path: TempPath::try_from_path(path)?,
            file,
            lines: Vec::new(),
            namer: Namer::default(),
        })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Takes what has been written so far. A launch with many processes needs this now and then, or
    /// the pipe would fill. Returns how many bytes there have been in all.
    pub fn drain(&mut self) -> usize {
        // An empty pipe ends the reading with an error.
        let _ = self.file.read_to_end(&mut self.lines);
        self.lines.len()
    }

    pub fn entries(&mut self) -> Vec<Entry> {
        self.drain();
        journal::parse(&self.lines)
    }

    pub fn places(&self) -> Vec<Place> {
        journal::places(&self.lines)
    }

    /// This is for a capture of that process which the tool itself has written.
    pub fn name_own_capture(&mut self, pid: u32, path: PathBuf) {
        let mut places = self.places();
        places.push(Place {
            pid,
            kind: PlaceKind::ClosedCapture,
            path: path.into(),
        });
        self.namer.name_closed(&places);
    }

    pub fn name_closed_captures(&mut self) {
        self.namer.name_closed(&self.places());
    }

    /// This takes the captures of processes that have ended too.
    pub fn name_finished_captures(&mut self) {
        self.drain();
        self.namer.name_finished(&self.places());
    }

    /// Returns the processes of this launch that are still running.
    pub fn survivors(&self) -> Vec<Process> {
        let look = || platform::processes_of_launch(&self.path);
        let found = look();
        if !found.is_empty() {
            return found;
        }
        // A process shows no environment while it starts another program, and a daemon may have
        // been forking.
        std::thread::sleep(Duration::from_millis(10));
        look()
    }

    /// Leaves the journal to another process, which can read all of it as long as the returned file
    /// stays open.
    pub fn hand_over(mut self) -> Result<(PathBuf, File)> {
        if !self.file.metadata()?.is_file() {
            let _ = self.file.write(&self.lines);
        }
        Ok((self.path.keep()?, self.file))
    }
}
