//! The sink that keeps the latest part of a capture in memory.

use super::saves::Saves;
use super::{Origin, SaveQuota, Start};
use crate::capture::{Extent, Refusal, Sink, StopReason};
use crate::lock::{Condvar, Mutex, MutexGuard, rank};
use crate::platform;
use crate::wait::wait_until;
use std::io::{self, BufWriter, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::time::{Duration, UNIX_EPOCH};
use tickline_capture::model::{Hang, Loss, Losses, Trigger};
use tickline_capture::ring::{Entry, Landmark, Limits, Position, Ring, mirror};
use tickline_capture::write::{Chunk, Role};
use tickline_control::journal::{Event, RingState};

/// A program that is ending waits this long for the tool to take the rest of its ring.
const MIRROR_TIMEOUT: Duration = Duration::from_millis(100);

/// The ring, as the thread that mirrors it has it too.
pub struct SharedRing {
    origin: Origin,
    start: Start,
    ring: Mutex<Ring, rank::Ring>,
    changed: Condvar,
    /// The ring is paused or stopped, so a mirror ends once it has sent everything. This changes
    /// under the lock.
    is_at_rest: AtomicBool,
    mirrors: AtomicU32,
}

impl SharedRing {
    pub fn new(origin: Origin, start: Start, time: Duration) -> Self {
        let asked = usize::try_from(origin.settings.ring_size).unwrap_or(usize::MAX);
        let bytes = platform::within_address_space(asked) as u64;
        let limits = Limits {
            time_ns: time.as_nanos() as u64,
            bytes,
        };
        Self {
            origin,
            start,
            ring: Mutex::new(Ring::new(limits)),
            changed: Condvar::default(),
            is_at_rest: false.into(),
            mirrors: 0.into(),
        }
    }

    /// Returns `None` if the system has ended the other thread with the lock in its hands.
    fn lock(&self) -> Option<MutexGuard<'_, Ring>> {
        if platform::is_last_thread() {
            return self.ring.try_lock();
        }
        Some(self.ring.lock())
    }

    /// Returns when the ring pauses or stops, or when the other end has gone or fallen a whole ring
    /// behind.
    pub fn mirror_to(&self, out: impl Write) -> io::Result<()> {
        self.mirrors.fetch_add(1, Ordering::Relaxed);
        let outcome = self.send_entries(out);
        self.mirrors.fetch_sub(1, Ordering::Relaxed);
        outcome
    }

    /// Has each mirror send the rest and end.
    pub fn end_mirrors(&self) {
        self.set_at_rest(true);
    }

    fn set_at_rest(&self, is_at_rest: bool) {
        let _ring = self.lock();
        self.is_at_rest.store(is_at_rest, Ordering::Relaxed);
        self.changed.notify_all();
    }

    fn send_entries(&self, out: impl Write) -> io::Result<()> {
        let mut out = BufWriter::new(out);
        let mut position = Position::default();
        let lock = || self.lock().ok_or(io::ErrorKind::Interrupted);
        let limits = lock()?.limits();
        mirror::send_head(
            &mut out,
            &mirror::Head {
                process: self.origin.describe(self.start),
                limits,
            },
        )?;
        out.flush()?;
        loop {
            let ring = lock()?;
            let news = ring.since(&mut position).ok_or(io::ErrorKind::TimedOut)?;
            if news.is_empty() {
                if self.is_at_rest.load(Ordering::Relaxed) {
                    return Ok(());
                }
                drop(self.changed.wait(ring));
                continue;
            }
            drop(ring);
            news.into_iter()
                .try_for_each(|entry| mirror::send(&mut out, &entry))?;
            out.flush()?;
        }
    }
}

pub struct RingSink {
    shared: Arc<SharedRing>,
    extent: Arc<Extent>,
    saves: Saves,
    /// These are the capture's own, and the shaders that the ring had no room for.
    losses: Losses,
    dropped_code: u64,
    has_begun: bool,
    /// This is what `tickline run` has last been told.
    state: Option<RingState>,
}

impl RingSink {
    pub fn new(shared: Arc<SharedRing>, extent: Arc<Extent>, quota: &'static SaveQuota) -> Self {
        let saves = Saves::new(shared.origin, quota);
        Self {
            shared,
            extent,
            saves,
            losses: Losses::new(),
            dropped_code: 0,
            has_begun: false,
            state: None,
        }
    }

