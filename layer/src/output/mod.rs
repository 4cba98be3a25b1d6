//! The sink that writes a capture to a file.

mod file;
mod name;

pub use name::folder;

use crate::capture::{Extent, Refusal, Sink, StopReason};
use crate::generated::actions::ACTIONS;
use crate::messages::say;
use crate::platform;
use crate::privacy::given_name;
use crate::process::Process;
use file::{Appended, CaptureFile};
use std::io::{self, Seek, SeekFrom, Write};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, SystemTime};
use tickline_capture::model::{self, CommandInfo, Losses};
use tickline_capture::write::{Chunk, Directory, Records};
use tickline_control::journal::{Milestone, PlaceKind};
use tickline_control::settings::{Settings, names_a_timeline, warning_of_ending};

/// What is the same for all of a process's capture files.
#[derive(Clone, Copy)]
pub struct Origin {
    pub process: &'static Process,
    pub settings: &'static Settings,
    pub utc_offset_seconds: i32,
}

/// Names and creates the file when the first work arrives, and keeps it within `--max-size`.
pub struct FileSink {
    origin: Origin,
    started_ns: u64,
    partial_frame: Option<u64>,
    extent: Arc<Extent>,
    /// This is `None` until there is something to write.
    file: Option<CaptureFile>,
    directory: Directory,
    /// These are the first and the last frame that the file has work of.
    frames: Option<[u64; 2]>,
    has_warned_of_size: bool,
}

impl FileSink {
    pub fn new(
        origin: Origin,
        started_ns: u64,
        partial_frame: Option<u64>,
        extent: Arc<Extent>,
    ) -> Self {
        Self {
            origin,
            started_ns,
            partial_frame,
            frames: None,
            extent,
            file: None,
            directory: Directory::default(),
            has_warned_of_size: false,
        }
    }

    fn create(&self) -> io::Result<CaptureFile> {
        let Origin {
            process, settings, ..
        } = self.origin;
        let started =
            SystemTime::now() - Duration::from_nanos(platform::now_ns() - self.started_ns);
        let mut file = CaptureFile::create(name::candidates(self.origin, started)?)?;
        let commands = ACTIONS.iter().map(|(name, arguments)| CommandInfo {
            name: (*name).into(),
            arguments: arguments.iter().map(|&argument| argument.into()).collect(),
        });
        let mut records = Records::default();
        records.process(&model::Process {
            tickline_version: env!("CARGO_PKG_VERSION").into(),
            program: given_name(settings, process.program.as_bytes()),
            pid: process.pid,
            main_thread: Some(process.main_thread),
            platform: Some(format!(
                "{}-{}",
                std::env::consts::OS,
                std::env::consts::ARCH
            )),
            host_clock: Some(platform::CLOCK_NAME.into()),
            started: humantime::format_rfc3339_millis(started).to_string(),
            started_ns: self.started_ns,
            partial_frame: self.partial_frame,
            note: settings.note.clone(),
            settings: settings.recorded(),
            commands: commands.collect(),
        });
        file.append(&records.take_chunk().bytes, u64::MAX)?;
        self.extent.bytes.store(file.bytes(), Ordering::Relaxed);
        let _ = self.extent.path.set(file.path().into());
        process.reach(Milestone::File);
        process.tell_of(PlaceKind::OpenCapture, vec![file.path().into()]);
        say(format_args!("writing {}", file.path().display()));
        // `tickline run` has said this already.
        if let Some(warning) = warning_of_ending(file.path()).filter(|_| process.launcher.is_none())
        {
            say(format_args!("{warning}"));
        }
        Ok(file)
    }

    fn fail(&self, error: io::Error) -> Refusal {
        let cause = format!("capture stopped: {error}");
        // A file that was begun shows by itself that it is incomplete.
        if self.file.is_some() {
            say(format_args!("{cause}"));
        } else {
            self.origin.process.fail(Milestone::OutputFailed, cause);
        }
        Refusal::Failed
    }

