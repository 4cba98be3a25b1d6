//! A comparison as sentences and tables, which the terminal, Markdown and the page share.

use super::tables::{self, Table};
use crate::output::text::{count, counted};
use serde::Serialize;
use tickline_analysis::compare::{Comparison, SideReport, Verdict};

#[derive(Serialize)]
pub struct Sections<'a> {
    pub title: String,
    /// The old one comes first.
    pub sides: [String; 2],
    pub warnings: &'a [String],
    pub conclusion: String,
    pub tables: Vec<Table<'a>>,
    pub legend: String,
    margin: f64,
}

impl<'a> Sections<'a> {
    pub fn of(comparison: &'a Comparison) -> Self {
        Self {
            title: format!("{} against {}", comparison.new.name, comparison.old.name),
            sides: [&comparison.old, &comparison.new].map(describe_side),
            warnings: &comparison.warnings,
            conclusion: conclusion(comparison),
            tables: tables::of(comparison),
            legend: legend(comparison),
            margin: comparison.margin,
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

fn conclusion(comparison: &Comparison) -> String {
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
    let with_verdict = |verdict: Verdict| {
        let rows = comparison
            .pipelines
            .iter()
            .filter(|it| it.change.ratio.is_some() && it.change.verdict == verdict);
        let is_change = matches!(verdict, Verdict::Slower | Verdict::Faster);
        let other_work = match rows
            .clone()
            .filter(|it| is_change && it.change.same_work == Some(false))
            .count()
        {
            0 => String::new(),
            number => format!(" ({number} with other work)"),
        };
        Some(rows.count())
            .filter(|&number| number > 0)
            .map(|number| format!("{number} {}{other_work}", verdict.word()))
    };
    let tally = [
        Verdict::Slower,
        Verdict::Faster,
        Verdict::Same,
        Verdict::Inconclusive,
    ]
    .map(with_verdict);
    let tally =
        Some(Vec::from_iter(tally.into_iter().flatten()).join(", ")).filter(|it| !it.is_empty());
    let runs = comparison
        .undecided()
        .iter()
        .filter_map(|it| it.runs_to_settle)
        .max();
    let outlook = runs.map(|runs| {
        format!(
            "About {} runs a side would decide the {unit} and its main pipelines.",
            count(rounded(runs))
        )
    });
    Vec::from_iter(
        [
            Some(frame),
            tally.map(|it| format!("Pipelines: {it}.")),
            outlook,
        ]
        .into_iter()
        .flatten(),
    )
    .join(" ")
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
    let figure = match (comparison.unit, &comparison.phases[..]) {
        ("frame", []) => "its median",
        ("frame", _) => {
            "its median, and for the frame the weighted mean over the phases that all runs have"
        }
        _ => "its mean for a pipeline, and otherwise its median",
    };
    let unit = comparison.unit;
    format!(
        "Times are per {unit} in which the row ran, as the geometric mean over the runs. Each run gives {figure}. The ratio is \
         new over old, and the effect is on an average {unit}. The interval is the one behind the verdict, which allows for the \
         number of rows. \"same\" is shown to be within {}.",
        margin(comparison)
    )
}
