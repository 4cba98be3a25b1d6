//! A comparison as sentences and tables, which the terminal and Markdown share.

use crate::terminal::{Column, FAINT, PLAIN, Row};
use crate::text::{abridged, count, counted, duration};
use console::Style;
use tickline_analysis::compare::{Both, Change, Comparison, Match, SideReport, Verdict};

const MOST_ROWS: usize = 25;

pub struct Section {
    pub title: &'static str,
    pub columns: Vec<Column>,
    pub rows: Vec<Row>,
    pub left_out: usize,
}

impl Section {
    fn new(
        title: &'static str,
        columns: &[(&str, u8)],
        rows: impl IntoIterator<Item = Row>,
    ) -> Self {
        let mut rows = rows.into_iter();
        let columns = columns
            .iter()
            .map(|&(title, rank)| Column::new(title, rank))
            .collect();
        Self {
            title,
            columns,
            rows: rows.by_ref().take(MOST_ROWS).collect(),
            left_out: rows.count(),
        }
    }

    pub fn note(&self) -> Option<String> {
        (self.left_out > 0).then(|| {
            format!(
                "and {} more, which --json lists",
                count(self.left_out as u64)
            )
        })
    }
}

pub fn title(comparison: &Comparison) -> String {
    format!("{} against {}", comparison.new.name, comparison.old.name)
}

pub fn describe_side(side: &SideReport) -> String {
    let runs = counted(side.runs as u64, "run", "runs");
    format!(
        "{}: {runs} of {} on {}",
        side.name,
        side.programs.join(" and "),
        side.drivers.join(" and ")
    )
}

pub fn conclusion(comparison: &Comparison) -> String {
    let unit = comparison.unit;
    let frame = match (comparison.frame.verdict, comparison.frame.ratio) {
        (_, None) => format!("The {unit}'s GPU time was not measured on both sides."),
        (Verdict::Same, _) => format!(
            "The {unit}'s GPU time is the same, within {}.",
            margin(comparison)
        ),
        (Verdict::Inconclusive, Some(ratio)) => {
            format!(
                "The {unit}'s GPU time measures {ratio:.2} times the old, which proves nothing."
            )
        }
        (verdict, Some(ratio)) => format!(
            "The {unit} is {}: its GPU time is {ratio:.2} times the old.",
            verdict.word()
        ),
    };
    let tally = [
        Verdict::Slower,
        Verdict::Faster,
        Verdict::Same,
        Verdict::Inconclusive,
    ]
    .map(|verdict| {
        let number = comparison
            .pipelines
            .iter()
            .filter(|it| it.change.verdict == verdict)
            .count();
        (number > 0).then(|| format!("{number} {}", verdict.word()))
    });
    match Vec::from_iter(tally.into_iter().flatten()).join(", ") {
        tally if tally.is_empty() => frame,
        tally => format!("{frame} Pipelines: {tally}."),
    }
}

fn margin(comparison: &Comparison) -> String {
    format!("{}%", (1e6 * comparison.margin).round() / 1e4)
}

pub fn legend(comparison: &Comparison) -> String {
    let times = match comparison.unit {
        "frame" => "frame: the median of each run's median",
        _ => {
            "iteration: the median over the runs, of each run's mean for a pipeline and its median otherwise"
        }
    };
    format!(
        "Times are per {times}. The ratio is new over old. Verdicts allow for the number \
         of rows, so they ask more than the 95% interval does. \"same\" is shown to be within {}.",
        margin(comparison)
    )
}

