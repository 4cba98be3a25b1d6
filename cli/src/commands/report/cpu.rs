//! The report's tables of threads and of functions.

use super::summary::write_left_out;
use crate::output::terminal::{Column, Row, Screen};
use crate::output::text::{duration, percent};
use tickline_analysis::report::{FunctionReport, Report, ThreadReport};
use tickline_analysis::units::fraction;
use tickline_capture::model::ThreadState::{self, *};

const MOST_THREADS: usize = 8;
const MOST_FUNCTIONS: usize = 10;

/// Each has its title, its rank on a narrow terminal, and the states that it adds up.
const STATES: [(&str, u8, &[ThreadState]); 6] = [
    ("running", 0, &[Running]),
    ("no core", 2, &[Preempted]),
    ("asleep", 1, &[Sleeping]),
    ("I/O", 3, &[Disk, Pipe]),
    ("locks", 3, &[Lock]),
    ("other waits", 4, &[Waiting, Events, Unknown]),
];

pub fn write(screen: &mut Screen, report: &Report) {
    let share = |thread: &ThreadReport, states: &[ThreadState]| {
        let times = states
            .iter()
            .filter_map(|state| thread.states_ns.get(state));
        fraction(
            times.copied().fold(0, u64::saturating_add),
            thread.watched_ns,
        )
    };
    let ran_ns = |thread: &ThreadReport| thread.states_ns.get(&Running).copied().unwrap_or(0);
    let longest_ns = report
        .threads
        .iter()
        .map(|it| it.watched_ns)
        .max()
        .unwrap_or(0);
    let is_active = |it: &&ThreadReport| it.is_main || fraction(ran_ns(it), longest_ns) >= 0.01;
    let row = |thread: &ThreadReport| {
        let shares = STATES.map(|(_, _, states)| {
            Some(share(thread, states))
                .filter(|&it| it >= 0.005)
                .map(percent)
        });
        Row {
            aside: format!(
                " {}{}",
                thread.id,
                if thread.is_main { ", main" } else { "" }
            ),
            ..Row::new(
                &thread.name,
                [Some(duration(ran_ns(thread)))].into_iter().chain(shares),
            )
        }
    };
    let columns = [Column::new("CPU time", 0)]
        .into_iter()
        .chain(STATES.map(|(title, rank, _)| Column::new(title, rank)));
    let active = Vec::from_iter(report.threads.iter().filter(is_active));
    screen.table(
        "Thread",
        &Vec::from_iter(columns),
        &Vec::from_iter(active.iter().take(MOST_THREADS).copied().map(row)),
    );
    write_left_out(screen, active.len(), MOST_THREADS);

    let row = |function: &FunctionReport| {
        let cells = [
            duration(function.self_ns),
            percent(function.share),
            duration(function.total_ns),
            function.thread.clone(),
        ];
        Row {
            aside: function
                .callers
                .iter()
                .take(3)
                .map(|it| format!(" ← {it}"))
                .collect(),
            ..Row::new(&function.name, cells.map(Some))
        }
    };
    let columns = [
        ("own time", 0),
        ("share", 1),
        ("with callees", 3),
        ("thread", 2),
    ]
    .map(|(title, rank)| Column::new(title, rank));
    screen.table(
        "Function",
        &columns,
        &Vec::from_iter(report.functions.iter().take(MOST_FUNCTIONS).map(row)),
    );
    write_left_out(screen, report.functions.len(), MOST_FUNCTIONS);
}
