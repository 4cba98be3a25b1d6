//! The sink that writes all of a capture to a file.

use super::file::Appended;
use super::open_capture::OpenCapture;
use super::{Origin, Start};
use crate::capture::{Extent, Refusal, Sink, StopReason};
use crate::messages::say;
use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use tickline_capture::model::Losses;
use tickline_capture::write::Chunk;
use tickline_control::journal::Milestone;
use tickline_control::settings::warning_of_ending;

/// Names and creates the file when the first work arrives, and keeps it within `--max-size`.
pub struct FileSink {
    origin: Origin,
    start: Start,
    extent: Arc<Extent>,
    /// This is `None` until there is something to write.
    output: Option<OpenCapture>,
    has_warned_of_size: bool,
}

impl FileSink {
    pub fn new(origin: Origin, start: Start, extent: Arc<Extent>) -> Self {
        Self {
            origin,
            start,
            extent,
            output: None,
            has_warned_of_size: false,
        }
    }

    fn create(&self) -> io::Result<OpenCapture> {
        let description = self.origin.describe(self.start);
        let output = OpenCapture::create(self.origin, self.start.wall_time(), &description)?;
        let path = output.file.path();
        self.extent
            .bytes
            .store(output.file.bytes(), Ordering::Relaxed);
        let _ = self.extent.path.set(path.into());
        // The capture of `tickline try` is its own, and goes when it ends.
        if self.origin.settings.trial.is_none() {
            say(format_args!("writing {}", path.display()));
        }
        // `tickline run` has said this already.
        if let Some(warning) =
            warning_of_ending(path).filter(|_| self.origin.process.launcher.is_none())
        {
            say(format_args!("{warning}"));
        }
        Ok(output)
    }

    fn fail(&self, error: io::Error) -> Refusal {
        let cause = format!("capture stopped: {error}");
        // A file that was begun shows by itself that it is incomplete.
        if self.output.is_some() {
            say(format_args!("{cause}"));
        } else {
            self.origin.process.fail(Milestone::OutputFailed, cause);
        }
        Refusal::Failed
    }

    fn change<T>(
        &mut self,
        change: impl FnOnce(&mut OpenCapture) -> io::Result<T>,
    ) -> Result<T, Refusal> {
        let output = self.output.as_mut().ok_or(Refusal::Failed)?;
        let outcome = change(output);
        self.extent
            .bytes
            .store(output.file.bytes(), Ordering::Relaxed);
        outcome.map_err(|error| self.fail(error))
    }

    fn say_it_is_full(&self) {
        let Some(OpenCapture { file, frames, .. }) = &self.output else {
            return;
        };
        let covered = match *frames {
            Some([first, last]) if first == last => format!("work of frame {first}"),
            Some([first, last]) => format!("frames {first} to {last}"),
            None => "hardly any work".into(),
        };
        say(format_args!(
            "capture stopped: {} has reached --max-size, with {covered}. The program runs on",
            file.path().display()
        ));
        if let Some(frames) = *frames {
            let _ = self.extent.frames_when_full.set(frames);
        }
    }

    fn warn_of_size(&mut self) {
        let Some(path) = self.extent.path.get() else {
            return;
        };
        let bytes = self.extent.bytes.load(Ordering::Relaxed);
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

impl Sink for FileSink {
    fn attach(&mut self) -> Result<(), Refusal> {
        let attached = match &mut self.output {
            Some(output) => output.file.open_on_this_thread(),
            None => self.create().map(|output| self.output = Some(output)),
        };
        attached.map_err(|error| self.fail(error))
    }

    fn write(&mut self, chunk: &Chunk) -> Result<(), Refusal> {
        let most_bytes = self.origin.settings.max_size.unwrap_or(u64::MAX);
        if self.change(|output| output.write(chunk, most_bytes))? == Appended::NoRoom {
            self.say_it_is_full();
            return Err(Refusal::Full);
        }
        self.warn_of_size();
        Ok(())
    }

    fn complete(&mut self, reason: StopReason, losses: Losses) -> Result<(), Refusal> {
        self.change(|output| output.close(reason.key(), losses, !reason.only_pauses()))
    }

    fn detach(&mut self) {
        if let Some(output) = &mut self.output {
            output.file.close_on_this_thread();
        }
    }
}
