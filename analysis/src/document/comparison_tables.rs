//! A comparison's tables.

use super::comparison_tree;
use crate::compare::{Alone, Both, Change, Comparison, Match, Verdict, differs};
use crate::driver_figures::Topic;
use crate::sentence::capitalised;
use crate::table::{Cell, Row, Table, Tone};
use crate::units::{abridged, count};
use std::cmp::Reverse;

/// The terminal and Markdown show only what has changed, and of that only this many rows.
const PRINTED_PIPELINES: usize = 10;
const PRINTED_ROWS: usize = 5;
/// They also show this many rows that have no verdict, but measure outside the margin.
const PRINTED_SUSPECTS: usize = 3;
/// The time of a compile or of a first call gets no verdict, so it has to differ this much to show.
const NOTABLE_FACTOR: f64 = 2.0;
const NOTABLE_NS: u64 = 20_000_000;
/// A row that ran in a smaller share of the frames says so.
const NEARLY_ALL: f64 = 0.9;
const SIDES: &[(&str, u8)] = &[("old", 0), ("new", 0)];
const CHANGES: &[(&str, u8)] = &[
    ("old", 3),
    ("new", 3),
    ("in frames", 1),
    ("ratio", 0),
    ("interval", 2),
    ("effect", 4),
    ("verdict", 0),
    ("work", 1),
    ("matched by", 5),
];

fn row(name: &str, cells: impl IntoIterator<Item = Cell>) -> Row {
    Row::new(&abridged(name), cells)
}

fn words(text: Option<&str>) -> Cell {
    Cell::words(text.unwrap_or_default())
}

fn of_change(
    name: &str,
    change: &Change,
    share_of_frames: Option<f64>,
    matched_by: Option<&str>,
) -> Row {
    let cells = [
        Cell::time(change.old_ns),
        Cell::time(change.new_ns),
        Cell::figure(
            share_of_frames.filter(|&share| share < NEARLY_ALL),
            |share| format!("{:.*}%", usize::from(share < 0.1), 100.0 * share),
        ),
        Cell::figure(change.ratio, |ratio| format!("{ratio:.3}")),
        Cell::figure(change.verdict_low, |low| {
            interval(low, change.verdict_high.unwrap_or(low))
        }),
        Cell::signed_time(change.effect_ns),
        Cell::words(change.verdict.word()),
        words(
            change
                .same_work
                .map(|is_same| if is_same { "same" } else { "other" }),
        ),
        words(matched_by),
    ];
    let tone = match change.verdict {
        Verdict::Slower => Tone::Slower,
        Verdict::Faster => Tone::Faster,
        Verdict::Same => Tone::Plain,
        Verdict::Inconclusive => Tone::Faint,
    };
    let Both { old, new } = change.runs_ns.clone();
    Row {
        tone,
        runs_ns: Some([old, new]),
        ..row(name, cells)
    }
}

fn of_match(matched: &Match) -> Row {
    let row = of_change(
        &matched.title,
        &matched.change,
        matched.share_of_frames(),
        Some(matched.matched_by.words()),
    );
    match &matched.id {
        Some(id) => Row {
            key: id.clone(),
            ..row
        },
        None => row.within(&matched.place),
    }
}

fn of_alone(alone: &Alone) -> Row {
    row(
        &alone.title,
        [Cell::words(alone.kind), Cell::time(alone.frame_ns)],
    )
    .within(&alone.place)
}

/// Of the rows that are pinned, only the first few stay so.
fn table(
    heading: &str,
    title: &str,
    columns: &[(&str, u8)],
    mut rows: Vec<Row>,
    most: usize,
) -> Table {
    let pinned = rows.iter_mut().filter(|it| it.is_pinned);
    pinned.skip(most).for_each(|row| row.is_pinned = false);
    Table::new(title, heading, columns, rows).printing(0)
}

