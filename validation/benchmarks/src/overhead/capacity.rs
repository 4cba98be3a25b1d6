//! The layer's memory and its collector's speed, on very large frames.

use super::variants::{self, STATISTICS, Variant, WORKLOAD};
use crate::table;
use anyhow::Result;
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
    for (load, commands, frames) in [
        ("draws", 100_000, 16),
        ("changing", 100_000, 16),
        ("draws", 10_000, 100),
        ("changing", 10_000, 100),
    ] {
        let words = variants::load(&format!(
            "{load} --commands {commands} --frames {frames} --seconds 0"
        ))?;
        let run =
            |variant: Variant<'_>| variant.run(&words, tempfile::tempdir()?.path())?.figures();
        let bare = run(Variant::NoLayer)?;
        let floor = run(STATISTICS)?;
        let layer = run(WORKLOAD)?;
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
                &[format!("{load}, {} a frame", count(commands))][..],
                &sizes,
                &[speed],
            ]
            .concat(),
        );
    }
    Ok(())
}
