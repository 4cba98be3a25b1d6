//! Tells the watcher when a frame is late, from the lengths of those before it.

use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::*};
use tickline_capture::model::{Frame, FrameEnd};

const REMEMBERED_FRAMES: usize = 64;
/// The watcher wakes at each frame's deadline, so this bounds how often it does.
const SHORTEST_ALLOWANCE_NS: u64 = 10_000_000;

/// The gate writes it and the watcher reads it. A reading that mixes two frames only makes the
/// watcher sample once too often.
pub struct FrameDeadlines {
    frame: AtomicU64,
    start_ns: AtomicU64,
    /// A place that no frame has filled yet holds 0.
    lengths_us: [AtomicU32; REMEMBERED_FRAMES],
    are_submits: AtomicBool,
}

/// The frame that has not ended yet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CurrentFrame {
    pub index: u64,
    pub start_ns: u64,
    pub deadline_ns: u64,
}

impl FrameDeadlines {
    pub fn new(frame: u64, start_ns: u64) -> Self {
        Self {
            frame: frame.into(),
            start_ns: start_ns.into(),
            lengths_us: std::array::from_fn(|_| 0.into()),
            are_submits: false.into(),
        }
    }

    pub fn note_end(&self, frame: Frame) {
        if frame.index > 0 {
            let length_us = u32::try_from(frame.time().duration_ns() / 1000).unwrap_or(u32::MAX);
            self.lengths_us[frame.index as usize % REMEMBERED_FRAMES]
                .store(length_us.max(1), Relaxed);
        }
        self.are_submits
            .store(frame.ended_by == FrameEnd::Submit, Relaxed);
        self.start_ns.store(frame.end_ns, Relaxed);
        self.frame.store(frame.index + 1, SeqCst);
    }

    /// A frame is late well before it is a hitch, so that most of a hitch is seen closely. Start-up
    /// is late from the first, which keeps it out of what threads usually do.
    pub fn current(&self) -> CurrentFrame {
        let frame = self.frame.load(SeqCst);
        let start_ns = self.start_ns.load(Relaxed);
        let mut lengths_us = self.lengths_us.each_ref().map(|it| it.load(Relaxed));
        lengths_us.sort_unstable_by(|one, other| other.cmp(one));
        let known = lengths_us.partition_point(|&length| length > 0);
        // Where frames are submits, it may be one in ten or twenty that waits for all the others.
        let one_in = if self.are_submits.load(Relaxed) {
            24
        } else {
            4
        };
        let long_ns = 1000 * u64::from(lengths_us[known / one_in]);
        let allowance_ns = (long_ns + long_ns / 4).max(SHORTEST_ALLOWANCE_NS);
        CurrentFrame {
            index: frame,
            start_ns,
            deadline_ns: start_ns + if frame == 0 { 0 } else { allowance_ns },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn allowance_ms(ended_by: FrameEnd, pattern_ms: &[u64]) -> u64 {
        let deadlines = FrameDeadlines::new(0, 0);
        let mut end_ns = 0;
        for (index, ms) in (0..200).zip(pattern_ms.iter().cycle()) {
            let start_ns = end_ns;
            end_ns += ms * 1_000_000;
            deadlines.note_end(Frame {
                index,
                start_ns,
                end_ns,
                ended_by,
            });
        }
        (deadlines.current().deadline_ns - end_ns) / 1_000_000
    }

    #[test]
    fn a_rhythm_is_never_late_and_hitches_do_not_become_one() {
        let every_tenth = [1, 1, 1, 1, 1, 1, 1, 1, 1, 200];
        assert_eq!(allowance_ms(FrameEnd::Present, &[16]), 20);
        assert_eq!(allowance_ms(FrameEnd::Present, &[2, 28]), 35);
        assert_eq!(allowance_ms(FrameEnd::Present, &every_tenth), 10);
        assert_eq!(allowance_ms(FrameEnd::Submit, &every_tenth), 250);
    }
}
