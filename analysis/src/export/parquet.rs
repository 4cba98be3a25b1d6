//! The table as Parquet.

use super::table::{Cell, Sink, columns};
use parquet::basic::Compression;
use parquet::data_type::{ByteArray, ByteArrayType, Int64Type};
use parquet::errors::Result;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;
use std::io::{self, Write};

/// DuckDB scans groups of about this size side by side.
const ROWS_PER_GROUP: usize = 120_000;

pub struct ParquetSink<W: Write + Send> {
    file: SerializedFileWriter<W>,
    columns: Vec<Column>,
}

/// The current row group's part of it. One of the lists of values stays empty.
#[derive(Default)]
struct Column {
    is_text: bool,
    /// For each row, 1 if it has a value.
    present: Vec<i16>,
    texts: Vec<ByteArray>,
    numbers: Vec<i64>,
}

impl<W: Write + Send> ParquetSink<W> {
    pub fn new(out: W) -> io::Result<Self> {
        let field = |(name, cell)| match cell {
            Cell::Text(_) => format!("optional binary {name} (STRING);"),
            Cell::Number(_) => format!("optional int64 {name};"),
        };
        let schema = parse_message_type(&format!(
            "message span {{ {} }}",
            String::from_iter(columns().map(field))
        ))?;
        let properties = WriterProperties::builder()
            .set_compression(Compression::SNAPPY)
            .build();
        let column = |(_, cell)| Column {
            is_text: matches!(cell, Cell::Text(_)),
            ..Column::default()
        };
        Ok(Self {
            file: SerializedFileWriter::new(out, schema.into(), properties.into())?,
            columns: columns().map(column).collect(),
        })
    }

    fn write_group(&mut self) -> Result<()> {
        let mut group = self.file.next_row_group()?;
        for Column {
            is_text,
            present,
            texts,
            numbers,
        } in &mut self.columns
        {
            let mut writer = group.next_column()?.expect("the schema has each column");
            if *is_text {
                writer.typed::<ByteArrayType>().write_batch(
                    texts.drain(..).as_slice(),
                    Some(present),
                    None,
                )?;
            } else {
                writer.typed::<Int64Type>().write_batch(
                    numbers.drain(..).as_slice(),
                    Some(present),
                    None,
                )?;
            }
            present.clear();
            writer.close()?;
        }
        group.close().map(drop)
    }
}

impl<W: Write + Send> Sink for ParquetSink<W> {
    fn row<'a>(&mut self, cells: impl Iterator<Item = (&'static str, Cell<'a>)>) -> io::Result<()> {
        for (column, (_, cell)) in self.columns.iter_mut().zip(cells) {
            column
                .present
                .push(matches!(cell, Cell::Text(Some(_)) | Cell::Number(Some(_))).into());
            match cell {
                Cell::Text(Some(text)) => {
                    // Most cells repeat the one above, whose bytes can be shared.
                    let above = column
                        .texts
                        .last()
                        .filter(|above| above.data() == text.as_bytes());
                    column
                        .texts
                        .push(above.cloned().unwrap_or_else(|| text.into()));
                }
                Cell::Number(Some(number)) => column
                    .numbers
                    .push(i64::try_from(number).unwrap_or(i64::MAX)),
                Cell::Text(None) | Cell::Number(None) => {}
            }
        }
        if self.columns[0].present.len() == ROWS_PER_GROUP {
            self.write_group()?;
        }
        Ok(())
    }

    fn finish(mut self) -> io::Result<()> {
        if !self.columns[0].present.is_empty() {
            self.write_group()?;
        }
        self.file.into_inner()?.flush()
    }
}
