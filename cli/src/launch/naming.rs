//! Finds names for a launch's captures in the binaries that its processes had loaded, and appends
//! them to those captures, with what the GPU's sensors said meanwhile and the devices' peaks.
//!
//! The layer tells the paths through the journal. So the search costs the program nothing, and no
//! capture holds a path.

use super::history::{Capture, History};
use crate::capture_file::CaptureFile;
use crate::kept_peaks::KeptPeaks;
use crate::launch::sensors::Sensors;
use crate::output::text;
use anyhow::Result;
use std::collections::{BTreeSet, HashSet};
use std::fs::OpenOptions;
use std::io::Write;
use std::path::Path;
use tickline_capture::model::DevicePeaks;
use tickline_capture::write::Records;
use tickline_control::settings::names_a_timeline;
use tickline_symbols::Symbols;

/// Remembers the ids of the captures that it has named.
#[derive(Default)]
pub struct Namer {
    done: HashSet<usize>,
}

impl Namer {
    pub fn has_done(&self, capture: Capture) -> bool {
        self.done.contains(&capture.id)
    }

    pub fn name(&mut self, path: &Path, capture: Capture, history: &History, sensors: &Sensors) {
        self.done.insert(capture.id);
        if !path.is_file() || names_a_timeline(path) {
            return;
        }
        // A library may be gone by now, or have been visible only inside a container.
        let binaries = history
            .binaries_of(capture.pid)
            .filter_map(|it| it.canonicalize().ok());
        let mut symbols = Symbols::default();
        for binary in BTreeSet::from_iter(binaries) {
            let _ = symbols.add_file(&binary);
        }
        if let Err(error) = append_names(path, capture.pid, &symbols, sensors) {
            text::say(&format!(
                "{} lacks the names from the program's binaries: {error:#}",
                path.display()
            ));
        }
    }
}

fn append_names(path: &Path, pid: u32, symbols: &Symbols, sensors: &Sensors) -> Result<()> {
    let capture = CaptureFile::open(path)?;
    // Skimming a long capture takes a while, and mostly there is nothing to be named.
    let settings = capture.settings()?;
    if !symbols.has_shaders()
        && !sensors.has_readings()
        && !settings.stacks
        && settings.counts.is_none()
    {
        return Ok(());
    }
    let reader = capture.skim()?;
    let context = reader.context();
    let length = path.metadata()?.len();

    let names = symbols.names_for(context).without(context.names());
    // Inside a container, the same path may have meant another file. After half a chunk, nothing
    // more could be read.
    let is_own_and_whole = context.process.pid == pid && reader.whole_bytes() == length;
    let mut records = Records::default();
    if !names.is_empty() && !settings.anonymous {
        records.names(&names);
    }
    if let Ok(started) = humantime::parse_rfc3339(&context.process.started) {
        let ended = path.metadata()?.modified()?;
        let states = context
            .devices
            .values()
            .filter_map(|device| sensors.state_of(device, started, ended));
        states.for_each(|state| records.gpu_state(&state));
    }
    let kept = KeptPeaks::load();
    for device in context
        .devices
        .values()
        .filter(|_| settings.counts.is_some())
    {
        kept.of(device).inspect(|&peaks| {
            records.peaks(&DevicePeaks {
                device: device.id,
                peaks,
            })
        });
    }
    if records.is_empty() || !is_own_and_whole {
        return Ok(());
    }
    let bytes = records.take_chunk().bytes;
    anyhow::ensure!(
        settings
            .max_size
            .is_none_or(|limit| length + bytes.len() as u64 <= limit),
        "they do not fit under --max-size, and --symbols finds them again"
    );
    let mut file = OpenOptions::new().append(true).open(path)?;
    // Half a chunk would make a complete capture look cut.
    Ok(file
        .write_all(&bytes)
        .inspect_err(|_| drop(file.set_len(length)))?)
}
