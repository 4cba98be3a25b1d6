//! Lays out a document as Markdown.

use super::terminal::ABSENT;
use super::text::inert;
use tickline_analysis::document::Document;
use tickline_analysis::sentence::plain;
use tickline_analysis::table::Table;

const EM_SPACE: char = '\u{2003}';

pub fn of(document: &Document) -> String {
    let mut text = format!("### {}\n\n", literal(&document.title));
    for trigger in &document.triggers {
        text += &format!("**{}**\n\n", literal(&plain(trigger)));
    }
    for conclusion in &document.conclusions {
        text += &format!("**{}**\n\n", literal(&plain(&conclusion.summary)));
        text.extend(
            conclusion
                .evidence
                .iter()
                .map(|it| format!("- {}\n", literal(&plain(it)))),
        );
        text.extend((!conclusion.evidence.is_empty()).then_some("\n"));
    }
    text.extend(
        document
            .subtitles
            .iter()
            .map(|it| format!("- {}\n", literal(it))),
    );
    text.extend(
        document
            .warnings
            .iter()
            .map(|it| format!("- **Warning:** {}\n", literal(it))),
    );
    let tables = [&document.overview, &document.tables, &document.resources];
    text.extend(tables.into_iter().flatten().map(table));
    text.extend((!document.facts.is_empty()).then_some("\n"));
    for fact in &document.facts {
        text += &format!(
            "- **{}:** {}\n",
            fact.name,
            literal(&(plain(&fact.value) + &fact.detail))
        );
    }
    text.extend(
        document
            .notes
            .iter()
            .map(|it| format!("\n{}\n", literal(it))),
    );
    text
}

fn table(table: &Table) -> String {
    let (rows, note) = table.printed();
    if rows.is_empty() {
        return String::new();
    }
    let is_used = |&at: &usize| rows.iter().any(|row| !row.cells[at].pieces.is_empty());
    let used = Vec::from_iter((0..table.columns.len()).filter(is_used));
    let line = |first: &str, cell: &dyn Fn(usize) -> String| {
        let cells = used.iter().map(|&at| format!(" {} |", cell(at)));
        format!("| {first} |{}\n", String::from_iter(cells))
    };
    let mut text = String::from("\n");
    text += &line(&table.heading, &|at| {
        table.columns[at].title.replace('\n', " ")
    });
    text += &line("---", &|_| "---:".into());
    for row in &rows {
        // Markdown would drop ordinary spaces.
        let name = literal(&format!("{}{}", row.indented_name(EM_SPACE), row.aside));
        text += &line(&name, &|at| {
            literal(row.cells[at].text().as_deref().unwrap_or(ABSENT))
        });
    }
    let remark = Some(&table.remark).filter(|it| !it.is_empty());
    text.extend(note.iter().chain(remark).map(|it| format!("\n{it}\n")));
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
