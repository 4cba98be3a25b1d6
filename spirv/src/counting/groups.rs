//! Finds blocks that always run equally often, and so need only one counter between them.

use crate::flow::{Block, Flow};
use spirv::Op;
use std::collections::{BTreeSet, HashSet};

/// A larger construct is simply given a counter of its own after it.
const MOST_BLOCKS_SEARCHED: usize = 2048;

/// Whether an invocation stops counting at such an instruction.
pub fn ends_counting(opcode: Op) -> bool {
    matches!(
        opcode,
        Op::Kill | Op::TerminateInvocation | Op::DemoteToHelperInvocation | Op::EmitMeshTasksEXT
    )
}

/// Returns the group of each of the module's blocks, or `None` if it is not among `reached`. Groups
/// are numbered from 0, and the first block of each is the one that has to count.
pub fn of_blocks(flow: &Flow<'_>, reached: &BTreeSet<usize>) -> Vec<Option<u32>> {
    let may_stop = blocks_that_may_stop(flow);
    let mut follows = vec![None; flow.blocks.len()];
    for &at in reached.iter().filter(|&&at| !may_stop[at]) {
        let block = &flow.blocks[at];
        if let Some(merge) = block.merge.filter(|_| !block.is_loop_header)
            && always_arrives(flow, &may_stop, at, merge)
        {
            follows[merge] = Some(at);
        }
        let [next] = block.successors[..] else {
            continue;
        };
        let next_block = &flow.blocks[next];
        if next_block.predecessors == [at] {
            follows[next] = Some(at);
        }
        // A loop has one edge back to its header, so any other is the only way in.
        let is_only_way_in =
            next_block.is_loop_header && at < next && next_block.predecessors.len() == 2;
        if let Some(merge) = next_block.merge.filter(|_| is_only_way_in)
            && always_arrives(flow, &may_stop, at, merge)
        {
            follows[merge] = Some(at);
        }
    }
    // A loop may begin right where a construct ends, and its header runs once for each iteration.
    for (earlier, block) in follows.iter_mut().zip(&flow.blocks) {
        *earlier = earlier.filter(|_| !block.is_loop_header);
    }
    let mut groups = vec![None; flow.blocks.len()];
    let mut unused_numbers = 0..;
    for &at in reached {
        groups[at] = follows[at]
            .and_then(|earlier: usize| groups[earlier])
            .or_else(|| unused_numbers.next());
    }
    groups
}

/// Says of each block whether an invocation may stop counting in it, or in a function that it calls.
fn blocks_that_may_stop(flow: &Flow<'_>) -> Vec<bool> {
    let mut stopping_functions = HashSet::new();
    loop {
        let stops = |block: &Block<'_>| {
            block.body.iter().any(|it| ends_counting(it.opcode))
                || block.callees().any(|it| stopping_functions.contains(&it))
        };
        let may_stop = Vec::from_iter(flow.blocks.iter().map(stops));
        let known = stopping_functions.len();
        let functions = flow
            .functions
            .iter()
            .filter(|(_, blocks)| may_stop[blocks.start..blocks.end].contains(&true));
        stopping_functions.extend(functions.map(|(&id, _)| id));
        if stopping_functions.len() == known {
            return may_stop;
        }
    }
}

/// Whether each invocation that leaves `start` gets to `end`, and not to `start` again before that.
fn always_arrives(flow: &Flow<'_>, may_stop: &[bool], start: usize, end: usize) -> bool {
    let mut seen = HashSet::from([end]);
    let mut waiting = flow.blocks[start].successors.clone();
    while let Some(at) = waiting.pop() {
        if !seen.insert(at) {
            continue;
        }
        let block = &flow.blocks[at];
        let returns = block.successors.is_empty() && block.last_opcode() != Op::Unreachable;
        if at == start || returns || may_stop[at] || seen.len() > MOST_BLOCKS_SEARCHED {
            return false;
        }
        waiting.extend(&block.successors);
    }
    true
}