pub fn of(comparison: &Comparison) -> Vec<Table> {
    let plain = |title: &str, columns, rows: Vec<Row>| {
        Table::new(title, title, columns, rows).printing(PRINTED_ROWS)
    };
    let notable = |title: &str, rows| table(title, title, SIDES, rows, PRINTED_ROWS);
    let changes = |heading, title, matches, most| {
        table(
            heading,
            title,
            CHANGES,
            compared(matches, comparison.margin),
            most,
        )
    };
    let frames = [
        ("GPU time", &comparison.frame),
        ("Interval", &comparison.frame_interval),
    ];
    let frames = frames
        .into_iter()
        .filter(|(_, change)| change.ratio.is_some());
    let frames = frames
        .map(|(name, change)| of_change(name, change, None, None))
        .collect();
    let unit = capitalised(comparison.unit);
    let per_unit = format!("per {}", comparison.unit);
    let alone = &[("kind", 0), (per_unit.as_str(), 0)];
    let phases = comparison
        .phases
        .iter()
        .filter(|_| comparison.phases.len() > 1);
    let phases = phases.map(|it| of_change(&it.title, &it.change, Some(it.share_of_frames), None));
    let mut tables = vec![
        plain(&unit, CHANGES, frames),
        Table::new("Phases", "Phase of", CHANGES, phases).printing(PRINTED_ROWS),
        comparison_tree::of(comparison).unwrap_or_default(),
        changes(
            "Pipeline",
            "Pipelines",
            &comparison.pipelines,
            PRINTED_PIPELINES,
        ),
        changes("Pass", "Passes", &comparison.passes, PRINTED_ROWS),
        changes("Label", "Labels", &comparison.labels, PRINTED_ROWS),
        plain(
            &format!("Other work, per {}", comparison.unit),
            SIDES,
            comparison.pipelines.iter().flat_map(other_work).collect(),
        ),
        plain(
            "Changed shader statistics",
            SIDES,
            comparison
                .pipelines
                .iter()
                .flat_map(changed_figures)
                .collect(),
        ),
        notable(
            "First call",
            times(&comparison.pipelines, |it| it.first_call_ns),
        ),
        notable(
            "Compile time",
            times(&comparison.pipelines, |it| it.compile_ns),
        ),
        super::memory::of_comparison(comparison),
        plain(
            "Only in the old",
            alone,
            comparison.only_old.iter().map(of_alone).collect(),
        ),
        plain(
            "Only in the new",
            alone,
            comparison.only_new.iter().map(of_alone).collect(),
        ),
    ];
    tables.retain(|table| !table.rows.is_empty());
    tables
}

fn other_work(matched: &Match) -> impl Iterator<Item = Row> {
    let same_work = matched.change.same_work;
    let differing = matched.work.iter().filter(move |(figure, both)| {
        differs(figure, **both)
            && (same_work == Some(false) || same_work.is_none() && **figure == "calls")
    });
    differing.map(|(figure, &Both { old, new })| {
        let name = format!("{}: {}", matched.title, figure.replace('_', " "));
        row(&name, [old, new].map(|it| Cell::figure(it, amount)))
    })
}

fn changed_figures(matched: &Match) -> impl Iterator<Item = Row> {
    let mut changed = Vec::from_iter(
        matched
            .shader_statistics
            .iter()
            .filter(|it| it.has_changed()),
    );
    changed.sort_by_key(|it| Topic::of(&it.name));
    changed.into_iter().map(|it| {
        let name = format!("{}: {}: {}", matched.title, it.executable, it.name);
        row(
            &name,
            [&it.old, &it.new].map(|value| Cell {
                number: value.as_f64(),
                ..Cell::words(value.to_string())
            }),
        )
    })
}

/// The longest come first.
fn times(pipelines: &[Match], pick: fn(&Match) -> Option<Both<Option<u64>>>) -> Vec<Row> {
    let mut rows = Vec::from_iter(
        pipelines
            .iter()
            .filter_map(|it| Some((&it.title, pick(it)?))),
    );
    rows.retain(|(_, times)| times.old.or(times.new).is_some());
    rows.sort_by_key(|(_, times)| Reverse(times.old.max(times.new)));
    let of_times = |(name, Both { old, new }): (&String, Both<Option<u64>>)| {
        let is_notable = |(old, new): (u64, u64)| {
            old.abs_diff(new) >= NOTABLE_NS
                && old.max(new) as f64 >= NOTABLE_FACTOR * old.min(new) as f64
        };
        Row {
            is_pinned: old.zip(new).is_some_and(is_notable),
            ..row(name, [old, new].map(Cell::time))
        }
    };
    rows.into_iter().map(of_times).collect()
}

/// What ran only at start-up, or only with its first call, has no ratio.
fn compared(matches: &[Match], margin: f64) -> Vec<Row> {
    let mut suspects = 0;
    let of_one = |matched: &Match| {
        let verdict = matched.change.verdict;
        let is_suspect =
            (matched.change.ratio? - 1.0).abs() > margin && verdict == Verdict::Inconclusive;
        suspects += usize::from(is_suspect);
        Some(Row {
            is_pinned: verdict.is_change() || is_suspect && suspects <= PRINTED_SUSPECTS,
            ..of_match(matched)
        })
    };
    matches.iter().filter_map(of_one).collect()
}

/// With two or three runs, an end of an interval may be too far out to mean anything.
fn interval(low: f64, high: f64) -> String {
    let is_narrow = high <= 10.0 * low;
    match (is_narrow || low >= 0.1, is_narrow || high <= 10.0) {
        (true, true) => format!("{low:.3} to {high:.3}"),
        (true, false) => format!("over {low:.3}"),
        (false, true) => format!("under {high:.3}"),
        (false, false) => "too wide".into(),
    }
}

fn amount(number: f64) -> String {
    if number < 100.0 && number.fract() != 0.0 {
        format!("{number:.2}")
    } else {
        count(number.round() as u64)
    }
}
