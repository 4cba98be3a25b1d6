//! Adds up a shader's counts by line.

use super::listing::Places;
use super::{Counted, Found};
use crate::shader_work::ShaderWork;
use std::collections::{BTreeMap, BTreeSet};

#[derive(Default)]
struct Line {
    work: ShaderWork,
    /// These are the blocks that it is sure to run in.
    blocks: BTreeSet<usize>,
    /// These stand in if there is none, as for a `break`.
    doubtful_blocks: BTreeSet<usize>,
}

/// Returns one for each row that has code.
pub(super) fn of(counted: &Counted<'_>, places: &Places) -> Vec<Found> {
    let mut lines = BTreeMap::<usize, Line>::new();
    let mut has_own_line = vec![false; places.len()];
    for (block, contents) in counted.contents.blocks.iter().enumerate() {
        for (operation, place) in contents.operations.iter().zip(&places[block]) {
            let Some(place) = place else { continue };
            let line = lines.entry(place.row).or_default();
            line.work += counted.work(block, std::slice::from_ref(operation));
            has_own_line[block] |= place.is_certain;
            if place.is_certain {
                &mut line.blocks
            } else {
                &mut line.doubtful_blocks
            }
            .insert(block);
        }
    }
    let found = |(row, line): (usize, Line)| {
        let executions = match line.blocks.is_empty() {
            true => line
                .doubtful_blocks
                .first()
                .map_or(0, |&block| counted.executions(block)),
            false => executions(counted, line.blocks, &has_own_line),
        };
        Found {
            row,
            executions,
            work: line.work,
        }
    };
    lines.into_iter().map(found).collect()
}

/// A line with a condition or a loop lies in several neighbouring blocks, and has run as often as the
/// busiest of them. A line that was inlined lies in blocks that are apart, and those add up.
fn executions(counted: &Counted<'_>, mut blocks: BTreeSet<usize>, has_own_line: &[bool]) -> u64 {
    let mut sum: u64 = 0;
    while let Some(first) = blocks.pop_first() {
        let mut most = counted.executions(first);
        let mut seen = BTreeSet::from([first]);
        let mut waiting = vec![first];
        while let Some(at) = waiting.pop() {
            let block = &counted.contents.blocks[at];
            for &next in block.successors.iter().chain(&block.predecessors) {
                let is_of_line = blocks.remove(&next);
                if is_of_line {
                    most = most.max(counted.executions(next));
                }
                if (is_of_line || !has_own_line[next]) && seen.insert(next) {
                    waiting.push(next);
                }
            }
        }
        sum = sum.saturating_add(most);
    }
    sum
}
