//! Memory or objects that pile up steadily within a phase.

use super::Facts;
use crate::memory::{HeapHistory, Level};
use crate::report::{Finding, FindingKind};
use crate::sentence::{Sentence, sentence};
use crate::units::{bytes, count, fraction, rate};
use std::cmp::Reverse;

const FEWEST_UNITS: usize = 32;
/// Each of these parts of a phase has to add this share of what a mean one does. Loading comes to an end.
const PARTS: usize = 8;
const LEAST_SHARE_OF_MEAN_STEP: f64 = 0.25;
const LEAST_BYTES: u64 = 4 << 20;
const FEWEST_OBJECTS: u64 = 24;
/// A loading screen is followed by what it has loaded. A phase this many times as long as all that
/// follows is none.
const LENGTH_OVER_REST: usize = 4;
const MOST_NAMED: usize = 3;

/// The frames at the edges of a phase's parts.
struct Window {
    edges: [u64; PARTS + 1],
    units: u64,
    ns: u64,
}

impl Window {
    /// The last few units are left out, since a program tidies up as it ends.
    fn of(facts: &Facts<'_>, [first, last]: [u64; 2]) -> Option<Self> {
        let rows = Vec::from_iter(
            facts
                .rows
                .between(first, last)
                .steady()
                .map(|(row, time)| (row.last, time.end_ns)),
        );
        let later = facts
            .rows
            .starting_at(last.saturating_add(1))
            .steady()
            .count();
        (rows.len() >= FEWEST_UNITS && rows.len() >= LENGTH_OVER_REST * later).then_some(())?;
        let units = rows.len() - 2 - rows.len() / 32;
        Some(Self {
            edges: std::array::from_fn(|part| rows[units * part / PARTS].0),
            units: units as u64,
            ns: rows[units].1.saturating_sub(rows[0].1),
        })
    }

    /// Returns by how much the amount grew, if it did so in every part.
    fn steady_growth(&self, amount_at: impl Fn(u64) -> u64) -> Option<u64> {
        let amounts = self.edges.map(amount_at);
        let growth = amounts[PARTS]
            .checked_sub(amounts[0])
            .filter(|&it| it > 0)?;
        let least_step = LEAST_SHARE_OF_MEAN_STEP * growth as f64 / PARTS as f64;
        amounts
            .windows(2)
            .all(|pair| pair[1] as f64 - pair[0] as f64 >= least_step)
            .then_some(growth)
    }

    fn of_level(&self, level_at: impl Fn(u64) -> Level) -> Level {
        Level {
            bytes: self.steady_growth(|it| level_at(it).bytes).unwrap_or(0),
            count: self.steady_growth(|it| level_at(it).count).unwrap_or(0),
        }
    }
}

pub fn finding(facts: &Facts<'_>) -> Option<Finding> {
    facts
        .phases
        .iter()
        .find_map(|&phase| in_window(facts, &Window::of(facts, phase)?))
}

fn in_window(facts: &Facts<'_>, window: &Window) -> Option<Finding> {
    let in_all_heaps = |level_of: fn(&HeapHistory, u64) -> Level, frame: u64| {
        facts
            .memory
            .heaps
            .values()
            .map(|it| level_of(it, frame))
            .fold(Level::default(), Level::plus)
    };
    let allocated_at = |frame| in_all_heaps(|heap, frame| heap.allocated.at(frame), frame);
    let allocated = window.of_level(allocated_at);
    // An allocator takes memory in large blocks, so what is bound grows more evenly.
    let bound = window.of_level(|frame| in_all_heaps(|heap, frame| heap.bound.at(frame), frame));
    // Where both agree, the allocations are the more exact, since passing resources do not move them.
    let is_in_allocations = fraction(allocated.bytes, bound.bytes.max(1)) >= 0.9;
    let grown = Level {
        bytes: if is_in_allocations {
            allocated.bytes
        } else {
            bound.bytes
        },
        count: allocated.count.max(bound.count),
    };
    (grown.bytes >= LEAST_BYTES || grown.count >= FEWEST_OBJECTS).then_some(())?;
    let [first, .., last] = window.edges;
    let mut groups = Vec::from_iter(
        facts
            .memory
            .groups
            .iter()
            .map(|it| (it.series.at(last).minus(it.series.at(first)), it)),
    );
    groups.retain(|(more, _)| {
        more.count > 1
            && (fraction(more.bytes, grown.bytes) >= 0.1
                || fraction(more.count, grown.count) >= 0.1)
    });
    groups.sort_by_key(|it| Reverse(it.0));
    let unit = facts.terms.one();
    let each = |amount: u64| amount as f64 / window.units as f64;
    let mut evidence = Vec::from_iter(groups.iter().take(MOST_NAMED).map(|(more, group)| {
        sentence!(
            "\"{}\" piles up: {} more, with {}, which is {} for each {}.",
            group.title(),
            count(more.count),
            bytes(more.bytes),
            rate(each(more.count)),
            unit
        )
    }));
    if allocated.count > 0 && allocated.bytes / 2 > bound.bytes {
        evidence.push(sentence!(
            "Allocations pile up with little or nothing bound to them: {} more, with {}.",
            count(allocated.count),
            bytes(allocated.bytes)
        ));
    }
    let seconds = window.ns as f64 / 1e9;
    let growth: Sentence = match grown.bytes {
        0 => sentence!(
            "Objects pile up in {}: {} for each {}",
            facts.terms.frames([first, last]),
            rate(each(grown.count)),
            unit
        ),
        more => sentence!(
            "Memory grows steadily in {}: by {} for each {}, or {} a second",
            facts.terms.frames([first, last]),
            bytes(each(more) as u64),
            unit,
            bytes((more as f64 / seconds) as u64)
        ),
    };
    let worst = groups
        .first()
        .map(|(_, group)| format!(" Most of it is \"{}\".", group.title()))
        .filter(|_| fraction(groups[0].0.bytes, grown.bytes) > 0.5);
    Some(Finding {
        kind: FindingKind::MemoryGrowth,
        summary: sentence!("{}.{}", growth, worst.unwrap_or_default()),
        evidence,
        share: fraction(grown.bytes, allocated_at(last).bytes).min(1.0),
        // It costs no time until the memory runs out.
        at_stake_ns: 0,
        frames: Vec::new(),
    })
}
