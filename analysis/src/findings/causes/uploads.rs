//! Uploads that were far larger than in the frames nearby.

use super::{Cause, median};
use crate::findings::Facts;
use crate::findings::long_frames::LongFrame;
use crate::report::HitchCause;
use crate::sentence::{Sentence, sentence};
use crate::tallies::rows::FrameRow;
use crate::units::{bytes, duration, scaled};

const LEAST_BYTES: u64 = 1 << 20;
const TIMES_THE_USUAL: u64 = 4;

/// Reads "frame 7 uploaded 64 MiB (usually none)", if that is unusual. It comes with the time that the
/// timed copies usually take.
fn unusual(
    facts: &Facts<'_>,
    frame: &LongFrame<'_>,
    row: &FrameRow<'_>,
) -> Option<(Sentence, u64)> {
    let uploaded =
        Some(facts.copies.uploads([row.index, row.last])).filter(|it| it.bytes >= LEAST_BYTES)?;
    let nearby = Vec::from_iter(
        frame
            .neighbours(facts, row.index)
            .map(|(row, _)| facts.copies.uploads([row.index, row.last])),
    );
    let usual = median(nearby.iter().map(|it| it.bytes));
    let words = sentence!(
        "{} uploaded {} (usually {})",
        facts.terms.frames([row.index, row.last]),
        bytes(uploaded.bytes),
        if usual == 0 {
            "none".into()
        } else {
            bytes(usual)
        }
    );
    (uploaded.bytes / TIMES_THE_USUAL >= usual)
        .then(|| (words, median(nearby.iter().map(|it| it.ns))))
}

/// Returns the cause, and how much longer the uploads took than they usually do.
pub fn grown(facts: &Facts<'_>, frame: &LongFrame<'_>, row: &FrameRow<'_>) -> Option<(u64, Cause)> {
    let (words, usual_ns) = unusual(facts, frame, row)?;
    let uploaded = facts.copies.uploads([row.index, row.last]);
    let explanation = sentence!(
        "{}, which took {} at {}",
        words,
        duration(uploaded.ns),
        scaled(uploaded.bytes_per_second()?, "B/s")
    );
    Some((
        uploaded.ns.saturating_sub(usual_ns),
        Cause {
            gpu_frame: Some(row.index),
            ..Cause::new(HitchCause::Upload, explanation)
        },
    ))
}

/// The copies may have no times, or the time may have gone into filling their staging buffer. Then the
/// capture shows no more than that both happened together.
pub fn mention(facts: &Facts<'_>, frame: &LongFrame<'_>, cause: &mut Cause) -> Option<()> {
    use HitchCause::{Call, Cpu, Disk, Gpu, OutsideVulkan, Unknown, Wait};
    matches!(
        cause.kind,
        Gpu | Wait | Call | OutsideVulkan | Cpu | Disk | Unknown
    )
    .then_some(())?;
    let row = facts
        .rows
        .starting_at(cause.gpu_frame.unwrap_or(frame.index))
        .next()?;
    let (words, _) = unusual(facts, frame, &row)?;
    cause.explanation = sentence!("{}, and {}", cause.explanation.clone(), words);
    Some(())
}
