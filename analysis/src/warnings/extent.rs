//! Says where a capture holds less of the run than its reader would assume.

use crate::report::Report;
use crate::units::{counted, duration};
use tickline_capture::model::{FrameBy, FrameEnd};

/// A program that has presented before needs this many submissions in its last frame to be taken
/// for one that has stopped.
const MANY_SUBMISSIONS: u64 = 100;

/// Where a capture starts and ends.
#[derive(Default)]
pub struct Extent {
    /// The capture started in the middle of this frame.
    pub partial_frame: Option<u64>,
    /// This setting kept a ring from reaching back as far as it was asked to.
    pub cut_short_by: Option<String>,
    /// These are the first and the last frame with GPU work, and the time from the start to the end
    /// of that work.
    pub work: Option<([u64; 2], u64)>,
    /// This many submissions with commands came after the last end of a frame.
    pub unended_submissions: u64,
}

pub fn warnings(report: &Report, extent: &Extent) -> impl Iterator<Item = String> {
    let partial = extent.partial_frame.map(|frame| {
        format!("The capture started in the middle of frame {frame}, which did not end in time, so it lacks that frame's earlier work.")
    });
    [
        size_limit(report, extent),
        endless_frame(report, extent),
        partial,
        short_ring(report, extent),
    ]
    .into_iter()
    .flatten()
}

fn short_ring(report: &Report, extent: &Extent) -> Option<String> {
    let flag = extent.cut_short_by.as_ref()?.replace('_', "-");
    let asked = duration((report.settings.ring? * 1e9) as u64);
    let held = duration(report.triggers.first()?.since_start_ns);
    Some(format!(
        "The capture has {held} before its trigger, and not the {asked} of --ring, because of --{flag}. A higher limit, \
         --budget or --level timing would keep more."
    ))
}

fn size_limit(report: &Report, extent: &Extent) -> Option<String> {
    if report.stop_reason.as_deref() != Some("max_size") {
        return None;
    }
    let covered = match extent.work {
        None => "none of the program's GPU work".into(),
        Some(([first, last], ns)) if first == last => {
            format!("frame {first}, for {}", duration(ns))
        }
        Some(([first, last], ns)) => {
            format!("frames {first} to {last}, which took {}", duration(ns))
        }
    };
    Some(format!(
        "The capture stopped at its --max-size, while the program ran on. It covers {covered}, and nothing of the run after \
         that. A higher limit, --budget or --level timing would cover more."
    ))
}

/// A game that is ended while it loads has made a few too.
const FEWEST_WITHOUT_ANY_PRESENT: u64 = 10;

fn endless_frame(report: &Report, extent: &Extent) -> Option<String> {
    let unended = extent.unended_submissions;
    let has_ended_frames = report
        .frames
        .ended_by
        .iter()
        .any(|&end| end != FrameEnd::Submit);
    let is_endless = if has_ended_frames {
        unended >= MANY_SUBMISSIONS && 2 * unended > report.totals.submissions
    } else {
        unended >= FEWEST_WITHOUT_ANY_PRESENT
    };
    let frame = report.frames.last?;
    (is_endless && report.settings.frame_by != FrameBy::Submit).then(|| {
        format!(
            "Frame {frame} has {} and no present to end it. If the program works without presenting, capture it with \
             --frame-by submit, which makes each submit a frame.",
            counted(unended, "submission", "submissions")
        )
    })
}
