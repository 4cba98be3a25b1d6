//! A table whose cells are worded already. The terminal, Markdown and the page only lay it out.

use crate::sentence::{Piece, Sentence, Target, plain};
use crate::units::{count, duration, share};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// A table keeps this many of its rows. The JSON has all.
pub const MOST_ROWS: usize = 1000;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Table {
    /// Its name in the page and in the page's address.
    pub id: String,
    /// What all of its rows are, such as "Passes".
    pub title: String,
    /// The title of the column of names, such as "Pass".
    pub heading: String,
    /// What its figures cover.
    pub remark: String,
    pub columns: Vec<Column>,
    pub rows: Vec<Row>,
    /// How many rows there were beyond those that it keeps.
    pub dropped_rows: usize,
    /// How many rows the terminal and Markdown show, besides the pinned ones.
    pub printed_rows: usize,
}

/// A column after the names. One in which no row has a value is not shown.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Column {
    /// It may have two lines.
    pub title: String,
    /// On a narrow terminal, the highest numbers go first. 0 always stays.
    pub dispensable: u8,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Row {
    /// Tells the rows of a table apart.
    pub key: String,
    pub name: String,
    pub link: Option<Target>,
    /// In a tree, these are the key of the row that it is a part of, and how many it lies within.
    pub parent: Option<String>,
    pub depth: usize,
    /// Follows the name faintly.
    pub aside: String,
    /// There is one for each column.
    pub cells: Vec<Cell>,
    pub tone: Tone,
    /// It is printed even where many rows come before it.
    pub is_pinned: bool,
    /// In a comparison, each run's time on the old side and on the new.
    pub runs_ns: Option<[Vec<u64>; 2]>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Tone {
    #[default]
    Plain,
    Faint,
    Slower,
    Faster,
}

/// An empty one stands for what was not measured.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Cell {
    pub pieces: Vec<Piece>,
    /// The page sorts by this. A cell without one holds words.
    pub number: Option<f64>,
}

impl Table {
    /// Each column has its title, and how dispensable it is.
    pub fn new(
        title: &str,
        heading: &str,
        columns: &[(&str, u8)],
        rows: impl IntoIterator<Item = Row>,
    ) -> Self {
        let column = |&(title, dispensable): &(&str, u8)| Column {
            title: title.into(),
            dispensable,
        };
        let rows = Vec::from_iter(rows);
        Self {
            id: title.to_lowercase().replace(',', "").replace(' ', "-"),
            title: title.into(),
            heading: heading.into(),
            columns: columns.iter().map(column).collect(),
            printed_rows: rows.len(),
            rows,
            ..Self::default()
        }
    }

    pub fn printing(self, printed_rows: usize) -> Self {
        Self {
            printed_rows,
            ..self
        }
    }

    /// Returns the rows for the terminal and Markdown, and a note on the rest.
    pub fn printed(&self) -> (Vec<&Row>, Option<String>) {
        let mut unpinned = 0;
        let rows = Vec::from_iter(self.rows.iter().filter(|row| {
            unpinned += usize::from(!row.is_pinned);
            row.is_pinned || unpinned <= self.printed_rows
        }));
        let rest = (self.rows.len() + self.dropped_rows - rows.len()) as u64;
        (
            rows,
            (rest > 0).then(|| format!("and {} more, which --json lists", count(rest))),
        )
    }

    pub fn is_tree(&self) -> bool {
        self.rows.iter().any(|row| row.parent.is_some())
    }

    /// Puts each row's children right after it, in the order that they have.
    pub fn nest(&mut self) {
        let mut by_parent = BTreeMap::<Option<String>, Vec<Row>>::new();
        for row in self.rows.drain(..).rev() {
            by_parent.entry(row.parent.clone()).or_default().push(row);
        }
        let mut due = by_parent.remove(&None).unwrap_or_default();
        while let Some(row) = due.pop() {
            due.extend(by_parent.remove(&Some(row.key.clone())).unwrap_or_default());
            self.rows.push(row);
        }
    }

    pub fn cell(&self, row: &str, column: &str) -> Option<&Cell> {
        let at = self.columns.iter().position(|it| it.title == column)?;
        self.rows.iter().find(|it| it.key == row)?.cells.get(at)
    }
}

impl Row {
    pub fn new(name: &str, cells: impl IntoIterator<Item = Cell>) -> Self {
        Self {
            key: name.into(),
            name: name.into(),
            cells: cells.into_iter().collect(),
            ..Self::default()
        }
    }

    /// Returns its name as a line of text has it, after two of that filler for each level of a tree.
    pub fn indented_name(&self, filler: char) -> String {
        std::iter::repeat_n(filler, 2 * self.depth)
            .chain(self.name.chars())
            .collect()
    }

    pub fn within(self, place: &str) -> Self {
        if place.is_empty() {
            return self;
        }
        Self {
            key: format!("{place} > {}", self.key),
            aside: format!(" in {place}"),
            ..self
        }
    }
}

impl Cell {
    pub fn words(words: impl Into<Sentence>) -> Self {
        Self {
            pieces: words.into().pieces().into(),
            number: None,
        }
    }

    pub fn figure(number: impl Into<Option<f64>>, show: impl FnOnce(f64) -> String) -> Self {
        let number = number.into();
        Self {
            pieces: Vec::from_iter(number.map(show).map(Piece::Text)),
            number,
        }
    }

    pub fn signed_time(ns: Option<i64>) -> Self {
        Self::figure(ns.map(|ns| ns as f64), |ns| {
            let sign = if ns < 0.0 { '-' } else { '+' };
            format!("{sign}{}", duration(ns.abs() as u64))
        })
    }

    pub fn time(ns: impl Into<Option<u64>>) -> Self {
        Self::figure(ns.into().map(|ns| ns as f64), |ns| duration(ns as u64))
    }

    pub fn count(number: impl Into<Option<u64>>) -> Self {
        Self::figure(number.into().map(|it| it as f64), |it| count(it as u64))
    }

    pub fn share(fraction: impl Into<Option<f64>>) -> Self {
        Self::figure(fraction, share)
    }

    pub fn text(&self) -> Option<String> {
        (!self.pieces.is_empty()).then(|| plain(&self.pieces))
    }
}
