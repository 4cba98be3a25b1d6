//! The report's tables of frames, phases, hitches, queues and threads. The account makes those of
//! pipelines, passes and labels.

use crate::report::{
    FindingKind, Fps, FunctionReport, Hitch, Percentiles, Phase, Report, Stage, StageReport, Terms,
    ThreadReport,
};
use crate::sentence::{Target, capitalised};
use crate::table::{Cell, MOST_ROWS, Row, Table};
use crate::units::{abridged, duration, fraction, frame_rate, percent};
use std::cmp::Reverse;
use tickline_capture::model::ThreadState::{self, *};

const PRINTED_PHASES: usize = 12;
const PRINTED_TARGETS: usize = 6;
const PRINTED_QUEUES: usize = 8;
const PRINTED_THREADS: usize = 8;
const PRINTED_FUNCTIONS: usize = 10;

/// Each has its title, how dispensable it is, and the states that it adds up.
const STATES: [(&str, u8, &[ThreadState]); 6] = [
    ("running", 0, &[Running]),
    ("no core", 2, &[Preempted]),
    ("asleep", 1, &[Sleeping]),
    ("I/O", 3, &[Disk, Pipe]),
    ("locks", 3, &[Lock]),
    ("other waits", 4, &[Waiting, Events, Unknown]),
];

/// These say how long frames take, and when.
pub fn overview(report: &Report, all_hitches: &[Hitch]) -> Vec<Table> {
    let terms = report.account.terms;
    with_rows([
        times(report),
        hitches(all_hitches, terms),
        phases(report),
        stages(report),
    ])
}

/// It has a row for each target of each pass, with the costliest passes first.
fn targets(report: &Report) -> Table {
    let rows = report.passes.iter().take(MOST_ROWS).flat_map(|pass| {
        let targets = pass.draws_to.iter().flat_map(|it| &it.targets);
        targets.enumerate().map(move |(index, target)| {
            let name = match &target.name {
                _ if target.is_swapchain => "the window",
                name => name.as_deref().unwrap_or_default(),
            };
            let cells = [
                Cell::words(name),
                Cell::words(target.format.as_str()),
                Cell::count(u64::from(target.samples)),
                Cell::words(target.load.as_str()),
                Cell::words(target.store.as_str()),
            ];
            Row {
                key: format!("{} {index}", pass.key(true)),
                link: Some(Target::Scope(pass.key(true))),
                ..Row::new(&pass.name, cells).within(&pass.place)
            }
        })
    });
    let columns = [
        ("target", 1),
        ("format", 0),
        ("samples", 4),
        ("load", 2),
        ("store", 3),
    ];
    Table::new("Targets", "Targets of the pass", &columns, rows).printing(PRINTED_TARGETS)
}

/// These say what the passes drew to, where the memory lives, and who was busy.
pub fn resources(report: &Report) -> Vec<Table> {
    let of_work = [
        super::counts::work(report),
        super::counts::bounds(report),
        targets(report),
    ];
    let of_threads = [
        compiles(report),
        functions(report),
        threads(report),
        queues(report),
    ];
    with_rows(
        of_work
            .into_iter()
            .chain(super::memory::of_report(report))
            .chain(of_threads),
    )
}

fn with_rows(tables: impl IntoIterator<Item = Table>) -> Vec<Table> {
    tables
        .into_iter()
        .filter(|it| !it.rows.is_empty())
        .collect()
}

fn times(report: &Report) -> Table {
    let terms = report.account.terms;
    let phases = if report.phases.len() > 1 {
        ", in all phases"
    } else {
        ""
    };
    let title = &format!("Per {}{phases}", terms.one());
    let (interval, gpu_time) = match report.iterations_as_unit() {
        Some(it) => (Some(it.interval), it.gpu_time),
        // The median of unlike submits describes none of them.
        None if terms.are_unlike_submits() => (None, None),
        None => (report.frames.interval, report.frames.gpu_time),
    };
    let row = |(name, times): (&str, Option<Percentiles>)| {
        let it = times?;
        Some(Row::new(
            name,
            [it.median_ns, it.p95_ns, it.p99_ns, it.worst_ns].map(Cell::time),
        ))
    };
    let rows = [("Interval", interval), ("GPU time", gpu_time)]
        .into_iter()
        .filter_map(row);
    let columns = [("median", 0), ("p95", 1), ("p99", 2), ("worst", 0)];
    Table {
        id: "percentiles".into(),
        ..Table::new(title, title, &columns, rows)
    }
}

