//! One frame's tree, for the terminal.

use crate::output::terminal::{Column, FAINT, PLAIN, Row, STRONG, Screen};
use crate::output::text::{abridged, count, counted, duration};
use std::cmp::Reverse;
use tickline_analysis::frame_tree::{FrameTree, Node};
use tickline_capture::model::Counter;

/// Inside one scope, or on one thread.
const MOST_SIBLINGS: usize = 24;

pub fn write(screen: &mut Screen, tree: &FrameTree<'_>) {
    screen.field(
        "Interval",
        &tree
            .interval_ns
            .map_or("unknown: the frame had not ended".into(), duration),
    );
    let columns = [
        Column::new("starts", 2),
        Column::new("takes", 0),
        Column::new("commands", 1),
    ]
    .into_iter();
    let columns =
        Vec::from_iter(columns.chain(Counter::columns().map(|(_, title)| Column::new(title, 3))));
    let queues = tree.queues.iter().map(|queue| {
        (
            queue.name.clone(),
            [&queue.spans[..], &queue.crossing].concat(),
        )
    });
    let threads = tree.threads.iter().map(|thread| {
        (
            format!("{} {}", thread.name, thread.id),
            thread.spans.clone(),
        )
    });
    for (title, nodes) in queues.chain(threads) {
        let mut rows = Vec::new();
        add_rows(&mut rows, nodes, "");
        screen.table(&title, &columns, &rows);
    }
}

/// A run of commands with one pipeline is one row. Of too many rows, the longest are shown, in
/// their order.
fn add_rows(rows: &mut Vec<Row>, mut nodes: Vec<Node<'_>>, stem: &str) {
    nodes.dedup_by(|next, run| {
        let is_alike =
            (&run.name, &run.title, run.untimed) == (&next.name, &next.title, next.untimed);
        (is_alike && run.commands.is_some())
            .then(|| run.absorb(next))
            .is_some()
    });
    let mut by_length = Vec::from_iter(nodes.into_iter().enumerate());
    by_length.sort_by_key(|(_, node)| Reverse(node.duration_ns));
    let rest = by_length.split_off(by_length.len().min(MOST_SIBLINGS));
    by_length.sort_by_key(|&(position, _)| position);

    let mut left = by_length.len() + usize::from(!rest.is_empty());
    for (_, node) in by_length {
        left -= 1;
        let (branch, below) = if left == 0 {
            ("└ ", "  ")
        } else {
            ("├ ", "│ ")
        };
        let start = |ns: i64| {
            format!(
                "{}{}",
                if ns < 0 { "-" } else { "" },
                duration(ns.unsigned_abs())
            )
        };
        let cells = [
            node.at_ns.map(start),
            node.duration_ns.map(duration),
            node.commands.map(count),
        ];
        let counters = Counter::columns()
            .map(|(counter, _)| node.statistics.statistics().get(counter).map(count));
        rows.push(Row {
            aside: aside(&node),
            style: if node.children.is_empty() {
                PLAIN
            } else {
                STRONG
            },
            ..Row::new(
                &format!("{stem}{branch}{}", abridged(node.title())),
                cells.into_iter().chain(counters),
            )
        });
        add_rows(rows, node.children, &format!("{stem}{below}"));
    }
    if !rest.is_empty() {
        let name = format!(
            "{stem}└ and {}",
            counted(rest.len() as u64, "shorter one", "shorter ones")
        );
        let total_ns = rest
            .iter()
            .filter_map(|(_, node)| node.duration_ns)
            .reduce(u64::saturating_add);
        let cells = [None, total_ns.map(duration), None]
            .into_iter()
            .chain(Counter::columns().map(|_| None));
        rows.push(Row {
            style: FAINT,
            ..Row::new(&name, cells)
        });
    }
}

/// This says what kind of command or call a row is, where a pipeline's title stands for it.
fn aside(node: &Node<'_>) -> String {
    let mut words = Vec::from_iter(node.title.as_ref().map(|_| node.name.to_string()));
    words.extend(node.draws.map(|draws| counted(draws, "draw", "draws")));
    words.extend(node.cache_hit.map(|hit| {
        if hit {
            "in the program's cache"
        } else {
            "not in the program's cache"
        }
        .into()
    }));
    match words.is_empty() {
        true => String::new(),
        false => format!(" {}", words.join(", ")),
    }
}
