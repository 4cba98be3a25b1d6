//! Counts frames and submits, whether or not a capture runs.

use super::rounds::Rounds;
use tickline_capture::model::{Frame, FrameEnd};

pub struct FrameCounter {
    /// Decides which presents end a frame.
    pub rounds: Rounds,
    /// The number of the frame that has not ended yet.
    index: u64,
    start_ns: u64,
    /// How many submits with command buffers the current frame has had.
    submits_in_frame: u64,
    submit_calls: u64,
    /// A program that marks its frames may present them too, and that must not count again.
    has_seen_mark: bool,
}

impl FrameCounter {
    pub fn new(now_ns: u64) -> Self {
        Self {
            rounds: Rounds::default(),
            index: 0,
            start_ns: now_ns,
            submits_in_frame: 0,
            submit_calls: 0,
            has_seen_mark: false,
        }
    }

    pub fn index(&self) -> u64 {
        self.index
    }

    pub fn start_ns(&self) -> u64 {
        self.start_ns
    }

    pub fn has_work(&self) -> bool {
        self.submits_in_frame > 0
    }

    /// Returns the call's number, which starts at 1.
    pub fn count_submit(&mut self, has_buffers: bool) -> u64 {
        self.submits_in_frame += u64::from(has_buffers);
        self.submit_calls += 1;
        self.submit_calls
    }

    /// Returns the frame that has ended, if this kind of end counts.
    pub fn end(&mut self, ended_by: FrameEnd, now_ns: u64) -> Option<Frame> {
        self.has_seen_mark |= ended_by == FrameEnd::Mark;
        if self.has_seen_mark && ended_by == FrameEnd::Present {
            return None;
        }
        let frame = Frame {
            index: self.index,
            start_ns: self.start_ns,
            end_ns: now_ns,
            ended_by,
        };
        self.index += 1;
        self.start_ns = now_ns;
        self.submits_in_frame = 0;
        Some(frame)
    }
}
