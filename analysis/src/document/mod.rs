//! A report or a comparison as sentences, facts and tables. All wording is done here, once: the
//! terminal, Markdown and the page only lay a document out.

mod comparison;
mod comparison_tables;
mod comparison_tree;
pub(crate) mod counts;
mod facts;
mod heat;
mod memory;
mod tables;
mod work_comparison;

pub use counts::sizes as table_of_sizes;
pub use facts::describe_calibration;
pub use heat::tables as tables_of_heat;

use crate::report::{Finding, FindingKind, Hitch, Report};
use crate::sentence::{Piece, Sentence, Target};
use crate::table::Table;
use crate::units::count;
use serde::Serialize;
use tickline_capture::model::Level;

const MOST_TRIGGERS: usize = 5;

/// Its parts are in the order in which they are shown.
#[derive(Clone, Default, Serialize)]
pub struct Document {
    pub title: String,
    /// What was measured, a line each.
    pub subtitles: Vec<String>,
    /// Why a ring was saved.
    pub triggers: Vec<Vec<Piece>>,
    pub warnings: Vec<String>,
    pub conclusions: Vec<Conclusion>,
    /// How long frames take, and when.
    pub overview: Vec<Table>,
    /// The longest interval in each of some equal stretches of the run.
    pub trend_ns: Vec<u64>,
    /// Where the GPU's time goes.
    pub tables: Vec<Table>,
    /// What the passes drew to, and what the threads and the queues did.
    pub resources: Vec<Table>,
    pub facts: Vec<Fact>,
    /// How to read it, and how to find out more.
    pub notes: Vec<String>,
}

#[derive(Clone, Serialize)]
pub struct Conclusion {
    pub kind: Option<FindingKind>,
    pub summary: Vec<Piece>,
    pub evidence: Vec<Vec<Piece>>,
    /// The frames to look at that its sentences do not link.
    pub frames: Vec<u64>,
}

#[derive(Clone, Serialize)]
pub struct Fact {
    pub name: &'static str,
    pub value: Vec<Piece>,
    /// Follows the value directly, so it starts with a space or a comma.
    pub detail: String,
    /// The page shows it large.
    pub is_headline: bool,
}

impl Document {
    /// `hitches` are those to list, with the worst first.
    pub fn of_report(report: &Report, hitches: &[Hitch]) -> Self {
        let range = report
            .range
            .map_or_else(String::new, |range| format!(", {range}"));
        let program = if report.program.is_empty() {
            "An empty capture"
        } else {
            &report.program
        };
        let mut subtitles = vec![format!(
            "Captured {} at level {}",
            report.started,
            report.settings.level.key()
        )];
        subtitles.extend(report.note.as_ref().map(|note| format!("Note: {note}")));
        let shown = report.triggers.iter().take(MOST_TRIGGERS);
        let mut triggers = Vec::from_iter(shown.map(|it| it.explanation.pieces().to_vec()));
        let rest = (report.triggers.len() - triggers.len()) as u64;
        triggers.extend((rest > 0).then(|| {
            vec![Piece::Text(format!(
                "and {} more, which --json lists",
                count(rest)
            ))]
        }));
        Self {
            title: format!("{program}{range}"),
            subtitles,
            triggers,
            warnings: what_is_missing(report)
                .into_iter()
                .chain(report.warnings.iter().cloned())
                .collect(),
            conclusions: report.findings.iter().map(Conclusion::of).collect(),
            facts: facts::of(report),
            trend_ns: match report.iterations_as_unit() {
                Some(iterations) => iterations.trend_ns.clone(),
                None if report.account.terms.are_unlike_submits() => Vec::new(),
                None => report.frames.trend_ns.clone(),
            },
            overview: tables::overview(report, hitches),
            resources: tables::resources(report),
            tables: report.tables.clone(),
            notes: report.hints.clone(),
        }
    }
}

fn what_is_missing(report: &Report) -> Option<String> {
    let level = report.settings.level;
    if report.totals.submissions == 0 && report.range.is_none() {
        return Some(if report.complete {
            "The capture has no GPU work. The program ended before it had submitted any. `tickline run` says how far the layer got.".into()
        } else {
            "The capture has no GPU work yet, or the file was cut short.".into()
        });
    }
    (level < Level::Workload).then(|| {
        format!("The level \"{}\" times no single draw or dispatch, so no pipeline has a time. Capture without --level, or with --budget 2%, to get those.", level.key())
    })
}

impl Conclusion {
    fn of(finding: &Finding) -> Self {
        let sentences = || std::iter::once(&finding.summary).chain(&finding.evidence);
        let is_linked = |frame: u64| {
            let mut pieces = sentences().flat_map(Sentence::pieces);
            pieces.any(|piece| matches!(piece, Piece::Link(_, Target::Frame(it)) if *it == frame))
        };
        Self {
            kind: Some(finding.kind),
            summary: finding.summary.pieces().into(),
            evidence: finding
                .evidence
                .iter()
                .map(|it| it.pieces().into())
                .collect(),
            frames: finding
                .frames
                .iter()
                .copied()
                .filter(|&it| !is_linked(it))
                .collect(),
        }
    }
}
