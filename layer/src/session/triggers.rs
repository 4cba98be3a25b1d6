//! Finds the hitches of one capture's frames, and a program that has stopped submitting.

use super::HangTimer;
use super::hitch_detector::HitchDetector;
use std::time::Duration;
use tickline_capture::model::{Frame, Hang, HangKind, Trigger};
use tickline_control::settings::Settings;

/// A program that stops submitting before this frame is still loading.
const FIRST_FRAME_TO_HANG: u64 = 2;

pub struct Triggers {
    hitch_detector: Option<HitchDetector>,
    hang_time: Duration,
    /// This is there from the first work until the program is done with Vulkan.
    idle_timer: Option<HangTimer>,
}

impl Triggers {
    pub fn new(settings: &Settings) -> Self {
        Self {
            hitch_detector: settings.trigger.map(HitchDetector::new),
            hang_time: settings.hang_time,
            idle_timer: None,
        }
    }

    /// From here on, a lack of activity is a hang.
    pub fn arm(&mut self) {
        self.idle_timer.get_or_insert_default();
    }

    pub fn disarm(&mut self) {
        self.idle_timer = None;
    }

    /// Returns the record that takes a hang back, if one was reported.
    pub fn note_activity(&mut self, now_ns: u64) -> Option<Hang> {
        self.idle_timer.as_mut()?.restart(now_ns)
    }

    pub fn check_for_hang(&mut self, frame: u64, now_ns: u64) -> Option<Hang> {
        let timer = self.idle_timer.as_mut()?;
        let is_due = frame >= FIRST_FRAME_TO_HANG && timer.is_due(now_ns, self.hang_time);
        is_due.then(|| Hang {
            kind: HangKind::NoSubmits,
            frame,
            ..timer.tell(now_ns)
        })
    }

    pub fn note_twins(&mut self) {
        if let Some(detector) = &mut self.hitch_detector {
            detector.note_twins();
        }
    }

    /// `take_wait` says whether the program has waited for the GPU since it was last called.
    pub fn check_for_hitch(
        &mut self,
        frame: Frame,
        take_wait: impl FnOnce() -> bool,
    ) -> Option<Trigger> {
        self.hitch_detector.as_mut()?.note_end(frame, take_wait())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MS: u64 = 1_000_000;

    /// The hang time is the default, of three seconds.
    fn active_at(now_ns: u64) -> Triggers {
        let mut triggers = Triggers::new(&Settings::new());
        triggers.arm();
        triggers.note_activity(now_ns);
        triggers
    }

    #[test]
    fn a_hang_is_reported_each_second_until_it_ends() {
        let mut triggers = active_at(500 * MS);
        let checks = (5..60).filter_map(|tenth| triggers.check_for_hang(7, tenth * 100 * MS));
        let hangs = Vec::from_iter(checks);
        let seen_ms = Vec::from_iter(hangs.iter().map(|hang| hang.seen_ns / MS));
        assert_eq!(seen_ms, [3500, 4500, 5500]);
        let ended = triggers.note_activity(6000 * MS).unwrap();
        assert!(ended.is_over && hangs.iter().all(|hang| hang.id == ended.id));
        assert_eq!(ended.since_ns, 500 * MS);
        assert!(triggers.check_for_hang(8, 8999 * MS).is_none());
        assert_ne!(triggers.check_for_hang(8, 9000 * MS).unwrap().id, ended.id);
    }

    #[test]
    fn a_program_that_is_loading_or_done_does_not_hang() {
        let mut triggers = active_at(0);
        assert!(triggers.check_for_hang(1, 60_000 * MS).is_none());
        triggers.disarm();
        assert!(triggers.check_for_hang(7, 60_000 * MS).is_none());
    }
}
