//! Writes the ring of a program that has died.

use crate::output::new_file::{self, NewFile};
use anyhow::{Context, Result};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::time::SystemTime;
use tickline_capture::format::chunk;
use tickline_capture::model::{Process, RecordedSettings, Trigger, TriggerCause};
use tickline_capture::ring::{Limits, Ring, SAVED, Window};
use tickline_capture::write::{Directory, Records};
use tickline_control::settings::{Naming, Settings, names_a_folder, names_a_timeline};

/// The opening and the closing record take less than this.
const FRAMING_BYTES: u64 = 16 << 10;

/// The tool's copy of a process's ring.
pub struct RingCopy {
    pub process: Process,
    pub ring: Ring,
}

impl RingCopy {
    /// This stands in for the ring of a process that died before the tool had reached it.
    pub fn empty(pid: u32, program: &str, settings: &Settings) -> Self {
        let process = Process {
            tickline_version: env!("CARGO_PKG_VERSION").into(),
            program: if settings.anonymous {
                String::new()
            } else {
                program.into()
            },
            pid,
            started: humantime::format_rfc3339_millis(SystemTime::now()).to_string(),
            note: settings.note.clone(),
            settings: RecordedSettings {
                anonymous: settings.anonymous,
                ring: settings.ring.map(|time| time.as_secs_f64()),
                ..RecordedSettings::default()
            },
            ..Process::default()
        };
        let ring = Ring::new(Limits {
            time_ns: 0,
            bytes: 0,
        });
        Self { process, ring }
    }
}

/// A process dies only once, so `--max-saves` and `--max-saved-size` do not hold for this file.
pub fn write(
    settings: &Settings,
    output: &Path,
    RingCopy { process, ring }: &RingCopy,
    status: Option<ExitStatus>,
) -> Result<PathBuf> {
    let room = settings
        .max_size
        .unwrap_or(u64::MAX)
        .saturating_sub(FRAMING_BYTES);
    let mut window = ring
        .window(process, room, "max_size")
        .unwrap_or_else(|| Window::empty(process));
    // The shortest window may be too long, and then loses its end.
    let mut bytes = 0;
    window.entries.retain(|entry| {
        bytes += entry.bytes();
        bytes <= room
    });

    let path = free_name(settings, output, process)?;
    let new = NewFile::create(&path)?;
    let mut records = Records::default();
    records.process(&window.process);
    records.trigger(&Trigger {
        cause: TriggerCause::Death,
        time_ns: ring.latest_work_ns().max(window.process.started_ns),
        frame: ring.latest_frame(),
        exit_status: status.map(|status| status.to_string()),
        ..Trigger::default()
    });
    let append = |bytes: &[u8]| {
        let written = new
            .file
            .as_file()
            .write_all(bytes)
            .map(|()| bytes.len() as u64);
        written.with_context(|| format!("cannot write {}", path.display()))
    };
    let mut offset = append(&chunk::file_header())? + append(&records.take_chunk().bytes)?;
    let mut directory = Directory::default();
    for entry in &window.entries {
        if let Some(chunk) = window.cutter.chunk_for(entry) {
            directory.note(offset, &chunk);
            offset += append(&chunk.bytes)?;
        }
    }
    records.closing(&directory.close(offset, SAVED, window.cutter.losses()));
    append(&records.take_chunk().bytes)?;
    new.keep()?;
    Ok(path)
}

/// This is always a capture, even where the layer was asked for timelines.
fn free_name(settings: &Settings, output: &Path, process: &Process) -> Result<PathBuf> {
    let naming = Naming {
        program: (!settings.anonymous).then_some(&process.program),
        pid: process.pid,
        started: SystemTime::now(),
        utc_offset_seconds: process.utc_offset_seconds.unwrap_or(0),
    };
    let is_timeline = !names_a_folder(output) && names_a_timeline(output);
    let output = if is_timeline {
        output.with_extension("tkl")
    } else {
        output.into()
    };
    let mut candidates = naming.candidates(&output);
    candidates
        .find(|path| new_file::ensure_name_is_free(path).is_ok())
        .context("no name is free")
}