/// Only the page has this, since the findings name the worst.
fn hitches(hitches: &[Hitch], terms: Terms) -> Table {
    let row = |hitch: &Hitch| {
        let cells = [
            Cell::count(hitch.iteration),
            Cell::words(hitch.time_of_day.as_deref().unwrap_or_default()),
            Cell::time(hitch.interval_ns),
            Cell::time(hitch.typical_ns),
            Cell::words(hitch.explanation.clone()),
        ];
        Row {
            link: Some(Target::Frame(hitch.frame)),
            ..Row::new(&terms.frame(hitch.frame).capitalised(), cells)
        }
    };
    let columns = [
        "iteration",
        "time of day",
        "interval",
        "typical",
        "what differed",
    ]
    .map(|it| (it, 0));
    let [title, heading] = [terms.hitches(), terms.numbered()].map(capitalised);
    Table {
        id: "hitches".into(),
        ..Table::new(&title, &heading, &columns, hitches.iter().map(row)).printing(0)
    }
}

/// Of too many phases, the longest are printed, in their order.
fn phases(report: &Report) -> Table {
    let length = |it: &Phase| Reverse(it.count.saturating_mul(it.interval.median_ns));
    let terms = report.account.terms;
    let is_shown = report.phases.len() > 1 && !terms.are_unlike_submits();
    let mut longest = Vec::from_iter(report.phases.iter().filter(|_| is_shown));
    longest.sort_by_key(|it| length(it));
    let row = |(rank, phase): (usize, &&Phase)| {
        let fps = phase.fps.filter(|_| report.frames.are_displayed());
        let rate = |figure: fn(Fps) -> f64| Cell::figure(fps.map(figure), frame_rate);
        let cells = [
            Cell::count(phase.count),
            Cell::time(phase.interval.median_ns),
            Cell::time(phase.interval.p95_ns),
            Cell::time(phase.gpu_time.map(|it| it.median_ns)),
            rate(|it| it.mean),
            rate(|it| it.low_1_percent),
            Cell::words(match phase.verdict {
                Some(FindingKind::GpuBound) => "GPU",
                Some(FindingKind::CpuBound) => "CPU",
                Some(FindingKind::PresentBound) => "present",
                _ => "",
            }),
        ];
        let frames = [phase.first, phase.last];
        let row = Row {
            link: Some(Target::Range(frames)),
            aside: phase
                .pipeline
                .as_ref()
                .map_or(String::new(), |it| format!(" {}", abridged(it))),
            is_pinned: rank < PRINTED_PHASES,
            ..Row::new(&report.account.terms.frames(frames), cells)
        };
        (phase.first, row)
    };
    let mut rows = Vec::from_iter(longest.iter().enumerate().map(row));
    rows.sort_by_key(|(first, _)| *first);
    let units = report.account.terms.many();
    let columns = [
        (units.as_str(), 3),
        ("median", 0),
        ("p95", 2),
        ("GPU time", 1),
        ("FPS", 4),
        ("1% low", 5),
        ("bound by", 1),
    ];
    Table::new(
        "Phases",
        "Phase, and its costliest pipeline",
        &columns,
        rows.into_iter().map(|it| it.1),
    )
    .printing(0)
}

fn stages(report: &Report) -> Table {
    let row = |stage: &StageReport| {
        let name = match stage.stage {
            Stage::Startup => "Start-up",
            Stage::LeadIn => "Before the iterations",
            Stage::Iterations => "The iterations",
            Stage::After => "After the iterations",
        };
        let frames = [stage.first, stage.last];
        Row {
            link: Some(Target::Range(frames)),
            aside: format!(" {}", report.account.terms.frames(frames)),
            ..Row::new(name, [Cell::time(stage.time_ns), Cell::time(stage.gpu_ns)])
        }
    };
    let stages = report
        .iterations_as_unit()
        .into_iter()
        .flat_map(|it| &it.stages);
    Table::new(
        "Stages",
        "Stage",
        &[("time", 0), ("GPU time", 1)],
        stages.map(row),
    )
}

