//! Does what `tickline ctl`, a key or the program asks for. None of it waits for the GPU or the
//! disk.

use super::Session;
use crate::capture::StopReason;
use crate::platform::{self, Descriptors};
use std::io;
use std::sync::atomic::Ordering;
use tickline_capture::model::TriggerCause;
use tickline_control::platform::Connection;
use tickline_control::socket::{self, Request, State, Status};

impl Session {
    pub(super) fn answer(&self, connection: Connection) -> io::Result<()> {
        let request = socket::receive_request(&connection)?;
        if request != Request::Mirror {
            return socket::send_status(&connection, &self.steer(request));
        }
        let ring = self
            .gate
            .lock()
            .active()
            .and_then(|active| active.ring.clone());
        let ring = ring.ok_or(io::ErrorKind::NotFound)?;
        // It shares the descriptors of the thread that has accepted the connection.
        platform::spawn(c"tickline-mirror", Descriptors::Shared, move || {
            drop(ring.mirror_to(&connection))
        })
        .map(drop)
    }

    /// Without a ring this does nothing.
    pub fn save_ring(&self, cause: TriggerCause) {
        self.gate.lock().save_ring(cause, platform::now_ns());
    }

    /// Returns where the request leaves things.
    pub fn steer(&self, request: Request) -> Status {
        self.tick();
        let mut gate = self.gate.lock();
        let now_ns = platform::now_ns();
        let is_running = matches!(gate.state(), State::Starting | State::Capturing);
        let has_ring = self.settings.ring.is_some();
        match request {
            Request::Start => gate.start(now_ns),
            Request::Toggle if !is_running => gate.start(now_ns),
            Request::Save => gate.save_ring(TriggerCause::Request, now_ns),
            Request::Toggle if has_ring => gate.save_ring(TriggerCause::Request, now_ns),
            Request::Stop | Request::Toggle => gate.stop(StopReason::Request),
            Request::Status | Request::Mirror => {}
        }
        gate.advance(now_ns);
        let extent = gate.captures().last().map(|capture| &capture.extent);
        let (ring, saved) = self.quota.status();
        Status {
            pid: self.process.pid,
            launcher: self.process.launcher,
            program: self.process.program.clone(),
            state: gate.state(),
            frames: extent.map_or(0, |extent| extent.frames.load(Ordering::Relaxed)),
            bytes: extent.map_or(0, |extent| extent.bytes.load(Ordering::Relaxed)),
            file: saved
                .or_else(|| extent?.path.get().cloned())
                .map(Into::into),
            ring: has_ring.then_some(ring),
        }
    }
}
