//! The account's entries over the frames, for a page to add up any range by itself.

use super::layouts::{Kind, Layout, layouts};
use super::measures::{Amount, Measure, Part, Rule};
use super::tables::Heading;
use super::{Account, Measured, RowId};
use crate::table::{Cell, Row, Table};
use crate::units::duration;
use rustc_hash::FxHashMap;
use serde::Serialize;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use tickline_capture::read::Context;

#[derive(Serialize)]
pub struct Timeline {
    unit: &'static str,
    layouts: Vec<Layout>,
    rules: BTreeMap<Measure, Rule>,
    /// Each block is one frame, or several like ones in a long capture.
    blocks: Vec<BlockHeading>,
    whole: Entries,
    rows: Vec<RowEntries>,
    /// By the key of a pass or a label, its pipelines in all frames.
    contents: BTreeMap<String, Table>,
}

/// Its first and last frame, and then `whole_units` and `units` as its standing has them.
#[derive(Serialize)]
struct BlockHeading([u64; 2], [u64; 2], u64);

#[derive(Serialize)]
struct RowEntries {
    #[serde(flatten)]
    heading: Heading,
    entries: Entries,
}

/// A row's entries as columns, in the order of their blocks.
#[derive(Default, Serialize)]
struct Entries {
    block: Vec<usize>,
    part: Vec<Part>,
    /// A measure that is 0 throughout is left out.
    values: BTreeMap<Measure, Vec<u64>>,
}

impl Entries {
    fn add(&mut self, block: usize, part: Part, amount: &Amount, rules: &BTreeMap<Measure, Rule>) {
        if (self.block.last(), self.part.last()) != (Some(&block), Some(&part)) {
            self.block.push(block);
            self.part.push(part);
        }
        let length = self.block.len();
        for (&measure, rule) in rules.iter().filter(|it| amount[*it.0] > 0.0) {
            let values = self.values.entry(measure).or_default();
            values.resize(length, 0);
            let value = &mut values[length - 1];
            *value = match rule {
                Rule::Sum => value.saturating_add(amount[measure] as u64),
                Rule::Maximum => (*value).max(amount[measure] as u64),
            };
        }
    }
}

impl Account<'_> {
    pub fn timeline(&self, rows: &Measured, context: &Context) -> Timeline {
        let layouts = layouts(self.terms(), self.basis.classification.has_stages());
        let formulas = layouts.iter().flat_map(|layout| &layout.formulas);
        let used = BTreeSet::from_iter(formulas.flat_map(|it| it.used_measures()));
        let rules = BTreeMap::from_iter(used.into_iter().map(|it| (it, it.rule())));
        // A page is mostly these entries, and those of the tree need few measures.
        let mut node_rules = rules.clone();
        let of_nodes = layouts
            .iter()
            .filter(|it| it.kind == Kind::Breakdown)
            .flat_map(|it| &it.formulas);
        let of_nodes = BTreeSet::from_iter(of_nodes.flat_map(|it| it.used_measures()));
        node_rules.retain(|measure, _| of_nodes.contains(measure));
        let mut entries = FxHashMap::<RowId, Entries>::default();
        let mut by_line = vec![Amount::default(); self.work.books.ledger.lines.len()];
        self.for_each_entry(|entry| {
            // In a range, the ordinary frames of any phase are steady.
            let part = if entry.part.is_ordinary() {
                Part::Steady
            } else {
                entry.part
            };
            let rules = match entry.row {
                RowId::Node(_) => &node_rules,
                _ => &rules,
            };
            entries
                .entry(entry.row)
                .or_default()
                .add(entry.block, part, entry.amount, rules);
            if let Some(line) = entry.line {
                by_line[line as usize] += entry.amount;
            }
        });
        let draws = self.describe_draws(&rows.pipelines, context);
        let headings = self.headings(&rows.pipelines, &rows.scopes, &draws);
        let blocks = self.blocks.iter().zip(&self.standings);
        Timeline {
            unit: self.terms().one(),
            layouts,
            rules,
            blocks: blocks
                .map(|(block, it)| {
                    BlockHeading([block.first, block.last], it.whole_units, it.units)
                })
                .collect(),
            contents: self.contents(&headings, &by_line),
            whole: entries.remove(&RowId::Whole).unwrap_or_default(),
            rows: headings
                .into_iter()
                .filter_map(|heading| {
                    Some(RowEntries {
                        entries: entries.remove(&heading.id)?,
                        heading,
                    })
                })
                .collect(),
        }
    }

    /// A skipped call counts with the mean of the estimates in its place.
    fn contents(&self, headings: &[Heading], by_line: &[Amount]) -> BTreeMap<String, Table> {
        let Some(contents) = &self.work.books.contents else {
            return BTreeMap::new();
        };
        let names = FxHashMap::from_iter(headings.iter().map(|it| (it.id, &it.row)));
        let mut sums = BTreeMap::<u32, BTreeMap<RowId, Amount>>::new();
        for (&(scope, line), content) in &contents.inside {
            let row = RowId::of(
                self.work.books.ledger.lines[line as usize].subject,
                self.is_regrouped,
            );
            if !matches!(row, RowId::Pipeline(_)) || self.slow_first_calls.contains_key(&line) {
                continue;
            }
            let of_line = &by_line[line as usize];
            let estimated_calls =
                of_line[Measure::ESTIMATED_CALLS].min(content.untimed_calls as f64);
            let estimated_ns = of_line[Measure::ESTIMATED_TIME] * estimated_calls
                / of_line[Measure::ESTIMATED_CALLS].max(1.0);
            let sum = sums.entry(scope).or_default().entry(row).or_default();
            sum[Measure::CALLS] += content.calls as f64;
            sum[Measure::ESTIMATED_CALLS] += estimated_calls;
            sum[Measure::CALLS_WITH_TIME] +=
                (content.calls - content.untimed_calls) as f64 + estimated_calls;
            sum[Measure::TIME] += (content.ns + estimated_ns).round();
        }
        let table = |(scope, pipelines): (u32, BTreeMap<RowId, Amount>)| {
            let mut pipelines = Vec::from_iter(pipelines);
            pipelines.sort_by_key(|(_, amount)| Reverse(amount[Measure::TIME] as u64));
            let rows = pipelines.iter().map(|(id, amount)| {
                let mark = if amount[Measure::ESTIMATED_CALLS] > 0.0 {
                    "~"
                } else {
                    ""
                };
                let time = Cell::figure(amount.time_ns(), |ns| {
                    format!("{mark}{}", duration(ns as u64))
                });
                Row {
                    cells: vec![time, Cell::count(amount[Measure::CALLS] as u64)],
                    ..names[id].clone()
                }
            });
            let lack = if contents.is_incomplete {
                ", which has too many for all to be counted"
            } else {
                ""
            };
            let table = Table {
                id: "contents".into(),
                remark: format!("Without slow first calls, in the whole capture{lack}"),
                ..Table::new(
                    "Pipelines in it",
                    "Pipeline",
                    &[("GPU time", 0), ("calls", 0)],
                    rows,
                )
            };
            (names[&RowId::Scope(scope)].key.clone(), table)
        };
        sums.into_iter().map(table).collect()
    }
}
