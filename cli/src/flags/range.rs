//! The flags that choose a part of a capture.

use crate::capture_file::CaptureFile;
use anyhow::Result;
use tickline_analysis::index::Index;
use tickline_analysis::{FrameRange, TimeRange};

#[derive(clap::Args)]
pub struct RangeFlags {
    /// Only these frames, both ends included
    #[arg(long, visible_alias = "frame", value_name = "A..B")]
    frames: Option<FrameRange>,
    /// Only the frames of this time, in seconds from the start or as times of day
    #[arg(long, value_name = "A..B", conflicts_with = "frames")]
    time: Option<TimeRange>,
}

impl RangeFlags {
    /// Returns `None` for the whole capture, which needs no index.
    pub fn resolve(&self, capture: &CaptureFile<'_>) -> Result<Option<(FrameRange, Index)>> {
        match (self.frames, self.time) {
            (Some(frames), _) => Ok(Some((frames, capture.index()?))),
            (None, Some(time)) => {
                let index = capture.index()?;
                Ok(Some((capture.frames_at(&index, time)?, index)))
            }
            (None, None) => Ok(None),
        }
    }
}
