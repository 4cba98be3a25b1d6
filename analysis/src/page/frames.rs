//! Chooses the frames whose timelines an offline page holds, and packs them.

use super::compact;
use crate::frame_tree::Trees;
use crate::jobs;
use crate::report::{Hitch, Report};
use crate::summary::Summary;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

/// A timeline has fewer pixels than this.
pub const MOST_SPANS_PER_FRAME: usize = 20_000;
const MOST_FRAMES: usize = 4000;
/// These three bound the time that it takes, and the memory. Scopes are never joined, and more would find no room.
const MOST_SPANS: u64 = 4_000_000;
const MOST_SCOPES: u64 = 800_000;
const SPANS_AT_ONCE: u64 = 50_000;
const WORST_FRAMES: usize = 20;
const FIRST_HITCHES: usize = 100;
const MOST_FRAMES_OF_ITERATION: u64 = 64;
/// After the frames with the first so many spans, short commands are joined, so that many more frames fit. The
/// long ones, which explain a hitch, stay as they are.
const SPANS_IN_FULL: u64 = 400_000;
const SPANS_PER_LATER_FRAME: usize = 200;

#[derive(Clone, Copy)]
struct Wanted {
    frame: u64,
    interval_ns: Option<u64>,
    spans: u64,
    /// This is too low where a span stands for several commands.
    scopes: u64,
}

/// The frames whose timelines a page should hold, with the most wanted first.
pub struct WantedFrames(Vec<Wanted>);

impl WantedFrames {
    pub fn of(report: &Report, summary: &mut Summary) -> Self {
        let wanted = by_priority(report, summary);
        let wanted = first_with(&wanted, MOST_SPANS, |it| it.spans);
        Self(first_with(wanted, MOST_SCOPES, |it| it.scopes).into())
    }

    /// Returns each frame with its packed tree, in the same order. Several threads call `read` at once, each with
    /// some frames.
    pub fn pack<'a, E: Send + Sync>(
        &self,
        read: impl Fn(&[u64]) -> Result<Trees<'a>, E> + Sync,
    ) -> Result<Vec<(u64, String)>, E> {
        let wanted = &self.0;
        let in_full = first_with(wanted, SPANS_IN_FULL, |it| it.spans);
        let in_full = BTreeSet::from_iter(in_full.iter().map(|it| it.frame));
        let most_spans = |frame| match in_full.contains(&frame) {
            true => MOST_SPANS_PER_FRAME,
            false => SPANS_PER_LATER_FRAME,
        };
        let pack_each = |group: &Vec<u64>| {
            let trees = read(group)?.joined(most_spans);
            Ok(Vec::from_iter(
                trees.map(|tree| (tree.frame, compact::pack(tree))),
            ))
        };
        let mut packed = BTreeMap::new();
        jobs::in_order(
            &groups_of_neighbours(wanted),
            pack_each,
            |group: Result<_, E>| group.map(|it| packed.extend(it)),
        )?;
        Ok(wanted
            .iter()
            .filter_map(|it| packed.remove_entry(&it.frame))
            .collect())
    }
}

/// Returns as few of the first frames as have that much of what `count` counts.
fn first_with(frames: &[Wanted], enough: u64, count: fn(&Wanted) -> u64) -> &[Wanted] {
    let mut sum = 0;
    let last = frames.iter().position(|it| {
        sum += count(it);
        sum >= enough
    });
    last.map_or(frames, |last| &frames[..=last])
}

/// Neighbours share their chunks, so they are read together.
fn groups_of_neighbours(frames: &[Wanted]) -> Vec<Vec<u64>> {
    let mut sorted = frames.to_vec();
    sorted.sort_unstable_by_key(|it| it.frame);
    let mut groups = Vec::new();
    let mut rest = &sorted[..];
    while !rest.is_empty() {
        let group = first_with(rest, SPANS_AT_ONCE, |it| it.spans);
        groups.push(Vec::from_iter(group.iter().map(|it| it.frame)));
        rest = &rest[group.len()..];
    }
    groups
}

fn with_neighbours(frame: u64) -> [u64; 3] {
    [frame, frame.saturating_sub(1), frame.saturating_add(1)]
}

/// The cause often lies in an earlier frame's GPU work.
fn around_hitch(hitch: &Hitch) -> impl Iterator<Item = u64> + use<> {
    let own = (hitch.frame..=hitch.last_frame).take(MOST_FRAMES_OF_ITERATION as usize);
    own.chain(hitch.gpu_frame)
        .chain(with_neighbours(hitch.frame))
}

/// First come the frames that the page links to, then the longest, and then an ever finer sample.
fn by_priority(report: &Report, summary: &mut Summary) -> Vec<Wanted> {
    let frames = Vec::from_iter(summary.frames_from(0).map(|row| Wanted {
        frame: row.index,
        interval_ns: row.interval_ns(),
        spans: row.spans(),
        scopes: row.spans().saturating_sub(row.commands()),
    }));
    let mut longest = frames.clone();
    longest.sort_unstable_by_key(|it| (Reverse(it.interval_ns), it.frame));
    let hitches = summary.hitches().explained();
    let (first_hitches, later_hitches) = hitches.split_at(hitches.len().min(FIRST_HITCHES));

    let cited = report
        .findings
        .iter()
        .flat_map(|it| it.frames.clone())
        .chain(report.triggers.iter().map(|it| it.frame))
        .chain(report.account.median_frame);
    let worst_calls = report.pipelines.iter().filter_map(|it| it.worst_frame);
    let spread = (0..2 * MOST_FRAMES as u32)
        .map(|step| (u64::from(step.reverse_bits()) * frames.len() as u64) >> 32);
    let spread = spread.filter_map(|at| Some(frames.get(at as usize)?.frame));
    let chosen = cited
        .flat_map(with_neighbours)
        .chain(first_hitches.iter().flat_map(around_hitch))
        .chain(worst_calls.clone().take(FIRST_HITCHES))
        .chain(
            longest
                .iter()
                .take(WORST_FRAMES)
                .flat_map(|it| with_neighbours(it.frame)),
        )
        .chain(report.phases.iter().map(|it| it.first))
        .chain(later_hitches.iter().flat_map(around_hitch))
        .chain(worst_calls)
        .chain(spread.flat_map(with_neighbours));
    let mut seen = BTreeSet::new();
    let with_spans = |frame| Some(frames[frames.binary_search_by_key(&frame, |it| it.frame).ok()?]);
    chosen
        .filter(|&frame| seen.insert(frame))
        .filter_map(with_spans)
        .take(MOST_FRAMES)
        .collect()
}
