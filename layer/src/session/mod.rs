//! Decides what goes into which capture.
//!
//! # Internals
//!
//! The `gate` starts and stops captures. Under its lock `frames` counts frames, `captures` opens
//! new ones, and `active` is the one that runs. A submit that the gate admits gets a lease on the
//! capture, which goes with the batch to the collector. Recording threads never take the gate's
//! lock: they read the `demand` that it publishes, and leave their CPU spans in its `inbox`.

mod active;
mod captures;
mod control;
mod demand;
mod exit;
mod frames;
mod gate;
mod hang_timer;
mod hitch_detector;
mod inbox;
mod notices;
mod picture_frame;
mod rounds;
mod steering;
mod triggers;

pub use demand::{Demand, Uninstrumented};
pub use hang_timer::HangTimer;
pub use picture_frame::HeldByCall;
pub use rounds::WindowId;

use crate::capture::{HostEvent, Lease, StopReason};
use crate::lock::{Mutex, rank};
use crate::output::{self, Origin, SaveQuota};
use crate::per_process::PerProcess;
use crate::privacy::given_name;
use crate::process::Process;
use crate::{cpu_meter, fault, messages, platform};
use control::ControlServer;
use exit::Exit;
use gate::Gate;
use inbox::Inbox;
use std::any::Any;
use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};
use std::time::Instant;
use tickline_capture::model::{
    CpuActivity, CpuSpan, Created, FrameEnd, Interval, Loss, OwnCpu, QueueMark, Thread,
};
use tickline_control::journal::Milestone;
use tickline_control::seccomp::Calls;
use tickline_control::settings::{FrameBy, Settings};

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

/// Where a submit call belongs.
#[derive(Default)]
pub struct Admission {
    pub frame: u64,
    pub call: u64,
    pub thread: u32,
    /// This is `None` if it belongs to no capture.
    pub lease: Option<Lease>,
    pub takes_pictures: bool,
}

impl Admission {
    /// Counts that many batches as lost to its capture, if it has one.
    pub fn lose(&self, loss: Loss, count: usize) {
        if let Some(lease) = &self.lease {
            lease.lose(loss, count as u64);
        }
    }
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

    /// `marks_frame_end` says that the call carries a frame mark.
    pub fn admit(&self, has_buffers: bool, marks_frame_end: bool, passes: HeldByCall) -> Admission {
        let is_capturable = self.outlives_exit(has_buffers.into());
        let mut gate = self.gate.lock();
        if !is_capturable || !self.exit.is_open() {
            return Admission {
                frame: gate.frames.index(),
                ..Admission::default()
            };
        }
        let now_ns = platform::now_ns();
        gate.advance(now_ns);
        let frame = gate.frames.index();
        let (call, lease) = gate.count_submit(has_buffers, now_ns);
        let takes_pictures = gate
            .active()
            .is_some_and(|it| it.pictures.note_call(frame, passes));
        if let Some(active) = gate.active().filter(|_| passes.has_twins) {
            active.note_twins();
        }
        if marks_frame_end && self.settings.frame_by == FrameBy::Auto {
            self.end_marked_frame(&mut gate, now_ns);
        } else if has_buffers && self.submits_end_frames() {
            gate.end_frame(FrameEnd::Submit, now_ns);
        }
        drop(gate);

        if has_buffers && !self.process.has_reached(Milestone::Submit) {
            self.process.reach(Milestone::Submit);
        }
        if has_buffers
            && lease.is_some()
            && self.settings.ring.is_some()
            && !self.process.has_reached(Milestone::Ring)
        {
            self.process.reach(Milestone::Ring);
        }
        let thread = lease
            .as_ref()
            .map_or(0, |lease| self.introduce_thread(lease.id));
        Admission {
            frame,
            call,
            thread,
            lease,
            takes_pictures,
        }
    }

    /// Returns `None` unless the capture wants a picture of what is about to be presented.
    pub fn admit_picture_of_present(&self) -> Option<Admission> {
        if !self.demand.wants_pictures() || !self.exit.is_open() {
            return None;
        }
        let mut gate = self.gate.lock();
        let frame = gate.frames.index();
        let active = gate.active().filter(|it| it.pictures.is_due(frame))?;
        let image = HeldByCall {
            any: true,
            have_pictures: true,
            ..HeldByCall::default()
        };
        Some(Admission {
            frame,
            takes_pictures: active.pictures.note_call(frame, image),
            lease: Some(active.lease.clone()),
            ..Admission::default()
        })
    }

    /// This comes after the call has gone down, since that is when lower layers register their own
    /// exit handlers.
    pub fn note_submitted(&self, admission: Admission, start_ns: u64) {
        let Admission {
            call,
            thread,
            lease,
            ..
        } = admission;
        if call.is_power_of_two() {
            exit::register_handler();
        }
        let Some(lease) = lease else { return };
        let span = CpuSpan {
            thread,
            activity: CpuActivity::Submit,
            start_ns,
            end_ns: platform::now_ns(),
            subject: call,
        };
        self.inbox.add(lease.id, HostEvent::Span(span));
        self.release(lease);
    }

