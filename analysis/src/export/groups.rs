//! Gathers the table's rows in groups, column by column. Other cores encode each group while the next is gathered.

use super::dictionary::Dictionary;
use super::row::{Cell, Row, columns};
use crate::jobs::Jobs;
use std::io;

pub trait TableFormat: Send {
    type Encoded: Send + 'static;

    /// `text_bytes` counts the texts of all the group's cells, repeated or not.
    fn is_full(rows: usize, text_bytes: usize) -> bool;
    /// Returns what encodes the next group, on a thread of its own.
    fn encoder(&self) -> impl FnOnce(Vec<Column>) -> io::Result<Self::Encoded> + Send + 'static;
    fn write(&mut self, group: Self::Encoded) -> io::Result<()>;
    fn finish(self) -> io::Result<()>;
}

/// One group's part of a column.
pub enum Column {
    Texts(Texts),
    Numbers(Numbers),
}

#[derive(Default)]
pub struct Texts {
    pub distinct: Dictionary,
    /// Most cells repeat the one above, so each text's number comes with its count of rows.
    pub runs: Vec<(Option<usize>, usize)>,
}

#[derive(Default)]
pub struct Numbers {
    pub values: Vec<u64>,
    /// For each row, 1 if it has one of the values.
    pub present: Vec<i16>,
}

impl Column {
    #[inline(always)]
    fn add(&mut self, cell: Cell<'_>) {
        match (self, cell) {
            (Self::Texts(texts), Cell::Text(text)) => texts.add(text),
            (Self::Numbers(numbers), Cell::Number(number)) => {
                numbers.present.push(number.is_some().into());
                if let Some(number) = number {
                    numbers.values.push(number);
                }
            }
            _ => unreachable!("all cells of a column have one type"),
        }
    }
}

impl Texts {
    #[inline(always)]
    fn add(&mut self, text: Option<&str>) {
        match self.runs.last_mut() {
            Some((above, rows)) if above.map(|it| self.distinct.text(it)) == text => *rows += 1,
            _ => self.begin_run(text),
        }
    }

    #[inline(never)]
    fn begin_run(&mut self, text: Option<&str>) {
        let distinct = &mut self.distinct;
        let number = text.map(|it| distinct.find(it).unwrap_or_else(|| distinct.add(it)));
        self.runs.push((number, 1));
    }
}

fn empty_columns() -> Vec<Column> {
    let empty = |(_, cell)| match cell {
        Cell::Text(_) => Column::Texts(Texts::default()),
        Cell::Number(_) => Column::Numbers(Numbers::default()),
    };
    columns().into_iter().map(empty).collect()
}

pub struct Groups<F: TableFormat> {
    format: F,
    columns: Vec<Column>,
    rows: usize,
    text_bytes: usize,
    encoding: Jobs<io::Result<F::Encoded>>,
}

impl<F: TableFormat> Groups<F> {
    pub fn new(format: F) -> Self {
        Self {
            format,
            columns: empty_columns(),
            rows: 0,
            text_bytes: 0,
            encoding: Jobs::default(),
        }
    }

    pub fn add(&mut self, row: &Row<'_>) -> io::Result<()> {
        let mut position = 0;
        let mut text_bytes = self.text_bytes;
        row.for_each_cell(
            #[inline(always)]
            |_, cell| {
                self.columns[position].add(cell);
                position += 1;
                if let Cell::Text(Some(text)) = cell {
                    text_bytes += text.len();
                }
            },
        );
        self.rows += 1;
        self.text_bytes = text_bytes;
        if F::is_full(self.rows, text_bytes) {
            self.end_group()?;
        }
        Ok(())
    }

    fn end_group(&mut self) -> io::Result<()> {
        (self.rows, self.text_bytes) = (0, 0);
        let columns = std::mem::replace(&mut self.columns, empty_columns());
        let encode = self.format.encoder();
        match self.encoding.start(move || encode(columns)) {
            Some(oldest) => self.format.write(oldest?),
            None => Ok(()),
        }
    }

    pub fn finish(mut self) -> io::Result<()> {
        if self.rows > 0 {
            self.end_group()?;
        }
        while let Some(oldest) = self.encoding.finish_oldest() {
            self.format.write(oldest?)?;
        }
        self.format.finish()
    }
}
