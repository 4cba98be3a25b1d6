//! Writes a capture's spans for other tools, in memory that does not grow with the capture.

mod csv;
mod parquet;
mod perfetto;
mod table;

use perfetto::PerfettoFormat;
use std::io::{self, Write};
use table::Table;
use tickline_capture::read::{Context, Ending, Event};
use tickline_capture::timeline::json::{self, JsonFormat};
use tickline_capture::timeline::{Format, Sieve, Timeline};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileKind {
    Json,
    Perfetto,
    Csv,
    Parquet,
}

pub trait Export {
    fn add(&mut self, context: &Context, event: Event<'_>) -> io::Result<()>;
    /// Returns what was left out.
    fn finish(self: Box<Self>, context: &Context, ending: &Ending) -> io::Result<Sieve>;
}

/// `capture` is the name that a table gives as the source of its rows.
pub fn start<'a>(
    kind: FileKind,
    capture: &str,
    sieve: Sieve,
    out: impl Write + Send + 'a,
) -> io::Result<Box<dyn Export + 'a>> {
    Ok(match kind {
        FileKind::Json => trace(
            JsonFormat::default(),
            sieve,
            out,
            |format| &mut format.text,
            json::trailer,
        ),
        FileKind::Perfetto => trace(
            PerfettoFormat::default(),
            sieve,
            out,
            |format| &mut format.bytes,
            |_, _, _| String::new(),
        ),
        FileKind::Csv => Box::new(Table::new(capture, sieve, csv::CsvSink::new(out)?)),
        FileKind::Parquet => Box::new(Table::new(capture, sieve, parquet::ParquetSink::new(out)?)),
    })
}

type Trailer = fn(&Context, &Ending, &Sieve) -> String;

struct Trace<F, W> {
    timeline: Timeline<F>,
    out: W,
    unwritten: fn(&mut F) -> &mut Vec<u8>,
    trailer: Trailer,
}

fn trace<'a, F: Format + 'a>(
    format: F,
    sieve: Sieve,
    out: impl Write + 'a,
    unwritten: fn(&mut F) -> &mut Vec<u8>,
    trailer: Trailer,
) -> Box<dyn Export + 'a> {
    let mut timeline = Timeline::new(format);
    timeline.sieve = sieve;
    Box::new(Trace {
        timeline,
        out,
        unwritten,
        trailer,
    })
}

impl<F: Format, W: Write> Export for Trace<F, W> {
    fn add(&mut self, context: &Context, event: Event<'_>) -> io::Result<()> {
        self.timeline.add(context, event);
        self.out.write_all(
            (self.unwritten)(&mut self.timeline.format)
                .drain(..)
                .as_slice(),
        )
    }

    fn finish(mut self: Box<Self>, context: &Context, ending: &Ending) -> io::Result<Sieve> {
        self.out
            .write_all((self.unwritten)(&mut self.timeline.format))?;
        self.out
            .write_all((self.trailer)(context, ending, &self.timeline.sieve).as_bytes())?;
        self.out.flush().map(|()| self.timeline.sieve)
    }
}
