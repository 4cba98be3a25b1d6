//! The layer's memory and its collector's speed, on very large frames.

use super::variants::{self, NO_STATS, Variant, WORKLOAD};
use crate::table;
use anyhow::{Context, Result};
use tickline_analysis::units::count;

pub fn print() -> Result<()> {
    let columns = [
        "Load",
        "No layer",
        "Floor",
        "With the layer",
        "Halfway",
        "Over the floor",
        "Spans a second of the collector's time",
    ];
    table::heading(
        "Resident memory and the collector's speed, one run each",
        &columns,
    );
    for (load, commands, frames, variant) in [
        ("draws", 2000, 1000, NO_STATS),
        ("draws", 2000, 1000, WORKLOAD),
        ("draws", 100_000, 16, WORKLOAD),
        ("changing", 100_000, 16, WORKLOAD),
        ("draws", 10_000, 100, WORKLOAD),
        ("changing", 10_000, 100, WORKLOAD),
    ] {
        let words = variants::load(&format!(
            "{load} --commands {commands} --frames {frames} --seconds 0"
        ))?;
        let run =
            |variant: Variant<'_>| variant.run(&words, tempfile::tempdir()?.path())?.figures();
        let bare = run(Variant::NoLayer)?;
        let floor = run(variant.floor().context("it has no floor")?)?;
        let layer = run(variant)?;
        let [bare, floor, end] = [&bare, &floor, &layer].map(|figures| figures.resident_bytes[1]);
        let sizes = [
            bare,
            floor,
            end,
            layer.resident_bytes[0],
            end.saturating_sub(floor),
        ]
        .map(|bytes| format!("{} MiB", bytes >> 20));
        let speed = format!(
            "{:.1} million",
            layer.commands as f64 * 1e3 / layer.collector_ns as f64
        );
        table::row(
            &[
                &[format!(
                    "{load}, {} a frame, {}",
                    count(commands),
                    variant.name()
                )][..],
                &sizes,
                &[speed],
            ]
            .concat(),
        );
    }
    Ok(())
}
