//! The HTML pages. Each is one file, whose script builds it from the JSON inside it and never
//! parses text as markup.

mod figures;
mod roofline;

pub use figures::Figures;

use crate::capture_file::CaptureFile;
use crate::shader_sheet;
use anyhow::Result;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};
use std::collections::BTreeMap;
use tickline_analysis::compare::Comparison;
use tickline_analysis::document::Document;
use tickline_analysis::index::Index;
use tickline_analysis::page::{WantedFrames, pack, packed_account, packed_series};
use tickline_analysis::report::Report;
use tickline_analysis::summary::Summary;
use tickline_analysis::table::MOST_ROWS;

/// The timelines get what the rest of an offline page leaves of this.
const MOST_BYTES: usize = 19_000_000;
const MOST_BYTES_OF_CODE: usize = 2_000_000;
const MOST_BYTES_OF_PICTURES: usize = 6_000_000;
const MOST_PIPELINES_WITH_CODE: usize = 50;

const COMMON_SCRIPTS: [&str; 4] = [
    include_str!("assets/text.js"),
    include_str!("assets/address.js"),
    include_str!("assets/links.js"),
    include_str!("assets/table.js"),
];
const REPORT_SCRIPTS: [&str; 19] = [
    include_str!("assets/source.js"),
    include_str!("assets/account.js"),
    include_str!("assets/canvas.js"),
    include_str!("assets/chart.js"),
    include_str!("assets/lanes.js"),
    include_str!("assets/timeline.js"),
    include_str!("assets/opening.js"),
    include_str!("assets/range.js"),
    include_str!("assets/history.js"),
    include_str!("assets/stacked.js"),
    include_str!("assets/pictures.js"),
    include_str!("assets/breakdown.js"),
    include_str!("assets/tables.js"),
    include_str!("assets/frame.js"),
    include_str!("assets/listing.js"),
    include_str!("assets/roofline.js"),
    include_str!("assets/heaps.js"),
    include_str!("assets/details.js"),
    include_str!("assets/report.js"),
];

pub fn offline(
    report: &Report,
    summary: &mut Summary,
    capture: &CaptureFile<'_>,
    index: &Index,
) -> Result<String> {
    let wanted = WantedFrames::of(report, summary);
    std::thread::scope(|threads| {
        let packing = threads.spawn(|| wanted.pack(|frames| capture.trees(index, frames)));
        let figures = Figures::of(report, summary);
        let held = json!({
            "series": packed_series(summary),
            "account": packed_account(summary, &index.context),
            "sheets": pack(&sheets(report, capture, index)?),
            "pictures": pictures(report, capture, index)?,
        });
        let mut data = json!({ "figures": figures, "held": held });
        let mut bytes = assemble(&REPORT_SCRIPTS, &data).len();
        let trees = packing
            .join()
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        let fitting = trees.into_iter().take_while(|(_, text)| {
            bytes += text.len();
            bytes <= MOST_BYTES
        });
        data["held"]["trees"] = fitting
            .map(|(frame, text)| (frame.to_string(), text))
            .collect();
        Ok(assemble(&REPORT_SCRIPTS, &data))
    })
}

/// The page asks its server for all else.
pub fn live(figures: &Figures) -> String {
    assemble(
        &REPORT_SCRIPTS,
        &json!({ "figures": figures, "held": null }),
    )
}

/// There is a document for each comparison.
pub fn comparisons(documents: &[Document], comparisons: &[Comparison]) -> String {
    let margin = comparisons.first().map(|it| it.margin);
    assemble(
        &[include_str!("assets/comparison.js")],
        &json!({ "documents": documents, "margin": margin }),
    )
}

/// Returns what `tickline shader` says of each pipeline, by its key.
fn sheets(
    report: &Report,
    capture: &CaptureFile<'_>,
    index: &Index,
) -> Result<BTreeMap<String, shader_sheet::Sheet>> {
    let mut sheets = BTreeMap::new();
    let mut bytes = 0;
    for pipeline in report.pipelines.iter().take(MOST_ROWS) {
        let shows_code = sheets.len() < MOST_PIPELINES_WITH_CODE && bytes < MOST_BYTES_OF_CODE;
        let sheet = shader_sheet::sheet(
            report,
            pipeline,
            capture.symbols(),
            |hash| capture.code(index, hash),
            shows_code,
        )?;
        bytes += sheet.bytes();
        sheets.insert(pipeline.key(report.by), sheet);
    }
    Ok(sheets)
}

/// Returns each picture as a PNG file in Base64. The last ones, which are nearest to what was
/// presented, get the room first.
fn pictures(
    report: &Report,
    capture: &CaptureFile<'_>,
    index: &Index,
) -> Result<Vec<Option<String>>> {
    let mut files = vec![None; report.pictures.len()];
    let mut bytes = 0;
    for (file, report) in files.iter_mut().zip(&report.pictures).rev() {
        if bytes > MOST_BYTES_OF_PICTURES {
            break;
        }
        *file = capture
            .picture(index, &report.picture)?
            .map(|png| STANDARD.encode(png));
        bytes += file.as_ref().map_or(0, String::len);
    }
    Ok(files)
}

fn assemble(scripts: &[&str], data: &Value) -> String {
    // The scripts are modules, so that they can be checked. Joined into one, they need no imports.
    let lines = COMMON_SCRIPTS
        .iter()
        .chain(scripts)
        .flat_map(|script| script.split_inclusive('\n'));
    format!(
        include_str!("assets/page.html"),
        style = include_str!("assets/style.css"),
        // Inside a script element, only `<` can start anything.
        data = data.to_string().replace('<', "\\u003c"),
        script = String::from_iter(lines.filter(|line| !line.starts_with("import "))),
    )
}
