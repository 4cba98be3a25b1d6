//! What the page draws its roofline from.

use serde::Serialize;
use tickline_analysis::report::{PipelineReport, Report, SizeReport};
use tickline_analysis::units::scaled;

const MOST_POINTS: usize = 60;

#[derive(Clone, Serialize)]
pub struct Roofline {
    /// These are the device's FLOP/s and bytes a second, if they are known.
    peaks: Option<[f64; 2]>,
    remark: String,
    /// The costliest come first.
    points: Vec<Point>,
}

/// One size of one pipeline.
#[derive(Clone, Serialize)]
struct Point {
    row: String,
    title: String,
    flops_per_second: f64,
    /// This goes by the bytes that it asks for, and then by reading what it has bound once.
    flops_per_byte: [f64; 2],
    facts: Vec<String>,
}

impl Roofline {
    /// Returns `None` unless some pipeline has counts, a time, flops and bytes.
    pub fn of(report: &Report) -> Option<Self> {
        let sizes = report.pipelines.iter().flat_map(|pipeline| {
            pipeline
                .counts
                .iter()
                .flat_map(|it| &it.sizes)
                .map(move |size| (pipeline, size))
        });
        let points = Vec::from_iter(
            sizes
                .filter_map(|(pipeline, size)| Point::of(report, pipeline, size))
                .take(MOST_POINTS),
        );
        let peaks = report
            .devices
            .iter()
            .find_map(|it| it.peaks)
            .map(|it| [it.flops_per_second, it.bytes_per_second]);
        let peaks = peaks.filter(|it| it.iter().all(|&peak| peak > 0.0));
        let remark = match peaks {
            Some([flops, bytes]) => format!(
                "under the device's peaks of {} and {}",
                scaled(flops, "FLOP/s"),
                scaled(bytes, "B/s")
            ),
            None => "with no roof, until `tickline doctor` has measured the device".into(),
        };
        (!points.is_empty()).then_some(Self {
            peaks,
            remark,
            points,
        })
    }
}

impl Point {
    fn of(report: &Report, pipeline: &PipelineReport, size: &SizeReport) -> Option<Self> {
        let flops_per_second = size.flops_per_second.filter(|&it| it > 0.0)?;
        let by_asked = size.flops_per_byte?;
        let by_bound = size
            .bound_bytes
            .filter(|&it| it > 0.0)
            .map_or(by_asked, |it| by_asked.max(size.flops / it));
        let facts = [
            size.in_words(),
            format!(
                "{}, bound: {}",
                scaled(flops_per_second, "FLOP/s"),
                size.bound.word()
            ),
            size.explanation.clone(),
        ];
        Some(Self {
            row: pipeline.key(report.by),
            title: pipeline.short_title(),
            flops_per_second,
            flops_per_byte: [by_asked, by_bound],
            facts: facts.into_iter().filter(|it| !it.is_empty()).collect(),
        })
    }
}
