//! The report as a page has it.

use super::roofline::Roofline;
use serde::Serialize;
use tickline_analysis::document::Document;
use tickline_analysis::memory::HeapChart;
use tickline_analysis::report::{FindingKind, Hitch, Report, Stage};
use tickline_analysis::summary::Summary;
use tickline_analysis::table::MOST_ROWS;

/// The document, and what the chart and the timeline need besides.
#[derive(Clone, Serialize)]
pub struct Figures {
    document: Document,
    /// The first and the last frame.
    frames: Option<[u64; 2]>,
    /// The frame to open on. It is a usual one, unless a trigger or a hang is what the capture is about.
    notable_frame: Option<u64>,
    /// The last frame of the last iteration.
    iterations_end: Option<u64>,
    has_frame_rate: bool,
    /// What one point of the chart is called, and what the numbers of frames stand for.
    unit: &'static str,
    numbered: &'static str,
    /// Those that have been explained, and the first frames of all.
    hitches: Vec<Hitch>,
    hitch_frames: Vec<u64>,
    /// The rows that can be opened.
    rows: Vec<OpenableRow>,
    pictures: Vec<Picture>,
    roofline: Option<Roofline>,
    heaps: Vec<HeapChart>,
}

/// The page gets its file apart from this.
#[derive(Clone, Serialize)]
struct Picture {
    title: String,
    target: String,
    row: Option<String>,
    frame: u64,
    lack: Option<&'static str>,
}

#[derive(Clone, Serialize)]
struct OpenableRow {
    key: String,
    title: String,
    /// Only a pipeline has one.
    id: Option<String>,
    place: String,
    /// The time and the frame of a pipeline's longest call.
    worst: Option<(u64, u64)>,
}

impl Figures {
    /// `report` is that summary's latest.
    pub fn of(report: &Report, summary: &Summary) -> Self {
        let hitches = summary.hitches().explained();
        let pipelines = report.pipelines.iter().map(|it| OpenableRow {
            key: it.key(report.by),
            title: it.title.clone(),
            id: Some(it.id.clone()),
            place: String::new(),
            worst: it.cost.worst_ns.zip(it.worst_frame),
        });
        let scopes = [(&report.passes, true), (&report.labels, false)]
            .into_iter()
            .flat_map(|(scopes, is_pass)| {
                scopes
                    .iter()
                    .take(2 * MOST_ROWS)
                    .map(move |it| OpenableRow {
                        key: it.key(is_pass),
                        title: it.name.clone(),
                        id: None,
                        place: it.place.clone(),
                        worst: None,
                    })
            });
        let pictures = report.pictures.iter().map(|it| Picture {
            title: it.title.clone(),
            target: it.target(),
            row: it.row.clone(),
            frame: it.picture.frame,
            lack: it.lack(),
        });
        let hang = report
            .findings
            .iter()
            .find(|it| it.kind == FindingKind::Hang);
        let stages = report.iterations.iter().flat_map(|it| &it.stages);
        Self {
            document: Document::of_report(report, hitches),
            frames: report.frames.first.zip(report.frames.last).map(Into::into),
            notable_frame: (report.triggers.first().map(|it| it.frame))
                .or(hang.and_then(|it| it.frames.first().copied()))
                .or(report.account.median_frame),
            iterations_end: stages
                .filter(|it| it.stage == Stage::Iterations)
                .map(|it| it.last)
                .next_back(),
            has_frame_rate: report.frames.are_displayed(),
            unit: report.account.terms.one(),
            numbered: report.account.terms.numbered(),
            hitches: hitches.into(),
            hitch_frames: summary.hitches().first_frames(),
            rows: pipelines.chain(scopes).collect(),
            pictures: pictures.collect(),
            roofline: Roofline::of(report),
            heaps: summary.heap_charts(report),
        }
    }
}
