//! The tool's end of the journal, in which each launched process says how far the layer got.

use super::naming::Namer;
use crate::launch::sensors::{Model, Sensors};
use crate::platform::{self, Process};
use anyhow::{Context, Result};
use std::collections::{BTreeMap, BTreeSet};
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
        let earlier = self.lines.len();
        // An empty pipe ends the reading with an error.
        let _ = self.file.read_to_end(&mut self.lines);
        if self.lines.len() > earlier {
            self.sensors.read_only(gpus_being_captured(&self.places()));
        }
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
        self.namer.name_closed(&places, &self.sensors);
    }

    pub fn name_closed_captures(&mut self) {
        self.namer.name_closed(&self.places(), &self.sensors);
    }

    /// This takes the captures of processes that have ended too.
    pub fn name_finished_captures(&mut self) {
        self.drain();
        self.namer.name_finished(&self.places(), &self.sensors);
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

fn gpus_being_captured(places: &[Place]) -> BTreeSet<Model> {
    let mut open = BTreeMap::<u32, i64>::new();
    for place in places {
        *open.entry(place.pid).or_default() += match place.kind {
            PlaceKind::OpenCapture | PlaceKind::RingAtWork => 1,
            PlaceKind::ClosedCapture | PlaceKind::RingAtRest => -1,
            _ => 0,
        };
    }
    let model = |place: &Place| {
        let (vendor, device) = place.path.to_str()?.split_once(' ')?;
        vendor.parse().ok().zip(device.parse().ok())
    };
    places
        .iter()
        .filter(|it| it.kind == PlaceKind::Gpu && open[&it.pid] > 0)
        .filter_map(model)
        .collect()
}
