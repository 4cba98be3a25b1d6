//! The one account of the GPU's time, from which every figure of a pipeline, a pass or a label comes.
//!
//! The ledger has what was measured in each frame. `selection` gives each frame its part, and
//! `estimator` fills in the calls that were skipped. That makes [`Entry`]s of `measures`, which only
//! need adding up, and `tree` makes more of them for the `breakdown`. `costs` adds them up for the
//! JSON, `tables` for the tables, and `timeline` hands them to the page, which adds up a range by
//! itself.

mod breakdown;
mod costs;
mod counts;
mod draws;
mod estimator;
mod figures;
mod layouts;
mod measured;
mod measures;
mod selection;
mod tables;
mod timeline;
mod tree;

pub use costs::Settled;
pub use counts::CountsAccount;
pub use measured::Measured;
pub use selection::{Classification, Evidence};
pub use tables::{BARRIERS, cite_share, cite_share_in};
pub use timeline::Timeline;

use crate::FrameRange;
use crate::report::{PipelineReport, Terms};
use crate::tallies::ledger::Block;
use crate::tallies::lines::Subject;
use tree::{Tree, TreeSums};

use crate::tallies::work::Work;
use estimator::{Estimator, Names};
use measures::{Amount, Measure, Part};
use rustc_hash::FxHashMap;
use selection::Standing;
use serde::{Deserialize, Serialize};
use std::borrow::Cow;
use std::collections::BTreeMap;
use tickline_capture::model::Category;

/// What the account concludes from a whole capture. A range of its frames takes this over, and so
/// has the very entries that those frames have in the whole.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Basis {
    pub classification: Classification,
    estimator: Estimator,
    /// The frame of each slow first call, by its pipeline's id.
    pub slow_first_calls: BTreeMap<String, u64>,
}

impl Basis {
    /// `pipelines` are in the order of their rows.
    pub fn of(work: &Work, pipelines: &[PipelineReport], classification: Classification) -> Self {
        let blocks = work.books.ledger.blocks();
        let standings = classification.standings(&blocks, None);
        let names = Names::of(work, pipelines.iter().map(|it| it.id.as_str()));
        let slow = pipelines
            .iter()
            .filter(|it| it.cost.slow_first_call_ns.is_some());
        Self {
            estimator: Estimator::of(work, &names, &blocks, &standings),
            classification,
            slow_first_calls: slow.map(|it| (it.id.clone(), it.first_frame)).collect(),
        }
    }
}

/// A row of the account. The whole is the sum of the pipelines and the four rows of other time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum RowId {
    Pipeline(u32),
    Scope(u32),
    /// Some of a pipeline's calls.
    Draw(u32),
    /// Of the breakdown's tree.
    Node(u32),
    Transfers,
    Barriers,
    /// Draws and dispatches whose pipeline is not known.
    OtherCommands,
    /// The time between commands, and that of commands with neither a time nor an estimate.
    Unaccounted,
    Whole,
}

impl RowId {
    fn of(subject: Subject, is_regrouped: bool) -> Self {
        match subject {
            Subject::Pipeline { regrouped, .. } if is_regrouped => Self::Pipeline(regrouped),
            Subject::Pipeline { row, .. } => Self::Pipeline(row),
            Subject::Scope { row, .. } => Self::Scope(row),
            Subject::Draw { row, .. } => Self::Draw(row),
            Subject::Commands(Category::Transfer) => Self::Transfers,
            Subject::Commands(Category::Barrier) => Self::Barriers,
            Subject::Commands(_) => Self::OtherCommands,
        }
    }
}

/// What one row has in one part of one block.
struct Entry<'a> {
    block: usize,
    row: RowId,
    /// The index of its line in the ledger, if it has one.
    line: Option<u32>,
    /// In how many of the block's frames it ran. What is only derived from other rows has none.
    frames: Option<u32>,
    /// The gaps between command buffers that lie inside it.
    idle_ns: f64,
    part: Part,
    amount: &'a Amount,
}

