//! The sink that keeps the latest part of a capture in memory.

use super::saves::Saves;
use super::{Allowance, Origin, Start};
use crate::capture::{Extent, Refusal, Sink, StopReason};
use crate::platform;
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, UNIX_EPOCH};
use tickline_capture::model::{Hang, Loss, Losses, Trigger};
use tickline_capture::ring::{Entry, Landmark, Limits, Position, Ring, mirror};
use tickline_capture::write::{Chunk, Role};
use tickline_control::journal::{Milestone, PlaceKind};

const MIRROR_PERIOD: Duration = Duration::from_millis(100);

/// The ring, as the thread that mirrors it has it too. Its lock is the standard library's for the
/// same reason as a capture's.
pub struct SharedRing {
    origin: Origin,
    start: Start,
    ring: Mutex<Ring>,
    has_grown: Condvar,
    is_over: AtomicBool,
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
            has_grown: Condvar::new(),
            is_over: false.into(),
        }
    }

    /// Returns `None` if the system has ended the other thread with the lock in its hands.
    fn lock(&self) -> Option<MutexGuard<'_, Ring>> {
        if platform::is_last_thread() {
            return self.ring.try_lock().ok();
        }
        Some(self.ring.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// Returns when the ring is over, or when the other end has gone or fallen a whole ring behind.
    pub fn mirror_to(&self, out: impl Write) -> io::Result<()> {
        let (mut out, mut position) = (BufWriter::new(out), Position::default());
        let lock = || self.lock().ok_or(io::ErrorKind::Interrupted);
        let limits = lock()?.limits();
        mirror::send_head(
            &mut out,
            &mirror::Head {
                process: self.origin.describe(self.start),
                limits,
            },
        )?;
        while !self.is_over.load(Ordering::Relaxed) {
            let ring = lock()?;
            let news = ring.since(&mut position).ok_or(io::ErrorKind::TimedOut)?;
            if news.is_empty() {
                drop(self.has_grown.wait_timeout(ring, MIRROR_PERIOD));
                continue;
            }
            drop(ring);
            news.into_iter()
                .try_for_each(|entry| mirror::send(&mut out, &entry))?;
            out.flush()?;
        }
        Ok(())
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
    is_at_work: bool,
}

impl RingSink {
    pub fn new(
        shared: Arc<SharedRing>,
        extent: Arc<Extent>,
        allowance: &'static Allowance,
    ) -> Self {
        let saves = Saves::new(shared.origin, allowance);
        Self {
            shared,
            extent,
            saves,
            losses: Losses::new(),
            dropped_code: 0,
            has_begun: false,
            is_at_work: false,
        }
    }

    fn push(&mut self, entry: Entry) -> Result<(), Refusal> {
        let entry = Arc::new(entry);
        self.saves.add(&entry);
        let mut ring = self.shared.lock().ok_or(Refusal::Failed)?;
        ring.push(entry);
        self.extent.bytes.store(ring.bytes(), Ordering::Relaxed);
        self.shared.has_grown.notify_all();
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

    fn set_at_work(&mut self, is_at_work: bool) {
        if std::mem::replace(&mut self.is_at_work, is_at_work) != is_at_work {
            let kind = if is_at_work {
                PlaceKind::RingAtWork
            } else {
                PlaceKind::RingAtRest
            };
            self.shared
                .origin
                .process
                .tell_of(kind, vec![PathBuf::new()]);
        }
    }
}

impl Sink for RingSink {
    fn attach(&mut self) -> Result<(), Refusal> {
        if !std::mem::replace(&mut self.has_begun, true) {
            self.push_landmark(self.shared.start, None)?;
            self.shared.origin.process.reach(Milestone::Ring);
        }
        self.set_at_work(true);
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

    fn mark_place(&mut self) -> bool {
        let (time_ns, most_bytes) = (
            platform::now_ns(),
            self.shared.origin.settings.max_size.unwrap_or(u64::MAX),
        );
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
        self.saves.take_turn();
    }

    fn complete(&mut self, reason: StopReason, losses: Losses) -> Result<(), Refusal> {
        if losses != self.losses {
            self.write_losses(&losses)?;
        }
        self.saves.finish();
        self.set_at_work(false);
        self.shared
            .is_over
            .store(!reason.only_pauses(), Ordering::Relaxed);
        Ok(())
    }

    fn detach(&mut self) {
        self.saves.close_on_this_thread();
    }
}
