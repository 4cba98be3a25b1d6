//! Decides what goes into which capture, and writes it.
//!
//! # Internals
//!
//! The `gate` counts frames and starts and stops captures. A submit that it admits gets a [`Ticket`], which goes with
//! the batch to the collector. A stopped `capture` is closed by its `writer` once its last ticket is gone, so stopping
//! waits for the frames in flight without anybody blocking.

mod capture;
mod control;
mod gate;
mod outlook;
mod output;
mod writer;

pub use capture::Ticket;
pub use outlook::BareBuffer;

use crate::device::Device;
use crate::platform;
use crate::process::{self, Process};
use capture::Capture;
use control::ControlServer;
use gate::Gate;
use outlook::Outlook;
use parking_lot::Mutex;
use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;
use tickline_capture::model::{CpuActivity, CpuSpan, FrameEnd};
use tickline_control::journal::Milestone;
use tickline_control::settings::{FrameBy, Settings};
use tickline_control::socket::{Request, Status};

/// How long an exiting program is held up for work that is still on the GPU, and then for the disk.
const EXIT_GPU_WAIT_NS: u64 = 1_000_000_000;
const EXIT_LOCK_WAIT: Duration = Duration::from_millis(500);
const WRITER_WAIT_NS: u64 = 2_000_000_000;

pub struct Session {
    pub process: &'static Process,
    pub settings: Settings,
    pub outlook: Outlook,
    utc_offset_seconds: i32,
    gate: Mutex<Gate>,
    devices: Mutex<Vec<Arc<Device>>>,
    devices_made: AtomicU32,
    /// Listens while there is a device.
    control: Mutex<Option<ControlServer>>,
}

/// Where a submit call belongs.
#[derive(Default)]
pub struct Admission {
    pub frame: u64,
    pub call: u64,
    pub thread: u32,
    pub ticket: Option<Ticket>,
}

/// A name that the program gave, as a capture may hold it.
pub fn given_name(settings: &Settings, name: &[u8]) -> String {
    if settings.anonymous && !name.is_empty() {
        format!("#{:012x}", xxhash_rust::xxh3::xxh3_64(name) >> 16)
    } else {
        String::from_utf8_lossy(name).into()
    }
}

impl Session {
    pub fn new(process: &'static Process, settings: Settings) -> Self {
        Self {
            process,
            gate: Mutex::new(Gate::new(&settings, platform::now_ns())),
            settings,
            outlook: Outlook::default(),
            utc_offset_seconds: platform::utc_offset_seconds(),
            devices: Mutex::default(),
            devices_made: AtomicU32::new(0),
            control: Mutex::default(),
        }
    }

    pub fn next_device_id(&self) -> u32 {
        self.devices_made.fetch_add(1, Ordering::Relaxed)
    }

    pub fn device(&self, handle: ash::vk::Device) -> Option<Arc<Device>> {
        self.devices.lock().iter().find(|device| device.calls.device() == handle).cloned()
    }

    pub fn add_device(&'static self, device: &Arc<Device>) {
        let mut devices = self.devices.lock();
        if devices.is_empty() {
            *self.control.lock() = ControlServer::start(self);
        }
        devices.push(device.clone());
        drop(devices);
        self.process.reach(Milestone::Device);
        if self.devices_made.load(Ordering::Relaxed).is_power_of_two() {
            platform::at_exit(process::on_exit);
        }
        self.tick();
    }

    /// A program may leave by `_exit` once it has cleaned up, so the last device to go leaves the file complete.
    pub fn remove_device(&self, device: &Device) {
        let mut devices = self.devices.lock();
        devices.retain(|other| !std::ptr::eq(&**other, device));
        if devices.is_empty() {
            self.control.lock().take();
            drop(devices);
            self.close_files("device_destroyed");
        }
    }

    pub fn finish_at_exit(&self) {
        // A signal handler may call `exit` on a thread that holds one of the locks. The file then just stays cut.
        let Some(mut gate) = self.gate.try_lock_for(EXIT_LOCK_WAIT) else { return };
        let until_ns = platform::now_ns() + EXIT_LOCK_WAIT.as_nanos() as u64;
        while gate.captures().iter().any(|capture| capture.is_locked()) {
            if platform::now_ns() > until_ns {
                return;
            }
            std::thread::yield_now();
        }
        if !gate.close_for_exit() {
            return;
        }
        drop(gate);
        self.control.lock().take();
        let (devices, deadline_ns) = (self.devices.lock().clone(), platform::now_ns() + EXIT_GPU_WAIT_NS);
        devices.iter().for_each(|device| device.collector.finish_by(deadline_ns));
        devices.iter().for_each(|device| device.collector.wait_until_finished(deadline_ns + WRITER_WAIT_NS));
        self.close_files("exit");
    }

    fn close_files(&self, reason: &'static str) {
        let (captures, until_ns) = (self.gate.lock().captures(), platform::now_ns() + WRITER_WAIT_NS);
        captures.iter().for_each(|capture| capture.close_file(reason, until_ns));
    }

