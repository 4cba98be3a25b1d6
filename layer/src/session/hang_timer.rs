//! Times a stretch in which nothing moves, and says when the capture is to hear of it.

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;
use tickline_capture::model::Hang;

/// The process may be killed at any moment, so a hang is told again this often.
const REPEAT_NS: u64 = 1_000_000_000;

#[derive(Default)]
pub struct HangTimer {
    pub since_ns: u64,
    /// This has the hang's id, and when it was last told.
    told: Option<(u32, u64)>,
}

impl HangTimer {
    pub fn since(since_ns: u64) -> Self {
        Self {
            since_ns,
            told: None,
        }
    }

    pub fn is_due(&self, now_ns: u64, hang_time: Duration) -> bool {
        match self.told {
            Some((_, told_ns)) => now_ns >= told_ns + REPEAT_NS,
            None => now_ns.saturating_sub(self.since_ns) >= hang_time.as_nanos() as u64,
        }
    }

    /// Returns the record, for the caller to fill in and to pass on.
    pub fn tell(&mut self, now_ns: u64) -> Hang {
        static HANGS: AtomicU32 = AtomicU32::new(0);
        let id = self
            .told
            .map_or_else(|| HANGS.fetch_add(1, Ordering::Relaxed) + 1, |(id, _)| id);
        self.told = Some((id, now_ns));
        Hang {
            id,
            since_ns: self.since_ns,
            seen_ns: now_ns,
            ..Hang::default()
        }
    }

    /// Something has moved. Returns the record that takes the hang back, if one was told.
    #[inline]
    pub fn restart(&mut self, now_ns: u64) -> Option<Hang> {
        let ended = self.told.is_some().then(|| Hang {
            is_over: true,
            ..self.tell(now_ns)
        });
        *self = Self::since(now_ns);
        ended
    }
}