impl<'a> Entry<'a> {
    fn derived(block: usize, row: RowId, part: Part, amount: &'a Amount) -> Self {
        Self {
            block,
            row,
            line: None,
            frames: None,
            idle_ns: 0.0,
            part,
            amount,
        }
    }
}

/// The account of a capture, or of a range of its frames.
pub struct Account<'a> {
    work: &'a Work,
    basis: &'a Basis,
    /// Its pipelines' rows are those that `--by` asks for.
    is_regrouped: bool,
    names: Names,
    tree: Tree,
    blocks: Vec<Cow<'a, Block>>,
    standings: Vec<Standing>,
    /// By their lines.
    slow_first_calls: FxHashMap<u32, SlowCall>,
}

/// One or more slow first calls. They are set aside whole, with the time of their queries.
#[derive(Clone, Copy, Default)]
struct SlowCall {
    ns: f64,
    own_ns: f64,
}

impl SlowCall {
    fn add(&mut self, other: Self) {
        self.ns += other.ns;
        self.own_ns += other.own_ns;
    }
}

impl<'a> Account<'a> {
    /// `pipelines` are in the order of their rows, and never regrouped.
    pub fn new(
        work: &'a Work,
        basis: &'a Basis,
        pipelines: &[PipelineReport],
        range: Option<FrameRange>,
        is_regrouped: bool,
    ) -> Self {
        let blocks = work.books.ledger.blocks();
        let slow_first_calls = (0..)
            .zip(&work.books.ledger.lines)
            .filter_map(|(index, line)| match line.subject {
                Subject::Pipeline {
                    row,
                    is_first_call: true,
                    ..
                } => {
                    let ns = pipelines[row as usize].cost.slow_first_call_ns? as f64;
                    let own_ns = work.naming.pipelines.rows[row as usize]
                        .first
                        .query_ns
                        .min(ns)
                        .round();
                    Some((index, SlowCall { ns, own_ns }))
                }
                _ => None,
            });
        Self {
            work,
            basis,
            is_regrouped,
            names: Names::of(work, pipelines.iter().map(|it| it.id.as_str())),
            tree: Tree::of(work, &blocks, is_regrouped),
            standings: basis.classification.standings(&blocks, range),
            blocks,
            slow_first_calls: slow_first_calls.collect(),
        }
    }

    fn terms(&self) -> Terms {
        self.basis.classification.terms
    }

    /// How many frames or iterations are in those parts.
    fn units_in(&self, parts: &[Part]) -> u64 {
        self.standings
            .iter()
            .filter(|it| parts.contains(&it.part))
            .map(|it| it.units)
            .sum()
    }

