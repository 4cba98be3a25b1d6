//! Counts the layer's own instructions with callgrind. Unlike a time, that is the same on a busy
//! machine.

use super::variants::{
    self, BUDGET, MERGED, NO_STATS, SAMPLED, TIMING, Variant, WAITING, WORKLOAD,
};
use crate::table;
use anyhow::Result;
use std::ffi::OsString;

const CALLGRIND: &str = "valgrind --tool=callgrind --separate-threads=yes --compress-strings=no --callgrind-out-file=counts";

pub fn print() -> Result<()> {
    let mut rows = Vec::new();
    for variant in [WAITING, TIMING, MERGED, SAMPLED, BUDGET, NO_STATS, WORKLOAD] {
        // What both runs spend on start-up and on each frame cancels out.
        let ((few, few_draws), (many, many_draws)) = (count(variant, 200)?, count(variant, 1200)?);
        let per_draw = |at: usize| {
            format!(
                "{:.0}",
                (many[at] - few[at]).max(0.0) / (many_draws - few_draws)
            )
        };
        rows.push([variant.name(), per_draw(0), per_draw(1)]);
    }
    table::heading(
        "The layer's own instructions for each draw",
        &["", "Recording thread", "Its own threads"],
    );
    for row in rows.iter() {
        table::row(row);
    }
    Ok(())
}

/// The instructions on the program's thread and on the others, and the draws.
fn count(variant: Variant<'_>, draws: u32) -> Result<([f64; 2], f64)> {
    let folder = tempfile::tempdir()?;
    let load = variants::load(&format!("draws --commands {draws} --frames 13 --seconds 0"))?;
    let ran = variant.run(
        &Vec::from_iter(CALLGRIND.split(' ').map(OsString::from).chain(load)),
        folder.path(),
    )?;
    let mut counts = [0.0; 2];
    for file in folder.path().read_dir()? {
        let file = file?;
        if let Some(thread) = file.file_name().to_string_lossy().strip_prefix("counts-") {
            counts[usize::from(thread != "01")] +=
                layers_own(&std::fs::read_to_string(file.path())?) as f64;
        }
    }
    Ok((counts, ran.figures()?.commands as f64))
}

/// A cost line starts with a position. One that follows `calls=` is the callee's cost, not the
/// function's own.
fn layers_own(profile: &str) -> u64 {
    let mut in_layer = false;
    let mut is_call = false;
    let mut total = 0;
    for line in profile.lines() {
        if let Some(object) = line.strip_prefix("ob=") {
            in_layer = object.contains("libVkLayer_tickline");
        } else if line.starts_with(|first: char| first.is_ascii_digit() || "+-*".contains(first))
            && in_layer
            && !is_call
        {
            total += line
                .split(' ')
                .nth(1)
                .and_then(|cost| cost.parse().ok())
                .unwrap_or(0);
        }
        is_call = line.starts_with("calls=");
    }
    total
}
