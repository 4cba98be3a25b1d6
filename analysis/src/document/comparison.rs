//! A comparison's sentences.

use super::{Conclusion, Document, comparison_tables};
use crate::compare::{Comparison, SideReport, Verdict};
use crate::sentence::Piece;
use crate::units::{count, counted};

impl Document {
    pub fn of_comparison(comparison: &Comparison) -> Self {
        let sides = [("Old", &comparison.old), ("New", &comparison.new)];
        let conclusion = Conclusion {
            kind: None,
            summary: vec![Piece::Text(conclusion(comparison))],
            evidence: Vec::new(),
            frames: Vec::new(),
        };
        Self {
            title: format!("{} against {}", comparison.new.name, comparison.old.name),
            subtitles: sides
                .map(|(which, side)| format!("{which} is {}", describe_side(side)))
                .into(),
            warnings: comparison.warnings.clone(),
            conclusions: vec![conclusion],
            tables: comparison_tables::of(comparison),
            notes: vec![legend(comparison)],
            ..Self::default()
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
