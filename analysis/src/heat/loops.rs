//! Adds up a shader's counts by loop, with the functions that each calls.

use super::listing::{Listing, Places};
use super::{Counted, Found};
use crate::shader_work::ShaderWork;
use std::collections::{BTreeMap, BTreeSet, HashMap};

/// Vulkan allows no recursion, but a damaged capture may have some.
const DEEPEST_CALL: u32 = 64;

/// Returns one for each row that has loops which ran.
pub(super) fn of(counted: &Counted<'_>, places: &Places, listing: &Listing) -> Vec<Found> {
    let mut callees = Callees {
        counted,
        work: HashMap::new(),
    };
    let mut by_row = BTreeMap::new();
    for (header, block) in counted
        .contents
        .blocks
        .iter()
        .enumerate()
        .filter(|(_, it)| it.is_loop_header)
    {
        // A loop's one way back comes after its header.
        let Some(&last) = block
            .predecessors
            .last()
            .filter(|&&it| it >= header && counted.executions(it) > 0)
        else {
            continue;
        };
        let Some(row) = listing.row_of_loop(header, counted.contents, places) else {
            continue;
        };
        let found = by_row.entry(row).or_insert(Found {
            row,
            executions: 0,
            work: ShaderWork::default(),
        });
        found.executions = found.executions.saturating_add(counted.executions(last));
        found.work += body(counted, header, last)
            .into_iter()
            .map(|it| callees.work_with_calls(it, DEEPEST_CALL))
            .sum();
    }
    by_row.into_values().collect()
}

/// Returns the blocks that lie on some way from the header to the last block.
fn body(counted: &Counted<'_>, header: usize, last: usize) -> BTreeSet<usize> {
    let mut blocks = BTreeSet::from([header]);
    let mut waiting = vec![last];
    while let Some(block) = waiting.pop() {
        if blocks.insert(block) {
            waiting.extend(&counted.contents.blocks[block].predecessors);
        }
    }
    blocks
}

/// Shares each function's work out among its callers, as if all its calls did the same.
struct Callees<'a> {
    counted: &'a Counted<'a>,
    /// This goes by the function's first block.
    work: HashMap<usize, ShaderWork>,
}

impl Callees<'_> {
    fn work_with_calls(&mut self, block: usize, depth: u32) -> ShaderWork {
        let counted = self.counted;
        let contents = &counted.contents.blocks[block];
        let mut work = counted.work(block, &contents.operations);
        for &function in contents.callees.iter().filter(|_| depth > 0) {
            let share =
                counted.executions(block) as f64 / counted.executions(function).max(1) as f64;
            work += self.work_of_function(function, depth - 1).times(share);
        }
        work
    }

    fn work_of_function(&mut self, function: usize, depth: u32) -> ShaderWork {
        if let Some(&known) = self.work.get(&function) {
            return known;
        }
        self.work.insert(function, ShaderWork::default());
        let blocks = &self.counted.contents.blocks;
        let own = (function..blocks.len()).take_while(|&it| blocks[it].function == function);
        let work = own.map(|it| self.work_with_calls(it, depth)).sum();
        self.work.insert(function, work);
        work
    }
}
