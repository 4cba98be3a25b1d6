//! What the layer tells a user whose capture will hold less than they expect.

use crate::capture::Capture;
use tickline_capture::model::FrameEnd;
use tickline_control::settings::FrameBy;

/// A game may load for a long while before its first present, and would be spoilt by the advice. So
/// while the program runs, it takes this long and this many submits to be worth a word.
const ENDLESS_FRAME_NS: u64 = 60_000_000_000;
const SUBMITS_OF_ENDLESS_FRAME: u64 = 200;
/// A game that is ended while it loads has made a few submits too.
const SUBMITS_AT_END: u64 = 10;

/// Each notice is given once.
pub struct Notices {
    submits_in_frame: u64,
    has_presented: bool,
    may_tell_of_endless_frame: bool,
    /// The id of the latest capture whose coverage the user has been told, or 0.
    coverage_told_of: u64,
}

impl Notices {
    pub fn new(frame_by: FrameBy) -> Self {
        Self {
            submits_in_frame: 0,
            has_presented: false,
            // A user who has chosen what ends a frame needs no advice on that.
            may_tell_of_endless_frame: frame_by == FrameBy::Auto,
            coverage_told_of: 0,
        }
    }

    pub fn note_submit(&mut self) {
        self.submits_in_frame += 1;
    }

    pub fn note_frame_end(&mut self, ended_by: FrameEnd) {
        self.submits_in_frame = 0;
        self.has_presented |= ended_by != FrameEnd::Submit;
    }

    /// Returns what there is to say while a capture runs, in a frame of that age.
    pub fn during_frame(&mut self, age_ns: u64) -> Option<String> {
        self.endless_frame(
            age_ns >= ENDLESS_FRAME_NS && self.submits_in_frame >= SUBMITS_OF_ENDLESS_FRAME,
        )
    }

    /// Returns what is left to say when the program is done with Vulkan.
    pub fn at_end(&mut self, latest: &Capture, frames_of_run: u64) -> Vec<String> {
        let endless =
            self.endless_frame(!self.has_presented && self.submits_in_frame >= SUBMITS_AT_END);
        let coverage = coverage(latest, frames_of_run)
            .filter(|_| std::mem::replace(&mut self.coverage_told_of, latest.id) != latest.id);
        endless.into_iter().chain(coverage).collect()
    }

    fn endless_frame(&mut self, seems_endless: bool) -> Option<String> {
        let is_due = seems_endless && std::mem::take(&mut self.may_tell_of_endless_frame);
        is_due.then(|| format!(
            "{} submits have come with no present, so they are all one frame. If the program works without presenting, \
             --frame-by submit (TICKLINE_FRAME_BY=submit) makes each a frame",
            self.submits_in_frame
        ))
    }
}

/// Says how much of a run of that many frames a capture holds, if it ended at its size limit.
fn coverage(capture: &Capture, frames_of_run: u64) -> Option<String> {
    let [first, last] = capture.extent.frames_when_full.get()?;
    let path = capture.extent.path.get()?;
    let frames_of_run = frames_of_run.max(last + 1);
    let percent = 100 * (last - first + 1) / frames_of_run;
    (frames_of_run > 1).then(|| {
        format!(
            "{} covers {percent}% of the run's {frames_of_run} frames",
            path.display()
        )
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_steady_work_without_presents_gets_advice_while_it_runs() {
        let is_advised = |submits: u64, seconds: u64| {
            let mut notices = Notices::new(FrameBy::Auto);
            (0..submits).for_each(|_| notices.note_submit());
            notices.during_frame(seconds * 1_000_000_000).is_some()
        };
        let long_compile = is_advised(2, 120);
        let many_uploads = is_advised(5000, 20);
        assert!(!long_compile && !many_uploads && is_advised(5000, 61));
    }
}
