//! Comparisons for the terminal, and as Markdown.

use super::sections::Sections;
use super::tables::{Line, Table};
use crate::output::terminal::{ABSENT, ACCENT, Column, FAINT, PLAIN, Row, STRONG, Screen};
use crate::output::text::{count, inert};
use console::Style;
use tickline_analysis::compare::Verdict;

const MOST_ROWS: usize = 25;

/// Returns the rows to show, and a note on the rest. A proven change is shown even where many rows
/// have a larger effect.
fn first_rows(table: &Table<'_>) -> (Vec<Row>, Option<String>) {
    let is_proven =
        |line: &&Line<'_>| matches!(line.verdict, Some(Verdict::Slower | Verdict::Faster));
    let mut room = MOST_ROWS.saturating_sub(table.lines.iter().filter(is_proven).count());
    let shown = table
        .lines
        .iter()
        .filter(|line| is_proven(line) || room.checked_sub(1).map(|rest| room = rest).is_some());
    let rows = Vec::from_iter(shown.take(MOST_ROWS).map(row));
    let rest = (table.lines.len() - rows.len()) as u64;
    (
        rows,
        (rest > 0).then(|| format!("and {} more, which --json lists", count(rest))),
    )
}

fn row(line: &Line<'_>) -> Row {
    let style = match line.verdict {
        Some(Verdict::Slower) => Style::new().red().bold(),
        Some(Verdict::Faster) => Style::new().green(),
        Some(Verdict::Inconclusive) => FAINT,
        Some(Verdict::Same) | None => PLAIN,
    };
    Row {
        style,
        ..Row::new(&line.name, line.cells.iter().map(|cell| cell.text.clone())).within(line.place)
    }
}

pub fn for_terminal(comparisons: &[Sections<'_>]) -> Screen {
    let mut screen = Screen::for_stdout();
    for sections in comparisons {
        screen.gap().line(&sections.title, STRONG);
        for (which, side) in ["Old  ", "New  "].into_iter().zip(&sections.sides) {
            screen.paragraph((which, FAINT), (side, FAINT));
        }
        screen.warnings(sections.warnings);
        screen.paragraph(("> ", ACCENT.bold()), (&sections.conclusion, STRONG));
        for table in &sections.tables {
            let columns = Vec::from_iter(
                table
                    .columns
                    .iter()
                    .map(|&(title, rank)| Column::new(title, rank)),
            );
            let (rows, note) = first_rows(table);
            screen.table(&table.heading, &columns, &rows);
            if let Some(note) = note {
                screen.line(&note, FAINT);
            }
        }
    }
    if let Some(first) = comparisons.first() {
        screen.gap().line(&first.legend, FAINT);
    }
    screen
}

pub fn markdown(comparisons: &[Sections<'_>]) -> String {
    let mut text = String::new();
    for sections in comparisons {
        text += &format!(
            "### {}\n\n**{}**\n\n",
            literal(&sections.title),
            literal(&sections.conclusion)
        );
        for (which, side) in ["Old", "New"].into_iter().zip(&sections.sides) {
            text += &format!("- {which} is {}\n", literal(side));
        }
        text.extend(
            sections
                .warnings
                .iter()
                .map(|warning| format!("- **Warning:** {}\n", literal(warning))),
        );
        text.extend(sections.tables.iter().map(markdown_table));
        text.push('\n');
    }
    text.extend(
        comparisons
            .first()
            .map(|first| literal(&first.legend) + "\n"),
    );
    text
}

fn markdown_table(table: &Table<'_>) -> String {
    let (rows, note) = first_rows(table);
    let used = Vec::from_iter(
        (0..table.columns.len()).filter(|&at| rows.iter().any(|row| row.cells[at].is_some())),
    );
    let line = |first: &str, cell: &dyn Fn(usize) -> String| {
        format!(
            "| {first} |{}\n",
            String::from_iter(used.iter().map(|&at| format!(" {} |", cell(at))))
        )
    };
    let mut text = format!(
        "\n{}{}",
        line(&table.heading, &|at| table.columns[at].0.into()),
        line("---", &|_| "---:".into())
    );
    for row in &rows {
        let name = literal(&format!("{}{}", row.name, row.aside));
        text += &line(&name, &|at| {
            literal(row.cells[at].as_deref().unwrap_or(ABSENT))
        });
    }
    text.extend(note.map(|note| format!("\n{note}\n")));
    text
}

/// Keeps text from becoming markup, a link, a mention or a reference to an issue.
pub fn literal(text: &str) -> String {
    let mut result = String::new();
    for character in inert(text).chars() {
        match character {
            '\\' | '`' | '*' | '_' | '[' | ']' | '<' | '>' | '|' | '&' | '~' | '$' => {
                result.extend(['\\', character])
            }
            // Forges find these after they have undone the escapes, so a word joiner has to break
            // them up.
            '@' | '#' | '!' => result.extend([character, '\u{2060}']),
            _ => result.push(character),
        }
    }
    result
        .replace("://", ":\u{2060}//")
        .replace("www.", "www\u{2060}.")
}
