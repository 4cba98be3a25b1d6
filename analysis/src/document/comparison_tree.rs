//! The difference of two breakdowns, as a table.

use crate::compare::{Comparison, NodeChange};
use crate::table::{Cell, MOST_ROWS, Row, Table};
use crate::units::abridged;

const COLUMNS: &[(&str, u8)] = &[("old", 1), ("new", 1), ("effect", 0)];
const PRINTED_ROWS: usize = 12;
/// A node is printed if it has this much of the greatest effect that any has.
const LEAST_PRINTED_EFFECT: f64 = 0.2;

/// A tree of one level would only repeat the pipelines' table.
pub fn of(comparison: &Comparison) -> Option<Table> {
    let outermost = &comparison.breakdown;
    outermost.iter().find(|it| !it.children.is_empty())?;
    let changes = [
        &comparison.pipelines,
        &comparison.passes,
        &comparison.labels,
    ]
    .into_iter()
    .flatten();
    let mut changes = changes.map(|it| &it.change).chain([&comparison.frame]);
    // The tree has no verdicts of its own, so without any other it would only show noise.
    let room = if changes.any(|it| it.verdict.is_change()) {
        PRINTED_ROWS
    } else {
        0
    };
    let least_ns = LEAST_PRINTED_EFFECT * outermost[0].effect_ns.unsigned_abs() as f64;
    let mut rows = Vec::<Row>::new();
    let mut printed = 0;
    let mut due = Vec::from_iter(outermost.iter().rev().map(|node| (node, None::<usize>)));
    while let Some((node, parent)) = due.pop() {
        let parent = parent.map(|at| &rows[at]);
        let is_pinned = printed < room
            && parent.is_none_or(|it| it.is_pinned)
            && node.effect_ns.unsigned_abs() as f64 >= least_ns;
        printed += usize::from(is_pinned);
        let row = Row {
            key: format!("part:{}", rows.len()),
            parent: parent.map(|it| it.key.clone()),
            depth: parent.map_or(0, |it| it.depth + 1),
            is_pinned,
            ..row_of(node)
        };
        due.extend(
            node.children
                .iter()
                .rev()
                .map(|child| (child, Some(rows.len()))),
        );
        rows.push(row);
    }
    let dropped_rows = rows.drain(rows.len().min(MOST_ROWS)..).count();
    Some(Table {
        dropped_rows,
        ..Table::new("Breakdown", "Breakdown", COLUMNS, rows).printing(0)
    })
}

fn row_of(node: &NodeChange) -> Row {
    Row::new(
        &abridged(&node.name),
        [
            Cell::time(node.old_ns),
            Cell::time(node.new_ns),
            Cell::signed_time(Some(node.effect_ns)),
        ],
    )
}
