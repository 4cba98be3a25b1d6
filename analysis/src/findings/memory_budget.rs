//! A heap that is at its budget, and allocations that had to go elsewhere.

use super::Facts;
use crate::memory::Fallback;
use crate::report::{Finding, FindingKind};
use crate::sentence::{Sentence, sentence};
use crate::units::{bytes, counted, duration, fraction};
use tickline_capture::statistics::median;

/// The frames after the change are held against as many before it.
const FRAMES_ON_EACH_SIDE: usize = 60;
const FEWEST_ON_EACH_SIDE: usize = 3;
const NOTABLE_CHANGE: f64 = 0.1;

/// One thing that happened, and the share of its budget that it is about.
struct Event {
    frame: u64,
    words: Sentence,
    share: f64,
}

pub fn finding(facts: &Facts<'_>) -> Option<Finding> {
    let last = facts.frames.ends.last().map_or(u64::MAX, |it| it.index);
    let first = facts.range.map_or(0, |it| it.first);
    let full = facts
        .memory
        .heaps
        .iter()
        .filter_map(|(&(device, heap), history)| {
            let full = history
                .full
                .filter(|it| it.until.is_none_or(|until| until > first))?;
            let limit = if history.budget.peak(None).is_some() {
                "a budget"
            } else {
                "a size"
            };
            let until = full
                .until
                .filter(|&it| it <= last)
                .map(|it| sentence!(" until {}", facts.terms.frame(it)));
            let words = sentence!(
                "{} is full {}{}, with {} in use against {} of {}",
                facts.memory.heap_title(facts.context, device, heap),
                since(facts, full.from),
                until.unwrap_or_default(),
                bytes(full.used_bytes),
                limit,
                bytes(full.limit_bytes)
            );
            Some(Event {
                frame: full.from,
                words,
                share: fraction(full.used_bytes, full.limit_bytes),
            })
        });
    let mut events = Vec::from_iter(
        full.chain(
            facts
                .memory
                .fallbacks
                .iter()
                .map(|it| of_fallback(facts, it)),
        ),
    );
    events.retain(|it| it.frame <= last);
    events.sort_by_key(|it| it.frame);
    let (earliest, later) = events.split_first()?;
    let (change, lost_ns) = change_of_pace(facts, earliest.frame).unzip();
    let others = later
        .iter()
        .map(|it| sentence!("{}.", it.words.clone().capitalised()));
    Some(Finding {
        kind: FindingKind::MemoryBudget,
        summary: sentence!("Out of memory: {}.", earliest.words.clone()),
        evidence: change.into_iter().chain(others).collect(),
        share: earliest.share,
        at_stake_ns: lost_ns.unwrap_or(0),
        frames: Vec::from_iter(
            facts
                .frames
                .ends
                .iter()
                .map(|it| it.index)
                .find(|&it| it == earliest.frame),
        ),
    })
}

fn since(facts: &Facts<'_>, frame: u64) -> Sentence {
    match frame {
        0 => "from start-up on".into(),
        _ => sentence!("from {} on", facts.terms.frame(frame)),
    }
}

fn of_fallback(facts: &Facts<'_>, fallback: &Fallback) -> Event {
    let [wanted, got] = fallback.heaps.map(|heap| {
        facts
            .memory
            .heap_title(facts.context, fallback.device, heap)
    });
    let words = sentence!(
        "{}, the driver refused {} in {}, and the program put {} in {} instead",
        since(facts, fallback.frame),
        counted(fallback.count, "allocation", "allocations"),
        wanted,
        bytes(fallback.bytes),
        got
    );
    Event {
        frame: fallback.frame,
        words,
        share: 1.0,
    }
}

/// Says how the frames' time changed there, and returns how much time that has cost since.
fn change_of_pace(facts: &Facts<'_>, frame: u64) -> Option<(Sentence, u64)> {
    let (before, after): (Vec<_>, Vec<_>) =
        facts.rows.steady().partition(|(row, _)| row.last < frame);
    (before.len().min(after.len()) >= FEWEST_ON_EACH_SIDE).then_some(())?;
    let before_ns = median(
        before
            .iter()
            .rev()
            .take(FRAMES_ON_EACH_SIDE)
            .map(|it| it.1.duration_ns()),
    )?;
    let after_ns = median(
        after
            .iter()
            .take(FRAMES_ON_EACH_SIDE)
            .map(|it| it.1.duration_ns()),
    )?;
    let [old, new] = [before_ns, after_ns].map(duration);
    let unit = facts.terms.one();
    Some(
        if fraction(after_ns.abs_diff(before_ns), before_ns) < NOTABLE_CHANGE {
            (
                sentence!(
                    "The median {} hardly changed then: it took {} before, and {} after.",
                    unit,
                    old,
                    new
                ),
                0,
            )
        } else {
            (
                sentence!("The median {} then went from {} to {}.", unit, old, new),
                after_ns
                    .saturating_sub(before_ns)
                    .saturating_mul(after.len() as u64),
            )
        },
    )
}
