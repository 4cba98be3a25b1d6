//! Lays out text for a terminal of any width. All text that passes through here is made inert.

use crate::output::text::inert;
use console::{Alignment, Style, Term, measure_text_width, pad_str, truncate_str};
use std::io::{self, Write};

/// This is the most that running text takes of a wide terminal.
const USUAL_WIDTH: usize = 110;
/// A table may be this wide in a pipe or a file.
const WIDTH_OF_FILE: usize = 132;
const NARROWEST: usize = 30;
const FIELD_NAME_WIDTH: usize = 13;
const GUTTER: usize = 2;
/// A table drops columns before its names get less than this.
const LEAST_NAME_WIDTH: usize = 20;
pub const ABSENT: &str = "-";

pub const PLAIN: Style = Style::new();
pub const STRONG: Style = Style::new().bold();
pub const FAINT: Style = Style::new().dim();
pub const ACCENT: Style = Style::new().cyan();
pub const WARNING: Style = Style::new().yellow();

pub struct Screen {
    pub width: usize,
    text: String,
}

/// A column after the first.
pub struct Column {
    /// It may have two lines.
    pub title: String,
    /// On a narrow terminal, the highest numbers go first. 0 always stays.
    pub dispensable: u8,
}

pub struct Row {
    pub name: String,
    /// Follows the name faintly, as far as there is room.
    pub aside: String,
    pub cells: Vec<Option<String>>,
    pub style: Style,
}

impl Column {
    pub fn new(title: &str, dispensable: u8) -> Self {
        Self {
            title: title.into(),
            dispensable,
        }
    }
}

impl Row {
    pub fn new(name: &str, cells: impl IntoIterator<Item = Option<String>>) -> Self {
        Self {
            name: name.into(),
            aside: String::new(),
            cells: cells.into_iter().collect(),
            style: PLAIN,
        }
    }
}

impl Screen {
    pub fn for_stdout() -> Self {
        let width = Term::stdout()
            .size_checked()
            .map_or(WIDTH_OF_FILE, |(_, columns)| columns.into());
        Self {
            width: width.max(NARROWEST),
            text: String::new(),
        }
    }

    /// For text that goes elsewhere than to a terminal.
    pub fn usual() -> Self {
        Self {
            width: USUAL_WIDTH,
            text: String::new(),
        }
    }

    pub fn into_plain_text(self) -> String {
        console::strip_ansi_codes(&self.text).into()
    }

    pub fn print(self) -> io::Result<()> {
        super::text::stdout().write_all(self.text.as_bytes())
    }

    /// One empty line, unless there is one already.
    pub fn gap(&mut self) -> &mut Self {
        if !self.text.is_empty() && !self.text.ends_with("\n\n") {
            self.text.push('\n');
        }
        self
    }

    /// Wraps the text, and lines it up after the marker.
    pub fn paragraph(&mut self, marker: (&str, Style), (text, style): (&str, Style)) {
        let indent = measure_text_width(marker.0);
        let options = textwrap::Options::new(self.width.min(USUAL_WIDTH) - indent);
        let text = inert(text);
        for (index, line) in textwrap::wrap(
            &text,
            options.word_splitter(textwrap::WordSplitter::NoHyphenation),
        )
        .iter()
        .enumerate()
        {
            let start = if index == 0 {
                marker.1.apply_to(marker.0).to_string()
            } else {
                " ".repeat(indent)
            };
            self.text += &format!("{start}{}\n", style.apply_to(line));
        }
    }

    pub fn line(&mut self, text: &str, style: Style) {
        self.paragraph(("", PLAIN), (text, style));
    }

    pub fn field(&mut self, name: &str, value: &str) {
        self.paragraph(
            (&format!("{name:FIELD_NAME_WIDTH$}"), FAINT),
            (value, PLAIN),
        );
    }