pub fn tables(comparison: &Comparison) -> Vec<Section> {
    let columns = [
        ("old", 3),
        ("new", 3),
        ("ratio", 0),
        ("95% interval", 2),
        ("effect", 4),
        ("verdict", 0),
        ("work", 1),
        ("matched by", 5),
    ];
    let frames = [
        ("GPU time", &comparison.frame),
        ("Interval", &comparison.frame_interval),
    ];
    let frames = frames
        .into_iter()
        .filter(|(_, change)| change.ratio.is_some());
    let mut sections = vec![Section::new(
        if comparison.unit == "frame" {
            "Frame"
        } else {
            "Iteration"
        },
        &columns,
        frames.map(|(name, change)| row(name, change, None)),
    )];
    for (title, matches) in [
        ("Pipeline", &comparison.pipelines),
        ("Pass", &comparison.passes),
        ("Label", &comparison.labels),
    ] {
        let to_row = |it: &Match| {
            row(
                &abridged(&it.title),
                &it.change,
                Some(it.matched_by.words()),
            )
            .within(if it.id.is_some() { "" } else { &it.place })
        };
        // A proven change is shown even where many rows have a larger effect.
        let is_proven = |it: &Match| matches!(it.change.verdict, Verdict::Slower | Verdict::Faster);
        let mut room = MOST_ROWS.saturating_sub(matches.iter().filter(|it| is_proven(it)).count());
        let (shown, rest): (Vec<_>, Vec<_>) = matches
            .iter()
            .partition(|it| is_proven(it) || room.checked_sub(1).map(|rest| room = rest).is_some());
        sections.push(Section::new(
            title,
            &columns,
            shown.into_iter().chain(rest).map(to_row),
        ));
    }

    let sides = [("old", 0), ("new", 0)];
    let other_work = comparison
        .pipelines
        .iter()
        .filter(|it| it.change.same_work != Some(true))
        .flat_map(|it| {
            let differing = it.work.iter().filter(|(figure, Both { old, new })| {
                old != new && (it.change.same_work.is_some() || **figure == "calls")
            });
            differing.map(|(figure, Both { old, new })| {
                detail(
                    &abridged(&it.title),
                    &figure.replace('_', " "),
                    [old, new].map(|it| Some(amount(*it))),
                )
            })
        });
    sections.push(Section::new("Other work, per frame", &sides, other_work));
    let statistics = comparison.pipelines.iter().flat_map(|it| {
        let changed = it
            .shader_statistics
            .iter()
            .filter(|statistic| statistic.old != statistic.new);
        changed.map(|own| {
            detail(
                &abridged(&it.title),
                &format!("{}: {}", own.executable, own.name),
                [&own.old, &own.new].map(|it| Some(it.to_string())),
            )
        })
    });
    sections.push(Section::new(
        "Changed shader statistics",
        &sides,
        statistics,
    ));
    let mut compiles = Vec::from_iter(
        comparison
            .pipelines
            .iter()
            .filter_map(|it| Some((abridged(&it.title), it.compile_ns?))),
    );
    compiles.retain(|(_, times)| times.old.or(times.new).is_some());
    compiles.sort_by_key(|(_, times)| std::cmp::Reverse(times.old.max(times.new)));
    let compiles = compiles
        .into_iter()
        .map(|(name, times)| Row::new(&name, [times.old, times.new].map(|ns| ns.map(duration))));
    sections.push(Section::new("Compile time", &sides, compiles));
    for (title, list) in [
        ("Only in the old", &comparison.only_old),
        ("Only in the new", &comparison.only_new),
    ] {
        let rows = list.iter().map(|it| {
            Row::new(
                &abridged(&it.title),
                [Some(it.kind.into()), it.frame_ns.map(duration)],
            )
            .within(&it.place)
        });
        sections.push(Section::new(title, &[("kind", 0), ("per frame", 0)], rows));
    }
    sections.retain(|section| !section.rows.is_empty());
    sections
}

fn amount(number: f64) -> String {
    if number < 100.0 && number.fract() != 0.0 {
        format!("{number:.2}")
    } else {
        count(number.round() as u64)
    }
}

fn detail(name: &str, what: &str, cells: [Option<String>; 2]) -> Row {
    Row::new(&format!("{name}: {what}"), cells)
}

fn row(name: &str, change: &Change, matched_by: Option<&str>) -> Row {
    let cells = [
        change.old_ns.map(duration),
        change.new_ns.map(duration),
        change.ratio.map(|ratio| format!("{ratio:.3}")),
        change
            .low
            .zip(change.high)
            .map(|(low, high)| format!("{low:.3} to {high:.3}")),
        change.effect_ns.map(|ns| {
            format!(
                "{}{}",
                if ns < 0 { '-' } else { '+' },
                duration(ns.unsigned_abs())
            )
        }),
        Some(change.verdict.word().into()),
        change
            .same_work
            .map(|is_same| if is_same { "same" } else { "other" }.into()),
        matched_by.map(Into::into),
    ];
    let style = match change.verdict {
        Verdict::Slower => Style::new().red().bold(),
        Verdict::Faster => Style::new().green(),
        Verdict::Same => PLAIN,
        Verdict::Inconclusive => FAINT,
    };
    Row {
        style,
        ..Row::new(name, cells)
    }
}
