//! The table as Parquet.

use super::groups::{Column, Numbers, TableFormat, Texts};
use super::row::{Cell, columns};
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

/// Texts are handed to the encoder about this many at a time, which keeps them in the cache.
const TEXTS_AT_ONCE: usize = 512;
/// Each cell needs a counted reference to its text. From this length on, a run takes those of earlier runs.
const LONG_RUN: usize = 32;

type EncodedColumn = (Bytes, ColumnCloseResult);

pub struct ParquetFormat<W: Write + Send>(SerializedFileWriter<W>);

impl<W: Write + Send> ParquetFormat<W> {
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
        Ok(Self(SerializedFileWriter::new(
            out,
            schema.into(),
            properties.build().into(),
        )?))
    }
}

impl<W: Write + Send> TableFormat for ParquetFormat<W> {
    type Encoded = Vec<EncodedColumn>;

    /// DuckDB scans groups of about this size side by side.
    fn is_full(rows: usize, _: usize) -> bool {
        rows == 120_000
    }

    fn encoder(&self) -> impl FnOnce(Vec<Column>) -> io::Result<Self::Encoded> + Send + 'static {
        let descriptions = self.0.schema_descr().columns().to_vec();
        let properties = self.0.properties().clone();
        move |columns| {
            let described = columns.into_iter().zip(descriptions);
            described
                .map(|(column, description)| Ok(encode(column, description, properties.clone())?))
                .collect()
        }
    }

    fn write(&mut self, columns: Self::Encoded) -> io::Result<()> {
        let mut group = self.0.next_row_group()?;
        for (bytes, closed) in columns {
            group.append_column(&bytes, closed)?;
        }
        Ok(group.close().map(drop)?)
    }

    fn finish(self) -> io::Result<()> {
        self.0.into_inner()?.flush()
    }
}

fn encode(
    column: Column,
    description: ColumnDescPtr,
    properties: WriterPropertiesPtr,
) -> Result<EncodedColumn> {
    let mut bytes = TrackedWrite::new(Vec::new());
    let writer = get_column_writer(
        description,
        properties,
        Box::new(SerializedPageWriter::new(&mut bytes)),
    );
    let closed = match column {
        Column::Texts(texts) => encode_texts(texts, writer)?,
        Column::Numbers(numbers) => encode_numbers(numbers, writer)?,
    };
    Ok((bytes.into_inner()?.into(), closed))
}

fn encode_numbers(
    Numbers { values, present }: Numbers,
    writer: ColumnWriter<'_>,
) -> Result<ColumnCloseResult> {
    let mut writer = get_typed_column_writer::<Int64Type>(writer);
    let values = Vec::from_iter(
        values
            .into_iter()
            .map(|it| it.try_into().unwrap_or(i64::MAX)),
    );
    writer.write_batch(&values, Some(&present), None)?;
    writer.close()
}

fn encode_texts(
    Texts { distinct, runs }: Texts,
    writer: ColumnWriter<'_>,
) -> Result<ColumnCloseResult> {
    let mut writer = get_typed_column_writer::<ByteArrayType>(writer);
    let mut copies =
        Vec::from_iter((0..distinct.len()).map(|it| vec![ByteArray::from(distinct.text(it))]));
    let mut texts = Vec::new();
    let mut present = Vec::new();
    for (number, rows) in runs {
        let is_long = rows >= LONG_RUN;
        if is_long || present.len() >= TEXTS_AT_ONCE {
            writer.write_batch(
                texts.drain(..).as_slice(),
                Some(present.drain(..).as_slice()),
                None,
            )?;
        }
        match number.map(|it| &mut copies[it]) {
            Some(copies) if is_long => {
                copies.resize(copies.len().max(rows.min(TEXTS_AT_ONCE)), copies[0].clone());
                for first in (0..rows).step_by(TEXTS_AT_ONCE) {
                    let length = TEXTS_AT_ONCE.min(rows - first);
                    writer.write_batch(
                        &copies[..length],
                        Some(&[1; TEXTS_AT_ONCE][..length]),
                        None,
                    )?;
                }
            }
            Some(copies) => {
                texts.resize(texts.len() + rows, copies[0].clone());
                present.resize(present.len() + rows, 1);
            }
            None => present.resize(present.len() + rows, 0),
        }
    }
    writer.write_batch(&texts, Some(&present), None)?;
    writer.close()
}
