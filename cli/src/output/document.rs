//! Lays out a document for the terminal.

use super::terminal::{ACCENT, Column, FAINT, PLAIN, Row, STRONG, Screen};
use console::Style;
use tickline_analysis::document::Document;
use tickline_analysis::sentence::plain;
use tickline_analysis::table::{self, Cell, Table, Tone};

pub fn write(screen: &mut Screen, document: &Document) {
    write_opening(screen, document);
    write_tables(screen, &document.overview);
    if document.trend_ns.len() > 1 {
        let width = screen.field_width();
        screen
            .gap()
            .field("Over time", &sparkline(&document.trend_ns, width));
    }
    write_tables(screen, &document.tables);
    write_tables(screen, &document.resources);
    write_closing(screen, document);
}

/// `write_frame` lays out the tree of the one frame that the document is about.
pub fn write_around_frame(
    screen: &mut Screen,
    document: &Document,
    write_frame: impl FnOnce(&mut Screen),
) {
    write_opening(screen, document);
    write_frame(screen);
    write_tables(screen, &document.tables);
    write_closing(screen, document);
}

/// What weakens the numbers, and what they show.
fn write_opening(screen: &mut Screen, document: &Document) {
    screen.gap().line(&document.title, STRONG);
    for subtitle in &document.subtitles {
        screen.line(subtitle, FAINT);
    }
    for trigger in &document.triggers {
        screen.paragraph(("* ", ACCENT.bold()), (&plain(trigger), STRONG));
    }
    screen.warnings(&document.warnings);
    for conclusion in &document.conclusions {
        screen.paragraph(("> ", ACCENT.bold()), (&plain(&conclusion.summary), STRONG));
        for evidence in &conclusion.evidence {
            screen.paragraph(("  - ", FAINT), (&plain(evidence), PLAIN));
        }
        screen.gap();
    }
}

/// What the numbers were measured on, and the notes.
fn write_closing(screen: &mut Screen, document: &Document) {
    if !document.facts.is_empty() {
        screen.gap();
    }
    for fact in &document.facts {
        screen.field(fact.name, &(plain(&fact.value) + &fact.detail));
    }
    if !document.notes.is_empty() {
        screen.gap();
    }
    for note in &document.notes {
        screen.line(note, FAINT);
    }
}

pub fn write_tables(screen: &mut Screen, tables: &[Table]) {
    let mut latest_remark = "";
    for table in tables {
        let (rows, note) = table.printed();
        if rows.is_empty() {
            continue;
        }
        let columns = table
            .columns
            .iter()
            .map(|it| Column::new(&it.title, it.dispensable));
        screen.table(
            &table.heading,
            &Vec::from_iter(columns),
            &Vec::from_iter(rows.into_iter().map(row)),
        );
        let remark = Some(&table.remark).filter(|it| !it.is_empty() && *it != latest_remark);
        for line in note.iter().chain(remark) {
            screen.line(line, FAINT);
        }
        latest_remark = &table.remark;
    }
}

fn row(row: &table::Row) -> Row {
    let style = match row.tone {
        Tone::Plain => PLAIN,
        Tone::Faint => FAINT,
        Tone::Slower => Style::new().red().bold(),
        Tone::Faster => Style::new().green(),
    };
    Row {
        aside: row.aside.clone(),
        style,
        ..Row::new(&row.indented_name(' '), row.cells.iter().map(Cell::text))
    }
}

/// Each bar is the longest of its frames, on a scale from zero.
fn sparkline(intervals_ns: &[u64], width: usize) -> String {
    const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
    let highest = |intervals: &[u64]| intervals.iter().copied().max().unwrap_or(0) as f64;
    let top = highest(intervals_ns).max(1.0);
    let stretches = intervals_ns.chunks(intervals_ns.len().div_ceil(width));
    stretches
        .map(|stretch| BARS[(highest(stretch) / top * (BARS.len() - 1) as f64).round() as usize])
        .collect()
}
