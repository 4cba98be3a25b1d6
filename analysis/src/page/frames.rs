//! Chooses the frames whose timelines an offline page holds, and packs them.

use super::pack;
use crate::frame_tree::Trees;
use crate::jobs;
use crate::report::{Hitch, Report};
use crate::summary::Summary;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

/// A timeline has fewer pixels than this.
pub const MOST_SPANS_PER_FRAME: usize = 20_000;
const MOST_FRAMES: usize = 4000;
/// These two bound the time that it takes, and the memory.
const MOST_SPANS: u64 = 4_000_000;
const SPANS_AT_ONCE: u64 = 50_000;
const WORST_FRAMES: usize = 20;
const FIRST_HITCHES: usize = 100;
const MOST_FRAMES_OF_ITERATION: u64 = 64;
/// Once half of the room is gone, short commands are joined, so that many more frames fit. The
/// long ones, which explain a hitch, stay as they are.
const SPANS_PER_LATER_FRAME: usize = 200;

/// A frame's number, and how many spans it has.
type Wanted = (u64, u64);

/// Returns each frame's packed tree, in at most `room` bytes altogether. Several threads call `read` at once, with
/// some frames and about how many spans each may keep.
pub fn packed_trees<'a, E: Send>(
    report: &Report,
    summary: &mut Summary,
    room: usize,
    read: impl Fn(&[u64], usize) -> Result<Trees<'a>, E> + Sync,
) -> Result<BTreeMap<u64, String>, E> {
    let wanted = by_priority(report, summary);
    let mut wanted = first_with_spans(&wanted, MOST_SPANS);
    let mut held = BTreeMap::new();
    // This includes the trees that had no room, so that no later one takes the place of an earlier.
    let mut bytes = 0;
    let mut spans = 0;
    while !wanted.is_empty() && bytes <= room {
        // The frames so far tell how many more spans fill half of the room.
        let (next, most_spans) = match (room / 2).checked_sub(bytes) {
            Some(left) => {
                let fitting = (spans * left as u64).checked_div(bytes as u64).unwrap_or(0);
                (
                    first_with_spans(wanted, fitting.max(SPANS_AT_ONCE)),
                    MOST_SPANS_PER_FRAME,
                )
            }
            None => (wanted, SPANS_PER_LATER_FRAME),
        };
        wanted = &wanted[next.len()..];
        let mut packed = pack_all(next, most_spans, &read)?;
        for (frame, its_spans) in next {
            let Some(text) = packed.remove(frame) else {
                continue;
            };
            spans += its_spans;
            bytes += text.len();
            if bytes <= room {
                held.insert(*frame, text);
            }
        }
    }
    Ok(held)
}

/// Returns as few of the first frames as have that many spans.
fn first_with_spans(frames: &[Wanted], spans: u64) -> &[Wanted] {
    let mut sum = 0;
    let last = frames.iter().position(|(_, its_spans)| {
        sum += its_spans;
        sum >= spans
    });
    last.map_or(frames, |last| &frames[..=last])
}

fn pack_all<'a, E: Send>(
    frames: &[Wanted],
    most_spans: usize,
    read: &(impl Fn(&[u64], usize) -> Result<Trees<'a>, E> + Sync),
) -> Result<BTreeMap<u64, String>, E> {
    // Neighbours share their chunks, so they are read together.
    let mut sorted = frames.to_vec();
    sorted.sort_unstable();
    let mut groups = Vec::new();
    let mut rest = &sorted[..];
    while !rest.is_empty() {
        let group = first_with_spans(rest, SPANS_AT_ONCE);
        groups.push(Vec::from_iter(group.iter().map(|&(frame, _)| frame)));
        rest = &rest[group.len()..];
    }
    let mut packed = BTreeMap::new();
    for group in jobs::map(&groups, |group| Ok(pack_each(read(group, most_spans)?))) {
        packed.extend(group?);
    }
    Ok(packed)
}

fn pack_each(trees: Trees<'_>) -> Vec<(u64, String)> {
    trees.map(|tree| (tree.frame, pack(&tree))).collect()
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
    let frames = Vec::from_iter(
        summary
            .frames_from(0)
            .map(|row| (row.index, row.spans(), row.interval_ns())),
    );
    let mut longest = frames.clone();
    longest.sort_unstable_by_key(|&(index, _, interval_ns)| (Reverse(interval_ns), index));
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
    let spread = spread.filter_map(|at| Some(frames.get(at as usize)?.0));
    let chosen = cited
        .flat_map(with_neighbours)
        .chain(first_hitches.iter().flat_map(around_hitch))
        .chain(worst_calls.clone().take(FIRST_HITCHES))
        .chain(
            longest
                .iter()
                .take(WORST_FRAMES)
                .flat_map(|it| with_neighbours(it.0)),
        )
        .chain(report.phases.iter().map(|it| it.first))
        .chain(later_hitches.iter().flat_map(around_hitch))
        .chain(worst_calls)
        .chain(spread.flat_map(with_neighbours));
    let mut seen = BTreeSet::new();
    let with_spans = |frame| {
        Some((
            frame,
            frames[frames.binary_search_by_key(&frame, |it| it.0).ok()?].1,
        ))
    };
    chosen
        .filter(|&frame| seen.insert(frame))
        .filter_map(with_spans)
        .take(MOST_FRAMES)
        .collect()
}
