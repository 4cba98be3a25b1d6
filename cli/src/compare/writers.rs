//! Comparisons for the terminal, and as Markdown.

use super::sections::{self, Section};
use crate::terminal::{ABSENT, ACCENT, FAINT, Page, STRONG};
use crate::text::inert;
use anyhow::Result;
use std::io::{self, Write};
use tickline_analysis::compare::Comparison;

pub fn print_page(comparisons: &[Comparison]) -> Result<()> {
    let mut page = Page::for_stdout();
    for comparison in comparisons {
        page.gap().line(&sections::title(comparison), STRONG);
        for (which, side) in [("Old  ", &comparison.old), ("New  ", &comparison.new)] {
            page.paragraph((which, FAINT), (&sections::describe_side(side), FAINT));
        }
        page.warnings(&comparison.warnings);
        page.paragraph(
            ("> ", ACCENT.bold()),
            (&sections::conclusion(comparison), STRONG),
        );
        for section in sections::tables(comparison) {
            page.table(section.title, &section.columns, &section.rows);
            if let Some(note) = section.note() {
                page.line(&note, FAINT);
            }
        }
    }
    if let Some(first) = comparisons.first() {
        page.gap().line(&sections::legend(first), FAINT);
    }
    Ok(page.print()?)
}

pub fn print_markdown(comparisons: &[Comparison]) -> Result<()> {
    let out = &mut io::stdout().lock();
    for comparison in comparisons {
        writeln!(
            out,
            "### {}\n\n**{}**\n",
            literal(&sections::title(comparison)),
            literal(&sections::conclusion(comparison))
        )?;
        for (which, side) in [("Old", &comparison.old), ("New", &comparison.new)] {
            writeln!(
                out,
                "- {which} is {}",
                literal(&sections::describe_side(side))
            )?;
        }
        comparison
            .warnings
            .iter()
            .try_for_each(|warning| writeln!(out, "- **Warning:** {}", literal(warning)))?;
        sections::tables(comparison)
            .iter()
            .try_for_each(|section| write_table(out, section))?;
        writeln!(out)?;
    }
    Ok(comparisons.first().map_or(Ok(()), |first| {
        writeln!(out, "{}", literal(&sections::legend(first)))
    })?)
}

fn write_table(out: &mut impl Write, section: &Section) -> io::Result<()> {
    let used = Vec::from_iter(
        (0..section.columns.len())
            .filter(|&at| section.rows.iter().any(|row| row.cells[at].is_some())),
    );
    let line = |first: &str, cell: &dyn Fn(usize) -> String| {
        format!(
            "| {first} |{}",
            String::from_iter(used.iter().map(|&at| format!(" {} |", cell(at))))
        )
    };
    writeln!(
        out,
        "\n{}\n{}",
        line(section.title, &|at| section.columns[at].title.clone()),
        line("---", &|_| "---:".into())
    )?;
    for row in &section.rows {
        let name = literal(&format!("{}{}", row.name, row.aside));
        writeln!(
            out,
            "{}",
            line(&name, &|at| literal(
                row.cells[at].as_deref().unwrap_or(ABSENT)
            ))
        )?;
    }
    section
        .note()
        .map_or(Ok(()), |note| writeln!(out, "\n{note}"))
}

/// Keeps text from becoming markup, a link, a mention or a reference to an issue.
fn literal(text: &str) -> String {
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
