//! Numbers and foreign text, for a terminal.

use std::io::Write;

pub use tickline_analysis::units::{abridged, count, counted, duration, percent};
pub use tickline_control::text::inert;

/// Writes one line to standard error.
pub fn say(message: &str) {
    let _ = writeln!(std::io::stderr(), "tickline: {}", inert(message));
}

pub fn print_json(value: &impl serde::Serialize) -> anyhow::Result<()> {
    let mut out = std::io::BufWriter::new(std::io::stdout().lock());
    serde_json::to_writer_pretty(&mut out, value).map_err(std::io::Error::from)?;
    Ok(writeln!(out).and_then(|()| out.flush())?)
}

pub fn bytes(bytes: u64) -> String {
    bytesize::ByteSize(bytes).to_string()
}

/// A real GPU runs thousands of invocations side by side, so each may account for far less than a
/// nanosecond.
pub fn short_duration(ns: f64) -> String {
    match ns {
        ..1.0 => format!("{:.1} ps", ns * 1e3),
        ..100.0 => format!("{ns:.1} ns"),
        _ => duration(ns.round() as u64),
    }
}