    /// Keeps the lines as they are, since code must not be wrapped.
    pub fn code(&mut self, text: &str) {
        for line in text.lines() {
            self.text += &inert(&line.replace('\t', "    "));
            self.text.push('\n');
        }
    }

    /// How much a field's value can hold on one line.
    pub fn field_width(&self) -> usize {
        self.width.min(USUAL_WIDTH) - FIELD_NAME_WIDTH
    }

    pub fn warnings(&mut self, warnings: &[String]) {
        self.gap();
        for warning in warnings.iter() {
            self.paragraph(("! ", WARNING.bold()), (warning, WARNING));
        }
        self.gap();
    }

    /// Leaves out columns in which no row has a value.
    pub fn table(&mut self, title: &str, columns: &[Column], rows: &[Row]) {
        if rows.is_empty() {
            return;
        }
        let cell = |row: &Row, index: usize| {
            row.cells[index]
                .as_deref()
                .map_or_else(|| ABSENT.into(), inert)
        };
        let width_of = |index: usize| {
            let cells = rows.iter().map(|row| measure_text_width(&cell(row, index)));
            GUTTER
                + cells
                    .chain(columns[index].title.lines().map(measure_text_width))
                    .max()
                    .unwrap_or(0)
        };
        let used =
            (0..columns.len()).filter(|&index| rows.iter().any(|row| row.cells[index].is_some()));
        let mut shown: Vec<(usize, usize)> = used.map(|index| (index, width_of(index))).collect();
        let names = rows.iter().map(|row| {
            measure_text_width(&inert(&row.name)) + measure_text_width(&inert(&row.aside))
        });
        let wanted = names.chain([measure_text_width(title)]).max().unwrap_or(0);
        let room = |shown: &[(usize, usize)]| {
            self.width
                .saturating_sub(shown.iter().map(|(_, width)| width).sum())
        };
        while room(&shown) < wanted.min(LEAST_NAME_WIDTH.max(self.width / 3))
            && let Some(at) = (0..shown.len())
                .filter(|&at| columns[shown[at].0].dispensable > 0)
                .max_by_key(|&at| columns[shown[at].0].dispensable)
        {
            shown.remove(at);
        }
        let name_width = wanted.min(room(&shown)).max(1);

        let right =
            |text: &str, width: usize| pad_str(text, width, Alignment::Right, None).into_owned();
        let fit = |text: &str| {
            pad_str(
                &truncate_str(text, name_width, "…"),
                name_width,
                Alignment::Left,
                None,
            )
            .into_owned()
        };
        self.gap();
        for (line, name, style) in [(0, title, STRONG), (1, "", FAINT)] {
            let titles = shown.iter().map(|&(index, width)| {
                right(columns[index].title.lines().nth(line).unwrap_or(""), width)
            });
            let text = fit(&inert(name)) + &String::from_iter(titles);
            if !text.trim().is_empty() {
                self.text += &format!("{}\n", style.apply_to(text.trim_end()));
            }
        }
        for row in rows {
            let name = format!(
                "{}{}",
                row.style
                    .apply_to(without_middle(&inert(&row.name), name_width)),
                FAINT.apply_to(inert(&row.aside))
            );
            let cells = String::from_iter(
                shown
                    .iter()
                    .map(|&(index, width)| right(&cell(row, index), width)),
            );
            self.text += &format!("{}{}\n", fit(&name), row.style.apply_to(cells));
        }
    }
}

/// What tells two long titles apart is often at their ends: a variant, an id or a size.
fn without_middle(text: &str, width: usize) -> String {
    if measure_text_width(text) <= width {
        return text.into();
    }
    let starts = text.char_indices().rev().map(|(at, _)| at);
    let ends = starts.map(|at| &text[at..]);
    let end = ends
        .take_while(|end| measure_text_width(end) <= width * 2 / 5)
        .last();
    let end = end.unwrap_or("");
    let rest = &text[..text.len() - end.len()];
    format!(
        "{}{end}",
        truncate_str(rest, width - measure_text_width(end), "…")
    )
}
