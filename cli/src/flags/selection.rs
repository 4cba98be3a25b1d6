//! The flags with which a user says what a program's iterations are, and which of them count.

use super::pipeline;
use crate::capture_file::CaptureFile;
use anyhow::{Context, Result};
use tickline_analysis::summary::Selection;

#[derive(clap::Args)]
pub struct SelectionFlags {
    /// An iteration begins with each submit that runs this pipeline
    #[arg(long, value_name = "TITLE")]
    iteration_at: Option<String>,
    /// Leave out this many frames or iterations at the start
    #[arg(long, value_name = "N", default_value_t = 0, hide_default_value = true)]
    pub skip: u64,
}

impl SelectionFlags {
    /// A pipeline has its title only at the end of a capture, so this may read it once more.
    pub fn resolve(&self, capture: &CaptureFile<'_>) -> Result<Selection> {
        let id_of = |title: &String| -> Result<String> {
            capture.ensure_is_file("--iteration-at")?;
            let report = capture.index()?.report;
            let found = pipeline::choose(&report, title).context("cannot use --iteration-at")?;
            Ok(found.id.clone())
        };
        Ok(Selection {
            skip: self.skip,
            iteration_at: self.iteration_at.as_ref().map(id_of).transpose()?,
        })
    }

    pub fn apply_to<'a>(&self, capture: CaptureFile<'a>) -> Result<CaptureFile<'a>> {
        let selection = self.resolve(&capture)?;
        Ok(capture.with_selection(selection))
    }
}
