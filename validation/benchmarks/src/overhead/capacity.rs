//! The layer's memory and its collector's speed, on very large frames.

use super::variants::{self, STATISTICS, Variant, WORKLOAD};
use crate::table;
use anyhow::Result;

pub fn print() -> Result<()> {
    let columns =
        ["", "Resident after 20 frames", "After 40", "Over the floor", "Spans a second of the collector's time"];
    table::heading("100,000 draws a frame, one run each", &columns);
    let mut floor_mib = 0.0;
    let runs = [(Variant::NoLayer, "draws"), (STATISTICS, "draws"), (WORKLOAD, "draws"), (WORKLOAD, "changing")];
    for (variant, load) in runs {
        let words = variants::load(&format!("{load} --commands 100000 --frames 40 --seconds 0"))?;
        let figures = variant.run(&words, tempfile::tempdir()?.path())?.figures()?;
        let [early, late] = figures.resident_bytes.map(|bytes| bytes as f64 / f64::from(1 << 20));
        let mut cells =
            vec![format!("{}, {load}", variant.name()), format!("{early:.0} MiB"), format!("{late:.0} MiB")];
        if variant == WORKLOAD {
            let millions = figures.commands as f64 * 1e3 / figures.collector_ns as f64;
            cells.extend([format!("{:.0} MiB", late - floor_mib), format!("{millions:.1} million")]);
        } else {
            floor_mib = late;
        }
        cells.resize(columns.len(), String::new());
        table::row(&cells);
    }
    Ok(())
}
