//! The tables of a pipeline's hottest loops and lines.

use crate::heat::{Heat, HotCode};
use crate::table::{Cell, Row, Table};
use crate::units::{percent, share};

const MOST_LOOPS: usize = 5;
const MOST_LINES: usize = 10;
/// Code with less of each kind of work than this is not hot.
const LEAST_SHARE: f64 = 0.01;

pub fn tables(heat: &Heat) -> [Table; 2] {
    [
        table("Hottest loops", "iterations", &heat.loops, MOST_LOOPS),
        table("Hottest lines", "executions", &heat.lines, MOST_LINES),
    ]
}

fn table(title: &str, executions: &str, all: &[HotCode], most: usize) -> Table {
    let columns = [
        (executions, 0),
        ("of the\narithmetic", 0),
        ("of the\nbytes", 1),
        ("of the\nsamples", 3),
        ("active\nlanes", 2),
    ];
    let shares = |it: &HotCode| [it.arithmetic_share, it.bytes_share, it.samples_share];
    let hot = all
        .iter()
        .filter(|it| shares(it).iter().any(|&share| share >= Some(LEAST_SHARE)));
    let row = |it: &HotCode| {
        let shares = shares(it).map(|it| Cell::figure(it.filter(|&it| it > 0.0), share));
        let cells = [Cell::count(it.executions)]
            .into_iter()
            .chain(shares)
            .chain([Cell::figure(it.active_lanes, percent)]);
        Row {
            aside: format!("  {}", it.text),
            ..Row::new(&it.place(), cells)
        }
    };
    Table::new(title, title, &columns, hot.take(most).map(row))
}