    /// Lets timers take effect while the program is idle. Returns the frame that has not ended yet.
    pub fn tick(&'static self) -> u64 {
        let mut gate = self.gate.lock();
        gate.advance(self, platform::now_ns());
        gate.frame()
    }

    /// Does what is asked, and says where that leaves things. It never waits for the GPU or the disk.
    pub fn steer(&'static self, request: Request) -> Status {
        let mut gate = self.gate.lock();
        gate.advance(self, platform::now_ns());
        match request {
            Request::Start => gate.start(),
            Request::Stop => gate.stop("request"),
            Request::Status => {}
        }
        gate.advance(self, platform::now_ns());
        let (state, latest) = gate.state();
        Status {
            pid: self.process.pid,
            program: self.process.program.clone(),
            state,
            frames: latest.map_or(0, |capture| capture.frames.load(Ordering::Relaxed)),
            bytes: latest.map_or(0, |capture| capture.bytes.load(Ordering::Relaxed)),
            file: latest.and_then(|capture| capture.path.get()).map(|path| path.as_os_str().into()),
        }
    }

    /// `marks_frame_end` says that the call carries a frame mark.
    pub fn admit(&'static self, has_buffers: bool, marks_frame_end: bool) -> Admission {
        let mut gate = self.gate.lock();
        let now_ns = platform::now_ns();
        gate.advance(self, now_ns);
        let (frame, call, capture) = gate.count_submit(has_buffers);
        let ticket = capture.map(Ticket::new);
        if marks_frame_end && self.settings.frame_by == FrameBy::Auto {
            gate.end_frame(self, FrameEnd::Mark, now_ns);
        } else if has_buffers && self.submits_end_frames() {
            gate.end_frame(self, FrameEnd::Submit, now_ns);
        }
        drop(gate);

        if has_buffers && call.is_power_of_two() {
            self.process.reach(Milestone::Submit);
        }
        let thread = ticket.as_ref().map_or(0, |ticket| introduce_thread(ticket));
        if let Some(ticket) = ticket.as_ref().filter(|_| has_buffers) {
            ticket.note_work();
        }
        Admission { frame, call, thread, ticket }
    }

    /// After the call has gone down, since that is when lower layers register their own exit handlers.
    pub fn note_submitted(&self, admission: Admission, start_ns: u64) {
        if admission.call.is_power_of_two() {
            platform::at_exit(process::on_exit);
        }
        if let Some(ticket) = admission.ticket {
            let (thread, end_ns) = (admission.thread, platform::now_ns());
            ticket.add_cpu_span(CpuSpan {
                thread,
                activity: CpuActivity::Submit,
                start_ns,
                end_ns,
                subject: admission.call,
            });
        }
    }

    fn submits_end_frames(&self) -> bool {
        match self.settings.frame_by {
            FrameBy::Auto => !self.process.has_own_frames.load(Ordering::Relaxed),
            frame_by => frame_by == FrameBy::Submit,
        }
    }

    /// For a present or a sparse bind. Returns a ticket for the frame that it ends, for the call's own span.
    pub fn end_frame(&'static self, is_present: bool, has_mark: bool) -> Option<Ticket> {
        let mut gate = self.gate.lock();
        let now_ns = platform::now_ns();
        gate.advance(self, now_ns);
        let ticket = gate.current().map(Ticket::new);
        let ended_by = match self.settings.frame_by {
            FrameBy::Auto if has_mark => Some(FrameEnd::Mark),
            FrameBy::Auto | FrameBy::Present => is_present.then_some(FrameEnd::Present),
            FrameBy::Submit => None,
        };
        if let Some(ended_by) = ended_by {
            gate.end_frame(self, ended_by, now_ns);
        }
        ticket
    }

    /// The span ends now.
    pub fn add_cpu_span(&self, activity: CpuActivity, start_ns: u64, subject: u64) {
        let capture = self.gate.lock().current().cloned();
        if let Some(capture) = capture {
            self.add_cpu_span_to(&capture, activity, start_ns, subject);
        }
    }

    pub fn add_cpu_span_to(&self, capture: &Capture, activity: CpuActivity, start_ns: u64, subject: u64) {
        let end_ns = platform::now_ns();
        let is_wait = activity.waits_for_gpu() || activity == CpuActivity::WaitForPresent;
        if is_wait && u128::from(end_ns - start_ns) < self.settings.min_wait.as_nanos() {
            capture.count_short_wait();
        } else {
            capture.add_cpu_span(CpuSpan { thread: introduce_thread(capture), activity, start_ns, end_ns, subject });
        }
    }
}

/// Returns the calling thread's id, and gives its name to each capture once.
fn introduce_thread(capture: &Capture) -> u32 {
    thread_local!(static KNOWN_TO: Cell<(u64, u32)> = const { Cell::new((0, 0)) });
    if KNOWN_TO.get().0 != capture.id {
        KNOWN_TO.set((capture.id, platform::thread_id()));
        capture.add_thread(KNOWN_TO.get().1, &platform::thread_name());
    }
    KNOWN_TO.get().1
}
