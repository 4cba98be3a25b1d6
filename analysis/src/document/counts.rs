//! The tables of what shaders did, and of what bounds them.

use crate::report::{Bound, CountsReport, PipelineReport, Report, SizeReport};
use crate::sentence::Target;
use crate::table::{Cell, MOST_ROWS, Row, Table, Tone};
use crate::units::{percent, rate, scaled};

const PRINTED_ROWS: usize = 10;

/// Nothing is shown for none, so that a kind of work which no row has takes no column.
pub(crate) fn amount(value: f64, unit: &str) -> Cell {
    Cell::figure(Some(value).filter(|&it| it > 0.0), |it| scaled(it, unit))
}

fn counted(report: &Report) -> impl Iterator<Item = (&PipelineReport, &CountsReport)> {
    report
        .pipelines
        .iter()
        .filter_map(|it| Some((it, it.counts.as_ref()?)))
        .take(MOST_ROWS)
}

fn row_of(
    report: &Report,
    pipeline: &PipelineReport,
    cells: impl IntoIterator<Item = Cell>,
) -> Row {
    let key = pipeline.key(report.by);
    Row {
        link: Some(Target::Pipeline(key.clone())),
        key,
        ..Row::new(&pipeline.short_title(), cells)
    }
}

pub fn work(report: &Report) -> Table {
    let columns = [
        ("calls", 5),
        ("invocations", 3),
        ("flops", 0),
        ("integer ops", 1),
        ("loaded", 0),
        ("stored", 2),
        ("shared", 6),
        ("samples", 4),
        ("atomics", 7),
        ("active\nlanes", 1),
    ];
    let rows = counted(report)
        .filter(|(_, counts)| counts.usual.invocations > 0.0)
        .map(|(pipeline, counts)| {
            let work = &counts.usual;
            let cells = [
                Cell::figure(pipeline.cost.usual.as_ref().map(|it| it.calls), rate),
                amount(work.invocations, ""),
                amount(work.flops, ""),
                amount(work.integer_ops, ""),
                amount(work.bytes_loaded, "B"),
                amount(work.bytes_stored, "B"),
                amount(work.shared_bytes, "B"),
                amount(work.samples, ""),
                amount(work.atomics(), ""),
                Cell::figure(work.active_lanes(), percent),
            ];
            let aside = if counts.is_estimated {
                " (partly estimated)"
            } else {
                ""
            };
            Row {
                aside: aside.into(),
                ..row_of(report, pipeline, cells)
            }
        });
    let covered = match report.account.usual_count {
        0 => "the whole run".into(),
        _ => format!("a usual {}", report.account.terms.one()),
    };
    Table {
        remark: format!(
            "What the shaders do in {covered}. Bytes are those asked for, and not traffic"
        ),
        ..Table::new("Work", "Work of", &columns, rows).printing(PRINTED_ROWS)
    }
}

const BOUND_COLUMNS: [(&str, u8); 7] = [
    ("a call", 2),
    ("FLOP/s", 0),
    ("bytes/s\nasked for", 0),
    ("bytes/s\nif read once", 3),
    ("FLOP\na byte", 4),
    ("bound", 0),
    ("of that\nlimit", 1),
];

fn bound_cells(size: &SizeReport) -> [Cell; 7] {
    let read_once = size
        .bound_bytes
        .zip(size.call_ns)
        .map(|(bytes, ns)| bytes.min(size.bytes) / ns * 1e9);
    [
        Cell::time(size.call_ns.map(|ns| ns as u64)),
        amount(size.flops_per_second.unwrap_or(0.0), ""),
        amount(size.bytes_per_second.unwrap_or(0.0), "B"),
        amount(read_once.filter(|it| it.is_finite()).unwrap_or(0.0), "B"),
        Cell::figure(size.flops_per_byte.filter(|&it| it > 0.0), rate),
        Cell::words(size.bound.word()),
        Cell::figure(size.share_of_limit, percent),
    ]
}

/// It has a row for each timed size of each pipeline.
pub fn bounds(report: &Report) -> Table {
    let rows = counted(report).flat_map(|(pipeline, counts)| {
        let timed = counts.sizes.iter().filter(|it| it.call_ns.is_some());
        timed.map(move |size| {
            let row = row_of(report, pipeline, bound_cells(size));
            let words = Some(size.in_words())
                .filter(|it| !it.is_empty() && !row.name.contains(it.as_str()));
            Row {
                key: format!("{} {}", row.key, size.in_words()),
                aside: words.map_or_else(String::new, |it| format!(", {it}")),
                tone: if size.bound == Bound::Unknown {
                    Tone::Faint
                } else {
                    Tone::Plain
                },
                ..row
            }
        })
    });
    let remark = match report.devices.iter().find_map(|it| it.peaks) {
        Some(peaks) => format!(
            "The device's peaks are {} and {}",
            scaled(peaks.flops_per_second, "FLOP/s"),
            scaled(peaks.bytes_per_second, "B/s")
        ),
        None => {
            "The device's peaks are not known. `tickline doctor` measures and keeps them".into()
        }
    };
    Table {
        remark,
        ..Table::new("Bounds", "Bound of", &BOUND_COLUMNS, rows).printing(PRINTED_ROWS)
    }
}

/// This is the same for the sizes of one pipeline.
pub fn sizes(counts: &CountsReport) -> Table {
    let timed = counts.sizes.iter().filter(|it| it.call_ns.is_some());
    let name = |size: &SizeReport| {
        if size.groups.is_some() {
            size.in_words()
        } else {
            "any".into()
        }
    };
    Table::new(
        "Sizes",
        "Size",
        &BOUND_COLUMNS,
        timed.map(|size| Row::new(&name(size), bound_cells(size))),
    )
}
