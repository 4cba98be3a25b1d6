//! Chooses the frames whose timelines an offline page holds, and packs them.

use super::MOST_SPANS_PER_FRAME;
use anyhow::Result;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use tickline_analysis::frame_tree::FrameTree;
use tickline_analysis::report::{Hitch, Report};
use tickline_analysis::summary::Summary;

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

/// Returns each frame's packed tree, in at most `room` bytes altogether.
pub fn pack(
    report: &Report,
    summary: &mut Summary,
    room: usize,
    mut read: impl FnMut(&[u64]) -> Result<Vec<FrameTree>>,
) -> Result<BTreeMap<u64, String>> {
    let mut wanted = by_priority(report, summary).into_iter().peekable();
    let mut packed = BTreeMap::new();
    let mut bytes = 0;
    let mut spans = 0;
    while wanted.peek().is_some() && spans < MOST_SPANS {
        let mut frames = Vec::new();
        let until = spans + SPANS_AT_ONCE;
        while let Some((frame, its_spans)) = wanted.next_if(|_| spans < until) {
            frames.push(frame);
            spans += its_spans;
        }
        let mut trees =
            BTreeMap::from_iter(read(&frames)?.into_iter().map(|tree| (tree.frame, tree)));
        for mut tree in frames.iter().filter_map(|frame| trees.remove(frame)) {
            tree.fold(if bytes < room / 2 {
                MOST_SPANS_PER_FRAME
            } else {
                SPANS_PER_LATER_FRAME
            });
            let text = super::pack(&tree)?;
            bytes += text.len();
            if bytes > room {
                return Ok(packed);
            }
            packed.insert(tree.frame, text);
        }
    }
    Ok(packed)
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

/// Frames with their numbers of spans: those that the page links to, the longest, and then an ever
/// finer sample.
fn by_priority(report: &Report, summary: &mut Summary) -> Vec<(u64, u64)> {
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