    fn end_marked_frame(&self, gate: &mut Gate, now_ns: u64) {
        self.process.has_own_frames.store(true, Ordering::Relaxed);
        gate.end_frame(FrameEnd::Mark, now_ns);
    }

    fn submits_end_frames(&self) -> bool {
        match self.settings.frame_by {
            FrameBy::Auto => !self.process.has_own_frames.load(Ordering::Relaxed),
            frame_by => frame_by == FrameBy::Submit,
        }
    }

    pub fn add_window(&self, id: WindowId, replaced: WindowId) {
        self.process.has_own_frames.store(true, Ordering::Relaxed);
        self.gate.lock().frames.rounds.add(id, replaced);
    }

    pub fn remove_window(&self, id: WindowId) {
        self.gate.lock().frames.rounds.remove(id);
    }

    /// This is for any call but a submit that may end a frame. Returns a lease for that frame, for
    /// the call's own span.
    pub fn end_frame(&self, presented: &[WindowId], has_mark: bool) -> Option<Lease> {
        let is_capturable = self.outlives_exit(0);
        let mut gate = self.gate.lock();
        if !is_capturable || !self.exit.is_open() {
            return None;
        }
        let now_ns = platform::now_ns();
        gate.advance(now_ns);
        let lease = gate.current().cloned();
        match self.settings.frame_by {
            FrameBy::Auto if has_mark => self.end_marked_frame(&mut gate, now_ns),
            FrameBy::Auto | FrameBy::Present if !presented.is_empty() => {
                gate.present(presented, now_ns)
            }
            _ => {}
        }
        lease
    }

    pub fn add_queue_mark(&self, name: &[u8]) {
        if let Some(capture) = self.demand.capture() {
            let mark = QueueMark {
                thread: self.introduce_thread(capture),
                time_ns: platform::now_ns(),
                name: given_name(self.settings, name),
            };
            self.inbox.add(capture, HostEvent::QueueMark(mark));
        }
    }

    /// Passes on what the CPU meter has of the calling thread. This may allocate, so no draw calls it.
    pub fn report_own_cpu(&self) {
        let time_ns = platform::now_ns();
        let Some((ns, capture)) = cpu_meter::take_ns(time_ns).zip(self.demand.capture()) else {
            return;
        };
        self.own_cpu_ns.fetch_add(ns, Ordering::Relaxed);
        fault::contain(|| {
            let own = OwnCpu {
                thread: self.introduce_thread(capture),
                time_ns,
                ns,
            };
            self.inbox.add(capture, HostEvent::OwnCpu(own));
        });
    }

    /// Adds a span that ends now to the capture that is running. This takes no lock.
    pub fn add_cpu_span(&self, activity: CpuActivity, start_ns: u64, subject: u64) {
        if let Some(capture) = self.demand.capture() {
            self.add_call(capture, activity, start_ns, subject);
        }
    }

    /// This is the same for a call that created `count` pipelines or failed to.
    pub fn add_creation(&self, time: Interval, count: u32, pipelines: Vec<Created>) {
        let Some(capture) = self.demand.capture() else {
            return;
        };
        let span = CpuSpan {
            thread: self.introduce_thread(capture),
            activity: CpuActivity::CreatePipelines,
            start_ns: time.start_ns,
            end_ns: time.end_ns,
            subject: count.into(),
        };
        self.inbox
            .add(capture, HostEvent::Creation(span, pipelines));
    }

    /// This is the same for a call that may have stopped its own capture, by ending a frame.
    pub fn add_cpu_span_to(&self, lease: Lease, activity: CpuActivity, start_ns: u64) {
        self.add_call(lease.id, activity, start_ns, 0);
        self.release(lease);
    }

    /// While the capture runs, the gate's own lease keeps it open for the spans that have been
    /// added.
    fn release(&self, lease: Lease) {
        if self.demand.capture() != Some(lease.id) {
            self.inbox.release_later(lease);
        }
    }

    fn add_call(&self, capture: u64, activity: CpuActivity, start_ns: u64, subject: u64) {
        let end_ns = platform::now_ns();
        let is_wait = activity.waits_for_gpu() || activity == CpuActivity::WaitForPresent;
        let event = if is_wait && u128::from(end_ns - start_ns) < self.settings.min_wait.as_nanos()
        {
            HostEvent::ShortWait
        } else {
            HostEvent::Span(CpuSpan {
                thread: self.introduce_thread(capture),
                activity,
                start_ns,
                end_ns,
                subject,
            })
        };
        self.inbox.add(capture, event);
    }

    /// Returns the calling thread's id, and gives its name to each capture once.
    fn introduce_thread(&self, capture: u64) -> u32 {
        thread_local!(static INTRODUCED: Cell<(u64, u32)> = const { Cell::new((0, 0)) });
        let (known_to, id) = INTRODUCED.get();
        if known_to == capture {
            return id;
        }
        let id = platform::thread_id();
        INTRODUCED.set((capture, id));
        let name = given_name(self.settings, platform::thread_name().as_bytes());
        self.inbox
            .add(capture, HostEvent::Thread(Thread { id, name }));
        id
    }
}
