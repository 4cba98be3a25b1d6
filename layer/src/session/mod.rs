//! Decides what goes into which capture.
//!
//! # Internals
//!
//! The `gate` starts and stops captures. Under its lock `frames` counts frames, `captures` opens
//! new ones, and `active` is the one that runs. A submit that gets `admission` has a lease on the
//! capture, which goes with the batch to the collector. Recording threads never take the gate's
//! lock: they read the `demand` that it publishes, and leave their CPU spans in its `inbox`.

mod active;
mod admission;
mod captures;
mod control;
mod demand;
mod exit;
mod frames;
mod gate;
mod hang_timer;
mod hitch_detector;
mod host_events;
mod inbox;
mod notices;
mod picture_frame;
mod rounds;
mod steering;
mod triggers;

pub use admission::Admission;
pub use demand::{Demand, Uninstrumented};
pub use hang_timer::HangTimer;
pub use picture_frame::HeldByCall;
pub use rounds::WindowId;

use crate::capture::StopReason;
use crate::lock::{Mutex, rank};
use crate::output::{self, Origin, SaveQuota};
use crate::per_process::PerProcess;

use crate::process::Process;
use crate::{messages, platform};
use control::ControlServer;
use exit::Exit;
use gate::Gate;
use inbox::Inbox;
use std::any::Any;

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};
use std::time::Instant;

use tickline_control::journal::Milestone;
use tickline_control::seccomp::Calls;
use tickline_control::settings::Settings;

/// How long the program is held up for the disk, when it exits or destroys its last device.
const DISK_TIMEOUT_NS: u64 = 2_000_000_000;

static CURRENT: PerProcess<Session> = PerProcess::new();

/// All the capturing that one process does, over all its instances and devices.
pub struct Session {
    pub process: &'static Process,
    pub settings: &'static Settings,
    pub demand: &'static Demand,
    inbox: &'static Inbox,
    quota: &'static SaveQuota,
    gate: Mutex<Gate, rank::Gate>,
    sources: Mutex<Vec<Arc<dyn Source>>, rank::Sources>,
    devices_made: AtomicU32,
    /// This is the time that the layer has taken on all the program's threads, while captures ran.
    pub own_cpu_ns: AtomicU64,
    /// It listens while there is a device.
    control: Mutex<Option<ControlServer>, rank::ControlServer>,
    exit: Exit,
}

/// A device, as far as the session knows it: something whose results may still be on their way.
pub trait Source: Any + Send + Sync {
    /// The process is exiting. Every source hears this before any is waited for, so that their
    /// waits do not add up.
    fn hurry(&self);

    /// Hands over the results of all work that finishes soon, and then leaves the driver alone.
    /// Returns how many captured batches it gave up on.
    fn drain_and_suspend(&self, started: Instant) -> u64;

    fn resume(&self);
}