/// It is printed only where the time is worth a look.
fn compiles(report: &Report) -> Table {
    const PRINTED_FROM_NS: u64 = 100_000_000;
    const PRINTED_ROWS: usize = 4;
    let all = &report.compiles;
    let cells =
        |created: u64, ns: u64, in_play: u64, in_play_ns: u64, use_counts: [Option<u64>; 2]| {
            let [used, never_used] = use_counts.map(Cell::count);
            [
                Cell::count(created),
                Cell::time(ns),
                Cell::count(all.play_from.map(|_| in_play)),
                Cell::time((in_play > 0).then_some(in_play_ns)),
                used,
                never_used,
            ]
        };
    let total = Row::new(
        "All threads",
        cells(
            all.created,
            all.total_ns,
            all.during_play,
            all.during_play_ns,
            [all.used, all.never_used],
        ),
    );
    let threads = all.threads.iter().map(|it| Row {
        key: it.id.to_string(),
        aside: format!(" {}", it.id),
        ..Row::new(
            &it.name,
            cells(
                it.created,
                it.total_ns,
                it.during_play,
                it.during_play_ns,
                [None; 2],
            ),
        )
    });
    let rows = [total]
        .into_iter()
        .filter(|_| all.created > 0)
        .chain(threads);
    let columns = [
        ("created", 0),
        ("time", 0),
        ("during\nplay", 1),
        ("their\ntime", 3),
        ("ran", 2),
        ("never\nran", 2),
    ];
    let remark = all
        .play_from
        .map(|frame| format!("Play begins with {}", report.account.terms.frame(frame)));
    let printed = if all.total_ns >= PRINTED_FROM_NS {
        PRINTED_ROWS
    } else {
        0
    };
    Table {
        remark: remark.unwrap_or_default(),
        ..Table::new("Compiles", "Pipelines created by", &columns, rows).printing(printed)
    }
}

fn queues(report: &Report) -> Table {
    let rows = report.queues.iter().map(|queue| {
        let cells = [
            Cell::figure(queue.busy_share, percent),
            Cell::time(queue.gpu_ns),
            Cell::count(queue.submissions),
        ];
        let device = (report.devices.len() > 1).then(|| format!("device {}", queue.device));
        Row::new(&queue.name, cells).within(&device.unwrap_or_default())
    });
    Table::new(
        "Queues",
        "Queue",
        &[("busy", 0), ("GPU time", 1), ("batches", 2)],
        rows,
    )
    .printing(PRINTED_QUEUES)
}

/// The threads that hardly ran come last, and are not printed.
fn threads(report: &Report) -> Table {
    let time_in = |thread: &ThreadReport, states: &[ThreadState]| {
        let times = states
            .iter()
            .filter_map(|state| thread.states_ns.get(state));
        times.copied().fold(0, u64::saturating_add)
    };
    let longest_ns = report.threads.iter().map(|it| it.watched_ns).max();
    let is_active = |it: &ThreadReport| {
        it.is_main || fraction(time_in(it, &[Running]), longest_ns.unwrap_or(0)) >= 0.01
    };
    let row = |thread: &ThreadReport| {
        let shares = STATES.map(|(_, _, states)| {
            let share = fraction(time_in(thread, states), thread.watched_ns);
            Cell::figure((share >= 0.005).then_some(share), percent)
        });
        let cells = [Cell::time(time_in(thread, &[Running]))]
            .into_iter()
            .chain(shares);
        Row {
            key: thread.id.to_string(),
            aside: format!(
                " {}{}",
                thread.id,
                if thread.is_main { ", main" } else { "" }
            ),
            ..Row::new(&thread.name, cells)
        }
    };
    let (active, idle): (Vec<_>, Vec<_>) = report.threads.iter().partition(|it| is_active(it));
    let printed = active.len().min(PRINTED_THREADS);
    let columns = Vec::from_iter(
        [("CPU time", 0)]
            .into_iter()
            .chain(STATES.map(|(title, rank, _)| (title, rank))),
    );
    Table::new(
        "Threads",
        "Thread",
        &columns,
        active.into_iter().chain(idle).map(row),
    )
    .printing(printed)
}

fn functions(report: &Report) -> Table {
    const CALLERS: usize = 3;
    let row = |function: &FunctionReport| {
        let cells = [
            Cell::time(function.self_ns),
            Cell::figure(function.share, percent),
            Cell::figure(function.total_ns as f64, |_| duration(function.total_ns)),
            Cell::words(function.thread.as_str()),
        ];
        let callers = function.callers.iter().take(CALLERS);
        Row {
            aside: callers.map(|it| format!(" ← {it}")).collect(),
            ..Row::new(&function.name, cells)
        }
    };
    let columns = [
        ("own time", 0),
        ("share", 1),
        ("with callees", 3),
        ("thread", 2),
    ];
    Table::new(
        "Functions",
        "Function",
        &columns,
        report.functions.iter().map(row),
    )
    .printing(PRINTED_FUNCTIONS)
}
