//! Chooses the frames whose timelines an offline page holds, and packs them.

use crate::frame_tree::FrameTree;
use crate::jobs::Jobs;
use crate::report::{Hitch, Report};
use crate::summary::Summary;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use flate2::{Compression, write::GzEncoder};
use serde::Serialize;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;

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

/// Returns its JSON, gzipped, in Base64. The page unpacks each such part when it needs it.
pub fn pack(value: &impl Serialize) -> String {
    let json = serde_json::to_vec(value).expect("a page's parts have only text keys");
    let mut gzip = GzEncoder::new(Vec::new(), Compression::new(3));
    let packed = gzip.write_all(&json).and_then(|()| gzip.finish());
    STANDARD.encode(packed.expect("a vector grows to fit"))
}

/// Returns each frame's packed tree, in at most `room` bytes altogether.
pub fn packed_trees<E>(
    report: &Report,
    summary: &mut Summary,
    room: usize,
    mut read: impl FnMut(&[u64]) -> Result<Vec<FrameTree>, E>,
) -> Result<BTreeMap<u64, String>, E> {
    let mut wanted = by_priority(report, summary).into_iter().peekable();
    let mut packing = Jobs::default();
    let mut held = Held::default();
    let mut spans = 0;
    while wanted.peek().is_some() && spans < MOST_SPANS && held.bytes <= room {
        let mut frames = Vec::new();
        let until = spans + SPANS_AT_ONCE;
        while let Some((frame, its_spans)) = wanted.next_if(|_| spans < until) {
            frames.push(frame);
            spans += its_spans;
        }
        let trees = read(&frames)?;
        let most_spans = if held.bytes < room / 2 {
            MOST_SPANS_PER_FRAME
        } else {
            SPANS_PER_LATER_FRAME
        };
        if let Some(oldest) = packing.start(move || pack_in_order(trees, &frames, most_spans)) {
            held.add(oldest, room);
        }
    }
    while let Some(oldest) = packing.finish_oldest() {
        held.add(oldest, room);
    }
    Ok(held.trees)
}

#[derive(Default)]
struct Held {
    trees: BTreeMap<u64, String>,
    /// This includes the trees that had no room, so that no later one takes the place of an earlier.
    bytes: usize,
}

impl Held {
    fn add(&mut self, trees: Vec<(u64, String)>, room: usize) {
        for (frame, text) in trees {
            self.bytes += text.len();
            if self.bytes <= room {
                self.trees.insert(frame, text);
            }
        }
    }
}

fn pack_in_order(trees: Vec<FrameTree>, frames: &[u64], most_spans: usize) -> Vec<(u64, String)> {
    let mut trees = BTreeMap::from_iter(trees.into_iter().map(|tree| (tree.frame, tree)));
    let pack_one = |mut tree: FrameTree| {
        tree.fold(most_spans);
        (tree.frame, pack(&tree))
    };
    frames
        .iter()
        .filter_map(|frame| trees.remove(frame))
        .map(pack_one)
        .collect()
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
