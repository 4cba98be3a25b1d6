//! Chooses the frames whose timelines an offline page holds, and packs them.

use super::MOST_SPANS_PER_FRAME;
use anyhow::Result;
use base64::Engine;
use flate2::{Compression, write::GzEncoder};
use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use tickline_analysis::frame_tree::FrameTree;
use tickline_analysis::report::Report;
use tickline_analysis::summary::Summary;

const MOST_BYTES: usize = 9_000_000;
const MOST_FRAMES: usize = 4000;
/// These two bound the time that it takes, and the memory.
const MOST_SPANS: u64 = 1_500_000;
const SPANS_AT_ONCE: u64 = 50_000;
const WORST_FRAMES: usize = 20;

/// By frame: its JSON, gzipped, in Base64.
pub type PackedTrees = BTreeMap<u64, String>;

pub fn pack(
    report: &Report,
    summary: &mut Summary,
    mut read: impl FnMut(&[u64]) -> Result<Vec<FrameTree>>,
) -> Result<PackedTrees> {
    let (mut wanted, mut packed) = (
        by_priority(report, summary).into_iter().peekable(),
        PackedTrees::new(),
    );
    let (mut bytes, mut spans) = (0, 0);
    while wanted.peek().is_some() && spans < MOST_SPANS {
        let (mut frames, until) = (Vec::new(), spans + SPANS_AT_ONCE);
        while let Some((frame, its_spans)) = wanted.next_if(|_| spans < until) {
            frames.push(frame);
            spans += its_spans;
        }
        let mut trees =
            BTreeMap::from_iter(read(&frames)?.into_iter().map(|tree| (tree.frame, tree)));
        for mut tree in frames.iter().filter_map(|frame| trees.remove(frame)) {
            tree.fold(MOST_SPANS_PER_FRAME);
            let mut gzip = GzEncoder::new(Vec::new(), Compression::new(3));
            gzip.write_all(&serde_json::to_vec(&tree)?)?;
            let text = base64::engine::general_purpose::STANDARD.encode(gzip.finish()?);
            bytes += text.len();
            if bytes > MOST_BYTES {
                return Ok(packed);
            }
            packed.insert(tree.frame, text);
        }
    }
    Ok(packed)
}

/// Frames with their numbers of spans: those that the report points to, the longest, and then an
/// ever finer sample.
fn by_priority(report: &Report, summary: &mut Summary) -> Vec<(u64, u64)> {
    let mut frames = Vec::from_iter(
        summary
            .frames_from(0)
            .map(|row| (row.index, row.spans(), row.interval_ns())),
    );
    let at = |frame: &u64| {
        frames
            .binary_search_by_key(frame, |&(index, ..)| index)
            .ok()
    };
    let hitches = report.hitches.iter().map(|hitch| &hitch.frame);
    let cited = report
        .findings
        .iter()
        .flat_map(|finding| &finding.frames)
        .chain(hitches)
        .filter_map(at);
    let mut chosen: Vec<_> = cited.map(|at| frames[at]).collect();

    let spread = (0..2 * MOST_FRAMES as u32)
        .map(|step| (u64::from(step.reverse_bits()) * frames.len() as u64) >> 32);
    let spread: Vec<_> = spread
        .filter_map(|at| frames.get(at as usize).copied())
        .collect();
    frames.sort_unstable_by_key(|&(index, _, interval_ns)| (std::cmp::Reverse(interval_ns), index));
    chosen.extend(frames.into_iter().take(WORST_FRAMES).chain(spread));
    let mut seen = BTreeSet::new();
    chosen
        .into_iter()
        .filter(|(index, ..)| seen.insert(*index))
        .map(|(index, spans, _)| (index, spans))
        .take(MOST_FRAMES)
        .collect()
}
