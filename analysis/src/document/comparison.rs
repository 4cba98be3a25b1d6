//! A comparison's sentences.

use super::{Conclusion, Document, comparison_tables, work_comparison};
use crate::compare::{Change, Comparison, Match, Measure, SideReport, Verdict};
use crate::sentence::Piece;
use crate::units::{abridged, count, counted, duration};

const MOST_PIPELINES_NAMED: usize = 3;
const CONFIDENCE: &str = "Between equal sides, noise would give any verdict of slower or faster in under 1 of 25 comparisons.";

impl Document {
    pub fn of_comparison(comparison: &Comparison) -> Self {
        let sides = [("Old", &comparison.old), ("New", &comparison.new)];
        let opening = Self {
            title: format!("{} against {}", comparison.new.name, comparison.old.name),
            subtitles: sides
                .map(|(which, side)| format!("{which} is {}", describe_side(side)))
                .into(),
            warnings: comparison.warnings.clone(),
            ..Self::default()
        };
        if comparison.measure == Measure::Work {
            return work_comparison::complete(opening, comparison);
        }
        let conclusion = Conclusion {
            kind: None,
            summary: vec![Piece::Text(of_frame(comparison))],
            evidence: evidence(comparison)
                .map(|it| vec![Piece::Text(it)])
                .collect(),
            frames: Vec::new(),
        };
        Self {
            conclusions: vec![conclusion],
            tables: comparison_tables::of(comparison),
            notes: vec![legend(comparison)],
            ..opening
        }
    }
}

fn describe_side(side: &SideReport) -> String {
    let runs = counted(side.runs as u64, "run", "runs");
    let state = side
        .gpu_state
        .as_ref()
        .map_or(String::new(), |state| format!(", at {}", state.in_words()));
    format!(
        "{}: {runs} of {} on {}{state}",
        side.name,
        side.programs.join(" and "),
        side.drivers.join(" and ")
    )
}

/// Whether a frame is slower goes by its interval, since that is what its user sees.
fn of_frame(comparison: &Comparison) -> String {
    let unit = comparison.unit;
    let interval = &comparison.frame_interval;
    let gpu_time = &comparison.frame;
    let clause = |change: &Change| match (change.verdict, change.ratio) {
        (_, None) => "was not measured on both sides".into(),
        (Verdict::Same, _) => format!("is the same, within {}", margin(comparison)),
        (Verdict::Inconclusive, Some(ratio)) => {
            format!("measures {ratio:.2} times the old, which proves nothing")
        }
        (_, Some(ratio)) => format!("is {ratio:.2} times the old"),
    };
    let [of_interval, of_gpu_time] = [interval, gpu_time].map(clause);
    if interval.verdict.is_change() {
        let word = interval.verdict.word();
        format!("The {unit} is {word}: its interval {of_interval}. Its GPU time {of_gpu_time}.")
    } else if gpu_time.verdict.is_change() {
        let word = gpu_time.verdict.word();
        format!(
            "The {unit}'s GPU work is {word}: its time {of_gpu_time}. The interval {of_interval}."
        )
    } else {
        format!("The {unit}'s GPU time {of_gpu_time}. Its interval {of_interval}.")
    }
}

fn evidence(comparison: &Comparison) -> impl Iterator<Item = String> {
    let changed = (comparison.pipelines.iter()).filter(|it| it.change.verdict.is_change());
    let named = changed
        .take(MOST_PIPELINES_NAMED)
        .filter_map(|it| of_pipeline(it, comparison.unit));
    let tallies = [
        ("Pipelines", &comparison.pipelines),
        ("Passes", &comparison.passes),
        ("Labels", &comparison.labels),
    ];
    let tallies = tallies.map(|(title, rows)| Some(format!("{title}: {}.", tally(rows)?)));
    let tallies = Vec::from_iter(tallies.into_iter().flatten()).join(" ");
    let has_intervals = comparison.frame_interval.verdict_low.is_some();
    named
        .chain(super::memory::moves(comparison))
        .chain(Some(tallies).filter(|it| !it.is_empty()))
        .chain(outlook(comparison).filter(|_| has_intervals))
        .chain(has_intervals.then(|| CONFIDENCE.into()))
}

fn of_pipeline(pipeline: &Match, unit: &str) -> Option<String> {
    let change = &pipeline.change;
    let effect_ns = change.effect_ns?;
    Some(format!(
        "\"{}\" is {}{}: it takes {:.2} times as long, which {} {} in an average {unit}.",
        abridged(&pipeline.title),
        change.verdict.word(),
        if change.same_work == Some(false) {
            ", with other work"
        } else {
            ""
        },
        change.ratio?,
        if effect_ns < 0 { "saves" } else { "costs" },
        duration(effect_ns.unsigned_abs())
    ))
}

fn tally(rows: &[Match]) -> Option<String> {
    let with_verdict = |verdict: Verdict| {
        let rows = rows
            .iter()
            .filter(|it| it.change.ratio.is_some() && it.change.verdict == verdict);
        let with_other_work = rows.clone().filter(|it| it.change.same_work == Some(false));
        let other_work = match with_other_work.count() {
            number @ 1.. if verdict.is_change() => format!(" ({number} with other work)"),
            _ => String::new(),
        };
        let number = Some(rows.count()).filter(|&it| it > 0)?;
        Some(format!("{number} {}{other_work}", verdict.word()))
    };
    let verdicts = [
        Verdict::Slower,
        Verdict::Faster,
        Verdict::Same,
        Verdict::Inconclusive,
    ];
    let parts = Vec::from_iter(verdicts.into_iter().filter_map(with_verdict));
    (!parts.is_empty()).then(|| parts.join(", "))
}

fn outlook(comparison: &Comparison) -> Option<String> {
    let unit = comparison.unit;
    let undecided = comparison.undecided();
    let runs: Option<Vec<_>> = undecided.iter().map(|it| it.runs_to_settle).collect();
    Some(match runs {
        Some(runs) => format!(
            "About {} runs a side would decide the {unit} and its main pipelines.",
            count(rounded(runs.into_iter().max()?))
        ),
        None => format!(
            "These runs are too few, or vary too much, to tell how many would decide the {unit} and its main pipelines."
        ),
    })
}

/// The estimate is good to about one digit.
fn rounded(runs: u64) -> u64 {
    let step = 10u64.pow(runs.max(10).ilog10()) / if runs < 20 { 10 } else { 2 };
    runs.div_ceil(step).saturating_mul(step)
}

fn margin(comparison: &Comparison) -> String {
    format!("{}%", (1e6 * comparison.margin).round() / 1e4)
}

fn legend(comparison: &Comparison) -> String {
    let figure = match comparison.phases[..] {
        [] => "its median",
        _ => "its median, and for the whole the weighted mean over the phases that all runs have",
    };
    let unit = comparison.unit;
    format!(
        "Times are per {unit} in which the row ran, as the geometric mean over the runs. Each run gives {figure}. The ratio is \
         new over old, and the effect is on an average {unit}. The interval is the one behind the verdict, which allows for the \
         number of rows. \"same\" is shown to be within {}.",
        margin(comparison)
    )
}
