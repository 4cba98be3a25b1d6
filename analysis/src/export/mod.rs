//! Writes a capture's spans for other tools, in memory that does not grow with the capture.

mod csv;
mod dictionary;
mod groups;
mod json;
mod parquet;
mod perfetto;
mod pieces;
mod row;
mod table;

use crate::index::Index;
use json::JsonTrace;
use perfetto::PerfettoTrace;
use std::io::{self, BufWriter, Write};
use table::Table;
use tickline_capture::read::{Context, Ending, Event};
use tickline_capture::timeline::Sieve;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileKind {
    Json,
    Perfetto,
    Csv,
    Parquet,
}

pub trait Export: Send {
    fn add(&mut self, context: &Context, event: Event<'_>) -> io::Result<()>;
    /// Returns what was left out.
    fn finish(self: Box<Self>, context: &Context, ending: &Ending) -> io::Result<Sieve>;
}

/// `capture` is the name that a table gives as the source of its rows. A table takes the iterations
/// and the first calls from `index`, which is of the whole capture.
pub fn start<'a>(
    kind: FileKind,
    capture: &str,
    index: Option<&Index>,
    sieve: Sieve,
    out: Box<dyn Write + Send + 'a>,
) -> io::Result<Box<dyn Export + 'a>> {
    let out = BufWriter::with_capacity(1 << 18, out);
    Ok(match kind {
        FileKind::Json => Box::new(JsonTrace::new(sieve, out)),
        FileKind::Perfetto => Box::new(PerfettoTrace::new(sieve, out)),
        FileKind::Csv => Box::new(Table::new(capture, index, sieve, csv::CsvFormat::new(out)?)),
        FileKind::Parquet => Box::new(Table::new(
            capture,
            index,
            sieve,
            parquet::ParquetFormat::new(out)?,
        )),
    })
}
