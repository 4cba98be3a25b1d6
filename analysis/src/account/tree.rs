//! Arranges the ledger's lines as a tree: labels, then passes, then pipelines.
//!
//! Each node is a row of the account, with an amount in each block. So the tree of any range of
//! frames is a plain sum, like every other table.

use super::RowId;
use super::measures::{Amount, Measure};
use crate::tallies::ledger::Block;
use crate::tallies::lines::Subject;
use crate::tallies::scopes::{PlaceId, Scopes};
use crate::tallies::work::Work;
use rustc_hash::{FxHashMap, FxHashSet};
use std::borrow::Cow;

/// What a node stands for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Content {
    /// A place, by the row of a scope that it is inside.
    Place(u32),
    /// The dispatches in no place that follow that one.
    Run(PlaceId),
    /// As much of that row as lies directly in the node's parent.
    Row(RowId),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Node {
    /// `None` is the whole frame.
    pub parent: Option<u32>,
    pub content: Content,
}

#[derive(Default)]
pub struct Tree {
    /// A parent comes before its children. The first is the unaccounted time of the whole frame,
    /// and each place has its own right after it.
    pub nodes: Vec<Node>,
    by_node: FxHashMap<Node, u32>,
    by_line: Vec<Option<u32>>,
    /// The nodes that have more children than their unaccounted time.
    branches: FxHashSet<Option<u32>>,
}

impl Tree {
    pub fn of(work: &Work, blocks: &[Cow<'_, Block>], is_regrouped: bool) -> Self {
        // The lower levels count commands but time none, which leaves only passes and labels.
        let mut cells = blocks.iter().flat_map(|block| &block.cells);
        let has_commands = cells.any(|(line, tally)| {
            tally.timed_calls > 0
                && !matches!(
                    work.books.ledger.lines[*line as usize].subject,
                    Subject::Scope { .. }
                )
        });
        let mut tree = Self::default();
        tree.node(None, Content::Row(RowId::Unaccounted));
        // A program without passes and labels is all one run, and needs no node for that.
        let has_runs = !work.naming.scopes.rows.is_empty();
        for line in &work.books.ledger.lines {
            let row = Content::Row(RowId::of(line.subject, is_regrouped));
            let node = match line.subject {
                Subject::Scope { row, .. } => tree.place(
                    &work.naming.scopes,
                    work.naming.scopes.rows[row as usize].inside,
                ),
                _ if !has_commands => None,
                Subject::Pipeline { row: pipeline, .. }
                    if has_runs
                        && line.place.is_none()
                        && !work.naming.pipelines.rows[pipeline as usize].draws =>
                {
                    let run = tree.node(None, Content::Run(line.after));
                    Some(tree.node(Some(run), row))
                }
                Subject::Draw { .. } => None,
                Subject::Pipeline { .. } | Subject::Commands(_) => {
                    let parent = tree.place(&work.naming.scopes, line.place);
                    Some(tree.node(parent, row))
                }
            };
            tree.by_line.push(node);
        }
        tree
    }

    pub fn node_of(&self, line: u32) -> Option<u32> {
        self.by_line[line as usize]
    }

    fn place(&mut self, scopes: &Scopes, place: PlaceId) -> Option<u32> {
        let row = place?;
        let parent = self.place(scopes, scopes.rows[row as usize].place);
        let node = self.node(parent, Content::Place(row));
        self.node(Some(node), Content::Row(RowId::Unaccounted));
        Some(node)
    }

    fn node(&mut self, parent: Option<u32>, content: Content) -> u32 {
        let node = Node { parent, content };
        if content != Content::Row(RowId::Unaccounted) {
            self.branches.insert(parent);
        }
        *self.by_node.entry(node).or_insert_with(|| {
            self.nodes.push(node);
            self.nodes.len() as u32 - 1
        })
    }
}

/// The few measures that a node has.
#[derive(Clone, Copy, Default)]
struct Time {
    ns: f64,
    own_ns: f64,
    is_known: bool,
    is_estimated: bool,
}

#[derive(Clone, Copy, Default)]
struct NodeSum {
    /// Of its own lines, and of its children.
    measured: Time,
    children: Time,
    calls: f64,
    /// In how many of the block's frames it ran.
    frames: u32,
    is_listed: bool,
}

/// Adds up the nodes of one block at a time.
pub struct TreeSums<'a> {
    tree: &'a Tree,
    sums: Vec<NodeSum>,
    /// The nodes that the block has.
    listed: Vec<u32>,
}

