//! The table as CSV.

use super::table::{Cell, Sink, columns};
use std::io::{self, Write};

/// A spreadsheet runs a cell that starts with one of these as a formula.
const FORMULA_STARTS: [char; 6] = ['=', '+', '-', '@', '\t', '\r'];

pub struct CsvSink<W: Write>(csv::Writer<W>);

impl<W: Write> CsvSink<W> {
    pub fn new(out: W) -> io::Result<Self> {
        let mut writer = csv::Writer::from_writer(out);
        writer.write_record(columns().map(|(name, _)| name))?;
        Ok(Self(writer))
    }
}

impl<W: Write> Sink for CsvSink<W> {
    fn row<'a>(&mut self, cells: impl Iterator<Item = (&'static str, Cell<'a>)>) -> io::Result<()> {
        for (_, cell) in cells {
            match cell {
                Cell::Text(Some(text)) if text.starts_with(FORMULA_STARTS) => {
                    self.0.write_field(format!("'{text}"))
                }
                Cell::Text(Some(text)) => self.0.write_field(text),
                Cell::Number(Some(number)) => self.0.write_field(number.to_string()),
                Cell::Text(None) | Cell::Number(None) => self.0.write_field(""),
            }?;
        }
        Ok(self.0.write_record(None::<&str>)?)
    }

    fn finish(mut self) -> io::Result<()> {
        self.0.flush()
    }
}
