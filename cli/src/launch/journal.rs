//! The tool's end of the journal, in which each launched process says how far the layer got.

use super::history::History;
use super::naming::Namer;
use super::sensors::Sensors;
use crate::output::text;
use crate::platform::{self, Process};
use anyhow::{Context, Result};
use std::fs::File;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;
use tempfile::TempPath;
use tickline_control::journal::{self, Entry, Event, ProcessEvent};
use tickline_control::platform::open_without_waiting;

/// Its file is removed when this is dropped.
pub struct Journal {
    path: TempPath,
    file: File,
    lines: Vec<u8>,
    /// This many bytes of the lines are in the history.
    parsed_bytes: usize,
    history: History,
    namer: Namer,
    sensors: Sensors,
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
            parsed_bytes: 0,
            history: History::default(),
            namer: Namer::default(),
            sensors: Sensors::default(),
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
        let new = &self.lines[self.parsed_bytes..];
        if let Some(last_newline) = new.iter().rposition(|&byte| byte == b'\n') {
            self.history.add_lines(&new[..last_newline]);
            self.parsed_bytes += last_newline + 1;
            self.sensors.read_only(self.history.gpus_being_captured());
        }
        self.lines.len()
    }

    /// It goes as far as the latest [`drain`](Self::drain).
    pub fn history(&self) -> &History {
        &self.history
    }

    pub fn entries(&mut self) -> Vec<Entry> {
        self.drain();
        self.history.entries.clone()
    }

    /// Notes what the tool has done or found on a process's behalf. It goes through the file, so
    /// that whoever takes the journal over knows it too.
    pub fn add(&mut self, pid: u32, event: Event) {
        self.drain();
        // Where the journal is an ordinary file, a write through `self.file` would move its reading
        // position too.
        let _ = journal::open(&self.path)
            .and_then(|file| journal::append(&file, &[ProcessEvent { pid, event }]));
        self.drain();
    }

    /// Takes the captures that the layer has closed for good, such as after F10.
    pub fn name_closed_captures(&mut self) {
        self.name_captures(|_| false);
    }

    /// This also takes the captures of processes that have ended, however that was.
    pub fn name_finished_captures(&mut self) {
        self.name_captures(|pid| !platform::runs_with_layer(pid));
    }

    fn name_captures(&mut self, has_ended: impl Fn(u32) -> bool) {
        self.drain();
        for (path, capture) in self.history.captures.clone() {
            if self.namer.has_done(capture) || !(capture.is_closed || has_ended(capture.pid)) {
                continue;
            }
            let is_there = path.exists();
            // Meanwhile the layer may have removed the file, or made another under its name.
            self.drain();
            if self
                .history
                .captures
                .get(&path)
                .is_none_or(|it| it.id != capture.id)
            {
                continue;
            }
            if is_there {
                self.namer
                    .name(&path, capture, &self.history, &self.sensors);
            } else {
                text::say(&format!(
                    "{} was written, but is not there. Either it has been deleted or moved, or the program ran in a \
                     sandbox with a private folder of that name: -o chooses one that the sandbox shares",
                    path.display()
                ));
                self.add(capture.pid, Event::CaptureRemoved(path));
            }
        }
    }

    /// Returns the processes of this launch that are still running.
    pub fn survivors(&self) -> Vec<Process> {
        let scan = || platform::processes_of_launch(&self.path);
        let found = scan();
        if !found.is_empty() {
            return found;
        }
        // A process shows no environment while it starts another program, and a daemon may have
        // been forking.
        std::thread::sleep(Duration::from_millis(10));
        scan()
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
