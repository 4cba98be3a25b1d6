//! A comparison's tables.

use crate::output::text::{abridged, count, duration};
use serde::Serialize;
use std::cmp::Reverse;
use tickline_analysis::compare::{Alone, Both, Change, Comparison, Match, Verdict};
use tickline_analysis::driver_figures::Topic;

#[derive(Serialize)]
pub struct Table<'a> {
    /// These two are what a row is, and what all of them are.
    pub heading: String,
    title: String,
    /// Each has a rank. On a narrow terminal the highest go first.
    pub columns: &'static [(&'static str, u8)],
    pub lines: Vec<Line<'a>>,
}

#[derive(Serialize)]
pub struct Line<'a> {
    pub name: String,
    pub place: &'a str,
    id: Option<&'a str>,
    pub cells: Vec<Cell>,
    pub verdict: Option<Verdict>,
    runs_ns: Option<&'a Both<Vec<u64>>>,
}

#[derive(Default, Serialize)]
pub struct Cell {
    pub text: Option<String>,
    /// The page sorts by this, where there is one.
    number: Option<f64>,
}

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

impl Cell {
    fn words(text: Option<&str>) -> Self {
        Self {
            text: text.map(Into::into),
            number: None,
        }
    }

    fn figure(number: Option<f64>, show: impl FnOnce(f64) -> String) -> Self {
        Self {
            text: number.map(show),
            number,
        }
    }

    fn time(ns: Option<u64>) -> Self {
        Self {
            text: ns.map(duration),
            number: ns.map(|ns| ns as f64),
        }
    }
}

impl<'a> Line<'a> {
    fn new(name: &str, cells: impl Into<Vec<Cell>>) -> Self {
        Self {
            name: abridged(name),
            place: "",
            id: None,
            cells: cells.into(),
            verdict: None,
            runs_ns: None,
        }
    }

    fn of_change(
        name: &str,
        change: &'a Change,
        share_of_frames: Option<f64>,
        matched_by: Option<&str>,
    ) -> Self {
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
            Cell::words(Some(change.verdict.word())),
            Cell::words(
                change
                    .same_work
                    .map(|is_same| if is_same { "same" } else { "other" }),
            ),
            Cell::words(matched_by),
        ];
        Self {
            verdict: Some(change.verdict),
            runs_ns: Some(&change.runs_ns),
            ..Self::new(name, cells)
        }
    }

    fn of_match(matched: &'a Match) -> Self {
        Self {
            place: if matched.id.is_some() {
                ""
            } else {
                &matched.place
            },
            id: matched.id.as_deref(),
            ..Self::of_change(
                &matched.title,
                &matched.change,
                matched.share_of_frames(),
                Some(matched.matched_by.words()),
            )
        }
    }

    fn of_alone(alone: &'a Alone) -> Self {
        Self {
            place: &alone.place,
            ..Self::new(
                &alone.title,
                [Cell::words(Some(alone.kind)), Cell::time(alone.frame_ns)],
            )
        }
    }
}

pub fn of(comparison: &Comparison) -> Vec<Table<'_>> {
    let table = |heading: &str, title: &str, columns, lines| Table {
        heading: heading.into(),
        title: title.into(),
        columns,
        lines,
    };
    let plain = |title: &str, columns, lines| table(title, title, columns, lines);
    let frames = [
        ("GPU time", &comparison.frame),
        ("Interval", &comparison.frame_interval),
    ];
    let frames = frames
        .into_iter()
        .filter(|(_, change)| change.ratio.is_some());
    let frames = frames
        .map(|(name, change)| Line::of_change(name, change, None, None))
        .collect();
    let (unit, alone): (_, &[_]) = match comparison.unit {
        "frame" => ("Frame", &[("kind", 0), ("per frame", 0)]),
        _ => ("Iteration", &[("kind", 0), ("per iteration", 0)]),
    };
    let phases = comparison
        .phases
        .iter()
        .filter(|_| comparison.phases.len() > 1);
    let phases =
        phases.map(|it| Line::of_change(&it.title, &it.change, Some(it.share_of_frames), None));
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
            comparison.only_old.iter().map(Line::of_alone).collect(),
        ),
        plain(
            "Only in the new",
            alone,
            comparison.only_new.iter().map(Line::of_alone).collect(),
        ),
    ];
    tables.retain(|table| !table.lines.is_empty());
    tables
}

fn other_work(matched: &Match) -> impl Iterator<Item = Line<'_>> {
    let same_work = matched.change.same_work;
    let differing = matched
        .work
        .iter()
        .filter(move |(figure, Both { old, new })| {
            old != new && (same_work == Some(false) || same_work.is_none() && **figure == "calls")
        });
    differing.map(|(figure, &Both { old, new })| {
        let name = format!("{}: {}", matched.title, figure.replace('_', " "));
        Line::new(&name, [old, new].map(|it| Cell::figure(Some(it), amount)))
    })
}

fn changed_figures(matched: &Match) -> impl Iterator<Item = Line<'_>> {
    let mut changed = Vec::from_iter(
        matched
            .shader_statistics
            .iter()
            .filter(|it| it.has_changed()),
    );
    changed.sort_by_key(|it| Topic::of(&it.name));
    changed.into_iter().map(|it| {
        let name = format!("{}: {}: {}", matched.title, it.executable, it.name);
        Line::new(
            &name,
            [&it.old, &it.new].map(|value| Cell {
                text: Some(value.to_string()),
                number: value.as_f64(),
            }),
        )
    })
}

/// The longest come first.
fn times(pipelines: &[Match], pick: fn(&Match) -> Option<Both<Option<u64>>>) -> Vec<Line<'_>> {
    let mut rows = Vec::from_iter(
        pipelines
            .iter()
            .filter_map(|it| Some((&it.title, pick(it)?))),
    );
    rows.retain(|(_, times)| times.old.or(times.new).is_some());
    rows.sort_by_key(|(_, times)| Reverse(times.old.max(times.new)));
    Vec::from_iter(
        rows.into_iter()
            .map(|(name, times)| Line::new(name, [times.old, times.new].map(Cell::time))),
    )
}

/// What ran only at start-up, or only with its first call, has no ratio.
fn compared(matches: &[Match]) -> Vec<Line<'_>> {
    matches
        .iter()
        .filter(|it| it.change.ratio.is_some())
        .map(Line::of_match)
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
