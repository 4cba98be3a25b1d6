//! Time lost to barriers.

use super::Facts;
use crate::report::{Finding, FindingKind, since_sample};
use crate::summary::barriers::BarrierKind;
use crate::summary::rows;
use crate::summary::scopes::PlaceId;
use crate::units::{count, counted, duration, fraction, percent};
use serde_json::Value;
use std::cmp::Reverse;

const SHARE_FROM: f64 = 0.15;
/// In a frame with next to no work, a large share is no loss.
const LEAST_NS_PER_FRAME: u64 = 100_000;
const MOST_KINDS: usize = 3;

pub fn finding(facts: &Facts<'_>) -> Option<Finding> {
    let barriers = facts.barriers;
    let every = facts.every.filter(|_| barriers.some_were_not_sampled).unwrap_or(1);
    let timed = facts.rows.starting_at(1).filter(|row| since_sample(row.index, every) == 0);
    let (gpu_ns, frames) = (rows::gpu_ns(timed.clone().flat_map(|row| row.batches))?, timed.count() as u64);
    let share = fraction(barriers.total_ns, gpu_ns).min(1.0);
    let per_frame_ns = barriers.total_ns.checked_div(frames)?;
    if share < SHARE_FROM || per_frame_ns < LEAST_NS_PER_FRAME {
        return None;
    }
    let mut kinds = Vec::from_iter(&barriers.kinds);
    kinds.sort_by_key(|&(&key, kind)| (Reverse(kind.total_ns), key));
    let describe = |(&(place, _), kind): (&(PlaceId, u64), &BarrierKind)| {
        let detail: Value =
            kind.detail.as_ref().and_then(|detail| serde_json::from_str(detail).ok()).unwrap_or_default();
        let [from, to] = ["source_stages", "destination_stages"].map(|side| detail[side].as_str().unwrap_or("unknown"));
        let place = place.map_or_else(String::new, |_| format!(" in \"{}\"", facts.scopes.place_name(place)));
        format!(
            "{} went to {} from {from} to {to}{place}.",
            duration(kind.total_ns),
            counted(kind.count, "barrier", "barriers")
        )
    };
    let typical = format!(
        "A frame has {} on average, which take {}.",
        count(barriers.count.div_ceil(frames)),
        duration(per_frame_ns)
    );
    Some(Finding {
        kind: FindingKind::Barriers,
        summary: format!("Barriers take {} of the GPU's time.", percent(share)),
        evidence: [typical].into_iter().chain(kinds.into_iter().take(MOST_KINDS).map(describe)).collect(),
        share,
        frames: Vec::new(),
    })
}
