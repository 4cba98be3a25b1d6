//! The table as CSV.

use super::table::{Cell, Row, Sink, columns};
use std::io::{self, Write};

/// A spreadsheet runs a cell that starts with one of these as a formula.
const FORMULA_STARTS: [char; 6] = ['=', '+', '-', '@', '\t', '\r'];

pub struct CsvSink<W: Write>(csv::Writer<W>);

impl<W: Write> CsvSink<W> {
    pub fn new(out: W) -> io::Result<Self> {
        let mut writer = csv::Writer::from_writer(out);
        writer.write_record(columns().into_iter().map(|(name, _)| name))?;
        Ok(Self(writer))
    }
}

impl<W: Write> Sink for CsvSink<W> {
    fn row(&mut self, row: &Row<'_>) -> io::Result<()> {
        let mut written = Ok(());
        row.for_each_cell(|_, cell| {
            let field = match cell {
                Cell::Text(Some(text)) if text.starts_with(FORMULA_STARTS) => {
                    self.0.write_field(format!("'{text}"))
                }
                Cell::Text(Some(text)) => self.0.write_field(text),
                Cell::Number(Some(number)) => self.0.write_field(number.to_string()),
                Cell::Text(None) | Cell::Number(None) => self.0.write_field(""),
            };
            if field.is_err() {
                written = field;
            }
        });
        written?;
        Ok(self.0.write_record(None::<&str>)?)
    }

    fn finish(mut self) -> io::Result<()> {
        self.0.flush()
    }
}
