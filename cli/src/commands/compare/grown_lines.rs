//! Names the lines that have grown, in a comparison of work.

use crate::capture_file::CaptureFile;
use crate::shader_sheet::{heat, modules_of};
use anyhow::Result;
use std::path::Path;
use tickline_analysis::compare::{Comparison, Measure, Side, Verdict, grown_lines};
use tickline_analysis::heat::Heat;

/// Each takes a decompiler for each stage of each side.
const MOST_PIPELINES: usize = 10;

pub fn add(comparison: &mut Comparison, sides: [&Side; 2]) -> Result<()> {
    let is_of_work = comparison.measure == Measure::Work;
    let grown = comparison
        .pipelines
        .iter_mut()
        .filter(|it| is_of_work && it.change.verdict == Verdict::Slower);
    for pipeline in grown.take(MOST_PIPELINES) {
        if let Some((old, new)) =
            heat_of(sides[0], &pipeline.id)?.zip(heat_of(sides[1], &pipeline.new_id)?)
        {
            pipeline.lines = grown_lines([&old, &new], pipeline.work["operations"]);
        }
    }
    Ok(())
}

/// A capture that came through a pipe cannot be read again.
fn heat_of(side: &Side, id: &Option<String>) -> Result<Option<Heat>> {
    let report = &side.runs[0];
    let pipeline = report
        .pipelines
        .iter()
        .find(|it| Some(&it.id) == id.as_ref());
    let Some((pipeline, path)) =
        pipeline.zip(side.first_capture.as_deref().filter(|it| Path::is_file(it)))
    else {
        return Ok(None);
    };
    let capture = CaptureFile::open(path)?;
    let index = capture.index()?;
    Ok(heat::of(
        report,
        pipeline,
        &modules_of(pipeline, None, |hash| capture.code(&index, hash))?,
    ))
}
