//! The table as Parquet. Other cores encode each group of rows while the next is gathered.

use super::table::{Cell, Row, Sink, columns};
use crate::jobs::Jobs;
use bytes::Bytes;
use parquet::basic::{Compression, Encoding};
use parquet::column::writer::{
    ColumnCloseResult, ColumnWriter, get_column_writer, get_typed_column_writer,
};
use parquet::data_type::{ByteArray, ByteArrayType, Int64Type};
use parquet::errors::Result;
use parquet::file::properties::{EnabledStatistics, WriterProperties, WriterPropertiesPtr};
use parquet::file::writer::{SerializedFileWriter, SerializedPageWriter, TrackedWrite};
use parquet::schema::parser::parse_message_type;
use parquet::schema::types::ColumnDescPtr;
use std::io::{self, Write};

/// DuckDB scans groups of about this size side by side.
const ROWS_PER_GROUP: usize = 120_000;
/// Texts are handed to the encoder this many at a time, which keeps them in the cache.
const TEXTS_AT_ONCE: usize = 1024;

type EncodedColumn = (Bytes, ColumnCloseResult);

pub struct ParquetSink<W: Write + Send> {
    file: SerializedFileWriter<W>,
    columns: Vec<Column>,
    rows: usize,
    encoding: Jobs<Result<Vec<EncodedColumn>>>,
}

/// The current row group's part of it. Either its texts or its numbers stay empty.
#[derive(Default)]
struct Column {
    /// Most cells repeat the one above, so each text comes with its number of rows.
    texts: Vec<(Option<String>, usize)>,
    numbers: Vec<i64>,
    /// For each row of numbers, 1 if it has a value.
    present: Vec<i16>,
}

impl Column {
    #[inline(always)]
    fn add(&mut self, cell: Cell<'_>) {
        match cell {
            Cell::Text(text) => match self.texts.last_mut() {
                Some((above, rows)) if above.as_deref() == text => *rows += 1,
                _ => self.texts.push((text.map(Into::into), 1)),
            },
            Cell::Number(number) => {
                self.present.push(number.is_some().into());
                if let Some(number) = number {
                    self.numbers.push(number.try_into().unwrap_or(i64::MAX));
                }
            }
        }
    }

    fn encode(
        self,
        description: ColumnDescPtr,
        properties: WriterPropertiesPtr,
    ) -> Result<EncodedColumn> {
        let mut bytes = TrackedWrite::new(Vec::new());
        let writer = get_column_writer(
            description,
            properties,
            Box::new(SerializedPageWriter::new(&mut bytes)),
        );
        let closed = if self.texts.is_empty() {
            let mut writer = get_typed_column_writer::<Int64Type>(writer);
            writer.write_batch(&self.numbers, Some(&self.present), None)?;
            writer.close()?
        } else {
            self.encode_texts(writer)?
        };
        Ok((bytes.into_inner()?.into(), closed))
    }

    fn encode_texts(self, writer: ColumnWriter<'_>) -> Result<ColumnCloseResult> {
        let mut writer = get_typed_column_writer::<ByteArrayType>(writer);
        let mut texts = Vec::new();
        let mut present = Vec::new();
        for (text, rows) in self.texts {
            let (whole_batches, rest) = (rows / TEXTS_AT_ONCE, rows % TEXTS_AT_ONCE);
            let level = i16::from(text.is_some());
            let text = text.map(|it| ByteArray::from(it.into_bytes()));
            let repeated = |rows| {
                text.iter()
                    .flat_map(move |it| std::iter::repeat_n(it, rows))
                    .cloned()
            };
            texts.extend(repeated(rest));
            present.resize(present.len() + rest, level);
            if present.len() >= TEXTS_AT_ONCE || whole_batches > 0 {
                writer.write_batch(
                    texts.drain(..).as_slice(),
                    Some(present.drain(..).as_slice()),
                    None,
                )?;
            }
            if whole_batches > 0 {
                let batch = Vec::from_iter(repeated(TEXTS_AT_ONCE));
                for _ in 0..whole_batches {
                    writer.write_batch(&batch, Some(&[level; TEXTS_AT_ONCE]), None)?;
                }
            }
        }
        writer.write_batch(&texts, Some(&present), None)?;
        writer.close()
    }
}

impl<W: Write + Send> ParquetSink<W> {
    pub fn new(out: W) -> io::Result<Self> {
        let mut fields = String::new();
        let mut properties = WriterProperties::builder().set_compression(Compression::SNAPPY);
        for (name, cell) in columns() {
            match cell {
                Cell::Text(_) => {
                    fields += &format!("optional binary {name} (STRING);");
                    // Each group has nearly all the texts, so their range would let no query skip one.
                    properties = properties
                        .set_column_statistics_enabled(name.into(), EnabledStatistics::None);
                }
                Cell::Number(_) => {
                    fields += &format!("optional int64 {name};");
                    properties = properties
                        .set_column_dictionary_enabled(name.into(), false)
                        .set_column_encoding(name.into(), Encoding::DELTA_BINARY_PACKED);
                }
            }
        }
        let schema = parse_message_type(&format!("message span {{ {fields} }}"))?;
        Ok(Self {
            file: SerializedFileWriter::new(out, schema.into(), properties.build().into())?,
            columns: columns().iter().map(|_| Column::default()).collect(),
            rows: 0,
            encoding: Jobs::default(),
        })
    }

    fn end_group(&mut self) -> Result<()> {
        self.rows = 0;
        let descriptions = self.file.schema_descr().columns().iter().cloned();
        let columns = Vec::from_iter(
            self.columns
                .iter_mut()
                .map(std::mem::take)
                .zip(descriptions),
        );
        let properties = self.file.properties().clone();
        let encode = move |(column, description): (Column, _)| {
            column.encode(description, properties.clone())
        };
        match self
            .encoding
            .start(move || columns.into_iter().map(encode).collect())
        {
            Some(oldest) => self.write_group(oldest?),
            None => Ok(()),
        }
    }

    fn write_group(&mut self, columns: Vec<EncodedColumn>) -> Result<()> {
        let mut group = self.file.next_row_group()?;
        for (bytes, closed) in columns {
            group.append_column(&bytes, closed)?;
        }
        group.close().map(drop)
    }
}

impl<W: Write + Send> Sink for ParquetSink<W> {
    fn row(&mut self, row: &Row<'_>) -> io::Result<()> {
        let mut position = 0;
        row.for_each_cell(
            #[inline(always)]
            |_, cell| {
                self.columns[position].add(cell);
                position += 1;
            },
        );
        self.rows += 1;
        if self.rows == ROWS_PER_GROUP {
            self.end_group()?;
        }
        Ok(())
    }

    fn finish(mut self) -> io::Result<()> {
        if self.rows > 0 {
            self.end_group()?;
        }
        while let Some(oldest) = self.encoding.finish_oldest() {
            self.write_group(oldest?)?;
        }
        self.file.into_inner()?.flush()
    }
}
