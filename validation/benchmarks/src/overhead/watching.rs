//! What it costs to watch a program's threads, and to take their call stacks.

use super::variants::{self, Variant, WORKLOAD};
use crate::measure::{median, quantile};
use crate::table;
use anyhow::Result;

const VARIANTS: [Variant; 3] = [
    Variant::Tickline("--no-threads"),
    WORKLOAD,
    Variant::Tickline("--stacks"),
];

pub fn print(runs: u32) -> Result<()> {
    let words = variants::load("draws --commands 2000 --seconds 3 --bystanders 100")?;
    // Each round has the watcher's share of a core and the mean frame, for each variant.
    let mut rounds = Vec::new();
    for round in 0..runs as usize {
        let mut figures = [(0.0, 0.0); VARIANTS.len()];
        for at in (0..VARIANTS.len()).map(|at| (at + round) % VARIANTS.len()) {
            let ran = VARIANTS[at].run(&words, tempfile::tempdir()?.path())?;
            let own = ran.figures()?;
            figures[at] = (
                own.watcher_ns as f64 / 1e9 / ran.measured.seconds,
                own.frame_ns,
            );
        }
        rounds.push(figures);
    }
    let columns = ["", "The watcher, of one core", "Frame, over `--no-threads`"];
    table::heading(
        "2,000 small draws, in a program with 100 more threads",
        &columns,
    );
    for (at, variant) in VARIANTS.into_iter().enumerate().skip(1) {
        let ratios = || rounds.iter().map(|round| round[at].1 / round[0].1);
        let spread = (quantile(ratios(), 0.75) - quantile(ratios(), 0.25)) / 2.0;
        table::row(&[
            variant.name(),
            format!(
                "{:.2}%",
                100.0 * median(rounds.iter().map(|round| round[at].0))
            ),
            format!("{:.3} ± {spread:.3}", median(ratios())),
        ]);
    }
    Ok(())
}