impl Session {
    /// A forked child does not find its parent's session.
    pub fn existing() -> Option<&'static Self> {
        CURRENT.get()
    }

    /// The settings of the first instance to make a device hold for the whole process.
    pub fn get_or_start(settings: &Settings) -> &'static Self {
        CURRENT.get_or_make(|| Self::new(Box::leak(Box::new(settings.clone()))))
    }

    fn new(settings: &'static Settings) -> Self {
        let process = Process::current();
        let demand: &Demand = Box::leak(Box::default());
        let inbox: &Inbox = Box::leak(Box::default());
        let quota: &SaveQuota = Box::leak(Box::default());
        // Asking for all of these now gives the user one notice in place of several.
        for (calls, is_wanted) in [
            (Calls::Threads, settings.threads),
            (Calls::Perf, settings.stacks),
            (Calls::Control, true),
            (Calls::Descriptors, true),
            (Calls::Scheduling, true),
        ] {
            if is_wanted {
                platform::seccomp::allows(calls);
            }
        }
        let origin = Origin {
            process,
            settings,
            utc_offset_seconds: platform::utc_offset_seconds(),
        };
        Self {
            process,
            settings,
            demand,
            inbox,
            quota,
            gate: Mutex::new(Gate::new(origin, demand, inbox, quota, platform::now_ns())),
            sources: Mutex::default(),
            devices_made: AtomicU32::new(0),
            own_cpu_ns: AtomicU64::new(0),
            control: Mutex::default(),
            exit: Exit::default(),
        }
    }

    pub fn next_device_id(&self) -> u32 {
        self.devices_made.fetch_add(1, Ordering::Relaxed)
    }

    /// Names a device that the layer has failed to set itself up on, and has each capture count it
    /// as a loss.
    pub fn note_unprofiled_device(&self, name: &str, cause: &str) {
        self.gate.lock().note_unprofiled_device();
        self.process.fail(
            Milestone::NotProfiled,
            format!("not profiling {name}: {cause}"),
        );
    }

    pub fn sources(&self) -> Vec<Arc<dyn Source>> {
        self.sources.lock().clone()
    }

    pub fn add_source(&'static self, source: Arc<dyn Source>) {
        let mut sources = self.sources.lock();
        if sources.is_empty() && !self.exit.has_begun() {
            *self.control.lock() =
                ControlServer::start(self.process, |connection| self.answer(connection));
            self.process.note_devices(true);
        }
        sources.push(source);
        drop(sources);
        self.process.reach(Milestone::Device);
        if self.devices_made.load(Ordering::Relaxed).is_power_of_two() {
            exit::register_handler();
        }
        self.tick();
    }

    /// A program may leave by `_exit` once it has cleaned up, so the last device to go leaves the
    /// captures complete.
    pub fn remove_source(&self, source: &dyn Source) {
        let mut sources = self.sources.lock();
        sources.retain(|other| !std::ptr::addr_eq(&**other, source));
        if sources.is_empty() {
            self.control.lock().take();
            drop(sources);
            self.complete_captures(if self.exit.has_begun() {
                StopReason::Exit
            } else {
                StopReason::DeviceDestroyed
            });
            // Another thread may have made a device meanwhile.
            let sources = self.sources.lock();
            self.process.note_devices(!sources.is_empty());
        }
    }

    fn complete_captures(&self, reason: StopReason) {
        // A watchdog ends a hung program from another thread, and so does Ctrl-C on Windows.
        let is_by_itself =
            !self.exit.has_begun() || platform::thread_id() == self.process.main_thread;
        if let Some(active) = self.gate.lock().active() {
            active.pause(platform::now_ns(), is_by_itself);
        }
        self.tick();
        let captures = self.gate.lock().captures().to_vec();
        let until_ns = platform::now_ns() + DISK_TIMEOUT_NS;
        for capture in captures {
            capture.complete_now(reason, until_ns);
            // Where this fails the file is still readable, and says that it is incomplete.
            if capture.is_abandoned() {
                capture
                    .complete_in_new_sink(|bytes| output::reopen_abandoned(&capture.extent, bytes));
            }
        }
        let mut notices = self.gate.lock().closing_notices();
        // `tickline run` says this itself, since it may yet save the ring.
        if reason == StopReason::Exit
            && self.process.launcher.is_none()
            && self.process.has_reached(Milestone::Ring)
        {
            notices.extend(self.quota.notice_of_no_files());
        }
        for notice in notices {
            messages::say(format_args!("{notice}"));
        }
        self.process.tell_of_calls_left_out();
        messages::flush();
    }

    /// Passes CPU spans and messages on, and lets timers take effect while the program is idle.
    /// Returns the frame that has not ended yet.
    pub fn tick(&self) -> u64 {
        self.inbox.pass_on(|| self.gate.lock().captures().to_vec());
        let mut gate = self.gate.lock();
        gate.drop_stopped_capture();
        let now_ns = platform::now_ns();
        gate.advance(now_ns);
        let frame = gate.frames.index();
        let notice = gate.notice(now_ns);
        if let Some(active) = gate.active() {
            active.check_for_hang(frame, now_ns);
        }
        let has_started = !gate.captures().is_empty();
        drop(gate);

        if let Some(notice) = notice {
            messages::say(format_args!("{notice}"));
        }
        if has_started && !self.process.has_reached(Milestone::Started) {
            self.process.reach(Milestone::Started);
        }
        self.process.note_any_fault();
        self.process.tell_of_calls_left_out();
        self.process.tell_of_binaries();
        messages::deliver();
        frame
    }

    /// A program that gives the GPU nothing while that is still busy has not fallen silent.
    pub fn note_gpu_is_busy(&self) {
        if let Some(active) = self.gate.lock().active() {
            active.note_activity(platform::now_ns());
        }
    }

    /// Whether the captures' sinks have been given all that has happened so far.
    pub fn is_written(&self) -> bool {
        let captures = self.gate.lock().captures().to_vec();
        captures.iter().all(|capture| capture.is_written())
    }
}
