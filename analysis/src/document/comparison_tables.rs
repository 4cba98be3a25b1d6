//! A comparison's tables.

use crate::compare::{Alone, Both, Change, Comparison, Match, Verdict, differs};
use crate::driver_figures::Topic;
use crate::table::{Cell, Row, Table, Tone};
use crate::units::{abridged, count, duration};
use std::cmp::Reverse;

/// The terminal and Markdown show this many rows of a table, with the proven changes first.
const PRINTED_ROWS: usize = 25;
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
            format!(
                "{} to {}",
                bound(low),
                bound(change.verdict_high.unwrap_or(low))
            )
        }),
        Cell::figure(change.effect_ns.map(|ns| ns as f64), |ns| {
            format!(
                "{}{}",
                if ns < 0.0 { '-' } else { '+' },
                duration(ns.abs() as u64)
            )
        }),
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

/// A proven change is printed even where many rows have a larger effect.
fn table(heading: &str, title: &str, columns: &[(&str, u8)], mut rows: Vec<Row>) -> Table {
    let proven = rows
        .iter_mut()
        .filter(|it| matches!(it.tone, Tone::Slower | Tone::Faster));
    let pinned = proven
        .take(PRINTED_ROWS)
        .map(|row| row.is_pinned = true)
        .count();
    Table::new(title, heading, columns, rows).printing(PRINTED_ROWS - pinned)
}

pub fn of(comparison: &Comparison) -> Vec<Table> {
    let plain = |title: &str, columns, lines| table(title, title, columns, lines);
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
    let (unit, alone): (_, &[_]) = match comparison.unit {
        "frame" => ("Frame", &[("kind", 0), ("per frame", 0)]),
        _ => ("Iteration", &[("kind", 0), ("per iteration", 0)]),
    };
    let phases = comparison
        .phases
        .iter()
        .filter(|_| comparison.phases.len() > 1);
    let phases = phases.map(|it| of_change(&it.title, &it.change, Some(it.share_of_frames), None));
    let mut tables = vec![
        plain(unit, CHANGES, frames),
        table("Phase of", "Phases", CHANGES, phases.collect()),
        table(
            "Pipeline",
            "Pipelines",
            CHANGES,
            compared(&comparison.pipelines),
        ),
        table("Pass", "Passes", CHANGES, compared(&comparison.passes)),
        table("Label", "Labels", CHANGES, compared(&comparison.labels)),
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
        plain(
            "First call",
            SIDES,
            times(&comparison.pipelines, |it| it.first_call_ns),
        ),
        plain(
            "Compile time",
            SIDES,
            times(&comparison.pipelines, |it| it.compile_ns),
        ),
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
    Vec::from_iter(
        rows.into_iter()
            .map(|(name, times)| row(name, [times.old, times.new].map(Cell::time))),
    )
}

/// What ran only at start-up, or only with its first call, has no ratio.
fn compared(matches: &[Match]) -> Vec<Row> {
    matches
        .iter()
        .filter(|it| it.change.ratio.is_some())
        .map(of_match)
        .collect()
}

/// With two or three runs, an interval may be too wide to print.
fn bound(ratio: f64) -> String {
    if ratio < 1000.0 {
        format!("{ratio:.3}")
    } else {
        "over 1,000".into()
    }
}

fn amount(number: f64) -> String {
    if number < 100.0 && number.fract() != 0.0 {
        format!("{number:.2}")
    } else {
        count(number.round() as u64)
    }
}
