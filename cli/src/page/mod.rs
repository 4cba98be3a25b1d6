//! The HTML pages. Each is one file, whose script builds it from the JSON inside it and never
//! parses text as markup.

mod chosen_frames;
mod series;

pub use series::Series;

use anyhow::Result;
use serde::Serialize;
use serde_json::json;
use tickline_analysis::compare::Comparison;
use tickline_analysis::frame_tree::FrameTree;
use tickline_analysis::report::Report;
use tickline_analysis::summary::Summary;

/// Of each table. The costliest come first.
const MOST_ROWS: usize = 1000;
/// A timeline has fewer pixels than this.
pub const MOST_SPANS_PER_FRAME: usize = 20_000;

const COMMON_SCRIPTS: [&str; 2] = [
    include_str!("assets/text.js"),
    include_str!("assets/table.js"),
];
const REPORT_SCRIPTS: [&str; 3] = [
    include_str!("assets/chart.js"),
    include_str!("assets/timeline.js"),
    include_str!("assets/report.js"),
];

/// `trees` reads the frames that the page is to hold.
pub fn offline(
    report: &Report,
    summary: &mut Summary,
    trees: impl FnMut(&[u64]) -> Result<Vec<FrameTree>>,
) -> Result<String> {
    let (series, trees) = (
        Series::of(summary, 0),
        chosen_frames::pack(report, summary, trees)?,
    );
    assemble(
        &REPORT_SCRIPTS,
        &ReportData {
            figures: figures(report),
            series,
            trees: Some(trees),
        },
    )
}

/// The page asks its server for frames and for news.
pub fn live(figures: serde_json::Value, series: Series) -> Result<String> {
    assemble(
        &REPORT_SCRIPTS,
        &ReportData {
            figures,
            series,
            trees: None,
        },
    )
}

pub fn comparisons(comparisons: &[Comparison]) -> Result<String> {
    assemble(&[include_str!("assets/comparison.js")], &comparisons)
}

#[derive(Serialize)]
struct ReportData {
    figures: serde_json::Value,
    series: Series,
    trees: Option<chosen_frames::PackedTrees>,
}

/// The report with its tables cut to size.
pub fn figures(whole: &Report) -> serde_json::Value {
    let mut report = whole.clone();
    report.pipelines.truncate(MOST_ROWS);
    for pipeline in report.pipelines.iter_mut() {
        pipeline.shader_statistics.clear();
        pipeline.shaders.clear();
        pipeline.state.clear();
        pipeline.places.clear();
    }
    report.passes.truncate(MOST_ROWS);
    report.labels.truncate(MOST_ROWS);
    let rows = json!({ "pipelines": whole.pipelines.len(), "passes": whole.passes.len(), "labels": whole.labels.len() });
    json!({ "report": report, "rows": rows })
}

fn assemble(scripts: &[&str], data: &impl Serialize) -> Result<String> {
    // The scripts are modules, so that they can be linted. Joined into one, they need no imports.
    let lines = COMMON_SCRIPTS
        .iter()
        .chain(scripts)
        .flat_map(|script| script.split_inclusive('\n'));
    Ok(format!(
        include_str!("assets/page.html"),
        style = include_str!("assets/style.css"),
        // Inside a script element, only `<` can start anything.
        data = serde_json::to_string(data)?.replace('<', "\\u003c"),
        script = String::from_iter(lines.filter(|line| !line.starts_with("import "))),
    ))
}
