//! Writes the ring of a program that has died.

use crate::output::new_file::{self, NewFile};
use anyhow::{Context, Result, ensure};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::time::SystemTime;
use tickline_capture::format::chunk;
use tickline_capture::model::{Process, Trigger, TriggerCause};
use tickline_capture::ring::{Ring, SAVED};
use tickline_capture::write::{Directory, Records};
use tickline_control::journal::{Place, PlaceKind};
use tickline_control::settings::{Naming, Settings, names_a_folder, names_a_timeline};

/// The opening and the closing record take less than this.
const FRAMING_BYTES: u64 = 16 << 10;

/// `places` are those that the process has told of, and so have the files that it saved itself.
pub fn write(
    settings: &Settings,
    output: &Path,
    places: &[Place],
    process: &Process,
    ring: &Ring,
    status: Option<ExitStatus>,
) -> Result<PathBuf> {
    let mut files = Vec::from_iter(
        places
            .iter()
            .filter(|it| it.kind == PlaceKind::OpenCapture)
            .map(|it| &it.path),
    );
    // The name of a file that was removed is used again.
    files.sort();
    files.dedup();
    let sizes = Vec::from_iter(
        files
            .iter()
            .filter_map(|path| Some(Path::new(path).metadata().ok()?.len())),
    );
    ensure!(
        (sizes.len() as u64) < settings.max_saves,
        "--max-saves {} has been reached",
        settings.max_saves
    );
    let left = settings.max_saved_size.saturating_sub(sizes.iter().sum());
    let (most_bytes, setting) = match settings.max_size {
        Some(limit) if limit <= left => (limit, "max_size"),
        _ => (left, "max_saved_size"),
    };
    let room = most_bytes.saturating_sub(FRAMING_BYTES);
    let mut window = ring
        .window(process, room, setting)
        .context("it was empty")?;
    let bytes: u64 = window.entries.iter().map(|entry| entry.bytes()).sum();
    ensure!(
        bytes <= room,
        "--{} leaves no room for it",
        setting.replace('_', "-")
    );

    let path = free_name(settings, output, process)?;
    let mut new = NewFile::create(&path)?;
    let mut records = Records::default();
    records.process(&window.process);
    records.trigger(&Trigger {
        cause: TriggerCause::Death,
        time_ns: ring.latest_work_ns(),
        frame: ring.latest_frame(),
        exit_status: status.map(|status| status.to_string()),
        ..Trigger::default()
    });
    let mut append = |bytes: &[u8]| {
        let written = new.file.write_all(bytes).map(|()| bytes.len() as u64);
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
