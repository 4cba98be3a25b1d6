//! Time lost to barriers. The time of Tickline's own queries is left out of both the barriers and
//! the whole.

use super::{Facts, Unit};
use crate::report::{Finding, FindingKind, since_sample};
use crate::tallies::barriers::BarrierTime;
use crate::tallies::rows;
use crate::tallies::scopes::PlaceId;
use crate::units::{count, counted, duration, fraction, percent};
use serde_json::Value;
use std::cmp::Reverse;
use tickline_capture::model::Detail;

const SHARE_FROM: f64 = 0.15;
/// In a frame with next to no work, a large share is no loss.
const LEAST_NS_PER_FRAME: u64 = 100_000;
/// A barrier may cost next to nothing, and then all that is left of its time is the error in the
/// estimate for its timestamp. That error is large where timestamps wake other threads, so they are
/// allowed to cost this many times the estimate.
const TIMESTAMP_MARGIN: f64 = 3.0;
const MOST_KINDS: usize = 3;

pub fn finding(facts: &Facts<'_>) -> Option<Finding> {
    let barriers = facts.barriers;
    let every = match facts.every {
        _ if !barriers.some_were_not_sampled => 1,
        Some(every) => every,
        // `--budget` times too few of them to tell.
        None => return None,
    };
    let timed = facts
        .frames
        .starting_at(1)
        .filter(|row| since_sample(row.index, every) == 0);
    let (gpu_ns, frames) = (
        rows::gpu_ns(timed.clone().flat_map(|row| row.batches))?,
        timed.clone().count() as u64,
    );
    let programs_gpu_ns = gpu_ns.saturating_sub(timed.map(|row| row.own_ns()).sum::<f64>() as u64);
    let total_ns = barriers.all.programs_ns();
    let certain_ns =
        total_ns.saturating_sub(((TIMESTAMP_MARGIN - 1.0) * barriers.all.own_ns) as u64);
    if fraction(certain_ns, programs_gpu_ns) < SHARE_FROM
        || certain_ns.checked_div(frames)? < LEAST_NS_PER_FRAME
    {
        return None;
    }
    let (share, per_frame_ns) = (
        fraction(total_ns, programs_gpu_ns).min(1.0),
        total_ns / frames,
    );
    let mut kinds = Vec::from_iter(&barriers.kinds);
    kinds.sort_by_key(|&(&key, (_, time))| (Reverse(time.programs_ns()), key));
    let describe = |(&(place, _), (detail, time)): (&(PlaceId, u64), &(Detail, BarrierTime))| {
        let detail: Value = detail
            .as_ref()
            .and_then(|detail| serde_json::from_str(detail).ok())
            .unwrap_or_default();
        let [from, to] = ["source_stages", "destination_stages"]
            .map(|side| detail[side].as_str().unwrap_or("unknown"));
        let place = place.map_or_else(String::new, |_| {
            format!(" in \"{}\"", facts.scopes.place_name(place))
        });
        format!(
            "{} went to {} from {from} to {to}{place}.",
            duration(time.programs_ns()),
            counted(time.count, "barrier", "barriers")
        )
    };
    let per_frame = barriers.all.count.div_ceil(frames);
    let frame = if facts.unit == Unit::Frame {
        "frame"
    } else {
        "submit"
    };
    let take = if per_frame == 1 { "takes" } else { "take" };
    let typical = format!(
        "A {frame} has {} on average, which {take} {}.",
        count(per_frame),
        duration(per_frame_ns)
    );
    Some(Finding {
        kind: FindingKind::Barriers,
        summary: format!("Barriers take {} of the GPU's time.", percent(share)),
        evidence: [typical]
            .into_iter()
            .chain(kinds.into_iter().take(MOST_KINDS).map(describe))
            .collect(),
        share,
        frames: Vec::new(),
    })
}
