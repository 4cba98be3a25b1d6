//! Frames that come unevenly, which looks like a far lower rate than their mean is.

use super::{Facts, Hitches, Unit};
use crate::report::{Finding, FindingKind};
use crate::units::{duration, fraction, percent};
use tickline_capture::statistics::median;

/// Two neighbours are uneven if one is this many times as long, and this much longer.
const FACTOR: f64 = 1.5;
const LEAST_STEP_NS: u64 = 4_000_000;
const SHARE_FROM: f64 = 0.3;
pub const ALTERNATING_FROM: f64 = 0.8;
const FEWEST_PAIRS: usize = 15;

/// The uneven pairs of one phase.
struct Uneven {
    bounds: [u64; 2],
    pairs: usize,
    short_ns: Vec<u64>,
    long_ns: Vec<u64>,
    first_frame: u64,
}

pub fn finding(facts: &Facts<'_>, hitches: &Hitches) -> Option<Finding> {
    if let Some(presents) = facts.presents_per_burst {
        return Some(bursts(facts, presents));
    }
    let phases = (facts.phases.iter()).filter(|_| facts.terms.unit == Unit::Frame);
    let uneven = phases.filter_map(|&bounds| uneven(facts, hitches, bounds));
    let worst = uneven.max_by_key(|it| it.long_ns.len())?;
    let share = fraction(worst.long_ns.len() as u64, worst.pairs as u64);
    let steps_ns = (worst.long_ns.iter().zip(&worst.short_ns)).map(|(long, short)| long - short);
    // Each long interval is in two pairs.
    let at_stake_ns = steps_ns.fold(0, u64::saturating_add) / 2;
    let [short, long] = [worst.short_ns, worst.long_ns].map(|ns| duration(median(ns).unwrap_or(0)));
    let place = match (facts.phases, worst.bounds) {
        ([_], _) => String::new(),
        (_, [first, last]) => format!(" in {}", facts.terms.frames([first, last])),
    };
    let shown = if share >= ALTERNATING_FROM {
        "alternate"
    } else {
        "often jump"
    };
    Some(Finding {
        kind: FindingKind::Pacing,
        summary: format!(
            "Uneven pacing: intervals{place} {shown} between about {short} and {long}."
        ).into(),
        evidence: vec![format!(
            "In {} of the pairs of neighbouring {}, one takes over {FACTOR} times as long as the other.",
            percent(share),
            facts.terms.many()
        ).into()],
        share,
        at_stake_ns,
        frames: vec![worst.first_frame],
    })
}

fn bursts(facts: &Facts<'_>, presents: u64) -> Finding {
    let rows = facts.rows.steady().map(|(row, _)| row);
    let in_bursts = rows.clone().filter(|row| row.last > row.index);
    let summary = format!(
        "Uneven pacing: presents come in bursts of {presents}, as they do from frame generation."
    );
    let evidence = "Each burst counts as one frame here, under the number of its first present.";
    Finding {
        kind: FindingKind::Pacing,
        summary: summary.into(),
        evidence: vec![evidence.into()],
        share: fraction(in_bursts.clone().count() as u64, rows.count() as u64),
        at_stake_ns: 0,
        frames: in_bursts.take(1).map(|row| row.index).collect(),
    }
}

fn uneven(facts: &Facts<'_>, hitches: &Hitches, bounds: [u64; 2]) -> Option<Uneven> {
    let ends = facts
        .rows
        .after_startup()
        .between(bounds[0], bounds[1])
        .ends;
    // The frames that `--every` samples are slower by design.
    let is_ordinary = |index| {
        !hitches.is_long(index)
            && facts
                .every
                .is_none_or(|every| crate::report::since_sample(index, every) > 1)
    };
    let pairs = ends
        .windows(2)
        .filter(|pair| pair.iter().all(|end| is_ordinary(end.index)));
    let mut found = Uneven {
        bounds,
        pairs: 0,
        short_ns: Vec::new(),
        long_ns: Vec::new(),
        first_frame: u64::MAX,
    };
    for pair in pairs {
        let [one, next] = [pair[0], pair[1]].map(|end| end.time().duration_ns());
        let short_ns = one.min(next);
        let long_ns = one.max(next);
        found.pairs += 1;
        if long_ns as f64 > FACTOR * short_ns as f64 && long_ns >= short_ns + LEAST_STEP_NS {
            found.short_ns.push(short_ns);
            found.long_ns.push(long_ns);
            found.first_frame = found.first_frame.min(pair[usize::from(next > one)].index);
        }
    }
    (found.pairs >= FEWEST_PAIRS && found.long_ns.len() as f64 >= SHARE_FROM * found.pairs as f64)
        .then_some(found)
}
