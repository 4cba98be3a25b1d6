//! Time lost to barriers. The time of Tickline's own queries is left out of both the barriers and
//! the whole.

use super::{Facts, whole};
use crate::account::{BARRIERS, cite_share};
use crate::report::{AccountReport, Finding, FindingKind};
use crate::sentence::sentence;
use crate::tallies::barriers::BarrierTime;
use crate::tallies::scopes::PlaceId;
use crate::units::{counted, duration, fraction, rate};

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

pub fn finding(facts: &Facts<'_>, account: &AccountReport) -> Option<Finding> {
    let usual = account.barriers.usual.as_ref()?;
    let is_estimated = usual.interval_ns.is_some();
    // `--budget` times too few of them to tell.
    if is_estimated && facts.every.is_none() {
        return None;
    }
    let share = usual.share?;
    let per_frame_ns = account.barriers.per_frame_ns?;
    let certain_ns =
        per_frame_ns.saturating_sub(((TIMESTAMP_MARGIN - 1.0) * usual.own_ns as f64) as u64);
    if fraction(certain_ns, account.whole.per_frame_ns?) < SHARE_FROM
        || certain_ns < LEAST_NS_PER_FRAME
    {
        return None;
    }
    // They have to matter to the run too, and not only to a small part of it.
    let [all_ns, gpu_ns] = [account.barriers.parts?, account.whole.parts?]
        .map(|it| it.programs_ns() - it.startup_ns - it.slow_first_calls_ns);
    if fraction(all_ns, gpu_ns) < SHARE_FROM {
        return None;
    }
    let mut kinds = Vec::from_iter(&facts.barriers.kinds);
    kinds.sort_by_key(|&(&key, (_, time))| (Reverse(time.programs_ns()), key));
    let describe = |(&(place, _), (detail, time)): (&(PlaceId, u64), &(Detail, BarrierTime))| {
        let detail = detail.as_ref().map(|it| it.to_json()).unwrap_or_default();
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
    let take = if usual.calls == 1.0 { "takes" } else { "take" };
    let typical = format!(
        "The usual {} has {}, which {take} {}.",
        facts.terms.one(),
        rate(usual.calls),
        duration(per_frame_ns)
    );
    let evidence = [typical]
        .into_iter()
        .chain(kinds.into_iter().take(MOST_KINDS).map(describe));
    Some(Finding {
        kind: FindingKind::Barriers,
        summary: sentence!(
            "Barriers take {} of {}.",
            cite_share(BARRIERS, share, is_estimated),
            whole(facts, account)
        ),
        evidence: evidence.map(Into::into).collect(),
        share,
        at_stake_ns: all_ns,
        frames: Vec::new(),
    })
}