    /// Gives the entries block by block.
    fn for_each_entry(&self, mut visit: impl FnMut(Entry<'_>)) {
        let mut enclosed = FxHashMap::<(usize, u32), SlowCall>::default();
        for (&(scope, frame), first_calls) in &self.work.books.enclosed_first_calls {
            let block = self.blocks.partition_point(|it| it.last < frame);
            for &call in first_calls
                .iter()
                .filter_map(|line| self.slow_first_calls.get(line))
            {
                enclosed.entry((block, scope)).or_default().add(call);
            }
        }
        let mut unit_ns = FxHashMap::<u64, f64>::default();
        for (block, standing) in self.blocks.iter().zip(&self.standings) {
            *unit_ns.entry(standing.whole_units[0]).or_default() += block.gpu_ns;
        }
        let mut amounts = Vec::new();
        let mut tree = TreeSums::new(&self.tree);
        for (index, (block, standing)) in self.blocks.iter().zip(&self.standings).enumerate() {
            amounts.clear();
            amounts.extend(block.cells.iter().map(|(_, tally)| Amount::measured(tally)));
            self.basis.estimator.complete(
                self.work,
                &self.names,
                block,
                standing.phase,
                &mut amounts,
            );

            let mut commands = Amount::default();
            let mut first_calls = SlowCall::default();
            for ((line, tally), amount) in block.cells.iter().zip(&mut amounts) {
                let subject = self.work.books.ledger.lines[*line as usize].subject;
                let row = RowId::of(subject, self.is_regrouped);
                let mut part = standing.part;
                if let RowId::Scope(_) = row {
                    // A label counts for the frame that ends it. One around many is no part of a
                    // usual one.
                    if part.is_ordinary()
                        && amount[Measure::TIME] > 2.0 * unit_ns[&standing.whole_units[0]]
                    {
                        part = Part::OneOffs;
                    }
                    if let Some(call) = enclosed.remove(&(index, *line)) {
                        amount.count_own_time_as_programs(call.own_ns);
                        let ns = call.ns.min(amount[Measure::TIME]);
                        amount.add_time([-ns; 3]);
                        amount[Measure::LONGEST_CALL] =
                            amount[Measure::LONGEST_CALL].min(amount[Measure::TIME]);
                        visit(Entry::derived(
                            index,
                            row,
                            Part::SlowFirstCalls,
                            &Amount::of_time(ns),
                        ));
                    }
                } else if let Subject::Draw { within, .. } = subject {
                    if self.slow_first_calls.contains_key(&within) {
                        part = Part::SlowFirstCalls;
                    }
                } else if let Some(&call) = self.slow_first_calls.get(line) {
                    part = Part::SlowFirstCalls;
                    amount.count_own_time_as_programs(call.own_ns);
                    first_calls.add(call);
                } else {
                    for measure in [Measure::TIME, Measure::ESTIMATED_CALLS] {
                        commands[measure] += amount[measure];
                    }
                }
                if part == standing.part {
                    tree.add(*line, subject, amount, tally.frames);
                } else if let (RowId::Pipeline(_), Some(node)) = (row, self.tree.node_of(*line)) {
                    // A leaf keeps its slow first call as its row does, so that the two compare alike.
                    visit(Entry {
                        frames: Some(tally.frames),
                        ..Entry::derived(index, RowId::Node(node), part, amount)
                    });
                }
                visit(Entry {
                    line: Some(*line),
                    frames: Some(tally.frames),
                    idle_ns: tally.idle_ns,
                    ..Entry::derived(index, row, part, amount)
                });
            }

            // The commands were rounded one by one, and may have gained a few nanoseconds.
            let timed_ns = block.gpu_ns - first_calls.ns;
            let whole_ns =
                (timed_ns - block.own_ns.round() + first_calls.own_ns).max(commands[Measure::TIME]);
            let mut whole = Amount::of_time(whole_ns);
            whole[Measure::OWN] = (timed_ns - whole_ns).max(0.0);
            visit(Entry::derived(index, RowId::Whole, standing.part, &whole));
            if first_calls.ns > 0.0 {
                visit(Entry::derived(
                    index,
                    RowId::Whole,
                    Part::SlowFirstCalls,
                    &Amount::of_time(first_calls.ns),
                ));
            }
            // What rounding leaves over is no row.
            let unaccounted_ns = whole_ns - commands[Measure::TIME];
            let rounding_ns = 2.0 * block.cells.len() as f64;
            if unaccounted_ns > rounding_ns {
                let mut unaccounted = Amount::of_time(unaccounted_ns);
                unaccounted[Measure::ESTIMATED_CALLS] = commands[Measure::ESTIMATED_CALLS].min(1.0);
                visit(Entry::derived(
                    index,
                    RowId::Unaccounted,
                    standing.part,
                    &unaccounted,
                ));
            }
            tree.end_block(
                &whole,
                block.frames as u32,
                rounding_ns,
                |node, amount, frames| {
                    visit(Entry {
                        frames: Some(frames),
                        ..Entry::derived(index, RowId::Node(node), standing.part, amount)
                    })
                },
            );
        }
    }
}