    fn push(&mut self, entry: Entry) -> Result<(), Refusal> {
        let entry = Arc::new(entry);
        self.saves.add(&entry, platform::now_ns());
        let mut ring = self.shared.lock().ok_or(Refusal::Failed)?;
        ring.push(entry);
        self.extent.bytes.store(ring.bytes(), Ordering::Relaxed);
        self.shared.changed.notify_all();
        Ok(())
    }

    fn all_losses(&self) -> Losses {
        let mut losses = self.losses.clone();
        if self.dropped_code > 0 {
            *losses.entry(Loss::ShaderCode.key().into()).or_default() += self.dropped_code;
        }
        losses
    }

    fn push_landmark(&mut self, start: Start, open_frame: Option<u64>) -> Result<(), Refusal> {
        let wall_ms = start
            .wall_time()
            .duration_since(UNIX_EPOCH)
            .unwrap_or_default()
            .as_millis() as u64;
        self.push(Entry::Landmark(Landmark {
            time_ns: start.time_ns,
            wall_ms,
            open_frame,
            losses: self.all_losses(),
        }))
    }

    fn set_state(&mut self, state: RingState) {
        if self.state.replace(state) != Some(state) {
            self.shared.set_at_rest(state != RingState::Recording);
            self.shared.origin.process.tell([Event::Ring(state)]);
        }
    }
}

impl Sink for RingSink {
    fn attach(&mut self) -> Result<(), Refusal> {
        if !std::mem::replace(&mut self.has_begun, true) {
            self.push_landmark(self.shared.start, None)?;
        }
        self.set_state(RingState::Recording);
        Ok(())
    }

    fn write(&mut self, chunk: &Chunk) -> Result<(), Refusal> {
        let has_room = || {
            self.shared
                .lock()
                .is_some_and(|ring| ring.has_room_for(chunk))
        };
        if chunk.role == Role::Definitions && !has_room() {
            self.dropped_code += 1;
            return self.push(Entry::Losses(self.all_losses()));
        }
        self.push(Entry::Chunk(chunk.clone()))
    }

    fn write_losses(&mut self, losses: &Losses) -> Result<(), Refusal> {
        self.losses = losses.clone();
        self.push(Entry::Losses(self.all_losses()))
    }

    fn mark_landmark(&mut self) -> bool {
        let time_ns = platform::now_ns();
        let most_bytes = self.shared.origin.settings.max_size.unwrap_or(u64::MAX);
        if !self
            .shared
            .lock()
            .is_some_and(|ring| ring.wants_landmark(time_ns, most_bytes))
        {
            return false;
        }
        // Any frame after the one that is read here is encoded by a device that has seen the count.
        self.extent.landmarks.fetch_add(1, Ordering::SeqCst);
        let open_frame = self.extent.open_frame.load(Ordering::SeqCst);
        self.push_landmark(
            Start {
                time_ns,
                partial_frame: None,
            },
            Some(open_frame),
        )
        .is_ok()
    }

    fn note_trigger(&mut self, trigger: Trigger) {
        let shared = &self.shared;
        self.saves.note_trigger(trigger, |room, setting| {
            shared
                .lock()?
                .window(&shared.origin.describe(shared.start), room, setting)
        });
    }

    fn note_hang(&mut self, hang: &Hang) {
        if let Some(trigger) = self.saves.note_hang(hang) {
            self.note_trigger(trigger);
        }
    }

    fn catch_up(&mut self) {
        self.saves.write_some(platform::now_ns());
    }

    fn complete(&mut self, reason: StopReason, losses: Losses) -> Result<(), Refusal> {
        if losses != self.losses {
            self.write_losses(&losses)?;
        }
        self.saves.finish();
        self.set_state(if reason.only_pauses() {
            RingState::Paused
        } else {
            RingState::Stopped
        });
        // The program may be about to exit with a failure, and the tool then saves its copy.
        wait_until(MIRROR_TIMEOUT, || {
            self.shared.mirrors.load(Ordering::Relaxed) == 0
        });
        Ok(())
    }

    fn detach(&mut self) {
        self.saves.close_on_this_thread();
    }
}
