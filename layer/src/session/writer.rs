//! The thread that writes a capture's file. It alone may block on the disk.

use super::capture::{Capture, HostEvents, WriterState};
use super::given_name;
use super::output::{Output, Refusal};
use crate::generated::actions::ACTIONS;
use crate::process::say;
use crate::{fault, platform, probes};
use std::io;
use std::sync::atomic::Ordering;
use std::time::{Duration, SystemTime};
use tickline_capture::model::{CommandInfo, Loss, Losses, Process};
use tickline_capture::write::{Chunk, Directory, Records};
use tickline_control::journal::Milestone;

const PERIOD: Duration = Duration::from_millis(100);

pub struct Writer {
    output: Output,
    directory: Directory,
    written_losses: Losses,
    has_warned_of_size: bool,
}

impl Writer {
    /// `paused` is the state that an earlier thread left.
    pub fn run(capture: &Capture, paused: Option<Box<Self>>) {
        let outcome = fault::contain(|| paused.map_or_else(|| Self::open(capture), Ok)?.write_until_closed(capture));
        if let Some(Err(error)) = &outcome {
            capture.session.process.reach(Milestone::OutputFailed);
            say(format_args!("capture stopped: {error}"));
        }
        if !matches!(outcome, Some(Ok(()))) {
            capture.refuses_data.store(true, Ordering::Relaxed);
            capture.stop("output_failed");
            let mut outbox = capture.outbox();
            (outbox.chunks, outbox.writer) = (Vec::new(), WriterState::Finished);
        }
        capture.changed.notify_all();
    }

    fn open(capture: &Capture) -> io::Result<Box<Self>> {
        let session = capture.session;
        let started = SystemTime::now() - Duration::from_nanos(platform::now_ns() - capture.started_ns);
        let mut output = Output::create(session, started)?;
        let commands = ACTIONS.iter().map(|(name, arguments)| CommandInfo {
            name: (*name).into(),
            arguments: arguments.iter().map(|&argument| argument.into()).collect(),
        });
        let mut records = Records::default();
        records.process(&Process {
            tickline_version: env!("CARGO_PKG_VERSION").into(),
            program: given_name(&session.settings, session.process.program.as_bytes()),
            pid: session.process.pid,
            started: humantime::format_rfc3339_millis(started).to_string(),
            started_ns: capture.started_ns,
            note: session.settings.note.clone(),
            settings: session.settings.recorded(),
            commands: commands.collect(),
        });
        output.append(&records.take_chunk().bytes, u64::MAX)?;
        let _ = capture.path.set(output.path().into());
        session.process.reach(Milestone::File);
        say(format_args!("writing {}", output.path().display()));
        Ok(Box::new(Self {
            output,
            directory: Directory::default(),
            written_losses: Losses::new(),
            has_warned_of_size: false,
        }))
    }

    fn write_until_closed(mut self: Box<Self>, capture: &Capture) -> io::Result<()> {
        loop {
            let mut outbox = capture.outbox();
            let is_drained = || capture.is_stopped() && capture.tickets.load(Ordering::Acquire) == 0;
            if outbox.chunks.is_empty() && outbox.close_reason.is_none() && !is_drained() {
                outbox = capture.wait(outbox, PERIOD);
            }
            let (is_drained, close_reason) = (is_drained(), outbox.close_reason.take());
            let reason = outbox.stop_reason.or(close_reason).filter(|_| is_drained || close_reason.is_some());
            let (chunks, host) = (std::mem::take(&mut outbox.chunks), std::mem::take(&mut outbox.host));
            drop(outbox);

            // The CPU side goes first, so that in a cut file no arrow lacks the submit that it starts from.
            self.write_host_events(capture, host)?;
            for chunk in chunks {
                probes::reach("write");
                self.write(capture, &chunk)?;
                capture.queued_bytes.fetch_sub(chunk.bytes.len(), Ordering::Relaxed);
            }
            let Some(reason) = reason else { continue };
            self.write_closing(capture, reason)?;

            let mut outbox = capture.outbox();
            if outbox.chunks.is_empty() {
                outbox.close_reason = None;
                capture.has_work.store(false, Ordering::Relaxed);
                outbox.writer = if is_drained { WriterState::Finished } else { WriterState::Paused(self) };
                return Ok(());
            }
        }
    }

    fn write_host_events(&mut self, capture: &Capture, host: HostEvents) -> io::Result<()> {
        let mut records = Records::default();
        host.threads.iter().for_each(|thread| records.thread(thread));
        records.cpu_spans(&host.spans);
        records.frames(&host.frames);
        records.short_waits(host.short_waits);
        let losses = capture.losses();
        if losses != self.written_losses {
            records.losses(&losses);
            self.written_losses = losses;
        }
        if records.is_empty() { Ok(()) } else { self.write(capture, &records.take_chunk()) }
    }

    fn write(&mut self, capture: &Capture, chunk: &Chunk) -> io::Result<()> {
        let (settings, offset) = (&capture.session.settings, self.output.bytes());
        let room =
            settings.max_size.map_or(u64::MAX, |limit| limit.saturating_sub(offset + self.directory.closing_bytes()));
        if capture.refuses_data.load(Ordering::Relaxed)
            || self.output.append(&chunk.bytes, room)? == Some(Refusal::NoRoom)
        {
            capture.refuses_data.store(true, Ordering::Relaxed);
            capture.lose(Loss::SizeLimit, chunk.submissions);
            capture.stop("max_size");
            return Ok(());
        }
        self.directory.note(offset, chunk);
        let bytes = self.output.bytes();
        capture.bytes.store(bytes, Ordering::Relaxed);
        if bytes > settings.warn_size && !std::mem::replace(&mut self.has_warned_of_size, true) {
            let per_frame = bytes / capture.frames.load(Ordering::Relaxed).max(1);
            say(format_args!(
                "{} has reached {bytes} bytes, at {per_frame} bytes a frame, and goes on growing; \
                 --frames, --max-size or --level timing would keep it smaller",
                self.output.path().display()
            ));
        }
        Ok(())
    }

    fn write_closing(&mut self, capture: &Capture, reason: &str) -> io::Result<()> {
        let mut records = Records::default();
        // A stop that came after this turn began still explains the missing data best.
        let reason = if capture.refuses_data.load(Ordering::Relaxed) { "max_size" } else { reason };
        records.closing(&self.directory.close(self.output.bytes(), reason, capture.losses()));
        self.output.append(&records.take_chunk().bytes, u64::MAX)?;
        capture.bytes.store(self.output.bytes(), Ordering::Relaxed);
        Ok(())
    }
}
