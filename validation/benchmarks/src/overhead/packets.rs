//! What the GPU is asked to do in a frame, as `validation/radeon` counts it. These figures are
//! exact.

use super::variants::{
    self, BUDGET, NO_STATS, STAMPS, STATISTICS, TIMING, Variant, WAITING, WORKLOAD,
};
use crate::table;
use anyhow::{Context, Result};
use serde::Deserialize;
use std::ffi::OsString;
use tickline_analysis::units::count;

const VARIANTS: [Variant; 8] = [
    Variant::NoLayer,
    WAITING,
    TIMING,
    BUDGET,
    STAMPS,
    NO_STATS,
    STATISTICS,
    WORKLOAD,
];
const DRAWS: u64 = 2000;
/// The frames before these are the warm-up.
const STEADY_FRAMES: usize = 100;

#[derive(Deserialize)]
struct Submission {
    words: u64,
    draws: u64,
    drains: u64,
    invalidations: u64,
    polls: u64,
    dispatches: u64,
}

pub fn print() -> Result<()> {
    for (title, load) in [("one-time", "draws"), ("flagless", "draws --flagless")] {
        let means = VARIANTS
            .iter()
            .map(|&variant| mean_frame(variant, load))
            .collect::<Result<Vec<_>>>()?;
        let columns = [
            "",
            "Against",
            "Words",
            "Drains",
            "Invalidations",
            "Polls",
            "Dispatches",
        ];
        table::heading(
            &format!("Packets in a frame of 2,000 draws, with {title} command buffers"),
            &columns,
        );
        for (variant, mean) in VARIANTS.iter().zip(&means) {
            let mut cells = vec![variant.name(), String::new()];
            cells.extend(mean.map(|value| count(value.round() as u64)));
            let baseline = variant.floor().unwrap_or(Variant::NoLayer);
            if let Some(at) = VARIANTS
                .iter()
                .position(|other| *other == baseline && other != variant)
            {
                cells[1] = baseline.name();
                cells[2] += &format!(", {:.3}", mean[0] / means[at][0]);
            }
            table::row(&cells);
        }
    }
    Ok(())
}

/// The figures are in the order of the table's columns.
fn mean_frame(variant: Variant<'_>, load: &str) -> Result<[f64; 5]> {
    let folder = tempfile::tempdir()?;
    let load = variants::load(&format!(
        "{load} --commands {DRAWS} --frames {} --seconds 0.2",
        2 * STEADY_FRAMES
    ))?;
    let launcher = ["env", "TICKLINE_RADEON_COUNTS=counts"].map(OsString::from);
    variant.run(
        &Vec::from_iter(launcher.into_iter().chain(load)),
        folder.path(),
    )?;
    let log = std::fs::read_to_string(folder.path().join("counts"))
        .context("this needs `cargo xtask bench --radv`")?;
    let submissions = log
        .lines()
        .map(serde_json::from_str)
        .collect::<Result<Vec<Submission>, _>>()?;
    let frames = (0..submissions.len()).filter(|&index| submissions[index].draws == DRAWS);
    let steady = &submissions[frames
        .rev()
        .nth(STEADY_FRAMES - 1)
        .context("too few frames ran")?..];
    let fields: [fn(&Submission) -> u64; 5] = [
        |it| it.words,
        |it| it.drains,
        |it| it.invalidations,
        |it| it.polls,
        |it| it.dispatches,
    ];
    Ok(fields.map(|field| steady.iter().map(field).sum::<u64>() as f64 / STEADY_FRAMES as f64))
}
