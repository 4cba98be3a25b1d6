//! A comparison as sentences and tables, which the terminal, Markdown and the page share.

use super::tables::{self, Table};
use crate::text::counted;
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
    format!(
        "{}: {runs} of {} on {}",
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

fn legend(comparison: &Comparison) -> String {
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