impl Time {
    fn add(&mut self, other: Self) {
        self.ns += other.ns;
        self.own_ns += other.own_ns;
        self.is_known |= other.is_known;
        self.is_estimated |= other.is_estimated;
    }

    fn amount(self, calls: f64) -> Amount {
        let mut amount = Amount::of_time(self.ns);
        amount[Measure::OWN] = self.own_ns;
        amount[Measure::CALLS] = calls;
        amount[Measure::ESTIMATED_CALLS] = self.is_estimated.into();
        amount
    }
}

impl<'a> TreeSums<'a> {
    pub fn new(tree: &'a Tree) -> Self {
        Self {
            tree,
            sums: vec![NodeSum::default(); tree.nodes.len()],
            listed: Vec::new(),
        }
    }

    pub fn add(&mut self, line: u32, subject: Subject, amount: &Amount, frames: u32) {
        let Some(node) = self.tree.node_of(line) else {
            return;
        };
        let sum = &mut self.sums[node as usize];
        sum.calls += amount[Measure::CALLS];
        sum.frames = sum.frames.max(frames);
        // A scope that does not nest may overlap others, so it has only the time of its contents.
        if !matches!(
            subject,
            Subject::Scope {
                is_holder: false,
                ..
            }
        ) {
            sum.measured.add(Time {
                ns: amount[Measure::TIME],
                own_ns: amount[Measure::OWN],
                is_known: amount.time_ns().is_some(),
                is_estimated: amount[Measure::ESTIMATED_CALLS] > 0.0,
            });
        }
        let mut next = Some(node);
        while let Some(node) = next.filter(|&it| !self.sums[it as usize].is_listed) {
            self.sums[node as usize].is_listed = true;
            self.listed.push(node);
            next = self.tree.nodes[node as usize].parent;
        }
    }

    /// Gives each node that has a time in the block, with its amount and its frames. A remainder
    /// of up to `rounding_ns` is no node.
    pub fn end_block(
        &mut self,
        whole: &Amount,
        frames: u32,
        rounding_ns: f64,
        mut emit: impl FnMut(u32, &Amount, u32),
    ) {
        let remainder = |node: Option<u32>, ns: f64, children: Time| {
            let rest = Time {
                ns: ns - children.ns,
                own_ns: 0.0,
                ..children
            };
            (rest.ns > rounding_ns && self.tree.branches.contains(&node)).then(|| rest.amount(0.0))
        };
        let mut outermost = Time::default();
        self.listed.sort_unstable();
        for node in self.listed.drain(..).rev() {
            let sum = std::mem::take(&mut self.sums[node as usize]);
            let time = match sum.measured {
                measured if measured.is_known => Time {
                    ns: measured.ns.max(sum.children.ns),
                    ..measured
                },
                _ if sum.children.is_known => sum.children,
                _ => continue,
            };
            emit(node, &time.amount(sum.calls), sum.frames);
            if let Some(rest) = remainder(Some(node), time.ns, sum.children) {
                emit(node + 1, &rest, sum.frames);
            }
            match self.tree.nodes[node as usize].parent {
                Some(parent) => {
                    let parent = &mut self.sums[parent as usize];
                    parent.children.add(time);
                    parent.frames = parent.frames.max(sum.frames);
                }
                None => outermost.add(time),
            }
        }
        if let Some(rest) = remainder(None, whole[Measure::TIME], outermost) {
            emit(0, &rest, frames);
        }
    }
}