    fn append(&mut self, bytes: &[u8], room: u64) -> Result<(), Refusal> {
        let file = self.file.as_mut().ok_or(Refusal::Failed)?;
        let appended = file.append(bytes, room);
        self.extent.bytes.store(file.bytes(), Ordering::Relaxed);
        match appended {
            Ok(Appended::Whole) => Ok(()),
            Ok(Appended::NoRoom) => Err(Refusal::Full),
            Err(error) => Err(self.fail(error)),
        }
    }

    fn bytes(&self) -> u64 {
        self.file.as_ref().map_or(0, CaptureFile::bytes)
    }

    fn say_it_is_full(&self) {
        let Some(file) = &self.file else { return };
        let covered = match self.frames {
            Some([first, last]) if first == last => format!("work of frame {first}"),
            Some([first, last]) => format!("frames {first} to {last}"),
            None => "hardly any work".into(),
        };
        say(format_args!(
            "capture stopped: {} has reached --max-size, with {covered}. The program runs on",
            file.path().display()
        ));
        if let Some(frames) = self.frames {
            let _ = self.extent.frames_when_full.set(frames);
        }
    }

    fn warn_of_size(&mut self) {
        let (bytes, Some(path)) = (self.bytes(), self.extent.path.get()) else {
            return;
        };
        if bytes > self.origin.settings.warn_size && !self.has_warned_of_size {
            self.has_warned_of_size = true;
            let per_frame = bytes / self.extent.frames.load(Ordering::Relaxed).max(1);
            say(format_args!(
                "{} has reached {bytes} bytes, at {per_frame} bytes a frame, and goes on growing; \
                 --frames, --max-size or --level timing would keep it smaller",
                path.display()
            ));
        }
    }
}

/// Ends a file whose writer is gone, after the last chunk that is known to be whole.
pub fn close_abandoned(extent: &Extent, losses: Losses) -> io::Result<()> {
    let Some(path) = extent.path.get().filter(|path| !names_a_timeline(path)) else {
        return Ok(());
    };
    let mut records = Records::default();
    records.closing(&model::Closing {
        reason: StopReason::Exit.key().into(),
        losses,
        ..Default::default()
    });
    let mut file = std::fs::File::options().write(true).open(path)?;
    file.set_len(extent.bytes.load(Ordering::Relaxed))?;
    file.seek(SeekFrom::End(0))?;
    file.write_all(&records.take_chunk().bytes)
}

impl Sink for FileSink {
    fn attach(&mut self) -> Result<(), Refusal> {
        let attached = match &mut self.file {
            Some(file) => file.open_on_this_thread(),
            None => self.create().map(|file| self.file = Some(file)),
        };
        attached.map_err(|error| self.fail(error))
    }

    fn write(&mut self, chunk: &Chunk) -> Result<(), Refusal> {
        let offset = self.bytes();
        let taken = offset + self.directory.closing_bytes();
        let room = self
            .origin
            .settings
            .max_size
            .map_or(u64::MAX, |limit| limit.saturating_sub(taken));
        let appended = self.append(&chunk.bytes, room);
        if appended == Err(Refusal::Full) {
            self.say_it_is_full();
        }
        appended?;
        if let Some(((first, _), last)) = chunk.first.zip(chunk.last_frame) {
            let [known_first, known_last] = self.frames.unwrap_or([first, last]);
            self.frames = Some([known_first.min(first), known_last.max(last)]);
        }
        self.directory.note(offset, chunk);
        self.warn_of_size();
        Ok(())
    }

    fn complete(&mut self, reason: StopReason, losses: Losses) -> Result<(), Refusal> {
        let mut records = Records::default();
        records.closing(&self.directory.close(self.bytes(), reason.key(), losses));
        self.append(&records.take_chunk().bytes, u64::MAX)?;
        if !reason.only_pauses() {
            let (process, path) = (self.origin.process, self.extent.path.get().cloned());
            process.tell_of_binaries();
            process.tell_of(PlaceKind::ClosedCapture, Vec::from_iter(path));
        }
        Ok(())
    }

    fn detach(&mut self) {
        if let Some(file) = &mut self.file {
            file.close_on_this_thread();
        }
    }
}
