//! The points of the frame-time chart.

use crate::summary::{FrameRow, Summary};
use serde::Serialize;

/// Over an hour at 60 frames a second.
const MOST_POINTS: usize = 250_000;

/// It replaces the page's points from the frame `from` on.
#[derive(Default, Serialize)]
pub struct Series {
    from: u64,
    /// Each point is then an iteration, and goes by its first frame.
    is_by_iteration: bool,
    /// Each point is the longest of this many frames.
    stride: usize,
    frame: Vec<u64>,
    interval_ns: Vec<Option<u64>>,
    gpu_ns: Vec<Option<u64>>,
}

impl Series {
    /// Iterations are found anew for each report, so they always come whole.
    pub fn of(summary: &mut Summary, from: u64) -> Self {
        if let Some(iterations) = summary.groups() {
            return Self {
                is_by_iteration: true,
                ..Self::of_rows(iterations, 0)
            };
        }
        Self::of_rows(summary.frames_from(from), from)
    }

    fn of_rows<'a>(mut frames: impl Iterator<Item = FrameRow<'a>> + Clone, from: u64) -> Self {
        let stride = frames.clone().count().div_ceil(MOST_POINTS).max(1);
        let mut series = Self {
            from,
            stride,
            ..Self::default()
        };
        while let Some(row) = frames
            .by_ref()
            .take(stride)
            .max_by_key(|row| row.interval_ns())
        {
            series.frame.push(row.index);
            series.interval_ns.push(row.interval_ns());
            series.gpu_ns.push(row.gpu_ns());
        }
        series
    }
}
