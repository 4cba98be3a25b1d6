//! What the layer tells a user whose capture will hold less than they expect.

use crate::capture::Capture;

/// A game may load for a while before its first present, so a frame has to last this long to be
/// worth a word.
const ENDLESS_FRAME_NS: u64 = 5_000_000_000;

/// Follows the current frame, to tell once when it seems that it will never end.
#[derive(Default)]
pub struct EndlessFrame {
    submits: u64,
    has_presented: bool,
    has_told: bool,
}

impl EndlessFrame {
    pub fn note_submit(&mut self) {
        self.submits += 1;
    }

    pub fn note_end(&mut self, is_by_submit: bool) {
        self.submits = 0;
        self.has_presented |= !is_by_submit;
    }

    /// `age_ns` is how long the frame has lasted, or `None` now that the program is done.
    pub fn notice(&mut self, age_ns: Option<u64>) -> Option<String> {
        let is_endless =
            self.submits > 1 && age_ns.map_or(!self.has_presented, |ns| ns >= ENDLESS_FRAME_NS);
        if !is_endless || std::mem::replace(&mut self.has_told, true) {
            return None;
        }
        Some(format!(
            "{} submits have come with no present, so they are all one frame. If the program works without presenting, \
             --frame-by submit (TICKLINE_FRAME_BY=submit) makes each a frame",
            self.submits
        ))
    }
}

/// Says how much of a run of that many frames a capture holds, if it ended at its size limit.
pub fn coverage(capture: &Capture, frames_of_run: u64) -> Option<String> {
    let ([first, last], path) = (
        capture.extent.frames_when_full.get()?,
        capture.extent.path.get()?,
    );
    let frames_of_run = frames_of_run.max(last + 1);
    let percent = 100 * (last - first + 1) / frames_of_run;
    (frames_of_run > 1).then(|| {
        format!(
            "{} covers {percent}% of the run's {frames_of_run} frames",
            path.display()
        )
    })
}
