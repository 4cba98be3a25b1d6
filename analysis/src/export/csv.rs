//! The table as CSV.

use super::groups::{Column, Numbers, TableFormat, Texts};
use super::row::columns;
use csv::{ByteRecord, Writer};
use std::io::{self, Write};

/// A spreadsheet runs a cell that starts with one of these as a formula.
const FORMULA_STARTS: [char; 6] = ['=', '+', '-', '@', '\t', '\r'];

pub struct CsvFormat<W>(W);

impl<W: Write> CsvFormat<W> {
    pub fn new(mut out: W) -> io::Result<Self> {
        writeln!(
            out,
            "{}",
            Vec::from_iter(columns().into_iter().map(|(name, _)| name)).join(",")
        )?;
        Ok(Self(out))
    }
}

impl<W: Write + Send> TableFormat for CsvFormat<W> {
    type Encoded = Vec<u8>;

    /// A whole group is spelled out in memory.
    fn is_full(rows: usize, text_bytes: usize) -> bool {
        rows == 8000 || text_bytes >= 2 << 20
    }

    fn encoder(&self) -> impl FnOnce(Vec<Column>) -> io::Result<Vec<u8>> + Send + 'static {
        encode
    }

    fn write(&mut self, group: Vec<u8>) -> io::Result<()> {
        self.0.write_all(&group)
    }

    fn finish(mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// Adds a column's next cell to a record, unless it has no more.
type NextCell<'a> = Box<dyn FnMut(&mut ByteRecord) -> Option<()> + 'a>;

fn encode(columns: Vec<Column>) -> io::Result<Vec<u8>> {
    let mut columns = Vec::from_iter(columns.iter().map(|column| match column {
        Column::Texts(texts) => cells_of_texts(texts),
        Column::Numbers(numbers) => cells_of_numbers(numbers),
    }));
    let mut writer = Writer::from_writer(Vec::new());
    let mut record = ByteRecord::new();
    while columns.iter_mut().all(|next| next(&mut record).is_some()) {
        writer.write_byte_record(&record)?;
        record.clear();
    }
    writer.into_inner().map_err(|error| error.into_error())
}

fn cells_of_texts(texts: &Texts) -> NextCell<'_> {
    let mut cells = texts.runs.iter().flat_map(|&(number, rows)| {
        std::iter::repeat_n(number.map_or("", |it| texts.distinct.text(it)), rows)
    });
    Box::new(move |record| {
        match cells.next()? {
            text if text.starts_with(FORMULA_STARTS) => {
                record.push_field(format!("'{text}").as_bytes())
            }
            text => record.push_field(text.as_bytes()),
        }
        Some(())
    })
}

fn cells_of_numbers(numbers: &Numbers) -> NextCell<'_> {
    let (mut present, mut values) = (numbers.present.iter(), numbers.values.iter());
    Box::new(move |record| {
        match present.next()? {
            0 => record.push_field(b""),
            _ => record.push_field(itoa::Buffer::new().format(*values.next()?).as_bytes()),
        }
        Some(())
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::export::groups::Groups;
    use crate::export::row::Row;

    /// Notes the length of each write.
    struct Lengths<'a>(&'a mut Vec<usize>);

    impl Write for Lengths<'_> {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            self.0.push(bytes.len());
            Ok(bytes.len())
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }

    #[test]
    fn long_texts_make_short_groups() {
        let note = "x".repeat(1 << 20);
        let mut lengths = Vec::new();
        let mut groups = Groups::new(CsvFormat(Lengths(&mut lengths)));
        for _ in 0..5 {
            groups
                .add(&Row {
                    note: Some(&note),
                    ..Row::default()
                })
                .unwrap();
        }
        groups.finish().unwrap();
        let row = note.len() + columns().len();
        assert_eq!(lengths, [2 * row, 2 * row, row]);
    }
}
