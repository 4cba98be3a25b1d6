//! What a frame costs with a ring, and while that is being saved.

use super::variants::{self, RING, Variant, WORKLOAD};
use crate::measure::{median, quantile};
use crate::table;
use anyhow::{Result, ensure};

/// Every frame triggers the last one, so it is saving all the time.
const VARIANTS: [Variant; 3] = [
    WORKLOAD,
    RING,
    Variant::Tickline("--ring 1s --trigger 1ns --after 0"),
];

pub fn print(runs: u32) -> Result<()> {
    let words = variants::load("draws --commands 2000 --seconds 3")?;
    // Each round has the mean frame and the 99th percentile, for each variant.
    let mut rounds = Vec::new();
    for round in 0..runs as usize {
        let mut figures = [[0.0; 2]; VARIANTS.len()];
        for at in (0..VARIANTS.len()).map(|at| (at + round) % VARIANTS.len()) {
            let own = VARIANTS[at]
                .run(&words, tempfile::tempdir()?.path())?
                .figures()?;
            ensure!(
                own.collector_ns > 0,
                "{} was not loaded",
                VARIANTS[at].name()
            );
            figures[at] = [own.frame_ns, own.slow_frame_ns];
        }
        rounds.push(figures);
    }
    table::heading(
        "2,000 small draws, over an ordinary capture",
        &["", "Mean frame", "99th percentile"],
    );
    for (at, variant) in VARIANTS.into_iter().enumerate().skip(1) {
        let [mean, slow] = [0, 1].map(|figure| {
            let ratios = || {
                rounds
                    .iter()
                    .map(|round| round[at][figure] / round[0][figure])
            };
            format!(
                "{:.3} ± {:.3}",
                median(ratios()),
                (quantile(ratios(), 0.75) - quantile(ratios(), 0.25)) / 2.0
            )
        });
        table::row(&[variant.name(), mean, slow]);
    }
    Ok(())
}
