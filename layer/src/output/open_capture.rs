//! A capture's file from its opening record to its closing one. It tells `tickline run` of the
//! file, and leaves it to its owner to tell the user.

use super::file::{Appended, CaptureFile};
use super::{Origin, name};
use crate::process::Process;
use std::io;
use std::time::SystemTime;
use tickline_capture::model::{self, Losses};
use tickline_capture::write::{Chunk, Directory, Records};
use tickline_control::journal::{Event, Milestone};

pub struct OpenCapture {
    process: &'static Process,
    pub file: CaptureFile,
    directory: Directory,
    /// These are the first and the last frame that it has work of.
    pub frames: Option<[u64; 2]>,
}

impl OpenCapture {
    /// `named_for` is the time that a default name has in it.
    pub fn create(
        origin: Origin,
        named_for: SystemTime,
        description: &model::Process,
    ) -> io::Result<Self> {
        let mut file = CaptureFile::create(name::candidates(origin, named_for)?)?;
        let mut records = Records::default();
        records.process(description);
        if let Err(error) = file.append(&records.take_chunk().bytes, u64::MAX) {
            file.remove();
            return Err(error);
        }
        origin.process.reach(Milestone::File);
        origin
            .process
            .tell([Event::CaptureOpened(file.path().into())]);
        Ok(Self {
            process: origin.process,
            file,
            directory: Directory::default(),
            frames: None,
        })
    }

    /// It keeps room for the closing record within `most_bytes`.
    pub fn write(&mut self, chunk: &Chunk, most_bytes: u64) -> io::Result<Appended> {
        let offset = self.file.bytes();
        let room = most_bytes.saturating_sub(offset + self.directory.closing_bytes());
        if self.file.append(&chunk.bytes, room)? == Appended::NoRoom {
            return Ok(Appended::NoRoom);
        }
        if let Some(((first, _), last)) = chunk.first.zip(chunk.last_frame) {
            let [known_first, known_last] = self.frames.unwrap_or([first, last]);
            self.frames = Some([known_first.min(first), known_last.max(last)]);
        }
        self.directory.note(offset, chunk);
        Ok(Appended::Whole)
    }

    pub fn remove(self) {
        self.process
            .tell([Event::CaptureRemoved(self.file.path().into())]);
        self.file.remove();
    }

    /// Unless this is final, more chunks may follow.
    pub fn close(&mut self, reason: &str, losses: Losses, is_final: bool) -> io::Result<()> {
        let mut records = Records::default();
        records.closing(&self.directory.close(self.file.bytes(), reason, losses));
        self.file.append(&records.take_chunk().bytes, u64::MAX)?;
        if is_final {
            self.process.tell_of_binaries();
            self.process
                .tell([Event::CaptureClosed(self.file.path().into())]);
        }
        Ok(())
    }
}
